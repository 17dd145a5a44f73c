/* Reading a whole table, with each flat fixed-width column in one buffer.
 *
 * Where the row count is known ahead, batches decode straight into those buffers. Otherwise a
 * column's batches are joined when someone asks for it whole. */
#include "backend/array_ops.h"
#include "read/collect.h"
#include "read/reader.h"

#include <lamella/table.h>
#include <stdlib.h>

struct lam_table {
  lam_context *context;
  lam_arena arena;
  struct ArrowSchema schema;
  bool on_device;
  int64_t rows;
  lam_bytes batches; /* lam_arrays */
  int64_t column_count;
  int32_t *widths; /* of each column; 0 unless it is flat and of fixed width */
};

static lam_array *batches_of(const lam_table *table) {
  return (void *)table->batches.data;
}

static int64_t wanted_rows(const lam_reader *reader) {
  int64_t rows = 0;
  for (int64_t i = 0; i < reader->options.row_range_count; i++) {
    lam_row_range range = reader->options.row_ranges[i];
    rows += lam_max(lam_min(range.count, reader->stats.rows_total - range.first), 0);
  }
  return rows;
}

/* The footer's row count may lie, so a refusal here is left for decoding to explain. */
static lam_status make_destinations(lam_reader *reader, const lam_table *table, lam_error *error) {
  const lam_field *root = &reader->inputs->schema.root;
  if (reader->filter || reader->planned_rows > 0 ||
      table->on_device != reader->context->backend->on_device)
    return LAM_OK;
  int64_t rows = wanted_rows(reader), bytes = 0;
  LAM_TRY(LAM_NEW(&reader->arena, reader->destinations, root->child_count, error));
  for (int64_t i = 0; i < root->child_count; i++) {
    if (!__builtin_mul_overflow(rows, table->widths[i], &bytes) && bytes >= LAM_MIB)
      lam_part_create(reader->context->pool, bytes, &reader->destinations[i], NULL);
  }
  return LAM_OK;
}

static lam_status describe(lam_table *table, const struct ArrowSchema *schema, lam_error *error) {
  LAM_TRY(lam_arrow_schema_copy(schema, &table->schema, error));
  table->column_count = schema->n_children;
  LAM_TRY(LAM_NEW(&table->arena, table->widths, table->column_count, error));
  for (int64_t i = 0; i < table->column_count; i++) {
    lam_arrow_type type;
    if (!schema->children[i]->dictionary &&
        lam_arrow_type_parse(schema->children[i]->format, &type) &&
        lam_arrow_type_layout(&type) == LAM_LAYOUT_FIXED)
      table->widths[i] = type.width;
  }
  return LAM_OK;
}

static lam_status next_of_reader(void *reader, struct ArrowDeviceArray *batch, lam_error *error) {
  return lam_reader_next(reader, batch, error);
}

static lam_status fill(lam_table *table, const lam_batch_source *source, lam_error *error) {
  for (struct ArrowDeviceArray batch;;) {
    LAM_TRY(lam_bytes_reserve(&table->batches, sizeof(lam_array), error));
    LAM_TRY(source->next(source->state, &batch, error));
    if (!batch.array.release)
      return LAM_OK;
    lam_array *kept = &batches_of(table)[lam_table_batches(table)];
    table->batches.size += (int64_t)sizeof *kept;
    table->rows += batch.array.length;
    lam_status status = lam_array_import(&batch.array, &table->arena, kept, error);
    batch.array.release(&batch.array);
    LAM_TRY(status);
  }
}

/* `direct` is the reader behind the source, which can decode into the table's buffers; or NULL. */
static lam_status collect(lam_context *context, const struct ArrowSchema *schema, bool on_device,
                          const lam_batch_source *source, lam_reader *direct, lam_table **table,
                          lam_error *error) {
  lam_table *made = calloc(1, sizeof *made);
  *table = NULL;
  if (!made)
    return LAM_FAIL_MEMORY(error);
  made->context = lam_context_retain(context);
  made->on_device = on_device;
  made->arena.pool = made->batches.pool = context->host;
  lam_status status = describe(made, schema, error);
  if (status == LAM_OK && direct)
    status = make_destinations(direct, made, error);
  if (status == LAM_OK)
    status = fill(made, source, error);
  if (status == LAM_OK)
    *table = made;
  else
    lam_table_release(made);
  return status;
}

