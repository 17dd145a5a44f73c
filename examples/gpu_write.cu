/* Fills a column on the GPU with the squares of 0 to 999,999, and writes it from there.
 *
 *   nvcc gpu_write.cu $(pkg-config --cflags --libs lamella) -o gpu_write
 *   ./gpu_write out.parquet */
#include <lamella/lamella.h>
#include <stdio.h>

enum { THREADS = 250, ROWS = 1000000 };

static __global__ void fill(int64_t *values) {
  int64_t row = blockIdx.x * THREADS + threadIdx.x;
  values[row] = row * row;
}

/* main owns all the memory, and outlives the writer. */
static void release_schema(struct ArrowSchema *schema) {
  schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
  array->release = NULL;
}

int main(int count, char **arguments) {
  int64_t *values;
  cudaStream_t stream;
  cudaEvent_t filled;
  if (count != 2 || cudaMalloc(&values, ROWS * sizeof *values) ||
      cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) || cudaEventCreate(&filled)) {
    fputs(count != 2 ? "usage: gpu_write OUT\n" : "there is no GPU\n", stderr);
    return 2;
  }
  fill<<<ROWS / THREADS, THREADS, 0, stream>>>(values);
  cudaEventRecord(filled, stream);

  const void *buffers[] = {NULL, values};
  struct ArrowSchema field = {"l", "square", NULL, 0, 0, NULL, NULL, release_schema, NULL};
  struct ArrowSchema *fields = &field;
  struct ArrowSchema schema = {"+s", "", NULL, 0, 1, &fields, NULL, release_schema, NULL};
  struct ArrowArray column = {ROWS, 0, 0, 2, 0, buffers, NULL, NULL, release_array, NULL};
  struct ArrowArray *columns = &column;
  struct ArrowDeviceArray batch = {};
  batch.array = {ROWS, 0, 0, 1, 1, buffers, &columns, NULL, release_array, NULL};
  batch.device_type = ARROW_DEVICE_CUDA;
  batch.sync_event = &filled; /* the writer waits for it */

  lam_context_options where = {};
  lam_context *context = NULL;
  lam_writer *writer = NULL;
  lam_sink sink;
  lam_error error;
  where.device = LAM_DEVICE_CUDA;
  bool failed = lam_context_create(&where, &context, &error) ||
                lam_sink_to_path(arguments[1], NULL, &sink, &error) ||
                lam_writer_open(context, &schema, &sink, NULL, &writer, &error) ||
                lam_writer_write(writer, &batch, &error) || lam_writer_finish(writer, &error);
  if (failed)
    fprintf(stderr, "%s\n", error.message);

  lam_writer_close(writer);
  lam_context_release(context);
  cudaFree(values);
  return failed;
}
