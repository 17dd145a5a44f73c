/* Little-endian loads and stores at any alignment. A load touches whole aligned words, so it reads
 * a little way before and after its bytes. */
#ifndef LAM_CODEC_BYTES_H
#define LAM_CODEC_BYTES_H

#include "codec/codec.h"
#include "runtime/warp.h"

enum { BYTE_BITS = 8, BYTE_VALUES = 256, WORD_BYTES = 4, WORD_BITS = 32 };

/* Not a position in any page. */
#define NOWHERE UINT32_MAX

LAM_DEVICE lam_codec_item load_item(const lam_codec_item *items, int64_t index) {
  lam_codec_item item = items[index];
  item.input = in_device_memory(item.input);
  item.output = in_device_memory(item.output);
  return item;
}

LAM_DEVICE uint32_t misalignment(const void *pointer, uint32_t alignment) {
  return (uint32_t)(uintptr_t)pointer % alignment;
}

LAM_DEVICE uint32_t load_word(const uint8_t *bytes) {
  uint32_t skip = misalignment(bytes, WORD_BYTES);
  const uint32_t *words = (const uint32_t *)(bytes - skip);
  return __funnelshift_r(words[0], words[1], skip * BYTE_BITS);
}

LAM_DEVICE uint64_t load_long(const uint8_t *bytes) {
  return (uint64_t)load_word(bytes + WORD_BYTES) << WORD_BITS | load_word(bytes);
}

/* The fewest instructions, for lanes whose addresses are close together. */
LAM_DEVICE uint4 load_vector_nearby(const uint8_t *bytes) {
  uint32_t skip = misalignment(bytes, WORD_BYTES);
  const uint32_t *words = (const uint32_t *)(bytes - skip);
  uint32_t bits = skip * BYTE_BITS;
  return make_uint4(
      __funnelshift_r(words[0], words[1], bits), __funnelshift_r(words[1], words[2], bits),
      __funnelshift_r(words[2], words[3], bits), __funnelshift_r(words[3], words[4], bits));
}

/* `count` is below 32. */
LAM_DEVICE uint32_t low_bits(uint32_t value, uint32_t count) {
  return value & ((1U << count) - 1);
}

/* `count` is from 1 to 4. */
LAM_DEVICE uint32_t low_bytes(uint32_t value, uint32_t count) {
  return value & UINT32_MAX >> (WORD_BITS - count * BYTE_BITS);
}

/* The place of the highest set bit. */
LAM_DEVICE uint32_t floor_log2(uint32_t value) {
  return (uint32_t)(WORD_BITS - 1 - __clz(value));
}

/* Stores the first `count` bytes of `value`, or all four. */
LAM_DEVICE void store_bytes(uint8_t *to, uint32_t value, uint32_t count) {
  LAM_UNROLL
  for (uint32_t i = 0; i < WORD_BYTES; i++)
    if (i < count)
      to[i] = (uint8_t)(value >> i * BYTE_BITS);
}

/* The first lane in `mask`, or WARP_SIZE. */
LAM_DEVICE int first_lane(uint32_t mask) {
  return __clz(__brev(mask));
}

template <typename T> LAM_DEVICE T from_last_lane(T value) {
  return warp_shuffle(value, WARP_SIZE - 1);
}

/* The value of the lane before, or `first` in lane 0. */
template <typename T> LAM_DEVICE T from_lane_before(T value, T first, int distance = 1) {
  T before = warp_shuffle_up(value, distance);
  return lane_index() < distance ? first : before;
}

#endif
