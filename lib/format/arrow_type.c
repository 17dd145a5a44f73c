/* Converts between Arrow's format strings and lam_arrow_type. */
#include "format/arrow_type.h"
#include "format/key_values.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct spelling {
  const char *format; /* what follows a colon is the type's parameters */
  const char *name;
  uint8_t kind, width, unit;
  bool is_unsigned;
} spelling;

static const spelling spellings[] = {
    {"l", "int64", LAM_ARROW_INTEGER, 8, 0, false},
    {"u", "string", LAM_ARROW_STRING, 0, 0, false},
    {"g", "float64", LAM_ARROW_FLOAT, 8, 0, false},
    {"i", "int32", LAM_ARROW_INTEGER, 4, 0, false},
    {"s", "int16", LAM_ARROW_INTEGER, 2, 0, false},
    {"c", "int8", LAM_ARROW_INTEGER, 1, 0, false},
    {"L", "uint64", LAM_ARROW_INTEGER, 8, 0, true},
    {"I", "uint32", LAM_ARROW_INTEGER, 4, 0, true},
    {"S", "uint16", LAM_ARROW_INTEGER, 2, 0, true},
    {"C", "uint8", LAM_ARROW_INTEGER, 1, 0, true},
    {"f", "float32", LAM_ARROW_FLOAT, 4, 0, false},
    {"e", "float16", LAM_ARROW_FLOAT, 2, 0, false},
    {"n", "null", LAM_ARROW_NULL, 0, 0, false},
    {"b", "bool", LAM_ARROW_BOOL, 0, 0, false},
    {"z", "binary", LAM_ARROW_BINARY, 0, 0, false},
    {"Z", "large_binary", LAM_ARROW_LARGE_BINARY, 0, 0, false},
    {"U", "large_string", LAM_ARROW_LARGE_STRING, 0, 0, false},
    {"vz", "binary_view", LAM_ARROW_BINARY_VIEW, 0, 0, false},
    {"vu", "string_view", LAM_ARROW_STRING_VIEW, 0, 0, false},
    {"w:", "fixed_size_binary", LAM_ARROW_FIXED_BINARY, 0, 0, false},
    {"d:", "decimal", LAM_ARROW_DECIMAL, 0, 0, false},
    {"tdD", "date32", LAM_ARROW_DATE, 4, 0, false},
    {"tdm", "date64", LAM_ARROW_DATE, 8, 0, false},
    {"tts", "time32[s]", LAM_ARROW_TIME, 4, LAM_SECONDS, false},
    {"ttm", "time32[ms]", LAM_ARROW_TIME, 4, LAM_MILLIS, false},
    {"ttu", "time64[us]", LAM_ARROW_TIME, 8, LAM_MICROS, false},
    {"ttn", "time64[ns]", LAM_ARROW_TIME, 8, LAM_NANOS, false},
    {"tss:", "timestamp[s", LAM_ARROW_TIMESTAMP, 8, LAM_SECONDS, false},
    {"tsm:", "timestamp[ms", LAM_ARROW_TIMESTAMP, 8, LAM_MILLIS, false},
    {"tsu:", "timestamp[us", LAM_ARROW_TIMESTAMP, 8, LAM_MICROS, false},
    {"tsn:", "timestamp[ns", LAM_ARROW_TIMESTAMP, 8, LAM_NANOS, false},
    {"tDs", "duration[s]", LAM_ARROW_DURATION, 8, LAM_SECONDS, false},
    {"tDm", "duration[ms]", LAM_ARROW_DURATION, 8, LAM_MILLIS, false},
    {"tDu", "duration[us]", LAM_ARROW_DURATION, 8, LAM_MICROS, false},
    {"tDn", "duration[ns]", LAM_ARROW_DURATION, 8, LAM_NANOS, false},
    {"tiM", "month_interval", LAM_ARROW_INTERVAL, 4, 0, false},
    {"tiD", "day_time_interval", LAM_ARROW_INTERVAL, 8, 0, false},
    {"tin", "month_day_nano_interval", LAM_ARROW_INTERVAL, 16, 0, false},
    {"+s", "struct", LAM_ARROW_STRUCT, 0, 0, false},
    {"+l", "list", LAM_ARROW_LIST, 0, 0, false},
    {"+L", "large_list", LAM_ARROW_LARGE_LIST, 0, 0, false},
    {"+vl", "list_view", LAM_ARROW_LIST_VIEW, 0, 0, false},
    {"+vL", "large_list_view", LAM_ARROW_LARGE_LIST_VIEW, 0, 0, false},
    {"+w:", "fixed_size_list", LAM_ARROW_FIXED_LIST, 0, 0, false},
    {"+m", "map", LAM_ARROW_MAP, 0, 0, false},
    {"+ud:", "union", LAM_ARROW_UNION, 0, 0, false},
    {"+us:", "union", LAM_ARROW_UNION, 0, 0, false},
    {"+r", "run_end_encoded", LAM_ARROW_RUN_END_ENCODED, 0, 0, false},
};

/* Reads up to `limit` numbers between commas. Returns their count, or 0 if anything else follows.
 */
static int parse_numbers(const char *text, int32_t *numbers, int limit) {
  for (int count = 0; count < limit; text++) {
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || number < INT32_MIN || number > INT32_MAX)
      return 0;
    numbers[count++] = (int32_t)number;
    if (*end != ',')
      return *end ? 0 : count;
    text = end;
  }
  return 0;
}

