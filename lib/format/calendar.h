/* The Gregorian calendar, extended to the years within ten million of year 0. */
#ifndef LAM_FORMAT_CALENDAR_H
#define LAM_FORMAT_CALENDAR_H

#include "core/base.h"

static inline bool lam_is_valid_date(int64_t year, unsigned month, unsigned day) {
  static const uint8_t lengths[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (month >= sizeof lengths || day == 0)
    return false;
  return day <= lengths[month] || (month == 2 && day == lengths[2] + 1U && year % 4 == 0 &&
                                   (year % 100 != 0 || year % 400 == 0));
}

/* Years start in March here, which puts each leap day last. The bias keeps them positive. */
static inline int64_t lam_days_since_1970(int64_t year, unsigned month, unsigned day) {
  enum { BIAS_CYCLES = 25000, CYCLE_YEARS = 400, CYCLE_DAYS = 146097, DAYS_TO_1970 = 719469 };
  static const uint16_t since_march[] = {0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
  uint32_t years = (uint32_t)(year + (int64_t)BIAS_CYCLES * CYCLE_YEARS - (month <= 2));
  return (int64_t)years * 365 + years / 4 - years / 100 + years / CYCLE_YEARS + since_march[month] +
         day - DAYS_TO_1970 - (int64_t)BIAS_CYCLES * CYCLE_DAYS;
}

#endif
