/* The id map, to_block, and mini-batches. Ids are a schema and a tuple of arrays, in capsules. */
#include "module.h"

#define INDEX_NAME "lamella.id_index"
#define BLOCKS_NAME "lamella.blocks"

typedef struct handle {
  user who;
  lam_id_index *index;
  lam_blocks *blocks;
} handle;

static void destroy_handle(PyObject *capsule) {
  handle *state = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  if (state->who.shared && is_own_process(state->who.shared))
    WITHOUT_GIL(lam_id_index_release(state->index); lam_blocks_close(state->blocks));
  end_user(&state->who);
  free(state);
}

static PyObject *make_handle(PyObject *context, const char *name, handle **state) {
  *state = calloc(1, sizeof **state);
  PyObject *capsule = *state ? PyCapsule_New(*state, name, destroy_handle) : PyErr_NoMemory();
  if (!capsule)
    free(*state);
  else if (!start_user(&(*state)->who, context, Py_None))
    Py_CLEAR(capsule);
  return capsule;
}

static handle *unless_forked(handle *state) {
  if (state && !is_own_process(state->who.shared))
    return (handle *)PyErr_Format(PyExc_RuntimeError, "this object was made before a fork");
  return state;
}

static PyObject *unless_failed(PyObject *capsule, lam_status status, const lam_error *error) {
  if (status == LAM_OK)
    return capsule;
  Py_DECREF(capsule);
  return raise_status(status, error);
}

/* Free `ids->chunks`, also after a failure. */
static bool borrow_ids(PyObject *pair, lam_ids *ids) {
  PyObject *schema, *arrays;
  if (!PyArg_ParseTuple(pair, "OO!", &schema, &PyTuple_Type, &arrays) ||
      !(ids->type = unwrap_schema(schema)))
    return false;
  struct ArrowDeviceArray *chunks = calloc((size_t)PyTuple_Size(arrays) + 1, sizeof *chunks);
  if (!(ids->chunks = chunks))
    return PyErr_NoMemory();
  for (; ids->chunk_count < PyTuple_Size(arrays); ids->chunk_count++) {
    const struct ArrowDeviceArray *chunk = unwrap_batch(PyTuple_GetItem(arrays, ids->chunk_count));
    if (!chunk)
      return false;
    chunks[ids->chunk_count] = *chunk;
  }
  return true;
}

FUNCTION(create_index) {
  PyObject *context;
  handle *state;
  lam_error error;
  PyObject *capsule =
      PyArg_ParseTuple(arguments, "O", &context) ? make_handle(context, INDEX_NAME, &state) : NULL;
  if (!capsule)
    return NULL;
  lam_status status = lam_id_index_create(state->who.shared->context, &state->index, &error);
  return unless_failed(capsule, status, &error);
}

/* Adds, or only finds. Gives the numbers, and how many ids the index has. */
FUNCTION(number_ids) {
  PyObject *capsule, *pair, *result = NULL;
  int adds;
  long long seeds;
  lam_ids ids = {0};
  handle *state = PyArg_ParseTuple(arguments, "OOpL", &capsule, &pair, &adds, &seeds)
                      ? unless_forked(PyCapsule_GetPointer(capsule, INDEX_NAME))
                      : NULL;
  if (state && borrow_ids(pair, &ids)) {
    struct ArrowDeviceArray numbers;
    lam_error error;
    lam_status status;
    WITHOUT_GIL(status = adds ? lam_id_index_add(state->index, ids, seeds, &numbers, &error)
                              : lam_id_index_find(state->index, ids, &numbers, &error));
    result = status == LAM_OK ? Py_BuildValue("NL", wrap_batch(&numbers),
                                              (long long)lam_id_index_count(state->index))
                              : raise_status(status, &error);
  }
  free((void *)ids.chunks);
  return result;
}

/* The array and its format. */
static PyObject *wrap_ids(struct ArrowSchema *type, struct ArrowDeviceArray *ids) {
  PyObject *result = Py_BuildValue("Ns", wrap_batch(ids), type->format);
  type->release(type);
  return result;
}

