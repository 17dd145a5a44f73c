/* Connected components of a table of edges, while the distinct ids fit the memory. */
#include "stages/components.h"

enum { MAP_SHARE = 2 /* of the budget */ };
#define MOST_BATCH_BYTES (512 * LAM_MIB)

static lam_status check_ends(lam_components_job *job) {
  const lam_components_options *options = job->options;
  lam_error *error = job->stage->error;
  lam_flat_type types[2];
  for (int end = 0; end < 2; end++) {
    const char *name = end ? options->target : options->source;
    LAM_TRY(lam_pass_find(&job->pass, name, &job->ends[end]));
    types[end] = lam_flat_type_of(job->ends[end]);
    if (types[end].arrow.kind == LAM_ARROW_FLOAT)
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                      "column \"%s\" holds floating-point numbers; ids are strings or integers",
                      name);
  }
  job->id_type = types[types[0].layout == LAM_LAYOUT_NULL];
  if (lam_flat_types_agree(&types[0], &types[1]))
    return LAM_OK;
  char names[2][LAM_FORMAT_BYTES];
  for (int end = 0; end < 2; end++)
    lam_arrow_type_describe(&job->ends[end]->arrow, names[end], sizeof names[end]);
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                  "ids must have one type, but \"%s\" is %s and \"%s\" is %s", options->source,
                  names[0], options->target, names[1]);
}

static lam_status open_pass(lam_components_job *job) {
  lam_stage *stage = job->stage;
  const lam_components_options *options = job->options;
  lam_names tested = {0};
  const char **names = NULL;
  if (options->link_if)
    LAM_TRY(lam_filter_columns(options->link_if, &stage->host, &tested, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, names, tested.count + 2, stage->error));
  names[0] = options->source;
  names[1] = options->target;
  for (int64_t index = 0; index < tested.count; index++)
    names[index + 2] = tested.names[index];
  LAM_TRY(lam_pass_open(stage, job->edges, (lam_names){names, tested.count + 2}, &job->pass));
  LAM_TRY(check_ends(job));
  if (!options->link_if)
    return LAM_OK;
  return lam_filter_bind(options->link_if, &job->pass.schema, &job->pass.arena, &job->link_if,
                         stage->error);
}

typedef struct slicing {
  lam_components_job *job;
  lam_status (*visit)(lam_components_job *job, lam_edge_slice *slice);
} slicing;

