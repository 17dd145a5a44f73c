/* Decompresses Snappy and LZ4: a warp for each small page, and for each tile of a large one. A job
 * too small to fill the GPU with warps gives each tile a block instead, which is done far sooner.
 *
 * Neither format promises that tiles are independent. libsnappy's are, and liblz4's are not. A tile
 * that finds a match reaching out of it gives up, and a block then decodes its page in order. */
#include "codec/copy_engine.h"
#include "codec/element_parser.h"
#include "codec/find_tiles.h"
#include "codec/formats.h"
#include "codec/lz4_format.h"
#include "codec/snappy_format.h"

enum {
  THREADS = 2 * WARP_SIZE,
  RESIDENT_TILE_THREADS = 1280,
  LONG_ELEMENT = 4096,
  ORDER_WARPS = 16,
  ORDER_THREADS = ORDER_WARPS * WARP_SIZE,
  ORDER_QUEUE = 4096,
  LARGEST_URGENT_WARP_PAGE = 8 << 10
};

struct tile_memory {
  copy_engine<1> engine;
  uint4 stage[WARP_SIZE];
  uint32_t queue[WARP_SIZE + ELEMENTS_IN_WINDOW];
};

/* Gives each of the first `count` lanes its element. A long one ends the batch, since it may well
 * end the tile. */
template <typename Format> LAM_DEVICE element next_elements(parser *self, int *count) {
  uint32_t start = self->position;
  while (self->queued < WARP_SIZE && self->position < self->input.size &&
         self->position - start < LONG_ELEMENT)
    parse_window<Format>(self);
  warp_sync();
  int lane = lane_index();
  *count = min(self->queued, (int)WARP_SIZE);
  self->queued -= *count;
  element mine = lane < *count ? Format::read(self->input, self->queue[lane]) : element{};
  if (lane < self->queued)
    self->queue[lane] = self->queue[WARP_SIZE + lane];
  return mine;
}

LAM_DEVICE sequence sequence_of(const element &found, uint32_t end) {
  uint32_t match_start = end - found.match_length;
  return sequence{end, match_start, found.literal_at - (match_start - found.literal_length),
                  found.offset};
}

/* Whether a match that produces some of the bytes from `start` to `end` needs earlier ones. */
LAM_DEVICE bool reaches_out(const sequence &copy, uint32_t start, uint32_t end) {
  return copy.match_start != copy.end && copy.end > start && copy.match_start < end &&
         (copy.match_start <= start || copy.offset - 1 >= copy.match_start - start);
}

/* Produces the output from `start` to `end`. False if the page is damaged, if these bytes depend on
 * earlier ones, or once `verdict` says that another tile's do. */
template <typename Format>
LAM_DEVICE bool decode_range(tile_memory *memory, const lam_codec_item &item, checkpoint from,
                             uint32_t start, uint32_t end, const volatile uint32_t *verdict) {
  parser self =
      start_parser(memory->stage, memory->queue, item.input, from.position, item.input_size);
  uint32_t produced = from.produced;
  while (self.queued > 0 || self.position < item.input_size) {
    int count;
    /* The first tile alone cannot find out for itself. */
    uint32_t news = verdict && start == 0 ? *verdict : PAGE_IN_TILES;
    element mine = next_elements<Format>(&self, &count);
    uint32_t length = mine.literal_length + mine.match_length;
    sequence copy = sequence_of(mine, produced + warp_prefix_sum(length));

    /* The sums can wrap, but not before the first lane that overruns the output. */
    bool is_bad = mine.next == NOWHERE || length > item.output_size - (copy.end - length);
    if (warp_ballot(is_bad || reaches_out(copy, start, end) || news != PAGE_IN_TILES))
      return false;

    copy_range range = {item.output, item.input, max(produced, start), 0};
    produced = from_last_lane(copy.end);
    range.end = min(produced, end);
    copy_sequences(&memory->engine, lane_index() < count ? copy : no_sequence(), range);
    if (produced >= end && end < item.output_size)
      return true;
  }
  return from.position != NOWHERE && produced == item.output_size;
}

