/* Copies rows to their partitions. A partition gathers its rows, and opens a file only when it has
 * enough; when memory runs short, the partitions that hold most finish their files. */
#include "dataset/join.h"
#include "dataset/split.h"
#include "rules/stages/items.h"
#include "text/scalars.h"
#include "text/values.h"

enum {
  MOST_PARTITIONS = 100000,
  FIRST_STEP_ROWS = 16,
  RECENT_KEYS = 4096,
  STEPS_PER_PIECE = 4,
  ROOM_PER_COLUMN = 1024
};
#define PIECE_BYTES (16 * LAM_MIB)

static lam_cell key_at(const lam_splitting *work, int64_t key, int64_t row) {
  int64_t column = work->keys[key];
  return lam_cell_at(&work->input_columns.children[column], work->batch->children[column], row);
}

static bool has_same_keys(const lam_splitting *work, int64_t row, int64_t other) {
  for (int64_t key = 0; key < work->parts.options.partition_by.count; key++) {
    lam_cell a = key_at(work, key, row), b = key_at(work, key, other);
    if (a.is_null != b.is_null ||
        (!a.is_null && !lam_spans_equal(lam_cell_bytes(a), lam_cell_bytes(b))))
      return false;
  }
  return true;
}

lam_status lam_split_find(lam_splitting *work, int64_t row, int64_t *number, lam_error *error) {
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
  if (*number < lam_split_count(work))
    return LAM_OK;
  if (*number == MOST_PARTITIONS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "--partition-by would make over %d folders",
                    MOST_PARTITIONS);
  lam_partition added = {(const char *)work->folders.members[*number]->name.data,
                         .arena.pool = work->arena.pool};
  return lam_bytes_append(&work->partitions, &added, sizeof added, error);
}

static void count_held(lam_splitting *work, lam_partition *part) {
  int64_t held = part->file ? lam_min(part->file->given_bytes, 2 * work->parts.group_bytes) : 0;
  if (part->rows.column)
    held += lam_builder_bytes(&part->rows) + part->arena.total_bytes +
            work->stored.n_children * ROOM_PER_COLUMN;
  work->held += held - part->held;
  part->held = held;
}

lam_status lam_split_open_file(lam_splitting *work, lam_partition *part, lam_error *error) {
  if (part->file)
    return LAM_OK;
  work->open_files++;
  return lam_parts_open(&work->parts, part->folder, part->files++, &part->file, error);
}

