/* Flat columns from spans and pairs, and the batches of a stage's results. */
#include "stages/columns.h"

#include "filter/bind.h"

#include <stdio.h>

/* Encoding a row group takes several times its size. */
enum { GROUP_SHARE = 48 };
#define MOST_GROUP_BYTES (256 * LAM_MIB)

lam_flat_type lam_flat_type_of(const lam_field *field) {
  lam_flat_type type = {
      .arrow = field->arrow, .domain = lam_field_domain(field), .width = field->type.arrow_width};
  if (field->layout == LAM_LAYOUT_BYTE_VIEWS)
    type.arrow.kind = field->type.is_text ? LAM_ARROW_STRING : LAM_ARROW_BINARY;
  type.layout = (uint8_t)lam_arrow_type_layout(&type.arrow);
  lam_arrow_type_format(&type.arrow, type.format);
  size_t size = strlen(type.format);
  if (type.arrow.zone.size > 0)
    (void)snprintf(type.format + size, sizeof type.format - size, "%.*s", (int)type.arrow.zone.size,
                   (const char *)type.arrow.zone.data);
  type.arrow.zone = (lam_span){0};
  return type;
}

lam_flat_type lam_flat_type_for(lam_arrow_type fixed_width) {
  return lam_flat_type_of(&(lam_field){
      .layout = LAM_LAYOUT_FIXED, .type.arrow_width = fixed_width.width, .arrow = fixed_width});
}

lam_view lam_view_of_array(const lam_flat_type *type, const lam_array *array) {
  return (lam_view){lam_array_node(&(lam_field){.layout = type->layout}, array), NULL,
                    lam_cell_width(type), type->domain, array->null_count != 0};
}

lam_view lam_view_of_values(const void *values, int32_t width, int domain) {
  return (lam_view){
      {.values = values, .layout = LAM_LAYOUT_FIXED}, NULL, width, (uint8_t)domain, false};
}

bool lam_flat_types_agree(const lam_flat_type *one, const lam_flat_type *other) {
  if (one->layout == LAM_LAYOUT_NULL || other->layout == LAM_LAYOUT_NULL)
    return true;
  if (lam_is_string_layout(one->layout) && lam_is_string_layout(other->layout))
    return lam_arrow_type_is_text(&one->arrow) == lam_arrow_type_is_text(&other->arrow);
  return strcmp(one->format, other->format) == 0;
}

lam_status lam_spans_measure(lam_stage *stage, const lam_span *spans, int64_t count,
                             int64_t **offsets, int64_t *total) {
  LAM_TRY(LAM_TEMPORARY(stage, *offsets, count + 1));
  lam_run_size_spans(stage, count, &(lam_spans_step){spans, .numbers = *offsets});
  return stage->ops.backend->scan(&stage->ops, *offsets, count, total, stage->error);
}

lam_status lam_spans_fit(lam_stage *stage, const lam_span *spans, int64_t most_bytes,
                         int64_t *count) {
  lam_mark mark = lam_stage_mark(stage);
  int64_t *offsets = NULL, total;
  LAM_TRY(lam_spans_measure(stage, spans, *count, &offsets, &total));
  while (*count > 1 && total > most_bytes) {
    const int64_t *sum = NULL;
    *count /= 2;
    LAM_TRY(LAM_TO_HOST(stage, sum, offsets + *count, 1));
    total = *sum;
  }
  return lam_stage_rewind(stage, mark);
}

lam_status lam_spans_to_host(lam_stage *stage, const lam_span *spans, int64_t count,
                             const lam_span **host) {
  *host = spans;
  if (!stage->ops.backend->on_device)
    return LAM_OK;
  lam_spans_step step = {.spans = spans};
  lam_span *moved = NULL;
  const uint8_t *bytes = NULL;
  int64_t total;
  LAM_TRY(lam_spans_measure(stage, spans, count, &step.numbers, &total));
  LAM_TRY(LAM_TEMPORARY(stage, step.output, total));
  lam_team_join_spans(stage, count, lam_is_bulky(total, count), &step);
  LAM_TRY(LAM_TO_HOST(stage, bytes, step.output, total));
  LAM_TRY(LAM_TO_HOST(stage, moved, spans, count));
  for (int64_t i = 0; i < count; bytes += lam_max(moved[i++].size, 0))
    moved[i].data = bytes;
  *host = moved;
  return LAM_OK;
}

