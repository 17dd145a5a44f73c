/* Decompressing Snappy on a core.
 *
 * Pages are mostly short elements, and which kind comes next cannot be predicted. So the common
 * ones all become one move of fixed size, from a place that is chosen without a branch. */
#include "format/snappy_decode.h"

#include "rules/bits.h"

enum { LITERAL, NEAR_COPY, COPY, FAR_COPY, KIND_BITS = 2, KIND_MASK = 3 };
enum {
  LONGEST_TAG_LITERAL = 60, /* longer ones have their length after the tag */
  LONGEST_COPY = 64,
  LEAST_NEAR_LENGTH = 4,
  NEAR_LENGTH_BITS = 3,
  MOVE = 16,
  MARGIN = 2 * LONGEST_COPY + 2 * MOVE,
  UNUSUAL = 0xff
};

typedef struct cursor {
  const uint8_t *input, *input_end;
  uint8_t *start, *output, *output_end;
} cursor;

/* An element's length, and above it the part of its offset that the tag holds. */
#define LENGTH(tag) (((tag) >> KIND_BITS) + 1)
#define ENTRY(tag)                                                                                 \
  (((tag)&KIND_MASK) == NEAR_COPY                                                                  \
       ? LEAST_NEAR_LENGTH + ((tag) >> KIND_BITS) % (1 << NEAR_LENGTH_BITS) +                      \
             ((tag) >> (KIND_BITS + NEAR_LENGTH_BITS) << LAM_BYTE_BITS)                            \
   : ((tag)&KIND_MASK) == FAR_COPY ||                                                              \
           (((tag)&KIND_MASK) == LITERAL && LENGTH(tag) > LONGEST_TAG_LITERAL)                     \
       ? UNUSUAL                                                                                   \
       : LENGTH(tag))
#define ENTRIES_4(tag) ENTRY(tag), ENTRY((tag) + 1), ENTRY((tag) + 2), ENTRY((tag) + 3)
#define ENTRIES_16(tag)                                                                            \
  ENTRIES_4(tag), ENTRIES_4((tag) + 4), ENTRIES_4((tag) + 8), ENTRIES_4((tag) + 12)
#define ENTRIES_64(tag)                                                                            \
  ENTRIES_16(tag), ENTRIES_16((tag) + 16), ENTRIES_16((tag) + 32), ENTRIES_16((tag) + 48)
static const uint16_t entries[] = {ENTRIES_64(0), ENTRIES_64(64), ENTRIES_64(128), ENTRIES_64(192)};

static const uint32_t offset_masks[] = {0, UINT8_MAX, UINT16_MAX, 0};

/* GCC would turn several conditionals on one test into a branch. */
static inline size_t choose(size_t kind, size_t for_literal, size_t for_copy) {
#if defined(__x86_64__) && !defined(__clang__)
  __asm__("test %1, %1; cmovz %2, %0" : "+r"(for_copy) : "r"(kind), "r"(for_literal) : "cc");
  return for_copy;
#else
  return kind == LITERAL ? for_literal : for_copy;
#endif
}

static inline void move(uint8_t *to, const uint8_t *from) {
  uint8_t bytes[MOVE];
  memcpy(bytes, from, MOVE);
  memcpy(to, bytes, MOVE);
}

/* A copy that may overlap itself. What has been written doubles the distance that is safe. */
static inline void repeat(uint8_t *to, size_t offset, size_t length) {
  const uint8_t *from = to - offset, *end = to + length;
  for (; to < end && to - from < MOVE; to += to - from)
    move(to, from);
  for (; to < end; to += MOVE, from += MOVE)
    move(to, from);
}

/* Any one element, with every bound checked. */
static bool decode_carefully(cursor *at) {
  unsigned tag = *at->input++, kind = tag & KIND_MASK;
  int64_t length = kind == NEAR_COPY ? entries[tag] & UINT8_MAX : LENGTH(tag);
  int extra = kind == LITERAL ? (int)lam_max(length - LONGEST_TAG_LITERAL, 0) : 1 << (kind - 1);
  if (extra > at->input_end - at->input)
    return false;
  int64_t number = (int64_t)lam_load(at->input, extra);
  at->input += extra;
  length = kind == LITERAL && extra ? number + 1 : length;
  int64_t offset = number + (kind == NEAR_COPY ? entries[tag] & ~UINT8_MAX : 0);
  if (length > at->output_end - at->output ||
      (kind == LITERAL ? length > at->input_end - at->input
                       : offset == 0 || offset > at->output - at->start))
    return false;
  if (kind == LITERAL) {
    memcpy(at->output, at->input, (size_t)length);
    at->input += length;
  }
  for (int64_t i = 0; kind != LITERAL && i < length; i++)
    at->output[i] = at->output[i - offset];
  at->output += length;
  return true;
}

/* Runs until an unusual or wrong element, or until either side is within MARGIN of its end. */
static void decode_quickly(cursor *at) {
  const uint8_t *input = at->input, *input_limit = at->input_end - MARGIN, *start = at->start;
  uint8_t *output = at->output, *output_limit = at->output_end - MARGIN;
  for (size_t tag = *input; input < input_limit && output < output_limit;) {
    size_t kind = tag & KIND_MASK, entry = entries[tag], length = entry & UINT8_MAX;

    size_t offset = (entry - length) + (lam_load32(input + 1) & offset_masks[kind]);
    size_t reach = choose(kind, LONGEST_COPY, offset);
    size_t after_literal = (tag >> KIND_BITS) + 2, after_copy = kind + 1;
    /* Both next tags are loaded, which takes the choice off the path from tag to tag. */
    size_t literal_tag = input[after_literal], copy_tag = input[after_copy];
    if (offset > (size_t)(output - start))
      break;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const uint8_t *from =
        (const uint8_t *)choose(kind, (uintptr_t)(input + 1), (uintptr_t)(output - offset));
    if (__builtin_expect((length <= MOVE) & (reach >= length), 1)) {
      move(output, from);
    } else if (length == UNUSUAL || reach == 0) {
      break;
    } else if (reach >= MOVE) {
      for (size_t i = 0; i < LONGEST_COPY; i += MOVE)
        move(output + i, from + i);
    } else {
      repeat(output, offset, length);
    }
    output += length;
    input += choose(kind, after_literal, after_copy);
    tag = choose(kind, literal_tag, copy_tag);
  }
  at->input = input;
  at->output = output;
}

bool lam_snappy_decode(lam_span input, uint8_t *output, int64_t size) {
  cursor at = {input.data, input.data + input.size, output, output, output + size};
  uint64_t stated = 0;
  if (!lam_read_varint(&at.input, at.input_end, &stated) || stated != (uint64_t)size)
    return false;
  while (at.input < at.input_end) {
    if (at.input_end - at.input > MARGIN && at.output_end - at.output > MARGIN)
      decode_quickly(&at);
    if (!decode_carefully(&at))
      return false;
  }
  return at.output == at.output_end;
}
