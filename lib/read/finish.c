/* After decoding: row numbers, the filter, and the Arrow forms that decoders do not produce. */
#include "filter/bind.h"
#include "read/reader.h"

#include <inttypes.h>
#include <string.h>

static lam_status fix_lists(lam_ops *ops, const lam_field *field, lam_array *array,
                            lam_error *error) {
  int64_t elements = array->length * field->list_size, wrong = 0;
  lam_op op = {.kind = LAM_OP_FIX_LISTS,
               .count = array->length,
               .number = field->list_size,
               .is_bulky = lam_is_bulky(elements, array->length),
               .array = lam_array_node(field, array)};
  LAM_TRY(LAM_TAKE(&ops->scratch, op.numbers, elements, error));
  /* A required list is empty where a struct above it is null. */
  op.array.nullable |= field->levels.valid == field->levels.slot;
  LAM_TRY(ops->backend->map_and_count(ops, &op, &wrong, error));
  if (wrong > 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "column \"%s\": a list does not have its fixed size of %" PRId32, field->path,
                    field->list_size);
  array->part_count = LAM_PART_VALIDITY + 1;
  if (array->children->length == elements)
    return LAM_OK;
  return lam_ops_take(ops, field->children, array->children, (lam_rows){op.numbers, elements, true},
                      error);
}

static lam_status add_list_sizes(lam_ops *ops, const lam_field *field, lam_array *array,
                                 lam_error *error) {
  lam_op op = {.kind = LAM_OP_TAKE_SIZES,
               .count = array->length,
               .width = lam_offset_width(field->layout),
               .array = lam_array_node(field, array)};
  LAM_TRY(LAM_TAKE(&ops->scratch, op.numbers, op.count, error));
  LAM_TRY(lam_ops_create(ops, op.count * op.width, &array->parts[LAM_PART_BYTES], error));
  array->part_count = LAM_PART_BYTES + 1;
  lam_ops_map(ops, op);
  op.kind = LAM_OP_NARROW;
  op.output = array->parts[LAM_PART_BYTES].data;
  lam_ops_map(ops, op);
  return LAM_OK;
}

lam_status lam_make_views(lam_ops *ops, const lam_field *field, lam_array *array,
                          lam_error *error) {
  lam_op op = {
      .kind = LAM_OP_MAKE_VIEWS, .count = array->length, .array = lam_array_node(field, array)};
  lam_part *sizes = &array->parts[LAM_PART_VIEW_SIZES];
  LAM_TRY(lam_ops_create(ops, op.count * LAM_VIEW_BYTES, &array->parts[LAM_PART_VALUES], error));
  LAM_TRY(lam_ops_create(ops, sizeof(int64_t), sizes, error));
  array->part_count = LAM_PART_COUNT;
  op.output = array->parts[LAM_PART_VALUES].data;
  lam_ops_map(ops, op);
  ops->backend->put(ops, sizes->data, &array->parts[LAM_PART_BYTES].size, sizeof(int64_t));
  return LAM_OK;
}

static lam_status give_form(lam_batch *batch, lam_ops *ops, const lam_field *field,
                            lam_array *array, lam_error *error) {
  if (field->type.index_width)
    return lam_batch_make_dictionary(batch, ops, field->first_leaf, array, error);
  if (field->layout == LAM_LAYOUT_BYTE_VIEWS)
    return lam_make_views(ops, field, array, error);
  if (field->layout == LAM_LAYOUT_FIXED_LIST)
    LAM_TRY(lam_error_at(error, fix_lists(ops, field, array, error), "%s",
                         lam_source_name(&batch->input->file->source)));
  else if (field->layout != lam_decoded_layout(field))
    LAM_TRY(add_list_sizes(ops, field, array, error));
  for (int64_t i = 0; i < field->child_count; i++)
    LAM_TRY(give_form(batch, ops, &field->children[i], &array->children[i], error));
  return LAM_OK;
}

static lam_status add_row_numbers(lam_batch *batch, lam_ops *ops, lam_error *error) {
  lam_array *root = &batch->array, *columns = NULL;
  LAM_TRY(LAM_NEW(&batch->arena, columns, root->child_count + 1, error));
  for (int64_t i = 0; i < root->child_count; i++)
    columns[i] = root->children[i];
  root->children = columns;
  lam_array *array = &columns[root->child_count++];
  *array = (lam_array){.length = batch->rows, .part_count = LAM_PART_VALUES + 1};
  lam_part *values = &array->parts[LAM_PART_VALUES];
  LAM_TRY(lam_ops_create(ops, batch->rows * (int64_t)sizeof(int64_t), values, error));
  int64_t *numbers = (void *)values->data;
  const lam_row_range *spans = (const void *)batch->spans.data;
  for (int64_t done = 0; done < batch->rows; done += spans++->count)
    lam_ops_map(ops, (lam_op){.kind = LAM_OP_SEQUENCE,
                              .count = spans->count,
                              .number = spans->first,
                              .numbers = numbers + done});
  return LAM_OK;
}

static lam_status apply_filter(lam_batch *batch, lam_ops *ops, lam_error *error) {
  static const lam_field row_number = {.layout = LAM_LAYOUT_FIXED,
                                       .type = {.arrow_width = sizeof(int64_t)}};
  const lam_input *input = batch->input;
  lam_filter_input filter = {ops, NULL, batch->rows};
  LAM_TRY(LAM_NEW(&batch->arena, filter.columns, input->filter_schema.leaf_count, error));
  for (int64_t i = 0; i < input->filter_schema.leaf_count; i++)
    filter.columns[i] = batch->job.columns[input->filter_leaves[i]];
  lam_rows rows;
  LAM_TRY(lam_filter_select(batch->reader->filter, &filter, &rows, error));
  batch->array.length = rows.count;
  const lam_field *root = &input->schema.root;
  for (int64_t i = 0; rows.count > 0 && rows.count < batch->rows && i < batch->array.child_count;
       i++)
    LAM_TRY(lam_ops_take(ops, i < root->child_count ? &root->children[i] : &row_number,
                         &batch->array.children[i], rows, error));
  return LAM_OK;
}

static bool needs_form(const lam_field *field) {
  bool needs = field->type.index_width || field->layout != lam_decoded_layout(field);
  for (int64_t i = 0; i < field->child_count && !needs; i++)
    needs = needs_form(&field->children[i]);
  return needs;
}

static lam_status finish(lam_batch *batch, lam_ops *ops, lam_error *error) {
  if (batch->reader->options.row_number_column)
    LAM_TRY(add_row_numbers(batch, ops, error));
  if (batch->reader->filter)
    LAM_TRY(apply_filter(batch, ops, error));
  if (batch->array.length == 0)
    return LAM_OK;
  return give_form(batch, ops, &batch->input->schema.root, &batch->array, error);
}

lam_status lam_batch_finish(lam_batch *batch, lam_error *error) {
  const lam_reader *reader = batch->reader;
  if (!reader->filter && !reader->options.row_number_column &&
      !needs_form(&batch->input->schema.root))
    return LAM_OK;
  lam_ops ops;
  LAM_TRY(lam_ops_begin(reader->context, reader->context->backend, &ops, error));
  lam_status status = lam_ops_end(&ops, finish(batch, &ops, error), error);
  lam_array_release(&batch->filter_array);
  return status;
}
