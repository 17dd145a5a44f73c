/* Parquet files as a stage's source and sink, through the public reader and writer. */
#include "core/context.h"
#include "stages/request.h"

#include <stdlib.h>

typedef struct file_source {
  lam_context *context;
  lam_file *const *files;
  int64_t count;
  lam_reader_options options;
  lam_reader *reader;
} file_source;

/* The row number is no column of the files, and the reader adds it only where it is asked for. */
lam_status lam_pass_options(const lam_reader_options *given, const lam_pass_request *request,
                            lam_reader_options *options, lam_error *error) {
  lam_names wanted = request->columns.names ? request->columns : given->columns;
  const char *number = request->columns.names ? given->row_number_column : NULL;
  const char **names = wanted.names ? calloc((size_t)wanted.count + 1, sizeof *names) : NULL;
  if (wanted.names && !names)
    return LAM_FAIL_MEMORY(error);
  *options = *given;
  options->columns = (lam_names){names, 0};
  options->row_number_column = number ? NULL : given->row_number_column;
  for (int64_t index = 0; index < wanted.count; index++) {
    if (number && strcmp(wanted.names[index], number) == 0)
      options->row_number_column = number;
    else
      names[options->columns.count++] = wanted.names[index];
  }
  options->memory_budget = request->memory_budget;
  options->host_output = false;
  return LAM_OK;
}

void lam_pass_options_clear(lam_reader_options *options) {
  free((void *)options->columns.names);
  options->columns = (lam_names){0};
}

static lam_status open_reader(file_source *source, const lam_pass_request *request,
                              lam_error *error) {
  lam_reader_options options;
  LAM_TRY(lam_pass_options(&source->options, request, &options, error));
  lam_status status = lam_reader_open(source->context, source->files, source->count, &options,
                                      &source->reader, error);
  lam_pass_options_clear(&options);
  return status;
}

static void end_pass(void *state) {
  file_source *source = state;
  lam_reader_close(source->reader);
  source->reader = NULL;
}

static lam_status open_pass(void *state, const lam_pass_request *request,
                            struct ArrowSchema *schema, int64_t *rows, lam_error *error) {
  file_source *source = state;
  lam_reader_stats stats;
  LAM_TRY(open_reader(source, request, error));
  lam_reader_get_stats(source->reader, &stats);
  *rows = stats.rows_total;
  lam_status status = lam_reader_schema(source->reader, schema, error);
  if (status != LAM_OK)
    end_pass(source);
  return status;
}

static lam_status next_batch(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  return lam_reader_next(((file_source *)state)->reader, batch, error);
}

static void close_source(void *state) {
  end_pass(state);
  lam_context_release(((file_source *)state)->context);
  free(state);
}

lam_status lam_batch_source_from_files(lam_context *context, lam_file *const *files, int64_t count,
                                       const lam_reader_options *options, lam_batch_source *source,
                                       lam_error *error) {
  if (options && options->field_ids.ids)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a stage chooses columns by name, not by id");
  file_source *state = calloc(1, sizeof *state);
  if (!state)
    return LAM_FAIL_MEMORY(error);
  *state = (file_source){.context = lam_context_retain(context), .files = files, .count = count};
  if (options)
    state->options = *options;
  *source = (lam_batch_source){state, open_pass, next_batch, end_pass, .close = close_source};
  return LAM_OK;
}

typedef struct parquet_sink {
  lam_context *context;
  lam_sink bytes; /* until the writer takes it */
  lam_writer_options options;
  lam_writer_stats *stats;
  lam_writer *writer;
} parquet_sink;

static lam_status open_writer(void *state, struct ArrowSchema *schema, int64_t group_bytes,
                              lam_error *error) {
  parquet_sink *sink = state;
  lam_sink bytes = sink->bytes;
  sink->bytes = (lam_sink){0};
  if (!sink->options.row_group_bytes)
    sink->options.row_group_bytes = group_bytes;
  lam_status status = sink->writer ? LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the sink has been used")
                                   : lam_writer_open(sink->context, schema, &bytes, &sink->options,
                                                     &sink->writer, error);
  schema->release(schema);
  return status;
}

static lam_status write_batch(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  return lam_writer_write(((parquet_sink *)state)->writer, batch, error);
}

static lam_status finish_writer(void *state, lam_error *error) {
  parquet_sink *sink = state;
  LAM_TRY(lam_writer_finish(sink->writer, error));
  if (sink->stats)
    lam_writer_get_stats(sink->writer, sink->stats);
  return LAM_OK;
}

static void close_sink(void *state) {
  parquet_sink *sink = state;
  lam_writer_close(sink->writer);
  if (sink->bytes.close)
    sink->bytes.close(sink->bytes.state);
  lam_context_release(sink->context);
  free(sink);
}

lam_status lam_batch_sink_to_parquet(lam_context *context, const lam_sink *bytes,
                                     const lam_writer_options *options, lam_writer_stats *stats,
                                     lam_batch_sink *sink, lam_error *error) {
  parquet_sink *state = calloc(1, sizeof *state);
  if (!state) {
    if (bytes->close)
      bytes->close(bytes->state);
    return LAM_FAIL_MEMORY(error);
  }
  *state = (parquet_sink){.context = lam_context_retain(context), .bytes = *bytes, .stats = stats};
  if (options)
    state->options = *options;
  *sink = (lam_batch_sink){state, open_writer, write_batch, finish_writer, .close = close_sink};
  return LAM_OK;
}
