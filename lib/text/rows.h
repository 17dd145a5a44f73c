/* Spells rows as CSV or JSON. Threads can do so at once, each with a lam_row_text of its own. */
#ifndef LAM_TEXT_ROWS_H
#define LAM_TEXT_ROWS_H

#include "text/cells.h"
#include "text/output.h"
#include "text/paths.h"

/* The caller sets the first three members, and leaves the rest zero. */
typedef struct lam_row_style {
  lam_file_format format;
  bool is_terminal;    /* escapes control characters in CSV */
  bool keeps_formulas; /* in CSV, puts no ' before text that a spreadsheet would run */
  lam_column root;
  lam_output leads; /* what comes before each column's value: a delimiter, or a key */
  int64_t *lead_ends;
} lam_row_style;

typedef struct lam_row_text {
  lam_output out, plain, visible;
  int64_t enough_bytes;
  int64_t formulas; /* the values that got a ' */
} lam_row_text;

/* The schema must outlive the style. Clear the style also after a failure. */
lam_status lam_row_style_start(lam_row_style *style, const struct ArrowSchema *schema,
                               lam_error *error);
void lam_row_style_clear(lam_row_style *style);

/* What comes before all rows, and after them. */
void lam_put_opening(const lam_row_style *style, lam_row_text *text);
void lam_put_closing(const lam_row_style *style, lam_row_text *text);

/* Puts the first of the rows, and more until the text has `enough_bytes`. Returns their count.
 * `is_first` says that no row came before these. */
int64_t lam_put_rows(const lam_row_style *style, const struct ArrowArray *batch, lam_row_range rows,
                     bool is_first, lam_row_text *text);

void lam_row_text_start(lam_row_text *text, lam_pool *pool, int64_t enough_bytes);
void lam_row_text_clear(lam_row_text *text);

#endif
