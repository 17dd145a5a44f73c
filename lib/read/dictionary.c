/* Columns that are returned as Arrow dictionaries.
 *
 * The entries of the dictionary pages come first and keep their order, used or not, because an
 * ordered category means its order. Values that were stored plain follow as they appear. */
#include "backend/array_ops.h"
#include "read/reader.h"

#include <inttypes.h>

typedef struct building {
  lam_batch *batch;
  lam_ops *ops;
  const lam_decode_column *column;
  const lam_field *leaf;
  lam_array seeds;
  lam_arena host;
  lam_error *error;
} building;

static lam_status decode_seeds(building *work) {
  lam_context *context = work->ops->context;
  lam_field plain = *work->leaf;
  plain.levels = (lam_levels){0};
  lam_decode_column column = {.piece_count = work->column->piece_count};
  LAM_TRY(lam_column_prepare(&plain, &plain, &work->seeds, &work->host, &column, work->error));
  LAM_TRY(LAM_NEW(&work->host, column.pieces, column.piece_count, work->error));
  for (int64_t i = 0; i < column.piece_count; i++) {
    const lam_piece *piece = &work->column->pieces[i];
    column.pieces[i] = (lam_piece){.source = piece->source,
                                   .leaf = &plain,
                                   .row_group = piece->row_group,
                                   .codec = piece->codec,
                                   .verifies_checksums = piece->verifies_checksums,
                                   .range = piece->found_dictionary,
                                   .entries = INT64_MAX,
                                   .wants_dictionary = true,
                                   .pages = {.pool = context->host}};
  }
  lam_decode_job job = {.context = context,
                        .columns = &column,
                        .column_count = 1,
                        .threads = 1,
                        .output_limit = INT64_MAX};
  lam_status status = context->backend->decode(&job, work->error);
  lam_decode_clear_pages(&job);
  work->seeds.length = column.steps->length;
  return status;
}

static lam_status list_texts(building *work, const lam_array *array, lam_rows rows,
                             lam_values *texts) {
  lam_text *listed = NULL;
  LAM_TRY(LAM_TAKE(&work->ops->scratch, listed, rows.count, work->error));
  lam_ops_map(work->ops, (lam_op){.kind = LAM_OP_LIST_TEXTS,
                                  .count = rows.count,
                                  .array = lam_array_node(work->leaf, array),
                                  .rows = rows.positions,
                                  .output = (uint8_t *)listed});
  *texts = (lam_values){(const uint8_t *)listed, rows.count, 0};
  return LAM_OK;
}

/* The slots that hold a value. Those of a required field below a null struct count as empty. */
static lam_status valid_rows(building *work, const lam_array *array, lam_rows *rows) {
  lam_op op = {.kind = LAM_OP_FILL, .count = array->length, .number = true};
  LAM_TRY(LAM_TAKE(&work->ops->scratch, op.output, op.count, work->error));
  lam_ops_map(work->ops, op);
  op.kind = LAM_OP_MARK_NULLS;
  op.number = false;
  op.array = lam_array_node(work->leaf, array);
  lam_ops_map(work->ops, op);
  return lam_ops_select(work->ops, op.output, op.count, rows, work->error);
}

static lam_status join_entries(building *work, lam_values entries, lam_array *dictionary) {
  lam_op op = {.kind = LAM_OP_TEXT_SIZES, .count = entries.count, .bytes = entries.data};
  int64_t total = 0;
  dictionary->length = entries.count;
  dictionary->part_count = LAM_PART_BYTES + 1;
  LAM_TRY(LAM_TAKE(&work->ops->scratch, op.numbers, op.count + 1, work->error));
  lam_ops_map(work->ops, op);
  LAM_TRY(lam_ops_offsets(work->ops, lam_decoded_layout(work->leaf), op.numbers, op.count,
                          &dictionary->parts[LAM_PART_VALUES], &total, work->error));
  LAM_TRY(lam_ops_create(work->ops, total, &dictionary->parts[LAM_PART_BYTES], work->error));
  op.kind = LAM_OP_JOIN_TEXTS;
  op.is_bulky = lam_is_bulky(total, op.count);
  op.output = dictionary->parts[LAM_PART_BYTES].data;
  lam_ops_map(work->ops, op);
  if (work->leaf->layout == LAM_LAYOUT_BYTE_VIEWS)
    return lam_make_views(work->ops, work->leaf, dictionary, work->error);
  return LAM_OK;
}

