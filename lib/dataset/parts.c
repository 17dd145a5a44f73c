/* Opens, sizes and finishes the files of a folder. */
#include "dataset/parts.h"
#include "core/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPARE_SHARE = 16 }; /* of the memory limit */

static lam_status start_sink(lam_parts *parts, const lam_sink *bytes, lam_part_file *file,
                             lam_target_options options, lam_error *error) {
  struct ArrowSchema schema;
  options.stats = &file->stats;
  LAM_TRY(lam_batch_sink_to_bytes(parts->context, bytes, &options, &file->sink, error));
  LAM_TRY(lam_arrow_schema_copy(parts->schema, &schema, error));
  return file->sink.open(file->sink.state, &schema, parts->group_bytes, error);
}

/* Numbers have one width, so that name order is row order. */
static void name_file(const lam_parts *parts, const char *folder, int64_t number, char *name) {
  enum { FIRST_LONG_NUMBER = 99999 };
  const lam_target_options *options = &parts->options;
  lam_compression packing = options->format ? options->writer.compression : LAM_COMPRESSION_NONE;
  snprintf(name, PATH_MAX,
           number < FIRST_LONG_NUMBER ? "%spart-%05" PRId64 ".%s%s"
                                      : "%spart-99999-%012" PRId64 ".%s%s",
           folder, number, lam_file_format_names[options->format],
           packing == LAM_COMPRESSION_GZIP   ? ".gz"
           : packing == LAM_COMPRESSION_ZSTD ? ".zst"
                                             : "");
}

lam_status lam_parts_open(lam_parts *parts, const char *folder, int64_t number,
                          lam_part_file **file, lam_error *error) {
  char name[PATH_MAX];
  lam_sink bytes;
  if (!(*file = calloc(1, sizeof **file)))
    return LAM_FAIL_MEMORY(error);
  name_file(parts, folder, number, name);
  (*file)->kept.pool = parts->context->host;
  LAM_TRY(lam_folder_add(&parts->folder, name, &bytes, error));
  /* Threads that shared a file would only queue for it, while other files wait for them. */
  bytes.any_order &= !parts->keeps_rows;
  return start_sink(parts, &bytes, *file, parts->options, error);
}

/* Empties the list. After a failure, which `status` may already be, it only releases the rest. */
static lam_status write_kept(lam_part_file *file, lam_status status, lam_error *error) {
  struct ArrowDeviceArray *batches = (void *)file->kept.data;
  for (int64_t i = 0; i < file->kept.size / (int64_t)sizeof *batches; i++) {
    if (status == LAM_OK)
      status = file->sink.write(file->sink.state, &batches[i], error);
    else
      batches[i].array.release(&batches[i].array);
  }
  lam_bytes_clear(&file->kept);
  file->kept_bytes = 0;
  return status;
}

lam_status lam_part_write(lam_part_file *file, struct ArrowDeviceArray *batch, int64_t bytes,
                          lam_error *error) {
  lam_status status = write_kept(file, LAM_OK, error);
  file->given_bytes += bytes;
  if (status == LAM_OK)
    return file->sink.write(file->sink.state, batch, error);
  batch->array.release(&batch->array);
  return status;
}

/* For all the files that are being finished. */
static int64_t spare_bytes(const lam_parts *parts) {
  const lam_context *context = parts->context;
  return lam_min(lam_pool_limit(context->pool), lam_pool_limit(context->host)) / SPARE_SHARE;
}

bool lam_parts_can_keep(const lam_parts *parts) {
  return parts->context->threads > 1 && lam_parts_capacity(parts) <= spare_bytes(parts) / 2;
}

lam_status lam_part_keep(lam_parts *parts, lam_part_file *file, struct ArrowDeviceArray *batch,
                         int64_t bytes, lam_error *error) {
  if (!parts->keeps_rows || lam_bytes_append(&file->kept, batch, sizeof *batch, NULL) != LAM_OK)
    return lam_part_write(file, batch, bytes, error);
  batch->array.release = NULL;
  file->given_bytes += bytes;
  file->kept_bytes += bytes;
  return LAM_OK;
}

