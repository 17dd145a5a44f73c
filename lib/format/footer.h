/* A file's footer, parsed as far as its row groups. Column chunks are parsed when asked for. */
#ifndef LAM_FORMAT_FOOTER_H
#define LAM_FORMAT_FOOTER_H

#include "format/metadata.h"

LAM_BEGIN_C

#define LAM_MAGIC "PAR1"
enum { LAM_MAGIC_BYTES = 4, LAM_TRAILER_BYTES = 8 };

typedef struct lam_footer {
  lam_span bytes;
  lam_row_group *row_groups; /* each with `column_count` chunks and a row count that is sane */
  int64_t row_group_count;
  int64_t column_count;
  int64_t rows; /* the sum over the row groups */
  lam_span created_by;
  lam_file_metadata metadata;
} lam_footer;

/* The metadata's size, from the file's last LAM_TRAILER_BYTES (fewer if the file is shorter).
 * Says so if the file is not Parquet, is cut short or is encrypted. */
lam_status lam_footer_size(lam_span trailer, int64_t file_size, int64_t *size, lam_error *error);

/* The footer points into `bytes` and `arena`. */
lam_status lam_footer_parse(lam_span bytes, lam_arena *arena, lam_footer *footer, lam_error *error);

/* Parses one chunk. Fails if it is encrypted, in another file, or has no metadata. */
lam_status lam_footer_chunk(const lam_footer *footer, int64_t row_group, int64_t column,
                            lam_arena *arena, lam_column_chunk *chunk, lam_error *error);

/* How the column's min_value and max_value, and its page index, were ordered. */
enum lam_column_order lam_footer_column_order(const lam_footer *footer, int64_t column);

/* Whether a schema element other than the root stands for a column. */
static inline bool lam_element_is_leaf(const lam_schema_element *element) {
  return element->num_children == 0 && LAM_HAS(element, LAM_ELEMENT_TYPE);
}

LAM_END_C

#endif
