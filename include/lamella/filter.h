/* Conditions on rows, as a tree. A reader returns exactly the rows for which its filter is true,
 * by SQL's three-valued logic. NaN equals itself and is above every number. */
#ifndef LAMELLA_FILTER_H
#define LAMELLA_FILTER_H

#include <lamella/reader.h>

/* Each is the set of outcomes that it accepts. */
typedef enum lam_comparison {
  LAM_LESS = 1,
  LAM_EQUAL = 2,
  LAM_LESS_OR_EQUAL = 3,
  LAM_GREATER = 4,
  LAM_NOT_EQUAL = 5,
  LAM_GREATER_OR_EQUAL = 6
} lam_comparison;

typedef enum lam_operand_kind {
  LAM_OPERAND_NULL = 0,
  LAM_OPERAND_COLUMN,  /* `text` is a name or a dotted path, with no list on the way */
  LAM_OPERAND_LENGTH,  /* of that column: characters of a string, bytes, or a list's elements */
  LAM_OPERAND_TEXT,    /* takes the column's type: "2024-01-31", "12.50", any bytes for binary */
  LAM_OPERAND_NUMBER,  /* `text` is a decimal number, which is compared exactly */
  LAM_OPERAND_INTEGER, /* `integer`; for a date, time or timestamp, in the column's unit */
  LAM_OPERAND_REAL,
  LAM_OPERAND_BOOLEAN /* `integer` is 0 or 1 */
} lam_operand_kind;

typedef struct lam_operand {
  lam_operand_kind kind;
  const char *text;
  int64_t size; /* of `text`; 0: up to its NUL */
  int64_t integer;
  double real;
} lam_operand;

/* The builders copy their operands and take their subtrees. They return NULL when memory runs out
 * or a subtree is NULL, so only the root needs checking. lam_reader_open checks names and types. */
LAM_API lam_filter *lam_filter_compare(lam_operand left, lam_comparison comparison,
                                       lam_operand right);
LAM_API lam_filter *lam_filter_in(lam_operand column, const lam_operand *values, int64_t count);
LAM_API lam_filter *lam_filter_is_null(lam_operand column);

/* `%` is any run of characters and `_` is one. `escape`, unless 0, makes the next one plain. */
LAM_API lam_filter *lam_filter_like(lam_operand column, lam_operand pattern, char escape);

LAM_API lam_filter *lam_filter_and(lam_filter *left, lam_filter *right);
LAM_API lam_filter *lam_filter_or(lam_filter *left, lam_filter *right);
LAM_API lam_filter *lam_filter_not(lam_filter *filter);

/* From a SQL condition, such as "day >= '2024-01-31' AND name LIKE 'A%'". */
LAM_API lam_status lam_filter_parse(const char *text, lam_filter **filter, lam_error *error);

LAM_API void lam_filter_free(lam_filter *filter);

#endif
