/* Streams: their pool, their first failure, and the work that can be queued on them. */
#include "runtime/state.h"
#include <stdlib.h>
#include <string.h>

enum { STAGING_AREAS_IN_SLOT = 2 };

bool lam_stream_failed(lam_stream *stream) {
  return __atomic_load_n(&stream->fault, __ATOMIC_ACQUIRE) != NULL;
}

static void keep_first_fault(lam_stream *stream, lam_fault fault) {
  lam_fault none = NULL;
  if (fault)
    __atomic_compare_exchange_n(&stream->fault, &none, fault, false, __ATOMIC_ACQ_REL,
                                __ATOMIC_ACQUIRE);
}

void lam_stream_note(lam_stream *stream, lam_fault fault) {
  keep_first_fault(stream, fault);
  __atomic_fetch_add(&stream->queued, 1, __ATOMIC_RELEASE);
}

static lam_status create_stream(lam_gpu *gpu, lam_stream **result, lam_error *error) {
  lam_stream *stream = calloc(1, sizeof *stream);
  if (!stream)
    return LAM_FAIL_MEMORY(error);
  lam_driver_enter(&gpu->device);
  lam_fault fault = lam_driver_queue_create(&stream->queue);
  lam_driver_leave();
  if (fault) {
    free(stream);
    return lam_fault_status(fault, error);
  }
  stream->gpu = gpu;
  pthread_mutex_init(&stream->lock, NULL);
  *result = stream;
  return LAM_OK;
}

void lam_stream_destroy(lam_stream *stream) {
  lam_driver_queue_destroy(stream->queue);
  if (stream->staging)
    lam_driver_unpin(stream->staging);
  pthread_mutex_destroy(&stream->lock);
  free(stream);
}

lam_status lam_stream_acquire(lam_gpu *gpu, lam_stream **stream, lam_error *error) {
  pthread_mutex_lock(&gpu->lock);
  *stream = gpu->idle_streams;
  if (*stream)
    gpu->idle_streams = (*stream)->next_idle;
  pthread_mutex_unlock(&gpu->lock);
  return *stream ? LAM_OK : create_stream(gpu, stream, error);
}

void lam_stream_release(lam_stream *stream) {
  if (!stream)
    return;
  (void)lam_stream_wait(stream, NULL);
  stream->fault = NULL;
  stream->observe = NULL;
  lam_gpu *gpu = stream->gpu;
  pthread_mutex_lock(&gpu->lock);
  stream->next_idle = gpu->idle_streams;
  gpu->idle_streams = stream;
  pthread_mutex_unlock(&gpu->lock);
}

static void deliver_downloads(lam_stream *stream, int32_t count) {
  for (lam_staged_download *item = stream->downloads; item < stream->downloads + count; item++) {
    if (item->host && !lam_stream_failed(stream))
      memcpy(item->host, stream->staging + item->offset, (size_t)item->size);
    item->host = NULL;
  }
}

/* Other threads may stage more during the wait, so only what came before it is known to be done. */
lam_status lam_stream_wait(lam_stream *stream, lam_error *error) {
  pthread_mutex_lock(&stream->lock);
  int64_t round = stream->staging_round;
  int64_t staged_bytes = stream->staged_bytes;
  int32_t download_count = stream->download_count;
  int64_t queued = __atomic_load_n(&stream->queued, __ATOMIC_ACQUIRE);
  bool is_idle = queued == stream->finished;
  pthread_mutex_unlock(&stream->lock);

  if (!is_idle) {
    lam_driver_enter(&stream->gpu->device);
    keep_first_fault(stream, lam_driver_queue_wait(stream->queue));
    lam_driver_leave();
  }

  pthread_mutex_lock(&stream->lock);
  stream->finished = lam_max(stream->finished, queued);
  if (stream->staging_round == round) {
    deliver_downloads(stream, download_count);
    if (stream->staged_bytes == staged_bytes) {
      stream->staged_bytes = 0;
      stream->download_count = 0;
      stream->staging_round++;
    }
  }
  pthread_mutex_unlock(&stream->lock);
  return lam_fault_status(__atomic_load_n(&stream->fault, __ATOMIC_ACQUIRE), error);
}

void lam_stream_copy(lam_stream *stream, void *to, const void *from, int64_t size) {
  if (size <= 0 || lam_stream_failed(stream))
    return;
  lam_driver_enter(&stream->gpu->device);
  lam_stream_note(stream, lam_driver_copy(stream->queue, to, from, (size_t)size));
  lam_driver_leave();
}

void lam_stream_fill(lam_stream *stream, void *device, uint8_t byte, int64_t size) {
  if (size <= 0 || lam_stream_failed(stream))
    return;
  lam_driver_enter(&stream->gpu->device);
  lam_stream_note(stream, lam_driver_fill(stream->queue, device, byte, (size_t)size));
  lam_driver_leave();
}

static void copy_table(lam_stream *stream, void *to, const void *from, int64_t size) {
  const lam_driver_device *device = &stream->gpu->device;
  lam_driver_enter(device);
  lam_stream_note(stream, (device->kernels_reach_pinned ? lam_driver_copy_table : lam_driver_copy)(
                              stream->queue, to, from, (size_t)size));
  lam_driver_leave();
}

