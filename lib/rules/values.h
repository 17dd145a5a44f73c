/* A column chunk's values on their way out: dense, without nulls, in their stored form.
 *
 * A boolean takes a byte, a byte array is a lam_text, and the rest have their physical width. */
#ifndef LAM_RULES_VALUES_H
#define LAM_RULES_VALUES_H

#include "rules/page.h"
#include "rules/text.h"

typedef struct lam_values {
  const uint8_t *data;
  int64_t count;
  int64_t text_bytes; /* the sum of the sizes, for byte arrays */
} lam_values;

LAM_RULE bool lam_is_byte_array(const lam_value_type *type) {
  return type->physical == LAM_BYTE_ARRAY;
}

LAM_RULE int32_t lam_dense_width(const lam_value_type *type) {
  return lam_is_byte_array(type) ? (int32_t)sizeof(lam_text) : type->physical_width;
}

/* Any value as its stored bytes, without a length. */
LAM_RULE lam_text lam_value_text(const lam_value_type *type, const uint8_t *values, int64_t index) {
  if (lam_is_byte_array(type))
    return ((const lam_text *)values)[index];
  return lam_text_of(values + index * type->physical_width, (uint32_t)type->physical_width);
}

/* What DELTA_BYTE_ARRAY takes from the page's value before. */
LAM_RULE uint32_t lam_shared_prefix(const lam_value_type *type, const uint8_t *values,
                                    int64_t index) {
  return index ? lam_common_prefix(lam_value_text(type, values, index - 1),
                                   lam_value_text(type, values, index))
               : 0;
}

LAM_RULE int64_t lam_plain_bytes(const lam_value_type *type, int64_t count, int64_t text_bytes) {
  if (type->physical == LAM_BOOLEAN)
    return lam_bitmap_bytes(count);
  return lam_is_byte_array(type) ? count * LAM_LENGTH_BYTES + text_bytes
                                 : count * type->physical_width;
}

/* At least 1, since not every reader takes indices of width 0. */
LAM_RULE int lam_index_bits(int64_t dictionary_count) {
  return lam_bit_width((uint64_t)lam_max(dictionary_count - 1, 1));
}

#endif
