/* Packs keys and looks them up a strip at a time, so that known ones never leave the cache. */
#include "cpu/stages/stages.h"

enum {
  STRIP_WORDS = 8 * LAM_MOST_RECOGNISED_WORDS,
  STRIP_ROWS = 256,
  LEAST_PART_TILES = 16,
  PARTS_PER_THREAD = 4,
  CACHED_KEYS = 1 << 12
};

typedef struct recognition {
  const lam_recognise_job *job;
  int64_t part_tiles;
  int64_t unknown;
} recognition;

/* Nearly every key is in the first slot that it tries. That case takes no branch, and the memory
 * that it needs is asked for a whole strip ahead. Returns the number of the other rows. */
LAM_SPECIALISED int32_t try_first_slots(const lam_map_step *map, int form, int32_t count,
                                        uint32_t *ids, uint16_t *others) {
  uint64_t places[STRIP_ROWS], tags[STRIP_ROWS];
  int32_t words = lam_key_words(map, form), other_count = 0;
  for (int32_t row = 0; row < count; row++) {
    lam_probe probe = lam_probe_of_key(map, form, row);
    places[row] = probe.place;
    tags[row] = probe.tag;
    __builtin_prefetch(&map->slots[probe.place]);
  }
  uint64_t inexact = 0;
  for (int32_t row = 0; row < count; row++) {
    uint64_t id = map->slots[places[row]] ^ tags[row];
    bool has_tag = id < (uint64_t)map->count;
    ids[row] = (uint32_t)id & (0 - (uint32_t)has_tag);
    others[other_count] = (uint16_t)row;
    other_count += !has_tag;
    places[row] = has_tag;
    inexact |= tags[row];
    if (!lam_tag_is_key(inexact, form))
      __builtin_prefetch(&map->owned[(uint64_t)ids[row] * (uint64_t)words]);
  }
  for (int32_t row = 0; row < count && !lam_tag_is_key(inexact, form); row++) {
    uint64_t differences = 0;
    for (int32_t at = 0; at < words; at++)
      differences |= map->owned[(int64_t)ids[row] * words + at].word ^ map->words[row * words + at];
    if (differences && places[row])
      others[other_count++] = (uint16_t)row;
  }
  return other_count;
}

/* Returns whether the key is unknown. */
LAM_SPECIALISED bool find(const lam_map_step *map, int form, int32_t row, uint32_t *ids,
                          uint64_t *unknown_words) {
  int32_t words = lam_key_words(map, form);
  if ((ids[row] = (uint32_t)lam_map_find(map, form, row)) != LAM_UNKNOWN_ID)
    return false;
  memcpy(unknown_words + row * words, map->words + row * words, (size_t)words * LAM_WORD);
  return true;
}

/* Returns the number of unknown keys. */
LAM_SPECIALISED int32_t look_up(const lam_recognise_job *job, const lam_map_step *map, int form,
                                lam_window_tile strip) {
  uint16_t others[STRIP_ROWS];
  uint32_t *ids = map->word_ids + strip.row;
  uint64_t *words = job->keys.words + strip.row * lam_key_words(map, form);
  int32_t unknown = 0;
  if (map->count <= CACHED_KEYS) {
    for (int32_t row = 0; row < strip.count; row++)
      unknown += find(map, form, row, ids, words);
    return unknown;
  }
  for (int32_t at = try_first_slots(map, form, strip.count, ids, others); at > 0; at--)
    unknown += find(map, form, others[at - 1], ids, words);
  return unknown;
}

LAM_VECTORISED static lam_status recognise_part(void *state, int64_t part, lam_error *error) {
  (void)error;
  recognition *work = state;
  const lam_recognise_job *job = work->job;
  uint64_t words[STRIP_WORDS];
  lam_map_step map = job->map;
  int32_t size = (int32_t)lam_min(STRIP_WORDS / map.word_count, STRIP_ROWS);
  int64_t end = lam_min((part + 1) * work->part_tiles, job->keys.window.tiles), unknown = 0;
  map.words = words;
  for (int64_t index = part * work->part_tiles; index < end; index++) {
    lam_window_tile tile = lam_tile_of_window(&job->keys.window, index);
    for (int32_t done = 0; done < tile.count; done += size) {
      lam_window_tile strip = lam_strip_of(tile, done, size);
      lam_pack_strip(&job->keys, strip, words, lam_alone(), 1);
      unknown += map.word_count == 1   ? look_up(job, &map, LAM_KEY_WORD, strip)
                 : map.word_count == 2 ? look_up(job, &map, LAM_KEY_PAIR, strip)
                 : map.word_count == 3 ? look_up(job, &map, 3, strip)
                 : map.word_count == 4 ? look_up(job, &map, 4, strip)
                                       : look_up(job, &map, LAM_KEY_WORDS, strip);
    }
  }
  __atomic_fetch_add(&work->unknown, unknown, __ATOMIC_RELAXED);
  return LAM_OK;
}

int64_t lam_cpu_recognise(lam_ops *ops, const lam_recognise_job *job) {
  int64_t tiles = job->keys.window.tiles;
  int64_t even = lam_divide_up(tiles, (int64_t)ops->context->threads * PARTS_PER_THREAD);
  recognition work = {job, lam_max(even, LEAST_PART_TILES), 0};
  lam_parallel_for(ops->context, lam_divide_up(tiles, work.part_tiles), recognise_part, &work,
                   NULL);
  return work.unknown;
}
