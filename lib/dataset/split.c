/* Splits rows among partitions and files. A partition gathers its rows, and opens a file only when
 * it has enough; when memory runs short, the partitions that hold most finish their files. */
#include "dataset/join.h"
#include "dataset/members.h"
#include "dataset/parts.h"
#include "format/schema.h"
#include "text/sink.h"
#include "text/values.h"

#include <stdlib.h>

enum { MOST_PARTITIONS = 100000, MOST_OPEN_FILES = 256, STEP_ROWS = 1 << 15, FIRST_STEP_ROWS = 16 };
enum { BUDGET_SHARE = 8, GROUP_SHARE = 2, STEPS_PER_PIECE = 4, ROOM_PER_COLUMN = 1024 };
#define PIECE_BYTES (16 * LAM_MIB)
#define LARGEST_GROUP (256 * LAM_MIB)

typedef struct partition {
  const char *folder;
  lam_arena arena;
  lam_builder rows;
  lam_part_file *file;
  int64_t files, tiny_files;
  int64_t held;         /* bytes, in the builder and in the file's writer */
  int64_t first, count; /* of its rows in the step's order */
} partition;

typedef struct splitting {
  lam_parts parts;
  lam_arena arena;
  struct ArrowSchema input, stored;
  lam_column input_columns, stored_columns;
  int64_t *keys, *kept; /* positions among the input's columns */
  lam_survey folders;   /* numbers the partitions by their paths */
  lam_bytes partitions;
  lam_output path, value;
  int64_t budget, held, open_files;
  int64_t seen_rows, seen_bytes;

  const struct ArrowArray *batch;
  int64_t first_row;
  int64_t *numbers, *order, *touched; /* of the step's rows, and the partitions that they go to */
} splitting;

static partition *partition_at(const splitting *work, int64_t number) {
  return (partition *)work->partitions.data + number;
}

static lam_cell key_at(const splitting *work, int64_t key, int64_t row) {
  int64_t column = work->keys[key];
  return lam_cell_at(&work->input_columns.children[column], work->batch->children[column], row);
}

static bool has_same_keys(const splitting *work, int64_t row, int64_t other) {
  for (int64_t key = 0; key < work->parts.options.partition_by.count; key++) {
    lam_cell a = key_at(work, key, row), b = key_at(work, key, other);
    if (a.is_null != b.is_null ||
        (!a.is_null && !lam_spans_equal(lam_cell_bytes(a), lam_cell_bytes(b))))
      return false;
  }
  return true;
}

static lam_status find_partition(splitting *work, int64_t row, int64_t *number, lam_error *error) {
  work->path.size = 0;
  for (int64_t key = 0; key < work->parts.options.partition_by.count; key++) {
    lam_cell cell = key_at(work, key, row);
    lam_output_reset(&work->value, &work->path);
    if (!cell.is_null)
      lam_put_cell(&work->value, cell);
    lam_put_partition(&work->path, cell.column->name,
                      cell.is_null ? (lam_span){0} : lam_output_span(&work->value));
  }
  lam_output_reset(&work->value, &work->path);
  LAM_TRY(lam_output_flush(&work->path, error));
  LAM_TRY(
      lam_survey_member(&work->folders, lam_output_span(&work->path), &work->arena, number, error));
  if (*number < work->partitions.size / (int64_t)sizeof(partition))
    return LAM_OK;
  if (*number == MOST_PARTITIONS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "--partition-by would make over %d folders",
                    MOST_PARTITIONS);
  partition added = {(const char *)work->folders.members[*number]->name.data,
                     .arena.pool = work->arena.pool};
  return lam_bytes_append(&work->partitions, &added, sizeof added, error);
}

static void count_held(splitting *work, partition *part) {
  int64_t held = part->file ? lam_min(part->file->given_bytes, 2 * work->parts.group_bytes) : 0;
  if (part->rows.column)
    held += lam_builder_bytes(&part->rows) + part->arena.total_bytes +
            work->stored.n_children * ROOM_PER_COLUMN;
  work->held += held - part->held;
  part->held = held;
}

