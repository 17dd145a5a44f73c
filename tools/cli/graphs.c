/* The commands for mini-batches of graphs: sample and blocks. */
#include "dataset/samples.h"
#include "stage_job.h"
#include "text/scalars.h"

#include <inttypes.h>
#include <stdlib.h>

lam_status check_sample_request(request *asked, lam_error *error) {
  sample_request *sample = &asked->sample;
  if (!asked->stage.components.source || !asked->stage.components.target)
    return USAGE(error, "sample needs two columns: --source COL --target COL");
  if (sample->seeds.count == 0)
    return USAGE(error, "sample needs the nodes to start from: --seeds FILE");
  if (sample->hops.count == 0 || sample->hops.count > LAM_MOST_HOPS)
    return USAGE(error, "sample needs a fan-out for each of 1 to %d hops, such as --fanout 10,10",
                 LAM_MOST_HOPS);
  if (!asked->output || strcmp(asked->output, "-") == 0)
    return USAGE(error, "sample needs a folder: -o DIR");
  for (int64_t hop = 0, fanout; hop < sample->hops.count; hop++) {
    LAM_TRY(lam_parse_integer("--fanout", sample->hops.names[hop], LAM_ALL_NEIGHBOURS, INT32_MAX,
                              &fanout, error));
    sample->fanouts[hop] = (int32_t)fanout;
  }
  return LAM_OK;
}

static lam_status sample(stage_job *work, lam_error *error) {
  const request *asked = work->files.asked;
  lam_sample_options options = asked->sample.options;
  lam_target_options target = asked->target;
  options.stage = work->options;
  options.source = asked->stage.components.source;
  options.target = asked->stage.components.target;
  options.fanouts = asked->sample.fanouts;
  options.hop_count = (int32_t)asked->sample.hops.count;
  target.stats = &work->files.written;
  LAM_TRY(open_second_input(work, asked->sample.seeds, error));
  return lam_sample_to_folder(
      work->files.context,
      (lam_sample_request){&work->input, &work->second, &options, asked->output, &target},
      &work->summary, error);
}

lam_status run_sample(const request *asked, lam_error *error) {
  return run_stage(asked, sample, error);
}

typedef struct tally {
  int64_t sources, destinations, edges;
} tally;

typedef struct reading {
  job files;
  lam_output out;
  lam_blocks *blocks;
  struct ArrowArray columns[LAM_BLOCK_COLUMNS]; /* of the current file, on the host */
  int64_t file_count, hop_count;
  tally hops[LAM_MOST_HOPS]; /* from the seeds outwards */
} reading;

static void release_columns(reading *work) {
  for (int index = 0; index < LAM_BLOCK_COLUMNS; index++) {
    if (work->columns[index].release)
      work->columns[index].release(&work->columns[index]);
  }
}

static void put_list(reading *work, const lam_mini_batch *batch, const char *key, int column,
                     lam_row_range range) {
  const struct ArrowArray *array = &work->columns[column];
  lam_arrow_type type;
  lam_arrow_type_parse((char[]){batch->formats[column], '\0'}, &type);
  lam_put_format(&work->out, "\"%s\": [", key);
  for (int64_t at = 0; at < range.count; at++) {
    const uint8_t *value =
        (const uint8_t *)array->buffers[1] + (array->offset + range.first + at) * type.width;
    lam_put(&work->out, ", ", at ? 2 : 0);
    if (lam_scalar_is_number(&type, value))
      lam_put_scalar(&work->out, &type, value);
    else
      lam_put_text(&work->out, "null");
  }
  lam_put_text(&work->out, "]");
}

