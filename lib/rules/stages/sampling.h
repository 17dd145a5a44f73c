/* The steps that sample neighbours, for many mini-batches at once.
 *
 * A member is a node of one batch: the batch in the high half of a word, and the node in the low.
 * Each hop lists, batch by batch, the members so far and then the sources that they drew. An id map
 * of that list holds the next hop's members, and numbers the sources. */
#ifndef LAM_RULES_STAGES_SAMPLING_H
#define LAM_RULES_STAGES_SAMPLING_H

#include "rules/stages/cells.h"

/* Edges are pairs of a target and, above its row, a source. */
typedef struct lam_graph_step {
  const uint32_t *sources, *targets;
  int64_t first_row;
  lam_pair *edges;
  int64_t edge_count;
  int64_t *starts; /* of each node's incoming edges, and the end */
} lam_graph_step;

LAM_STEP_RULE(list_edges, lam_graph_step) {
  lam_pair edge = {step->targets[i],
                   (uint64_t)step->sources[i] << LAM_HALF_BITS | (uint64_t)(step->first_row + i)};
  step->edges[step->first_row + i] = edge;
}

/* An item is a node. The edges are sorted. */
LAM_STEP_RULE(find_edge_starts, lam_graph_step) {
  int64_t low = 0;
  for (int64_t high = step->edge_count; low < high;) {
    int64_t middle = (low + high) / 2;
    bool is_before = step->edges[middle].key < (uint64_t)i;
    low = is_before ? middle + 1 : low;
    high = is_before ? high : middle;
  }
  step->starts[i] = low;
}

/* Where a batch starts in one hop's lists, and in the file's columns. */
typedef struct lam_batch_start {
  int64_t member, edge;
  int64_t offset_in_file, edge_in_file;
} lam_batch_start;

typedef struct lam_hop_step {
  const lam_pair *edges;
  const int64_t *starts;
  int64_t fanout, hop;
  uint64_t seed;
  int64_t first_batch, batch_size;
  const uint32_t *seeds;
  const uint64_t *members;
  int64_t *places;          /* of each member's draws, and the end */
  lam_batch_start *batches; /* and the end */
  uint64_t *listed;
  uint32_t *drawn;     /* positions among the edges */
  const uint32_t *ids; /* of what is listed */
  int64_t batch_count, next_member_count;
  lam_batch_start *next_batches;
  const uint64_t *names; /* each node's id in the input */
  int64_t *offsets, *edge_ids, *nodes;
  int32_t *indices;
} lam_hop_step;

LAM_RULE uint32_t lam_node_of(uint64_t member) {
  return (uint32_t)member;
}

LAM_RULE int64_t lam_batch_of(uint64_t member) {
  return (int64_t)(member >> LAM_HALF_BITS);
}

LAM_STEP_RULE(list_seeds, lam_hop_step) {
  step->listed[i] = (uint64_t)(i / step->batch_size) << LAM_HALF_BITS | step->seeds[i];
}

LAM_STEP_RULE(count_draws, lam_hop_step) {
  const int64_t *start = &step->starts[lam_node_of(step->members[i])];
  step->places[i] = lam_min(start[1] - start[0], step->fanout);
}

/* In this one and in `start_next_hop`, an item is a batch or the end. */
LAM_STEP_RULE(find_batch_edges, lam_hop_step) {
  step->batches[i].edge = step->places[step->batches[i].member];
}

/* Output number `counter` of SplitMix64 from the state `key`. Samples depend on it. */
LAM_RULE uint64_t lam_random_word(uint64_t key, uint64_t counter) {
  uint64_t word = key + (counter + 1) * LAM_GOLDEN_RATIO;
  word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
  return word ^ word >> 31;
}

/* `count` different numbers from `first` on, of `degree`, all sets being equally likely. Floyd's
 * method compares each with the earlier ones, so many draws go through all the numbers instead. */
LAM_RULE void lam_draw(uint64_t key, uint64_t first, uint64_t degree, uint64_t count,
                       uint32_t *drawn) {
  if (count == degree || count * count / LAM_BYTE_BITS > degree) {
    for (uint64_t at = 0, done = 0; done < count; at++) {
      if (count == degree || lam_scale(lam_random_word(key, at), degree - at) < count - done)
        drawn[done++] = (uint32_t)(first + at);
    }
    return;
  }
  for (uint64_t done = 0; done < count; done++) {
    uint64_t last = degree - count + done;
    uint64_t choice = first + lam_scale(lam_random_word(key, done), last + 1);
    bool is_taken = false;
    for (uint64_t earlier = 0; earlier < done; earlier++)
      is_taken |= drawn[earlier] == choice;
    drawn[done] = (uint32_t)(is_taken ? first + last : choice);
  }
}

LAM_STEP_RULE(draw_edges, lam_hop_step) {
  uint64_t member = step->members[i];
  const lam_batch_start *batch = &step->batches[lam_batch_of(member)];
  const int64_t *start = &step->starts[lam_node_of(member)];
  int64_t place = step->places[i], count = step->places[i + 1] - place;
  uint64_t key = lam_random_word(lam_random_word(step->seed, 0),
                                 (uint64_t)(step->first_batch + lam_batch_of(member)));
  key = lam_random_word(lam_random_word(key, (uint64_t)step->hop), (uint64_t)(i - batch->member));
  lam_draw(key, (uint64_t)start[0], (uint64_t)(start[1] - start[0]), (uint64_t)count,
           step->drawn + place);
  step->listed[i + batch->edge] = member;
  for (int64_t at = place; at < place + count; at++)
    step->listed[batch[1].member + at] =
        (member ^ lam_node_of(member)) | step->edges[step->drawn[at]].value >> LAM_HALF_BITS;
}

LAM_STEP_RULE(start_next_hop, lam_hop_step) {
  step->next_batches[i].member = i == step->batch_count
                                     ? step->next_member_count
                                     : step->ids[step->batches[i].member + step->batches[i].edge];
}

/* An item is a member, which ends its edges in the offsets. */
LAM_STEP_RULE(lay_out_hop, lam_hop_step) {
  const lam_batch_start *batch = &step->batches[lam_batch_of(step->members[i])];
  int64_t shift = batch->edge_in_file - batch->edge;
  uint32_t first_id = step->ids[batch->member + batch->edge];
  step->offsets[batch->offset_in_file + (i - batch->member) + 1] = step->places[i + 1] + shift;
  for (int64_t at = step->places[i]; at < step->places[i + 1]; at++) {
    step->indices[at + shift] = (int32_t)(step->ids[batch[1].member + at] - first_id);
    if (step->edge_ids)
      step->edge_ids[at + shift] = (uint32_t)step->edges[step->drawn[at]].value;
  }
}

LAM_STEP_RULE(name_members, lam_hop_step) {
  step->nodes[i] = (int64_t)step->names[lam_node_of(step->members[i])];
}

/* Rows from `first` on, of `count` values that nulls follow. */
typedef struct lam_padding_step {
  const uint8_t *values;
  int64_t first, count;
  lam_cells cells;
} lam_padding_step;

LAM_STEP_RULE(pad_values, lam_padding_step) {
  bool is_value = step->first + i < step->count;
  lam_put_bits(&step->cells, i,
               is_value ? lam_load_aligned(step->values, step->first + i, step->cells.width) : 0);
  step->cells.flags[i] = is_value;
}

#endif
