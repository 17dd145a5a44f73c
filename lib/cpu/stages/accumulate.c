/* Adds a window's terms to states. Each thread merges its rows in a table of its own first.
 *
 * The table has a place for each of the first groups, which are likely the common ones. The others
 * share a few places, where each sends the last to the state. */
#include "cpu/stages/stages.h"

enum {
  LEAST_PART_TILES = 16,
  MOST_OWN_GROUPS = 1 << 17,
  ROWS_PER_COMMON_GROUP = 16, /* where not every group has a place */
  SHARED_PLACES = 1 << 8,
  AHEAD = 24
};

typedef struct accumulation {
  const lam_accumulate_job *jobs;
  int32_t job_count;
  int64_t part_tiles;
  uint32_t own_groups;
  lam_pool *pool;
} accumulation;

typedef struct part_table {
  lam_total *totals; /* the shared places come last */
  uint32_t own_groups;
  uint32_t *guests; /* the group in each shared place */
} part_table;

/* A tile's terms. The last three are constants. */
typedef struct terms {
  lam_view view;
  int term;
  int32_t width;
  bool is_dense;
} terms;

LAM_SPECIALISED void add_term(const lam_accumulate_job *job, const terms *from, int32_t row,
                              lam_total *total) {
  int64_t position = from->is_dense ? (from->view.node.offset + row) & INT64_MAX
                                    : lam_view_position(&from->view, row);
  lam_total term = lam_term_at(job, &from->view, position, from->term, from->width);
  int64_t sum;
  if (from->term == LAM_TERM_ROW || from->term == LAM_TERM_NULL)
    total->word += term.word;
  else if (from->term != LAM_TERM_INTEGER)
    total->word = lam_merge(lam_merging_of(from->term), *total, term).word;
  else if (term.overflows || __builtin_add_overflow((int64_t)total->word, (int64_t)term.word, &sum))
    *total = lam_merge(LAM_ADD_INTEGERS, *total, term);
  else
    total->word = (uint64_t)sum;
}

LAM_SPECIALISED void add_rows(const lam_accumulate_job *job, part_table table, lam_window_tile tile,
                              terms from) {
  const uint32_t *ids = job->ids + tile.row;
  if (table.own_groups == job->group_count) {
    for (int32_t row = 0; row < tile.count; row++)
      add_term(job, &from, row, &table.totals[ids[row]]);
    return;
  }
  /* The rows are parted without a branch, since the two kinds may well alternate at random. */
  uint16_t rows[LAM_WINDOW_TILE_ROWS];
  int32_t own = 0, other = tile.count;
  for (int32_t row = 0; row < tile.count; row++) {
    bool is_own = ids[row] < table.own_groups;
    rows[own] = rows[other - 1] = (uint16_t)row;
    own += is_own;
    other -= !is_own;
  }
  for (int32_t at = 0; at < own; at++)
    add_term(job, &from, rows[at], &table.totals[ids[rows[at]]]);
  for (int32_t at = tile.count - 1; at >= own; at--) {
    uint32_t group = ids[rows[at]], place = group % SHARED_PLACES;
    lam_total *total = &table.totals[table.own_groups + place];
    if (at - AHEAD >= own)
      __builtin_prefetch(&job->words[table.guests[ids[rows[at - AHEAD]] % SHARED_PLACES]], 1);
    if (table.guests[place] != group) {
      lam_merge_into_state(job, lam_merging_of(from.term), table.guests[place], *total);
      table.guests[place] = group;
      *total = (lam_total){0};
    }
    add_term(job, &from, rows[at], total);
  }
}

LAM_SPECIALISED void add_values(const lam_accumulate_job *job, part_table table,
                                lam_window_tile tile, int term) {
  lam_view view = lam_view_of_tile(&job->window, job->column, tile);
  if (!lam_view_is_dense(&view) || (view.width != sizeof(uint32_t) && view.width != LAM_WORD))
    add_rows(job, table, tile, (terms){view, term, view.width, false});
  else if (view.width == LAM_WORD)
    add_rows(job, table, tile, (terms){view, term, LAM_WORD, true});
  else
    add_rows(job, table, tile, (terms){view, term, sizeof(uint32_t), true});
}

LAM_VECTORISED static void add_tiles(const lam_accumulate_job *given, part_table table,
                                     int64_t first, int64_t end) {
  const lam_accumulate_job job = *given;
  for (int64_t index = first; index < end; index++) {
    lam_window_tile tile = lam_tile_of_window(&job.window, index);
    if (job.term == LAM_TERM_ROW)
      add_rows(&job, table, tile, (terms){.term = LAM_TERM_ROW, .is_dense = true});
    else if (job.term == LAM_TERM_NULL)
      add_values(&job, table, tile, LAM_TERM_NULL);
    else if (job.term == LAM_TERM_INTEGER)
      add_values(&job, table, tile, LAM_TERM_INTEGER);
    else if (job.term == LAM_TERM_REAL)
      add_values(&job, table, tile, LAM_TERM_REAL);
    else
      add_values(&job, table, tile, LAM_TERM_ORDER);
  }
}

/* Parts start at different groups, so that they do not fight for the same cache lines. */
static void empty_table(const lam_accumulate_job *job, part_table table, int64_t part) {
  int64_t size = table.own_groups + SHARED_PLACES;
  int64_t start = (int64_t)lam_scale(lam_mix((uint64_t)part), (uint64_t)size);
  for (int64_t done = 0; done < size; done++) {
    int64_t place = start + done - (start + done < size ? 0 : size);
    if (place + AHEAD < table.own_groups)
      __builtin_prefetch(&job->words[place + AHEAD], 1);
    lam_merge_into_state(job, lam_merging_of(job->term),
                         place < table.own_groups ? (uint32_t)place
                                                  : table.guests[place - table.own_groups],
                         table.totals[place]);
  }
}

static lam_status add_part(void *state, int64_t index, lam_error *error) {
  const accumulation *work = state;
  const lam_accumulate_job *job = &work->jobs[index % work->job_count];
  int64_t part = index / work->job_count;
  int64_t size = (work->own_groups + SHARED_PLACES) * (int64_t)sizeof(lam_total);
  uint32_t guests[SHARED_PLACES] = {0};
  lam_buffer *buffer = NULL;
  LAM_TRY(lam_buffer_create(work->pool, size, &buffer, error));
  part_table table = {memset(buffer->data, 0, (size_t)size), work->own_groups, guests};
  add_tiles(job, table, part * work->part_tiles,
            lam_min((part + 1) * work->part_tiles, job->window.tiles));
  empty_table(job, table, part);
  lam_buffer_release(buffer);
  return LAM_OK;
}

lam_status lam_cpu_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                              lam_error *error) {
  /* The jobs' windows may differ in their segments, and so in their tiles. */
  int64_t tiles = 0;
  for (int32_t index = 0; index < count; index++)
    tiles = lam_max(tiles, jobs[index].window.tiles);
  accumulation work = {jobs, count,
                       lam_max(lam_divide_up(tiles, ops->context->threads), LEAST_PART_TILES),
                       .pool = ops->context->host};
  int64_t parts = lam_divide_up(tiles, work.part_tiles);
  int64_t rows = jobs->window.rows / lam_max(parts, 1), groups = jobs->group_count;
  work.own_groups =
      (uint32_t)(groups <= lam_min(rows, MOST_OWN_GROUPS)
                     ? groups
                     : lam_min(lam_min(rows / ROWS_PER_COMMON_GROUP, MOST_OWN_GROUPS), groups));
  return lam_parallel_for(ops->context, parts * count, add_part, &work, error);
}
