/* From page headers to a piece's list of checked pages, as the bytes pass. */
#include "backend/decode_job.h"
#include "rules/values.h"

#include <inttypes.h>

#define FIRST_HEADER_READ (4 * LAM_KIB)
#define LARGEST_HEADER (64 * LAM_MIB)
enum { HEADER_READ_GROWTH = 8 };

static lam_status set_encoding(const lam_piece *piece, int32_t encoding, lam_page *page,
                               lam_error *error) {
  bool is_dictionary = page->type == LAM_DICTIONARY_PAGE;
  int physical = piece->leaf->type.physical;
  if (encoding == LAM_PLAIN_DICTIONARY)
    encoding = is_dictionary ? LAM_PLAIN : LAM_RLE_DICTIONARY;
  if (is_dictionary ? encoding != LAM_PLAIN : !lam_encoding_suits(encoding, physical))
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "encoding %" PRId32 " (%s) is not supported for %s values", encoding,
                    lam_encoding_name(encoding), lam_physical_name(physical));
  page->encoding = (uint8_t)encoding;
  return LAM_OK;
}

static lam_status level_order(int32_t encoding, int most, bool *from_top, lam_error *error) {
  *from_top = encoding == LAM_BIT_PACKED;
  if (most > 0 && encoding != LAM_RLE && encoding != LAM_BIT_PACKED)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "encoding %" PRId32 " (%s) is not supported for levels", encoding,
                    lam_encoding_name(encoding));
  return LAM_OK;
}

static lam_status describe_kind(const lam_piece *piece, const lam_page_header *header,
                                lam_page *page, lam_error *error) {
  lam_levels most = piece->leaf->levels;
  if (header->type == LAM_DICTIONARY_PAGE && LAM_HAS(header, LAM_PAGE_DICTIONARY)) {
    page->entries = header->dictionary_page_header.num_values;
    return set_encoding(piece, header->dictionary_page_header.encoding, page, error);
  }
  if (header->type == LAM_DATA_PAGE && LAM_HAS(header, LAM_PAGE_DATA)) {
    const lam_data_page_header *data = &header->data_page_header;
    page->entries = data->num_values;
    page->rows = most.repetition ? -1 : page->entries;
    LAM_TRY(level_order(data->repetition_level_encoding, most.repetition,
                        &page->repetitions_from_top, error));
    LAM_TRY(level_order(data->definition_level_encoding, most.valid, &page->definitions_from_top,
                        error));
    return set_encoding(piece, data->encoding, page, error);
  }
  if (header->type != LAM_DATA_PAGE_V2 || !LAM_HAS(header, LAM_PAGE_DATA_V2))
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the page header lacks the part for its type");
  const lam_data_page_header_v2 *data = &header->data_page_header_v2;
  page->entries = data->num_values;
  /* Writers have let rows span V2 pages, and have miscounted `num_rows`. */
  page->rows = most.repetition ? -1 : page->entries;
  page->repetition_bytes = data->repetition_levels_byte_length;
  page->definition_bytes = data->definition_levels_byte_length;
  if (LAM_HAS(data, LAM_DATA_PAGE_V2_IS_COMPRESSED) && !data->is_compressed)
    page->is_compressed = false;
  return set_encoding(piece, data->encoding, page, error);
}

static lam_status check_sizes(const lam_piece *piece, lam_page *page, lam_error *error) {
  int64_t levels = (int64_t)page->repetition_bytes + page->definition_bytes;
  if (!page->is_compressed)
    page->size = page->stored_size;
  if (page->entries < 0 || page->repetition_bytes < 0 || page->definition_bytes < 0 ||
      levels > page->size || levels > page->stored_size)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the page header has impossible sizes");
  if (page->size == levels)
    page->is_compressed = false;
  const lam_value_type *type = &piece->leaf->type;
  if (page->type == LAM_DICTIONARY_PAGE && lam_plain_bytes(type, page->entries, 0) > page->size)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the page is too small for %" PRId32 " values",
                    page->entries);
  return LAM_OK;
}

static lam_status check_place(const lam_piece *piece, const lam_page *page, lam_error *error) {
  bool is_first = lam_piece_page_count(piece) == 0;
  if (page->type == LAM_DICTIONARY_PAGE && !is_first)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "a dictionary page follows another page");
  if (page->encoding == LAM_RLE_DICTIONARY &&
      (is_first || lam_piece_pages(piece)[0].type != LAM_DICTIONARY_PAGE))
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the page refers to a dictionary that is missing");
  return LAM_OK;
}