FUNCTION(index_ids) {
  handle *state = unless_forked(capsule_argument(arguments, INDEX_NAME));
  if (!state)
    return NULL;
  struct ArrowSchema type;
  struct ArrowDeviceArray ids;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_id_index_ids(state->index, &type, &ids, &error));
  return status == LAM_OK ? wrap_ids(&type, &ids) : raise_status(status, &error);
}

FUNCTION(to_block) {
  enum { SOURCES, TARGETS, SEEDS, COUNT };
  PyObject *context, *pairs[COUNT], *result = NULL;
  lam_ids ids[COUNT] = {0};
  user who = {0};
  if (PyArg_ParseTuple(arguments, "OOOO", &context, &pairs[SOURCES], &pairs[TARGETS],
                       &pairs[SEEDS]) &&
      borrow_ids(pairs[SOURCES], &ids[SOURCES]) && borrow_ids(pairs[TARGETS], &ids[TARGETS]) &&
      borrow_ids(pairs[SEEDS], &ids[SEEDS]) && start_user(&who, context, Py_None)) {
    lam_relabelled block;
    lam_error error;
    lam_status status;
    WITHOUT_GIL(status = lam_to_block(who.shared->context, ids[SOURCES], ids[TARGETS], ids[SEEDS],
                                      &block, &error));
    end_user(&who);
    result =
        status == LAM_OK
            ? Py_BuildValue("NNNL", wrap_batch(&block.sources), wrap_batch(&block.targets),
                            wrap_ids(&block.node_type, &block.nodes), (long long)block.seed_count)
            : raise_status(status, &error);
  }
  for (int index = 0; index < COUNT; index++)
    free((void *)ids[index].chunks);
  return result;
}

FUNCTION(open_blocks) {
  PyObject *context;
  const char *path;
  handle *state;
  lam_error error;
  lam_status status;
  PyObject *capsule = PyArg_ParseTuple(arguments, "Oy", &context, &path)
                          ? make_handle(context, BLOCKS_NAME, &state)
                          : NULL;
  if (!capsule)
    return NULL;
  WITHOUT_GIL(status = lam_blocks_open(state->who.shared->context, path, &state->blocks, &error));
  return unless_failed(capsule, status, &error);
}

/* Each as an array, or None, and its format. */
static PyObject *share_columns(const lam_mini_batch *batch) {
  PyObject *list = PyList_New(LAM_BLOCK_COLUMNS);
  for (int index = 0; list && index < LAM_BLOCK_COLUMNS; index++) {
    struct ArrowDeviceArray shared = {0};
    lam_error error;
    lam_status status = batch->columns[index].array.release
                            ? lam_batch_share(&batch->columns[index], &shared, &error)
                            : LAM_OK;
    PyObject *item = status == LAM_OK
                         ? Py_BuildValue("NC", wrap_batch(&shared), batch->formats[index])
                         : raise_status(status, &error);
    if (!item || PyList_SetItem(list, index, item) < 0)
      Py_CLEAR(list);
  }
  return list;
}

/* None at the end. Otherwise the columns if they are new, the nodes' ranges, and the blocks. */
FUNCTION(next_blocks) {
  handle *state = unless_forked(capsule_argument(arguments, BLOCKS_NAME));
  if (!state)
    return NULL;
  lam_mini_batch batch;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_blocks_next(state->blocks, &batch, &error));
  if (status != LAM_OK || !batch.blocks)
    return status == LAM_OK ? Py_NewRef(Py_None) : raise_status(status, &error);
  PyObject *hops = PyList_New(batch.hop_count);
  for (int64_t index = 0; hops && index < batch.hop_count; index++) {
    const lam_block *block = &batch.blocks[index];
    PyObject *hop = Py_BuildValue("LLLLL", block->source_count, block->destination_count,
                                  block->first_offset, block->edges.first, block->edges.count);
    if (!hop || PyList_SetItem(hops, index, hop) < 0)
      Py_CLEAR(hops);
  }
  if (!hops)
    return NULL;
  return Py_BuildValue("NLLLN", batch.starts_file ? share_columns(&batch) : Py_NewRef(Py_None),
                       batch.input_nodes.first, batch.input_nodes.count, batch.output_nodes.count,
                       hops);
}
