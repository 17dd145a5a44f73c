/* A caller's own streams and device allocator. The runtime's streams stand for the caller's. */
#include "gpu_fixture.h"
#include "runtime/launch.h"
#include "wide_table.h"
extern "C" {
#include "runtime/state.h"
}
#ifdef __CUDACC__
#include <dlfcn.h>
#endif

enum { DELAY_CYCLES = 200000000, COLUMN_BYTES = ROWS * sizeof(int64_t) };

struct late_copy {
  int64_t *to;
  const int64_t *from;
};

/* The emulator needs no delay, as it runs nothing before something waits for it. */
LAM_KERNEL(1) copy_late(late_copy job) {
#ifdef __CUDA_ARCH__
  for (long long start = clock64(); clock64() - start < DELAY_CYCLES;)
    continue;
#endif
  for (int row = 0; row < ROWS; row++)
    job.to[row] = job.from[row];
}

static void queue_late_copy(void *to, const void *from) {
  lam_launch(fixture.stream, copy_late, {1, 1, 1}, late_copy{(int64_t *)to, (const int64_t *)from});
}

static lam_context *open_context(void *stream, lam_allocator allocator = {}) {
  lam_context_options options = {};
  lam_context *context;
  options.device = LAM_DEVICE_CUDA;
  options.threads = 1;
  options.cuda_stream = stream;
  options.device_allocator = allocator;
  MUST(lam_context_create(&options, &context, &failure));
  return context;
}

static wide_table *table;
static lam_memory_output stored;

static tally round_trip(lam_context *context) {
  tally result = {};
  result.status = write_table(context, table, NULL, &stored);
  if (result.status != LAM_OK)
    return result;
  lam_file *file = open_bytes(context, &stored);
  result = read_files(context, &file, 1, NULL);
  lam_file_release(file);
  return result;
}

static void start(void) {
  table = make_table("abcdef");
}

static void end(void) {
  free(table);
  free(stored.bytes);
  stored = {};
}

enum { BY_CONTEXT_STREAM, BY_SYNC_EVENT, BY_WHOLE_DEVICE, ORDERINGS };

START_TEST(a_writer_waits_for_the_work_that_fills_its_batch) {
  lam_context *context = open_context(_i == BY_CONTEXT_STREAM ? fixture.stream->queue : NULL);
  assert_whole(round_trip(context)); /* loading a kernel would wait for the device */
  for (int i = 0; i < COLUMNS; i++)
    table->buffers[i][1] = to_device(table->values[i], COLUMN_BYTES);
  void *late = to_device(table->values[1], COLUMN_BYTES);
  MUST(lam_stream_wait(fixture.stream, &failure));
  queue_late_copy(late, table->buffers[0][1]);
  table->buffers[0][1] = late;
  table->batch.device_type = ARROW_DEVICE_CUDA;
  table->batch.device_id = 0;
  lam_driver_event *event;
  lam_driver_enter(&fixture.gpu->device);
  ck_assert(!lam_driver_event_create(&event) &&
            !lam_driver_event_record(event, fixture.stream->queue));
  table->batch.sync_event = _i == BY_SYNC_EVENT ? &event : NULL;
  if (_i == BY_WHOLE_DEVICE)
    MUST(lam_context_wait_for_device(context, &failure));
  assert_whole(round_trip(context));
  lam_driver_event_destroy(event);
  lam_driver_leave();
  lam_context_release(context);
}
END_TEST

static ArrowDeviceArray read_column(lam_context *context, lam_file *file, const char *name) {
  lam_reader_options options = {};
  lam_reader *reader;
  ArrowDeviceArray batch;
  options.columns = {&name, 1};
  MUST(lam_reader_open(context, &file, 1, &options, &reader, &failure));
  MUST(lam_reader_next(reader, &batch, &failure));
  lam_reader_close(reader);
  ck_assert_int_eq(batch.array.length, ROWS);
  return batch;
}

START_TEST(a_released_batch_is_not_overwritten_while_a_stream_reads_it) {
  lam_context *context = open_context(_i ? NULL : fixture.stream->queue);
  assert_whole(round_trip(context));
  lam_file *file = open_bytes(context, &stored);
  void *copy = device_bytes(COLUMN_BYTES);
  ArrowDeviceArray batch = read_column(context, file, "a");
  if (_i)
    MUST(lam_batch_allow_any_stream(&batch, &failure));
  queue_late_copy(copy, batch.array.children[0]->buffers[1]);
  batch.array.release(&batch.array);
  batch = read_column(context, file, "b");
  assert_whole(read_files(context, &file, 1, NULL));
  ck_assert(memcmp(to_host(copy, COLUMN_BYTES), table->values[0], COLUMN_BYTES) == 0);
  batch.array.release(&batch.array);
  lam_file_release(file);
  lam_context_release(context);
}
END_TEST

