/* Steps between Arrow columns and spans, the one form in which stages see flat values. */
#ifndef LAM_RULES_STAGES_COLUMNS_H
#define LAM_RULES_STAGES_COLUMNS_H

#include "rules/stages/items.h"

/* Spans of a leaf below structs, at every `stride`th place. */
typedef struct lam_leaf_step {
  lam_path path;
  const lam_node *nodes;
  const int64_t *rows; /* NULL: those from `first` on */
  int64_t first;
  int64_t stride;
  lam_span *spans;
  int64_t *positions; /* in the last node, or -1 */
} lam_leaf_step;

LAM_STEP_RULE(list_positions, lam_leaf_step) {
  step->positions[i] = lam_resolve(&step->path, step->nodes, step->first + i).position;
}

LAM_STEP_RULE(list_spans, lam_leaf_step) {
  int64_t position =
      lam_resolve(&step->path, step->nodes, step->rows ? step->rows[i] : step->first + i).position;
  const lam_node *node = &step->nodes[lam_path_nodes(&step->path) - 1];
  lam_span span = {NULL, LAM_NULL_SIZE};
  if (position >= 0 && node->layout == LAM_LAYOUT_FIXED) {
    span.size = step->path.type.arrow_width;
    span.data = node->values + position * span.size;
  } else if (position >= 0) {
    span.size = lam_node_text_size(node, position);
    span.data = span.size ? lam_node_text_data(node, position) : NULL;
  }
  step->spans[i * step->stride] = span;
}

typedef struct lam_spans_step {
  const lam_span *spans;
  int64_t count;
  int64_t width; /* what a null takes: 0 for strings */
  int64_t *numbers;
  uint8_t *output;
} lam_spans_step;

LAM_STEP_RULE(size_spans, lam_spans_step) {
  step->numbers[i] = lam_max(step->spans[i].size, step->width);
}

/* For a team. Each span goes to its number, or without numbers to a multiple of the width. */
LAM_STEP_RULE(join_spans, lam_spans_step) {
  lam_span span = step->spans[i];
  uint8_t *to = step->output + (step->numbers ? step->numbers[i] : i * step->width);
  if (span.size == sizeof(uint64_t) && team.count == 1)
    lam_store(to, lam_load64(span.data), sizeof(uint64_t));
  else
    lam_team_copy(to, span.data, span.size, team);
  for (int64_t at = team.rank; span.size == LAM_NULL_SIZE && at < step->width; at += team.count)
    to[at] = 0;
}

/* An item is a byte of the validity. The first number counts the nulls. */
LAM_STEP_RULE(mark_spans, lam_spans_step) {
  int64_t first = i * LAM_BYTE_BITS, count = lam_min(step->count - first, LAM_BYTE_BITS);
  unsigned bits = 0;
  for (int bit = 0; bit < count; bit++)
    bits |= (unsigned)(step->spans[first + bit].size != LAM_NULL_SIZE) << bit;
  step->output[i] = (uint8_t)bits;
  if (lam_count_bits(bits) < count)
    lam_atomic_add((uint64_t *)step->numbers, (uint64_t)(count - lam_count_bits(bits)));
}

/* Rows that stand for `size` consecutive elements each. */
typedef struct lam_rows_step {
  const int64_t *rows;
  int64_t offset;
  int64_t size;
  int64_t *elements;
} lam_rows_step;

LAM_STEP_RULE(expand_rows, lam_rows_step) {
  step->elements[i] = (step->rows[i / step->size] + step->offset) * step->size + i % step->size;
}

/* A run of bits in one half of each pair: as a number, or the span that it is the position of. */
typedef struct lam_field_step {
  const lam_pair *pairs;
  bool of_value;
  int32_t shift;
  uint64_t mask;
  const lam_span *from;
  int64_t *numbers;
  lam_span *spans;
  uint64_t plus; /* added to the run of bits */
} lam_field_step;

LAM_RULE uint64_t lam_field_of(const lam_field_step *step, int64_t i) {
  uint64_t word = step->of_value ? step->pairs[i].value : step->pairs[i].key;
  return (word >> step->shift & step->mask) + step->plus;
}

LAM_STEP_RULE(pick_field, lam_field_step) {
  uint64_t word = lam_field_of(step, i);
  if (step->from)
    step->spans[i] = step->from[word];
  else
    step->numbers[i] = (int64_t)word;
}

#endif
