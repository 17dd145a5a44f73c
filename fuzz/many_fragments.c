/* A libFuzzer target: the kernels and the CPU write the same bytes, which read back exactly,
 * whatever the number of fragments is beside the height of the grid. */
#include "../tests/emulator/emulator.h"
#include "runtime/gpu.h"
#include "tables.h"
#include "target.h"

#include <stdlib.h>

enum {
  CUDA_GRID_Y = 65535,
  PARTS_IN_BLOCK = 8, /* the warps of a block of the writer's kernels, each with a fragment */
  NEARBY = 2,
  MOST_LOOPS = 6,
  SEEDS = 520
};

typedef struct plan {
  int64_t grid_x, grid_y, rows, batch_rows;
  uint64_t shuffle;
  bool is_large;
  lam_writer_options options;
} plan;

const int damaged_copies = 0;

/* The first choice is the scale, and the seeds count down through it. */
bool make_seed(int number, lam_output *seed) {
  choices input = seeded_choices(number);
  put_choice(seed, UINT8_MAX - number);
  lam_put(seed, input.next + 1, rest_of(&input).size - 1);
  return number < SEEDS;
}

/* The last value of the first choice asks for CUDA's limit, and the one before for a whole grid.
 * Those inputs take seconds; the others shrink the grid, and loop as often in milliseconds. */
static int64_t draw_fragment_count(choices *input, plan *drawn) {
  static const int64_t heights[] = {1, 2, 3, 5};
  int scale = choose(input, UINT8_MAX + 1);
  int64_t nearby = choose(input, 2 * NEARBY + 1) - NEARBY, loops = 1 + choose(input, MOST_LOOPS);
  drawn->is_large = scale >= UINT8_MAX - 1;
  drawn->grid_y = drawn->is_large ? LAM_GRID_Y : CHOOSE_FROM(input, heights);
  if (scale == UINT8_MAX)
    return CUDA_GRID_Y + nearby;
  return lam_max(loops * drawn->grid_y * (choose(input, 4) ? PARTS_IN_BLOCK : 1) + nearby, 0);
}

static plan draw_plan(choices *input) {
  static const int64_t fragment_rows[] = {1, 1, 2, 7, 8, 33}, page_fragments[] = {0, 1, 2, 5, 64};
  static const int64_t page_bytes[] = {0, 0, 1, 64, 1024}, dictionary_bytes[] = {0, 0, 16, 512};
  static const int64_t parts[] = {1, 1, 2, 3};
  plan drawn = {.options.compression = LAM_COMPRESSION_NONE};
  lam_writer_options *options = &drawn.options;
  int64_t fragments = draw_fragment_count(input, &drawn);
  options->fragment_rows = drawn.is_large ? 1 : CHOOSE_FROM(input, fragment_rows);
  int64_t short_by = fragments ? choose(input, (int)options->fragment_rows) : 0;
  int64_t group_rows = fragments * options->fragment_rows - short_by;
  options->row_group_rows = group_rows;
  drawn.rows = group_rows * (drawn.is_large ? 1 : CHOOSE_FROM(input, parts));
  drawn.rows += choose(input, 2);
  drawn.batch_rows = lam_max(drawn.rows / CHOOSE_FROM(input, parts), 1);
  if (!drawn.is_large) {
    options->page_rows = CHOOSE_FROM(input, page_fragments) * options->fragment_rows;
    options->page_bytes = CHOOSE_FROM(input, page_bytes);
  }
  options->dictionary_bytes = CHOOSE_FROM(input, dictionary_bytes);
  options->page_version = 1 + choose(input, 2);
  drawn.grid_x = choose(input, 3);
  drawn.shuffle = (uint64_t)choose(input, UINT8_MAX);
  return drawn;
}

static lam_memory_output write_file(lam_context *context, const plan *drawn,
                                    const drawn_field *root) {
  lam_memory_output file = {0};
  lam_sink sink;
  lam_writer *writer;
  DEMAND_OK(lam_sink_to_memory(&file, &sink, &last_error));
  DEMAND_OK(lam_writer_open(context, &root->schema, &sink, &drawn->options, &writer, &last_error));
  for (int64_t first = 0; first < drawn->rows; first += drawn->batch_rows) {
    struct ArrowDeviceArray batch = {root->array, .device_id = -1, .device_type = ARROW_DEVICE_CPU};
    batch.array.offset = first;
    batch.array.length = lam_min(drawn->batch_rows, drawn->rows - first);
    DEMAND_OK(lam_writer_write(writer, &batch, &last_error));
  }
  DEMAND_OK(lam_writer_finish(writer, &last_error));
  lam_writer_close(writer);
  return file;
}

static void read_back(lam_context *context, const lam_memory_output *bytes,
                      const drawn_field *root) {
  lam_source source;
  lam_file *file;
  lam_reader *reader;
  lam_source_from_memory(bytes->bytes, bytes->size, &source);
  DEMAND_OK(lam_file_open(context, &source, &file, &last_error));
  DEMAND_OK(lam_reader_open(context, &file, 1, &(lam_reader_options){.host_output = true}, &reader,
                            &last_error));
  int64_t done = 0;
  for (struct ArrowDeviceArray batch;; batch.array.release(&batch.array)) {
    DEMAND_OK(lam_reader_next(reader, &batch, &last_error));
    if (!batch.array.release)
      break;
    demand(done + batch.array.length <= root->array.length, "rows were added");
    for (int64_t row = 0; row < batch.array.length; row++)
      demand(rows_equal(&root->schema, &root->array, done++, &batch.array, row), "a row differs");
  }
  demand(done == root->array.length, "rows were lost");
  lam_reader_close(reader);
  lam_file_release(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static drawn_table table;
  choices input = {data, data + size};
  plan drawn = draw_plan(&input);
  draw_table(&input, drawn.rows, drawn.is_large, &table);
  lam_emulator_limit_grid(drawn.grid_x, drawn.grid_y);
  lam_emulator_shuffle(drawn.shuffle);

  lam_context *cpu, *kernels;
  lam_context_options options = {.threads = 1, .memory_limit = LAM_GIB};
  DEMAND_OK(lam_context_create(&options, &cpu, &last_error));
  options.device = LAM_DEVICE_CUDA;
  DEMAND_OK(lam_context_create(&options, &kernels, &last_error));
  lam_memory_output expected = write_file(cpu, &drawn, table.fields);
  lam_memory_output actual = write_file(kernels, &drawn, table.fields);
  demand(actual.size == expected.size &&
             memcmp(actual.bytes, expected.bytes, (size_t)actual.size) == 0,
         "the kernels and the CPU wrote different bytes");
  read_back(cpu, &actual, table.fields);
  read_back(kernels, &actual, table.fields);

  free(expected.bytes);
  free(actual.bytes);
  lam_context_release(cpu);
  lam_context_release(kernels);
  free_table(&table);
  return 0;
}
