/* Fetches the parts of a file that describe it. */
#include "text/inspect/file.h"

lam_status lam_inspected_read(const lam_inspected *file, lam_range range, lam_arena *arena,
                              lam_span *bytes, lam_error *error) {
  uint8_t *data;
  LAM_TRY(LAM_TAKE(arena, data, lam_source_has(file->source, range) ? range.size + 1 : 1, error));
  *bytes = (lam_span){data, range.size};
  return lam_source_read(file->source, range, data, error);
}

lam_status lam_inspected_open(lam_context *context, const lam_source *source, lam_inspected *file,
                              lam_error *error) {
  *file = (lam_inspected){.source = source, .arena.pool = context->host};
  int64_t size = lam_min(source->size, LAM_TRAILER_BYTES);
  lam_span trailer;
  LAM_TRY(lam_inspected_read(file, (lam_range){source->size - size, size}, &file->arena, &trailer,
                             error));
  LAM_TRY(lam_footer_size(trailer, source->size, &size, error));
  lam_range range = {source->size - LAM_TRAILER_BYTES - size, size};
  return lam_inspected_read(file, range, &file->arena, &file->footer_bytes, error);
}

lam_status lam_inspected_parse(lam_inspected *file, const lam_reader_options *options,
                               lam_error *error) {
  LAM_TRY(lam_footer_parse(file->footer_bytes, &file->arena, &file->footer, error));
  return lam_schema_from_footer(&file->footer, options, &file->arena, &file->schema, error);
}

lam_status lam_inspected_read_struct(const lam_inspected *file, const lam_thrift_struct *type,
                                     int64_t offset, lam_bytes *bytes, void *value,
                                     lam_error *error) {
  enum { FIRST_READ = 256, GROWTH = 16 };
  if (offset < 0 || offset >= file->source->size)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "a %s at offset %" PRId64 " lies outside the file",
                    type->name, offset);
  for (int64_t wanted = FIRST_READ;; wanted *= GROWTH) {
    lam_range range = {offset, lam_min(wanted, file->source->size - offset)};
    bytes->size = 0;
    LAM_TRY(lam_bytes_reserve(bytes, range.size, error));
    LAM_TRY(lam_source_read(file->source, range, bytes->data, error));
    int64_t used;
    lam_status status =
        lam_thrift_read(type, (lam_span){bytes->data, range.size}, NULL, value, &used, error);
    bytes->size = lam_max(used, 0);
    if (used >= 0 || range.size < wanted)
      return status;
  }
}

lam_page_walk lam_page_walk_start(const lam_inspected *file, const lam_column_metadata *chunk) {
  /* Some writers give an absent dictionary, or the data of an empty chunk, the offset 0. */
  int64_t start = chunk->data_page_offset;
  if (chunk->dictionary_page_offset > 0 && (chunk->dictionary_page_offset < start || start == 0))
    start = chunk->dictionary_page_offset;
  return (lam_page_walk){.file = file,
                         .next_offset = start,
                         .entries_left = chunk->num_values,
                         .index = -1,
                         .bytes.pool = file->arena.pool};
}

static lam_status step(lam_page_walk *walk, lam_error *error) {
  LAM_TRY(lam_inspected_read_struct(walk->file, &lam_page_header_type, walk->offset, &walk->bytes,
                                    &walk->header, error));
  lam_range body = {walk->offset + walk->bytes.size, walk->header.compressed_page_size};
  lam_page_facts facts = lam_page_facts_of(&walk->header);
  if (!lam_source_has(walk->file->source, body) || facts.entries < 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the page header has impossible sizes");
  walk->index -= walk->index == 0 && walk->header.type == LAM_DICTIONARY_PAGE;
  walk->next_offset = body.offset + body.size;
  walk->entries_left -= facts.is_data ? facts.entries : 0;
  return LAM_OK;
}

bool lam_page_walk_next(lam_page_walk *walk, lam_error *error) {
  if (walk->status != LAM_OK || walk->entries_left <= 0)
    return false;
  walk->index++;
  walk->offset = walk->next_offset;
  walk->status = lam_at_page(error, step(walk, error), walk);
  return walk->status == LAM_OK;
}

lam_status lam_page_walk_end(lam_page_walk *walk) {
  lam_bytes_clear(&walk->bytes);
  return walk->status;
}

lam_page_facts lam_page_facts_of(const lam_page_header *header) {
  const lam_data_page_header *first = &header->data_page_header;
  const lam_data_page_header_v2 *second = &header->data_page_header_v2;
  const lam_dictionary_page_header *dictionary = &header->dictionary_page_header;
  if (header->type == LAM_DATA_PAGE)
    return (lam_page_facts){true, first->num_values, first->encoding, &first->statistics};
  if (header->type == LAM_DATA_PAGE_V2)
    return (lam_page_facts){true, second->num_values, second->encoding, &second->statistics};
  return (lam_page_facts){false, dictionary->num_values, dictionary->encoding, &first->statistics};
}

lam_status lam_at_page(lam_error *error, lam_status status, const lam_page_walk *walk) {
  if (walk->index < 0)
    return lam_error_at(error, status, "dictionary page");
  return lam_error_at(error, status, "page %" PRId64, walk->index);
}

lam_status lam_at_chunk(lam_error *error, lam_status status, int64_t row_group,
                        const lam_field *leaf) {
  return lam_error_at(error, status, "row group %" PRId64 ", column \"%s\"", row_group, leaf->path);
}
