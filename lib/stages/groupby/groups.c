/* Numbers a window's rows by their keys, and adds them to each state. */
#include "stages/groupby/groups.h"

enum {
  GROUP_SHARES = 5,
  LEAST_OUTGROWN = 16, /* fewer groups and values could not be spread over partitions */
  BYTES_PER_DEVIATION = 2 * LAM_WORD,
  BYTES_PER_CONTENDER = 64,
  MOST_JOBS = 16
};

lam_status lam_groups_open(const lam_groupby_plan *plan, bool takes_partial, lam_groups *groups) {
  lam_stage *stage = plan->stage;
  int32_t *keys = NULL;
  *groups = (lam_groups){plan, takes_partial, .needs_first_rows = true,
                         .arena.pool = stage->context->host, .extremes = lam_id_map_make(stage, 0)};
  LAM_TRY(LAM_NEW(&groups->arena, groups->states, plan->state_count, stage->error));
  LAM_TRY(LAM_NEW(&groups->arena, keys, plan->query.key_count, stage->error));
  for (int32_t key = 0; key < plan->query.key_count; key++)
    keys[key] = key;
  LAM_TRY(lam_key_map_open(stage, plan->partial.types, keys, plan->query.key_count, &groups->keys));
  for (int32_t index = 0; index < plan->state_count; index++) {
    const lam_state_plan *state = &plan->states[index];
    bool waits =
        state->kind == LAM_STATE_NULLS || (state->kind == LAM_STATE_ROWS && !plan->counts_rows);
    groups->states[index].is_kept = takes_partial || !waits;
    if (state->kind == LAM_STATE_DISTINCT)
      LAM_TRY(lam_key_map_open(stage, plan->partial.types,
                               (int32_t[]){LAM_GROUP_COLUMN, state->column}, 2,
                               &groups->states[index].distinct));
  }
  return LAM_OK;
}

void lam_groups_clear(lam_groups *groups) {
  for (int32_t index = 0; groups->states && index < groups->plan->state_count; index++) {
    lam_vector_clear(groups->plan->stage, &groups->states[index].words);
    lam_key_map_clear(&groups->states[index].distinct);
  }
  lam_key_map_clear(&groups->keys);
  lam_id_map_clear(&groups->extremes);
  groups->count = 0;
}

void lam_groups_close(lam_groups *groups) {
  lam_groups_clear(groups);
  for (int32_t index = 0; groups->states && index < groups->plan->state_count; index++)
    lam_key_map_close(&groups->states[index].distinct);
  lam_key_map_close(&groups->keys);
  lam_arena_clear(&groups->arena);
  groups->states = NULL;
}

static int64_t state_bytes(const lam_groups *groups) {
  return (int64_t)groups->plan->state_count * LAM_WORD;
}

/* A row may bring a new group and new distinct values. One state is worked on at a time. */
int64_t lam_groups_window_rows(const lam_groups *groups, int64_t expected_rows) {
  const lam_groupby_plan *plan = groups->plan;
  int64_t kept = lam_key_map_key_bytes(&groups->keys) + state_bytes(groups), passing = 0;
  for (int32_t index = 0; index < plan->state_count; index++) {
    const lam_key_map *distinct = &groups->states[index].distinct;
    lam_state_kind kind = plan->states[index].kind;
    if (kind == LAM_STATE_DISTINCT) {
      kept += lam_key_map_key_bytes(distinct);
      passing = lam_max(passing, lam_key_map_row_bytes(distinct));
    } else if (kind == LAM_STATE_PIVOT && groups->takes_partial) {
      passing = lam_max(passing, BYTES_PER_DEVIATION);
    } else if (kind == LAM_STATE_LEAST || kind == LAM_STATE_GREATEST) {
      bool is_wide = lam_has_wide_extremes(&plan->partial.types[plan->states[index].column]);
      passing = lam_max(passing, is_wide ? BYTES_PER_CONTENDER : 0);
    }
  }
  int64_t bytes = lam_max(kept, lam_key_map_row_bytes(&groups->keys) + passing);
  /* A window that is the only one has the groups' memory too. */
  int64_t whole = lam_window_rows(plan->stage, bytes * 2 / GROUP_SHARES);
  return expected_rows > 0 && expected_rows <= whole ? whole : lam_window_rows(plan->stage, bytes);
}

