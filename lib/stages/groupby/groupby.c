/* Group-by's course. Whenever the groups outgrow the memory, their partial states go to partitions
 * by a hash of the key, and the work goes on with none. At the end:
 *
 * 1. Distinct values, which were partitioned by key and value, since one group may have more than
 *    fit, are counted a partition at a time. The counts join the partial states.
 * 2. Each partition of those is merged alone, which keeps the order of first appearance within it.
 * 3. The partitions' results are merged by their first rows.
 *
 * A partition that is itself too large is taken the same way, one level down. */
#include "stages/groupby/groups.h"

enum {
  LEAST_PARTITIONS = 8,
  USUAL_PARTITIONS = 32,
  MOST_PARTITIONS = 1024,
  LEAST_QUEUE_BYTES = 8 << 10,
  PARTITIONS_PER_FILL = 4,
  DEEPEST_LEVEL = 6,
  RESULT_SHARES = 2
};

typedef struct job {
  const lam_groupby_options *options;
  const lam_batch_source *source;
  bool reads_partial, writes_partial;
  int64_t first_row;
  const lam_batch_sink *sinks;
  int64_t sink_count;
  lam_groupby_plan plan;
  lam_pass pass;
} job;

/* Where rows go: to a spool, or else to a sink. */
typedef struct destination {
  lam_stage *stage;
  int32_t column_count;
  bool is_partial;
  lam_spool *spool;
  lam_routing routing;
  const lam_batch_sink *sink;
  int64_t total; /* of the rows, for progress; 0 if that is not known */
} destination;

typedef struct level {
  job *whole;
  int32_t depth;
  lam_groups groups;
  int64_t rows, expected_rows;
  int64_t partitions; /* 0 until the groups outgrow the memory */
  lam_spool states, results;
} level;

static lam_status deliver(void *state, lam_array *columns) {
  const destination *to = state;
  if (to->spool)
    return lam_spool_add(to->spool, columns, to->routing);
  LAM_TRY(lam_stage_progress(to->stage, to->stage->summary.rows_out, to->total));
  to->stage->summary.rows_out += columns->length;
  return lam_result_write(to->stage, to->sink, columns, to->column_count, LAM_OK);
}

static lam_listing listing_for(destination *to) {
  return (lam_listing){to->spool ? to->stage->host_share : to->stage->share * RESULT_SHARES,
                       deliver, to};
}

/* The seed differs by level, or a partition's keys would all fall into one again. */
static destination to_partitions(level *at) {
  const lam_groupby_plan *plan = &at->whole->plan;
  uint64_t seed = at->whole->writes_partial ? 0 : (uint64_t)at->depth + 1;
  return (destination){plan->stage, plan->partial.count, true, &at->states,
                       .routing = {0, at->partitions, plan->query.key_count, .seed = seed}};
}

static bool has_distinct(const lam_groupby_plan *plan) {
  bool has = false;
  for (int32_t index = 0; index < plan->state_count; index++)
    has |= plan->states[index].kind == LAM_STATE_DISTINCT;
  return has;
}

static lam_status open_partitions(level *at) {
  const job *whole = at->whole;
  lam_stage *stage = whole->plan.stage;
  int64_t wanted = PARTITIONS_PER_FILL * at->expected_rows / lam_max(at->rows, 1);
  int64_t most = lam_min(stage->host_share / LEAST_QUEUE_BYTES, MOST_PARTITIONS);
  at->partitions = whole->writes_partial ? whole->sink_count
                                         : lam_max(lam_min(lam_max(wanted, USUAL_PARTITIONS), most),
                                                   LEAST_PARTITIONS);
  int64_t queues = at->partitions * (has_distinct(&whole->plan) && !whole->writes_partial ? 2 : 1);
  return lam_spool_open(stage, whole->plan.partial.types, whole->plan.partial.count, queues,
                        &at->states);
}

static lam_status spill(level *at) {
  const lam_groupby_plan *plan = &at->whole->plan;
  if (!at->partitions)
    LAM_TRY(open_partitions(at));
  destination to = to_partitions(at);
  lam_id_map_freeze(&at->groups.keys.ids);
  LAM_TRY(lam_groups_list_states(&at->groups, listing_for(&to)));
  for (int32_t index = 0; index < plan->state_count; index++) {
    if (!at->whole->writes_partial) {
      to.routing.first_queue = at->partitions;
      to.routing.also_hashed = plan->states[index].column + 1;
    }
    if (plan->states[index].kind == LAM_STATE_DISTINCT)
      LAM_TRY(lam_groups_list_distinct(&at->groups, index, listing_for(&to)));
  }
  lam_groups_clear(&at->groups);
  return LAM_OK;
}

