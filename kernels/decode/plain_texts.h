/* Following the chain of PLAIN byte arrays, each of which starts with its size. */
#ifndef LAM_DECODE_PLAIN_TEXTS_H
#define LAM_DECODE_PLAIN_TEXTS_H

#include "decode/tile.h"

#define NO_START UINT32_MAX

struct text_chain {
  uint32_t exit; /* where the next one starts */
  uint32_t count;
};

/* Where the byte array at `start` ends, if it lies within the bytes. */
LAM_DEVICE uint32_t hop(lam_span bytes, uint32_t start) {
  if (start > bytes.size - LAM_LENGTH_BYTES)
    return NO_START;
  int64_t end =
      (int64_t)start + LAM_LENGTH_BYTES + lam_load32(in_device_memory(bytes.data) + start);
  return end <= bytes.size ? (uint32_t)end : NO_START;
}

/* Follows byte arrays while they start before `end`, and notes the ends of the first `most`. */
LAM_DEVICE text_chain follow_texts(lam_span bytes, uint32_t start, int64_t end, uint32_t *ends,
                                   int64_t most) {
  text_chain chain = {start, 0};
  for (; chain.exit < end && (chain.exit = hop(bytes, chain.exit)) != NO_START; chain.count++) {
    if (chain.count < most)
      ends[chain.count] = chain.exit;
  }
  return chain;
}

#endif
