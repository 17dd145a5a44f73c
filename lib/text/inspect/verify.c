/* Verifies a file: both Thrift readers on all its metadata, then every value through a reader,
 * which checks checksums, levels and UTF-8, and on to the checks of what the file claims. */
#include "text/cells.h"
#include "text/inspect/chunk_check.h"
#include "text/inspect/thrift_tree.h"
#include "text/scalars.h"

#include <limits.h>

typedef struct verifier {
  lam_context *context;
  lam_inspected file;
  lam_file *handle;
  lam_reader *reader;
  struct ArrowSchema schema;
  lam_column root;
  lam_chunk_check *checks; /* one for each leaf */
  int64_t check_count;
  const struct ArrowArray *batch;
} verifier;

static lam_status compare_index(const lam_inspected *file, const lam_thrift_struct *type,
                                lam_range range, lam_arena *arena, lam_error *error) {
  lam_span bytes;
  if (range.size == 0)
    return LAM_OK;
  LAM_TRY(
      lam_error_at(error, lam_inspected_read(file, range, arena, &bytes, error), "%s", type->name));
  return lam_thrift_readers_agree(type, bytes, arena->pool, error);
}

static lam_status compare_chunk(const lam_inspected *file, int64_t group, int64_t column,
                                lam_arena *arena, lam_error *error) {
  lam_column_chunk chunk;
  LAM_TRY(lam_footer_chunk(&file->footer, group, column, arena, &chunk, error));
  LAM_TRY(lam_thrift_readers_agree(&lam_column_chunk_type,
                                   file->footer.row_groups[group].columns.items[column],
                                   arena->pool, error));
  LAM_TRY(compare_index(file, &lam_offset_index_type,
                        (lam_range){chunk.offset_index_offset, chunk.offset_index_length}, arena,
                        error));
  LAM_TRY(compare_index(file, &lam_column_index_type,
                        (lam_range){chunk.column_index_offset, chunk.column_index_length}, arena,
                        error));
  lam_page_walk walk = lam_page_walk_start(file, &chunk.meta_data);
  while (lam_page_walk_next(&walk, error)) {
    lam_status status = lam_thrift_readers_agree(
        &lam_page_header_type, (lam_span){walk.bytes.data, walk.bytes.size}, arena->pool, error);
    walk.status = lam_at_page(error, status, &walk);
  }
  return lam_page_walk_end(&walk);
}

static lam_status check_metadata(const lam_inspected *file, lam_error *error) {
  const lam_footer *footer = &file->footer;
  uint8_t magic[LAM_MAGIC_BYTES];
  LAM_TRY(lam_source_read(file->source, (lam_range){0, sizeof magic}, magic, error));
  if (memcmp(magic, LAM_MAGIC, sizeof magic) != 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the file does not start with " LAM_MAGIC);
  if (footer->metadata.num_rows != footer->rows)
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "the footer says %" PRId64 " rows, but its row groups have %" PRId64,
                    footer->metadata.num_rows, footer->rows);
  LAM_TRY(
      lam_thrift_readers_agree(&lam_file_metadata_type, footer->bytes, file->arena.pool, error));
  for (int64_t group = 0; group < footer->row_group_count; group++) {
    for (int64_t index = 0; index < file->schema.leaf_count; index++) {
      const lam_field *leaf = file->schema.leaves[index];
      lam_arena arena = {.pool = file->arena.pool};
      lam_status status = compare_chunk(file, group, leaf->column, &arena, error);
      lam_arena_clear(&arena);
      LAM_TRY(lam_at_chunk(error, status, group, leaf));
    }
  }
  return LAM_OK;
}

/* One leaf's way down a row. */
typedef struct descent {
  lam_chunk_check *check;
  int64_t members[LAM_MAX_DEPTH]; /* the child to take at each depth */
  bool starts_row;
  uint8_t *stored; /* room for a converted value */
  lam_error *error;
} descent;

static lam_span stored_form(const descent *down, lam_span value) {
  const lam_value_type *type = &down->check->leaf->type;
  if (type->conversion == LAM_CONVERT_BIG_ENDIAN) {
    int64_t size = type->physical_width ? type->physical_width : value.size;
    uint8_t fill = (int8_t)value.data[value.size - 1] < 0 ? UCHAR_MAX : 0;
    for (int64_t index = 0; index < size; index++)
      down->stored[size - 1 - index] = index < value.size ? value.data[index] : fill;
    return (lam_span){down->stored, size};
  }
  if (type->conversion != LAM_CONVERT_SIGNED && type->conversion != LAM_CONVERT_UNSIGNED)
    return value;
  int64_t number = lam_load_integer(value.data, (int32_t)lam_min(value.size, sizeof number),
                                    type->conversion == LAM_CONVERT_UNSIGNED);
  memcpy(down->stored, &number, sizeof number);
  return (lam_span){down->stored, type->physical_width};
}

