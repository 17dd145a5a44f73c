/* A chunk's metadata: gathered after encoding, given its place in the file, and written last.
 *
 * A row group's Bloom filters follow its chunks. The page indexes of all stand before the footer.
 */
#include "write/writer.h"

enum { MOST_ENCODINGS = 3 };

static lam_status describe_encodings(const lam_chunk *chunk, int32_t encoding, int64_t pages,
                                     bool version_2, lam_arena *arena, lam_column_metadata *meta,
                                     lam_error *error) {
  LAM_TRY(LAM_NEW(arena, meta->encodings.items, MOST_ENCODINGS, error));
  LAM_TRY(LAM_NEW(arena, meta->encoding_stats.items, 2, error));
  if (chunk->has_dictionary) {
    meta->encodings.items[meta->encodings.count++] = LAM_PLAIN;
    meta->encoding_stats.items[meta->encoding_stats.count++] = (lam_page_encoding_stats){
        .page_type = LAM_DICTIONARY_PAGE, .encoding = LAM_PLAIN, .count = 1};
  }
  if (encoding != LAM_RLE)
    meta->encodings.items[meta->encodings.count++] = LAM_RLE;
  meta->encodings.items[meta->encodings.count++] = encoding;
  meta->encoding_stats.items[meta->encoding_stats.count++] =
      (lam_page_encoding_stats){.page_type = version_2 ? LAM_DATA_PAGE_V2 : LAM_DATA_PAGE,
                                .encoding = encoding,
                                .count = (int32_t)pages};
  return LAM_OK;
}

static lam_status keep_bloom(const lam_chunk *chunk, lam_wave *wave, lam_span *kept,
                             lam_error *error) {
  lam_choice standard = {LAM_BIT(LAM_BLOOM_STANDARD)};
  lam_bloom_filter_header header = {0, (int32_t)chunk->bloom_bytes, standard, standard, standard};
  lam_bytes encoded = {.pool = wave->arena.pool};
  uint8_t *bytes = NULL;
  lam_status status = lam_thrift_write(&lam_bloom_filter_header_type, &header, &encoded, error);
  if (status == LAM_OK)
    status = LAM_TAKE(&wave->arena, bytes, encoded.size + chunk->bloom_bytes, error);
  if (status == LAM_OK) {
    memcpy(mempcpy(bytes, encoded.data, (size_t)encoded.size), chunk->bloom,
           (size_t)chunk->bloom_bytes);
    *kept = (lam_span){bytes, encoded.size + chunk->bloom_bytes};
  }
  lam_bytes_clear(&encoded);
  return status;
}

static lam_status locate_pages(const lam_wave_pages *pages, lam_chunk_pages range, lam_arena *arena,
                               lam_written_chunk *written, lam_error *error) {
  lam_column_metadata *meta = &written->chunk.meta_data;
  lam_offset_index *index = &written->locations;
  LAM_TRY(LAM_NEW(arena, index->page_locations.items, range.count, error));
  for (int64_t i = range.first, rows = 0; i < range.first + range.count;
       rows += pages->plans[i++].rows) {
    const lam_page_result *result = &pages->results[i];
    int32_t size = (int32_t)(result->header_size + result->stored_size);
    if (pages->plans[i].is_dictionary)
      meta->data_page_offset = size;
    else
      index->page_locations.items[index->page_locations.count++] =
          (lam_page_location){0, size, meta->total_compressed_size, rows};
    meta->total_compressed_size += size;
    meta->total_uncompressed_size += (int64_t)result->header_size + result->size;
  }
  return LAM_OK;
}

lam_status lam_describe_chunk(const lam_encode_job *job, int64_t index, const lam_wave_pages *pages,
                              lam_wave *wave, lam_written_chunk *written, lam_error *error) {
  const lam_chunk *chunk = &job->chunks[index];
  const lam_value_type *type = &chunk->data.path.type;
  lam_chunk_pages range = pages->chunks[index];
  lam_column_metadata *meta = &written->chunk.meta_data;
  *written = (lam_written_chunk){.fragments = chunk->fragment_count, .pages = range.count};
  written->chunk.present = LAM_BIT(LAM_CHUNK_META_DATA);
  *meta = (lam_column_metadata){
      .present = LAM_BIT(LAM_COLUMN_STATISTICS) | LAM_BIT(LAM_COLUMN_ENCODING_STATS) |
                 (chunk->has_dictionary ? LAM_BIT(LAM_COLUMN_DICTIONARY_PAGE_OFFSET) : 0) |
                 (lam_is_byte_array(type) ? LAM_BIT(LAM_COLUMN_SIZE_STATISTICS) : 0),
      .type = type->physical,
      .codec = job->codec,
      .num_values = chunk->data.entries,
      .size_statistics = {LAM_BIT(LAM_SIZE_STATISTICS_BYTES), chunk->data.values.text_bytes}};
  LAM_TRY(locate_pages(pages, range, &wave->arena, written, error));
  range =
      (lam_chunk_pages){range.first + chunk->has_dictionary, range.count - chunk->has_dictionary};
  LAM_TRY(describe_encodings(chunk, pages->plans[range.first].encoding, range.count, job->version_2,
                             &wave->arena, meta, error));
  if (chunk->bloom)
    LAM_TRY(keep_bloom(chunk, wave, &written->bloom, error));
  return lam_describe_values(chunk, pages, range, job->host, wave, &written->chunk, error);
}

