/* A key map for one column of ids, in which integers of all types are words. */
#ifndef LAM_STAGES_GRAPHS_NUMBERING_H
#define LAM_STAGES_GRAPHS_NUMBERING_H

#include "stages/key_map.h"

/* Start it zeroed. */
typedef struct lam_numbering {
  lam_key_map map;
  lam_flat_type type; /* in which its ids are given back */
} lam_numbering;

/* Ids on their way into or through a numbering. */
typedef struct lam_id_column {
  lam_stage *stage;
  const char *name; /* for messages */
  lam_flat_type type;
  int64_t expected_rows;
} lam_id_column;

static inline int64_t lam_numbering_count(const lam_numbering *numbering) {
  return numbering->map.ids.count;
}

/* The most rows that are worth taking at once. */
int64_t lam_numbering_window_rows(const lam_id_column *column);

/* Fails unless the column can hold ids. An empty numbering takes its type. */
lam_status lam_numbering_prepare(lam_numbering *numbering, const lam_id_column *column);

/* These take a window's first column. */
lam_status lam_numbering_add(lam_numbering *numbering, const lam_id_column *column,
                             const lam_gathered *gathered, lam_added_keys *added);
lam_status lam_numbering_find(lam_numbering *numbering, const lam_id_column *column,
                              const lam_gathered *gathered, int64_t *numbers);

/* A word for the steps of rules/stages/ids.h, and what they left in it. */
lam_status lam_fault_word(lam_stage *stage, uint64_t **word);
lam_status lam_fault_read(lam_stage *stage, const uint64_t *word, uint64_t *fault);

#endif
