/* What every stage runs in: steps on the back end, temporary memory, the clock and the budget. */
#ifndef LAM_STAGES_STAGE_H
#define LAM_STAGES_STAGE_H

#include "backend/stage_ops.h"
#include <lamella/stages.h>

typedef struct lam_stage {
  lam_context *context;
  lam_ops ops; /* its scratch arena holds the temporary back-end memory */
  lam_arena host;
  lam_stage_options options;
  int64_t budget;      /* of back-end memory */
  int64_t share;       /* of that: what one array or one collection of pairs may take */
  int64_t host_share;  /* likewise, for bytes on their way to or from the scratch folder */
  int64_t slice_items; /* that one series of steps takes on */
  bool keeps_blocks;   /* large vectors go back to the pool, for the next call */
  lam_stage_summary summary;
  int64_t phase; /* in the summary */
  double phase_started;
  lam_error *error;
} lam_stage;

/* Runs `work(stage, state)`, and copies the summary out if that succeeds. */
lam_status lam_stage_run(lam_context *context, const lam_stage_options *options,
                         lam_status (*work)(lam_stage *stage, void *state), void *state,
                         lam_stage_summary *summary, lam_error *error);

/* Charges the time from now on to this phase. */
void lam_stage_phase(lam_stage *stage, const char *name);
lam_status lam_stage_progress(const lam_stage *stage, int64_t done, int64_t total);

lam_status lam_stage_wait(lam_stage *stage);

/* Temporary memory is a stack. Rewinding waits for the steps, and frees what came after the mark.
 */
typedef struct lam_mark {
  lam_arena scratch, host;
} lam_mark;

static inline lam_mark lam_stage_mark(const lam_stage *stage) {
  return (lam_mark){stage->ops.scratch, stage->host};
}

lam_status lam_stage_rewind(lam_stage *stage, lam_mark mark);

#define LAM_TEMPORARY(stage, pointer, count)                                                       \
  LAM_TAKE(&(stage)->ops.scratch, pointer, (count), (stage)->error)
#define LAM_ZEROED(stage, pointer, count)                                                          \
  lam_stage_zeroed((stage), (count) * (int64_t)sizeof *(pointer), &(pointer))
lam_status lam_stage_zeroed(lam_stage *stage, int64_t size, void *pointer);

/* The bytes in the other kind of memory, in a temporary copy unless both are the same. */
#define LAM_TO_HOST(stage, pointer, from, count)                                                   \
  lam_stage_cross((stage), true, (from), (count) * (int64_t)sizeof *(pointer), &(pointer))
#define LAM_TO_BACKEND(stage, pointer, from, count)                                                \
  lam_stage_cross((stage), false, (from), (count) * (int64_t)sizeof *(pointer), &(pointer))
lam_status lam_stage_cross(lam_stage *stage, bool to_host, const void *from, int64_t size,
                           void *pointer);

/* A temporary copy of a small table of the host's, without waiting. */
#define LAM_PUT_TABLE(stage, pointer, from, count)                                                 \
  lam_stage_put((stage), (from), (count) * (int64_t)sizeof *(pointer), &(pointer))
lam_status lam_stage_put(lam_stage *stage, const void *from, int64_t size, void *pointer);

/* lam_run_NAME(stage, count, &arguments) runs a step; lam_team_NAME lets teams share its items. */
#define LAM_DECLARE_STEP(name, type)                                                               \
  static inline void lam_team_##name(lam_stage *stage, int64_t count, bool is_bulky,               \
                                     const type *step) {                                           \
    stage->ops.backend->stages->step(&stage->ops,                                                  \
                                     &(lam_step_call){LAM_STEP_##name, step, count, is_bulky});    \
  }                                                                                                \
  static inline void lam_run_##name(lam_stage *stage, int64_t count, const type *step) {           \
    lam_team_##name(stage, count, false, step);                                                    \
  }
LAM_EACH_STEP(LAM_DECLARE_STEP)

/* Pairs in back-end memory. */
typedef struct lam_pairs {
  lam_pair *items;
  int64_t count;
} lam_pairs;

/* Runs a step whose arguments start with an emitter, and gives its pairs in temporary memory. */
#define LAM_COLLECT(stage, name, count, step, pairs)                                               \
  lam_stage_collect((stage), (lam_step_call){LAM_STEP_##name, (step), (count), false},             \
                    &(step)->emitter, (pairs))
lam_status lam_stage_collect(lam_stage *stage, lam_step_call call, lam_emitter *emitter,
                             lam_pairs *pairs);

/* Back-end memory that grows, and may move as it does. Start it zeroed. */
typedef struct lam_vector {
  lam_buffer *buffer;
  void *data;
} lam_vector;

/* Makes room for `size` bytes, keeping the first `keep`, and with slack up to `most`. */
lam_status lam_vector_reserve(lam_stage *stage, lam_vector *vector, int64_t size, int64_t keep,
                              int64_t most);

/* An empty set for the numbers below `count`. */
lam_status lam_vector_make_set(lam_stage *stage, lam_vector *vector, int64_t count);

/* Waits for the steps first, unless the stage has ended and is NULL. */
void lam_vector_clear(lam_stage *stage, lam_vector *vector);

#endif