static lam_status print_batch(reading *work, const lam_mini_batch *batch, lam_error *error) {
  static const char *const edge_keys[] = {"indices", "weight", "edge_id", "edge_type"};
  lam_output *out = &work->out;
  if (batch->starts_file)
    release_columns(work);
  for (int index = 0; batch->starts_file && index < LAM_BLOCK_COLUMNS; index++) {
    if (batch->columns[index].array.release)
      LAM_TRY(lam_batch_to_host(&batch->columns[index], &work->columns[index], error));
  }
  lam_put_text(out, "{");
  put_list(work, batch, "input_nodes", LAM_BLOCK_NODES, batch->input_nodes);
  lam_put_text(out, ", ");
  put_list(work, batch, "output_nodes", LAM_BLOCK_NODES, batch->output_nodes);
  lam_put_text(out, ", \"blocks\": [");
  for (const lam_block *block = batch->blocks; block < batch->blocks + batch->hop_count; block++) {
    lam_put_format(out, "%s{\"num_src\": %" PRId64 ", \"num_dst\": %" PRId64 ", ",
                   block > batch->blocks ? ", " : "", block->source_count,
                   block->destination_count);
    put_list(work, batch, "offsets", LAM_BLOCK_OFFSETS,
             (lam_row_range){block->first_offset, block->destination_count + 1});
    for (int index = LAM_BLOCK_INDICES; index < LAM_BLOCK_COLUMNS; index++) {
      if (!work->columns[index].release)
        continue;
      lam_put_text(out, ", ");
      put_list(work, batch, edge_keys[index - LAM_BLOCK_INDICES], index, block->edges);
    }
    lam_put_text(out, "}");
  }
  lam_put_text(out, "]}\n");
  return lam_output_flush(out, error);
}

static void count_batch(reading *work, const lam_mini_batch *batch) {
  int64_t hops = lam_min(batch->hop_count, LAM_MOST_HOPS);
  work->files.rows++;
  work->file_count += batch->starts_file;
  work->hop_count = lam_max(work->hop_count, hops);
  for (int64_t hop = 0; hop < hops; hop++) {
    const lam_block *block = &batch->blocks[batch->hop_count - 1 - hop];
    work->hops[hop].sources += block->source_count;
    work->hops[hop].destinations += block->destination_count;
    work->hops[hop].edges += block->edges.count;
  }
}

static void print_summary(reading *work) {
  lam_put_format(&work->out, "%" PRId64 " mini-batches in %" PRId64 " file%s\n%3s %14s %14s %14s\n",
                 work->files.rows, work->file_count, work->file_count == 1 ? "" : "s", "hop",
                 "destinations", "sources", "edges");
  for (int hop = 0; hop < work->hop_count; hop++)
    lam_put_format(&work->out, "%3d %14" PRId64 " %14" PRId64 " %14" PRId64 "\n", hop + 1,
                   work->hops[hop].destinations, work->hops[hop].sources, work->hops[hop].edges);
}

static lam_status read_blocks(reading *work, lam_error *error) {
  const request *asked = work->files.asked;
  cancel_on_signals(&work->files);
  LAM_TRY(lam_blocks_open(work->files.context, asked->inputs.names[0], &work->blocks, error));
  charge_time(&work->files, STAGE_OPEN);
  for (lam_mini_batch batch;;) {
    LAM_TRY(lam_blocks_next(work->blocks, &batch, error));
    charge_time(&work->files, STAGE_READ);
    if (!batch.blocks)
      break;
    count_batch(work, &batch);
    if (asked->inspect.json)
      LAM_TRY(print_batch(work, &batch, error));
    charge_time(&work->files, STAGE_WRITE);
  }
  if (!asked->inspect.json)
    print_summary(work);
  return lam_output_flush(&work->out, error);
}

lam_status run_blocks(const request *asked, lam_error *error) {
  reading work = {.out.sink = standard_output()};
  lam_status status = start_job(asked, false, &work.files, error);
  if (status == LAM_OK)
    status = read_blocks(&work, error);
  release_columns(&work);
  lam_blocks_close(work.blocks);
  lam_output_clear(&work.out);
  return end_job(&work.files, status);
}
