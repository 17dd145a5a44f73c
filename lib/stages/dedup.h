/* The state of `dedup`. Rows are numbered from 0, those of `against` first. */
#ifndef LAM_STAGES_DEDUP_H
#define LAM_STAGES_DEDUP_H

#include "stages/forest.h"
#include "stages/sorter.h"
#include "stages/store.h"

typedef struct lam_dedup_job {
  lam_stage *stage;
  lam_dedup_options options; /* with the defaults filled in */
  const lam_batch_source *input;
  const lam_batch_sink *output;
  lam_dedup_step common; /* what every step is told */
  lam_column_store texts, ids;
  lam_forest forest;
  lam_vector linked;  /* the set of rows that have a link */
  lam_vector dropped; /* the set of rows that equal an earlier one; later, of those that go */
  lam_sorter buckets; /* rows by the hash of their text, or of a band */
  lam_sorter waiting; /* rows whose hashes collided; later, the candidates; then the claims */
  lam_sorter links;   /* only for `pairs` */
  lam_pass pass;
} lam_dedup_job;

/* The first and the second of the two rows in each key. */
static inline void lam_dedup_fields(const lam_dedup_job *job, const lam_pair *pairs,
                                    lam_field_step fields[2]) {
  fields[0] = (lam_field_step){pairs, .shift = job->common.row_bits, .mask = UINT64_MAX};
  fields[1] = (lam_field_step){pairs, .mask = lam_low_bits(job->common.row_bits)};
}

/* dedup_links.c */
lam_status lam_dedup_link_equal(lam_dedup_job *job);
lam_status lam_dedup_link_near(lam_dedup_job *job);

/* dedup_results.c: chooses the rows that stay, and writes every sink, without finishing any. */
lam_status lam_dedup_write(lam_dedup_job *job);

#endif
