/* Finds where JSON values start and end. */
#include "format/json_spans.h"
#include "format/key_values.h"

#include <stdlib.h>

static lam_span after(lam_span text, int64_t count) {
  return (lam_span){text.data + count, text.size - count};
}

static bool is_space(uint8_t byte) {
  return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Skips space, and then `mark` if it comes next. */
static bool take(lam_span *text, char mark) {
  while (text->size > 0 && is_space(text->data[0]))
    *text = after(*text, 1);
  if (text->size == 0 || text->data[0] != (uint8_t)mark)
    return false;
  *text = after(*text, 1);
  return true;
}

/* Takes the text up to the next comma, colon, space or closing bracket outside any nesting. */
static lam_span take_value(lam_span *text) {
  take(text, ' ');
  int64_t depth = 0;
  bool in_string = false;
  int64_t size = 0;
  for (; size < text->size; size++) {
    uint8_t byte = text->data[size];
    if (byte == '"')
      in_string = !in_string;
    else if (in_string)
      size += byte == '\\';
    else if (byte == '{' || byte == '[')
      depth++;
    else if (byte == '}' || byte == ']'
                 ? depth-- == 0
                 : depth == 0 && (byte == ',' || byte == ':' || is_space(byte)))
      break;
  }
  lam_span value = {text->data, size < text->size ? size : 0};
  *text = after(*text, value.size);
  return value;
}

lam_json_walk lam_json_members(lam_span value) {
  lam_json_walk walk = {.rest = value};
  walk.is_object = take(&walk.rest, '{');
  if (!walk.is_object && !take(&walk.rest, '['))
    walk.rest.size = 0;
  return walk;
}

bool lam_json_next(lam_json_walk *walk) {
  if (walk->rest.size == 0)
    return false;
  walk->is_complete = take(&walk->rest, walk->is_object ? '}' : ']');
  if (walk->is_complete)
    return false;
  if (walk->is_object) {
    walk->key = take_value(&walk->rest);
    if (!take(&walk->rest, ':'))
      return false;
  }
  walk->value = take_value(&walk->rest);
  take(&walk->rest, ',');
  return walk->value.size > 0;
}

bool lam_json_is(lam_span value, const char *text) {
  return value.size >= 2 && value.data[0] == '"' &&
         lam_span_is((lam_span){value.data + 1, value.size - 2}, text);
}

lam_span lam_json_member(lam_span object, const char *key) {
  for (lam_json_walk walk = lam_json_members(object); lam_json_next(&walk);)
    if (lam_json_is(walk.key, key))
      return walk.value;
  return (lam_span){0};
}

enum { HEX_DIGITS = 4, UNIT_ESCAPE_BYTES = 2 + HEX_DIGITS };

/* Takes one \uXXXX, or returns -1. */
static int32_t take_code_unit(lam_span *text) {
  char digits[HEX_DIGITS + 1] = {0};
  if (text->size < UNIT_ESCAPE_BYTES || text->data[0] != '\\' || text->data[1] != 'u')
    return -1;
  memcpy(digits, text->data + 2, HEX_DIGITS);
  if (strspn(digits, "0123456789abcdefABCDEF") != HEX_DIGITS)
    return -1;
  *text = after(*text, UNIT_ESCAPE_BYTES);
  return (int32_t)strtol(digits, NULL, 16);
}

static int32_t take_code_point(lam_span *text) {
  enum { HIGH = 0xd800, LOW = 0xdc00, HALF_BITS = 10, FIRST_PAIRED = 0x10000 };
  int32_t unit = take_code_unit(text);
  if (unit < HIGH || unit >= LOW)
    return unit;
  int32_t low = take_code_unit(text);
  return low < LOW ? -1 : FIRST_PAIRED + ((unit - HIGH) << HALF_BITS) + (low - LOW);
}

static uint8_t *put_utf8(uint8_t *at, int32_t code_point) {
  enum { TAIL_BITS = 6, TAIL_MARK = 0x80, TAIL_MASK = 0x3f };
  static const uint8_t lead_marks[] = {0, 0xc0, 0xe0, 0xf0};
  int tails = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  *at++ = (uint8_t)(lead_marks[tails] | code_point >> (tails * TAIL_BITS));
  while (tails-- > 0)
    *at++ = (uint8_t)(TAIL_MARK | ((code_point >> (tails * TAIL_BITS)) & TAIL_MASK));
  return at;
}

int64_t lam_json_unescape(lam_span value, uint8_t *text) {
  static const char letters[] = "\"\\/bfnrt";
  static const char meanings[] = "\"\\/\b\f\n\r\t";
  if (value.size < 2 || value.data[0] != '"')
    return -1;
  uint8_t *at = text;
  for (lam_span rest = {value.data + 1, value.size - 2}; rest.size > 0;) {
    const char *letter = rest.size > 1 ? memchr(letters, rest.data[1], sizeof letters - 1) : NULL;
    if (rest.data[0] != '\\') {
      *at++ = rest.data[0];
      rest = after(rest, 1);
    } else if (letter) {
      *at++ = (uint8_t)meanings[letter - letters];
      rest = after(rest, 2);
    } else {
      int32_t code_point = take_code_point(&rest);
      if (code_point < 0)
        return -1;
      at = put_utf8(at, code_point);
    }
  }
  return at - text;
}
