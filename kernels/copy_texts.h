/* A warp copies 32 byte strings, one from each lane, to consecutive places. */
#ifndef LAM_COPY_TEXTS_H
#define LAM_COPY_TEXTS_H

#include "rules/page.h"
#include "runtime/warp.h"

enum { STAGE_BYTES = 2048, DIRECT_BYTES = 4 * WARP_SIZE, LONGEST_STAGED = 256 };

/* Shared memory for one warp. */
struct text_stage {
  uint4 vectors[STAGE_BYTES / VECTOR_BYTES + 2];
};

/* Reads only aligned words that hold a wanted byte. */
LAM_DEVICE void lane_copy(uint8_t *to, const uint8_t *from, int size) {
  int lead = (int)((uintptr_t)from % sizeof(uint32_t));
  const uint32_t *words = in_device_memory((const uint32_t *)(from - lead));
  for (int at = -lead; at < size; at += sizeof(uint32_t)) {
    uint32_t word = *words++;
    LAM_UNROLL
    for (int i = 0; i < (int)sizeof word; i++) {
      if ((uint32_t)(at + i) < (uint32_t)size)
        to[at + i] = (uint8_t)(word >> (i * LAM_BYTE_BITS));
    }
  }
}

LAM_DEVICE void lane_write_length(uint8_t *to, uint32_t size, int bytes) {
  for (int i = 0; i < bytes; i++)
    to[i] = (uint8_t)(size >> (i * LAM_BYTE_BITS));
}

/* This lane's string goes to `output + start`, after its size in `length_bytes` bytes, and the
 * warp's take `total` bytes. Short strings meet in shared memory, so that the stores are whole
 * vectors. */
LAM_DEVICE void warp_copy_texts(uint8_t *output, int64_t start, int64_t total, const uint8_t *text,
                                uint32_t size, int length_bytes, text_stage *stage) {
  if (total <= DIRECT_BYTES) {
    lane_write_length(output + start, size, length_bytes);
    if (size)
      lane_copy(output + start + length_bytes, text, (int)size);
  } else if (total <= STAGE_BYTES && !warp_ballot(size > LONGEST_STAGED)) {
    uint8_t *staged = (uint8_t *)stage->vectors + (uintptr_t)output % VECTOR_BYTES;
    lane_write_length(staged + start, size, length_bytes);
    if (size)
      lane_copy(staged + start + length_bytes, text, (int)size);
    warp_sync();
    group_copy(output, staged, total, lane_index(), WARP_SIZE);
    warp_sync();
  } else {
    lane_write_length(output + start, size, length_bytes);
    for (uint32_t left = warp_ballot(size > 0); left; left &= left - 1) {
      int lane = __ffs((int)left) - 1;
      group_copy(output + warp_shuffle(start + length_bytes, lane),
                 in_device_memory((const uint8_t *)warp_shuffle((uintptr_t)text, lane)),
                 warp_shuffle(size, lane), lane_index(), WARP_SIZE);
    }
  }
}

/* The sum of the sizes in the lanes before this one, in 32 bits where that is enough. */
LAM_DEVICE int64_t warp_starts(uint32_t size, int64_t *total) {
  int64_t end = warp_ballot(size > UINT32_MAX / WARP_SIZE) ? warp_prefix_sum((int64_t)size)
                                                           : (int64_t)warp_prefix_sum(size);
  *total = warp_shuffle(end, WARP_SIZE - 1);
  return end - size;
}

#endif
