/* What a shingle is, its rolling hash, and the exact overlap of two texts' sets of shingles. */
#ifndef LAM_RULES_STAGES_SHINGLES_H
#define LAM_RULES_STAGES_SHINGLES_H

#include "core/utf8.h"
#include "rules/stages/items.h"

#define LAM_SHINGLE_BASE UINT64_C(0xd1b54a32d192ed03)
#define LAM_HIGH_BITS UINT64_C(0x8080808080808080)
#define LAM_LONGEST_TEXT (LAM_GIB - 1)

typedef struct lam_shingling {
  int32_t characters;
  uint64_t wide_bits; /* LAM_HIGH_BITS for UTF-8; 0 where a byte is a character */
  uint64_t power;     /* LAM_SHINGLE_BASE to the power of `characters` */
} lam_shingling;

/* The shingle at bytes [start, end), whose hash is a polynomial in its characters. */
typedef struct lam_shingle {
  uint32_t start, end;
  uint64_t hash;
} lam_shingle;

/* Moves past a character, and returns its bytes as a number. */
LAM_RULE uint32_t lam_take_character(const lam_shingling *rule, lam_span text, uint32_t *at) {
  uint32_t value = text.data[(*at)++];
  if (!(value & rule->wide_bits))
    return value;
  int more = (value >= 0xc0) + (value >= 0xe0) + (value >= 0xf0);
  for (; more > 0 && *at < text.size; more--)
    value = value << LAM_BYTE_BITS | text.data[(*at)++];
  return value;
}

/* The first shingle that starts in [first, stop), if there is one. A text that is shorter than a
 * shingle has none: it is like another only if they are equal, which is tested before. */
LAM_RULE bool lam_first_shingle(const lam_shingling *rule, lam_span text, uint32_t first,
                                uint32_t stop, lam_shingle *shingle) {
  while (first < stop && rule->wide_bits && lam_utf8_continues(text.data[first]))
    first++;
  shingle->start = shingle->end = first;
  shingle->hash = 0;
  int32_t taken = 0;
  while (first < stop && taken + LAM_WORD <= rule->characters &&
         shingle->end + LAM_WORD <= text.size) {
    uint64_t word = lam_load64(text.data + shingle->end);
    if (word & rule->wide_bits)
      break;
    for (int byte = 0; byte < LAM_WORD; byte++, word >>= LAM_BYTE_BITS)
      shingle->hash = shingle->hash * LAM_SHINGLE_BASE + (uint8_t)word;
    shingle->end += LAM_WORD;
    taken += LAM_WORD;
  }
  for (; first < stop && taken < rule->characters && shingle->end < text.size; taken++)
    shingle->hash =
        shingle->hash * LAM_SHINGLE_BASE + lam_take_character(rule, text, &shingle->end);
  return taken == rule->characters;
}

LAM_RULE void lam_roll(const lam_shingling *rule, lam_shingle *shingle, uint32_t leaving,
                       uint32_t entering) {
  shingle->hash = shingle->hash * LAM_SHINGLE_BASE + (entering - leaving * rule->power);
}

/* Runs `visit` with `shingle` at each that starts in [first, stop). Where both ends of the shingle
 * are at a word of one-byte characters, it moves on without looking at each. */
#define LAM_EACH_SHINGLE(rule, text, first, stop, shingle, visit)                                  \
  for (bool more_ = lam_first_shingle((rule), (text), (first), (stop), &(shingle)); more_;) {      \
    while ((shingle).end + LAM_WORD <= (text).size && (shingle).start + LAM_WORD <= (stop)) {      \
      uint64_t leaving_ = lam_load64((text).data + (shingle).start);                               \
      uint64_t entering_ = lam_load64((text).data + (shingle).end);                                \
      if ((leaving_ | entering_) & (rule)->wide_bits)                                              \
        break;                                                                                     \
      for (int bit_ = 0; bit_ < LAM_WORD_BITS; bit_ += LAM_BYTE_BITS) {                            \
        visit;                                                                                     \
        lam_roll((rule), &(shingle), (uint8_t)(leaving_ >> bit_), (uint8_t)(entering_ >> bit_));   \
        (shingle).start++;                                                                         \
        (shingle).end++;                                                                           \
      }                                                                                            \
    }                                                                                              \
    for (int slow_ = 0; slow_ < LAM_WORD && (more_ = more_ && (shingle).start < (stop));           \
         slow_++) {                                                                                \
      visit;                                                                                       \
      if ((more_ = (shingle).end < (text).size)) {                                                 \
        uint32_t leaving_ = lam_take_character((rule), (text), &(shingle).start);                  \
        lam_roll((rule), &(shingle), leaving_,                                                     \
                 lam_take_character((rule), (text), &(shingle).end));                              \
      }                                                                                            \
    }                                                                                              \
  }

/* The top half of this is well mixed. */
LAM_RULE uint64_t lam_shingle_bits(lam_shingle shingle) {
  return (shingle.hash ^ shingle.hash >> LAM_HALF_BITS) * LAM_GOLDEN_RATIO;
}

/* Both texts' shingles go into one table, where they are compared as bytes.
 *
 *   slot:  | in both, 1 bit | tag | 1 + the start in the two texts joined |      0: empty
 *
 * A table that is too small for them takes a part at a time, chosen by hash. */
typedef struct lam_overlap {
  lam_span texts[2];
  uint32_t *slots;
  uint32_t slot_count;
  uint32_t part, part_count;
} lam_overlap;

#define LAM_IN_BOTH 0x80000000U

