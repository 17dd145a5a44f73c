/* A filter as it was built, before it meets a schema. */
#ifndef LAM_FILTER_TREE_H
#define LAM_FILTER_TREE_H

#include "core/memory.h"
#include <lamella/filter.h>

/* A chain of ANDs, or of ORs, counts as one level. */
enum { LAM_MAX_FILTER_DEPTH = 200 };

enum lam_filter_kind {
  LAM_FILTER_AND,
  LAM_FILTER_OR,
  LAM_FILTER_COMPARE,
  LAM_FILTER_IN,
  LAM_FILTER_IS_NULL,
  LAM_FILTER_LIKE
};

struct lam_filter {
  enum lam_filter_kind kind;
  bool is_negated;
  char escape;
  lam_comparison comparison;
  int64_t depth;
  struct lam_filter *first_child, *last_child, *next;
  int64_t operand_count;
  lam_operand operands[]; /* with their sizes set, followed by their texts, each with a NUL */
};

/* The names that a filter uses, which point into it. */
lam_status lam_filter_columns(const lam_filter *filter, lam_arena *arena, lam_names *names,
                              lam_error *error);

static inline bool lam_operand_is_column(const lam_operand *operand) {
  return operand->kind == LAM_OPERAND_COLUMN || operand->kind == LAM_OPERAND_LENGTH;
}

#endif
