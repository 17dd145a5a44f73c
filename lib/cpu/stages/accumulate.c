/* Adds a window's terms to states. Each thread merges its rows in a table of its own first.
 *
 * The table has a place for each of the first groups, which are likely the common ones. The others
 * share a few places, where each sends the last to the state. That takes atomic operations, so
 * where there are many groups and enough jobs, each job gets one thread, and its state as the
 * table. */
#include "cpu/stages/stages.h"

enum {
  LEAST_PART_TILES = 16,
  MOST_OWN_GROUPS = 1 << 17,
  ROWS_PER_COMMON_GROUP = 16, /* where not every group has a place */
  SHARED_PLACES = 1 << 8,
  CACHED_TOTALS = 1 << 15,
  BLOCK_TILES = 4,
  FEW_GROUPS = 1 << 10,
  PARTS_PER_THREAD = 4,
  IDLE_THREADS_PER_JOB = 1, /* that cost less than atomic operations */
  AHEAD = 24
};

typedef struct accumulation {
  const lam_accumulate_job *jobs;
  int32_t job_count;
  int32_t part_jobs; /* 1, or all if their tables fit the cache */
  int64_t part_tiles;
  uint32_t own_groups;
  lam_pool *pool;
} accumulation;

typedef struct part_table {
  uint64_t *words;    /* the shared places come last */
  int64_t *overflows; /* NULL: the sums wrap */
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
                              uint32_t group, part_table table, uint32_t place) {
  int64_t position = from->is_dense ? (from->view.node.offset + row) & INT64_MAX
                                    : lam_view_position(&from->view, row);
  lam_total term = lam_term_at(job, &from->view, position, group, from->term, from->width);
  uint64_t *word = &table.words[place];
  int64_t sum;
  if (from->term == LAM_TERM_INTEGER &&
      __builtin_expect(term.overflows ||
                           __builtin_add_overflow((int64_t)*word, (int64_t)term.word, &sum),
                       false) &&
      table.overflows)
    table.overflows[place] += term.overflows + lam_overflow_of(*word, term.word);
  *word = lam_merge(lam_merging_of(from->term), (lam_total){*word, 0}, term).word;
}

LAM_SPECIALISED void empty_place(const lam_accumulate_job *job, int merging, part_table table,
                                 uint32_t place, uint32_t group) {
  lam_merge_into_state(job, merging, group,
                       (lam_total){table.words[place], table.overflows[place]});
  table.words[place] = 0;
  table.overflows[place] = 0;
}