lam_status lam_split_pass_on(lam_splitting *work, lam_partition *part, bool may_try,
                             lam_error *error) {
  struct ArrowDeviceArray batch = {.device_id = -1, .device_type = ARROW_DEVICE_CPU}, copy;
  int64_t bytes = lam_builder_bytes(&part->rows);
  LAM_TRY(lam_split_open_file(work, part, error));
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

lam_status lam_split_end_file(lam_splitting *work, lam_partition *part, lam_error *error) {
  if (part->rows.column)
    LAM_TRY(lam_split_pass_on(work, part, false, error));
  lam_part_file *file = part->file;
  part->file = NULL;
  work->open_files -= file != NULL;
  count_held(work, part);
  return file ? lam_parts_finish(&work->parts, file, error) : LAM_OK;
}

int64_t lam_split_piece_bytes(const lam_splitting *work) {
  return lam_min(lam_min(PIECE_BYTES, work->budget / STEPS_PER_PIECE),
                 lam_parts_capacity(&work->parts));
}

static int64_t given_bytes(const lam_partition *part) {
  return lam_builder_bytes(&part->rows) + (part->file ? part->file->given_bytes : 0);
}

static lam_status settle(lam_splitting *work, lam_partition *part, lam_error *error) {
  if (lam_builder_bytes(&part->rows) >= lam_split_piece_bytes(work))
    LAM_TRY(lam_split_pass_on(work, part, true, error));
  count_held(work, part);
  bool is_full = given_bytes(part) >= lam_parts_capacity(&work->parts);
  return is_full || work->open_files > LAM_MOST_OPEN_PARTS ? lam_split_end_file(work, part, error)
                                                           : LAM_OK;
}

/* Going on would make a file for every few rows. */
static lam_status end_file_early(lam_splitting *work, lam_partition *part, lam_error *error) {
  enum { MOST_TINY_FILES = 4 };
  part->tiny_files += given_bytes(part) < work->stored.n_children * ROOM_PER_COLUMN;
  if (part->tiny_files > MOST_TINY_FILES)
    return LAM_FAIL(error, LAM_ERROR_MEMORY,
                    "the rows alternate between more partitions than --memory has room for; raise "
                    "it, or sort the input by the partitions' columns");
  return lam_split_end_file(work, part, error);
}

static lam_status free_memory(lam_splitting *work, lam_error *error) {
  int64_t count = lam_split_count(work), holders = 0;
  for (int64_t number = 0; number < count; number++)
    holders += lam_split_partition(work, number)->held > 0;
  int64_t mean = work->held / lam_max(holders, 1);
  for (int64_t number = 0; number < count && work->held > work->budget / 2; number++)
    if (lam_split_partition(work, number)->held >= lam_max(mean, 1))
      LAM_TRY(end_file_early(work, lam_split_partition(work, number), error));
  return LAM_OK;
}

static lam_status copy_column(void *state, int64_t index, lam_error *error) {
  const lam_splitting *work = state;
  int64_t stored = index % work->stored.n_children, column = work->kept[stored];
  lam_partition *part = lam_split_partition(work, work->touched[index / work->stored.n_children]);
  return lam_builder_add_rows(&part->rows.children[stored], &work->input_columns.children[column],
                              work->batch->children[column], work->first_row,
                              work->parts.options.partition_by.count ? work->order + part->first
                                                                     : NULL,
                              part->count, error);
}

/* Mixes a key into the codes of the step's rows. Returns whether unequal keys add unequal numbers.
 */
static bool add_to_codes(const lam_splitting *work, int64_t key, int64_t count, uint64_t *codes) {
  const lam_column *column = &work->input_columns.children[work->keys[key]];
  const struct ArrowArray *array = work->batch->children[work->keys[key]];
  int32_t width = column->index.width                  ? column->index.width
                  : column->layout == LAM_LAYOUT_FIXED ? column->type.width
                                                       : 0;
  bool is_word = width > 0 && width <= LAM_WORD && array->null_count == 0;
  for (int64_t index = 0, row = work->first_row; index < count; index++, row++) {
    uint64_t code;
    if (is_word) {
      const uint8_t *values = array->buffers[LAM_PART_VALUES];
      code = (uint64_t)lam_load_integer(values + (array->offset + row) * width, width, true);
    } else {
      lam_cell cell = key_at(work, key, row);
      code = cell.is_null ? 0 : lam_span_hash(lam_cell_bytes(cell), lam_alone());
    }
    codes[index] = (codes[index] + code) * LAM_GOLDEN_RATIO;
  }
  return is_word;
}

/* Spelling a path is slow, so rows take their partition from an earlier one with the same keys. */
static lam_status number_rows(lam_splitting *work, int64_t count, lam_error *error) {
  int32_t recent[RECENT_KEYS] = {0}; /* indexes in the step, from 1 */
  int64_t key_count = work->parts.options.partition_by.count;
  uint64_t *codes = memset(work->order, 0, (size_t)count * sizeof *codes);
  bool are_exact = key_count <= 1;
  for (int64_t key = 0; key < key_count; key++)
    are_exact &= add_to_codes(work, key, count, codes);
  for (int64_t index = 0; index < count; index++) {
    int32_t *place = &recent[lam_scale(codes[index], RECENT_KEYS)];
    int64_t other = *place - 1, row = work->first_row + index;
    if (other >= 0 && codes[other] == codes[index] &&
        (are_exact || has_same_keys(work, row, work->first_row + other))) {
      work->numbers[index] = work->numbers[other];
    } else {
      LAM_TRY(lam_split_find(work, row, &work->numbers[index], error));
      *place = (int32_t)index + 1;
    }
  }
  return LAM_OK;
}

/* Sorts the step's rows by partition, and lists the partitions in `touched`. */
static lam_status sort_rows(lam_splitting *work, int64_t count, int64_t *touched,
                            lam_error *error) {
  LAM_TRY(number_rows(work, count, error));
  for (int64_t index = 0; index < count; index++) {
    int64_t number = work->numbers[index];
    if (lam_split_partition(work, number)->count++ == 0)
      work->touched[(*touched)++] = number;
  }
  for (int64_t index = 0, end = 0; index < *touched; index++) {
    lam_partition *part = lam_split_partition(work, work->touched[index]);
    part->first = end += part->count;
  }
  for (int64_t index = count - 1; index >= 0; index--)
    work->order[--lam_split_partition(work, work->numbers[index])->first] = index;
  return LAM_OK;
}

/* Copies to as many of the touched partitions as fit in memory together, and sets how many. */
static lam_status fill_partitions(lam_splitting *work, int64_t *count, lam_error *error) {
  int64_t limit = *count;
  for (*count = 0; *count < limit && (*count == 0 || work->held <= work->budget); ++*count) {
    lam_partition *part = lam_split_partition(work, work->touched[*count]);
    if (!part->rows.column)
      LAM_TRY(lam_builder_start(&part->rows, &work->stored_columns, &part->arena, error));
    work->seen_bytes -= lam_builder_bytes(&part->rows);
    count_held(work, part);
  }
  LAM_TRY(lam_parallel_for(work->parts.context, *count * work->stored.n_children, copy_column, work,
                           error));
  for (int64_t index = 0; index < *count; index++) {
    lam_partition *part = lam_split_partition(work, work->touched[index]);
    part->rows.length += part->count;
    part->count = 0;
    work->seen_bytes += lam_builder_bytes(&part->rows);
    LAM_TRY(settle(work, part, error));
  }
  return work->held > work->budget ? free_memory(work, error) : LAM_OK;
}

/* Steps are small beside a file, so that one overshoots its size by little. */
lam_status lam_split_gather(lam_splitting *work, lam_error *error) {
  for (int64_t done = 0, count; done < work->batch->length; done += count) {
    int64_t row_bytes = work->seen_bytes / lam_max(work->seen_rows, 1) + 1, touched = 0;
    int64_t step_bytes = lam_min(lam_split_piece_bytes(work) / STEPS_PER_PIECE,
                                 lam_parts_capacity(&work->parts) / LAM_ALIGNMENT);
    count = work->seen_rows ? lam_min(step_bytes / row_bytes + 1, LAM_SPLIT_STEP_ROWS)
                            : FIRST_STEP_ROWS;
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
