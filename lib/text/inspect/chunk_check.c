/* Holds a chunk's counts, statistics, page index and Bloom filter against its values. */
#include "text/inspect/chunk_check.h"
#include "rules/bloom.h"

#define FALSE_CLAIM(error, ...) LAM_FAIL((error), LAM_ERROR_INVALID, __VA_ARGS__)

static bool is_ordered(const lam_chunk_check *check) {
  return check->leaf->type.order != LAM_ORDER_NONE &&
         lam_footer_column_order(&check->file->footer, check->leaf->column) !=
             LAM_COLUMN_ORDER_UNKNOWN;
}

static lam_status load_index(lam_chunk_check *check, const lam_thrift_struct *type, lam_range range,
                             void *index, lam_error *error) {
  lam_span bytes;
  int64_t used;
  lam_status status = lam_inspected_read(check->file, range, &check->arena, &bytes, error);
  if (status == LAM_OK)
    status = lam_thrift_read(type, bytes, &check->arena, index, &used, error);
  return lam_error_at(error, status, "%s", type->name);
}

static lam_status check_boundary_order(const lam_chunk_check *check, lam_error *error) {
  const lam_column_index *index = &check->column_index;
  const lam_value_type *type = &check->leaf->type;
  int direction =
      (index->boundary_order == LAM_ASCENDING) - (index->boundary_order == LAM_DESCENDING);
  for (int64_t page = 0, last = -1; page < index->null_pages.count; page++) {
    if (index->null_pages.items[page])
      continue;
    const lam_span *bounds[] = {index->min_values.items, index->max_values.items};
    for (int side = 0; side < LAM_COUNT_OF(bounds); side++) {
      LAM_TRY(lam_check_bound_size(type, bounds[side][page], error));
      int order = last < 0 ? 0 : lam_compare_stored(type, bounds[side][last], bounds[side][page]);
      if ((direction > 0 && order > 0) || (direction < 0 && order < 0))
        return FALSE_CLAIM(error,
                           "the column index says that its bounds are sorted, but they are not");
    }
    last = page;
  }
  return LAM_OK;
}

static lam_status load_page_index(lam_chunk_check *check, lam_error *error) {
  const lam_column_chunk *chunk = &check->chunk;
  lam_column_index *index = &check->column_index;
  check->offset_index = (lam_offset_index){0};
  *index = (lam_column_index){0};
  if (LAM_HAS(chunk, LAM_CHUNK_OFFSET_INDEX_OFFSET))
    LAM_TRY(load_index(check, &lam_offset_index_type,
                       (lam_range){chunk->offset_index_offset, chunk->offset_index_length},
                       &check->offset_index, error));
  if (LAM_HAS(chunk, LAM_CHUNK_COLUMN_INDEX_OFFSET))
    LAM_TRY(load_index(check, &lam_column_index_type,
                       (lam_range){chunk->column_index_offset, chunk->column_index_length}, index,
                       error));
  check->verified.page_indexes += check->offset_index.present || index->present;
  int64_t pages = index->null_pages.count;
  if (index->min_values.count != pages || index->max_values.count != pages ||
      (LAM_HAS(index, LAM_COLUMN_INDEX_NULL_COUNTS) && index->null_counts.count != pages) ||
      (LAM_HAS(index, LAM_COLUMN_INDEX_NAN_COUNTS) && index->nan_counts.count != pages))
    return FALSE_CLAIM(error, "the lists of the column index differ in length");
  return is_ordered(check) ? check_boundary_order(check, error) : LAM_OK;
}

/* Decoding loses the stored bytes of an INT96, and the length of a decimal in a BYTE_ARRAY. */
static bool can_hash(const lam_value_type *type) {
  return type->physical != LAM_INT96 && type->physical != LAM_BOOLEAN &&
         !(type->physical == LAM_BYTE_ARRAY && type->conversion == LAM_CONVERT_BIG_ENDIAN);
}

static lam_status load_bloom_filter(lam_chunk_check *check, lam_error *error) {
  const lam_column_metadata *metadata = &check->chunk.meta_data;
  check->bloom_filter = (lam_span){0};
  if (!LAM_HAS(metadata, LAM_COLUMN_BLOOM_FILTER_OFFSET) || !can_hash(&check->leaf->type))
    return LAM_OK;
  lam_bloom_filter_header header;
  lam_bytes bytes = {.pool = check->arena.pool};
  lam_status status =
      lam_inspected_read_struct(check->file, &lam_bloom_filter_header_type,
                                metadata->bloom_filter_offset, &bytes, &header, error);
  int64_t header_size = bytes.size;
  lam_bytes_clear(&bytes);
  LAM_TRY(status);
  if (!(header.algorithm.present & header.hash.present & header.compression.present))
    return LAM_OK;
  if (header.num_bytes <= 0 || header.num_bytes % LAM_BLOOM_BLOCK_BYTES != 0 ||
      (LAM_HAS(metadata, LAM_COLUMN_BLOOM_FILTER_LENGTH) &&
       metadata->bloom_filter_length != header_size + header.num_bytes))
    return FALSE_CLAIM(error, "the Bloom filter has the wrong size");
  check->verified.bloom_filters++;
  lam_range bits = {metadata->bloom_filter_offset + header_size, header.num_bytes};
  return lam_inspected_read(check->file, bits, &check->arena, &check->bloom_filter, error);
}

