/* A fuzz target: any table, given as CSV, as a file of mini-batches. Both back ends give the same
 * blocks or both refuse, and no block points outside its arrays. */
#include "rows.h"
#include "text/cells.h"
#include "text/scalars.h"

#include <inttypes.h>
#include <lamella/graphs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SEEDS = 24, MOST_BATCHES = 4, NODES = 9, EDGES = 25, BATCH_SIZE = 2 };
const int damaged_copies = 25;

static lam_status open_as_csv(void *seed, const char *name, lam_batch_sink *sink,
                              lam_error *error) {
  static lam_writer_stats stats;
  static int64_t formulas;
  static lam_sink bytes;
  static const lam_target_options options = {LAM_FORMAT_CSV, .stats = &stats,
                                             .formulas = &formulas};
  (void)name;
  bytes = sink_to(seed);
  return lam_batch_sink_to_bytes(cpu_context(), &bytes, &options, sink, error);
}

static lam_file *open_pairs(int count, int multiplier, lam_output *file) {
  lam_output text = {0};
  lam_source source;
  lam_file *opened;
  lam_put_text(&text, "a,b\n");
  for (int row = 0; row < count; row++)
    lam_put_format(&text, "%d,%d\n", row % NODES, (row * multiplier + row / NODES) % NODES);
  DEMAND_OK(
      convert_rows(&(reading){cpu_context(), lam_output_span(&text), .format = LAM_FORMAT_CSV},
                   &(lam_target_options){0}, file));
  lam_output_clear(&text);
  lam_source_from_memory(file->data, file->size, &source);
  DEMAND_OK(lam_file_open(cpu_context(), &source, &opened, &last_error));
  return opened;
}

bool make_seed(int number, lam_output *seed) {
  static const int32_t fanouts[] = {2, 1, 3};
  int batches = 1 + number % MOST_BATCHES;
  lam_output bytes[2] = {0};
  lam_file *files[] = {open_pairs(EDGES, number, &bytes[0]),
                       open_pairs(batches * BATCH_SIZE, 1, &bytes[1])};
  lam_batch_source sources[2];
  for (int i = 0; i < 2; i++)
    DEMAND_OK(
        lam_batch_source_from_files(cpu_context(), &files[i], 1, NULL, &sources[i], &last_error));
  put_choice(seed, batches - 1);
  put_choice(seed, number / MOST_BATCHES);
  lam_sample_options options = {.source = "a",
                                .target = "b",
                                .fanouts = fanouts,
                                .hop_count = 1 + number % (int)LAM_COUNT_OF(fanouts),
                                .batch_size = BATCH_SIZE,
                                .batches_per_file = MOST_BATCHES,
                                .writes_edge_ids = number % 2};
  DEMAND_OK(lam_sample(cpu_context(), &sources[0], &sources[1],
                       &(lam_sample_output){seed, .open = open_as_csv}, &options, NULL,
                       &last_error));
  for (int i = 0; i < 2; i++) {
    sources[i].close(sources[i].state);
    lam_file_release(files[i]);
    lam_output_clear(&bytes[i]);
  }
  return number < SEEDS;
}

/* Prints a range of a column. Unless `most` is INT64_MAX, its numbers lie between 0 and that, and
 * offsets ascend. Returns the last. */
static int64_t put_numbers(const lam_mini_batch *batch, lam_block_column which, lam_row_range range,
                           int64_t most, lam_output *out) {
  struct ArrowArray array;
  lam_arrow_type type;
  int64_t number = 0;
  demand(lam_arrow_type_parse((char[]){batch->formats[which], '\0'}, &type), "the type is known");
  DEMAND_OK(lam_batch_to_host(&batch->columns[which], &array, &last_error));
  demand(range.first >= 0 && range.count >= 0 && range.count <= array.length - range.first,
         "the range is within its column");
  for (int64_t at = range.first; at < range.first + range.count; at++) {
    int64_t least = which == LAM_BLOCK_OFFSETS ? number : 0;
    number = lam_load_integer((const uint8_t *)array.buffers[1] + (array.offset + at) * type.width,
                              type.width, type.is_unsigned);
    demand(most == INT64_MAX || (number >= least && number <= most), "the number is in range");
    lam_put_format(out, "%" PRId64 " ", number);
  }
  lam_put_text(out, "\n");
  array.release(&array);
  return number;
}

static void put_batch(const lam_mini_batch *batch, lam_output *out) {
  put_numbers(batch, LAM_BLOCK_NODES, batch->input_nodes, INT64_MAX, out);
  put_numbers(batch, LAM_BLOCK_NODES, batch->output_nodes, INT64_MAX, out);
  for (const lam_block *block = batch->blocks; block < batch->blocks + batch->hop_count; block++) {
    lam_row_range offsets = {block->first_offset, block->destination_count + 1};
    demand(block->source_count <= batch->input_nodes.count, "each source has an id");
    demand(put_numbers(batch, LAM_BLOCK_OFFSETS, offsets, block->edges.count, out) ==
               block->edges.count,
           "the offsets cover the edges");
    put_numbers(batch, LAM_BLOCK_INDICES, block->edges, block->source_count - 1, out);
    for (lam_block_column which = LAM_BLOCK_WEIGHTS; which < LAM_BLOCK_COLUMNS; which++)
      if (batch->columns[which].array.release)
        put_numbers(batch, which, block->edges, INT64_MAX, out);
  }
}

static void put_blocks(lam_context *context, const char *path, lam_output *out) {
  lam_blocks *blocks = NULL;
  lam_status status = lam_blocks_open(context, path, &blocks, &last_error);
  for (lam_mini_batch batch; status == LAM_OK; put_batch(&batch, out)) {
    if ((status = lam_blocks_next(blocks, &batch, &last_error)) != LAM_OK || !batch.blocks)
      break;
  }
  lam_put_format(out, "status %d\n", status);
  lam_blocks_close(blocks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const types[] = {NULL, "minors:int32,map:int32", "major_offsets:int32",
                                      "minors:uint8,label_hop_offsets:uint64,major_offsets:int16"};
  choices input = {data, data + size};
  char folder[] = "samples-XXXXXX", path[PATH_MAX];
  int last = choose(&input, MOST_BATCHES);
  reading table = {cpu_context(), .format = LAM_FORMAT_CSV,
                   .text.types = CHOOSE_FROM(&input, types)};
  lam_output file = {0}, on_cpu = {0}, on_gpu = {0};
  table.bytes = rest_of(&input);
  if (convert_rows(&table, &(lam_target_options){.writer.compression = LAM_COMPRESSION_NONE},
                   &file) == LAM_OK) {
    demand(mkdtemp(folder), "there is a folder");
    snprintf(path, sizeof path, "%s/batch=0-%d.parquet", folder, last);
    save_file(path, &file);
    put_blocks(cpu_context(), folder, &on_cpu);
    put_blocks(gpu_context(), folder, &on_gpu);
    unlink(path);
    rmdir(folder);
    demand_same_lines(&on_cpu, &on_gpu, "both give the same blocks");
  }
  lam_output_clear(&file);
  lam_output_clear(&on_cpu);
  lam_output_clear(&on_gpu);
  return 0;
}
