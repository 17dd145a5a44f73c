/* A Parquet file whose footer has been read. Any number of readers and threads may share one. */
#ifndef LAMELLA_FILE_H
#define LAMELLA_FILE_H

#include <lamella/context.h>
#include <lamella/io.h>

typedef struct lam_file lam_file;

/* Rows of a file, or of a reader's files taken as one table, counted from 0 before any filter. */
typedef struct lam_row_range {
  int64_t first;
  int64_t count; /* may reach past the last row */
} lam_row_range;

/* A leaf of the schema. Its strings last as long as the file. */
typedef struct lam_column_info {
  const char *path;   /* with dots, as a reader's `columns` takes it */
  const char *format; /* Arrow's; for a dictionary, that of its values */
  int32_t field_id;   /* -1 if it has none */
  bool is_repeated;   /* it lies in a list or a map */
  uint64_t reserved[8];
} lam_column_info;

typedef struct lam_row_group_info {
  lam_row_range rows;
  int64_t offset; /* of its first chunk */
  int64_t stored_bytes;
  int64_t uncompressed_bytes;
  uint64_t reserved[8];
} lam_row_group_info;

/* Strings and bytes are in `data`, which lasts as long as the file. For other types that is NULL,
 * and `value` starts with what an Arrow array of the column's format holds; a boolean is a byte. */
typedef struct lam_bound {
  const uint8_t *data;
  int64_t size;
  union {
    int32_t int32;
    int64_t int64;
    float float32;
    double float64;
    uint8_t bytes[32];
  } value;
} lam_bound;

/* One column of one row group. A count is -1 where the file does not give it. */
typedef struct lam_chunk_info {
  int64_t offset;
  int64_t stored_bytes;
  int64_t uncompressed_bytes;
  int64_t values; /* nulls included */
  int64_t nulls;
  int64_t nans;
  int64_t distinct;
  bool has_bloom_filter;
  /* No value but NaN lies outside the bounds, which need not be values themselves. Those that a
   * writer is known to get wrong are left out. */
  bool has_bounds;
  lam_bound least, greatest;
  uint64_t reserved[8];
} lam_chunk_info;

/* Takes the source. */
LAM_API lam_status lam_file_open(lam_context *context, const lam_source *source, lam_file **file,
                                 lam_error *error);

LAM_API lam_status lam_file_open_path(lam_context *context, const char *path, lam_file **file,
                                      lam_error *error);

/* Opens `count` files on the context's threads. On failure none is left open. */
LAM_API lam_status lam_file_open_paths(lam_context *context, const char *const *paths,
                                       int64_t count, lam_file **files, lam_error *error);

/* Gives up the caller's hold. Readers of the file keep working. */
LAM_API void lam_file_release(lam_file *file);

LAM_API int64_t lam_file_rows(const lam_file *file);
LAM_API int64_t lam_file_row_groups(const lam_file *file);
LAM_API int64_t lam_file_bytes(const lam_file *file);

/* The number of leaves, which count from 0, depth first. */
LAM_API int64_t lam_file_columns(const lam_file *file);

/* These read nothing from the source. */
LAM_API lam_status lam_file_describe_column(lam_file *file, int64_t column, lam_column_info *info,
                                            lam_error *error);
LAM_API lam_status lam_file_describe_row_group(lam_file *file, int64_t row_group,
                                               lam_row_group_info *info, lam_error *error);
LAM_API lam_status lam_file_describe_chunk(lam_file *file, int64_t row_group, int64_t column,
                                           lam_chunk_info *info, lam_error *error);

/* The rows of the row groups that start in a range of bytes. Ranges that cover the file once give
 * each row once. */
LAM_API lam_status lam_file_split(lam_file *file, int64_t offset, int64_t size, lam_row_range *rows,
                                  lam_error *error);

#endif
