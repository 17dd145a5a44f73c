/* The two sweeps of forest.h, with a step for each window. */
#include "stages/partitions/work.h"

/* What is known of a node before it has a group. Lower values name its parent in the window. */
enum { ALONE = -1, ROOT = -2, HANGS_BELOW = -3, FIRST_PARENT = -4 };

static lam_forest_step step_of(const lam_work_state *work) {
  return (lam_forest_step){
      .parents = work->array, .base = (uint64_t)work->job->first, .count = work->job->count};
}

static lam_status link_nodes(lam_work_state *work, const lam_words *rows) {
  lam_stage *stage = work->stage;
  lam_forest_step step = step_of(work);
  lam_pairs links;
  LAM_TRY(LAM_HOST_PAIRS(stage, links, rows->count));
  for (int64_t i = 0; i < rows->count; i++) {
    int64_t low = rows->columns[0][i], high = rows->columns[1][i];
    LAM_TRY(lam_expect(work, lam_is_own(work, high) && low >= 0 && low <= high));
    lam_pairs_add(&links, high, low);
  }
  LAM_TRY(LAM_TO_BACKEND(stage, step.links, links.items, links.count));
  lam_run_link_nodes(stage, links.count, &step);
  LAM_TRY(LAM_TO_HOST(stage, links.items, step.links, links.count));
  links.count = 0;
  for (int64_t i = 0; step.base > 0 && i < rows->count; i++) {
    if (links.items[i].key != links.items[i].value)
      links.items[links.count++] = links.items[i];
  }
  return lam_sorter_add_host(&work->sorters[0], links);
}

typedef lam_status (*visit_nodes)(lam_work_state *work, int64_t first, int64_t count);

