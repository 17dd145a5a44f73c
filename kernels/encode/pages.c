/* Encoding a batch of pages on the GPU: encode, compress, checksum, and gather behind headers that
 * the host writes. Codecs without kernels run on host threads. */
#include "encode/page_tables.h"

enum { VECTOR = 16, LEAST_THREADS = 32, MOST_THREADS = 512, BYTES_PER_THREAD = 128 };
#define HOST_TASK_BYTES (256 * LAM_KIB)

typedef struct encoding {
  lam_session session;
  lam_encode_job *job;
  lam_page_batch *pages;
  lam_page_tables tables;
  lam_codec_item *items;
  uint8_t *encoded;
  int64_t encoded_bytes;
  bool compresses;
} encoding;

static int64_t compressed_room(const encoding *work, int64_t page) {
  int64_t capacity = work->pages->plans[page].capacity;
  return work->compresses ? lam_round_up(lam_gpu_compress_bound(work->job->codec, capacity), VECTOR)
                          : 0;
}

static lam_status make_room(encoding *work) {
  lam_session *session = &work->session;
  const lam_page_batch *pages = work->pages;
  int64_t compressed_bytes = 0, values = 0;
  uint8_t *compressed = NULL;
  for (int64_t i = 0; i < pages->count; i++) {
    work->encoded_bytes += lam_round_up(pages->plans[i].capacity, VECTOR);
    compressed_bytes += compressed_room(work, i);
    values += pages->plans[i].values;
  }
  LAM_TRY(LAM_TAKE(&session->device, work->encoded, work->encoded_bytes, session->error));
  LAM_TRY(LAM_TAKE(&session->device, compressed, compressed_bytes, session->error));
  LAM_TRY(LAM_TAKE(&session->host, work->items, pages->count, session->error));
  for (int64_t i = 0, at = 0; i < pages->count;
       at += lam_round_up(pages->plans[i++].capacity, VECTOR)) {
    work->items[i] = (lam_codec_item){work->encoded + at, compressed, pages->plans[i].capacity, 0};
    compressed += compressed_room(work, i);
  }
  int64_t wanted = lam_max(work->encoded_bytes, values * (int64_t)sizeof(uint32_t)) / pages->count /
                   BYTES_PER_THREAD;
  work->tables.threads =
      (int32_t)lam_min(lam_round_up(lam_max(wanted, 1), LEAST_THREADS), MOST_THREADS);
  return LAM_OK;
}

static lam_status encode(encoding *work) {
  lam_session *session = &work->session;
  lam_page_tables *tables = &work->tables;
  const lam_page_batch *pages = work->pages;
  const lam_chunk *first = &work->job->chunks[pages->plans->chunk];
  int64_t chunk_count = pages->plans[pages->count - 1].chunk - pages->plans->chunk + 1;
  int64_t bounds_bytes = pages->bounds_end - pages->plans->bounds_offset;
  lam_device_chunk *chunks = NULL;
  LAM_TRY(make_room(work));
  LAM_TRY(LAM_TAKE(&session->host, chunks, chunk_count, session->error));
  for (int64_t i = 0; i < chunk_count; i++)
    chunks[i] = (lam_device_chunk){first[i].data, first[i].dictionary, first[i].indices};
  LAM_TRY(LAM_PUT(session, tables->chunks, chunks, chunk_count));
  LAM_TRY(LAM_PUT(session, tables->plans, pages->plans, pages->count));
  LAM_TRY(LAM_PUT(session, tables->items, work->items, pages->count));
  LAM_TRY(LAM_TAKE(&session->device, tables->results, pages->count, session->error));
  LAM_TRY(LAM_TAKE(&session->device, tables->bulk_starts, pages->count, session->error));
  LAM_TRY(LAM_ZEROS(session, tables->bounds, bounds_bytes));
  lam_launch_encode_runs(session->stream, tables);
  lam_launch_copy_values(session->stream, tables);
  lam_launch_find_bounds(session->stream, tables);
  return LAM_OK;
}

static lam_status wait_for_results(encoding *work) {
  const lam_page_batch *pages = work->pages;
  int64_t first = pages->plans->bounds_offset;
  lam_stream_download(work->session.stream, pages->bounds + first, work->tables.bounds,
                      pages->bounds_end - first);
  lam_stream_download(work->session.stream, pages->results, work->tables.results,
                      pages->count * (int64_t)sizeof *pages->results);
  return lam_session_wait(&work->session);
}

static lam_status compress_and_check(encoding *work, const uint32_t **checksums) {
  lam_session *session = &work->session;
  int64_t count = work->pages->count;
  uint32_t *found = NULL;
  lam_codec_job job = {session->stream, &session->device, &session->host,     work->job->codec,
                       count,           work->items,      work->tables.items, false};
  if (work->compresses) {
    if (work->tables.version_2)
      lam_launch_pass_levels(session->stream, &work->tables);
    LAM_TRY(lam_gpu_compress(&job, session->error));
    lam_launch_take_compressed(session->stream, &work->tables);
    for (int64_t i = 0; i < count; i++)
      work->items[i].input_size = (uint32_t)compressed_room(work, i);
  }
  LAM_TRY(LAM_TAKE(&session->device, found, count, session->error));
  LAM_TRY(lam_gpu_crc32(&job, found, session->error));
  return LAM_GET(session, *checksums, found, count);
}

