/* State that has outgrown the memory: a file without a name, and buckets of records in one. */
#ifndef LAM_STAGES_SCRATCH_H
#define LAM_STAGES_SCRATCH_H

#include "stages/stage.h"

/* Start it as {.stage = stage}. The first write makes the file. */
typedef struct lam_scratch {
  lam_stage *stage;
  bool is_open;
  int descriptor;
  int64_t size;
} lam_scratch;

lam_status lam_scratch_write(lam_scratch *file, int64_t offset, const void *bytes, int64_t size);

static inline lam_status lam_scratch_append(lam_scratch *file, const void *bytes, int64_t size) {
  return lam_scratch_write(file, file->size, bytes, size);
}

/* Any thread may call it. */
lam_status lam_scratch_read(const lam_scratch *file, int64_t offset, void *bytes, int64_t size,
                            lam_error *error);

void lam_scratch_close(lam_scratch *file);

/* Queues of records. Each has a buffer in memory, and a chain of extents in the file. */
typedef struct lam_buckets {
  lam_scratch file;
  lam_arena arena;
  struct lam_bucket *buckets;
  int64_t count;
  int64_t buffer_bytes;
} lam_buckets;

lam_status lam_buckets_open(lam_stage *stage, int64_t count, lam_buckets *buckets);
void lam_buckets_close(lam_buckets *buckets);

/* Adds one record, of two parts. */
lam_status lam_buckets_add(lam_buckets *buckets, int64_t index, lam_span head, lam_span tail);

static inline lam_status lam_buckets_add_pair(lam_buckets *buckets, int64_t index, lam_pair pair) {
  return lam_buckets_add(buckets, index, (lam_span){(const uint8_t *)&pair, sizeof pair},
                         (lam_span){0});
}

/* Takes about `most` bytes of the oldest records, whole, into temporary host memory. They are
 * empty only if the bucket is. */
lam_status lam_buckets_take(lam_buckets *buckets, int64_t index, int64_t most, lam_span *records);

#endif
