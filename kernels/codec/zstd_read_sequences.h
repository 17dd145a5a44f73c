/* Decodes the sequences of zstd blocks into scratch, at 64 bits each:
 *
 *   30 bits: offset   17 bits: end in the block's output, minus 3   17 bits: literals so far
 *
 * A block may repeat offsets of the block before, which is being decoded at the same time. So an
 * offset may be a placeholder: "the second of the history that this block inherits, minus 2". */
#ifndef LAM_CODEC_ZSTD_READ_SEQUENCES_H
#define LAM_CODEC_ZSTD_READ_SEQUENCES_H

#include "codec/zstd_bit_reader.h"
#include "codec/zstd_frames.h"

enum {
  PLACE_BITS = 17,
  PLACEHOLDER_RANGE = 1 << 16, /* more than a block has sequences to count down with */
  FIRST_PLACEHOLDER = (1 << 30) - REPEAT_OFFSETS * PLACEHOLDER_RANGE
};

/* A table's entry, from the bottom: a byte for the bits that lead to the next state, a byte for the
 * code's extra bits, the code, and the cell's number. A sum of entries sums the two bytes. */
enum { EXTRA_SHIFT = 8, CODE_SHIFT = 16, NUMBER_SHIFT = 22 };

enum { LENGTH_CELLS = 1 << HIGHEST_ACCURACY, OFFSET_CELLS = LENGTH_CELLS / 2 };

struct __align__(16) walked_sequence {
  uint32_t position;
  uint32_t entries[FIELDS];
};

struct sequence_memory {
  /* A state counts from the size of its table, so each table has a shift into `cells`. */
  uint32_t cells[2 * LENGTH_CELLS + OFFSET_CELLS];
  int shifts[FIELDS];
  uint32_t states[FIELDS];
  uint32_t position;
  uint32_t count;
  bool is_busy;
  __align__(16) uint32_t stage[WARP_SIZE * VECTOR_BYTES / WORD_BYTES];
  union {
    fse_distribution shares;
    walked_sequence walked[WARP_SIZE];
  };
};

struct sequence_decoder {
  bit_stream stream;
  uint64_t *output;
  uint32_t remaining;
  uint32_t literal_count;
  uint32_t literals;
  uint32_t match_bytes;
  offset_history history;
  bool is_bad;
};

struct stored_sequence {
  uint32_t literals;
  uint32_t end;
  uint32_t offset;
};

LAM_DEVICE uint64_t pack_sequence(stored_sequence fields) {
  uint64_t word = (uint64_t)fields.offset << PLACE_BITS | (fields.end - SHORTEST_ZSTD_MATCH);
  return word << PLACE_BITS | fields.literals;
}

LAM_DEVICE stored_sequence unpack_sequence(uint64_t word) {
  return stored_sequence{low_bits((uint32_t)word, PLACE_BITS),
                         low_bits((uint32_t)(word >> PLACE_BITS), PLACE_BITS) + SHORTEST_ZSTD_MATCH,
                         (uint32_t)(word >> 2 * PLACE_BITS)};
}

/* Subtracting from a placeholder keeps it one, just as it keeps an offset one. */
LAM_DEVICE offset_history inherited_history() {
  return offset_history{FIRST_PLACEHOLDER + PLACEHOLDER_RANGE - 1,
                        FIRST_PLACEHOLDER + 2 * PLACEHOLDER_RANGE - 1,
                        FIRST_PLACEHOLDER + 3 * PLACEHOLDER_RANGE - 1};
}

/* An offset that is counted down too far becomes 0, which no match may have. */
LAM_DEVICE uint32_t fill_in(uint32_t offset, const offset_history &earlier) {
  const offset_history marks = inherited_history();
  int shift = offset <= marks.latest   ? (int)(earlier.latest - marks.latest)
              : offset <= marks.second ? (int)(earlier.second - marks.second)
                                       : (int)(earlier.third - marks.third);
  return offset < FIRST_PLACEHOLDER ? offset : (uint32_t)max((int)offset + shift, 0);
}

LAM_DEVICE offset_history fill_in(const offset_history &later, const offset_history &earlier) {
  return offset_history{fill_in(later.latest, earlier), fill_in(later.second, earlier),
                        fill_in(later.third, earlier)};
}

/* What one sequence makes of the history before it. */
LAM_DEVICE offset_history history_after(uint32_t value, bool has_literals) {
  offset_history old = inherited_history();
  uint32_t choice = value - has_literals;
  if (value > REPEAT_OFFSETS)
    return offset_history{value - REPEAT_OFFSETS, old.latest, old.second};
  if (choice <= 1)
    return choice == 0 ? old : offset_history{old.second, old.latest, old.third};
  return offset_history{choice == 2 ? old.third : old.latest - 1, old.latest, old.second};
}

