/* Writes a zstd block's sequences with one warp. Three lanes walk the three FSE states through 32
 * sequences, and then each lane packs the bits of one. */
#ifndef LAM_CODEC_ZSTD_WRITE_SEQUENCES_H
#define LAM_CODEC_ZSTD_WRITE_SEQUENCES_H

#include "codec/zstd_bit_writer.h"

enum { FEWEST_DESCRIBED_SEQUENCES = 48 };

/* A piece's sequences are kept last first, which is the order they are written in. */
struct found_sequence {
  uint16_t literal_length;
  uint16_t offset;       /* 0: that of the sequence before */
  uint16_t match_length; /* above the shortest, so that a whole piece fits */
};

/* Which code a length has is the last one whose baseline it reaches. Short ones are looked up. */
enum { LISTED_LENGTHS = 128 };

struct sequence_coder {
  uint32_t histograms[FIELDS][FSE_SYMBOLS];
  fse_encoder<HIGHEST_ACCURACY> tables[FIELDS];
  uint8_t short_codes[2][LISTED_LENGTHS];
  fse_distribution shares;
  union {
    uint32_t cells[1 << HIGHEST_ACCURACY];
    struct {
      fse_step steps[WARP_SIZE][FIELDS];
      uint32_t states[WARP_SIZE][FIELDS];
    } walk;
  };
};

struct coded_field {
  uint32_t code;
  uint32_t extra;
  uint32_t extra_bits;
};

LAM_DEVICE void list_short_codes(sequence_coder *coder, int field) {
  const field_rules *rules = &rules_of[field];
  for (uint32_t code = lane_index(); code < rules->symbols; code += WARP_SIZE) {
    uint32_t first = rules->baselines[code] - rules->baselines[0];
    for (uint32_t i = first; i < LISTED_LENGTHS && i - first < 1U << rules->extra_bits[code]; i++)
      coder->short_codes[field == MATCH_LENGTH][i] = (uint8_t)code;
  }
}

/* Counted from the shortest, every baseline is a multiple of the number of values of its code, and
 * past the listed lengths each code doubles. */
LAM_DEVICE coded_field code_field(const sequence_coder *coder, found_sequence found, int field) {
  if (field == OFFSET) {
    uint32_t value = found.offset ? found.offset + REPEAT_OFFSETS : 1;
    return coded_field{floor_log2(value), low_bits(value, floor_log2(value)), floor_log2(value)};
  }
  bool is_match = field == MATCH_LENGTH;
  uint32_t value = is_match ? found.match_length : found.literal_length;
  uint32_t code = coder->short_codes[is_match][min(value, LISTED_LENGTHS - 1U)];
  code += value < LISTED_LENGTHS ? 0 : floor_log2(value) + 1 - floor_log2(LISTED_LENGTHS);
  uint32_t extra_bits = rules_of[field].extra_bits[code];
  return coded_field{code, low_bits(value, extra_bits), extra_bits};
}

LAM_DEVICE void count_codes(sequence_coder *coder, const found_sequence *sequences,
                            uint32_t count) {
  list_short_codes(coder, LITERAL_LENGTH);
  list_short_codes(coder, MATCH_LENGTH);
  for (int i = lane_index(); i < FIELDS * FSE_SYMBOLS; i += WARP_SIZE)
    coder->histograms[i / FSE_SYMBOLS][i % FSE_SYMBOLS] = 0;
  warp_sync();
  for (uint32_t i = lane_index(); i < count; i += WARP_SIZE) {
    found_sequence found = sequences[i];
    prefetch(sequences + min(i + 4 * WARP_SIZE, count - 1));
    LAM_UNROLL
    for (int field = 0; field < FIELDS; field++)
      atomicAdd(&coder->histograms[field][code_field(coder, found, field).code], 1U);
  }
  warp_sync();
}

