/* Drives the steps of rules/stages/id_map.h, and grows the table between batches. */
#include "stages/id_map.h"

/* The table is between these fractions full, counting every key of a batch as new. */
enum { FULLEST_PERCENT = 70, EMPTIEST_PERCENT = 30, PERCENT = 100 };

lam_id_map lam_id_map_make(lam_stage *stage, int32_t width) {
  return (lam_id_map){
      .stage = stage, .width = width <= LAM_WORD ? width : 0, .records.pool = stage->context->pool};
}

void lam_id_map_freeze(lam_id_map *map) {
  lam_vector_clear(map->stage, &map->slots);
  map->slot_count = 0;
}

void lam_id_map_clear(lam_id_map *map) {
  if (!map->stage)
    return;
  lam_id_map_freeze(map);
  lam_vector_clear(map->stage, &map->owned);
  lam_arena_clear(&map->records);
  map->count = 0;
}

static lam_map_step step_of(const lam_id_map *map) {
  return (lam_map_step){.slots = map->slots.data,
                        .slot_count = (uint64_t)map->slot_count,
                        .owned = map->owned.data,
                        .count = map->count,
                        .width = map->width};
}

/* The keys say where every id belongs, so the old table can go before the new one comes. */
static lam_status make_room(lam_id_map *map, int64_t keys) {
  lam_stage *stage = map->stage;
  if ((map->count + keys) * PERCENT < map->slot_count * FULLEST_PERCENT)
    return LAM_OK;
  lam_id_map_freeze(map);
  int64_t slots = map->count * PERCENT / EMPTIEST_PERCENT + 2 * keys + 1, size = slots * LAM_WORD;
  LAM_TRY(lam_vector_reserve(stage, &map->slots, size, 0, size));
  map->slot_count = slots;
  stage->ops.backend->stages->fill(&stage->ops, map->slots.data, UINT8_MAX, size);
  lam_map_step step = step_of(map);
  lam_run_place_ids(stage, map->count, &step);
  return LAM_OK;
}

lam_status lam_id_map_add(lam_id_map *map, const lam_span *keys, int64_t count,
                          lam_added_keys *added) {
  lam_stage *stage = map->stage;
  LAM_TRY(make_room(map, count));
  lam_map_step step = step_of(map);
  int64_t sums = 0;
  step.keys = keys;
  LAM_TRY(LAM_TEMPORARY(stage, step.hashes, count));
  LAM_TRY(LAM_TEMPORARY(stage, step.ids, count));
  LAM_TRY(LAM_TEMPORARY(stage, step.numbers, count + 1));
  lam_run_hash_keys(stage, count, &step);
  lam_run_probe_keys(stage, count, &step);
  lam_run_mark_new_keys(stage, count, &step);
  LAM_TRY(stage->ops.backend->scan(&stage->ops, step.numbers, count, &sums, stage->error));

  int64_t new_count = sums & (int64_t)lam_low_bits(LAM_BATCH_KEY_BITS);
  int64_t record_bytes = (sums >> LAM_BATCH_KEY_BITS) * (int64_t)sizeof(uint32_t);
  LAM_TRY(lam_vector_reserve(stage, &map->owned, (map->count + new_count) * LAM_WORD,
                             map->count * LAM_WORD, INT64_MAX));
  if (record_bytes > 0)
    LAM_TRY(LAM_TAKE(&map->records, step.records, record_bytes, stage->error));
  LAM_TRY(LAM_TEMPORARY(stage, step.firsts, new_count));
  step.owned = map->owned.data;
  if (new_count > 0)
    lam_run_settle_keys(stage, count, &step);
  *added = (lam_added_keys){step.ids, step.firsts, map->count, new_count};
  map->count += new_count;
  return LAM_OK;
}

lam_status lam_id_map_keys(lam_id_map *map, int64_t first, int64_t count, lam_span **keys) {
  lam_map_step step = step_of(map);
  step.owned += first;
  LAM_TRY(LAM_TEMPORARY(map->stage, step.listed, count));
  lam_run_list_keys(map->stage, count, &step);
  *keys = step.listed;
  return LAM_OK;
}
