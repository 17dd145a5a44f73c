/* Turns LZ77 sequences into bytes, for Snappy, LZ4 and zstd alike.
 *
 * A team brings one sequence for each thread. Each sets
 * a bit where its sequence ends, so that counting bits tells any byte which sequence it is in. The
 * team then produces a window at a time, with a few bytes for each thread:
 *
 *   gather:  a byte is loaded if it is a literal or repeats one from before the window, and
 *            otherwise its cell in shared memory gets the number of the cell that it repeats;
 *   resolve: threads follow those numbers until they reach a byte.
 *
 * So a window waits for device memory once, however its matches depend on each other. */
#ifndef LAM_CODEC_COPY_ENGINE_H
#define LAM_CODEC_COPY_ENGINE_H

#include "codec/team.h"

enum { SPAN_FOR_WARP = 512 };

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
  /* A block's barriers cost more than a warp's, so it takes more bytes between them. */
  enum { ROWS = WARPS == 1 ? 4 : 8, WINDOW_BYTES = WARPS * WARP_SIZE * ROWS };
  sequence sequences[WARPS * WARP_SIZE];
  __align__(
      16) uint32_t ends[WARPS * SPAN_FOR_WARP / WARP_SIZE]; /* a bit for each byte of a span */
  uint16_t cells[WINDOW_BYTES]; /* a byte, or BYTE_VALUES plus an earlier cell's number */
};

/* The part of the output to produce. The caller has checked the sequences that reach into it. */
struct copy_range {
  uint8_t *output;
  const uint8_t *literals;
  uint32_t start;
  uint32_t end;
};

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

/* Lanes past the window's end repeat its last byte, which spares every load a condition. So does
 * loading a byte of the window itself, which is not there yet and is dropped. */
LAM_DEVICE uint32_t gather_cell(sequence owner, const copy_range &window, uint32_t position) {
  position = min(position, window.end - 1);
  bool is_literal = position < owner.match_start;
  uint32_t source = is_literal ? position + owner.literal_shift : position - owner.offset;
  uint32_t byte = in_device_memory(is_literal ? window.literals : window.output)[source];
  return is_literal || source < window.start ? byte : source - window.start + BYTE_VALUES;
}

/* Threads write their progress back while others read it, which halves every chain in each round.
 * No barrier is needed: whichever value a cell is seen to have, it leads to the same byte. */
template <int ROWS>
LAM_DEVICE void resolve_cells(volatile uint16_t *cells, uint32_t first, uint32_t (&mine)[ROWS]) {
  for (;;) {
    uint32_t all = 0;
    LAM_UNROLL
    for (int row = 0; row < ROWS; row++)
      all |= mine[row];
    if (all < BYTE_VALUES)
      return;
    LAM_UNROLL
    for (int row = 0; row < ROWS; row++)
      if (mine[row] >= BYTE_VALUES)
        mine[row] = cells[mine[row] - BYTE_VALUES];
    LAM_UNROLL
    for (int row = 0; row < ROWS; row++)
      cells[first + row * WARP_SIZE] = (uint16_t)mine[row];
  }
}

/* `ends` are the bits from the window's start. Returns the sequence that this warp stopped in. */
template <int WARPS>
LAM_DEVICE int copy_window(copy_engine<WARPS> *engine, const copy_range &window,
                           const uint32_t *ends, int owner) {
  const int ROWS = copy_engine<WARPS>::ROWS;
  int first_row = WARPS == 1 ? 0 : warp_in_block() * ROWS;
  uint32_t first = first_row * WARP_SIZE + lane_index();
  int size = (int)(window.end - window.start);
  uint32_t cells[ROWS];
  bool takes_part = WARPS == 1 || first_row * WARP_SIZE < size;
  if (takes_part) {
    if (WARPS > 1)
      owner = find_sequence(engine, window.start + first_row * WARP_SIZE);
    LAM_UNROLL
    for (int row = 0; row < ROWS; row++) {
      uint32_t last_bytes = ends[first_row + row];
      cells[row] = gather_cell(engine->sequences[owner + lanes_before(last_bytes)], window,
                               window.start + first + row * WARP_SIZE);
      owner += __popc(last_bytes);
    }
    LAM_UNROLL
    for (int row = 0; row < ROWS; row++)
      engine->cells[first + row * WARP_SIZE] = (uint16_t)cells[row];
  }
  team_sync<WARPS>();
  if (takes_part) {
    resolve_cells(engine->cells, first, cells);
    warp_sync(); /* or lanes that finish at different times each run the stores alone */
    uint8_t *target = in_device_memory(window.output) + (window.start + first);
    LAM_UNROLL
    for (int row = 0; row < ROWS; row++)
      if (row * WARP_SIZE < size - (int)first)
        target[row * WARP_SIZE] = (uint8_t)cells[row];
  }
  team_sync<WARPS>();
  return owner;
}

/* The bits are clear before and after. */
template <int WARPS>
LAM_DEVICE void copy_span(copy_engine<WARPS> *engine, const copy_range &span, uint32_t my_end,
                          int owner) {
  uint32_t last_byte = my_end - 1 - span.start;
  bool ends_inside = last_byte < span.end - 1 - span.start;
  if (ends_inside)
    atomicOr(&engine->ends[last_byte / WARP_SIZE], 1U << last_byte % WARP_SIZE);
  team_sync<WARPS>();
  const uint32_t *ends = engine->ends;
  LAM_NO_UNROLL
  for (copy_range window = span; window.start < span.end; window.start = window.end) {
    window.end = min(span.end, window.start + copy_engine<WARPS>::WINDOW_BYTES);
    owner = copy_window(engine, window, ends, owner);
    ends += copy_engine<WARPS>::WINDOW_BYTES / WARP_SIZE;
  }
  if (ends_inside)
    engine->ends[last_byte / WARP_SIZE] = 0;
}

/* Copies straight from memory if a long stretch at the range's start allows it, and returns its
 * size or 0. What a match has already produced repeats, so its reach doubles with each call. */
template <int WARPS> LAM_DEVICE uint32_t copy_long_run(sequence owner, const copy_range &range) {
  const uint32_t shortest = WARPS * SPAN_FOR_WARP / 2;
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

/* Comes before a team's first use of an engine. */
template <int WARPS> LAM_DEVICE void start_engine(copy_engine<WARPS> *engine) {
  if (team_rank<WARPS>() < LAM_COUNT_OF(engine->ends))
    engine->ends[team_rank<WARPS>()] = 0;
}

/* On return, the whole team can read the bytes. */
template <int WARPS>
LAM_DEVICE void copy_sequences(copy_engine<WARPS> *engine, sequence mine, copy_range range) {
  engine->sequences[team_rank<WARPS>()] = mine;
  team_sync<WARPS>();
  while (range.start < range.end) {
    int owner = find_sequence(engine, range.start);
    uint32_t size = copy_long_run<WARPS>(engine->sequences[owner], range);
    if (size == 0) {
      copy_range span = range;
      size = min(range.end - range.start, (uint32_t)WARPS * SPAN_FOR_WARP);
      span.end = span.start + size;
      copy_span(engine, span, mine.end, owner);
    }
    range.start += size;
    team_sync<WARPS>();
  }
}

#endif
