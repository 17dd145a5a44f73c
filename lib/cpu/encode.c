/* Encoding pages on a core: each stays in cache from its values to its checksum. */
#include "cpu/pack.h"
#include "cpu/unpack.h"

enum { SHORT_TEXT = 64, CODEC_SLACK = 5 /* no codec's bound adds more than this part */ };

typedef struct page_writer {
  const lam_encode_job *job;
  const lam_chunk *chunk;
  const lam_page_plan *plan;
  lam_values values;
  lam_buffer *page, *numbers;
  lam_codec_state codec;
  lam_error *error;
} page_writer;

static uint8_t *end_runs(uint8_t *start, uint8_t *end) {
  lam_store(start, (uint64_t)(end - start - LAM_LENGTH_BYTES), LAM_LENGTH_BYTES);
  return end;
}

static uint8_t *write_levels(const page_writer *work, const uint8_t *levels, int most,
                             uint8_t *output) {
  const lam_page_plan *plan = work->plan;
  int width = lam_bit_width((uint64_t)most);
  if (most == 0 || plan->is_dictionary)
    return output;
  uint8_t *runs = output + (work->job->version_2 ? 0 : LAM_LENGTH_BYTES);
  uint8_t *end = levels ? lam_pack_levels(levels + plan->first_entry, plan->entries, width, runs)
                        : lam_write_repeated_run(runs, plan->entries, (uint32_t)most, width);
  return work->job->version_2 ? end : end_runs(output, end);
}

/* A short text is copied with one move where the texts that follow it show that those bytes exist.
 */
LAM_VECTORISED static uint8_t *write_texts(lam_values values, uint8_t *output) {
  const lam_text *texts = (const void *)values.data;
  for (int64_t first = 0, end = 0; first < values.count; first = end) {
    const uint8_t *limit = texts[first].data;
    for (; end < values.count && end - first < LAM_BLOCK && texts[end].data == limit; end++)
      limit = limit ? limit + texts[end].size : NULL;
    for (int64_t i = first; i < end; i++) {
      lam_text text = texts[i];
      lam_store(output, text.size, LAM_LENGTH_BYTES);
      output += LAM_LENGTH_BYTES;
      if (text.size <= SHORT_TEXT && (uintptr_t)limit - (uintptr_t)text.data >= SHORT_TEXT)
        memcpy(output, text.data, SHORT_TEXT);
      else if (text.size > 0)
        memcpy(output, text.data, text.size);
      output += text.size;
    }
  }
  return output;
}

static uint8_t *write_plain(const lam_value_type *type, lam_values values, uint8_t *output) {
  int64_t size = lam_plain_bytes(type, values.count, 0);
  if (lam_is_byte_array(type))
    return write_texts(values, output);
  if (type->physical == LAM_BOOLEAN)
    lam_flags_to_bits(values.data, values.count, output, 0);
  else if (size > 0)
    memcpy(output, values.data, (size_t)size);
  return output + size;
}

LAM_SPECIALISED void split_of(const uint8_t *restrict values, int64_t count, int width,
                              uint8_t *restrict output) {
  for (int byte = 0; byte < width; byte++) {
    for (int64_t i = 0; i < count; i++)
      output[byte * count + i] = values[i * width + byte];
  }
}

LAM_VECTORISED static uint8_t *write_streams(lam_values values, int width, uint8_t *output) {
  if (width == sizeof(uint32_t))
    split_of(values.data, values.count, sizeof(uint32_t), output);
  else if (width == sizeof(uint64_t))
    split_of(values.data, values.count, sizeof(uint64_t), output);
  else
    split_of(values.data, values.count, width, output);
  return output + values.count * width;
}

/* `sizes` has room for a number for each value. */
static uint8_t *write_delta_texts(const lam_value_type *type, lam_values values,
                                  bool shares_prefixes, uint32_t *sizes, uint8_t *output) {
  uint32_t count = (uint32_t)values.count;
  for (uint32_t i = 0; i < count; i++)
    sizes[i] = shares_prefixes ? lam_shared_prefix(type, values.data, i) : 0;
  if (shares_prefixes)
    output = lam_pack_deltas((const uint8_t *)sizes, count, sizeof *sizes, output);
  for (uint32_t i = 0; i < count; i++)
    sizes[i] = lam_value_text(type, values.data, i).size - sizes[i];
  output = lam_pack_deltas((const uint8_t *)sizes, count, sizeof *sizes, output);
  for (uint32_t i = 0; i < count; i++) {
    lam_text text = lam_value_text(type, values.data, i);
    if (sizes[i] > 0)
      output = mempcpy(output, text.data + text.size - sizes[i], sizes[i]);
  }
  return output;
}

