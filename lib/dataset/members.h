/* What a data set holds. */
#ifndef LAM_DATASET_MEMBERS_H
#define LAM_DATASET_MEMBERS_H

#include "dataset/dataset.h"
#include "text/read/table.h"

typedef struct lam_member {
  const char *name;
  const char *below; /* the part of its path under the folder that was given, or "" */
  lam_source source;
  bool is_path;
  bool gives_no_rows;
  lam_text_file text; /* its format is the member's */
} lam_member;

struct lam_dataset {
  lam_context *context;
  lam_dataset_options options;
  lam_settings settings;
  lam_arena arena;
  lam_paths paths;
  lam_member *members;
  /* For each member. NULL for text, and for a file of a partition that did not open: that is an
   * error only for a scan that needs it. */
  lam_file **files;
  int64_t count;
  lam_text_table text;
  int64_t sure_note_bytes; /* of the notes that came before any guess */
  struct ArrowSchema partition_schema;
  lam_column partition_columns;
  struct ArrowArray partitions; /* a row for each member */
};

static inline bool lam_member_is_text(const lam_member *member) {
  return member->text.format != LAM_FORMAT_PARQUET;
}

/* partitions.c: reads the names of the members' folders. */
lam_status lam_find_partitions(lam_dataset *dataset, lam_error *error);

/* Appends "name=value/", with whatever could mean something else in a path escaped. A value
 * without data is null. */
void lam_put_partition(lam_output *path, lam_span name, lam_span value);

#endif
