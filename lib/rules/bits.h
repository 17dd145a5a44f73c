/* Little-endian loads and stores at any alignment, packed bits, and variable-length integers. */
#ifndef LAM_RULES_BITS_H
#define LAM_RULES_BITS_H

#include "core/base.h"

#include <string.h>

enum { LAM_BYTE_BITS = 8, LAM_PACKED_GROUP = 8, LAM_VARINT_BITS = 7, LAM_VARINT_MORE = 0x80 };

/* The device has no unaligned loads; it reads only aligned words that hold a wanted byte. */
LAM_RULE uint32_t lam_load32(const uint8_t *bytes) {
#ifdef __CUDA_ARCH__
  uint32_t lead = (uint32_t)((uintptr_t)bytes % sizeof(uint32_t));
  const uint32_t *words = (const uint32_t *)(bytes - lead);
  return __funnelshift_r(words[0], words[lead != 0], lead * LAM_BYTE_BITS);
#else
  uint32_t value;
  memcpy(&value, bytes, sizeof value);
  return value;
#endif
}

LAM_RULE uint64_t lam_load64(const uint8_t *bytes) {
#ifdef __CUDA_ARCH__
  uint32_t lead = (uint32_t)((uintptr_t)bytes % sizeof(uint32_t));
  const uint32_t *words = (const uint32_t *)(bytes - lead);
  uint32_t middle = words[1];
  uint64_t high = __funnelshift_r(middle, words[1 + (lead != 0)], lead * LAM_BYTE_BITS);
  return high << 32 | __funnelshift_r(words[0], middle, lead * LAM_BYTE_BITS);
#else
  uint64_t value;
  memcpy(&value, bytes, sizeof value);
  return value;
#endif
}

/* An unsigned integer of up to 8 bytes. */
LAM_RULE uint64_t lam_load(const uint8_t *bytes, int width) {
  if (width == sizeof(uint64_t))
    return lam_load64(bytes);
  if (width == sizeof(uint32_t))
    return lam_load32(bytes);
  uint64_t value = 0;
  for (int i = 0; i < width; i++)
    value |= (uint64_t)bytes[i] << (i * LAM_BYTE_BITS);
  return value;
}

LAM_RULE void lam_store(uint8_t *bytes, uint64_t value, int width) {
#ifdef __CUDA_ARCH__
  if (width == sizeof(uint64_t) && (uintptr_t)bytes % sizeof(uint64_t) == 0) {
    *(uint64_t *)bytes = value;
  } else if (width == sizeof(uint32_t) && (uintptr_t)bytes % sizeof(uint32_t) == 0) {
    *(uint32_t *)bytes = (uint32_t)value;
  } else {
    for (int i = 0; i < width; i++)
      bytes[i] = (uint8_t)(value >> (i * LAM_BYTE_BITS));
  }
#else
  if (width == sizeof(uint64_t))
    memcpy(bytes, &value, sizeof(uint64_t));
  else if (width == sizeof(uint32_t))
    memcpy(bytes, &value, sizeof(uint32_t));
  else
    memcpy(bytes, &value, (size_t)width);
#endif
}

LAM_RULE int64_t lam_sign_extend(uint64_t value, int width) {
  int unused = 64 - width * LAM_BYTE_BITS;
  return (int64_t)(value << unused) >> unused;
}

LAM_RULE uint32_t lam_swap32(uint32_t value) {
#ifdef __CUDA_ARCH__
  return __byte_perm(value, 0, 0x0123);
#else
  return __builtin_bswap32(value);
#endif
}

LAM_RULE uint64_t lam_swap64(uint64_t value) {
  return (uint64_t)lam_swap32((uint32_t)value) << 32 | lam_swap32((uint32_t)(value >> 32));
}

LAM_RULE uint64_t lam_rotate(uint64_t value, int bits) {
  return value << bits | value >> (64 - bits);
}

/* The bits needed for `value`: 0 for 0. */
LAM_RULE int lam_bit_width(uint64_t value) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll((long long)value);
#else
  return value ? 64 - __builtin_clzll(value) : 0;
