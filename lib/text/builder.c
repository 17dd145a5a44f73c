/* Starts builders, adds nulls, and turns builders into arrays. */
#include "text/builder.h"

#include <limits.h>

static bool has_offsets(const lam_builder *builder) {
  return builder->column->layout > LAM_LAYOUT_FIXED && lam_builder_width(builder) > 0;
}

static lam_status fill(lam_bytes *bytes, int byte, int64_t size, lam_error *error) {
  int64_t extra = lam_max(size - bytes->size, 0);
  LAM_TRY(lam_bytes_room(bytes, extra, error));
  memset(bytes->data + bytes->size, byte, (size_t)extra);
  bytes->size += extra;
  return LAM_OK;
}

lam_status lam_builder_start(lam_builder *builder, const lam_column *column, lam_arena *arena,
                             lam_error *error) {
  lam_bytes empty = {.pool = arena->pool};
  *builder = (lam_builder){column, .validity = empty, .values = empty, .bytes = empty};
  if (has_offsets(builder))
    LAM_TRY(fill(&builder->values, 0, lam_builder_width(builder), error));
  LAM_TRY(LAM_NEW(arena, builder->children, column->child_count, error));
  for (int64_t index = 0; index < column->child_count; index++)
    LAM_TRY(lam_builder_start(&builder->children[index], &column->children[index], arena, error));
  return LAM_OK;
}

void lam_builder_clear(lam_builder *builder) {
  for (int64_t index = 0; builder->children && index < builder->column->child_count; index++)
    lam_builder_clear(&builder->children[index]);
  lam_bytes_clear(&builder->validity);
  lam_bytes_clear(&builder->values);
  lam_bytes_clear(&builder->bytes);
  *builder = (lam_builder){0};
}

int64_t lam_builder_bytes(const lam_builder *builder) {
  int64_t bytes = builder->validity.size + builder->values.size + builder->bytes.size;
  for (int64_t index = 0; builder->children && index < builder->column->child_count; index++)
    bytes += lam_builder_bytes(&builder->children[index]);
  return bytes;
}

lam_status lam_builder_expect(lam_builder *builder, int64_t done, int64_t total, lam_error *error) {
  enum { SLACK_SHARE = 16 };
  lam_bytes *parts[] = {&builder->values, &builder->bytes};
  for (int index = 0; index < LAM_COUNT_OF(parts); index++) {
    int64_t more = parts[index]->size * (total - done) / done;
    if (more > 0)
      LAM_TRY(lam_bytes_room(parts[index], more + more / SLACK_SHARE, error));
  }
  for (int64_t index = 0; index < builder->column->child_count; index++)
    LAM_TRY(lam_builder_expect(&builder->children[index], done, total, error));
  return LAM_OK;
}

/* What lies under nulls. A required child gets values, since it may have no null. */
static lam_status add_blanks(lam_builder *builder, int64_t count, lam_error *error) {
  const lam_column *column = builder->column;
  if (has_offsets(builder)) {
    int64_t end = column->child_count ? builder->children->length : builder->bytes.size;
    for (; count > 0; count--)
      LAM_TRY(lam_builder_end_at(builder, end, error));
    return LAM_OK;
  }
  builder->length += count;
  int64_t width = lam_builder_width(builder);
  if (width > 0)
    return fill(&builder->values, 0, builder->values.size + count * width, error);
  count *= column->layout == LAM_LAYOUT_FIXED_LIST ? column->type.width : 1;
  for (int64_t index = 0; index < column->child_count && count > 0; index++) {
    lam_builder *child = &builder->children[index];
    LAM_TRY(child->column->is_nullable ? lam_builder_add_nulls(child, count, error)
                                       : add_blanks(child, count, error));
  }
  return LAM_OK;
}

lam_status lam_builder_extend_validity(lam_builder *builder, int64_t length, lam_error *error) {
  return fill(&builder->validity, UCHAR_MAX, lam_divide_up(length, CHAR_BIT), error);
}

lam_status lam_builder_add_nulls(lam_builder *builder, int64_t count, lam_error *error) {
  int64_t end = builder->length + count;
  LAM_TRY(lam_builder_extend_validity(builder, end, error));
  for (int64_t row = builder->length, step; row < end; row += step) {
    step = lam_min(CHAR_BIT - row % CHAR_BIT, end - row);
    builder->validity.data[row / CHAR_BIT] &= (uint8_t) ~(((1U << step) - 1) << row % CHAR_BIT);
  }
  builder->null_count += count;
  return add_blanks(builder, count, error);
}

lam_status lam_builder_pad(lam_builder *builder, int64_t length, lam_error *error) {
  if (builder->length < length)
    LAM_TRY(lam_builder_add_nulls(builder, length - builder->length, error));
  bool is_struct = builder->column->layout == LAM_LAYOUT_STRUCT;
  for (int64_t index = 0; index < builder->column->child_count; index++)
    LAM_TRY(lam_builder_pad(&builder->children[index], is_struct ? builder->length : 0, error));
  return LAM_OK;
}

static void pack_bools(lam_bytes *values) {
  for (int64_t first = 0; first < values->size; first += CHAR_BIT) {
    unsigned bits = 0;
    for (int bit = 0; bit < lam_min(CHAR_BIT, values->size - first); bit++)
      bits |= (unsigned)values->data[first + bit] << bit;
    values->data[first / CHAR_BIT] = (uint8_t)bits;
  }
  values->size = lam_divide_up(values->size, CHAR_BIT);
}

static lam_status move_part(lam_bytes *bytes, lam_part *part, lam_error *error) {
  LAM_TRY(lam_bytes_room(bytes, !bytes->buffer, error));
  *part = (lam_part){bytes->buffer, bytes->data, bytes->size};
  *bytes = (lam_bytes){.pool = bytes->pool};
  return LAM_OK;
}

lam_status lam_builder_finish(lam_builder *builder, lam_arena *arena, lam_array *array,
                              lam_error *error) {
  const lam_column *column = builder->column;
  *array = (lam_array){.length = builder->length, .null_count = builder->null_count};
  if (column->layout == LAM_LAYOUT_NULL)
    return LAM_OK;
  array->part_count = 1;
  if (builder->null_count > 0) {
    LAM_TRY(lam_builder_extend_validity(builder, builder->length, error));
    LAM_TRY(move_part(&builder->validity, array->parts, error));
  }
  if (column->layout == LAM_LAYOUT_BITS)
    pack_bools(&builder->values);
  if (column->layout == LAM_LAYOUT_FIXED || lam_builder_width(builder) > 0)
    LAM_TRY(move_part(&builder->values, &array->parts[array->part_count++], error));
  if (has_offsets(builder) && column->child_count == 0)
    LAM_TRY(move_part(&builder->bytes, &array->parts[array->part_count++], error));
  LAM_TRY(LAM_NEW(arena, array->children, column->child_count, error));
  array->child_count = column->child_count;
  for (int64_t index = 0; index < column->child_count; index++)
    LAM_TRY(lam_builder_finish(&builder->children[index], arena, &array->children[index], error));
  return LAM_OK;
}

lam_status lam_builder_export(lam_builder *builder, lam_arena *arena, struct ArrowArray *array,
                              lam_error *error) {
  lam_array made;
  lam_status status = lam_builder_finish(builder, arena, &made, error);
  if (status == LAM_OK)
    status = lam_array_export(&made, array, error);
  lam_array_release(&made);
  return status;
}
