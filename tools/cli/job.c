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

static lam_status list_inputs(job *work, lam_error *error) {
  const request *asked = work->asked;
  int format = asked->command->bit & (INSPECT | VERIFY) ? LAM_FORMAT_PARQUET : asked->from;
  for (int64_t index = 0; asked->command->bit != BLOCKS && index < asked->inputs.count; index++)
    LAM_TRY(lam_paths_add(&work->paths, asked->inputs.names[index], format, error));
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

void note_formulas(job *work) {
  if (work->formulas > 0)
    fprintf(stderr,
            "lamella: a ' now starts %" PRId64
            " values that a spreadsheet would run; --keep-formulas leaves them as they are\n",
            work->formulas);
  work->formulas = 0;
}

lam_status end_job(job *work, lam_status status) {
  hide_progress(work);
  lam_reader_stats read = {0};
  if (work->schema.release)
    work->schema.release(&work->schema);
  if (work->scan && status == LAM_OK)
    lam_scan_get_stats(work->scan, &read);
  lam_scan_close(work->scan);
  lam_dataset_close(work->dataset);
  lam_output_clear(&work->notes);
  if (status == LAM_OK)
    note_formulas(work);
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
  if (caught_signal && signal(caught_signal, SIG_DFL) != SIG_ERR)
    raise(caught_signal);
}

const lam_sink *standard_output(void) {
  static lam_sink sink;
  lam_sink_to_descriptor(STDOUT_FILENO, "standard output", &sink);
  return &sink;
}