bool lam_groups_have_outgrown(const lam_groups *groups) {
  int64_t entries = groups->count;
  int64_t bytes = lam_key_map_bytes(&groups->keys) + groups->count * state_bytes(groups) +
                  lam_text_map_bytes(&groups->extremes);
  for (int32_t index = 0; index < groups->plan->state_count; index++) {
    entries += groups->states[index].distinct.ids.count;
    bytes += lam_key_map_bytes(&groups->states[index].distinct);
  }
  return entries > LAM_MOST_WORD_IDS || (entries + groups->extremes.count >= LEAST_OUTGROWN &&
                                         bytes > groups->plan->stage->share * GROUP_SHARES);
}

static lam_status grow_state(lam_groups *groups, lam_state *state, int64_t from, int64_t to) {
  lam_stage *stage = groups->plan->stage;
  if (!state->is_kept || from == to)
    return LAM_OK;
  LAM_TRY(lam_id_map_reserve(&groups->keys.ids, &state->words, LAM_WORD, from, to));
  stage->ops.backend->stages->fill(&stage->ops, (uint64_t *)state->words.data + from, 0,
                                   (to - from) * LAM_WORD);
  return LAM_OK;
}

static lam_status grow(lam_groups *groups, int64_t count) {
  for (int32_t index = 0; index < groups->plan->state_count; index++)
    LAM_TRY(grow_state(groups, &groups->states[index], groups->count, count));
  groups->count = count;
  return LAM_OK;
}

/* The groups so far have had no null, so each has a value. */
static lam_status start_keeping(lam_groups *groups, int32_t index) {
  lam_state *state = &groups->states[index];
  if (state->is_kept)
    return LAM_OK;
  state->is_kept = true;
  LAM_TRY(grow_state(groups, state, 0, groups->count));
  if (index == LAM_STATE_ROWS)
    lam_run_set_states(groups->plan->stage, groups->count,
                       &(lam_state_step){state->words.data, .word = 1});
  return LAM_OK;
}

/* One window on its way into the states. */
typedef struct update {
  lam_groups *groups;
  lam_stage *stage;
  const lam_gathered *gathered;
  lam_added_keys added;
  int64_t rows_left;
  lam_accumulate_job jobs[MOST_JOBS]; /* that wait to run together */
  int32_t job_count;
} update;

static lam_status run_jobs(update *work) {
  lam_ops *ops = &work->stage->ops;
  int32_t count = work->job_count;
  work->job_count = 0;
  return count ? ops->backend->stages->accumulate(ops, work->jobs, count, work->stage->error)
               : LAM_OK;
}

static lam_status accumulate(update *work, int32_t state, lam_accumulate_job job) {
  job.window = job.window.segments ? job.window : work->gathered->window;
  job.ids = work->added.word_ids;
  job.group_count = work->groups->count;
  job.words = work->groups->states[state].words.data;
  work->jobs[work->job_count++] = job;
  return work->job_count == MOST_JOBS ? run_jobs(work) : LAM_OK;
}

static lam_status add_deviations(update *work, int32_t state, int64_t column) {
  lam_accumulate_job job = {.column = column,
                            .term = LAM_TERM_DEVIATION,
                            .pivots = work->groups->states[state].words.data};
  LAM_TRY(accumulate(work, state + 1, job));
  job.is_square = true;
  return accumulate(work, state + 2, job);
}

static lam_status merge_deviations(update *work, int32_t state, int64_t column) {
  const lam_groupby_plan *plan = work->groups->plan;
  lam_deviation_step step = {work->gathered->window,
                             work->added.word_ids,
                             column,
                             plan->input_count + LAM_STATE_ROWS,
                             plan->input_count +
                                 lam_state_index(plan, LAM_STATE_NULLS, plan->states[state].column),
                             .pivots = work->groups->states[state].words.data};
  LAM_TRY(LAM_TEMPORARY(work->stage, step.deviations, step.window.rows));
  LAM_TRY(LAM_TEMPORARY(work->stage, step.squares, step.window.rows));
  lam_team_deviate_states(work->stage, step.window.tiles, true, &step);
  lam_view views[] = {lam_view_of_values(step.deviations, LAM_WORD, LAM_DOMAIN_FLOAT),
                      lam_view_of_values(step.squares, LAM_WORD, LAM_DOMAIN_FLOAT)};
  lam_gathered terms;
  LAM_TRY(lam_gather_views(work->stage, views, 2, step.window.rows, &terms));
  LAM_TRY(run_jobs(work));
  for (int32_t at = 0; at < 2; at++)
    LAM_TRY(accumulate(work, state + 1 + at,
                       (lam_accumulate_job){terms.window, .column = at, .term = LAM_TERM_REAL}));
  return run_jobs(work);
}

