/* Rows of flat columns as records of bytes, a column at a time.
 *
 *   record:  | its size, 4 bytes | a label, 8 bytes | cells |
 *   cell:    | 0 |   or   | 1 | a string's size, 4 bytes | the value | */
#ifndef LAM_RULES_STAGES_RECORDS_H
#define LAM_RULES_STAGES_RECORDS_H

#include "rules/stages/cells.h"

enum { LAM_RECORD_SIZE_BYTES = 4, LAM_RECORD_HEAD_BYTES = LAM_RECORD_SIZE_BYTES + LAM_WORD };

enum lam_labelling { LAM_LABEL_NONE, LAM_LABEL_HASH, LAM_LABEL_VALUE };

typedef struct lam_record_step {
  lam_view view;
  uint8_t labelling; /* what this column does to the labels */
  bool is_first;
  uint64_t seed;
  int64_t *places; /* each record's size, and then where its next cell is */
  uint64_t *labels;
  uint8_t *bytes;
  lam_cells cells;
} lam_record_step;

/* A boolean is put in `*truth`. */
LAM_RULE lam_span lam_cell_bytes(const lam_view *view, int64_t row, uint8_t *truth) {
  int64_t position = lam_view_position(view, row);
  if (position < 0 || view->node.layout != LAM_LAYOUT_BITS)
    return lam_view_span(view, position);
  *truth = lam_bit(view->node.values, position);
  lam_span span = {truth, 1};
  return span;
}

LAM_RULE int64_t lam_cell_head_bytes(int32_t width) {
  return 1 + (width ? 0 : LAM_RECORD_SIZE_BYTES);
}

LAM_STEP_RULE(size_cells, lam_record_step) {
  uint8_t truth;
  lam_span span = lam_cell_bytes(&step->view, i, &truth);
  step->places[i] = (step->is_first ? (int64_t)LAM_RECORD_HEAD_BYTES : step->places[i]) +
                    (span.size < 0 ? 1 : lam_cell_head_bytes(step->view.width) + span.size);
  if (step->is_first)
    step->labels[i] = step->seed;
  if (step->labelling == LAM_LABEL_HASH)
    step->labels[i] = lam_scramble(step->labels[i] + lam_span_hash(span, team));
  else if (step->labelling == LAM_LABEL_VALUE)
    step->labels[i] = lam_load64(span.data);
}

LAM_STEP_RULE(write_heads, lam_record_step) {
  uint8_t *record = step->bytes + step->places[i];
  lam_store(record, (uint64_t)(step->places[i + 1] - step->places[i]), LAM_RECORD_SIZE_BYTES);
  lam_store(record + LAM_RECORD_SIZE_BYTES, step->labels[i], LAM_WORD);
}

LAM_STEP_RULE(write_cells, lam_record_step) {
  uint8_t truth, *cell = step->bytes + LAM_RECORD_HEAD_BYTES + step->places[i];
  lam_span span = lam_cell_bytes(&step->view, i, &truth);
  int64_t head = span.size < 0 ? 1 : lam_cell_head_bytes(step->view.width);
  *cell = span.size >= 0;
  if (head > 1)
    lam_store(cell + 1, (uint64_t)span.size, LAM_RECORD_SIZE_BYTES);
  if (span.size == LAM_WORD)
    lam_store(cell + head, lam_load64(span.data), LAM_WORD);
  else
    lam_team_copy(cell + head, span.data, span.size, team);
  step->places[i] += head + lam_max(span.size, 0);
}

LAM_STEP_RULE(read_cells, lam_record_step) {
  const uint8_t *cell = step->bytes + LAM_RECORD_HEAD_BYTES + step->places[i];
  int64_t head = *cell ? lam_cell_head_bytes(step->cells.width) : 1;
  lam_span span = {cell + head, !*cell     ? (int64_t)LAM_NULL_SIZE
                                : head > 1 ? (int64_t)lam_load32(cell + 1)
                                           : step->cells.width};
  lam_put_span(&step->cells, i, span);
  step->places[i] += head + lam_max(span.size, 0);
}

#endif
