/* Holds batches until they fill a window, and describes them to the steps. */
#include "stages/window.h"

#include "stages/id_map.h"

enum { WINDOW_SHARES = 2, MOST_SEGMENTS = 1024, LEAST_ROWS = 64, CPU_ROWS_PER_THREAD = 1 << 19 };

typedef struct gathering {
  lam_pass *pass;
  const lam_field *const *fields;
  int64_t field_count, most_rows;
  lam_window_visit visit;
  void *state;
  lam_bytes held;        /* ArrowArrays */
  int64_t held_rows;     /* that have not been visited */
  int64_t next, skipped; /* the first batch with such rows, and its rows before them */
  int64_t first_row;
  int64_t bytes_before; /* in use, when the first was taken */
} gathering;

int64_t lam_window_rows(const lam_stage *stage, int64_t row_bytes) {
  int64_t most = stage->ops.backend->on_device
                     ? INT64_MAX
                     : (int64_t)stage->context->threads * CPU_ROWS_PER_THREAD;
  most = lam_min(most, LAM_MOST_BATCH_WORDS);
  return lam_max(lam_min(stage->share * WINDOW_SHARES / row_bytes, most), LEAST_ROWS);
}

/* Takes the segments' first rows, and the end. */
static lam_status describe(lam_stage *stage, lam_segment *segments, int64_t count,
                           int64_t column_count, lam_gathered *gathered) {
  lam_window *window = &gathered->window;
  for (int64_t at = 0; at < count; at++)
    segments[at + 1].first_tile =
        segments[at].first_tile +
        lam_divide_up(segments[at + 1].first_row - segments[at].first_row, LAM_WINDOW_TILE_ROWS);
  *window = (lam_window){.segment_count = count,
                         .rows = segments[count].first_row,
                         .tiles = segments[count].first_tile};
  LAM_TRY(LAM_PUT_TABLE(stage, window->segments, segments, count + 1));
  return LAM_PUT_TABLE(stage, window->views, gathered->views, count * column_count);
}

lam_status lam_gather_views(lam_stage *stage, const lam_view *views, int64_t view_count,
                            int64_t rows, lam_gathered *gathered) {
  *gathered = (lam_gathered){.views = views};
  return describe(stage, (lam_segment[]){{0, 0}, {rows, 0}}, 1, view_count, gathered);
}

bool lam_gathered_has_nulls(const lam_gathered *gathered, int64_t column) {
  int64_t count = gathered->window.segment_count;
  bool has_nulls = false;
  for (int64_t at = 0; at < count; at++)
    has_nulls |= gathered->views[column * count + at].has_nulls;
  return has_nulls;
}

lam_status lam_gathered_spans(lam_stage *stage, const lam_gathered *gathered, int64_t column,
                              int64_t least_size, lam_span **spans) {
  LAM_TRY(LAM_TEMPORARY(stage, *spans, gathered->window.rows));
  lam_team_list_cells(stage, gathered->window.tiles, true,
                      &(lam_window_step){gathered->window, column, least_size, *spans});
  return LAM_OK;
}

static struct ArrowArray *held_batches(const gathering *work, int64_t *count) {
  *count = work->held.size / (int64_t)sizeof(struct ArrowArray);
  return (void *)work->held.data;
}

/* The batches of a whole table lie one after another in its columns' buffers. */
static bool is_one_stretch(const lam_view *views, const lam_segment *segments, int64_t count,
                           int64_t column_count) {
  bool follows = true;
  for (int64_t at = 0; follows && at < count * column_count; at++) {
    const lam_view *view = &views[at], *first = &views[at - at % count];
    follows = view->node.layout == LAM_LAYOUT_FIXED && lam_view_is_dense(view) &&
              view->node.values + view->node.offset * view->width ==
                  first->node.values +
                      (first->node.offset + segments[at % count].first_row) * view->width;
  }
  return follows;
}

