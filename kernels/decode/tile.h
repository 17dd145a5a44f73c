/* A warp's way through a tile, 32 entries at a time. */
#ifndef LAM_DECODE_TILE_H
#define LAM_DECODE_TILE_H

#include "decode/tables.h"
#include "runtime/warp.h"

enum { TILE_THREADS = 128, FILL_RESIDENT_THREADS = 768 };

LAM_DEVICE void report(const lam_decode_tables &tables, int32_t page, int fault) {
  if (fault)
    atomicMin(&tables.status->fault, (unsigned long long)page << LAM_FAULT_BITS | (unsigned)fault);
}

LAM_DEVICE bool thread_sees_failure(const lam_decode_tables &tables) {
  const lam_decode_status *status = tables.status;
  uint32_t all = UINT32_MAX;
  for (int codec = 0; codec < LAM_CODEC_COUNT; codec++)
    all &= status->first_bad[codec];
  return status->fault != UINT64_MAX || all != UINT32_MAX;
}

/* What earlier kernels left is only sound if none of them found anything wrong. */
LAM_DEVICE bool has_failed(const lam_decode_tables &tables) {
  return warp_ballot(thread_sees_failure(tables)) != 0;
}

/* Passes `count` values of runs that are known to hold them, and returns number `rank` of those. */
LAM_DEVICE uint32_t warp_take(lam_runs *runs, uint32_t count, uint32_t rank) {
  uint32_t value = 0;
  for (uint32_t step; count > 0 && lam_runs_refill(runs); count -= step, rank -= step) {
    step = min(count, runs->left);
    if (rank < step)
      value = lam_runs_peek(runs, rank);
    lam_runs_advance(runs, step);
  }
  return value;
}

struct tile_walk {
  lam_runs repetitions, definitions;
  lam_levels most;
  bool all_values;
  uint32_t left;
  int64_t row;  /* rows started so far, counting from the first that is wanted */
  int64_t rows; /* wanted */
  uint32_t first_value;
};

/* A lane's entry. */
struct entry {
  uint32_t repetition, definition;
  bool is_wanted;
  bool is_value;   /* wanted or not */
  uint32_t values; /* the lanes that have one */
};

LAM_DEVICE uint32_t tile_values(const lam_decode_tables &tables, int64_t index) {
  return (uint32_t)(tables.values_before[index + 1] - tables.values_before[index]);
}

LAM_DEVICE tile_walk start_walk(const lam_decode_tables &tables, int64_t index) {
  const lam_tile &tile = tables.tiles[index];
  const lam_device_piece &piece = tables.pieces[tile.piece];
  tile_walk walk;
  walk.repetitions = tile.repetitions;
  walk.definitions = tile.definitions;
  walk.most = tables.columns[tile.column].most;
  walk.all_values = tile_values(tables, index) == tile.entries;
  walk.row = tables.rows_before[index] - tables.rows_before[piece.first_tile] - piece.skip_rows;
  walk.rows = piece.rows;
  walk.first_value =
      (uint32_t)(tables.values_before[index] - tables.values_before[tile.page_first_tile]);
  int64_t started = tables.rows_before[index + 1] - tables.rows_before[index];
  walk.left = walk.row + started <= 0 || walk.row > walk.rows ? 0 : tile.entries;
  return walk;
}

/* Whether each of the tile's entries is a value, and wanted, so that the leaf needs no levels. */
LAM_DEVICE bool is_plain_tile(const lam_decode_tables &tables, int64_t index,
                              const tile_walk &walk) {
  int64_t started = tables.rows_before[index + 1] - tables.rows_before[index];
  return walk.all_values && walk.row >= (walk.most.repetition > 0) &&
         walk.row + started <= walk.rows;
}

LAM_DEVICE entry next_entries(tile_walk *walk) {
  uint32_t count = min(walk->left, (uint32_t)WARP_SIZE), lane = (uint32_t)lane_index();
  entry next;
  next.repetition = 0;
  next.definition =
      walk->all_values ? walk->most.valid : warp_take(&walk->definitions, count, lane);
  int64_t row = walk->row + lane;
  uint32_t started = count;
  if (walk->most.repetition) {
    next.repetition = warp_take(&walk->repetitions, count, lane);
    uint32_t starts = warp_ballot(lane < count && next.repetition == 0);
    row = walk->row + lanes_before(starts) - (next.repetition != 0);
    started = (uint32_t)__popc(starts);
  }
  next.is_wanted = lane < count && row >= 0 && row < walk->rows;
  next.is_value = lane < count && next.definition == walk->most.valid;
  next.values = warp_ballot(next.is_value);
  walk->row += started;
  walk->left -= count;
  return next;
}

