/* Dates and times as people write them. */
#ifndef LAM_TEXT_READ_MOMENTS_H
#define LAM_TEXT_READ_MOMENTS_H

#include "format/calendar.h"
#include "text/read/numbers.h"

/* The ways to read a value other than as text. A column keeps those that fit all its values. */
enum lam_reading {
  LAM_AS_BOOL = 1,
  LAM_AS_POINT = 2, /* a number with a decimal point */
  LAM_AS_COMMA = 4,
  LAM_AS_DAY_FIRST = 8, /* a date in which 03/04 is in April; both orders fit 2024-04-03 */
  LAM_AS_MONTH_FIRST = 16,
  LAM_AS_CLOCK = 32,
  LAM_AS_NUMBER = LAM_AS_POINT | LAM_AS_COMMA,
  LAM_AS_DATE = LAM_AS_DAY_FIRST | LAM_AS_MONTH_FIRST,
  LAM_AS_ANYTHING = LAM_AS_BOOL | LAM_AS_NUMBER | LAM_AS_DATE | LAM_AS_CLOCK
};

enum lam_moment_trait {
  LAM_HAS_CLOCK = 1,
  LAM_ZONED = 2,
  LAM_UNZONED = 4,
  LAM_NEEDS_NANOS = 8,
  LAM_BEYOND_NANOS = 16, /* too far from 1970 for a timestamp of that unit */
  LAM_BEYOND_MICROS = 32,
  LAM_NEEDS_ORDER = 64, /* the two orders give different dates */
  LAM_NOT_ISO = 128
};

typedef struct lam_moment {
  int64_t days;
  int64_t nanos; /* from that day's start, in UTC if there is a zone */
  uint8_t traits;
} lam_moment;

enum { LAM_ISO_DATE_BYTES = sizeof "2024-01-31" - 1 };

/* The common case: the first bytes are YYYY-MM-DD, in a year that every unit can hold. */
static inline bool lam_scan_iso_date(const uint8_t *text, int64_t *days) {
  enum { FIRST_YEAR = 1678, LAST_YEAR = 2261 };
  const uint64_t zeros = 0x2d30302d30303030, headroom = 0x7f76767f76767676;
  const uint64_t high_bits = 0x8080808080808080;
  uint64_t word;
  uint8_t digit[sizeof word];
  memcpy(&word, text, sizeof word);
  word ^= zeros;
  memcpy(digit, &word, sizeof word);
  const uint8_t *last = text + sizeof word;
  if (((word | (word + headroom)) & high_bits) || !lam_is_digit(last[0]) || !lam_is_digit(last[1]))
    return false;
  unsigned year = digit[0] * 1000U + digit[1] * 100U + digit[2] * 10U + digit[3];
  unsigned month = digit[5] * 10U + digit[6], day = (last[0] - '0') * 10U + (last[1] - '0');
  if (year < FIRST_YEAR || year > LAST_YEAR || !lam_is_valid_date(year, month, day))
    return false;
  *days = lam_days_since_1970(year, month, day);
  return true;
}

/* Those of `readings` that fit, among dates and the clock. `*moment` is by the first of them. */
unsigned lam_scan_moment(lam_span text, unsigned readings, lam_moment *moment);

/* For a date, time, timestamp or duration type. False unless it holds the value exactly. */
bool lam_store_moment(lam_span text, unsigned readings, const lam_arrow_type *type, uint8_t *value);

#endif
