/* Rows of flat columns, set aside in numbered queues that move to the scratch folder. */
#ifndef LAM_STAGES_SPOOL_H
#define LAM_STAGES_SPOOL_H

#include "stages/columns.h"
#include "stages/scratch.h"

typedef struct lam_spool {
  lam_stage *stage;
  const lam_flat_type *types;
  int64_t column_count;
  int64_t most_rows; /* that are read at once */
  lam_buckets buckets;
} lam_spool;

/* Where rows go: to one of `queue_count` queues by a hash of some columns, or else to one queue. */
typedef struct lam_routing {
  int64_t first_queue, queue_count;
  int64_t hashed_columns; /* the first so many */
  int64_t also_hashed;    /* one more, counted from 1; or 0 */
  uint64_t seed;
  bool is_ordered; /* the last column is a rising int64, for lam_spool_merge */
} lam_routing;

/* Gets columns that it may release, but need not. */
typedef lam_status (*lam_rows_visit)(void *state, lam_array *columns);

/* The types are borrowed. Close the spool also after a failure. */
lam_status lam_spool_open(lam_stage *stage, const lam_flat_type *types, int64_t column_count,
                          int64_t queue_count, lam_spool *spool);
void lam_spool_close(lam_spool *spool);

lam_status lam_spool_add(lam_spool *spool, const lam_array *columns, lam_routing routing);

/* These empty one queue, or all in the order of their last column, and rewind after each visit. */
lam_status lam_spool_read(lam_spool *spool, int64_t queue, lam_rows_visit visit, void *state);
lam_status lam_spool_merge(lam_spool *spool, lam_rows_visit visit, void *state);

#endif
