/* What a footer tells a query planner: columns, sizes, statistics and splits. */
#include "filter/zone.h"
#include "read/file.h"

#include <inttypes.h>

static lam_status check_index(int64_t index, int64_t count, const char *what, lam_error *error) {
  if (index >= 0 && index < count)
    return LAM_OK;
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the file has no %s %" PRId64, what, index);
}

static lam_status at_file(const lam_file *file, lam_status status, lam_error *error) {
  return lam_error_at(error, status, "%s", lam_source_name(&file->source));
}

static lam_status describe_leaf(lam_file *file, const lam_field *leaf, lam_column_info *info,
                                lam_error *error) {
  char *format = NULL;
  LAM_TRY(LAM_NEW(&file->arena, format, LAM_FORMAT_BYTES + leaf->arrow.zone.size, error));
  lam_arrow_type_format(&leaf->arrow, format);
  if (leaf->arrow.zone.size > 0)
    memcpy(format + strlen(format), leaf->arrow.zone.data, (size_t)leaf->arrow.zone.size);
  *info = (lam_column_info){leaf->path, format, .field_id = lam_field_id(leaf),
                            .is_repeated = leaf->levels.repetition > 0};
  return LAM_OK;
}

static lam_status index_file(lam_file *file, lam_error *error) {
  const lam_footer *footer = &file->footer;
  lam_file_index *index = NULL;
  LAM_TRY(LAM_NEW(&file->arena, index, 1, error));
  LAM_TRY(lam_schema_from_footer(footer, NULL, &file->arena, &index->schema, error));
  LAM_TRY(LAM_NEW(&file->arena, index->columns, index->schema.leaf_count, error));
  for (int64_t i = 0; i < index->schema.leaf_count; i++)
    LAM_TRY(describe_leaf(file, index->schema.leaves[i], &index->columns[i], error));
  file->index = index;
  return LAM_OK;
}

/* Most files are only read, so the schema is built when it is first asked for. */
static lam_status check_column(lam_file *file, int64_t column, lam_error *error) {
  pthread_mutex_lock(&file->lock);
  lam_status status = file->index ? LAM_OK : index_file(file, error);
  pthread_mutex_unlock(&file->lock);
  LAM_TRY(status);
  return check_index(column, file->index->schema.leaf_count, "column", error);
}

int64_t lam_file_columns(const lam_file *file) {
  return file->footer.column_count;
}

lam_status lam_file_describe_column(lam_file *file, int64_t column, lam_column_info *info,
                                    lam_error *error) {
  LAM_TRY(at_file(file, check_column(file, column, error), error));
  *info = file->index->columns[column];
  return LAM_OK;
}

static lam_status load_chunk(const lam_file *file, int64_t row_group, int64_t column,
                             lam_column_metadata *meta, lam_range *range, lam_error *error) {
  lam_arena lists = {.pool = file->arena.pool};
  lam_column_chunk chunk;
  lam_status status = lam_footer_chunk(&file->footer, row_group, column, &lists, &chunk, error);
  lam_arena_clear(&lists);
  LAM_TRY(status);
  *meta = chunk.meta_data;
  *range = lam_chunk_range(meta);
  if (!lam_source_has(&file->source, *range) || meta->total_uncompressed_size < 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "a column chunk lies outside the file");
  return LAM_OK;
}

static bool convert_bound(lam_span stored, const lam_field *leaf, lam_bound *bound) {
  if (leaf->type.order != LAM_ORDER_BYTES) {
    bound->size = leaf->type.physical == LAM_BOOLEAN ? 1 : leaf->type.arrow_width;
    return lam_bound_to_arrow(stored, leaf, bound->value.bytes);
  }
  bound->data = stored.data ? stored.data : (const uint8_t *)"";
  bound->size = stored.size;
  return true;
}

