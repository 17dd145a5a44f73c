/* Opening files: fetching and parsing their footers. */
#include "read/file.h"

#include <stdlib.h>
#include <string.h>

/* Most footers come with the first read. */
#define TAIL_BYTES (16 * LAM_KIB)

static lam_status place_groups(lam_file *file, lam_error *error) {
  const lam_footer *footer = &file->footer;
  LAM_TRY(LAM_NEW(&file->arena, file->group_starts, footer->row_group_count, error));
  for (int64_t i = 1; i < footer->row_group_count; i++)
    file->group_starts[i] = file->group_starts[i - 1] + footer->row_groups[i - 1].num_rows;
  return LAM_OK;
}

static lam_status read_footer(lam_file *file, lam_error *error) {
  const lam_source *source = &file->source;
  uint8_t tail[TAIL_BYTES];
  int64_t tail_size = lam_min(source->size, TAIL_BYTES);
  int64_t trailer_size = lam_min(tail_size, LAM_TRAILER_BYTES);
  int64_t size = 0;
  LAM_TRY(lam_source_read(source, (lam_range){source->size - tail_size, tail_size}, tail, error));
  LAM_TRY(lam_footer_size((lam_span){tail + tail_size - trailer_size, trailer_size}, source->size,
                          &size, error));
  file->data_end = source->size - LAM_TRAILER_BYTES - size;
  uint8_t *bytes = NULL;
  int64_t in_tail = lam_min(size, tail_size - LAM_TRAILER_BYTES);
  LAM_TRY(LAM_TAKE(&file->arena, bytes, size, error));
  LAM_TRY(lam_source_read(source, (lam_range){file->data_end, size - in_tail}, bytes, error));
  memcpy(bytes + size - in_tail, tail + tail_size - LAM_TRAILER_BYTES - in_tail, (size_t)in_tail);
  LAM_TRY(lam_footer_parse((lam_span){bytes, size}, &file->arena, &file->footer, error));
  return place_groups(file, error);
}

lam_status lam_file_open(lam_context *context, const lam_source *source, lam_file **file,
                         lam_error *error) {
  lam_file *made = malloc(sizeof *made);
  *file = NULL;
  if (!made) {
    if (source->close)
      source->close(source->state);
    return LAM_FAIL_MEMORY(error);
  }
  *made = (lam_file){.holders = 1, .source = *source, .arena = {.pool = context->host}};
  pthread_mutex_init(&made->lock, NULL);
  lam_status status = source->memory || source->read
                          ? read_footer(made, error)
                          : LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the source cannot be read");
  if (lam_error_at(error, status, "%s", lam_source_name(source)) == LAM_OK)
    *file = made;
  else
    lam_file_release(made);
  return status;
}

lam_status lam_file_open_path(lam_context *context, const char *path, lam_file **file,
                              lam_error *error) {
  lam_source source;
  *file = NULL;
  LAM_TRY(lam_source_from_path(path, &source, error));
  return lam_file_open(context, &source, file, error);
}

typedef struct opening {
  lam_context *context;
  const char *const *paths;
  lam_file **files;
} opening;

static lam_status open_one(void *state, int64_t index, lam_error *error) {
  const opening *work = state;
  LAM_TRY(lam_context_check(work->context, error));
  return lam_file_open_path(work->context, work->paths[index], &work->files[index], error);
}

lam_status lam_file_open_paths(lam_context *context, const char *const *paths, int64_t count,
                               lam_file **files, lam_error *error) {
  for (int64_t i = 0; i < count; i++)
    files[i] = NULL;
  lam_status status =
      lam_parallel_for_small(context, count, open_one, &(opening){context, paths, files}, error);
  for (int64_t i = 0; i < count && status != LAM_OK; i++) {
    lam_file_release(files[i]);
    files[i] = NULL;
  }
  return status;
}

lam_file *lam_file_retain(lam_file *file) {
  __atomic_fetch_add(&file->holders, 1, __ATOMIC_RELAXED);
  return file;
}

void lam_file_release(lam_file *file) {
  if (!file || __atomic_sub_fetch(&file->holders, 1, __ATOMIC_ACQ_REL) > 0)
    return;
  if (file->source.close)
    file->source.close(file->source.state);
  lam_arena_clear(&file->arena);
  pthread_mutex_destroy(&file->lock);
  free(file);
}

int64_t lam_file_rows(const lam_file *file) {
  return file->footer.rows;
}

int64_t lam_file_row_groups(const lam_file *file) {
  return file->footer.row_group_count;
}

int64_t lam_file_bytes(const lam_file *file) {
  return file->source.size;
}
