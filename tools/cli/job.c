/* Starts and ends a job, and reports on it. */
#include "job.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static lam_context *volatile cancelled_context;
static volatile sig_atomic_t caught_signal;

static double now(void) {
  const double nanosecond = 1e-9;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * nanosecond;
}

void charge_time(job *work, enum stage stage) {
  double time = now();
  work->seconds[stage] += time - work->stage_started;
  work->stage_started = time;
}

static lam_status make_context(job *work, bool may_choose_gpu, lam_error *error) {
  const request *asked = work->asked;
  lam_context_options options = {.device = asked->device.device,
                                 .device_index = asked->device.index,
                                 .threads = (int32_t)asked->threads,
                                 .memory_limit = asked->memory};
  if (asked->device.is_automatic && may_choose_gpu)
    options.device = lam_device_choose(work->paths.bytes, options.threads);
  lam_status status = lam_context_create(&options, &work->context, error);
  if (status != LAM_OK && asked->device.is_automatic && options.device != LAM_DEVICE_CPU) {
    options.device = LAM_DEVICE_CPU;
    status = lam_context_create(&options, &work->context, error);
  }
  work->device = options.device;
  return status;
}

lam_status list_inputs(job *work, lam_error *error) {
  const request *asked = work->asked;
  for (int64_t index = 0; index < asked->inputs.count; index++) {
    const char *path = asked->inputs.names[index];
    LAM_TRY(lam_paths_add(&work->paths, path, error));
    if ((asked->from == NOT_GIVEN ? (int)lam_format_of_path(path) : asked->from) !=
        LAM_FORMAT_PARQUET)
      return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "%s: reading CSV and JSON is not supported yet",
                      path);
  }
  return LAM_OK;
}

lam_status start_job(const request *asked, bool may_choose_gpu, job *work, lam_error *error) {
  *work = (job){.asked = asked, .started = now()};
  work->stage_started = work->started;
  LAM_TRY(list_inputs(work, error));
  return make_context(work, may_choose_gpu, error);
}

static void print_stats(const job *work, const lam_reader_stats *read,
                        const lam_memory_usage *usage) {
  fprintf(stderr,
          "{\"device\": \"%s\", \"threads\": %d, \"rows\": %" PRId64 ", \"fragments\": %" PRId64
          ", \"pages\": %" PRId64 ", \"row_groups\": %" PRId64 ", \"bytes_fetched\": %" PRId64
          ", \"bytes_written\": %" PRId64 ", \"peak_host_bytes\": %" PRId64
          ", \"peak_device_bytes\": %" PRId64
          ", \"seconds\": {\"open\": %.6f, \"read\": %.6f, \"write\": %.6f, \"total\": %.6f}}\n",
          work->device == LAM_DEVICE_CUDA ? "cuda" : "cpu", lam_context_threads(work->context),
          work->rows, work->written.fragments, work->written.pages, work->written.row_groups,
          read->bytes_fetched, work->written.bytes, usage->peak_host_bytes,
          usage->peak_device_bytes, work->seconds[STAGE_OPEN], work->seconds[STAGE_READ],
          work->seconds[STAGE_WRITE], now() - work->started);
}

lam_status end_job(job *work, lam_status status) {
  hide_progress(work);
  lam_reader_stats read = {0};
  if (work->schema.release)
    work->schema.release(&work->schema);
  if (work->reader) {
    lam_reader_get_stats(work->reader, &read);
    lam_reader_close(work->reader);
  }
  for (int64_t index = 0; work->files && index < work->paths.count; index++)
    if (work->files[index])
      lam_file_release(work->files[index]);
  free(work->files);
  lam_paths_clear(&work->paths);
  cancelled_context = NULL;
  if (status == LAM_OK && work->asked->wants_stats && !work->has_own_stats) {
    lam_memory_usage usage;
    lam_context_memory_usage(work->context, &usage);
    print_stats(work, &read, &usage);
  }
  if (work->context)
    lam_context_release(work->context);
  return status;
}

void draw_progress(job *work, double done, const char *label) {
  static const char full[] = "##############################";
  const int width = sizeof full - 1;
  const double first_after = 0.3;
  const double interval = 0.1;
  double time = work->stage_started;
  if (time < work->started + first_after || time < work->progress_shown + interval ||
      !isatty(STDERR_FILENO))
    return;
  fprintf(stderr, "\r[%-*.*s] %3.0f%%  %s\033[K", width, (int)(done * width), full, done * 100,
          label);
  work->progress_shown = time;
}

void show_progress(job *work) {
  lam_reader_stats stats;
  char label[sizeof "-9223372036854775808 rows"];
  lam_reader_get_stats(work->reader, &stats);
  snprintf(label, sizeof label, "%" PRId64 " rows", stats.rows);
  draw_progress(work, (double)stats.rows_scanned / (double)lam_max(stats.rows_total, 1), label);
}

void hide_progress(job *work) {
  if (work->progress_shown > 0)
    fputs("\r\033[K", stderr);
  work->progress_shown = 0;
}

static void cancel(int number) {
  lam_context *context = cancelled_context;
  caught_signal = number;
  if (context)
    lam_context_cancel(context);
}

void cancel_on_signals(job *work) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  cancelled_context = work->context;
  /* The handler runs once, so that a second signal ends a job that is stuck. */
  struct sigaction action = {.sa_handler = cancel, .sa_flags = (int)SA_RESETHAND};
  for (int index = 0; index < LAM_COUNT_OF(numbers); index++) {
    struct sigaction old;
    if (sigaction(numbers[index], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(numbers[index], &action, NULL);
  }
}

void end_if_interrupted(void) {
  if (caught_signal)
    raise(caught_signal);
}

const lam_sink *standard_output(void) {
  static lam_sink sink;
  lam_sink_to_descriptor(STDOUT_FILENO, "standard output", &sink);
  return &sink;
}
