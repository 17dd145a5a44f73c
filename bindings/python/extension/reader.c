/* Readers and tables. */
#include "dataset/dataset.h"
#include "module.h"
#include "read/collect.h"
#include "text/options.h"

#define READER_NAME "lamella.reader"
#define TABLE_NAME "lamella.table"

typedef struct python_source {
  user *who;
  PyObject *read; /* read(offset, size) -> bytes */
} python_source;

typedef struct reading {
  user who;
  lam_dataset *dataset;
  lam_scan *reader;
  lam_reader_options options;
  PyObject *given; /* what those point into */
  lam_dataset_options input;
  lam_output notes;
  python_source sources[]; /* one for each input */
} reading;

FUNCTION(list_inputs) {
  const char *path, *format_name;
  int format;
  if (!PyArg_ParseTuple(arguments, "yz", &path, &format_name) ||
      !parse_format("format", format_name, &format))
    return NULL;
  lam_paths paths = {0};
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_paths_add(&paths, path, format, &error));
  PyObject *list = status == LAM_OK ? PyList_New(paths.count) : raise_status(status, &error);
  for (int64_t index = 0; list && index < paths.count; index++) {
    PyObject *item = PyBytes_FromString(paths.items[index]);
    if (!item || PyList_SetItem(list, index, item) < 0)
      Py_CLEAR(list);
  }
  lam_paths_clear(&paths);
  return list;
}

static lam_status read_object(void *state, int64_t offset, int64_t size, void *bytes,
                              int64_t *count, lam_error *error) {
  const python_source *source = state;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *result = PyObject_CallFunction(source->read, "LL", (long long)offset, (long long)size);
  Py_buffer view;
  lam_status status = LAM_OK;
  if (result && PyObject_GetBuffer(result, &view, PyBUF_SIMPLE) == 0) {
    *count = lam_min(view.len, size);
    memcpy(bytes, view.buf, (size_t)*count);
    PyBuffer_Release(&view);
  } else {
    status = keep_failure(source->who, error);
  }
  Py_XDECREF(result);
  PyGILState_Release(gil);
  return status;
}

/* An input is a path as bytes, a memoryview, or (name, size, read, below, gives_rows), in
 * which a `read` of None makes the name a path. */
static bool describe_input(PyObject *input, python_source *state, lam_dataset_input *described) {
  lam_source *source = &described->source;
  if (PyBytes_Check(input))
    return PyArg_Parse(input, "y", &described->path);
  if (PyTuple_Check(input)) {
    long long size;
    const char *name;
    int gives_rows;
    if (!PyArg_ParseTuple(input, "yLOyp", &name, &size, &state->read, &described->below,
                          &gives_rows))
      return false;
    described->gives_no_rows = !gives_rows;
    if (state->read == Py_None)
      described->path = name;
    else
      *source = (lam_source){.state = state, .name = name, .size = size, .read = read_object};
    return true;
  }
  Py_buffer view;
  if (PyObject_GetBuffer(input, &view, PyBUF_SIMPLE) < 0)
    return false;
  lam_source_from_memory(view.buf, view.len, source);
  PyBuffer_Release(&view); /* the memoryview itself keeps the bytes in place */
  return true;
}

static lam_status start_reader(reading *state, const lam_dataset_input *inputs, int64_t count,
                               lam_error *error) {
  state->input.notes = &state->notes;
  LAM_TRY(lam_dataset_open(state->who.shared->context, inputs, count, &state->input,
                           &state->dataset, error));
  return lam_scan_open(state->dataset, &state->options, false, &state->reader, error);
}

static bool open_inputs(reading *state, PyObject *tuple) {
  int64_t count = PyTuple_Size(tuple);
  lam_dataset_input *inputs = calloc((size_t)count + 1, sizeof *inputs);
  bool is_good = inputs || PyErr_NoMemory();
  for (int64_t index = 0; is_good && index < count; index++) {
    state->sources[index].who = &state->who;
    is_good = describe_input(PyTuple_GetItem(tuple, index), &state->sources[index], &inputs[index]);
  }
  if (is_good) {
    lam_error error;
    lam_status status;
    WITHOUT_GIL(status = start_reader(state, inputs, count, &error));
    is_good = status == LAM_OK || raise_for_user(&state->who, status, &error);
  }
  free(inputs);
  return is_good;
}

/* The tuple is what _text_options of the package makes. */
static bool parse_text_options(PyObject *tuple, lam_dataset_options *options) {
  lam_text_options *text = &options->text;
  PyObject *nulls;
  const char *format;
  int has_no_header, keeps_formulas, overwrites, is_second;
  if (!PyArg_ParseTuple(tuple, "zzzzzzzOLpppp", &format, &text->types, &text->delimiter,
                        &text->decimal, &text->date_order, &text->charset, &text->rejects, &nulls,
                        &text->skipped_lines, &has_no_header, &keeps_formulas, &overwrites,
                        &is_second))
    return false;
  text->skips_lines = text->skipped_lines >= 0;
  text->has_no_header = has_no_header;
  text->keeps_formulas = keeps_formulas;
  text->rejects_file.overwrite = overwrites;
  options->is_second = is_second;
  return parse_format("format", format, &options->format) && borrow_names(nulls, &text->nulls);
}

