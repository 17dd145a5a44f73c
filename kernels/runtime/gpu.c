/* Finding, opening and closing a GPU, and its plain allocations. */
#include "runtime/state.h"
#include <stdlib.h>
#include <string.h>

#define LARGEST_SLOT (4 * LAM_MIB)
#define SMALLEST_SLOT (64 * LAM_KIB)

/* Slots shrink until the limit holds this many, so that reads and copies can overlap. */
enum { SLOTS_WANTED = 8 };

lam_status lam_fault_status(lam_fault fault, lam_error *error) {
  return fault ? LAM_FAIL(error, LAM_ERROR_DEVICE, "the GPU failed: %s", fault) : LAM_OK;
}

int32_t lam_gpu_count(void) {
  int32_t count = 0;
  return lam_driver_count(&count) ? 0 : count;
}

static lam_status check_index(int32_t index, lam_error *error) {
  int32_t count = 0;
  lam_fault fault = lam_driver_count(&count);
  if (fault)
    return LAM_FAIL(error, LAM_ERROR_DEVICE, "no GPU is available: %s", fault);
  if (index < 0 || index >= count)
    return LAM_FAIL(error, LAM_ERROR_DEVICE, "no GPU has the number %d: found %d", index, count);
  return LAM_OK;
}

lam_status lam_gpu_describe(int32_t index, lam_device_info *info, lam_error *error) {
  LAM_TRY(check_index(index, error));
  memset(info, 0, sizeof *info);
  return lam_fault_status(lam_driver_describe(index, info), error);
}

lam_status lam_gpu_open(int32_t index, int64_t pinned_limit, lam_gpu **result, lam_error *error) {
  LAM_TRY(check_index(index, error));
  lam_driver_device device;
  LAM_TRY(lam_fault_status(lam_driver_open(index, &device), error));
  lam_gpu *gpu = calloc(1, sizeof *gpu);
  if (!gpu)
    return LAM_FAIL_MEMORY(error);
  gpu->device = device;
  gpu->slot_bytes = LARGEST_SLOT;
  while (gpu->slot_bytes > SMALLEST_SLOT && gpu->slot_bytes * SLOTS_WANTED > pinned_limit)
    gpu->slot_bytes /= 2;
  gpu->slot_limit = (int32_t)lam_max(1, lam_min(LAM_RING_SLOTS, pinned_limit / gpu->slot_bytes));
  pthread_mutex_init(&gpu->lock, NULL);
  pthread_cond_init(&gpu->slot_released, NULL);
  *result = gpu;
  return LAM_OK;
}

void lam_gpu_close(lam_gpu *gpu) {
  if (!gpu)
    return;
  lam_driver_enter(&gpu->device);
  for (int32_t i = 0; i < gpu->slot_count; i++) {
    if (gpu->slots[i].copied)
      lam_driver_event_destroy(gpu->slots[i].copied);
    if (gpu->slots[i].bytes)
      lam_driver_unpin(gpu->slots[i].bytes);
  }
  while (gpu->idle_streams) {
    lam_stream *stream = gpu->idle_streams;
    gpu->idle_streams = stream->next_idle;
    lam_stream_destroy(stream);
  }
  lam_driver_leave();
  pthread_cond_destroy(&gpu->slot_released);
  pthread_mutex_destroy(&gpu->lock);
  free(gpu);
}

int64_t lam_gpu_free_bytes(lam_gpu *gpu) {
  lam_driver_enter(&gpu->device);
  int64_t bytes = lam_driver_free_bytes();
  lam_driver_leave();
  return bytes;
}

void *lam_gpu_pin(lam_gpu *gpu, int64_t size) {
  lam_driver_enter(&gpu->device);
  void *memory = lam_driver_pin((size_t)size);
  lam_driver_leave();
  if (memory)
    __atomic_add_fetch(&gpu->pinned_bytes, size, __ATOMIC_RELAXED);
  return memory;
}

int64_t lam_gpu_pinned_bytes(lam_gpu *gpu) {
  return __atomic_load_n(&gpu->pinned_bytes, __ATOMIC_RELAXED);
}

static void *allocate_on_device(void *state, size_t size) {
  lam_gpu *gpu = state;
  lam_driver_enter(&gpu->device);
  void *memory = lam_driver_allocate(size);
  lam_driver_leave();
  return memory;
}

static void free_on_device(void *state, void *memory, size_t size) {
  (void)size;
  lam_gpu *gpu = state;
  lam_driver_enter(&gpu->device);
  lam_driver_free(memory);
  lam_driver_leave();
}

lam_allocator lam_gpu_allocator(lam_gpu *gpu) {
  return (lam_allocator){allocate_on_device, free_on_device, gpu};
}

static void *allocate_adopted(void *state, size_t size) {
  lam_gpu *gpu = state;
  lam_driver_enter(&gpu->device);
  void *memory = gpu->adopted.allocate(gpu->adopted.state, size);
  if (memory && lam_driver_queue_wait(gpu->adopted_queue)) {
    gpu->adopted.free(gpu->adopted.state, memory, size);
    memory = NULL;
  }
  lam_driver_leave();
  return memory;
}

static void free_adopted(void *state, void *memory, size_t size) {
  lam_gpu *gpu = state;
  lam_driver_enter(&gpu->device);
  gpu->adopted.free(gpu->adopted.state, memory, size);
  lam_driver_leave();
}

lam_allocator lam_gpu_adopt_allocator(lam_gpu *gpu, lam_allocator allocator, void *stream) {
  gpu->adopted = allocator;
  gpu->adopted_queue = stream;
  return (lam_allocator){allocate_adopted, free_adopted, gpu};
}

lam_status lam_gpu_wait_all(lam_gpu *gpu, lam_error *error) {
  lam_driver_enter(&gpu->device);
  lam_fault fault = lam_driver_wait_all();
  lam_driver_leave();
  return lam_fault_status(fault, error);
}

lam_status lam_gpu_wait_foreign(lam_gpu *gpu, void *event, void *stream, lam_error *error) {
  lam_driver_enter(&gpu->device);
  lam_fault fault = event ? lam_driver_event_wait(*(lam_driver_event **)event) : NULL;
  if (!fault)
    fault = lam_driver_queue_wait(stream);
  lam_driver_leave();
  return lam_fault_status(fault, error);
}
