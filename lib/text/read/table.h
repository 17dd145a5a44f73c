/* Text files as one table. A first pass finds the types, and any number of others give the rows. */
#ifndef LAM_TEXT_READ_TABLE_H
#define LAM_TEXT_READ_TABLE_H

#include "core/context.h"
#include "text/paths.h"
#include "text/read/survey.h"

typedef struct lam_csv_layout {
  uint8_t delimiter;
  bool skips_spaces;     /* after each delimiter */
  bool quotes_mean_text; /* not everything is quoted, so "123" was quoted on purpose */
  int64_t width;         /* the columns */
  int64_t padding;       /* empty fields that may follow them */
  lam_span *names;
  bool *is_named;
} lam_csv_layout;

/* The caller sets the first two members, and leaves the rest zero. */
typedef struct lam_text_file {
  const lam_source *source;
  lam_file_format format;
  bool is_laid_out;
  lam_csv_layout csv;
  bool is_array, spans_lines; /* of JSON */
  int64_t first_byte;         /* of the rows, in the text */
  int64_t bytes;              /* of the text that has been surveyed */
  int64_t rows, rejects, short_rows, guards;
  struct lam_text_file *next;
} lam_text_file;

/* The caller sets the first four members, leaves the rest zero, and keeps what they point to. */
typedef struct lam_text_table {
  lam_context *context;
  const lam_settings *settings;
  lam_output *notes;
  lam_text_file *files;
  lam_arena arena;
  lam_survey survey;
  struct ArrowSchema schema;
  lam_column columns;
} lam_text_table;

/* Reads all the files, writes the rejects, and sets the schema. */
lam_status lam_text_table_survey(lam_text_table *table, lam_error *error);
void lam_text_table_clear(lam_text_table *table);

typedef struct lam_text_pass lam_text_pass;

/* Over some of the table's files, in order. Columns that are not `wanted` may be left empty. The
 * arrays are borrowed. Close the pass also after a failure. */
lam_status lam_text_pass_open(lam_text_table *table, lam_text_file *const *files, int64_t count,
                              const bool *wanted, lam_text_pass **pass, lam_error *error);

/* The next rows of the current file. `release` is NULL once after each file. */
lam_status lam_text_pass_next(lam_text_pass *pass, struct ArrowArray *batch, lam_error *error);
void lam_text_pass_close(lam_text_pass *pass);

#endif
