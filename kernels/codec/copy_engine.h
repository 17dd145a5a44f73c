/* Turns LZ77 sequences into bytes, for Snappy, LZ4 and zstd alike.
 *
 * A team of WARPS warps (one warp, or a whole block) brings one sequence for each thread, and
 * produces their bytes a window at a time. Each byte of the window has a cell in shared memory.
 *
 *   gather:  a cell gets its byte if that is a literal or was written before the window, and
 *            otherwise the number of the earlier cell that it repeats;
 *   resolve: threads follow those numbers to a byte, and store four bytes at a time.
 *
 * So a window waits for device memory once, however its matches depend on each other. */
#ifndef LAM_CODEC_COPY_ENGINE_H
#define LAM_CODEC_COPY_ENGINE_H

#include "codec/bytes.h"

enum { CELLS_FOR_WARP = 512, ROWS_IN_FLIGHT = 8, CELL_BITS = 16 };

/* Literal bytes and then a match, by their places in the output. It starts where the one before
 * ends. Only the last ones of a batch may be empty. */
struct __align__(16) sequence {
  uint32_t end;
  uint32_t match_start;
  uint32_t literal_shift; /* a literal's place in its source minus its place in the output */
  uint32_t offset;
};

/* What a thread brings when there are fewer sequences than threads. */
LAM_DEVICE sequence no_sequence() {
  return sequence{UINT32_MAX, UINT32_MAX, 0, 0};
}

template <int WARPS> struct copy_engine {
  sequence sequences[WARPS * WARP_SIZE];
  __align__(8) uint16_t cells[WARPS * CELLS_FOR_WARP + WORD_BYTES];
};

/* The part of the output to produce. The caller has checked the sequences that reach into it. */
struct copy_range {
  uint8_t *output;
  const uint8_t *literals;
  uint32_t start;
  uint32_t end;
};

template <int WARPS> LAM_DEVICE int team_rank() {
  return WARPS == 1 ? lane_index() : (int)threadIdx.x;
}

template <int WARPS> LAM_DEVICE void team_sync() {
  if (WARPS == 1)
    warp_sync();
  else
    block_sync();
}

/* The number of the sequence that holds the byte at `position`. */
template <int WARPS>
LAM_DEVICE int find_sequence(const copy_engine<WARPS> *engine, uint32_t position) {
  int lane = lane_index();
  int first = 0;
  if (WARPS > 1) {
    bool is_past = lane < WARPS && engine->sequences[(lane + 1) * WARP_SIZE - 1].end <= position;
    first = __popc(warp_ballot(is_past)) * WARP_SIZE;
  }
  return first + __popc(warp_ballot(engine->sequences[first + lane].end <= position));
}

/* Cell 0 is at the aligned word that holds the window's first byte. */
LAM_DEVICE uint32_t first_cell_position(const copy_range &window) {
  return window.start - misalignment(window.output + window.start, WORD_BYTES);
}

LAM_DEVICE uint32_t gather_cell(sequence owner, const copy_range &window, uint32_t position) {
  bool is_literal = position < owner.match_start;
  uint32_t source = position + (is_literal ? owner.literal_shift : 0 - owner.offset);
  uint32_t cell = BYTE_VALUES + source - first_cell_position(window);
  if (is_literal || source < window.start)
    cell = (is_literal ? window.literals : window.output)[source];
  return cell;
}

/* One warp fills the cells from `start` to `end`. `first` is the sequence at `start`. */
template <int WARPS>
LAM_DEVICE void gather_cells(copy_engine<WARPS> *engine, const copy_range &window, int first,
                             uint32_t start, uint32_t end) {
  int lane = lane_index();
  while (start < end) {
    bool exists = first + lane < WARPS * WARP_SIZE;
    uint32_t sequence_end = exists ? engine->sequences[first + lane].end : UINT32_MAX;
    uint32_t stop = min(end, start + ROWS_IN_FLIGHT * WARP_SIZE);
    if (WARPS > 1)
      stop = min(stop, from_last_lane(sequence_end));
    uint32_t cells[ROWS_IN_FLIGHT] = {0};
    int row_first = first;
    LAM_UNROLL
    for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
      uint32_t row_start = start + row * WARP_SIZE;
      if (row_start >= stop)
        break;
      uint32_t last_lane = sequence_end - 1 - row_start;
      uint32_t last_lanes = warp_or(last_lane < WARP_SIZE ? 1U << last_lane : 0U);
      if (row_start + lane < stop)
        cells[row] = gather_cell(engine->sequences[row_first + lanes_before(last_lanes)], window,
                                 row_start + lane);
      row_first += __popc(last_lanes);
    }
    uint16_t *mine = &engine->cells[start + lane - first_cell_position(window)];
    LAM_UNROLL
    for (int row = 0; row < ROWS_IN_FLIGHT; row++)
      if (row * WARP_SIZE < (int)(stop - start) - lane)
        mine[row * WARP_SIZE] = (uint16_t)cells[row];
    first += __popc(warp_ballot(sequence_end <= stop));
    start = stop;
  }
}