static bool parse_parameters(const char *text, lam_arrow_type *type) {
  int32_t numbers[] = {0, 0, LAM_DECIMAL128_BYTES * CHAR_BIT};
  switch (type->kind) {
  case LAM_ARROW_TIMESTAMP:
    type->zone = lam_span_of(text);
    return true;
  case LAM_ARROW_DECIMAL:
    if (parse_numbers(text, numbers, LAM_COUNT_OF(numbers)) < 2)
      return false;
    type->precision = numbers[0];
    type->scale = numbers[1];
    type->width = numbers[2] / CHAR_BIT;
    return type->width == sizeof(int32_t) || type->width == sizeof(int64_t) ||
           type->width == LAM_DECIMAL128_BYTES || type->width == LAM_DECIMAL256_BYTES;
  case LAM_ARROW_UNION:
    return true;
  default:
    return parse_numbers(text, &type->width, 1) == 1 && type->width >= 0;
  }
}

bool lam_arrow_type_parse(const char *format, lam_arrow_type *type) {
  for (int64_t index = 0; index < LAM_COUNT_OF(spellings); index++) {
    const spelling *known = &spellings[index];
    size_t length = strlen(known->format);
    if (strncmp(format, known->format, length) != 0)
      continue;
    *type = (lam_arrow_type){.kind = known->kind,
                             .unit = known->unit,
                             .is_unsigned = known->is_unsigned,
                             .width = known->width};
    return format[length - 1] == ':' ? parse_parameters(format + length, type) : !format[length];
  }
  return false;
}

static const spelling *spelling_of(const lam_arrow_type *type) {
  static const spelling unknown = {"?", "unknown", LAM_ARROW_NONE, 0, 0, false};
  for (int64_t index = 0; index < LAM_COUNT_OF(spellings); index++) {
    const spelling *known = &spellings[index];
    if (known->kind == type->kind && known->unit == type->unit &&
        known->is_unsigned == type->is_unsigned && (!known->width || known->width == type->width))
      return known;
  }
  return &unknown;
}

void lam_arrow_type_format(const lam_arrow_type *type, char format[LAM_FORMAT_BYTES]) {
  const char *start = spelling_of(type)->format;
  if (type->kind == LAM_ARROW_DECIMAL && type->width == LAM_DECIMAL128_BYTES)
    snprintf(format, LAM_FORMAT_BYTES, "%s%d,%d", start, type->precision, type->scale);
  else if (type->kind == LAM_ARROW_DECIMAL)
    snprintf(format, LAM_FORMAT_BYTES, "%s%d,%d,%d", start, type->precision, type->scale,
             type->width * CHAR_BIT);
  else if (type->kind == LAM_ARROW_FIXED_BINARY || type->kind == LAM_ARROW_FIXED_LIST)
    snprintf(format, LAM_FORMAT_BYTES, "%s%d", start, type->width);
  else
    memcpy(format, start, strlen(start) + 1);
}

void lam_arrow_type_describe(const lam_arrow_type *type, char *text, size_t size) {
  const char *name = spelling_of(type)->name;
  if (type->kind == LAM_ARROW_DECIMAL)
    snprintf(text, size, "%s%d(%d, %d)", name, type->width * CHAR_BIT, type->precision,
             type->scale);
  else if (type->kind == LAM_ARROW_FIXED_BINARY || type->kind == LAM_ARROW_FIXED_LIST)
    snprintf(text, size, "%s[%d]", name, type->width);
  else if (type->zone.size > 0)
    snprintf(text, size, "%s, %.*s]", name, (int)lam_min(type->zone.size, (int64_t)size),
             (const char *)type->zone.data);
  else
    snprintf(text, size, "%s%s", name, type->kind == LAM_ARROW_TIMESTAMP ? "]" : "");
}

bool lam_arrow_type_equals(const lam_arrow_type *a, const lam_arrow_type *b) {
  return a->kind == b->kind && a->unit == b->unit && a->is_unsigned == b->is_unsigned &&
         a->keys_are_sorted == b->keys_are_sorted && a->width == b->width &&
         a->precision == b->precision && a->scale == b->scale && lam_spans_equal(a->zone, b->zone);
}

enum lam_layout lam_arrow_type_layout(const lam_arrow_type *type) {
  switch (type->kind) {
  case LAM_ARROW_NULL:
    return LAM_LAYOUT_NULL;
  case LAM_ARROW_BOOL:
    return LAM_LAYOUT_BITS;
  case LAM_ARROW_BINARY:
  case LAM_ARROW_STRING:
    return LAM_LAYOUT_BYTES;
  case LAM_ARROW_LARGE_BINARY:
  case LAM_ARROW_LARGE_STRING:
    return LAM_LAYOUT_LARGE_BYTES;
  case LAM_ARROW_BINARY_VIEW:
  case LAM_ARROW_STRING_VIEW:
    return LAM_LAYOUT_BYTE_VIEWS;
  case LAM_ARROW_STRUCT:
    return LAM_LAYOUT_STRUCT;
  case LAM_ARROW_LIST:
  case LAM_ARROW_MAP:
    return LAM_LAYOUT_LIST;
  case LAM_ARROW_LARGE_LIST:
    return LAM_LAYOUT_LARGE_LIST;
  case LAM_ARROW_FIXED_LIST:
    return LAM_LAYOUT_FIXED_LIST;
  case LAM_ARROW_LIST_VIEW:
    return LAM_LAYOUT_LIST_VIEW;
  case LAM_ARROW_LARGE_LIST_VIEW:
    return LAM_LAYOUT_LARGE_LIST_VIEW;
  default:
    return LAM_LAYOUT_FIXED;
  }
}

bool lam_arrow_type_is_text(const lam_arrow_type *type) {
  return type->kind == LAM_ARROW_STRING || type->kind == LAM_ARROW_LARGE_STRING ||
         type->kind == LAM_ARROW_STRING_VIEW;
}

int32_t lam_decimal_digits(int32_t width) {
  const double digits_per_bit = 0.30102999566398;
  return (int32_t)((width * CHAR_BIT - 1) * digits_per_bit);
}
