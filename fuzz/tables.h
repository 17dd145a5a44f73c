/* Arrow tables of any shape, drawn from a fuzzer's input. */
#ifndef LAM_FUZZ_TABLES_H
#define LAM_FUZZ_TABLES_H

#include "choices.h"
#include <lamella/arrow.h>

enum { MOST_FIELDS = 24, MOST_CHILDREN = 3, MOST_BUFFERS = 3, NAME_BYTES = 8 };

typedef struct drawn_field {
  struct ArrowSchema schema, *child_schemas[MOST_CHILDREN];
  struct ArrowArray array, *child_arrays[MOST_CHILDREN];
  void *buffers[MOST_BUFFERS];
  char name[NAME_BYTES];
} drawn_field;

/* The first field is the root. Releasing its schema or its array frees nothing. */
typedef struct drawn_table {
  drawn_field fields[MOST_FIELDS];
  int count;
} drawn_table;

/* `is_narrow` asks for one flat column. */
void draw_table(choices *input, int64_t rows, bool is_narrow, drawn_table *table);
void free_table(drawn_table *table);

/* Whether two rows of arrays of the same schema hold the same value, bit for bit. */
bool rows_equal(const struct ArrowSchema *schema, const struct ArrowArray *left, int64_t left_row,
                const struct ArrowArray *right, int64_t right_row);

#endif
