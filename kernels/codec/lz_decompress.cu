/* Decompresses Snappy and LZ4: a warp for each small page, and for each tile of a large one.
 *
 * Neither format promises that tiles are independent. libsnappy's are, and liblz4's are not. A tile
 * that finds a match reaching out of it gives up, and a block then decodes its page in order. */
#include "codec/copy_engine.h"
#include "codec/find_tiles.h"
#include "codec/formats.h"
#include "codec/lz4_format.h"
#include "codec/snappy_format.h"

enum {
  THREADS = 2 * WARP_SIZE,
  STAGE_BYTES = WARP_SIZE * VECTOR_BYTES,
  ELEMENTS_IN_WINDOW = WARP_SIZE / 2, /* an element has at least two bytes */
  LONG_ELEMENT = 4096,
  ORDER_WARPS = 16,
  ORDER_THREADS = ORDER_WARPS * WARP_SIZE,
  ORDER_QUEUE = 4096
};

struct tile_memory {
  copy_engine<1> engine;
  uint4 stage[WARP_SIZE]; /* the input around the parser */
  uint32_t queue[WARP_SIZE + ELEMENTS_IN_WINDOW];
};

struct parser {
  element_stream input;
  uint32_t position;
  uint32_t stage_start; /* wraps below 0 when the input is not aligned */
  int queued;           /* elements that are found and not yet copied */
};

LAM_DEVICE void fill_stage(tile_memory *memory, parser *self) {
  const uint8_t *here = self->input.bytes + self->position;
  uint32_t skip = misalignment(here, VECTOR_BYTES);
  uint32_t remaining = self->input.size - self->position + skip;
  uint32_t mine = lane_index() * VECTOR_BYTES;
  self->stage_start = self->position - skip;
  warp_sync();
  if (mine < remaining)
    memory->stage[lane_index()] = *(const uint4 *)(here - skip + mine);
  if (mine + STAGE_BYTES < remaining)
    prefetch(here - skip + mine + STAGE_BYTES);
  warp_sync();
}

/* Each lane reads its byte of a 32-byte window as if an element began there. Pointer doubling then
 * takes lane n to the nth true element. One that leaves the window points at itself. */
template <typename Format> LAM_DEVICE void parse_window(tile_memory *memory, parser *self) {
  int lane = lane_index();
  if (self->position - self->stage_start > STAGE_BYTES - WARP_SIZE - QUICK_BYTES)
    fill_stage(memory, self);
  const uint8_t *window = (const uint8_t *)memory->stage + (self->position - self->stage_start);
  uint32_t size = Format::quick_size(window + lane);
  uint32_t limit = min(self->input.size - self->position, (uint32_t)WARP_SIZE);
  int jump = lane + size < limit ? lane + (int)size : lane;
  int mine = 0;
  LAM_UNROLL
  for (int stride = 1; stride < ELEMENTS_IN_WINDOW; stride *= 2) {
    int further = warp_shuffle(jump, mine);
    mine = lane & stride ? further : mine;
    if (2 * stride < ELEMENTS_IN_WINDOW)
      jump = warp_shuffle(jump, jump);
  }
  int last = warp_shuffle(mine, ELEMENTS_IN_WINDOW - 1);
  int count = first_lane(warp_ballot(mine == last)) + 1;
  if (lane < count)
    memory->queue[self->queued + lane] = self->position + mine;
  self->queued += count;
  self->position += last;
  size = warp_shuffle(size, last);
  self->position = size ? self->position + size : Format::read(self->input, self->position).next;
}

/* Gives each of the first `count` lanes its element. A long one ends the batch, since it may well
 * end the tile. */
template <typename Format>
LAM_DEVICE element next_elements(tile_memory *memory, parser *self, int *count) {
  uint32_t start = self->position;
  while (self->queued < WARP_SIZE && self->position < self->input.size &&
         self->position - start < LONG_ELEMENT)
    parse_window<Format>(memory, self);
  warp_sync();
  int lane = lane_index();
  *count = min(self->queued, (int)WARP_SIZE);
  self->queued -= *count;
  element mine = lane < *count ? Format::read(self->input, memory->queue[lane]) : element{};
  if (lane < self->queued)
    memory->queue[lane] = memory->queue[WARP_SIZE + lane];
  return mine;
}

LAM_DEVICE sequence sequence_of(const element &found, uint32_t end) {
  uint32_t match_start = end - found.match_length;
  return sequence{end, match_start, found.literal_at - (match_start - found.literal_length),
                  found.offset};
}

/* Produces the output from `start` to `end`. False if the page is damaged, or if these bytes depend
 * on earlier ones. */
