/* A zstd frame's checksum, with a warp. Its four sums cannot be split further. */
#ifndef LAM_CODEC_XXH64_H
#define LAM_CODEC_XXH64_H

#include "codec/bytes.h"
#include "rules/xxh64.h"

enum { LONG_BYTES = 8 };

/* The warp loads eight stripes at a time, and every lane keeps one of the sums. */
LAM_DEVICE uint64_t xxh64(const uint8_t *bytes, uint32_t size) {
  int mine = lane_index() % LAM_XXH_LANES;
  uint32_t whole = size - size % LAM_XXH_STRIPE;
  uint64_t sum = lam_xxh_start(mine), sums[LAM_XXH_LANES];
  for (uint32_t row = 0; row < whole; row += WARP_SIZE * LONG_BYTES) {
    uint32_t at = row + lane_index() * LONG_BYTES;
    uint64_t value = at < whole ? load_long(bytes + at) : 0;
    prefetch(bytes + min(at + 4 * WARP_SIZE * LONG_BYTES, whole));
    for (int lane = 0; lane < WARP_SIZE && row + lane * LONG_BYTES < whole; lane += LAM_XXH_LANES)
      sum = lam_xxh_absorb(sum, warp_shuffle(value, lane + mine));
  }
  for (int lane = 0; lane < LAM_XXH_LANES; lane++)
    sums[lane] = warp_shuffle(sum, lane);
  return lam_xxh_finish(sums, bytes, size);
}

#endif