/* Takes each of two cells one step nearer to its byte. */
LAM_DEVICE uint32_t follow_pair(const volatile uint16_t *cells, uint32_t pair) {
  uint32_t low = low_bits(pair, CELL_BITS);
  uint32_t high = pair >> CELL_BITS;
  if (low >= BYTE_VALUES)
    low = cells[low - BYTE_VALUES];
  if (high >= BYTE_VALUES)
    high = cells[high - BYTE_VALUES];
  return high << CELL_BITS | low;
}

/* Threads write their progress back while others read it, which halves every chain in each round.
 * No barrier is needed: whichever value a cell is seen to have, it leads to the same byte. */
LAM_DEVICE uint32_t resolve_word(volatile uint16_t *cells, uint32_t index) {
  const uint32_t unresolved = 0xff00ff00;
  const uint32_t even_bytes = 0x6420;
  volatile uint64_t *mine = (volatile uint64_t *)&cells[index];
  uint64_t four = *mine;
  uint32_t low = (uint32_t)four;
  uint32_t high = (uint32_t)(four >> WORD_BITS);
  while ((low | high) & unresolved) {
    low = follow_pair(cells, low);
    high = follow_pair(cells, high);
    *mine = (uint64_t)high << WORD_BITS | low;
  }
  return __byte_perm(low, high, even_bytes);
}

template <int WARPS>
LAM_DEVICE void copy_window(copy_engine<WARPS> *engine, const copy_range &window, int first) {
  uint32_t rank = (uint32_t)team_rank<WARPS>();
  uint32_t head = window.start - first_cell_position(window);
  uint32_t cell_end = head + window.end - window.start;
  if (rank < head)
    engine->cells[rank] = 0;
  if (rank < WORD_BYTES)
    engine->cells[cell_end + rank] = 0;

  uint32_t start = window.start;
  uint32_t end = window.end;
  if (WARPS > 1) {
    uint32_t rows = (end - start + WARPS * WARP_SIZE - 1) / (WARPS * WARP_SIZE);
    start += warp_in_block() * rows * WARP_SIZE;
    end = min(end, start + rows * WARP_SIZE);
    first = start < end ? find_sequence(engine, start) : 0;
  }
  gather_cells(engine, window, first, start, end);
  team_sync<WARPS>();

  uint8_t *target = window.output + window.start - head;
  for (uint32_t i = rank * WORD_BYTES; i < cell_end; i += WARPS * WARP_SIZE * WORD_BYTES) {
    uint32_t word = resolve_word(engine->cells, i);
    uint32_t skip = i == 0 ? head : 0;
    if (skip == 0 && i + WORD_BYTES <= cell_end)
      *(uint32_t *)(target + i) = word;
    else
      store_bytes(target + i + skip, word >> skip * BYTE_BITS,
                  min(cell_end - i, (uint32_t)WORD_BYTES) - skip);
  }
}

/* Copies straight from memory if a long stretch at the range's start allows it, and returns its
 * size or 0. What a match has already produced repeats, so its reach doubles with each call. */
template <int WARPS> LAM_DEVICE uint32_t copy_long_run(sequence owner, const copy_range &range) {
  const uint32_t shortest = WARPS * CELLS_FOR_WARP / 2;
  bool is_literal = range.start < owner.match_start;
  uint32_t size = min(is_literal ? owner.match_start : owner.end, range.end) - range.start;
  if (size < shortest)
    return 0;
  const uint8_t *source;
  if (is_literal) {
    source = range.literals + (uint32_t)(range.start + owner.literal_shift);
  } else {
    uint32_t reach = ((range.start - owner.match_start) / owner.offset + 1) * owner.offset;
    source = range.output + (range.start - reach);
    size = min(size, reach);
  }
  if (size < shortest)
    return 0;
  group_copy(range.output + range.start, source, size, team_rank<WARPS>(), WARPS * WARP_SIZE);
  return size;
}

/* On return, the whole team can read the bytes. */
template <int WARPS>
LAM_DEVICE void copy_sequences(copy_engine<WARPS> *engine, sequence mine, copy_range range) {
  engine->sequences[team_rank<WARPS>()] = mine;
  team_sync<WARPS>();
  while (range.start < range.end) {
    int first = find_sequence(engine, range.start);
    uint32_t size = copy_long_run<WARPS>(engine->sequences[first], range);
    if (size == 0) {
      copy_range window = range;
      window.end = min(range.end, first_cell_position(range) + WARPS * CELLS_FOR_WARP);
      copy_window(engine, window, first);
      size = window.end - window.start;
    }
    range.start += size;
    team_sync<WARPS>();
  }
}

#endif