/* The same for a plain tile, as far as its leaf is concerned. */
LAM_DEVICE entry next_plain_entries(tile_walk *walk) {
  uint32_t count = min(walk->left, (uint32_t)WARP_SIZE);
  bool exists = (uint32_t)lane_index() < count;
  walk->left -= count;
  return entry{0, walk->most.valid, exists, exists, ALL_LANES >> (WARP_SIZE - count)};
}

LAM_DEVICE bool starts_slot(const entry &next, lam_levels field) {
  return next.is_wanted && lam_starts_slot(field, next.repetition, next.definition);
}

LAM_DEVICE int64_t &counter_of(const lam_decode_tables &tables, int32_t step, int64_t index) {
  const lam_device_column &column = tables.columns[tables.tiles[index].column];
  return tables.counters[tables.steps[step].first_counter + index - column.first_tile];
}

/* After the scan: where the tile's first slot, or byte, of a step goes. */
LAM_DEVICE int64_t first_slot(const lam_decode_tables &tables, int32_t step, int64_t index) {
  return counter_of(tables, step, index) - tables.counters[tables.steps[step].first_counter];
}

LAM_DEVICE void store_offset(uint8_t *offsets, bool large, int64_t slot, int64_t offset) {
  if (large)
    in_device_memory((int64_t *)offsets)[slot] = offset;
  else
    in_device_memory((int32_t *)offsets)[slot] = (int32_t)offset;
}

/* Sets the bits of this step's slots, which start at `first`, in a bitmap that began as zeros. */
LAM_DEVICE void warp_set_bits(uint8_t *bitmap, int64_t first, uint32_t slots, bool bit) {
  uint32_t bits =
      slots == ALL_LANES ? warp_ballot(bit) : warp_or((uint32_t)bit << lanes_before(slots));
  uint32_t word = (uint32_t)((uint64_t)bits << first % WARP_SIZE >> (lane_index() % 2 * WARP_SIZE));
  if (lane_index() < 2 && word)
    atomicOr((uint32_t *)bitmap + first / WARP_SIZE + lane_index(), word);
}

/* Where a tile's values come from: its own page in order, or the dictionary by index. */
struct value_source {
  lam_value_index index;
  lam_runs runs;
  uint32_t next;
  bool has_runs;
};

LAM_DEVICE value_source open_values(const lam_decode_tables &tables, const lam_tile &tile,
                                    uint32_t first_value) {
  bool from_dictionary = tile.encoding == LAM_RLE_DICTIONARY;
  value_source source;
  source.index = tables.indexes[from_dictionary ? tables.pieces[tile.piece].dictionary : tile.page];
  source.has_runs = from_dictionary || tile.encoding == LAM_RLE;
  source.runs = source.has_runs ? tile.values : lam_runs{};
  source.next = first_value;
  return source;
}

/* The number in `index` of this lane's value, for the lanes in `values`. */
LAM_DEVICE uint32_t next_values(value_source *source, uint32_t values) {
  uint32_t count = (uint32_t)__popc(values), rank = (uint32_t)lanes_before(values);
  if (source->has_runs)
    return warp_take(&source->runs, count, rank);
  source->next += count;
  return source->next - count + rank;
}

/* A byte array's own bytes, which follow its prefix if it has one. */
LAM_DEVICE lam_span suffix_at(const lam_value_index &index, uint32_t number) {
  const uint32_t *offsets = in_device_memory(index.offsets);
  uint32_t start = offsets[number] + index.gap;
  return lam_span{index.data + start, offsets[number + 1] - start};
}

LAM_DEVICE uint32_t prefix_at(const lam_value_index &index, uint32_t number) {
  return index.prefixes ? index.prefixes[number] : 0;
}

/* Puts a value together from the back: each link supplies the bytes up to the last one's prefix. */
LAM_DEVICE void lane_join_prefixes(const lam_value_index &index, uint32_t number, uint8_t *output) {
  uint32_t end = prefix_at(index, number) + (uint32_t)suffix_at(index, number).size;
  for (;; number = index.links[number]) {
    uint32_t prefix = prefix_at(index, number);
    const uint8_t *suffix = suffix_at(index, number).data;
    for (uint32_t at = prefix; at < end; at++)
      output[at] = suffix[at - prefix];
    end = prefix;
    if (end == 0)
      return;
  }
}

#endif
