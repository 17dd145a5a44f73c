/* Sources on files and on memory. */
#include "core/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct file_source {
  int descriptor;
  char path[];
} file_source;

lam_status lam_source_read(const lam_source *source, lam_range range, void *bytes,
                           lam_error *error) {
  if (!lam_source_has(source, range))
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "%" PRId64 " bytes at offset %" PRId64 " lie outside the file", range.size,
                    range.offset);
  if (source->memory) {
    memcpy(bytes, (const uint8_t *)source->memory + range.offset, (size_t)range.size);
    return LAM_OK;
  }
  for (int64_t done = 0, count = 0; done < range.size; done += count) {
    lam_error reason = {.message = "cannot read"};
    lam_status status = source->read(source->state, range.offset + done, range.size - done,
                                     (uint8_t *)bytes + done, &count, &reason);
    if (status != LAM_OK && error)
      *error = reason;
    LAM_TRY(status);
    if (count <= 0 || count > range.size - done)
      return LAM_FAIL(error, LAM_ERROR_IO, "the file ends early, at offset %" PRId64,
                      range.offset + done);
  }
  return LAM_OK;
}

static lam_status read_file(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                            lam_error *error) {
  const file_source *file = state;
  do
    *count = pread(file->descriptor, bytes, (size_t)size, offset);
  while (*count < 0 && errno == EINTR);
  return *count < 0 ? LAM_FAIL_SYSTEM(error, errno, "cannot read") : LAM_OK;
}

static void close_file(void *state) {
  file_source *file = state;
  close(file->descriptor);
  free(file);
}

static lam_status size_of_file(const file_source *file, int64_t *size, lam_error *error) {
  struct stat facts;
  if (fstat(file->descriptor, &facts) != 0)
    return LAM_FAIL_SYSTEM(error, errno, "%s", file->path);
  if (S_ISDIR(facts.st_mode))
    return LAM_FAIL_SYSTEM(error, EISDIR, "%s", file->path);
  *size = S_ISREG(facts.st_mode) ? facts.st_size : lseek(file->descriptor, 0, SEEK_END);
  return *size < 0 ? LAM_FAIL_SYSTEM(error, errno, "%s", file->path) : LAM_OK;
}

lam_status lam_source_from_path(const char *path, lam_source *source, lam_error *error) {
  size_t path_bytes = strlen(path) + 1;
  file_source *file = malloc(sizeof *file + path_bytes);
  if (!file)
    return LAM_FAIL_MEMORY(error);
  memcpy(file->path, path, path_bytes);
  /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
  file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file->descriptor < 0) {
    int number = errno;
    free(file);
    return LAM_FAIL_SYSTEM(error, number, "%s", path);
  }
  int64_t size = 0;
  lam_status status = size_of_file(file, &size, error);
  if (status != LAM_OK)
    close_file(file);
  else
    *source = (lam_source){.state = file,
                           .name = file->path,
                           .size = size,
                           .read = read_file,
                           .close = close_file,
                           .gap_bytes = -1};
  return status;
}

void lam_source_from_memory(const void *bytes, int64_t size, lam_source *source) {
  *source = (lam_source){.name = "memory", .size = size, .memory = bytes ? bytes : ""};
}
