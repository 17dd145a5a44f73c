/* One Arrow type without its children, and its spelling as a C Data Interface format string. */
#ifndef LAM_FORMAT_ARROW_TYPE_H
#define LAM_FORMAT_ARROW_TYPE_H

#include "format/metadata.h"

LAM_BEGIN_C

/* Numbered as the Type union of Arrow's Schema.fbs. */
enum lam_arrow_kind {
  LAM_ARROW_NONE,
  LAM_ARROW_NULL,
  LAM_ARROW_INTEGER,
  LAM_ARROW_FLOAT,
  LAM_ARROW_BINARY,
  LAM_ARROW_STRING,
  LAM_ARROW_BOOL,
  LAM_ARROW_DECIMAL,
  LAM_ARROW_DATE,
  LAM_ARROW_TIME,
  LAM_ARROW_TIMESTAMP,
  LAM_ARROW_INTERVAL,
  LAM_ARROW_LIST,
  LAM_ARROW_STRUCT,
  LAM_ARROW_UNION,
  LAM_ARROW_FIXED_BINARY,
  LAM_ARROW_FIXED_LIST,
  LAM_ARROW_MAP,
  LAM_ARROW_DURATION,
  LAM_ARROW_LARGE_BINARY,
  LAM_ARROW_LARGE_STRING,
  LAM_ARROW_LARGE_LIST,
  LAM_ARROW_RUN_END_ENCODED,
  LAM_ARROW_BINARY_VIEW,
  LAM_ARROW_STRING_VIEW,
  LAM_ARROW_LIST_VIEW,
  LAM_ARROW_LARGE_LIST_VIEW
};

enum {
  LAM_DECIMAL128_BYTES = 16,
  LAM_DECIMAL256_BYTES = 32,
  LAM_FORMAT_BYTES = 48 /* holds any format string, apart from its time zone */
};

/* Members that do not apply to the kind are zero. */
typedef struct lam_arrow_type {
  uint8_t kind; /* enum lam_arrow_kind */
  uint8_t unit; /* enum lam_time_unit */
  bool is_unsigned;
  bool keys_are_sorted;
  int32_t width; /* bytes of a fixed-width value, or items of a fixed-size list */
  int32_t precision, scale;
  lam_span zone;
} lam_arrow_type;

/* False if the string is no format. The zone points into it. */
bool lam_arrow_type_parse(const char *format, lam_arrow_type *type);

/* Writes the format string up to the time zone. */
void lam_arrow_type_format(const lam_arrow_type *type, char format[LAM_FORMAT_BYTES]);

/* Writes a name for people, such as "timestamp[us, UTC]", cut to fit. */
void lam_arrow_type_describe(const lam_arrow_type *type, char *text, size_t size);

bool lam_arrow_type_equals(const lam_arrow_type *a, const lam_arrow_type *b);

enum lam_layout lam_arrow_type_layout(const lam_arrow_type *type);

bool lam_arrow_type_is_text(const lam_arrow_type *type);

/* The most digits that a decimal of `width` bytes holds. */
int32_t lam_decimal_digits(int32_t width);

LAM_END_C

#endif
