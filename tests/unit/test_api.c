/* The public API as an embedding program uses it, on the CPU and on each kind of "GPU" there is. */
#include "run_tests.h"
#include <lamella/lamella.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ASSERT_OK(call) ck_assert_msg((call) == LAM_OK, "%s: %s", #call, error.message)
#define TRY(call)                                                                                  \
  if ((status = (call)) != LAM_OK)                                                                 \
  goto done

enum { ROWS = 900, GROUP_ROWS = 300, TEXT_BYTES = 3, ALIGNMENT = 64, MOST_TASKS = 1 << 16 };

static lam_error error;

/* The table: row N has the number 3N, and N's three digits as text. */

static int64_t numbers[ROWS];
static int32_t offsets[ROWS + 1];
static char digits[ROWS * TEXT_BYTES + 1];
static atomic_int batches_held;

static void release_schema(struct ArrowSchema *schema) {
  schema->release = NULL;
}

static void release_column(struct ArrowArray *array) {
  array->release = NULL;
}

static void release_batch(struct ArrowArray *array) {
  batches_held--;
  array->release = NULL;
}

static struct ArrowSchema number_field = {"l", "number", .release = release_schema};
static struct ArrowSchema text_field = {"u", "text", .flags = ARROW_FLAG_NULLABLE,
                                        .release = release_schema};
static struct ArrowSchema *fields[] = {&number_field, &text_field};
static const struct ArrowSchema schema = {"+s", "", .n_children = 2, .children = fields,
                                          .release = release_schema};

static struct ArrowDeviceArray make_batch(int64_t first, int64_t count) {
  static const void *no_buffers[] = {NULL};
  static const void *number_buffers[] = {NULL, numbers};
  static const void *text_buffers[] = {NULL, offsets, digits};
  static struct ArrowArray number = {ROWS, .n_buffers = 2, .buffers = number_buffers,
                                     .release = release_column};
  static struct ArrowArray text = {ROWS, .n_buffers = 3, .buffers = text_buffers,
                                   .release = release_column};
  static struct ArrowArray *columns[] = {&number, &text};
  batches_held++;
  return (struct ArrowDeviceArray){{count, .offset = first, .n_buffers = 1, .n_children = 2,
                                    .buffers = no_buffers, .children = columns,
                                    .release = release_batch},
                                   .device_id = -1,
                                   .device_type = ARROW_DEVICE_CPU};
}

static void fill_table(void) {
  for (int row = 0; row < ROWS; row++) {
    numbers[row] = 3 * row;
    offsets[row + 1] = (row + 1) * TEXT_BYTES;
    snprintf(digits + offsets[row], TEXT_BYTES + 1, "%03u", (unsigned)row % ROWS);
  }
}

static void assert_rows(const struct ArrowArray *batch, int64_t first) {
  const struct ArrowArray *number = batch->children[0];
  const struct ArrowArray *text = batch->children[1];
  const int64_t *values = (const int64_t *)number->buffers[1] + number->offset + batch->offset;
  int32_t start = ((const int32_t *)text->buffers[1])[text->offset + batch->offset];
  ck_assert_mem_eq(values, numbers + first, batch->length * sizeof *values);
  ck_assert_mem_eq((const char *)text->buffers[2] + start, digits + offsets[first],
                   batch->length * TEXT_BYTES);
}

static lam_status write_table(lam_context *context, const lam_sink *sink) {
  lam_writer *writer = NULL;
  lam_status status;
  TRY(lam_writer_open(context, &schema, sink, &(lam_writer_options){.row_group_rows = GROUP_ROWS},
                      &writer, &error));
  for (int64_t first = 0; first < ROWS; first += ROWS / 2) {
    struct ArrowDeviceArray batch = make_batch(first, ROWS / 2);
    TRY(lam_writer_write(writer, &batch, &error));
  }
  status = lam_writer_finish(writer, &error);
done:
  lam_writer_close(writer);
  ck_assert_int_eq(batches_held, 0);
  return status;
}

static lam_status read_table(lam_context *context, const lam_source *source) {
  lam_file *file = NULL;
  lam_reader *reader = NULL;
  lam_status status;
  int64_t rows = 0;
  TRY(lam_file_open(context, source, &file, &error));
  TRY(lam_reader_open(context, &file, 1,
                      &(lam_reader_options){.host_output = true, .batch_rows = GROUP_ROWS}, &reader,
                      &error));
  for (struct ArrowDeviceArray batch;;) {
    TRY(lam_reader_next(reader, &batch, &error));
    if (!batch.array.release)
      break;
    assert_rows(&batch.array, rows);
    rows += batch.array.length;
    batch.array.release(&batch.array);
  }
  ck_assert_int_eq(rows, ROWS);
done:
  lam_reader_close(reader);
  lam_file_release(file);
  return status;
}

/* A file in memory behind a sink and a source of the test's own, which can be told to fail. */

static struct {
  uint8_t bytes[1 << 16];
  int64_t size;
  atomic_int calls_left, closes;
  bool is_committed, is_out_of_order;
  lam_context *cancels; /* at the call that would otherwise fail */
} store;

