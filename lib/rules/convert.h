/* One fixed-width value, from its stored form to Arrow's and back. No value changes in silence. */
#ifndef LAM_RULES_CONVERT_H
#define LAM_RULES_CONVERT_H

#include "rules/bits.h"
#include "rules/fault.h"
#include "rules/types.h"

#define LAM_JULIAN_EPOCH_DAY INT64_C(2440588)
#define LAM_MILLIS_PER_SECOND INT64_C(1000)
#define LAM_MILLIS_PER_DAY INT64_C(86400000)
#define LAM_NANOS_PER_DAY INT64_C(86400000000000)
enum { LAM_WORD = 8 };

/* Resizes a little-endian two's complement integer. Widths over a word are whole words. */
LAM_RULE lam_fault_kind lam_resize_signed(const uint8_t *from, int from_width, uint8_t *to,
                                          int to_width) {
  int low_width = (int)lam_min(from_width, LAM_WORD);
  int64_t low = lam_sign_extend(lam_load(from, low_width), low_width);
  bool fits = to_width >= LAM_WORD || lam_sign_extend((uint64_t)low, to_width) == low;
  for (int at = LAM_WORD; at < from_width; at += LAM_WORD)
    fits &= (int64_t)lam_load64(from + at) == low >> 63;
  lam_store(to, (uint64_t)low, (int)lam_min(to_width, LAM_WORD));
  for (int at = LAM_WORD; at < to_width; at += LAM_WORD)
    lam_store(to + at, (uint64_t)(low >> 63), LAM_WORD);
  return fits ? LAM_FAULT_NONE : LAM_FAULT_RANGE;
}

/* An integer of 1 to 8 bytes. Reads a whole word. */
LAM_RULE int64_t lam_load_big_endian(const uint8_t *from, int64_t size) {
  return (int64_t)lam_swap64(lam_load64(from)) >> ((LAM_WORD - size) * LAM_BYTE_BITS);
}

/* Reads up to a word past `from + size`. */
LAM_RULE lam_fault_kind lam_from_big_endian(const uint8_t *from, int64_t size, uint8_t *to,
                                            int width) {
  if (size == 0)
    return LAM_FAULT_VALUES;
  int8_t sign = (int8_t)((int8_t)from[0] >> 7);
  for (; size > width; from++, size--) {
    if ((int8_t)from[0] != sign || (int8_t)from[1] >> 7 != sign)
      return LAM_FAULT_RANGE;
  }
  for (int at = 0; at < width; at += LAM_WORD, size -= LAM_WORD) {
    int64_t word = sign;
    if (size > 0)
      word = lam_load_big_endian(from + lam_max(size - LAM_WORD, 0), lam_min(size, LAM_WORD));
    lam_store(to + at, (uint64_t)word, (int)lam_min(width, LAM_WORD));
  }
  return LAM_FAULT_NONE;
}

LAM_RULE lam_fault_kind lam_to_big_endian(const uint8_t *from, int width, uint8_t *to, int size) {
  int8_t sign = (int8_t)((int8_t)from[width - 1] >> 7);
  for (int i = 0; i < size; i++)
    to[size - 1 - i] = i < width ? from[i] : (uint8_t)sign;
  bool fits = (int8_t)to[0] >> 7 == sign;
  for (int i = size; i < width; i++)
    fits &= (int8_t)from[i] == sign;
  return fits ? LAM_FAULT_NONE : LAM_FAULT_RANGE;
}

/* Whether `days * per_day + rest` fits 64 bits, for 0 <= rest < per_day. */
LAM_RULE bool lam_days_fit(int64_t days, int64_t per_day, int64_t rest) {
  if (days >= 0)
    return days <= (INT64_MAX - rest) / per_day;
  return days + 1 >= (INT64_MIN + (per_day - rest)) / per_day;
}

/* Spark counts microseconds from the Julian epoch in 64 bits, and lets that wrap for the last
 * years of its range; wrapping back gives the timestamp that it was given. */
