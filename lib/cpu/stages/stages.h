/* The CPU's operations for the stages. */
#ifndef LAM_CPU_STAGES_STAGES_H
#define LAM_CPU_STAGES_STAGES_H

#include "backend/stage_ops.h"
#include "cpu/cpu.h"

lam_status lam_cpu_sort(lam_ops *ops, lam_sort_job *job, lam_error *error);
lam_status lam_cpu_sign(lam_ops *ops, const lam_sign_job *job, lam_error *error);
lam_status lam_cpu_overlap(lam_ops *ops, const lam_overlap_job *job, lam_error *error);
lam_status lam_cpu_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                              lam_error *error);
lam_status lam_cpu_recognise(lam_ops *ops, const lam_recognise_job *job, int64_t *unknown,
                             lam_error *error);

#endif
