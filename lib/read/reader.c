/* The reader: keeps a window of batches under way, and hands them out in order. */
#include "read/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_BUDGET_SHARE = 4, SPARSE_BATCH_SHARE = 4 };
#define MOST_BATCH_ROWS ((int64_t)1 << 30)

static lam_status copy_row_ranges(lam_reader *reader, const lam_reader_options *options,
                                  lam_error *error) {
  static const lam_row_range all = {0, INT64_MAX};
  const lam_row_range *given = options->row_ranges ? options->row_ranges : &all;
  int64_t count = options->row_ranges ? options->row_range_count : 1, kept = 0, end = 0;
  lam_row_range *ranges = NULL;
  if (count < 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the count of row ranges is negative");
  LAM_TRY(LAM_NEW(&reader->arena, ranges, count, error));
  for (int64_t i = 0; i < count; i++) {
    if (given[i].first < end || given[i].count < 0)
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "row ranges must ascend, and not overlap");
    if (kept == 0 || given[i].first > end)
      ranges[kept++].first = given[i].first;
    end = given[i].first + lam_min(given[i].count, INT64_MAX - given[i].first);
    ranges[kept - 1].count = end - ranges[kept - 1].first;
  }
  reader->options.row_ranges = ranges;
  reader->options.row_range_count = kept;
  return LAM_OK;
}

static lam_status start(lam_reader *reader, lam_file *const *files, int64_t count,
                        const lam_reader_options *options, lam_error *error) {
  const lam_context *context = reader->context;
  const char *row_number = options->row_number_column;
  if (count < 1)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "there is no file to read");
  if (options->batch_rows < 0 || options->memory_budget < 0 ||
      (unsigned)options->int96_unit > LAM_INT96_MILLIS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a reader option is out of range");
  reader->options = (lam_reader_options){.batch_rows = options->batch_rows,
                                         .memory_budget = options->memory_budget,
                                         .skip_checksums = options->skip_checksums,
                                         .host_output = options->host_output,
                                         .progress = options->progress};
  if (row_number)
    LAM_TRY(lam_arena_copy_text(
        &reader->arena, (lam_span){(const uint8_t *)row_number, (int64_t)strlen(row_number)},
        &reader->options.row_number_column, error));
  LAM_TRY(copy_row_ranges(reader, options, error));
  int64_t limit = lam_pool_limit(context->pool);
  if (options->host_output)
    limit = lam_min(limit, lam_pool_limit(context->host));
  reader->budget = options->memory_budget ? lam_min(options->memory_budget, limit)
                                          : limit / DEFAULT_BUDGET_SHARE;
  reader->window = 1;
  reader->row_cap = MOST_BATCH_ROWS;
  LAM_TRY(LAM_NEW(&reader->arena, reader->inputs, count, error));
  reader->input_count = count;
  return lam_inputs_open(reader, files, options, error);
}

lam_status lam_reader_open(lam_context *context, lam_file *const *files, int64_t count,
                           const lam_reader_options *options, lam_reader **reader,
                           lam_error *error) {
  lam_reader *made = calloc(1, sizeof *made);
  *reader = NULL;
  if (!made)
    return LAM_FAIL_MEMORY(error);
  made->context = lam_context_retain(context);
  made->arena.pool = made->group.arena.pool = context->host;
  lam_status status =
      start(made, files, count, options ? options : &(lam_reader_options){0}, error);
  if (status == LAM_OK)
    *reader = made;
  else
    lam_reader_close(made);
  return status;
}

lam_status lam_reader_schema(const lam_reader *reader, struct ArrowSchema *schema,
                             lam_error *error) {
  return lam_schema_export(&reader->inputs->schema, reader->options.row_number_column, schema,
                           error);
}

static void rewind_to(lam_reader *reader, const lam_batch *batch) {
  reader->position = batch->start;
  reader->planned_rows = batch->table_row;
}