static lam_status gather(encoding *work, lam_bytes *headers) {
  lam_session *session = &work->session;
  lam_page_batch *pages = work->pages;
  const uint32_t *checksums = NULL;
  lam_page_target *targets = NULL;
  LAM_TRY(compress_and_check(work, &checksums));
  LAM_TRY(wait_for_results(work));
  LAM_TRY(LAM_TAKE(&session->host, targets, pages->count + 1, session->error));
  targets[0] = (lam_page_target){0, 0};
  for (int64_t i = 0; i < pages->count; i++) {
    lam_page_result *result = &pages->results[i];
    result->checksum = checksums[i];
    LAM_TRY(lam_page_write_header(work->job, &pages->plans[i], result, headers, session->error));
    targets[i + 1] = (lam_page_target){headers->size, targets[i].output + result->header_size +
                                                          result->stored_size};
  }
  LAM_TRY(lam_part_create(session->context->pool, targets[pages->count].output, &pages->output,
                          session->error));
  work->tables.output = pages->output.data;
  LAM_TRY(LAM_PUT(session, work->tables.targets, targets, pages->count + 1));
  LAM_TRY(LAM_PUT(session, work->tables.headers, headers->data, headers->size));
  lam_launch_gather_pages(session->stream, &work->tables);
  return LAM_OK;
}

typedef struct sealing {
  const encoding *work;
  const uint8_t *encoded;
  int64_t pages_per_task;
  lam_bytes *outputs;
} sealing;

static lam_status seal_pages(void *state, int64_t task, lam_error *error) {
  const sealing *host = state;
  const encoding *work = host->work;
  lam_codec_state codec = {0};
  lam_status status = lam_context_check(work->job->context, error);
  int64_t end = lam_min((task + 1) * host->pages_per_task, work->pages->count);
  host->outputs[task].pool = work->job->context->host;
  for (int64_t i = task * host->pages_per_task; i < end && status == LAM_OK; i++)
    status = lam_page_seal(work->job, &work->pages->plans[i],
                           host->encoded + (work->items[i].input - work->encoded), &codec,
                           &work->pages->results[i], &host->outputs[task], error);
  lam_codec_state_clear(&codec);
  return status;
}

static lam_status upload_sealed(encoding *work, const lam_bytes *outputs, int64_t tasks) {
  lam_session *session = &work->session;
  lam_transfer *transfers = NULL;
  int64_t total = 0;
  for (int64_t i = 0; i < tasks; i++)
    total += outputs[i].size;
  LAM_TRY(LAM_TAKE(&session->host, transfers, tasks, session->error));
  LAM_TRY(lam_part_create(session->context->pool, total, &work->pages->output, session->error));
  for (int64_t i = 0, at = 0; i < tasks; at += outputs[i++].size)
    transfers[i] = (lam_transfer){work->pages->output.data + at, outputs[i].data, outputs[i].size};
  return lam_cuda_upload(session->context, transfers, tasks, session->error);
}

static lam_status seal_on_host(encoding *work) {
  lam_session *session = &work->session;
  int64_t count = work->pages->count;
  uint8_t *encoded = NULL;
  LAM_TRY(wait_for_results(work));
  LAM_TRY(LAM_TAKE(&session->host, encoded, work->encoded_bytes, session->error));
  LAM_TRY(lam_cuda_download(session->context,
                            &(lam_transfer){encoded, work->encoded, work->encoded_bytes}, 1,
                            session->error));
  sealing host = {work, encoded, lam_divide_up(HOST_TASK_BYTES * count, work->encoded_bytes + 1),
                  NULL};
  int64_t tasks = lam_divide_up(count, host.pages_per_task);
  LAM_TRY(LAM_NEW(&session->host, host.outputs, tasks, session->error));
  lam_status status = lam_parallel_for(session->context, tasks, seal_pages, &host, session->error);
  if (status == LAM_OK)
    status = upload_sealed(work, host.outputs, tasks);
  for (int64_t i = 0; i < tasks; i++)
    lam_bytes_clear(&host.outputs[i]);
  return status;
}

lam_status lam_cuda_encode_pages(lam_encode_job *job, lam_page_batch *pages, lam_error *error) {
  bool is_plain = job->codec == LAM_UNCOMPRESSED;
  encoding work = {.job = job,
                   .pages = pages,
                   .tables = {.count = pages->count, .version_2 = job->version_2},
                   .compresses = !is_plain && lam_gpu_compresses(job->codec, job->level)};
  lam_bytes headers = {.pool = job->context->host};
  LAM_TRY(lam_session_open(job->context, "encode pages", &work.session, error));
  lam_status status = encode(&work);
  if (status == LAM_OK)
    status = is_plain || work.compresses ? gather(&work, &headers) : seal_on_host(&work);
  lam_bytes_clear(&headers);
  return lam_session_close(&work.session, status);
}
