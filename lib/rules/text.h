/* A byte string by reference, as the writer handles them: equality, order and hashes. */
#ifndef LAM_RULES_TEXT_H
#define LAM_RULES_TEXT_H

#include "rules/bits.h"

enum { LAM_HEAD_BYTES = 4, LAM_LONGEST_INLINE_COMPARISON = 48 };

/* Nothing past a string's end is read, since it lies in the caller's memory. */
typedef struct __attribute__((aligned(16))) lam_text {
  const uint8_t *data;
  uint32_t size;
  uint32_t head; /* the first bytes, big-endian and padded with zeros: most comparisons end here */
} lam_text;

LAM_RULE lam_text lam_text_of(const uint8_t *data, uint32_t size) {
  lam_text text = {data, size, 0};
  if (size >= LAM_HEAD_BYTES) {
    text.head = lam_swap32(lam_load32(data));
  } else if (size > 0) {
    uint32_t middle = size / 2, last = size - 1;
    text.head = (uint32_t)data[0] << 24 | (uint32_t)data[middle] << (24 - middle * LAM_BYTE_BITS) |
                (uint32_t)data[last] << (24 - last * LAM_BYTE_BITS);
  }
  return text;
}

/* How many bytes at the start of both are the same. */
LAM_RULE uint32_t lam_common_prefix(lam_text a, lam_text b) {
  uint32_t size = a.size < b.size ? a.size : b.size;
  uint32_t at = 0;
  while (at + sizeof(uint64_t) <= size && lam_load64(a.data + at) == lam_load64(b.data + at))
    at += sizeof(uint64_t);
  while (at < size && a.data[at] == b.data[at])
    at++;
  return at;
}

/* The last bytes of a string longer than its head, which overlap what comes before them. */
LAM_RULE uint64_t lam_text_tail(lam_text text) {
  return text.size < sizeof(uint64_t) ? lam_load32(text.data + text.size - sizeof(uint32_t))
                                      : lam_load64(text.data + text.size - sizeof(uint64_t));
}

LAM_RULE bool lam_text_equal(lam_text a, lam_text b) {
  if (a.size != b.size || a.head != b.head)
    return false;
  if (a.size <= LAM_HEAD_BYTES)
    return true;
#ifndef __CUDA_ARCH__
  if (a.size > LAM_LONGEST_INLINE_COMPARISON)
    return memcmp(a.data, b.data, a.size) == 0;
#endif
  for (uint32_t at = LAM_HEAD_BYTES; at + sizeof(uint64_t) < a.size; at += sizeof(uint64_t)) {
    if (lam_load64(a.data + at) != lam_load64(b.data + at))
      return false;
  }
  return lam_text_tail(a) == lam_text_tail(b);
}

LAM_RULE bool lam_text_less(lam_text a, lam_text b) {
  if (a.head != b.head)
    return a.head < b.head;
  if (a.size <= LAM_HEAD_BYTES || b.size <= LAM_HEAD_BYTES)
    return a.size < b.size;
  uint32_t same = lam_common_prefix(a, b);
  return same < b.size && (same == a.size || a.data[same] < b.data[same]);
}

#define LAM_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* For hash tables, which index by the top bits. No file depends on it. */
LAM_RULE uint64_t lam_mix(uint64_t value) {
  value *= LAM_GOLDEN_RATIO;
  return (value ^ value >> 32) * LAM_GOLDEN_RATIO;
}

/* A hash that lam_mix has still to finish. Two texts that fit their heads are equal if these are,
 * and neither equals that of a longer text. */
LAM_RULE uint64_t lam_text_check(lam_text text) {
  uint64_t hash = (uint64_t)text.size << 32 | text.head;
  if (text.size <= LAM_HEAD_BYTES)
    return hash;
  hash *= LAM_GOLDEN_RATIO;
  for (uint32_t at = LAM_HEAD_BYTES; at + sizeof(uint64_t) < text.size; at += sizeof(uint64_t))
    hash = lam_rotate(hash, 23) + lam_mix(lam_load64(text.data + at) + at);
  return (hash ^ lam_text_tail(text)) | (uint64_t)1 << 63;
}

#endif
