/* The steps that check a file of samples, and find its blocks. They trust nothing in it. */
#ifndef LAM_RULES_STAGES_BLOCKS_H
#define LAM_RULES_STAGES_BLOCKS_H

#include "rules/stages/cells.h"

#include <lamella/graphs.h>

enum lam_sample_fault {
  LAM_BAD_HOP_OFFSETS,
  LAM_BAD_MAP_OFFSETS,
  LAM_BAD_MAJOR_OFFSETS,
  LAM_BAD_NODE_COUNTS,
  LAM_BAD_MINORS,
  LAM_SAMPLE_FAULTS
};

typedef struct lam_integers {
  const uint8_t *values;
  int64_t count;
  int32_t width;
  bool is_signed;
} lam_integers;

typedef struct lam_found_block {
  lam_block block;
  lam_row_range nodes; /* of its batch */
} lam_found_block;

/* A fault word is 0, or the complement of the first fault's batch times the kinds, plus its kind.
 */
typedef struct lam_sample_faults {
  uint64_t in_layout, in_values;
  uint64_t gaps; /* the set of columns that have a null before a value */
} lam_sample_faults;

typedef struct lam_blocks_step {
  lam_integers hop_offsets, major_offsets, map_offsets, minors;
  int64_t node_count, hop_count, block_count;
  lam_sample_faults *faults;
  lam_found_block *found; /* in the file's order */
  uint8_t *offsets;
  int32_t offset_width;
  lam_node padded;
  uint64_t column;
} lam_blocks_step;

LAM_INLINED_RULE uint64_t lam_integer_at(lam_integers integers, int64_t index) {
  uint64_t bits = lam_load_aligned(integers.values, index, integers.width);
  return integers.is_signed ? (uint64_t)lam_sign_extend(bits, integers.width) : bits;
}

LAM_RULE uint64_t lam_from_first(lam_integers offsets, int64_t index) {
  return lam_integer_at(offsets, index) - lam_integer_at(offsets, 0);
}

/* False unless the offsets at these two places rise, and stay within `most`. */
LAM_RULE bool lam_range_between(lam_integers offsets, int64_t from, int64_t to, int64_t most,
                                lam_row_range *range) {
  uint64_t first = lam_from_first(offsets, from), end = lam_from_first(offsets, to);
  range->first = (int64_t)first;
  range->count = (int64_t)(end - first);
  return most >= 0 && first <= end && end <= (uint64_t)most;
}

LAM_RULE void lam_note_sample_fault(const lam_blocks_step *step, uint64_t *word, int64_t block,
                                    int kind) {
  lam_atomic_raise(word, ~(uint64_t)(block / step->hop_count * LAM_SAMPLE_FAULTS + kind));
}

LAM_STEP_RULE(check_padding, lam_blocks_step) {
  if (lam_node_is_null(&step->padded, step->padded.offset + i))
    lam_set_add(&step->faults->gaps, step->column);
}

/* Returns the fault, or LAM_SAMPLE_FAULTS. */
LAM_RULE int lam_find_block(const lam_blocks_step *step, int64_t i, lam_found_block *found) {
  int64_t batch = i / step->hop_count, most = step->major_offsets.count - 1;
  bool is_outermost = (i + 1) % step->hop_count == 0;
  lam_row_range majors, next = {0, 0};
  if (!lam_range_between(step->hop_offsets, i, i + 1, most, &majors) ||
      (!is_outermost && !lam_range_between(step->hop_offsets, i + 1, i + 2, most, &next)))
    return LAM_BAD_HOP_OFFSETS;
  if (!lam_range_between(step->map_offsets, batch, batch + 1, step->node_count, &found->nodes))
    return LAM_BAD_MAP_OFFSETS;
  if (!lam_range_between(step->major_offsets, majors.first, majors.first + majors.count,
                         step->minors.count, &found->block.edges))
    return LAM_BAD_MAJOR_OFFSETS;
  found->block.destination_count = majors.count;
  found->block.source_count = is_outermost ? found->nodes.count : next.count;
  found->block.first_offset = majors.first + i;
  return majors.count > found->block.source_count ? LAM_BAD_NODE_COUNTS : LAM_SAMPLE_FAULTS;
}

