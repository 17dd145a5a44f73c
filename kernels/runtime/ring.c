/* The ring of pinned slots through which bulk data crosses the link. */
#include "runtime/state.h"

int64_t lam_slot_bytes(const lam_gpu *gpu) {
  return gpu->slot_bytes;
}

/* With the lock held. Pinning is slow, so the ring grows only when every free slot is still being
 * copied from. Failing that, the slot that was released first is the likeliest to be done soon. */
static lam_ring_slot *choose_slot(lam_gpu *gpu) {
  lam_ring_slot *oldest = NULL;
  for (int64_t after = -1;;) {
    lam_ring_slot *next = NULL;
    for (lam_ring_slot *slot = gpu->slots; slot < gpu->slots + gpu->slot_count; slot++)
      if (!slot->held && slot->released_at > after &&
          (!next || slot->released_at < next->released_at))
        next = slot;
    if (!next)
      break;
    if (!next->copy_pending || lam_driver_event_fired(next->copied))
      return next;
    oldest = oldest ? oldest : next;
    after = next->released_at;
  }
  return gpu->slot_count < gpu->slot_limit ? &gpu->slots[gpu->slot_count++] : oldest;
}

static lam_ring_slot *hold_slot(lam_gpu *gpu, bool may_wait) {
  pthread_mutex_lock(&gpu->lock);
  lam_ring_slot *slot = choose_slot(gpu);
  while (!slot && may_wait) {
    pthread_cond_wait(&gpu->slot_released, &gpu->lock);
    slot = choose_slot(gpu);
  }
  if (slot)
    slot->held = true;
  pthread_mutex_unlock(&gpu->lock);
  return slot;
}

static lam_status make_ready(lam_gpu *gpu, lam_ring_slot *slot, lam_error *error) {
  if (!slot->copied)
    LAM_TRY(lam_fault_status(lam_driver_event_create(&slot->copied), error));
  if (!slot->bytes)
    slot->bytes = lam_gpu_pin(gpu, gpu->slot_bytes);
  if (!slot->bytes)
    return LAM_FAIL(error, LAM_ERROR_MEMORY, "out of pinned host memory");
  if (slot->copy_pending)
    LAM_TRY(lam_fault_status(lam_driver_event_wait(slot->copied), error));
  slot->copy_pending = false;
  return LAM_OK;
}

static lam_status acquire(lam_gpu *gpu, bool may_wait, lam_slot *result, lam_error *error) {
  lam_driver_enter(&gpu->device);
  lam_ring_slot *slot = hold_slot(gpu, may_wait);
  lam_status status = slot ? make_ready(gpu, slot, error) : LAM_ERROR_MEMORY;
  lam_driver_leave();
  *result = (lam_slot){slot ? slot->bytes : NULL, slot};
  if (status != LAM_OK)
    lam_slot_release(gpu, result);
  return status;
}

lam_status lam_slot_acquire(lam_gpu *gpu, lam_slot *slot, lam_error *error) {
  return acquire(gpu, true, slot, error);
}

bool lam_slot_try_acquire(lam_gpu *gpu, lam_slot *slot) {
  return acquire(gpu, false, slot, NULL) == LAM_OK;
}

void lam_slot_release(lam_gpu *gpu, lam_slot *held) {
  lam_ring_slot *slot = held->state;
  if (!slot)
    return;
  *held = (lam_slot){NULL, NULL};
  pthread_mutex_lock(&gpu->lock);
  slot->held = false;
  slot->released_at = ++gpu->clock;
  pthread_cond_signal(&gpu->slot_released);
  pthread_mutex_unlock(&gpu->lock);
}

/* Inside lam_driver_enter. The slot's one event can follow only one copy at a time. */
static void copy_with_slot(lam_ring_slot *slot, lam_stream *stream, void *to, const void *from,
                           int64_t size) {
  if (slot->copy_pending)
    lam_stream_note(stream, lam_driver_event_wait(slot->copied));
  if (size <= 0 || lam_stream_failed(stream))
    return;
  lam_stream_note(stream, lam_driver_copy(stream->queue, to, from, (size_t)size));
  lam_stream_note(stream, lam_driver_event_record(slot->copied, stream->queue));
  slot->copy_pending = true;
}

void lam_slot_upload(lam_slot *slot, lam_stream *stream, void *device, int64_t size) {
  lam_driver_enter(&stream->gpu->device);
  copy_with_slot(slot->state, stream, device, slot->bytes, size);
  lam_driver_leave();
}

lam_status lam_slot_download(lam_slot *held, lam_stream *stream, const void *device, int64_t size,
                             lam_error *error) {
  lam_ring_slot *slot = held->state;
  lam_driver_enter(&stream->gpu->device);
  copy_with_slot(slot, stream, slot->bytes, device, size);
  if (slot->copy_pending)
    lam_stream_note(stream, lam_driver_event_wait(slot->copied));
  slot->copy_pending = false;
  lam_driver_leave();
  return lam_fault_status(__atomic_load_n(&stream->fault, __ATOMIC_ACQUIRE), error);
}
