/* Whether a test can be true anywhere in a zone: a chunk or a page, known by its statistics. */
#ifndef LAM_FILTER_ZONE_H
#define LAM_FILTER_ZONE_H

#include "filter/bind.h"

typedef struct lam_zone {
  bool may_have_nulls;
  bool may_have_values;
  bool may_have_nan;
  bool has_bounds;
  lam_span least, greatest; /* as stored */
} lam_zone;

lam_zone lam_zone_of_chunk(const lam_footer *footer, const lam_field *leaf,
                           const lam_column_metadata *chunk);

/* The index's lists have been checked to hold this page. */
lam_zone lam_zone_of_page(const lam_footer *footer, const lam_field *leaf,
                          const lam_column_index *index, int64_t page);

/* Puts a stored bound that is no string into Arrow's form, in LAM_DECIMAL256_BYTES zeroed bytes.
 * False if it is damaged or NaN. */
bool lam_bound_to_arrow(lam_span stored, const lam_field *leaf, uint8_t *value);

bool lam_zone_may_match(const lam_zone *zone, const lam_bound_filter *test, const lam_field *leaf);

/* Whether a Bloom filter on the leaf could rule the test out. */
bool lam_bloom_can_answer(const lam_bound_filter *test, const lam_field *leaf);

/* The hash of a test's value as it would be stored, or false if it cannot be stored. */
bool lam_bloom_hash(const lam_scalar *value, const lam_field *leaf, uint64_t *hash);

#endif
