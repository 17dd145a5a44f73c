/* Finds LZ77 matches in a piece of up to 64 KiB with one warp, for Snappy, LZ4 and zstd alike.
 *
 * A step covers a few rows of 32 positions. Each lane looks its position up in a hash table and
 * compares 16 bytes with what it finds; the loads of all rows are in flight together. The warp then
 * hops through each row from match to match, and queues those it takes. Whenever 32 are queued, the
 * format gets one in each lane to spell. */
#ifndef LAM_CODEC_MATCH_FINDER_H
#define LAM_CODEC_MATCH_FINDER_H

#include "codec/bytes.h"

enum {
  PIECE_BYTES = 64 << 10,

  SMALLEST_HASH_BITS = 8,
  STEP_ROWS = 4,
  STEP_BYTES = STEP_ROWS * WARP_SIZE,

  /* After this many bytes without a match, each step skips a fraction of them. */
  SKIP_AFTER = 512,
  SKIP_DIVISOR = 8
};

struct __align__(8) queued_match {
  uint16_t start;
  uint16_t offset;
  uint32_t length;
};

/* A larger table remembers further back, but leaves shared memory for fewer warps. */
template <int HASH_BITS> struct match_finder {
  __align__(16) uint16_t table[1 << HASH_BITS];
  queued_match queue[2 * WARP_SIZE];
};

struct piece {
  const uint8_t *bytes;
  uint32_t size;
  uint32_t start_limit; /* matches start before this */
  uint32_t end_limit;   /* and end at or before this */
  uint32_t history;     /* bytes before the piece that they may refer to; whole steps */
};

/* A match and the literal bytes before it. Lanes without one have length 0 and no literals. */
struct match {
  uint32_t literal_start;
  uint32_t start;
  uint32_t length;
  uint32_t offset;
};

struct search {
  uint32_t hash_shift;
  uint32_t covered; /* the end of the last match that was taken */
  uint32_t spelled; /* the end of the last match that left the queue */
  int queued;
};

LAM_DEVICE uint32_t count_pieces(uint32_t size) {
  return max((size + PIECE_BYTES - 1) / PIECE_BYTES, 1U);
}

/* No match starts or ends within the given numbers of bytes of the page's end. */
LAM_DEVICE piece piece_of(const lam_codec_item &item, uint32_t index, int shortest_match,
                          int last_match_starts, int last_match_ends) {
  int remaining = (int)(item.input_size - index * PIECE_BYTES);
  int size = min(remaining, (int)PIECE_BYTES);
  int end_limit = max(min(size, remaining - last_match_ends), 0);
  int start_limit = max(min(end_limit - shortest_match, remaining - last_match_starts) + 1, 0);
  return piece{item.input + index * PIECE_BYTES, (uint32_t)size, (uint32_t)start_limit,
               (uint32_t)end_limit, 0};
}

template <int SHORTEST> LAM_DEVICE uint32_t hash_bytes(uint4 bytes) {
  uint32_t hash = bytes.x * 0x9e3779b1U;
  if (SHORTEST > WORD_BYTES)
    hash += low_bytes(bytes.y, SHORTEST - WORD_BYTES) * 0x85ebca6bU;
  return hash;
}

/* Enters a row of positions in the table, and returns the nearest earlier one with the same hash.
 * It is not defined which of several lanes that write one slot wins, so the winner serves only to
 * name the group, and the group's last lane writes again. */
LAM_DEVICE uint32_t exchange_position(uint16_t *slot, uint32_t position, bool is_active) {
  int lane = lane_index();
  uint32_t candidate = *slot;
  warp_sync();
  if (is_active)
    *slot = (uint16_t)position;
  warp_sync();
  int winner = is_active ? lane + (int16_t)(*slot - position) : lane;
  uint32_t contested = warp_or(winner != lane ? 1U << winner : 0U);
  if (contested == 0)
    return candidate;
  bool is_contested = contested >> winner & 1;
  uint32_t group = warp_match(is_contested ? winner : WARP_SIZE);
  uint32_t earlier = low_bits(group, lane);
  if (is_contested && earlier)
    candidate = position - lane + floor_log2(earlier);
  if (is_contested && group >> lane == 1)
    *slot = (uint16_t)position;
  warp_sync();
  return candidate;
}

LAM_DEVICE uint32_t equal_bytes(uint32_t difference) {
  return (uint32_t)first_lane(difference) / BYTE_BITS;
}

LAM_DEVICE uint32_t common_prefix(uint4 a, uint4 b) {
  uint32_t first = a.x ^ b.x;
  uint32_t second = a.y ^ b.y;
  uint32_t length = 0;
  if ((first | second) == 0) {
    first = a.z ^ b.z;
    second = a.w ^ b.w;
    length = 2 * WORD_BYTES;
  }
  return length + (first ? 0 : WORD_BYTES) + equal_bytes(first ? first : second);
}

