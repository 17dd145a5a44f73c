/* Stages. Their sources and sinks are the package's objects, called with the GIL on this thread. */
#include "module.h"

#include <sys/stat.h>

/* What a Python call raised stays set on the thread, and is raised when the stage has returned. */
static lam_status check(PyObject *result, PyGILState_STATE gil, lam_error *error) {
  Py_XDECREF(result);
  bool has_failed = PyErr_Occurred();
  PyGILState_Release(gil);
  return has_failed ? LAM_FAIL(error, LAM_ERROR_CANCELLED, "Python raised an exception") : LAM_OK;
}

static PyObject *list_names(lam_names columns) {
  PyObject *list = columns.names ? PyList_New(columns.count) : Py_NewRef(Py_None);
  for (int64_t index = 0; list && index < columns.count; index++) {
    PyObject *name = PyUnicode_FromString(columns.names[index]);
    if (!name || PyList_SetItem(list, index, name) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static lam_status open_pass(void *source, const lam_pass_request *request,
                            struct ArrowSchema *schema, int64_t *rows, lam_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *capsule, *result = NULL;
  if (!PyErr_Occurred())
    result = PyObject_CallMethod(source, "open", "NL", list_names(request->columns),
                                 (long long)request->memory_budget);
  struct ArrowSchema *given =
      result && PyArg_ParseTuple(result, "OL", &capsule, rows) ? unwrap_schema(capsule) : NULL;
  if (given) {
    *schema = *given;
    given->release = NULL;
  }
  return check(result, gil, error);
}

static lam_status next_batch(void *source, struct ArrowDeviceArray *batch, lam_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = PyErr_Occurred() ? NULL : PyObject_CallMethod(source, "next", NULL);
  struct ArrowDeviceArray *given = result && result != Py_None ? unwrap_batch(result) : NULL;
  *batch = given ? *given : (struct ArrowDeviceArray){0};
  if (given)
    given->array.release = NULL;
  return check(result, gil, error);
}

/* A pass also ends after a failure, whose exception then comes first. */
static void end_pass(void *source) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  Py_XDECREF(PyObject_CallMethod(source, "end", NULL));
  if (type)
    PyErr_Restore(type, exception, traceback);
  PyGILState_Release(gil);
}

static lam_status open_sink(void *sink, struct ArrowSchema *schema, int64_t group_bytes,
                            lam_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  if (!PyErr_Occurred())
    return check(
        PyObject_CallMethod(sink, "open", "NL", wrap_schema(schema), (long long)group_bytes), gil,
        error);
  schema->release(schema);
  return check(NULL, gil, error);
}

static lam_status write_batch(void *sink, struct ArrowDeviceArray *batch, lam_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  if (!PyErr_Occurred())
    return check(PyObject_CallMethod(sink, "write", "N", wrap_batch(batch)), gil, error);
  batch->array.release(&batch->array);
  return check(NULL, gil, error);
}

static lam_status finish_sink(void *sink, lam_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  return check(PyErr_Occurred() ? NULL : PyObject_CallMethod(sink, "finish", NULL), gil, error);
}

/* Also where Ctrl-C is noticed. */
bool report_progress(void *function, const char *phase, int64_t done, int64_t total) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = NULL;
  if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && function != Py_None)
    result = PyObject_CallFunction(function, "sLL", phase, (long long)done, (long long)total);
  return check(result, gil, NULL) == LAM_OK;
}

lam_batch_source source_of(PyObject *object) {
  return (lam_batch_source){object, open_pass, next_batch, .end = end_pass};
}

lam_batch_sink sink_of(PyObject *object) {
  return (lam_batch_sink){object, open_sink, write_batch, .finish = finish_sink};
}

