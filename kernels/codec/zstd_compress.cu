/* Compresses zstd: a frame for each page, and a warp for each block of 64 KiB.
 *
 * The warp gathers its piece's literals and sequences in scratch, and codes them into the page's
 * output, where the block would be if all were raw. The first block is then in its place. The
 * others go back to scratch, and a second kernel closes them up. */
#include "codec/formats.h"
#include "codec/match_finder.h"
#include "codec/parts.h"
#include "codec/zstd_write_literals.h"
#include "codec/zstd_write_sequences.h"

enum {
  SHORTEST_MATCH = 5,
  HASH_BITS = 13,
  HISTORY_BYTES = 24 << 10,
  RESIDENT_FINDER_THREADS = 12 * WARP_SIZE,
  LONGEST_FRAME_HEADER = 10,
  JOIN_THREADS = 256
};

struct block_job {
  lam_codec_item *items;
  lam_parts pieces;
  uint32_t *headers; /* of each piece's block */
};

union block_memory {
  match_finder<HASH_BITS> finder;
  struct {
    uint32_t pending[PENDING_WORDS];
    union {
      literal_coder literals;
      sequence_coder sequences;
    };
  } coding;
};

/* Literals fill the piece's scratch from its start, and sequences from its end. */
struct gatherer {
  uint8_t *literals;
  found_sequence *sequences_end;
  uint32_t literal_count;
  uint32_t sequence_count;
  uint32_t last_offset;
};

LAM_RULE int64_t gathered_bytes(int64_t size) {
  int64_t growth = lam_max((int64_t)sizeof(found_sequence) - SHORTEST_MATCH, 0);
  return lam_round_up(size + size / SHORTEST_MATCH * growth + 1, sizeof(found_sequence));
}

static int64_t scratch_bytes(int64_t size) {
  return gathered_bytes(size);
}

/* Only the latest offset is ever repeated, since that needs nothing from the blocks before. */
LAM_DEVICE void spell_matches(gatherer *sink, const piece &input, match mine) {
  uint32_t literal_length = mine.start - mine.literal_start;
  uint32_t end = sink->literal_count + warp_prefix_sum(literal_length);
  bool repeats =
      from_lane_before(mine.offset, sink->last_offset) == mine.offset && literal_length > 0;
  if (mine.length > 0)
    *(sink->sequences_end - 1 - sink->sequence_count - lane_index()) =
        found_sequence{(uint16_t)literal_length, (uint16_t)(repeats ? 0 : mine.offset),
                       (uint16_t)(mine.length - SHORTEST_ZSTD_MATCH)};
  copy_literals(sink->literals, end - literal_length, input.bytes, mine.literal_start,
                literal_length);
  sink->literal_count = from_last_lane(end);
  sink->sequence_count += __popc(warp_ballot(mine.length > 0));
  sink->last_offset = from_last_lane(mine.offset);
}

/* The content size has 1, 2 or 4 bytes. With 4, the header also says that the window is a piece. */
LAM_DEVICE uint32_t size_width(uint32_t size) {
  return size <= UINT8_MAX ? 1 : size <= PIECE_BYTES ? 2 : WORD_BYTES;
}

LAM_DEVICE uint32_t frame_header_bytes(uint32_t size) {
  return WORD_BYTES + 1 + (size > PIECE_BYTES) + size_width(size);
}

LAM_DEVICE void write_frame_header(uint8_t *to, uint32_t size) {
  uint32_t width = size_width(size);
  store_bytes(to, FRAME_MAGIC, WORD_BYTES);
  to += WORD_BYTES;
  *to++ =
      (uint8_t)(floor_log2(width) << SIZE_WIDTH_SHIFT | (size > PIECE_BYTES ? 0 : SINGLE_SEGMENT));
  if (size > PIECE_BYTES)
    *to++ = (uint8_t)((floor_log2(PIECE_BYTES) - SMALLEST_WINDOW_LOG) << WINDOW_LOG_SHIFT);
  store_bytes(to, width == 2 ? size - TWO_BYTE_SIZE_BIAS : size, width);
}

