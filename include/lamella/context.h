/* The context: the device, memory and threads that readers and writers work with. */
#ifndef LAMELLA_CONTEXT_H
#define LAMELLA_CONTEXT_H

#include <lamella/status.h>

/* Any number of threads may use one context at once. */
typedef struct lam_context lam_context;

typedef enum lam_device { LAM_DEVICE_CPU = 0, LAM_DEVICE_CUDA } lam_device;

/* Called from any thread. `allocate` returns memory aligned to 64 bytes, or NULL to refuse. A
 * device allocator is called with the context's GPU current, and may be ordered on `cuda_stream`.
 */
typedef struct lam_allocator {
  void *(*allocate)(void *state, size_t size);
  void (*free)(void *state, void *memory, size_t size);
  void *state;
} lam_allocator;

/* `submit` arranges for `run(argument)` to be called exactly once, on any thread, at any later
 * time. Lamella never waits for a task that has not started: the caller does that work itself. */
typedef struct lam_executor {
  void (*submit)(void *state, void (*run)(void *argument), void *argument);
  void *state;
} lam_executor;

/* A warning says that work goes on more slowly than it could, and why. */
typedef enum lam_log_level { LAM_LOG_WARNING = 0, LAM_LOG_DEBUG } lam_log_level;

/* Called from any thread, with one line that lasts for the call, for each event up to `level`. */
typedef struct lam_logger {
  void (*write)(void *state, lam_log_level level, const char *message);
  void *state;
  lam_log_level level;
} lam_logger;

/* Called on the thread that called Lamella. `total` is 0 where it is not known. Returning false
 * fails the call with LAM_ERROR_CANCELLED. */
typedef struct lam_progress {
  bool (*report)(void *state, int64_t rows_done, int64_t rows_total);
  void *state;
} lam_progress;

typedef struct lam_context_options {
  lam_device device;
  int32_t device_index;
  int32_t threads;      /* the calling thread included; 0: one for each core; 1: no other thread */
  int64_t memory_limit; /* bytes, on the host and on the GPU each; 0: what is free now */
  lam_allocator host_allocator;
  lam_allocator device_allocator;
  lam_executor executor; /* replaces Lamella's own threads */
  /* A cudaStream_t; NULL is the default stream. Its work is waited for before a writer reads a
   * batch, and before the memory of a released batch is used again. */
  void *cuda_stream;
  lam_logger logger;
  uint64_t reserved[13];
} lam_context_options;

typedef struct lam_memory_usage {
  int64_t host_bytes;
  int64_t device_bytes;
  int64_t peak_host_bytes;
  int64_t peak_device_bytes;
  uint64_t reserved[4];
} lam_memory_usage;

typedef struct lam_device_info {
  char name[256];
  int64_t memory_bytes;
  int32_t compute_major;
  int32_t compute_minor;
  int32_t multiprocessors;
  uint64_t reserved[4];
} lam_device_info;

/* With LAM_DEVICE_CUDA this starts the GPU, and fails if there is none. */
LAM_API lam_status lam_context_create(const lam_context_options *options, lam_context **context,
                                      lam_error *error);

/* A context for one query. It shares the other's device, memory and threads, and is cancelled with
 * it, but can also be cancelled alone. It costs one small allocation. */
LAM_API lam_status lam_context_branch(lam_context *context, lam_context **branch, lam_error *error);

/* Gives up the caller's hold. Open files, readers, writers and batches keep working. */
LAM_API void lam_context_release(lam_context *context);

/* Makes running and later calls fail with LAM_ERROR_CANCELLED. Safe in a signal handler. */
LAM_API void lam_context_cancel(lam_context *context);

/* Undoes lam_context_cancel for readers and writers that are opened afterwards. */
LAM_API void lam_context_resume(lam_context *context);

/* Returns memory that was kept for reuse to the system. */
LAM_API void lam_context_trim(lam_context *context);

/* Waits for the work now queued on every stream of the context's GPU. It is for a caller that does
 * not know which stream made a batch. */
LAM_API lam_status lam_context_wait_for_device(lam_context *context, lam_error *error);

LAM_API void lam_context_memory_usage(lam_context *context, lam_memory_usage *usage);

LAM_API int32_t lam_context_threads(const lam_context *context);

/* The number of usable GPUs: 0 without a driver, or in a build without CUDA. */
LAM_API int32_t lam_device_count(void);

LAM_API lam_status lam_device_describe(int32_t index, lam_device_info *info, lam_error *error);

/* The device that converts `file_bytes` of Parquet sooner, counting the GPU's start-up.
 * `threads` is as in the options. Small jobs are answered without touching CUDA. */
LAM_API lam_device lam_device_choose(int64_t file_bytes, int32_t threads);

#endif
