/* Samples the mini-batches of one file at a time, and lays them out as cuGraph does. */
#include "stages/graphs/sample.h"

#include <inttypes.h>
#include <stdio.h>

enum {
  EDGES_PER_FILE = 1 << 24,
  MOST_BATCHES_PER_FILE = 4096,
  BYTES_PER_EDGE = 96, /* while a file is made */
  FILE_SHARES = 8,
  NAME_BYTES = 64,
  BYTES_PER_ROW = 64
};
enum { MAJOR_OFFSETS, MINORS, HOP_OFFSETS, MAP, MAP_OFFSETS, EDGE_IDS, COLUMN_COUNT };

typedef struct hop {
  lam_hop_step step;
  int64_t member_count, edge_count;
  lam_batch_start *starts; /* on the host */
} hop;

typedef struct sampler {
  const lam_sample_options *options;
  const lam_batch_source *edges, *seeds;
  const lam_sample_output *output;
  lam_stage *stage;
  lam_graph graph;
  /* The rest is for one file. After its hops comes one that has only members. */
  int64_t first_batch, batch_count;
  hop hops[LAM_MOST_HOPS + 1];
  lam_id_map maps[LAM_MOST_HOPS + 1]; /* each holds its hop's members */
  lam_padding_step columns[COLUMN_COUNT];
  lam_batch_sink sink;
} sampler;

/* Numbers a list, which gives a hop its members. `*ids` are temporary. */
static lam_status gather_members(sampler *work, int32_t index, const uint64_t *listed,
                                 int64_t count, const uint32_t **ids) {
  lam_id_map *map = &work->maps[index];
  lam_added_keys added;
  *map = lam_id_map_of_words(work->stage, 1);
  LAM_TRY(lam_id_map_add_words(map, listed, count, (lam_outlook){count, .is_last = true}, &added));
  work->hops[index].step.members = map->owned.data;
  work->hops[index].member_count = map->count;
  *ids = added.word_ids;
  return LAM_OK;
}

static lam_status fail_repeated_seed(const sampler *work, const uint32_t *ids, int64_t count) {
  int64_t size = work->options->batch_size, at = 0;
  LAM_TRY(LAM_TO_HOST(work->stage, ids, ids, count));
  while (ids[at] == at)
    at++;
  return LAM_FAIL(work->stage->error, LAM_ERROR_INVALID,
                  "batch %" PRId64 " has a seed twice, at positions %" PRId64 " and %" PRId64,
                  work->first_batch + at / size, work->first_batch * size + ids[at],
                  work->first_batch * size + at);
}

static lam_status start_with_seeds(sampler *work) {
  lam_stage *stage = work->stage;
  int64_t size = work->options->batch_size, first = work->first_batch * size;
  int64_t count = lam_min(work->graph.seed_count - first, work->batch_count * size);
  lam_hop_step step = {.batch_size = size, .seeds = (uint32_t *)work->graph.seeds.data + first};
  lam_batch_start *starts = NULL;
  LAM_TRY(LAM_TEMPORARY(stage, step.listed, count));
  lam_run_list_seeds(stage, count, &step);
  LAM_TRY(gather_members(work, 0, step.listed, count, &step.ids));
  if (work->hops->member_count < count)
    return fail_repeated_seed(work, step.ids, count);
  LAM_TRY(LAM_NEW(&stage->host, starts, work->batch_count + 1, stage->error));
  for (int64_t batch = 0; batch <= work->batch_count; batch++)
    starts[batch].member = lam_min(batch * size, count);
  return LAM_PUT_TABLE(stage, work->hops->step.batches, starts, work->batch_count + 1);
}

static lam_status take_hop(sampler *work, int32_t index) {
  lam_stage *stage = work->stage;
  hop *now = &work->hops[index], *next = now + 1;
  lam_hop_step *step = &now->step;
  int32_t fanout = work->options->fanouts[index];
  *step = (lam_hop_step){work->graph.edges.data,
                         work->graph.starts.data,
                         fanout == LAM_ALL_NEIGHBOURS ? INT64_MAX : fanout,
                         index,
                         work->options->seed,
                         work->first_batch,
                         .members = step->members,
                         .batches = step->batches,
                         .batch_count = work->batch_count};
  LAM_TRY(LAM_TEMPORARY(stage, step->places, now->member_count + 1));
  lam_run_count_draws(stage, now->member_count, step);
  LAM_TRY(stage->ops.backend->scan(&stage->ops, step->places, now->member_count, &now->edge_count,
                                   stage->error));
  int64_t listed = now->member_count + now->edge_count;
  if (listed > LAM_MOST_BATCH_WORDS)
    return LAM_FAIL(stage->error, LAM_ERROR_UNSUPPORTED,
                    "a hop of one file has more than 2^28 nodes and edges "
                    "(--batch-size, --fanout, --batches-per-file)");
  LAM_TRY(LAM_TEMPORARY(stage, step->drawn, now->edge_count));
  LAM_TRY(LAM_TEMPORARY(stage, step->listed, listed));
  lam_run_find_batch_edges(stage, work->batch_count + 1, step);
  lam_run_draw_edges(stage, now->member_count, step);
  LAM_TRY(gather_members(work, index + 1, step->listed, listed, &step->ids));
  LAM_TRY(LAM_ZEROED(stage, step->next_batches, work->batch_count + 1));
  step->next_member_count = next->member_count;
  lam_run_start_next_hop(stage, work->batch_count + 1, step);
  next->step.batches = step->next_batches;
  return LAM_OK;
}

