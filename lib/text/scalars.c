/* Spells numbers, dates and times. */
#include "text/scalars.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SECONDS_IN_MINUTE = 60, SECONDS_IN_HOUR = 3600, SECONDS_IN_DAY = 86400, DECIMAL = 10 };
enum { HALF_FRACTION_BITS = 10, HALF_EXPONENT_MAX = 31, HALF_LEAST_POWER = -24, HALF_DIGITS = 3 };

static const int64_t ticks_in_second[] = {1, 1000, 1000000, 1000000000};

int64_t lam_load_integer(const uint8_t *value, int32_t width, bool is_unsigned) {
  int64_t number = !is_unsigned && (int8_t)value[width - 1] < 0 ? -1 : 0;
  memcpy(&number, value, (size_t)width);
  return number;
}

static double load_half(const uint8_t *value) {
  int64_t bits = lam_load_integer(value, sizeof(uint16_t), true);
  int exponent = (int)(bits >> HALF_FRACTION_BITS) & HALF_EXPONENT_MAX;
  int fraction = (int)bits & ((1 << HALF_FRACTION_BITS) - 1);
  double size = fraction ? NAN : INFINITY;
  if (exponent == 0)
    size = ldexp(fraction, HALF_LEAST_POWER);
  else if (exponent < HALF_EXPONENT_MAX)
    size = ldexp(fraction + (1 << HALF_FRACTION_BITS), HALF_LEAST_POWER + exponent - 1);
  return bits > INT16_MAX ? -size : size;
}

double lam_load_float(const uint8_t *value, int32_t width) {
  union {
    float single;
    double full;
  } number;
  if (width == sizeof(uint16_t))
    return load_half(value);
  memcpy(&number, value, (size_t)width);
  return width == sizeof(float) ? number.single : number.full;
}

static bool reads_back(const char *text, double number, int32_t width) {
  if (width != sizeof(uint16_t))
    return (width == sizeof(float) ? strtof(text, NULL) : strtod(text, NULL)) == number;
  double parsed = strtod(text, NULL);
  if (parsed == 0)
    return number == 0;
  int power = (int)lam_max(ilogb(parsed) - HALF_FRACTION_BITS, HALF_LEAST_POWER);
  return ldexp(nearbyint(ldexp(parsed, -power)), power) == number;
}

