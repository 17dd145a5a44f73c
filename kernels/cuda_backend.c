/* The back end on CUDA: its table, its device's life, and its steps on arrays. */
#include "cuda_backend.h"
#include "backend/stage_ops.h"

enum { LEFT_FOR_OTHERS = 16 /* the part of the free memory that the default limit leaves */ };

static lam_status await(lam_context *context, void *sync_event, lam_error *error) {
  return lam_gpu_wait_foreign(context->gpu, sync_event, context->options.cuda_stream, error);
}

/* Programs release an array as soon as they have queued the kernels that read it. */
static void settle(void *context) {
  await(context, NULL, NULL);
}

static lam_status await_device(lam_context *context, lam_error *error) {
  return lam_gpu_wait_all(context->gpu, error);
}

static void settle_widely(void *context) {
  await_device(context, NULL);
}

static lam_status open_gpu(lam_context *context, lam_error *error) {
  const lam_context_options *options = &context->options;
  /* Half is for the ring, and half for the streams' small tables. */
  LAM_TRY(lam_gpu_open(options->device_index, context->pinned_limit / 2, &context->gpu, error));
  int64_t free_bytes = lam_gpu_free_bytes(context->gpu);
  bool is_ours = !options->device_allocator.allocate;
  lam_pool_options pool = {.allocator = is_ours ? lam_gpu_allocator(context->gpu)
                                                : lam_gpu_adopt_allocator(context->gpu,
                                                                          options->device_allocator,
                                                                          options->cuda_stream),
                           .limit = free_bytes - free_bytes / LEFT_FOR_OTHERS,
                           .on_device = true,
                           .keeps_blocks = is_ours,
                           .settle = settle,
                           .settle_widely = settle_widely};
  if (options->memory_limit)
    pool.limit = is_ours ? lam_min(pool.limit, options->memory_limit) : options->memory_limit;
  return lam_context_add_pool(context, pool, &context->pool, error);
}

static void close_gpu(lam_context *context) {
  if (context->gpu)
    lam_gpu_close(context->gpu);
}

static int64_t pinned_bytes(lam_context *context) {
  return lam_gpu_pinned_bytes(context->gpu);
}

static lam_status begin_ops(lam_ops *ops, lam_error *error) {
  return lam_stream_acquire(ops->context->gpu, &ops->stream, error);
}

static lam_status wait_ops(lam_ops *ops, lam_error *error) {
  LAM_TRY(lam_stream_wait(ops->stream, error));
  return lam_context_check(ops->context, error);
}

static void end_ops(lam_ops *ops) {
  lam_stream_release(ops->stream);
}

static void map(lam_ops *ops, const lam_op *op) {
  lam_cuda_map(ops->stream, op, NULL);
}

static lam_status map_and_count(lam_ops *ops, const lam_op *op, int64_t *total, lam_error *error) {
  int64_t *counter = NULL;
  LAM_TRY(LAM_TAKE(&ops->scratch, counter, 1, error));
  lam_stream_fill(ops->stream, counter, 0, sizeof *counter);
  lam_cuda_map(ops->stream, op, counter);
  lam_stream_download(ops->stream, total, counter, sizeof *counter);
  return wait_ops(ops, error);
}

static void copy(lam_ops *ops, void *to, const void *from, int64_t size) {
  lam_stream_copy(ops->stream, to, from, size);
}

static void put(lam_ops *ops, void *to, const void *host, int64_t size) {
  lam_stream_upload(ops->stream, to, host, size);
}

static lam_status scan(lam_ops *ops, int64_t *numbers, int64_t count, int64_t *total,
                       lam_error *error) {
  lam_stream_fill(ops->stream, numbers + count, 0, sizeof *numbers);
  LAM_TRY(lam_stream_scan(ops->stream, &ops->scratch, numbers, count + 1, error));
  lam_stream_download(ops->stream, total, numbers + count, sizeof *numbers);
  return wait_ops(ops, error);
}

const lam_backend lam_cuda_backend = {.on_device = true,
                                      .device_count = lam_gpu_count,
                                      .describe = lam_gpu_describe,
                                      .open = open_gpu,
                                      .close = close_gpu,
                                      .pinned_bytes = pinned_bytes,
                                      .await = await,
                                      .await_device = await_device,
                                      .upload = lam_cuda_upload,
                                      .download = lam_cuda_download,
                                      .drain = lam_cuda_drain,
                                      .begin_ops = begin_ops,
                                      .wait_ops = wait_ops,
                                      .end_ops = end_ops,
                                      .map = map,
                                      .map_and_count = map_and_count,
                                      .copy = copy,
                                      .put = put,
                                      .scan = scan,
                                      .decode = lam_cuda_decode,
                                      .count_rows = lam_cuda_count_rows,
                                      .weigh = lam_cuda_weigh,
                                      .shred = lam_cuda_shred,
                                      .measure_fragments = lam_cuda_measure_fragments,
                                      .build_dictionaries = lam_cuda_build_dictionaries,
                                      .fill_bloom_filters = lam_cuda_fill_bloom_filters,
                                      .encode_pages = lam_cuda_encode_pages,
                                      .stages = &lam_cuda_stage_ops};
