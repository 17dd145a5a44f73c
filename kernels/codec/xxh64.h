/* XXH64 with seed 0, which is a zstd frame's checksum. Its four sums cannot be split further. */
#ifndef LAM_CODEC_XXH64_H
#define LAM_CODEC_XXH64_H

#include "codec/bytes.h"

#define PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define PRIME_3 UINT64_C(0x165667b19e3779f9)
#define PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define PRIME_5 UINT64_C(0x27d4eb2f165667c5)

enum { HASH_SUMS = 4, LONG_BYTES = 8, STRIPE_BYTES = HASH_SUMS * LONG_BYTES };

LAM_DEVICE uint64_t rotate_left(uint64_t value, int bits) {
  return value << bits | value >> (LONG_BYTES * BYTE_BITS - bits);
}

LAM_DEVICE uint64_t absorb(uint64_t sum, uint64_t value) {
  return rotate_left(sum + value * PRIME_2, 31) * PRIME_1;
}

/* The warp loads eight stripes at a time, and every lane keeps one of the sums. */
LAM_DEVICE uint64_t hash_stripes(const uint8_t *bytes, uint32_t size) {
  int mine = lane_index() % HASH_SUMS;
  uint64_t sum = mine == 0 ? PRIME_1 + PRIME_2 : mine == 1 ? PRIME_2 : mine == 2 ? 0 : 0 - PRIME_1;
  for (uint32_t row = 0; row < size; row += WARP_SIZE * LONG_BYTES) {
    uint32_t at = row + lane_index() * LONG_BYTES;
    uint64_t value = at < size ? load_long(bytes + at) : 0;
    prefetch(bytes + min(at + 4 * WARP_SIZE * LONG_BYTES, size));
    for (int lane = 0; lane < WARP_SIZE && row + lane * LONG_BYTES < size; lane += HASH_SUMS)
      sum = absorb(sum, warp_shuffle(value, lane + mine));
  }
  uint64_t rotated = rotate_left(sum, mine == 0 ? 1 : mine == 1 ? 7 : mine == 2 ? 12 : 18);
  uint64_t hash = warp_sum(lane_index() < HASH_SUMS ? rotated : 0);
  for (int lane = 0; lane < HASH_SUMS; lane++)
    hash = (hash ^ absorb(0, warp_shuffle(sum, lane))) * PRIME_1 + PRIME_4;
  return hash;
}

/* A whole warp calls this. */
LAM_DEVICE uint64_t xxh64(const uint8_t *bytes, uint32_t size) {
  uint32_t at = size - size % STRIPE_BYTES;
  uint64_t hash = (at > 0 ? hash_stripes(bytes, at) : PRIME_5) + size;
  for (; at + LONG_BYTES <= size; at += LONG_BYTES)
    hash = rotate_left(hash ^ absorb(0, load_long(bytes + at)), 27) * PRIME_1 + PRIME_4;
  for (; at + WORD_BYTES <= size; at += WORD_BYTES)
    hash = rotate_left(hash ^ load_word(bytes + at) * PRIME_1, 23) * PRIME_2 + PRIME_3;
  for (; at < size; at++)
    hash = rotate_left(hash ^ bytes[at] * PRIME_5, 11) * PRIME_1;
  hash = (hash ^ hash >> 33) * PRIME_2;
  hash = (hash ^ hash >> 29) * PRIME_3;
  return hash ^ hash >> 32;
}

#endif