static lam_status open_file(splitting *work, partition *part, lam_error *error) {
  if (part->file)
    return LAM_OK;
  work->open_files++;
  return lam_parts_open(&work->parts, part->folder, part->files++, &part->file, error);
}

/* Passes the gathered rows on to the partition's file. */
static lam_status pass_on(splitting *work, partition *part, bool may_try, lam_error *error) {
  struct ArrowDeviceArray batch = {.device_id = -1, .device_type = ARROW_DEVICE_CPU}, copy;
  int64_t bytes = lam_builder_bytes(&part->rows);
  LAM_TRY(open_file(work, part, error));
  LAM_TRY(lam_builder_export(&part->rows, &part->arena, &batch.array, error));
  lam_builder_clear(&part->rows);
  lam_arena_clear(&part->arena);
  lam_status status = LAM_OK;
  if (may_try && work->parts.options.file_bytes && !work->parts.stored_bytes &&
      (status = lam_batch_share(&batch, &copy, error)) == LAM_OK)
    status = lam_parts_try(&work->parts, &copy, bytes, error);
  if (status == LAM_OK)
    return lam_part_write(part->file, &batch, bytes, error);
  batch.array.release(&batch.array);
  return status;
}

static lam_status end_file(splitting *work, partition *part, lam_error *error) {
  if (part->rows.column)
    LAM_TRY(pass_on(work, part, false, error));
  lam_part_file *file = part->file;
  part->file = NULL;
  work->open_files -= file != NULL;
  count_held(work, part);
  return file ? lam_parts_finish(&work->parts, file, error) : LAM_OK;
}

static int64_t piece_bytes(const splitting *work) {
  return lam_min(lam_min(PIECE_BYTES, work->budget / STEPS_PER_PIECE),
                 lam_parts_capacity(&work->parts));
}

static int64_t given_bytes(const partition *part) {
  return lam_builder_bytes(&part->rows) + (part->file ? part->file->given_bytes : 0);
}

static lam_status settle(splitting *work, partition *part, lam_error *error) {
  if (lam_builder_bytes(&part->rows) >= piece_bytes(work))
    LAM_TRY(pass_on(work, part, true, error));
  count_held(work, part);
  bool is_full = given_bytes(part) >= lam_parts_capacity(&work->parts);
  return is_full || work->open_files > MOST_OPEN_FILES ? end_file(work, part, error) : LAM_OK;
}

/* Going on would make a file for every few rows. */
static lam_status end_file_early(splitting *work, partition *part, lam_error *error) {
  enum { MOST_TINY_FILES = 4 };
  part->tiny_files += given_bytes(part) < work->stored.n_children * ROOM_PER_COLUMN;
  if (part->tiny_files > MOST_TINY_FILES)
    return LAM_FAIL(error, LAM_ERROR_MEMORY,
                    "the rows alternate between more partitions than --memory has room for; raise "
                    "it, or sort the input by the partitions' columns");
  return end_file(work, part, error);
}

static lam_status free_memory(splitting *work, lam_error *error) {
  int64_t count = work->partitions.size / (int64_t)sizeof(partition), holders = 0;
  for (int64_t number = 0; number < count; number++)
    holders += partition_at(work, number)->held > 0;
  int64_t mean = work->held / lam_max(holders, 1);
  for (int64_t number = 0; number < count && work->held > work->budget / 2; number++)
    if (partition_at(work, number)->held >= lam_max(mean, 1))
      LAM_TRY(end_file_early(work, partition_at(work, number), error));
  return LAM_OK;
}

static lam_status copy_column(void *state, int64_t index, lam_error *error) {
  const splitting *work = state;
  int64_t stored = index % work->stored.n_children, column = work->kept[stored];
  partition *part = partition_at(work, work->touched[index / work->stored.n_children]);
  return lam_builder_add_rows(&part->rows.children[stored], &work->input_columns.children[column],
                              work->batch->children[column], work->first_row,
                              work->parts.options.partition_by.count ? work->order + part->first
                                                                     : NULL,
                              part->count, error);
}

