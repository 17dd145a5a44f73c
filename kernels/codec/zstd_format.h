/* The numbers and tables of zstd's format (RFC 8878), for the decoder and the encoder. */
#ifndef LAM_CODEC_ZSTD_FORMAT_H
#define LAM_CODEC_ZSTD_FORMAT_H

#include "codec/bytes.h"

#define FRAME_MAGIC 0xfd2fb528U
#define SKIPPABLE_MAGIC 0x184d2a50U /* and the 15 numbers after it */

/* The frame header's first byte, from the top: 2 bits for the width of the content size, these
 * flags, and 2 bits for the width of a dictionary's number. */
enum {
  SIZE_WIDTH_SHIFT = 6,
  SINGLE_SEGMENT = 1 << 5,
  RESERVED_FLAG = 1 << 3,
  HAS_CHECKSUM = 1 << 2,
  TWO_BYTE_SIZE_BIAS = 256,
  SMALLEST_WINDOW_LOG = 10,
  WINDOW_LOG_SHIFT = 3
};

/* Blocks, literals and tables each have four kinds, in a field of two bits. */
enum { KIND_BITS = 2, KINDS = 1 << KIND_BITS };
enum { RAW_BLOCK, RLE_BLOCK, COMPRESSED_BLOCK };
enum { RAW_LITERALS, RLE_LITERALS, HUFFMAN_LITERALS, TREELESS_LITERALS };
enum { PREDEFINED_TABLE, RLE_TABLE, DESCRIBED_TABLE, REPEATED_TABLE };

/* A block's header, from the bottom: whether it is the last, its kind, and its size. */
enum { BLOCK_HEADER_BYTES = 3, BLOCK_SIZE_SHIFT = 3, LARGEST_BLOCK = 128 << 10 };

/* A literals header, from the bottom: its kind, its shape, the count, and for Huffman the size. */
enum { LITERAL_COUNT_SHIFT = 2 * KIND_BITS, SHORT_LITERAL_COUNT_SHIFT = KIND_BITS + 1 };

enum {
  HUFFMAN_STREAMS = 4,
  JUMP_BYTES = 2,
  JUMP_TABLE_BYTES = (HUFFMAN_STREAMS - 1) * JUMP_BYTES,
  LONGEST_CODE = 11,
  WEIGHT_BITS = 4,
  DIRECT_WEIGHTS = 128, /* a tree's first byte from here on counts plain weights, from 1 */
  WEIGHT_ACCURACY = 6
};

enum {
  TWO_BYTE_SEQUENCES = 128,
  THREE_BYTE_SEQUENCES = 255,
  THREE_BYTE_BIAS = 0x7f00,
  SHORTEST_ZSTD_MATCH = 3,
  REPEAT_OFFSETS = 3
};

/* The fields of a sequence, in the order of their tables. */
enum { LITERAL_LENGTH, OFFSET, MATCH_LENGTH, FIELDS };

enum { FSE_SYMBOLS = 2 * WARP_SIZE, LOWEST_ACCURACY = 5, HIGHEST_ACCURACY = 9 };

struct field_rules {
  uint32_t symbols;
  uint32_t highest_accuracy;
  uint32_t predefined_accuracy;
  int8_t predefined[FSE_SYMBOLS];
  uint8_t extra_bits[FSE_SYMBOLS];
  uint32_t baselines[FSE_SYMBOLS];
};

/* Each code's values begin where those of the code before end. */
static constexpr field_rules with_baselines(field_rules rules, uint32_t first) {
  for (uint32_t code = 0; code < rules.symbols; first += 1U << rules.extra_bits[code++])
    rules.baselines[code] = first;
  return rules;
}

/* clang-format off */
LAM_DEVICE_TABLE field_rules rules_of[FIELDS] = {
  with_baselines({36, 9, 6,
    {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1,
     -1, -1, -1, -1},
    {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11,
     12, 13, 14, 15, 16}, {}}, 0),
  with_baselines({32, 8, 5,
    {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
     26, 27, 28, 29, 30, 31}, {}}, 1),
  with_baselines({53, 9, 6,
    {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
     1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
    {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
     1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, {}},
    SHORTEST_ZSTD_MATCH)};
/* clang-format on */

/* Where a field's kind of table is in the byte that gives all three. */
LAM_DEVICE uint32_t table_kind_shift(int field) {
  return (FIELDS - field) * KIND_BITS;
}

/* The bits of the count, and of the size, in a Huffman literals header. */
LAM_DEVICE uint32_t huffman_size_bits(uint32_t shape) {
  return 6 + 4 * max(shape, 1U);
}

LAM_DEVICE uint32_t huffman_header_bytes(uint32_t shape) {
  return (LITERAL_COUNT_SHIFT + 2 * huffman_size_bits(shape)) / BYTE_BITS;
}

/* The literals of each stream but the last. */
LAM_DEVICE uint32_t stream_share(uint32_t count, uint32_t streams) {
  return (count + streams - 1) / streams;
}

#endif
