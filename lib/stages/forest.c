/* Drives the steps of rules/stages/forest.h, over one window or many. */
#include "stages/forest.h"

enum { RESIDENT_SHARES = 3 };

/* Each window has a queue of each kind. */
enum queue_kind {
  LINKS,
  QUESTIONS, /* a node of the window, and a higher one that hangs from it */
  ANSWERS,   /* a node of the window, and its group */
  QUEUE_KINDS
};

static int64_t window_count(const lam_forest *forest) {
  return lam_divide_up(forest->nodes, forest->window_nodes);
}

static lam_forest_step step_of(const lam_forest *forest, int64_t window) {
  int64_t base = window * forest->window_nodes, rest = forest->nodes - base;
  return (lam_forest_step){
      .parents = forest->parents.data,
      .base = (uint64_t)base,
      .count = forest->window_nodes ? lam_min(rest, forest->window_nodes) : rest,
      .is_ordered_by_hash = forest->stage->ops.backend->on_device && !forest->window_nodes,
      .members = forest->members,
      .roots = forest->roots.data,
      .roots_before = forest->roots_before.data};
}

lam_status lam_forest_grow(lam_forest *forest, int64_t nodes) {
  LAM_TRY(lam_vector_reserve(forest->stage, &forest->parents, nodes * LAM_WORD,
                             forest->nodes * LAM_WORD, INT64_MAX));
  lam_forest_step step = {.parents = forest->parents.data, .first = forest->nodes};
  lam_run_plant_nodes(forest->stage, nodes - forest->nodes, &step);
  forest->nodes = nodes;
  return LAM_OK;
}

lam_status lam_forest_open(lam_stage *stage, int64_t nodes, lam_forest *forest) {
  *forest = (lam_forest){
      .stage = stage, .saved.stage = stage, .window = -1, .groups.pool = stage->context->host};
  if (nodes * LAM_WORD <= stage->share * RESIDENT_SHARES)
    return lam_forest_grow(forest, nodes);
  forest->nodes = nodes;
  forest->window_nodes = stage->host_share / LAM_WORD / LAM_WORD_BITS * LAM_WORD_BITS;
  return lam_buckets_open(stage, window_count(forest) * QUEUE_KINDS, &forest->queues);
}

void lam_forest_close(lam_forest *forest) {
  if (!forest->stage)
    return;
  lam_vector_clear(forest->stage, &forest->parents);
  lam_vector_clear(forest->stage, &forest->roots);
  lam_vector_clear(forest->stage, &forest->roots_before);
  lam_buckets_close(&forest->queues);
  lam_scratch_close(&forest->saved);
  lam_bytes_clear(&forest->groups);
  *forest = (lam_forest){0};
}

/* To the window of the pair's key. */
static lam_status post(lam_forest *forest, enum queue_kind kind, lam_pair pair) {
  int64_t window = (int64_t)pair.key / forest->window_nodes;
  return lam_buckets_add_pair(&forest->queues, window * QUEUE_KINDS + kind, pair);
}

/* Pairs in temporary host memory. */
static lam_status receive(lam_forest *forest, int64_t window, enum queue_kind kind,
                          lam_pairs *pairs) {
  lam_span records;
  LAM_TRY(lam_buckets_take(&forest->queues, window * QUEUE_KINDS + kind, forest->stage->host_share,
                           &records));
  *pairs = (lam_pairs){(void *)records.data, records.size / (int64_t)sizeof(lam_pair)};
  return LAM_OK;
}

lam_status lam_forest_link(lam_forest *forest, lam_pairs links) {
  if (!forest->window_nodes) {
    lam_forest_step step = step_of(forest, 0);
    step.links = links.items;
    lam_run_link_nodes(forest->stage, links.count, &step);
    return LAM_OK;
  }
  const lam_pair *host = NULL;
  LAM_TRY(LAM_TO_HOST(forest->stage, host, links.items, links.count));
  for (const lam_pair *link = host; link < host + links.count; link++) {
    if (link->key != link->value)
      LAM_TRY(post(forest, LINKS,
                   link->key > link->value ? *link : (lam_pair){link->value, link->key}));
  }
  return LAM_OK;
}

