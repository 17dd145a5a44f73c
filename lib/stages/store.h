/* One flat column of some sources, by row number: its batches while they fit the memory, and
 * otherwise a copy in the scratch folder. */
#ifndef LAM_STAGES_STORE_H
#define LAM_STAGES_STORE_H

#include "stages/columns.h"
#include "stages/scratch.h"

/* Start it with lam_store_make. */
typedef struct lam_column_store {
  lam_stage *stage;
  int64_t most_bytes; /* in memory */
  lam_flat_type type;
  int64_t rows, bytes;
  lam_pass pass;
  const lam_field *field;
  lam_vector spans;
  lam_bytes batches; /* the ArrowArrays that the spans point into */
  bool is_spilled;
  lam_scratch values, places; /* the bytes, and each row's offset and size */
} lam_column_store;

lam_column_store lam_store_make(lam_stage *stage, int64_t most_bytes);
void lam_store_clear(lam_column_store *store);

/* Appends a source's rows. With `is_text`, the column must hold strings or bytes. */
lam_status lam_store_load(lam_column_store *store, const lam_batch_source *source,
                          const char *column, bool is_text);

/* These give spans that last until the stage rewinds. They may lower `*count`, but not to 0. */
lam_status lam_store_range(lam_column_store *store, int64_t first, int64_t *count,
                           const lam_span **spans);

/* The rows that a field of each pair names, for one or two fields. */
lam_status lam_store_pick(lam_column_store *store, const lam_field_step *fields, int field_count,
                          int64_t *count, const lam_span **spans);

#endif
