/* One file of samples, decoded and checked. */
#ifndef LAM_STAGES_GRAPHS_SAMPLE_FILE_H
#define LAM_STAGES_GRAPHS_SAMPLE_FILE_H

#include "core/context.h"
#include <lamella/graphs.h>

typedef struct lam_sample_file {
  lam_context *context;
  const char *path;
  int64_t first_batch;
  /* The rest is what loading finds. */
  lam_arena arena;
  int64_t batch_count, hop_count;
  lam_block *blocks;    /* by batch, each with its outermost hop first */
  lam_row_range *nodes; /* by batch */
  struct ArrowDeviceArray columns[LAM_BLOCK_COLUMNS];
  char formats[LAM_BLOCK_COLUMNS + 1];
} lam_sample_file;

/* Clear the file also after a failure. It can then be loaded again. */
lam_status lam_sample_file_load(lam_sample_file *file, lam_error *error);
void lam_sample_file_clear(lam_sample_file *file);

#endif
