/* Finds where in a Snappy or LZ4 page each 64 KiB tile of the output comes from.
 *
 * The input is cut into segments, and a thread walks the elements of each without copying. It has
 * to guess where its first element is, but a walk that starts a little early soon falls into step
 * with the true elements. A warp then chains the page's segments together. It trusts only those
 * that begin exactly where the one before ended, and walks the others again, so a wrong guess
 * costs time and nothing else. */
#ifndef LAM_CODEC_FIND_TILES_H
#define LAM_CODEC_FIND_TILES_H

#include "codec/element.h"
#include "codec/parts.h"

enum {
  TILE_BYTES = 64 << 10,
  SEGMENTS_FOR_TILE = 2 * WARP_SIZE,
  SHORTEST_SEGMENT = 256,
  RUN_UP_BYTES = 128,
  LONGEST_GUESSED_ELEMENT = 1024,
  LONGEST_SEGMENT = 8000, /* at most 6 bytes of input make one of output */
  MENDING_ROUNDS = 2
};

/* The elements that start in one segment. */
struct __align__(16) segment {
  uint32_t entry; /* the first one, or NOWHERE */
  uint32_t exit;  /* the one after the last, or NOWHERE */
  uint32_t produced;
  uint32_t elements;
};

enum page_verdict : uint32_t { PAGE_IN_TILES, PAGE_IN_ORDER, PAGE_DAMAGED };

/* An element at or shortly before a tile's first byte. */
struct checkpoint {
  uint32_t position;
  uint32_t produced;
  uint32_t segment; /* of the chain, which starts with that element */
};

struct tile_job {
  const lam_codec_item *items;
  int64_t count;
  lam_parts tiles;         /* of the pages above `largest_whole` */
  segment *segments;       /* SEGMENTS_FOR_TILE for each tile */
  checkpoint *checkpoints; /* one for each tile */
  uint32_t *verdicts;      /* a page_verdict, at the page's first tile */
  uint32_t *chain_lengths; /* likewise */
  uint32_t *first_bad;
  uint32_t largest_whole;  /* a page up to this size goes to one warp, without tiles */
  int64_t first_for_warps; /* tiles before this one go to blocks */
};

LAM_DEVICE uint32_t count_tiles(const lam_codec_item &item) {
  return (item.output_size + TILE_BYTES - 1) / TILE_BYTES;
}

LAM_DEVICE uint32_t segment_bytes(const lam_codec_item &item) {
  return max(item.input_size / (count_tiles(item) * SEGMENTS_FOR_TILE) + 1,
             (uint32_t)SHORTEST_SEGMENT);
}

/* A page whose size hardly changed is a few long literals, and is quicker to walk than to guess. */
LAM_DEVICE bool is_worth_guessing(const lam_codec_item &item) {
  const uint32_t bytes_for_element = 8192;
  return item.input_size - item.output_size > item.output_size / bytes_for_element;
}

template <typename Format>
LAM_DEVICE segment walk_segment(const element_stream &input, uint32_t entry, uint32_t end) {
  segment walked = {entry, entry, 0, 0};
  while (walked.exit < end) {
    element found = Format::read(input, walked.exit);
    walked.produced += min(found.literal_length + found.match_length, (uint32_t)INT32_MAX);
    walked.exit = walked.produced <= INT32_MAX ? found.next : NOWHERE;
    walked.elements++;
  }
  bool has_given_up = input.is_guess && walked.exit == NOWHERE;
  return entry >= end || has_given_up ? segment{NOWHERE, NOWHERE, 0, 0} : walked;
}

/* An unusual element is taken as a sign of being out of step, and the walk slips by a byte. */
template <typename Format>
LAM_DEVICE uint32_t guess_entry(const element_stream &input, uint32_t start) {
  uint32_t position = start - RUN_UP_BYTES;
  element before = {};
  while (position < start) {
    element found = Format::read(input, position);
    bool is_usual =
        found.next - position <= LONGEST_GUESSED_ELEMENT && Format::is_usual(found, before);
    position = is_usual ? found.next : position + 1;
    before = is_usual ? found : element{};
  }
  return position;
}

/* Walks the segment again if `entry`, where the one before it left off, says that it was wrong. */
template <typename Format>
LAM_DEVICE bool mend_segment(const element_stream &input, uint32_t start, uint32_t size,
                             uint32_t entry, segment *mine) {
  uint32_t end = min(start + size, input.size);
  if (entry < start || entry >= end || entry == mine->entry)
    return false;
  *mine = walk_segment<Format>(input, entry, end);
  return true;
}

