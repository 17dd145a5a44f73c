/* What statistics and Bloom filters say about a test, and which of them can be trusted. */
#include "filter/zone.h"

#include "rules/bloom.h"

#include <math.h>
#include <string.h>

enum { WIDEST_NUMBER = LAM_SCALAR_WORDS * LAM_WORD };

/* These writers compared bytes as signed, or decimals wrongly, and still claimed the type's order.
 */
static bool has_wrong_bounds(lam_span writer, const lam_value_type *type) {
  static const struct {
    const char *start;
    bool only_decimals;
  } writers[] = {{"parquet-mr version 1.0.", false},     {"parquet-mr version 1.1.", false},
                 {"parquet-mr version 1.2.", false},     {"parquet-mr version 1.3.", false},
                 {"parquet-mr version 1.4.", false},     {"parquet-mr version 1.5.", false},
                 {"parquet-mr version 1.6.", false},     {"parquet-mr version 1.7.", false},
                 {"parquet-mr version 1.8.", false},     {"parquet-mr version 1.9.", false},
                 {"parquet-cpp version 1.0.", false},    {"parquet-cpp version 1.1.", false},
                 {"parquet-cpp version 1.2.", false},    {"parquet-cpp version ", true},
                 {"parquet-cpp-arrow version 1.", true}, {"parquet-cpp-arrow version 2.", true},
                 {"parquet-cpp-arrow version 3.", true}};
  if (type->order == LAM_ORDER_SIGNED || type->order == LAM_ORDER_FLOAT)
    return false;
  for (int64_t i = 0; i < LAM_COUNT_OF(writers); i++) {
    if (lam_span_starts_with(writer, writers[i].start) &&
        (!writers[i].only_decimals || type->order == LAM_ORDER_DECIMAL_BYTES))
      return true;
  }
  return false;
}

static bool trusts_order(const lam_footer *footer, const lam_field *leaf) {
  enum lam_column_order order = lam_footer_column_order(footer, leaf->column);
  return leaf->type.order != LAM_ORDER_NONE && !has_wrong_bounds(footer->created_by, &leaf->type) &&
         (order == LAM_COLUMN_ORDER_TYPE ||
          (order == LAM_COLUMN_ORDER_IEEE_754 && leaf->type.order == LAM_ORDER_FLOAT));
}

lam_zone lam_zone_of_chunk(const lam_footer *footer, const lam_field *leaf,
                           const lam_column_metadata *chunk) {
  const lam_statistics *facts = &chunk->statistics;
  bool counts_nulls = LAM_HAS(facts, LAM_STATISTICS_NULL_COUNT);
  lam_zone zone = {.may_have_nulls = !counts_nulls || facts->null_count != 0,
                   .may_have_values = !counts_nulls || facts->null_count != chunk->num_values,
                   .may_have_nan = !LAM_HAS(facts, LAM_STATISTICS_NAN_COUNT) || facts->nan_count,
                   .least = facts->min_value,
                   .greatest = facts->max_value};
  zone.has_bounds = LAM_HAS(facts, LAM_STATISTICS_MIN_VALUE) &&
                    LAM_HAS(facts, LAM_STATISTICS_MAX_VALUE) && trusts_order(footer, leaf);
  /* The older pair of bounds was found by signed comparison. */
  if (!zone.has_bounds && leaf->type.order == LAM_ORDER_SIGNED) {
    zone.has_bounds = LAM_HAS(facts, LAM_STATISTICS_MIN) && LAM_HAS(facts, LAM_STATISTICS_MAX);
    zone.least = facts->min;
    zone.greatest = facts->max;
  }
  return zone;
}

lam_zone lam_zone_of_page(const lam_footer *footer, const lam_field *leaf,
                          const lam_column_index *index, int64_t page) {
  bool all_null = index->null_pages.items[page];
  bool counts_nulls = index->null_counts.count == index->null_pages.count;
  bool counts_nan = index->nan_counts.count == index->null_pages.count;
  /* A page that is all null yet counts no nulls is one whose writer kept no statistics. */
  bool is_blank = all_null && counts_nulls && index->null_counts.items[page] <= 0;
  return (lam_zone){.may_have_nulls = all_null || !counts_nulls || index->null_counts.items[page],
                    .may_have_values = !all_null || is_blank,
                    .may_have_nan = !counts_nan || index->nan_counts.items[page],
                    .has_bounds = !all_null && trusts_order(footer, leaf),
                    .least = index->min_values.items[page],
                    .greatest = index->max_values.items[page]};
}

static int bound_width(const lam_value_type *type) {
  return type->physical == LAM_BOOLEAN ? 1 : type->arrow_width;
}

bool lam_bound_to_arrow(lam_span stored, const lam_field *leaf, uint8_t *value) {
  const lam_value_type *type = &leaf->type;
  uint8_t padded[WIDEST_NUMBER + LAM_WORD] = {0};
  if (stored.size == 0 || stored.size > WIDEST_NUMBER ||
      (!lam_is_byte_array(type) && stored.size != type->physical_width))
    return false;
  memcpy(padded, stored.data, (size_t)stored.size);
  return lam_to_arrow(type->conversion, padded, stored.size, value, bound_width(type)) ==
             LAM_FAULT_NONE &&
         (type->order != LAM_ORDER_FLOAT || !isnan(lam_load_real(value, type->arrow_width)));
}

