/* What work on several machines needs: the stages' steps, and folders that appear whole. */
#include "dataset/folder.h"
#include "module.h"

#define FOLDER_NAME "lamella.folder"

/* The inputs and the outputs are three objects each, or None. The starts are the bytes of int64s.
 */
FUNCTION(run_partition_step) {
  lam_partition_job job = {.options.stage.progress = report_progress};
  lam_dedup_options *options = &job.options;
  PyObject *context, *inputs[LAM_STEP_ENDS], *outputs[LAM_STEP_ENDS];
  Py_ssize_t start_bytes;
  int step, flags[4];
  user who = {0};
  if (!PyArg_ParseTuple(arguments, "OzOi(OOO)(OOO)(LLLLy#pppzzpdi)", &context,
                        &options->stage.scratch_folder, &options->stage.progress_state, &step,
                        &inputs[0], &inputs[1], &inputs[2], &outputs[0], &outputs[1], &outputs[2],
                        &job.first, &job.count, &job.first_group, &job.group_count, &job.starts,
                        &start_bytes, &flags[0], &flags[1], &flags[2], &options->text, &options->id,
                        &flags[3], &options->threshold, &options->shingle) ||
      !start_user(&who, context, Py_None))
    return NULL;
  job.step = (lam_partition_step)step;
  job.part_count = start_bytes / (Py_ssize_t)sizeof *job.starts;
  job.is_against = flags[0];
  job.keeps_all_links = flags[1];
  job.counts_all_nodes = flags[2];
  options->exact = flags[3];
  lam_batch_source sources[LAM_STEP_ENDS];
  lam_batch_sink sinks[LAM_STEP_ENDS];
  for (int end = 0; end < LAM_STEP_ENDS; end++) {
    sources[end] = source_of(inputs[end]);
    sinks[end] = sink_of(outputs[end]);
    job.inputs[end] = inputs[end] == Py_None ? NULL : &sources[end];
    job.outputs[end] = outputs[end] == Py_None ? NULL : &sinks[end];
  }
  lam_stage_summary summary;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_partition_run(who.shared->context, &job, &summary, &error));
  return end_stage(&who, status, &summary, &error);
}

static void destroy_folder(PyObject *capsule) {
  lam_folder *folder = PyCapsule_GetPointer(capsule, FOLDER_NAME);
  lam_folder_close(folder);
  free(folder);
}

/* Returns the folder, the hidden one that holds it, and its path in there. */
FUNCTION(open_folder) {
  const char *path;
  int overwrites, skips_sync;
  if (!PyArg_ParseTuple(arguments, "ypp", &path, &overwrites, &skips_sync))
    return NULL;
  lam_folder *folder = calloc(1, sizeof *folder);
  PyObject *capsule =
      folder ? PyCapsule_New(folder, FOLDER_NAME, destroy_folder) : PyErr_NoMemory();
  if (!capsule) {
    free(folder);
    return NULL;
  }
  lam_file_sink_options options = {.overwrite = overwrites, .no_sync = skips_sync};
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_folder_open(folder, path, &options, &error));
  if (status == LAM_OK)
    return Py_BuildValue("Nyy", capsule, folder->hidden, LAM_NEW_FOLDER_NAME);
  Py_DECREF(capsule);
  return raise_status(status, &error);
}

FUNCTION(close_folder) {
  PyObject *capsule;
  int commits;
  lam_folder *folder = PyArg_ParseTuple(arguments, "Op", &capsule, &commits)
                           ? PyCapsule_GetPointer(capsule, FOLDER_NAME)
                           : NULL;
  if (!folder)
    return NULL;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = commits ? lam_folder_commit(folder, &error) : LAM_OK;
              lam_folder_close(folder));
  return status == LAM_OK ? Py_NewRef(Py_None) : raise_status(status, &error);
}

/* What must agree between two schemas, as nested tuples. */
static PyObject *outline(const struct ArrowSchema *schema) {
  if (!schema)
    Py_RETURN_NONE;
  PyObject *children = PyTuple_New(schema->n_children);
  for (int64_t index = 0; children && index < schema->n_children; index++) {
    PyObject *child = outline(schema->children[index]);
    if (!child || PyTuple_SetItem(children, index, child) < 0)
      Py_CLEAR(children);
  }
  return Py_BuildValue("yyLNN", schema->name, schema->format, (long long)schema->flags, children,
                       children ? outline(schema->dictionary) : NULL);
}

FUNCTION(outline_schema) {
  PyObject *capsule;
  const struct ArrowSchema *schema =
      PyArg_ParseTuple(arguments, "O", &capsule) ? unwrap_schema(capsule) : NULL;
  return schema ? outline(schema) : NULL;
}
