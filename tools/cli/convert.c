/* The commands that move rows: convert and cat. */
#include "job.h"
#include "text/printer.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static lam_status next_batch(job *work, struct ArrowDeviceArray *batch, lam_error *error) {
  LAM_TRY(lam_reader_next(work->reader, batch, error));
  charge_time(work, STAGE_READ);
  return LAM_OK;
}

static lam_status write_batches(job *work, lam_writer *writer, lam_error *error) {
  for (;;) {
    struct ArrowDeviceArray batch;
    LAM_TRY(next_batch(work, &batch, error));
    if (!batch.array.release)
      break;
    work->rows += batch.array.length;
    LAM_TRY(lam_writer_write(writer, &batch, error));
    charge_time(work, STAGE_WRITE);
    show_progress(work);
  }
  LAM_TRY(lam_writer_finish(writer, error));
  lam_writer_get_stats(writer, &work->written);
  charge_time(work, STAGE_WRITE);
  return LAM_OK;
}

/* Takes the sink. */
static lam_status write_parquet(job *work, const lam_sink *sink, lam_error *error) {
  lam_writer *writer;
  LAM_TRY(
      lam_writer_open(work->context, &work->schema, sink, &work->asked->writer, &writer, error));
  charge_time(work, STAGE_OPEN);
  lam_status status = write_batches(work, writer, error);
  lam_writer_close(writer);
  return status;
}

static lam_status print_batches(job *work, lam_printer *printer, lam_error *error) {
  int64_t limit = work->asked->limit == NOT_GIVEN ? INT64_MAX : work->asked->limit;
  LAM_TRY(lam_printer_start(printer, &work->schema, error));
  charge_time(work, STAGE_OPEN);
  while (work->rows < limit) {
    struct ArrowDeviceArray batch;
    LAM_TRY(next_batch(work, &batch, error));
    if (!batch.array.release)
      break;
    int64_t rows = lam_min(batch.array.length, limit - work->rows);
    lam_status status = lam_printer_print(printer, &batch.array, rows, error);
    batch.array.release(&batch.array);
    LAM_TRY(status);
    work->rows += rows;
    charge_time(work, STAGE_WRITE);
    if (work->asked->output && !printer->is_terminal)
      show_progress(work);
  }
  return lam_printer_finish(printer, error);
}

/* Takes the sink. */
static lam_status write_text(job *work, const lam_sink *sink, lam_print_style style,
                             bool is_terminal, lam_error *error) {
  lam_printer printer = {.out.sink = sink,
                         .style = style,
                         .is_terminal = is_terminal,
                         .keeps_formulas = work->asked->keeps_formulas};
  lam_status status = print_batches(work, &printer, error);
  if (status == LAM_OK && sink->commit)
    status = lam_error_at(error, sink->commit(sink->state, error), "%s", sink->name);
  if (sink->close)
    sink->close(sink->state);
  work->written.bytes = printer.out.written;
  hide_progress(work);
  if (status == LAM_OK && printer.formulas > 0)
    fprintf(stderr,
            "lamella: a ' now starts %" PRId64
            " values that a spreadsheet would run; --keep-formulas leaves them as they are\n",
            printer.formulas);
  lam_printer_clear(&printer);
  return status;
}

/* Printing is slow beside decoding, so small batches cost nothing and keep it responsive. */
static lam_reader_options options_for_text(const request *asked) {
  enum { PRINTED_BATCH_ROWS = 1 << 16 };
  lam_reader_options options = asked->reader;
  options.host_output = true;
  options.batch_rows = PRINTED_BATCH_ROWS;
  return options;
}

static lam_status convert(job *work, lam_file_format format, lam_error *error) {
  _Static_assert((int)LAM_FORMAT_CSV == (int)LAM_PRINT_CSV &&
                     (int)LAM_FORMAT_JSON == (int)LAM_PRINT_JSON,
                 "a text format is its style");
  const request *asked = work->asked;
  bool is_piped = strcmp(asked->output, "-") == 0;
  bool is_terminal = is_piped && isatty(STDOUT_FILENO);
  if (format == LAM_FORMAT_COMPRESSED_TEXT)
    return LAM_FAIL(
        error, LAM_ERROR_UNSUPPORTED,
        "%s: writing compressed text is not supported yet; pipe `-o - --to FORMAT` to a compressor",
        asked->output);
  if (format == LAM_FORMAT_PARQUET && is_terminal)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "standard output is a terminal: redirect it, or use `lamella cat`");
  LAM_TRY(open_reader(work, format == LAM_FORMAT_PARQUET ? asked->reader : options_for_text(asked),
                      error));
  lam_sink sink = *standard_output();
  if (!is_piped) {
    cancel_on_signals(work);
    LAM_TRY(lam_sink_to_path(asked->output, &asked->sink, &sink, error));
  }
  if (format == LAM_FORMAT_PARQUET)
    return write_parquet(work, &sink, error);
  return write_text(work, &sink, (lam_print_style)format, is_terminal, error);
}

lam_status run_convert(const request *asked, lam_error *error) {
  lam_file_format format =
      asked->to == NOT_GIVEN ? lam_format_of_path(asked->output) : (lam_file_format)asked->to;
  job work;
  lam_status status = start_job(asked, format == LAM_FORMAT_PARQUET, &work, error);
  return end_job(&work, status == LAM_OK ? convert(&work, format, error) : status);
}

static lam_status cat(job *work, lam_error *error) {
  const request *asked = work->asked;
  lam_reader_options options = options_for_text(asked);
  lam_row_range first_rows = {0, asked->limit};
  if (asked->limit > 0 && !asked->filter) {
    options.row_ranges = &first_rows;
    options.row_range_count = 1;
  }
  if (asked->style == LAM_PRINT_TABLE)
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters */
  LAM_TRY(open_reader(work, options, error));
  return write_text(work, standard_output(), (lam_print_style)asked->style, isatty(STDOUT_FILENO),
                    error);
}

lam_status run_cat(const request *asked, lam_error *error) {
  job work;
  lam_status status = start_job(asked, false, &work, error);
  return end_job(&work, status == LAM_OK ? cat(&work, error) : status);
}
