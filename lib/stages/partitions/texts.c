/* The steps that find dedup's links. Texts stay with their parts, and only the earlier text of a
 * candidate travels, once for each part that needs it. A step numbers those beside its own rows,
 * and then works as one machine does. */
#include "core/search.h"
#include "stages/partitions/work.h"

static const lam_word_table keys_table = {2, {{"key", "l"}, {"row", "l"}}, NULL};
static const lam_word_table values_table = {1, {{"part", "l"}}, "value"};
static const lam_word_table verified_table = {
    3, {{"low", "l"}, {"high", "l"}, {"jaccard", "g"}}, NULL};

lam_status lam_load_part(lam_work_state *work, lam_column_store *store, const char *column,
                         bool is_text) {
  work->own_base = store->rows;
  LAM_TRY(lam_store_load(store, work->job->inputs[0], column, is_text));
  return lam_expect(work, store->rows - work->own_base == work->job->count);
}

static lam_status load_texts(lam_work_state *work) {
  LAM_TRY(lam_load_part(work, &work->dedup.texts, work->job->options.text, true));
  return lam_dedup_prepare(&work->dedup, work->dedup.texts.rows);
}

static lam_status write_keys(lam_work_state *work, lam_sorter *keys, int output) {
  lam_field_step fields[] = {LAM_KEY_FIELD, LAM_VALUE_FIELD};
  fields[1].plus = (uint64_t)(work->job->first - work->own_base);
  return lam_sorted_write(keys, work->job->outputs[output], &keys_table, fields);
}

lam_status lam_hash_texts(lam_work_state *work) {
  LAM_TRY(load_texts(work));
  LAM_TRY(lam_dedup_hash_rows(&work->dedup));
  return write_keys(work, &work->dedup.buckets, 0);
}

lam_status lam_sign_texts(lam_work_state *work) {
  _Static_assert((int)LAM_BAND_KEY_BITS == (int)LAM_BUCKET_BITS,
                 "the header gives the keys' range");
  LAM_TRY(load_texts(work));
  LAM_TRY(lam_read_drops(work, work->job->inputs[1]));
  lam_dedup_set_dropped(&work->dedup, work->array, work->job->count);
  LAM_TRY(lam_dedup_sign_rows(&work->dedup));
  return write_keys(work, &work->dedup.buckets, 0);
}

static lam_status add_keys(lam_work_state *work, const lam_words *rows) {
  lam_pairs keys;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, keys, rows->count));
  for (int64_t i = 0; i < rows->count; i++) {
    LAM_TRY(lam_expect(work, lam_is_within(rows->columns[1][i], 0, work->job->count)));
    lam_pairs_add(&keys, rows->columns[0][i], rows->columns[1][i]);
  }
  return lam_sorter_add_host(&work->dedup.buckets, keys);
}

static lam_status write_candidates(void *state, lam_sorted slice) {
  lam_work_state *work = state;
  const lam_pair *pairs = NULL;
  lam_pairs turned;
  lam_words rows;
  LAM_TRY(LAM_TO_HOST(work->stage, pairs, slice.pairs, slice.count));
  LAM_TRY(LAM_HOST_PAIRS(work->stage, turned, slice.count));
  LAM_TRY(lam_words_make(work->stage, 2, slice.count, &rows));
  for (int64_t i = 0; i < slice.count; i++) {
    if (i > 0 && pairs[i].key == pairs[i - 1].key && pairs[i].value == pairs[i - 1].value)
      continue;
    lam_words_add(&rows, (int64_t)pairs[i].key, (int64_t)pairs[i].value, 0);
    lam_pairs_add(&turned, (int64_t)pairs[i].value, (int64_t)pairs[i].key);
  }
  LAM_TRY(lam_sorter_add_host(work->sorters, turned));
  return lam_words_write(work->stage, work->job->outputs[0], &rows, NULL);
}

lam_status lam_pair_rows(lam_work_state *work) {
  lam_stage *stage = work->stage;
  lam_dedup_job *dedup = &work->dedup;
  const lam_partition_job *job = work->job;
  int32_t row_bits = lam_bit_width((uint64_t)job->count);
  dedup->common.is_unpacked = true;
  dedup->buckets = lam_sorter_make(stage, job->options.exact ? LAM_WORD_BITS : LAM_BUCKET_BITS);
  dedup->waiting = lam_sorter_make(stage, row_bits);
  work->sorters[0] = lam_sorter_make(stage, row_bits);
  LAM_TRY(lam_words_read(work, job->inputs[0], &keys_table, add_keys));
  LAM_TRY(job->options.exact ? lam_dedup_propose_firsts(dedup) : lam_dedup_propose_mates(dedup));
  LAM_TRY(lam_words_open(stage, job->outputs[0], &lam_links_table, NULL));
  LAM_TRY(lam_sorter_drain(&dedup->waiting, lam_host_slice(stage), write_candidates, work));
  return lam_sorted_write(work->sorters, job->outputs[1], &lam_links_table,
                          (lam_field_step[]){LAM_VALUE_FIELD, LAM_KEY_FIELD});
}

