/* Reads a Parquet file, on the GPU if there is one, and writes it again with zstd.
 *
 *   cc recompress.c $(pkg-config --cflags --libs lamella) -o recompress
 *   ./recompress in.parquet out.parquet */
#include <lamella/lamella.h>
#include <stdio.h>

int main(int count, char **arguments) {
  if (count != 3) {
    fprintf(stderr, "usage: recompress IN OUT\n");
    return 2;
  }
  lam_context_options where = {.device = lam_device_count() > 0 ? LAM_DEVICE_CUDA : LAM_DEVICE_CPU};
  lam_writer_options how = {.compression = LAM_COMPRESSION_ZSTD};
  lam_context *context = NULL;
  lam_file *file = NULL;
  lam_reader *reader = NULL;
  lam_writer *writer = NULL;
  struct ArrowSchema schema = {0};
  struct ArrowDeviceArray batch;
  lam_sink sink;
  lam_error error;

  bool failed = lam_context_create(&where, &context, &error) ||
                lam_file_open_path(context, arguments[1], &file, &error) ||
                lam_reader_open(context, &file, 1, NULL, &reader, &error) ||
                lam_reader_schema(reader, &schema, &error) ||
                lam_sink_to_path(arguments[2], NULL, &sink, &error) ||
                lam_writer_open(context, &schema, &sink, &how, &writer, &error);
  while (!failed && !(failed = lam_reader_next(reader, &batch, &error)) && batch.array.release)
    failed = lam_writer_write(writer, &batch, &error);
  failed = failed || lam_writer_finish(writer, &error);
  if (failed)
    fprintf(stderr, "%s\n", error.message);

  if (schema.release)
    schema.release(&schema);
  lam_writer_close(writer);
  lam_reader_close(reader);
  lam_file_release(file);
  lam_context_release(context);
  return failed;
}
