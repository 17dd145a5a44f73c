/* Copies values into a builder, widening them where its type is wider. */
#include "dataset/join.h"
#include "rules/bits.h"
#include "text/read/numbers.h"
#include "text/scalars.h"

#include <limits.h>

static bool widen_to_float(const lam_arrow_type *from, const uint8_t *value, uint8_t *slot) {
  int64_t bits = lam_load_integer(value, from->width, from->is_unsigned);
  long double exact = from->is_unsigned ? (long double)(uint64_t)bits : (long double)bits;
  bool is_float = from->kind == LAM_ARROW_FLOAT;
  double number = is_float ? lam_load_float(value, from->width) : (double)exact;
  memcpy(slot, &number, sizeof number);
  return is_float || number == exact;
}

/* False if the type lacks the value. */
static bool widen(const lam_arrow_type *from, const uint8_t *value, const lam_arrow_type *to,
                  uint8_t *slot) {
  enum { TICKS_PER_UNIT = 1000 };
  if (to->kind == LAM_ARROW_FLOAT)
    return widen_to_float(from, value, slot);
  bool is_negative = !from->is_unsigned && (int8_t)value[from->width - 1] < 0;
  memset(slot, is_negative ? UCHAR_MAX : 0, (size_t)to->width);
  memcpy(slot, value, (size_t)from->width);
  for (int32_t scale = from->scale; scale < to->scale; scale++)
    lam_append_digit(slot, to->width, 0);
  for (int unit = from->unit; unit < to->unit; unit++) {
    int64_t ticks = lam_load_integer(slot, to->width, false);
    if (__builtin_mul_overflow(ticks, TICKS_PER_UNIT, &ticks))
      return false;
    memcpy(slot, &ticks, (size_t)to->width);
  }
  return true;
}

static bool is_stored_alike(const lam_arrow_type *a, const lam_arrow_type *b) {
  return a->kind == b->kind && a->width == b->width && a->scale == b->scale && a->unit == b->unit;
}

static lam_status add_fixed(lam_builder *builder, lam_cell cell, lam_error *error) {
  const lam_column *to = builder->column;
  lam_span value = lam_cell_bytes(cell);
  uint8_t *slot;
  LAM_TRY(lam_builder_add_slot(builder, &slot, error));
  if (is_stored_alike(&cell.column->type, &to->type)) {
    memcpy(slot, value.data, (size_t)value.size);
    return LAM_OK;
  }
  if (widen(&cell.column->type, value.data, &to->type, slot))
    return LAM_OK;
  char text[LAM_SCALAR_BYTES], type[LAM_FORMAT_BYTES];
  *lam_spell_scalar(text, &cell.column->type, value.data) = '\0';
  lam_arrow_type_describe(&to->type, type, sizeof type);
  return LAM_FAIL(error, LAM_ERROR_INVALID,
                  "column \"%s\": %s does not fit %s, which the other inputs need",
                  (const char *)to->name.data, text, type);
}

static lam_status add_struct(lam_builder *builder, lam_cell cell, lam_error *error) {
  const lam_column *from = cell.column;
  for (int64_t index = 0; index < builder->column->child_count; index++) {
    lam_builder *member = &builder->children[index];
    int64_t step = 0, count = from->child_count;
    while (step < count &&
           !lam_spans_equal(from->children[(index + step) % count].name, member->column->name))
      step++;
    LAM_TRY(step < count
                ? lam_builder_add_cell(member, lam_cell_member(cell, (index + step) % count), error)
                : lam_builder_add_null(member, error));
  }
  builder->length++;
  return LAM_OK;
}

lam_status lam_builder_add_cell(lam_builder *builder, lam_cell cell, lam_error *error) {
  uint8_t layout = builder->column->layout;
  if (cell.is_null)
    return lam_builder_add_null(builder, error);
  if (layout <= LAM_LAYOUT_FIXED)
    return add_fixed(builder, cell, error);
  if (layout < LAM_LAYOUT_STRUCT)
    return lam_builder_add_bytes(builder, lam_cell_bytes(cell), error);
  if (layout == LAM_LAYOUT_STRUCT)
    return add_struct(builder, cell, error);
  int64_t first, count = lam_cell_items(cell, &first);
  LAM_TRY(lam_builder_add_rows(builder->children, cell.column->children, cell.array->children[0],
                               first, NULL, count, error));
  if (layout != LAM_LAYOUT_FIXED_LIST)
    return lam_builder_end_at(builder, builder->children->length, error);
  builder->length++;
  return LAM_OK;
}