LAM_SPECIALISED void add_rows(const lam_accumulate_job *job, part_table table, lam_window_tile tile,
                              terms from) {
  const uint32_t *ids = job->ids + tile.row;
  if (table.own_groups == job->group_count) {
#pragma GCC unroll 4
    for (int32_t row = 0; row < tile.count; row++)
      add_term(job, &from, row, ids[row], table, ids[row]);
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
    add_term(job, &from, rows[at], ids[rows[at]], table, ids[rows[at]]);
  for (int32_t at = tile.count - 1; at >= own; at--) {
    uint32_t group = ids[rows[at]], place = group % SHARED_PLACES;
    if (at - AHEAD >= own)
      __builtin_prefetch(&job->words[table.guests[ids[rows[at - AHEAD]] % SHARED_PLACES]], 1);
    if (table.guests[place] != group) {
      empty_place(job, lam_merging_of(from.term), table, table.own_groups + place,
                  table.guests[place]);
      table.guests[place] = group;
    }
    add_term(job, &from, rows[at], group, table, table.own_groups + place);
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
    else if (job.term == LAM_TERM_ORDER)
      add_values(&job, table, tile, LAM_TERM_ORDER);
    else
      add_values(&job, table, tile, LAM_TERM_DEVIATION);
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
    empty_place(job, lam_merging_of(job->term), table, (uint32_t)place,
                place < table.own_groups ? (uint32_t)place
                                         : table.guests[place - table.own_groups]);
  }
}

static part_table table_at(const accumulation *work, const lam_buffer *buffer, int32_t job) {
  int64_t totals = work->own_groups + SHARED_PLACES;
  uint64_t *words = (uint64_t *)(void *)buffer->data + 2 * job * totals;
  uint32_t *guests = (void *)(buffer->data + work->part_jobs * totals * sizeof(lam_total));
  return (part_table){words, (int64_t *)words + totals, work->own_groups,
                      guests + job * SHARED_PLACES};
}

/* Jobs take turns on a block of rows, whose ids and values then come from the cache. */
static lam_status add_part(void *state, int64_t index, lam_error *error) {
  const accumulation *work = state;
  int64_t turns = work->job_count / work->part_jobs, part = index / turns;
  const lam_accumulate_job *jobs = &work->jobs[index % turns];
  size_t size = work->part_jobs * ((work->own_groups + SHARED_PLACES) * sizeof(lam_total) +
                                   SHARED_PLACES * sizeof(uint32_t));
  lam_buffer *buffer = NULL;
  LAM_TRY(lam_buffer_create(work->pool, (int64_t)size, &buffer, error));
  memset(buffer->data, 0, size);
  int64_t end = lam_min((part + 1) * work->part_tiles, jobs->window.tiles);
  for (int64_t first = part * work->part_tiles; first < end; first += BLOCK_TILES) {
    for (int32_t job = 0; job < work->part_jobs; job++)
      add_tiles(&jobs[job], table_at(work, buffer, job), first, lam_min(first + BLOCK_TILES, end));
  }
  for (int32_t job = 0; job < work->part_jobs; job++)
    empty_table(&jobs[job], table_at(work, buffer, job), part);
  lam_buffer_release(buffer);
  return LAM_OK;
}

static lam_status add_whole_job(void *state, int64_t index, lam_error *error) {
  (void)error;
  const lam_accumulate_job *job = &((const accumulation *)state)->jobs[index];
  part_table table = {job->words, (int64_t *)job->overflows, (uint32_t)job->group_count, NULL};
  add_tiles(job, table, 0, job->window.tiles);
  return LAM_OK;
}

/* A merge adds the overflows of partial sums in a job of their own, which follows the sums'. */
static bool share_a_state(const lam_accumulate_job *jobs, int32_t count) {
  for (int32_t job = 1; job < count; job++)
    if (jobs[job].words == jobs[job - 1].overflows)
      return true;
  return false;
}

lam_status lam_cpu_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                              lam_error *error) {
  int64_t tiles = jobs->window.tiles, groups = jobs->group_count;
  /* Where a table costs next to nothing, smaller parts even out the threads' loads. */
  int64_t parts = (int64_t)ops->context->threads * (groups <= FEW_GROUPS ? PARTS_PER_THREAD : 1);
  accumulation work = {jobs, count, 1, lam_max(lam_divide_up(tiles, parts), LEAST_PART_TILES),
                       .pool = ops->context->host};
  parts = lam_divide_up(tiles, work.part_tiles);
  int64_t rows = jobs->window.rows / lam_max(parts, 1);
  int64_t worth = groups <= lam_min(rows, MOST_OWN_GROUPS) ? groups : rows / ROWS_PER_COMMON_GROUP;
  work.own_groups = (uint32_t)lam_min(lam_min(worth, MOST_OWN_GROUPS), groups);
  if (worth < groups && count * (1 + IDLE_THREADS_PER_JOB) >= ops->context->threads &&
      !share_a_state(jobs, count))
    return lam_parallel_for(ops->context, count, add_whole_job, &work, error);
  if ((groups + SHARED_PLACES) * count <= lam_min(rows, CACHED_TOTALS))
    work.part_jobs = count;
  return lam_parallel_for(ops->context, parts * (count / work.part_jobs), add_part, &work, error);
}