static lam_status index_offsets(void *state, int64_t index, lam_error *error) {
  lam_group *group = state;
  lam_wave *wave = &group->waves[index];
  for (int64_t i = wave->first_column; i < wave->first_column + wave->column_count; i++) {
    lam_written_chunk *written = &group->chunks[i];
    for (int64_t page = 0; page < written->locations.page_locations.count; page++)
      written->locations.page_locations.items[page].offset +=
          written->chunk.meta_data.dictionary_page_offset;
    written->chunk.offset_index_offset = wave->offset_indexes.size;
    LAM_TRY(lam_thrift_write(&lam_offset_index_type, &written->locations, &wave->offset_indexes,
                             error));
    int64_t size = wave->offset_indexes.size - written->chunk.offset_index_offset;
    written->chunk.offset_index_length = size <= INT32_MAX ? (int32_t)size : 0;
  }
  return LAM_OK;
}

static lam_status keep_list(lam_arena *arena, void *items, int64_t size, lam_error *error) {
  const void *old = NULL;
  void *copy = NULL;
  memcpy(&old, items, sizeof old);
  LAM_TRY(lam_arena_take_zeroed(arena, size, 1, &copy, error));
  memcpy(copy, old, (size_t)size);
  memcpy(items, &copy, sizeof copy);
  return LAM_OK;
}

/* Moves what the footer needs of a wave to the writer. */
static lam_status keep_wave(lam_writer *writer, const lam_group *group, const lam_wave *wave,
                            lam_column_chunk *chunks, lam_error *error) {
  for (int64_t i = wave->first_column; i < wave->first_column + wave->column_count; i++) {
    lam_column_metadata *meta = &chunks[i].meta_data;
    chunks[i] = group->chunks[i].chunk;
    chunks[i].column_index_offset += writer->column_indexes.size;
    chunks[i].offset_index_offset += writer->offset_indexes.size;
    meta->path_in_schema.items = writer->columns[i].path_parts;
    meta->path_in_schema.count = writer->columns[i].path_count;
    LAM_TRY(keep_list(&writer->arena, &meta->encodings.items,
                      meta->encodings.count * (int64_t)sizeof(int32_t), error));
    LAM_TRY(keep_list(&writer->arena, &meta->encoding_stats.items,
                      meta->encoding_stats.count * (int64_t)sizeof(lam_page_encoding_stats),
                      error));
    LAM_TRY(lam_statistics_keep(&meta->statistics, &writer->arena, error));
    writer->columns[i].fragments += group->chunks[i].fragments;
    writer->stats.fragments = lam_max(writer->stats.fragments, writer->columns[i].fragments);
    writer->stats.pages += group->chunks[i].pages;
  }
  LAM_TRY(lam_bytes_append(&writer->column_indexes, wave->column_indexes.data,
                           wave->column_indexes.size, error));
  return lam_bytes_append(&writer->offset_indexes, wave->offset_indexes.data,
                          wave->offset_indexes.size, error);
}

static lam_row_group place_chunks(lam_writer *writer, lam_group *group) {
  lam_row_group placed = {.present = LAM_BIT(LAM_ROW_GROUP_FILE_OFFSET) |
                                     LAM_BIT(LAM_ROW_GROUP_TOTAL_COMPRESSED_SIZE),
                          .num_rows = group->rows,
                          .file_offset = writer->offset};
  for (int64_t i = 0; i < writer->column_count; i++) {
    lam_column_metadata *meta = &group->chunks[i].chunk.meta_data;
    meta->dictionary_page_offset = writer->offset;
    meta->data_page_offset += writer->offset;
    writer->offset += meta->total_compressed_size;
    placed.total_compressed_size += meta->total_compressed_size;
    placed.total_byte_size += meta->total_uncompressed_size;
  }
  for (int64_t i = 0; i < writer->column_count; i++) {
    lam_column_metadata *meta = &group->chunks[i].chunk.meta_data;
    meta->bloom_filter_offset = writer->offset;
    meta->bloom_filter_length = (int32_t)group->chunks[i].bloom.size;
    if (meta->bloom_filter_length > 0)
      meta->present |=
          LAM_BIT(LAM_COLUMN_BLOOM_FILTER_OFFSET) | LAM_BIT(LAM_COLUMN_BLOOM_FILTER_LENGTH);
    writer->offset += meta->bloom_filter_length;
  }
  return placed;
}