/* The whole warp follows one match from `position` to its end. */
LAM_DEVICE uint32_t find_match_end(const piece &input, uint32_t position, uint32_t offset) {
  for (;; position += WARP_SIZE * WORD_BYTES) {
    uint32_t mine = position + lane_index() * WORD_BYTES;
    uint32_t equal = 0;
    if (mine < input.end_limit)
      equal = equal_bytes(load_word(input.bytes + mine) ^ load_word(input.bytes + mine - offset));
    uint32_t end = warp_min(equal < WORD_BYTES ? mine + equal : UINT32_MAX);
    if (end != UINT32_MAX)
      return min(end, input.end_limit);
  }
}

/* The first lane of `mask` from `lane` on, or WARP_SIZE. */
LAM_DEVICE int next_lane(uint32_t mask, uint32_t lane) {
  return first_lane(lane < WARP_SIZE ? mask & ALL_LANES << lane : 0);
}

/* Queues the row's matches that do not overlap. A match gives way to one that starts a byte
 * later and is at least two bytes longer. */
template <int SHORTEST, int HASH_BITS>
LAM_DEVICE void take_matches(match_finder<HASH_BITS> *finder, const piece &input, search *state,
                             uint32_t row_start, uint32_t length, uint32_t offset) {
  int lane = lane_index();
  uint32_t following = warp_shuffle(length, min(lane + 1, WARP_SIZE - 1));
  uint32_t usable = warp_ballot(length >= SHORTEST && following <= length + 1);
  int next = length == VECTOR_BYTES ? WARP_SIZE : next_lane(usable, lane + length);
  uint32_t taken = 0;
  int current = next_lane(usable, max(state->covered, row_start) - row_start);
  while (current < WARP_SIZE) {
    int last;
    do {
      last = current;
      taken |= 1U << current;
      current = warp_shuffle(next, current);
    } while (current < WARP_SIZE);
    uint32_t last_length = warp_shuffle(length, last);
    state->covered = row_start + last + last_length;
    if (last_length == VECTOR_BYTES) {
      state->covered = find_match_end(input, state->covered, warp_shuffle(offset, last));
      length = lane == last ? state->covered - row_start - lane : length;
      current = next_lane(usable, state->covered - row_start);
    }
  }
  if (taken >> lane & 1)
    finder->queue[state->queued + lanes_before(taken)] =
        queued_match{(uint16_t)(row_start + lane), (uint16_t)offset, length};
  state->queued += __popc(taken);
}

/* Where offsets are entropy-coded, the previous number of an array is almost free to refer to,
 * while a far match must be longer to repay its offset. */
template <int SHORTEST>
LAM_DEVICE void prefer_stride(const piece &input, uint32_t position, uint4 own, uint32_t *length,
                              uint32_t *offset) {
  const uint32_t stride = 8, offset_bits_for_byte = 4;
  if (position < stride || position >= input.start_limit)
    return;
  uint32_t near = min(common_prefix(own, load_vector_nearby(input.bytes + position - stride)),
                      input.end_limit - position);
  if (near >= SHORTEST && near + floor_log2(*offset | 1) / offset_bits_for_byte >= *length) {
    *length = near;
    *offset = stride;
  }
}

template <int SHORTEST, bool CODES_OFFSETS, int HASH_BITS>
LAM_DEVICE void search_step(match_finder<HASH_BITS> *finder, const piece &input, search *state,
                            uint32_t start) {
  uint32_t first = start + lane_index();
  uint4 own[STEP_ROWS];
  uint4 theirs[STEP_ROWS][2];
  uint32_t offsets[STEP_ROWS]; /* 0: none */
  LAM_UNROLL
  for (int row = 0; row < STEP_ROWS; row++)
    own[row] = load_vector_nearby(input.bytes + min(first + row * WARP_SIZE, input.size));
  prefetch(input.bytes + min(start + 2 * STEP_BYTES + lane_index() * STEP_ROWS, input.size));
  LAM_UNROLL
  for (int row = 0; row < STEP_ROWS; row++) {
    uint32_t position = first + row * WARP_SIZE;
    bool is_active = position < input.start_limit;
    uint32_t slot = is_active ? hash_bytes<SHORTEST>(own[row]) >> state->hash_shift : 0;
    uint32_t offset =
        (uint16_t)(position - exchange_position(&finder->table[slot], position, is_active));
    offsets[row] = is_active && offset <= position + input.history ? offset : 0;
    const uint8_t *bytes = input.bytes + (offsets[row] ? (int)(position - offset) : 0);
    const uint4 *vectors = (const uint4 *)(bytes - misalignment(bytes, VECTOR_BYTES));
    theirs[row][0] = vectors[0];
    theirs[row][1] = vectors[1];
  }
  LAM_UNROLL
  for (int row = 0; row < STEP_ROWS; row++) {
    uint32_t position = first + row * WARP_SIZE;
    uint32_t skip =
        (misalignment(input.bytes, VECTOR_BYTES) + position - offsets[row]) % VECTOR_BYTES;
    uint32_t length = common_prefix(own[row], shift_vectors(theirs[row][0], theirs[row][1], skip));
    length = offsets[row] ? min(length, input.end_limit - position) : 0;
    uint32_t offset = offsets[row];
    if (CODES_OFFSETS)
      prefer_stride<SHORTEST>(input, position, own[row], &length, &offset);
    take_matches<SHORTEST>(finder, input, state, start + row * WARP_SIZE, length, offset);
  }
}

