/* The groups that are in memory: their keys, their states, and their distinct values. */
#ifndef LAM_STAGES_GROUPBY_GROUPS_H
#define LAM_STAGES_GROUPBY_GROUPS_H

#include "stages/groupby/plan.h"
#include "stages/key_map.h"
#include "stages/spool.h"

typedef struct lam_state {
  bool is_kept;         /* rows and nulls need no words until a null comes */
  lam_vector words;     /* by group */
  lam_key_map distinct; /* pairs of a group and a value, that have not been counted */
} lam_state;

typedef struct lam_groups {
  const lam_groupby_plan *plan;
  bool takes_partial;
  bool needs_first_rows;
  lam_arena arena;
  lam_key_map keys;
  int64_t count;
  lam_state *states;
  lam_id_map extremes;
} lam_groups;

/* Close them also after a failure. */
lam_status lam_groups_open(const lam_groupby_plan *plan, bool takes_partial, lam_groups *groups);
void lam_groups_close(lam_groups *groups);
void lam_groups_clear(lam_groups *groups);

int64_t lam_groups_window_rows(const lam_groups *groups, int64_t expected_rows);
bool lam_groups_have_outgrown(const lam_groups *groups);

/* `rows_left` is a guess, and includes the window's. */
lam_status lam_groups_add(lam_groups *groups, const lam_gathered *gathered, int64_t rows_left);

/* The one group of a query without keys, on no rows. */
lam_status lam_groups_add_empty(lam_groups *groups);

/* Turns the distinct values into counts. No more rows may be added. */
lam_status lam_groups_count_distinct(lam_groups *groups);

/* results.c: slices of rows, with about `most_bytes` each. It rewinds after each visit. */
typedef struct lam_listing {
  int64_t most_bytes;
  lam_rows_visit visit;
  void *state;
} lam_listing;

/* The first `column_count` columns of the final form. */
lam_status lam_groups_list_final(lam_groups *groups, int32_t column_count, lam_listing listing);
lam_status lam_groups_list_states(lam_groups *groups, lam_listing listing);
lam_status lam_groups_list_distinct(lam_groups *groups, int32_t state, lam_listing listing);

#endif
