/* What a back end does for the stages. Like the steps on arrays, these may run later, until a wait.
 * Pointers inside their arguments are to back-end memory. */
#ifndef LAM_BACKEND_STAGE_OPS_H
#define LAM_BACKEND_STAGE_OPS_H

#include "backend/array_ops.h"
#include "rules/stages/signature.h"
#include "rules/stages/steps.h"

LAM_BEGIN_C

typedef struct lam_step_call {
  enum lam_step_kind kind;
  const void *arguments;
  int64_t count;
  bool is_bulky; /* an item is worth a team */
} lam_step_call;

/* Sorts by the low `key_bits` of the keys, and keeps equal keys in order. It may swap the arrays:
 * the result is in `pairs`. */
typedef struct lam_sort_job {
  lam_pair *pairs;
  lam_pair *spare;
  int64_t count;
  int32_t key_bits;
} lam_sort_job;

/* Fills `map.word_ids` for a window's keys, with LAM_UNKNOWN_ID for those that the map lacks. Only
 * those are packed into `keys.words`. */
typedef struct lam_recognise_job {
  lam_key_step keys;
  lam_map_step map;
} lam_recognise_job;

enum { LAM_MOST_RECOGNISED_WORDS = 128 };

typedef struct lam_stage_ops {
  void (*fill)(lam_ops *ops, void *to, uint8_t byte, int64_t size);
  void (*step)(lam_ops *ops, const lam_step_call *call);
  lam_status (*sort)(lam_ops *ops, lam_sort_job *job, lam_error *error);
  lam_status (*sign)(lam_ops *ops, const lam_sign_job *job, lam_error *error);
  lam_status (*overlap)(lam_ops *ops, const lam_overlap_job *job, lam_error *error);
  /* The jobs have the same window and groups. */
  lam_status (*accumulate)(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                           lam_error *error);
  /* Counts the unknown keys. NULL where memory is fast enough to pack all first. */
  lam_status (*recognise)(lam_ops *ops, const lam_recognise_job *job, int64_t *unknown,
                          lam_error *error);
} lam_stage_ops;

extern const lam_stage_ops lam_cpu_stage_ops, lam_cuda_stage_ops;

LAM_END_C

#endif
