/* A GPU as the rest of the back end sees it: streams, copies, a scan and the pinned ring.
 *
 * Work is queued on a stream by calls that return nothing. The stream remembers its first
 * failure, drops what is queued after it, and lam_stream_wait reports it. Every call works from
 * any thread, and leaves the thread's current device as it was. */
#ifndef LAM_RUNTIME_GPU_H
#define LAM_RUNTIME_GPU_H

#include "core/memory.h"

LAM_BEGIN_C

typedef struct lam_gpu lam_gpu;
typedef struct lam_stream lam_stream;

int32_t lam_gpu_count(void);
lam_status lam_gpu_describe(int32_t index, lam_device_info *info, lam_error *error);

/* The pinned ring grows on demand to `pinned_limit` bytes, but always has one slot. Each stream
 * that moves small tables pins half a slot besides. */
lam_status lam_gpu_open(int32_t index, int64_t pinned_limit, lam_gpu **gpu, lam_error *error);
void lam_gpu_close(lam_gpu *gpu);
int64_t lam_gpu_free_bytes(lam_gpu *gpu);
int64_t lam_gpu_pinned_bytes(lam_gpu *gpu);

/* Plain device allocations, for a lam_pool to draw on. */
lam_allocator lam_gpu_allocator(lam_gpu *gpu);

/* The caller's allocator, called with the device current. What it gives may still be in use on
 * `stream`, a cudaStream_t, so that is waited for. A GPU adopts one allocator. */
lam_allocator lam_gpu_adopt_allocator(lam_gpu *gpu, lam_allocator allocator, void *stream);

/* Blocks until the work now queued on every stream of the device is done. */
lam_status lam_gpu_wait_all(lam_gpu *gpu, lam_error *error);

/* Blocks until an Arrow sync event (a cudaEvent_t *) has fired and the work now queued on a
 * cudaStream_t is done. The event may be NULL, and a NULL stream is CUDA's default one. */
lam_status lam_gpu_wait_foreign(lam_gpu *gpu, void *event, void *stream, lam_error *error);

/* Streams are kept for reuse. Releasing one waits for its work and forgets its failure. */
lam_status lam_stream_acquire(lam_gpu *gpu, lam_stream **stream, lam_error *error);
void lam_stream_release(lam_stream *stream);
lam_status lam_stream_wait(lam_stream *stream, lam_error *error);

/* `host` is ordinary memory and may be reused as soon as this returns. */
void lam_stream_upload(lam_stream *stream, void *device, const void *host, int64_t size);

/* `host` is ordinary memory, and is filled by the time lam_stream_wait or _release returns. */
void lam_stream_download(lam_stream *stream, void *host, const void *device, int64_t size);

void lam_stream_copy(lam_stream *stream, void *to, const void *from, int64_t size);
void lam_stream_fill(lam_stream *stream, void *device, uint8_t byte, int64_t size);

/* Replaces each of `count` numbers by the sum of those before it. `scratch` is a device arena. */
lam_status lam_stream_scan(lam_stream *stream, lam_arena *scratch, int64_t *numbers, int64_t count,
                           lam_error *error);

/* A grid is at most this high, whatever is asked for. */
enum { LAM_GRID_Y = 256 };

typedef struct lam_grid {
  int64_t x; /* blocks wanted; a grid without blocks launches nothing */
  int64_t y;
  int32_t threads;
} lam_grid;

/* A launch without its types. lam_launch, in launch.h, makes one. */
typedef struct lam_kernel_call {
  void (*kernel)(void);
  void (*run_thread)(void (*kernel)(void), const void *arguments); /* for the emulator */
  const void *arguments;
  size_t argument_bytes;
  lam_grid grid;
} lam_kernel_call;

void lam_stream_launch(lam_stream *stream, const lam_kernel_call *call);

/* For benchmarks: `observe` is called after each launch on this stream. NULL ends that. */
void lam_stream_observe(lam_stream *stream, void (*observe)(void *state, const lam_kernel_call *),
                        void *state);

/* A slot of the pinned ring: the fast way across the link. A thread holds one at a time. */
typedef struct lam_slot {
  uint8_t *bytes; /* lam_slot_bytes() of them */
  void *state;
} lam_slot;

int64_t lam_slot_bytes(const lam_gpu *gpu);

/* Blocks until a slot is free and its last copy is done. */
lam_status lam_slot_acquire(lam_gpu *gpu, lam_slot *slot, lam_error *error);

/* Queues a copy from the slot's start. The holder may go on reading the slot. */
void lam_slot_upload(lam_slot *slot, lam_stream *stream, void *device, int64_t size);

/* Copies to the slot's start after the stream's earlier work, and blocks until that is done. */
lam_status lam_slot_download(lam_slot *slot, lam_stream *stream, const void *device, int64_t size,
                             lam_error *error);

void lam_slot_release(lam_gpu *gpu, lam_slot *slot);

/* An NVTX range on the calling thread. */
void lam_trace_push(const char *name);
void lam_trace_pop(void);

LAM_END_C

#endif