static lam_status make_column(sampler *work, int column, int64_t count, int32_t width,
                              void *pointer) {
  uint8_t *values = NULL;
  LAM_TRY(LAM_TEMPORARY(work->stage, values, count * width));
  memcpy(pointer, &values, sizeof values);
  work->columns[column] = (lam_padding_step){values, .count = count, .cells.width = width};
  return LAM_OK;
}

static lam_status put_offsets(sampler *work, int column, const int64_t *offsets, int64_t count) {
  void *to = NULL;
  LAM_TRY(make_column(work, column, count, LAM_WORD, &to));
  work->stage->ops.backend->put(&work->stage->ops, to, offsets, count * LAM_WORD);
  return LAM_OK;
}

/* The file has each batch's hops together. Gives the end of the last. */
static lam_status place_hops(sampler *work, lam_batch_start *end) {
  lam_stage *stage = work->stage;
  int64_t hops = work->options->hop_count, batches = work->batch_count;
  int64_t *hop_offsets = NULL, *map_offsets = NULL;
  for (hop *each = work->hops; each <= work->hops + hops; each++)
    LAM_TRY(LAM_TO_HOST(stage, each->starts, each->step.batches, batches + 1));
  LAM_TRY(LAM_NEW(&stage->host, hop_offsets, batches * hops + 1, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, map_offsets, batches + 1, stage->error));
  for (int64_t block = 0; block < batches * hops; block++) {
    lam_batch_start *start = &work->hops[block % hops].starts[block / hops];
    start->offset_in_file = end->member;
    start->edge_in_file = end->edge;
    hop_offsets[block + 1] = end->member += start[1].member - start->member;
    end->edge += start[1].edge - start->edge;
  }
  for (int64_t batch = 0; batch <= batches; batch++)
    map_offsets[batch] = work->hops[hops].starts[batch].member;
  LAM_TRY(put_offsets(work, HOP_OFFSETS, hop_offsets, batches * hops + 1));
  return put_offsets(work, MAP_OFFSETS, map_offsets, batches + 1);
}

static lam_status lay_out(sampler *work) {
  lam_stage *stage = work->stage;
  hop *last = &work->hops[work->options->hop_count];
  lam_batch_start end = {0};
  lam_hop_step all = {.members = last->step.members, .names = work->graph.nodes.map.ids.owned.data};
  LAM_TRY(place_hops(work, &end));
  LAM_TRY(make_column(work, MAJOR_OFFSETS, end.member + 1, LAM_WORD, &all.offsets));
  LAM_TRY(make_column(work, MINORS, end.edge, sizeof *all.indices, &all.indices));
  LAM_TRY(make_column(work, MAP, last->member_count, LAM_WORD, &all.nodes));
  if (work->options->writes_edge_ids)
    LAM_TRY(make_column(work, EDGE_IDS, end.edge, LAM_WORD, &all.edge_ids));
  stage->ops.backend->stages->fill(&stage->ops, all.offsets, 0, LAM_WORD);
  for (hop *each = work->hops; each < last; each++) {
    LAM_TRY(LAM_TO_BACKEND(stage, each->step.batches, each->starts, work->batch_count + 1));
    each->step.offsets = all.offsets;
    each->step.indices = all.indices;
    each->step.edge_ids = all.edge_ids;
    lam_run_lay_out_hop(stage, each->member_count, &each->step);
  }
  lam_run_name_members(stage, last->member_count, &all);
  stage->summary.rows_out += end.edge;
  return LAM_OK;
}

static lam_status pad(sampler *work, int64_t first, int64_t count, int columns, lam_array *arrays) {
  for (int column = 0; column < columns; column++) {
    lam_padding_step step = work->columns[column];
    lam_flat_type type =
        lam_flat_type_for((lam_arrow_type){LAM_ARROW_INTEGER, .width = step.cells.width});
    step.first = first;
    LAM_TRY(lam_cells_open(work->stage, &type, count, true, &arrays[column], &step.cells));
    lam_run_pad_values(work->stage, count, &step);
    LAM_TRY(lam_cells_close(work->stage, &type, step.cells, &arrays[column]));
  }
  return LAM_OK;
}

