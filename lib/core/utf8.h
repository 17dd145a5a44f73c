/* What valid UTF-8 is, as a rule about each byte and the three before it. */
#ifndef LAM_CORE_UTF8_H
#define LAM_CORE_UTF8_H

#include "core/base.h"

enum { LAM_UTF8_LOOKBACK = 3 };

LAM_RULE bool lam_utf8_continues(uint8_t byte) {
  return (byte & 0xc0) == 0x80;
}

/* Text is valid if no byte is wrong, taking zeros before it and one zero after it. The rule has no
 * branches, so that a loop over it vectorises. */
LAM_RULE uint8_t lam_utf8_is_wrong(uint8_t third, uint8_t second, uint8_t previous, uint8_t byte) {
  uint8_t must_continue = (uint8_t)((previous >= 0xc0) | (second >= 0xe0) | (third >= 0xf0));
  uint8_t overlong = (uint8_t)(((previous & 0xfe) == 0xc0) | ((previous == 0xe0) & (byte < 0xa0)) |
                               ((previous == 0xf0) & (byte < 0x90)));
  uint8_t surrogate = (uint8_t)((previous == 0xed) & (byte >= 0xa0));
  uint8_t too_high = (uint8_t)(((previous == 0xf4) & (byte >= 0x90)) | (previous > 0xf4));
  return (uint8_t)((must_continue ^ lam_utf8_continues(byte)) | overlong | surrogate | too_high);
}

/* Checks the bytes at [first, end) of a text of `size` bytes; `end` may be `size + 1`. */
LAM_RULE bool lam_utf8_range_is_valid(const uint8_t *text, int64_t size, int64_t first,
                                      int64_t end) {
  uint8_t third = first >= 3 ? text[first - 3] : 0;
  uint8_t second = first >= 2 ? text[first - 2] : 0;
  uint8_t previous = first >= 1 ? text[first - 1] : 0;
  uint8_t wrong = 0;
  for (int64_t i = first; i < end; i++) {
    uint8_t byte = i < size ? text[i] : 0;
    wrong |= lam_utf8_is_wrong(third, second, previous, byte);
    third = second;
    second = previous;
    previous = byte;
  }
  return !wrong;
}

/* The size of the character at the start of `text`, or 0 if it is not valid. */
LAM_RULE int lam_utf8_character_size(const uint8_t *text, int64_t available) {
  int size = 1 + (text[0] >= 0xc0) + (text[0] >= 0xe0) + (text[0] >= 0xf0);
  return size <= available && lam_utf8_range_is_valid(text, size, 0, size + 1) ? size : 0;
}

#endif