static int64_t allocations_left, bytes_held;

/* It relies on the device being current. */
static void *allocate(void *, size_t size) {
  if (allocations_left-- == 0)
    return NULL;
  bytes_held += (int64_t)size;
  return lam_driver_allocate(size);
}

static void deallocate(void *, void *memory, size_t size) {
  bytes_held -= (int64_t)size;
  lam_driver_free(memory);
}

START_TEST(a_device_allocator_may_refuse_and_the_context_goes_on) {
  lam_context *context = open_context(NULL, {allocate, deallocate, NULL});
  int64_t allowed = 0;
  do {
    allocations_left = allowed;
    allowed += 1 + allowed / 3;
    tally result = round_trip(context);
    if (result.status != LAM_ERROR_MEMORY)
      assert_whole(result);
    ck_assert_int_eq(bytes_held, 0);
  } while (allocations_left < 0);
  ck_assert_int_gt(allowed, 2);
  assert_whole(round_trip(context));
  lam_context_release(context);
}
END_TEST

#ifdef __CUDACC__
/* Memory that the stream is still scribbling on when it is handed over. */
static void *allocate_in_order(void *scribbles, size_t size) {
  void *memory = NULL;
  if (cudaMallocAsync(&memory, size, (cudaStream_t)fixture.stream->queue) != cudaSuccess)
    return NULL;
  if (size >= COLUMN_BYTES && allocations_left-- > 0)
    queue_late_copy(memory, scribbles);
  return memory;
}

static void free_in_order(void *, void *memory, size_t) {
  cudaFreeAsync(memory, (cudaStream_t)fixture.stream->queue);
}

START_TEST(a_device_allocator_may_be_ordered_on_the_stream) {
  void *scribbles = to_device(table->values[3], COLUMN_BYTES);
  lam_context *context =
      open_context(fixture.stream->queue, {allocate_in_order, free_in_order, scribbles});
  allocations_left = 5;
  assert_whole(round_trip(context));
  lam_context_release(context);
}
END_TEST

/* It gives up after some seconds, so that a failure is no hang. */
static __global__ void spin(volatile int *stop) {
  for (long long start = clock64(); !*stop && clock64() - start < 50LL * DELAY_CYCLES;)
    continue;
}

START_TEST(nothing_waits_for_a_stream_that_is_not_the_contexts) {
  lam_context *context = open_context(fixture.stream->queue);
  for (int round = 0; round < 3; round++)
    assert_whole(round_trip(context));
  int *stop;
  cudaStream_t busy;
  ck_assert(cudaMallocHost(&stop, sizeof *stop) == cudaSuccess);
  ck_assert(cudaStreamCreate(&busy) == cudaSuccess);
  *stop = 0;
  spin<<<1, 1, 0, busy>>>(stop);
  assert_whole(round_trip(context));
  cudaError_t state = cudaStreamQuery(busy);
  *(volatile int *)stop = 1;
  ck_assert(cudaStreamSynchronize(busy) == cudaSuccess && state == cudaErrorNotReady);
  cudaGetLastError();
  cudaStreamDestroy(busy);
  cudaFreeHost(stop);
  lam_context_release(context);
}
END_TEST

static void *current_after_work(void *) {
  lam_context *context = open_context(NULL);
  bool has_worked = round_trip(context).rows == ROWS;
  lam_context_release(context);
  void *current = &stored;
  if (has_worked)
    ((int (*)(void **))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"))(&current);
  return current;
}

START_TEST(a_thread_without_a_current_device_is_left_without) {
  pthread_t thread;
  void *current;
  pthread_create(&thread, NULL, current_after_work, NULL);
  pthread_join(thread, &current);
  ck_assert_ptr_null(current);
}
END_TEST
#endif

int main(void) {
  Suite *suite = suite_create("streams");
  TCase *tests = add_gpu_case(suite, "streams");
  tcase_add_checked_fixture(tests, start, end);
  tcase_add_loop_test(tests, a_writer_waits_for_the_work_that_fills_its_batch, 0, ORDERINGS);
  tcase_add_loop_test(tests, a_released_batch_is_not_overwritten_while_a_stream_reads_it, 0, 2);
  tcase_add_test(tests, a_device_allocator_may_refuse_and_the_context_goes_on);
#ifdef __CUDACC__
  tcase_add_test(tests, a_device_allocator_may_be_ordered_on_the_stream);
  tcase_add_test(tests, nothing_waits_for_a_stream_that_is_not_the_contexts);
  tcase_add_test(tests, a_thread_without_a_current_device_is_left_without);
#endif
  return run_gpu_suite(suite);
}