/* Of candidate `i`: the end in the part, and the other. */
static lam_status find_ends(const lam_work_state *work, const lam_words *rows, int64_t i,
                            int64_t *own, int64_t *other) {
  bool owns_low = lam_is_own(work, rows->columns[0][i]);
  *own = rows->columns[!owns_low][i];
  *other = rows->columns[owns_low][i];
  return lam_expect(work, lam_is_own(work, *own) && *other >= 0);
}

static lam_status add_requests(lam_work_state *work, const lam_words *rows) {
  const lam_partition_job *job = work->job;
  lam_pairs requests;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, requests, rows->count));
  for (int64_t i = 0, own, other; i < rows->count; i++) {
    LAM_TRY(find_ends(work, rows, i, &own, &other));
    if (!lam_is_own(work, other))
      lam_pairs_add(&requests,
                    lam_find_start(job->starts, LAM_WORD, job->part_count, other) << LAM_HALF_BITS |
                        (own - job->first),
                    0);
  }
  return lam_sorter_add_host(work->sorters, requests);
}

/* The slice's keys that no earlier pair has, in temporary host memory. */
static lam_status list_new_keys(lam_stage *stage, lam_sorted slice, lam_pairs *fresh) {
  const lam_pair *pairs = NULL;
  int64_t before = slice.before > 0;
  LAM_TRY(LAM_TO_HOST(stage, pairs, slice.pairs - before, slice.count + before));
  LAM_TRY(LAM_HOST_PAIRS(stage, *fresh, slice.count));
  for (int64_t i = before; i < slice.count + before; i++) {
    if (i == 0 || pairs[i].key != pairs[i - 1].key)
      fresh->items[fresh->count++] = pairs[i];
  }
  return LAM_OK;
}

static lam_status write_values(void *state, lam_sorted slice) {
  lam_work_state *work = state;
  lam_stage *stage = work->stage;
  lam_column_store *store = &work->dedup.texts;
  lam_pairs requests;
  const lam_pair *moved = NULL;
  LAM_TRY(list_new_keys(stage, slice, &requests));
  LAM_TRY(LAM_TO_BACKEND(stage, moved, requests.items, requests.count));
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0, count; first < requests.count; first += count) {
    lam_words rows;
    count = requests.count - first;
    LAM_TRY(lam_words_pick(store, (lam_field_step){moved + first, .mask = UINT32_MAX}, 1, &count,
                           &rows));
    for (int64_t i = first; i < first + count; i++)
      lam_words_add(&rows, (int64_t)(requests.items[i].key >> LAM_HALF_BITS), 0, 0);
    LAM_TRY(lam_words_write(stage, work->job->outputs[0], &rows, &store->type));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

lam_status lam_send_values(lam_work_state *work) {
  lam_stage *stage = work->stage;
  const lam_partition_job *job = work->job;
  lam_column_store *store = &work->dedup.texts;
  work->sorters[0] =
      lam_sorter_make(stage, LAM_HALF_BITS + lam_bit_width((uint64_t)job->part_count));
  LAM_TRY(lam_words_read(work, job->inputs[1], &lam_links_table, add_requests));
  LAM_TRY(work->sorters->total > 0
              ? lam_load_part(work, store, job->options.text, false)
              : lam_column_type(stage, job->inputs[0], job->options.text, &store->type));
  LAM_TRY(lam_words_open(stage, job->outputs[0], &values_table, &store->type));
  return lam_sorter_drain(work->sorters, lam_host_slice(stage), write_values, work);
}

static lam_status add_others(lam_work_state *work, const lam_words *rows) {
  lam_pairs others;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, others, rows->count));
  for (int64_t i = 0, own, other; i < rows->count; i++) {
    LAM_TRY(find_ends(work, rows, i, &own, &other));
    if (!lam_is_own(work, other))
      lam_pairs_add(&others, other, 0);
  }
  work->stage->summary.rows_in += rows->count;
  return lam_sorter_add_host(work->sorters, others);
}

static lam_status keep_others(void *state, lam_sorted slice) {
  lam_work_state *work = state;
  lam_pairs others;
  LAM_TRY(list_new_keys(work->stage, slice, &others));
  for (int64_t i = 0; i < others.count; i++)
    LAM_TRY(lam_bytes_append(&work->list, &others.items[i].key, LAM_WORD, work->stage->error));
  return LAM_OK;
}

/* Lists the rows of other parts that the second input names. Their values come in that order. */
static lam_status list_others(lam_work_state *work) {
  work->sorters[0] = lam_sorter_make(work->stage, LAM_WORD_BITS);
  LAM_TRY(lam_words_read(work, work->job->inputs[1], &lam_links_table, add_others));
  return lam_sorter_drain(work->sorters, lam_host_slice(work->stage), keep_others, work);
}

static int64_t count_others(const lam_work_state *work) {
  return work->list.size / LAM_WORD;
}

static lam_status load_others(lam_work_state *work, lam_column_store *store) {
  work->sent_base = store->rows;
  if (work->job->inputs[2] && count_others(work) > 0)
    LAM_TRY(lam_store_load(store, work->job->inputs[2], values_table.other, false));
  return lam_expect(work, store->rows - work->sent_base == count_others(work));
}

