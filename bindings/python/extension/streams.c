/* Arrow streams: reading another library's, and offering a Python iterator of batches as one. */
#include "module.h"

#include <errno.h>

#define HOST_NAME "arrow_array_stream"
#define DEVICE_NAME "arrow_device_array_stream"

/* Another library's stream, of either kind. */
typedef struct foreign {
  struct ArrowArrayStream *host;
  struct ArrowDeviceArrayStream *device;
} foreign;

static bool foreign_argument(PyObject *arguments, foreign *stream) {
  PyObject *capsule;
  *stream = (foreign){0};
  if (!PyArg_ParseTuple(arguments, "O", &capsule))
    return false;
  if (PyCapsule_IsValid(capsule, DEVICE_NAME))
    stream->device = PyCapsule_GetPointer(capsule, DEVICE_NAME);
  else if (!(stream->host = PyCapsule_GetPointer(capsule, HOST_NAME)))
    return false;
  if (stream->host ? stream->host->release != NULL : stream->device && stream->device->release)
    return true;
  PyErr_SetString(PyExc_ValueError, "the Arrow stream has already been consumed");
  return false;
}

static PyObject *raise_foreign(foreign stream, int code) {
  const char *message = stream.host ? stream.host->get_last_error(stream.host)
                                    : stream.device->get_last_error(stream.device);
  lam_error error;
  lam_status status = code == ENOMEM   ? LAM_ERROR_MEMORY
                      : code == EINVAL ? LAM_ERROR_INVALID
                                       : LAM_ERROR_IO;
  return raise_status(
      LAM_FAIL(&error, status, "the Arrow stream failed: %s", message ? message : strerror(code)),
      &error);
}

FUNCTION(stream_schema) {
  foreign stream;
  if (!foreign_argument(arguments, &stream))
    return NULL;
  struct ArrowSchema schema;
  int code;
  WITHOUT_GIL(code = stream.host ? stream.host->get_schema(stream.host, &schema)
                                 : stream.device->get_schema(stream.device, &schema));
  return code == 0 ? wrap_schema(&schema) : raise_foreign(stream, code);
}

FUNCTION(stream_next) {
  foreign stream;
  if (!foreign_argument(arguments, &stream))
    return NULL;
  struct ArrowDeviceArray batch = {.device_id = -1, .device_type = ARROW_DEVICE_CPU};
  int code;
  WITHOUT_GIL(code = stream.host ? stream.host->get_next(stream.host, &batch.array)
                                 : stream.device->get_next(stream.device, &batch));
  return code == 0 ? wrap_batch(&batch) : raise_foreign(stream, code);
}

/* What an exported stream draws on. Its consumer may call from any thread. */
typedef struct offer {
  PyObject *make_schema;
  PyObject *batches;
  lam_error error;
  int code; /* a failure is final */
} offer;

static int keep_message(offer *state) {
  state->code = PyErr_ExceptionMatches(PyExc_MemoryError)  ? ENOMEM
                : PyErr_ExceptionMatches(PyExc_ValueError) ? EINVAL
                                                           : EIO;
  bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  PyObject *text = exception ? PyObject_Str(exception) : NULL;
  const char *message = text && !is_interrupt ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
  lam_error_set(&state->error, 0, "%s", message ? message : "interrupted");
  PyErr_Clear();
  Py_XDECREF(text);
  Py_XDECREF(type);
  Py_XDECREF(exception);
  Py_XDECREF(traceback);
  if (is_interrupt)
    PyErr_SetInterrupt(); /* raised again once the consumer returns to Python */
  return state->code;
}

static int offer_schema(offer *state, struct ArrowSchema *schema) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *capsule = PyObject_CallNoArgs(state->make_schema);
  struct ArrowSchema *made = capsule ? unwrap_schema(capsule) : NULL;
  int code = made ? 0 : keep_message(state);
  if (made) {
    *schema = *made;
    made->release = NULL;
  }
  Py_XDECREF(capsule);
  PyGILState_Release(gil);
  return code;
}

static int offer_batch(offer *state, struct ArrowDeviceArray *batch) {
  *batch = (struct ArrowDeviceArray){0};
  if (state->code != 0)
    return state->code;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *capsule = PyIter_Next(state->batches);
  struct ArrowDeviceArray *made = capsule ? unwrap_batch(capsule) : NULL;
  if (made) {
    *batch = *made;
    made->array.release = NULL;
  } else if (PyErr_Occurred()) {
    keep_message(state);
  }
  Py_XDECREF(capsule);
  PyGILState_Release(gil);
  return state->code;
}

static void release_offer(offer *state) {
  if (Py_IsInitialized()) {
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF(state->make_schema);
    Py_DECREF(state->batches);
    PyGILState_Release(gil);
  }
  free(state);
}

static int host_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
  return offer_schema(stream->private_data, schema);
}

static int host_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
  struct ArrowDeviceArray batch;
  int code = offer_batch(stream->private_data, &batch);
  *array = batch.array;
  return code;
}

static const char *host_error(struct ArrowArrayStream *stream) {
  return ((offer *)stream->private_data)->error.message;
}

static void host_release(struct ArrowArrayStream *stream) {
  release_offer(stream->private_data);
  stream->release = NULL;
}

static int device_schema(struct ArrowDeviceArrayStream *stream, struct ArrowSchema *schema) {
  return offer_schema(stream->private_data, schema);
}

static int device_next(struct ArrowDeviceArrayStream *stream, struct ArrowDeviceArray *batch) {
  return offer_batch(stream->private_data, batch);
}

static const char *device_error(struct ArrowDeviceArrayStream *stream) {
  return ((offer *)stream->private_data)->error.message;
}

static void device_release(struct ArrowDeviceArrayStream *stream) {
  release_offer(stream->private_data);
  stream->release = NULL;
}

typedef union any_stream {
  struct ArrowArrayStream host;
  struct ArrowDeviceArrayStream device;
} any_stream;

static void destroy_stream(PyObject *capsule) {
  any_stream *stream = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  bool is_host = PyCapsule_IsValid(capsule, HOST_NAME);
  if (is_host && stream->host.release)
    stream->host.release(&stream->host);
  if (!is_host && stream->device.release)
    stream->device.release(&stream->device);
  free(stream);
}

/* A device type of 0 asks for a stream of the older, host-only kind. */
FUNCTION(export_stream) {
  PyObject *make_schema, *batches;
  int device_type;
  if (!PyArg_ParseTuple(arguments, "OOi", &make_schema, &batches, &device_type))
    return NULL;
  if (!PyIter_Check(batches))
    return PyErr_Format(PyExc_TypeError, "the batches must be an iterator");
  offer *state = calloc(1, sizeof *state);
  any_stream *stream = calloc(1, sizeof *stream);
  PyObject *capsule =
      state && stream ? PyCapsule_New(stream, device_type ? DEVICE_NAME : HOST_NAME, destroy_stream)
                      : PyErr_NoMemory();
  if (!capsule) {
    free(state);
    free(stream);
    return NULL;
  }
  state->make_schema = Py_NewRef(make_schema);
  state->batches = Py_NewRef(batches);
  if (device_type)
    stream->device = (struct ArrowDeviceArrayStream){device_type,  device_schema,  device_next,
                                                     device_error, device_release, state};
  else
    stream->host =
        (struct ArrowArrayStream){host_schema, host_next, host_error, host_release, state};
  return capsule;
}
