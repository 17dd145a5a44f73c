/* Adds a window's terms to a state, merging them in the warp and then in the block.
 *
 * A block has a table in shared memory. Few groups each get several of its cells, which lanes take
 * in turn. Among many groups, a cell goes to the first that asks, which is likely a common one; the
 * others go to device memory. Groups that would fill the table, or the device's cache, only a few
 * times over are taken in as many passes. */
#include "stages.h"

enum {
  ROWS_PER_THREAD = LAM_WINDOW_TILE_ROWS / STAGE_THREADS,
  TABLE_WORDS = 6 << 10,
  MOST_TABLE_PASSES = 3,
  MOST_BLOCKS = 1024,
  LEAST_BLOCK_TILES = 4,
  WORTH_MERGING = 6, /* lanes of one group */
  FRUITLESS_TRIES = 2,
  GROUPS_IN_CACHE = 3 << 20,
  MOST_CACHE_PASSES = 5,
  LEAST_ROWS_PER_GROUP = 4 /* for passes */
};
#define NO_GROUP UINT32_MAX

/* Shared memory has a native add only for 32 bits. A count has one such digit, and a sum three. */
template <int term> struct table_shape {
  static constexpr int DIGITS = term <= LAM_TERM_NULL ? 1 : term == LAM_TERM_INTEGER ? 3 : 2;
  static constexpr uint32_t CELLS = 2 * TABLE_WORDS / DIGITS;
  /* These take one more digit, for their group. */
  static constexpr uint32_t CLAIMED_CELLS = 2 * TABLE_WORDS / (DIGITS + 1);
};

typedef uint32_t __attribute__((may_alias)) table_digit;

struct block_table {
  table_digit *digits; /* of an integer, a row of `cells` each */
  uint32_t cells;
  table_digit *groups;
};

struct accumulation {
  lam_accumulate_job job;
  uint32_t copies; /* of each group's cell, a power of two; 0 if cells are claimed */
  uint32_t first_group, pass_groups;
};

/* Returns the carry. */
LAM_DEVICE uint32_t add_digit(table_digit *digit, uint32_t term, uint32_t carry) {
  term += carry;
  return term < carry || (term && atomicAdd(digit, term) + term < term);
}

template <int term>
LAM_DEVICE void merge_into_cell(block_table table, uint32_t cell, lam_total total) {
  if (term == LAM_TERM_ORDER) {
    lam_atomic_raise((uint64_t *)table.digits + cell, total.word);
  } else if (lam_merging_of(term) == LAM_ADD_REALS) {
    lam_atomic_add_real((uint64_t *)table.digits + cell, total.word);
  } else if (term != LAM_TERM_INTEGER) {
    atomicAdd(&table.digits[cell], (uint32_t)total.word);
  } else {
    uint32_t carry = add_digit(&table.digits[cell], (uint32_t)total.word, 0);
    carry = add_digit(&table.digits[table.cells + cell], (uint32_t)(total.word >> LAM_HALF_BITS),
                      carry);
    add_digit(&table.digits[2 * table.cells + cell],
              (uint32_t)total.overflows - ((int64_t)total.word < 0), carry);
  }
}

template <int term> LAM_DEVICE lam_total total_of_cell(block_table table, uint32_t cell) {
  if (lam_merging_of(term) != LAM_ADD_INTEGERS)
    return lam_total{((const uint64_t *)table.digits)[cell], 0};
  if (term != LAM_TERM_INTEGER)
    return lam_total{table.digits[cell], 0};
  uint32_t high = table.digits[table.cells + cell];
  return lam_total{(uint64_t)high << LAM_HALF_BITS | table.digits[cell],
                   (int32_t)table.digits[2 * table.cells + cell] + ((int32_t)high < 0)};
}

/* Gives the terms of each large set of lanes with one group to the first of them. */
LAM_DEVICE void merge_in_warp(int merging, uint32_t &group, lam_total &total) {
  uint32_t waiting = warp_ballot(group != NO_GROUP);
  for (int tries = FRUITLESS_TRIES; waiting && tries > 0;) {
    int leader = __ffs(waiting) - 1;
    bool is_peer = group == warp_shuffle(group, leader);
    uint32_t peers = warp_ballot(is_peer);
    waiting &= ~peers;
    if (__popc(peers) < WORTH_MERGING) {
      tries--;
      continue;
    }
    lam_total sum = is_peer ? total : lam_total{0, 0};
    for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2) {
      lam_total other = {warp_shuffle_xor(sum.word, mask), 0};
      if (merging == LAM_ADD_INTEGERS)
        other.overflows = warp_shuffle_xor((int32_t)sum.overflows, mask);
      sum = lam_merge(merging, sum, other);
    }
    if (lane_index() == leader)
      total = sum;
    else if (is_peer)
      group = NO_GROUP;
  }
}

template <int term>
LAM_DEVICE void add_term(const accumulation &work, block_table table, uint32_t group,
                         lam_total total) {
  int merging = lam_merging_of(term);
  /* Native adds in shared memory are quicker than merging, however many collide. */
  if (merging == LAM_ADD_INTEGERS ? work.copies == 0 : work.copies < WARP_SIZE)
    merge_in_warp(merging, group, total);
  if (group == NO_GROUP)
    return;
  uint32_t cell = (group - work.first_group) * work.copies + (threadIdx.x & (work.copies - 1));
  uint32_t holder = group;
  if (work.copies == 0) {
    cell = group % table_shape<term>::CLAIMED_CELLS;
    holder = LAM_ATOMIC_LOAD(&table.groups[cell]);
    if (holder == NO_GROUP && (holder = atomicCAS(&table.groups[cell], holder, group)) == NO_GROUP)
      holder = group;
  }
  if (holder == group)
    merge_into_cell<term>(table, cell, total);
  else
    lam_merge_into_state(&work.job, merging, group, total);
}