static lam_status gather(gathering *work, int64_t rows, lam_gathered *gathered) {
  lam_stage *stage = work->pass->stage;
  int64_t count = 0, batch_count;
  const struct ArrowArray *batches = held_batches(work, &batch_count) + work->next;
  for (int64_t sum = -work->skipped; sum < rows; count++)
    sum += batches[count].length;
  lam_segment *segments = NULL;
  lam_view *views = NULL;
  LAM_TRY(LAM_NEW(&stage->host, segments, count + 1, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, views, count * work->field_count, stage->error));
  for (int64_t at = 0; at < count; at++) {
    lam_row_range range = {
        work->skipped, lam_min(batches[at].length - work->skipped, rows - segments[at].first_row)};
    for (int64_t column = 0; column < work->field_count; column++)
      LAM_TRY(lam_batch_view(stage, &batches[at], work->fields[column], range,
                             &views[column * count + at]));
    segments[at + 1].first_row = segments[at].first_row + range.count;
    work->skipped = (work->skipped + range.count) % batches[at].length;
    work->next += work->skipped == 0;
  }
  if (is_one_stretch(views, segments, count, work->field_count)) {
    for (int64_t column = 0; column < work->field_count; column++)
      views[column] = views[column * count];
    segments[1].first_row = rows;
    count = 1;
  }
  *gathered = (lam_gathered){.views = views, .first_row = work->first_row};
  return describe(stage, segments, count, work->field_count, gathered);
}

static void release_held(gathering *work) {
  int64_t count;
  struct ArrowArray *batches = held_batches(work, &count);
  work->pass->stage->ops.backend->wait_ops(&work->pass->stage->ops, NULL);
  for (int64_t at = 0; at < count; at++)
    batches[at].release(&batches[at]);
  work->held.size = work->next = 0;
}

/* A CPU is quicker with keys that it knows, so its first window is a small one. */
static int64_t next_window_rows(const gathering *work) {
  bool is_early = work->first_row == 0 && !work->pass->stage->ops.backend->on_device;
  return is_early ? lam_min(work->most_rows, CPU_ROWS_PER_THREAD) : work->most_rows;
}

static lam_status visit_held(gathering *work, bool is_end) {
  lam_stage *stage = work->pass->stage;
  lam_mark mark = lam_stage_mark(stage);
  while (work->held_rows > 0) {
    lam_gathered gathered;
    int64_t rows =
        lam_divide_up(work->held_rows, lam_divide_up(work->held_rows, next_window_rows(work)));
    LAM_TRY(gather(work, rows, &gathered));
    work->held_rows -= rows;
    work->first_row += rows;
    gathered.is_last = is_end && work->held_rows == 0;
    LAM_TRY(work->visit(work->state, &gathered));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  release_held(work);
  return LAM_OK;
}

static int64_t bytes_in_use(const lam_stage *stage) {
  int64_t in_use, peak;
  lam_pool_usage(stage->context->pool, &in_use, &peak);
  return in_use;
}

/* A batch does not say how much memory it holds, so the pool is watched. */
static lam_status hold_batch(void *state) {
  gathering *work = state;
  lam_stage *stage = work->pass->stage;
  struct ArrowArray *batch = &work->pass->batch.array;
  if (work->held_rows + batch->length > next_window_rows(work) ||
      work->held.size == MOST_SEGMENTS * (int64_t)sizeof *batch ||
      bytes_in_use(stage) - work->bytes_before > stage->share)
    LAM_TRY(visit_held(work, false));
  if (work->held_rows == 0)
    work->bytes_before = bytes_in_use(stage);
  LAM_TRY(lam_bytes_append(&work->held, batch, sizeof *batch, stage->error));
  work->held_rows += batch->length;
  batch->release = NULL;
  return LAM_OK;
}

lam_status lam_pass_run_windows(lam_pass *pass, const lam_field *const *fields, int64_t field_count,
                                int64_t most_rows, lam_window_visit visit, void *state) {
  gathering work = {
      pass, fields, field_count, most_rows, visit, state, .held.pool = pass->stage->context->host};
  lam_status status = lam_pass_run(pass, hold_batch, &work);
  if (status == LAM_OK)
    status = visit_held(&work, true);
  release_held(&work);
  lam_bytes_clear(&work.held);
  return status;
}
