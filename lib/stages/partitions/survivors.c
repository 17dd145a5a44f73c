/* The steps from dedup's groups to the rows that stay. */
#include "stages/partitions/work.h"

static const lam_word_table claims_table = {3, {{"group", "l"}, {"row", "l"}, {"rank", "l"}}, NULL};

/* Pairs of `key`, or else the group, and the row's number in the part. */
static lam_status list_members(lam_work_state *work, const lam_words *labels, const int64_t *key,
                               lam_pairs *members) {
  LAM_TRY(LAM_HOST_PAIRS(work->stage, *members, labels->count));
  for (int64_t i = 0; i < labels->count; i++) {
    LAM_TRY(lam_expect(work, lam_is_own(work, labels->columns[0][i])));
    lam_pairs_add(members, key ? *key : labels->columns[1][i],
                  labels->columns[0][i] - work->job->first);
  }
  return LAM_TO_BACKEND(work->stage, members->items, members->items, members->count);
}

static lam_status write_labels(lam_work_state *work, const lam_words *labels) {
  lam_pairs members;
  LAM_TRY(list_members(work, labels, NULL, &members));
  lam_field_step fields[] = {LAM_VALUE_FIELD, LAM_KEY_FIELD};
  fields[0].pairs = fields[1].pairs = members.items;
  fields[0].plus = work->job->options.id ? 0 : (uint64_t)work->job->first;
  return lam_dedup_write_fields(&work->dedup, work->job->outputs[0], fields, 2, members.count);
}

lam_status lam_write_groups(lam_work_state *work) {
  const lam_partition_job *job = work->job;
  if (job->options.id)
    LAM_TRY(lam_load_part(work, &work->dedup.ids, job->options.id, false));
  work->dedup.options.groups = job->outputs[0];
  LAM_TRY(lam_dedup_open_groups(&work->dedup));
  return lam_words_read(work, job->inputs[1], &lam_labels_table, write_labels);
}

static lam_status add_claims(lam_work_state *work, const lam_words *labels) {
  int64_t rank = work->job->is_against ? 0 : UINT32_MAX;
  lam_pairs claims;
  LAM_TRY(list_members(work, labels, &rank, &claims));
  if (!work->job->is_against)
    LAM_TRY(lam_dedup_favour_long_texts(&work->dedup, claims));
  LAM_TRY(LAM_TO_HOST(work->stage, claims.items, claims.items, claims.count));
  for (int64_t i = 0; i < claims.count; i++)
    claims.items[i] = (lam_pair){(uint64_t)labels->columns[1][i],
                                 claims.items[i].key << LAM_HALF_BITS | claims.items[i].value};
  return lam_sorter_add_host(work->sorters, claims);
}

lam_status lam_claim_groups(lam_work_state *work) {
  const lam_partition_job *job = work->job;
  lam_field_step fields[] = {LAM_KEY_FIELD,
                             {.of_value = true, .mask = UINT32_MAX, .plus = (uint64_t)job->first},
                             {.of_value = true, .shift = LAM_HALF_BITS, .mask = UINT32_MAX}};
  if (!job->is_against)
    LAM_TRY(lam_load_part(work, &work->dedup.texts, job->options.text, true));
  LAM_TRY(lam_dedup_prepare(&work->dedup, 0));
  work->sorters[0] = lam_sorter_make(work->stage, LAM_WORD_BITS);
  LAM_TRY(lam_words_read(work, job->inputs[1], &lam_labels_table, add_claims));
  return lam_sorted_write(work->sorters, job->outputs[0], &claims_table, fields);
}

/* The best claim of the group of claim `i`, as its rank and its row. */
static lam_status find_best(const lam_work_state *work, const lam_words *claims, int64_t i,
                            lam_pair **best) {
  LAM_TRY(lam_expect(work, lam_is_own(work, claims->columns[0][i])));
  *best = (lam_pair *)work->array + (claims->columns[0][i] - work->job->first);
  return LAM_OK;
}

static lam_status find_winners(lam_work_state *work, const lam_words *claims) {
  for (int64_t i = 0; i < claims->count; i++) {
    lam_pair claim = {(uint64_t)claims->columns[2][i], (uint64_t)claims->columns[1][i]},
             *best = NULL;
    LAM_TRY(find_best(work, claims, i, &best));
    if (claim.key < best->key || (claim.key == best->key && claim.value < best->value))
      *best = claim;
  }
  return LAM_OK;
}

static lam_status add_losers(lam_work_state *work, const lam_words *claims) {
  lam_pairs losers;
  LAM_TRY(LAM_HOST_PAIRS(work->stage, losers, claims->count));
  for (int64_t i = 0; i < claims->count; i++) {
    lam_pair *best = NULL;
    LAM_TRY(find_best(work, claims, i, &best));
    if (best->value != (uint64_t)claims->columns[1][i])
      lam_pairs_add(&losers, claims->columns[1][i], 0);
  }
  return lam_sorter_add_host(work->sorters, losers);
}

lam_status lam_judge_claims(lam_work_state *work) {
  const lam_partition_job *job = work->job;
  lam_pair *best = NULL;
  LAM_TRY(LAM_TAKE(&work->stage->host, best, job->count + 1, work->stage->error));
  work->array = memset(best, UINT8_MAX, (size_t)job->count * sizeof *best);
  work->sorters[0] = lam_sorter_make(work->stage, LAM_WORD_BITS);
  LAM_TRY(lam_words_read(work, job->inputs[0], &claims_table, find_winners));
  LAM_TRY(lam_words_read(work, job->inputs[0], &claims_table, add_losers));
  return lam_sorted_write(work->sorters, job->outputs[0], &lam_drops_table,
                          (lam_field_step[]){LAM_KEY_FIELD});
}

lam_status lam_write_survivors(lam_work_state *work) {
  const lam_partition_job *job = work->job;
  lam_dedup_job *dedup = &work->dedup;
  LAM_TRY(lam_vector_make_set(work->stage, &dedup->dropped, job->count));
  LAM_TRY(lam_read_drops(work, job->inputs[1]));
  lam_dedup_set_dropped(dedup, work->array, job->count);
  dedup->input = job->inputs[0];
  dedup->output = job->outputs[0];
  work->stage->summary.rows_in = job->count;
  return lam_dedup_write_survivors(dedup);
}