/* Sorts the step's rows by partition, and lists the partitions in `touched`. */
static lam_status sort_rows(splitting *work, int64_t count, int64_t *touched, lam_error *error) {
  for (int64_t index = 0, number = 0; index < count; index++) {
    int64_t row = work->first_row + index;
    if (index == 0 || !has_same_keys(work, row, row - 1))
      LAM_TRY(find_partition(work, row, &number, error));
    work->numbers[index] = number;
    if (partition_at(work, number)->count++ == 0)
      work->touched[(*touched)++] = number;
  }
  for (int64_t index = 0, end = 0; index < *touched; index++) {
    partition *part = partition_at(work, work->touched[index]);
    part->first = end += part->count;
  }
  for (int64_t index = count - 1; index >= 0; index--)
    work->order[--partition_at(work, work->numbers[index])->first] = index;
  return LAM_OK;
}

/* Copies to as many of the touched partitions as fit in memory together, and sets how many. */
static lam_status fill_partitions(splitting *work, int64_t *count, lam_error *error) {
  int64_t limit = *count;
  for (*count = 0; *count < limit && (*count == 0 || work->held <= work->budget); ++*count) {
    partition *part = partition_at(work, work->touched[*count]);
    if (!part->rows.column)
      LAM_TRY(lam_builder_start(&part->rows, &work->stored_columns, &part->arena, error));
    work->seen_bytes -= lam_builder_bytes(&part->rows);
    count_held(work, part);
  }
  LAM_TRY(lam_parallel_for(work->parts.context, *count * work->stored.n_children, copy_column, work,
                           error));
  for (int64_t index = 0; index < *count; index++) {
    partition *part = partition_at(work, work->touched[index]);
    part->rows.length += part->count;
    part->count = 0;
    work->seen_bytes += lam_builder_bytes(&part->rows);
    LAM_TRY(settle(work, part, error));
  }
  return work->held > work->budget ? free_memory(work, error) : LAM_OK;
}

/* Steps are small beside a file, so that one overshoots its size by little. */
static lam_status split_batch(splitting *work, lam_error *error) {
  for (int64_t done = 0, count; done < work->batch->length; done += count) {
    int64_t row_bytes = work->seen_bytes / lam_max(work->seen_rows, 1) + 1, touched = 0;
    int64_t step_bytes = lam_min(piece_bytes(work) / STEPS_PER_PIECE,
                                 lam_parts_capacity(&work->parts) / LAM_ALIGNMENT);
    count = work->seen_rows ? lam_min(step_bytes / row_bytes + 1, STEP_ROWS) : FIRST_STEP_ROWS;
    count = lam_min(count, work->batch->length - done);
    work->first_row = work->batch->offset + done;
    work->seen_rows += count;
    LAM_TRY(lam_context_check(work->parts.context, error));
    LAM_TRY(sort_rows(work, count, &touched, error));
    for (int64_t filled; (filled = touched) > 0; touched -= filled) {
      LAM_TRY(fill_partitions(work, &filled, error));
      memmove(work->touched, work->touched + filled, (size_t)(touched - filled) * sizeof filled);
    }
  }
  return LAM_OK;
}

/* Of all the rows that the array's buffers hold. */
static int64_t tree_bytes(const lam_array *array) {
  int64_t bytes = 0;
  for (int part = 0; part < LAM_PART_COUNT; part++)
    bytes += array->parts[part].size;
  for (int64_t child = 0; child < array->child_count; child++)
    bytes += tree_bytes(&array->children[child]);
  return bytes;
}