/* A prefix scan over histories, which ends as soon as no lane depends on one further back. */
LAM_DEVICE uint32_t resolve_offsets(offset_history *before, offset_history mine) {
  if (!warp_ballot(mine.latest != inherited_history().latest))
    return before->latest;
  LAM_NO_UNROLL
  for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
    bool depends = lane_index() >= distance &&
                   max(mine.latest, max(mine.second, mine.third)) >= FIRST_PLACEHOLDER;
    if (!warp_ballot(depends))
      break;
    offset_history earlier = {warp_shuffle_up(mine.latest, distance),
                              warp_shuffle_up(mine.second, distance),
                              warp_shuffle_up(mine.third, distance)};
    if (depends)
      mine = fill_in(mine, earlier);
  }
  mine = fill_in(mine, *before);
  *before = offset_history{from_last_lane(mine.latest), from_last_lane(mine.second),
                           from_last_lane(mine.third)};
  return mine.latest;
}

/* For one thread. Returns where the next description starts, or NOWHERE. */
LAM_DEVICE uint32_t read_table(fse_distribution *shares, const uint8_t *input, uint32_t kinds_at,
                               int field, uint32_t at, uint32_t end) {
  const field_rules *rules = &rules_of[field];
  switch ((input[kinds_at] >> table_kind_shift(field)) % KINDS) {
  case PREDEFINED_TABLE:
    use_predefined(shares, field);
    return at;
  case RLE_TABLE:
    if (at >= end || input[at] >= rules->symbols)
      return NOWHERE;
    use_one_symbol(shares, input[at]);
    return at + 1;
  case DESCRIBED_TABLE:
    return read_distribution(shares, input, at, end, rules->symbols, rules->highest_accuracy);
  default:
    return at;
  }
}

/* As read_table. A repeated table is read where it was given, behind that block's other ones. */
LAM_DEVICE uint32_t find_table(fse_distribution *shares, const uint8_t *input,
                               const zstd_block *block, int field, uint32_t at) {
  uint32_t origin = block->origins[field];
  bool is_own = origin == block->kinds_at;
  uint32_t next = is_own ? at : origin + 1;
  LAM_NO_UNROLL
  for (int passed = is_own ? field : 0; passed <= field; passed++)
    next = read_table(shares, input, origin, passed, next, block->end);
  return is_own || next == NOWHERE ? next : at;
}

LAM_DEVICE void fill_fse_table(sequence_memory *memory, int field) {
  int first = field * LENGTH_CELLS - (field > OFFSET ? LENGTH_CELLS - OFFSET_CELLS : 0);
  uint32_t *cells = memory->cells + first;
  spread_symbols(&memory->shares, cells);
  uint32_t accuracy = memory->shares.accuracy;
  for (uint32_t cell = lane_index(); cell < 1U << accuracy; cell += WARP_SIZE) {
    uint32_t code = cells[cell] % BYTE_VALUES;
    uint32_t number = cells[cell] / BYTE_VALUES;
    cells[cell] = number << NUMBER_SHIFT | code << CODE_SHIFT |
                  rules_of[field].extra_bits[code] << EXTRA_SHIFT | (accuracy - floor_log2(number));
  }
  if (lane_index() == 0) {
    memory->shifts[field] = first - (1 << accuracy);
    memory->states[field] = 1U << accuracy;
  }
  warp_sync();
}

LAM_DEVICE sequence_decoder start_sequences(sequence_memory *memory, const uint8_t *input,
                                            const zstd_block *block) {
  sequence_decoder decoder = {};
  uint32_t at = block->kinds_at + 1;
  LAM_NO_UNROLL
  for (int field = 0; field < FIELDS && at != NOWHERE; field++) {
    if (lane_index() == 0)
      at = find_table(&memory->shares, input, block, field, at);
    at = warp_shuffle(at, 0);
    if (at != NOWHERE)
      fill_fse_table(memory, field);
  }
  decoder.stream = open_stream(input, at, block->end);
  for (int field = 0; field < FIELDS && at != NOWHERE && lane_index() == 0; field++)
    memory->states[field] += take_bits(&decoder.stream, floor_log2(memory->states[field]));
  decoder.stream.position = warp_shuffle(decoder.stream.position, 0);
  decoder.output = block->sequences;
  decoder.remaining = block->sequence_count;
  decoder.literal_count = block->literal_count;
  decoder.history = inherited_history();
  return decoder;
}

LAM_DEVICE bool stage_round(sequence_memory *memory, sequence_decoder *decoder) {
  decoder->is_bad |= decoder->remaining > 0 && decoder->stream.position < decoder->stream.floor;
  uint32_t count = decoder->is_bad ? 0 : min(decoder->remaining, (uint32_t)WARP_SIZE);
  if (count > 0)
    ((uint4 *)memory->stage)[lane_index()] =
        vector_to_stage(decoder->stream, WARP_SIZE, lane_index());
  if (lane_index() == 0) {
    memory->position = staged_position(decoder->stream, WARP_SIZE);
    memory->count = count;
  }
  return count > 0;
}

