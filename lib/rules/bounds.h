/* The order of stored values, for statistics. */
#ifndef LAM_RULES_BOUNDS_H
#define LAM_RULES_BOUNDS_H

#include "rules/values.h"

/* Longer bounds are cut. A page reports one byte more, which shows that the value went on. */
enum { LAM_BOUND_BYTES = 64, LAM_REPORTED_BOUND_BYTES = LAM_BOUND_BYTES + 1 };

LAM_RULE bool lam_orders_as_number(int order) {
  return order == LAM_ORDER_SIGNED || order == LAM_ORDER_UNSIGNED || order == LAM_ORDER_FLOAT;
}

/* The room for each of a page's two bounds. 0 if there are none: readers expect a fixed-length
 * bound whole. */
LAM_RULE int32_t lam_bound_width(const lam_value_type *type) {
  if (type->order == LAM_ORDER_NONE || type->physical_width > LAM_BOUND_BYTES)
    return 0;
  return lam_is_byte_array(type) ? (int32_t)LAM_REPORTED_BOUND_BYTES : type->physical_width;
}

LAM_RULE uint64_t lam_sign_bit(int width) {
  return (uint64_t)1 << (width * LAM_BYTE_BITS - 1);
}

LAM_RULE bool lam_is_nan(uint64_t bits, int width) {
  uint64_t infinity = width == sizeof(double)  ? UINT64_C(0x7ff0000000000000)
                      : width == sizeof(float) ? 0x7f800000
                                               : 0x7c00;
  return (bits & (lam_sign_bit(width) - 1)) > infinity;
}

/* An unsigned number that sorts as the value does, with -0.0 just below 0.0. */
LAM_RULE uint64_t lam_order_key(int order, uint64_t bits, int width) {
  if (order == LAM_ORDER_UNSIGNED)
    return bits;
  bool reversed = order == LAM_ORDER_FLOAT && (bits & lam_sign_bit(width));
  return bits ^ (reversed ? lam_low_bits(width * LAM_BYTE_BITS) : lam_sign_bit(width));
}

LAM_RULE uint64_t lam_order_key_bits(int order, uint64_t key, int width) {
  if (order == LAM_ORDER_UNSIGNED)
    return key;
  bool reversed = order == LAM_ORDER_FLOAT && !(key & lam_sign_bit(width));
  return key ^ (reversed ? lam_low_bits(width * LAM_BYTE_BITS) : lam_sign_bit(width));
}

/* Decimals are of one size. */
LAM_RULE bool lam_stored_less(int order, lam_text a, lam_text b) {
  if (lam_orders_as_number(order))
    return lam_order_key(order, lam_load(a.data, (int)a.size), (int)a.size) <
           lam_order_key(order, lam_load(b.data, (int)b.size), (int)b.size);
  if (order == LAM_ORDER_DECIMAL_BYTES && a.head != b.head)
    return (int32_t)a.head < (int32_t)b.head;
  return lam_text_less(a, b);
}

/* What a page's values add up to. The bounds themselves lie apart, the least first. */
typedef struct lam_page_summary {
  uint32_t nan_count;
  bool has_bounds;
  uint8_t least_size;
  uint8_t greatest_size;
} lam_page_summary;

/* Takes order keys. A zero bound gets the sign that covers both zeros. With a NaN among the
 * values, the bounds mean nothing. */
LAM_RULE void lam_report_numbers(const lam_value_type *type, uint64_t least, uint64_t greatest,
                                 lam_page_summary *summary, uint8_t *bounds) {
  int width = type->physical_width;
  summary->has_bounds = true;
  summary->least_size = summary->greatest_size = (uint8_t)width;
  least = lam_order_key_bits(type->order, least, width);
  greatest = lam_order_key_bits(type->order, greatest, width);
  if (type->order == LAM_ORDER_FLOAT && least == 0)
    least = lam_sign_bit(width);
  if (type->order == LAM_ORDER_FLOAT && greatest == lam_sign_bit(width))
    greatest = 0;
  lam_store(bounds, least, width);
  lam_store(bounds + width, greatest, width);
}

LAM_RULE void lam_report_texts(const lam_value_type *type, lam_text least, lam_text greatest,
                               lam_page_summary *summary, uint8_t *bounds) {
  int32_t width = lam_bound_width(type);
  summary->has_bounds = true;
  summary->least_size = (uint8_t)lam_min(least.size, width);
  summary->greatest_size = (uint8_t)lam_min(greatest.size, width);
  for (int i = 0; i < summary->least_size; i++)
    bounds[i] = least.data[i];
  for (int i = 0; i < summary->greatest_size; i++)
    bounds[width + i] = greatest.data[i];
}

#endif
