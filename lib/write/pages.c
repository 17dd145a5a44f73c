/* Choosing each chunk's fragments, and cutting pages from whole fragments. */
#include "rules/delta.h"
#include "write/writer.h"

enum {
  DEFAULT_FRAGMENT_ROWS = 5000,
  VARYING_FRAGMENTS_PER_PAGE = 4,
  MEASURING_ROUNDS = 3,
  LARGEST_PAGE = INT32_MAX - INT32_MAX / 4 /* leaves room for a codec to make it larger */
};

static int64_t level_bits(const lam_shredded *data) {
  return lam_bit_width(data->path.most.repetition) + lam_bit_width(data->path.most.valid);
}

static int64_t plain_size(const lam_shredded *data, lam_fragment part) {
  return lam_plain_bytes(&data->path.type, part.values, part.text_bytes);
}

/* Without a list, levels are too small to count. */
static int64_t fragment_size(const lam_chunk *chunk, lam_fragment part) {
  const lam_shredded *data = &chunk->data;
  int64_t levels = data->path.tail ? lam_bitmap_bytes(part.entries * level_bits(data)) : 0;
  return levels + (chunk->has_dictionary ? lam_bitmap_bytes((int64_t)part.values *
                                                            lam_index_bits(chunk->dictionary.count))
                                         : plain_size(data, part));
}

static int64_t scale_rows(int64_t rows, int64_t wanted_bytes, int64_t bytes) {
  return lam_max((int64_t)((double)rows * (double)wanted_bytes / (double)bytes), 1);
}

/* Where sizes vary, fragments are made smaller than a page, so that pages fill evenly. */
static int64_t first_fragment_rows(const lam_writer_options *options, const lam_chunk *chunk) {
  const lam_shredded *data = &chunk->data;
  lam_fragment whole = {(uint32_t)data->entries, (uint32_t)data->values.count,
                        data->values.text_bytes};
  int64_t rows = options->fragment_rows ? options->fragment_rows : DEFAULT_FRAGMENT_ROWS;
  int64_t bytes = lam_max(fragment_size(chunk, whole), 1), wanted = options->page_bytes;
  if (lam_weight_varies(&data->path) && !options->fragment_rows)
    wanted /= VARYING_FRAGMENTS_PER_PAGE;
  return lam_min(lam_min(rows, options->page_rows), scale_rows(data->rows, wanted, bytes));
}

static lam_status set_fragment_rows(lam_encode_job *job, lam_chunk *chunk, int64_t rows,
                                    lam_error *error) {
  chunk->wants_measure = rows != chunk->fragment_rows;
  if (!chunk->wants_measure)
    return LAM_OK;
  chunk->fragment_rows = rows;
  chunk->fragment_count = lam_divide_up(chunk->data.rows, rows);
  return LAM_TAKE(job->host, chunk->fragments, chunk->fragment_count, error);
}

static int64_t refined_fragment_rows(const lam_writer_options *options, const lam_chunk *chunk) {
  int64_t largest = 0;
  for (int64_t i = 0; i < chunk->fragment_count; i++)
    largest = lam_max(largest, fragment_size(chunk, chunk->fragments[i]));
  return largest > options->page_bytes
             ? scale_rows(chunk->fragment_rows, options->page_bytes, largest)
             : chunk->fragment_rows;
}

/* The average row decides first. Where large values cluster, the chunk is measured again. */
lam_status lam_measure_fragments(const lam_writer *writer, lam_encode_job *job, lam_error *error) {
  for (int round = 0; round < MEASURING_ROUNDS; round++) {
    bool any = false;
    for (lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
      if (round == 0)
        LAM_TRY(set_fragment_rows(job, chunk, first_fragment_rows(&writer->options, chunk), error));
      else if (chunk->wants_measure)
        LAM_TRY(
            set_fragment_rows(job, chunk, refined_fragment_rows(&writer->options, chunk), error));
      any |= chunk->wants_measure;
    }
    if (!any)
      break;
    LAM_TRY(job->context->backend->measure_fragments(job, error));
  }
  return LAM_OK;
}

static int64_t values_bound(const lam_chunk *chunk, int encoding, lam_fragment part) {
  int64_t plain = plain_size(&chunk->data, part);
  switch (encoding) {
  case LAM_RLE_DICTIONARY:
    return 1 + lam_runs_bound(part.values, lam_index_bits(chunk->dictionary.count));
  case LAM_RLE:
    return LAM_LENGTH_BYTES + lam_runs_bound(part.values, 1);
  case LAM_DELTA_BINARY_PACKED:
    return lam_deltas_bound(part.values, chunk->data.path.type.physical_width);
  case LAM_DELTA_LENGTH_BYTE_ARRAY:
  case LAM_DELTA_BYTE_ARRAY:
    return plain + 2 * lam_deltas_bound(part.values, sizeof(uint32_t));
  default:
    return plain;
  }
}