static lam_status write_file(sampler *work) {
  lam_stage *stage = work->stage;
  const lam_result_column names[] = {
      {"major_offsets", "l"},
      {"minors", "i"},
      {"label_hop_offsets", "l"},
      {"map", strcmp(work->graph.nodes.type.format, "L") == 0 ? "L" : "l"},
      {"renumber_map_offsets", "l"},
      {"edge_id", "l"}};
  int columns = work->options->writes_edge_ids ? COLUMN_COUNT : EDGE_IDS;
  char name[NAME_BYTES];
  int64_t rows = 0, most = lam_window_rows(stage, BYTES_PER_ROW);
  for (int column = 0; column < columns; column++)
    rows = lam_max(rows, work->columns[column].count);
  (void)snprintf(name, sizeof name, "batch=%" PRId64 "-%" PRId64 ".parquet", work->first_batch,
                 work->first_batch + work->batch_count - 1);
  LAM_TRY(work->output->open(work->output->state, name, &work->sink, stage->error));
  LAM_TRY(lam_result_open(stage, &work->sink, names, columns));
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0; first < rows; first += most) {
    lam_array arrays[COLUMN_COUNT] = {0};
    lam_status status = pad(work, first, lam_min(rows - first, most), columns, arrays);
    LAM_TRY(lam_result_write(stage, &work->sink, arrays, columns, status));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return work->sink.finish(work->sink.state, stage->error);
}

static lam_status make_file(sampler *work) {
  lam_stage_phase(work->stage, "sample");
  LAM_TRY(start_with_seeds(work));
  for (int32_t index = 0; index < work->options->hop_count; index++)
    LAM_TRY(take_hop(work, index));
  LAM_TRY(lay_out(work));
  lam_stage_phase(work->stage, "write");
  return write_file(work);
}

static void end_file(sampler *work) {
  if (work->sink.close)
    work->sink.close(work->sink.state);
  work->sink = (lam_batch_sink){0};
  for (int32_t index = 0; index <= work->options->hop_count; index++)
    lam_id_map_clear(&work->maps[index]);
}

/* By the most members and edges that a batch can have. */
static int64_t batches_per_file(const sampler *work) {
  const lam_sample_options *options = work->options;
  int64_t members = lam_min(options->batch_size, work->graph.seed_count), size = 1;
  for (int32_t index = 0; index < options->hop_count; index++) {
    int64_t fanout = options->fanouts[index], edges = work->graph.edge_count;
    edges = fanout == LAM_ALL_NEIGHBOURS ? edges : lam_min(members * fanout, edges);
    size += members + edges;
    members = lam_min(members + edges, lam_numbering_count(&work->graph.nodes));
  }
  int64_t most = lam_min(work->stage->share * FILE_SHARES / BYTES_PER_EDGE, EDGES_PER_FILE);
  return lam_max(lam_min(most / size, MOST_BATCHES_PER_FILE), 1);
}

static lam_status sample(sampler *work) {
  lam_stage *stage = work->stage;
  const lam_sample_options *options = work->options;
  LAM_TRY(lam_graph_load(&work->graph, work->edges, work->seeds, options));
  if (work->graph.seed_count == 0)
    return LAM_FAIL(stage->error, LAM_ERROR_INVALID, "there are no seeds");
  int64_t total = (work->graph.seed_count - 1) / options->batch_size + 1;
  int64_t each = options->batches_per_file ? options->batches_per_file : batches_per_file(work);
  lam_mark mark = lam_stage_mark(stage);
  stage->keeps_blocks = true;
  for (; work->first_batch < total; work->first_batch += work->batch_count) {
    lam_stage_phase(stage, "sample");
    LAM_TRY(lam_stage_progress(stage, work->first_batch, total));
    work->batch_count = lam_min(total - work->first_batch, each);
    LAM_TRY(make_file(work));
    end_file(work);
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  stage->summary.rows_in = work->graph.edge_count;
  stage->summary.groups = total;
  return LAM_OK;
}

static lam_status run(lam_stage *stage, void *state) {
  sampler *work = state;
  work->stage = work->graph.stage = stage;
  lam_status status = sample(work);
  end_file(work);
  lam_graph_clear(&work->graph);
  return status;
}

static lam_status check_options(const lam_sample_options *options, lam_error *error) {
  if (!options || !options->source || !options->target)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "sample needs a source and a target column");
  if (options->batch_size < 1 || options->batch_size > LAM_MOST_BATCH_SEEDS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the batch size must be from 1 to %d",
                    LAM_MOST_BATCH_SEEDS);
  if (options->batches_per_file < 0 ||
      options->batches_per_file > LAM_MOST_BATCH_WORDS / options->batch_size)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "a file holds up to 2^28 seeds (--batches-per-file)");
  if (options->hop_count < 1 || options->hop_count > LAM_MOST_HOPS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "sample takes 1 to %d fan-outs", LAM_MOST_HOPS);
  for (int32_t index = 0; index < options->hop_count; index++) {
    if (options->fanouts[index] < LAM_ALL_NEIGHBOURS)
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a fan-out is a count, or -1 for all neighbours");
  }
  return LAM_OK;
}

lam_status lam_sample(lam_context *context, const lam_batch_source *edges,
                      const lam_batch_source *seeds, const lam_sample_output *output,
                      const lam_sample_options *options, lam_stage_summary *summary,
                      lam_error *error) {
  LAM_TRY(check_options(options, error));
  return lam_stage_run(context, &options->stage, run,
                       &(sampler){options, edges, seeds, .output = output}, summary, error);
}