static lam_status add_extremes(update *work, int32_t state, int64_t column, bool is_least) {
  lam_groups *groups = work->groups;
  const lam_flat_type *type = &groups->plan->partial.types[column];
  if (!lam_has_wide_extremes(type))
    return accumulate(
        work, state,
        (lam_accumulate_job){.column = column, .term = LAM_TERM_ORDER, .is_least = is_least});
  lam_extreme_step step = {work->added.word_ids,
                           .count = work->gathered->window.rows,
                           .domain = type->domain,
                           .is_least = is_least,
                           .words = groups->states[state].words.data,
                           .texts = groups->extremes.owned.data};
  lam_added_keys winners;
  LAM_TRY(lam_gathered_spans(work->stage, work->gathered, column, 0, &step.spans));
  lam_team_contend_for_extremes(work->stage, lam_divide_up(step.count, LAM_CONTENDER_RUN), true,
                                &step);
  int64_t count = lam_min(groups->count, step.count);
  step.ids = count < step.count ? NULL : step.ids;
  LAM_TRY(LAM_TEMPORARY(work->stage, step.winners, count));
  lam_run_list_new_extremes(work->stage, count, &step);
  LAM_TRY(lam_id_map_add(&groups->extremes, step.winners, count, &winners));
  step.text_ids = winners.ids;
  lam_run_adopt_extremes(work->stage, count, &step);
  return LAM_OK;
}

static int64_t most_ids(const update *work, const lam_key_map *map) {
  return lam_min(map->ids.count + work->rows_left,
                 work->stage->share * GROUP_SHARES /
                     (lam_key_map_key_bytes(map) + state_bytes(work->groups)));
}

static lam_status add_distinct(const update *work, int32_t state) {
  lam_key_map *map = &work->groups->states[state].distinct;
  lam_added_keys added;
  return lam_key_map_add(map, work->gathered, work->added.word_ids, most_ids(work, map), &added);
}

static lam_status add_to_state(update *work, int32_t state) {
  lam_groups *groups = work->groups;
  const lam_state_plan *plan = &groups->plan->states[state];
  bool is_partial = groups->takes_partial;
  lam_accumulate_job job = {.column = is_partial ? groups->plan->input_count + state : plan->column,
                            .term = LAM_TERM_INTEGER};
  switch (plan->kind) {
  case LAM_STATE_ROWS:
    job.term = is_partial ? job.term : LAM_TERM_ROW;
    return accumulate(work, state, job);
  case LAM_STATE_FIRST_ROW:
    if (is_partial)
      return add_extremes(work, state, job.column, true);
    lam_run_note_first_rows(
        work->stage, work->added.new_count,
        &(lam_state_step){(uint64_t *)groups->states[state].words.data + work->added.first_id,
                          (uint64_t)work->gathered->first_row, work->added.firsts});
    return LAM_OK;
  case LAM_STATE_NULLS:
    job.term = is_partial ? job.term : LAM_TERM_NULL;
    return is_partial || lam_gathered_has_nulls(work->gathered, job.column)
               ? accumulate(work, state, job)
               : LAM_OK;
  case LAM_STATE_DIGIT:
    job.digit = (uint8_t)plan->digit;
    job.overflows = groups->states[state + 1].words.data;
    return accumulate(work, state, job);
  case LAM_STATE_OVERFLOWS:
    return is_partial ? accumulate(work, state, job) : LAM_OK;
  case LAM_STATE_REAL_SUM:
    job.term = LAM_TERM_REAL;
    return accumulate(work, state, job);
  case LAM_STATE_PIVOT:
    return (is_partial ? merge_deviations : add_deviations)(work, state, job.column);
  case LAM_STATE_LEAST:
  case LAM_STATE_GREATEST:
    return add_extremes(work, state, job.column, plan->kind == LAM_STATE_LEAST);
  case LAM_STATE_DISTINCT:
    LAM_TRY(add_distinct(work, state));
    return is_partial ? accumulate(work, state, job) : LAM_OK;
  default:
    return LAM_OK;
  }
}

