/* What a database asks of the public API: planning, its own IO and threads, and control. */
#include "run_tests.h"
#include "wide_table.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static wide_table *table;
static lam_memory_output stored;

static lam_context *open_context(int device, lam_context_options options) {
  lam_context *context;
  options.device = (lam_device)device;
  MUST(lam_context_create(&options, &context, &failure));
  return context;
}

static void store_table(void) {
  lam_context *context = open_context(LAM_DEVICE_CPU, (lam_context_options){.threads = 1});
  table = make_table("abcdef");
  MUST(write_table(context, table, NULL, &stored));
  lam_context_release(context);
}

static void free_table(void) {
  free(table);
  free(stored.bytes);
  stored = (lam_memory_output){0};
}

/* What the callbacks have seen. */
static struct {
  pthread_t caller;
  atomic_int calls_elsewhere, reads, many_reads, requests, warnings, details;
  atomic_long bytes_read, bytes_held;
  int64_t most_read, most_held, last_done, last_total, reports, most_reports;
} seen;

static void forget_calls(void) {
  memset(&seen, 0, sizeof seen);
  seen.caller = pthread_self();
  seen.most_read = seen.most_held = seen.most_reports = INT64_MAX;
}

static void note_thread(void) {
  seen.calls_elsewhere += !pthread_equal(pthread_self(), seen.caller);
}

static lam_status read_one(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                           lam_error *error) {
  (void)state, (void)error;
  note_thread();
  *count = size < seen.most_read ? size : seen.most_read;
  memcpy(bytes, (const char *)stored.bytes + offset, (size_t)*count);
  seen.reads++;
  seen.bytes_read += *count;
  return LAM_OK;
}

static lam_status read_many(void *state, lam_read_request *requests, int64_t count,
                            lam_error *error) {
  for (lam_read_request *next = requests; next < requests + count; next++)
    read_one(state, next->offset, next->size, next->bytes, &next->count, error);
  seen.reads -= (int)count;
  seen.requests += (int)count;
  seen.many_reads++;
  return LAM_OK;
}

static lam_file *open_source(lam_context *context, lam_source source) {
  lam_file *file;
  source.size = stored.size;
  source.read = read_one;
  MUST(lam_file_open(context, &source, &file, &failure));
  seen.reads = 0;
  seen.bytes_read = 0;
  return file;
}

static void *allocate(void *state, size_t size) {
  (void)state;
  note_thread();
  if (seen.bytes_held + (long)size > seen.most_held)
    return NULL;
  seen.bytes_held += (long)size;
  return aligned_alloc(64, (size + 63) / 64 * 64);
}

static void deallocate(void *state, void *memory, size_t size) {
  (void)state;
  note_thread();
  seen.bytes_held -= (long)size;
  free(memory);
}

static void log_line(void *state, lam_log_level level, const char *message) {
  (void)state;
  note_thread();
  seen.warnings += level == LAM_LOG_WARNING && strstr(message, "memory was refused");
  seen.details += level == LAM_LOG_DEBUG;
}

static bool report(void *state, int64_t done, int64_t total) {
  (void)state;
  ck_assert(pthread_equal(pthread_self(), seen.caller));
  ck_assert_int_ge(done, seen.last_done);
  seen.last_done = done;
  seen.last_total = total;
  return ++seen.reports < seen.most_reports;
}

static int count_threads(void) {
  DIR *folder = opendir("/proc/self/task");
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(folder));)
    count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

