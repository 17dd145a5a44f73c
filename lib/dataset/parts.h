/* The files of a folder that is being written. A full file is finished on a thread of its own,
 * since it waits for tasks, while the next one fills. One file takes only 3 GB/s, so rows that
 * memory can spare are kept for that thread to write. */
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
  lam_bytes kept;      /* ArrowDeviceArrays that the sink has yet to get */
  int64_t kept_bytes;
  int64_t charged_bytes; /* in `finishing_bytes` */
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
  bool keeps_rows; /* for the caller to set, from lam_parts_can_keep */
} lam_parts;

/* `folder` is "" or ends with a slash. Finish or discard the file, also after a failure. */
lam_status lam_parts_open(lam_parts *parts, const char *folder, int64_t number,
                          lam_part_file **file, lam_error *error);

/* These three take the batch, also on failure. */
lam_status lam_part_write(lam_part_file *file, struct ArrowDeviceArray *batch, int64_t bytes,
                          lam_error *error);

/* The same for one of Lamella's batches, which any thread may release. It may be written later. */
lam_status lam_part_keep(lam_parts *parts, lam_part_file *file, struct ArrowDeviceArray *batch,
                         int64_t bytes, lam_error *error);

/* Writes it nowhere, to learn how well such rows compress. */
lam_status lam_parts_try(lam_parts *parts, struct ArrowDeviceArray *batch, int64_t bytes,
                         lam_error *error);

/* The bytes of Arrow data that make a file of the size asked for. */
int64_t lam_parts_capacity(const lam_parts *parts);

/* Whether memory can spare the rows of a whole file. */
bool lam_parts_can_keep(const lam_parts *parts);

lam_status lam_parts_finish(lam_parts *parts, lam_part_file *file, lam_error *error);
void lam_part_discard(lam_part_file *file);

/* Until at most `most` files are being finished. It gets there also after a failure. */
lam_status lam_parts_wait(lam_parts *parts, int64_t most, lam_error *error);

#endif