/* Follows only the states. The extra bits are stepped over, and read later by a lane each. */
LAM_DEVICE void walk_round(sequence_memory *memories) {
  sequence_memory *memory = &memories[lane_index() % CREW];
  if (lane_index() >= CREW || !memory->is_busy)
    return;
  uint32_t states[FIELDS];
  int shifts[FIELDS];
  LAM_UNROLL
  for (int field = 0; field < FIELDS; field++) {
    states[field] = memory->states[field];
    shifts[field] = memory->shifts[field];
  }
  uint32_t position = memory->position;
  for (uint32_t i = 0, count = memory->count; i < count; i++) {
    walked_sequence walked = {position, {}};
    uint32_t sum = 0;
    LAM_UNROLL
    for (int field = 0; field < FIELDS; field++)
      sum += walked.entries[field] = memory->cells[shifts[field] + (int)states[field]];
    position -= (uint8_t)(sum >> EXTRA_SHIFT);
    uint32_t bits = peek_bits(memory->stage, position);
    position -= (uint8_t)sum;
    LAM_UNROLL
    for (int turn = 0; turn < FIELDS; turn++) {
      int field = turn == 0 ? LITERAL_LENGTH : turn == 1 ? MATCH_LENGTH : OFFSET;
      uint32_t entry = walked.entries[field];
      states[field] = append_top_bits(entry >> NUMBER_SHIFT, bits, entry);
      bits = drop_top_bits(bits, entry);
    }
    memory->walked[i] = walked;
  }
  LAM_UNROLL
  for (int field = 0; field < FIELDS; field++)
    memory->states[field] = states[field];
  memory->position = position;
}

LAM_DEVICE uint32_t take_value(const sequence_memory *memory, walked_sequence *walked, int field) {
  uint32_t entry = walked->entries[field];
  uint32_t extra_bits = (uint8_t)(entry >> EXTRA_SHIFT);
  uint32_t extra = append_top_bits(0, peek_bits(memory->stage, walked->position), extra_bits);
  walked->position -= extra_bits;
  uint32_t code = (entry >> CODE_SHIFT) % FSE_SYMBOLS;
  return extra + (field == OFFSET ? 1U << code : rules_of[field].baselines[code]);
}

LAM_DEVICE void finish_round(sequence_memory *memory, sequence_decoder *decoder) {
  uint32_t count = memory->count;
  bool exists = (uint32_t)lane_index() < count;
  walked_sequence walked = memory->walked[exists ? lane_index() : 0];
  uint32_t value = take_value(memory, &walked, OFFSET);
  uint32_t match_length = take_value(memory, &walked, MATCH_LENGTH);
  uint32_t literal_length = take_value(memory, &walked, LITERAL_LENGTH);

  bool is_too_far = value >= FIRST_PLACEHOLDER;
  uint32_t offset = resolve_offsets(&decoder->history,
                                    exists && !is_too_far ? history_after(value, literal_length > 0)
                                                          : inherited_history());
  uint32_t literals = decoder->literals + warp_prefix_sum(exists ? literal_length : 0);
  uint32_t match_bytes = decoder->match_bytes + warp_prefix_sum(exists ? match_length : 0);
  if (exists)
    in_device_memory(decoder->output)[lane_index()] =
        pack_sequence(stored_sequence{literals, literals + match_bytes, offset});
  decoder->output += count;
  decoder->remaining -= count;
  decoder->literals = from_last_lane(literals);
  decoder->match_bytes = from_last_lane(match_bytes);
  decoder->is_bad = warp_ballot(is_too_far) || decoder->literals > decoder->literal_count ||
                    decoder->literal_count + decoder->match_bytes > LARGEST_BLOCK;

  /* No states follow the last sequence. */
  uint32_t last = warp_shuffle(walked.position, (int)count - 1);
  uint32_t position = decoder->remaining > 0 ? memory->position : last;
  decoder->stream.position -= (int)(staged_position(decoder->stream, WARP_SIZE) - position);
}

/* The whole thread block calls this, each warp with a block of its own or NULL. */
LAM_DEVICE void decode_sequences(sequence_memory *memories, const lam_codec_item *items,
                                 zstd_block *block) {
  sequence_decoder decoder = {};
  if (block)
    decoder =
        start_sequences(&memories[warp_in_block()], load_item(items, block->item).input, block);
  run_rounds(memories, &decoder);
  if (block && lane_index() == 0) {
    block->has_bad_sequences = decoder.is_bad || decoder.stream.position != decoder.stream.floor;
    block->match_bytes = decoder.match_bytes;
    block->history = decoder.history;
  }
}

#endif
