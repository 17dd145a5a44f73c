/* Adds a window's terms to a state, merging them in the warp and then in the block.
 *
 * A block has a table in shared memory. Few groups each get several of its cells, which lanes take
 * in turn. Among many groups, a cell goes to the first that asks, which is likely a common one; the
 * others go to device memory. States of a few times the cache's size take a pass for each part. */
#include "stages.h"

enum {
  ROWS_PER_THREAD = LAM_WINDOW_TILE_ROWS / STAGE_THREADS,
  CELLS = 2048,
  MOST_BLOCKS = 2048,
  LEAST_BLOCK_TILES = 4,
  WORTH_MERGING = 6, /* lanes of one group */
  FRUITLESS_TRIES = 2,
  GROUPS_IN_CACHE = 3 << 20,
  MOST_PASSES = 5,
  LEAST_ROWS_PER_GROUP = 4 /* for passes */
};
#define NO_GROUP UINT32_MAX

/* Shared memory has a native add only for 32 bits, so an integer has three such digits. */
struct block_table {
  uint64_t words[CELLS];
  uint32_t tops[CELLS];
  uint32_t groups[CELLS];
};

struct accumulation {
  lam_accumulate_job job;
  int32_t copies; /* of each group's cell, a power of two; 0 if there are too many groups */
  uint32_t first_group, pass_groups;
};

/* Returns the carry. */
LAM_DEVICE uint32_t add_digit(uint32_t *digit, uint32_t term, uint32_t carry) {
  term += carry;
  return term < carry || (term && atomicAdd(digit, term) + term < term);
}

template <int merging>
LAM_DEVICE void merge_into_cell(block_table &table, uint32_t cell, lam_total total) {
  if (merging == LAM_KEEP_GREATEST) {
    lam_atomic_raise(&table.words[cell], total.word);
  } else if (merging == LAM_ADD_REALS) {
    lam_atomic_add_real(&table.words[cell], total.word);
  } else {
    uint32_t *digits = (uint32_t *)table.words;
    uint32_t carry = add_digit(&digits[cell], (uint32_t)total.word, 0);
    carry = add_digit(&digits[CELLS + cell], (uint32_t)(total.word >> LAM_HALF_BITS), carry);
    add_digit(&table.tops[cell], (uint32_t)total.overflows - ((int64_t)total.word < 0), carry);
  }
}

template <int merging> LAM_DEVICE lam_total total_of_cell(const block_table &table, uint32_t cell) {
  if (merging != LAM_ADD_INTEGERS)
    return lam_total{table.words[cell], 0};
  uint32_t low, high;
  memcpy(&low, (const uint32_t *)table.words + cell, sizeof low);
  memcpy(&high, (const uint32_t *)table.words + CELLS + cell, sizeof high);
  return lam_total{(uint64_t)high << LAM_HALF_BITS | low,
                   (int32_t)table.tops[cell] + ((int32_t)high < 0)};
}

/* Gives the terms of each large set of lanes with one group to the first of them. */
template <int merging> LAM_DEVICE void merge_in_warp(uint32_t &group, lam_total &total) {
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

template <int merging>
LAM_DEVICE void add_term(const accumulation &work, block_table &table, uint32_t group,
                         lam_total total) {
  /* Native adds in shared memory are quicker than merging, however many collide. */
  if (merging == LAM_ADD_INTEGERS ? work.copies == 0 : work.copies < WARP_SIZE)
    merge_in_warp<merging>(group, total);
  if (group == NO_GROUP)
    return;
  uint32_t cell = group * work.copies + (threadIdx.x & (work.copies - 1)), holder = group;
  if (work.copies == 0) {
    cell = group % CELLS;
    holder = LAM_ATOMIC_LOAD(&table.groups[cell]);
    if (holder == NO_GROUP && (holder = atomicCAS(&table.groups[cell], holder, group)) == NO_GROUP)
      holder = group;
  }
  if (holder == group)
    merge_into_cell<merging>(table, cell, total);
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

template <int term, int merging> LAM_KERNEL(STAGE_THREADS) accumulate(accumulation work) {
  __shared__ block_table table;
  int32_t used = work.copies ? (int32_t)work.job.group_count * work.copies : CELLS;
  for (int32_t cell = threadIdx.x; cell < CELLS; cell += STAGE_THREADS) {
    memset(&table.words[cell], 0, sizeof *table.words);
    table.tops[cell] = 0;
    table.groups[cell] = work.copies ? cell / work.copies : NO_GROUP;
  }
  block_sync();
  for (int64_t tile = blockIdx.x; tile < work.job.window.tiles; tile += gridDim.x) {
    uint32_t groups[ROWS_PER_THREAD];
    lam_total totals[ROWS_PER_THREAD];
    load_tile<term>(work, tile, groups, totals);
    LAM_UNROLL
    for (int at = 0; at < ROWS_PER_THREAD; at++)
      add_term<merging>(work, table, groups[at], totals[at]);
  }
  block_sync();
  for (int32_t first = 0; first < used; first += STAGE_THREADS) {
    int32_t cell = first + threadIdx.x;
    uint32_t group = cell < used ? table.groups[cell] : NO_GROUP;
    lam_total total = total_of_cell<merging>(table, cell);
    merge_in_warp<merging>(group, total);
    if (group != NO_GROUP)
      lam_merge_into_state(&work.job, merging, group, total);
  }
}

static void launch(lam_ops *ops, const lam_accumulate_job *job) {
  static void (*const kernels[])(accumulation) = {accumulate<LAM_TERM_ROW, LAM_ADD_INTEGERS>,
                                                  accumulate<LAM_TERM_NULL, LAM_ADD_INTEGERS>,
                                                  accumulate<LAM_TERM_INTEGER, LAM_ADD_INTEGERS>,
                                                  accumulate<LAM_TERM_REAL, LAM_ADD_REALS>,
                                                  accumulate<LAM_TERM_ORDER, LAM_KEEP_GREATEST>,
                                                  accumulate<LAM_TERM_DEVIATION, LAM_ADD_REALS>};
  accumulation work = {*job, STAGE_THREADS, 0, 0};
  while (work.copies * job->group_count > CELLS)
    work.copies /= 2;
  int64_t blocks = lam_min(lam_divide_up(job->window.tiles, LEAST_BLOCK_TILES), MOST_BLOCKS);
  int64_t passes = lam_divide_up(job->group_count, GROUPS_IN_CACHE);
  if (passes > MOST_PASSES || job->window.rows < LEAST_ROWS_PER_GROUP * job->group_count)
    passes = 1;
  work.pass_groups = (uint32_t)lam_divide_up(job->group_count, passes);
  for (; work.first_group < job->group_count; work.first_group += work.pass_groups)
    lam_launch(ops->stream, kernels[job->term], lam_grid{blocks, 1, STAGE_THREADS}, work);
}

lam_status lam_cuda_accumulate(lam_ops *ops, const lam_accumulate_job *jobs, int32_t count,
                               lam_error *) {
  for (int32_t index = 0; index < count; index++)
    launch(ops, &jobs[index]);
  return LAM_OK;
}
