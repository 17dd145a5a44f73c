/* The GPU's operations for the stages. */
#ifndef LAM_KERNELS_STAGES_STAGES_H
#define LAM_KERNELS_STAGES_STAGES_H

#include "backend/stage_ops.h"
#include "cuda_backend.h"
#include "runtime/warp.h"

enum { STAGE_THREADS = 256, STAGE_WARPS = STAGE_THREADS / WARP_SIZE };

lam_status lam_cuda_sort(lam_ops *ops, lam_sort_job *job, lam_error *error);
lam_status lam_cuda_sign(lam_ops *ops, const lam_sign_job *job, lam_error *error);
lam_status lam_cuda_overlap(lam_ops *ops, const lam_overlap_job *job, lam_error *error);
lam_status lam_cuda_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                               lam_error *error);

/* The last of `count` ascending starts that is at most `place`. */
LAM_DEVICE int64_t owner_of(const int64_t *starts, int64_t count, int64_t place) {
  int64_t low = 0;
  for (int64_t high = count; high - low > 1;) {
    int64_t middle = (low + high) / 2;
    if (starts[middle] <= place)
      low = middle;
    else
      high = middle;
  }
  return low;
}

#endif
