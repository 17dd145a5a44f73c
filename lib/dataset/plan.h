/* How to scan members that one reader cannot take as they are. */
#ifndef LAM_DATASET_PLAN_H
#define LAM_DATASET_PLAN_H

#include "dataset/join.h"
#include "dataset/members.h"

typedef struct lam_member_plan {
  lam_reader_options options; /* for a Parquet file */
  struct ArrowSchema schema;  /* of its batches; no format if the file did not open */
  bool is_pruned;
} lam_member_plan;

/* The caller sets the first three members, and leaves the rest zero. */
typedef struct lam_plan {
  lam_dataset *dataset;
  lam_reader_options options;
  lam_arena arena;
  lam_member_plan *members;
  struct ArrowSchema schema; /* that every member's batches are brought to */
  const lam_filter *pushed;  /* the conditions that the files' readers test */
  const lam_filter *rest;    /* those that are tested after the join */
  bool needs_selection;
} lam_plan;

/* Clear the plan also after a failure. */
lam_status lam_plan_scan(lam_plan *plan, lam_error *error);
void lam_plan_clear(lam_plan *plan);

/* The top-level column that a name or a path starts with, or -1. */
int64_t lam_find_top_column(const struct ArrowSchema *schema, const char *path);

/* Whether every member has the column, of one type. */
bool lam_plan_is_uniform(const lam_plan *plan, const char *name);

/* conditions.c: sorts the filter's conditions into those that prune members, `pushed` and `rest`.
 * The members' schemas hold the filter's columns. */
lam_status lam_plan_conditions(lam_plan *plan, lam_error *error);

#endif
