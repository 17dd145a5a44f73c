/* A flat column as a DLPack tensor, and the reverse. */
#include "module.h"

#include <limits.h>

#define TENSOR_NAME "dltensor"

/* DLPack's DLManagedTensor, with what it points to after it. */
typedef struct tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t dimensions;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
  void *manager;
  void (*delete)(struct tensor *self);

  int64_t stride;
  struct ArrowArray array;
} tensor;

static void delete_tensor(tensor *self) {
  self->array.release(&self->array);
  free(self);
}

/* A consumer renames the capsule when it takes the tensor. */
static void destroy_tensor(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, TENSOR_NAME))
    delete_tensor(PyCapsule_GetPointer(capsule, TENSOR_NAME));
}

static bool find_values(const struct ArrowDeviceArray *column, int bits, uint8_t **values) {
  if (column->array.n_buffers != 2 || (column->array.null_count != 0 && column->array.buffers[0]))
    return PyErr_Format(PyExc_BufferError, "a tensor cannot hold a column with nulls");
  *values = (uint8_t *)column->array.buffers[1];
  *values = *values ? *values + column->array.offset * (bits / CHAR_BIT) : NULL;
  return true;
}

FUNCTION(values_address) {
  PyObject *given;
  uint8_t bits, *values = NULL;
  const struct ArrowDeviceArray *column =
      PyArg_ParseTuple(arguments, "Ob", &given, &bits) ? unwrap_batch(given) : NULL;
  return column && find_values(column, bits, &values) ? PyLong_FromVoidPtr(values) : NULL;
}

/* Takes the array out of its capsule. DLPack numbers the CPU and CUDA as Arrow does. */
FUNCTION(export_tensor) {
  PyObject *given;
  uint8_t type_code, bits;
  struct ArrowDeviceArray *column =
      PyArg_ParseTuple(arguments, "Obb", &given, &type_code, &bits) ? unwrap_batch(given) : NULL;
  uint8_t *values = NULL;
  if (!column || !find_values(column, bits, &values))
    return NULL;
  tensor *made = malloc(sizeof *made);
  PyObject *capsule = made ? PyCapsule_New(made, TENSOR_NAME, destroy_tensor) : PyErr_NoMemory();
  if (!capsule) {
    free(made);
    return NULL;
  }
  *made = (tensor){.data = values,
                   .device_type = column->device_type,
                   .device_id = (int32_t)lam_max(column->device_id, 0),
                   .dimensions = 1,
                   .type_code = type_code,
                   .bits = bits,
                   .lanes = 1,
                   .shape = &made->array.length,
                   .strides = &made->stride,
                   .delete = delete_tensor,
                   .stride = 1,
                   .array = column->array};
  column->array.release = NULL;
  return capsule;
}

/* Only the members before `stride` exist in another library's tensor. */
typedef struct borrowed {
  const void *buffers[2];
  tensor *given;
} borrowed;

static void release_borrowed(struct ArrowArray *array) {
  borrowed *state = array->private_data;
  if (state->given->delete)
    state->given->delete (state->given);
  free(state);
  array->release = NULL;
}

/* Takes a tensor of one dimension. Gives it as an array, with its type's code and bits. */
FUNCTION(import_tensor) {
  PyObject *capsule;
  tensor *given = PyArg_ParseTuple(arguments, "O", &capsule)
                      ? PyCapsule_GetPointer(capsule, TENSOR_NAME)
                      : NULL;
  if (!given)
    return NULL;
  if (given->dimensions != 1 || given->lanes != 1)
    return PyErr_Format(PyExc_ValueError, "a tensor must have one dimension, not %d",
                        given->dimensions);
  if (given->strides && given->strides[0] != 1 && given->shape[0] > 1)
    return PyErr_Format(PyExc_BufferError, "the tensor is not contiguous");
  borrowed *state = malloc(sizeof *state);
  if (!state)
    return PyErr_NoMemory();
  *state =
      (borrowed){{NULL, given->data ? (uint8_t *)given->data + given->byte_offset : NULL}, given};
  PyCapsule_SetName(capsule, "used_" TENSOR_NAME);
  struct ArrowDeviceArray column = {{given->shape[0], .n_buffers = 2, .buffers = state->buffers,
                                     .release = release_borrowed, .private_data = state},
                                    given->device_id,
                                    .device_type = given->device_type};
  int code = given->type_code, bits = given->bits;
  return Py_BuildValue("Nii", wrap_batch(&column), code, bits);
}