static lam_status join_window(lam_forest *forest, int64_t window) {
  lam_stage *stage = forest->stage;
  lam_mark mark = lam_stage_mark(stage);
  lam_forest_step step = step_of(forest, window);
  lam_run_plant_nodes(stage, step.count, &step);
  for (lam_pairs links = {.count = 1}; links.count > 0;) {
    LAM_TRY(receive(forest, window, LINKS, &links));
    LAM_TRY(LAM_TO_BACKEND(stage, step.links, links.items, links.count));
    lam_run_link_nodes(stage, links.count, &step);
    if (window > 0)
      LAM_TRY(lam_forest_link(forest, (lam_pairs){step.links, links.count}));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  const uint64_t *parents = NULL;
  LAM_TRY(LAM_TO_HOST(stage, parents, step.parents, step.count));
  LAM_TRY(lam_scratch_write(&forest->saved, (int64_t)step.base * LAM_WORD, parents,
                            step.count * LAM_WORD));
  for (int64_t at = 0; at < step.count; at++) {
    if (parents[at] < step.base)
      LAM_TRY(post(forest, QUESTIONS, (lam_pair){parents[at], step.base + (uint64_t)at}));
  }
  return lam_stage_rewind(stage, mark);
}

static lam_status count_roots(lam_forest *forest, lam_forest_step *step) {
  lam_stage *stage = forest->stage;
  int64_t words = lam_divide_up(step->count, LAM_WORD_BITS), size = (words + 1) * LAM_WORD, roots;
  LAM_TRY(lam_vector_reserve(stage, &forest->roots, size, 0, size));
  LAM_TRY(lam_vector_reserve(stage, &forest->roots_before, size, 0, size));
  step->roots = forest->roots.data;
  step->roots_before = forest->roots_before.data;
  step->first_group = forest->group_count;
  lam_run_mark_roots(stage, words, step);
  LAM_TRY(stage->ops.backend->scan(&stage->ops, step->roots_before, words, &roots, stage->error));
  forest->group_count += roots;
  return LAM_OK;
}

lam_status lam_forest_finish(lam_forest *forest, const uint64_t *members) {
  int64_t size = forest->window_nodes * LAM_WORD;
  forest->members = members;
  if (!forest->window_nodes) {
    lam_forest_step step = step_of(forest, 0);
    if (step.is_ordered_by_hash) {
      lam_run_flatten_trees(forest->stage, step.count, &step);
      lam_run_find_lowest_nodes(forest->stage, step.count, &step);
      lam_run_adopt_lowest_nodes(forest->stage, step.count, &step);
    }
    return count_roots(forest, &step);
  }
  LAM_TRY(lam_vector_reserve(forest->stage, &forest->parents, size, 0, size));
  LAM_TRY(lam_bytes_reserve(&forest->groups, size, forest->stage->error));
  for (int64_t count = window_count(forest), done = 0; done < count; done++) {
    LAM_TRY(lam_stage_progress(forest->stage, done, count));
    LAM_TRY(join_window(forest, count - 1 - done));
  }
  return LAM_OK;
}

static lam_status read_queue(lam_forest *forest, enum queue_kind kind, int64_t *groups) {
  lam_mark mark = lam_stage_mark(forest->stage);
  uint64_t base = (uint64_t)(forest->window * forest->window_nodes);
  for (lam_pairs pairs = {.count = 1}; pairs.count > 0;) {
    LAM_TRY(receive(forest, forest->window, kind, &pairs));
    for (const lam_pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
      if (kind == ANSWERS)
        groups[pair->key - base] = (int64_t)pair->value;
      else
        LAM_TRY(post(forest, ANSWERS, (lam_pair){pair->value, (uint64_t)groups[pair->key - base]}));
    }
    LAM_TRY(lam_stage_rewind(forest->stage, mark));
  }
  return LAM_OK;
}

/* Only nodes whose parents are below the window have asked. The others follow their parents. */
static lam_status number_next_window(lam_forest *forest) {
  lam_stage *stage = forest->stage;
  lam_mark mark = lam_stage_mark(stage);
  lam_forest_step step = step_of(forest, ++forest->window);
  uint64_t *parents = NULL;
  int64_t *groups = (void *)forest->groups.data, size = step.count * LAM_WORD;
  LAM_TRY(LAM_TAKE(&stage->host, parents, step.count, stage->error));
  LAM_TRY(
      lam_scratch_read(&forest->saved, (int64_t)step.base * LAM_WORD, parents, size, stage->error));
  stage->ops.backend->put(&stage->ops, step.parents, parents, size);
  LAM_TRY(count_roots(forest, &step));
  LAM_TRY(LAM_TEMPORARY(stage, step.groups, step.count));
  lam_run_label_nodes(stage, step.count, &step);
  LAM_TRY(lam_stage_wait(stage));
  LAM_TRY(stage->ops.backend->download(stage->context, &(lam_transfer){groups, step.groups, size},
                                       1, stage->error));
  LAM_TRY(read_queue(forest, ANSWERS, groups));
  for (int64_t at = 0; at < step.count; at++)
    groups[at] = groups[at] < 0 ? groups[parents[at] - step.base] : groups[at];
  LAM_TRY(read_queue(forest, QUESTIONS, groups));
  return lam_stage_rewind(stage, mark);
}

lam_status lam_forest_groups(lam_forest *forest, int64_t first, int64_t *count, int64_t **groups) {
  if (!forest->window_nodes) {
    lam_forest_step step = step_of(forest, 0);
    step.first = first;
    LAM_TRY(LAM_TEMPORARY(forest->stage, step.groups, *count));
    lam_run_label_nodes(forest->stage, *count, &step);
    *groups = step.groups;
    return LAM_OK;
  }
  while (forest->window < first / forest->window_nodes)
    LAM_TRY(number_next_window(forest));
  first %= forest->window_nodes;
  *count = lam_min(*count, forest->window_nodes - first);
  return LAM_TO_BACKEND(forest->stage, *groups, forest->groups.data + first * LAM_WORD, *count);
}

lam_status lam_forest_members(lam_forest *forest, int64_t first, int64_t *count,
                              lam_pairs *members) {
  lam_forest_step step = {.first = first, .members = forest->members};
  LAM_TRY(lam_forest_groups(forest, first, count, &step.groups));
  return LAM_COLLECT(forest->stage, list_members, *count, &step, members);
}
