/* A flat column as a DLPack tensor, and the reverse. */
#include "module.h"

#include <limits.h>

#define TENSOR_NAME "dltensor"
#define VERSIONED_NAME "dltensor_versioned"
enum { MAJOR_VERSION = 1, IS_COPIED = 2 };

/* These three are DLPack's DLTensor, DLManagedTensor and DLManagedTensorVersioned. */
typedef struct tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t dimensions;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} tensor;

typedef struct managed {
  tensor tensor;
  void *manager;
  void (*deleter)(struct managed *self);
} managed;

typedef struct versioned {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(struct versioned *self);
  uint64_t flags;
  tensor tensor;
} versioned;

/* A tensor of either kind, with what it points to: an array, or a copy of its values. */
typedef struct offered {
  union {
    managed managed;
    versioned versioned;
  };
  int64_t length, stride;
  struct ArrowArray array;
  void *copy;
} offered;

static void free_offered(offered *self) {
  if (self->array.release)
    self->array.release(&self->array);
  free(self->copy);
  free(self);
}

static void delete_managed(managed *self) {
  free_offered(self->manager);
}

static void delete_versioned(versioned *self) {
  free_offered(self->manager);
}

/* A consumer renames the capsule when it takes the tensor. */
static void destroy_tensor(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, TENSOR_NAME) || PyCapsule_IsValid(capsule, VERSIONED_NAME))
    free_offered(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

/* DLPack and CUDA's array interface both want no address for no values. */
static bool find_values(const struct ArrowDeviceArray *column, int bits, void **values) {
  if (column->array.n_buffers != 2 || (column->array.null_count != 0 && column->array.buffers[0]))
    return PyErr_Format(PyExc_BufferError, "a tensor cannot hold a column with nulls");
  uint8_t *buffer = (uint8_t *)column->array.buffers[1];
  *values = column->array.length ? buffer + column->array.offset * (bits / CHAR_BIT) : NULL;
  return true;
}

FUNCTION(values_address) {
  PyObject *given;
  uint8_t bits;
  void *values = NULL;
  const struct ArrowDeviceArray *column =
      PyArg_ParseTuple(arguments, "Ob", &given, &bits) ? unwrap_batch(given) : NULL;
  return column && find_values(column, bits, &values) ? PyLong_FromVoidPtr(values) : NULL;
}

static PyObject *make_offer(bool is_versioned, offered **made) {
  *made = calloc(1, sizeof **made);
  PyObject *capsule =
      *made ? PyCapsule_New(*made, is_versioned ? VERSIONED_NAME : TENSOR_NAME, destroy_tensor)
            : PyErr_NoMemory();
  if (!capsule)
    free(*made);
  return capsule;
}

/* DLPack numbers the CPU and CUDA as Arrow does. */
static tensor describe(offered *made, const struct ArrowDeviceArray *column, tensor values) {
  made->length = column->array.length;
  made->stride = 1;
  values.device_type = column->device_type;
  values.device_id = (int32_t)lam_max(column->device_id, 0);
  values.dimensions = values.lanes = 1;
  values.shape = &made->length;
  values.strides = &made->stride;
  return values;
}

/* Takes the array out of its capsule. Every consumer knows the kind without a version. */
FUNCTION(export_tensor) {
  PyObject *given;
  tensor values = {0};
  offered *made;
  struct ArrowDeviceArray *column =
      PyArg_ParseTuple(arguments, "Obb", &given, &values.type_code, &values.bits)
          ? unwrap_batch(given)
          : NULL;
  PyObject *capsule =
      column && find_values(column, values.bits, &values.data) ? make_offer(false, &made) : NULL;
  if (!capsule)
    return NULL;
  made->managed = (managed){describe(made, column, values), made, delete_managed};
  made->array = column->array;
  column->array.release = NULL;
  return capsule;
}

/* Of a host array. Only a tensor with a version can say that it is a copy, and may be written. */
FUNCTION(copy_tensor) {
  enum { TENSOR_ALIGNMENT = 256 };
  PyObject *given;
  tensor values = {0};
  offered *made;
  int is_versioned;
  const struct ArrowDeviceArray *column =
      PyArg_ParseTuple(arguments, "Obbp", &given, &values.type_code, &values.bits, &is_versioned)
          ? unwrap_batch(given)
          : NULL;
  PyObject *capsule = column && find_values(column, values.bits, &values.data)
                          ? make_offer(is_versioned, &made)
                          : NULL;
  if (!capsule)
    return NULL;
  size_t size = (size_t)column->array.length * (values.bits / CHAR_BIT);
  if (values.data && posix_memalign(&made->copy, TENSOR_ALIGNMENT, size) != 0) {
    Py_DECREF(capsule);
    return PyErr_NoMemory();
  }
  if (values.data)
    WITHOUT_GIL(values.data = memcpy(made->copy, values.data, size));
  values = describe(made, column, values);
  if (is_versioned)
    made->versioned = (versioned){MAJOR_VERSION, 0, made, delete_versioned, IS_COPIED, values};
  else
    made->managed = (managed){values, made, delete_managed};
  return capsule;
}

typedef struct borrowed {
  const void *buffers[2];
  managed *given;
} borrowed;

static void release_borrowed(struct ArrowArray *array) {
  borrowed *state = array->private_data;
  if (state->given->deleter)
    state->given->deleter(state->given);
  free(state);
  array->release = NULL;
}

/* Takes a tensor of one dimension. Gives it as an array, with its type's code and bits. */
FUNCTION(import_tensor) {
  managed *owner = capsule_argument(arguments, TENSOR_NAME);
  if (!owner)
    return NULL;
  const tensor *given = &owner->tensor;
  if (given->dimensions != 1 || given->lanes != 1)
    return PyErr_Format(PyExc_ValueError, "a tensor must have one dimension, not %d",
                        given->dimensions);
  if (given->strides && given->strides[0] != 1 && given->shape[0] > 1)
    return PyErr_Format(PyExc_BufferError, "the tensor is not contiguous");
  borrowed *state = malloc(sizeof *state);
  if (!state)
    return PyErr_NoMemory();
  *state =
      (borrowed){{NULL, given->data ? (uint8_t *)given->data + given->byte_offset : NULL}, owner};
  PyCapsule_SetName(PyTuple_GetItem(arguments, 0), "used_" TENSOR_NAME);
  struct ArrowDeviceArray column = {{given->shape[0], .n_buffers = 2, .buffers = state->buffers,
                                     .release = release_borrowed, .private_data = state},
                                    given->device_id,
                                    .device_type = given->device_type};
  int code = given->type_code, bits = given->bits;
  return Py_BuildValue("Nii", wrap_batch(&column), code, bits);
}
