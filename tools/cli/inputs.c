/* Opens a job's inputs, pipes included. */
#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bytes of a descriptor from `start` on. */
typedef struct descriptor_source {
  int descriptor;
  int64_t start;
} descriptor_source;

static lam_status read_descriptor(void *state, int64_t offset, int64_t size, void *bytes,
                                  int64_t *count, lam_error *error) {
  const descriptor_source *source = state;
  do
    *count = pread(source->descriptor, bytes, (size_t)size, source->start + offset);
  while (*count < 0 && errno == EINTR);
  return *count < 0 ? LAM_FAIL_SYSTEM(error, errno, "cannot read") : LAM_OK;
}

static void close_descriptor(void *state) {
  close(((descriptor_source *)state)->descriptor);
  free(state);
}

static lam_status copy_stream(int from, int to, const char *folder, lam_error *error) {
  char bytes[1 << 16];
  lam_sink sink;
  lam_sink_to_descriptor(to, folder, &sink);
  for (ssize_t count; (count = read(from, bytes, sizeof bytes)) != 0;) {
    if (count < 0 && errno != EINTR)
      return LAM_FAIL_SYSTEM(error, errno, "cannot read");
    lam_status status = sink.write(sink.state, 0, bytes, lam_max(count, 0), error);
    LAM_TRY(lam_error_at(error, status, "copying it to %s (--scratch chooses the folder)", folder));
  }
  return LAM_OK;
}

/* A footer comes last, so a stream must be stored whole before any of it can be decoded. */
static lam_status spool(const char *scratch, descriptor_source *source, lam_error *error) {
  const char *folder = scratch ? scratch : getenv("TMPDIR");
  folder = folder && folder[0] ? folder : "/tmp";
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/.lamella-XXXXXX", folder);
  int copy = mkostemp(path, O_CLOEXEC);
  if (copy < 0)
    return LAM_FAIL_SYSTEM(error, errno, "cannot keep a copy in %s (--scratch chooses the folder)",
                           folder);
  unlink(path);
  lam_status status = copy_stream(source->descriptor, copy, folder, error);
  close(source->descriptor);
  *source = (descriptor_source){copy, 0};
  return status;
}

static bool is_stream(const char *path) {
  struct stat facts;
  return strcmp(path, "-") == 0 ||
         (stat(path, &facts) == 0 && (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode)));
}

static lam_status open_stream(const char *path, const char *scratch, descriptor_source *source,
                              lam_error *error) {
  source->descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                              : open(path, O_RDONLY | O_CLOEXEC);
  struct stat facts;
  if (source->descriptor < 0 || fstat(source->descriptor, &facts) != 0)
    return LAM_FAIL_SYSTEM(error, errno, "cannot read");
  if (isatty(source->descriptor))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "it is a terminal: pipe a file in, or name one");
  source->start = lseek(source->descriptor, 0, SEEK_CUR);
  return S_ISREG(facts.st_mode) ? LAM_OK : spool(scratch, source, error);
}

lam_status open_source(const job *work, const char *path, lam_source *source, lam_error *error) {
  if (!is_stream(path))
    return lam_source_from_path(path, source, error);
  const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
  descriptor_source *state = malloc(sizeof *state);
  if (!state)
    return LAM_FAIL_MEMORY(error);
  lam_status status = open_stream(path, work->asked->scratch, state, error);
  if (status != LAM_OK) {
    close_descriptor(state);
    return lam_error_at(error, status, "%s", name);
  }
  int64_t size = lam_max(lseek(state->descriptor, 0, SEEK_END) - state->start, 0);
  *source = (lam_source){.state = state,
                         .name = name,
                         .size = size,
                         .read = read_descriptor,
                         .close = close_descriptor};
  return LAM_OK;
}

lam_status open_files(job *work, lam_error *error) {
  const lam_paths *paths = &work->paths;
  if (!(work->files = calloc((size_t)paths->count, sizeof(lam_file *))))
    return LAM_FAIL_MEMORY(error);
  lam_allow_open_files(paths->count);
  bool has_stream = false;
  for (int64_t index = 0; index < work->asked->inputs.count; index++)
    has_stream |= is_stream(work->asked->inputs.names[index]);
  if (!has_stream) {
    lam_status status = lam_file_open_paths(work->context, (const char *const *)paths->items,
                                            paths->count, work->files, error);
    if (status != LAM_OK)
      memset(work->files, 0, (size_t)paths->count * sizeof(lam_file *));
    return status;
  }
  for (int64_t index = 0; index < paths->count; index++) {
    lam_source source;
    LAM_TRY(open_source(work, paths->items[index], &source, error));
    LAM_TRY(lam_file_open(work->context, &source, &work->files[index], error));
  }
  return LAM_OK;
}

lam_status open_reader(job *work, lam_reader_options options, lam_error *error) {
  LAM_TRY(open_files(work, error));
  LAM_TRY(lam_reader_open(work->context, work->files, work->paths.count, &options, &work->reader,
                          error));
  return lam_reader_schema(work->reader, &work->schema, error);
}
