/* Sorts any number of pairs by key, in bounded memory. Equal keys keep their order. */
#ifndef LAM_STAGES_SORTER_H
#define LAM_STAGES_SORTER_H

#include "stages/scratch.h"

/* Start it with lam_sorter_make. All pairs are added before the first is taken. */
typedef struct lam_sorter {
  lam_stage *stage;
  int32_t key_bits;
  int64_t total;
  lam_vector pairs;
  int64_t count;
  /* What outgrows the memory becomes sorted runs, which the host merges. */
  lam_scratch file;
  lam_arena arena;
  struct lam_run *heap;
  int64_t run_count;
  lam_pair history[LAM_FULL_BUCKET + 1];
  int64_t history_count, omitted;
} lam_sorter;

/* A slice of the result. Before it lie `before` earlier pairs: the last one and, of those with its
 * key, at least the first and the last LAM_FULL_BUCKET. */
typedef struct lam_sorted {
  const lam_pair *pairs;
  int64_t count;
  int64_t before;
  int64_t omitted; /* pairs with that key that are missing after the first */
} lam_sorted;

/* Pairs that fit the memory twice. */
lam_status lam_pairs_sort(lam_stage *stage, lam_pairs pairs, int32_t key_bits);

lam_sorter lam_sorter_make(lam_stage *stage, int32_t key_bits);
void lam_sorter_clear(lam_sorter *sorter);

lam_status lam_sorter_add(lam_sorter *sorter, lam_pairs pairs);

/* Calls `visit` on each slice of at most `most` pairs, and rewinds after each. It then clears the
 * sorter. */
lam_status lam_sorter_drain(lam_sorter *sorter, int64_t most,
                            lam_status (*visit)(void *state, lam_sorted slice), void *state);

/* Counts runs of keys that agree above `shift` into the summary's groups and largest group. */
typedef struct lam_run_counter {
  lam_stage *stage;
  int32_t shift;
  uint64_t group;
  int64_t size;
} lam_run_counter;

lam_status lam_count_runs(void *counter, lam_sorted slice);

#endif
