/* Encoding one row group, in waves of columns: all at once on a GPU, and one a core on the CPU. */
#include "rules/bloom.h"
#include "write/writer.h"

enum {
  WORKING_BYTES_PER_ROW = 24, /* a dense value, an index and levels */
  WORKING_SHARE = 4,          /* of the memory limit, for a row group's columns */
  PAGES_SHARE = 24,           /* for pages on their way through the codec */
  PAGE_OVERHEAD = 256,
  FEW_CATEGORIES = 1 << 16,
  BLOOM_BITS_PER_VALUE = 11 /* about 1% false positives, before rounding up */
};
#define CPU_WAVE_BYTES (256 * LAM_KIB)
#define CPU_PAGES_BYTES (2 * LAM_MIB)
#define GPU_PAGES_BYTES (512 * LAM_MIB)
#define LARGEST_BLOOM (128 * LAM_MIB)

/* An Arrow dictionary's entries go first and in their order, which an ordered category means. A
 * large dictionary without an order is not repeated in every row group. */
static lam_status list_seeds(lam_encode_job *job, const lam_chunk *chunk, lam_chunk *seeds,
                             lam_error *error) {
  const lam_path *path = &chunk->data.path;
  lam_slice *slices = NULL;
  lam_node *nodes = NULL;
  LAM_TRY(LAM_NEW(job->host, slices, chunk->slice_count, error));
  LAM_TRY(LAM_NEW(job->host, nodes, chunk->slice_count, error));
  *seeds = (lam_chunk){.leaf = chunk->leaf, .slices = slices};
  seeds->data.path = (lam_path){.type = path->type, .most = {.valid = 1}, .depth = 1};
  seeds->data.path.type.index_width = 0;
  for (int64_t i = 0; i < chunk->slice_count; i++) {
    lam_node *node = &nodes[seeds->slice_count];
    *node = chunk->slices[i].nodes[path->depth];
    node->nullable = true;
    node->levels = seeds->data.path.most;
    bool is_wanted = path->type.dictionary_is_ordered ||
                     node->length <= lam_max(chunk->data.rows, FEW_CATEGORIES);
    if (!is_wanted || node->length == 0 || (node > nodes && lam_same_dictionary(node - 1, node)))
      continue;
    slices[seeds->slice_count++] = (lam_slice){node, 0, seeds->data.rows, node->length};
    seeds->data.rows += node->length;
  }
  return LAM_OK;
}

static bool takes_seeds(const lam_write_column *column) {
  return column->encoding == LAM_RLE_DICTIONARY && column->path.type.index_width;
}

/* The seeds are shredded as chunks of their own, in the room after the job's. */
static lam_status shred(lam_encode_job *job, const lam_write_column *columns, lam_error *error) {
  lam_encode_job with_seeds = *job;
  for (int64_t i = 0; i < job->chunk_count; i++) {
    if (takes_seeds(&columns[i]))
      LAM_TRY(list_seeds(job, &job->chunks[i], &job->chunks[with_seeds.chunk_count++], error));
  }
  LAM_TRY(job->context->backend->shred(&with_seeds, error));
  for (int64_t i = 0, next = job->chunk_count; i < job->chunk_count; i++) {
    if (takes_seeds(&columns[i]))
      job->chunks[i].seeds = job->chunks[next++].data.values;
  }
  return LAM_OK;
}

static int64_t plain_bytes(const lam_chunk *chunk, lam_values values) {
  return lam_plain_bytes(&chunk->data.path.type, values.count, values.text_bytes);
}