static lam_status add_page(lam_piece *piece, const lam_page_header *header, lam_page page,
                           lam_error *error) {
  page.type = (uint8_t)header->type;
  page.size = header->uncompressed_page_size;
  page.checksum = (uint32_t)header->crc;
  page.has_checksum = piece->verifies_checksums && LAM_HAS(header, LAM_PAGE_CRC);
  page.is_compressed = piece->codec != LAM_UNCOMPRESSED;
  LAM_TRY(describe_kind(piece, header, &page, error));
  LAM_TRY(check_sizes(piece, &page, error));
  if (page.type != LAM_DICTIONARY_PAGE) {
    if (page.entries == 0)
      return LAM_OK;
    piece->listed_entries += page.entries;
    piece->has_plain_values = page.encoding != LAM_RLE_DICTIONARY;
    if (piece->needs_entries && piece->has_plain_values)
      return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "the page has no dictionary indices");
  } else {
    piece->found_dictionary = lam_page_range(&page);
  }
  LAM_TRY(check_place(piece, &page, error));
  return lam_bytes_append(&piece->pages, &page, sizeof page, error);
}

/* For a header that does not end within the bytes at hand. Its spans are of no use afterwards. */
static lam_status read_header(const lam_piece *piece, lam_range rest, lam_page_header *header,
                              int64_t *used, lam_error *error) {
  lam_bytes bytes = {.pool = piece->pages.pool};
  lam_status status = LAM_OK;
  int64_t most = lam_min(rest.size, LARGEST_HEADER);
  for (int64_t wanted = FIRST_HEADER_READ;; wanted *= HEADER_READ_GROWTH) {
    lam_range range = {rest.offset, lam_min(wanted, most)};
    *used = 0;
    status = lam_bytes_reserve(&bytes, range.size, error);
    if (status == LAM_OK)
      status = lam_source_read(piece->source, range, bytes.data, error);
    if (status == LAM_OK)
      status = lam_thrift_read(&lam_page_header_type, (lam_span){bytes.data, range.size}, NULL,
                               header, used, error);
    if (*used >= 0 || range.size == most)
      break;
  }
  lam_bytes_clear(&bytes);
  return status;
}

static lam_status list_page(lam_piece *piece, lam_span bytes, int64_t end, lam_error *error) {
  lam_page_header header;
  int64_t start = piece->listed_until, used = 0;
  lam_status status = lam_thrift_read(&lam_page_header_type, bytes, NULL, &header, &used, error);
  if (used < 0)
    status = read_header(piece, (lam_range){start, end - start}, &header, &used, error);
  LAM_TRY(status);
  lam_page page = {.offset = start + used,
                   .header_size = (int32_t)used,
                   .stored_size = header.compressed_page_size};
  if (page.stored_size < 0 || page.stored_size > end - page.offset)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the page runs past the end of its column chunk");
  piece->listed_until = page.offset + page.stored_size;
  bool is_known = header.type == LAM_DATA_PAGE || header.type == LAM_DATA_PAGE_V2 ||
                  header.type == LAM_DICTIONARY_PAGE;
  return is_known ? add_page(piece, &header, page, error) : LAM_OK;
}

lam_status lam_piece_list(lam_piece *piece, lam_span bytes, int64_t offset, lam_error *error) {
  bool in_dictionary = piece->dictionary.size > 0 && offset < piece->range.offset;
  lam_range range = in_dictionary ? piece->dictionary : piece->range;
  piece->listed_until = lam_max(piece->listed_until, range.offset);
  while (piece->listed_until < offset + bytes.size && piece->listed_entries < piece->entries) {
    int64_t at = piece->listed_until - offset;
    lam_status status = list_page(piece, (lam_span){bytes.data + at, bytes.size - at},
                                  range.offset + range.size, error);
    if (status == LAM_OK && in_dictionary && piece->listed_entries > 0)
      status = LAM_FAIL(error, LAM_ERROR_INVALID, "the offset index misses a page");
    if (status != LAM_OK)
      return lam_piece_error(piece, lam_piece_page_count(piece), status, error);
  }
  return LAM_OK;
}

/* A V2 page without levels has the layout of a dictionary page. */
static void keep_dictionary_as_data(lam_piece *piece) {
  lam_page *page = lam_piece_pages(piece);
  bool found = lam_piece_page_count(piece) > 0 && page->type == LAM_DICTIONARY_PAGE;
  piece->rows = piece->page_rows = piece->listed_entries = found ? page->entries : 0;
  piece->pages.size = piece->rows ? (int64_t)sizeof *page : 0;
  if (piece->rows) {
    page->type = LAM_DATA_PAGE_V2;
    page->rows = page->entries;
  }
}

lam_status lam_piece_finish_list(lam_piece *piece, lam_error *error) {
  if (piece->wants_dictionary) {
    keep_dictionary_as_data(piece);
    return LAM_OK;
  }
  bool is_flat = piece->leaf->levels.repetition == 0;
  int64_t expected = is_flat && piece->page_rows >= 0 ? piece->page_rows : piece->entries;
  if (expected != INT64_MAX && piece->listed_entries != expected)
    return lam_piece_error(piece, -1,
                           LAM_FAIL(error, LAM_ERROR_INVALID,
                                    "the pages hold %" PRId64 " values, not %" PRId64,
                                    piece->listed_entries, expected),
                           error);
  if (piece->listed_entries < piece->page_rows)
    return lam_piece_fault(piece, -1, LAM_FAULT_ROWS, error);
  return LAM_OK;
}