static lam_status keep_what_is_needed(lam_groups *groups, const lam_gathered *gathered) {
  const lam_groupby_plan *plan = groups->plan;
  groups->states[LAM_STATE_FIRST_ROW].is_kept = groups->needs_first_rows;
  for (int32_t index = 0; index < plan->state_count; index++) {
    if (plan->states[index].kind == LAM_STATE_NULLS &&
        (!gathered || lam_gathered_has_nulls(gathered, plan->states[index].column))) {
      LAM_TRY(start_keeping(groups, index));
      LAM_TRY(start_keeping(groups, LAM_STATE_ROWS));
    }
  }
  return LAM_OK;
}

lam_status lam_groups_add(lam_groups *groups, const lam_gathered *gathered, int64_t rows_left) {
  lam_stage *stage = groups->plan->stage;
  update work = {groups, stage, gathered, .rows_left = rows_left};
  LAM_TRY(keep_what_is_needed(groups, gathered));
  LAM_TRY(
      lam_key_map_add(&groups->keys, gathered, NULL, most_ids(&work, &groups->keys), &work.added));
  LAM_TRY(grow(groups, groups->keys.ids.count));
  lam_mark mark = lam_stage_mark(stage);
  for (int32_t index = 0; index < groups->plan->state_count; index++) {
    if (groups->states[index].is_kept)
      LAM_TRY(add_to_state(&work, index));
    if (stage->ops.scratch.total_bytes != mark.scratch.total_bytes) {
      LAM_TRY(run_jobs(&work));
      LAM_TRY(lam_stage_rewind(stage, mark));
    }
  }
  return run_jobs(&work);
}

lam_status lam_groups_add_empty(lam_groups *groups) {
  LAM_TRY(keep_what_is_needed(groups, NULL));
  return grow(groups, 1);
}

static lam_status count_pairs(lam_groups *groups, int32_t state, int64_t first, int64_t count) {
  lam_stage *stage = groups->plan->stage;
  const lam_key_map *map = &groups->states[state].distinct;
  lam_gathered terms;
  update work = {groups, stage, .gathered = &terms};
  lam_cells flags = {0};
  LAM_TRY(LAM_TEMPORARY(stage, work.added.word_ids, count));
  lam_key_map_unpack(map, 0, first, NULL, count,
                     (lam_cells){.values = (void *)work.added.word_ids, .width = sizeof(uint32_t)});
  LAM_TRY(LAM_TEMPORARY(stage, flags.flags, count));
  lam_key_map_unpack(map, 1, first, NULL, count, flags);
  lam_view view = lam_view_of_values(flags.flags, 1, LAM_DOMAIN_UNSIGNED);
  LAM_TRY(lam_gather_views(stage, &view, 1, count, &terms));
  LAM_TRY(accumulate(&work, state, (lam_accumulate_job){.term = LAM_TERM_INTEGER}));
  return run_jobs(&work);
}

lam_status lam_groups_count_distinct(lam_groups *groups) {
  lam_stage *stage = groups->plan->stage;
  lam_mark mark = lam_stage_mark(stage);
  int64_t most = lam_window_rows(stage, LAM_WORD);
  lam_id_map_freeze(&groups->keys.ids);
  for (int32_t index = 0; index < groups->plan->state_count; index++) {
    lam_key_map *map = &groups->states[index].distinct;
    for (int64_t first = 0; first < map->ids.count; first += most) {
      LAM_TRY(count_pairs(groups, index, first, lam_min(map->ids.count - first, most)));
      LAM_TRY(lam_stage_rewind(stage, mark));
    }
    lam_key_map_clear(map);
  }
  return LAM_OK;
}