static lam_status start_batch(lam_reader *reader, bool *started, lam_error *error) {
  lam_context *context = reader->context;
  lam_batch *batch = calloc(1, sizeof *batch);
  if (!batch)
    return LAM_FAIL_MEMORY(error);
  batch->reader = reader;
  batch->expands_categories = reader->expands_categories;
  batch->is_tight = reader->is_tight;
  batch->arena.pool = batch->spans.pool = batch->pieces.pool = context->host;
  lam_status status = lam_plan_batch(reader, batch, error);
  *started = status == LAM_OK && batch->rows > 0;
  if (status != LAM_OK) {
    rewind_to(reader, batch);
    reader->group.input = NULL;
  }
  if (!*started) {
    lam_batch_free(batch);
    return status;
  }
  int64_t share = reader->budget / reader->window;
  batch->job = (lam_decode_job){.context = context,
                                .threads = reader->is_tight ? 1 : context->threads,
                                .output_limit = batch->rows > 1 ? share : INT64_MAX};
  *(reader->oldest ? &reader->newest->next : &reader->oldest) = batch;
  reader->newest = batch;
  reader->batches_under_way++;
  __atomic_fetch_add(&reader->stats.bytes_fetched, batch->bytes_fetched, __ATOMIC_RELAXED);
  LAM_LOG(context, LAM_LOG_DEBUG, "%s: reading %" PRId64 " rows from %" PRId64 " bytes",
          lam_source_name(&batch->input->file->source), batch->rows, batch->bytes_fetched);
  lam_task_start(context->workers, &batch->task, lam_batch_decode, batch);
  return LAM_OK;
}

/* A failure to plan is met again, and reported, once the batches before it are handed out. */
static lam_status fill_window(lam_reader *reader, lam_error *error) {
  lam_status status = LAM_OK;
  for (bool started = true;
       started && status == LAM_OK && reader->batches_under_way < reader->window;)
    status = start_batch(reader, &started, error);
  return reader->oldest ? LAM_OK : status;
}

static lam_batch *take_oldest(lam_reader *reader) {
  lam_batch *batch = reader->oldest;
  reader->oldest = batch->next;
  reader->batches_under_way--;
  return batch;
}

static void drop_batches(lam_reader *reader) {
  /* A running batch stops at its next claim. */
  for (lam_batch *batch = reader->oldest; batch; batch = batch->next)
    lam_decode_give_up(&batch->job);
  while (reader->oldest) {
    lam_batch *batch = take_oldest(reader);
    lam_task_abandon(reader->context->workers, &batch->task);
    lam_batch_free(batch);
  }
}

/* After a batch ran out of memory: whether it can be tried again with less. */
static bool shrink(lam_reader *reader, const lam_batch *batch) {
  const lam_decode_job *job = &batch->job;
  bool was_alone = job->threads == 1 && reader->is_tight;
  if (batch->rows == 1 && (job->too_large || was_alone))
    return false;
  if (job->too_large || was_alone) {
    int64_t parts = lam_max(lam_divide_up(job->output_bytes, lam_max(job->output_limit / 2, 1)), 2);
    reader->row_cap = lam_max(batch->rows / parts, 1);
  }
  LAM_LOG(reader->context, job->too_large ? LAM_LOG_DEBUG : LAM_LOG_WARNING,
          "%s: %s, so %" PRId64 " rows are read again in smaller steps",
          lam_source_name(&batch->input->file->source),
          job->too_large ? "a batch is too large" : "memory was refused", batch->rows);
  if (!job->too_large) {
    reader->is_tight = true;
    reader->window = 1;
  }
  return true;
}

/* After a batch failed: whether it can be tried again in another way. */
static bool adapt(lam_reader *reader, const lam_batch *batch, lam_status status) {
  if (status == LAM_ERROR_UNSUPPORTED && lam_batch_met_plain_categories(batch))
    reader->expands_categories = true;
  else if (status != LAM_ERROR_MEMORY || !shrink(reader, batch))
    return false;
  drop_batches(reader);
  rewind_to(reader, batch);
  return true;
}

