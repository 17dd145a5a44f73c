/* Single values of host Arrow arrays, of the types that a reader gives. */
#ifndef LAM_TEXT_CELLS_H
#define LAM_TEXT_CELLS_H

#include "format/arrow_type.h"
#include <lamella/arrow.h>

/* An ArrowSchema with its format strings parsed. It points into the schema. */
typedef struct lam_column {
  lam_span name;
  lam_arrow_type type;  /* of a dictionary's values */
  lam_arrow_type index; /* of a dictionary; otherwise its width is 0 */
  uint8_t layout;       /* enum lam_layout */
  bool is_uuid, is_nullable;
  struct lam_column *children;
  int64_t child_count;
} lam_column;

/* Clear the column also after a failure. */
lam_status lam_column_from_schema(const struct ArrowSchema *schema, lam_column *column,
                                  lam_error *error);
void lam_column_clear(lam_column *column);

/* A slot of an array. `position` includes the array's offset. */
typedef struct lam_cell {
  const lam_column *column;
  const struct ArrowArray *array;
  int64_t position;
  bool is_null;
} lam_cell;

/* Looks through a dictionary to its value. */
lam_cell lam_cell_at(const lam_column *column, const struct ArrowArray *array, int64_t index);

/* A struct's member. */
lam_cell lam_cell_member(lam_cell cell, int64_t member);

/* A list's length, and through `*first` the index of its first item for lam_cell_item. */
int64_t lam_cell_items(lam_cell cell, int64_t *first);
lam_cell lam_cell_item(lam_cell cell, int64_t index);

/* A leaf's bytes; a bool is one byte. */
lam_span lam_cell_bytes(lam_cell cell);

#endif