START_TEST(a_server_can_fork_with_a_context_and_a_footer_at_hand) {
  lam_context *context = open_context(LAM_DEVICE_CPU, (lam_context_options){.threads = 4});
  lam_file *file = open_bytes(context, &stored);
  ck_assert_int_eq(count_threads(), 1);
  ck_assert_ptr_null(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
  pid_t child = fork();
  if (child == 0)
    _exit(read_files(context, &file, 1, NULL).rows == ROWS && count_threads() > 1 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  ck_assert_int_eq(status, 0);
  lam_file_release(file);
  lam_context_release(context);
}
END_TEST

START_TEST(no_signal_gets_a_handler) {
  struct sigaction before[NSIG] = {0}, after = {0};
  for (int number = 1; number < SIGRTMIN - 2; number++)
    sigaction(number, NULL, &before[number]);
  lam_context *context = open_context(_i, (lam_context_options){.threads = 4});
  lam_file *file = open_bytes(context, &stored);
  assert_whole(read_files(context, &file, 1, NULL));
  for (int number = 1; number < SIGRTMIN - 2; number++) {
    sigaction(number, NULL, &after);
    ck_assert(after.sa_handler == before[number].sa_handler);
  }
  lam_file_release(file);
  lam_context_release(context);
}
END_TEST

START_TEST(with_one_thread_every_callback_is_on_the_callers) {
  lam_context *context =
      open_context(_i, (lam_context_options){.threads = 1,
                                             .host_allocator = {allocate, deallocate, NULL},
                                             .logger = {log_line, NULL, LAM_LOG_DEBUG}});
  lam_memory_output copy = {0};
  MUST(write_table(context, table, NULL, &copy));
  ck_assert_int_eq(seen.details, GROUPS);
  lam_file *file = open_source(context, (lam_source){0});
  assert_whole(read_files(context, &file, 1, NULL));
  lam_file_release(file);
  lam_context_release(context);
  ck_assert_int_eq(seen.calls_elsewhere, 0);
  ck_assert_int_gt(seen.details, GROUPS);
  free(copy.bytes);
}
END_TEST

START_TEST(neighbouring_ranges_are_asked_for_as_one) {
  static const char *const names[] = {"a", "b", "d"};
  lam_reader_options options = {.columns = {names, 3}};
  lam_context *context = open_context(_i, (lam_context_options){.threads = 3});
  const struct {
    lam_source source;
    int reads, many_reads, requests;
  } cases[] = {{{.gap_bytes = 0}, 1, 0, 0},
               {{.gap_bytes = 1}, 2 * GROUPS, 0, 0},
               {{.gap_bytes = 1, .read_many = read_many}, 0, 1, 2 * GROUPS}};
  for (int i = 0; i < 3; i++) {
    lam_file *file = open_source(context, cases[i].source);
    tally result = read_files(context, &file, 1, &options);
    ck_assert_int_eq(result.sums[2], sum_of(3, 0, ROWS));
    ck_assert_int_eq(seen.reads, cases[i].reads);
    ck_assert_int_eq(seen.many_reads, cases[i].many_reads);
    ck_assert_int_eq(seen.requests, cases[i].requests);
    ck_assert(i == 0 || seen.bytes_read < stored.size / 2);
    lam_file_release(file);
  }
  lam_context_release(context);
}
END_TEST

START_TEST(what_a_source_leaves_of_many_ranges_is_asked_for_again) {
  lam_context *context = open_context(_i, (lam_context_options){.threads = 3});
  lam_file *file = open_source(context, (lam_source){.read_many = read_many});
  seen.most_read = 777;
  assert_whole(read_files(context, &file, 1, NULL));
  ck_assert_int_eq(seen.many_reads, 1);
  lam_file_release(file);
  lam_context_release(context);
}
END_TEST

START_TEST(refused_memory_makes_batches_smaller_and_leaves_the_context_usable) {
  lam_context *context = open_context(
      LAM_DEVICE_CPU, (lam_context_options){.threads = 1,
                                            .host_allocator = {allocate, deallocate, NULL},
                                            .logger = {.write = log_line}});
  lam_file *file = open_source(context, (lam_source){0});
  seen.most_held = seen.bytes_held;
  ck_assert_int_eq(read_files(context, &file, 1, NULL).status, LAM_ERROR_MEMORY);
  seen.most_held += sizeof table->values;
  tally result = read_files(context, &file, 1, NULL);
  assert_whole(result);
  ck_assert_int_gt(result.batches, 1);
  ck_assert(seen.warnings > 0 && seen.details == 0);
  lam_file_release(file);
  lam_context_release(context);
}
END_TEST

START_TEST(a_planner_sees_columns_sizes_and_statistics_without_a_read) {
  lam_context *context = open_context(LAM_DEVICE_CPU, (lam_context_options){0});
  lam_file *file = open_source(context, (lam_source){0});
  lam_column_info column;
  lam_row_group_info group;
  lam_chunk_info chunk;
  ck_assert_int_eq(lam_file_columns(file), COLUMNS);
  MUST(lam_file_describe_column(file, 2, &column, &failure));
  ck_assert(!strcmp(column.path, "c") && !strcmp(column.format, "l") && !column.is_repeated);
  ck_assert_int_eq(column.field_id, FIRST_ID + 2);
  for (int64_t g = 0, offset = sizeof "PAR1" - 1; g < GROUPS; g++) {
    MUST(lam_file_describe_row_group(file, g, &group, &failure));
    ck_assert(group.rows.first == g * GROUP_ROWS && group.rows.count == GROUP_ROWS);
    ck_assert_int_eq(group.offset, offset);
    for (int i = 0; i < COLUMNS; i++, offset += chunk.stored_bytes) {
      MUST(lam_file_describe_chunk(file, g, i, &chunk, &failure));
      ck_assert(chunk.offset == offset && chunk.values == GROUP_ROWS && chunk.nulls == 0);
      ck_assert(chunk.has_bounds && !chunk.least.data && chunk.least.size == sizeof(int64_t));
      ck_assert_int_eq(chunk.least.value.int64, value_at(group.rows.first, i));
      ck_assert_int_eq(chunk.greatest.value.int64, value_at((g + 1) * GROUP_ROWS - 1, i));
    }
    ck_assert_int_eq(group.offset + group.stored_bytes, offset);
  }
  ck_assert_int_eq(lam_file_describe_chunk(file, GROUPS, 0, &chunk, NULL), LAM_ERROR_ARGUMENT);
  ck_assert_int_eq(lam_file_describe_column(file, -1, &column, NULL), LAM_ERROR_ARGUMENT);
  ck_assert_int_eq(seen.reads, 0);
  lam_file_release(file);
  lam_context_release(context);
}
END_TEST

typedef struct split_reader {
  pthread_t thread;
  lam_context *context;
  lam_file *file;
  int64_t offset, size;
  tally result;
} split_reader;

static void *read_split(void *argument) {
  split_reader *work = argument;
  lam_row_range rows = {0};
  lam_chunk_info chunk;
  if (lam_file_describe_chunk(work->file, 0, 0, &chunk, NULL) == LAM_OK &&
      lam_file_split(work->file, work->offset, work->size, &rows, NULL) == LAM_OK)
    work->result = read_files(work->context, &work->file, 1,
                              &(lam_reader_options){.row_ranges = &rows, .row_range_count = 1});
  return NULL;
}

START_TEST(threads_share_a_footer_and_their_splits_give_each_row_once) {
  enum { MOST_SPLITS = 7 };
  lam_context *context = open_context(_i, (lam_context_options){.threads = 2});
  for (int splits = 1; splits <= MOST_SPLITS; splits += 3) {
    lam_file *file = open_bytes(context, &stored);
    split_reader readers[MOST_SPLITS];
    int64_t size = stored.size / splits + 1, rows = 0, used = 0;
    for (int i = 0; i < splits; i++) {
      readers[i] =
          (split_reader){.context = context, .file = file, .offset = i * size, .size = size};
      pthread_create(&readers[i].thread, NULL, read_split, &readers[i]);
    }
    for (int i = 0; i < splits; rows += readers[i++].result.rows) {
      pthread_join(readers[i].thread, NULL);
      ck_assert_int_eq(readers[i].result.rows % GROUP_ROWS, 0);
      ck_assert_int_eq(readers[i].result.sums[1], sum_of(1, rows, rows + readers[i].result.rows));
      used += readers[i].result.rows > 0;
    }
    ck_assert_int_eq(rows, ROWS);
    ck_assert_int_ge(used, splits < GROUPS ? 1 : GROUPS - 1);
    lam_file_release(file);
  }
  lam_context_release(context);
}
END_TEST

START_TEST(ids_choose_and_filter_columns_that_were_renamed) {
  lam_context *context = open_context(_i, (lam_context_options){0});
  wide_table *renamed = make_table("fedcba");
  lam_memory_output other = {0};
  MUST(write_table(context, renamed, NULL, &other));
  lam_file *files[] = {open_bytes(context, &stored), open_bytes(context, &other)};
  lam_filter *filter;
  MUST(lam_filter_parse("c <= 9002", &filter, &failure));
  int32_t ids[] = {FIRST_ID + 4, FIRST_ID};
  lam_reader_options options = {.field_ids = {ids, 2}, .filter = filter};
  tally result = read_files(context, files, 2, &options);
  ck_assert_msg(result.rows == 20, "%s", result.error.message);
  ck_assert(result.sums[0] == 2 * sum_of(4, 0, 10) && result.sums[1] == 2 * sum_of(0, 0, 10));
  ids[1] = 99;
  ck_assert_ptr_nonnull(strstr(read_files(context, files, 2, &options).error.message, "id 99"));
  lam_filter_free(filter);
  lam_file_release(files[0]);
  lam_file_release(files[1]);
  lam_context_release(context);
  free(other.bytes);
  free(renamed);
}
END_TEST

START_TEST(a_batch_that_has_not_counted_its_null_rows_is_written_if_it_has_none) {
  static uint8_t validity[ROWS / 8];
  lam_context *context = open_context(_i, (lam_context_options){0});
  wide_table *uncounted = make_table("abcdef");
  lam_memory_output file = {0};
  uncounted->buffers[COLUMNS][0] = memset(validity, UINT8_MAX, sizeof validity);
  uncounted->batch.array.null_count = -1;
  MUST(write_table(context, uncounted, NULL, &file));
  validity[sizeof validity - 1] >>= 1;
  ck_assert_int_eq(write_table(context, uncounted, NULL, &file), LAM_ERROR_ARGUMENT);
  free(file.bytes);
  free(uncounted);
  lam_context_release(context);
}
END_TEST

START_TEST(progress_reaches_the_end_and_can_cancel) {
  lam_context *context = open_context(_i, (lam_context_options){.threads = 3});
  lam_file *file = open_bytes(context, &stored);
  lam_reader_options options = {.progress = {report, NULL}};
  lam_memory_output copy = {0};
  assert_whole(read_files(context, &file, 1, &options));
  ck_assert(seen.last_done == ROWS && seen.last_total == ROWS);
  forget_calls();
  MUST(write_table(context, table, &options.progress, &copy));
  ck_assert(seen.last_done == ROWS && seen.reports == GROUPS);
  forget_calls();
  seen.most_reports = 1;
  ck_assert_int_eq(write_table(context, table, &options.progress, &copy), LAM_ERROR_CANCELLED);
  ck_assert_int_eq(read_files(context, &file, 1, &options).status, LAM_ERROR_CANCELLED);
  assert_whole(read_files(context, &file, 1, NULL));
  lam_file_release(file);
  lam_context_release(context);
  free(copy.bytes);
}
END_TEST

static void *cancel(void *context) {
  lam_context_cancel(context);
  return NULL;
}

START_TEST(a_branch_is_cancelled_alone_or_with_its_context) {
  lam_context *context = open_context(_i, (lam_context_options){0}), *one, *other;
  lam_file *file = open_bytes(context, &stored);
  MUST(lam_context_branch(context, &one, &failure));
  MUST(lam_context_branch(context, &other, &failure));
  pthread_t thread;
  pthread_create(&thread, NULL, cancel, one);
  pthread_join(thread, NULL);
  ck_assert_int_eq(read_files(one, &file, 1, NULL).status, LAM_ERROR_CANCELLED);
  assert_whole(read_files(other, &file, 1, NULL));
  lam_context_cancel(context);
  lam_context_release(context);
  ck_assert_int_eq(read_files(other, &file, 1, NULL).status, LAM_ERROR_CANCELLED);
  lam_file_release(file);
  lam_context_release(one);
  lam_context_release(other);
}
END_TEST

static int run(TCase *tests) {
  tcase_add_checked_fixture(tests, store_table, free_table);
  tcase_add_checked_fixture(tests, forget_calls, NULL);
  return run_case("embedding", tests);
}

int main(void) {
  TCase *tests = tcase_create("before CUDA starts its threads");
  tcase_add_test(tests, a_server_can_fork_with_a_context_and_a_footer_at_hand);
  tcase_add_test(tests, refused_memory_makes_batches_smaller_and_leaves_the_context_usable);
  tcase_add_test(tests, a_planner_sees_columns_sizes_and_statistics_without_a_read);
  int failed = run(tests);
  int devices = lam_device_count() > 0 ? LAM_DEVICE_CUDA + 1 : LAM_DEVICE_CPU + 1;
  tests = tcase_create("on each device");
  tcase_add_loop_test(tests, no_signal_gets_a_handler, 0, devices);
  tcase_add_loop_test(tests, with_one_thread_every_callback_is_on_the_callers, 0, devices);
  tcase_add_loop_test(tests, neighbouring_ranges_are_asked_for_as_one, 0, devices);
  tcase_add_loop_test(tests, what_a_source_leaves_of_many_ranges_is_asked_for_again, 0, devices);
  tcase_add_loop_test(tests, threads_share_a_footer_and_their_splits_give_each_row_once, 0,
                      devices);
  tcase_add_loop_test(tests, ids_choose_and_filter_columns_that_were_renamed, 0, devices);
  tcase_add_loop_test(tests, a_batch_that_has_not_counted_its_null_rows_is_written_if_it_has_none,
                      0, devices);
  tcase_add_loop_test(tests, progress_reaches_the_end_and_can_cancel, 0, devices);
  tcase_add_loop_test(tests, a_branch_is_cancelled_alone_or_with_its_context, 0, devices);
  failed += run(tests);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
