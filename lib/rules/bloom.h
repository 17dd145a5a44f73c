/* Split-block Bloom filters, and the XXH64 of a stored value that they are keyed by. */
#ifndef LAM_RULES_BLOOM_H
#define LAM_RULES_BLOOM_H

#include "rules/bits.h"

enum { LAM_BLOOM_WORDS = 8, LAM_BLOOM_BLOCK_BYTES = 32, LAM_XXH_STRIPE = 32, LAM_XXH_LANES = 4 };

#define LAM_XXH_PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define LAM_XXH_PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define LAM_XXH_PRIME_3 UINT64_C(0x165667b19e3779f9)
#define LAM_XXH_PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define LAM_XXH_PRIME_5 UINT64_C(0x27d4eb2f165667c5)

LAM_RULE uint64_t lam_rotate(uint64_t value, int bits) {
  return value << bits | value >> (64 - bits);
}

LAM_RULE uint64_t lam_xxh_absorb(uint64_t state, uint64_t word) {
  return lam_rotate(state + word * LAM_XXH_PRIME_2, 31) * LAM_XXH_PRIME_1;
}

LAM_RULE uint64_t lam_xxh_stripes(const uint8_t *bytes, int64_t size) {
  uint64_t lanes[LAM_XXH_LANES] = {LAM_XXH_PRIME_1 + LAM_XXH_PRIME_2, LAM_XXH_PRIME_2, 0,
                                   0 - LAM_XXH_PRIME_1};
  for (int64_t at = 0; at + LAM_XXH_STRIPE <= size; at += LAM_XXH_STRIPE) {
    for (int i = 0; i < LAM_XXH_LANES; i++)
      lanes[i] = lam_xxh_absorb(lanes[i], lam_load64(bytes + at + i * sizeof(uint64_t)));
  }
  uint64_t hash = lam_rotate(lanes[0], 1) + lam_rotate(lanes[1], 7) + lam_rotate(lanes[2], 12) +
                  lam_rotate(lanes[3], 18);
  for (int i = 0; i < LAM_XXH_LANES; i++)
    hash = (hash ^ lam_xxh_absorb(0, lanes[i])) * LAM_XXH_PRIME_1 + LAM_XXH_PRIME_4;
  return hash;
}

/* With seed 0. */
LAM_RULE uint64_t lam_xxh64(const uint8_t *bytes, int64_t size) {
  uint64_t hash = size >= LAM_XXH_STRIPE ? lam_xxh_stripes(bytes, size) : LAM_XXH_PRIME_5;
  int64_t at = size - size % LAM_XXH_STRIPE;
  hash += (uint64_t)size;
  for (; size - at >= (int64_t)sizeof(uint64_t); at += sizeof(uint64_t))
    hash = lam_rotate(hash ^ lam_xxh_absorb(0, lam_load64(bytes + at)), 27) * LAM_XXH_PRIME_1 +
           LAM_XXH_PRIME_4;
  for (; size - at >= (int64_t)sizeof(uint32_t); at += sizeof(uint32_t))
    hash = lam_rotate(hash ^ lam_load32(bytes + at) * LAM_XXH_PRIME_1, 23) * LAM_XXH_PRIME_2 +
           LAM_XXH_PRIME_3;
  for (; at < size; at++)
    hash = lam_rotate(hash ^ bytes[at] * LAM_XXH_PRIME_5, 11) * LAM_XXH_PRIME_1;
  hash = (hash ^ hash >> 33) * LAM_XXH_PRIME_2;
  hash = (hash ^ hash >> 29) * LAM_XXH_PRIME_3;
  return hash ^ hash >> 32;
}

/* The first of the LAM_BLOOM_WORDS words that a hash sets one bit in each of. */
LAM_RULE int64_t lam_bloom_block(uint64_t hash, int64_t filter_bytes) {
  uint64_t blocks = (uint64_t)filter_bytes / LAM_BLOOM_BLOCK_BYTES;
  return (int64_t)((hash >> 32) * blocks >> 32) * LAM_BLOOM_WORDS;
}

LAM_RULE uint32_t lam_bloom_bit(uint64_t hash, int word) {
  const uint32_t salts[LAM_BLOOM_WORDS] = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                                           0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
  return 1U << ((uint32_t)hash * salts[word] >> 27);
}

#endif
