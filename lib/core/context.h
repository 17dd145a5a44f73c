/* What a context holds. */
#ifndef LAM_CORE_CONTEXT_H
#define LAM_CORE_CONTEXT_H

#include "core/memory.h"
#include "core/workers.h"

LAM_BEGIN_C

struct lam_context {
  int64_t holders; /* the caller, and every buffer */
  lam_context_options options;
  int32_t threads;
  bool cancelled;
  lam_context *parent; /* of a branch: what owns all below */
  lam_workers *workers;
  lam_pool *host;
  lam_pool *pool;       /* where the back end works: `host`, or the GPU's memory */
  int64_t pinned_limit; /* the part of the host's limit that is not in `host` */
  const struct lam_backend *backend;
  struct lam_gpu *gpu;
};

lam_context *lam_context_retain(lam_context *context);

/* Makes a pool whose buffers keep the context alive. */
lam_status lam_context_add_pool(lam_context *context, lam_pool_options options, lam_pool **pool,
                                lam_error *error);

/* The most to read or write locally between two checks. */
#define LAM_IO_STEP_BYTES (8 * LAM_MIB)

static inline lam_status lam_context_check(const lam_context *context, lam_error *error) {
  for (; context; context = context->parent) {
    if (__atomic_load_n(&context->cancelled, __ATOMIC_RELAXED))
      return LAM_FAIL(error, LAM_ERROR_CANCELLED, "cancelled");
  }
  return LAM_OK;
}

static inline lam_status lam_report_progress(lam_progress progress, int64_t done, int64_t total,
                                             lam_error *error) {
  if (progress.report && !progress.report(progress.state, done, total))
    return LAM_FAIL(error, LAM_ERROR_CANCELLED, "cancelled");
  return LAM_OK;
}

/* Tells the caller's logger, with the escapes of an error's message. */
#define LAM_LOG(context, event_level, ...)                                                         \
  do {                                                                                             \
    const lam_logger *logger_ = &(context)->options.logger;                                        \
    if (logger_->write && logger_->level >= (event_level)) {                                       \
      lam_error line_;                                                                             \
      lam_error_set(&line_, 0, __VA_ARGS__);                                                       \
      logger_->write(logger_->state, (event_level), line_.message);                                \
    }                                                                                              \
  } while (0)

static inline lam_status lam_parallel_for(lam_context *context, int64_t count, lam_work work,
                                          void *state, lam_error *error) {
  return lam_workers_loop(context->workers, count, context->threads, work, state, error);
}

/* The same for items of a few microseconds, which a thread takes several at a time. */
lam_status lam_parallel_for_small(lam_context *context, int64_t count, lam_work work, void *state,
                                  lam_error *error);

/* What this process may use of the machine, within its affinity mask and control group. */
int32_t lam_machine_cores(void);
int64_t lam_machine_free_bytes(void);

LAM_END_C

#endif
