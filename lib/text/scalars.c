/* Spells numbers, dates and times. */
#include "text/scalars.h"
#include "text/libraries.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SECONDS_IN_MINUTE = 60, SECONDS_IN_HOUR = 3600, SECONDS_IN_DAY = 86400, DECIMAL = 10 };
enum { HALF_FRACTION_BITS = 10, HALF_EXPONENT_MAX = 31, HALF_LEAST_POWER = -24 };

static const int64_t ticks_in_second[] = {1, 1000, 1000000, 1000000000};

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
  if (width == sizeof(float))
    memcpy(&number.single, value, sizeof(float));
  else
    memcpy(&number.full, value, sizeof(double));
  return width == sizeof(float) ? number.single : number.full;
}

static bool reads_back_as_half(const char *text, int size, double number) {
  double parsed = lam_read_double(text, size);
  if (parsed == 0)
    return number == 0;
  int power = (int)lam_max(ilogb(parsed) - HALF_FRACTION_BITS, HALF_LEAST_POWER);
  return ldexp(nearbyint(ldexp(parsed, -power)), power) == number;
}

/* The double with the fewest digits that rounds to the same half. */
static double shorten_half(double number) {
  char text[LAM_FLOAT_TEXT_BYTES];
  for (int digits = 1; digits < DBL_DIG; digits++) {
    int size = snprintf(text, sizeof text, "%.*g", digits, number);
    if (reads_back_as_half(text, size, number))
      return lam_read_double(text, size);
  }
  return number;
}

static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324"
                                  "25262728293031323334353637383940414243444546474849"
                                  "50515253545556575859606162636465666768697071727374"
                                  "75767778798081828384858687888990919293949596979899";

static inline char *spell_pair(char *at, uint64_t number) {
  return mempcpy(at, digit_pairs + 2 * number, 2);
}

