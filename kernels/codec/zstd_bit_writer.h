/* Writes a zstd block's bits with one warp, and builds the FSE tables that it writes them with. */
#ifndef LAM_CODEC_ZSTD_BIT_WRITER_H
#define LAM_CODEC_ZSTD_BIT_WRITER_H

#include "codec/zstd_tables.h"

/* Between two flushes: 32 sequences of up to 75 bits, or a description. */
enum { PENDING_WORDS = 3 * WARP_SIZE };

/* The same in every lane. Bytes from `limit` on are counted and not stored. */
struct bit_writer {
  uint32_t *pending; /* shared memory, zero from `bits` on */
  uint8_t *output;
  uint32_t limit;
  uint32_t size;
  uint32_t bits;
};

/* Drops the pending bits, and goes on from `size`. */
LAM_DEVICE void restart_at(bit_writer *writer, uint32_t size, uint32_t first_word = 0) {
  warp_sync();
  LAM_UNROLL
  for (int i = 0; i < PENDING_WORDS; i += WARP_SIZE)
    writer->pending[i + lane_index()] = i + lane_index() == 0 ? first_word : 0;
  warp_sync();
  writer->size = size;
  writer->bits = 0;
}

/* Stores the whole bytes that are pending. */
LAM_DEVICE void flush_bits(bit_writer *writer) {
  warp_sync();
  const uint8_t *pending = (const uint8_t *)writer->pending;
  uint32_t bytes = writer->bits / BYTE_BITS;
  uint32_t bits = writer->bits % BYTE_BITS;
  LAM_NO_UNROLL
  for (uint32_t i = lane_index(); i < bytes && writer->size + i < writer->limit; i += WARP_SIZE)
    in_device_memory(writer->output)[writer->size + i] = pending[i];
  restart_at(writer, writer->size + bytes, pending[bytes]);
  writer->bits = bits;
}

/* Makes room for `count` bits of each lane, and returns where this lane's go. */
LAM_DEVICE uint32_t reserve_bits(bit_writer *writer, uint32_t count) {
  uint32_t end = writer->bits + warp_prefix_sum(count);
  writer->bits = from_last_lane(end);
  return end - count;
}

/* For one thread. `value` has no bits above `count`. */
LAM_DEVICE void put_bits(const bit_writer *writer, uint32_t *position, uint32_t value,
                         uint32_t count) {
  uint32_t *word = writer->pending + *position / WORD_BITS;
  uint32_t overflow = __funnelshift_l(value, 0, *position);
  atomicOr(word, value << *position % WORD_BITS);
  if (overflow)
    atomicOr(word + 1, overflow);
  *position += count;
}

/* The same value in every lane. */
LAM_DEVICE void put_field(bit_writer *writer, uint32_t value, uint32_t count) {
  uint32_t position = writer->bits;
  if (lane_index() == 0)
    put_bits(writer, &position, value, count);
  writer->bits += count;
}

/* Pads to a whole byte after what lane 0 has put. */
LAM_DEVICE void end_bytes(bit_writer *writer) {
  writer->bits = (warp_shuffle(writer->bits, 0) + BYTE_BITS - 1) / BYTE_BITS * BYTE_BITS;
  flush_bits(writer);
}

LAM_DEVICE void end_stream(bit_writer *writer) {
  put_field(writer, 1, 1);
  end_bytes(writer);
}

/* Fills in a field that was skipped. */
LAM_DEVICE void patch_field(const bit_writer *writer, uint32_t at, uint64_t value, uint32_t bytes) {
  warp_sync();
  uint32_t lane = lane_index();
  if (lane < bytes && at + lane < writer->limit)
    writer->output[at + lane] = (uint8_t)(value >> lane * BYTE_BITS);
}

enum { STEP_SHIFT = 16 };

/* From a state, `(state + bias) >> 16` bits are written, and the rest of it plus `shift` picks the
 * next state. */
struct __align__(8) fse_step {
  uint32_t bias;
  int shift;
};

template <int ACCURACY> struct fse_encoder {
  uint32_t accuracy;
  fse_step steps[FSE_SYMBOLS];
  uint16_t firsts[FSE_SYMBOLS];   /* each symbol's first entry in `states` */
  uint16_t states[1 << ACCURACY]; /* counted from the table's size */
};

/* A stream's first step starts from state 0, and writes nothing. */
template <int ACCURACY>
LAM_DEVICE fse_step step_for(const fse_encoder<ACCURACY> *table, uint32_t symbol, bool is_first) {
  return is_first ? fse_step{0, table->firsts[symbol]} : table->steps[symbol];
}

