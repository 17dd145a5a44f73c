/* Prints a stream of host batches as a table, CSV or JSON. */
#ifndef LAM_TEXT_PRINTER_H
#define LAM_TEXT_PRINTER_H

#include "text/cells.h"
#include "text/output.h"

typedef enum lam_print_style {
  LAM_PRINT_TABLE,
  LAM_PRINT_CSV,
  LAM_PRINT_TSV,
  LAM_PRINT_JSONL,
  LAM_PRINT_JSON
} lam_print_style;

/* The caller sets the first four members, and leaves the rest zero. */
typedef struct lam_printer {
  lam_output out;
  lam_print_style style;
  bool is_terminal;    /* cuts a table's long values, and escapes control characters in CSV */
  bool keeps_formulas; /* in CSV, puts no apostrophe before text that a spreadsheet would run */
  int64_t formulas;    /* the values that got one */
  int64_t rows;
  lam_column root;
  int64_t *widths; /* of a table's columns */
  bool has_header;
  lam_output plain, visible;
} lam_printer;

/* The schema must outlive the printer. Clear the printer also after a failure. */
lam_status lam_printer_start(lam_printer *printer, const struct ArrowSchema *schema,
                             lam_error *error);

/* Prints the first `rows` rows. A table takes its columns' widths from the first batch. */
lam_status lam_printer_print(lam_printer *printer, const struct ArrowArray *batch, int64_t rows,
                             lam_error *error);

lam_status lam_printer_finish(lam_printer *printer, lam_error *error);
void lam_printer_clear(lam_printer *printer);

#endif