static bool must_spill(const level *at) {
  return at->depth < DEEPEST_LEVEL && lam_groups_have_outgrown(&at->groups);
}

/* The groups spill only when more rows come, so that a last window never makes them. */
static lam_status add_window(void *state, const lam_gathered *gathered) {
  level *at = state;
  lam_gathered numbered = *gathered;
  if (must_spill(at))
    LAM_TRY(spill(at));
  if (gathered->is_last && !at->partitions && !at->whole->reads_partial &&
      !at->whole->writes_partial)
    at->groups.needs_first_rows = false;
  numbered.first_row += at->whole->first_row;
  int64_t rows_left = lam_max(gathered->is_last ? 0 : at->expected_rows - at->rows, 0);
  at->rows += gathered->window.rows;
  return lam_groups_add(&at->groups, &numbered, lam_max(rows_left, gathered->window.rows));
}

static lam_status add_spooled(void *state, lam_array *columns) {
  level *at = state;
  lam_stage *stage = at->whole->plan.stage;
  const lam_form *form = &at->whole->plan.partial;
  lam_view *views = NULL;
  lam_gathered gathered;
  LAM_TRY(LAM_NEW(&stage->host, views, form->count, stage->error));
  for (int32_t column = 0; column < form->count; column++)
    views[column] = lam_view_of_array(&form->types[column], &columns[column]);
  LAM_TRY(lam_gather_views(stage, views, form->count, columns->length, &gathered));
  return add_window(at, &gathered);
}

static void close_level(level *at) {
  lam_groups_close(&at->groups);
  lam_spool_close(&at->states);
  lam_spool_close(&at->results);
}

static lam_status finish_level(level *at, destination to);

static lam_status merge_partition(level *above, int64_t queue, destination to) {
  const lam_groupby_plan *plan = &above->whole->plan;
  level at = {above->whole, .depth = above->depth + 1};
  lam_status status = lam_groups_open(plan, true, &at.groups);
  if (status == LAM_OK && above->depth == 0)
    status = lam_stage_progress(plan->stage, queue % above->partitions, above->partitions);
  if (status == LAM_OK)
    status = lam_spool_read(&above->states, queue, add_spooled, &at);
  if (status == LAM_OK)
    status = finish_level(&at, to);
  close_level(&at);
  return status;
}

static void start_phase(const level *at, const char *name) {
  if (at->depth == 0)
    lam_stage_phase(at->whole->plan.stage, name);
}

static lam_status merge_partitions(level *at, destination to) {
  const lam_groupby_plan *plan = &at->whole->plan;
  LAM_TRY(spill(at));
  for (int64_t partition = 0; has_distinct(plan) && partition < at->partitions; partition++) {
    start_phase(at, "distinct");
    LAM_TRY(merge_partition(at, at->partitions + partition, to_partitions(at)));
  }
  start_phase(at, "merge");
  if (!to.is_partial)
    LAM_TRY(lam_spool_open(plan->stage, plan->final.types, plan->final.count, at->partitions,
                           &at->results));
  for (int64_t partition = 0; partition < at->partitions; partition++) {
    destination run = {plan->stage, plan->final.count, .spool = &at->results,
                       .routing = {partition, 1, .is_ordered = true}};
    LAM_TRY(merge_partition(at, partition, to.is_partial ? to : run));
  }
  lam_spool_close(&at->states);
  start_phase(at, "write");
  return to.is_partial ? LAM_OK : lam_spool_merge(&at->results, deliver, &to);
}

static lam_status finish_level(level *at, destination to) {
  if (at->partitions)
    return merge_partitions(at, to);
  LAM_TRY(lam_groups_count_distinct(&at->groups));
  start_phase(at, "write");
  to.total = at->groups.count;
  return to.is_partial ? lam_groups_list_states(&at->groups, listing_for(&to))
                       : lam_groups_list_final(&at->groups, to.column_count, listing_for(&to));
}