static lam_status write_nowhere(void *state, int64_t offset, const void *bytes, int64_t size,
                                lam_error *error) {
  (void)state, (void)offset, (void)bytes, (void)size, (void)error;
  return LAM_OK;
}

lam_status lam_parts_try(lam_parts *parts, struct ArrowDeviceArray *batch, int64_t bytes,
                         lam_error *error) {
  char name[PATH_MAX];
  lam_part_file trial = {0};
  lam_target_options options = parts->options;
  options.formulas = &(int64_t){0};
  name_file(parts, "", 0, name);
  lam_status status =
      start_sink(parts, &(lam_sink){.name = name, .write = write_nowhere}, &trial, options, error);
  if (status == LAM_OK)
    status = lam_part_write(&trial, batch, bytes, error);
  if (status == LAM_OK)
    status = trial.sink.finish(trial.sink.state, error);
  if (batch->array.release)
    batch->array.release(&batch->array);
  if (trial.sink.close)
    trial.sink.close(trial.sink.state);
  parts->given_bytes = bytes;
  parts->stored_bytes = trial.stats.bytes;
  return status;
}

int64_t lam_parts_capacity(const lam_parts *parts) {
  double ratio = parts->stored_bytes ? (double)parts->given_bytes / (double)parts->stored_bytes : 1;
  double bytes = ratio * (double)parts->options.file_bytes;
  /* A file that is mostly footer would otherwise make each next one smaller. */
  int64_t least = parts->options.file_bytes / LAM_ALIGNMENT + 1;
  return bytes > 0 && bytes < (double)(INT64_MAX / 2) ? lam_max((int64_t)bytes, least) : INT64_MAX;
}

void lam_part_discard(lam_part_file *file) {
  if (file)
    write_kept(file, LAM_ERROR_CANCELLED, NULL);
  if (file && file->sink.close)
    file->sink.close(file->sink.state);
  free(file);
}

static void *finish_file(void *state) {
  lam_part_file *file = state;
  file->status = write_kept(file, LAM_OK, &file->error);
  if (file->status == LAM_OK)
    file->status = file->sink.finish(file->sink.state, &file->error);
  return NULL;
}

static lam_status account_for(lam_parts *parts, lam_part_file *file, lam_error *error) {
  lam_status status = file->status;
  if (status != LAM_OK && error)
    *error = file->error;
  parts->total.rows += file->stats.rows;
  parts->total.row_groups += file->stats.row_groups;
  parts->total.fragments += file->stats.fragments;
  parts->total.pages += file->stats.pages;
  parts->total.bytes += file->stats.bytes;
  if (file->given_bytes >= lam_parts_capacity(parts) / 2) {
    parts->given_bytes = file->given_bytes;
    parts->stored_bytes = file->stats.bytes;
  }
  lam_part_discard(file);
  return status;
}

lam_status lam_parts_wait(lam_parts *parts, int64_t most, lam_error *error) {
  lam_status status = LAM_OK;
  for (; parts->finishing > most; parts->finishing--) {
    lam_part_file *file = parts->oldest;
    parts->oldest = file->next;
    parts->finishing_bytes -= file->charged_bytes;
    pthread_join(file->thread, NULL);
    lam_status finished = account_for(parts, file, status == LAM_OK ? error : NULL);
    status = status == LAM_OK ? finished : status;
  }
  return status;
}

lam_status lam_parts_finish(lam_parts *parts, lam_part_file *file, lam_error *error) {
  int32_t threads = parts->context->threads;
  file->charged_bytes = lam_max(file->kept_bytes, lam_min(file->given_bytes, parts->group_bytes));
  int64_t room = file->kept_bytes > 0 ? spare_bytes(parts) : 2 * parts->group_bytes;
  if (threads == 1 || pthread_create(&file->thread, NULL, finish_file, file) != 0) {
    finish_file(file);
    return account_for(parts, file, error);
  }
  *(parts->oldest ? &parts->newest->next : &parts->oldest) = file;
  parts->newest = file;
  parts->finishing++;
  parts->finishing_bytes += file->charged_bytes;
  while (parts->finishing > threads || parts->finishing_bytes > room)
    LAM_TRY(lam_parts_wait(parts, parts->finishing - 1, error));
  return LAM_OK;
}
