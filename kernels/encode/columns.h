/* The grid of the writer's kernels: columns on x, and a loop over a fixed y for their parts.
 *
 * A grid is at most 65,535 high, so no count of fragments, tiles or rows may become its height. */
#ifndef LAM_ENCODE_COLUMNS_H
#define LAM_ENCODE_COLUMNS_H

#include "cuda_backend.h"
#include "runtime/warp.h"

enum { COLUMN_THREADS = 256, TILE_ENTRIES = 512 };

#define FOR_EACH_COLUMN(index, count)                                                              \
  for (int64_t index = blockIdx.x; index < (count); index += gridDim.x)

/* A warp for each part of a column. */
#define FOR_EACH_PART(index, count)                                                                \
  for (int64_t index = (int64_t)blockIdx.y * (blockDim.x / WARP_SIZE) + warp_in_block();           \
       index < (count); index += (int64_t)gridDim.y * (blockDim.x / WARP_SIZE))

/* A thread for each item of a column. */
#define FOR_EACH_ITEM(index, count)                                                                \
  for (int64_t index = (int64_t)blockIdx.y * blockDim.x + threadIdx.x; index < (count);            \
       index += (int64_t)gridDim.y * blockDim.x)

/* `parts` is the most that any column has. */
static inline lam_grid grid_of_parts(int64_t columns, int64_t parts) {
  int32_t threads = (int32_t)lam_min(lam_max(parts, 1) * WARP_SIZE, COLUMN_THREADS);
  return lam_grid{columns, lam_divide_up(parts * WARP_SIZE, threads), threads};
}

static inline lam_grid grid_of_items(int64_t columns, int64_t items) {
  return grid_of_parts(columns, lam_divide_up(items, WARP_SIZE));
}

LAM_DEVICE void add_atomically(int64_t *total, int64_t value) {
  if (value)
    atomicAdd((unsigned long long *)total, (unsigned long long)value);
}

/* Runs `steps` in a session of its own. */
template <typename Job, typename Steps>
static inline lam_status in_session(Job *job, const char *name, lam_error *error, Steps steps) {
  lam_session session;
  LAM_TRY(lam_session_open(job->context, name, &session, error));
  return lam_session_close(&session, steps(&session, job));
}

#endif
