/* Arrow values as a filter compares them, and what LIKE and length() mean. */
#ifndef LAM_RULES_SCALAR_H
#define LAM_RULES_SCALAR_H

#include "core/utf8.h"
#include "rules/bounds.h"
#include "rules/path.h"

enum { LAM_SCALAR_WORDS = 4, LAM_IS_LESS = 1, LAM_IS_EQUAL = 2, LAM_IS_GREATER = 4 };

enum lam_domain {
  LAM_DOMAIN_SIGNED, /* up to a word */
  LAM_DOMAIN_UNSIGNED,
  LAM_DOMAIN_FLOAT,
  LAM_DOMAIN_WIDE, /* decimals of two or four words */
  LAM_DOMAIN_BYTES
};

/* An integer is extended to all the words, the least significant first. A float is the order key
 * of a double, and has one zero and one NaN. Domains up to a word look at the first word alone. */
typedef struct lam_scalar {
  uint64_t words[LAM_SCALAR_WORDS];
  lam_text text;
} lam_scalar;

LAM_RULE uint64_t lam_real_key(double value) {
  uint64_t bits = 0;
  if (value != 0)
    memcpy(&bits, &value, sizeof bits);
  return lam_is_nan(bits, sizeof bits) ? UINT64_MAX
                                       : lam_order_key(LAM_ORDER_FLOAT, bits, sizeof bits);
}

LAM_RULE double lam_half_to_double(uint32_t bits) {
  enum { FRACTION_BITS = 10, EXPONENT_MASK = 0x1f, LEAST_EXPONENT = 24 };
  uint32_t exponent = bits >> FRACTION_BITS & EXPONENT_MASK;
  uint64_t fraction = bits & lam_low_bits(FRACTION_BITS);
  double size = (double)(exponent ? (fraction | 1U << FRACTION_BITS) << (exponent - 1) : fraction) /
                (1 << LEAST_EXPONENT);
  if (exponent == EXPONENT_MASK) {
    uint64_t special = UINT64_C(0x7ff0000000000000) | fraction;
    memcpy(&size, &special, sizeof size);
  }
  return bits & lam_sign_bit(sizeof(uint16_t)) ? -size : size;
}

LAM_RULE double lam_load_real(const uint8_t *value, int width) {
  uint64_t bits = lam_load(value, width);
  uint32_t low = (uint32_t)bits;
  double wide;
  float narrow;
  memcpy(&wide, &bits, sizeof wide);
  memcpy(&narrow, &low, sizeof narrow);
  return width == sizeof wide ? wide : width == sizeof narrow ? narrow : lam_half_to_double(low);
}

LAM_RULE void lam_scalar_of(int domain, const uint8_t *value, int64_t size, lam_scalar *scalar) {
  if (domain == LAM_DOMAIN_SIGNED) {
    scalar->words[0] = (uint64_t)lam_sign_extend(lam_load(value, (int)size), (int)size);
  } else if (domain == LAM_DOMAIN_UNSIGNED) {
    scalar->words[0] = lam_load(value, (int)size);
  } else if (domain == LAM_DOMAIN_FLOAT) {
    scalar->words[0] = lam_real_key(lam_load_real(value, (int)size));
  } else if (domain == LAM_DOMAIN_BYTES) {
    scalar->text = lam_text_of(value, (uint32_t)size);
  } else {
    uint64_t sign = (uint64_t)((int64_t)lam_load64(value + size - LAM_WORD) >> 63);
    for (int64_t i = 0; i < LAM_SCALAR_WORDS; i++)
      scalar->words[i] = i * LAM_WORD < size ? lam_load64(value + i * LAM_WORD) : sign;
  }
}

LAM_RULE int lam_outcome(uint64_t a, uint64_t b) {
  return 1 << ((a >= b) + (a > b));
}

/* One of LAM_IS_LESS, LAM_IS_EQUAL and LAM_IS_GREATER. */
LAM_RULE int lam_scalar_compare(int domain, const lam_scalar *a, const lam_scalar *b) {
  uint64_t sign = lam_sign_bit(LAM_WORD);
  if (domain == LAM_DOMAIN_BYTES)
    return lam_text_equal(a->text, b->text)  ? LAM_IS_EQUAL
           : lam_text_less(a->text, b->text) ? LAM_IS_LESS
                                             : LAM_IS_GREATER;
  if (domain != LAM_DOMAIN_WIDE) {
    sign = domain == LAM_DOMAIN_SIGNED ? sign : 0;
    return lam_outcome(a->words[0] ^ sign, b->words[0] ^ sign);
  }
  int outcome = LAM_IS_EQUAL;
  for (int i = LAM_SCALAR_WORDS - 1; i >= 0; i--, sign = 0) {
    if (outcome == LAM_IS_EQUAL)
      outcome = lam_outcome(a->words[i] ^ sign, b->words[i] ^ sign);
  }
  return outcome;
}