static lam_status add_validity(lam_stage *stage, lam_spans_step step, lam_array *array) {
  lam_part *validity = &array->parts[LAM_PART_VALIDITY];
  const int64_t *nulls = NULL;
  LAM_TRY(lam_ops_create(&stage->ops, lam_bitmap_bytes(step.count), validity, stage->error));
  LAM_TRY(LAM_ZEROED(stage, step.numbers, 1));
  step.output = validity->data;
  lam_run_mark_spans(stage, validity->size, &step);
  LAM_TRY(LAM_TO_HOST(stage, nulls, step.numbers, 1));
  array->null_count = *nulls;
  if (*nulls == 0)
    lam_part_release(validity);
  return LAM_OK;
}

lam_status lam_array_from_spans(lam_stage *stage, const lam_flat_type *type, const lam_span *spans,
                                int64_t count, lam_array *array) {
  lam_spans_step step = {spans, count, type->width, NULL, NULL};
  int64_t total = count * type->width;
  *array = (lam_array){.length = count, .null_count = count};
  if (type->layout == LAM_LAYOUT_NULL)
    return LAM_OK;
  LAM_TRY(add_validity(stage, step, array));
  array->part_count = LAM_PART_VALUES + 1;
  if (type->layout != LAM_LAYOUT_FIXED) {
    LAM_TRY(LAM_TEMPORARY(stage, step.numbers, count + 1));
    lam_run_size_spans(stage, count, &step);
    LAM_TRY(lam_ops_offsets(&stage->ops, type->layout, step.numbers, count,
                            &array->parts[LAM_PART_VALUES], &total, stage->error));
    array->part_count++;
  }
  lam_part *bytes = &array->parts[array->part_count - 1];
  LAM_TRY(lam_ops_create(&stage->ops, total, bytes, stage->error));
  step.output = bytes->data;
  lam_team_join_spans(stage, count, lam_is_bulky(total, count), &step);
  return LAM_OK;
}

lam_status lam_array_of_words(lam_stage *stage, int64_t count, lam_array *array) {
  *array = (lam_array){.length = count, .part_count = LAM_PART_VALUES + 1};
  return lam_ops_create(&stage->ops, count * LAM_WORD, &array->parts[LAM_PART_VALUES],
                        stage->error);
}

lam_status lam_cells_open(lam_stage *stage, const lam_flat_type *type, int64_t count,
                          bool may_be_null, lam_array *array, lam_cells *cells) {
  *array = (lam_array){.length = count, .part_count = LAM_PART_VALUES + 1};
  *cells = (lam_cells){.width = lam_cell_width(type)};
  if (lam_is_string_layout(type->layout))
    return LAM_TEMPORARY(stage, cells->spans, count);
  if (may_be_null)
    LAM_TRY(LAM_TEMPORARY(stage, cells->flags, count));
  if (type->layout != LAM_LAYOUT_FIXED)
    return LAM_TEMPORARY(stage, cells->values, count);
  LAM_TRY(lam_ops_create(&stage->ops, count * type->width, &array->parts[LAM_PART_VALUES],
                         stage->error));
  cells->values = array->parts[LAM_PART_VALUES].data;
  return LAM_OK;
}

static lam_status pack_flags(lam_stage *stage, lam_flags_step step, lam_part *bits) {
  int64_t words = lam_divide_up(step.count, LAM_WORD_BITS);
  LAM_TRY(lam_ops_create(&stage->ops, words * LAM_WORD, bits, stage->error));
  step.bits = (void *)bits->data;
  lam_run_pack_flags(stage, words, &step);
  return LAM_OK;
}