static lam_status choose_dictionaries(const lam_writer *writer, lam_encode_job *job,
                                      const lam_write_column *columns, lam_error *error) {
  for (int64_t i = 0; i < job->chunk_count; i++) {
    lam_chunk *chunk = &job->chunks[i];
    int64_t plain = plain_bytes(chunk, chunk->data.values);
    if (columns[i].encoding == LAM_ENCODING_BY_SIZE)
      chunk->dictionary_limit = lam_min(writer->options.dictionary_bytes, plain);
    else if (columns[i].encoding == LAM_RLE_DICTIONARY)
      chunk->dictionary_limit = lam_min(plain + plain_bytes(chunk, chunk->seeds), LAM_GIB);
  }
  LAM_TRY(job->context->backend->build_dictionaries(job, error));
  for (int64_t i = 0; i < job->chunk_count; i++) {
    lam_chunk *chunk = &job->chunks[i];
    int64_t indices =
        lam_bitmap_bytes(chunk->data.values.count * lam_index_bits(chunk->dictionary.count));
    if (columns[i].encoding == LAM_ENCODING_BY_SIZE &&
        plain_bytes(chunk, chunk->dictionary) + indices >= plain_bytes(chunk, chunk->data.values))
      chunk->has_dictionary = false;
  }
  return LAM_OK;
}

static lam_status make_bloom_filters(lam_encode_job *job, const lam_write_column *columns,
                                     lam_error *error) {
  bool any = false;
  for (int64_t i = 0; i < job->chunk_count; i++) {
    lam_chunk *chunk = &job->chunks[i];
    if (!columns[i].has_bloom)
      continue;
    int64_t wanted = lam_bitmap_bytes(lam_chunk_distinct(chunk).count * BLOOM_BITS_PER_VALUE);
    for (chunk->bloom_bytes = LAM_BLOOM_BLOCK_BYTES;
         chunk->bloom_bytes < lam_min(wanted, LARGEST_BLOOM);)
      chunk->bloom_bytes *= 2;
    LAM_TRY(LAM_NEW(job->host, chunk->bloom, chunk->bloom_bytes, error));
    any = true;
  }
  return any ? job->context->backend->fill_bloom_filters(job, error) : LAM_OK;
}

typedef struct page_work {
  lam_encode_job *job;
  lam_page_batch *batches;
} page_work;

static lam_status encode_batch(void *state, int64_t index, lam_error *error) {
  const page_work *work = state;
  LAM_TRY(lam_context_check(work->job->context, error));
  return work->job->context->backend->encode_pages(work->job, &work->batches[index], error);
}

/* Cuts the pages into batches of about `limit` bytes, and says how many. `batches` may be NULL. */
static int64_t batch_pages(const lam_wave_pages *pages, int64_t limit, lam_page_batch *batches) {
  int64_t count = 0;
  for (int64_t first = 0, end = 0; first < pages->count; first = end, count++) {
    for (int64_t bytes = 0; end < pages->count && bytes < limit; end++)
      bytes += (int64_t)pages->plans[end].capacity + PAGE_OVERHEAD;
    if (batches)
      batches[count] = (lam_page_batch){
          .plans = pages->plans + first,
          .results = pages->results + first,
          .count = end - first,
          .bounds = pages->bounds,
          .bounds_end = end < pages->count ? pages->plans[end].bounds_offset : pages->bounds_bytes};
  }
  return count;
}

static lam_status encode_pages(const lam_group *group, lam_encode_job *job,
                               const lam_wave_pages *pages, lam_wave *wave, lam_error *error) {
  lam_context *context = job->context;
  bool on_device = context->backend->on_device;
  int64_t share = group->writer->budget / PAGES_SHARE;
  int64_t limit = lam_max(lam_min(on_device ? GPU_PAGES_BYTES : CPU_PAGES_BYTES, share), 1);
  int64_t count = batch_pages(pages, limit, NULL);
  page_work work = {job, NULL};
  LAM_TRY(LAM_NEW(job->host, work.batches, count, error));
  LAM_TRY(LAM_NEW(&wave->arena, wave->outputs, count, error));
  batch_pages(pages, limit, work.batches);
  int64_t width = on_device || group->is_alone ? 1 : lam_min(context->threads, share / limit);
  lam_status status = lam_workers_loop(context->workers, count, width, encode_batch, &work, error);
  for (; wave->output_count < count; wave->output_count++)
    wave->outputs[wave->output_count] = work.batches[wave->output_count].output;
  return status;
}

