/* A flat column as a DLPack tensor. */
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

/* Takes the array out of its capsule. DLPack numbers the CPU and CUDA as Arrow does. */
FUNCTION(export_tensor) {
  PyObject *given;
  uint8_t type_code, bits;
  struct ArrowDeviceArray *column =
      PyArg_ParseTuple(arguments, "Obb", &given, &type_code, &bits) ? unwrap_batch(given) : NULL;
  if (!column)
    return NULL;
  if (column->array.n_buffers != 2 || (column->array.null_count != 0 && column->array.buffers[0]))
    return PyErr_Format(PyExc_BufferError, "DLPack cannot hold a column with nulls");
  tensor *made = malloc(sizeof *made);
  PyObject *capsule = made ? PyCapsule_New(made, TENSOR_NAME, destroy_tensor) : PyErr_NoMemory();
  if (!capsule) {
    free(made);
    return NULL;
  }
  uint8_t *values = (uint8_t *)column->array.buffers[1];
  *made = (tensor){.data = values ? values + column->array.offset * (bits / CHAR_BIT) : NULL,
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
