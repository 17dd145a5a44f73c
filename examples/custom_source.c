/* Reads a Parquet file through a source of its own, and counts the rows and the requests. A client
 * of an object store would go where `pread` is.
 *
 *   cc custom_source.c $(pkg-config --cflags --libs lamella) -o custom_source
 *   ./custom_source in.parquet [CONDITION] */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <lamella/lamella.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

typedef struct store {
  int descriptor;
  atomic_int requests;
} store;

/* Several threads may call it at once, and it may read less than was asked for. */
static lam_status read_range(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                             lam_error *error) {
  store *self = state;
  self->requests++;
  *count = pread(self->descriptor, bytes, (size_t)size, offset);
  if (*count >= 0)
    return LAM_OK;
  *error = (lam_error){.message = "the store did not answer"};
  return LAM_ERROR_IO;
}

int main(int count, char **arguments) {
  store state = {.descriptor = count > 1 ? open(arguments[1], O_RDONLY) : -1};
  if (state.descriptor < 0) {
    fputs("usage: custom_source IN [CONDITION]\n", stderr);
    return 2;
  }
  lam_source source = {.state = &state,
                       .name = arguments[1],
                       .size = lseek(state.descriptor, 0, SEEK_END),
                       .read = read_range,
                       .gap_bytes = 1 << 20};
  lam_context *context = NULL;
  lam_filter *filter = NULL;
  lam_file *file = NULL;
  lam_reader *reader = NULL;
  struct ArrowDeviceArray batch;
  long long rows = 0;
  lam_error error;

  bool failed =
      (count > 2 && lam_filter_parse(arguments[2], &filter, &error)) ||
      lam_context_create(NULL, &context, &error) ||
      lam_file_open(context, &source, &file, &error) ||
      lam_reader_open(context, &file, 1, &(lam_reader_options){.filter = filter}, &reader, &error);
  while (!failed && !(failed = lam_reader_next(reader, &batch, &error)) && batch.array.release) {
    rows += batch.array.length;
    batch.array.release(&batch.array);
  }
  if (failed)
    fprintf(stderr, "%s\n", error.message);
  else
    printf("%lld rows in %d requests\n", rows, state.requests);

  lam_reader_close(reader);
  lam_file_release(file);
  lam_filter_free(filter);
  lam_context_release(context);
  close(state.descriptor);
  return failed;
}
