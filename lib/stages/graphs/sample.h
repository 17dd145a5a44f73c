/* The state of `sample`: the graph, and one file's mini-batches. */
#ifndef LAM_STAGES_GRAPHS_SAMPLE_H
#define LAM_STAGES_GRAPHS_SAMPLE_H

#include "stages/graphs/numbering.h"
#include <lamella/graphs.h>

/* Nodes are numbered, and the edges sorted by target and then by row. */
typedef struct lam_graph {
  lam_stage *stage;
  lam_numbering nodes;
  lam_vector seeds; /* 32-bit nodes */
  int64_t seed_count;
  lam_vector edges, starts; /* as in lam_graph_step */
  int64_t edge_count;
} lam_graph;

/* graph.c. Clear the graph also after a failure. */
lam_status lam_graph_load(lam_graph *graph, const lam_batch_source *edges,
                          const lam_batch_source *seeds, const lam_sample_options *options);
void lam_graph_clear(lam_graph *graph);

#endif
