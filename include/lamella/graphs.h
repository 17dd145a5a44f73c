/* Mini-batches of graphs: numbering ids, sampling neighbours, and reading the samples as blocks. */
#ifndef LAMELLA_GRAPHS_H
#define LAMELLA_GRAPHS_H

#include <lamella/stages.h>

/* A column of integers, strings or bytes, in the memory of the context's device. It is borrowed. */
typedef struct lam_ids {
  const struct ArrowSchema *type;
  const struct ArrowDeviceArray *chunks;
  int64_t chunk_count;
} lam_ids;

/* Numbers ids from 0, in order of first appearance. Integers of any width and sign are equal if
 * their values are. One thread at a time may use an index. */
typedef struct lam_id_index lam_id_index;

LAM_API lam_status lam_id_index_create(lam_context *context, lam_id_index **index,
                                       lam_error *error);
LAM_API void lam_id_index_release(lam_id_index *index);

/* Numbers the ids that are new, and gives every id's number as an int64 array, which the caller
 * releases. The first `seed_count` ids must be new and distinct, and none may be null. After a
 * failure, the index may hold some of the ids. */
LAM_API lam_status lam_id_index_add(lam_id_index *index, lam_ids ids, int64_t seed_count,
                                    struct ArrowDeviceArray *numbers, lam_error *error);

/* The same without adding: -1 stands for an absent id, or a null. */
LAM_API lam_status lam_id_index_find(lam_id_index *index, lam_ids ids,
                                     struct ArrowDeviceArray *numbers, lam_error *error);

LAM_API int64_t lam_id_index_count(const lam_id_index *index);

/* The distinct ids, by number. Integers that came in several types are int64, or uint64 if the
 * first were. The caller releases both results. */
LAM_API lam_status lam_id_index_ids(lam_id_index *index, struct ArrowSchema *type,
                                    struct ArrowDeviceArray *ids, lam_error *error);

/* Edges between numbered nodes. The caller releases the type and the three arrays. */
typedef struct lam_relabelled {
  struct ArrowDeviceArray sources, targets; /* int64: positions in `nodes` */
  struct ArrowSchema node_type;
  struct ArrowDeviceArray nodes; /* the seeds, and then the other sources as they first appear */
  int64_t seed_count;
  uint64_t reserved[8];
} lam_relabelled;

/* Relabels sampled edges as DGL's to_block does. Seeds are distinct, and every target is one. */
LAM_API lam_status lam_to_block(lam_context *context, lam_ids sources, lam_ids targets,
                                lam_ids seeds, lam_relabelled *block, lam_error *error);

/* Where the files of samples go. `open` fills a sink, which lam_sample finishes and closes. */
typedef struct lam_sample_output {
  void *state;
  lam_status (*open)(void *state, const char *name, lam_batch_sink *sink, lam_error *error);
  uint64_t reserved[4];
} lam_sample_output;

enum { LAM_ALL_NEIGHBOURS = -1, LAM_MOST_HOPS = 64, LAM_MOST_BATCH_SEEDS = 1 << 24 };

typedef struct lam_sample_options {
  lam_stage_options stage;
  const char *source, *target; /* columns of integers */
  const int32_t *fanouts;      /* from the seeds outwards; each a count, or LAM_ALL_NEIGHBOURS */
  int32_t hop_count;
  int64_t batch_size;       /* seeds in a mini-batch */
  uint64_t seed;            /* of the random numbers */
  int64_t batches_per_file; /* 0: as many as can have 2^24 edges, or fewer under a memory limit */
  bool writes_edge_ids;     /* each edge's row, as `edge_id` */
  uint64_t reserved[8];
} lam_sample_options;

/* Writes files named batch=FIRST-LAST.parquet, in the CSC form of cuGraph's bulk sampler. The seeds
 * are the first column of their source. The graph stays in memory. The summary's `rows_out` counts
 * the sampled edges, and `groups` the mini-batches. */
LAM_API lam_status lam_sample(lam_context *context, const lam_batch_source *edges,
                              const lam_batch_source *seeds, const lam_sample_output *output,
                              const lam_sample_options *options, lam_stage_summary *summary,
                              lam_error *error);

/* Reads a folder of such files. One thread at a time may use it. */
typedef struct lam_blocks lam_blocks;

typedef enum lam_block_column {
  LAM_BLOCK_NODES,   /* global ids */
  LAM_BLOCK_OFFSETS, /* each block's start at 0 */
  LAM_BLOCK_INDICES, /* this one and the rest have an entry for each edge */
  LAM_BLOCK_WEIGHTS,
  LAM_BLOCK_EDGE_IDS,
  LAM_BLOCK_EDGE_TYPES,
  LAM_BLOCK_COLUMNS
} lam_block_column;

/* One hop. Destination D has the sources indices[offsets[D]] up to indices[offsets[D + 1]]. */
typedef struct lam_block {
  int64_t source_count, destination_count;
  int64_t first_offset; /* of destination_count + 1 */
  lam_row_range edges;
} lam_block;

/* Ranges of one file's columns. What it points to is borrowed until the next call, and
 * lam_batch_share keeps a column for longer. */
typedef struct lam_mini_batch {
  int64_t number;
  bool starts_file;
  const struct ArrowDeviceArray *columns; /* by lam_block_column; an absent one has no `release` */
  const char *formats;                    /* each column's Arrow format, which is one letter */
  lam_row_range input_nodes, output_nodes;
  const lam_block *blocks; /* the outermost hop first; NULL at the end */
  int64_t hop_count;
  uint64_t reserved[4];
} lam_mini_batch;

/* `path` is a folder, or one file. */
LAM_API lam_status lam_blocks_open(lam_context *context, const char *path, lam_blocks **blocks,
                                   lam_error *error);

/* Waits only at the start of a file, and later files load meanwhile. A failure is final. */
LAM_API lam_status lam_blocks_next(lam_blocks *blocks, lam_mini_batch *batch, lam_error *error);

LAM_API void lam_blocks_close(lam_blocks *blocks);

#endif