static int64_t levels_bound(int most, int64_t entries) {
  return most ? LAM_LENGTH_BYTES + lam_runs_bound(entries, lam_bit_width((uint64_t)most)) : 0;
}

typedef struct planning {
  const lam_writer_options *options;
  lam_wave_pages *pages; /* only counted while it has no plans */
  lam_error *error;
} planning;

static lam_status add_page(planning *work, const lam_chunk *chunk, lam_page_plan plan,
                           lam_fragment part) {
  lam_wave_pages *pages = work->pages;
  const lam_path *path = &chunk->data.path;
  if (pages->plans) {
    int64_t capacity = values_bound(chunk, plan.encoding, part) +
                       (plan.is_dictionary ? 0
                                           : levels_bound(path->most.repetition, part.entries) +
                                                 levels_bound(path->most.valid, part.entries));
    if (capacity > LARGEST_PAGE)
      return lam_chunk_fault(chunk, LAM_FAULT_TOO_LONG, work->error);
    plan.entries = part.entries;
    plan.values = part.values;
    plan.text_bytes = (uint32_t)part.text_bytes;
    plan.capacity = (uint32_t)capacity;
    plan.bounds_offset = pages->bounds_bytes;
    pages->plans[pages->count] = plan;
  }
  pages->bounds_bytes += plan.is_dictionary ? 0 : 2 * lam_bound_width(&path->type);
  pages->count++;
  return LAM_OK;
}

static lam_fragment joined(lam_fragment a, lam_fragment b) {
  return (lam_fragment){a.entries + b.entries, a.values + b.values, a.text_bytes + b.text_bytes};
}

static lam_status cut_chunk(planning *work, const lam_chunk *chunk, lam_page_plan plan) {
  lam_fragment part = {0, (uint32_t)chunk->dictionary.count, chunk->dictionary.text_bytes};
  if (chunk->has_dictionary)
    LAM_TRY(
        add_page(work, chunk, (lam_page_plan){.chunk = plan.chunk, .is_dictionary = true}, part));
  part = (lam_fragment){0};
  for (int64_t i = 0; i < chunk->fragment_count; i++) {
    int64_t rows = lam_min(chunk->fragment_rows, chunk->data.rows - i * chunk->fragment_rows);
    lam_fragment more = joined(part, chunk->fragments[i]);
    if (plan.rows > 0 && (plan.rows + rows > work->options->page_rows ||
                          fragment_size(chunk, more) > work->options->page_bytes)) {
      LAM_TRY(add_page(work, chunk, plan, part));
      plan.first_entry += part.entries;
      plan.first_value += part.values;
      plan.rows = 0;
      more = chunk->fragments[i];
    }
    part = more;
    plan.rows += (uint32_t)rows;
  }
  return add_page(work, chunk, plan, part);
}

static lam_status cut_chunks(planning *work, const lam_write_column *columns,
                             const lam_encode_job *job) {
  lam_wave_pages *pages = work->pages;
  pages->count = pages->bounds_bytes = 0;
  for (int32_t i = 0; i < job->chunk_count; i++) {
    uint8_t encoding = columns[i].encoding;
    if (encoding == LAM_ENCODING_BY_SIZE || encoding == LAM_RLE_DICTIONARY)
      encoding = job->chunks[i].has_dictionary ? LAM_RLE_DICTIONARY : LAM_PLAIN;
    pages->chunks[i].first = pages->count;
    LAM_TRY(cut_chunk(work, &job->chunks[i], (lam_page_plan){.chunk = i, .encoding = encoding}));
    pages->chunks[i].count = pages->count - pages->chunks[i].first;
  }
  return LAM_OK;
}

lam_status lam_plan_pages(const lam_writer *writer, const lam_write_column *columns,
                          const lam_encode_job *job, lam_wave_pages *pages, lam_error *error) {
  planning work = {&writer->options, pages, error};
  *pages = (lam_wave_pages){0};
  LAM_TRY(LAM_NEW(job->host, pages->chunks, job->chunk_count, error));
  LAM_TRY(cut_chunks(&work, columns, job));
  LAM_TRY(LAM_TAKE(job->host, pages->plans, pages->count, error));
  LAM_TRY(LAM_NEW(job->host, pages->results, pages->count, error));
  LAM_TRY(LAM_TAKE(job->host, pages->bounds, pages->bounds_bytes, error));
  return cut_chunks(&work, columns, job);
}
