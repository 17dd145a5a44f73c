/* MinHash with one permutation: each shingle is hashed once, to a bin that keeps its lowest value.
 *
 * A short text leaves bins empty. The filled ones then take turns, in order and round after round,
 * to throw their values at bins chosen by hash, and an empty bin keeps the first that hits it. Two
 * texts agree in a bin about as often as their Jaccard similarity, whatever their length. */
#ifndef LAM_RULES_STAGES_SIGNATURE_H
#define LAM_RULES_STAGES_SIGNATURE_H

#include "rules/stages/shingles.h"

enum { LAM_BIN_BITS = 8, LAM_BINS = 1 << LAM_BIN_BITS, LAM_BUCKET_BITS = 48 };
#define LAM_EMPTY_BIN UINT32_MAX

/* For each row, a pair of a bucket and the row for each band. */
typedef struct lam_sign_job {
  lam_shingling shingling;
  int32_t bands;
  int32_t band_bins;
  const lam_span *texts;
  int64_t first_row;    /* that of the first text */
  const lam_pair *rows; /* by their keys; each text has a shingle */
  int64_t count;
  lam_pair *buckets;
} lam_sign_job;

LAM_RULE lam_span lam_signed_text(const lam_sign_job *job, int64_t item) {
  return job->texts[job->rows[item].key - (uint64_t)job->first_row];
}

LAM_RULE uint32_t lam_bin_of(uint64_t bits) {
  return (uint32_t)(bits >> (LAM_WORD_BITS - LAM_BIN_BITS));
}

/* Never LAM_EMPTY_BIN. */
LAM_RULE uint32_t lam_bin_value(uint64_t bits) {
  return (uint32_t)(bits << LAM_BIN_BITS >> (LAM_HALF_BITS + 1));
}

LAM_RULE uint32_t lam_throw_target(uint32_t round, uint32_t bin) {
  return lam_bin_of(lam_mix((uint64_t)round << LAM_BIN_BITS | bin));
}

LAM_RULE void lam_fill_bucket(const lam_sign_job *job, int64_t item, const uint32_t *bins,
                              int32_t band) {
  uint64_t hash = lam_mix((uint64_t)band + 1);
  for (int32_t bin = band * job->band_bins; bin < (band + 1) * job->band_bins; bin++)
    hash = lam_mix(hash ^ bins[bin]);
  lam_pair bucket = {hash >> (LAM_WORD_BITS - LAM_BUCKET_BITS), job->rows[item].key};
  job->buckets[item * job->bands + band] = bucket;
}

/* For each pair of texts, the counts that lam_jaccard takes. */
typedef struct lam_overlap_job {
  lam_shingling shingling;
  const lam_span *texts[2];
  int64_t count;
  int64_t table_bytes; /* for all tables at once */
  uint64_t *counts;    /* zeroed */
} lam_overlap_job;

#endif
