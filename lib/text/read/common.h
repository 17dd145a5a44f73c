/* The spellings that most values have. Surveying and building each take them without a call, and
 * where both are done at once, a value is scanned once. */
#ifndef LAM_TEXT_READ_COMMON_H
#define LAM_TEXT_READ_COMMON_H

#include "text/read/moments.h"

typedef enum lam_spelling {
  LAM_SPELT_WHOLE,
  LAM_SPELT_WITH_POINT,
  LAM_SPELT_WITH_COMMA,
  LAM_SPELT_AS_ISO_DATE
} lam_spelling;

typedef struct lam_common {
  lam_digits digits;
  uint64_t mantissa;
  int64_t days;
} lam_common;

/* LAM_PADDING bytes can be read after the text. */
LAM_SPECIALISED bool lam_scan_common(lam_span text, lam_spelling spelling, lam_common *value) {
  if (spelling == LAM_SPELT_AS_ISO_DATE)
    return text.size == LAM_ISO_DATE_BYTES && lam_scan_iso_date(text.data, &value->days);
  uint8_t mark = spelling == LAM_SPELT_WHOLE ? '0' : spelling == LAM_SPELT_WITH_POINT ? '.' : ',';
  return lam_scan_padded_number(text, mark, &value->digits, &value->mantissa);
}

/* The bits of the int64, the double or the date that a spelling stands for. */
LAM_SPECIALISED int64_t lam_common_bits(lam_spelling spelling, const lam_common *value) {
  static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  if (spelling == LAM_SPELT_AS_ISO_DATE)
    return value->days;
  bool is_negative = value->digits.traits & LAM_NEGATIVE;
  int64_t bits = (int64_t)value->mantissa;
  if (spelling == LAM_SPELT_WHOLE)
    return is_negative ? -bits : bits;
  /* Both are exact, so the quotient is the nearest double. */
  double size = (double)bits / powers[value->digits.scale];
  memcpy(&bits, &(double){is_negative ? -size : size}, sizeof bits);
  return bits;
}

#endif
