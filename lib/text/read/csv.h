/* Splits CSV into rows and fields. A quote is special only at the start of a field. */
#ifndef LAM_TEXT_READ_CSV_H
#define LAM_TEXT_READ_CSV_H

#include "text/formulas.h"
#include "text/marks.h"
#include "text/read/chunk.h"

enum { LAM_FIELD_QUOTED = 1, LAM_FIELD_ESCAPED = 2, LAM_FIELD_NEEDS_QUOTES = 4 };

/* Without its quotes. */
typedef struct lam_csv_field {
  uint32_t start, size;
  uint32_t form;
} lam_csv_field;

typedef struct lam_csv_row {
  int64_t start, end;
  int64_t count;     /* of fields, kept or not; 0 for a blank line */
  int64_t filled;    /* the fields up to the last that is not empty, among those not kept */
  const char *fault; /* or NULL */
} lam_csv_row;

typedef struct lam_csv_splitter {
  lam_marks marks;
  int64_t at, size;
  uint8_t delimiter;
  bool skips_spaces;
} lam_csv_splitter;

static inline lam_csv_splitter lam_csv_split(const lam_chunk *chunk, const lam_csv_layout *layout,
                                             int64_t start) {
  return (lam_csv_splitter){lam_marks_from(chunk->text.data, start), start, chunk->text.size,
                            layout->delimiter, layout->skips_spaces};
}

/* Takes up to `most_rows` rows into `rows`, and the first `width` fields of each into `fields`;
 * those that a row lacks are empty. Returns the count of rows. */
int64_t lam_csv_take_rows(lam_csv_splitter *splitter, int64_t most_rows, int64_t width,
                          lam_csv_row *rows, lam_csv_field *fields);

/* Copies a field, with each doubled quote as one, and returns its size. */
int64_t lam_csv_unescape(lam_span text, uint8_t *to);

int64_t lam_csv_cut(const lam_chunk *chunk);
lam_status lam_csv_lay_out(lam_chunk *chunk);

#endif