/* The tiles of large pages come first, and then every page, of which the large are passed over. */
template <typename Format>
LAM_KERNEL_FITTING(THREADS, RESIDENT_TILE_THREADS)
decode_tiles(tile_job job) {
  __shared__ tile_memory memories[THREADS / WARP_SIZE];
  start_engine(&memories[warp_in_block()].engine);
  for (int64_t unit = job.first_for_warps + warp_in_grid(); unit < job.tiles.count + job.count;
       unit += warps_in_grid()) {
    bool is_tile = unit < job.tiles.count;
    lam_item_part part = {(uint32_t)(unit - job.tiles.count), 0, 0};
    if (is_tile)
      part = job.tiles.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    uint32_t *verdict = is_tile ? &job.verdicts[unit - part.index] : NULL;
    bool is_empty = item.input_size == 0 && item.output_size == 0;
    if (warp_ballot(is_tile ? *verdict != PAGE_IN_TILES
                            : item.output_size > job.largest_whole || is_empty))
      continue;
    checkpoint from =
        is_tile ? job.checkpoints[unit] : checkpoint{Format::first_element(item), 0, 0};
    uint32_t start = part.index * TILE_BYTES;
    uint32_t end = min(start + TILE_BYTES, item.output_size);
    if (decode_range<Format>(&memories[warp_in_block()], item, from, start, end, verdict) ||
        lane_index() > 0)
      continue;
    if (is_tile)
      *verdict = PAGE_IN_ORDER;
    else
      atomicMin(job.first_bad, part.item);
  }
}

struct order_memory {
  copy_engine<ORDER_WARPS> engine;
  team_totals<ORDER_WARPS> totals;
  uint4 stages[ORDER_WARPS][WARP_SIZE];
  uint32_t queue[ORDER_QUEUE];
};

static_assert(LONGEST_SEGMENT / 2 < ORDER_QUEUE, "any segment's elements must fit in the queue");

LAM_DEVICE uint32_t elements_before(const segment *chained, uint32_t index) {
  return index > 0 ? chained[index - 1].elements : 0;
}

/* The warps share out as many segments as fit, and list their elements. Returns how many fit. */
template <typename Format>
LAM_DEVICE uint32_t queue_segments(order_memory *memory, const uint8_t *input,
                                   const segment *chained, uint32_t first, uint32_t length) {
  uint32_t base = elements_before(chained, first);
  uint32_t index = first + threadIdx.x;
  bool fits = index < length && chained[index].elements - base <= ORDER_QUEUE;
  uint32_t count = team_prefix_sum(&memory->totals, fits).total;
  uint32_t warp = warp_in_block();
  uint32_t start = first + count * warp / ORDER_WARPS;
  uint32_t end = first + count * (warp + 1) / ORDER_WARPS;
  if (start < end) {
    uint32_t *queue = memory->queue + (elements_before(chained, start) - base);
    parser self = start_parser(memory->stages[warp], queue, input, chained[start].entry,
                               chained[end - 1].exit);
    while (self.position < self.input.size)
      parse_window<Format>(&self);
  }
  block_sync();
  return count;
}

/* A run of a page's chained segments, and the part of their output that is wanted. */
struct chain_range {
  const segment *chained;
  checkpoint from;
  uint32_t end_segment;
  uint32_t start;
  uint32_t end;
};

/* The chain has checked every length, which leaves the offsets. */
template <typename Format>
LAM_DEVICE bool decode_chain(order_memory *memory, const lam_codec_item &item,
                             const chain_range &wanted) {
  element_stream input = {item.input, item.input_size, false};
  uint32_t produced = wanted.from.produced;
  for (uint32_t first = wanted.from.segment; first < wanted.end_segment;) {
    uint32_t before = elements_before(wanted.chained, first);
    first += queue_segments<Format>(memory, item.input, wanted.chained, first, wanted.end_segment);
    uint32_t count = wanted.chained[first - 1].elements - before;
    for (uint32_t i = threadIdx.x; i - threadIdx.x < count; i += ORDER_THREADS) {
      element mine = i < count ? Format::read(input, memory->queue[i]) : element{};
      team_sum sum = team_prefix_sum(&memory->totals, mine.literal_length + mine.match_length);
      sequence copy = sequence_of(mine, produced + sum.mine);
      if (team_any(&memory->totals, reaches_out(copy, wanted.start, wanted.end)))
        return false;
      copy_sequences(&memory->engine, i < count ? copy : no_sequence(),
                     copy_range{item.output, item.input, max(produced, wanted.start),
                                min(produced + sum.total, wanted.end)});
      produced += sum.total;
    }
  }
  return true;
}

