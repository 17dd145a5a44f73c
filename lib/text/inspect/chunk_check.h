/* Follows one column's decoded entries through its chunks and pages, and checks each as it ends.
 * An entry is a value, a null, or a null or empty field above the leaf. */
#ifndef LAM_TEXT_INSPECT_CHUNK_CHECK_H
#define LAM_TEXT_INSPECT_CHUNK_CHECK_H

#include "text/inspect/claims.h"

typedef struct lam_chunk_check {
  const lam_inspected *file;
  const lam_field *leaf;
  lam_verified verified;
  int64_t row_group;
  int64_t rows; /* that have started in the chunk */
  lam_arena arena;
  lam_column_chunk chunk;
  lam_offset_index offset_index;
  lam_column_index column_index;
  lam_span bloom_filter;
  lam_page_walk walk;
  int64_t data_page; /* among the chunk's data pages */
  int64_t page_entries_left, page_first_row;
  lam_tally page_tally, chunk_tally;
} lam_chunk_check;

void lam_chunk_check_start(lam_chunk_check *check, const lam_inspected *file,
                           const lam_field *leaf);

/* Moves to the next entry, which the caller then counts in `page_tally`. */
lam_status lam_chunk_check_enter(lam_chunk_check *check, bool starts_row, lam_error *error);

/* Counts a value, in stored form, and looks for it in the Bloom filter. */
lam_status lam_chunk_check_value(lam_chunk_check *check, lam_span value, lam_error *error);

/* Ends the last chunk. */
lam_status lam_chunk_check_finish(lam_chunk_check *check, lam_error *error);

void lam_chunk_check_clear(lam_chunk_check *check);

#endif
