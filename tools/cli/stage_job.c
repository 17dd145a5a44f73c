/* Gives a stage its sources and sinks, and reports on it. */
#include "stage_job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static lam_status open_input(stage_input *input, lam_error *error) {
  job *files = &input->files;
  LAM_TRY(open_files(files, error));
  return lam_batch_source_from_files(files->context, files->files, files->paths.count,
                                     &files->asked->reader, &input->source, error);
}

/* The filter and the columns are for the rows that are written. */
lam_status open_second_input(stage_job *work, lam_names paths, lam_error *error) {
  const job *first = &work->input.files;
  work->second_request = *first->asked;
  work->second_request.inputs = paths;
  work->second_request.reader.filter = NULL;
  work->second.files = (job){.asked = &work->second_request, .context = first->context};
  LAM_TRY(list_inputs(&work->second.files, error));
  return open_input(&work->second, error);
}

lam_status open_result(stage_job *work, const char *path, const lam_batch_sink **sink,
                       lam_error *error) {
  job *files = &work->input.files;
  const request *asked = files->asked;
  if (!path)
    return LAM_OK;
  bool is_main = work->result_count == 0, is_piped = strcmp(path, "-") == 0;
  lam_file_format format =
      is_main && asked->to != NOT_GIVEN ? (lam_file_format)asked->to : lam_format_of_path(path);
  if (format == LAM_FORMAT_COMPRESSED_TEXT)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "%s: a stage does not write compressed text",
                    path);
  if (format == LAM_FORMAT_PARQUET && is_piped && isatty(STDOUT_FILENO))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "standard output is a terminal: redirect it, or add --to csv");
  lam_sink bytes = *standard_output();
  if (!is_piped)
    LAM_TRY(lam_sink_to_path(path, &asked->sink, &bytes, error));
  lam_batch_sink *made = &work->results[work->result_count++];
  *sink = made;
  if (format != LAM_FORMAT_PARQUET)
    return open_text_sink(&bytes, format, asked->keeps_formulas, made, error);
  lam_writer_options side = {.compression = asked->writer.compression};
  return lam_batch_sink_to_parquet(files->context, &bytes, is_main ? &asked->writer : &side,
                                   is_main ? &files->written : NULL, made, error);
}

static bool report_progress(void *state, const char *phase, int64_t done, int64_t total) {
  job *files = state;
  charge_time(files, STAGE_READ);
  draw_progress(files, (double)done / (double)lam_max(total, lam_max(done, 1)), phase);
  return true;
}

static void print_summary(const stage_job *work, double seconds) {
  const lam_stage_summary *summary = &work->summary;
  fprintf(stderr,
          "%" PRId64 " rows in, %" PRId64 " out; %" PRId64 " groups, the largest of %" PRId64,
          summary->rows_in, summary->rows_out, summary->groups, summary->largest_group);
  if (summary->large_buckets > 0)
    fprintf(stderr, "; %" PRId64 " buckets too large to compare in full", summary->large_buckets);
  if (summary->scratch_bytes > 0)
    fprintf(stderr, "; %" PRId64 " MiB of scratch", lam_divide_up(summary->scratch_bytes, LAM_MIB));
  fputc('\n', stderr);
  for (const lam_phase_time *at = summary->phases; at < summary->phases + summary->phase_count;
       at++)
    fprintf(stderr, "%s %.2f s, ", at->name, at->seconds);
  fprintf(stderr, "total %.2f s on %s\n", seconds,
          work->input.files.device == LAM_DEVICE_CUDA ? "cuda" : "cpu");
}

static void print_stats(const stage_job *work, double seconds) {
  const job *files = &work->input.files;
  const lam_stage_summary *summary = &work->summary;
  lam_memory_usage usage;
  lam_context_memory_usage(files->context, &usage);
  fprintf(stderr, "{\"device\": \"%s\"", files->device == LAM_DEVICE_CUDA ? "cuda" : "cpu");
  const struct {
    const char *name;
    int64_t value;
  } counts[] = {{"threads", lam_context_threads(files->context)},
                {"rows_in", summary->rows_in},
                {"rows", summary->rows_out},
                {"groups", summary->groups},
                {"largest_group", summary->largest_group},
                {"large_buckets", summary->large_buckets},
                {"scratch_bytes", summary->scratch_bytes},
                {"fragments", files->written.fragments},
                {"pages", files->written.pages},
                {"row_groups", files->written.row_groups},
                {"bytes_written", files->written.bytes},
                {"peak_host_bytes", usage.peak_host_bytes},
                {"peak_device_bytes", usage.peak_device_bytes}};
  for (int index = 0; index < LAM_COUNT_OF(counts); index++)
    fprintf(stderr, ", \"%s\": %" PRId64, counts[index].name, counts[index].value);
  fprintf(stderr, ", \"seconds\": {\"open\": %.6f, ", files->seconds[STAGE_OPEN]);
  for (const lam_phase_time *at = summary->phases; at < summary->phases + summary->phase_count;
       at++)
    fprintf(stderr, "\"%s\": %.6f, ", at->name, at->seconds);
  fprintf(stderr, "\"total\": %.6f}}\n", seconds);
}

static void close_source(const lam_batch_source *source) {
  if (source->close)
    source->close(source->state);
}

lam_status run_stage(const request *asked, lam_status (*run)(stage_job *work, lam_error *error),
                     lam_error *error) {
  stage_job work = {.options = {asked->scratch, report_progress, &work.input.files}};
  job *files = &work.input.files;
  lam_status status = start_job(asked, true, files, error);
  if (status == LAM_OK)
    status = open_input(&work.input, error);
  if (status == LAM_OK) {
    cancel_on_signals(files);
    charge_time(files, STAGE_OPEN);
    status = run(&work, error);
  }
  for (int index = 0; index < work.result_count; index++) {
    if (work.results[index].close)
      work.results[index].close(work.results[index].state);
  }
  close_source(&work.input.source);
  close_source(&work.second.source);
  hide_progress(files);
  charge_time(files, STAGE_WRITE);
  if (status == LAM_OK)
    print_summary(&work, files->stage_started - files->started);
  if (status == LAM_OK && asked->wants_stats)
    print_stats(&work, files->stage_started - files->started);
  files->has_own_stats = true;
  work.second.files.context = NULL;
  if (work.second.files.asked) {
    work.second.files.has_own_stats = true;
    end_job(&work.second.files, status);
  }
  return end_job(files, status);
}