/* A block for each tile. */
template <typename Format> LAM_KERNEL(SEGMENTS_FOR_TILE) guess_segments(tile_job job) {
  for (int64_t tile = blockIdx.x; tile < job.tiles.count; tile += gridDim.x) {
    lam_item_part part = job.tiles.table[tile];
    lam_codec_item item = load_item(job.items, part.item);
    if (!is_worth_guessing(item))
      continue;
    element_stream input = {item.input, item.input_size, true};
    uint32_t size = segment_bytes(item);
    uint32_t start = (part.index * SEGMENTS_FOR_TILE + threadIdx.x) * size;
    segment mine = {NOWHERE, NOWHERE, 0, 0};
    if (start < input.size) {
      uint32_t entry = start ? guess_entry<Format>(input, start) : Format::first_element(item);
      mine = walk_segment<Format>(input, entry, min(start + size, input.size));
    }
    for (int round = 0; round < MENDING_ROUNDS; round++)
      mend_segment<Format>(input, start, size, from_lane_before(mine.exit, NOWHERE), &mine);
    job.segments[tile * SEGMENTS_FOR_TILE + threadIdx.x] = mine;
  }
}

struct chain {
  segment *segments;
  checkpoint *checkpoints;
  checkpoint here;
  uint32_t length;
  uint32_t elements;
};

/* Takes as many of the next 32 segments as follow on from the chain, which is at least one. They
 * move to the front of the page's list, with `elements` counted from the start of the page. */
template <typename Format> LAM_DEVICE bool extend_chain(const lam_codec_item &item, chain *self) {
  int lane = lane_index();
  uint32_t size = segment_bytes(item);
  uint32_t index = self->here.position / size + lane;
  bool exists = (uint64_t)index * size < item.input_size;
  bool is_kept = exists && is_worth_guessing(item);
  segment mine = is_kept ? self->segments[index] : segment{NOWHERE, NOWHERE, 0, 0};

  element_stream input = {item.input, item.input_size, lane > 0};
  uint32_t entry = from_lane_before(mine.exit, self->here.position);
  if (exists && mend_segment<Format>(input, index * size, size, entry, &mine) && is_kept)
    self->segments[index] = mine;
  warp_sync();
  entry = from_lane_before(mine.exit, self->here.position);
  int count = first_lane(warp_ballot(entry == NOWHERE || mine.entry != entry));

  uint64_t end = self->here.produced + warp_prefix_sum<uint64_t>(lane < count ? mine.produced : 0);
  uint64_t total = from_last_lane(end);
  if (total > item.output_size)
    return false;
  mine.elements = self->elements + warp_prefix_sum(lane < count ? mine.elements : 0);
  if (lane < count) {
    uint32_t start = (uint32_t)end - mine.produced;
    for (uint32_t tile = (start + TILE_BYTES - 1) / TILE_BYTES; tile * TILE_BYTES < end; tile++)
      self->checkpoints[tile] = checkpoint{mine.entry, start, self->length + lane};
    self->segments[self->length + lane] = mine;
  }
  self->here = checkpoint{warp_shuffle(mine.exit, count - 1), (uint32_t)total, 0};
  self->length += count;
  self->elements = from_last_lane(mine.elements);
  warp_sync();
  return true;
}

/* A warp for each page. */
template <typename Format> LAM_KERNEL(WARP_SIZE) chain_segments(tile_job job) {
  for (int64_t tile = blockIdx.x; tile < job.tiles.count; tile += gridDim.x) {
    lam_item_part part = job.tiles.table[tile];
    if (part.index != 0)
      continue;
    lam_codec_item item = load_item(job.items, part.item);
    chain self = {job.segments + tile * SEGMENTS_FOR_TILE, job.checkpoints + tile,
                  checkpoint{Format::first_element(item), 0, 0}, 0, 0};
    bool fits = segment_bytes(item) <= LONGEST_SEGMENT;
    while (fits && self.here.position < item.input_size)
      fits = extend_chain<Format>(item, &self);
    fits = self.here.position == item.input_size && self.here.produced == item.output_size;
    if (lane_index() == 0) {
      job.verdicts[tile] = fits ? PAGE_IN_TILES : PAGE_DAMAGED;
      job.chain_lengths[tile] = self.length;
    }
  }
}

#endif