/* The tuple is from reader_options of the package. Row ranges are the bytes of pairs of int64. */
static bool parse_options(PyObject *tuple, reading *state) {
  lam_reader_options *options = &state->options;
  state->given = Py_NewRef(tuple);
  PyObject *columns, *binary, *dictionary;
  const char *ranges, *filter, *unit;
  Py_ssize_t range_bytes;
  long long batch_rows;
  int skips_checksums;
  if (!PyArg_ParseTuple(tuple, "OOOz#zzLspL", &columns, &binary, &dictionary, &ranges, &range_bytes,
                        &filter, &options->row_number_column, &batch_rows, &unit, &skips_checksums,
                        &options->memory_budget))
    return false;
  options->row_ranges = (const lam_row_range *)ranges;
  options->row_range_count = range_bytes / (int64_t)sizeof(lam_row_range);
  options->batch_rows = batch_rows;
  options->skip_checksums = skips_checksums;
  lam_error error;
  int choice;
  lam_status status = lam_parse_choice("int96_unit", unit, lam_int96_unit_names, &choice, &error);
  options->int96_unit = (lam_int96_unit)choice;
  lam_filter *tree = NULL;
  if (status == LAM_OK && filter)
    status = lam_filter_parse(filter, &tree, &error);
  options->filter = tree;
  if (status != LAM_OK)
    return raise_status(status, &error);
  return borrow_names(columns, &options->columns) &&
         borrow_names(binary, &options->binary_columns) &&
         borrow_names(dictionary, &options->dictionary_columns);
}

static void clear_options(reading *state) {
  lam_filter_free((lam_filter *)state->options.filter);
  free_names(&state->options.columns);
  free_names(&state->options.binary_columns);
  free_names(&state->options.dictionary_columns);
  state->options = (lam_reader_options){0};
  Py_CLEAR(state->given);
}

static void close_scan(reading *state) {
  lam_scan *reader = state->reader;
  state->reader = NULL;
  if (reader && is_own_process(state->who.shared))
    WHILE_CANCELLED(state->who, lam_scan_close(reader));
  clear_options(state);
}

static void end_reading(reading *state) {
  close_scan(state);
  lam_dataset *dataset = state->dataset;
  state->dataset = NULL;
  if (dataset && is_own_process(state->who.shared))
    WITHOUT_GIL(lam_dataset_close(dataset));
  end_user(&state->who);
}

static void destroy_reader(PyObject *capsule) {
  reading *state = PyCapsule_GetPointer(capsule, READER_NAME);
  end_reading(state);
  free_names(&state->input.text.nulls);
  lam_output_clear(&state->notes);
  free(state);
}

FUNCTION(open_reader) {
  PyObject *context, *tuple, *given, *text;
  if (!PyArg_ParseTuple(arguments, "OO!OO", &context, &PyTuple_Type, &tuple, &given, &text))
    return NULL;
  reading *state = calloc(1, sizeof *state + (size_t)PyTuple_Size(tuple) * sizeof(python_source));
  PyObject *capsule = state ? PyCapsule_New(state, READER_NAME, destroy_reader) : PyErr_NoMemory();
  if (!capsule) {
    free(state);
    return NULL;
  }
  /* The scan borrows from all the arguments. */
  if (!start_user(&state->who, context, arguments) || !parse_options(given, state) ||
      !parse_text_options(text, &state->input) || !open_inputs(state, tuple)) {
    Py_DECREF(capsule);
    return NULL;
  }
  lam_span notes = lam_output_span(&state->notes);
  return Py_BuildValue("Ns#", capsule, notes.data, (Py_ssize_t)notes.size);
}

/* The arguments are an open reader and, for a call that can take long, whether to watch Ctrl-C. */
static reading *reader_argument(PyObject *arguments, int *watches) {
  PyObject *capsule;
  if (!PyArg_ParseTuple(arguments, watches ? "Op" : "O", &capsule, watches))
    return NULL;
  reading *state = PyCapsule_GetPointer(capsule, READER_NAME);
  if (!state || (state->reader && is_own_process(state->who.shared)))
    return state;
  PyErr_SetString(PyExc_ValueError, "the scan is closed, or was opened before a fork");
  return NULL;
}

FUNCTION(close_reader) {
  reading *state = capsule_argument(arguments, READER_NAME);
  if (!state)
    return NULL;
  end_reading(state);
  Py_RETURN_NONE;
}

