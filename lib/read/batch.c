/* One batch: from its pieces to a job for the back end, and checks on what comes back. */
#include "backend/array_ops.h"
#include "read/reader.h"

#include <stdlib.h>

static int32_t part_count(int layout) {
  if (layout == LAM_LAYOUT_NULL || layout == LAM_LAYOUT_STRUCT)
    return layout == LAM_LAYOUT_STRUCT;
  return lam_is_string_layout(layout) ? LAM_PART_BYTES + 1 : LAM_PART_VALUES + 1;
}

static lam_status shape_array(const lam_field *field, lam_arena *arena, lam_array *array,
                              lam_error *error) {
  array->part_count = part_count(lam_decoded_layout(field));
  if (field->child_count == 0)
    return LAM_OK;
  LAM_TRY(LAM_NEW(arena, array->children, field->child_count, error));
  array->child_count = field->child_count;
  for (int64_t i = 0; i < field->child_count; i++)
    LAM_TRY(shape_array(&field->children[i], arena, &array->children[i], error));
  return LAM_OK;
}

lam_status lam_column_prepare(const lam_field *top, const lam_field *leaf, lam_array *array,
                              lam_arena *arena, lam_decode_column *column, lam_error *error) {
  column->depth = 1;
  for (const lam_field *field = leaf; field != top; field = field->parent)
    column->depth++;
  LAM_TRY(LAM_NEW(arena, column->steps, column->depth, error));
  const lam_field *field = leaf;
  for (int32_t d = column->depth - 1; d >= 0; d--, field = field->parent)
    column->steps[d] = (lam_step){.field = field, .layout = lam_decoded_layout(field)};
  for (int32_t d = 0; d < column->depth; d++) {
    field = column->steps[d].field;
    if (d > 0)
      array = &array->children[field - field->parent->children];
    column->steps[d].shared = array;
    column->steps[d].array = field->first_leaf == leaf->first_leaf ? array : NULL;
  }
  column->type = leaf->type;
  column->type.layout = lam_decoded_layout(leaf);
  return LAM_OK;
}

/* Categories are decoded as the numbers of their entries, unless a slot could be left with no entry
 * to refer to, or the filter needs their strings. */
static void number_entries(const lam_batch *batch, int64_t index, lam_decode_column *column) {
  const lam_field *leaf = batch->input->leaves[index];
  bool suits = leaf->type.index_width && index < batch->input->schema.leaf_count &&
               !batch->expands_categories && (leaf->nullable || leaf->levels.valid == 0);
  for (int64_t i = 0; i < batch->input->filter_schema.leaf_count; i++)
    suits &= batch->input->filter_leaves[i] != index;
  if (!suits)
    return;
  lam_step *step = &column->steps[column->depth - 1];
  column->numbers_entries = step->array->holds_entries = true;
  column->type =
      (lam_value_type){sizeof(uint32_t), sizeof(uint32_t), LAM_INT32, .layout = LAM_LAYOUT_FIXED};
  step->layout = LAM_LAYOUT_FIXED;
  step->array->part_count = part_count(step->layout);
  for (int64_t i = 0; i < column->piece_count; i++)
    column->pieces[i].needs_entries = true;
}

static lam_status prepare_column(lam_batch *batch, int64_t index, lam_error *error) {
  const lam_input *input = batch->input;
  const lam_field *top = input->leaves[index];
  while (top->parent->parent)
    top = top->parent;
  bool is_returned = index < input->schema.leaf_count;
  int64_t place = top - top->parent->children;
  lam_array *root = is_returned ? &batch->array : &batch->filter_array;
  lam_decode_column *column = &batch->job.columns[index];
  LAM_TRY(lam_column_prepare(top, input->leaves[index], &root->children[place], &batch->arena,
                             column, error));
  column->rows = batch->rows;
  int64_t count = batch->spans.size / (int64_t)sizeof(lam_row_range);
  const lam_piece *pieces = (const void *)batch->pieces.data;
  LAM_TRY(LAM_NEW(&batch->arena, column->pieces, count, error));
  for (; column->piece_count < count; column->piece_count++)
    column->pieces[column->piece_count] = pieces[column->piece_count * input->leaf_count + index];
  number_entries(batch, index, column);
  const lam_part *whole = batch->reader->destinations;
  if (whole && is_returned && whole[place].owner) {
    int64_t width = column->type.arrow_width;
    column->destination = (lam_part){
        whole[place].owner, whole[place].data + batch->table_row * width, batch->rows * width};
  }
  return LAM_OK;
}

static lam_status prepare_job(lam_batch *batch, lam_error *error) {
  const lam_input *input = batch->input;
  LAM_TRY(shape_array(&input->schema.root, &batch->arena, &batch->array, error));
  if (batch->reader->filter)
    LAM_TRY(shape_array(&input->filter_schema.root, &batch->arena, &batch->filter_array, error));
  batch->array.length = batch->filter_array.length = batch->rows;
  LAM_TRY(LAM_NEW(&batch->arena, batch->job.columns, input->leaf_count, error));
  batch->job.column_count = input->leaf_count;
  for (int64_t i = 0; i < input->leaf_count; i++)
    LAM_TRY(prepare_column(batch, i, error));
  lam_bytes_clear(&batch->pieces);
  return LAM_OK;
}

/* The leaves of a field each tell its length. If they differed, consumers would read out of bounds.
 */
static lam_status settle_lengths(const lam_decode_column *column, lam_error *error) {
  for (const lam_step *step = column->steps; step < column->steps + column->depth; step++) {
    if (step->array)
      step->array->length = step->length;
    if (step->length != step->shared->length ||
        (step == column->steps && step->length != column->rows))
      return lam_piece_error(column->pieces, -1,
                             LAM_FAIL(error, LAM_ERROR_INVALID,
                                      "its levels disagree with those of the columns beside it"),
                             error);
    if (step->field->is_map_key && step->array && step->array->null_count > 0)
      return lam_piece_error(column->pieces, -1,
                             LAM_FAIL(error, LAM_ERROR_INVALID, "a map has a null key"), error);
  }
  return LAM_OK;
}

lam_status lam_batch_decode(void *state, int64_t index, lam_error *error) {
  (void)index;
  lam_batch *batch = state;
  lam_context *context = batch->job.context;
  LAM_TRY(lam_batch_coalesce(batch, error));
  LAM_TRY(prepare_job(batch, error));
  lam_status status = context->backend->decode(&batch->job, error);
  lam_decode_clear_pages(&batch->job);
  LAM_TRY(status);
  for (int64_t i = 0; i < batch->job.column_count; i++)
    LAM_TRY(settle_lengths(&batch->job.columns[i], error));
  LAM_TRY(lam_batch_finish(batch, error));
  if (context->backend->on_device && batch->reader->options.host_output)
    return lam_array_to_host(&batch->array, error);
  return LAM_OK;
}

bool lam_batch_met_plain_categories(const lam_batch *batch) {
  bool met = false;
  for (int64_t i = 0; i < batch->job.column_count; i++) {
    const lam_decode_column *column = &batch->job.columns[i];
    for (int64_t j = 0; j < column->piece_count; j++)
      met |= column->pieces[j].needs_entries && column->pieces[j].has_plain_values;
  }
  return met;
}

void lam_batch_free(lam_batch *batch) {
  if (!batch)
    return;
  lam_array_release(&batch->array);
  lam_array_release(&batch->filter_array);
  lam_bytes_clear(&batch->spans);
  lam_bytes_clear(&batch->pieces);
  lam_arena_clear(&batch->arena);
  free(batch);
}
