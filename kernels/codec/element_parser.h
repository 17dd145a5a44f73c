/* Finds where the elements of Snappy or LZ4 start, with a whole warp, 32 bytes at a time. It checks
 * nothing: whoever reads the elements does. */
#ifndef LAM_CODEC_ELEMENT_PARSER_H
#define LAM_CODEC_ELEMENT_PARSER_H

#include "codec/element.h"

enum {
  STAGE_BYTES = WARP_SIZE * VECTOR_BYTES,
  ELEMENTS_IN_WINDOW = WARP_SIZE / 2 /* an element has at least two bytes */
};

struct parser {
  uint4 *stage; /* shared memory, a vector for each lane: the input around `position` */
  uint32_t *queue;
  element_stream input;
  uint32_t position;
  uint32_t stage_start; /* wraps below 0 when the input is not aligned */
  int queued;           /* the positions of the elements found so far */
};

LAM_DEVICE parser start_parser(uint4 *stage, uint32_t *queue, const uint8_t *bytes, uint32_t start,
                               uint32_t end) {
  return parser{stage, queue, {bytes, end, false}, start, start - STAGE_BYTES, 0};
}

LAM_DEVICE void fill_stage(parser *self) {
  const uint8_t *here = self->input.bytes + self->position;
  uint32_t skip = misalignment(here, VECTOR_BYTES);
  uint32_t remaining = self->input.size - self->position + skip;
  uint32_t mine = lane_index() * VECTOR_BYTES;
  self->stage_start = self->position - skip;
  warp_sync();
  if (mine < remaining)
    self->stage[lane_index()] = *(const uint4 *)(here - skip + mine);
  if (mine + STAGE_BYTES < remaining)
    prefetch(here - skip + mine + STAGE_BYTES);
  warp_sync();
}

/* Each lane reads its byte of a 32-byte window as if an element began there. Pointer doubling then
 * takes lane n to the nth true element. One that leaves the window points at itself. */
template <typename Format> LAM_DEVICE void parse_window(parser *self) {
  int lane = lane_index();
  if (self->position - self->stage_start > STAGE_BYTES - WARP_SIZE - QUICK_BYTES)
    fill_stage(self);
  const uint8_t *window = (const uint8_t *)self->stage + (self->position - self->stage_start);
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
    self->queue[self->queued + lane] = self->position + mine;
  self->queued += count;
  self->position += last;
  size = warp_shuffle(size, last);
  self->position = size ? self->position + size : Format::read(self->input, self->position).next;
}

#endif
