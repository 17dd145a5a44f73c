/* Connected components of numbered nodes, in bounded memory.
 *
 * Where the parents do not fit, the nodes are cut into windows, and links wait in the scratch
 * folder with the window of their higher node. A sweep from the last window down joins each
 * window's nodes, and hands what remains of its links to lower ones. A sweep back up numbers the
 * groups, and hands each window the numbers of the lower nodes that it hangs from. */
#ifndef LAM_STAGES_FOREST_H
#define LAM_STAGES_FOREST_H

#include "stages/scratch.h"

typedef struct lam_forest {
  lam_stage *stage;
  int64_t nodes;
  int64_t window_nodes; /* 0 if all parents are in memory */
  lam_vector parents;
  const uint64_t *members;
  lam_vector roots, roots_before;
  int64_t group_count; /* in the windows that have been numbered */
  lam_buckets queues;
  lam_scratch saved; /* each window's parents */
  int64_t window;    /* the one whose groups are in `groups` */
  lam_bytes groups;
} lam_forest;

/* Close it also after a failure. */
lam_status lam_forest_open(lam_stage *stage, int64_t nodes, lam_forest *forest);
void lam_forest_close(lam_forest *forest);

/* For a forest that was opened without nodes, and so stays in memory. */
lam_status lam_forest_grow(lam_forest *forest, int64_t nodes);

lam_status lam_forest_link(lam_forest *forest, lam_pairs links);

/* Ends the linking. Groups are numbered from 0 in the order of their lowest nodes. With a set of
 * `members`, which must outlive the forest's use, only groups whose lowest node is in it count. */
lam_status lam_forest_finish(lam_forest *forest, const uint64_t *members);

/* The groups of nodes from `first` on, in temporary memory. It may lower `*count`, to an even
 * number if `first` is even. Calls go from the first node to the last. */
lam_status lam_forest_groups(lam_forest *forest, int64_t first, int64_t *count, int64_t **groups);

/* The members among those nodes, each as its group and its distance from `first`. */
lam_status lam_forest_members(lam_forest *forest, int64_t first, int64_t *count,
                              lam_pairs *members);

#endif
