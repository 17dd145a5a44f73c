/* The steps of a lock-free union-find. A parent is never above its child, so a root is the lowest
 * node of its tree, whatever the order of the links.
 *
 * The parents may cover only a window of the nodes, from `base` on. A node below it counts as a
 * root, and a link between two of those is left over for their own window.
 *
 * When a GPU links a path all at once, that order makes one chain of it, which a thread must then
 * walk alone. So a forest without windows may order its nodes by hash, which keeps any tree
 * shallow, and move each root to the lowest node after the last link. */
#ifndef LAM_RULES_STAGES_FOREST_H
#define LAM_RULES_STAGES_FOREST_H

#include "rules/stages/items.h"

typedef struct lam_forest_step {
  lam_emitter emitter;
  uint64_t *parents;
  uint64_t base;
  int64_t count; /* of parents */
  bool is_ordered_by_hash;
  int64_t first; /* the node of item 0, counted from `base` */
  lam_pair *links;
  const uint64_t *members; /* the nodes that count, from node 0 on; NULL: all */
  uint64_t *roots;         /* a set, from `base` on */
  int64_t *roots_before;   /* each word of that set */
  int64_t first_group;
  int64_t *groups;
  uint64_t *sizes;
} lam_forest_step;

LAM_STEP_RULE(plant_nodes, lam_forest_step) {
  step->parents[step->first + i] = step->base + (uint64_t)(step->first + i);
}

/* Points the nodes on the way at their grandparents. A racing store also leaves an ancestor. */
LAM_RULE uint64_t lam_find_root(uint64_t *parents, uint64_t base, uint64_t node) {
  while (node >= base) {
    uint64_t parent = LAM_ATOMIC_LOAD(&parents[node - base]);
    if (parent == node || parent < base)
      return parent;
    uint64_t grandparent = LAM_ATOMIC_LOAD(&parents[parent - base]);
    if (grandparent == parent)
      return parent;
    LAM_ATOMIC_STORE(&parents[node - base], grandparent);
    node = grandparent;
  }
  return node;
}

/* No two nodes tie, as lam_mix is one to one. */
LAM_RULE bool lam_node_is_above(const lam_forest_step *step, uint64_t node, uint64_t other) {
  return step->is_ordered_by_hash ? lam_mix(node) > lam_mix(other) : node > other;
}

/* A link of a node to itself does nothing. Each link becomes one of those, unless left over. */
LAM_STEP_RULE(link_nodes, lam_forest_step) {
  uint64_t high = step->links[i].key, low = step->links[i].value;
  while (high != low) {
    uint64_t one = lam_find_root(step->parents, step->base, high);
    uint64_t other = lam_find_root(step->parents, step->base, low);
    high = lam_node_is_above(step, one, other) ? one : other;
    low = high == one ? other : one;
    if (high == low || high < step->base)
      break;
    uint64_t parent = lam_atomic_swap_if(&step->parents[high - step->base], high, low);
    high = parent == high ? low : parent;
  }
  if (step->base > 0) {
    step->links[i].key = high;
    step->links[i].value = low;
  }
}

/* Three steps that end the order by hash. Here only a node's own thread stores its parent, so that
 * no racing store replaces the root. */
LAM_STEP_RULE(flatten_trees, lam_forest_step) {
  uint64_t root = (uint64_t)i;
  for (uint64_t parent; (parent = LAM_ATOMIC_LOAD(&step->parents[root])) != root;)
    root = parent;
  LAM_ATOMIC_STORE(&step->parents[i], root);
}

/* A root now points at its lowest node, but still comes before that by hash. */
LAM_STEP_RULE(find_lowest_nodes, lam_forest_step) {
  uint64_t root = LAM_ATOMIC_LOAD(&step->parents[i]);
  if (lam_node_is_above(step, (uint64_t)i, root))
    lam_atomic_lower(&step->parents[root], (uint64_t)i);
}

LAM_STEP_RULE(adopt_lowest_nodes, lam_forest_step) {
  uint64_t root = step->parents[i];
  if (lam_node_is_above(step, (uint64_t)i, root))
    step->parents[i] = step->parents[root];
}

/* An item is a word of the set of roots. */
LAM_STEP_RULE(mark_roots, lam_forest_step) {
  int64_t first = i * LAM_WORD_BITS;
  uint64_t word = 0;
  for (int bit = 0; bit < lam_min(step->count - first, LAM_WORD_BITS); bit++)
    word |= (uint64_t)(step->parents[first + bit] == step->base + (uint64_t)(first + bit)) << bit;
  step->roots[i] = step->members ? word & step->members[step->base / LAM_WORD_BITS + i] : word;
  step->roots_before[i] = lam_count_bits(step->roots[i]);
}

/* A node whose root is below the window gets that root, complemented. */
LAM_STEP_RULE(label_nodes, lam_forest_step) {
  uint64_t node = step->base + (uint64_t)(step->first + i);
  uint64_t root = lam_find_root(step->parents, step->base, node);
  if (root < step->base) {
    step->groups[i] = (int64_t)~root;
    return;
  }
  uint64_t word = (root - step->base) / LAM_WORD_BITS;
  step->groups[i] = step->first_group + step->roots_before[word] +
                    lam_count_bits(step->roots[word] & lam_low_bits((int)(root % LAM_WORD_BITS)));
}

/* Each member as its group and its item. */
LAM_STEP_RULE(list_members, lam_forest_step) {
  lam_emit_if(&step->emitter, i, lam_set_has(step->members, (uint64_t)(step->first + i)),
              (uint64_t)step->groups[i], (uint64_t)i);
}

/* An item is LAM_WORD_BITS of `count` groups. One that repeats is counted in one go, so that a
 * giant group does not make every thread queue at one word. The first size is the largest. */
LAM_STEP_RULE(tally_groups, lam_forest_step) {
  const int64_t *groups = step->groups + i * LAM_WORD_BITS;
  uint64_t *sizes = step->sizes + 1, run = 0, largest = 0;
  int64_t count = lam_min(step->count - i * LAM_WORD_BITS, LAM_WORD_BITS), common = groups[0];
  for (int64_t at = 1; at < count; at++)
    common = groups[at] == groups[at - 1] ? groups[at] : common;
  for (int64_t at = 0; at < count; at++) {
    uint64_t size = groups[at] == common ? ++run : lam_atomic_add(&sizes[groups[at]], 1) + 1;
    largest = size > largest ? size : largest;
  }
  run += lam_atomic_add(&sizes[common], run);
  lam_atomic_raise(step->sizes, run > largest ? run : largest);
}

#endif
