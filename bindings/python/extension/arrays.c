/* Arrow schemas and arrays in the capsules of the Arrow PyCapsule interface. */
#include "module.h"

#define SCHEMA_NAME "arrow_schema"
#define ARRAY_NAME "arrow_array"
#define BATCH_NAME "arrow_device_array"

/* A consumer moves a capsule's contents out by setting their `release` to NULL. A producer's
 * `release` may run Python code, so an exception that is under way is set aside. */
static void destroy_array(PyObject *capsule) {
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  struct ArrowArray *array = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  if (array->release)
    array->release(array);
  free(array);
  PyErr_Restore(type, exception, traceback);
}

static void destroy_schema(PyObject *capsule) {
  struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_NAME);
  if (schema->release)
    schema->release(schema);
  free(schema);
}

static PyObject *wrap(const void *value, size_t size, const char *name,
                      PyCapsule_Destructor destroy) {
  void *copy = malloc(size);
  PyObject *capsule =
      copy ? PyCapsule_New(memcpy(copy, value, size), name, destroy) : PyErr_NoMemory();
  if (!capsule)
    free(copy);
  return capsule;
}

PyObject *wrap_schema(struct ArrowSchema *schema) {
  PyObject *capsule = wrap(schema, sizeof *schema, SCHEMA_NAME, destroy_schema);
  if (!capsule)
    schema->release(schema);
  return capsule;
}

/* The end of a stream is None. */
PyObject *wrap_batch(struct ArrowDeviceArray *batch) {
  if (!batch->array.release)
    Py_RETURN_NONE;
  PyObject *capsule = wrap(batch, sizeof *batch, BATCH_NAME, destroy_array);
  if (!capsule)
    batch->array.release(&batch->array);
  return capsule;
}

static void *fail_consumed(void) {
  PyErr_SetString(PyExc_ValueError, "the Arrow capsule has already been consumed");
  return NULL;
}

struct ArrowSchema *unwrap_schema(PyObject *capsule) {
  struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_NAME);
  return !schema || schema->release ? schema : fail_consumed();
}

struct ArrowDeviceArray *unwrap_batch(PyObject *capsule) {
  struct ArrowDeviceArray *batch = PyCapsule_GetPointer(capsule, BATCH_NAME);
  return !batch || batch->array.release ? batch : fail_consumed();
}

static PyObject *only_argument(PyObject *arguments) {
  return PyTuple_GetItem(arguments, 0);
}

/* A copy is one heap block for each node, so that a consumer may move any of them out. */
static void release_copy(struct ArrowSchema *node) {
  struct ArrowSchema *below = node->private_data;
  for (int64_t index = 0; index <= node->n_children; index++)
    if (below[index].release)
      below[index].release(&below[index]);
  free(below);
  node->release = NULL;
}

static size_t metadata_size(const char *metadata) {
  int32_t pairs;
  memcpy(&pairs, metadata, sizeof pairs);
  size_t size = sizeof pairs;
  for (int64_t index = 0; index < 2 * (int64_t)pairs; index++) {
    int32_t length;
    memcpy(&length, metadata + size, sizeof length);
    size += sizeof length + (size_t)length;
  }
  return size;
}

/* `names`, unless NULL, are for the node's children. */
static bool copy_node(const struct ArrowSchema *from, const char *own_name,
                      const char *const *names, struct ArrowSchema *to) {
  own_name = own_name ? own_name : from->name ? from->name : "";
  size_t nodes = (size_t)from->n_children + 1;
  size_t metadata = from->metadata ? metadata_size(from->metadata) : 0;
  size_t name = strlen(own_name) + 1;
  size_t format = strlen(from->format) + 1;
  struct ArrowSchema *below =
      calloc(1, nodes * (sizeof *below + sizeof(void *)) + metadata + name + format);
  if (!below)
    return false;
  *to = (struct ArrowSchema){.flags = from->flags,
                             .n_children = from->n_children,
                             .children = (struct ArrowSchema **)(below + nodes),
                             .release = release_copy,
                             .private_data = below};
  char *text = (char *)(to->children + nodes);
  to->metadata = metadata ? memcpy(text, from->metadata, metadata) : NULL;
  to->name = memcpy(text + metadata, own_name, name);
  to->format = memcpy(text + metadata + name, from->format, format);
  for (int64_t index = 0; index < from->n_children; index++) {
    to->children[index] = &below[index];
    if (!copy_node(from->children[index], names ? names[index] : NULL, NULL, &below[index]))
      return false;
  }
  to->dictionary = from->dictionary ? &below[from->n_children] : NULL;
  return !from->dictionary || copy_node(from->dictionary, NULL, NULL, to->dictionary);
}

PyObject *wrap_copy(const struct ArrowSchema *schema, const char *const *names) {
  struct ArrowSchema copy = {0};
  if (copy_node(schema, NULL, names, &copy))
    return wrap_schema(&copy);
  if (copy.release)
    copy.release(&copy);
  return PyErr_NoMemory();
}

