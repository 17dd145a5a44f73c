/* The steps of encoding that run on the host for both back ends, and its errors. */
#include "backend/encode_job.h"
#include "backend/decode_job.h"

#include <string.h>

enum { LARGEST_PAGE_HEADER = 128 };

static lam_page_header header_of(const lam_encode_job *job, const lam_page_plan *plan,
                                 const lam_page_result *result) {
  lam_page_header header = {.present = LAM_BIT(LAM_PAGE_CRC),
                            .uncompressed_page_size = (int32_t)result->size,
                            .compressed_page_size = (int32_t)result->stored_size,
                            .crc = (int32_t)result->checksum};
  if (plan->is_dictionary) {
    header.type = LAM_DICTIONARY_PAGE;
    header.present |= LAM_BIT(LAM_PAGE_DICTIONARY);
    header.dictionary_page_header.num_values = (int32_t)plan->values;
  } else if (job->version_2) {
    lam_data_page_header_v2 *data = &header.data_page_header_v2;
    header.type = LAM_DATA_PAGE_V2;
    header.present |= LAM_BIT(LAM_PAGE_DATA_V2);
    data->present = LAM_BIT(LAM_DATA_PAGE_V2_IS_COMPRESSED);
    data->num_values = (int32_t)plan->entries;
    data->num_nulls = (int32_t)(plan->entries - plan->values);
    data->num_rows = (int32_t)plan->rows;
    data->encoding = plan->encoding;
    data->definition_levels_byte_length = (int32_t)result->definition_bytes;
    data->repetition_levels_byte_length = (int32_t)result->repetition_bytes;
    data->is_compressed = job->codec != LAM_UNCOMPRESSED;
  } else {
    lam_data_page_header *data = &header.data_page_header;
    header.type = LAM_DATA_PAGE;
    header.present |= LAM_BIT(LAM_PAGE_DATA);
    data->num_values = (int32_t)plan->entries;
    data->encoding = plan->encoding;
    data->definition_level_encoding = data->repetition_level_encoding = LAM_RLE;
  }
  return header;
}

lam_status lam_page_write_header(const lam_encode_job *job, const lam_page_plan *plan,
                                 lam_page_result *result, lam_bytes *bytes, lam_error *error) {
  if (result->stored_size > INT32_MAX - LARGEST_PAGE_HEADER)
    return lam_chunk_fault(&job->chunks[plan->chunk], LAM_FAULT_TOO_LONG, error);
  lam_page_header header = header_of(job, plan, result);
  int64_t start = bytes->size;
  LAM_TRY(lam_thrift_write(&lam_page_header_type, &header, bytes, error));
  result->header_size = (uint32_t)(bytes->size - start);
  return LAM_OK;
}

/* The page is compressed straight into its place, behind room for the header that it most likely
 * gets. The true one is spelled after the page, and moved. */
lam_status lam_page_seal(const lam_encode_job *job, const lam_page_plan *plan,
                         const uint8_t *encoded, lam_codec_state *codec, lam_page_result *result,
                         lam_bytes *bytes, lam_error *error) {
  bool is_plain = job->codec == LAM_UNCOMPRESSED;
  int64_t plain = is_plain         ? result->size
                  : job->version_2 ? result->repetition_bytes + result->definition_bytes
                                   : 0;
  lam_span body = {encoded + plain, result->size - plain};
  int64_t start = bytes->size, size = 0;
  LAM_TRY(lam_bytes_reserve(bytes,
                            2 * (int64_t)LARGEST_PAGE_HEADER + plain +
                                (is_plain ? 0 : lam_codec_bound(job->codec, body.size)),
                            error));
  result->stored_size = result->size;
  result->checksum = INT32_MAX;
  LAM_TRY(lam_page_write_header(job, plan, result, bytes, error));
  uint8_t *stored = memcpy(bytes->data + bytes->size, encoded, (size_t)plain);
  if (!is_plain)
    LAM_TRY(lam_codec_compress(codec, job->codec, job->level, body, stored + plain, &size, error));
  result->stored_size = (uint32_t)(plain + size);
  result->checksum = lam_crc32((lam_span){stored, result->stored_size});
  int64_t guessed = result->header_size;
  uint8_t header[LARGEST_PAGE_HEADER];
  bytes->size += result->stored_size;
  LAM_TRY(lam_page_write_header(job, plan, result, bytes, error));
  memcpy(header, bytes->data + bytes->size - result->header_size, result->header_size);
  uint8_t *page = bytes->data + start;
  if (result->header_size != guessed)
    memmove(page + result->header_size, page + guessed, result->stored_size);
  memcpy(page, header, result->header_size);
  bytes->size = start + result->header_size + result->stored_size;
  return LAM_OK;
}

lam_status lam_chunk_fault(const lam_chunk *chunk, lam_fault_kind fault, lam_error *error) {
  if (fault == LAM_FAULT_NONE)
    return LAM_OK;
  return LAM_FAIL(error, LAM_ERROR_INVALID, "column \"%s\": %s", chunk->leaf->path,
                  lam_fault_text(fault));
}

static bool is_dense(const lam_chunk *chunk) {
  bool dense = chunk->data.path.tail == 0;
  for (int64_t i = 0; i < chunk->slice_count && dense; i++)
    dense = lam_tail_is_dense(&chunk->data.path, chunk->slices[i].nodes);
  return dense;
}

static const uint8_t *values_in_place(const lam_chunk *chunk) {
  const lam_path *path = &chunk->data.path;
  if (chunk->slice_count != 1 || path->type.layout != LAM_LAYOUT_FIXED ||
      path->type.conversion != LAM_CONVERT_NONE || !is_dense(chunk))
    return NULL;
  const lam_slice *slice = chunk->slices;
  int64_t width = path->type.physical_width;
  const uint8_t *values = slice->nodes[path->depth - 1].values +
                          (slice->first_index + lam_tail_offset(path, slice->nodes)) * width;
  return (uintptr_t)values % (uintptr_t)lam_min(width & -width, LAM_WORD) == 0 ? values : NULL;
}

lam_status lam_chunk_make_room(lam_encode_job *job, lam_chunk *chunk, uint8_t **values,
                               lam_error *error) {
  lam_shredded *data = &chunk->data;
  if (data->path.tail == 0)
    data->entries = data->rows;
  if (data->entries > INT32_MAX)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "column \"%s\": a row group has 2^31 values or more; lower --row-group-rows",
                    chunk->leaf->path);
  *values = NULL;
  data->values = (lam_values){values_in_place(chunk), data->entries, 0};
  if (data->values.data)
    return LAM_OK;
  if (data->path.tail > 0) {
    LAM_TRY(LAM_TAKE(job->scratch, data->repetitions, data->entries, error));
    LAM_TRY(LAM_TAKE(job->scratch, data->row_entries, data->rows, error));
  }
  if (!is_dense(chunk))
    LAM_TRY(LAM_TAKE(job->scratch, data->definitions, data->entries, error));
  LAM_TRY(lam_arena_take(job->scratch, data->entries, lam_dense_width(&data->path.type), values,
                         error));
  data->values = (lam_values){*values, 0, 0};
  return LAM_OK;
}

int64_t lam_chunk_most_keys(const lam_chunk *chunk) {
  int64_t smallest = lam_max(lam_plain_bytes(&chunk->data.path.type, 1, 0), 1);
  return lam_min(chunk->seeds.count + chunk->data.values.count, chunk->dictionary_limit / smallest);
}
