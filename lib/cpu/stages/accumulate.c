/* Adds a window's terms to a state. Each thread merges its rows in a table of its own first. */
#include "cpu/stages/stages.h"

enum {
  LEAST_PART_TILES = 16,
  MOST_OWN_GROUPS = 1 << 17,
  CACHED_GROUPS = 1 << 10, /* where there are more: each group takes its place from the last */
  AHEAD = 16
};

typedef struct accumulation {
  const lam_accumulate_job *job;
  int64_t part_tiles;
  bool has_every_group;
  int64_t table_size;
  lam_total *tables; /* one for each part */
} accumulation;

typedef struct part_table {
  lam_total *totals;
  uint32_t *groups; /* NULL if a group's place is its id */
} part_table;

LAM_SPECIALISED void add_rows(const lam_accumulate_job *job, part_table table, lam_view view,
                              lam_window_tile tile, int term, int32_t width, bool is_dense) {
  const uint32_t *ids = job->ids + tile.row;
  int merging = lam_merging_of(term);
#define TERM(row)                                                                                  \
  lam_term_at(job, &view,                                                                          \
              is_dense ? (view.node.offset + (row)) & INT64_MAX : lam_view_position(&view, (row)), \
              term, width)
  for (int32_t row = 0; row < tile.count && !table.groups; row++) {
    lam_total *total = &table.totals[ids[row]];
    if (term == LAM_TERM_ROW || term == LAM_TERM_NULL)
      total->word += TERM(row).word;
    else
      *total = lam_merge(merging, *total, TERM(row));
  }
  for (int32_t row = 0; row < tile.count && table.groups; row++) {
    uint32_t place = ids[row] % CACHED_GROUPS;
    if (row + AHEAD < tile.count)
      __builtin_prefetch(&job->words[table.groups[ids[row + AHEAD] % CACHED_GROUPS]], 1);
    if (table.groups[place] != ids[row]) {
      lam_merge_into_state(job, merging, table.groups[place], table.totals[place]);
      table.groups[place] = ids[row];
      table.totals[place] = (lam_total){0};
    }
    table.totals[place] = lam_merge(merging, table.totals[place], TERM(row));
  }
#undef TERM
}

LAM_SPECIALISED void add_values(const lam_accumulate_job *job, part_table table,
                                lam_window_tile tile, int term) {
  lam_view view = lam_view_of_tile(&job->window, job->column, tile);
  if (!lam_view_is_dense(&view) || (view.width != sizeof(uint32_t) && view.width != LAM_WORD))
    add_rows(job, table, view, tile, term, view.width, false);
  else if (view.width == LAM_WORD)
    add_rows(job, table, view, tile, term, LAM_WORD, true);
  else
    add_rows(job, table, view, tile, term, sizeof(uint32_t), true);
}

LAM_VECTORISED static lam_status add_part(void *state, int64_t part, lam_error *error) {
  (void)error;
  const accumulation *work = state;
  const lam_accumulate_job job = *work->job;
  uint32_t groups[CACHED_GROUPS] = {0};
  part_table table = {work->tables + part * work->table_size,
                      work->has_every_group ? NULL : groups};
  memset(table.totals, 0, (size_t)work->table_size * sizeof *table.totals);
  int64_t end = lam_min((part + 1) * work->part_tiles, job.window.tiles);
  for (int64_t index = part * work->part_tiles; index < end; index++) {
    lam_window_tile tile = lam_tile_of_window(&job.window, index);
    if (job.term == LAM_TERM_ROW)
      add_rows(&job, table, (lam_view){0}, tile, LAM_TERM_ROW, 0, true);
    else if (job.term == LAM_TERM_NULL)
      add_values(&job, table, tile, LAM_TERM_NULL);
    else if (job.term == LAM_TERM_INTEGER)
      add_values(&job, table, tile, LAM_TERM_INTEGER);
    else if (job.term == LAM_TERM_REAL)
      add_values(&job, table, tile, LAM_TERM_REAL);
    else
      add_values(&job, table, tile, LAM_TERM_ORDER);
  }
  /* Parts start at different groups, so that they do not fight for the same cache lines. */
  int64_t start = (int64_t)lam_scale(lam_mix((uint64_t)part), (uint64_t)work->table_size);
  for (int64_t done = 0; done < work->table_size; done++) {
    int64_t place = start + done - (start + done < work->table_size ? 0 : work->table_size);
    lam_merge_into_state(&job, lam_merging_of(job.term),
                         table.groups ? groups[place] : (uint32_t)place, table.totals[place]);
  }
  return LAM_OK;
}

lam_status lam_cpu_accumulate(lam_ops *ops, const lam_accumulate_job *job, lam_error *error) {
  accumulation work = {
      job, lam_max(lam_divide_up(job->window.tiles, ops->context->threads), LEAST_PART_TILES),
      .table_size = CACHED_GROUPS};
  int64_t parts = lam_divide_up(job->window.tiles, work.part_tiles);
  int64_t part_rows = job->window.rows / lam_max(parts, 1);
  work.has_every_group = job->group_count <= lam_min(part_rows, MOST_OWN_GROUPS);
  if (work.has_every_group)
    work.table_size = lam_round_up(job->group_count, LAM_ALIGNMENT);
  lam_arena arena = {.pool = ops->context->host};
  LAM_TRY(LAM_TAKE(&arena, work.tables, parts * work.table_size, error));
  lam_status status = lam_parallel_for(ops->context, parts, add_part, &work, error);
  lam_arena_clear(&arena);
  return status;
}