static const uint64_t powers_of_ten[] = {1,    10,   100,  1e3,  1e4,  1e5,  1e6,
                                         1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                         1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

/* With zeros in front, up to `least_digits`. */
static inline char *spell_count(char *at, uint64_t number, int least_digits) {
  enum { HUNDRED = 100, LOG_OF_TWO = 1233, LOG_SHIFT = 12 };
  int digits =
      ((int)sizeof number * CHAR_BIT - __builtin_clzll(number | 1)) * LOG_OF_TWO >> LOG_SHIFT;
  digits = (int)lam_max(digits + (number >= powers_of_ten[digits]), least_digits);
  int left = digits;
  for (; left >= 2; left -= 2, number /= HUNDRED)
    spell_pair(at + left - 2, number % HUNDRED);
  if (left > 0)
    *at = (char)('0' + number);
  return at + digits;
}

static inline char *spell_sign(char *at, int64_t number, uint64_t *size) {
  *size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
  *at = '-';
  return at + (number < 0);
}

static inline char *spell_scaled(char *at, int64_t number, int scale) {
  uint64_t size;
  at = spell_sign(at, number, &size);
  if (scale <= 0)
    return spell_count(at, size, 1);
  at = spell_count(at, size / powers_of_ten[scale], 1);
  *at = '.';
  return spell_count(at + 1, size % powers_of_ten[scale], scale);
}

static char *spell_float(char *at, double number, int32_t width) {
  if (!isfinite(number))
    return stpcpy(at, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
  if (width == sizeof(float))
    return lam_spell_single(at, (float)number);
  return lam_spell_double(at, width == sizeof(double) ? number : shorten_half(number));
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
static char *spell_long_decimal(char *at, const lam_arrow_type *type, const uint8_t *value) {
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
  at = mempcpy(at, "-", is_negative);
  at = mempcpy(at, digits + MOST_DIGITS - size, (size_t)(size - scale));
  at = stpcpy(at, scale > 0 ? "." : "");
  return mempcpy(at, digits + MOST_DIGITS - scale, (size_t)scale);
}

static char *spell_decimal(char *at, const lam_arrow_type *type, const uint8_t *value) {
  int64_t low, high;
  if (type->width != LAM_DECIMAL128_BYTES || type->scale >= LAM_COUNT_OF(powers_of_ten))
    return spell_long_decimal(at, type, value);
  memcpy(&low, value, sizeof low);
  memcpy(&high, value + sizeof low, sizeof high);
  return high == -(low < 0) ? spell_scaled(at, low, type->scale)
                            : spell_long_decimal(at, type, value);
}

static int64_t floor_divide(int64_t number, int64_t divisor, int64_t *remainder) {
  bool borrows = number % divisor < 0;
  *remainder = number % divisor + (borrows ? divisor : 0);
  return number / divisor - borrows;
}

/* Counts from 1 March 2000, which starts a cycle of 400 years and puts each leap day last. From
 * March on, every five months have 153 days. */
static char *spell_date(char *at, int64_t days) {
  enum { DAYS_TO_CYCLE = 11017, CYCLE = 146097, FOUR_YEARS = 1461, FIVE_MONTHS = 153 };
  enum { MONTHS = 12, MARCH = 3, YEAR_DIGITS = 4, LAST_PLAIN_YEAR = 9999 };
  int64_t rest;
  int64_t year = 2000 + 400 * floor_divide(days - DAYS_TO_CYCLE, CYCLE, &rest);
  uint32_t quarter_days = 4 * (uint32_t)rest + 3, in_century = quarter_days % CYCLE | 3;
  uint32_t fifth_days = in_century % FOUR_YEARS / 4 * 5 + 2,
           month = fifth_days / FIVE_MONTHS + MARCH;
  year += 100 * (quarter_days / CYCLE) + in_century / FOUR_YEARS + (month > MONTHS);
  uint64_t size;
  *at = '+';
  at = year > LAST_PLAIN_YEAR ? at + 1 : at;
  at = spell_sign(at, year, &size);
  at = spell_count(at, size, YEAR_DIGITS);
  *at++ = '-';
  at = spell_pair(at, month > MONTHS ? month - MONTHS : month);
  *at++ = '-';
  return spell_pair(at, fifth_days % FIVE_MONTHS / 5 + 1);
}

static char *spell_fraction(char *at, uint64_t ticks, uint8_t unit) {
  enum { DIGITS_PER_UNIT = 3 };
  *at = '.';
  return ticks == 0 ? at : spell_count(at + 1, ticks, unit * DIGITS_PER_UNIT);
}

static char *spell_clock(char *at, uint64_t seconds) {
  at = spell_count(at, seconds / SECONDS_IN_HOUR, 2);
  *at++ = ':';
  at = spell_pair(at, seconds % SECONDS_IN_HOUR / SECONDS_IN_MINUTE);
  *at++ = ':';
  return spell_pair(at, seconds % SECONDS_IN_MINUTE);
}

static char *spell_timestamp(char *at, const lam_arrow_type *type, int64_t ticks) {
  int64_t fraction;
  int64_t second;
  int64_t seconds = floor_divide(ticks, ticks_in_second[type->unit], &fraction);
  at = spell_date(at, floor_divide(seconds, SECONDS_IN_DAY, &second));
  *at++ = 'T';
  at = spell_fraction(spell_clock(at, (uint64_t)second), (uint64_t)fraction, type->unit);
  *at = 'Z';
  return at + (type->zone.size > 0);
}

static char *spell_elapsed(char *at, const lam_arrow_type *type, int64_t ticks) {
  uint64_t size, second = (uint64_t)ticks_in_second[type->unit];
  at = spell_sign(at, ticks, &size);
  at = type->kind == LAM_ARROW_TIME ? spell_clock(at, size / second)
                                    : spell_count(stpcpy(at, "PT"), size / second, 1);
  at = spell_fraction(at, size % second, type->unit);
  *at = 'S';
  return at + (type->kind == LAM_ARROW_DURATION);
}

char *lam_spell_scalar(char *at, const lam_arrow_type *type, const uint8_t *value) {
  if (type->kind == LAM_ARROW_DECIMAL)
    return spell_decimal(at, type, value);
  if (type->kind == LAM_ARROW_FLOAT)
    return spell_float(at, lam_load_float(value, type->width), type->width);
  int64_t number = lam_load_integer(value, type->width, type->is_unsigned);
  if (type->kind == LAM_ARROW_INTEGER)
    return type->is_unsigned ? spell_count(at, (uint64_t)number, 1) : spell_scaled(at, number, 0);
  if (type->kind == LAM_ARROW_DATE)
    return spell_date(
        at, type->width == sizeof(int32_t)
                ? number
                : floor_divide(number, SECONDS_IN_DAY * ticks_in_second[LAM_MILLIS], &number));
  return type->kind == LAM_ARROW_TIMESTAMP ? spell_timestamp(at, type, number)
                                           : spell_elapsed(at, type, number);
}

void lam_put_scalar(lam_output *out, const lam_arrow_type *type, const uint8_t *value) {
  char text[LAM_SCALAR_BYTES];
  lam_put(out, text, lam_spell_scalar(text, type, value) - text);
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
