/* Draws tables, and compares their rows. Buffers have their exact sizes, for AddressSanitizer. */
#include "tables.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_DEPTH = 3, VALIDITY = 0, VALUES = 1, BYTES = 2, PERCENT = 100, LETTERS = 26 };

static void release_schema(struct ArrowSchema *schema) {
  schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
  array->release = NULL;
}

static void *add_buffer(drawn_field *field, int index, int64_t size) {
  field->buffers[index] = calloc((size_t)lam_round_up(lam_max(size, 1), sizeof(uint32_t)), 1);
  if (!field->buffers[index])
    abort();
  field->array.n_buffers = index + 1;
  return field->buffers[index];
}

static int width_of(const char *format) {
  switch (format[0]) {
  case 'c':
    return sizeof(int8_t);
  case 'i':
  case 'f':
    return sizeof(int32_t);
  case 'w':
    return format[2] - '0';
  default:
    return sizeof(int64_t);
  }
}

static void draw_validity(choices *input, drawn_field *field, uint64_t *random) {
  static const int null_percents[] = {0, 10, 60, PERCENT};
  int null_percent = CHOOSE_FROM(input, null_percents);
  uint8_t *bits = add_buffer(field, VALIDITY, lam_bitmap_bytes(field->array.length));
  field->schema.flags = ARROW_FLAG_NULLABLE;
  for (int64_t row = 0; row < field->array.length; row++) {
    bool is_valid = (int)(next_random(random) % PERCENT) >= null_percent;
    bits[row / LAM_BYTE_BITS] |= (uint8_t)(is_valid << row % LAM_BYTE_BITS);
    field->array.null_count += !is_valid;
  }
}

/* Few distinct values make dictionaries, and repeated ones make runs. */
typedef struct value_series {
  uint64_t seed, distinct, run;
} value_series;

static uint64_t value_at(value_series series, int64_t row) {
  uint64_t state = series.seed + (uint64_t)row / series.run;
  state = next_random(&state) % series.distinct;
  return next_random(&state);
}

static int64_t draw_offsets(drawn_field *field, value_series series, uint64_t longest) {
  int64_t rows = field->array.length;
  int32_t *offsets = add_buffer(field, VALUES, (rows + 1) * (int64_t)sizeof *offsets);
  for (int64_t row = 0; row < rows; row++)
    offsets[row + 1] = offsets[row] + (int32_t)(value_at(series, row) % (longest + 1));
  return offsets[rows];
}

static void draw_texts(drawn_field *field, value_series series, uint64_t longest) {
  char *bytes = add_buffer(field, BYTES, draw_offsets(field, series, longest));
  const int32_t *offsets = field->buffers[VALUES];
  for (int64_t row = 0; row < field->array.length; row++) {
    uint64_t state = value_at(series, row);
    for (int32_t at = offsets[row]; at < offsets[row + 1]; at++)
      bytes[at] = (char)('a' + next_random(&state) % LETTERS);
  }
}

static void draw_fixed(drawn_field *field, value_series series) {
  int64_t rows = field->array.length;
  bool is_bits = field->schema.format[0] == 'b';
  int width = width_of(field->schema.format);
  uint8_t *values = add_buffer(field, VALUES, is_bits ? lam_bitmap_bytes(rows) : rows * width);
  for (int64_t row = 0; row < rows; row++) {
    if (is_bits)
      values[row / LAM_BYTE_BITS] |= (uint8_t)((value_at(series, row) & 1) << row % LAM_BYTE_BITS);
    else
      lam_store(values + row * width, value_at(series, row), width);
  }
}

static drawn_field *add_field(drawn_table *table, const char *format, int64_t rows) {
  drawn_field *field = &table->fields[table->count];
  snprintf(field->name, sizeof field->name, "f%d", table->count++ % MOST_FIELDS);
  field->schema = (struct ArrowSchema){format, field->name, .children = field->child_schemas,
                                       .release = release_schema};
  field->array = (struct ArrowArray){rows, .n_buffers = 1, .buffers = (const void **)field->buffers,
                                     .children = field->child_arrays, .release = release_array};
  return field;
}

static void draw_children(choices *input, drawn_table *table, drawn_field *parent, int count,
                          int64_t rows, int depth);