template <int term>
LAM_DEVICE void load_tile(const accumulation &work, int64_t index, uint32_t *groups,
                          lam_total *totals) {
  const lam_accumulate_job &job = work.job;
  lam_window_tile tile = lam_tile_of_window(&job.window, index);
  lam_view view =
      term == LAM_TERM_ROW ? lam_view{} : lam_view_of_tile(&job.window, job.column, tile);
  int32_t rows[ROWS_PER_THREAD];
  LAM_UNROLL
  for (int at = 0; at < ROWS_PER_THREAD; at++) {
    int32_t row = at * STAGE_THREADS + threadIdx.x;
    rows[at] = min(row, tile.count - 1);
    uint32_t group = load_once(&job.ids[tile.row + rows[at]]);
    groups[at] = row < tile.count && group - work.first_group < work.pass_groups ? group : NO_GROUP;
  }
  if (term > LAM_TERM_NULL && term != LAM_TERM_DEVIATION && lam_view_is_dense(&view) &&
      view.width == LAM_WORD && (uintptr_t)view.node.values % LAM_WORD == 0) {
    const uint64_t *values = (const uint64_t *)view.node.values + view.node.offset;
    LAM_UNROLL
    for (int at = 0; at < ROWS_PER_THREAD; at++)
      totals[at] = lam_term_of(&job, view.domain, load_once(&values[rows[at]]), term, LAM_WORD);
  } else {
    LAM_UNROLL
    for (int at = 0; at < ROWS_PER_THREAD; at++)
      totals[at] =
          lam_term_at(&job, &view, groups[at] == NO_GROUP ? -1 : lam_view_position(&view, rows[at]),
                      groups[at], term, view.width);
  }
}

template <int term> LAM_KERNEL(STAGE_THREADS) accumulate(accumulation work) {
  typedef table_shape<term> shape;
  __shared__ uint64_t words[TABLE_WORDS];
  uint32_t cells = work.copies ? work.pass_groups * work.copies : shape::CLAIMED_CELLS;
  block_table table = {(table_digit *)words, cells, (table_digit *)words + cells * shape::DIGITS};
  for (uint32_t at = threadIdx.x; at < cells * (shape::DIGITS + !work.copies); at += STAGE_THREADS)
    table.digits[at] = at < cells * shape::DIGITS ? 0 : NO_GROUP;
  block_sync();
  for (int64_t tile = blockIdx.x; tile < work.job.window.tiles; tile += gridDim.x) {
    uint32_t groups[ROWS_PER_THREAD];
    lam_total totals[ROWS_PER_THREAD];
    load_tile<term>(work, tile, groups, totals);
    LAM_UNROLL
    for (int at = 0; at < ROWS_PER_THREAD; at++)
      add_term<term>(work, table, groups[at], totals[at]);
  }
  block_sync();
  for (uint32_t first = 0; first < cells; first += STAGE_THREADS) {
    uint32_t cell = min(first + threadIdx.x, cells - 1);
    uint32_t group = work.copies ? work.first_group + cell / work.copies : table.groups[cell];
    group = first + threadIdx.x < cells ? group : NO_GROUP;
    lam_total total = total_of_cell<term>(table, cell);
    if (work.copies > 1)
      merge_in_warp(lam_merging_of(term), group, total);
    if (group != NO_GROUP)
      lam_merge_into_state(&work.job, lam_merging_of(term), group, total);
  }
}

template <int term> static void launch(lam_ops *ops, const lam_accumulate_job *job) {
  const int64_t groups = job->group_count, cells = table_shape<term>::CELLS;
  int64_t blocks = lam_min(lam_divide_up(job->window.tiles, LEAST_BLOCK_TILES), MOST_BLOCKS);
  /* Every block empties its table, which must be little work beside its rows. */
  int64_t worth = lam_max(job->window.rows / lam_max(blocks, 1) / LEAST_ROWS_PER_GROUP, 1);
  accumulation work = {*job, STAGE_THREADS, 0, 0};
  while (work.copies > 1 && work.copies * groups > lam_min(cells, worth))
    work.copies /= 2;
  int64_t passes = lam_divide_up(groups, cells);
  if (passes > MOST_TABLE_PASSES || (passes > 1 && groups > worth)) {
    work.copies = 0;
    passes = lam_divide_up(groups, GROUPS_IN_CACHE);
    if (passes > MOST_CACHE_PASSES || job->window.rows < LEAST_ROWS_PER_GROUP * groups)
      passes = 1;
  }
  for (int64_t first = 0, each = lam_divide_up(groups, passes); first < groups; first += each) {
    work.first_group = (uint32_t)first;
    work.pass_groups = (uint32_t)lam_min(groups - first, each);
    lam_launch(ops->stream, accumulate<term>, lam_grid{blocks, 1, STAGE_THREADS}, work);
  }
}

lam_status lam_cuda_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                               lam_error *) {
  static void (*const by_term[])(lam_ops *, const lam_accumulate_job *) = {
      launch<LAM_TERM_ROW>,  launch<LAM_TERM_NULL>,  launch<LAM_TERM_INTEGER>,
      launch<LAM_TERM_REAL>, launch<LAM_TERM_ORDER>, launch<LAM_TERM_DEVIATION>};
  for (const lam_accumulate_job *job = jobs; job < jobs + count; job++)
    by_term[job->term](ops, job);
  return LAM_OK;
}
