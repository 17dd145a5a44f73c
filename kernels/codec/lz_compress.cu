/* Compresses Snappy and LZ4: a warp for each piece of 64 KiB.
 *
 * A page of one piece is written in place. In a larger page, a run of literal bytes can span
 * pieces, and LZ4 has no way to cut it. So each piece writes to scratch only its body, from its
 * first match to its last. One thread then lays the page out, and the pieces are moved there. */
#include "codec/formats.h"
#include "codec/lz4_format.h"
#include "codec/match_finder.h"
#include "codec/parts.h"
#include "codec/snappy_format.h"

enum {
  SHORTEST_MATCH = 4,
  HASH_BITS = 12,
  RESIDENT_FINDER_THREADS = 24 * WARP_SIZE,
  LAYOUT_THREADS = 64,
  JOIN_THREADS = 256
};

/* Without a match, the whole piece is its head. */
struct piece_body {
  uint32_t start; /* in the piece; what is before is its head */
  uint32_t end;   /* what is after is its tail */
  uint32_t first_match_length;
  uint32_t size; /* when spelled */
};

/* Places in the page's output. The body follows the head. */
struct piece_place {
  uint32_t head;
  uint32_t tail;
};

struct piece_job {
  lam_codec_item *items;
  int64_t count;
  lam_parts pieces;
  piece_body *bodies;
  piece_place *places;
};

template <typename Format> struct element_writer {
  uint8_t *output;
  bool omits_head;
  piece_body body;
};

template <typename Format>
LAM_DEVICE void spell_matches(element_writer<Format> *writer, const piece &input, match mine) {
  bool is_head = false;
  if (writer->omits_head) {
    writer->omits_head = false;
    writer->body.start = warp_shuffle(mine.start, 0);
    writer->body.first_match_length = warp_shuffle(mine.length, 0);
    is_head = lane_index() == 0;
  }
  bool has_literal = mine.length > 0 && !is_head;
  uint32_t literal_length = has_literal ? mine.start - mine.literal_start : 0;
  uint32_t header_size = has_literal ? Format::literal_header_size(literal_length) : 0;
  uint32_t match_size = mine.length > 0 ? Format::match_size(mine.length, mine.offset) : 0;
  uint32_t end = writer->body.size + warp_prefix_sum(header_size + literal_length + match_size);
  uint32_t literal_at = end - match_size - literal_length;
  writer->body.size = from_last_lane(end);

  if (has_literal)
    Format::write_literal_header(writer->output + literal_at - header_size, literal_length,
                                 mine.length);
  if (mine.length > 0)
    Format::write_match(writer->output + end - match_size, mine.length, mine.offset);
  copy_literals(writer->output, literal_at, input.bytes, mine.literal_start, literal_length);
}

template <typename Format>
LAM_DEVICE uint32_t finish_page(uint8_t *output, const piece &input, piece_body body) {
  uint32_t length = input.size - body.end;
  uint32_t at = body.size + Format::literal_header_size(length);
  if (lane_index() == 0)
    Format::write_literal_header(output + body.size, length, 0);
  group_copy(output + at, input.bytes + body.end, length, lane_index(), WARP_SIZE);
  return at + length;
}

/* The pieces of large pages come first, and then every page, of which the large are passed over. */
template <typename Format>
LAM_KERNEL_FITTING(WARP_SIZE, RESIDENT_FINDER_THREADS)
compress_pieces(piece_job job) {
  __shared__ match_finder<HASH_BITS> finder;
  for (int64_t unit = blockIdx.x; unit < job.pieces.count + job.count; unit += gridDim.x) {
    bool is_piece = unit < job.pieces.count;
    lam_item_part part = {(uint32_t)(unit - job.pieces.count), 0, 0};
    if (is_piece)
      part = job.pieces.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    if (is_piece != (item.input_size > PIECE_BYTES) || part.index >= count_pieces(item.input_size))
      continue;
    piece input = piece_of(item, part.index, SHORTEST_MATCH, Format::LAST_MATCH_STARTS,
                           Format::LAST_MATCH_ENDS);
    element_writer<Format> writer = {
        in_device_memory(is_piece ? job.pieces.scratch + part.scratch : item.output),
        is_piece,
        {input.size, 0, 0, 0}};
    if (!is_piece && lane_index() == 0)
      writer.body.size = Format::write_preamble(item.output, input.size);
    writer.body.size = warp_shuffle(writer.body.size, 0);
    writer.body.end = find_matches<SHORTEST_MATCH, false>(&finder, input, &writer);

    uint32_t size = is_piece ? 0 : finish_page<Format>(item.output, input, writer.body);
    if (is_piece && writer.body.size == 0)
      writer.body.end = input.size;
    if (lane_index() == 0 && is_piece)
      job.bodies[unit] = writer.body;
    else if (lane_index() == 0)
      job.items[part.item].output_size = size;
  }
}

