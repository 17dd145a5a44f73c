/* Building and freeing filters. */
#include "filter/tree.h"

#include <stdlib.h>
#include <string.h>

static size_t text_size(const lam_operand *operand) {
  if (!operand->text)
    return 0;
  return operand->size > 0 ? (size_t)operand->size : strlen(operand->text);
}

static lam_filter *make(enum lam_filter_kind kind, lam_operand first, const lam_operand *others,
                        int64_t other_count) {
  if (other_count < 0)
    return NULL;
  size_t size = sizeof(lam_filter);
  for (int64_t i = 0; i <= other_count; i++)
    size += sizeof(lam_operand) + text_size(i ? &others[i - 1] : &first) + 1;
  lam_filter *filter = calloc(1, size);
  if (!filter)
    return NULL;
  filter->kind = kind;
  filter->operand_count = other_count + 1;
  char *text = (char *)(filter->operands + filter->operand_count);
  for (int64_t i = 0; i <= other_count; i++) {
    lam_operand operand = i ? others[i - 1] : first;
    operand.size = (int64_t)text_size(&operand);
    operand.text = operand.size ? memcpy(text, operand.text, (size_t)operand.size) : text;
    text += operand.size + 1;
    filter->operands[i] = operand;
  }
  return filter;
}

lam_filter *lam_filter_compare(lam_operand left, lam_comparison comparison, lam_operand right) {
  bool swaps = !lam_operand_is_column(&left) && lam_operand_is_column(&right);
  lam_filter *filter = make(LAM_FILTER_COMPARE, swaps ? right : left, swaps ? &left : &right, 1);
  bool is_one_sided = !(comparison & LAM_LESS) != !(comparison & LAM_GREATER);
  if (filter)
    filter->comparison = swaps && is_one_sided ? comparison ^ LAM_NOT_EQUAL : comparison;
  return filter;
}

lam_filter *lam_filter_in(lam_operand column, const lam_operand *values, int64_t count) {
  return make(LAM_FILTER_IN, column, values, count);
}

lam_filter *lam_filter_is_null(lam_operand column) {
  return make(LAM_FILTER_IS_NULL, column, NULL, 0);
}

lam_filter *lam_filter_like(lam_operand column, lam_operand pattern, char escape) {
  lam_filter *filter = make(LAM_FILTER_LIKE, column, &pattern, 1);
  if (filter)
    filter->escape = escape;
  return filter;
}

/* Adds a filter, or the children of one of the same kind, to a chain. */
static void adopt(lam_filter *chain, lam_filter *filter) {
  bool merges = filter->kind == chain->kind && !filter->is_negated;
  *(chain->last_child ? &chain->last_child->next : &chain->first_child) =
      merges ? filter->first_child : filter;
  chain->last_child = merges ? filter->last_child : filter;
  chain->depth = lam_max(chain->depth, filter->depth + !merges);
  if (merges)
    free(filter);
}

static lam_filter *join(enum lam_filter_kind kind, lam_filter *left, lam_filter *right) {
  lam_filter *chain = left && right ? calloc(1, sizeof *chain) : NULL;
  if (!chain) {
    lam_filter_free(left);
    lam_filter_free(right);
    return NULL;
  }
  chain->kind = kind;
  adopt(chain, left);
  adopt(chain, right);
  return chain;
}

lam_filter *lam_filter_and(lam_filter *left, lam_filter *right) {
  return join(LAM_FILTER_AND, left, right);
}

lam_filter *lam_filter_or(lam_filter *left, lam_filter *right) {
  return join(LAM_FILTER_OR, left, right);
}

lam_filter *lam_filter_not(lam_filter *filter) {
  if (filter)
    filter->is_negated = !filter->is_negated;
  return filter;
}

/* Without recursion, since the depth is only checked when a reader opens. */
void lam_filter_free(lam_filter *filter) {
  while (filter) {
    if (filter->last_child)
      filter->last_child->next = filter->next;
    lam_filter *next = filter->first_child ? filter->first_child : filter->next;
    free(filter);
    filter = next;
  }
}
