/* What the files of the runtime share about a GPU and its streams. */
#ifndef LAM_RUNTIME_STATE_H
#define LAM_RUNTIME_STATE_H

#include "runtime/driver.h"
#include <pthread.h>

enum { LAM_RING_SLOTS = 24, LAM_STAGED_DOWNLOADS = 64 };

typedef struct lam_ring_slot {
  uint8_t *bytes; /* NULL until it is pinned */
  lam_driver_event *copied;
  bool copy_pending;
  bool held;
  int64_t released_at; /* a tick of the ring's clock */
} lam_ring_slot;

struct lam_gpu {
  lam_driver_device device;
  lam_allocator adopted;
  lam_driver_queue *adopted_queue;
  int64_t slot_bytes;
  int64_t pinned_bytes; /* atomic */
  pthread_mutex_t lock; /* guards all below */
  pthread_cond_t slot_released;
  lam_stream *idle_streams;
  int32_t slot_limit;
  int32_t slot_count;
  int64_t clock;
  lam_ring_slot slots[LAM_RING_SLOTS];
};

typedef struct lam_staged_download {
  void *host; /* NULL once it is delivered */
  int64_t offset;
  int64_t size;
} lam_staged_download;

struct lam_stream {
  lam_gpu *gpu;
  lam_driver_queue *queue;
  lam_fault fault;  /* atomic; the first one */
  int64_t queued;   /* atomic; operations so far */
  int64_t finished; /* under the lock; how many of them a wait has seen end */
  lam_stream *next_idle;
  void (*observe)(void *state, const lam_kernel_call *call);
  void *observer;
  pthread_mutex_t lock; /* guards the staging area, which is pinned memory for small tables */
  uint8_t *staging;
  int64_t staged_bytes;
  int64_t staging_round; /* how often the area has been emptied */
  int32_t download_count;
  lam_staged_download downloads[LAM_STAGED_DOWNLOADS];
};

void *lam_gpu_pin(lam_gpu *gpu, int64_t size);
lam_status lam_fault_status(lam_fault fault, lam_error *error);

bool lam_stream_failed(lam_stream *stream);
/* Call it after queuing anything: a wait does not ask the driver about a stream that seems idle. */
void lam_stream_note(lam_stream *stream, lam_fault fault);
void lam_stream_destroy(lam_stream *stream);

/* As lam_slot_acquire, but false where that would wait for another holder or fail. */
bool lam_slot_try_acquire(lam_gpu *gpu, lam_slot *slot);

#endif
