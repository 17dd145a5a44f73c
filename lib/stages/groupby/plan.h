/* The states that a query needs for columns of some types, and the columns that it writes.
 *
 *   partial:  | keys | values | states |         final:  | keys | aggregates | first row |
 *
 * The input has the first two of the partial form. A partial row is either a group's states, with
 * null values, or one value for count(distinct), with null states. */
#ifndef LAM_STAGES_GROUPBY_PLAN_H
#define LAM_STAGES_GROUPBY_PLAN_H

#include "stages/columns.h"
#include "stages/groupby/query.h"

typedef enum lam_state_kind {
  LAM_STATE_ROWS,
  LAM_STATE_FIRST_ROW,
  LAM_STATE_NULLS,
  LAM_STATE_DIGIT, /* each followed by its overflows, and then by the next */
  LAM_STATE_OVERFLOWS,
  LAM_STATE_REAL_SUM,
  LAM_STATE_PIVOT, /* followed by the next two */
  LAM_STATE_DEVIATIONS,
  LAM_STATE_SQUARES,
  LAM_STATE_LEAST,
  LAM_STATE_GREATEST,
  LAM_STATE_DISTINCT /* the values that have been counted, and are gone */
} lam_state_kind;

/* A plan starts with the first two kinds, in that order. */
typedef struct lam_state_plan {
  lam_state_kind kind;
  int32_t column; /* of the values */
  int32_t digit;
} lam_state_plan;

typedef struct lam_form {
  lam_flat_type *types;
  lam_result_column *columns;
  const char **metadata;
  int32_t count;
} lam_form;

typedef struct lam_groupby_plan {
  lam_stage *stage;
  lam_arena arena;
  lam_query query;
  int32_t input_count;      /* of keys and values */
  const lam_field **fields; /* of the input, or of the partial form if that is what is read */
  lam_state_plan *states;
  int32_t state_count;
  bool counts_rows; /* else they only tell groups that have a value from those that have none */
  lam_form partial, final;
} lam_groupby_plan;

/* The plan has its stage, arena and query. It borrows from the pass. */
lam_status lam_groupby_plan_for(lam_groupby_plan *plan, const lam_pass *pass, bool is_partial);

/* The first such state, or -1. */
int32_t lam_state_index(const lam_groupby_plan *plan, lam_state_kind kind, int32_t column);

static inline int32_t lam_digit_count(const lam_flat_type *type) {
  return (int32_t)lam_max(type->width / LAM_WORD, 1);
}

/* Whether the least and greatest values of the type are kept in a map of spans. */
static inline bool lam_has_wide_extremes(const lam_flat_type *type) {
  return type->domain == LAM_DOMAIN_BYTES || type->domain == LAM_DOMAIN_WIDE;
}

#endif
