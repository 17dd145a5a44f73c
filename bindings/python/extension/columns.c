/* Flat arrays: made from tensors and bytes, joined as a batch, sliced and read. */
#include "module.h"

/* A schema capsule for a format. With children, it is a struct of those, under new names. */
FUNCTION(make_schema) {
  const char *format;
  PyObject *tuple = Py_None, *children = NULL, *result = NULL;
  lam_names names = {0};
  if (!PyArg_ParseTuple(arguments, "s|OO!", &format, &tuple, &PyTuple_Type, &children))
    return NULL;
  bool is_good = borrow_names(tuple, &names);
  struct ArrowSchema *fields = calloc((size_t)names.count + 1, sizeof *fields + sizeof fields);
  if (!fields) {
    free_names(&names);
    return PyErr_NoMemory();
  }
  struct ArrowSchema **pointers = (void *)(fields + names.count);
  for (int64_t index = 0; is_good && index < names.count; index++) {
    PyObject *child = PyTuple_GetItem(children, index);
    const struct ArrowSchema *given = child ? unwrap_schema(child) : NULL;
    if ((is_good = given != NULL)) {
      *(pointers[index] = &fields[index]) = *given;
      fields[index].name = names.names[index];
      fields[index].flags |= ARROW_FLAG_NULLABLE;
    }
  }
  if (is_good)
    result = wrap_copy(
        &(struct ArrowSchema){format, "", .n_children = names.count, .children = pointers}, NULL);
  free(fields);
  free_names(&names);
  return result;
}

/* An array's private data: its children, and then its buffers' bytes. */
typedef struct made {
  const void *buffers[3];
  struct ArrowArray children[]; /* followed by a pointer to each */
} made;

static void release_made(struct ArrowArray *array) {
  for (int64_t index = 0; index < array->n_children; index++) {
    if (array->children[index]->release)
      array->children[index]->release(array->children[index]);
  }
  free(array->private_data);
  array->release = NULL;
}

/* A host array without nulls, with a copy of its values or of its offsets and bytes. */
FUNCTION(make_array) {
  long long length;
  const char *values, *bytes = NULL;
  Py_ssize_t value_size, byte_size = 0;
  if (!PyArg_ParseTuple(arguments, "Ly#|y#", &length, &values, &value_size, &bytes, &byte_size))
    return NULL;
  made *state = malloc(sizeof *state + (size_t)(value_size + byte_size));
  if (!state)
    return PyErr_NoMemory();
  uint8_t *copy = (uint8_t *)state->children;
  state->buffers[0] = NULL;
  state->buffers[1] = memcpy(copy, values, (size_t)value_size);
  state->buffers[2] = bytes ? memcpy(copy + value_size, bytes, (size_t)byte_size) : NULL;
  return wrap_batch(
      &(struct ArrowDeviceArray){{length, .n_buffers = bytes ? 3 : 2, .buffers = state->buffers,
                                  .release = release_made, .private_data = state},
                                 -1,
                                 .device_type = ARROW_DEVICE_CPU});
}

/* Takes one or more arrays, of one length and on one device. */
FUNCTION(join_arrays) {
  PyObject *tuple;
  if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &tuple))
    return NULL;
  Py_ssize_t count = PyTuple_Size(tuple);
  struct ArrowDeviceArray batch = {0};
  made *state = calloc(1, sizeof *state + (size_t)count * (sizeof *state->children + sizeof state));
  if (!state)
    return PyErr_NoMemory();
  struct ArrowArray whole = {.n_buffers = 1,
                             .buffers = state->buffers,
                             .children = (void *)(state->children + count),
                             .release = release_made,
                             .private_data = state};
  for (; whole.n_children < count; whole.n_children++) {
    struct ArrowDeviceArray *column = unwrap_batch(PyTuple_GetItem(tuple, whole.n_children));
    if (!column) {
      release_made(&whole);
      return NULL;
    }
    batch = *column;
    *(whole.children[whole.n_children] = &state->children[whole.n_children]) = column->array;
    column->array.release = NULL;
  }
  whole.length = batch.array.length;
  batch.array = whole;
  return wrap_batch(&batch);
}

/* Of one of Lamella's own arrays, which has no nulls. */
FUNCTION(slice_array) {
  PyObject *capsule;
  long long first, count;
  const struct ArrowDeviceArray *whole =
      PyArg_ParseTuple(arguments, "OLL", &capsule, &first, &count) ? unwrap_batch(capsule) : NULL;
  if (!whole)
    return NULL;
  if (first < 0 || count < 0 || count > whole->array.length - first)
    return PyErr_Format(PyExc_IndexError, "the slice is outside its array");
  struct ArrowDeviceArray slice;
  lam_error error;
  lam_status status = lam_batch_share(whole, &slice, &error);
  if (status != LAM_OK)
    return raise_status(status, &error);
  slice.array.offset += first;
  slice.array.length = count;
  return wrap_batch(&slice);
}

/* A copy of some bytes of a host array's buffer, which the package knows to be there. */
FUNCTION(buffer_bytes) {
  PyObject *capsule;
  int index;
  Py_ssize_t start, end;
  const struct ArrowDeviceArray *host =
      PyArg_ParseTuple(arguments, "Oinn", &capsule, &index, &start, &end) ? unwrap_batch(capsule)
                                                                          : NULL;
  if (!host)
    return NULL;
  const char *bytes = end > start ? (const char *)host->array.buffers[index] + start : "";
  return PyBytes_FromStringAndSize(bytes, end - start);
}
