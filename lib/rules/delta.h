/* DELTA_BINARY_PACKED: what its headers mean, and the block shape that Lamella writes.
 *
 *   header:  block size, miniblocks in a block, count, first value
 *   block:   least delta, a width for each miniblock, the miniblocks' packed deltas above it */
#ifndef LAM_RULES_DELTA_H
#define LAM_RULES_DELTA_H

#include "rules/bits.h"

typedef struct lam_deltas {
  const uint8_t *next; /* after the last miniblock, the end of the encoding */
  const uint8_t *end;
  const uint8_t *widths;
  uint64_t first;
  uint64_t least; /* of the current block */
  uint32_t count;
  uint32_t left; /* deltas that no miniblock has yet covered */
  uint32_t miniblock_values;
  uint32_t miniblocks;
  uint32_t widths_left;
} lam_deltas;

typedef struct lam_miniblock {
  const uint8_t *packed;
  uint32_t count;
  int width;
} lam_miniblock;

/* Fails if the header is damaged or counts over `most` values. No bytes are no values. */
LAM_RULE bool lam_deltas_open(lam_deltas *deltas, const uint8_t *bytes, int64_t size,
                              uint32_t most) {
  uint64_t block = 0, miniblocks = 0, count = 0, first = 0;
  memset(deltas, 0, sizeof *deltas);
  deltas->next = bytes;
  deltas->end = bytes + size;
  if (size == 0)
    return true;
  if (!lam_read_varint(&deltas->next, deltas->end, &block) ||
      !lam_read_varint(&deltas->next, deltas->end, &miniblocks) ||
      !lam_read_varint(&deltas->next, deltas->end, &count) ||
      !lam_read_varint(&deltas->next, deltas->end, &first))
    return false;
  if (block == 0 || block > INT32_MAX || miniblocks == 0 || miniblocks > block ||
      block % (miniblocks * LAM_PACKED_GROUP) != 0 || count > most)
    return false;
  deltas->first = lam_unzigzag(first);
  deltas->count = (uint32_t)count;
  deltas->left = count ? (uint32_t)count - 1 : 0;
  deltas->miniblocks = (uint32_t)miniblocks;
  deltas->miniblock_values = (uint32_t)(block / miniblocks);
  return true;
}

/* Called while `left` is positive. The last miniblock may lack its padding. */
LAM_RULE bool lam_deltas_next(lam_deltas *deltas, lam_miniblock *miniblock) {
  if (deltas->widths_left == 0) {
    if (!lam_read_varint(&deltas->next, deltas->end, &deltas->least) ||
        deltas->end - deltas->next < (int64_t)deltas->miniblocks)
      return false;
    deltas->least = lam_unzigzag(deltas->least);
    deltas->widths = deltas->next;
    deltas->widths_left = deltas->miniblocks;
    deltas->next += deltas->miniblocks;
  }
  deltas->widths_left--;
  miniblock->width = *deltas->widths++;
  miniblock->packed = deltas->next;
  miniblock->count = (uint32_t)lam_min(deltas->left, deltas->miniblock_values);
  int64_t available = deltas->end - deltas->next;
  if (miniblock->width > 64 ||
      lam_bitmap_bytes((int64_t)miniblock->count * miniblock->width) > available)
    return false;
  deltas->left -= miniblock->count;
  deltas->next +=
      lam_min((int64_t)(deltas->miniblock_values / LAM_BYTE_BITS) * miniblock->width, available);
  return true;
}

enum {
  LAM_DELTA_MINIBLOCK = 32,
  LAM_DELTA_MINIBLOCKS = 4,
  LAM_DELTA_BLOCK = LAM_DELTA_MINIBLOCK * LAM_DELTA_MINIBLOCKS,
  LAM_DELTA_HEADER_BOUND = 18,
  LAM_DELTA_BLOCK_HEADER_BOUND = 14
};

/* `width` is the values' bytes. Their differences wrap at that width. */
LAM_RULE int64_t lam_delta(int64_t value, int64_t previous, int width) {
  return lam_sign_extend((uint64_t)value - (uint64_t)previous, width);
}

LAM_RULE int lam_delta_header_size(uint32_t count, int64_t first) {
  return lam_varint_size(LAM_DELTA_BLOCK) + lam_varint_size(LAM_DELTA_MINIBLOCKS) +
         lam_varint_size(count) + lam_varint_size(lam_zigzag(first));
}

LAM_RULE uint8_t *lam_write_delta_header(uint8_t *output, uint32_t count, int64_t first) {
  output = lam_write_varint(output, LAM_DELTA_BLOCK);
  output = lam_write_varint(output, LAM_DELTA_MINIBLOCKS);
  output = lam_write_varint(output, count);
  return lam_write_varint(output, lam_zigzag(first));
}

LAM_RULE int64_t lam_deltas_bound(int64_t count, int width) {
  return LAM_DELTA_HEADER_BOUND + lam_round_up(count, LAM_DELTA_MINIBLOCK) * width +
         lam_divide_up(count, LAM_DELTA_BLOCK) * LAM_DELTA_BLOCK_HEADER_BOUND;
}

#endif