/* A block for each tile. Other blocks may change the verdict meanwhile, so the threads vote. */
template <typename Format>
LAM_KERNEL_FITTING(ORDER_THREADS, RESIDENT_THREADS)
decode_tiles_urgently(tile_job job) {
  __shared__ order_memory memory;
  start_engine(&memory.engine);
  for (int64_t tile = blockIdx.x; tile < job.tiles.count; tile += gridDim.x) {
    lam_item_part part = job.tiles.table[tile];
    int64_t page = tile - part.index;
    block_sync();
    if (team_any(&memory.totals, job.verdicts[page] != PAGE_IN_TILES))
      continue;
    lam_codec_item item = load_item(job.items, part.item);
    uint32_t start = part.index * TILE_BYTES, end = min(start + TILE_BYTES, item.output_size);
    uint32_t end_segment =
        end < item.output_size ? job.checkpoints[tile + 1].segment + 1 : job.chain_lengths[page];
    chain_range wanted = {job.segments + page * SEGMENTS_FOR_TILE, job.checkpoints[tile],
                          end_segment, start, end};
    if (!decode_chain<Format>(&memory, item, wanted) && threadIdx.x == 0)
      job.verdicts[page] = PAGE_IN_ORDER;
  }
}

template <typename Format>
LAM_KERNEL_FITTING(ORDER_THREADS, RESIDENT_THREADS)
decode_in_order(tile_job job) {
  __shared__ order_memory memory;
  start_engine(&memory.engine);
  for (int64_t tile = blockIdx.x; tile < job.tiles.count; tile += gridDim.x) {
    lam_item_part part = job.tiles.table[tile];
    if (part.index != 0 || job.verdicts[tile] == PAGE_IN_TILES)
      continue;
    lam_codec_item item = load_item(job.items, part.item);
    chain_range whole = {job.segments + tile * SEGMENTS_FOR_TILE, checkpoint{},
                         job.chain_lengths[tile], 0, item.output_size};
    bool is_valid =
        job.verdicts[tile] == PAGE_IN_ORDER && decode_chain<Format>(&memory, item, whole);
    if (!is_valid && threadIdx.x == 0)
      atomicMin(job.first_bad, part.item);
  }
}

template <typename Format>
static lam_status decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  tile_job work = {};
  work.items = job->items;
  work.count = job->count;
  work.first_bad = first_bad;
  work.largest_whole = job->is_urgent ? LARGEST_URGENT_WARP_PAGE : (int)TILE_BYTES;
  lam_part_rule rule = {true, work.largest_whole + 1, TILE_BYTES, NULL};
  LAM_TRY(lam_plan_parts(job, rule, &work.tiles, error));
  int64_t tiles = work.tiles.count;
  if (tiles > 0) {
    LAM_TRY(LAM_TAKE(job->scratch, work.segments, tiles * SEGMENTS_FOR_TILE, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.checkpoints, tiles, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.verdicts, tiles, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.chain_lengths, tiles, error));
  }
  work.first_for_warps = job->is_urgent ? tiles : 0;
  lam_launch(job->stream, guess_segments<Format>, lam_grid{tiles, 1, SEGMENTS_FOR_TILE}, work);
  lam_launch(job->stream, chain_segments<Format>, lam_grid{tiles, 1, WARP_SIZE}, work);
  lam_launch(job->stream, decode_tiles_urgently<Format>,
             lam_grid{work.first_for_warps, 1, ORDER_THREADS}, work);
  lam_launch(job->stream, decode_tiles<Format>,
             grid_of_warps(tiles - work.first_for_warps + job->count, THREADS), work);
  lam_launch(job->stream, decode_in_order<Format>, lam_grid{tiles, 1, ORDER_THREADS}, work);
  return LAM_OK;
}

lam_status lam_snappy_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  return decompress<snappy_format>(job, first_bad, error);
}

lam_status lam_lz4_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  return decompress<lz4_format>(job, first_bad, error);
}
