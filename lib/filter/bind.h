/* A filter bound to columns: with NOT moved down into its tests, and literals in column types. */
#ifndef LAM_FILTER_BIND_H
#define LAM_FILTER_BIND_H

#include "backend/array_ops.h"
#include "filter/tree.h"

/* A field, by its first leaf and its depth on the way there, so that it fits every input. */
typedef struct lam_subject {
  int64_t leaf;
  int32_t depth;
  bool is_length;
  uint8_t domain;
} lam_subject;

typedef struct lam_bound_filter {
  enum lam_filter_kind kind; /* never IN, which is a COMPARE with several scalars */
  struct lam_bound_filter *first_child, *next;
  lam_subject subject;
  lam_subject other;
  bool has_other;
  uint8_t accepted; /* outcomes; for IS NULL and LIKE, LAM_IS_EQUAL unless negated */
  int64_t count;    /* of scalars, or of the pattern's steps */
  lam_scalar *scalars;
  uint16_t *pattern;
} lam_bound_filter;

lam_status lam_filter_bind(const lam_filter *filter, const lam_schema *schema, lam_arena *arena,
                           lam_bound_filter **bound, lam_error *error);

/* How a leaf's values compare: an enum lam_domain. */
uint8_t lam_field_domain(const lam_field *field);

/* literal.c. Where the type lacks the literal's value, `*scalar` is the nearest that it has, and
 * `*relation` says how that compares with the literal; otherwise it is LAM_IS_EQUAL. */
lam_status lam_literal_scalar(const lam_operand *literal, const lam_field *field, int domain,
                              lam_arena *arena, lam_scalar *scalar, int *relation,
                              lam_error *error);

/* clock.c: each gives nanoseconds, and fails for text of another form. */
__extension__ typedef __int128 lam_nanos;
bool lam_parse_time(const char *text, lam_nanos *nanos);
bool lam_parse_timestamp(const char *text, lam_nanos *nanos, bool *has_offset);

typedef struct lam_filter_input {
  lam_ops *ops;
  lam_decode_column *columns; /* decoded, for each of the filter's leaves */
  int64_t rows;
} lam_filter_input;

/* evaluate.c: the rows for which the filter is true. */
lam_status lam_filter_select(const lam_bound_filter *filter, const lam_filter_input *input,
                             lam_rows *rows, lam_error *error);

#endif