/* Rows are taken to be of one size. The first few show how well they compress. */
static lam_status cut_batch(splitting *work, const lam_array *rows, struct ArrowDeviceArray slice,
                            lam_error *error) {
  lam_parts *parts = &work->parts;
  int64_t number, row_bytes = lam_divide_up(tree_bytes(rows) + 1, rows->length);
  LAM_TRY(find_partition(work, 0, &number, error));
  partition *part = partition_at(work, number);
  if (part->rows.column)
    LAM_TRY(pass_on(work, part, false, error));
  for (int64_t done = 0, count; done < rows->length; done += count) {
    if (!parts->stored_bytes) {
      count = lam_min(piece_bytes(work) / row_bytes + 1, rows->length);
      LAM_TRY(lam_array_export_rows(rows, 0, count, &slice.array, error));
      LAM_TRY(lam_parts_try(parts, &slice, count * row_bytes, error));
    }
    parts->keeps_rows = lam_parts_can_keep(parts);
    LAM_TRY(open_file(work, part, error));
    int64_t room = lam_max(lam_parts_capacity(parts) - part->file->given_bytes, 0);
    count = lam_min(room / row_bytes + 1, rows->length - done);
    LAM_TRY(lam_array_export_rows(rows, done, count, &slice.array, error));
    LAM_TRY(lam_part_keep(parts, part->file, &slice, count * row_bytes, error));
    if (count * row_bytes >= room)
      LAM_TRY(end_file(work, part, error));
  }
  return LAM_OK;
}

/* Only a whole batch tells its size without a look at its values, and only a large one repays a
 * call to the writer. */
static bool is_worth_cutting(const splitting *work, const lam_array *rows) {
  enum { LEAST_BYTES_PER_COLUMN = 4096 };
  bool is_whole = rows->length > 0 && rows->offset == 0;
  for (int64_t index = 0; index < rows->child_count; index++) {
    const lam_array *column = &rows->children[index];
    int64_t width =
        lam_builder_width(&(lam_builder){.column = &work->input_columns.children[index]});
    is_whole &= column->offset == 0 && column->length == rows->length &&
                column->parts[LAM_PART_VALUES].size <= 2 * (rows->length + 1) * width;
  }
  return is_whole && tree_bytes(rows) >= rows->child_count * LEAST_BYTES_PER_COLUMN;
}

/* Without partitions, one of Lamella's batches goes to the files where it lies, even on a GPU. */
static lam_status try_to_cut(splitting *work, struct ArrowDeviceArray *batch, lam_error *error) {
  lam_arena arena = {.pool = work->arena.pool};
  lam_array rows = {0};
  lam_status status = LAM_OK;
  if (work->parts.options.partition_by.count == 0 && lam_same_type(&work->input, &work->stored) &&
      lam_array_import(&batch->array, &arena, &rows, NULL) == LAM_OK &&
      is_worth_cutting(work, &rows)) {
    status = cut_batch(work, &rows, *batch, error);
    batch->array.release(&batch->array);
  }
  lam_array_release(&rows);
  lam_arena_clear(&arena);
  return status;
}

static lam_status write_rows(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  splitting *work = state;
  struct ArrowArray host;
  LAM_TRY(try_to_cut(work, batch, error));
  if (!batch->array.release)
    return LAM_OK;
  LAM_TRY(lam_take_to_host(batch, &host, error));
  work->batch = &host;
  lam_status status = split_batch(work, error);
  host.release(&host);
  return status;
}

static lam_status find_keys(splitting *work, bool *is_key, lam_error *error) {
  const lam_names *names = &work->parts.options.partition_by;
  lam_schema schema;
  LAM_TRY(lam_schema_from_arrow(&work->input, &work->arena, &schema, error));
  for (int64_t index = 0; index < names->count; index++) {
    const lam_field *field;
    LAM_TRY(lam_schema_find(&schema, names->names[index], &field, error));
    if (field->parent != &schema.root || field->child_count > 0 || !field->name[0])
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "--partition-by: \"%s\" is not a plain column",
                      names->names[index]);
    work->keys[index] = field - schema.root.children;
    if (is_key[work->keys[index]])
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "--partition-by names \"%s\" twice", field->name);
    is_key[work->keys[index]] = true;
  }
  return LAM_OK;
}

