/* Reads through a data set, as the command line does, and makes the files that seeds start from. */
#include "rows.h"
#include "tables.h"
#include "text/values.h"

#include <inttypes.h>

static lam_status move_batches(lam_scan *scan, const lam_batch_sink *sink) {
  struct ArrowSchema schema;
  LAM_TRY(lam_scan_schema(scan, &schema, &last_error));
  LAM_TRY(sink->open(sink->state, &schema, 0, &last_error));
  for (struct ArrowDeviceArray batch;;) {
    LAM_TRY(lam_scan_next(scan, &batch, &last_error));
    if (!batch.array.release)
      return sink->finish(sink->state, &last_error);
    LAM_TRY(sink->write(sink->state, &batch, &last_error));
  }
}

static lam_status scan_into(const reading *input, const lam_batch_sink *sink) {
  lam_output notes = {0};
  lam_dataset_input file = {0};
  lam_dataset_options options = {(int)input->format, .text = input->text, .notes = &notes};
  lam_reader_options reader = input->options;
  lam_dataset *dataset = NULL;
  lam_scan *scan = NULL;
  reader.host_output = true;
  lam_source_from_memory(input->bytes.data, input->bytes.size, &file.source);
  lam_status status = lam_dataset_open(input->context, &file, 1, &options, &dataset, &last_error);
  if (status == LAM_OK)
    status = lam_scan_open(dataset, &reader, true, &scan, &last_error);
  if (status == LAM_OK)
    status = move_batches(scan, sink);
  lam_scan_close(scan);
  lam_dataset_close(dataset);
  lam_output_clear(&notes);
  return status;
}

typedef struct printing {
  lam_output *lines;
  struct ArrowSchema schema;
  lam_column root;
} printing;

static lam_status start_printing(void *state, struct ArrowSchema *schema, int64_t group_bytes,
                                 lam_error *error) {
  printing *work = state;
  (void)group_bytes;
  work->schema = *schema;
  return lam_column_from_schema(&work->schema, &work->root, error);
}

static lam_status print_batch(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  printing *work = state;
  for (int64_t row = 0; row < batch->array.length; row++) {
    lam_put_cell_json(work->lines, lam_cell_at(&work->root, &batch->array, row));
    lam_put_text(work->lines, "\n");
  }
  batch->array.release(&batch->array);
  return lam_output_flush(work->lines, error);
}

static lam_status finish_printing(void *state, lam_error *error) {
  return lam_output_flush(((printing *)state)->lines, error);
}

lam_status print_rows(const reading *input, lam_output *lines) {
  printing work = {.lines = lines};
  lam_status status = scan_into(
      input, &(lam_batch_sink){&work, start_printing, print_batch, .finish = finish_printing});
  lam_column_clear(&work.root);
  if (work.schema.release)
    work.schema.release(&work.schema);
  return status;
}

static lam_status append(void *file, int64_t offset, const void *bytes, int64_t size,
                         lam_error *error) {
  (void)offset;
  lam_put(file, bytes, size);
  return lam_output_flush(file, error);
}

lam_sink sink_to(lam_output *file) {
  return (lam_sink){file, "memory", .write = append};
}

lam_status convert_rows(const reading *input, const lam_target_options *target, lam_output *file) {
  lam_writer_stats stats;
  int64_t formulas = 0;
  lam_target_options options = *target;
  lam_sink bytes = sink_to(file);
  lam_batch_sink sink;
  options.stats = &stats;
  options.formulas = &formulas;
  LAM_TRY(lam_batch_sink_to_bytes(input->context, &bytes, &options, &sink, &last_error));
  lam_status status = scan_into(input, &sink);
  sink.close(sink.state);
  return status;
}

