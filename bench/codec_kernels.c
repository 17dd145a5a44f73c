/* Times the codec kernels alone, on a file's bytes cut into pages and repeated on the device.
 *
 *   codec_kernels FILE TOTAL_MIB CODEC[,CODEC...] PAGE_BYTES...
 *
 * CODEC is snappy, lz4, zstd or crc32. Decompression is timed on what the codec's library wrote.
 * Every result is checked before its time is printed. */
#include "codec/codec.h"
#include "format/codec.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { REPEATS = 5 };

static lam_error error;
static lam_stream *stream;
static lam_arena host, device, host_scratch, device_scratch;

#define MUST(call) require((call) == LAM_OK, error.message)

static void require(bool holds, const char *message) {
  if (holds)
    return;
  fprintf(stderr, "codec_kernels: %s\n", message);
  exit(EXIT_FAILURE);
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The file's `distinct` pages, repeated until there are `count`. */
typedef struct workload {
  const char *name;
  int32_t codec;
  const uint8_t *plain;
  int64_t page_bytes;
  int64_t distinct;
  int64_t count;
  int64_t library_bytes;
  lam_codec_job job;
  uint32_t *results; /* the first bad page, or the checksums */
} workload;

typedef enum operation { DECOMPRESS, COMPRESS, CHECKSUM } operation;

static void *download(const void *from, int64_t size) {
  uint8_t *bytes;
  MUST(LAM_TAKE(&host, bytes, size, &error));
  lam_stream_download(stream, bytes, from, size);
  MUST(lam_stream_wait(stream, &error));
  return bytes;
}

static lam_span plain_page(const workload *work, int64_t page) {
  return (lam_span){work->plain + page % work->distinct * work->page_bytes, work->page_bytes};
}

/* The distinct inputs lie end to end in `bytes`, and `starts` has one more entry than they. */
static void place_pages(workload *work, const uint8_t *bytes, const int64_t *starts, int64_t room) {
  int64_t size = starts[work->distinct];
  int64_t copies = lam_divide_up(work->count, work->distinct);
  uint8_t *inputs;
  uint8_t *outputs;
  lam_codec_item *items;
  lam_arena_clear(&device);
  MUST(LAM_TAKE(&device, inputs, size * copies, &error));
  MUST(LAM_TAKE(&device, outputs, room * work->count, &error));
  MUST(LAM_TAKE(&device, work->results, work->count, &error));
  MUST(LAM_TAKE(&host, items, work->count, &error));
  lam_stream_upload(stream, inputs, bytes, size);
  for (int64_t copy = 1; copy < copies; copy++)
    lam_stream_copy(stream, inputs + copy * size, inputs, size);
  for (int64_t i = 0; i < work->count; i++) {
    const int64_t *start = &starts[i % work->distinct];
    items[i] = (lam_codec_item){inputs + i / work->distinct * size + start[0], outputs + i * room,
                                (uint32_t)(start[1] - start[0]), (uint32_t)room};
  }
  work->job = (lam_codec_job){stream,      &device_scratch, &host_scratch, work->codec,
                              work->count, items,           NULL,          false};
  MUST(LAM_TAKE(&device, work->job.items, work->count, &error));
  lam_stream_upload(stream, work->job.items, items, work->count * (int64_t)sizeof *items);
  lam_stream_fill(stream, work->results, UINT8_MAX, sizeof *work->results);
  MUST(lam_stream_wait(stream, &error));
}

static void prepare(workload *work, operation step) {
  int64_t *starts;
  MUST(LAM_NEW(&host, starts, work->distinct + 1, &error));
  if (step != DECOMPRESS) {
    for (int64_t i = 0; i <= work->distinct; i++)
      starts[i] = i * work->page_bytes;
    int64_t room = step == COMPRESS ? lam_gpu_compress_bound(work->codec, work->page_bytes) : 0;
    place_pages(work, work->plain, starts, room);
    return;
  }
  uint8_t *packed;
  lam_codec_state state = {0};
  int64_t bound = lam_codec_bound(work->codec, work->page_bytes);
  MUST(LAM_TAKE(&host, packed, work->distinct * bound, &error));
  for (int64_t i = 0, size; i < work->distinct; i++) {
    MUST(lam_codec_compress(&state, work->codec, 0, plain_page(work, i), packed + starts[i], &size,
                            &error));
    starts[i + 1] = starts[i] + size;
  }
  lam_codec_state_clear(&state);
  work->library_bytes = starts[work->distinct];
  place_pages(work, packed, starts, work->page_bytes);
}

static double run(const workload *work, operation step) {
  double start = milliseconds();
  MUST(step == DECOMPRESS ? lam_gpu_decompress(&work->job, work->results, &error)
       : step == COMPRESS ? lam_gpu_compress(&work->job, &error)
                          : lam_gpu_crc32(&work->job, work->results, &error));
  MUST(lam_stream_wait(stream, &error));
  double time = milliseconds() - start;
  lam_arena_clear(&device_scratch);
  lam_arena_clear(&host_scratch);
  return time;
}

/* Checks the last copy of each distinct page, and returns the bytes that they came to. */
static int64_t check(const workload *work, operation step) {
  int64_t first = work->count - work->distinct;
  const uint32_t *results = download(work->results, work->count * (int64_t)sizeof *results);
  const lam_codec_item *items =
      download(work->job.items + first, work->distinct * (int64_t)sizeof *items);
  int64_t room = work->job.host_items[0].output_size;
  const uint8_t *outputs = download(items[0].output, work->distinct * room);
  require(step != DECOMPRESS || results[0] == UINT32_MAX, "a valid page was refused");
  uint8_t *unpacked;
  MUST(LAM_TAKE(&host, unpacked, work->page_bytes, &error));
  lam_codec_state state = {0};
  int64_t total = 0;
  for (int64_t i = 0; i < work->distinct; i++) {
    lam_span plain = plain_page(work, first + i);
    lam_span output = {outputs + i * room, items[i].output_size};
    total += output.size;
    if (step == COMPRESS)
      MUST(lam_codec_decompress(&state, work->codec, output, unpacked, plain.size, &error));
    const uint8_t *bytes = step == COMPRESS ? unpacked : output.data;
    require(step == CHECKSUM ? results[first + i] == lam_crc32(plain)
                             : memcmp(bytes, plain.data, (size_t)plain.size) == 0,
            "a result is wrong");
  }
  lam_codec_state_clear(&state);
  return total;
}

static void print_launch(void *state, const lam_kernel_call *call) {
  (void)call;
  double *start = state;
  MUST(lam_stream_wait(stream, &error));
  printf(" %.2f", milliseconds() - *start);
  *start = milliseconds();
}

static int by_time(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(workload *work, operation step) {
  static const char *const names[] = {"decompress", "compress", "checksum"};
  prepare(work, step);
  run(work, step);
  double times[REPEATS];
  for (int i = 0; i < REPEATS; i++)
    times[i] = run(work, step);
  qsort(times, REPEATS, sizeof *times, by_time);
  int64_t size = check(work, step);
  double median = times[REPEATS / 2];
  printf("%-6s %-10s %7lld B pages %6.1f GB/s %6.2f ms +-%.0f%%", work->name, names[step],
         (long long)work->page_bytes, (double)(work->count * work->page_bytes) / median / 1e6,
         median, 50 * (times[REPEATS - 1] - times[0]) / median);
  if (step == COMPRESS)
    printf(", %.3fx the library's size", (double)size / (double)work->library_bytes);
  printf("; launches");
  double start = milliseconds();
  lam_stream_observe(stream, print_launch, &start);
  run(work, step);
  lam_stream_observe(stream, NULL, NULL);
  printf("\n");
  lam_arena_clear(&host);
}

static lam_span read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0, "the file cannot be read");
  long size = ftell(file);
  uint8_t *bytes = size > 0 ? malloc((size_t)size) : NULL;
  require(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, (size_t)size, 1, file) == 1,
          "the file is empty or cannot be read");
  fclose(file);
  return (lam_span){bytes, size};
}

