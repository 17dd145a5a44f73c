/* What a file claims about a run of values, and whether the values bear it out.
 *
 * Values are compared here by code of its own, not by the rules that the writer uses, so that a
 * fault in those cannot hide itself. */
#ifndef LAM_TEXT_INSPECT_CLAIMS_H
#define LAM_TEXT_INSPECT_CLAIMS_H

#include "text/inspect/file.h"

/* What was found in a page or a chunk. The bounds are in stored form, and leave out NaN. */
typedef struct lam_tally {
  int64_t values, nans;
  int64_t nulls;  /* null slots of the leaf itself */
  int64_t absent; /* null or empty fields above it, which some writers count as nulls */
  bool has_bounds;
  lam_bytes least, greatest;
} lam_tally;

void lam_tally_reset(lam_tally *tally);
void lam_tally_clear(lam_tally *tally);
lam_status lam_tally_add(lam_tally *tally, const lam_value_type *type, lam_span value,
                         lam_error *error);
lam_status lam_tally_merge(lam_tally *whole, const lam_tally *part, const lam_value_type *type,
                           lam_error *error);

/* Arrow C++ leaves empty and null lists out of its count of nulls; parquet-java does not. */
static inline bool lam_tally_allows_nulls(const lam_tally *tally, int64_t count) {
  return count >= tally->nulls && count <= tally->nulls + tally->absent;
}

/* Below, at or above zero. A NaN compares equal to anything. Both are values of the type. */
int lam_compare_stored(const lam_value_type *type, lam_span a, lam_span b);

lam_status lam_check_bound_size(const lam_value_type *type, lam_span bound, lam_error *error);

/* `is_ordered` says that the footer gives the column an order for min_value and max_value. */
lam_status lam_check_statistics(const lam_statistics *statistics, const lam_tally *tally,
                                const lam_value_type *type, bool is_ordered, lam_error *error);

#endif