/* With the stream's lock held. NULL if the bytes do not fit. */
static uint8_t *take_staging(lam_stream *stream, int64_t size) {
  int64_t capacity = stream->gpu->slot_bytes / STAGING_AREAS_IN_SLOT;
  if (size > capacity - stream->staged_bytes)
    return NULL;
  if (!stream->staging)
    stream->staging = lam_gpu_pin(stream->gpu, capacity);
  if (!stream->staging)
    return NULL;
  uint8_t *bytes = stream->staging + stream->staged_bytes;
  stream->staged_bytes += lam_round_up(size, LAM_ALIGNMENT);
  return bytes;
}

/* The slow way, for when all slots are held: the caller may be the one who holds them. */
static void copy_and_wait(lam_stream *stream, void *to, const void *from, int64_t size) {
  lam_stream_copy(stream, to, from, size);
  (void)lam_stream_wait(stream, NULL);
}

void lam_stream_upload(lam_stream *stream, void *device, const void *host, int64_t size) {
  if (size <= 0 || lam_stream_failed(stream))
    return;
  pthread_mutex_lock(&stream->lock);
  uint8_t *staged = take_staging(stream, size);
  if (staged)
    copy_table(stream, device, memcpy(staged, host, (size_t)size), size);
  pthread_mutex_unlock(&stream->lock);

  for (int64_t done = staged ? size : 0; done < size; done += stream->gpu->slot_bytes) {
    int64_t part = lam_min(size - done, stream->gpu->slot_bytes);
    lam_slot slot;
    if (!lam_slot_try_acquire(stream->gpu, &slot)) {
      copy_and_wait(stream, (uint8_t *)device + done, (const uint8_t *)host + done, part);
      continue;
    }
    memcpy(slot.bytes, (const uint8_t *)host + done, (size_t)part);
    lam_slot_upload(&slot, stream, (uint8_t *)device + done, part);
    lam_slot_release(stream->gpu, &slot);
  }
}

void lam_stream_download(lam_stream *stream, void *host, const void *device, int64_t size) {
  if (size <= 0 || lam_stream_failed(stream))
    return;
  pthread_mutex_lock(&stream->lock);
  bool has_room = stream->download_count < LAM_STAGED_DOWNLOADS;
  uint8_t *staged = has_room ? take_staging(stream, size) : NULL;
  if (staged) {
    copy_table(stream, staged, device, size);
    stream->downloads[stream->download_count++] =
        (lam_staged_download){host, staged - stream->staging, size};
  }
  pthread_mutex_unlock(&stream->lock);
  if (staged)
    return;

  /* Earlier downloads to the same bytes must land first. */
  (void)lam_stream_wait(stream, NULL);
  for (int64_t done = 0; done < size; done += stream->gpu->slot_bytes) {
    int64_t part = lam_min(size - done, stream->gpu->slot_bytes);
    lam_slot slot;
    if (!lam_slot_try_acquire(stream->gpu, &slot)) {
      copy_and_wait(stream, (uint8_t *)host + done, (const uint8_t *)device + done, part);
      continue;
    }
    if (lam_slot_download(&slot, stream, (const uint8_t *)device + done, part, NULL) == LAM_OK)
      memcpy((uint8_t *)host + done, slot.bytes, (size_t)part);
    lam_slot_release(stream->gpu, &slot);
  }
}

static void queue_scan(lam_stream *stream, void *scratch, size_t *scratch_bytes, int64_t *numbers,
                       int64_t count) {
  if (count <= 0 || lam_stream_failed(stream))
    return;
  lam_driver_enter(&stream->gpu->device);
  lam_stream_note(stream, lam_driver_scan(stream->queue, scratch, scratch_bytes, numbers, count));
  lam_driver_leave();
}

lam_status lam_stream_scan(lam_stream *stream, lam_arena *scratch, int64_t *numbers, int64_t count,
                           lam_error *error) {
  size_t bytes = 0;
  uint8_t *memory = NULL;
  queue_scan(stream, NULL, &bytes, numbers, count);
  LAM_TRY(LAM_TAKE(scratch, memory, lam_max((int64_t)bytes, 1), error));
  queue_scan(stream, memory, &bytes, numbers, count);
  return LAM_OK;
}

void lam_stream_launch(lam_stream *stream, const lam_kernel_call *wanted) {
  if (wanted->grid.x <= 0 || wanted->grid.y <= 0 || lam_stream_failed(stream))
    return;
  const lam_driver_device *device = &stream->gpu->device;
  lam_kernel_call call = *wanted;
  call.grid.x = lam_min(call.grid.x, device->grid_x_limit);
  call.grid.y = lam_min(call.grid.y, lam_min(device->grid_y_limit, LAM_GRID_Y));
  lam_driver_enter(device);
  lam_stream_note(stream, lam_driver_launch(stream->queue, &call));
  lam_driver_leave();
  if (stream->observe)
    stream->observe(stream->observer, &call);
}

void lam_stream_observe(lam_stream *stream, void (*observe)(void *state, const lam_kernel_call *),
                        void *state) {
  stream->observe = observe;
  stream->observer = state;
}
