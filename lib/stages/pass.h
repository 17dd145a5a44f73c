/* One pass over a source: its batches, and their flat columns as spans. */
#ifndef LAM_STAGES_PASS_H
#define LAM_STAGES_PASS_H

#include "stages/stage.h"

typedef struct lam_pass {
  lam_stage *stage;
  const lam_batch_source *source;
  lam_arena arena;
  struct ArrowSchema arrow_schema;
  lam_schema schema;
  struct ArrowDeviceArray batch; /* the current one, unless someone has taken it */
  int64_t first_row, rows;       /* of that batch; at the end, all rows and 0 */
  int64_t expected_rows;
} lam_pass;

/* Close it also after a failure. Repeated names count once. */
lam_status lam_pass_open(lam_stage *stage, const lam_batch_source *source, lam_names columns,
                         lam_pass *pass);
void lam_pass_close(lam_pass *pass);

/* Calls `visit` on each batch that has rows, and rewinds after each. */
lam_status lam_pass_run(lam_pass *pass, lam_status (*visit)(void *state), void *state);

/* For a later pass: fails if it has gone past `rows`, or has ended anywhere else. */
lam_status lam_pass_check_rows(const lam_pass *pass, int64_t rows);

/* A column of strings, bytes or fixed-width values, with no list on the way. */
lam_status lam_pass_find(const lam_pass *pass, const char *name, const lam_field **field);

/* The same, or of booleans. */
lam_status lam_pass_find_flat(const lam_pass *pass, const char *name, const lam_field **field);

/* The field's ArrowSchema.metadata if it has an extension type, such as UUID; or NULL. */
const char *lam_pass_extension(const lam_pass *pass, const lam_field *field);

/* Some rows of a flat field of a batch. The view may point to temporary memory. */
lam_status lam_batch_view(lam_stage *stage, const struct ArrowArray *batch, const lam_field *field,
                          lam_row_range rows, lam_view *view);

/* Fills every `stride`th span from rows [first, first + count) of the batch. */
lam_status lam_pass_spans(lam_pass *pass, const lam_field *field, int64_t first, int64_t count,
                          int64_t stride, lam_span *spans);

/* The same for some rows of one array of a leaf, whatever is above it. */
lam_status lam_leaf_spans(lam_stage *stage, const lam_field *field, const struct ArrowArray *array,
                          lam_rows rows, lam_span **spans);

#endif