static lam_status open_chunk(lam_chunk_check *check, lam_error *error) {
  lam_arena_clear(&check->arena);
  LAM_TRY(lam_footer_chunk(&check->file->footer, check->row_group, check->leaf->column,
                           &check->arena, &check->chunk, error));
  if (check->chunk.meta_data.type != check->leaf->type.physical)
    return FALSE_CLAIM(error, "the chunk's type is not the schema's");
  lam_page_walk_end(&check->walk);
  check->walk = lam_page_walk_start(check->file, &check->chunk.meta_data);
  check->data_page = -1;
  check->rows = 0;
  lam_tally_reset(&check->chunk_tally);
  LAM_TRY(load_page_index(check, error));
  return load_bloom_filter(check, error);
}

static lam_status check_page_start(lam_chunk_check *check, bool starts_row, lam_error *error) {
  const lam_page_walk *walk = &check->walk;
  if (!starts_row && (check->offset_index.present || walk->header.type == LAM_DATA_PAGE_V2))
    return FALSE_CLAIM(error,
                       "the page starts inside a row, which V2 pages and a page index forbid");
  if ((check->offset_index.present &&
       check->data_page >= check->offset_index.page_locations.count) ||
      (check->column_index.present && check->data_page >= check->column_index.null_pages.count))
    return FALSE_CLAIM(error, "the page index misses the page");
  if (!check->offset_index.present)
    return LAM_OK;
  const lam_page_location *location = &check->offset_index.page_locations.items[check->data_page];
  if (location->offset != walk->offset ||
      location->compressed_page_size != walk->next_offset - walk->offset)
    return FALSE_CLAIM(error, "the offset index gives the page the wrong place or size");
  if (location->first_row_index != check->rows)
    return FALSE_CLAIM(
        error, "the offset index starts the page at row %" PRId64 ", but it starts at %" PRId64,
        location->first_row_index, check->rows);
  return LAM_OK;
}

static lam_status check_column_index(const lam_chunk_check *check, lam_error *error) {
  const lam_column_index *index = &check->column_index;
  int64_t page = check->data_page;
  lam_statistics claims = {.present = LAM_BIT(LAM_STATISTICS_MIN_VALUE) |
                                      LAM_BIT(LAM_STATISTICS_MAX_VALUE),
                           .min_value = index->min_values.items[page],
                           .max_value = index->max_values.items[page]};
  if (index->null_pages.items[page] && check->page_tally.values > 0)
    return FALSE_CLAIM(error, "the page is marked all null, but has values");
  /* parquet-java writes a count that it does not know as -1. */
  if (index->null_counts.count > 0 && (claims.null_count = index->null_counts.items[page]) >= 0)
    claims.present |= LAM_BIT(LAM_STATISTICS_NULL_COUNT);
  if (index->nan_counts.count > 0 && (claims.nan_count = index->nan_counts.items[page]) >= 0)
    claims.present |= LAM_BIT(LAM_STATISTICS_NAN_COUNT);
  return lam_check_statistics(&claims, &check->page_tally, &check->leaf->type, is_ordered(check),
                              error);
}

static lam_status check_page_end(lam_chunk_check *check, lam_error *error) {
  const lam_page_header *header = &check->walk.header;
  const lam_data_page_header_v2 *counts = &header->data_page_header_v2;
  const lam_tally *tally = &check->page_tally;
  const lam_value_type *type = &check->leaf->type;
  if (header->type == LAM_DATA_PAGE_V2 && (!lam_tally_allows_nulls(tally, counts->num_nulls) ||
                                           counts->num_rows != check->rows - check->page_first_row))
    return FALSE_CLAIM(error, "the header's count of rows or of nulls is wrong");
  const lam_statistics *statistics = lam_page_facts_of(header).statistics;
  check->verified.statistics += statistics->present != 0;
  LAM_TRY(lam_error_at(error,
                       lam_check_statistics(statistics, tally, type, is_ordered(check), error),
                       "statistics"));
  if (check->column_index.present)
    LAM_TRY(lam_error_at(error, check_column_index(check, error), "column index"));
  return lam_tally_merge(&check->chunk_tally, tally, type, error);
}

static lam_status close_page(lam_chunk_check *check, lam_error *error) {
  return check->data_page < 0 ? LAM_OK
                              : lam_at_page(error, check_page_end(check, error), &check->walk);
}

