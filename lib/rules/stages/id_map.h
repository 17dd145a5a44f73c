/* The steps of the growing id map, which numbers keys in order of first appearance.
 *
 *   slot:  | tag, 24 bits of the hash | reference, 40 bits |      all ones: empty
 *
 * A reference below `count` is an id. While a batch is added, `count + N` stands for its key N, and
 * a slot keeps the lowest N that had its key. Tags only save comparisons: whole keys decide. */
#ifndef LAM_RULES_STAGES_ID_MAP_H
#define LAM_RULES_STAGES_ID_MAP_H

#include "rules/stages/items.h"

enum {
  LAM_REFERENCE_BITS = 40,
  LAM_BATCH_KEY_BITS = 25, /* one scan sums new keys in these bits, and their records above */
  LAM_MOST_BATCH_KEYS = 1 << (LAM_BATCH_KEY_BITS - 1),
  LAM_NO_ID = -1
};
#define LAM_EMPTY_SLOT UINT64_MAX

/* A key of at most a word, or else its record: a 32-bit size and the bytes, padded to 4. */
typedef union lam_owned_key {
  uint64_t word;
  const uint32_t *record;
} lam_owned_key;

typedef struct lam_map_step {
  uint64_t *slots;
  uint64_t slot_count;
  lam_owned_key *owned; /* by id */
  int64_t count;
  int32_t width; /* of keys that are kept as words; 0 for records */
  const lam_span *keys;
  uint64_t *hashes; /* which probing replaces by the keys' slots */
  int64_t *ids;
  int64_t *numbers;
  int64_t *firsts; /* for each new id, its first key */
  uint8_t *records;
  lam_span *listed;
} lam_map_step;

LAM_RULE lam_span lam_map_key(const lam_map_step *step, int64_t reference) {
  if (reference >= step->count)
    return step->keys[reference - step->count];
  const lam_owned_key *owned = &step->owned[reference];
  lam_span key = {(const uint8_t *)(step->width ? (const void *)owned : owned->record + 1),
                  step->width ? step->width : (int64_t)*owned->record};
  return key;
}

LAM_RULE int64_t lam_slot_reference(uint64_t slot) {
  return (int64_t)(slot & lam_low_bits(LAM_REFERENCE_BITS));
}

LAM_RULE bool lam_slot_has_tag(uint64_t slot, uint64_t hash) {
  return slot != LAM_EMPTY_SLOT && (slot ^ hash << LAM_REFERENCE_BITS) >> LAM_REFERENCE_BITS == 0;
}

LAM_RULE uint64_t lam_next_slot(const lam_map_step *step, uint64_t place) {
  return place + 1 == step->slot_count ? 0 : place + 1;
}

LAM_RULE bool lam_slot_holds(const lam_map_step *step, uint64_t slot, uint64_t hash, lam_span key) {
  if (!lam_slot_has_tag(slot, hash))
    return false;
  lam_span held = lam_map_key(step, lam_slot_reference(slot));
  return held.size == key.size && !lam_spans_differ(held, key, lam_alone());
}

LAM_STEP_RULE(hash_keys, lam_map_step) {
  step->hashes[i] = lam_span_hash(step->keys[i], team);
}

/* Leaves a reference in `ids` that is final only if it is an id. */
LAM_STEP_RULE(probe_keys, lam_map_step) {
  lam_span key = step->keys[i];
  step->ids[i] = LAM_NO_ID;
  if (key.size == LAM_NULL_SIZE)
    return;
  uint64_t hash = step->hashes[i], own = hash << LAM_REFERENCE_BITS | (uint64_t)(step->count + i);
  for (uint64_t place = lam_scale(hash, step->slot_count);; place = lam_next_slot(step, place)) {
    uint64_t slot = LAM_ATOMIC_LOAD(&step->slots[place]);
    if (slot == LAM_EMPTY_SLOT)
      slot = lam_atomic_swap_if(&step->slots[place], LAM_EMPTY_SLOT, own);
    if (slot == LAM_EMPTY_SLOT)
      slot = own;
    else if (!lam_slot_holds(step, slot, hash, key))
      continue;
    if (own < slot)
      lam_atomic_lower(&step->slots[place], own);
    step->ids[i] = lam_slot_reference(slot);
    LAM_ATOMIC_STORE(&step->hashes[i], place);
    return;
  }
}

LAM_STEP_RULE(mark_new_keys, lam_map_step) {
  if (step->ids[i] >= step->count)
    step->ids[i] = lam_slot_reference(step->slots[step->hashes[i]]);
  int64_t words = step->width ? 0 : 1 + lam_divide_up(step->keys[i].size, sizeof(uint32_t));
  step->numbers[i] = step->ids[i] == step->count + i ? words << LAM_BATCH_KEY_BITS | 1 : 0;
}

LAM_RULE lam_owned_key lam_own_key(const lam_map_step *step, lam_span key, int64_t place) {
  lam_owned_key owned = {0};
  if (step->width) {
    owned.word = lam_load(key.data, step->width);
    return owned;
  }
  uint32_t *record = (uint32_t *)step->records + place;
  owned.record = record;
  *record++ = (uint32_t)key.size;
  for (int64_t at = 0; at < key.size; at += LAM_WORD) {
    uint64_t word = lam_span_word(key, at);
    *record++ = (uint32_t)word;
    if (key.size - at > (int64_t)sizeof *record)
      *record++ = (uint32_t)(word >> LAM_HALF_BITS);
  }
  return owned;
}

LAM_STEP_RULE(settle_keys, lam_map_step) {
  int64_t first = step->ids[i] - step->count;
  if (first < 0)
    return;
  int64_t rank = step->numbers[first] & (int64_t)lam_low_bits(LAM_BATCH_KEY_BITS);
  step->ids[i] = step->count + rank;
  if (first != i)
    return;
  step->slots[step->hashes[i]] -= (uint64_t)(first - rank);
  step->firsts[rank] = i;
  step->owned[step->count + rank] =
      lam_own_key(step, step->keys[i], step->numbers[i] >> LAM_BATCH_KEY_BITS);
}

LAM_RULE uint64_t lam_owned_hash(const lam_map_step *step, int64_t id) {
  return lam_span_hash(lam_map_key(step, id), lam_alone());
}

/* An item is an id, which goes into a new table. */
LAM_STEP_RULE(place_ids, lam_map_step) {
  uint64_t hash = lam_owned_hash(step, i), place = lam_scale(hash, step->slot_count);
  uint64_t own = hash << LAM_REFERENCE_BITS | (uint64_t)i;
  while (LAM_ATOMIC_LOAD(&step->slots[place]) != LAM_EMPTY_SLOT ||
         lam_atomic_swap_if(&step->slots[place], LAM_EMPTY_SLOT, own) != LAM_EMPTY_SLOT)
    place = lam_next_slot(step, place);
}

LAM_STEP_RULE(list_keys, lam_map_step) {
  step->listed[i] = lam_map_key(step, i);
}

#endif
