/* The steps that turn a table of edges into links. Row N has the positions 2N and 2N + 1. */
#ifndef LAM_RULES_STAGES_COMPONENTS_H
#define LAM_RULES_STAGES_COMPONENTS_H

#include "rules/stages/id_map.h"

typedef struct lam_edge_step {
  const int64_t *rows; /* of the batch, that link; NULL: all */
  const lam_span *keys;
  const int64_t *ids; /* of each position; NULL: a position stands for itself */
  int64_t first_position;
  lam_pair *links;
  const uint64_t *positions; /* of each key of a partition */
  const int64_t *firsts;
  uint64_t *first_positions; /* by id */
  int64_t first_id;
  uint64_t *members;
} lam_edge_step;

LAM_STEP_RULE(link_edges, lam_edge_step) {
  int64_t at = 2 * (step->rows ? step->rows[i] : i);
  int64_t source = step->ids ? step->ids[at] : step->first_position + at;
  int64_t target = step->ids ? step->ids[at + 1] : source + 1;
  bool has_null = step->ids ? source == LAM_NO_ID || target == LAM_NO_ID
                            : step->keys[at].size < 0 || step->keys[at + 1].size < 0;
  step->links[i].key = has_null ? 0 : (uint64_t)source;
  step->links[i].value = has_null ? 0 : (uint64_t)target;
}

/* An item is a new id. */
LAM_STEP_RULE(note_first_positions, lam_edge_step) {
  uint64_t position = step->positions[step->firsts[i]];
  step->first_positions[step->first_id + i] = position;
  lam_set_add(step->members, position);
}

LAM_STEP_RULE(link_to_first_positions, lam_edge_step) {
  step->links[i].key = step->positions[i];
  step->links[i].value = step->first_positions[step->ids[i]];
}

#endif