PyObject *end_stage(user *who, lam_status status, const lam_stage_summary *summary,
                    const lam_error *error) {
  end_user(who);
  if (PyErr_Occurred())
    return NULL;
  if (status != LAM_OK)
    return raise_status(status, error);
  PyObject *phases = PyList_New(summary->phase_count);
  for (int64_t index = 0; phases && index < summary->phase_count; index++) {
    PyObject *phase =
        Py_BuildValue("sd", summary->phases[index].name, summary->phases[index].seconds);
    if (!phase || PyList_SetItem(phases, index, phase) < 0)
      Py_CLEAR(phases);
  }
  return Py_BuildValue("(LLLLLL)N", summary->rows_in, summary->rows_out, summary->groups,
                       summary->largest_group, summary->large_buckets, summary->scratch_bytes,
                       phases);
}

FUNCTION(run_components) {
  lam_components_options options = {.stage.progress = report_progress};
  PyObject *context, *input, *output;
  const char *link_if;
  user who = {0};
  if (!PyArg_ParseTuple(arguments, "OzOOOssz", &context, &options.stage.scratch_folder,
                        &options.stage.progress_state, &input, &output, &options.source,
                        &options.target, &link_if) ||
      !start_user(&who, context, Py_None))
    return NULL;
  lam_batch_source source = source_of(input);
  lam_batch_sink sink = sink_of(output);
  lam_stage_summary summary;
  lam_filter *filter = NULL;
  lam_error error;
  lam_status status = link_if ? lam_filter_parse(link_if, &filter, &error) : LAM_OK;
  options.link_if = filter;
  if (status == LAM_OK)
    WITHOUT_GIL(
        status = lam_components(who.shared->context, &source, &sink, &options, &summary, &error));
  lam_filter_free(filter);
  return end_stage(&who, status, &summary, &error);
}

FUNCTION(run_dedup) {
  lam_dedup_options options = {.stage.progress = report_progress};
  PyObject *context, *input, *against, *output, *groups, *pairs;
  int is_exact, keeps_longest;
  user who = {0};
  if (!PyArg_ParseTuple(arguments, "OzO(OO)(OOO)szpdip", &context, &options.stage.scratch_folder,
                        &options.stage.progress_state, &input, &against, &output, &groups, &pairs,
                        &options.text, &options.id, &is_exact, &options.threshold, &options.shingle,
                        &keeps_longest) ||
      !start_user(&who, context, Py_None))
    return NULL;
  lam_batch_source sources[] = {source_of(input), source_of(against)};
  lam_batch_sink sinks[] = {sink_of(output), sink_of(groups), sink_of(pairs)};
  options.exact = is_exact;
  options.keep = keeps_longest ? LAM_KEEP_LONGEST : LAM_KEEP_FIRST;
  options.against = against == Py_None ? NULL : &sources[1];
  options.groups = groups == Py_None ? NULL : &sinks[1];
  options.pairs = pairs == Py_None ? NULL : &sinks[2];
  lam_stage_summary summary;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_dedup(who.shared->context, sources, sinks, &options, &summary, &error));
  return end_stage(&who, status, &summary, &error);
}

FUNCTION(repays_gpu) {
  long long bytes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "Li", &bytes, &threads))
    return NULL;
  lam_device device;
  WITHOUT_GIL(device = lam_device_choose(bytes, threads));
  return PyBool_FromLong(device == LAM_DEVICE_CUDA);
}

/* A stage opens its output late, so this raises beforehand what that would. */
FUNCTION(check_output) {
  const char *path;
  int overwrites;
  struct stat facts;
  if (!PyArg_ParseTuple(arguments, "yp", &path, &overwrites))
    return NULL;
  if (stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode))
    Py_RETURN_NONE;
  lam_sink sink;
  lam_error error;
  lam_status status =
      lam_sink_to_path(path, &(lam_file_sink_options){.overwrite = overwrites}, &sink, &error);
  if (status != LAM_OK)
    return raise_status(status, &error);
  sink.close(sink.state);
  Py_RETURN_NONE;
}