static lam_status describe_chunk(lam_file *file, int64_t row_group, int64_t column,
                                 lam_chunk_info *info, lam_error *error) {
  lam_column_metadata meta;
  lam_range range;
  LAM_TRY(check_column(file, column, error));
  LAM_TRY(check_index(row_group, file->footer.row_group_count, "row group", error));
  const lam_field *leaf = file->index->schema.leaves[column];
  LAM_TRY(load_chunk(file, row_group, leaf->column, &meta, &range, error));
  const lam_statistics *facts = &meta.statistics;
  *info = (lam_chunk_info){
      .offset = range.offset,
      .stored_bytes = range.size,
      .uncompressed_bytes = meta.total_uncompressed_size,
      .values = meta.num_values,
      .nulls = LAM_HAS(facts, LAM_STATISTICS_NULL_COUNT) ? facts->null_count : -1,
      .nans = LAM_HAS(facts, LAM_STATISTICS_NAN_COUNT) ? facts->nan_count : -1,
      .distinct = LAM_HAS(facts, LAM_STATISTICS_DISTINCT_COUNT) ? facts->distinct_count : -1,
      .has_bloom_filter = meta.bloom_filter_offset > 0};
  lam_zone zone = lam_zone_of_chunk(&file->footer, leaf, &meta);
  info->has_bounds = zone.has_bounds && convert_bound(zone.least, leaf, &info->least) &&
                     convert_bound(zone.greatest, leaf, &info->greatest);
  return LAM_OK;
}

lam_status lam_file_describe_chunk(lam_file *file, int64_t row_group, int64_t column,
                                   lam_chunk_info *info, lam_error *error) {
  return at_file(file, describe_chunk(file, row_group, column, info, error), error);
}

static lam_status describe_group(const lam_file *file, int64_t row_group, lam_row_group_info *info,
                                 lam_error *error) {
  const lam_footer *footer = &file->footer;
  LAM_TRY(check_index(row_group, footer->row_group_count, "row group", error));
  *info = (lam_row_group_info){
      .rows = {file->group_starts[row_group], footer->row_groups[row_group].num_rows},
      .offset = file->data_end};
  for (int64_t column = 0; column < footer->column_count; column++) {
    lam_column_metadata meta;
    lam_range range;
    LAM_TRY(load_chunk(file, row_group, column, &meta, &range, error));
    info->offset = lam_min(info->offset, range.offset);
    if (__builtin_add_overflow(info->stored_bytes, range.size, &info->stored_bytes) ||
        __builtin_add_overflow(info->uncompressed_bytes, meta.total_uncompressed_size,
                               &info->uncompressed_bytes))
      return LAM_FAIL(error, LAM_ERROR_INVALID, "a row group claims over 2^63 bytes");
  }
  return LAM_OK;
}

lam_status lam_file_describe_row_group(lam_file *file, int64_t row_group, lam_row_group_info *info,
                                       lam_error *error) {
  return at_file(file, describe_group(file, row_group, info, error), error);
}

/* A row group that lies before an earlier one goes with that one, so that a split is one range. */
static lam_status split(const lam_file *file, int64_t offset, int64_t size, lam_row_range *rows,
                        lam_error *error) {
  const lam_footer *footer = &file->footer;
  if (offset < 0 || size < 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a split's offset or size is negative");
  *rows = (lam_row_range){0, 0};
  for (int64_t group = 0, start = 0; group < footer->row_group_count; group++) {
    lam_column_metadata meta;
    lam_range range = {0, 0};
    if (footer->column_count > 0 && footer->row_groups[group].num_rows > 0)
      LAM_TRY(load_chunk(file, group, 0, &meta, &range, error));
    start = lam_max(start, lam_min(range.offset, file->data_end));
    if (start - offset >= size)
      break;
    *(start < offset ? &rows->first : &rows->count) += footer->row_groups[group].num_rows;
  }
  return LAM_OK;
}

lam_status lam_file_split(lam_file *file, int64_t offset, int64_t size, lam_row_range *rows,
                          lam_error *error) {
  return at_file(file, split(file, offset, size, rows, error), error);
}
