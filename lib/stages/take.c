/* Takes rows of anyone's Arrow array. The back ends' own `take` knows only what decoding leaves:
 * no offsets, dictionaries, views or fixed-size lists. This reduces those to its cases. */
#include "stages/columns.h"

typedef struct taking {
  lam_stage *stage;
  const lam_field *field;
  const struct ArrowArray *from;
  lam_rows rows;      /* as given */
  lam_rows positions; /* with the array's offset */
  bool is_plain;
} taking;

static lam_status expand(const taking *work, int64_t size, lam_rows *elements) {
  lam_rows_step step = {work->rows.positions, work->from->offset, size, NULL};
  LAM_TRY(LAM_TEMPORARY(work->stage, step.elements, work->rows.count * size));
  *elements = (lam_rows){step.elements, work->rows.count * size, false};
  lam_run_expand_rows(work->stage, elements->count, &step);
  return LAM_OK;
}

static lam_status take_all(const taking *work, const lam_field *field,
                           const struct ArrowArray *from, lam_array *array) {
  lam_op op = {.kind = LAM_OP_SEQUENCE, .count = from->length};
  LAM_TRY(LAM_TEMPORARY(work->stage, op.numbers, op.count));
  lam_ops_map(&work->stage->ops, op);
  return lam_array_take(work->stage, field, from, (lam_rows){op.numbers, op.count, false},
                        work->is_plain, array);
}

/* Takes the validity and `count - 1` buffers from `first` on, as an array without children. */
static lam_status take_flat(const taking *work, int layout, int32_t width, int first, int count,
                            lam_array *array) {
  const void *const *buffers = work->from->buffers;
  lam_field flat = {.layout = (uint8_t)layout, .type.arrow_width = width};
  array->part_count = count;
  if (count > 0 && work->from->null_count != 0)
    array->parts[LAM_PART_VALIDITY].data = (uint8_t *)buffers[LAM_PART_VALIDITY];
  for (int part = LAM_PART_VALUES; part < count; part++)
    array->parts[part].data = (uint8_t *)buffers[first + part - LAM_PART_VALUES];
  return lam_ops_take(&work->stage->ops, &flat, array, work->positions, work->stage->error);
}

static lam_status take_validity(const taking *work, lam_array *array) {
  return take_flat(work, LAM_LAYOUT_STRUCT, 0, 0, LAM_PART_VALIDITY + 1, array);
}

static lam_status take_fixed(const taking *work, int32_t width, int buffer, lam_array *array) {
  return take_flat(work, LAM_LAYOUT_FIXED, width, buffer, LAM_PART_VALUES + 1, array);
}

static lam_status take_by_spans(const taking *work, lam_array *array) {
  lam_span *spans = NULL;
  lam_flat_type type = lam_flat_type_of(work->field);
  if (type.layout == LAM_LAYOUT_BITS)
    return LAM_FAIL(work->stage->error, LAM_ERROR_UNSUPPORTED,
                    "column \"%s\" is a dictionary of booleans", work->field->path);
  LAM_TRY(lam_leaf_spans(work->stage, work->field, work->from, work->rows, &spans));
  return lam_array_from_spans(work->stage, &type, spans, work->rows.count, array);
}

static lam_status take_views(const taking *work, lam_array *array) {
  lam_stage *stage = work->stage;
  lam_part views = {0}, *sizes = &array->parts[LAM_PART_VIEW_SIZES];
  LAM_TRY(take_by_spans(work, array));
  LAM_TRY(lam_ops_create(&stage->ops, LAM_WORD, sizes, stage->error));
  LAM_TRY(lam_ops_create(&stage->ops, array->length * LAM_VIEW_BYTES, &views, stage->error));
  stage->ops.backend->put(&stage->ops, sizes->data, &array->parts[LAM_PART_BYTES].size, LAM_WORD);
  lam_ops_map(&stage->ops, (lam_op){.kind = LAM_OP_MAKE_VIEWS,
                                    .count = array->length,
                                    .array = lam_array_node(work->field, array),
                                    .output = views.data});
  lam_status status = lam_stage_wait(stage);
  lam_part_release(&array->parts[LAM_PART_VALUES]);
  array->parts[LAM_PART_VALUES] = views;
  array->part_count = LAM_PART_COUNT;
  return status;
}