/* What a thread knows as it moves through a piece of one of the texts. */
typedef struct lam_overlap_cursor {
  uint32_t origin;        /* of its text, in the two joined */
  uint32_t position_mask; /* the bits of a slot below its tag */
  uint32_t distance;      /* from its last shingle that had an equal, to that equal */
  uint32_t equal_until;   /* that shingle's end */
  uint32_t either, both;  /* the shingles that it has added to these counts */
} lam_overlap_cursor;

/* In a shared passage, only the last character of each shingle is new. */
LAM_RULE bool lam_shingle_is_at(const lam_overlap *overlap, lam_span text, lam_shingle shingle,
                                uint32_t position, lam_overlap_cursor *cursor) {
  uint32_t distance = position - shingle.start, first_size = (uint32_t)overlap->texts[0].size;
  lam_span other = position < first_size ? overlap->texts[0] : overlap->texts[1];
  position -= position < first_size ? 0 : first_size;
  if (position + (shingle.end - shingle.start) > other.size)
    return false;
  uint32_t at = shingle.start;
  if (distance == cursor->distance && cursor->equal_until > at)
    at = cursor->equal_until;
  position += at - shingle.start;
  for (; at + LAM_WORD <= shingle.end; at += LAM_WORD, position += LAM_WORD) {
    if (lam_load64(text.data + at) != lam_load64(other.data + position))
      return false;
  }
  for (; at < shingle.end; at++, position++) {
    if (text.data[at] != other.data[position])
      return false;
  }
  cursor->distance = distance;
  cursor->equal_until = shingle.end;
  return true;
}

/* Where probing starts, and whether the shingle belongs to this part. */
LAM_RULE bool lam_shingle_place(const lam_overlap *overlap, uint64_t bits, uint32_t *place) {
  uint64_t spread = (bits >> LAM_HALF_BITS) * overlap->part_count;
  *place = (uint32_t)((uint64_t)(uint32_t)spread * overlap->slot_count >> LAM_HALF_BITS);
  return spread >> LAM_HALF_BITS == overlap->part;
}

/* On the host, one thread fills a table. */
LAM_RULE uint32_t lam_claim_slot(uint32_t *slot, uint32_t own) {
#ifdef __CUDA_ARCH__
  return atomicCAS(slot, 0, own);
#else
  uint32_t old = *slot;
  *slot = old ? old : own;
  return old;
#endif
}

LAM_RULE bool lam_mark_in_both(uint32_t *slot) {
#ifdef __CUDA_ARCH__
  return !(atomicOr(slot, LAM_IN_BOTH) & LAM_IN_BOTH);
#else
  *slot |= LAM_IN_BOTH;
  return true;
#endif
}

LAM_RULE __attribute__((always_inline)) void lam_add_shingle(const lam_overlap *overlap,
                                                             lam_span text, lam_shingle shingle,
                                                             lam_overlap_cursor *cursor) {
  uint64_t bits = lam_shingle_bits(shingle);
  uint32_t place;
  if (!lam_shingle_place(overlap, bits, &place))
    return;
  uint32_t tag_mask = ~(cursor->position_mask | LAM_IN_BOTH);
  uint32_t own = ((uint32_t)bits & tag_mask) | (cursor->origin + shingle.start + 1);
  for (uint32_t left = overlap->slot_count; left > 0; left--) {
    uint32_t slot = lam_claim_slot(&overlap->slots[place], own);
    if (!slot)
      break;
    uint32_t position = (slot & cursor->position_mask) - 1;
    if (!((slot ^ own) & tag_mask) && lam_shingle_is_at(overlap, text, shingle, position, cursor)) {
      bool is_other = (position < overlap->texts[0].size) == (cursor->origin > 0);
      if (is_other && !(slot & LAM_IN_BOTH))
        cursor->both += lam_mark_in_both(&overlap->slots[place]);
      return;
    }
    place = place + 1 == overlap->slot_count ? 0 : place + 1;
  }
  cursor->either++;
}

/* Adds the shingles of one side that start in [first, stop). Summed over all pieces and parts, the
 * result has the size of the sets' intersection in its top half, and of their union below. */
LAM_RULE uint64_t lam_add_shingles(const lam_shingling *rule, const lam_overlap *overlap, int side,
                                   uint32_t first, uint32_t stop) {
  lam_span text = side ? overlap->texts[1] : overlap->texts[0];
  uint64_t joined = (uint64_t)(overlap->texts[0].size + overlap->texts[1].size);
  lam_overlap_cursor cursor = {side ? (uint32_t)overlap->texts[0].size : 0,
                               (uint32_t)lam_low_bits(lam_bit_width(joined)),
                               0,
                               0,
                               0,
                               0};
  lam_shingle shingle;
  LAM_EACH_SHINGLE(rule, text, first, stop, shingle,
                   lam_add_shingle(overlap, text, shingle, &cursor))
  return (uint64_t)cursor.both << LAM_HALF_BITS | cursor.either;
}

LAM_RULE double lam_jaccard(uint64_t counts) {
  return (double)(counts >> LAM_HALF_BITS) / (double)lam_max((uint32_t)counts, 1);
}

/* Plans a table of at most `most_slots` that is never over two thirds full. */
LAM_RULE lam_overlap lam_plan_overlap(lam_span one, lam_span other, int64_t most_slots) {
  int64_t slots = (one.size + other.size) * 3 / 2 + 1, parts = lam_divide_up(slots, most_slots);
  lam_overlap overlap = {
      {one, other}, NULL, (uint32_t)lam_divide_up(slots, parts), 0, (uint32_t)parts};
  return overlap;
}

#endif