/* The inputs stay open, and keep their types, for restart_reader. */
FUNCTION(pause_reader) {
  reading *state = capsule_argument(arguments, READER_NAME);
  if (!state)
    return NULL;
  close_scan(state);
  Py_RETURN_NONE;
}

FUNCTION(restart_reader) {
  PyObject *capsule, *given;
  reading *state = PyArg_ParseTuple(arguments, "OO", &capsule, &given)
                       ? PyCapsule_GetPointer(capsule, READER_NAME)
                       : NULL;
  if (!state)
    return NULL;
  if (!state->dataset)
    return PyErr_Format(PyExc_ValueError, "the scan is closed");
  close_scan(state);
  if (!parse_options(given, state))
    return NULL;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status =
                  lam_scan_open(state->dataset, &state->options, false, &state->reader, &error));
  return status == LAM_OK ? Py_NewRef(Py_None) : raise_for_user(&state->who, status, &error);
}

FUNCTION(reader_schema) {
  reading *state = reader_argument(arguments, NULL);
  if (!state)
    return NULL;
  struct ArrowSchema schema;
  lam_error error;
  lam_status status = lam_scan_schema(state->reader, &schema, &error);
  return status == LAM_OK ? wrap_schema(&schema) : raise_status(status, &error);
}

FUNCTION(reader_next) {
  int watches;
  reading *state = reader_argument(arguments, &watches);
  if (!state)
    return NULL;
  struct ArrowDeviceArray batch;
  lam_error error;
  lam_status status;
  watch_interrupts(state->who.shared, watches);
  WITHOUT_GIL(status = lam_scan_next(state->reader, &batch, &error));
  unwatch_interrupts(state->who.shared);
  return status == LAM_OK ? wrap_batch(&batch) : raise_for_user(&state->who, status, &error);
}

FUNCTION(reader_stats) {
  reading *state = reader_argument(arguments, NULL);
  if (!state)
    return NULL;
  lam_reader_stats stats;
  lam_scan_get_stats(state->reader, &stats);
  return Py_BuildValue("LLLLL", (long long)stats.rows, (long long)stats.rows_scanned,
                       (long long)stats.rows_total, (long long)stats.batches,
                       (long long)stats.bytes_fetched);
}

static void destroy_table(PyObject *capsule) {
  lam_table_release(PyCapsule_GetPointer(capsule, TABLE_NAME));
}

static PyObject *wrap_table(lam_table *table) {
  PyObject *capsule = PyCapsule_New(table, TABLE_NAME, destroy_table);
  if (!capsule) {
    lam_table_release(table);
    return NULL;
  }
  return Py_BuildValue("NLL", capsule, (long long)lam_table_rows(table),
                       (long long)lam_table_batches(table));
}

FUNCTION(read_table) {
  int watches;
  reading *state = reader_argument(arguments, &watches);
  if (!state)
    return NULL;
  lam_table *table;
  lam_error error;
  lam_status status;
  watch_interrupts(state->who.shared, watches);
  WITHOUT_GIL(status = lam_scan_table(state->reader, &table, &error));
  unwatch_interrupts(state->who.shared);
  if (status != LAM_OK)
    return raise_for_user(&state->who, status, &error);
  return wrap_table(table);
}

FUNCTION(collect_table) {
  PyObject *context, *capsule, *batches;
  int on_device;
  user who = {0};
  const struct ArrowSchema *schema =
      PyArg_ParseTuple(arguments, "OOOp", &context, &capsule, &batches, &on_device)
          ? unwrap_schema(capsule)
          : NULL;
  if (!schema || !start_user(&who, context, Py_None))
    return NULL;
  lam_batch_source source = source_of(batches);
  lam_table *table;
  lam_error error;
  lam_status status =
      lam_table_collect(who.shared->context, schema, on_device, &source, &table, &error);
  end_user(&who);
  return status == LAM_OK   ? wrap_table(table)
         : PyErr_Occurred() ? NULL
                            : raise_status(status, &error);
}

static PyObject *table_part(PyObject *arguments,
                            lam_status (*get)(const lam_table *, int64_t, struct ArrowDeviceArray *,
                                              lam_error *)) {
  PyObject *capsule;
  long long index;
  lam_table *table = PyArg_ParseTuple(arguments, "OL", &capsule, &index)
                         ? PyCapsule_GetPointer(capsule, TABLE_NAME)
                         : NULL;
  if (!table)
    return NULL;
  struct ArrowDeviceArray array;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = get(table, index, &array, &error));
  return status == LAM_OK ? wrap_batch(&array) : raise_status(status, &error);
}

FUNCTION(table_batch) {
  return table_part(arguments, lam_table_batch);
}

FUNCTION(table_column) {
  return table_part(arguments, lam_table_column);
}
