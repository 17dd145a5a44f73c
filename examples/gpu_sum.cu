/* Reads a column of 64-bit integers into GPU memory, and adds it up there on a stream of its own.
 *
 *   nvcc gpu_sum.cu $(pkg-config --cflags --libs lamella) -o gpu_sum
 *   ./gpu_sum in.parquet COLUMN */
#include <lamella/lamella.h>
#include <stdio.h>
#include <string.h>

enum { BLOCKS = 256, THREADS = 256 };

static __global__ void add_up(const uint8_t *validity, const int64_t *values, int64_t first,
                              int64_t end, unsigned long long *total) {
  unsigned long long sum = 0;
  for (int64_t i = first + blockIdx.x * THREADS + threadIdx.x; i < end; i += BLOCKS * THREADS)
    sum += !validity || validity[i / 8] >> i % 8 & 1 ? values[i] : 0;
  atomicAdd(total, sum);
}

int main(int count, char **arguments) {
  lam_context_options where = {};
  lam_reader_options what = {};
  lam_context *context = NULL;
  lam_file *file = NULL;
  lam_reader *reader = NULL;
  struct ArrowSchema schema = {};
  struct ArrowDeviceArray batch;
  cudaStream_t stream;
  unsigned long long *total;
  lam_error error = {0, "the column does not hold 64-bit integers"};
  if (count != 3 || cudaStreamCreate(&stream) || cudaMallocManaged(&total, sizeof *total)) {
    fputs(count != 3 ? "usage: gpu_sum IN COLUMN\n" : "there is no GPU\n", stderr);
    return 2;
  }
  *total = 0;
  where.device = LAM_DEVICE_CUDA;
  where.cuda_stream = stream;
  what.columns = {&arguments[2], 1};

  bool failed = lam_context_create(&where, &context, &error) ||
                lam_file_open_path(context, arguments[1], &file, &error) ||
                lam_reader_open(context, &file, 1, &what, &reader, &error) ||
                lam_reader_schema(reader, &schema, &error) ||
                strcmp(schema.children[0]->format, "l") != 0;
  while (!failed && !(failed = lam_reader_next(reader, &batch, &error)) && batch.array.release) {
    const struct ArrowArray *column = batch.array.children[0];
    add_up<<<BLOCKS, THREADS, 0, stream>>>((const uint8_t *)column->buffers[0],
                                           (const int64_t *)column->buffers[1], column->offset,
                                           column->offset + column->length, total);
    batch.array.release(&batch.array); /* its memory waits for the context's stream */
  }
  if (failed || cudaStreamSynchronize(stream))
    fprintf(stderr, "%s\n", failed ? error.message : "the kernel failed");
  else
    printf("%lld\n", (long long)*total);

  if (schema.release)
    schema.release(&schema);
  lam_reader_close(reader);
  lam_file_release(file);
  lam_context_release(context);
  return failed || cudaGetLastError();
}