/* The table holds positions modulo 64 KiB, so the bytes before the piece fit in it too. */
template <int SHORTEST, int HASH_BITS>
LAM_DEVICE void enter_history(match_finder<HASH_BITS> *finder, const piece &input,
                              uint32_t hash_shift) {
  for (int first = lane_index() - (int)input.history; first < 0; first += STEP_BYTES) {
    uint32_t slots[STEP_ROWS];
    LAM_UNROLL
    for (int row = 0; row < STEP_ROWS; row++)
      slots[row] =
          hash_bytes<SHORTEST>(load_vector_nearby(input.bytes + (first + row * WARP_SIZE))) >>
          hash_shift;
    prefetch(input.bytes + min(first + 2 * STEP_BYTES + lane_index() * STEP_ROWS, 0));
    LAM_UNROLL
    for (int row = 0; row < STEP_ROWS; row++)
      exchange_position(&finder->table[slots[row]], (uint32_t)(first + row * WARP_SIZE), true);
  }
}

/* Takes up to 32 matches off the queue, and lets each grow backwards over its literal bytes. */
template <int HASH_BITS>
LAM_DEVICE match dequeue_matches(match_finder<HASH_BITS> *finder, const piece &input,
                                 search *state) {
  int lane = lane_index();
  int count = min(state->queued, (int)WARP_SIZE);
  warp_sync();
  queued_match queued = finder->queue[min(lane, count - 1)];
  uint32_t end = queued.start + queued.length;
  match mine = {from_lane_before(end, state->spelled), queued.start, queued.length, queued.offset};
  state->spelled = from_last_lane(end);
  state->queued -= count;
  if (lane < state->queued)
    finder->queue[lane] = finder->queue[WARP_SIZE + lane];
  if (lane >= count)
    return match{end, end, 0, 0};
  if (mine.start > mine.literal_start && mine.start + input.history >= mine.offset + WORD_BYTES) {
    const uint8_t *before = input.bytes + mine.start - WORD_BYTES;
    uint32_t equal = __clz(load_word(before) ^ load_word(before - mine.offset)) / BYTE_BITS;
    equal = min(equal, mine.start - mine.literal_start);
    mine.start -= equal;
    mine.length += equal;
  }
  return mine;
}

/* Calls `spell_matches(sink, input, match)` with the whole warp for each batch, and returns the end
 * of the last match. The result depends on the bytes of the piece and its history alone. */
template <int SHORTEST, bool CODES_OFFSETS, int HASH_BITS, typename Sink>
LAM_DEVICE uint32_t find_matches(match_finder<HASH_BITS> *finder, const piece &input, Sink *sink) {
  static_assert(STEP_BYTES / SHORTEST <= WARP_SIZE, "a step's matches must fit in the queue");
  uint32_t hash_bits = min(floor_log2(input.size | input.history | 1) + 2, (uint32_t)HASH_BITS);
  hash_bits = max(hash_bits, (uint32_t)SMALLEST_HASH_BITS);
  warp_sync();
  for (uint32_t i = lane_index(); i < (sizeof(uint16_t) << hash_bits) / VECTOR_BYTES;
       i += WARP_SIZE)
    ((uint4 *)finder->table)[i] = make_uint4(0, 0, 0, 0);
  warp_sync();

  search state = {WORD_BITS - hash_bits, 0, 0, 0};
  if (input.start_limit > SHORTEST)
    enter_history<SHORTEST>(finder, input, state.hash_shift);
  for (uint32_t start = 0; start < input.start_limit || state.queued > 0;) {
    if (start < input.start_limit) {
      search_step<SHORTEST, CODES_OFFSETS>(finder, input, &state, start);
      start = max(start + STEP_BYTES, state.covered);
      if (start - state.covered >= SKIP_AFTER)
        start += (start - state.covered) / SKIP_DIVISOR;
    }
    if (state.queued >= (start < input.start_limit ? WARP_SIZE : 1))
      spell_matches(sink, input, dequeue_matches(finder, input, &state));
  }
  return state.covered;
}

/* Each lane has `size` bytes to copy from `from` to `to`. The warp shares the long runs. */
LAM_DEVICE void copy_literals(uint8_t *output, uint32_t to, const uint8_t *input, uint32_t from,
                              uint32_t size) {
  const uint32_t longest_for_lane = 48;
  bool is_long = size > longest_for_lane;
  LAM_NO_UNROLL
  for (uint32_t i = 0; i < (is_long ? 0 : size); i += WORD_BYTES)
    store_bytes(output + to + i, load_word(input + from + i), size - i);
  for (uint32_t rest = warp_ballot(is_long); rest; rest &= rest - 1) {
    int lane = first_lane(rest);
    uint8_t *target = output + warp_shuffle(to, lane);
    const uint8_t *source = input + warp_shuffle(from, lane);
    group_copy(target, source, warp_shuffle(size, lane), lane_index(), WARP_SIZE);
  }
}

#endif