static void accept_batch(lam_reader *reader, lam_batch *batch) {
  if (batch->rows * 2 > reader->row_cap &&
      batch->job.output_bytes < reader->budget / reader->window / SPARSE_BATCH_SHARE &&
      batch->job.output_bytes < INT32_MAX / SPARSE_BATCH_SHARE)
    reader->row_cap = lam_min(reader->row_cap * 2, MOST_BATCH_ROWS);
  reader->current = batch;
  reader->handed_out = 0;
  reader->stats.rows_scanned = batch->scanned_until;
}

static lam_status report_progress(const lam_reader *reader, lam_error *error) {
  return lam_report_progress(reader->options.progress, reader->stats.rows_scanned,
                             reader->stats.rows_total, error);
}

/* Leaves `current` NULL at the end of the input. */
static lam_status advance(lam_reader *reader, lam_error *error) {
  while (!reader->current) {
    LAM_TRY(lam_context_check(reader->context, error));
    LAM_TRY(fill_window(reader, error));
    if (!reader->oldest) {
      reader->stats.rows_scanned = reader->stats.rows_total;
      return report_progress(reader, error);
    }
    lam_batch *batch = take_oldest(reader);
    lam_status status = lam_task_wait(reader->context->workers, &batch->task, error);
    if (status == LAM_OK) {
      accept_batch(reader, batch);
      LAM_TRY(report_progress(reader, error));
      if (batch->array.length > 0)
        break;
      reader->current = NULL;
    } else if (adapt(reader, batch, status)) {
      status = LAM_OK;
    } else if (status == LAM_ERROR_MEMORY && !batch->job.too_large) {
      lam_error_at(error, status, "%s: a row, or the pages that hold it, cannot be read",
                   lam_source_name(&batch->input->file->source));
    }
    lam_batch_free(batch);
    LAM_TRY(status);
  }
  return reader->window > 1 && reader->oldest ? fill_window(reader, error) : LAM_OK;
}

void lam_describe_device(const lam_context *context, bool on_device,
                         struct ArrowDeviceArray *array) {
  *array =
      (struct ArrowDeviceArray){.device_type = on_device ? ARROW_DEVICE_CUDA : ARROW_DEVICE_CPU,
                                .device_id = on_device ? context->options.device_index : -1};
}

static lam_status hand_out(lam_reader *reader, struct ArrowArray *array, lam_error *error) {
  LAM_TRY(advance(reader, error));
  if (!reader->current)
    return LAM_OK;
  int64_t left = reader->current->array.length - reader->handed_out;
  int64_t rows = reader->options.batch_rows ? lam_min(left, reader->options.batch_rows) : left;
  LAM_TRY(lam_array_export_rows(&reader->current->array, reader->handed_out, rows, array, error));
  LAM_TRY(lam_batch_count_nulls(reader->context, array, error));
  reader->handed_out += rows;
  reader->stats.rows += rows;
  reader->stats.batches++;
  if (rows == left) {
    lam_batch_free(reader->current);
    reader->current = NULL;
  }
  return LAM_OK;
}

lam_status lam_reader_next(lam_reader *reader, struct ArrowDeviceArray *batch, lam_error *error) {
  lam_describe_device(reader->context,
                      reader->context->backend->on_device && !reader->options.host_output, batch);
  if (reader->status == LAM_OK)
    reader->status = hand_out(reader, &batch->array, &reader->error);
  if (reader->status != LAM_OK && error)
    *error = reader->error;
  return reader->status;
}

void lam_reader_get_stats(const lam_reader *reader, lam_reader_stats *stats) {
  *stats = reader->stats;
}

void lam_reader_close(lam_reader *reader) {
  if (!reader)
    return;
  drop_batches(reader);
  lam_batch_free(reader->current);
  for (int64_t i = 0; reader->destinations && i < reader->inputs->schema.root.child_count; i++)
    lam_part_release(&reader->destinations[i]);
  lam_inputs_close(reader);
  lam_arena_clear(&reader->group.arena);
  lam_arena_clear(&reader->arena);
  lam_context_release(reader->context);
  free(reader);
}
