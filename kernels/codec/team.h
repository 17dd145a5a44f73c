/* What a team of WARPS warps does together. A team is one warp, or else a whole block. */
#ifndef LAM_CODEC_TEAM_H
#define LAM_CODEC_TEAM_H

#include "codec/bytes.h"

/* Enough threads to hide the waits for memory, which leaves each 64 registers. */
enum { RESIDENT_THREADS = 1024 };

template <int WARPS> LAM_DEVICE int team_rank() {
  return WARPS == 1 ? lane_index() : (int)threadIdx.x;
}

template <int WARPS> LAM_DEVICE void team_sync() {
  if (WARPS == 1)
    warp_sync();
  else
    block_sync();
}

/* Shared memory for the operations below. Each has its own words, so that it needs one barrier;
 * some other barrier must come between two uses of the same operation. */
template <int WARPS> struct team_totals {
  uint32_t sums[WARPS];
  uint32_t votes[WARPS];
};

struct team_sum {
  uint32_t mine; /* of this thread and those before it */
  uint32_t total;
};

template <int WARPS>
LAM_DEVICE team_sum team_prefix_sum(team_totals<WARPS> *totals, uint32_t value) {
  uint32_t mine = warp_prefix_sum(value);
  if (lane_index() == WARP_SIZE - 1)
    totals->sums[team_rank<WARPS>() / WARP_SIZE] = mine;
  team_sync<WARPS>();
  uint32_t sum = lane_index() < WARPS ? totals->sums[lane_index()] : 0;
  mine += warp_sum(lane_index() < team_rank<WARPS>() / WARP_SIZE ? sum : 0);
  return team_sum{mine, warp_sum(sum)};
}

template <int WARPS> LAM_DEVICE bool team_any(team_totals<WARPS> *totals, bool vote) {
  uint32_t votes = warp_ballot(vote);
  if (WARPS == 1)
    return votes != 0;
  if (lane_index() == 0)
    totals->votes[warp_in_block()] = votes;
  block_sync();
  return warp_ballot(lane_index() < WARPS && totals->votes[lane_index()] != 0) != 0;
}

#endif
