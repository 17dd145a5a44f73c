/* Arrow's values as SQLite's. A number that neither an integer nor a double holds becomes its
 * digits, times become the text that SQLite's date functions take, and nested values become JSON.
 */
#include "extension.h"

#include <math.h>
#include <stdio.h>

enum {
  DECIMAL = 10,
  VIEW_BYTES = 16,
  INLINE_VIEW_BYTES = 12,
  MOST_LIMBS = 8,
  MOST_DIGITS = 80,
  LARGEST_EXACT_POWER = 22,
  ROOM_BYTES = 2 * MOST_DIGITS
};
#define EXACT_DECIMALS 1000000000000000 /* a double keeps 15 digits */

/* The Gregorian calendar, counted from 1 March of the year 0. */
enum { DAYS_TO_1970 = 719468, ERA_DAYS = 146097, LEAP_CYCLE_DAYS = 1461 };
enum { YEAR_DAYS = 365, FIVE_MONTH_DAYS = 153, MONTHS = 12, LAST_PLAIN_YEAR = 9999 };
enum { SECONDS_PER_DAY = 86400, SIXTY = 60 };

typedef struct cell {
  int type; /* SQLITE_INTEGER and so on */
  int64_t integer;
  double real;
  const char *bytes;
  int64_t size;
  char room[ROOM_BYTES];
} cell;

static int64_t signed_at(const void *values, int width, int64_t index) {
  return width == sizeof(int64_t)   ? ((const int64_t *)values)[index]
         : width == sizeof(int32_t) ? ((const int32_t *)values)[index]
         : width == sizeof(int16_t) ? ((const int16_t *)values)[index]
                                    : ((const int8_t *)values)[index];
}

static uint64_t unsigned_at(const void *values, int width, int64_t index) {
  return (uint64_t)signed_at(values, width, index) & UINT64_MAX >> (64 - 8 * width);
}

