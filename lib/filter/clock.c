/* Dates and times as ISO 8601 spells them. */
#include "filter/bind.h"
#include "format/calendar.h"

#include <string.h>

enum { HOURS = 24, SIXTY = 60, DECIMAL = 10, YEAR_DIGITS = 4 };
#define NANOS_PER_SECOND INT64_C(1000000000)

static bool take(const char **text, const char *characters) {
  bool found = **text && strchr(characters, **text);
  *text += found;
  return found;
}

static bool take_number(const char **text, int least_digits, int most_digits, int below,
                        int *number) {
  int digits = 0;
  for (*number = 0; digits < most_digits && **text >= '0' && **text <= '9'; digits++)
    *number = *number * DECIMAL + *(*text)++ - '0';
  return digits >= least_digits && *number < below;
}

static bool take_date(const char **text, int64_t *days) {
  int year = 0, month = 0, day = 0;
  if (!take_number(text, YEAR_DIGITS, YEAR_DIGITS + 2, INT32_MAX, &year) || !take(text, "-") ||
      !take_number(text, 1, 2, INT32_MAX, &month) || !take(text, "-") ||
      !take_number(text, 1, 2, INT32_MAX, &day) ||
      !lam_is_valid_date(year, (unsigned)month, (unsigned)day))
    return false;
  *days = lam_days_since_1970(year, (unsigned)month, (unsigned)day);
  return true;
}

static bool take_time(const char **text, int64_t *nanos) {
  int hours = 0, minutes = 0, seconds = 0, digit = 0;
  if (!take_number(text, 1, 2, HOURS, &hours) || !take(text, ":") ||
      !take_number(text, 2, 2, SIXTY, &minutes) ||
      (take(text, ":") && !take_number(text, 2, 2, SIXTY, &seconds)))
    return false;
  *nanos = (((int64_t)hours * SIXTY + minutes) * SIXTY + seconds) * NANOS_PER_SECOND;
  int64_t unit = take(text, ".") ? NANOS_PER_SECOND / DECIMAL : 0;
  for (; unit > 0 && take_number(text, 1, 1, DECIMAL, &digit); unit /= DECIMAL)
    *nanos += digit * unit;
  return true;
}

static bool take_offset(const char **text, int64_t *nanos) {
  int sign = **text == '-' ? -1 : 1, hours = 0, minutes = 0;
  if (take(text, "Zz"))
    return true;
  if (!take(text, "+-") || !take_number(text, 2, 2, HOURS, &hours) ||
      ((take(text, ":") || **text) && !take_number(text, 2, 2, SIXTY, &minutes)))
    return false;
  *nanos = sign * ((int64_t)hours * SIXTY + minutes) * SIXTY * NANOS_PER_SECOND;
  return true;
}

bool lam_parse_time(const char *text, lam_nanos *nanos) {
  int64_t time = 0;
  bool parsed = take_time(&text, &time) && !*text;
  *nanos = time;
  return parsed;
}

bool lam_parse_timestamp(const char *text, lam_nanos *nanos, bool *has_offset) {
  int64_t days = 0, time = 0, offset = 0;
  if (!take_date(&text, &days) || (*text && !(take(&text, "T ") && take_time(&text, &time))))
    return false;
  take(&text, " ");
  *has_offset = *text;
  bool parsed = !*has_offset || (take_offset(&text, &offset) && !*text);
  *nanos = (lam_nanos)days * LAM_NANOS_PER_DAY + time - offset;
  return parsed;
}
