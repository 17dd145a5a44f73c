/* Tallies values, and holds statistics against the tally. */
#include "text/inspect/claims.h"
#include "text/scalars.h"

#include <limits.h>
#include <math.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_bytes(lam_span a, lam_span b) {
  int64_t shared = lam_min(a.size, b.size);
  int order = shared ? memcmp(a.data, b.data, (size_t)shared) : 0;
  return order ? order : COMPARE(a.size, b.size);
}

/* Big-endian two's complement of any two sizes. */
static int compare_decimals(lam_span a, lam_span b) {
  bool is_negative = (int8_t)a.data[0] < 0;
  if (is_negative != ((int8_t)b.data[0] < 0))
    return is_negative ? -1 : 1;
  uint8_t fill = is_negative ? UCHAR_MAX : 0;
  for (int64_t place = lam_max(a.size, b.size); place > 0; place--) {
    uint8_t left = place <= a.size ? a.data[a.size - place] : fill;
    uint8_t right = place <= b.size ? b.data[b.size - place] : fill;
    if (left != right)
      return COMPARE(left, right);
  }
  return 0;
}

int lam_compare_stored(const lam_value_type *type, lam_span a, lam_span b) {
  int32_t width = type->physical_width;
  if (type->order == LAM_ORDER_FLOAT) {
    double left = lam_load_float(a.data, width);
    double right = lam_load_float(b.data, width);
    return COMPARE(left, right);
  }
  if (type->order != LAM_ORDER_SIGNED && type->order != LAM_ORDER_UNSIGNED)
    return type->order == LAM_ORDER_DECIMAL_BYTES ? compare_decimals(a, b) : compare_bytes(a, b);
  bool is_unsigned = type->order == LAM_ORDER_UNSIGNED;
  int64_t left = lam_load_integer(a.data, width, is_unsigned);
  int64_t right = lam_load_integer(b.data, width, is_unsigned);
  return is_unsigned ? COMPARE((uint64_t)left, (uint64_t)right) : COMPARE(left, right);
}

static lam_span span_of(const lam_bytes *bytes) {
  return (lam_span){bytes->data, bytes->size};
}

static lam_status assign(lam_bytes *bytes, lam_span value, lam_error *error) {
  bytes->size = 0;
  return value.size ? lam_bytes_append(bytes, value.data, value.size, error) : LAM_OK;
}

static lam_status widen(lam_tally *tally, const lam_value_type *type, lam_span least,
                        lam_span greatest, lam_error *error) {
  if (!tally->has_bounds || lam_compare_stored(type, least, span_of(&tally->least)) < 0)
    LAM_TRY(assign(&tally->least, least, error));
  if (!tally->has_bounds || lam_compare_stored(type, greatest, span_of(&tally->greatest)) > 0)
    LAM_TRY(assign(&tally->greatest, greatest, error));
  tally->has_bounds = true;
  return LAM_OK;
}

lam_status lam_tally_add(lam_tally *tally, const lam_value_type *type, lam_span value,
                         lam_error *error) {
  bool is_nan =
      type->order == LAM_ORDER_FLOAT && isnan(lam_load_float(value.data, type->physical_width));
  tally->values++;
  tally->nans += is_nan;
  return is_nan || type->order == LAM_ORDER_NONE ? LAM_OK : widen(tally, type, value, value, error);
}

lam_status lam_tally_merge(lam_tally *whole, const lam_tally *part, const lam_value_type *type,
                           lam_error *error) {
  whole->values += part->values;
  whole->nans += part->nans;
  whole->nulls += part->nulls;
  whole->absent += part->absent;
  return part->has_bounds
             ? widen(whole, type, span_of(&part->least), span_of(&part->greatest), error)
             : LAM_OK;
}

void lam_tally_reset(lam_tally *tally) {
  *tally = (lam_tally){.least = tally->least, .greatest = tally->greatest};
}

void lam_tally_clear(lam_tally *tally) {
  lam_bytes_clear(&tally->least);
  lam_bytes_clear(&tally->greatest);
}

lam_status lam_check_bound_size(const lam_value_type *type, lam_span bound, lam_error *error) {
  bool fits = type->order == LAM_ORDER_BYTES ||
              (type->order == LAM_ORDER_DECIMAL_BYTES ? bound.size > 0
                                                      : bound.size == type->physical_width);
  return fits ? LAM_OK
              : LAM_FAIL(error, LAM_ERROR_INVALID,
                         "a bound of %" PRId64 " bytes is no value of the column", bound.size);
}

static lam_status check_bound(const lam_tally *tally, const lam_value_type *type, lam_span bound,
                              bool is_upper, bool is_exact, lam_error *error) {
  LAM_TRY(lam_check_bound_size(type, bound, error));
  int order = lam_compare_stored(type, span_of(is_upper ? &tally->greatest : &tally->least), bound);
  if (is_upper ? order > 0 : order < 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "a value lies %s",
                    is_upper ? "above the maximum" : "below the minimum");
  if (is_exact && order != 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the %s is marked exact, but no value equals it",
                    is_upper ? "maximum" : "minimum");
  return LAM_OK;
}

static lam_status check_counts(const lam_statistics *statistics, const lam_tally *tally,
                               lam_error *error) {
  int64_t nulls = tally->nulls + tally->absent;
  if (LAM_HAS(statistics, LAM_STATISTICS_NULL_COUNT) &&
      !lam_tally_allows_nulls(tally, statistics->null_count))
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "the null count is %" PRId64 ", but %" PRId64 " values are null",
                    statistics->null_count, nulls);
  if (LAM_HAS(statistics, LAM_STATISTICS_NAN_COUNT) && statistics->nan_count != tally->nans)
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "the NaN count is %" PRId64 ", but %" PRId64 " values are NaN",
                    statistics->nan_count, tally->nans);
  return LAM_OK;
}

lam_status lam_check_statistics(const lam_statistics *statistics, const lam_tally *tally,
                                const lam_value_type *type, bool is_ordered, lam_error *error) {
  LAM_TRY(check_counts(statistics, tally, error));
  if (!tally->has_bounds)
    return LAM_OK;
  if (is_ordered && LAM_HAS(statistics, LAM_STATISTICS_MIN_VALUE))
    LAM_TRY(check_bound(tally, type, statistics->min_value, false, statistics->is_min_value_exact,
                        error));
  if (is_ordered && LAM_HAS(statistics, LAM_STATISTICS_MAX_VALUE))
    LAM_TRY(check_bound(tally, type, statistics->max_value, true, statistics->is_max_value_exact,
                        error));
  /* The older pair compares as signed, so that readers trust it only for signed numbers. */
  bool is_signed = type->order == LAM_ORDER_SIGNED || type->physical == LAM_FLOAT ||
                   type->physical == LAM_DOUBLE;
  if (is_signed && LAM_HAS(statistics, LAM_STATISTICS_MIN))
    LAM_TRY(check_bound(tally, type, statistics->min, false, false, error));
  if (is_signed && LAM_HAS(statistics, LAM_STATISTICS_MAX))
    LAM_TRY(check_bound(tally, type, statistics->max, true, false, error));
  return LAM_OK;
}
