/* Gathers a pass's batches, whatever their sizes, into windows that are worth a series of steps. */
#ifndef LAM_STAGES_WINDOW_H
#define LAM_STAGES_WINDOW_H

#include "stages/columns.h"

/* A window in temporary memory, with what the host knows of it. */
typedef struct lam_gathered {
  lam_window window;
  const lam_view *views; /* on the host */
  int64_t first_row;
  bool is_last; /* if that is known */
} lam_gathered;

typedef lam_status (*lam_window_visit)(void *state, const lam_gathered *gathered);

/* The most rows that are worth taking at once, if each needs so many bytes. */
int64_t lam_window_rows(const lam_stage *stage, int64_t row_bytes);

/* Visits the windows of these columns, and rewinds after each. */
lam_status lam_pass_run_windows(lam_pass *pass, const lam_field *const *fields, int64_t field_count,
                                int64_t most_rows, lam_window_visit visit, void *state);

/* A window of one segment. It borrows the views. */
lam_status lam_gather_views(lam_stage *stage, const lam_view *views, int64_t view_count,
                            int64_t rows, lam_gathered *gathered);

bool lam_gathered_has_nulls(const lam_gathered *gathered, int64_t column);

/* The column's values, in temporary memory, with nulls for those of fewer than `least_size` bytes.
 */
lam_status lam_gathered_spans(lam_stage *stage, const lam_gathered *gathered, int64_t column,
                              int64_t least_size, lam_span **spans);

#endif