static lam_status open_rows(void *state, struct ArrowSchema *schema, int64_t group_bytes,
                            lam_error *error) {
  splitting *work = state;
  lam_arena *arena = &work->arena;
  bool *is_key;
  work->input = *schema;
  schema->release = NULL;
  work->budget = group_bytes ? group_bytes : lam_pool_limit(arena->pool) / BUDGET_SHARE;
  work->parts.group_bytes = lam_min(work->budget / GROUP_SHARE / 2, LARGEST_GROUP);
  LAM_TRY(LAM_NEW(arena, is_key, work->input.n_children, error));
  LAM_TRY(LAM_NEW(arena, work->kept, work->input.n_children, error));
  LAM_TRY(LAM_NEW(arena, work->keys, work->parts.options.partition_by.count, error));
  LAM_TRY(LAM_TAKE(arena, work->numbers, STEP_ROWS, error));
  LAM_TRY(LAM_TAKE(arena, work->order, STEP_ROWS, error));
  LAM_TRY(LAM_TAKE(arena, work->touched, STEP_ROWS, error));
  LAM_TRY(find_keys(work, is_key, error));
  LAM_TRY(lam_column_from_schema(&work->input, &work->input_columns, error));
  LAM_TRY(lam_plain_type(&work->input, arena, &work->stored, error));
  work->stored.metadata = NULL; /* it may describe columns and rows that no one file has */
  work->stored.n_children = 0;
  for (int64_t index = 0; index < work->input.n_children; index++) {
    work->kept[work->stored.n_children] = index;
    work->stored.children[work->stored.n_children] = work->stored.children[index];
    work->stored.n_children += !is_key[index];
  }
  if (work->stored.n_children == 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "--partition-by leaves no column for the files");
  return lam_column_from_schema(&work->stored, &work->stored_columns, error);
}

/* A table without rows still gets a file, which holds its schema. */
static lam_status finish_rows(void *state, lam_error *error) {
  splitting *work = state;
  lam_parts *parts = &work->parts;
  for (int64_t number = 0; number < work->partitions.size / (int64_t)sizeof(partition); number++)
    LAM_TRY(end_file(work, partition_at(work, number), error));
  if (work->partitions.size == 0) {
    lam_part_file *file;
    parts->schema = &work->input;
    lam_status status = lam_parts_open(parts, "", 0, &file, error);
    if (status != LAM_OK)
      lam_part_discard(file);
    LAM_TRY(status == LAM_OK ? lam_parts_finish(parts, file, error) : status);
  }
  LAM_TRY(lam_parts_wait(parts, 0, error));
  LAM_TRY(lam_context_check(parts->context, error));
  *parts->options.stats = parts->total;
  return lam_folder_commit(&parts->folder, error);
}

static void close_rows(void *state) {
  splitting *work = state;
  lam_parts_wait(&work->parts, 0, NULL);
  for (int64_t number = 0; number < work->partitions.size / (int64_t)sizeof(partition); number++) {
    partition *part = partition_at(work, number);
    lam_part_discard(part->file);
    lam_builder_clear(&part->rows);
    lam_arena_clear(&part->arena);
  }
  lam_folder_close(&work->parts.folder);
  lam_column_clear(&work->input_columns);
  lam_column_clear(&work->stored_columns);
  if (work->input.release)
    work->input.release(&work->input);
  lam_output_clear(&work->path);
  lam_output_clear(&work->value);
  lam_bytes_clear(&work->partitions);
  lam_arena_clear(&work->arena);
  lam_context_release(work->parts.context);
  free(work);
}

lam_status lam_batch_sink_to_folder(lam_context *context, const char *path,
                                    const lam_target_options *options, lam_batch_sink *sink,
                                    lam_error *error) {
  splitting *work = calloc(1, sizeof *work);
  if (!work)
    return LAM_FAIL_MEMORY(error);
  work->parts.context = lam_context_retain(context);
  work->parts.options = *options;
  work->parts.options.format =
      options->format < 0 ? (int)lam_format_of_path(path) : options->format;
  if (work->parts.options.format && lam_compression_of_path(path) != LAM_COMPRESSION_NONE)
    work->parts.options.writer.compression = lam_compression_of_path(path);
  work->parts.schema = &work->stored;
  work->arena.pool = work->partitions.pool = context->host;
  lam_allow_open_files(2 * (int64_t)MOST_OPEN_FILES);
  lam_status status = lam_folder_open(&work->parts.folder, path, &options->file, error);
  if (status == LAM_OK)
    *sink = (lam_batch_sink){work, open_rows, write_rows, finish_rows, .close = close_rows};
  else
    close_rows(work);
  return status;
}