/* Most columns rise with the row, so that statistics rule pages out. */
void put_typed_rows(int64_t rows, lam_output *text) {
  static const char *const names[] = {"", "\"\"", "Ann", "\"a,\"\"b\"\"\"", "Zoë", "100%", "a_b"};
  static const char *const odd_reals[] = {"NaN", "-0.0", "", "Infinity", "1e-300"};
  lam_put_text(text, "id,small,big,real,single,price,wide,flag,name,raw,day,clock,moment\n");
  for (int64_t n = 0; n < rows; n++) {
    int row = (int)n;
    if (row % 11 == 10) {
      lam_put_format(text, "%d,,,,,,,,,,,,\n", row);
      continue;
    }
    lam_put_format(text, "%d,%d,%" PRIu64 ",", row, row % 256 - 128, UINT64_MAX / 64 * (n % 64));
    if (row % 9 == 8)
      lam_put_text(text, odd_reals[row / 9 % LAM_COUNT_OF(odd_reals)]);
    else
      lam_put_format(text, "%d.25", row - 20);
    lam_put_format(text, ",%d.1,%d.%02d,%d000000000000000000.5,%s,%s,\\x%02x,", row, row - 30,
                   row % 100, row + 1, row / 16 % 2 ? "true" : "false",
                   names[row / 3 % LAM_COUNT_OF(names)], row * 4 % 256);
    lam_put_format(text, "%d-02-28,%02d:30:00,%d-01-01 00:00:00.5Z\n", 1950 + row, row / 4 % 24,
                   1950 + row);
  }
}

void put_typed_file(int64_t rows, const lam_writer_options *options, lam_output *file) {
  lam_output text = {0};
  put_typed_rows(rows, &text);
  reading input = {cpu_context(), lam_output_span(&text), LAM_FORMAT_CSV,
                   .text.types = TYPED_COLUMNS};
  DEMAND_OK(convert_rows(&input, &(lam_target_options){.writer = *options}, file));
  lam_output_clear(&text);
}

static lam_status write_table(const drawn_field *root, const lam_writer_options *options,
                              lam_output *file) {
  lam_sink sink = sink_to(file);
  lam_writer *writer;
  struct ArrowDeviceArray batch = {root->array, .device_id = -1, .device_type = ARROW_DEVICE_CPU};
  LAM_TRY(lam_writer_open(cpu_context(), &root->schema, &sink, options, &writer, &last_error));
  DEMAND_OK(lam_writer_write(writer, &batch, &last_error));
  DEMAND_OK(lam_writer_finish(writer, &last_error));
  lam_writer_close(writer);
  return LAM_OK;
}

void put_drawn_file(int number, lam_output *file) {
  enum { TYPED_SHARE = 16, MOST_ROWS = 80, CODECS = LAM_COMPRESSION_BROTLI + 1 };
  static const char *const encodings[] = {"plain",
                                          "dictionary",
                                          "rle",
                                          "delta_binary_packed",
                                          "delta_length_byte_array",
                                          "delta_byte_array",
                                          "byte_stream_split"};
  choices input = seeded_choices(number);
  int rows = 1 + choose(&input, MOST_ROWS);
  /* Most have no compression, behind which little damage would reach the decoders. */
  lam_writer_options options = {.compression = choose(&input, 3)
                                                   ? LAM_COMPRESSION_NONE
                                                   : (lam_compression)choose(&input, CODECS)};
  options.page_version = 1 + choose(&input, 2);
  options.page_rows = choose(&input, 2) ? 0 : rows / 3 + 1;
  options.row_group_rows = choose(&input, 4) ? 0 : rows / 2 + 1;
  if (number % TYPED_SHARE == 0) {
    put_typed_file(rows, &options, file);
    return;
  }
  drawn_table table;
  draw_table(&input, rows, number % 2, &table);
  options.bloom_columns = (lam_names){(const char *[]){"f1"}, choose(&input, 4) == 0};
  options.encodings = &(lam_column_encoding){"f1", CHOOSE_FROM(&input, encodings)};
  options.encoding_count = 1;
  if (write_table(table.fields, &options, file) != LAM_OK) {
    options.encoding_count = options.bloom_columns.count = 0;
    DEMAND_OK(write_table(table.fields, &options, file));
  }
  free_table(&table);
}