static bool bit_at(const void *bits, int64_t index) {
  return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

static double half_to_double(uint64_t bits) {
  enum { FRACTION_BITS = 10, TOP_EXPONENT = 31, BIAS = 25, SIGN = 0x8000 };
  int exponent = (int)(bits >> FRACTION_BITS) & TOP_EXPONENT;
  int fraction = (int)bits & ((1 << FRACTION_BITS) - 1);
  double size = exponent == TOP_EXPONENT ? (fraction ? NAN : INFINITY)
                : exponent               ? ldexp(fraction + (1 << FRACTION_BITS), exponent - BIAS)
                                         : ldexp(fraction, 1 - BIAS);
  return bits & SIGN ? -size : size;
}

static void set_text(cell *value, const char *end) {
  value->type = SQLITE_TEXT;
  value->bytes = value->room;
  value->size = end - value->room;
}

/* Writes `mark` unless it is 0, and then at least `least` digits. */
static char *put_digits(char *to, char mark, uint64_t number, int least) {
  int count = 1;
  for (uint64_t rest = number; (rest /= DECIMAL) > 0 || count < least;)
    count++;
  *to = mark;
  to += mark != 0;
  for (int at = count - 1; at >= 0; at--, number /= DECIMAL)
    to[at] = (char)('0' + number % DECIMAL);
  return to + count;
}

static int64_t floor_divide(int64_t number, int64_t divisor) {
  return number / divisor - (number % divisor < 0);
}

static char *put_day(char *to, int64_t day) {
  int64_t century = floor_divide(4 * (day + DAYS_TO_1970) + 3, ERA_DAYS);
  int64_t in_century = day + DAYS_TO_1970 - floor_divide(century * ERA_DAYS, 4);
  int64_t year = (4 * in_century + 3) / LEAP_CYCLE_DAYS;
  int64_t in_year = in_century - year * LEAP_CYCLE_DAYS / 4;
  int64_t month = (5 * in_year + 2) / FIVE_MONTH_DAYS;
  year += 100 * century + (month + 2) / MONTHS;
  to = put_digits(to,
                  year < 0                 ? '-'
                  : year > LAST_PLAIN_YEAR ? '+'
                                           : 0,
                  (uint64_t)(year < 0 ? -year : year), 4);
  to = put_digits(to, '-', (uint64_t)((month + 2) % MONTHS + 1), 2);
  return put_digits(to, '-', (uint64_t)(in_year - (FIVE_MONTH_DAYS * month + 2) / 5 + 1), 2);
}

bool parse_day(const char *text, int64_t *day) {
  int year, month, date;
  char spelt[ROOM_BYTES];
  if (sscanf(text, "%4d-%2d-%2d", &year, &month, &date) != 3 || year < 1 || month < 1)
    return false;
  year -= month < 3;
  *day = year * YEAR_DAYS + year / 4 - year / 100 + year / 400 +
         (FIVE_MONTH_DAYS * ((month + MONTHS - 3) % MONTHS) + 2) / 5 + date - 1 - DAYS_TO_1970;
  return strncmp(text, spelt, (size_t)(put_day(spelt, *day) - spelt)) == 0;
}

static char *put_time(char *to, char mark, const value_type *type, uint64_t units) {
  uint64_t per_second = (uint64_t)type->per_day / SECONDS_PER_DAY, seconds = units / per_second;
  to = put_digits(to, mark, seconds / SIXTY / SIXTY, 2);
  to = put_digits(to, ':', seconds / SIXTY % SIXTY, 2);
  to = put_digits(to, ':', seconds % SIXTY, 2);
  return units % per_second ? put_digits(to, '.', units % per_second, type->scale) : to;
}

static void read_moment(const value_type *type, int64_t units, cell *value) {
  char *end = value->room;
  if (type->kind == KIND_TIME) {
    end = put_time(end, units < 0 ? '-' : 0, type, units < 0 ? -(uint64_t)units : (uint64_t)units);
  } else {
    int64_t in_day = units % type->per_day;
    end = put_day(end, floor_divide(units, type->per_day));
    if (type->kind == KIND_TIMESTAMP)
      end = put_time(end, ' ', type, (uint64_t)(in_day < 0 ? in_day + type->per_day : in_day));
  }
  set_text(value, end);
}

/* The limbs are in two's complement, and are used up. */
static void spell_decimal(uint32_t *limbs, int scale, cell *value) {
  bool is_negative = (int32_t)limbs[MOST_LIMBS - 1] < 0, has_more = true;
  bool has_point = scale > 0 && scale < MOST_DIGITS;
  char digits[ROOM_BYTES], *first = digits + MOST_DIGITS + 2;
  for (uint64_t i = 0, carry = 1; is_negative && i < MOST_LIMBS; i++, carry >>= 32)
    limbs[i] = (uint32_t)(carry += (uint32_t)~limbs[i]);
  *first = '\0';
  for (int count = 0; has_more || (has_point && count <= scale); count++) {
    uint64_t rest = 0;
    has_more = false;
    for (int i = MOST_LIMBS - 1; i >= 0; i--, rest %= DECIMAL) {
      rest = rest << 32 | limbs[i];
      has_more |= (limbs[i] = (uint32_t)(rest / DECIMAL)) != 0;
    }
    if (has_point && count == scale)
      *--first = '.';
    *--first = (char)('0' + rest);
  }
  sqlite3_snprintf(ROOM_BYTES, value->room, has_point || !scale ? "%s%s" : "%s%se%d",
                   is_negative ? "-" : "", first, -scale);
  set_text(value, value->room + strlen(value->room));
}

static void read_decimal(const value_type *type, const char *bytes, bool wants_digits,
                         cell *value) {
  uint32_t limbs[MOST_LIMBS];
  memset(limbs, (signed char)bytes[type->width - 1] < 0 ? UINT8_MAX : 0, sizeof limbs);
  memcpy(limbs, bytes, (size_t)type->width);
  memcpy(&value->integer, limbs, sizeof value->integer);
  bool fits = !wants_digits;
  for (int i = 2; i < MOST_LIMBS; i++)
    fits &= limbs[i] == (value->integer < 0 ? UINT32_MAX : 0);
  if (fits && type->scale == 0)
    return;
  if (!fits || type->scale < 0 || type->scale > LARGEST_EXACT_POWER) {
    spell_decimal(limbs, type->scale, value);
    return;
  }
  int scale = type->scale;
  for (; scale > 0 && value->integer % DECIMAL == 0; scale--)
    value->integer /= DECIMAL;
  double divisor = 1;
  while (scale-- > 0)
    divisor *= DECIMAL;
  value->type = SQLITE_FLOAT;
  value->real = (double)value->integer / divisor;
  if (value->integer <= -EXACT_DECIMALS || value->integer >= EXACT_DECIMALS)
    spell_decimal(limbs, type->scale, value);
}

/* Where a value's bytes or items start, and how many they are. */
static int64_t find_range(const value_type *type, const struct ArrowArray *array, int64_t at,
                          int64_t *size) {
  *size = type->width;
  if (type->layout == LAYOUT_FIXED)
    return at * type->width;
  int64_t start = signed_at(array->buffers[1], type->width, at);
  *size = type->layout == LAYOUT_VIEWS ? signed_at(array->buffers[2], type->width, at)
                                       : signed_at(array->buffers[1], type->width, at + 1) - start;
  return start;
}

static void read_bytes(const value_type *type, const struct ArrowArray *array, int64_t at,
                       cell *value) {
  value->type = type->kind == KIND_TEXT ? SQLITE_TEXT : SQLITE_BLOB;
  if (type->layout != LAYOUT_VIEWS) {
    int64_t start = find_range(type, array, at, &value->size);
    const char *bytes = array->buffers[type->layout == LAYOUT_FIXED ? 1 : 2];
    value->bytes = value->size ? bytes + start : "";
    return;
  }
  const int32_t *view = (const int32_t *)array->buffers[1] + at * VIEW_BYTES / (int)sizeof *view;
  value->size = view[0];
  value->bytes = view[0] <= INLINE_VIEW_BYTES ? (const char *)(view + 1)
                                              : (const char *)array->buffers[2 + view[2]] + view[3];
}

static void read_number(const value_type *type, const void *values, int64_t at, cell *value) {
  if (type->kind == KIND_FLOAT) {
    value->real = type->width == sizeof(double)  ? ((const double *)values)[at]
                  : type->width == sizeof(float) ? ((const float *)values)[at]
                                                 : half_to_double(unsigned_at(values, 2, at));
    value->type = isnan(value->real) ? SQLITE_NULL : SQLITE_FLOAT;
  } else if (type->kind == KIND_UNSIGNED) {
    value->integer = (int64_t)unsigned_at(values, type->width, at);
    if (value->integer < 0)
      set_text(value, put_digits(value->room, 0, (uint64_t)value->integer, 1));
  } else {
    value->integer =
        type->kind == KIND_BOOLEAN ? bit_at(values, at) : signed_at(values, type->width, at);
  }
}

static bool is_null(const value_type *type, const struct ArrowArray *array, int64_t at) {
  return (type->kind == KIND_NULL && !array->dictionary) ||
         (array->null_count != 0 && array->buffers[0] && !bit_at(array->buffers[0], at));
}

static void read_flat(const value_type *type, const struct ArrowArray *array, int64_t row,
                      bool wants_digits, cell *value) {
  int64_t at = array->offset + row;
  value->type = is_null(type, array, at) ? SQLITE_NULL : SQLITE_INTEGER;
  if (value->type == SQLITE_NULL)
    return;
  const char *values = array->buffers[1];
  if (array->dictionary)
    read_flat(type, array->dictionary, (int64_t)unsigned_at(values, type->index_width, at),
              wants_digits, value);
  else if (type->kind <= KIND_FLOAT)
    read_number(type, values, at, value);
  else if (type->kind == KIND_DECIMAL)
    read_decimal(type, values + at * type->width, wants_digits, value);
  else if (type->kind <= KIND_TIME)
    read_moment(type, signed_at(values, type->width, at), value);
  else
    read_bytes(type, array, at, value);
}

static void append_string(sqlite3_str *json, const char *bytes, int64_t size, bool is_hexadecimal) {
  sqlite3_str_appendchar(json, 1, '"');
  for (const char *at = bytes; at < bytes + size; at++) {
    if (is_hexadecimal || (unsigned char)*at < ' ')
      sqlite3_str_appendf(json, is_hexadecimal ? "%02X" : "\\u%04x", (unsigned char)*at);
    else if (*at == '"' || *at == '\\')
      sqlite3_str_appendf(json, "\\%c", *at);
    else
      sqlite3_str_appendchar(json, 1, *at);
  }
  sqlite3_str_appendchar(json, 1, '"');
}

static void append_flat(sqlite3_str *json, const value_type *type, const cell *value) {
  if (value->type == SQLITE_NULL)
    sqlite3_str_appendall(json, "null");
  else if (type->kind == KIND_BOOLEAN)
    sqlite3_str_appendall(json, value->integer ? "true" : "false");
  else if (value->type == SQLITE_INTEGER)
    sqlite3_str_appendf(json, "%lld", value->integer);
  else if (value->type == SQLITE_FLOAT && isinf(value->real))
    sqlite3_str_appendall(json, value->real < 0 ? "-9e999" : "9e999");
  else if (value->type == SQLITE_FLOAT)
    sqlite3_str_appendf(json, "%!.17g", value->real);
  else if (type->kind <= KIND_DECIMAL)
    sqlite3_str_append(json, value->bytes, (int)value->size);
  else
    append_string(json, value->bytes, value->size, value->type == SQLITE_BLOB);
}

static void append_json(sqlite3_str *json, const value_type *type, const struct ArrowArray *array,
                        int64_t row) {
  int64_t at = array->offset + row, count = type->child_count;
  bool is_struct = type->kind == KIND_STRUCT;
  if (type->kind < KIND_STRUCT || is_null(type, array, at)) {
    cell value;
    read_flat(type, array, row, true, &value);
    append_flat(json, type, &value);
    return;
  }
  int64_t start = is_struct ? at : find_range(type, array, at, &count);
  sqlite3_str_appendchar(json, 1, is_struct ? '{' : '[');
  for (int64_t i = 0; i < count; i++) {
    int64_t child = is_struct ? i : 0;
    sqlite3_str_appendchar(json, i > 0, ',');
    if (is_struct)
      append_string(json, type->children[i].name, (int64_t)strlen(type->children[i].name), false);
    sqlite3_str_appendchar(json, is_struct, ':');
    append_json(json, &type->children[child], array->children[child], start + i - child);
  }
  sqlite3_str_appendchar(json, 1, is_struct ? '}' : ']');
}

static void give_json(sqlite3_context *result, const value_type *type,
                      const struct ArrowArray *array, int64_t row) {
  sqlite3_str *json = sqlite3_str_new(sqlite3_context_db_handle(result));
  append_json(json, type, array, row);
  if (sqlite3_str_errcode(json) == SQLITE_OK)
    sqlite3_result_text(result, sqlite3_str_value(json), sqlite3_str_length(json),
                        SQLITE_TRANSIENT);
  else
    sqlite3_result_error_code(result, sqlite3_str_errcode(json));
  sqlite3_free(sqlite3_str_finish(json));
}

void give_value(sqlite3_context *result, const value_type *type, const struct ArrowArray *array,
                int64_t row) {
  if (type->kind >= KIND_STRUCT && !is_null(type, array, array->offset + row)) {
    give_json(result, type, array, row);
    return;
  }
  cell value;
  read_flat(type, array, row, false, &value);
  if (value.type == SQLITE_INTEGER)
    sqlite3_result_int64(result, value.integer);
  else if (value.type == SQLITE_FLOAT)
    sqlite3_result_double(result, value.real);
  else if (value.type == SQLITE_TEXT)
    sqlite3_result_text64(result, value.bytes, (sqlite3_uint64)value.size, SQLITE_TRANSIENT,
                          SQLITE_UTF8);
  else if (value.type == SQLITE_BLOB)
    sqlite3_result_blob64(result, value.bytes, (sqlite3_uint64)value.size, SQLITE_TRANSIENT);
  else
    sqlite3_result_null(result);
}