static lam_status list_outputs(lam_group *group, int64_t offset, lam_error *error) {
  int64_t count = 0;
  for (int64_t i = 0; i < group->wave_count; i++)
    count += group->waves[i].output_count;
  LAM_TRY(LAM_NEW(&group->arena, group->outputs, count, error));
  for (const lam_wave *wave = group->waves; wave < group->waves + group->wave_count; wave++) {
    for (int64_t i = 0; i < wave->output_count; offset += wave->outputs[i++].size)
      group->outputs[group->output_count++] =
          (lam_file_part){wave->outputs[i].data, wave->outputs[i].size, offset};
  }
  return LAM_OK;
}

lam_status lam_place_group(lam_writer *writer, lam_group *group, lam_error *error) {
  group->placed = place_chunks(writer, group);
  return list_outputs(group, group->placed.file_offset, error);
}

lam_status lam_index_group(lam_group *group, lam_error *error) {
  return lam_parallel_for(group->writer->context, group->wave_count, index_offsets, group, error);
}

lam_status lam_keep_group(lam_writer *writer, const lam_group *group, lam_error *error) {
  lam_column_chunk *chunks = NULL;

  LAM_TRY(LAM_NEW(&writer->arena, chunks, writer->column_count, error));
  for (int64_t i = 0; i < group->wave_count; i++)
    LAM_TRY(keep_wave(writer, group, &group->waves[i], chunks, error));
  writer->stats.rows += group->rows;
  writer->stats.row_groups++;
  writer->stats.bytes = writer->offset;
  LAM_TRY(lam_bytes_append(&writer->group_chunks, &chunks, sizeof(void *), error));
  return lam_bytes_append(&writer->row_groups, &group->placed, sizeof group->placed, error);
}

static lam_status encode_chunks(lam_writer *writer, lam_column_chunk *chunks, lam_row_group *group,
                                lam_bytes *scratch, lam_error *error) {
  group->columns.count = writer->column_count;
  LAM_TRY(LAM_NEW(&writer->arena, group->columns.items, writer->column_count, error));
  for (int64_t i = 0; i < writer->column_count; i++) {
    lam_column_chunk *chunk = &chunks[i];
    const char *kept = NULL;
    chunk->column_index_offset += writer->offset;
    chunk->offset_index_offset += writer->offset + writer->column_indexes.size;
    if (chunk->offset_index_length > 0)
      chunk->present |=
          LAM_BIT(LAM_CHUNK_OFFSET_INDEX_OFFSET) | LAM_BIT(LAM_CHUNK_OFFSET_INDEX_LENGTH);
    if (chunk->offset_index_length > 0 && chunk->column_index_length > 0)
      chunk->present |=
          LAM_BIT(LAM_CHUNK_COLUMN_INDEX_OFFSET) | LAM_BIT(LAM_CHUNK_COLUMN_INDEX_LENGTH);
    scratch->size = 0;
    LAM_TRY(lam_thrift_write(&lam_column_chunk_type, chunk, scratch, error));
    LAM_TRY(lam_arena_copy_text(&writer->arena, (lam_span){scratch->data, scratch->size}, &kept,
                                error));
    group->columns.items[i] = (lam_span){(const uint8_t *)kept, scratch->size};
  }
  return LAM_OK;
}

static lam_status write_tail(lam_writer *writer, lam_bytes *footer, lam_error *error) {
  lam_row_group *groups = (void *)writer->row_groups.data;
  lam_column_chunk **chunks = (void *)writer->group_chunks.data;
  for (int64_t i = 0; i < writer->stats.row_groups; i++)
    LAM_TRY(encode_chunks(writer, chunks[i], &groups[i], footer, error));
  footer->size = 0;
  LAM_TRY(lam_footer_write(&writer->schema, groups, writer->stats.row_groups, footer, error));
  const lam_bytes *parts[] = {&writer->column_indexes, &writer->offset_indexes, footer};
  for (int64_t i = 0; i < LAM_COUNT_OF(parts); writer->offset += parts[i++]->size)
    LAM_TRY(lam_writer_emit(writer, parts[i]->data, parts[i]->size, writer->offset, error));
  writer->stats.bytes = writer->offset;
  return LAM_OK;
}

lam_status lam_write_footer(lam_writer *writer, lam_error *error) {
  lam_bytes footer = {.pool = writer->context->host};
  lam_status status = write_tail(writer, &footer, error);
  lam_bytes_clear(&footer);
  return status;
}