static lam_status take_dictionary(const taking *work, lam_array *array) {
  lam_field values = *work->field;
  values.type.index_width = 0;
  LAM_TRY(take_fixed(work, work->field->type.index_width, LAM_PART_VALUES, array));
  LAM_TRY(LAM_NEW(&work->stage->host, array->dictionary, 1, work->stage->error));
  return take_all(work, &values, work->from->dictionary, array->dictionary);
}

static lam_status take_list_view(const taking *work, lam_array *array) {
  int32_t width = lam_offset_width(work->field->layout);
  lam_array sizes = {0};
  LAM_TRY(take_fixed(work, width, LAM_PART_VALUES, array));
  lam_status status = take_fixed(work, width, LAM_PART_BYTES, &sizes);
  lam_part_release(&sizes.parts[LAM_PART_VALIDITY]);
  array->parts[array->part_count++] = sizes.parts[LAM_PART_VALUES];
  LAM_TRY(status);
  return take_all(work, work->field->children, *work->from->children, array->children);
}

static lam_status take_offsets(const taking *work, lam_array *array, lam_rows *elements) {
  lam_stage *stage = work->stage;
  lam_op op = {
      .kind = LAM_OP_TAKE_SIZES,
      .count = work->rows.count,
      .array = {.values = work->from->buffers[LAM_PART_VALUES], .layout = work->field->layout},
      .rows = work->positions.positions};
  LAM_TRY(LAM_TEMPORARY(stage, op.numbers, op.count + 1));
  lam_ops_map(&stage->ops, op);
  LAM_TRY(lam_ops_offsets(&stage->ops, op.array.layout, op.numbers, op.count,
                          &array->parts[array->part_count++], &elements->count, stage->error));
  LAM_TRY(LAM_TEMPORARY(stage, op.output, elements->count * LAM_WORD));
  op.kind = LAM_OP_TAKE_ELEMENTS;
  op.is_bulky = lam_is_bulky(elements->count, op.count);
  lam_ops_map(&stage->ops, op);
  elements->positions = (const void *)op.output;
  return LAM_OK;
}

static lam_status take_nested(const taking *work, lam_array *array) {
  const lam_field *field = work->field;
  lam_rows elements = work->positions;
  LAM_TRY(LAM_NEW(&work->stage->host, array->children, field->child_count, work->stage->error));
  array->child_count = field->child_count;
  if (field->layout == LAM_LAYOUT_LIST_VIEW || field->layout == LAM_LAYOUT_LARGE_LIST_VIEW)
    return take_list_view(work, array);
  LAM_TRY(take_validity(work, array));
  if (field->layout == LAM_LAYOUT_FIXED_LIST)
    LAM_TRY(expand(work, field->list_size, &elements));
  else if (field->layout != LAM_LAYOUT_STRUCT)
    LAM_TRY(take_offsets(work, array, &elements));
  for (int64_t i = 0; i < field->child_count; i++)
    LAM_TRY(lam_array_take(work->stage, &field->children[i], work->from->children[i], elements,
                           work->is_plain, &array->children[i]));
  return LAM_OK;
}

lam_status lam_array_take(lam_stage *stage, const lam_field *field, const struct ArrowArray *from,
                          lam_rows rows, bool is_plain, lam_array *array) {
  taking work = {stage, field, from, rows, rows, is_plain};
  bool is_viewed = field->layout == LAM_LAYOUT_BYTE_VIEWS;
  *array = (lam_array){0};
  if (from->offset != 0)
    LAM_TRY(expand(&work, 1, &work.positions));
  if (is_plain && (field->type.index_width || is_viewed))
    return take_by_spans(&work, array);
  if (field->type.index_width)
    return take_dictionary(&work, array);
  if (is_viewed)
    return take_views(&work, array);
  if (field->layout >= LAM_LAYOUT_STRUCT)
    return take_nested(&work, array);
  /* The back ends' `take` reads past short strings, into padding that only Lamella's have. */
  if (lam_is_string_layout(field->layout))
    return take_by_spans(&work, array);
  int parts = field->layout == LAM_LAYOUT_NULL ? 0 : LAM_PART_VALUES + 1;
  return take_flat(&work, field->layout, field->type.arrow_width, LAM_PART_VALUES, parts, array);
}