static void put_float(lam_output *out, double number, int32_t width) {
  if (!isfinite(number)) {
    lam_put_text(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    return;
  }
  char text[sizeof "-1.2345678901234567e-308"];
  int digits = width == sizeof(double) ? DBL_DIG : width == sizeof(float) ? FLT_DIG : HALF_DIGITS;
  do
    snprintf(text, sizeof text, "%.*g", digits, number);
  while (digits++ < DBL_DECIMAL_DIG && !reads_back(text, number, width));
  lam_put_text(out, text);
  if (!strpbrk(text, ".e"))
    lam_put_text(out, ".0");
}

/* Divides a little-endian number by ten, and returns the remainder. `*count` drops as it shrinks.
 */
static char next_digit(uint32_t *words, int *count) {
  uint64_t remainder = 0;
  for (int index = *count - 1; index >= 0; index--) {
    uint64_t part = remainder << (sizeof *words * CHAR_BIT) | words[index];
    words[index] = (uint32_t)(part / DECIMAL);
    remainder = part % DECIMAL;
  }
  while (*count > 0 && words[*count - 1] == 0)
    --*count;
  return (char)('0' + remainder);
}

/* Two's complement of any width up to 32 bytes, with a point before the last `scale` digits. */
static void put_decimal(lam_output *out, const lam_arrow_type *type, const uint8_t *value) {
  enum { WORDS = LAM_DECIMAL256_BYTES / sizeof(uint32_t), MOST_DIGITS = 80 };
  bool is_negative = !type->is_unsigned && (int8_t)value[type->width - 1] < 0;
  uint32_t words[WORDS];
  memset(words, is_negative ? UCHAR_MAX : 0, sizeof words);
  memcpy(words, value, (size_t)type->width);
  int count = (int)lam_divide_up(type->width, sizeof *words);
  for (int index = 0, carry = 1; is_negative && index < count; index++) {
    words[index] = ~words[index] + (uint32_t)carry;
    carry &= words[index] == 0;
  }
  char digits[MOST_DIGITS];
  int size = 0;
  while (size < MOST_DIGITS && (count > 0 || size <= type->scale))
    digits[MOST_DIGITS - ++size] = next_digit(words, &count);
  int scale = (int)lam_min(lam_max(type->scale, 0), size);
  lam_put(out, "-", is_negative);
  lam_put(out, digits + MOST_DIGITS - size, size - scale);
  lam_put(out, ".", scale > 0);
  lam_put(out, digits + MOST_DIGITS - scale, scale);
}

static int64_t floor_divide(int64_t number, int64_t divisor, int64_t *remainder) {
  bool borrows = number % divisor < 0;
  *remainder = number % divisor + (borrows ? divisor : 0);
  return number / divisor - borrows;
}

/* Counts from 1 March 2000, which starts a cycle of 400 years and puts each leap day last. */
static void put_date(lam_output *out, int64_t days) {
  enum { DAYS_TO_CYCLE = 11017, CYCLE = 146097, CENTURY = 36524, FOUR_YEARS = 1461, YEAR = 365 };
  enum { MONTHS = 12, MARCH = 3, LAST_PLAIN_YEAR = 9999 };
  static const int month_days[MONTHS] = {31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29};
  int64_t day;
  int64_t year = 2000 + 400 * floor_divide(days - DAYS_TO_CYCLE, CYCLE, &day);
  int64_t centuries = lam_min(day / CENTURY, 3);
  day -= centuries * CENTURY;
  year += 100 * centuries + 4 * floor_divide(day, FOUR_YEARS, &day);
  int64_t years = lam_min(day / YEAR, 3);
  day -= years * YEAR;
  int month = 0;
  while (day >= month_days[month])
    day -= month_days[month++];
  year += years + (month + MARCH > MONTHS);
  const char *sign = year < 0 ? "-" : year > LAST_PLAIN_YEAR ? "+" : "";
  lam_put_format(out, "%s%04" PRId64 "-%02d-%02d", sign, year < 0 ? -year : year,
                 (month + MARCH - 1) % MONTHS + 1, (int)day + 1);
}

static void put_fraction(lam_output *out, int64_t ticks, uint8_t unit) {
  enum { DIGITS_PER_UNIT = 3 };
  if (ticks != 0)
    lam_put_format(out, ".%0*" PRId64, unit * DIGITS_PER_UNIT, ticks);
}

static void put_clock(lam_output *out, uint64_t seconds) {
  lam_put_format(out, "%02" PRIu64 ":%02d:%02d", seconds / SECONDS_IN_HOUR,
                 (int)(seconds % SECONDS_IN_HOUR / SECONDS_IN_MINUTE),
                 (int)(seconds % SECONDS_IN_MINUTE));
}

static void put_timestamp(lam_output *out, const lam_arrow_type *type, int64_t ticks) {
  int64_t fraction;
  int64_t second;
  int64_t seconds = floor_divide(ticks, ticks_in_second[type->unit], &fraction);
  put_date(out, floor_divide(seconds, SECONDS_IN_DAY, &second));
  lam_put_text(out, "T");
  put_clock(out, (uint64_t)second);
  put_fraction(out, fraction, type->unit);
  lam_put(out, "Z", type->zone.size > 0);
}

static void put_elapsed(lam_output *out, const lam_arrow_type *type, int64_t ticks) {
  uint64_t size = ticks < 0 ? 0 - (uint64_t)ticks : (uint64_t)ticks;
  uint64_t second = (uint64_t)ticks_in_second[type->unit];
  lam_put(out, "-", ticks < 0);
  if (type->kind == LAM_ARROW_TIME)
    put_clock(out, size / second);
  else
    lam_put_format(out, "PT%" PRIu64, size / second);
  put_fraction(out, (int64_t)(size % second), type->unit);
  lam_put(out, "S", type->kind == LAM_ARROW_DURATION);
}

void lam_put_scalar(lam_output *out, const lam_arrow_type *type, const uint8_t *value) {
  if (type->kind == LAM_ARROW_INTEGER || type->kind == LAM_ARROW_DECIMAL) {
    put_decimal(out, type, value);
    return;
  }
  int64_t ticks = lam_load_integer(value, type->width, false);
  if (type->kind == LAM_ARROW_FLOAT)
    put_float(out, lam_load_float(value, type->width), type->width);
  else if (type->kind == LAM_ARROW_DATE)
    put_date(out, ticks);
  else if (type->kind == LAM_ARROW_TIMESTAMP)
    put_timestamp(out, type, ticks);
  else
    put_elapsed(out, type, ticks);
}

bool lam_scalar_is_number(const lam_arrow_type *type, const uint8_t *value) {
  if (type->kind == LAM_ARROW_FLOAT)
    return isfinite(lam_load_float(value, type->width));
  return type->kind == LAM_ARROW_INTEGER || type->kind == LAM_ARROW_DECIMAL;
}

void lam_put_uuid(lam_output *out, const uint8_t *value) {
  for (const char *shape = "xxxx-xx-xx-xx-xxxxxx"; *shape; shape++) {
    if (*shape == '-')
      lam_put_text(out, "-");
    else
      lam_put_format(out, "%02x", *value++);
  }
}
