/* Selecting and taking rows of arrays. */
#include "backend/array_ops.h"

lam_status lam_ops_begin(lam_context *context, const lam_backend *backend, lam_ops *ops,
                         lam_error *error) {
  *ops = (lam_ops){.context = context,
                   .backend = backend,
                   .scratch = {.pool = backend->on_device ? context->pool : context->host},
                   .retired = {.pool = context->host}};
  return backend->begin_ops(ops, error);
}

lam_status lam_ops_end(lam_ops *ops, lam_status status, lam_error *error) {
  lam_status ended = ops->backend->wait_ops(ops, status == LAM_OK ? error : NULL);
  ops->backend->end_ops(ops);
  lam_part *retired = (void *)ops->retired.data;
  for (int64_t i = 0; i < ops->retired.size / (int64_t)sizeof *retired; i++)
    lam_part_release(&retired[i]);
  lam_bytes_clear(&ops->retired);
  lam_arena_clear(&ops->scratch);
  return status == LAM_OK ? ended : status;
}

lam_status lam_ops_create(lam_ops *ops, int64_t size, lam_part *part, lam_error *error) {
  LAM_TRY(lam_bytes_reserve(&ops->retired, sizeof *part, error));
  lam_part made;
  LAM_TRY(lam_part_create(ops->scratch.pool, size, &made, error));
  LAM_TRY(lam_bytes_append(&ops->retired, part, sizeof *part, error));
  *part = made;
  return LAM_OK;
}

uint8_t lam_decoded_layout(const lam_field *field) {
  switch (field->layout) {
  case LAM_LAYOUT_BYTE_VIEWS:
    return LAM_LAYOUT_BYTES;
  case LAM_LAYOUT_FIXED_LIST:
  case LAM_LAYOUT_LIST_VIEW:
    return LAM_LAYOUT_LIST;
  case LAM_LAYOUT_LARGE_LIST_VIEW:
    return LAM_LAYOUT_LARGE_LIST;
  default:
    return field->layout;
  }
}

lam_node lam_array_node(const lam_field *field, const lam_array *array) {
  return (lam_node){.validity = array->parts[LAM_PART_VALIDITY].data,
                    .values = array->parts[LAM_PART_VALUES].data,
                    .bytes = array->parts[LAM_PART_BYTES].data,
                    .length = array->length,
                    .layout = array->holds_entries ? LAM_LAYOUT_FIXED : lam_decoded_layout(field),
                    .nullable = field->nullable};
}

lam_status lam_ops_select(lam_ops *ops, const uint8_t *truths, int64_t count, lam_rows *rows,
                          lam_error *error) {
  lam_op op = {.kind = LAM_OP_COUNT_TRUE,
               .count = lam_divide_up(count, LAM_TRUTH_GROUP),
               .number = count,
               .bytes = truths};
  int64_t *positions = NULL;
  LAM_TRY(LAM_TAKE(&ops->scratch, op.numbers, op.count + 1, error));
  lam_ops_map(ops, op);
  LAM_TRY(ops->backend->scan(ops, op.numbers, op.count, &rows->count, error));
  LAM_TRY(LAM_TAKE(&ops->scratch, positions, rows->count, error));
  op.kind = LAM_OP_LIST_TRUE;
  op.output = (uint8_t *)positions;
  lam_ops_map(ops, op);
  rows->positions = positions;
  rows->has_nulls = false;
  return LAM_OK;
}

lam_status lam_ops_offsets(lam_ops *ops, int layout, int64_t *sizes, int64_t count,
                           lam_part *offsets, int64_t *total, lam_error *error) {
  int32_t width = lam_offset_width(layout);
  LAM_TRY(ops->backend->scan(ops, sizes, count, total, error));
  if (*total > INT32_MAX && !lam_has_large_offsets(layout))
    return LAM_FAIL(error, LAM_ERROR_MEMORY, "an array is too large for Arrow's 32-bit offsets");
  LAM_TRY(lam_ops_create(ops, (count + 1) * width, offsets, error));
  lam_ops_map(ops, (lam_op){.kind = LAM_OP_NARROW,
                            .count = count + 1,
                            .width = width,
                            .numbers = sizes,
                            .output = offsets->data});
  return LAM_OK;
}

/* Absent bits count as all set. */
static lam_status take_bits(lam_ops *ops, lam_part *bits, lam_rows rows, int64_t *zeros,
                            lam_error *error) {
  lam_op op = {.kind = LAM_OP_TAKE_BITS,
               .count = lam_bitmap_bytes(rows.count),
               .number = rows.count,
               .rows = rows.positions,
               .bytes = bits->data};
  LAM_TRY(lam_ops_create(ops, op.count, bits, error));
  op.output = bits->data;
  return ops->backend->map_and_count(ops, &op, zeros, error);
}

static lam_status take_ranges(lam_ops *ops, const lam_field *field, lam_array *array, lam_op op,
                              lam_error *error) {
  int64_t total = 0, *elements = NULL;
  LAM_TRY(LAM_TAKE(&ops->scratch, op.numbers, op.count + 1, error));
  op.kind = LAM_OP_TAKE_SIZES;
  lam_ops_map(ops, op);
  LAM_TRY(lam_ops_offsets(ops, op.array.layout, op.numbers, op.count,
                          &array->parts[LAM_PART_VALUES], &total, error));
  op.is_bulky = lam_is_bulky(total, op.count);
  if (field->child_count == 0) {
    LAM_TRY(lam_ops_create(ops, total, &array->parts[LAM_PART_BYTES], error));
    op.kind = LAM_OP_TAKE_BYTES;
    op.output = array->parts[LAM_PART_BYTES].data;
    lam_ops_map(ops, op);
    return LAM_OK;
  }
  LAM_TRY(LAM_TAKE(&ops->scratch, elements, total, error));
  op.kind = LAM_OP_TAKE_ELEMENTS;
  op.output = (uint8_t *)elements;
  lam_ops_map(ops, op);
  return lam_ops_take(ops, field->children, array->children, (lam_rows){elements, total, false},
                      error);
}

lam_status lam_ops_take(lam_ops *ops, const lam_field *field, lam_array *array, lam_rows rows,
                        lam_error *error) {
  lam_op op = {.count = rows.count, .array = lam_array_node(field, array), .rows = rows.positions};
  lam_part *values = &array->parts[LAM_PART_VALUES];
  int64_t zeros = 0;
  array->length = rows.count;
  if (op.array.layout == LAM_LAYOUT_NULL) {
    array->null_count = rows.count;
    return LAM_OK;
  }
  if (op.array.validity || (rows.has_nulls && field->nullable))
    LAM_TRY(take_bits(ops, &array->parts[LAM_PART_VALIDITY], rows, &array->null_count, error));
  switch (op.array.layout) {
  case LAM_LAYOUT_STRUCT:
    for (int64_t i = 0; i < field->child_count; i++)
      LAM_TRY(lam_ops_take(ops, &field->children[i], &array->children[i], rows, error));
    return LAM_OK;
  case LAM_LAYOUT_BITS:
    return take_bits(ops, values, rows, &zeros, error);
  case LAM_LAYOUT_FIXED:
    op.kind = LAM_OP_TAKE_FIXED;
    op.width = array->holds_entries ? (int32_t)sizeof(uint32_t) : field->type.arrow_width;
    LAM_TRY(lam_ops_create(ops, rows.count * op.width, values, error));
    op.output = values->data;
    lam_ops_map(ops, op);
    return LAM_OK;
  default:
    return take_ranges(ops, field, array, op, error);
  }
}
