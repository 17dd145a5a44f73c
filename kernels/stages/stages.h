/* The GPU's operations for the stages. */
#ifndef LAM_KERNELS_STAGES_STAGES_H
#define LAM_KERNELS_STAGES_STAGES_H

#include "backend/stage_ops.h"
#include "core/search.h"
#include "cuda_backend.h"
#include "runtime/warp.h"

enum { STAGE_THREADS = 256, STAGE_WARPS = STAGE_THREADS / WARP_SIZE };

lam_status lam_cuda_sort(lam_ops *ops, lam_sort_job *job, lam_error *error);
lam_status lam_cuda_sign(lam_ops *ops, const lam_sign_job *job, lam_error *error);
lam_status lam_cuda_overlap(lam_ops *ops, const lam_overlap_job *job, lam_error *error);
lam_status lam_cuda_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                               lam_error *error);

#endif
