/* A field's text as a value of a column's type. */
#ifndef LAM_TEXT_READ_FIELDS_H
#define LAM_TEXT_READ_FIELDS_H

#include "text/builder.h"
#include "text/read/moments.h"

static inline lam_span lam_trim(lam_span text) {
  while (text.size > 0 && text.data[text.size - 1] == ' ')
    text.size--;
  while (text.size > 0 && text.data[0] == ' ')
    text = (lam_span){text.data + 1, text.size - 1};
  return text;
}

/* true and false, in any case. */
bool lam_scan_bool(lam_span text, uint8_t *value);

/* Whether a column of this one value would have a type other than string. */
bool lam_looks_typed(lam_span text);

/* Fails, naming the column and the text, unless one of the readings gives a value of the type. */
lam_status lam_check_field(lam_span name, const lam_arrow_type *type, unsigned readings,
                           lam_span text, lam_error *error);

lam_status lam_add_any_field(lam_builder *builder, unsigned readings, lam_span text,
                             lam_error *error);

/* The same, with the common cases inline. LAM_PADDING bytes can be read after the text. */
static inline __attribute__((always_inline)) lam_status
lam_add_field(lam_builder *builder, uint8_t kind, unsigned readings, lam_span text,
              lam_error *error) {
  enum { SHORT_TEXT = 48 };
  static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const lam_arrow_type *type = &builder->column->type;
  lam_digits digits;
  uint64_t mantissa;
  int64_t word;
  if (kind == LAM_ARROW_STRING && text.size <= SHORT_TEXT) {
    LAM_TRY(lam_bytes_room(&builder->bytes, text.size, error));
    memcpy(builder->bytes.data + builder->bytes.size, text.data, SHORT_TEXT);
    return lam_builder_end_at(builder, builder->bytes.size += text.size, error);
  }
  if (kind == LAM_ARROW_INTEGER && type->width == sizeof word && !type->is_unsigned &&
      lam_scan_padded_number(text, '0', &digits, &mantissa)) {
    word = digits.traits & LAM_NEGATIVE ? -(int64_t)mantissa : (int64_t)mantissa;
  } else if (kind == LAM_ARROW_FLOAT && type->width == sizeof(double) &&
             lam_scan_padded_number(text, readings & LAM_AS_POINT ? '.' : ',', &digits,
                                    &mantissa)) {
    /* Both are exact, so the quotient is the nearest double. */
    double size = (double)(int64_t)mantissa / powers[digits.scale];
    memcpy(&word, &(double){digits.traits & LAM_NEGATIVE ? -size : size}, sizeof word);
  } else if (kind != LAM_ARROW_DATE || text.size != LAM_ISO_DATE_BYTES ||
             !lam_scan_iso_date(text.data, &word)) {
    return lam_add_any_field(builder, readings, text, error);
  }
  LAM_TRY(lam_bytes_room(&builder->values, sizeof word, error));
  memcpy(builder->values.data + builder->values.size, &word, sizeof word);
  builder->values.size += type->width;
  builder->length++;
  return LAM_OK;
}

/* The byte that two hexadecimal digits spell, or -1. */
int lam_hexadecimal_byte(const uint8_t *digits);

#endif