LAM_STEP_RULE(find_blocks, lam_blocks_step) {
  int fault = lam_find_block(step, i, &step->found[i]);
  if (fault != LAM_SAMPLE_FAULTS)
    lam_note_sample_fault(step, &step->faults->in_layout, i, fault);
}

LAM_RULE lam_row_range lam_block_range(const lam_block *block, bool of_edges) {
  lam_row_range offsets = {block->first_offset, block->destination_count + 1};
  return of_edges ? block->edges : offsets;
}

/* The last block that starts at or before a place. */
LAM_RULE int64_t lam_block_at(const lam_blocks_step *step, bool of_edges, int64_t place) {
  int64_t low = 0;
  for (int64_t high = step->block_count; high - low > 1;) {
    int64_t middle = (low + high) / 2;
    bool is_before = lam_block_range(&step->found[middle].block, of_edges).first <= place;
    low = is_before ? middle : low;
    high = is_before ? high : middle;
  }
  return low;
}

/* Whether this thread's share of a block's places in [first, end) is good. */
LAM_RULE bool lam_rebase_offsets(const lam_blocks_step *step, int64_t block, int64_t first,
                                 int64_t end, lam_team team) {
  lam_integers majors = step->major_offsets;
  int64_t start = step->found[block].block.first_offset;
  uint64_t base = lam_integer_at(majors, start - block);
  uint64_t most = (uint64_t)step->found[block].block.edges.count;
  bool is_good = true;
  for (int64_t at = first + team.rank; at < end; at += team.count) {
    uint64_t offset = lam_integer_at(majors, at - block) - base;
    is_good &= offset <= most && lam_integer_at(majors, at - block - (at > start)) - base <= offset;
    lam_store(step->offsets + at * step->offset_width, offset, step->offset_width);
  }
  return is_good;
}

LAM_RULE bool lam_check_indices(const lam_blocks_step *step, int64_t block, int64_t first,
                                int64_t end, lam_team team) {
  lam_integers minors = step->minors;
  uint64_t greatest = 0;
  for (int64_t at = first + team.rank; at < end; at += team.count) {
    uint64_t index = lam_integer_at(minors, at);
    greatest = index > greatest ? index : greatest;
  }
  return first + team.rank >= end || greatest < (uint64_t)step->found[block].block.source_count;
}

LAM_INLINED_RULE void lam_visit_blocks(const lam_blocks_step *step, int64_t tile, bool of_edges,
                                       lam_team team) {
  int64_t first = tile * LAM_WINDOW_TILE_ROWS, end = first + LAM_WINDOW_TILE_ROWS;
  if (step->faults->in_layout)
    return;
  for (int64_t block = lam_block_at(step, of_edges, first); block < step->block_count; block++) {
    lam_row_range range = lam_block_range(&step->found[block].block, of_edges);
    int64_t from = lam_max(range.first, first), to = lam_min(range.first + range.count, end);
    if (from >= end)
      return;
    if (of_edges ? !lam_check_indices(step, block, from, to, team)
                 : !lam_rebase_offsets(step, block, from, to, team))
      lam_note_sample_fault(step, &step->faults->in_values, block,
                            of_edges ? LAM_BAD_MINORS : LAM_BAD_MAJOR_OFFSETS);
  }
}

/* An item is a tile of the new offsets, or of the indices. */
LAM_STEP_RULE(rebase_offsets, lam_blocks_step) {
  lam_visit_blocks(step, i, false, team);
}

LAM_STEP_RULE(check_indices, lam_blocks_step) {
  lam_visit_blocks(step, i, true, team);
}

#endif
