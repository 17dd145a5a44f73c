/* A radix sort of pairs, from the lowest digit up. A warp takes a tile and keeps its order. */
#include "stages.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, TILE_PAIRS = 4096, NO_DIGIT = DIGITS };

struct sort_pass {
  lam_sort_job job;
  int32_t shift;
  uint32_t mask;
  int64_t tiles;
  int64_t *places; /* by digit, and then by tile */
};

LAM_DEVICE uint32_t digit_of(const sort_pass &pass, uint64_t key) {
  return (uint32_t)(key >> pass.shift) & pass.mask;
}

LAM_KERNEL(STAGE_THREADS) count_digits(sort_pass pass) {
  __shared__ uint32_t all_counts[STAGE_WARPS][DIGITS];
  uint32_t *counts = all_counts[warp_in_block()];
  for (int64_t tile = warp_in_grid(); tile < pass.tiles; tile += warps_in_grid()) {
    int64_t end = lam_min((tile + 1) * TILE_PAIRS, pass.job.count);
    for (int digit = lane_index(); digit < DIGITS; digit += WARP_SIZE)
      counts[digit] = 0;
    warp_sync();
    for (int64_t i = tile * TILE_PAIRS + lane_index(); i < end; i += WARP_SIZE)
      atomicAdd(&counts[digit_of(pass, pass.job.pairs[i].key)], 1U);
    warp_sync();
    for (int digit = lane_index(); digit < DIGITS; digit += WARP_SIZE)
      pass.places[digit * pass.tiles + tile] = counts[digit];
  }
}

LAM_KERNEL(STAGE_THREADS) scatter_pairs(sort_pass pass) {
  __shared__ int64_t all_places[STAGE_WARPS][DIGITS];
  int64_t *places = all_places[warp_in_block()];
  for (int64_t tile = warp_in_grid(); tile < pass.tiles; tile += warps_in_grid()) {
    int64_t end = lam_min((tile + 1) * TILE_PAIRS, pass.job.count);
    for (int digit = lane_index(); digit < DIGITS; digit += WARP_SIZE)
      places[digit] = pass.places[digit * pass.tiles + tile];
    warp_sync();
    for (int64_t first = tile * TILE_PAIRS; first < end; first += WARP_SIZE) {
      bool has_pair = first + lane_index() < end;
      lam_pair pair = pass.job.pairs[has_pair ? first + lane_index() : first];
      uint32_t digit = has_pair ? digit_of(pass, pair.key) : (uint32_t)NO_DIGIT;
      uint32_t peers = warp_match(digit);
      if (has_pair)
        pass.job.spare[places[digit] + lanes_before(peers)] = pair;
      warp_sync();
      if (has_pair && lanes_before(peers) == 0)
        places[digit] += __popc(peers);
      warp_sync();
    }
  }
}

lam_status lam_cuda_sort(lam_ops *ops, lam_sort_job *job, lam_error *error) {
  sort_pass pass = {*job, 0, 0, lam_divide_up(job->count, TILE_PAIRS), NULL};
  lam_grid grid = grid_of_warps(pass.tiles, STAGE_THREADS);
  LAM_TRY(LAM_TAKE(&ops->scratch, pass.places, pass.tiles * DIGITS, error));
  for (; pass.shift < job->key_bits; pass.shift += DIGIT_BITS) {
    pass.mask = (uint32_t)lam_low_bits((int)lam_min(job->key_bits - pass.shift, DIGIT_BITS));
    lam_launch(ops->stream, count_digits, grid, pass);
    LAM_TRY(lam_stream_scan(ops->stream, &ops->scratch, pass.places, pass.tiles * DIGITS, error));
    lam_launch(ops->stream, scatter_pairs, grid, pass);
    pass.job = *job = lam_sort_job{job->spare, job->pairs, job->count, job->key_bits};
  }
  return LAM_OK;
}
