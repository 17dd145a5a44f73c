/* The state of `components`, which its two ways of working share. */
#ifndef LAM_STAGES_COMPONENTS_H
#define LAM_STAGES_COMPONENTS_H

#include "stages/columns.h"
#include "stages/condition.h"
#include "stages/forest.h"
#include "stages/id_map.h"
#include "stages/sorter.h"

/* The most that an id costs beside its own bytes, in the map and the forest as they grow. */
enum { LAM_BYTES_PER_ID = 56 };

typedef struct lam_components_job {
  lam_stage *stage;
  const lam_components_options *options;
  const lam_batch_source *edges;
  const lam_batch_sink *output;
  lam_pass pass;
  const lam_field *ends[2]; /* source and target */
  lam_bound_filter *link_if;
  lam_flat_type id_type;
  lam_id_map map;
  lam_forest forest;
  bool has_outgrown;
  int64_t key_bytes; /* a bound for those of all distinct ids */
  int64_t key_count; /* likewise */

  lam_buckets partitions;
  lam_vector first_positions; /* by id, in one partition */
  lam_vector firsts;          /* the set of positions at which an id first appears */
  lam_sorter groups;
} lam_components_job;

/* Some rows of the current batch. */
typedef struct lam_edge_slice {
  int64_t first, count;
  lam_span *keys; /* two for each row */
} lam_edge_slice;

/* Visits the slices of one pass, and rewinds after each. `visit` may lower a slice's count. */
lam_status lam_components_pass(lam_components_job *job,
                               lam_status (*visit)(lam_components_job *job, lam_edge_slice *slice));

/* Links the ends of the rows that qualify: their ids or, without those, their positions. */
lam_status lam_components_link(lam_components_job *job, const lam_edge_slice *slice,
                               const int64_t *ids);

/* components_partitioned.c: the whole job, for ids that do not fit the memory. */
lam_status lam_components_partitioned(lam_components_job *job);

/* `id` and `group`, from pairs of a group and the place of its id among the keys. */
lam_status lam_components_columns(lam_stage *stage, const lam_flat_type *type, const lam_span *keys,
                                  lam_pairs members, lam_array *columns);

#endif