static lam_status place_indices(building *work, const lam_chunk *chunk, lam_rows rows,
                                lam_array *array) {
  const lam_value_type *type = &work->leaf->type;
  int bits = type->index_width * LAM_BYTE_BITS - type->index_is_signed;
  if ((uint64_t)lam_max(chunk->dictionary.count - 1, 0) > lam_low_bits(bits)) {
    /* Row groups with different categories may fit apart. */
    work->batch->job.too_large = true;
    return LAM_FAIL(work->error, LAM_ERROR_MEMORY,
                    "column \"%s\": %" PRId64 " categories do not fit its %d-bit indices",
                    work->leaf->path, chunk->dictionary.count, bits);
  }
  lam_part *indices = &array->parts[LAM_PART_VALUES];
  lam_node entries = array->holds_entries ? lam_array_node(work->leaf, array) : (lam_node){0};
  LAM_TRY(lam_ops_create(work->ops, array->length * type->index_width, indices, work->error));
  array->part_count = LAM_PART_VALUES + 1;
  array->holds_entries = false;
  rows.count = chunk->has_dictionary ? rows.count : 0;
  if (rows.count < array->length)
    lam_ops_map(work->ops,
                (lam_op){.kind = LAM_OP_FILL, .count = indices->size, .output = indices->data});
  lam_ops_map(work->ops, (lam_op){.kind = LAM_OP_PLACE_INDICES,
                                  .count = rows.count,
                                  .width = type->index_width,
                                  .rows = rows.positions,
                                  .array = entries,
                                  .bytes = chunk->indices,
                                  .output = indices->data});
  return LAM_OK;
}

static lam_status build(building *work, lam_array *array) {
  lam_ops *ops = work->ops;
  lam_rows rows = {NULL, array->length, false};
  lam_chunk chunk = {.leaf = work->leaf,
                     .data = {.path = {.type = {.physical = LAM_BYTE_ARRAY}}},
                     .dictionary_limit = INT64_MAX};
  lam_encode_job job = {.context = ops->context,
                        .host = &work->host,
                        .scratch = &ops->scratch,
                        .chunks = &chunk,
                        .chunk_count = 1};
  LAM_TRY(decode_seeds(work));
  if (array->null_count > 0 && !array->holds_entries)
    LAM_TRY(valid_rows(work, array, &rows));
  LAM_TRY(list_texts(work, &work->seeds, (lam_rows){NULL, work->seeds.length, false},
                     array->holds_entries ? &chunk.data.values : &chunk.seeds));
  if (!array->holds_entries)
    LAM_TRY(list_texts(work, array, rows, &chunk.data.values));
  LAM_TRY(ops->backend->wait_ops(ops, work->error));
  LAM_TRY(ops->backend->build_dictionaries(&job, work->error));
  LAM_TRY(LAM_NEW(&work->batch->arena, array->dictionary, 1, work->error));
  LAM_TRY(join_entries(work, chunk.dictionary, array->dictionary));
  return place_indices(work, &chunk, rows, array);
}

lam_status lam_batch_make_dictionary(lam_batch *batch, lam_ops *ops, int64_t leaf, lam_array *array,
                                     lam_error *error) {
  building work = {.batch = batch,
                   .ops = ops,
                   .column = &batch->job.columns[leaf],
                   .leaf = batch->input->leaves[leaf],
                   .host = {.pool = ops->context->host},
                   .error = error};
  lam_status status = build(&work, array);
  lam_status waited = ops->backend->wait_ops(ops, status == LAM_OK ? error : NULL);
  lam_part_release(&array->parts[LAM_PART_BYTES]);
  lam_array_release(&work.seeds);
  lam_arena_clear(&work.host);
  return status == LAM_OK ? waited : status;
}
