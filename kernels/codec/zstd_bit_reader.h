/* Reads zstd's bit streams, which run from their last byte to their first.
 *
 * Decoding a stream is a chain of table lookups that one thread must walk, and a warp with one
 * busy lane wastes the GPU. So a thread block takes CREW zstd blocks, one for each warp, and works
 * in rounds. Each warp stages the next of its stream in shared memory; one warp walks all the
 * streams, a lane for each; and each warp finishes what was walked, with all its lanes. */
#ifndef LAM_CODEC_ZSTD_BIT_READER_H
#define LAM_CODEC_ZSTD_BIT_READER_H

#include "codec/zstd_tables.h"

enum { CREW = 4, CREW_THREADS = CREW * WARP_SIZE, VECTOR_BITS = VECTOR_BYTES * BYTE_BITS };

/* Bits are counted from `vectors`. Those from `floor` up to `position` are unread. */
struct bit_stream {
  const uint4 *vectors;
  int floor;
  int position;
};

/* The highest set bit of the last byte marks the end. Without it, `position` is below `floor`. */
LAM_DEVICE bit_stream open_stream(const uint8_t *input, uint32_t start, uint32_t end) {
  if (start >= end || input[end - 1] == 0)
    return bit_stream{NULL, 0, -1};
  uint32_t skip = misalignment(input + start, VECTOR_BYTES);
  return bit_stream{(const uint4 *)(input + start - skip), (int)skip * BYTE_BITS,
                    (int)((skip + end - 1 - start) * BYTE_BITS + floor_log2(input[end - 1]))};
}

/* Takes up to 24 bits straight from device memory. After the stream's end the bits mean nothing. */
LAM_DEVICE uint32_t take_bits(bit_stream *stream, uint32_t count) {
  stream->position -= (int)count;
  if (stream->position < stream->floor)
    return 0;
  const uint8_t *bytes = (const uint8_t *)stream->vectors + stream->position / BYTE_BITS;
  return low_bits(load_word(bytes) >> stream->position % BYTE_BITS, count);
}

/* A stage of `vectors` ends with the one that holds `position`. This is where it is in the stage.
 */
LAM_DEVICE uint32_t staged_position(const bit_stream &stream, int vectors) {
  return (vectors - 1) * VECTOR_BITS + (uint32_t)stream.position % VECTOR_BITS;
}

LAM_DEVICE uint4 vector_to_stage(const bit_stream &stream, int vectors, int index) {
  int source = stream.position / VECTOR_BITS - (vectors - 1) + index;
  if (source >= vectors)
    prefetch(stream.vectors + source - vectors);
  return source >= 0 ? in_device_memory(stream.vectors)[source] : make_uint4(0, 0, 0, 0);
}

/* The 32 bits below `position`, with the next one to read at the top. */
LAM_DEVICE uint32_t peek_bits(const uint32_t *stage, uint32_t position) {
  const uint32_t *word = stage + position / WORD_BITS;
  return __funnelshift_r(word[-1], word[0], position);
}

/* Both use only the low five bits of `count`. */
LAM_DEVICE uint32_t append_top_bits(uint32_t number, uint32_t bits, uint32_t count) {
  return __funnelshift_l(bits, number, count);
}

LAM_DEVICE uint32_t drop_top_bits(uint32_t bits, uint32_t count) {
  return __funnelshift_l(0, bits, count);
}

/* The whole thread block calls this. `stage_round` says whether the warp has more to do. */
template <typename Memory, typename Decoder>
LAM_DEVICE void run_rounds(Memory *memories, Decoder *decoder) {
  Memory *mine = &memories[warp_in_block()];
  for (;;) {
    warp_sync();
    bool is_busy = stage_round(mine, decoder);
    if (lane_index() == 0)
      mine->is_busy = is_busy;
    block_sync();
    if (!warp_ballot(memories[lane_index() % CREW].is_busy))
      break;
    /* Blocks take turns in which warp walks, since a warp's number picks its scheduler. */
    if (warp_in_block() == (int)(blockIdx.x % CREW))
      walk_round(memories);
    block_sync();
    if (is_busy)
      finish_round(mine, decoder);
  }
  block_sync();
}

/* For one thread. Returns where the description ends, or NOWHERE. */
LAM_DEVICE uint32_t read_distribution(fse_distribution *shares, const uint8_t *input,
                                      uint32_t start, uint32_t end, uint32_t symbols,
                                      uint32_t highest_accuracy) {
  if (start >= end)
    return NOWHERE;
  use_one_symbol(shares, NOWHERE);
  shares->accuracy = low_bits(input[start], ACCURACY_FIELD_BITS) + LOWEST_ACCURACY;
  if (shares->accuracy > highest_accuracy)
    return NOWHERE;
  uint32_t bit = ACCURACY_FIELD_BITS;
  bool expects_zeros = false;
  for (uint32_t symbol = 0, states = 1U << shares->accuracy; states > 0;) {
    if (symbol >= symbols || start + bit / BYTE_BITS >= end)
      return NOWHERE;
    uint32_t bits = load_word(input + start + bit / BYTE_BITS) >> bit % BYTE_BITS;
    if (expects_zeros) {
      symbol += low_bits(bits, ZERO_RUN_BITS);
      expects_zeros = low_bits(bits, ZERO_RUN_BITS) == LONGEST_ZERO_RUN;
      bit += ZERO_RUN_BITS;
      continue;
    }
    count_code code = code_for_count(states);
    uint32_t value = low_bits(bits, code.bits - 1);
    bool is_short = value < code.short_values;
    if (!is_short && value != low_bits(bits, code.bits))
      value = low_bits(bits, code.bits) - code.short_values;
    bit += code.bits - is_short;
    int count = (int)value - 1;
    shares->counts[symbol++] = (int16_t)count;
    states -= count == RARE ? 1 : count;
    expects_zeros = count == 0;
  }
  start += (bit + BYTE_BITS - 1) / BYTE_BITS;
  return start <= end ? start : NOWHERE;
}

#endif