static bool store_fails(lam_error *reason) {
  if (store.calls_left-- != 0)
    return false;
  if (store.cancels)
    lam_context_cancel(store.cancels);
  else if (reason)
    *reason = (lam_error){.message = "the store is away"};
  return !store.cancels;
}

static lam_status store_write(void *state, int64_t offset, const void *bytes, int64_t size,
                              lam_error *reason) {
  (void)state;
  store.is_out_of_order |= offset != store.size;
  memcpy(store.bytes + store.size, bytes, (size_t)size);
  store.size += size;
  return store_fails(reason) ? LAM_ERROR_IO : LAM_OK;
}

static lam_status store_commit(void *state, lam_error *reason) {
  (void)state;
  (void)reason;
  store.is_committed = true;
  return LAM_OK;
}

static lam_status store_read(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                             lam_error *reason) {
  (void)state;
  *count = size < 700 ? size : 700;
  memcpy(bytes, store.bytes + offset, (size_t)*count);
  return store_fails(reason) ? LAM_ERROR_IO : LAM_OK;
}

static void store_close(void *state) {
  (void)state;
  store.closes++;
}

/* `calls` succeed before one fails; with -1 all do. */
static lam_status write_store(lam_context *context, int calls) {
  store.size = store.closes = store.is_committed = 0;
  store.calls_left = calls;
  lam_status status = write_table(context, &(lam_sink){.name = "store",
                                                       .write = store_write,
                                                       .commit = store_commit,
                                                       .close = store_close});
  ck_assert_int_eq(store.closes, 1);
  ck_assert_int_eq(store.is_committed, status == LAM_OK);
  ck_assert(!store.is_out_of_order);
  return status;
}

static lam_status read_store(lam_context *context, int calls) {
  store.closes = 0;
  store.calls_left = calls;
  lam_status status = read_table(
      context,
      &(lam_source){.name = "store", .size = store.size, .read = store_read, .close = store_close});
  ck_assert_int_eq(store.closes, 1);
  return status;
}

static lam_context *open_context(int device, lam_context_options options) {
  lam_context *context;
  options.device = (lam_device)device;
  ASSERT_OK(lam_context_create(&options, &context, &error));
  return context;
}

START_TEST(a_failing_sink_or_source_is_reported_and_closed) {
  lam_context *context = open_context(_i, (lam_context_options){.threads = 3});
  lam_status (*const steps[])(lam_context *, int) = {write_store, read_store};
  for (int step = 0; step < 2; step++) {
    int calls = 0;
    for (lam_status status; (status = steps[step](context, calls)) != LAM_OK; calls++) {
      ck_assert_int_eq(status, LAM_ERROR_IO);
      ck_assert_msg(strncmp(error.message, "store: ", 7) == 0 && strstr(error.message, "is away"),
                    "%s", error.message);
    }
    ck_assert_int_gt(calls, 1);
  }
  lam_context_release(context);
}
END_TEST

static atomic_long allocations_left, bytes_allocated;