static bool bound_scalar(lam_span stored, const lam_field *leaf, int domain, lam_scalar *scalar) {
  uint8_t value[WIDEST_NUMBER] = {0};
  if (domain == LAM_DOMAIN_BYTES) {
    lam_scalar_of(domain, stored.data, stored.size, scalar);
    return leaf->type.order == LAM_ORDER_BYTES;
  }
  if (!lam_bound_to_arrow(stored, leaf, value))
    return false;
  lam_scalar_of(domain, value, bound_width(&leaf->type), scalar);
  return true;
}

/* Compares a text's start with the plain bytes that a pattern starts with. */
static int compare_with_prefix(lam_text text, const lam_bound_filter *test) {
  for (int64_t i = 0; i < test->count && test->pattern[i] < LAM_LIKE_ANY_RUN; i++) {
    if (i == text.size || text.data[i] != test->pattern[i])
      return i < text.size && text.data[i] > test->pattern[i] ? LAM_IS_GREATER : LAM_IS_LESS;
  }
  return LAM_IS_EQUAL;
}

static bool range_may_match(const lam_bound_filter *test, const lam_scalar *least,
                            const lam_scalar *greatest) {
  int domain = test->subject.domain;
  if (test->kind == LAM_FILTER_LIKE)
    return test->accepted != LAM_IS_EQUAL ||
           (compare_with_prefix(least->text, test) != LAM_IS_GREATER &&
            compare_with_prefix(greatest->text, test) != LAM_IS_LESS);
  if (test->count > 1 && test->accepted != LAM_IS_EQUAL)
    return true;
  for (int64_t i = 0; i < test->count; i++) {
    int low = lam_scalar_compare(domain, least, &test->scalars[i]);
    int high = lam_scalar_compare(domain, greatest, &test->scalars[i]);
    if (test->accepted & (2 * high - low)) /* the outcomes from `low` to `high` */
      return true;
  }
  return false;
}

bool lam_zone_may_match(const lam_zone *zone, const lam_bound_filter *test, const lam_field *leaf) {
  int domain = test->subject.domain;
  lam_scalar least = {0}, greatest = {0}, nan = {.words = {lam_real_key(NAN)}};
  if (test->kind == LAM_FILTER_IS_NULL)
    return test->accepted == LAM_IS_EQUAL ? zone->may_have_nulls : zone->may_have_values;
  if (!zone->may_have_values || !test->accepted)
    return false;
  if (!zone->has_bounds || test->has_other || test->subject.is_length ||
      !bound_scalar(zone->least, leaf, domain, &least) ||
      !bound_scalar(zone->greatest, leaf, domain, &greatest) ||
      lam_scalar_compare(domain, &least, &greatest) == LAM_IS_GREATER)
    return true;
  return range_may_match(test, &least, &greatest) ||
         (domain == LAM_DOMAIN_FLOAT && zone->may_have_nan && range_may_match(test, &nan, &nan));
}

/* The others have several stored forms of one value. */
bool lam_bloom_can_answer(const lam_bound_filter *test, const lam_field *leaf) {
  const lam_value_type *type = &leaf->type;
  bool has_one_form =
      test->subject.domain == LAM_DOMAIN_BYTES ||
      (!lam_is_byte_array(type) && type->physical != LAM_BOOLEAN && type->physical != LAM_INT96 &&
       type->physical_width <= WIDEST_NUMBER && type->conversion != LAM_CONVERT_UNSIGNED);
  if (test->kind != LAM_FILTER_COMPARE || test->accepted != LAM_IS_EQUAL || test->has_other ||
      test->subject.is_length || !has_one_form)
    return false;
  for (int64_t i = 0; i < test->count && test->subject.domain == LAM_DOMAIN_FLOAT; i++) {
    uint64_t key = test->scalars[i].words[0];
    if (key == lam_real_key(0) || key == lam_real_key(NAN) || type->arrow_width == sizeof(uint16_t))
      return false;
  }
  return true;
}

bool lam_bloom_hash(const lam_scalar *value, const lam_field *leaf, uint64_t *hash) {
  const lam_value_type *type = &leaf->type;
  uint8_t stored[WIDEST_NUMBER] = {0};
  lam_scalar arrow = *value;
  if (value->text.data) {
    *hash = lam_xxh64(value->text.data, value->text.size);
    return true;
  }
  if (type->order == LAM_ORDER_FLOAT) {
    arrow.words[0] = lam_order_key_bits(LAM_ORDER_FLOAT, value->words[0], LAM_WORD);
    float narrow = (float)lam_load_real((const uint8_t *)arrow.words, LAM_WORD);
    if (type->arrow_width == sizeof narrow)
      memcpy(arrow.words, &narrow, sizeof narrow);
  }
  lam_fault_kind fault = lam_from_arrow(type->conversion, (const uint8_t *)arrow.words,
                                        type->arrow_width, stored, type->physical_width);
  *hash = lam_xxh64(stored, type->physical_width);
  return fault == LAM_FAULT_NONE;
}