LAM_RULE lam_fault_kind lam_from_int96(const uint8_t *from, int64_t nanos_per_unit, uint8_t *to) {
  int64_t nanos = (int64_t)lam_load64(from);
  int64_t day = (int32_t)lam_load32(from + LAM_WORD) + nanos / LAM_NANOS_PER_DAY;
  nanos %= LAM_NANOS_PER_DAY;
  if (nanos < 0) {
    nanos += LAM_NANOS_PER_DAY;
    day--;
  }
  int64_t per_day = LAM_NANOS_PER_DAY / nanos_per_unit;
  int64_t rest = nanos / nanos_per_unit;
  lam_store(to, (uint64_t)(day - LAM_JULIAN_EPOCH_DAY) * (uint64_t)per_day + (uint64_t)rest,
            LAM_WORD);
  bool fits = lam_days_fit(day - LAM_JULIAN_EPOCH_DAY, per_day, rest) ||
              (nanos_per_unit == LAM_MILLIS_PER_SECOND && lam_days_fit(day, per_day, rest));
  return fits ? LAM_FAULT_NONE : LAM_FAULT_INT96;
}

LAM_RULE void lam_copy_value(const uint8_t *from, uint8_t *to, int width) {
  int at = 0;
  for (; at + LAM_WORD <= width; at += LAM_WORD)
    lam_store(to + at, lam_load64(from + at), LAM_WORD);
  if (at < width)
    lam_store(to + at, lam_load(from + at, width - at), width - at);
}

/* `size` is the stored value's; `to` takes `width` bytes. */
LAM_RULE lam_fault_kind lam_to_arrow(int conversion, const uint8_t *from, int64_t size, uint8_t *to,
                                     int width) {
  switch (conversion) {
  case LAM_CONVERT_SIGNED:
    return lam_resize_signed(from, (int)size, to, width);
  case LAM_CONVERT_UNSIGNED: /* some writers extend the top bit as if it were a sign */
    return lam_resize_signed(from, (int)size, to, width) == LAM_FAULT_NONE ||
                   lam_load(from, (int)size) <= lam_low_bits(width * LAM_BYTE_BITS)
               ? LAM_FAULT_NONE
               : LAM_FAULT_RANGE;
  case LAM_CONVERT_BIG_ENDIAN:
    return lam_from_big_endian(from, size, to, width);
  case LAM_CONVERT_INT96_NANOS:
    return lam_from_int96(from, 1, to);
  case LAM_CONVERT_INT96_MICROS:
    return lam_from_int96(from, LAM_MILLIS_PER_SECOND, to);
  case LAM_CONVERT_INT96_MILLIS:
    return lam_from_int96(from, LAM_MILLIS_PER_SECOND * LAM_MILLIS_PER_SECOND, to);
  default:
    lam_copy_value(from, to, width);
    return LAM_FAULT_NONE;
  }
}

LAM_RULE lam_fault_kind lam_scale_seconds(const uint8_t *from, uint8_t *to, int width) {
  int64_t seconds = lam_sign_extend(lam_load(from, width), width);
  int64_t most = (int64_t)lam_low_bits(width * LAM_BYTE_BITS - 1) / LAM_MILLIS_PER_SECOND;
  lam_store(to, (uint64_t)seconds * LAM_MILLIS_PER_SECOND, width);
  return seconds <= most && seconds >= -most ? LAM_FAULT_NONE : LAM_FAULT_RANGE;
}

LAM_RULE lam_fault_kind lam_to_days(const uint8_t *from, uint8_t *to) {
  int64_t millis = (int64_t)lam_load64(from);
  int64_t days = millis / LAM_MILLIS_PER_DAY;
  lam_store(to, (uint64_t)days, sizeof(int32_t));
  if (millis % LAM_MILLIS_PER_DAY != 0)
    return LAM_FAULT_PARTIAL_DAY;
  return days == (int32_t)days ? LAM_FAULT_NONE : LAM_FAULT_RANGE;
}

/* `from` has `width` bytes, and the stored value `size`. */
LAM_RULE lam_fault_kind lam_from_arrow(int conversion, const uint8_t *from, int width, uint8_t *to,
                                       int size) {
  switch (conversion) {
  case LAM_CONVERT_SIGNED:
    return lam_resize_signed(from, width, to, size);
  case LAM_CONVERT_UNSIGNED:
    lam_store(to, lam_load(from, width), size);
    return LAM_FAULT_NONE;
  case LAM_CONVERT_BIG_ENDIAN:
    return lam_to_big_endian(from, width, to, size);
  case LAM_CONVERT_SECONDS:
    return lam_scale_seconds(from, to, width);
  case LAM_CONVERT_DATE64:
    return lam_to_days(from, to);
  default:
    lam_copy_value(from, to, width);
    return LAM_FAULT_NONE;
  }
}

#endif