static drawn_field *draw_field(choices *input, drawn_table *table, int64_t rows, int depth) {
  static const char *const formats[] = {"i", "l", "u", "b", "g", "f", "c", "w:5", "+l", "+s"};
  static const uint64_t distinct[] = {UINT64_MAX, 1, 2, 17, 300}, runs[] = {1, 1, 3, 9, 100};
  static const uint64_t longest_texts[] = {6, 1, 40}, longest_lists[] = {2, 1, 5};
  enum { NESTED_FORMATS = 2 };
  bool may_nest = depth < MOST_DEPTH && table->count < MOST_FIELDS / 2;
  const char *format = formats[choose(input, LAM_COUNT_OF(formats) - !may_nest * NESTED_FORMATS)];
  drawn_field *field = add_field(table, format, rows);
  uint64_t random = lam_mix((uint64_t)choose(input, UINT8_MAX));
  if (choose(input, 2))
    draw_validity(input, field, &random);
  value_series series = {.seed = random, .distinct = CHOOSE_FROM(input, distinct)};
  series.run = CHOOSE_FROM(input, runs);
  if (strcmp(format, "+s") == 0) {
    draw_children(input, table, field, 1 + choose(input, MOST_CHILDREN), rows, depth + 1);
  } else if (strcmp(format, "+l") == 0) {
    int64_t elements = draw_offsets(field, series, CHOOSE_FROM(input, longest_lists));
    draw_children(input, table, field, 1, elements, depth + 1);
  } else if (strcmp(format, "u") == 0) {
    draw_texts(field, series, CHOOSE_FROM(input, longest_texts));
  } else {
    draw_fixed(field, series);
  }
  return field;
}

static void draw_children(choices *input, drawn_table *table, drawn_field *parent, int count,
                          int64_t rows, int depth) {
  parent->schema.n_children = parent->array.n_children = count;
  for (int index = 0; index < count; index++) {
    drawn_field *child = draw_field(input, table, rows, depth);
    parent->child_schemas[index] = &child->schema;
    parent->child_arrays[index] = &child->array;
  }
}

void draw_table(choices *input, int64_t rows, bool is_narrow, drawn_table *table) {
  *table = (drawn_table){0};
  int columns = is_narrow ? 1 : 1 + choose(input, MOST_CHILDREN);
  draw_children(input, table, add_field(table, "+s", rows), columns, rows,
                is_narrow ? MOST_DEPTH : 0);
}

void free_table(drawn_table *table) {
  for (int index = 0; index < table->count; index++)
    for (int buffer = 0; buffer < MOST_BUFFERS; buffer++)
      free(table->fields[index].buffers[buffer]);
}

static bool is_null(const struct ArrowArray *array, int64_t position) {
  return array->null_count != 0 && array->buffers[VALIDITY] &&
         !lam_bit(array->buffers[VALIDITY], position);
}

static bool ranges_equal(const struct ArrowSchema *schema, const struct ArrowArray *left,
                         int64_t left_at, const struct ArrowArray *right, int64_t right_at) {
  const int32_t *ours = (const int32_t *)left->buffers[VALUES] + left_at;
  const int32_t *theirs = (const int32_t *)right->buffers[VALUES] + right_at;
  int32_t size = ours[1] - ours[0];
  bool are_equal = size == theirs[1] - theirs[0];
  for (int32_t at = 0; at < size && are_equal; at++) {
    are_equal = schema->n_children ? rows_equal(schema->children[0], left->children[0], *ours + at,
                                                right->children[0], *theirs + at)
                                   : ((const char *)left->buffers[BYTES])[*ours + at] ==
                                         ((const char *)right->buffers[BYTES])[*theirs + at];
  }
  return are_equal;
}

bool rows_equal(const struct ArrowSchema *schema, const struct ArrowArray *left, int64_t left_row,
                const struct ArrowArray *right, int64_t right_row) {
  int64_t left_at = left->offset + left_row, right_at = right->offset + right_row;
  if (is_null(left, left_at) || is_null(right, right_at))
    return is_null(left, left_at) == is_null(right, right_at);
  if (strcmp(schema->format, "+s") == 0) {
    for (int64_t index = 0; index < schema->n_children; index++)
      if (!rows_equal(schema->children[index], left->children[index], left_at,
                      right->children[index], right_at))
        return false;
    return true;
  }
  if (strcmp(schema->format, "+l") == 0 || strcmp(schema->format, "u") == 0)
    return ranges_equal(schema, left, left_at, right, right_at);
  const uint8_t *ours = left->buffers[VALUES], *theirs = right->buffers[VALUES];
  if (strcmp(schema->format, "b") == 0)
    return lam_bit(ours, left_at) == lam_bit(theirs, right_at);
  int width = width_of(schema->format);
  return memcmp(ours + left_at * width, theirs + right_at * width, (size_t)width) == 0;
}