template <typename Format>
LAM_DEVICE bool decode_range(tile_memory *memory, const lam_codec_item &item, checkpoint from,
                             uint32_t start, uint32_t end) {
  parser self = {
      {item.input, item.input_size, false}, from.position, from.position - STAGE_BYTES, 0};
  uint32_t produced = from.produced;
  while (self.queued > 0 || self.position < item.input_size) {
    int count;
    element mine = next_elements<Format>(memory, &self, &count);
    uint32_t length = mine.literal_length + mine.match_length;
    sequence copy = sequence_of(mine, produced + warp_prefix_sum(length));

    /* The sums can wrap, but not before the first lane that overruns the output. */
    bool is_bad = mine.next == NOWHERE || length > item.output_size - (copy.end - length);
    if (mine.match_length > 0 && copy.end > start && copy.match_start < end)
      is_bad |= copy.match_start <= start || mine.offset - 1 >= copy.match_start - start;
    if (warp_ballot(is_bad))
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
template <typename Format> LAM_KERNEL_FITTING(THREADS, X_DEC) decode_tiles(tile_job job) {
  __shared__ tile_memory memories[THREADS / WARP_SIZE];
  start_engine(&memories[warp_in_block()].engine);
  for (int64_t unit = warp_in_grid(); unit < job.tiles.count + job.count; unit += warps_in_grid()) {
    bool is_tile = unit < job.tiles.count;
    lam_part part = {(uint32_t)(unit - job.tiles.count), 0, 0};
    if (is_tile)
      part = job.tiles.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    uint32_t *verdict = is_tile ? &job.verdicts[unit - part.index] : NULL;
    bool is_empty = item.input_size == 0 && item.output_size == 0;
    if (warp_ballot(is_tile ? *verdict != PAGE_IN_TILES
                            : item.output_size > TILE_BYTES || is_empty))
      continue;
    checkpoint from = is_tile ? job.checkpoints[unit] : checkpoint{Format::first_element(item), 0};
    uint32_t start = part.index * TILE_BYTES;
    uint32_t end = min(start + TILE_BYTES, item.output_size);
    if (decode_range<Format>(&memories[warp_in_block()], item, from, start, end) ||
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
  uint32_t queue[ORDER_QUEUE];
};

static_assert(LONGEST_SEGMENT / 2 < ORDER_QUEUE, "any segment's elements must fit in the queue");

/* A thread for each of as many segments as fit lists their elements. Returns how many did. */
template <typename Format>
LAM_DEVICE uint32_t queue_segments(order_memory *memory, const element_stream &input,
                                   const segment *chained, uint32_t first, uint32_t length) {
  uint32_t index = first + threadIdx.x;
  uint32_t base = first > 0 ? chained[first - 1].elements : 0;
  bool fits = index < length && chained[index].elements - base <= ORDER_QUEUE;
  if (fits) {
    uint32_t position = chained[index].entry;
    uint32_t end = chained[index].elements - base;
    for (uint32_t i = index > 0 ? chained[index - 1].elements - base : 0; i < end; i++) {
      memory->queue[i] = position;
      position = Format::read(input, position).next;
    }
  }
  return team_prefix_sum(&memory->totals, fits).total;
}

/* The chain has checked every length, which leaves the offsets. */
template <typename Format>
LAM_DEVICE bool decode_chain(order_memory *memory, const lam_codec_item &item,
                             const segment *chained, uint32_t length) {
  element_stream input = {item.input, item.input_size, false};
  uint32_t produced = 0;
  uint32_t elements = 0;
  for (uint32_t first = 0; first < length;) {
    first += queue_segments<Format>(memory, input, chained, first, length);
    uint32_t count = chained[first - 1].elements - elements;
    elements += count;
    block_sync();
    for (uint32_t i = threadIdx.x; i - threadIdx.x < count; i += ORDER_THREADS) {
      element mine = i < count ? Format::read(input, memory->queue[i]) : element{};
      team_sum sum = team_prefix_sum(&memory->totals, mine.literal_length + mine.match_length);
      sequence copy = sequence_of(mine, produced + sum.mine);
      if (team_any(&memory->totals, mine.match_length > 0 && mine.offset - 1 >= copy.match_start))
        return false;
      copy_sequences(&memory->engine, i < count ? copy : no_sequence(),
                     copy_range{item.output, item.input, produced, produced + sum.total});
      produced += sum.total;
    }
  }
  return true;
}

template <typename Format> LAM_KERNEL_FITTING(ORDER_THREADS, 1024) decode_in_order(tile_job job) {
  __shared__ order_memory memory;
  start_engine(&memory.engine);
  for (int64_t tile = blockIdx.x; tile < job.tiles.count; tile += gridDim.x) {
    lam_part part = job.tiles.table[tile];
    if (part.index != 0 || job.verdicts[tile] == PAGE_IN_TILES)
      continue;
    bool is_valid =
        job.verdicts[tile] == PAGE_IN_ORDER &&
        decode_chain<Format>(&memory, load_item(job.items, part.item),
                             job.segments + tile * SEGMENTS_FOR_TILE, job.chain_lengths[tile]);
    if (!is_valid && threadIdx.x == 0)
      atomicMin(job.first_bad, part.item);
  }
}

template <typename Format>
static lam_status decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  tile_job work = {job->items, job->count, {}, NULL, NULL, NULL, NULL, first_bad};
  lam_part_rule rule = {true, TILE_BYTES + 1, TILE_BYTES, NULL};
  LAM_TRY(lam_plan_parts(job, rule, &work.tiles, error));
  int64_t tiles = work.tiles.count;
  if (tiles > 0) {
    LAM_TRY(LAM_TAKE(job->scratch, work.segments, tiles * SEGMENTS_FOR_TILE, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.checkpoints, tiles, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.verdicts, tiles, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.chain_lengths, tiles, error));
  }
  lam_launch(job->stream, guess_segments<Format>, lam_grid{tiles, 1, SEGMENTS_FOR_TILE}, work);
  lam_launch(job->stream, chain_segments<Format>, lam_grid{tiles, 1, WARP_SIZE}, work);
  lam_launch(job->stream, decode_tiles<Format>, grid_of_warps(tiles + job->count, THREADS), work);
  lam_launch(job->stream, decode_in_order<Format>, lam_grid{tiles, 1, ORDER_THREADS}, work);
  return LAM_OK;
}

lam_status lam_snappy_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  return decompress<snappy_format>(job, first_bad, error);
}

lam_status lam_lz4_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  return decompress<lz4_format>(job, first_bad, error);
}
