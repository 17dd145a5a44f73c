/* A map that owns its keys, grows, and numbers them from 0 in order of first appearance.
 *
 * The keys of one map are either spans of any bytes, or all the same number of words. They are
 * equal if their bits are. key_map.h makes such keys from columns. */
#ifndef LAM_STAGES_ID_MAP_H
#define LAM_STAGES_ID_MAP_H

#include "stages/stage.h"

/* A map of words has 32-bit ids. It takes a batch while it has at most LAM_MOST_WORD_IDS. */
#define LAM_MOST_WORD_IDS ((int64_t)3 << 30)
enum { LAM_MOST_BATCH_WORDS = 1 << 28 };

/* Start it with lam_id_map_make or lam_id_map_of_words. */
typedef struct lam_id_map {
  lam_stage *stage;
  int32_t width, word_count;
  int64_t count;
  lam_vector slots;
  int64_t slot_count;
  lam_vector owned;
  lam_arena records;
  int64_t keys_seen;
  int64_t foreseen; /* the ids that there will likely be; or 0 */
  double new_share; /* of the keys of the last round */
} lam_id_map;

/* What became of a batch of keys, in temporary memory. */
typedef struct lam_added_keys {
  int64_t *ids;    /* of each span; LAM_NO_ID for a null */
  int64_t *firsts; /* for each new id, the key that brought it */
  int64_t first_id, new_count;
  uint32_t *word_ids; /* of each key of words */
} lam_added_keys;

/* What the caller knows of this batch and of later ones. It affects only speed. */
typedef struct lam_outlook {
  int64_t most_ids; /* that are worth making room for at once */
  bool is_last;
  uint32_t *known_ids; /* from lam_id_map_recognise, or NULL */
  int64_t unknown_count;
} lam_outlook;

/* `width` is the size of every key, or 0 if they differ. */
lam_id_map lam_id_map_make(lam_stage *stage, int32_t width);
lam_id_map lam_id_map_of_words(lam_stage *stage, int32_t word_count);
void lam_id_map_clear(lam_id_map *map);

/* At most LAM_MOST_BATCH_WORDS keys at a time. They are not needed after the next wait. */
lam_status lam_id_map_add(lam_id_map *map, const lam_span *keys, int64_t count,
                          lam_added_keys *added);
lam_status lam_id_map_add_words(lam_id_map *map, const uint64_t *words, int64_t count,
                                lam_outlook outlook, lam_added_keys *added);

/* Whether nearly all of the next keys are likely known, and the back end has a way to use that. */
bool lam_id_map_may_recognise(const lam_id_map *map);

/* In place of packing these keys. Only the unknown ones are packed, and are left to be added. */
lam_status lam_id_map_recognise(lam_id_map *map, const lam_key_step *keys, lam_outlook *outlook);

/* Fills `ids` for spans or words, whichever the map has, with LAM_NO_ID for an absent key. */
lam_status lam_id_map_find(lam_id_map *map, const void *keys, int64_t count, int64_t *ids);

/* Makes room for `count` items in an array by id, and if it must grow, for the ids to come. */
lam_status lam_id_map_reserve(const lam_id_map *map, lam_vector *vector, int64_t item_bytes,
                              int64_t kept, int64_t count);

/* Adds words of zero to every key. */
lam_status lam_id_map_widen(lam_id_map *map, int32_t word_count);

/* Frees the table, until keys are next added or looked for. */
void lam_id_map_freeze(lam_id_map *map);

/* The spans of ids [first, first + count), in temporary memory. They point into the map. */
lam_status lam_id_map_keys(lam_id_map *map, int64_t first, int64_t count, lam_span **keys);

#endif
