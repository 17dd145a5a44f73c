/* The state of a sink that splits rows among the partitions and files of a folder. */
#ifndef LAM_DATASET_SPLIT_H
#define LAM_DATASET_SPLIT_H

#include "dataset/members.h"
#include "dataset/parts.h"
#include "text/builder.h"

enum { LAM_MOST_OPEN_PARTS = 256, LAM_SPLIT_STEP_ROWS = 1 << 15 };

typedef struct lam_partition {
  const char *folder;
  lam_arena arena;
  lam_builder rows;
  lam_part_file *file;
  int64_t files, tiny_files;
  int64_t held;         /* bytes, in the builder and in the file's writer */
  int64_t first, count; /* of its rows in the step's order */
} lam_partition;

typedef struct lam_splitting {
  lam_parts parts;
  lam_arena arena;
  struct ArrowSchema input, stored;
  lam_column input_columns, stored_columns;
  int64_t *keys, *kept; /* positions among the input's columns */
  lam_survey folders;   /* numbers the partitions by their paths */
  lam_bytes partitions;
  lam_output path, value;
  int64_t budget, held, open_files;
  int64_t seen_rows, seen_bytes;

  const struct ArrowArray *batch;
  int64_t first_row;
  int64_t *numbers, *order, *touched; /* of the step's rows, and the partitions that they go to */
} lam_splitting;

static inline lam_partition *lam_split_partition(const lam_splitting *work, int64_t number) {
  return (lam_partition *)work->partitions.data + number;
}

static inline int64_t lam_split_count(const lam_splitting *work) {
  return work->partitions.size / (int64_t)sizeof(lam_partition);
}

/* gather.c: copies the rows of `work->batch` to their partitions. */
lam_status lam_split_gather(lam_splitting *work, lam_error *error);

/* The partition of a row of that batch, which is added if it is new. Without keys there is one. */
lam_status lam_split_find(lam_splitting *work, int64_t row, int64_t *number, lam_error *error);

/* How much a partition gathers before it passes that on to its file. */
int64_t lam_split_piece_bytes(const lam_splitting *work);
lam_status lam_split_pass_on(lam_splitting *work, lam_partition *part, bool may_try,
                             lam_error *error);
lam_status lam_split_open_file(lam_splitting *work, lam_partition *part, lam_error *error);
lam_status lam_split_end_file(lam_splitting *work, lam_partition *part, lam_error *error);

/* cut.c: takes the batch if it can go to the files as it is, and otherwise leaves it. */
lam_status lam_split_try_to_cut(lam_splitting *work, struct ArrowDeviceArray *batch,
                                lam_error *error);

#endif