/* Returns the table's kind. */
LAM_DEVICE uint32_t write_table(bit_writer *writer, sequence_coder *coder, int field,
                                uint32_t count) {
  const uint32_t *histogram = coder->histograms[field];
  uint32_t lane = lane_index();
  uint32_t kind = count < FEWEST_DESCRIBED_SEQUENCES ? PREDEFINED_TABLE : DESCRIBED_TABLE;
  if (count_symbols(histogram) == 1 && count > 2) {
    kind = RLE_TABLE;
    uint32_t symbol = warp_max(histogram[WARP_SIZE + lane] ? WARP_SIZE + lane
                               : histogram[lane]           ? lane
                                                           : 0);
    put_field(writer, symbol, BYTE_BITS);
    if (lane == 0)
      use_one_symbol(&coder->shares, symbol);
  } else if (kind == DESCRIBED_TABLE) {
    share_states(&coder->shares, histogram, count, rules_of[field].highest_accuracy);
    describe_distribution(writer, &coder->shares);
  } else if (lane == 0) {
    use_predefined(&coder->shares, field);
  }
  build_encoder(&coder->tables[field], &coder->shares, coder->cells);
  return kind;
}

/* Lanes 0 to 2 hold the states. */
LAM_DEVICE void code_batch(bit_writer *writer, sequence_coder *coder, found_sequence found,
                           uint32_t count, bool is_first, uint32_t *state) {
  uint32_t lane = lane_index();
  coded_field fields[FIELDS];
  fse_step steps[FIELDS];
  LAM_UNROLL
  for (int field = 0; field < FIELDS; field++) {
    fields[field] = code_field(coder, found, field);
    steps[field] = step_for(&coder->tables[field], fields[field].code, is_first && lane == 0);
    coder->walk.steps[lane][field] = steps[field];
  }
  warp_sync();
  if (lane < FIELDS) {
    for (uint32_t i = 0; i < count; i++) {
      coder->walk.states[i][lane] = *state;
      *state = take_step(coder->tables[lane].states, coder->walk.steps[i][lane], *state);
    }
  }
  warp_sync();

  uint32_t state_bits = 0;
  uint32_t state_bit_count = 0;
  LAM_UNROLL
  for (int turn = 0; turn < FIELDS; turn++) {
    int field = turn == 0 ? OFFSET : turn == 1 ? MATCH_LENGTH : LITERAL_LENGTH;
    uint32_t before = coder->walk.states[lane][field];
    uint32_t bits = lane < count ? bits_of_step(steps[field], before) : 0;
    state_bits |= low_bits(before, bits) << state_bit_count;
    state_bit_count += bits;
  }
  coded_field literal = fields[LITERAL_LENGTH];
  uint32_t length_bits = literal.extra_bits + fields[MATCH_LENGTH].extra_bits;
  uint32_t total = state_bit_count + length_bits + fields[OFFSET].extra_bits;
  uint32_t position = reserve_bits(writer, lane < count ? total : 0);
  if (lane < count) {
    put_bits(writer, &position, state_bits, state_bit_count);
    put_bits(writer, &position, fields[MATCH_LENGTH].extra << literal.extra_bits | literal.extra,
             length_bits);
    put_bits(writer, &position, fields[OFFSET].extra, fields[OFFSET].extra_bits);
  }
  flush_bits(writer);
}

/* A piece has too few sequences for a count of three bytes. */
LAM_DEVICE void write_sequences(bit_writer *writer, sequence_coder *coder,
                                const found_sequence *sequences, uint32_t count) {
  if (count >= TWO_BYTE_SEQUENCES)
    put_field(writer, TWO_BYTE_SEQUENCES + count / BYTE_VALUES, BYTE_BITS);
  put_field(writer, count % BYTE_VALUES, BYTE_BITS);
  flush_bits(writer);
  if (count == 0)
    return;

  count_codes(coder, sequences, count);
  uint32_t kinds_at = writer->size++;
  uint32_t kinds = 0;
  LAM_NO_UNROLL
  for (int field = 0; field < FIELDS; field++)
    kinds |= write_table(writer, coder, field, count) << table_kind_shift(field);
  patch_field(writer, kinds_at, kinds, 1);

  uint32_t state = 0;
  for (uint32_t first = 0; first < count; first += WARP_SIZE) {
    prefetch(sequences + min(first + lane_index() + WARP_SIZE, count - 1));
    code_batch(writer, coder, sequences[min(first + lane_index(), count - 1)],
               min(count - first, (uint32_t)WARP_SIZE), first == 0, &state);
  }
  for (int field = FIELDS - 1; field >= 0; field--) {
    uint32_t accuracy = coder->tables[field].accuracy;
    put_field(writer, low_bits(warp_shuffle(state, field), accuracy), accuracy);
  }
  end_stream(writer);
}

#endif
