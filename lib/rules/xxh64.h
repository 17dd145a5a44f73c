/* XXH64 with seed 0, which keys Bloom filters and checks zstd frames, in steps that a warp can
 * share. */
#ifndef LAM_RULES_XXH64_H
#define LAM_RULES_XXH64_H

#include "rules/bits.h"

enum { LAM_XXH_STRIPE = 32, LAM_XXH_LANES = 4 };

#define LAM_XXH_PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define LAM_XXH_PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define LAM_XXH_PRIME_3 UINT64_C(0x165667b19e3779f9)
#define LAM_XXH_PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define LAM_XXH_PRIME_5 UINT64_C(0x27d4eb2f165667c5)

LAM_RULE uint64_t lam_xxh_absorb(uint64_t state, uint64_t word) {
  return lam_rotate(state + word * LAM_XXH_PRIME_2, 31) * LAM_XXH_PRIME_1;
}

LAM_RULE uint64_t lam_xxh_start(int lane) {
  return lane == 0   ? LAM_XXH_PRIME_1 + LAM_XXH_PRIME_2
         : lane == 1 ? LAM_XXH_PRIME_2
         : lane == 2 ? 0
                     : 0 - LAM_XXH_PRIME_1;
}

/* `lanes` have absorbed the whole stripes. */
LAM_RULE uint64_t lam_xxh_finish(const uint64_t *lanes, const uint8_t *bytes, int64_t size) {
  uint64_t hash = lam_rotate(lanes[0], 1) + lam_rotate(lanes[1], 7) + lam_rotate(lanes[2], 12) +
                  lam_rotate(lanes[3], 18);
  for (int i = 0; i < LAM_XXH_LANES; i++)
    hash = (hash ^ lam_xxh_absorb(0, lanes[i])) * LAM_XXH_PRIME_1 + LAM_XXH_PRIME_4;
  hash = size >= LAM_XXH_STRIPE ? hash : LAM_XXH_PRIME_5;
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

LAM_RULE uint64_t lam_xxh64(const uint8_t *bytes, int64_t size) {
  uint64_t lanes[LAM_XXH_LANES] = {lam_xxh_start(0), lam_xxh_start(1), lam_xxh_start(2),
                                   lam_xxh_start(3)};
  for (int64_t at = 0; at + LAM_XXH_STRIPE <= size; at += LAM_XXH_STRIPE) {
    for (int i = 0; i < LAM_XXH_LANES; i++)
      lanes[i] = lam_xxh_absorb(lanes[i], lam_load64(bytes + at + i * sizeof(uint64_t)));
  }
  return lam_xxh_finish(lanes, bytes, size);
}

#endif
