/* Signatures: a warp for each tile of a text, so that a long one is spread over the whole GPU, and
 * then a warp for each text to fill its empty bins and hash its bands. */
#include "stages.h"

enum { TILE_BYTES = 8192 };

struct signing {
  lam_sign_job job;
  int64_t *first_tiles; /* of each text */
  int64_t tiles;
  uint32_t *bins; /* LAM_BINS for each text */
};

LAM_KERNEL(STAGE_THREADS) count_tiles(signing work) {
  for (int64_t item = thread_in_grid(); item < work.job.count; item += threads_in_grid())
    work.first_tiles[item] = lam_divide_up(lam_signed_text(&work.job, item).size, TILE_BYTES);
}

LAM_DEVICE void keep_lowest(uint32_t *bins, uint64_t bits) {
  atomicMin(&bins[lam_bin_of(bits)], lam_bin_value(bits));
}

LAM_KERNEL(STAGE_THREADS) bin_shingles(signing work) {
  __shared__ uint32_t all_bins[STAGE_WARPS][LAM_BINS];
  uint32_t *bins = all_bins[warp_in_block()];
  for (int64_t tile = warp_in_grid(); tile < work.tiles; tile += warps_in_grid()) {
    int64_t item = lam_find_start(work.first_tiles, LAM_WORD, work.job.count, tile);
    lam_span text = lam_signed_text(&work.job, item);
    text.data = in_device_memory(text.data);
    uint32_t tile_start = (uint32_t)(tile - work.first_tiles[item]) * TILE_BYTES;
    uint32_t tile_bytes = min((uint32_t)text.size - tile_start, (uint32_t)TILE_BYTES);
    uint32_t piece = (uint32_t)lam_divide_up(tile_bytes, WARP_SIZE * LAM_WORD) * LAM_WORD;
    uint32_t first = tile_start + (uint32_t)lane_index() * piece;
    uint32_t stop = min(first + piece, tile_start + tile_bytes);
    for (int bin = lane_index(); bin < LAM_BINS; bin += WARP_SIZE)
      bins[bin] = LAM_EMPTY_BIN;
    warp_sync();
    lam_shingle shingle;
    LAM_EACH_SHINGLE(&work.job.shingling, text, first, stop, shingle,
                     keep_lowest(bins, lam_shingle_bits(shingle)))
    warp_sync();
    for (int bin = lane_index(); bin < LAM_BINS; bin += WARP_SIZE)
      atomicMin(&work.bins[item * LAM_BINS + bin], bins[bin]);
  }
}

struct warp_bins {
  uint32_t values[LAM_BINS];
  uint32_t throws[LAM_BINS]; /* the first that hit each bin, counted from 1; 0 for a filled bin */
  uint8_t sources[LAM_BINS];
};

/* Returns how many are filled. */
LAM_DEVICE uint32_t load_bins(const uint32_t *from, warp_bins *bins) {
  uint32_t count = 0;
  for (int bin = lane_index(); bin < LAM_BINS; bin += WARP_SIZE) {
    bins->values[bin] = from[bin];
    bool is_filled = bins->values[bin] != LAM_EMPTY_BIN;
    uint32_t filled = warp_ballot(is_filled);
    bins->throws[bin] = is_filled ? 0 : UINT32_MAX;
    if (is_filled)
      bins->sources[count + lanes_before(filled)] = (uint8_t)bin;
    count += __popc(filled);
  }
  warp_sync();
  return count;
}

LAM_DEVICE void densify(warp_bins *bins, uint32_t sources) {
  for (uint32_t turn = lane_index(), filled = sources; filled < LAM_BINS; turn += WARP_SIZE) {
    uint32_t target = lam_throw_target(turn / sources, bins->sources[turn % sources]);
    filled += __popc(warp_ballot(atomicMin(&bins->throws[target], turn + 1) == UINT32_MAX));
  }
  warp_sync();
  for (int bin = lane_index(); bin < LAM_BINS; bin += WARP_SIZE) {
    if (bins->throws[bin])
      bins->values[bin] = bins->values[bins->sources[(bins->throws[bin] - 1) % sources]];
  }
  warp_sync();
}

LAM_KERNEL(STAGE_THREADS) hash_bands(signing work) {
  __shared__ warp_bins all_bins[STAGE_WARPS];
  warp_bins *bins = &all_bins[warp_in_block()];
  for (int64_t item = warp_in_grid(); item < work.job.count; item += warps_in_grid()) {
    densify(bins, load_bins(work.bins + item * LAM_BINS, bins));
    for (int32_t band = lane_index(); band < work.job.bands; band += WARP_SIZE)
      lam_fill_bucket(&work.job, item, bins->values, band);
    warp_sync();
  }
}

lam_status lam_cuda_sign(lam_ops *ops, const lam_sign_job *job, lam_error *error) {
  signing work = {*job, NULL, 0, NULL};
  LAM_TRY(LAM_TAKE(&ops->scratch, work.first_tiles, job->count + 1, error));
  LAM_TRY(LAM_TAKE(&ops->scratch, work.bins, job->count * LAM_BINS, error));
  lam_stream_fill(ops->stream, work.bins, UINT8_MAX,
                  job->count * LAM_BINS * (int64_t)sizeof *work.bins);
  lam_launch(ops->stream, count_tiles, grid_of_threads(job->count, STAGE_THREADS), work);
  LAM_TRY(ops->backend->scan(ops, work.first_tiles, job->count, &work.tiles, error));
  lam_launch(ops->stream, bin_shingles, grid_of_warps(work.tiles, STAGE_THREADS), work);
  lam_launch(ops->stream, hash_bands, grid_of_warps(job->count, STAGE_THREADS), work);
  return LAM_OK;
}