/* How a value compares with the first of some ascending scalars that is not below it, or the last.
 */
LAM_RULE int lam_scalar_search(int domain, const lam_scalar *value, const lam_scalar *sorted,
                               int64_t count) {
  while (count > 1) {
    int64_t half = count / 2;
    bool is_above = lam_scalar_compare(domain, value, &sorted[half - 1]) == LAM_IS_GREATER;
    sorted += is_above ? half : 0;
    count = is_above ? count - half : half;
  }
  return lam_scalar_compare(domain, value, sorted);
}

/* A LIKE pattern is bytes and these two. */
enum { LAM_LIKE_ANY_RUN = 256, LAM_LIKE_ANY_ONE };

LAM_RULE uint32_t lam_next_character(lam_text text, uint32_t at, bool is_text) {
  do
    at++;
  while (is_text && at < text.size && lam_utf8_continues(text.data[at]));
  return at;
}

/* The next place where a pattern could start to match, or the text's size. It looks for both ends
 * of the pattern's first plain bytes, a word of places at a time. */
LAM_RULE uint32_t lam_skip_to_match(lam_text text, uint32_t at, const uint16_t *pattern,
                                    int64_t count) {
  const uint64_t ones = UINT64_MAX / UINT8_MAX;
  if (pattern[0] >= LAM_LIKE_ANY_RUN)
    return at;
  uint32_t gap = 0;
  while (gap + 1 < count && gap < LAM_WORD && pattern[gap + 1] < LAM_LIKE_ANY_RUN)
    gap++;
  uint32_t end = text.size > gap ? text.size - gap : 0;
  for (; at < end && end >= LAM_WORD; at += LAM_WORD) {
    /* The last word overlaps the one before. What its shift brings in matches, but at `end`. */
    uint32_t first = at < end - LAM_WORD ? at : end - LAM_WORD;
    uint64_t differences = ((lam_load64(text.data + first) ^ ones * pattern[0]) |
                            (lam_load64(text.data + first + gap) ^ ones * pattern[gap])) >>
                           (at - first) * LAM_BYTE_BITS;
    uint64_t equal = (differences - ones) & ~differences & ones << (LAM_BYTE_BITS - 1);
    if (equal) {
      at += (uint32_t)lam_bit_width(equal & (0 - equal)) / LAM_BYTE_BITS - 1;
      return at < end ? at : text.size;
    }
  }
  while (at < end && text.data[at] != pattern[0])
    at++;
  return at < end ? at : text.size;
}

/* Plain bytes at the pattern's end can only match the text's. On a mismatch before them, only the
 * last `%` need take one more character. */
LAM_RULE bool lam_like(lam_text text, const uint16_t *pattern, int64_t count, bool is_text) {
  for (; count > 0 && pattern[count - 1] < LAM_LIKE_ANY_RUN; count--, text.size--) {
    if (text.size == 0 || text.data[text.size - 1] != pattern[count - 1])
      return false;
  }
  int64_t step = 0, retry_step = -1;
  for (uint32_t at = 0, retry_at = 0; at < text.size;) {
    int wanted = step < count ? pattern[step] : -1;
    if (wanted == LAM_LIKE_ANY_ONE || wanted == text.data[at]) {
      at = lam_next_character(text, at, is_text && wanted == LAM_LIKE_ANY_ONE);
      step++;
      continue;
    }
    if (wanted == LAM_LIKE_ANY_RUN)
      retry_step = step + 1;
    else if (retry_step >= 0)
      at = lam_next_character(text, retry_at, is_text);
    else
      return false;
    if ((step = retry_step) == count)
      return true;
    at = retry_at = lam_skip_to_match(text, at, pattern + step, count - step);
  }
  while (step < count && pattern[step] == LAM_LIKE_ANY_RUN)
    step++;
  return step == count;
}

LAM_RULE int64_t lam_character_count(lam_text text) {
  int64_t count = 0;
  for (uint32_t at = 0; at < text.size; at++)
    count += !lam_utf8_continues(text.data[at]);
  return count;
}

#endif
