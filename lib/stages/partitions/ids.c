/* The steps of components. Each part has found its own groups, so only ids that several parts share
 * make links, and those are between groups. */
#include "stages/components.h"
#include "stages/partitions/work.h"

static const lam_word_table groups_table = {1, {{"group", "l"}}, NULL};
static const lam_word_table local_table = {1, {{"group", "l"}}, "id"};
static const lam_word_table scattered_table = {
    3, {{"key", "l"}, {"row", "l"}, {"node", "l"}}, "id"};
static const lam_word_table matched_table = {2, {{"row", "l"}, {"node", "l"}}, "id"};

static int64_t *list_of(const lam_work_state *work) {
  return (void *)work->list.data;
}

static lam_status keep_groups(lam_work_state *work, const lam_words *rows) {
  return lam_bytes_append(&work->list, rows->columns[0], rows->count * LAM_WORD,
                          work->stage->error);
}

/* Scrambled again, or the ids of a range of keys would crowd one part of its map. */
static lam_status add_keys(void *state, lam_sorted slice) {
  lam_work_state *work = state;
  lam_pair *keys = NULL;
  LAM_TRY(LAM_TO_HOST(work->stage, keys, slice.pairs, slice.count));
  lam_pairs short_keys;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, short_keys, slice.count));
  for (int64_t i = 0; i < slice.count; i++)
    lam_pairs_add(&short_keys,
                  (int64_t)(lam_scramble(keys[i].key) >> (LAM_WORD_BITS - LAM_ID_KEY_BITS)),
                  (int64_t)keys[i].value);
  return lam_sorter_add_host(work->sorters, short_keys);
}

