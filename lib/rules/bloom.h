/* Split-block Bloom filters, which are keyed by the XXH64 of a stored value. */
#ifndef LAM_RULES_BLOOM_H
#define LAM_RULES_BLOOM_H

#include "rules/xxh64.h"

enum { LAM_BLOOM_WORDS = 8, LAM_BLOOM_BLOCK_BYTES = 32 };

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