static void *allocate(void *state, size_t size) {
  (void)state;
  if (allocations_left-- == 0)
    return NULL;
  bytes_allocated += (long)size;
  return aligned_alloc(ALIGNMENT, (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
}

static void deallocate(void *state, void *memory, size_t size) {
  (void)state;
  bytes_allocated -= (long)size;
  free(memory);
}

START_TEST(any_allocation_may_be_refused) {
  lam_status (*const steps[])(lam_context *, int) = {write_store, read_store};
  for (int step = 0; step < 2; step++) {
    int refusals = 0;
    for (long allowed = 0;; allowed++) {
      allocations_left = -1;
      lam_context *context = open_context(
          _i, (lam_context_options){.threads = 1, .host_allocator = {allocate, deallocate, NULL}});
      allocations_left = allowed;
      lam_status status = steps[step](context, -1);
      lam_context_release(context);
      ck_assert_msg(status == LAM_OK || status == LAM_ERROR_MEMORY, "%s", error.message);
      ck_assert_int_eq(bytes_allocated, 0);
      refusals += status != LAM_OK;
      if (allocations_left >= 0)
        break;
    }
    ck_assert_int_gt(refusals, 0);
  }
}
END_TEST

static struct {
  void (*run)(void *);
  void *argument;
} tasks[MOST_TASKS];
static int task_count;

static void postpone(void *state, void (*run)(void *), void *argument) {
  (void)state;
  ck_assert_int_lt(task_count, MOST_TASKS);
  tasks[task_count].run = run;
  tasks[task_count++].argument = argument;
}

START_TEST(an_executor_may_run_its_tasks_after_everything_is_closed) {
  task_count = 0;
  lam_context *context =
      open_context(_i, (lam_context_options){.threads = 4, .executor = {postpone, NULL}});
  ASSERT_OK(write_store(context, -1));
  ASSERT_OK(read_store(context, -1));
  lam_context_release(context);
  ck_assert_int_gt(task_count, 0);
  for (int index = 0; index < task_count; index++)
    tasks[index].run(tasks[index].argument);
}
END_TEST

START_TEST(cancelling_stops_work_until_it_is_resumed) {
  lam_context *context = open_context(_i, (lam_context_options){.threads = 1});
  store.cancels = context;
  ck_assert_int_eq(write_store(context, 0), LAM_ERROR_CANCELLED);
  ck_assert_int_eq(write_store(context, -1), LAM_ERROR_CANCELLED);
  lam_context_resume(context);
  ASSERT_OK(write_store(context, -1));
  ck_assert_int_eq(read_store(context, 0), LAM_ERROR_CANCELLED);
  lam_context_resume(context);
  ASSERT_OK(read_store(context, -1));
  store.cancels = NULL;
  lam_context_release(context);
}
END_TEST

START_TEST(a_batch_outlives_its_reader_its_file_and_its_context) {
  lam_context *context = open_context(_i, (lam_context_options){0});
  lam_memory_output output = {0};
  lam_sink sink;
  ASSERT_OK(lam_sink_to_memory(&output, &sink, &error));
  ASSERT_OK(write_table(context, &sink));
  lam_source source;
  lam_source_from_memory(output.bytes, output.size, &source);
  lam_file *file;
  lam_reader *reader;
  struct ArrowDeviceArray batch;
  ASSERT_OK(lam_file_open(context, &source, &file, &error));
  ck_assert_int_eq(lam_file_row_groups(file), ROWS / GROUP_ROWS);
  lam_reader_options options = {.row_ranges = &(lam_row_range){GROUP_ROWS + 7, 50},
                                .row_range_count = 1};
  ASSERT_OK(lam_reader_open(context, &file, 1, &options, &reader, &error));
  lam_file_release(file);
  lam_context_release(context);
  ASSERT_OK(lam_reader_next(reader, &batch, &error));
  lam_reader_close(reader);
  free(memset(output.bytes, 0, (size_t)output.size));
  ck_assert_int_eq(batch.device_type, _i == LAM_DEVICE_CPU ? ARROW_DEVICE_CPU : ARROW_DEVICE_CUDA);
  struct ArrowArray host;
  ASSERT_OK(lam_batch_to_host(&batch, &host, &error));
  batch.array.release(&batch.array);
  ck_assert_int_eq(host.length, 50);
  assert_rows(&host, GROUP_ROWS + 7);
  host.release(&host);
}
END_TEST

START_TEST(a_table_hands_out_a_column_as_one_array) {
  lam_context *context = open_context(_i, (lam_context_options){0});
  lam_memory_output output = {0};
  lam_sink sink;
  lam_source source;
  lam_file *file;
  lam_reader *reader;
  lam_table *table;
  ASSERT_OK(lam_sink_to_memory(&output, &sink, &error));
  ASSERT_OK(write_table(context, &sink));
  lam_source_from_memory(output.bytes, output.size, &source);
  ASSERT_OK(lam_file_open(context, &source, &file, &error));
  ck_assert_int_eq(lam_file_bytes(file), output.size);
  lam_reader_options options = {.host_output = true, .batch_rows = GROUP_ROWS / 2};
  ASSERT_OK(lam_reader_open(context, &file, 1, &options, &reader, &error));
  ASSERT_OK(lam_table_read(reader, &table, &error));
  struct ArrowSchema found;
  struct ArrowDeviceArray column, none;
  ASSERT_OK(lam_table_schema(table, &found, &error));
  ASSERT_OK(lam_table_column(table, 0, &column, &error));
  ck_assert_int_eq(lam_table_column(table, 1, &none, &error), LAM_ERROR_UNSUPPORTED);
  ck_assert_int_eq(lam_table_column(table, 2, &none, &error), LAM_ERROR_ARGUMENT);
  ck_assert_int_eq(lam_table_batch(table, -1, &none, &error), LAM_ERROR_ARGUMENT);
  lam_table_release(table);
  ck_assert_str_eq(found.children[1]->name, "text");
  ck_assert_int_eq(column.array.length, ROWS);
  ck_assert_mem_eq(column.array.buffers[1], numbers, sizeof numbers);
  found.release(&found);
  column.array.release(&column.array);
  lam_reader_close(reader);
  lam_file_release(file);
  lam_context_release(context);
  free(output.bytes);
}
END_TEST

int main(void) {
  fill_table();
  int devices = lam_device_count() > 0 ? LAM_DEVICE_CUDA + 1 : LAM_DEVICE_CPU + 1;
  if (devices == 1)
    puts("SKIPPED on the GPU: there is none");
  TCase *tests = tcase_create("api");
  tcase_add_loop_test(tests, a_failing_sink_or_source_is_reported_and_closed, 0, devices);
  tcase_add_loop_test(tests, any_allocation_may_be_refused, 0, devices);
  tcase_add_loop_test(tests, an_executor_may_run_its_tasks_after_everything_is_closed, 0, devices);
  tcase_add_loop_test(tests, cancelling_stops_work_until_it_is_resumed, 0, devices);
  tcase_add_loop_test(tests, a_batch_outlives_its_reader_its_file_and_its_context, 0, devices);
  tcase_add_loop_test(tests, a_table_hands_out_a_column_as_one_array, 0, devices);
  return run_case("api", tests);
}
