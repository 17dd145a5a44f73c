/* A sink on host memory that several threads fill at once. */
#include "core/base.h"
#include <lamella/io.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct memory_sink {
  lam_memory_output *output;
  pthread_rwlock_t moving; /* shared while copying, exclusive while the memory moves */
  int64_t end;
} memory_sink;

static lam_status grow(memory_sink *sink, int64_t end, lam_error *error) {
  lam_memory_output *output = sink->output;
  if (end <= output->capacity)
    return LAM_OK;
  if (output->fixed)
    return LAM_FAIL(error, LAM_ERROR_IO, "the file does not fit a buffer of %" PRId64 " bytes",
                    output->capacity);
  int64_t capacity = lam_max(end, 2 * output->capacity);
  void *bytes = realloc(output->bytes, (size_t)capacity);
  if (!bytes)
    return LAM_FAIL_MEMORY(error);
  output->bytes = bytes;
  output->capacity = capacity;
  return LAM_OK;
}

static lam_status write_memory(void *state, int64_t offset, const void *bytes, int64_t size,
                               lam_error *error) {
  memory_sink *sink = state;
  int64_t end = offset + size;
  lam_status status = LAM_OK;
  pthread_rwlock_rdlock(&sink->moving);
  if (end > sink->output->capacity) {
    pthread_rwlock_unlock(&sink->moving);
    pthread_rwlock_wrlock(&sink->moving);
    status = grow(sink, end, error);
  }
  if (status == LAM_OK && size > 0)
    memcpy((uint8_t *)sink->output->bytes + offset, bytes, (size_t)size);
  pthread_rwlock_unlock(&sink->moving);
  lam_atomic_max(&sink->end, end);
  return status;
}

static lam_status commit_memory(void *state, lam_error *error) {
  (void)error;
  memory_sink *sink = state;
  sink->output->size = sink->end;
  return LAM_OK;
}

static void close_memory(void *state) {
  memory_sink *sink = state;
  pthread_rwlock_destroy(&sink->moving);
  free(sink);
}

lam_status lam_sink_to_memory(lam_memory_output *output, lam_sink *sink, lam_error *error) {
  memory_sink *state = calloc(1, sizeof *state);
  if (!state)
    return LAM_FAIL_MEMORY(error);
  state->output = output;
  output->size = 0;
  pthread_rwlock_init(&state->moving, NULL);
  *sink = (lam_sink){.state = state,
                     .name = "memory",
                     .write = write_memory,
                     .any_order = true,
                     .commit = commit_memory,
                     .close = close_memory};
  return LAM_OK;
}
