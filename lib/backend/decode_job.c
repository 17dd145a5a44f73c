/* The steps of decoding that run on the host for both back ends, and its errors. */
#include "backend/decode_job.h"
#include "rules/path.h"

#include <inttypes.h>

const char *lam_fault_text(lam_fault_kind fault) {
  static const char *const texts[] = {
      [LAM_FAULT_NONE] = "no fault",
      [LAM_FAULT_CHECKSUM] = "the checksum is wrong; --skip-checksums reads the page anyway",
      [LAM_FAULT_COMPRESSION] = "the compressed bytes are damaged, or not of the stated size",
      [LAM_FAULT_LEVELS] = "the repetition or definition levels are damaged",
      [LAM_FAULT_VALUES] = "the values are damaged, or fewer than stated",
      [LAM_FAULT_INDEX] = "an index lies outside the dictionary",
      [LAM_FAULT_ROWS] = "the pages do not hold the stated number of rows",
      [LAM_FAULT_RANGE] = "a value does not fit the column's type",
      [LAM_FAULT_INT96] = "an INT96 timestamp does not fit 64 bits; --int96-unit us or ms reads it",
      [LAM_FAULT_UTF8] = "a string is not UTF-8; --binary reads the column as bytes",
      [LAM_FAULT_NULL] = "there is a null in a field that is not nullable",
      [LAM_FAULT_PARTIAL_DAY] = "a date64 value is not a whole day; cast the column to a timestamp",
      [LAM_FAULT_TOO_LONG] = "a row is too large for a page, which holds 1.5 GiB"};
  return texts[fault];
}

lam_status lam_piece_error(const lam_piece *piece, int64_t page, lam_status status,
                           lam_error *error) {
  const char *file = lam_source_name(piece->source);
#define PLACE "%s: row group %" PRId64 ", column \"%s\""
  if (page < 0)
    return lam_error_at(error, status, PLACE, file, piece->row_group, piece->leaf->path);
  /* Not sooner: while a piece is fetched, another thread may be growing its list of pages. */
  bool has_dictionary =
      lam_piece_page_count(piece) > 0 && lam_piece_pages(piece)->type == LAM_DICTIONARY_PAGE;
  if (page == 0 && has_dictionary)
    return lam_error_at(error, status, PLACE ", dictionary page", file, piece->row_group,
                        piece->leaf->path);
  return lam_error_at(error, status, PLACE ", page %" PRId64, file, piece->row_group,
                      piece->leaf->path, piece->first_page + page - has_dictionary);
}

lam_status lam_piece_fault(const lam_piece *piece, int64_t page, lam_fault_kind fault,
                           lam_error *error) {
  if (fault == LAM_FAULT_NONE)
    return LAM_OK;
  return lam_piece_error(piece, page,
                         LAM_FAIL(error, LAM_ERROR_INVALID, "%s", lam_fault_text(fault)), error);
}

static lam_status load_range(const lam_context *context, lam_piece *piece, lam_range range,
                             uint8_t *room, const uint8_t **bytes, lam_error *error) {
  int64_t step = lam_source_is_costly(piece->source) ? range.size : LAM_IO_STEP_BYTES;
  for (int64_t done = 0; room && done < range.size; done += step) {
    lam_range next = {range.offset + done, lam_min(range.size - done, step)};
    LAM_TRY(lam_context_check(context, error));
    LAM_TRY(lam_piece_error(piece, -1, lam_source_read(piece->source, next, room + done, error),
                            error));
  }
  *bytes = room ? room : (const uint8_t *)piece->source->memory + range.offset;
  return range.size ? lam_piece_list(piece, (lam_span){*bytes, range.size}, range.offset, error)
                    : LAM_OK;
}

lam_status lam_piece_load(lam_context *context, lam_piece *piece, lam_loaded_piece *loaded,
                          lam_error *error) {
  lam_range padded = {piece->range.offset, piece->range.size + LAM_PADDING};
  uint8_t *room = NULL;
  if (!piece->source->memory || !lam_source_has(piece->source, padded)) {
    LAM_TRY(lam_buffer_reserve(context->host, &loaded->buffer,
                               piece->dictionary.size + piece->range.size, 0, error));
    room = loaded->buffer->data;
  }
  LAM_TRY(load_range(context, piece, piece->dictionary, room, &loaded->dictionary, error));
  LAM_TRY(load_range(context, piece, piece->range, room ? room + piece->dictionary.size : NULL,
                     &loaded->range, error));
  return lam_piece_finish_list(piece, error);
}

lam_fault_kind lam_page_unpack(const lam_piece *piece, const lam_page *page, const uint8_t *stored,
                               lam_codec_state *codec, uint8_t *body) {
  if (page->has_checksum && lam_crc32((lam_span){stored, page->stored_size}) != page->checksum)
    return LAM_FAULT_CHECKSUM;
  int32_t levels = lam_page_level_bytes(page);
  lam_span input = {stored + levels, page->stored_size - levels};
  if (page->is_compressed &&
      lam_codec_decompress(codec, piece->codec, input, body, page->size - levels, NULL) != LAM_OK)
    return LAM_FAULT_COMPRESSION;
  return LAM_FAULT_NONE;
}

lam_status lam_decode_claim(lam_decode_job *job, int64_t bytes, lam_error *error) {
  if (__atomic_add_fetch(&job->output_bytes, bytes, __ATOMIC_RELAXED) <= job->output_limit &&
      !__atomic_load_n(&job->is_unwanted, __ATOMIC_RELAXED))
    return LAM_OK;
  __atomic_store_n(&job->too_large, true, __ATOMIC_RELAXED);
  return LAM_FAIL(error, LAM_ERROR_MEMORY, "the batch is over its share of memory");
}

void lam_decode_clear_pages(lam_decode_job *job) {
  for (int64_t i = 0; i < job->column_count; i++) {
    for (int64_t j = 0; j < job->columns[i].piece_count; j++)
      lam_bytes_clear(&job->columns[i].pieces[j].pages);
  }
}

void lam_decode_give_up(lam_decode_job *job) {
  __atomic_store_n(&job->is_unwanted, true, __ATOMIC_RELAXED);
}

lam_status lam_decode_check_offset(lam_decode_job *job, int layout, int64_t end, lam_error *error) {
  if (end <= INT32_MAX || lam_has_large_offsets(layout))
    return LAM_OK;
  __atomic_store_n(&job->too_large, true, __ATOMIC_RELAXED);
  return LAM_FAIL(error, LAM_ERROR_MEMORY, "a row is too large for Arrow's 32-bit offsets");
}