/* Returns the size of the block's content. If that is not below the piece's, it is not usable. */
LAM_DEVICE uint32_t compress_block(block_memory *memory, const piece &input, uint8_t *scratch,
                                   uint8_t *output) {
  gatherer found = {scratch, (found_sequence *)(scratch + gathered_bytes(input.size)), 0, 0, 0};
  uint32_t covered = find_matches<SHORTEST_MATCH, true>(&memory->finder, input, &found);
  if (covered > 0)
    group_copy(scratch + found.literal_count, input.bytes + covered, input.size - covered,
               lane_index(), WARP_SIZE);

  bit_writer writer = {memory->coding.pending, output, input.size, 0, 0};
  restart_at(&writer, 0);
  write_literals(&writer, &memory->coding.literals,
                 in_device_memory(covered > 0 ? scratch : input.bytes),
                 found.literal_count + input.size - covered);
  warp_sync();
  write_sequences(&writer, &memory->coding.sequences, found.sequences_end - found.sequence_count,
                  found.sequence_count);
  warp_sync();
  return writer.size;
}

LAM_KERNEL_FITTING(WARP_SIZE, RESIDENT_FINDER_THREADS) compress_blocks(block_job job) {
  __shared__ block_memory memory;
  for (int64_t unit = blockIdx.x; unit < job.pieces.count; unit += gridDim.x) {
    lam_item_part part = job.pieces.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    uint32_t pieces = count_pieces(item.input_size);
    if (part.index >= pieces)
      continue;
    piece input = piece_of(item, part.index, SHORTEST_MATCH, 0, 0);
    input.history = part.index ? HISTORY_BYTES : 0;
    uint8_t *scratch = job.pieces.scratch + part.scratch;
    uint32_t start = frame_header_bytes(item.input_size) + BLOCK_HEADER_BYTES;
    uint8_t *content = item.output + start + part.index * (BLOCK_HEADER_BYTES + PIECE_BYTES);
    uint32_t size = min(compress_block(&memory, input, scratch, content), input.size);
    bool is_raw = size == input.size;
    if (is_raw == (part.index == 0))
      group_copy(is_raw ? content : scratch, is_raw ? input.bytes : content, size, lane_index(),
                 WARP_SIZE);
    if (lane_index() > 0)
      continue;
    uint32_t header = size << BLOCK_SIZE_SHIFT | (is_raw ? RAW_BLOCK : COMPRESSED_BLOCK) * 2 |
                      (part.index + 1 == pieces);
    job.headers[unit] = header;
    if (part.index == 0) {
      write_frame_header(item.output, item.input_size);
      store_bytes(content - BLOCK_HEADER_BYTES, header, BLOCK_HEADER_BYTES);
      job.items[part.item].output_size = start + size;
    }
  }
}

LAM_KERNEL(JOIN_THREADS) join_blocks(block_job job) {
  for (int64_t unit = blockIdx.x; unit < job.pieces.count; unit += gridDim.x) {
    lam_item_part part = job.pieces.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    if (part.index == 0 || part.index >= count_pieces(item.input_size))
      continue;
    uint32_t earlier = 0;
    for (uint32_t i = lane_index(); i < part.index; i += WARP_SIZE)
      earlier += BLOCK_HEADER_BYTES + (job.headers[unit - 1 - i] >> BLOCK_SIZE_SHIFT);
    uint32_t start = frame_header_bytes(item.input_size) + warp_sum(earlier) + BLOCK_HEADER_BYTES;
    uint32_t header = job.headers[unit];
    uint32_t size = header >> BLOCK_SIZE_SHIFT;
    const uint8_t *content = header / 2 % KINDS == RAW_BLOCK ? item.input + part.index * PIECE_BYTES
                                                             : job.pieces.scratch + part.scratch;
    group_copy(item.output + start, content, size, (int)threadIdx.x, JOIN_THREADS);
    if (threadIdx.x == 0)
      store_bytes(item.output + start - BLOCK_HEADER_BYTES, header, BLOCK_HEADER_BYTES);
    if (threadIdx.x == 0 && header % 2 == 1)
      job.items[part.item].output_size = start + size;
  }
}

int64_t lam_zstd_compress_bound(int64_t size) {
  return LONGEST_FRAME_HEADER + (size / PIECE_BYTES + 1) * BLOCK_HEADER_BYTES + size;
}

lam_status lam_zstd_compress(const lam_codec_job *job, lam_error *error) {
  if (job->count == 0)
    return LAM_OK;
  block_job work = {job->items, {}, NULL};
  LAM_TRY(lam_plan_parts(job, lam_part_rule{false, 0, PIECE_BYTES, scratch_bytes}, &work.pieces,
                         error));
  int64_t pieces = work.pieces.count;
  LAM_TRY(LAM_TAKE(job->scratch, work.headers, pieces, error));
  lam_launch(job->stream, compress_blocks, lam_grid{pieces, 1, WARP_SIZE}, work);
  if (pieces > job->count)
    lam_launch(job->stream, join_blocks, lam_grid{pieces, 1, JOIN_THREADS}, work);
  return LAM_OK;
}