static uint64_t to_local(const lam_work_state *work, int64_t row) {
  return (uint64_t)(lam_is_own(work, row)
                        ? work->own_base + row - work->job->first
                        : work->sent_base + lam_find_start((const void *)work->list.data, LAM_WORD,
                                                           count_others(work), row));
}

static int64_t to_global(const lam_work_state *work, uint64_t local) {
  if (lam_is_within((int64_t)local, work->own_base, work->job->count))
    return (int64_t)local - work->own_base + work->job->first;
  return ((const int64_t *)(const void *)work->list.data)[(int64_t)local - work->sent_base];
}

/* A row that differs from the first with its hash is left over with that row as its key. */
static lam_status add_candidates(lam_work_state *work, const lam_words *rows) {
  lam_dedup_job *dedup = &work->dedup;
  lam_pairs pairs;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, pairs, rows->count));
  for (int64_t i = 0; i < rows->count; i++) {
    int64_t low = rows->columns[0][i], high = rows->columns[1][i];
    LAM_TRY(lam_expect(work, lam_is_own(work, high) && low <= high));
    lam_pairs_add(&pairs,
                  (int64_t)lam_two_rows(&dedup->common, to_local(work, high), to_local(work, low)),
                  low);
  }
  LAM_TRY(LAM_TO_BACKEND(work->stage, pairs.items, pairs.items, pairs.count));
  return dedup->options.exact ? lam_dedup_compare(dedup, pairs)
                              : lam_sorter_add(&dedup->waiting, pairs);
}

static lam_status write_links(void *state, lam_sorted slice) {
  lam_work_state *work = state;
  const lam_dedup_step *common = &work->dedup.common;
  const lam_pair *links = NULL;
  lam_words rows;
  LAM_TRY(LAM_TO_HOST(work->stage, links, slice.pairs, slice.count));
  LAM_TRY(lam_words_make(work->stage, verified_table.width, slice.count, &rows));
  for (const lam_pair *link = links; link < links + slice.count; link++)
    lam_words_add(&rows, to_global(work, lam_first_row(common, link->key)),
                  to_global(work, lam_second_row(common, link->key)), (int64_t)link->value);
  return lam_words_write(work->stage, work->job->outputs[0], &rows, NULL);
}

lam_status lam_verify_pairs(lam_work_state *work) {
  lam_stage *stage = work->stage;
  lam_dedup_job *dedup = &work->dedup;
  const lam_partition_job *job = work->job;
  LAM_TRY(list_others(work));
  LAM_TRY(load_others(work, &dedup->texts));
  LAM_TRY(stage->summary.rows_in > 0 ? load_texts(work) : lam_dedup_prepare(dedup, 0));
  dedup->keeps_links = true;
  dedup->needs_all_links = job->keeps_all_links;
  dedup->waiting =
      lam_sorter_make(stage, job->options.exact ? LAM_WORD_BITS : 2 * dedup->common.row_bits);
  LAM_TRY(lam_words_read(work, job->inputs[1], &lam_links_table, add_candidates));
  if (!job->options.exact)
    LAM_TRY(lam_dedup_verify(dedup));
  LAM_TRY(lam_words_open(stage, job->outputs[0], &verified_table, NULL));
  LAM_TRY(lam_sorter_drain(&dedup->links, lam_host_slice(stage), write_links, work));
  return write_keys(work, &dedup->waiting, 1);
}

static lam_status add_links(lam_work_state *work, const lam_words *rows) {
  lam_pairs links;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, links, rows->count));
  for (int64_t i = 0; i < rows->count; i++)
    lam_pairs_add(&links,
                  (int64_t)lam_two_rows(&work->dedup.common, to_local(work, rows->columns[0][i]),
                                        to_local(work, rows->columns[1][i])),
                  rows->columns[2][i]);
  return lam_sorter_add_host(&work->dedup.links, links);
}

lam_status lam_write_pairs(lam_work_state *work) {
  static const lam_word_table pairs_table = {
      3, {{"id_x", "l"}, {"id_y", "l"}, {"jaccard", "g"}}, NULL};
  lam_dedup_job *dedup = &work->dedup;
  const lam_partition_job *job = work->job;
  LAM_TRY(list_others(work));
  work->sent_base = job->count;
  if (job->options.id) {
    LAM_TRY(lam_load_part(work, &dedup->ids, job->options.id, false));
    LAM_TRY(load_others(work, &dedup->ids));
  }
  LAM_TRY(lam_dedup_prepare(dedup, job->count + count_others(work)));
  LAM_TRY(lam_words_read(work, job->inputs[1], &verified_table, add_links));
  dedup->options.pairs = job->outputs[0];
  if (job->options.id)
    return lam_dedup_write_pairs(dedup);
  LAM_TRY(lam_words_open(work->stage, job->outputs[0], &pairs_table, NULL));
  return lam_sorter_drain(&dedup->links, lam_host_slice(work->stage), write_links, work);
}
