/* The least and greatest value of a page. */
#include "cpu/pack.h"

/* Keys are kept as wide as the values, so that a vector holds as many as it can. */
#define FIND_KEYS(name, KEY)                                                                       \
  LAM_SPECIALISED void name(const lam_value_type *type, int order, lam_values values,              \
                            lam_page_summary *summary, uint8_t *bounds) {                          \
    KEY least = (KEY)-1, greatest = 0, nan_count = 0;                                              \
    for (int64_t i = 0; i < values.count; i++) {                                                   \
      KEY bits;                                                                                    \
      memcpy(&bits, values.data + i * (int64_t)sizeof bits, sizeof bits);                          \
      KEY key = (KEY)lam_order_key(order, bits, sizeof bits);                                      \
      least = key < least ? key : least;                                                           \
      greatest = key > greatest ? key : greatest;                                                  \
      nan_count += order == LAM_ORDER_FLOAT && lam_is_nan(bits, sizeof bits);                      \
    }                                                                                              \
    summary->nan_count = (uint32_t)nan_count;                                                      \
    lam_report_numbers(type, least, greatest, summary, bounds);                                    \
  }
FIND_KEYS(find_keys_32, uint32_t)
FIND_KEYS(find_keys_64, uint64_t)

LAM_SPECIALISED void find_keys(const lam_value_type *type, int order, lam_values values,
                               lam_page_summary *summary, uint8_t *bounds) {
  int width = type->physical_width;
  uint64_t least = UINT64_MAX, greatest = 0;
  if (width == sizeof(uint32_t) || width == sizeof(uint64_t)) {
    (width == sizeof(uint32_t) ? find_keys_32(type, order, values, summary, bounds)
                               : find_keys_64(type, order, values, summary, bounds));
    return;
  }
  for (int64_t i = 0; i < values.count; i++) {
    uint64_t bits = width == 1 ? values.data[i] : lam_load(values.data + i * 2, sizeof(uint16_t));
    uint64_t key = lam_order_key(order, bits, width);
    least = key < least ? key : least;
    greatest = key > greatest ? key : greatest;
    summary->nan_count += order == LAM_ORDER_FLOAT && lam_is_nan(bits, width);
  }
  lam_report_numbers(type, least, greatest, summary, bounds);
}

/* With `seen`, only the values whose byte in it is set. */
static void find_texts(const lam_value_type *type, lam_values values, const uint8_t *seen,
                       int64_t first, lam_page_summary *summary, uint8_t *bounds) {
  const lam_value_type copy = *type;
  lam_text least = lam_value_text(type, values.data, first), greatest = least;
  uint32_t flip = type->order == LAM_ORDER_DECIMAL_BYTES ? (uint32_t)INT32_MIN : 0;
  for (int64_t i = 0; i < values.count; i++) {
    lam_text text = lam_value_text(&copy, values.data, i);
    bool is_inside =
        ((text.head ^ flip) > (least.head ^ flip)) & ((text.head ^ flip) < (greatest.head ^ flip));
    if (is_inside || (seen && !seen[i]))
      continue;
    if (lam_stored_less(copy.order, text, least))
      least = text;
    else if (lam_stored_less(copy.order, greatest, text))
      greatest = text;
  }
  lam_report_texts(type, least, greatest, summary, bounds);
}

LAM_VECTORISED void lam_summarise_page(const lam_chunk *chunk, const lam_page_plan *plan,
                                       uint8_t *seen, lam_page_summary *summary, uint8_t *bounds) {
  const lam_value_type *type = &chunk->data.path.type;
  lam_values values = lam_page_values_of(&chunk->data, chunk->dictionary, plan);
  if (values.count == 0 || lam_bound_width(type) == 0)
    return;
  if (type->order == LAM_ORDER_SIGNED) {
    find_keys(type, LAM_ORDER_SIGNED, values, summary, bounds);
  } else if (type->order == LAM_ORDER_UNSIGNED) {
    find_keys(type, LAM_ORDER_UNSIGNED, values, summary, bounds);
  } else if (type->order == LAM_ORDER_FLOAT) {
    find_keys(type, LAM_ORDER_FLOAT, values, summary, bounds);
  } else if (seen) {
    const uint32_t *indices = chunk->indices + plan->first_value;
    memset(seen, 0, (size_t)chunk->dictionary.count);
    for (int64_t i = 0; i < values.count; i++)
      seen[indices[i]] = 1;
    find_texts(type, chunk->dictionary, seen, indices[0], summary, bounds);
  } else {
    find_texts(type, values, NULL, 0, summary, bounds);
  }
}
