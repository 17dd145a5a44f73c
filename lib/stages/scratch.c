/* Scratch files, and buckets of records in them. */
#include "stages/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_BUFFER_BYTES = 256, MOST_BUFFER_BYTES = 1 << 20 };

static const char *folder_of(const lam_stage *stage) {
  const char *folder =
      stage->options.scratch_folder ? stage->options.scratch_folder : secure_getenv("TMPDIR");
  return folder && folder[0] ? folder : "/tmp";
}

static lam_status fail(const lam_scratch *file, int number, const char *verb, lam_error *error) {
  return LAM_FAIL_SYSTEM(error, number, "cannot %s a scratch file in %s (--scratch, --memory)",
                         verb, folder_of(file->stage));
}

static lam_status create(lam_scratch *file) {
  const char *folder = folder_of(file->stage);
  file->descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file->descriptor < 0) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/.lamella-XXXXXX", folder);
    file->descriptor = mkostemp(path, O_CLOEXEC);
    if (file->descriptor < 0)
      return fail(file, errno, "make", file->stage->error);
    unlink(path);
  }
  file->is_open = true;
  LAM_LOG(file->stage->context, LAM_LOG_WARNING, "state outgrows the memory, and moves to %s",
          folder);
  return LAM_OK;
}

lam_status lam_scratch_write(lam_scratch *file, int64_t offset, const void *bytes, int64_t size) {
  if (!file->is_open)
    LAM_TRY(create(file));
  for (int64_t done = 0; done < size;) {
    ssize_t count = pwrite(file->descriptor, (const uint8_t *)bytes + done, (size_t)(size - done),
                           offset + done);
    if (count < 0 && errno != EINTR)
      return fail(file, errno, "write", file->stage->error);
    done += lam_max(count, 0);
  }
  file->size = lam_max(file->size, offset + size);
  file->stage->summary.scratch_bytes += size;
  return LAM_OK;
}

lam_status lam_scratch_read(const lam_scratch *file, int64_t offset, void *bytes, int64_t size,
                            lam_error *error) {
  for (int64_t done = 0; done < size;) {
    ssize_t count =
        pread(file->descriptor, (uint8_t *)bytes + done, (size_t)(size - done), offset + done);
    if (count == 0 || (count < 0 && errno != EINTR))
      return fail(file, count ? errno : EIO, "read", error);
    done += lam_max(count, 0);
  }
  return LAM_OK;
}

void lam_scratch_close(lam_scratch *file) {
  if (file->is_open)
    close(file->descriptor);
  *file = (lam_scratch){.stage = file->stage};
}

/* An extent is its records, followed by room to describe the next extent. */
typedef struct extent {
  int64_t offset, size;
} extent;

typedef struct lam_bucket {
  extent oldest, newest; /* a size of 0 for none */
  uint8_t *buffer;
  int64_t buffered;
} bucket;

lam_status lam_buckets_open(lam_stage *stage, int64_t count, lam_buckets *buckets) {
  int64_t each = lam_min(stage->host_share / lam_max(count, 1), MOST_BUFFER_BYTES);
  *buckets = (lam_buckets){.file.stage = stage,
                           .arena.pool = stage->context->host,
                           .count = count,
                           .buffer_bytes = lam_max(each, LEAST_BUFFER_BYTES)};
  uint8_t *buffers = NULL;
  LAM_TRY(LAM_NEW(&buckets->arena, buckets->buckets, count, stage->error));
  LAM_TRY(LAM_TAKE(&buckets->arena, buffers, count * buckets->buffer_bytes, stage->error));
  for (int64_t index = 0; index < count; index++)
    buckets->buckets[index].buffer = buffers + index * buckets->buffer_bytes;
  return LAM_OK;
}

void lam_buckets_close(lam_buckets *buckets) {
  lam_scratch_close(&buckets->file);
  lam_arena_clear(&buckets->arena);
}

static lam_status add_extent(lam_scratch *file, bucket *queue, lam_span head, lam_span tail) {
  extent added = {file->size, head.size + tail.size};
  LAM_TRY(lam_scratch_append(file, head.data, head.size));
  LAM_TRY(lam_scratch_append(file, tail.data, tail.size));
  file->size += (int64_t)sizeof added;
  if (queue->oldest.size > 0)
    LAM_TRY(
        lam_scratch_write(file, queue->newest.offset + queue->newest.size, &added, sizeof added));
  else
    queue->oldest = added;
  queue->newest = added;
  return LAM_OK;
}

lam_status lam_buckets_add(lam_buckets *buckets, int64_t index, lam_span head, lam_span tail) {
  bucket *queue = &buckets->buckets[index];
  int64_t size = head.size + tail.size;
  if (queue->buffered > 0 && queue->buffered + size > buckets->buffer_bytes) {
    LAM_TRY(add_extent(&buckets->file, queue, (lam_span){queue->buffer, queue->buffered},
                       (lam_span){0}));
    queue->buffered = 0;
  }
  if (size > buckets->buffer_bytes)
    return add_extent(&buckets->file, queue, head, tail);
  memcpy(queue->buffer + queue->buffered, head.data, (size_t)head.size);
  if (tail.size > 0)
    memcpy(queue->buffer + queue->buffered + head.size, tail.data, (size_t)tail.size);
  queue->buffered += size;
  return LAM_OK;
}

lam_status lam_buckets_take(lam_buckets *buckets, int64_t index, int64_t most, lam_span *records) {
  lam_stage *stage = buckets->file.stage;
  bucket *queue = &buckets->buckets[index];
  uint8_t *bytes = NULL;
  int64_t size = 0;
  most = lam_max(most, lam_max(queue->oldest.size, buckets->buffer_bytes));
  LAM_TRY(LAM_TAKE(&stage->host, bytes, most + (int64_t)sizeof(extent), stage->error));
  while (queue->oldest.size > 0 && size + queue->oldest.size <= most) {
    extent taken = queue->oldest;
    int64_t link_bytes = taken.offset == queue->newest.offset ? 0 : sizeof(extent);
    LAM_TRY(lam_scratch_read(&buckets->file, taken.offset, bytes + size, taken.size + link_bytes,
                             stage->error));
    size += taken.size;
    queue->oldest = (extent){0};
    memcpy(&queue->oldest, bytes + size, (size_t)link_bytes);
  }
  if (queue->oldest.size == 0 && size + queue->buffered <= most) {
    memcpy(bytes + size, queue->buffer, (size_t)queue->buffered);
    size += queue->buffered;
    queue->buffered = 0;
  }
  *records = (lam_span){bytes, size};
  return LAM_OK;
}
