/* Sampling a graph into a folder. */
#include "dataset/samples.h"
#include "module.h"

static bool parse_fanouts(PyObject *tuple, int32_t *fanouts, lam_sample_options *options) {
  options->fanouts = fanouts;
  options->hop_count = (int32_t)lam_min(PyTuple_Size(tuple), LAM_MOST_HOPS + 1);
  for (int32_t hop = 0; hop < lam_min(options->hop_count, LAM_MOST_HOPS); hop++) {
    if (!PyArg_Parse(PyTuple_GetItem(tuple, hop), "i", &fanouts[hop]))
      return false;
  }
  return true;
}

FUNCTION(run_sample) {
  lam_sample_options options = {.stage.progress = report_progress};
  lam_target_options target = {0};
  PyObject *context, *edges, *seeds, *writing, *hops, *result = NULL;
  int32_t fanouts[LAM_MOST_HOPS];
  const char *path;
  int writes_edge_ids;
  user who = {0};
  if (PyArg_ParseTuple(arguments, "OzOOOyOssO!LKLp", &context, &options.stage.scratch_folder,
                       &options.stage.progress_state, &edges, &seeds, &path, &writing,
                       &options.source, &options.target, &PyTuple_Type, &hops, &options.batch_size,
                       &options.seed, &options.batches_per_file, &writes_edge_ids) &&
      parse_fanouts(hops, fanouts, &options) && parse_target_options(writing, &target) &&
      start_user(&who, context, Py_None)) {
    lam_batch_source sources[] = {source_of(edges), source_of(seeds)};
    lam_sample_request request = {sources, sources + 1, &options, path, &target};
    lam_stage_summary summary;
    lam_error error;
    lam_status status;
    options.writes_edge_ids = writes_edge_ids;
    WITHOUT_GIL(status = lam_sample_to_folder(who.shared->context, request, &summary, &error));
    result = end_stage(&who, status, &summary, &error);
  }
  free_target_options(&target);
  return result;
}
