/* Group-by, whole and in steps. */
#include "module.h"

enum step { WHOLE, PARTIAL, MERGE };

/* The outputs are a tuple. Only partial states have a first row, and more than one output. */
FUNCTION(run_groupby) {
  lam_groupby_options options = {.stage.progress = report_progress};
  PyObject *context, *input, *outputs, *by;
  int step;
  long long first_row;
  if (!PyArg_ParseTuple(arguments, "OzOOO!OziL", &context, &options.stage.scratch_folder,
                        &options.stage.progress_state, &input, &PyTuple_Type, &outputs, &by,
                        &options.aggregates, &step, &first_row))
    return NULL;
  Py_ssize_t count = PyTuple_Size(outputs);
  lam_batch_sink *sinks = calloc((size_t)count + 1, sizeof *sinks);
  PyObject *result = sinks ? NULL : PyErr_NoMemory();
  user who = {0};
  if (sinks && borrow_names(by, &options.by) && start_user(&who, context, Py_None)) {
    lam_batch_source source = source_of(input);
    lam_context *shared = who.shared->context;
    lam_stage_summary summary;
    lam_error error;
    lam_status status;
    for (Py_ssize_t index = 0; index < count; index++)
      sinks[index] = sink_of(PyTuple_GetItem(outputs, index));
    WITHOUT_GIL(status = step == PARTIAL ? lam_groupby_partial(shared, &source, first_row, sinks,
                                                               count, &options, &summary, &error)
                                         : (step == MERGE ? lam_groupby_merge : lam_groupby)(
                                               shared, &source, sinks, &options, &summary, &error));
    result = end_stage(&who, status, &summary, &error);
  }
  free_names(&options.by);
  free(sinks);
  return result;
}