/* Of a schema, or of one of its columns. */
FUNCTION(copy_schema) {
  PyObject *capsule;
  long long column = -1;
  const struct ArrowSchema *schema =
      PyArg_ParseTuple(arguments, "O|L", &capsule, &column) ? unwrap_schema(capsule) : NULL;
  if (!schema)
    return NULL;
  if (column >= schema->n_children)
    return PyErr_Format(PyExc_IndexError, "there is no column %lld", column);
  return wrap_copy(column < 0 ? schema : schema->children[column], NULL);
}

/* The copy has no metadata of its own, since that may name the columns. */
FUNCTION(rename_columns) {
  PyObject *capsule, *tuple, *result = NULL;
  const struct ArrowSchema *schema =
      PyArg_ParseTuple(arguments, "OO", &capsule, &tuple) ? unwrap_schema(capsule) : NULL;
  lam_names names = {0};
  if (schema && borrow_names(tuple, &names)) {
    struct ArrowSchema bare = *schema;
    bare.metadata = NULL;
    result = names.count == schema->n_children
                 ? wrap_copy(&bare, names.names)
                 : PyErr_Format(PyExc_ValueError, "column_names has %lld names for %lld columns",
                                (long long)names.count, (long long)schema->n_children);
  }
  free_names(&names);
  return result;
}

/* Each column's name and format, as bytes. A dictionary's format is empty. */
FUNCTION(schema_fields) {
  PyObject *capsule = only_argument(arguments);
  const struct ArrowSchema *schema = capsule ? unwrap_schema(capsule) : NULL;
  PyObject *list = schema ? PyList_New(schema->n_children) : NULL;
  for (int64_t index = 0; list && index < schema->n_children; index++) {
    const struct ArrowSchema *child = schema->children[index];
    PyObject *item = Py_BuildValue("yy", child->name, child->dictionary ? "" : child->format);
    if (!item || PyList_SetItem(list, index, item) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static struct ArrowDeviceArray *batch_argument(PyObject *arguments) {
  PyObject *capsule = only_argument(arguments);
  return capsule ? unwrap_batch(capsule) : NULL;
}

FUNCTION(batch_facts) {
  const struct ArrowDeviceArray *batch = batch_argument(arguments);
  return batch ? Py_BuildValue("LiL", (long long)batch->array.length, (int)batch->device_type,
                               (long long)batch->device_id)
               : NULL;
}

/* Keeps only one column, moved out of its batch. */
static PyObject *wrap_column(struct ArrowDeviceArray *batch, long long column) {
  if (column >= batch->array.n_children) {
    batch->array.release(&batch->array);
    return PyErr_Format(PyExc_IndexError, "there is no column %lld", column);
  }
  struct ArrowArray whole = batch->array;
  batch->array = *whole.children[column];
  whole.children[column]->release = NULL;
  whole.release(&whole);
  return wrap_batch(batch);
}

FUNCTION(share_batch) {
  PyObject *capsule;
  long long column = -1;
  const struct ArrowDeviceArray *batch =
      PyArg_ParseTuple(arguments, "O|L", &capsule, &column) ? unwrap_batch(capsule) : NULL;
  if (!batch)
    return NULL;
  struct ArrowDeviceArray shared;
  lam_error error;
  lam_status status = lam_batch_share(batch, &shared, &error);
  if (status != LAM_OK)
    return raise_status(status, &error);
  return column < 0 ? wrap_batch(&shared) : wrap_column(&shared, column);
}

/* Returns the batch, which another library may now use on any stream. */
FUNCTION(lend_batch) {
  const struct ArrowDeviceArray *batch = batch_argument(arguments);
  if (!batch)
    return NULL;
  lam_error error;
  lam_status status = lam_batch_allow_any_stream(batch, &error);
  return status == LAM_OK ? Py_NewRef(only_argument(arguments)) : raise_status(status, &error);
}

FUNCTION(batch_to_host) {
  const struct ArrowDeviceArray *batch = batch_argument(arguments);
  if (!batch)
    return NULL;
  struct ArrowDeviceArray host = {.device_id = -1, .device_type = ARROW_DEVICE_CPU};
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_batch_to_host(batch, &host.array, &error));
  return status == LAM_OK ? wrap_batch(&host) : raise_status(status, &error);
}

/* Moves a host array from one kind of capsule to the other. */

FUNCTION(import_array) {
  PyObject *capsule = only_argument(arguments);
  struct ArrowArray *array = capsule ? PyCapsule_GetPointer(capsule, ARRAY_NAME) : NULL;
  if (!array || !array->release)
    return array ? fail_consumed() : NULL;
  struct ArrowDeviceArray batch = {
      .array = *array, .device_id = -1, .device_type = ARROW_DEVICE_CPU};
  array->release = NULL;
  return wrap_batch(&batch);
}

FUNCTION(export_array) {
  struct ArrowDeviceArray *batch = batch_argument(arguments);
  PyObject *capsule =
      batch ? wrap(&batch->array, sizeof batch->array, ARRAY_NAME, destroy_array) : NULL;
  if (capsule)
    batch->array.release = NULL;
  return capsule;
}
