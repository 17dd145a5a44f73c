/* Where a row group ends: at its row limit, or before the row that would take it past its weight.
 *
 * Weights add up row by row, so the cut is the same however the rows were batched. A batch is
 * weighed once in blocks, and row by row only in the block where a cut falls. */
#include "write/writer.h"

enum { BLOCK_ROWS = 1024 };

typedef struct weighing {
  lam_writer *writer;
  lam_held *held;
  lam_error *error;
} weighing;

static lam_status weigh(const weighing *work, lam_row_range rows, int64_t step, int64_t *weights) {
  const lam_writer *writer = work->writer;
  lam_held *held = work->held;
  lam_weigh_job job = {.context = writer->context,
                       .paths = held->varying_paths,
                       .nodes = held->varying_nodes,
                       .column_count = writer->varying_count,
                       .first_index = held->batch.array.offset + rows.first,
                       .rows = rows.count,
                       .step = step,
                       .weights = weights};
  return (held->on_device ? writer->context->backend : &lam_cpu_backend)->weigh(&job, work->error);
}

static lam_status weigh_blocks(const weighing *work) {
  const lam_writer *writer = work->writer;
  lam_held *held = work->held;
  int64_t rows = held->batch.array.length, blocks = lam_divide_up(rows, BLOCK_ROWS);
  LAM_TRY(LAM_NEW(&held->arena, held->varying_paths, writer->varying_count, work->error));
  LAM_TRY(lam_arena_take_zeroed(&held->arena, writer->varying_count, sizeof(void *),
                                &held->varying_nodes, work->error));
  LAM_TRY(LAM_NEW(&held->arena, held->weights, blocks + 1, work->error));
  for (int64_t i = 0, count = 0; i < writer->column_count; i++) {
    if (lam_weight_varies(&writer->columns[i].path)) {
      held->varying_paths[count] = writer->columns[i].path;
      held->varying_nodes[count++] = held->nodes + writer->columns[i].first_node;
    }
  }
  LAM_TRY(weigh(work, (lam_row_range){0, rows}, BLOCK_ROWS, held->weights + 1));
  for (int64_t i = 0; i < blocks; i++)
    held->weights[i + 1] += held->weights[i];
  return LAM_OK;
}

static lam_status weight_before(const weighing *work, int64_t row, int64_t *weight) {
  const lam_held *held = work->held;
  int64_t within = row == held->batch.array.length ? 0 : row % BLOCK_ROWS;
  *weight =
      row * work->writer->fixed_weight + held->weights[lam_divide_up(row - within, BLOCK_ROWS)];
  return within ? weigh(work, (lam_row_range){row - within, within}, BLOCK_ROWS, weight) : LAM_OK;
}

/* Lowers `*end` to the last row before which the weight is at most `most`, but not below `least`.
 */
static lam_status find_cut(const weighing *work, int64_t least, int64_t most, int64_t *end,
                           int64_t *weight) {
  const int64_t *before = work->held->weights;
  int64_t fixed = work->writer->fixed_weight, block = least / BLOCK_ROWS;
  while ((block + 1) * BLOCK_ROWS < *end &&
         before[block + 1] + (block + 1) * BLOCK_ROWS * fixed <= most)
    block++;
  int64_t weights[BLOCK_ROWS] = {0};
  int64_t first = block * BLOCK_ROWS, count = lam_min(*end - first, BLOCK_ROWS), i = 0;
  LAM_TRY(weigh(work, (lam_row_range){first, count}, 1, weights));
  *weight = before[block] + first * fixed;
  for (; i < count && (first + i < least || *weight + weights[i] + fixed <= most); i++)
    *weight += weights[i] + fixed;
  *end = first + i;
  return LAM_OK;
}

lam_status lam_cut_rows(lam_writer *writer, lam_held *held, int64_t first, int64_t *rows,
                        int64_t *weight, lam_error *error) {
  const lam_group *group = writer->open;
  int64_t room = lam_max(writer->options.row_group_bytes - group->weight, 0);
  *rows = lam_min(held->batch.array.length - first, writer->options.row_group_rows - group->rows);
  if (writer->varying_count == 0) {
    *rows = lam_min(*rows, lam_max(room / lam_max(writer->fixed_weight, 1), group->rows == 0));
    *weight = *rows * writer->fixed_weight;
    return LAM_OK;
  }
  weighing work = {writer, held, error};
  if (!held->weights)
    LAM_TRY(weigh_blocks(&work));
  int64_t end = first + *rows, total = 0;
  LAM_TRY(weight_before(&work, end, &total));
  if (total - held->weight_taken > room)
    LAM_TRY(find_cut(&work, first + (group->rows == 0), held->weight_taken + room, &end, &total));
  *rows = end - first;
  *weight = total - held->weight_taken;
  held->weight_taken = total;
  return LAM_OK;
}