static lam_status write_ids(void *state, lam_sorted slice) {
  lam_work_state *work = state;
  lam_stage *stage = work->stage;
  lam_column_store *store = &work->dedup.texts;
  const lam_pair *keys = NULL;
  LAM_TRY(LAM_TO_HOST(stage, keys, slice.pairs, slice.count));
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0, count; first < slice.count; first += count) {
    lam_field_step field = {slice.pairs + first, .of_value = true, .mask = UINT64_MAX};
    lam_words rows;
    count = slice.count - first;
    LAM_TRY(lam_words_pick(store, field, scattered_table.width, &count, &rows));
    for (const lam_pair *key = keys + first; key < keys + first + count; key++)
      lam_words_add(&rows, (int64_t)key->key, work->job->first + (int64_t)key->value,
                    work->job->first_group + list_of(work)[key->value]);
    LAM_TRY(lam_words_write(stage, work->job->outputs[0], &rows, &store->type));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

lam_status lam_scatter_ids(lam_work_state *work) {
  lam_stage *stage = work->stage;
  const lam_partition_job *job = work->job;
  lam_dedup_job *dedup = &work->dedup;
  LAM_TRY(lam_words_read(work, job->inputs[0], &groups_table, keep_groups));
  LAM_TRY(lam_expect(work, work->list.size == job->count * LAM_WORD));
  LAM_TRY(lam_load_part(work, &dedup->texts, local_table.other, false));
  work->sorters[0] = lam_sorter_make(stage, LAM_ID_KEY_BITS);
  LAM_TRY(lam_dedup_each_hash(dedup, lam_host_slice(stage), add_keys, work));
  LAM_TRY(lam_words_open(stage, job->outputs[0], &scattered_table, &dedup->texts.type));
  return lam_sorter_drain(work->sorters, lam_host_slice(stage), write_ids, work);
}

/* The list has the node of each id's first row. */
static lam_status match_rows(lam_work_state *work, const lam_words *rows) {
  lam_stage *stage = work->stage;
  lam_added_keys added;
  const int64_t *ids = NULL;
  lam_pairs links, repeats;
  LAM_TRY(lam_id_map_add(&work->map, rows->spans, rows->count, &added));
  LAM_TRY(LAM_TO_HOST(stage, ids, added.ids, rows->count));
  LAM_TRY(lam_bytes_reserve(&work->list, (added.new_count + 1) * LAM_WORD, stage->error));
  LAM_TRY(LAM_HOST_PAIRS(stage, links, rows->count));
  LAM_TRY(LAM_HOST_PAIRS(stage, repeats, rows->count));
  for (int64_t i = 0; i < rows->count; i++) {
    LAM_TRY(lam_expect(work, ids[i] != LAM_NO_ID));
    if (ids[i] * LAM_WORD == work->list.size) {
      list_of(work)[ids[i]] = rows->columns[1][i];
      work->list.size += LAM_WORD;
      continue;
    }
    lam_pairs_add(&links, rows->columns[1][i], list_of(work)[ids[i]]);
    lam_pairs_add(&repeats, rows->columns[0][i], 0);
  }
  LAM_TRY(lam_sorter_add_host(&work->sorters[0], links));
  return lam_sorter_add_host(&work->sorters[1], repeats);
}

lam_status lam_match_ids(lam_work_state *work) {
  const lam_partition_job *job = work->job;
  lam_flat_type type = {0};
  if (job->inputs[0])
    LAM_TRY(lam_column_type(work->stage, job->inputs[0], matched_table.other, &type));
  work->map = lam_id_map_make(work->stage, type.width);
  work->sorters[0] = work->sorters[1] = lam_sorter_make(work->stage, LAM_WORD_BITS);
  LAM_TRY(lam_words_read(work, job->inputs[0], &matched_table, match_rows));
  lam_id_map_clear(&work->map);
  LAM_TRY(lam_sorted_write(&work->sorters[0], job->outputs[0], &lam_links_table,
                           (lam_field_step[]){LAM_VALUE_FIELD, LAM_KEY_FIELD}));
  return lam_sorted_write(&work->sorters[1], job->outputs[1], &lam_drops_table,
                          (lam_field_step[]){LAM_KEY_FIELD});
}

static lam_status keep_labels(lam_work_state *work, const lam_words *labels) {
  int64_t next = work->job->first_group + work->list.size / LAM_WORD;
  for (int64_t i = 0; i < labels->count; i++)
    LAM_TRY(lam_expect(work, labels->columns[0][i] == next + i));
  return lam_bytes_append(&work->list, labels->columns[1], labels->count * LAM_WORD,
                          work->stage->error);
}

static lam_status write_firsts(lam_work_state *work, const lam_words *rows) {
  lam_stage *stage = work->stage;
  lam_array columns[2] = {0};
  lam_pairs members;
  LAM_TRY(LAM_HOST_PAIRS(stage, members, rows->count));
  LAM_TRY(lam_expect(work, stage->summary.rows_in + rows->count <= work->job->count));
  for (int64_t i = 0; i < rows->count; i++) {
    LAM_TRY(lam_expect(work, lam_is_within(rows->columns[0][i], 0, work->list.size / LAM_WORD)));
    if (!lam_set_has(work->array, (uint64_t)stage->summary.rows_in++))
      lam_pairs_add(&members, list_of(work)[rows->columns[0][i]], i);
  }
  LAM_TRY(LAM_TO_BACKEND(stage, members.items, members.items, members.count));
  lam_status status =
      lam_components_columns(stage, &work->dedup.texts.type, rows->spans, members, columns);
  return lam_result_write(stage, work->job->outputs[0], columns, 2, status);
}

lam_status lam_gather_ids(lam_work_state *work) {
  const lam_partition_job *job = work->job;
  lam_flat_type *type = &work->dedup.texts.type;
  LAM_TRY(lam_column_type(work->stage, job->inputs[0], local_table.other, type));
  LAM_TRY(lam_read_drops(work, job->inputs[1]));
  LAM_TRY(lam_words_read(work, job->inputs[2], &lam_labels_table, keep_labels));
  LAM_TRY(lam_expect(work, work->list.size == job->group_count * LAM_WORD));
  lam_result_column columns[] = {{"id", type->format}, {"group", "l"}};
  LAM_TRY(lam_result_open(work->stage, job->outputs[0], columns, LAM_COUNT_OF(columns)));
  LAM_TRY(lam_words_read(work, job->inputs[0], &local_table, write_firsts));
  return lam_expect(work, work->stage->summary.rows_in == job->count);
}
