/* How Snappy spells its elements. The low two bits of the tag byte give the kind:
 *
 *   llllll 00                 a literal of l + 1 bytes; from 60, l - 59 bytes hold that number
 *   ooo lll 01  oooooooo      a copy of l + 4 bytes
 *   llllll 10   2 x oooooooo  a copy of l + 1 bytes
 *   llllll 11   4 x oooooooo  the same */
#ifndef LAM_CODEC_SNAPPY_FORMAT_H
#define LAM_CODEC_SNAPPY_FORMAT_H

#include "codec/element.h"
#include "format/snappy_tags.h"

struct snappy_format {
  enum {
    KINDS = 1 << LAM_SNAPPY_KIND_BITS,
    NEAR_LENGTHS = 1 << LAM_SNAPPY_NEAR_LENGTH_BITS,
    NEAR_OFFSETS = 2048,
    VARINT_BITS = 7,
    VARINT_MORE = 1 << VARINT_BITS,
    LONGEST_VARINT = 5
  };
  enum { LAST_MATCH_STARTS = 0, LAST_MATCH_ENDS = 0 };

  FORMAT_FUNCTION uint32_t first_element(const lam_codec_item &item) {
    uint64_t length = 0;
    for (uint32_t i = 0; i < LONGEST_VARINT && i < item.input_size; i++) {
      length |= (uint64_t)(item.input[i] % VARINT_MORE) << i * VARINT_BITS;
      if (item.input[i] < VARINT_MORE)
        return length == item.output_size ? i + 1 : NOWHERE;
    }
    return NOWHERE;
  }

  FORMAT_FUNCTION uint32_t offset_bytes(uint32_t kind) {
    return kind + (kind == LAM_SNAPPY_FAR_COPY);
  }

  FORMAT_FUNCTION uint32_t quick_size(const uint8_t *bytes) {
    uint32_t kind = bytes[0] % KINDS;
    uint32_t length = bytes[0] / KINDS + 1;
    uint32_t literal_size = length <= LAM_SNAPPY_LONGEST_TAG_LITERAL ? 1 + length : 0;
    return kind == LAM_SNAPPY_LITERAL ? literal_size : 1 + offset_bytes(kind);
  }

  FORMAT_FUNCTION element read(const element_stream &input, uint32_t at) {
    uint32_t tag = input.bytes[at++];
    uint32_t kind = tag % KINDS;
    uint32_t length = tag / KINDS + 1;
    if (kind == LAM_SNAPPY_LITERAL && length > LAM_SNAPPY_LONGEST_TAG_LITERAL) {
      uint32_t count = length - LAM_SNAPPY_LONGEST_TAG_LITERAL;
      length = min(low_bytes(load_word(input.bytes + at), count), input.size) + 1;
      at += count;
    }
    uint32_t size = kind == LAM_SNAPPY_LITERAL ? length : offset_bytes(kind);
    bool fits = at <= input.size && size <= input.size - at;
    element found = {fits ? at + size : NOWHERE, at, length, 0, 0};
    if (kind != LAM_SNAPPY_LITERAL) {
      found.literal_length = 0;
      found.match_length = length;
      found.offset = low_bytes(load_word(input.bytes + at), size);
    }
    if (kind == LAM_SNAPPY_NEAR_COPY) {
      found.match_length = tag / KINDS % NEAR_LENGTHS + LAM_SNAPPY_LEAST_NEAR_LENGTH;
      found.offset |= tag / KINDS / NEAR_LENGTHS << BYTE_BITS;
    }
    return found;
  }

  /* Compressors work on 64 KiB at a time, and join neighbouring literals. */
  FORMAT_FUNCTION bool is_usual(const element &found, const element &before) {
    if (found.match_length == 0)
      return before.literal_length == 0;
    return found.offset > 0 && found.offset <= UINT16_MAX &&
           found.match_length >= LAM_SNAPPY_LEAST_NEAR_LENGTH;
  }

  FORMAT_FUNCTION uint32_t write_preamble(uint8_t *to, uint32_t length) {
    uint32_t size = 0;
    for (; length >= VARINT_MORE; length >>= VARINT_BITS)
      to[size++] = (uint8_t)(length | VARINT_MORE);
    to[size] = (uint8_t)length;
    return size + 1;
  }

  FORMAT_FUNCTION uint32_t literal_header_size(uint32_t length) {
    return length <= LAM_SNAPPY_LONGEST_TAG_LITERAL ? length > 0
                                                    : 2 + floor_log2(length - 1) / BYTE_BITS;
  }

  FORMAT_FUNCTION void write_literal_header(uint8_t *to, uint32_t length, uint32_t) {
    if (length > LAM_SNAPPY_LONGEST_TAG_LITERAL) {
      uint32_t count = literal_header_size(length) - 1;
      store_bytes(to + 1, length - 1, count);
      length = LAM_SNAPPY_LONGEST_TAG_LITERAL + count;
    }
    if (length > 0)
      to[0] = (uint8_t)((length - 1) * KINDS + LAM_SNAPPY_LITERAL);
  }

  FORMAT_FUNCTION bool is_near(uint32_t length, uint32_t offset) {
    return length - LAM_SNAPPY_LEAST_NEAR_LENGTH < NEAR_LENGTHS && offset < NEAR_OFFSETS;
  }

  /* A long match is cut into whole copies and a last one, which is never under four bytes. */
  FORMAT_FUNCTION uint32_t last_copy_length(uint32_t length) {
    return max((length - 1) % LAM_SNAPPY_LONGEST_COPY + 1, (uint32_t)LAM_SNAPPY_LEAST_NEAR_LENGTH);
  }

  FORMAT_FUNCTION uint32_t match_size(uint32_t length, uint32_t offset) {
    uint32_t copies = (length + LAM_SNAPPY_LONGEST_COPY - 1) / LAM_SNAPPY_LONGEST_COPY;
    return copies * (1 + offset_bytes(LAM_SNAPPY_COPY)) - is_near(last_copy_length(length), offset);
  }

  FORMAT_FUNCTION uint32_t spell_copy(uint32_t length, uint32_t offset) {
    return offset << BYTE_BITS | ((length - 1) * KINDS + LAM_SNAPPY_COPY);
  }

  FORMAT_FUNCTION void write_match(uint8_t *to, uint32_t length, uint32_t offset) {
    const uint32_t copy_size = 1 + offset_bytes(LAM_SNAPPY_COPY);
    uint32_t last = last_copy_length(length);
    LAM_NO_UNROLL
    for (length -= last; length > 0; to += copy_size) {
      uint32_t part = min(length, (uint32_t)LAM_SNAPPY_LONGEST_COPY);
      store_bytes(to, spell_copy(part, offset), copy_size);
      length -= part;
    }
    uint32_t near_tag =
        (offset / BYTE_VALUES * NEAR_LENGTHS + last - LAM_SNAPPY_LEAST_NEAR_LENGTH) * KINDS;
    uint32_t near_copy = offset << BYTE_BITS | (near_tag + LAM_SNAPPY_NEAR_COPY);
    bool is_short = is_near(last, offset);
    store_bytes(to, is_short ? near_copy : spell_copy(last, offset), copy_size - is_short);
  }
};

#endif