static lam_status visit_slices(void *state) {
  const slicing *work = state;
  lam_components_job *job = work->job;
  lam_stage *stage = job->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (lam_edge_slice slice = {0}; slice.first < job->pass.rows; slice.first += slice.count) {
    slice.count = lam_min(job->pass.rows - slice.first, stage->slice_items / 2);
    LAM_TRY(LAM_TEMPORARY(stage, slice.keys, 2 * slice.count));
    for (int end = 0; end < 2; end++)
      LAM_TRY(lam_pass_spans(&job->pass, job->ends[end], slice.first, slice.count, 2,
                             slice.keys + end));
    LAM_TRY(work->visit(job, &slice));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

lam_status lam_components_pass(lam_components_job *job,
                               lam_status (*visit)(lam_components_job *job,
                                                   lam_edge_slice *slice)) {
  lam_stage_summary *summary = &job->stage->summary;
  LAM_TRY(open_pass(job));
  LAM_TRY(lam_pass_run(&job->pass, visit_slices, &(slicing){job, visit}));
  if (summary->rows_in > 0)
    LAM_TRY(lam_pass_check_rows(&job->pass, summary->rows_in));
  summary->rows_in = job->pass.first_row;
  lam_pass_close(&job->pass);
  return LAM_OK;
}

lam_status lam_components_link(lam_components_job *job, const lam_edge_slice *slice,
                               const int64_t *ids) {
  lam_rows rows = {.count = slice->count};
  if (job->link_if)
    LAM_TRY(lam_condition_select(&job->pass, job->link_if, slice->first, slice->count, &rows));
  lam_edge_step step = {rows.positions, slice->keys, ids,
                        .first_position = 2 * (job->pass.first_row + slice->first)};
  LAM_TRY(LAM_TEMPORARY(job->stage, step.links, rows.count));
  lam_run_link_edges(job->stage, rows.count, &step);
  return lam_forest_link(&job->forest, (lam_pairs){step.links, rows.count});
}

/* Once the ids have outgrown the memory, the rest of the pass only sizes the partitions. */
static lam_status add_edges(lam_components_job *job, lam_edge_slice *slice) {
  lam_stage *stage = job->stage;
  int64_t keys = 2 * slice->count;
  if (job->has_outgrown) {
    int64_t *offsets = NULL, bytes;
    LAM_TRY(lam_spans_measure(stage, slice->keys, keys, &offsets, &bytes));
    job->key_count += keys;
    job->key_bytes += bytes;
    return LAM_OK;
  }
  lam_added_keys added;
  if (!job->map.stage)
    job->map = lam_id_map_make(stage, job->id_type.width);
  LAM_TRY(lam_id_map_add(&job->map, slice->keys, keys, &added));
  LAM_TRY(lam_forest_grow(&job->forest, job->map.count));
  LAM_TRY(lam_components_link(job, slice, added.ids));
  job->key_count = job->map.count;
  job->key_bytes = job->map.records.total_bytes;
  job->has_outgrown =
      job->key_bytes + job->key_count * LAM_BYTES_PER_ID > stage->budget / MAP_SHARE;
  if (job->has_outgrown) {
    lam_id_map_clear(&job->map);
    lam_forest_close(&job->forest);
  }
  return LAM_OK;
}

/* Lowers `*count` to what one batch takes. */
static lam_status make_columns(lam_components_job *job, int64_t first, int64_t *count,
                               uint64_t *sizes, lam_array *columns) {
  lam_stage *stage = job->stage;
  lam_span *keys = NULL;
  lam_forest_step tally = {.sizes = sizes};
  LAM_TRY(lam_id_map_keys(&job->map, first, *count, &keys));
  LAM_TRY(lam_spans_fit(stage, keys, lam_min(stage->share, MOST_BATCH_BYTES), count));
  LAM_TRY(lam_array_from_spans(stage, &job->id_type, keys, *count, &columns[0]));
  LAM_TRY(lam_forest_groups(&job->forest, first, count, &tally.groups));
  tally.count = *count;
  lam_run_tally_groups(stage, lam_divide_up(*count, LAM_WORD_BITS), &tally);
  LAM_TRY(lam_array_of_words(stage, *count, &columns[1]));
  stage->ops.backend->copy(&stage->ops, columns[1].parts[LAM_PART_VALUES].data, tally.groups,
                           *count * LAM_WORD);
  return LAM_OK;
}

static lam_status write_from_memory(lam_components_job *job) {
  lam_stage *stage = job->stage;
  uint64_t *sizes = NULL;
  const int64_t *largest = NULL;
  lam_stage_phase(stage, "write");
  lam_id_map_freeze(&job->map);
  LAM_TRY(lam_forest_finish(&job->forest, NULL));
  LAM_TRY(LAM_ZEROED(stage, sizes, job->forest.group_count + 1));
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0, count; first < job->map.count; first += count) {
    lam_array columns[2] = {0};
    LAM_TRY(lam_stage_progress(stage, first, job->map.count));
    count = lam_min(job->map.count - first, stage->slice_items);
    lam_status status = make_columns(job, first, &count, sizes, columns);
    LAM_TRY(lam_result_write(stage, job->output, columns, 2, status));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  LAM_TRY(LAM_TO_HOST(stage, largest, sizes, 1));
  stage->summary.rows_out = job->map.count;
  stage->summary.groups = job->forest.group_count;
  stage->summary.largest_group = *largest;
  return LAM_OK;
}

static lam_status find_components(lam_components_job *job) {
  lam_stage *stage = job->stage;
  lam_stage_phase(stage, "link");
  LAM_TRY(lam_forest_open(stage, 0, &job->forest));
  LAM_TRY(lam_components_pass(job, add_edges));
  lam_result_column columns[] = {{"id", job->id_type.format}, {"group", "l"}};
  LAM_TRY(lam_result_open(stage, job->output, columns, LAM_COUNT_OF(columns)));
  LAM_TRY(job->has_outgrown ? lam_components_partitioned(job) : write_from_memory(job));
  return job->output->finish(job->output->state, stage->error);
}

static lam_status run(lam_stage *stage, void *state) {
  lam_components_job *job = state;
  job->stage = stage;
  lam_status status = find_components(job);
  lam_pass_close(&job->pass);
  lam_id_map_clear(&job->map);
  lam_forest_close(&job->forest);
  lam_buckets_close(&job->partitions);
  lam_vector_clear(stage, &job->first_positions);
  lam_vector_clear(stage, &job->firsts);
  lam_sorter_clear(&job->groups);
  return status;
}

lam_status lam_components(lam_context *context, const lam_batch_source *edges,
                          const lam_batch_sink *output, const lam_components_options *options,
                          lam_stage_summary *summary, lam_error *error) {
  if (!options || !options->source || !options->target)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "components needs a source and a target column");
  lam_components_job job = {.options = options, .edges = edges, .output = output};
  return lam_stage_run(context, &options->stage, run, &job, summary, error);
}
