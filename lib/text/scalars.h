/* Fixed-width Arrow values as text. */
#ifndef LAM_TEXT_SCALARS_H
#define LAM_TEXT_SCALARS_H

#include "format/arrow_type.h"
#include "text/output.h"

/* Writes a value of any fixed-width type but binary. Times are ISO 8601, in UTC if they have a
 * zone; floats take the fewest digits that read back the same. No character needs an escape. */
enum { LAM_SCALAR_BYTES = 96 };
char *lam_spell_scalar(char *at, const lam_arrow_type *type, const uint8_t *value);
void lam_put_scalar(lam_output *out, const lam_arrow_type *type, const uint8_t *value);

/* Whether that text is a JSON number. */
bool lam_scalar_is_number(const lam_arrow_type *type, const uint8_t *value);

void lam_put_uuid(lam_output *out, const uint8_t *value);

/* Little-endian, of up to 8 bytes. */
static inline int64_t lam_load_integer(const uint8_t *value, int32_t width, bool is_unsigned) {
  int64_t number;
  int32_t narrow;
  if (width == sizeof number) {
    memcpy(&number, value, sizeof number);
    return number;
  }
  if (width == sizeof narrow) {
    memcpy(&narrow, value, sizeof narrow);
    return is_unsigned ? (int64_t)(uint32_t)narrow : narrow;
  }
  if (width == 1)
    return is_unsigned ? (int64_t)*value : (int8_t)*value;
  int64_t extended = !is_unsigned && (int8_t)value[width - 1] < 0 ? -1 : 0;
  memcpy(&extended, value, (size_t)width);
  return extended;
}

/* Of 2, 4 or 8 bytes. */
double lam_load_float(const uint8_t *value, int32_t width);

#endif