static lam_status write_partitions(level *top) {
  const job *whole = top->whole;
  const lam_form *form = &whole->plan.partial;
  lam_stage *stage = whole->plan.stage;
  lam_stage_phase(stage, "write");
  LAM_TRY(spill(top));
  for (int64_t partition = 0; partition < whole->sink_count; partition++) {
    destination to = {stage, form->count, .sink = &whole->sinks[partition]};
    LAM_TRY(lam_result_open_with(stage, to.sink, form->columns, form->metadata, form->count));
    LAM_TRY(lam_spool_read(&top->states, partition, deliver, &to));
    LAM_TRY(to.sink->finish(to.sink->state, stage->error));
  }
  return LAM_OK;
}

static lam_status write_result(level *top) {
  const job *whole = top->whole;
  const lam_form *form = &whole->plan.final;
  lam_stage *stage = whole->plan.stage;
  destination to = {stage, form->count - !whole->reads_partial, .sink = whole->sinks};
  LAM_TRY(lam_result_open_with(stage, to.sink, form->columns, form->metadata, to.column_count));
  LAM_TRY(finish_level(top, to));
  stage->summary.groups = stage->summary.rows_out;
  return to.sink->finish(to.sink->state, stage->error);
}

static lam_status group(job *whole, level *top) {
  lam_groupby_plan *plan = &whole->plan;
  const lam_query *query = &plan->query;
  lam_stage *stage = plan->stage;
  lam_stage_phase(stage, "aggregate");
  LAM_TRY(lam_query_parse(whole->options, &plan->arena, &plan->query, stage->error));
  lam_names columns = {query->columns, query->key_count + query->value_count};
  LAM_TRY(lam_pass_open(stage, whole->source, whole->reads_partial ? (lam_names){0} : columns,
                        &whole->pass));
  LAM_TRY(lam_groupby_plan_for(plan, &whole->pass, whole->reads_partial));
  LAM_TRY(lam_groups_open(plan, whole->reads_partial, &top->groups));
  top->expected_rows = whole->pass.expected_rows;
  LAM_TRY(lam_pass_run_windows(
      &whole->pass, plan->fields, whole->reads_partial ? plan->partial.count : plan->input_count,
      lam_groups_window_rows(&top->groups, top->expected_rows), add_window, top));
  stage->summary.rows_in = top->rows;
  if (top->rows == 0 && query->key_count == 0 && !whole->reads_partial)
    LAM_TRY(lam_groups_add_empty(&top->groups));
  return whole->writes_partial ? write_partitions(top) : write_result(top);
}

static lam_status run(lam_stage *stage, void *state) {
  job *whole = state;
  level top = {.whole = whole};
  whole->plan = (lam_groupby_plan){stage, .arena.pool = stage->context->host};
  stage->keeps_blocks = true;
  lam_status status = group(whole, &top);
  close_level(&top);
  lam_pass_close(&whole->pass);
  lam_arena_clear(&whole->plan.arena);
  return status;
}

static lam_status start(lam_context *context, job whole, lam_stage_summary *summary,
                        lam_error *error) {
  if (!whole.options)
    return lam_groupby_check(NULL, error);
  return lam_stage_run(context, &whole.options->stage, run, &whole, summary, error);
}

lam_status lam_groupby(lam_context *context, const lam_batch_source *input,
                       const lam_batch_sink *output, const lam_groupby_options *options,
                       lam_stage_summary *summary, lam_error *error) {
  return start(context, (job){options, input, .sinks = output}, summary, error);
}

lam_status lam_groupby_partial(lam_context *context, const lam_batch_source *input,
                               int64_t first_row, const lam_batch_sink *partitions,
                               int64_t partition_count, const lam_groupby_options *options,
                               lam_stage_summary *summary, lam_error *error) {
  if (first_row < 0 || partition_count < 1)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "partial states need a first row from 0 on, and at least one partition");
  job whole = {options, input, false, true, first_row, partitions, .sink_count = partition_count};
  return start(context, whole, summary, error);
}

lam_status lam_groupby_merge(lam_context *context, const lam_batch_source *partition,
                             const lam_batch_sink *output, const lam_groupby_options *options,
                             lam_stage_summary *summary, lam_error *error) {
  return start(context, (job){options, partition, true, .sinks = output}, summary, error);
}