static inline void gather(uint8_t *to, const uint8_t *from, const int64_t *rows, int64_t count,
                          int64_t width) {
  for (int64_t index = 0; index < count; index++)
    memcpy(to + index * width, from + rows[index] * width, (size_t)width);
}

static lam_status add_fixed_rows(lam_builder *builder, const uint8_t *from, const int64_t *rows,
                                 int64_t count, lam_error *error) {
  int64_t width = builder->column->type.width;
  LAM_TRY(lam_bytes_room(&builder->values, count * width, error));
  uint8_t *to = builder->values.data + builder->values.size;
  if (!rows)
    memcpy(to, from, (size_t)(count * width));
  else if (width == sizeof(int64_t))
    gather(to, from, rows, count, sizeof(int64_t));
  else if (width == sizeof(int32_t))
    gather(to, from, rows, count, sizeof(int32_t));
  else
    gather(to, from, rows, count, width);
  builder->values.size += count * width;
  builder->length += count;
  return LAM_OK;
}

/* Marks the nulls among the `count` values that were just added. */
static lam_status copy_nulls(lam_builder *builder, const uint8_t *validity, int64_t first,
                             const int64_t *rows, int64_t count, lam_error *error) {
  LAM_TRY(lam_builder_extend_validity(builder, builder->length, error));
  uint8_t *bits = builder->validity.data;
  int64_t nulls = 0;
  for (int64_t index = 0, to = builder->length - count; index < count; index++, to++) {
    unsigned is_null = !lam_bit(validity, first + (rows ? rows[index] : index));
    bits[to / CHAR_BIT] &= (uint8_t) ~(is_null << to % CHAR_BIT);
    nulls += is_null;
  }
  builder->null_count += nulls;
  return LAM_OK;
}

static lam_span text_at(const struct ArrowArray *array, int64_t index) {
  const int32_t *ends = (const int32_t *)array->buffers[LAM_PART_VALUES] + array->offset + index;
  return (lam_span){(const uint8_t *)array->buffers[LAM_PART_BYTES] + ends[0], ends[1] - ends[0]};
}

lam_status lam_builder_add_rows(lam_builder *builder, const lam_column *column,
                                const struct ArrowArray *array, int64_t first, const int64_t *rows,
                                int64_t count, lam_error *error) {
  const uint8_t *values =
      array->n_buffers > LAM_PART_VALUES ? array->buffers[LAM_PART_VALUES] : NULL;
  int64_t start = array->offset + first;
  if (count > 0 && !array->dictionary && column->layout == LAM_LAYOUT_FIXED &&
      is_stored_alike(&column->type, &builder->column->type)) {
    const uint8_t *validity = array->null_count ? array->buffers[LAM_PART_VALIDITY] : NULL;
    LAM_TRY(add_fixed_rows(builder, values + start * column->type.width, rows, count, error));
    return validity ? copy_nulls(builder, validity, start, rows, count, error) : LAM_OK;
  }
  const struct ArrowArray *texts = array->dictionary ? array->dictionary : array;
  bool is_dense = column->layout == LAM_LAYOUT_BYTES && array->null_count == 0 &&
                  texts->null_count == 0 && texts->buffers[LAM_PART_BYTES];
  int32_t width = column->index.width;
  for (int64_t index = 0; index < count; index++) {
    int64_t row = first + (rows ? rows[index] : index);
    if (!is_dense) {
      LAM_TRY(lam_builder_add_cell(builder, lam_cell_at(column, array, row), error));
      continue;
    }
    if (width)
      row = lam_load_integer(values + (array->offset + row) * width, width, true);
    LAM_TRY(lam_builder_add_bytes(builder, text_at(texts, row), error));
  }
  return LAM_OK;
}
