/* Many readers, writers and stages at once on one context and one footer, while some are cancelled.
 * It is also built with ThreadSanitizer. */
#include "run_tests.h"
#include "wide_table.h"

#include <lamella/groupby.h>
#include <pthread.h>
#include <time.h>

enum { CALLERS = 8, ROUNDS = 12, HELPERS = 4, JOBS = 4 };

static lam_context *shared;
static wide_table *table;
static lam_file *file;

typedef struct caller {
  pthread_t thread;
  int number;
  lam_context *context;
  lam_error error;
  int finished, wrong;
} caller;

static lam_status convert(caller *self, lam_memory_output *output) {
  lam_sink sink;
  lam_reader *reader = NULL;
  lam_writer *writer = NULL;
  lam_writer_options options = {.compression = (lam_compression)(self->number % 3),
                                .row_group_rows = ROWS / 5,
                                .page_rows = 100};
  lam_reader_options reading = {.batch_rows = 700, .memory_budget = 1 << 20};
  lam_status status = lam_reader_open(self->context, &file, 1, &reading, &reader, &self->error);
  status = status ? status : lam_sink_to_memory(output, &sink, &self->error);
  status = status ? status
                  : lam_writer_open(self->context, &table->schema, &sink, &options, &writer,
                                    &self->error);
  for (struct ArrowDeviceArray batch; status == LAM_OK;) {
    if ((status = lam_reader_next(reader, &batch, &self->error)) != LAM_OK || !batch.array.release)
      break;
    status = lam_writer_write(writer, &batch, &self->error);
  }
  status = status ? status : lam_writer_finish(writer, &self->error);
  lam_writer_close(writer);
  lam_reader_close(reader);
  return status;
}

/* Every value of the table is distinct, so each row is a group, and each edge a component. */
static lam_status run_stage(caller *self, bool is_groupby, lam_memory_output *output) {
  lam_batch_source source = {0};
  lam_batch_sink sink = {0};
  lam_sink bytes;
  lam_error *error = &self->error;
  lam_groupby_options grouping = {.by = {(const char *[]){"a"}, 1}, .aggregates = "sum(b)"};
  lam_components_options linking = {.source = "a", .target = "a"};
  lam_status status = lam_batch_source_from_files(self->context, &file, 1, NULL, &source, error);
  status = status ? status : lam_sink_to_memory(output, &bytes, error);
  status =
      status ? status : lam_batch_sink_to_parquet(self->context, &bytes, NULL, NULL, &sink, error);
  if (status == LAM_OK)
    status = is_groupby ? lam_groupby(self->context, &source, &sink, &grouping, NULL, error)
                        : lam_components(self->context, &source, &sink, &linking, NULL, error);
  if (sink.close)
    sink.close(sink.state);
  if (source.close)
    source.close(source.state);
  return status;
}

/* Each job's output starts with the table's first column. */
static bool is_right(caller *self, const lam_memory_output *output) {
  lam_source source;
  lam_file *written = NULL;
  lam_reader *reader = NULL;
  int64_t rows = 0;
  lam_source_from_memory(output->bytes, output->size, &source);
  bool is_good = lam_file_open(shared, &source, &written, &self->error) == LAM_OK &&
                 lam_reader_open(shared, &written, 1, NULL, &reader, &self->error) == LAM_OK;
  for (struct ArrowDeviceArray batch;
       is_good && lam_reader_next(reader, &batch, &self->error) == LAM_OK && batch.array.release;
       batch.array.release(&batch.array)) {
    const struct ArrowArray *column = batch.array.children[0];
    for (int64_t row = 0; row < batch.array.length; row++)
      is_good &= ((const int64_t *)column->buffers[1])[column->offset + row] == value_at(rows++, 0);
  }
  lam_reader_close(reader);
  lam_file_release(written);
  return is_good && rows == ROWS;
}

static void *call(void *state) {
  caller *self = state;
  for (int round = 0; round < ROUNDS; round++) {
    lam_memory_output output = {0};
    int job = (self->number + round) % JOBS;
    lam_context_resume(self->context);
    lam_status status = job < 2 ? convert(self, &output) : run_stage(self, job == 2, &output);
    bool may_be_cancelled = self->number % 2;
    self->wrong += status == LAM_OK ? !is_right(self, &output)
                                    : !(may_be_cancelled && status == LAM_ERROR_CANCELLED);
    free(output.bytes);
  }
  __atomic_store_n(&self->finished, 1, __ATOMIC_RELEASE);
  return NULL;
}

static void disturb(caller *callers) {
  enum { LONGEST_PAUSE_NANOSECONDS = 3000000 };
  for (unsigned state = 1; !__atomic_load_n(&callers[1].finished, __ATOMIC_ACQUIRE);) {
    nanosleep(&(struct timespec){0, rand_r(&state) % LONGEST_PAUSE_NANOSECONDS}, NULL);
    lam_context_cancel(callers[rand_r(&state) % CALLERS | 1].context);
    lam_context_memory_usage(shared, &(lam_memory_usage){0});
    lam_context_trim(shared);
  }
}

START_TEST(each_caller_gets_its_result_or_its_own_cancellation) {
  lam_memory_output stored = {0};
  caller callers[CALLERS] = {0};
  lam_memory_usage usage;
  MUST(lam_context_create(&(lam_context_options){.threads = HELPERS}, &shared, &failure));
  table = make_table("abcdef");
  MUST(write_table(shared, table, NULL, &stored));
  file = open_bytes(shared, &stored);
  for (int i = 0; i < CALLERS; i++) {
    callers[i].number = i;
    MUST(lam_context_branch(shared, &callers[i].context, &failure));
    pthread_create(&callers[i].thread, NULL, call, &callers[i]);
  }
  disturb(callers);
  for (int i = 0; i < CALLERS; i++) {
    pthread_join(callers[i].thread, NULL);
    ck_assert_msg(callers[i].wrong == 0, "caller %d: %s", i, callers[i].error.message);
    lam_context_release(callers[i].context);
  }
  lam_file_release(file);
  lam_context_memory_usage(shared, &usage);
  ck_assert_int_eq(usage.host_bytes, 0);
  lam_context_release(shared);
  free(stored.bytes);
  free(table);
}
END_TEST

int main(void) {
  TCase *tests = tcase_create("threads");
  tcase_add_test(tests, each_caller_gets_its_result_or_its_own_cancellation);
  return run_case("threads", tests);
}
