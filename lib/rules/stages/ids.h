/* The steps around the id map that the public index and the sampler share. */
#ifndef LAM_RULES_STAGES_IDS_H
#define LAM_RULES_STAGES_IDS_H

#include "rules/stages/cells.h"
#include "rules/stages/id_map.h"

/* Of the rows that have a fault, a word keeps twice the first, plus one if it is out of range. */
#define LAM_NO_FAULTY_ROW UINT64_MAX

typedef struct lam_ids_step {
  lam_window window;
  bool refuses_top_bit; /* only one of the ids and the map is uint64 */
  uint64_t *words;      /* integers as 64 bits, unless NULL */
  int64_t *numbers;
  uint64_t *fault;
  const uint32_t *ids;
  int64_t seed_count, first_seed;
} lam_ids_step;

/* An item is a tile. With `numbers`, it only marks the faulty rows as absent. */
LAM_STEP_RULE(check_ids, lam_ids_step) {
  lam_window_tile tile = lam_tile_of_window(&step->window, i);
  lam_view view = lam_view_of_tile(&step->window, 0, tile);
  LAM_EACH_ROW(row, tile, team) {
    int64_t position = lam_view_position(&view, row);
    uint64_t word = position < 0 || !step->words ? 0 : lam_view_bits(&view, position, view.width);
    if (view.domain == LAM_DOMAIN_SIGNED)
      word = (uint64_t)lam_sign_extend(word, view.width);
    if (step->words)
      step->words[tile.row + row] = word;
    if (position >= 0 && !(step->refuses_top_bit && (int64_t)word < 0))
      continue;
    if (step->numbers)
      step->numbers[tile.row + row] = LAM_NO_ID;
    else
      lam_atomic_lower(step->fault, 2 * (uint64_t)(tile.row + row) + (position >= 0));
  }
}

/* The fault is the first seed that is not numbered in its turn. */
LAM_STEP_RULE(give_numbers, lam_ids_step) {
  step->numbers[i] = step->ids[i];
  if (i < step->seed_count && step->ids[i] != step->first_seed + i)
    lam_atomic_lower(step->fault, (uint64_t)i);
}

LAM_STEP_RULE(find_absent, lam_ids_step) {
  if (step->numbers[i] == LAM_NO_ID)
    lam_atomic_lower(step->fault, (uint64_t)i);
}

#endif