lam_status lam_cells_close(lam_stage *stage, const lam_flat_type *type, lam_cells cells,
                           lam_array *array) {
  int64_t count = array->length;
  if (cells.spans || type->layout == LAM_LAYOUT_NULL)
    return lam_array_from_spans(stage, type, cells.spans, count, array);
  if (type->layout == LAM_LAYOUT_BITS)
    LAM_TRY(pack_flags(stage, (lam_flags_step){cells.values, .count = count},
                       &array->parts[LAM_PART_VALUES]));
  if (!cells.flags)
    return LAM_OK;
  lam_flags_step step = {cells.flags, .count = count};
  const int64_t *nulls = NULL;
  LAM_TRY(LAM_ZEROED(stage, step.zeros, 1));
  LAM_TRY(pack_flags(stage, step, &array->parts[LAM_PART_VALIDITY]));
  LAM_TRY(LAM_TO_HOST(stage, nulls, step.zeros, 1));
  array->null_count = *nulls;
  if (*nulls == 0)
    lam_part_release(&array->parts[LAM_PART_VALIDITY]);
  return LAM_OK;
}

void lam_arrays_release(lam_stage *stage, lam_array *arrays, int64_t count) {
  stage->ops.backend->wait_ops(&stage->ops, NULL);
  for (int64_t index = 0; index < count; index++)
    lam_array_release(&arrays[index]);
}

lam_status lam_array_from_pairs(lam_stage *stage, lam_field_step field, int64_t count,
                                lam_array *array) {
  LAM_TRY(lam_array_of_words(stage, count, array));
  field.numbers = (void *)array->parts[LAM_PART_VALUES].data;
  lam_run_pick_field(stage, count, &field);
  return LAM_OK;
}

static void release_borrowed(struct ArrowSchema *schema) {
  schema->release = NULL;
}

lam_status lam_result_open_as(lam_stage *stage, const lam_batch_sink *sink,
                              const struct ArrowSchema *schema) {
  struct ArrowSchema copy;
  LAM_TRY(lam_arrow_schema_copy(schema, &copy, stage->error));
  return sink->open(sink->state, &copy, lam_min(stage->budget / GROUP_SHARE, MOST_GROUP_BYTES),
                    stage->error);
}

lam_status lam_result_open(lam_stage *stage, const lam_batch_sink *sink,
                           const lam_result_column *columns, int64_t count) {
  return lam_result_open_with(stage, sink, columns, NULL, count);
}

lam_status lam_result_open_with(lam_stage *stage, const lam_batch_sink *sink,
                                const lam_result_column *columns, const char *const *metadata,
                                int64_t count) {
  struct ArrowSchema *fields = NULL, **children = NULL;
  LAM_TRY(LAM_NEW(&stage->host, fields, count, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, children, count, stage->error));
  for (int64_t i = 0; i < count; i++) {
    fields[i] =
        (struct ArrowSchema){columns[i].format, columns[i].name, metadata ? metadata[i] : NULL,
                             .flags = ARROW_FLAG_NULLABLE, .release = release_borrowed};
    children[i] = &fields[i];
  }
  struct ArrowSchema schema = {"+s", "", .n_children = count, .children = children,
                               .release = release_borrowed};
  return lam_result_open_as(stage, sink, &schema);
}

lam_status lam_result_export(lam_stage *stage, const lam_array *array,
                             struct ArrowDeviceArray *arrow) {
  bool on_device = stage->ops.backend->on_device;
  *arrow =
      (struct ArrowDeviceArray){.device_type = on_device ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU,
                                .device_id = on_device ? stage->context->options.device_index : -1};
  LAM_TRY(lam_stage_wait(stage));
  return lam_array_export(array, &arrow->array, stage->error);
}

lam_status lam_result_write(lam_stage *stage, const lam_batch_sink *sink, lam_array *columns,
                            int64_t count, lam_status status) {
  lam_array batch = {.length = count ? columns->length : 0,
                     .part_count = 1,
                     .child_count = count,
                     .children = columns};
  struct ArrowDeviceArray arrow = {0};
  if (status == LAM_OK)
    status = batch.length > 0 ? lam_result_export(stage, &batch, &arrow) : lam_stage_wait(stage);
  lam_arrays_release(stage, &batch, 1);
  LAM_TRY(status);
  return arrow.array.release ? sink->write(sink->state, &arrow, stage->error) : LAM_OK;
}
