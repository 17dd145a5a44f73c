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
  lam_sorter links;   /* only if `keeps_links` */
  bool keeps_links;
  bool needs_all_links; /* also those between rows that are connected already */
  lam_status (*visit_hashes)(void *visitor, lam_sorted hashes);
  void *visitor;
  lam_pass pass;
} lam_dedup_job;

/* The first and the second of the two rows in each key. */
static inline void lam_dedup_fields(const lam_dedup_job *job, const lam_pair *pairs,
                                    lam_field_step fields[2]) {
  fields[0] = (lam_field_step){pairs, .shift = job->common.row_bits, .mask = UINT64_MAX};
  fields[1] = (lam_field_step){pairs, .mask = lam_low_bits(job->common.row_bits)};
}

/* dedup.c: a job starts, loads its stores, is prepared for their rows, and is cleared. */
lam_status lam_dedup_check_options(lam_dedup_options *options, lam_error *error);
void lam_dedup_start(lam_dedup_job *job, lam_stage *stage);
lam_status lam_dedup_prepare(lam_dedup_job *job, int64_t rows);
void lam_dedup_clear(lam_dedup_job *job);

/* From a set in host memory. */
void lam_dedup_set_dropped(lam_dedup_job *job, const uint64_t *set, int64_t rows);

/* dedup_links.c: these two are made of the others, which several machines run apart. */
lam_status lam_dedup_link_equal(lam_dedup_job *job);
lam_status lam_dedup_link_near(lam_dedup_job *job);

/* Visits each text's hash and row, at most `most` at a time and unsorted. */
lam_status lam_dedup_each_hash(lam_dedup_job *job, int64_t most,
                               lam_status (*visit)(void *state, lam_sorted hashes), void *state);

/* These fill `buckets`. */
lam_status lam_dedup_hash_rows(lam_dedup_job *job);
lam_status lam_dedup_sign_rows(lam_dedup_job *job);

/* These drain `buckets` into candidates in `waiting`. */
lam_status lam_dedup_propose_firsts(lam_dedup_job *job);
lam_status lam_dedup_propose_mates(lam_dedup_job *job);

/* Links the candidates whose texts are equal. The others join `waiting`, with their values as keys.
 */
lam_status lam_dedup_compare(lam_dedup_job *job, lam_pairs candidates);

/* Drains `waiting`, and links the candidates that are similar enough. */
lam_status lam_dedup_verify(lam_dedup_job *job);

/* dedup_results.c: chooses the rows that stay, and writes every sink, without finishing any. */
lam_status lam_dedup_write(lam_dedup_job *job);

/* Its parts. Of the fields, the last is a number, and those before it are rows. */
lam_status lam_dedup_open_groups(lam_dedup_job *job);
lam_status lam_dedup_write_fields(lam_dedup_job *job, const lam_batch_sink *sink,
                                  lam_field_step *fields, int field_count, int64_t total);
lam_status lam_dedup_favour_long_texts(lam_dedup_job *job, lam_pairs claims);
lam_status lam_dedup_write_pairs(lam_dedup_job *job);
lam_status lam_dedup_write_survivors(lam_dedup_job *job);

#endif
