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

static inline lam_status lam_context_check(const lam_context *context, lam_error *error) {
  if (__atomic_load_n(&context->cancelled, __ATOMIC_RELAXED))
    return LAM_FAIL(error, LAM_ERROR_CANCELLED, "cancelled");
  return LAM_OK;
}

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