static lam_status each_slice(lam_work_state *work, visit_nodes visit) {
  lam_stage *stage = work->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0; first < work->job->count; first += lam_host_slice(stage)) {
    LAM_TRY(lam_stage_progress(stage, first, work->job->count));
    LAM_TRY(visit(work, first, lam_min(work->job->count - first, lam_host_slice(stage))));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

static lam_status write_parents(lam_work_state *work, int64_t first, int64_t count) {
  const int64_t *parents = NULL;
  lam_pairs questions;
  lam_words rows;
  LAM_TRY(LAM_TO_HOST(work->stage, parents, (const int64_t *)work->array + first, count));
  LAM_TRY(LAM_HOST_PAIRS(work->stage, questions, count));
  LAM_TRY(lam_words_make(work->stage, 2, count, &rows));
  for (int64_t i = 0, node = work->job->first + first; i < count; i++, node++) {
    if (parents[i] != node)
      lam_words_add(&rows, parents[i], node, 0);
    if (parents[i] < work->job->first)
      lam_pairs_add(&questions, parents[i], node);
  }
  LAM_TRY(lam_sorter_add_host(&work->sorters[1], questions));
  return lam_words_write(work->stage, work->job->outputs[0], &rows, NULL);
}

lam_status lam_join_nodes(lam_work_state *work) {
  lam_stage *stage = work->stage;
  const lam_partition_job *job = work->job;
  uint64_t *parents = NULL;
  LAM_TRY(LAM_TEMPORARY(stage, parents, job->count));
  work->array = parents;
  work->sorters[0] = work->sorters[1] = lam_sorter_make(stage, lam_bit_width((uint64_t)job->first));
  lam_forest_step step = step_of(work);
  lam_run_plant_nodes(stage, job->count, &step);
  LAM_TRY(lam_words_read(work, job->inputs[0], &lam_links_table, link_nodes));
  LAM_TRY(lam_words_open(stage, job->outputs[0], &lam_links_table, NULL));
  LAM_TRY(each_slice(work, write_parents));
  LAM_TRY(lam_sorted_write(&work->sorters[0], job->outputs[1], &lam_links_table,
                           (lam_field_step[]){LAM_VALUE_FIELD, LAM_KEY_FIELD}));
  return lam_sorted_write(&work->sorters[1], job->outputs[2], &lam_links_table,
                          (lam_field_step[]){LAM_KEY_FIELD, LAM_VALUE_FIELD});
}

static lam_status find_group(const lam_work_state *work, int64_t node, int64_t **group) {
  LAM_TRY(lam_expect(work, lam_is_own(work, node)));
  *group = (int64_t *)work->array + (node - work->job->first);
  return LAM_OK;
}

static lam_status note_parent(const lam_work_state *work, int64_t parent) {
  int64_t *group = NULL;
  LAM_TRY(find_group(work, parent, &group));
  *group = *group == ALONE ? ROOT : *group;
  return LAM_OK;
}

static lam_status note_parents(lam_work_state *work, const lam_words *rows) {
  for (int64_t i = 0, *group; i < rows->count; i++) {
    int64_t parent = rows->columns[0][i], first = work->job->first;
    LAM_TRY(lam_expect(work, parent < rows->columns[1][i]));
    LAM_TRY(find_group(work, rows->columns[1][i], &group));
    *group = parent < first ? HANGS_BELOW : FIRST_PARENT - (parent - first);
    if (parent >= first)
      LAM_TRY(note_parent(work, parent));
  }
  return LAM_OK;
}

static lam_status note_answers(lam_work_state *work, const lam_words *rows) {
  for (int64_t i = 0, *group; i < rows->count; i++) {
    LAM_TRY(find_group(work, rows->columns[0][i], &group));
    LAM_TRY(lam_expect(work, (*group = rows->columns[1][i]) >= 0));
  }
  return LAM_OK;
}

static lam_status note_questions(lam_work_state *work, const lam_words *rows) {
  for (int64_t i = 0; i < rows->count; i++)
    LAM_TRY(note_parent(work, rows->columns[0][i]));
  return LAM_OK;
}

static lam_status write_labels(lam_work_state *work, int64_t first, int64_t count) {
  int64_t *groups = work->array;
  lam_words rows;
  LAM_TRY(lam_words_make(work->stage, 2, count, &rows));
  for (int64_t at = first; at < first + count; at++) {
    LAM_TRY(lam_expect(work, groups[at] != HANGS_BELOW));
    if (groups[at] == ROOT)
      groups[at] = work->job->first_group + work->stage->summary.groups++;
    else if (groups[at] <= FIRST_PARENT)
      groups[at] = groups[FIRST_PARENT - groups[at]];
    if (groups[at] != ALONE)
      lam_words_add(&rows, work->job->first + at, groups[at], 0);
  }
  return lam_words_write(work->stage, work->job->outputs[0], &rows, NULL);
}

static lam_status answer_questions(lam_work_state *work, const lam_words *rows) {
  lam_pairs answers;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, answers, rows->count));
  for (int64_t i = 0, *group; i < rows->count; i++) {
    LAM_TRY(find_group(work, rows->columns[0][i], &group));
    lam_pairs_add(&answers, rows->columns[1][i], *group);
  }
  return lam_sorter_add_host(work->sorters, answers);
}

lam_status lam_number_nodes(lam_work_state *work) {
  lam_stage *stage = work->stage;
  const lam_partition_job *job = work->job;
  int64_t *groups = NULL;
  LAM_TRY(LAM_TAKE(&stage->host, groups, job->count, stage->error));
  for (int64_t at = 0; at < job->count; at++)
    groups[at] = job->counts_all_nodes ? ROOT : ALONE;
  work->array = groups;
  work->sorters[0] = lam_sorter_make(stage, LAM_WORD_BITS);
  LAM_TRY(lam_words_read(work, job->inputs[0], &lam_links_table, note_parents));
  LAM_TRY(lam_words_read(work, job->inputs[1], &lam_labels_table, note_answers));
  if (!job->counts_all_nodes)
    LAM_TRY(lam_words_read(work, job->inputs[2], &lam_links_table, note_questions));
  LAM_TRY(lam_words_open(stage, job->outputs[0], &lam_labels_table, NULL));
  LAM_TRY(each_slice(work, write_labels));
  LAM_TRY(lam_words_read(work, job->inputs[2], &lam_links_table, answer_questions));
  return lam_sorted_write(work->sorters, job->outputs[1], &lam_labels_table,
                          (lam_field_step[]){LAM_KEY_FIELD, LAM_VALUE_FIELD});
}
