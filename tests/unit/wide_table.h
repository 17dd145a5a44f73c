/* A table for tests of the public API. Column N of row R holds 1000 R + N, and has the id 10 + N.
 */
#ifndef LAM_TESTS_WIDE_TABLE_H
#define LAM_TESTS_WIDE_TABLE_H

#include <check.h>
#include <lamella/lamella.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 6, GROUPS = 4, GROUP_ROWS = 1500, ROWS = GROUPS * GROUP_ROWS, FIRST_ID = 10 };

static lam_error failure;

#define MUST(call) ck_assert_msg((call) == LAM_OK, "%s: %s", #call, failure.message)

static inline int64_t value_at(int64_t row, int64_t column) {
  return 1000 * row + column;
}

typedef struct __attribute__((packed)) id_metadata {
  int32_t pairs, key_size;
  char key[sizeof "PARQUET:field_id" - 1];
  int32_t value_size;
  char value[3];
} id_metadata;

typedef struct wide_table {
  struct ArrowSchema schema, fields[COLUMNS], *field_list[COLUMNS];
  id_metadata ids[COLUMNS];
  char names[COLUMNS][2];
  struct ArrowDeviceArray batch;
  struct ArrowArray columns[COLUMNS], *column_list[COLUMNS];
  const void *buffers[COLUMNS + 1][2];
  int64_t values[COLUMNS][ROWS];
} wide_table;

static inline void forget_schema(struct ArrowSchema *schema) {
  schema->release = NULL;
}

static inline void forget_array(struct ArrowArray *array) {
  array->release = NULL;
}

/* `names` has a letter for each column. The caller frees the table. */
static inline wide_table *make_table(const char *names) {
  wide_table *table = (wide_table *)calloc(1, sizeof *table);
  for (int i = 0; i < COLUMNS; i++) {
    id_metadata *id = &table->ids[i];
    id->pairs = 1;
    id->key_size = sizeof id->key;
    memcpy(id->key, "PARQUET:field_id", sizeof id->key);
    id->value_size = snprintf(id->value, sizeof id->value, "%d", FIRST_ID + i);
    table->names[i][0] = names[i];
    struct ArrowSchema *field = table->field_list[i] = &table->fields[i];
    field->format = "l";
    field->name = table->names[i];
    field->metadata = (const char *)id;
    field->release = forget_schema;
    struct ArrowArray *column = table->column_list[i] = &table->columns[i];
    column->length = ROWS;
    column->n_buffers = 2;
    column->buffers = table->buffers[i];
    column->buffers[1] = table->values[i];
    column->release = forget_array;
    for (int row = 0; row < ROWS; row++)
      table->values[i][row] = value_at(row, i);
  }
  table->schema.format = "+s";
  table->schema.name = "";
  table->schema.children = table->field_list;
  table->schema.release = forget_schema;
  struct ArrowArray *rows = &table->batch.array;
  table->schema.n_children = rows->n_children = COLUMNS;
  rows->length = ROWS;
  rows->n_buffers = 1;
  rows->buffers = table->buffers[COLUMNS];
  rows->children = table->column_list;
  rows->release = forget_array;
  table->batch.device_id = -1;
  table->batch.device_type = ARROW_DEVICE_CPU;
  return table;
}

/* Without compression, which the emulator is slow at. `progress` may be NULL. */
static inline lam_status write_table(lam_context *context, const wide_table *table,
                                     const lam_progress *progress, lam_memory_output *file) {
  lam_writer_options options;
  memset(&options, 0, sizeof options);
  options.compression = LAM_COMPRESSION_NONE;
  options.row_group_rows = GROUP_ROWS;
  options.dictionary_bytes = 1;
  if (progress)
    options.progress = *progress;
  struct ArrowDeviceArray batch = table->batch;
  lam_sink sink;
  lam_writer *writer = NULL;
  MUST(lam_sink_to_memory(file, &sink, &failure));
  lam_status status = lam_writer_open(context, &table->schema, &sink, &options, &writer, &failure);
  status = status ? status : lam_writer_write(writer, &batch, &failure);
  status = status ? status : lam_writer_finish(writer, &failure);
  lam_writer_close(writer);
  return status;
}

static inline lam_file *open_bytes(lam_context *context, const lam_memory_output *bytes) {
  lam_source source;
  lam_file *file;
  lam_source_from_memory(bytes->bytes, bytes->size, &source);
  MUST(lam_file_open(context, &source, &file, &failure));
  return file;
}

/* What a read returned. */
typedef struct tally {
  lam_status status;
  int64_t rows, batches;
  int64_t sums[COLUMNS];
  lam_error error;
} tally;

/* Any thread may call it. */
static inline tally read_files(lam_context *context, lam_file *const *files, int64_t count,
                               const lam_reader_options *options) {
  tally seen;
  memset(&seen, 0, sizeof seen);
  lam_reader *reader = NULL;
  struct ArrowDeviceArray batch;
  struct ArrowArray host;
  seen.status = lam_reader_open(context, files, count, options, &reader, &seen.error);
  while (!seen.status && !(seen.status = lam_reader_next(reader, &batch, &seen.error)) &&
         batch.array.release) {
    seen.status = lam_batch_to_host(&batch, &host, &seen.error);
    batch.array.release(&batch.array);
    if (seen.status)
      break;
    for (int64_t i = 0; i < host.n_children; i++) {
      for (int64_t row = 0; row < host.length; row++)
        seen.sums[i] +=
            ((const int64_t *)host.children[i]->buffers[1])[host.children[i]->offset + row];
    }
    seen.rows += host.length;
    seen.batches++;
    host.release(&host);
  }
  lam_reader_close(reader);
  return seen;
}

static inline int64_t sum_of(int64_t column, int64_t first, int64_t end) {
  return (value_at(first, column) + value_at(end - 1, column)) * (end - first) / 2;
}

static inline void assert_whole(tally seen) {
  ck_assert_msg(seen.status == LAM_OK, "%s", seen.error.message);
  ck_assert_int_eq(seen.rows, ROWS);
  for (int i = 0; i < COLUMNS; i++)
    ck_assert_int_eq(seen.sums[i], sum_of(i, 0, ROWS));
}

#endif
