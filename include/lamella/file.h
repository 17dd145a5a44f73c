/* A Parquet file whose footer has been read. Any number of readers and threads may share one. */
#ifndef LAMELLA_FILE_H
#define LAMELLA_FILE_H

#include <lamella/context.h>
#include <lamella/io.h>

typedef struct lam_file lam_file;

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

#endif
