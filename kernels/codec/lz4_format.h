/* How an LZ4 block spells its elements:
 *
 *   llll mmmm  [more l]  l literal bytes  2 x oooooooo  [more m]
 *
 * The match has m + 4 bytes. A length of 15 goes on in bytes that are added to it, up to the first
 * that is not 255. The last element stops after its literal bytes. */
#ifndef LAM_CODEC_LZ4_FORMAT_H
#define LAM_CODEC_LZ4_FORMAT_H

#include "codec/element.h"

struct lz4_format {
  enum {
    NIBBLE_VALUES = 16,
    NIBBLE_MORE = 15,
    BYTE_MORE = 255,
    SHORTEST_MATCH = 4,
    OFFSET_BYTES = 2,
    LONGEST_GUESS = 4096
  };

  /* The least distances from the end of the block that the format allows. */
  enum { LAST_MATCH_STARTS = 12, LAST_MATCH_ENDS = 5 };

  FORMAT_FUNCTION uint32_t first_element(const lam_codec_item &item) {
    return item.input_size > 0 ? 0 : NOWHERE;
  }

  FORMAT_FUNCTION uint32_t quick_size(const uint8_t *bytes) {
    uint32_t literal_length = bytes[0] / NIBBLE_VALUES;
    uint32_t size = 1 + literal_length + OFFSET_BYTES;
    if (bytes[0] % NIBBLE_VALUES == NIBBLE_MORE)
      size = bytes[size] == BYTE_MORE ? 0 : size + 1;
    return literal_length == NIBBLE_MORE ? 0 : size;
  }

  /* Adds the bytes at `*at` to a nibble. False if they run off the input or say too much. */
  FORMAT_FUNCTION bool read_length(const element_stream &input, uint32_t *at, uint32_t *length) {
    if (*length != NIBBLE_MORE)
      return true;
    uint32_t longest = input.is_guess ? LONGEST_GUESS : INT32_MAX - SHORTEST_MATCH;
    while (*at < input.size && *length <= longest) {
      uint32_t word = load_word(input.bytes + *at);
      uint32_t full = (uint32_t)first_lane(~word) / BYTE_BITS;
      *length += full * BYTE_MORE;
      *at += full;
      if (full < WORD_BYTES) {
        *length += (uint8_t)(word >> full * BYTE_BITS);
        return ++*at <= input.size && *length <= longest;
      }
    }
    return false;
  }

  FORMAT_FUNCTION element read(const element_stream &input, uint32_t at) {
    uint32_t token = input.bytes[at++];
    element found = {NOWHERE, 0, token / NIBBLE_VALUES, 0, 0};
    if (!read_length(input, &at, &found.literal_length) || found.literal_length > input.size - at)
      return found;
    found.literal_at = at;
    at += found.literal_length;
    if (at == input.size) {
      found.next = at;
      return found;
    }
    found.offset = low_bytes(load_word(input.bytes + at), OFFSET_BYTES);
    at += OFFSET_BYTES;
    found.match_length = token % NIBBLE_VALUES;
    if (read_length(input, &at, &found.match_length) && at < input.size)
      found.next = at;
    found.match_length += SHORTEST_MATCH;
    return found;
  }

  FORMAT_FUNCTION bool is_usual(const element &found, const element &) {
    return found.offset > 0;
  }

  FORMAT_FUNCTION uint32_t write_preamble(uint8_t *, uint32_t) {
    return 0;
  }

  FORMAT_FUNCTION uint32_t length_size(uint32_t length) {
    return (length + BYTE_MORE - NIBBLE_MORE) / BYTE_MORE;
  }

  FORMAT_FUNCTION void write_length(uint8_t *to, uint32_t length) {
    if (length < NIBBLE_MORE)
      return;
    LAM_NO_UNROLL
    for (length -= NIBBLE_MORE; length >= BYTE_MORE; length -= BYTE_MORE)
      *to++ = BYTE_MORE;
    *to = (uint8_t)length;
  }

  FORMAT_FUNCTION uint32_t literal_header_size(uint32_t length) {
    return 1 + length_size(length);
  }

  /* `match_length` is that of the match that follows, or 0. */
  FORMAT_FUNCTION void write_literal_header(uint8_t *to, uint32_t length, uint32_t match_length) {
    uint32_t low = match_length ? min(match_length - SHORTEST_MATCH, (uint32_t)NIBBLE_MORE) : 0;
    to[0] = (uint8_t)(min(length, (uint32_t)NIBBLE_MORE) * NIBBLE_VALUES + low);
    write_length(to + 1, length);
  }

  FORMAT_FUNCTION uint32_t match_size(uint32_t length, uint32_t) {
    return OFFSET_BYTES + length_size(length - SHORTEST_MATCH);
  }

  FORMAT_FUNCTION void write_match(uint8_t *to, uint32_t length, uint32_t offset) {
    store_bytes(to, offset, OFFSET_BYTES);
    write_length(to + OFFSET_BYTES, length - SHORTEST_MATCH);
  }
};

#endif