static uint8_t *write_values(const page_writer *work, uint8_t *output) {
  const lam_value_type *type = &work->chunk->data.path.type;
  const lam_page_plan *plan = work->plan;
  switch (plan->encoding) {
  case LAM_RLE_DICTIONARY:
    *output = (uint8_t)lam_index_bits(work->chunk->dictionary.count);
    return lam_pack_indices(work->chunk->indices + plan->first_value, plan->values, *output,
                            output + 1);
  case LAM_RLE:
    return end_runs(output,
                    lam_pack_levels(work->values.data, plan->values, 1, output + LAM_LENGTH_BYTES));
  case LAM_DELTA_BINARY_PACKED:
    return lam_pack_deltas(work->values.data, plan->values, type->physical_width, output);
  case LAM_DELTA_LENGTH_BYTE_ARRAY:
  case LAM_DELTA_BYTE_ARRAY:
    return write_delta_texts(type, work->values, plan->encoding == LAM_DELTA_BYTE_ARRAY,
                             (void *)work->numbers->data, output);
  case LAM_BYTE_STREAM_SPLIT:
    return write_streams(work->values, type->physical_width, output);
  default:
    return write_plain(type, work->values, output);
  }
}

static lam_status write_page(page_writer *work, lam_page_result *result, uint8_t *bounds,
                             lam_bytes *output) {
  const lam_page_plan *plan = work->plan;
  const lam_chunk *chunk = work->chunk = &work->job->chunks[plan->chunk];
  const lam_shredded *data = &chunk->data;
  LAM_TRY(lam_context_check(work->job->context, work->error));
  LAM_TRY(lam_buffer_reserve(output->pool, &work->page, plan->capacity, 0, work->error));
  LAM_TRY(lam_buffer_reserve(output->pool, &work->numbers, plan->values * (int64_t)sizeof(uint32_t),
                             0, work->error));
  work->values = lam_page_values_of(data, chunk->dictionary, plan);
  uint8_t *start = work->page->data;
  uint8_t *definitions = write_levels(work, data->repetitions, data->path.most.repetition, start);
  uint8_t *values = write_levels(work, data->definitions, data->path.most.valid, definitions);
  result->repetition_bytes = (uint32_t)(definitions - start);
  result->definition_bytes = (uint32_t)(values - definitions);
  result->size = (uint32_t)(write_values(work, values) - start);
  bool has_few = chunk->has_dictionary && chunk->dictionary.count <= plan->values / 2;
  if (!plan->is_dictionary)
    lam_summarise_page(chunk, plan, has_few ? work->numbers->data : NULL, &result->summary,
                       bounds + plan->bounds_offset);
  return lam_page_seal(work->job, plan, start, &work->codec, result, output, work->error);
}

lam_status lam_cpu_encode_pages(lam_encode_job *job, lam_page_batch *pages, lam_error *error) {
  page_writer work = {.job = job, .error = error};
  lam_bytes output = {.pool = job->context->host};
  int64_t expected = 0;
  for (int64_t i = 0; i < pages->count; i++)
    expected += (int64_t)pages->plans[i].capacity + LAM_PADDING;
  lam_status status =
      lam_bytes_reserve(&output, expected + expected / CODEC_SLACK + LAM_KIB, error);
  for (int64_t i = 0; i < pages->count && status == LAM_OK; i++) {
    work.plan = &pages->plans[i];
    status = write_page(&work, &pages->results[i], pages->bounds, &output);
  }
  pages->output = (lam_part){output.buffer, output.data, output.size};
  lam_buffer_release(work.page);
  lam_buffer_release(work.numbers);
  lam_codec_state_clear(&work.codec);
  return status;
}