lam_status lam_table_collect(lam_context *context, const struct ArrowSchema *schema, bool on_device,
                             const lam_batch_source *source, lam_table **table, lam_error *error) {
  return collect(context, schema, on_device, source, NULL, table, error);
}

lam_status lam_table_read(lam_reader *reader, lam_table **table, lam_error *error) {
  struct ArrowSchema schema;
  *table = NULL;
  LAM_TRY(lam_reader_schema(reader, &schema, error));
  bool on_device = reader->context->backend->on_device && !reader->options.host_output;
  lam_status status =
      collect(reader->context, &schema, on_device,
              &(lam_batch_source){reader, .next = next_of_reader}, reader, table, error);
  schema.release(&schema);
  return status;
}

void lam_table_release(lam_table *table) {
  if (!table)
    return;
  for (int64_t i = 0; i < lam_table_batches(table); i++)
    lam_array_release(&batches_of(table)[i]);
  if (table->schema.release)
    table->schema.release(&table->schema);
  lam_bytes_clear(&table->batches);
  lam_arena_clear(&table->arena);
  lam_context_release(table->context);
  free(table);
}

int64_t lam_table_rows(const lam_table *table) {
  return table->rows;
}

int64_t lam_table_batches(const lam_table *table) {
  return table->batches.size / (int64_t)sizeof(lam_array);
}

lam_status lam_table_schema(const lam_table *table, struct ArrowSchema *schema, lam_error *error) {
  return lam_arrow_schema_copy(&table->schema, schema, error);
}

lam_status lam_table_batch(const lam_table *table, int64_t index, struct ArrowDeviceArray *batch,
                           lam_error *error) {
  lam_describe_device(table->context, table->on_device, batch);
  if (index < 0 || index >= lam_table_batches(table))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the table has no such batch");
  return lam_array_export(&batches_of(table)[index], &batch->array, error);
}

static lam_part values_in(const lam_table *table, int64_t batch, int64_t column) {
  const lam_array *array = &batches_of(table)[batch].children[column];
  lam_part part = array->parts[LAM_PART_VALUES];
  int64_t width = table->widths[column];
  return (lam_part){part.owner, part.data + array->offset * width, array->length * width};
}

static lam_status join(const lam_table *table, int64_t column, lam_part *whole, lam_error *error) {
  int64_t count = lam_table_batches(table), bytes = table->rows * table->widths[column];
  bool is_joined = count > 0;
  for (int64_t i = 1; i < count; i++) {
    lam_part before = values_in(table, i - 1, column), next = values_in(table, i, column);
    is_joined &= next.owner == before.owner && next.data == before.data + before.size;
  }
  if (is_joined) {
    *whole = lam_part_share(values_in(table, 0, column), 0, bytes);
    return LAM_OK;
  }
  lam_context *context = table->context;
  LAM_TRY(lam_part_create(table->on_device ? context->pool : context->host, bytes, whole, error));
  lam_ops ops;
  LAM_TRY(
      lam_ops_begin(context, table->on_device ? context->backend : &lam_cpu_backend, &ops, error));
  for (int64_t i = 0, at = 0; i < count; at += values_in(table, i++, column).size) {
    lam_part part = values_in(table, i, column);
    ops.backend->copy(&ops, whole->data + at, part.data, part.size);
  }
  return lam_ops_end(&ops, LAM_OK, error);
}

lam_status lam_table_column(const lam_table *table, int64_t column, struct ArrowDeviceArray *array,
                            lam_error *error) {
  lam_describe_device(table->context, table->on_device, array);
  if (column < 0 || column >= table->column_count)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the table has no such column");
  const char *name = table->schema.children[column]->name;
  if (table->widths[column] == 0)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "column \"%s\" is not flat and of fixed width",
                    name);
  for (int64_t i = 0; i < lam_table_batches(table); i++) {
    if (batches_of(table)[i].children[column].null_count != 0)
      return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "column \"%s\" has nulls", name);
  }
  lam_array whole = {.length = table->rows, .part_count = LAM_PART_VALUES + 1};
  lam_status status = join(table, column, &whole.parts[LAM_PART_VALUES], error);
  if (status == LAM_OK)
    status = lam_array_export(&whole, &array->array, error);
  lam_array_release(&whole);
  return status;
}