/* Moves to the next data page that has entries. An index may list the empty ones or not. */
static lam_status open_page(lam_chunk_check *check, bool starts_row, lam_error *error) {
  lam_page_walk *walk = &check->walk;
  const lam_offset_index *index = &check->offset_index;
  while (lam_page_walk_next(walk, error)) {
    lam_page_facts facts = lam_page_facts_of(&walk->header);
    check->verified.pages++;
    check->verified.checksums += LAM_HAS(&walk->header, LAM_PAGE_CRC);
    int64_t next = check->data_page + 1;
    bool is_listed = next < index->page_locations.count &&
                     index->page_locations.items[next].offset == walk->offset;
    if (!facts.is_data || (facts.entries == 0 && !is_listed))
      continue;
    check->data_page = next;
    if (facts.entries == 0)
      continue;
    check->page_entries_left = facts.entries;
    check->page_first_row = check->rows;
    lam_tally_reset(&check->page_tally);
    return lam_at_page(error, check_page_start(check, starts_row, error), walk);
  }
  return walk->status != LAM_OK ? walk->status
                                : FALSE_CLAIM(error, "the chunk holds more values than it says");
}

static lam_status close_chunk(lam_chunk_check *check, lam_error *error) {
  const lam_column_metadata *metadata = &check->chunk.meta_data;
  if (check->page_entries_left != 0 || check->walk.entries_left != 0)
    return FALSE_CLAIM(error, "the chunk's rows do not hold the %" PRId64 " values it says",
                       metadata->num_values);
  LAM_TRY(close_page(check, error));
  if (lam_max(check->offset_index.page_locations.count, check->column_index.null_pages.count) >
      check->data_page + 1)
    return FALSE_CLAIM(error, "the page index lists more pages than there are");
  check->verified.statistics += metadata->statistics.present != 0;
  lam_status status = lam_check_statistics(&metadata->statistics, &check->chunk_tally,
                                           &check->leaf->type, is_ordered(check), error);
  return lam_error_at(error, status, "statistics");
}

static lam_status enter(lam_chunk_check *check, bool starts_row, lam_error *error) {
  const lam_footer *footer = &check->file->footer;
  if (starts_row &&
      (check->row_group < 0 || check->rows == footer->row_groups[check->row_group].num_rows)) {
    if (check->row_group >= 0)
      LAM_TRY(close_chunk(check, error));
    do
      if (++check->row_group == footer->row_group_count)
        return FALSE_CLAIM(error, "there are more rows than the footer says");
    while (footer->row_groups[check->row_group].num_rows == 0);
    LAM_TRY(open_chunk(check, error));
  }
  if (check->page_entries_left == 0) {
    LAM_TRY(close_page(check, error));
    LAM_TRY(open_page(check, starts_row, error));
  }
  check->page_entries_left--;
  check->rows += starts_row;
  return LAM_OK;
}

lam_status lam_chunk_check_enter(lam_chunk_check *check, bool starts_row, lam_error *error) {
  lam_status status = enter(check, starts_row, error);
  return status == LAM_OK ? LAM_OK : lam_at_chunk(error, status, check->row_group, check->leaf);
}

static bool is_in_filter(lam_span filter, lam_span value) {
  uint64_t hash = lam_xxh64(value.data, value.size);
  const uint8_t *block = filter.data + lam_bloom_block(hash, filter.size) * sizeof(uint32_t);
  for (int word = 0; word < LAM_BLOOM_WORDS; word++)
    if (!(lam_load32(block + word * sizeof(uint32_t)) & lam_bloom_bit(hash, word)))
      return false;
  return true;
}

lam_status lam_chunk_check_value(lam_chunk_check *check, lam_span value, lam_error *error) {
  if (check->bloom_filter.size == 0 || is_in_filter(check->bloom_filter, value))
    return lam_tally_add(&check->page_tally, &check->leaf->type, value, error);
  lam_status status =
      FALSE_CLAIM(error, "the Bloom filter lacks a value of row %" PRId64, check->rows - 1);
  return lam_at_chunk(error, status, check->row_group, check->leaf);
}

void lam_chunk_check_start(lam_chunk_check *check, const lam_inspected *file,
                           const lam_field *leaf) {
  lam_pool *pool = file->arena.pool;
  lam_tally tally = {.least.pool = pool, .greatest.pool = pool};
  *check = (lam_chunk_check){.file = file,
                             .leaf = leaf,
                             .row_group = -1,
                             .arena.pool = pool,
                             .page_tally = tally,
                             .chunk_tally = tally};
}

lam_status lam_chunk_check_finish(lam_chunk_check *check, lam_error *error) {
  return check->row_group < 0
             ? LAM_OK
             : lam_at_chunk(error, close_chunk(check, error), check->row_group, check->leaf);
}

void lam_chunk_check_clear(lam_chunk_check *check) {
  lam_page_walk_end(&check->walk);
  lam_tally_clear(&check->page_tally);
  lam_tally_clear(&check->chunk_tally);
  lam_arena_clear(&check->arena);
}
