/* Without partitions, cuts one of Lamella's batches into files where it lies, even on a GPU. */
#include "dataset/join.h"
#include "dataset/split.h"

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
static lam_status cut_batch(lam_splitting *work, const lam_array *rows,
                            struct ArrowDeviceArray slice, lam_error *error) {
  lam_parts *parts = &work->parts;
  int64_t number, row_bytes = lam_divide_up(tree_bytes(rows) + 1, rows->length);
  LAM_TRY(lam_split_find(work, 0, &number, error));
  lam_partition *part = lam_split_partition(work, number);
  if (part->rows.column)
    LAM_TRY(lam_split_pass_on(work, part, false, error));
  for (int64_t done = 0, count; done < rows->length; done += count) {
    if (!parts->stored_bytes) {
      count = lam_min(lam_split_piece_bytes(work) / row_bytes + 1, rows->length);
      LAM_TRY(lam_array_export_rows(rows, 0, count, &slice.array, error));
      LAM_TRY(lam_parts_try(parts, &slice, count * row_bytes, error));
    }
    parts->keeps_rows = lam_parts_can_keep(parts);
    LAM_TRY(lam_split_open_file(work, part, error));
    int64_t room = lam_max(lam_parts_capacity(parts) - part->file->given_bytes, 0);
    count = lam_min(room / row_bytes + 1, rows->length - done);
    LAM_TRY(lam_array_export_rows(rows, done, count, &slice.array, error));
    LAM_TRY(lam_part_keep(parts, part->file, &slice, count * row_bytes, error));
    if (count * row_bytes >= room)
      LAM_TRY(lam_split_end_file(work, part, error));
  }
  return LAM_OK;
}

/* Only a whole batch tells its size without a look at its values, and only a large one repays a
 * call to the writer. */
static bool is_worth_cutting(const lam_splitting *work, const lam_array *rows) {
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

lam_status lam_split_try_to_cut(lam_splitting *work, struct ArrowDeviceArray *batch,
                                lam_error *error) {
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
