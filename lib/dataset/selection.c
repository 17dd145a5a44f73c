/* Writes a batch to memory, and opens a reader on it. */
#include "dataset/selection.h"
#include "core/array.h"

#include <stdlib.h>

static lam_status write_file(lam_selection *selection, lam_context *context,
                             const struct ArrowSchema *schema, struct ArrowDeviceArray *batch,
                             lam_error *error) {
  const lam_writer_options plain = {.compression = LAM_COMPRESSION_NONE, .dictionary_bytes = 1};
  lam_sink sink;
  lam_writer *writer;
  LAM_TRY(lam_sink_to_memory(&selection->file, &sink, error));
  LAM_TRY(lam_writer_open(context, schema, &sink, &plain, &writer, error));
  lam_status status = batch->array.release ? lam_writer_write(writer, batch, error) : LAM_OK;
  if (status == LAM_OK)
    status = lam_writer_finish(writer, error);
  lam_writer_close(writer);
  return status;
}

lam_status lam_select(lam_selection *selection, lam_context *context,
                      const struct ArrowSchema *schema, struct ArrowArray *batch,
                      const lam_reader_options *options, lam_error *error) {
  struct ArrowDeviceArray rows = {.device_id = -1, .device_type = ARROW_DEVICE_CPU};
  if (batch) {
    rows.array = *batch;
    batch->release = NULL;
  }
  lam_reader_close(selection->reader);
  selection->reader = NULL;
  struct ArrowSchema live; /* a writer takes one without `release` for released */
  lam_status status = lam_arrow_schema_copy(schema, &live, error);
  if (status == LAM_OK) {
    status = write_file(selection, context, &live, &rows, error);
    live.release(&live);
  }
  if (rows.array.release)
    rows.array.release(&rows.array);
  LAM_TRY(status);
  lam_source source;
  lam_file *file;
  lam_source_from_memory(selection->file.bytes, selection->file.size, &source);
  source.name = "the input";
  LAM_TRY(lam_file_open(context, &source, &file, error));
  status = lam_reader_open(context, &file, 1, options, &selection->reader, error);
  lam_file_release(file);
  return status;
}

void lam_selection_clear(lam_selection *selection) {
  lam_reader_close(selection->reader);
  free(selection->file.bytes);
  *selection = (lam_selection){0};
}