static void open_gpu(void) {
  lam_gpu *gpu;
  MUST(lam_gpu_open(0, 64 * LAM_MIB, &gpu, &error));
  MUST(lam_stream_acquire(gpu, &stream, &error));
  lam_pool_options options = {.limit = lam_gpu_free_bytes(gpu), .keeps_blocks = true};
  MUST(lam_pool_create(&options, &host.pool, &error));
  options.allocator = lam_gpu_allocator(gpu);
  options.on_device = true;
  MUST(lam_pool_create(&options, &device.pool, &error));
  host_scratch.pool = host.pool;
  device_scratch.pool = device.pool;
}

int main(int argc, char **argv) {
  static const workload codecs[] = {{.name = "snappy", .codec = LAM_SNAPPY},
                                    {.name = "lz4", .codec = LAM_LZ4_RAW},
                                    {.name = "zstd", .codec = LAM_ZSTD},
                                    {.name = "crc32", .codec = LAM_UNCOMPRESSED}};
  require(argc >= 5, "usage: codec_kernels FILE TOTAL_MIB CODEC[,CODEC...] PAGE_BYTES...");
  lam_span file = read_file(argv[1]);
  int64_t total = strtoll(argv[2], NULL, 10) * LAM_MIB;
  open_gpu();
  for (int64_t i = 0; i < LAM_COUNT_OF(codecs); i++) {
    for (int argument = 4; argument < argc && strstr(argv[3], codecs[i].name); argument++) {
      workload work = codecs[i];
      work.plain = file.data;
      work.page_bytes = strtoll(argv[argument], NULL, 10);
      require(work.page_bytes > 0 && work.page_bytes <= lam_min(lam_min(file.size, total), LAM_GIB),
              "a page must fit in the file and in the total");
      work.count = total / work.page_bytes;
      work.distinct = lam_min(work.count, file.size / work.page_bytes);
      measure(&work, work.codec == LAM_UNCOMPRESSED ? CHECKSUM : DECOMPRESS);
      if (work.codec != LAM_UNCOMPRESSED)
        measure(&work, COMPRESS);
    }
  }
  return EXIT_SUCCESS;
}
