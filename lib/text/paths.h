/* What the paths that a user gives stand for: their formats, and the files in folders. */
#ifndef LAM_TEXT_PATHS_H
#define LAM_TEXT_PATHS_H

#include "core/base.h"

typedef enum lam_file_format {
  LAM_FORMAT_PARQUET,
  LAM_FORMAT_CSV,
  LAM_FORMAT_TSV,
  LAM_FORMAT_JSONL,
  LAM_FORMAT_JSON,
  LAM_FORMAT_COMPRESSED_TEXT
} lam_file_format;

/* The formats up to JSON, in order, ending with NULL. */
extern const char *const lam_file_format_names[];

/* By the extension. One that is unknown means Parquet. */
lam_file_format lam_format_of_path(const char *path);

/* Start it zeroed. */
typedef struct lam_paths {
  char **items;
  int64_t count, capacity;
  int64_t bytes; /* of the regular files */
} lam_paths;

/* Adds a file, or the Parquet files in and below a folder in name order. Names that start with a
 * dot or an underscore are passed over. "-" is added as it is. */
lam_status lam_paths_add(lam_paths *paths, const char *path, lam_error *error);

void lam_paths_clear(lam_paths *paths);

/* Raises the soft limit on open files, if `count` of them would come near it. */
void lam_allow_open_files(int64_t count);

#endif