static lam_status descend(descent *down, lam_cell cell, int depth) {
  bool is_leaf = cell.column->layout < LAM_LAYOUT_STRUCT;
  if (!cell.is_null && cell.column->layout == LAM_LAYOUT_STRUCT)
    return descend(down, lam_cell_member(cell, down->members[depth]), depth + 1);
  int64_t first = 0;
  int64_t count = cell.is_null || is_leaf ? 0 : lam_cell_items(cell, &first);
  for (int64_t index = 0; index < count; index++)
    LAM_TRY(descend(down, lam_cell_item(cell, first + index), depth + 1));
  if (count > 0)
    return LAM_OK;
  LAM_TRY(lam_chunk_check_enter(down->check, down->starts_row, down->error));
  down->starts_row = false;
  if (is_leaf && !cell.is_null)
    return lam_chunk_check_value(down->check, stored_form(down, lam_cell_bytes(cell)), down->error);
  ++*(is_leaf ? &down->check->page_tally.nulls : &down->check->page_tally.absent);
  return LAM_OK;
}

static int find_members(const lam_field *field, int64_t *members) {
  if (!field->parent)
    return 0;
  int depth = find_members(field->parent, members);
  members[depth] = field - field->parent->children;
  return depth + 1;
}

static lam_status check_leaf(void *state, int64_t leaf, lam_error *error) {
  verifier *run = state;
  descent down = {.check = &run->checks[leaf], .error = error};
  find_members(down.check->leaf, down.members);
  lam_arena arena = {.pool = run->file.arena.pool};
  lam_status status =
      LAM_NEW(&arena, down.stored,
              (int64_t)down.check->leaf->type.physical_width + LAM_DECIMAL256_BYTES, error);
  for (int64_t row = 0; status == LAM_OK && row < run->batch->length; row++) {
    down.starts_row = true;
    status = descend(&down, lam_cell_at(&run->root, run->batch, row), 0);
  }
  lam_arena_clear(&arena);
  return status;
}

static lam_status start_reader(verifier *run, const lam_reader_options *options, lam_error *error) {
  lam_source borrowed = *run->file.source;
  borrowed.close = NULL;
  LAM_TRY(lam_file_open(run->context, &borrowed, &run->handle, error));
  LAM_TRY(lam_reader_open(run->context, &run->handle, 1, options, &run->reader, error));
  LAM_TRY(lam_reader_schema(run->reader, &run->schema, error));
  LAM_TRY(lam_column_from_schema(&run->schema, &run->root, error));
  LAM_TRY(LAM_NEW(&run->file.arena, run->checks, run->file.schema.leaf_count, error));
  for (; run->check_count < run->file.schema.leaf_count; run->check_count++)
    lam_chunk_check_start(&run->checks[run->check_count], &run->file,
                          run->file.schema.leaves[run->check_count]);
  return LAM_OK;
}

/* The reader names the file in its own errors; this names it in the others. */
static lam_status in_file(const verifier *run, lam_status status, lam_error *error) {
  return lam_error_at(error, status, "%s", lam_source_name(run->file.source));
}

static lam_status check_values(verifier *run, lam_verified *sum, lam_error *error) {
  for (;;) {
    struct ArrowDeviceArray batch;
    LAM_TRY(lam_reader_next(run->reader, &batch, error));
    if (!batch.array.release)
      break;
    run->batch = &batch.array;
    sum->rows += batch.array.length;
    lam_status status = lam_parallel_for(run->context, run->check_count, check_leaf, run, error);
    batch.array.release(&batch.array);
    run->batch = NULL;
    LAM_TRY(in_file(run, status, error));
  }
  for (int64_t leaf = 0; leaf < run->check_count; leaf++) {
    const lam_verified *part = &run->checks[leaf].verified;
    LAM_TRY(in_file(run, lam_chunk_check_finish(&run->checks[leaf], error), error));
    sum->pages += part->pages;
    sum->checksums += part->checksums;
    sum->statistics += part->statistics;
    sum->page_indexes += part->page_indexes;
    sum->bloom_filters += part->bloom_filters;
  }
  return LAM_OK;
}

static lam_status verify(verifier *run, const lam_source *source, const lam_reader_options *given,
                         lam_verified *verified, lam_error *error) {
  /* Milliseconds hold every INT96, and no claim about one depends on the digits that they drop. */
  lam_reader_options options = {.binary_columns = given->binary_columns,
                                .skip_checksums = given->skip_checksums,
                                .int96_unit = LAM_INT96_MILLIS,
                                .host_output = true};
  LAM_TRY(in_file(run, lam_inspected_open(run->context, source, &run->file, error), error));
  LAM_TRY(in_file(run, lam_inspected_parse(&run->file, &options, error), error));
  LAM_TRY(in_file(run, check_metadata(&run->file, error), error));
  LAM_TRY(start_reader(run, &options, error));
  *verified = (lam_verified){.row_groups = run->file.footer.row_group_count};
  LAM_TRY(check_values(run, verified, error));
  if (options.skip_checksums)
    verified->checksums = 0;
  return LAM_OK;
}

lam_status lam_verify(lam_context *context, const lam_source *source,
                      const lam_reader_options *options, lam_verified *verified, lam_error *error) {
  verifier run = {.context = context};
  lam_status status = verify(&run, source, options, verified, error);
  for (int64_t leaf = 0; leaf < run.check_count; leaf++)
    lam_chunk_check_clear(&run.checks[leaf]);
  lam_column_clear(&run.root);
  if (run.schema.release)
    run.schema.release(&run.schema);
  if (run.reader)
    lam_reader_close(run.reader);
  if (run.handle)
    lam_file_release(run.handle);
  lam_arena_clear(&run.file.arena);
  return status;
}
