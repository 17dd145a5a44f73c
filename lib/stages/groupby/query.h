/* The aggregates that a group-by was asked for. */
#ifndef LAM_STAGES_GROUPBY_QUERY_H
#define LAM_STAGES_GROUPBY_QUERY_H

#include "core/memory.h"
#include <lamella/groupby.h>

typedef enum lam_function {
  LAM_COUNT,
  LAM_COUNT_DISTINCT,
  LAM_SUM,
  LAM_MIN,
  LAM_MAX,
  LAM_MEAN,
  LAM_VARIANCE,
  LAM_STDDEV,
  LAM_VAR_POP,
  LAM_STDDEV_POP
} lam_function;

enum { LAM_NO_VALUE = -1 };

typedef struct lam_aggregate {
  lam_function function;
  const char *text, *name;
  int32_t value; /* in the query's values; LAM_NO_VALUE for count(*) */
} lam_aggregate;

typedef struct lam_query {
  lam_aggregate *aggregates;
  int32_t aggregate_count;
  const char **columns; /* the keys, and then the values: each column that is aggregated, once */
  int32_t key_count, value_count;
} lam_query;

lam_status lam_query_parse(const lam_groupby_options *options, lam_arena *arena, lam_query *query,
                           lam_error *error);

#endif
