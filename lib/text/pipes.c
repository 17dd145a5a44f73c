/* Keeps a copy of a pipe: Parquet's footer comes last, and text is read twice. */
#include "text/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct spool {
  int pipe; /* -1 once it has ended */
  int file;
  int64_t start, size; /* of the bytes in the file */
  const char *folder;
} spool;

static lam_status read_pipe(spool *kept, int64_t size, void *bytes, int64_t *count,
                            lam_error *error) {
  do
    *count = read(kept->pipe, bytes, (size_t)size);
  while (*count < 0 && errno == EINTR);
  if (*count < 0)
    return LAM_FAIL_SYSTEM(error, errno, "cannot read");
  if (*count == 0) {
    close(kept->pipe);
    kept->pipe = -1;
  }
  lam_sink copy;
  lam_sink_to_descriptor(kept->file, kept->folder, &copy);
  kept->size += *count;
  return lam_error_at(error, copy.write(copy.state, 0, bytes, *count, error),
                      "copying it to %s (--scratch chooses the folder)", kept->folder);
}

static lam_status read_spool(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                             lam_error *error) {
  spool *kept = state;
  if (kept->pipe >= 0 && offset >= kept->size)
    return read_pipe(kept, size, bytes, count, error);
  do
    *count = pread(kept->file, bytes, (size_t)size, kept->start + offset);
  while (*count < 0 && errno == EINTR);
  return *count < 0 ? LAM_FAIL_SYSTEM(error, errno, "cannot read") : LAM_OK;
}

static void close_spool(void *state) {
  spool *kept = state;
  if (kept->pipe >= 0)
    close(kept->pipe);
  if (kept->file >= 0)
    close(kept->file);
  free(kept);
}

static lam_status open_spool(const char *path, bool whole, spool *kept, lam_error *error) {
  kept->pipe = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_RDONLY | O_CLOEXEC);
  struct stat facts;
  if (kept->pipe < 0 || fstat(kept->pipe, &facts) != 0)
    return LAM_FAIL_SYSTEM(error, errno, "cannot read");
  if (isatty(kept->pipe))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "it is a terminal: pipe a file in, or name one");
  if (S_ISREG(facts.st_mode)) {
    int64_t start = lseek(kept->pipe, 0, SEEK_CUR);
    *kept = (spool){-1, kept->pipe, start, lam_max(facts.st_size - start, 0), kept->folder};
    return LAM_OK;
  }
  char name[PATH_MAX], bytes[1 << 16];
  snprintf(name, sizeof name, "%s/.lamella-XXXXXX", kept->folder);
  if ((kept->file = mkostemp(name, O_CLOEXEC)) < 0)
    return LAM_FAIL_SYSTEM(error, errno, "cannot keep a copy in %s (--scratch chooses the folder)",
                           kept->folder);
  unlink(name);
  for (int64_t count; whole && kept->pipe >= 0;)
    LAM_TRY(read_pipe(kept, sizeof bytes, bytes, &count, error));
  return LAM_OK;
}

bool lam_is_pipe(const char *path) {
  struct stat facts;
  return strcmp(path, "-") == 0 ||
         (stat(path, &facts) == 0 && (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode)));
}

lam_status lam_source_from_any_path(const char *path, const char *scratch, bool whole,
                                    lam_source *source, lam_error *error) {
  if (!lam_is_pipe(path))
    return lam_source_from_path(path, source, error);
  const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
  const char *folder = scratch ? scratch : getenv("TMPDIR");
  spool *kept = malloc(sizeof *kept);
  if (!kept)
    return LAM_FAIL_MEMORY(error);
  *kept = (spool){.file = -1, .folder = folder && folder[0] ? folder : "/tmp"};
  lam_status status = open_spool(path, whole, kept, error);
  if (status != LAM_OK) {
    close_spool(kept);
    return lam_error_at(error, status, "%s", name);
  }
  *source = (lam_source){.state = kept,
                         .gap_bytes = -1,
                         .name = name,
                         .size = kept->pipe < 0 ? kept->size : -1,
                         .read = read_spool,
                         .close = close_spool};
  return LAM_OK;
}