LAM_DEVICE uint32_t bits_of_step(fse_step step, uint32_t state) {
  return (state + step.bias) >> STEP_SHIFT;
}

LAM_DEVICE uint32_t take_step(const uint16_t *states, fse_step step, uint32_t state) {
  return states[(int)(state >> bits_of_step(step, state)) + step.shift];
}

template <int ACCURACY>
LAM_DEVICE void build_encoder(fse_encoder<ACCURACY> *table, fse_distribution *shares,
                              uint32_t *cells) {
  spread_symbols(shares, cells);
  uint32_t accuracy = shares->accuracy;
  for (uint32_t symbol = lane_index(), used = 0; symbol < FSE_SYMBOLS; symbol += WARP_SIZE) {
    uint32_t count = shares->counts[symbol] == RARE ? 1 : shares->counts[symbol];
    uint32_t first = used + warp_prefix_sum(count) - count;
    uint32_t most_bits = accuracy - floor_log2(max(count, 1U));
    table->steps[symbol] = {(most_bits << STEP_SHIFT) - (count << most_bits), (int)(first - count)};
    table->firsts[symbol] = (uint16_t)first;
    used = from_last_lane(first + count);
  }
  warp_sync();
  for (uint32_t cell = lane_index(); cell < 1U << accuracy; cell += WARP_SIZE) {
    int number = (int)(cells[cell] / BYTE_VALUES);
    table->states[number + table->steps[cells[cell] % BYTE_VALUES].shift] =
        (uint16_t)((1U << accuracy) + cell);
  }
  if (lane_index() == 0)
    table->accuracy = accuracy;
  warp_sync();
}

LAM_DEVICE uint32_t count_symbols(const uint32_t *histogram) {
  int lane = lane_index();
  return __popc(warp_ballot(histogram[lane] > 0)) +
         __popc(warp_ballot(histogram[WARP_SIZE + lane] > 0));
}

/* Shares the states out in proportion, at least one for each symbol. What rounding leaves over or
 * short goes to the commonest symbols, which feel it least. */
LAM_DEVICE void share_states(fse_distribution *shares, const uint32_t *histogram, uint32_t total,
                             uint32_t highest_accuracy) {
  uint32_t lane = lane_index();
  uint32_t accuracy = max(floor_log2(total / 2 | 1), floor_log2(count_symbols(histogram)) + 2);
  accuracy = min(max(accuracy, (uint32_t)LOWEST_ACCURACY), highest_accuracy);
  int counts[2];
  LAM_UNROLL
  for (int half = 0; half < 2; half++) {
    uint32_t seen = histogram[half * WARP_SIZE + lane];
    counts[half] = seen ? (int)max(((seen << accuracy) + total / 2) / total, 1U) : 0;
  }
  for (int excess = warp_sum(counts[0] + counts[1]) - (1 << accuracy); excess != 0;) {
    int mine = max(counts[0], counts[1]);
    int largest = warp_max(mine);
    int change = min(excess, max(largest / 8, 1));
    bool is_chosen = first_lane(warp_ballot(mine == largest)) == (int)lane;
    if (is_chosen && counts[0] == largest)
      counts[0] -= change;
    else if (is_chosen)
      counts[1] -= change;
    excess -= change;
  }
  shares->counts[lane] = (int16_t)counts[0];
  shares->counts[WARP_SIZE + lane] = (int16_t)counts[1];
  if (lane == 0)
    shares->accuracy = accuracy;
  warp_sync();
}

LAM_DEVICE void describe_distribution(bit_writer *writer, const fse_distribution *shares) {
  put_field(writer, shares->accuracy - LOWEST_ACCURACY, ACCURACY_FIELD_BITS);
  uint32_t states = lane_index() == 0 ? 1U << shares->accuracy : 0;
  for (uint32_t symbol = 0; states > 0;) {
    uint32_t count = shares->counts[symbol++];
    uint32_t value = count + 1;
    count_code code = code_for_count(states);
    bool is_high = value >> (code.bits - 1);
    put_bits(writer, &writer->bits, is_high ? value + code.short_values : value,
             code.bits - (value < code.short_values));
    states -= count;
    for (uint32_t run = LONGEST_ZERO_RUN; count == 0 && run == LONGEST_ZERO_RUN;) {
      for (run = 0; run < LONGEST_ZERO_RUN && shares->counts[symbol] == 0; run++)
        symbol++;
      put_bits(writer, &writer->bits, run, ZERO_RUN_BITS);
    }
  }
  end_bytes(writer);
}

#endif