static lam_status run_wave(lam_group *group, lam_wave *wave, lam_encode_job *job,
                           lam_error *error) {
  const lam_writer *writer = group->writer;
  const lam_write_column *columns = writer->columns + wave->first_column;
  lam_wave_pages pages;
  int64_t room = job->chunk_count;
  for (int64_t i = 0; i < job->chunk_count; i++)
    room += takes_seeds(&columns[i]);
  LAM_TRY(lam_context_check(job->context, error));
  LAM_TRY(LAM_NEW(job->host, job->chunks, room, error));
  LAM_TRY(lam_bind_slices(group, wave->first_column, job, error));
  LAM_TRY(shred(job, columns, error));
  LAM_TRY(lam_measure_fragments(writer, job, error));
  LAM_TRY(choose_dictionaries(writer, job, columns, error));
  LAM_TRY(make_bloom_filters(job, columns, error));
  LAM_TRY(lam_plan_pages(writer, columns, job, &pages, error));
  LAM_TRY(encode_pages(group, job, &pages, wave, error));
  for (int64_t i = 0; i < job->chunk_count; i++)
    LAM_TRY(
        lam_describe_chunk(job, i, &pages, wave, &group->chunks[wave->first_column + i], error));
  return LAM_OK;
}

static lam_status encode_wave(void *state, int64_t index, lam_error *error) {
  lam_group *group = state;
  const lam_writer *writer = group->writer;
  lam_arena host = {.pool = writer->context->host}, scratch = {.pool = writer->context->pool};
  lam_encode_job job = {.context = writer->context,
                        .host = &host,
                        .scratch = &scratch,
                        .chunk_count = group->waves[index].column_count,
                        .codec = writer->codec,
                        .level = writer->options.compression_level,
                        .version_2 = writer->options.page_version == 2};
  lam_status status = run_wave(group, &group->waves[index], &job, error);
  lam_arena_clear(&scratch);
  lam_arena_clear(&host);
  return status;
}

lam_status lam_group_encode(void *state, int64_t index, lam_error *error) {
  (void)index;
  lam_group *group = state;
  const lam_writer *writer = group->writer;
  lam_context *context = writer->context;
  int64_t columns = writer->column_count;
  int64_t column_bytes = group->rows * WORKING_BYTES_PER_ROW + group->weight / columns + LAM_KIB;
  int64_t fitting = group->is_alone ? 1 : lam_max(writer->budget / WORKING_SHARE / column_bytes, 1);
  int64_t each = context->backend->on_device
                     ? fitting
                     : lam_min(lam_divide_up(CPU_WAVE_BYTES, column_bytes), fitting);
  int64_t count = lam_divide_up(columns, each);
  LAM_TRY(LAM_NEW(&group->arena, group->chunks, columns, error));
  LAM_TRY(LAM_NEW(&group->arena, group->waves, count, error));
  for (; group->wave_count < count; group->wave_count++) {
    lam_wave *wave = &group->waves[group->wave_count];
    wave->first_column = group->wave_count * each;
    wave->column_count = lam_min(each, columns - wave->first_column);
    wave->arena.pool = wave->column_indexes.pool = wave->offset_indexes.pool = context->host;
  }
  return lam_workers_loop(context->workers, count, lam_min(fitting / each, context->threads),
                          encode_wave, group, error);
}

void lam_group_forget_output(lam_group *group) {
  for (int64_t i = 0; i < group->wave_count; i++) {
    lam_wave *wave = &group->waves[i];
    for (int64_t j = 0; j < wave->output_count; j++)
      lam_part_release(&wave->outputs[j]);
    lam_bytes_clear(&wave->column_indexes);
    lam_bytes_clear(&wave->offset_indexes);
    lam_arena_clear(&wave->arena);
  }
  group->wave_count = 0;
  lam_arena_clear(&group->arena);
}

void lam_group_release_input(lam_group *group) {
  const lam_held_rows *slices = (const void *)group->slices.data;
  for (int64_t i = 0; i < group->slices.size / (int64_t)sizeof *slices; i++)
    lam_held_release(slices[i].held);
  lam_bytes_clear(&group->slices);
}
