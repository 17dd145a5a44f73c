/* Contexts, the readers and writers that use them, and Ctrl-C. */
#include "module.h"

#include <signal.h>
#include <unistd.h>

#define CONTEXT_NAME "lamella.context"

bool is_own_process(const shared_context *shared) {
  return shared->process == getpid();
}

static void destroy_context(PyObject *capsule) {
  shared_context *shared = PyCapsule_GetPointer(capsule, CONTEXT_NAME);
  unwatch_interrupts(shared);
  if (is_own_process(shared))
    WITHOUT_GIL(lam_context_release(shared->context));
  free(shared);
}

/* Takes the context. */
static PyObject *wrap_context(lam_context *context) {
  shared_context *shared = malloc(sizeof *shared);
  PyObject *capsule =
      shared ? PyCapsule_New(shared, CONTEXT_NAME, destroy_context) : PyErr_NoMemory();
  if (capsule) {
    *shared = (shared_context){.context = context, .process = getpid()};
  } else {
    free(shared);
    lam_context_release(context);
  }
  return capsule;
}

FUNCTION(create_context) {
  int gpu;
  int threads;
  long long memory;
  if (!PyArg_ParseTuple(arguments, "iiL", &gpu, &threads, &memory))
    return NULL;
  lam_context_options options = {.device = gpu < 0 ? LAM_DEVICE_CPU : LAM_DEVICE_CUDA,
                                 .device_index = gpu < 0 ? 0 : gpu,
                                 .threads = threads,
                                 .memory_limit = memory};
  lam_context *context;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_context_create(&options, &context, &error));
  if (status != LAM_OK)
    return raise_status(status, &error);
  return wrap_context(context);
}

FUNCTION(trim_context) {
  shared_context *shared = capsule_argument(arguments, CONTEXT_NAME);
  if (!shared)
    return NULL;
  WITHOUT_GIL(lam_context_trim(shared->context));
  Py_RETURN_NONE;
}

FUNCTION(memory_usage) {
  shared_context *shared = capsule_argument(arguments, CONTEXT_NAME);
  if (!shared)
    return NULL;
  lam_memory_usage usage;
  lam_context_memory_usage(shared->context, &usage);
  return Py_BuildValue("LLLL", (long long)usage.host_bytes, (long long)usage.device_bytes,
                       (long long)usage.peak_host_bytes, (long long)usage.peak_device_bytes);
}

FUNCTION(wait_for_device) {
  shared_context *shared = capsule_argument(arguments, CONTEXT_NAME);
  if (!shared)
    return NULL;
  lam_error error;
  lam_status status;
  WITHOUT_GIL(status = lam_context_wait_for_device(shared->context, &error));
  return status == LAM_OK ? Py_NewRef(Py_None) : raise_status(status, &error);
}

bool start_user(user *who, PyObject *context_capsule, PyObject *kept) {
  shared_context *shared = PyCapsule_GetPointer(context_capsule, CONTEXT_NAME);
  if (!shared)
    return false;
  shared_context branch = *shared;
  if (lam_context_branch(shared->context, &branch.context, NULL) != LAM_OK)
    return PyErr_NoMemory();
  *who = (user){.context_capsule = Py_NewRef(context_capsule),
                .shared = &who->branch,
                .branch = branch,
                .kept = Py_NewRef(kept)};
  return true;
}

void end_user(user *who) {
  if (who->shared)
    lam_context_release(who->shared->context);
  who->shared = NULL;
  Py_CLEAR(who->failure);
  Py_CLEAR(who->kept);
  Py_CLEAR(who->context_capsule);
}

lam_status keep_failure(user *who, lam_error *error) {
  PyObject *type;
  PyObject *exception;
  PyObject *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  if (traceback)
    PyException_SetTraceback(exception, traceback);
  if (!who->failure)
    who->failure = Py_XNewRef(exception);
  Py_XDECREF(type);
  Py_XDECREF(exception);
  Py_XDECREF(traceback);
  return LAM_FAIL(error, LAM_ERROR_IO, "the file object failed");
}

PyObject *raise_for_user(user *who, lam_status status, const lam_error *error) {
  if (!who->failure)
    return raise_status(status, error);
  PyErr_SetObject((PyObject *)Py_TYPE(who->failure), who->failure);
  Py_CLEAR(who->failure);
  return NULL;
}

/* Only the main thread watches, and only its outermost call. */
static shared_context *volatile watched;
static volatile sig_atomic_t has_cancelled;
static struct sigaction python_action;

static void interrupt(int number) {
  shared_context *shared = watched;
  if (shared) {
    has_cancelled = true;
    lam_context_cancel(shared->context);
  }
  python_action.sa_handler(number);
}

void watch_interrupts(shared_context *shared, bool is_wanted) {
  if (!is_wanted || watched || sigaction(SIGINT, NULL, &python_action) != 0 ||
      (python_action.sa_flags & SA_SIGINFO) || python_action.sa_handler == SIG_DFL ||
      python_action.sa_handler == SIG_IGN)
    return;
  watched = shared;
  struct sigaction action = python_action;
  action.sa_handler = interrupt;
  sigaction(SIGINT, &action, NULL);
}

void unwatch_interrupts(const shared_context *shared) {
  if (!shared || shared != watched)
    return;
  sigaction(SIGINT, &python_action, NULL);
  watched = NULL;
  if (has_cancelled)
    lam_context_resume(shared->context);
  has_cancelled = false;
}

/* A branch that Ctrl-C cancels, with all its users, until end_watch. */
FUNCTION(start_watch) {
  const shared_context *shared = capsule_argument(arguments, CONTEXT_NAME);
  lam_context *branch;
  if (!shared)
    return NULL;
  if (lam_context_branch(shared->context, &branch, NULL) != LAM_OK)
    return PyErr_NoMemory();
  PyObject *capsule = wrap_context(branch);
  if (capsule)
    watch_interrupts(PyCapsule_GetPointer(capsule, CONTEXT_NAME), true);
  return capsule;
}

FUNCTION(end_watch) {
  const shared_context *shared = capsule_argument(arguments, CONTEXT_NAME);
  if (!shared)
    return NULL;
  unwatch_interrupts(shared);
  Py_RETURN_NONE;
}