#endif
}

LAM_RULE uint64_t lam_low_bits(int width) {
  return width >= 64 ? ~(uint64_t)0 : ((uint64_t)1 << width) - 1;
}

LAM_RULE int64_t lam_bitmap_bytes(int64_t bits) {
  return lam_divide_up(bits, LAM_BYTE_BITS);
}

LAM_RULE bool lam_bit(const uint8_t *bits, int64_t index) {
  return (bits[(uint64_t)index / LAM_BYTE_BITS] >> ((uint64_t)index % LAM_BYTE_BITS)) & 1;
}

/* Value `index` of values packed from the lowest bit up. Reads up to 8 bytes past it. */
LAM_RULE uint32_t lam_unpack32(const uint8_t *packed, uint32_t index, int width) {
  uint64_t bit = (uint64_t)index * (uint32_t)width;
#ifdef __CUDA_ARCH__
  uint32_t lead = (uint32_t)((uintptr_t)packed % sizeof(uint32_t));
  bit += lead * LAM_BYTE_BITS;
  const uint32_t *words = (const uint32_t *)(packed - lead) + bit / 32;
  uint64_t window = __funnelshift_r(words[0], words[1], (uint32_t)bit);
#else
  uint64_t window = lam_load64(packed + bit / LAM_BYTE_BITS) >> (bit % LAM_BYTE_BITS);
#endif
  return (uint32_t)(window & (((uint64_t)1 << width) - 1));
}

LAM_RULE uint64_t lam_unpack64(const uint8_t *packed, uint32_t index, int width) {
  uint64_t bit = (uint64_t)index * (uint32_t)width;
  const uint8_t *bytes = packed + bit / LAM_BYTE_BITS;
  int shift = (int)(bit % LAM_BYTE_BITS);
  uint64_t value = lam_load64(bytes) >> shift;
  if (shift + width > 64)
    value |= (uint64_t)bytes[sizeof value] << (64 - shift);
  return value & lam_low_bits(width);
}

/* Packs LAM_PACKED_GROUP values, each below 2^width, into exactly `width` bytes. */
LAM_RULE void lam_pack_group(const uint64_t *values, int width, uint8_t *output) {
  uint64_t pending = 0;
  int bits = 0;
  for (int i = 0; i < LAM_PACKED_GROUP; i++) {
    pending |= values[i] << bits;
    bits += width;
    if (bits >= 64) {
      lam_store(output, pending, sizeof pending);
      output += sizeof pending;
      bits -= 64;
      pending = bits ? values[i] >> (width - bits) : 0;
    }
  }
  for (; bits > 0; bits -= LAM_BYTE_BITS, pending >>= LAM_BYTE_BITS)
    *output++ = (uint8_t)pending;
}

LAM_RULE bool lam_read_varint(const uint8_t **next, const uint8_t *end, uint64_t *value) {
  *value = 0;
  for (int shift = 0; shift < 64 && *next < end; shift += LAM_VARINT_BITS) {
    uint8_t byte = *(*next)++;
    *value |= (uint64_t)(byte & (LAM_VARINT_MORE - 1)) << shift;
    if (byte < LAM_VARINT_MORE)
      return true;
  }
  return false;
}

LAM_RULE int lam_varint_size(uint64_t value) {
  return (lam_bit_width(value | 1) + LAM_VARINT_BITS - 1) / LAM_VARINT_BITS;
}

LAM_RULE uint8_t *lam_write_varint(uint8_t *output, uint64_t value) {
  for (; value >= LAM_VARINT_MORE; value >>= LAM_VARINT_BITS)
    *output++ = (uint8_t)(value | LAM_VARINT_MORE);
  *output++ = (uint8_t)value;
  return output;
}

LAM_RULE uint64_t lam_zigzag(int64_t value) {
  return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

LAM_RULE uint64_t lam_unzigzag(uint64_t value) {
  return value >> 1 ^ (0 - (value & 1));
}

#endif