/* Writes the header of each literal run that lies between bodies, and returns the page's size. */
template <typename Format>
LAM_DEVICE uint32_t lay_out_page(const lam_codec_item &item, const piece_body *bodies,
                                 piece_place *places) {
  uint32_t count = count_pieces(item.input_size);
  uint32_t size = Format::write_preamble(item.output, item.input_size);
  uint32_t run_start = 0;
  uint32_t placed = 0;
  for (uint32_t i = 0; i <= count; i++) {
    piece_body body = i < count ? bodies[i] : piece_body{};
    if (i < count && body.size == 0)
      continue;
    uint32_t run_end = i < count ? i * PIECE_BYTES + body.start : item.input_size;
    Format::write_literal_header(item.output + size, run_end - run_start, body.first_match_length);
    size += Format::literal_header_size(run_end - run_start);
    if (placed > 0)
      places[placed - 1].tail = size;
    for (; placed <= i && placed < count; placed++)
      places[placed] = piece_place{size + placed * PIECE_BYTES - run_start, 0};
    size += run_end - run_start + body.size;
    run_start = i * PIECE_BYTES + body.end;
  }
  return size;
}

template <typename Format> LAM_KERNEL(LAYOUT_THREADS) lay_out_pages(piece_job job) {
  for (int64_t unit = thread_in_grid(); unit < job.pieces.count; unit += threads_in_grid()) {
    lam_item_part part = job.pieces.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    if (part.index == 0 && item.input_size > PIECE_BYTES)
      job.items[part.item].output_size =
          lay_out_page<Format>(item, job.bodies + unit, job.places + unit);
  }
}

LAM_KERNEL(JOIN_THREADS) join_pieces(piece_job job) {
  for (int64_t unit = blockIdx.x; unit < job.pieces.count; unit += gridDim.x) {
    lam_item_part part = job.pieces.table[unit];
    lam_codec_item item = load_item(job.items, part.item);
    if (item.input_size <= PIECE_BYTES || part.index >= count_pieces(item.input_size))
      continue;
    piece input = piece_of(item, part.index, 0, 0, 0);
    piece_body body = job.bodies[unit];
    piece_place place = job.places[unit];
    int rank = (int)threadIdx.x;
    group_copy(item.output + place.head, input.bytes, body.start, rank, JOIN_THREADS);
    group_copy(item.output + place.head + body.start, job.pieces.scratch + part.scratch, body.size,
               rank, JOIN_THREADS);
    group_copy(item.output + place.tail, input.bytes + body.end, input.size - body.end, rank,
               JOIN_THREADS);
  }
}

/* The worst is Snappy's: 61 literal bytes and a match of 4, which take 66. */
int64_t lam_lz_compress_bound(int64_t size) {
  return size + size / 64 + 16;
}

template <typename Format> static lam_status compress(const lam_codec_job *job, lam_error *error) {
  piece_job work = {job->items, job->count, {}, NULL, NULL};
  lam_part_rule rule = {false, PIECE_BYTES + 1, PIECE_BYTES, lam_lz_compress_bound};
  LAM_TRY(lam_plan_parts(job, rule, &work.pieces, error));
  int64_t pieces = work.pieces.count;
  if (pieces > 0) {
    LAM_TRY(LAM_TAKE(job->scratch, work.bodies, pieces, error));
    LAM_TRY(LAM_TAKE(job->scratch, work.places, pieces, error));
  }
  lam_stream *stream = job->stream;
  lam_launch(stream, compress_pieces<Format>, lam_grid{pieces + job->count, 1, WARP_SIZE}, work);
  lam_launch(stream, lay_out_pages<Format>, grid_of_threads(pieces, LAYOUT_THREADS), work);
  lam_launch(stream, join_pieces, lam_grid{pieces, 1, JOIN_THREADS}, work);
  return LAM_OK;
}

lam_status lam_snappy_compress(const lam_codec_job *job, lam_error *error) {
  return compress<snappy_format>(job, error);
}

lam_status lam_lz4_compress(const lam_codec_job *job, lam_error *error) {
  return compress<lz4_format>(job, error);
}
