/* The files of a folder that is being written. A full file is finished on a thread of its own,
 * since it waits for tasks, while the next one fills. */
#ifndef LAM_DATASET_PARTS_H
#define LAM_DATASET_PARTS_H

#include "core/context.h"
#include "dataset/folder.h"
#include "dataset/target.h"

#include <pthread.h>

typedef struct lam_part_file {
  lam_batch_sink sink;
  lam_writer_stats stats;
  int64_t given_bytes; /* of Arrow data */
  pthread_t thread;
  lam_status status;
  lam_error error;
  struct lam_part_file *next;
} lam_part_file;

/* The caller sets the first four members, opens the folder, and leaves the rest zero. */
typedef struct lam_parts {
  lam_context *context;
  lam_target_options options;
  const struct ArrowSchema *schema;
  int64_t group_bytes;
  lam_folder folder;
  lam_part_file *oldest, *newest; /* those being finished */
  int64_t finishing, finishing_bytes;
  int64_t given_bytes, stored_bytes; /* of finished files, or of a trial: they give the ratio */
  lam_writer_stats total;
} lam_parts;

/* `folder` is "" or ends with a slash. Finish or discard the file, also after a failure. */
lam_status lam_parts_open(lam_parts *parts, const char *folder, int64_t number,
                          lam_part_file **file, lam_error *error);

/* Takes a host batch. */
lam_status lam_part_write(lam_part_file *file, struct ArrowArray *batch, int64_t bytes,
                          lam_error *error);

/* Takes a host batch, and writes it nowhere, to learn how well such rows compress. */
lam_status lam_parts_try(lam_parts *parts, struct ArrowArray *batch, int64_t bytes,
                         lam_error *error);

/* The bytes of Arrow data that make a file of the size asked for. */
int64_t lam_parts_capacity(const lam_parts *parts);

lam_status lam_parts_finish(lam_parts *parts, lam_part_file *file, lam_error *error);
void lam_part_discard(lam_part_file *file);

/* Until at most `most` files are being finished. It gets there also after a failure. */
lam_status lam_parts_wait(lam_parts *parts, int64_t most, lam_error *error);

#endif
