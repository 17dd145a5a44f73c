/* A map that owns its keys, grows, and numbers them from 0 in order of first appearance.
 *
 * A key is any bytes, and keys are equal if those are. Several columns make one key by joining
 * their bytes. */
#ifndef LAM_STAGES_ID_MAP_H
#define LAM_STAGES_ID_MAP_H

#include "stages/stage.h"

/* Start it with lam_id_map_make. */
typedef struct lam_id_map {
  lam_stage *stage;
  int32_t width;
  int64_t count;
  lam_vector slots;
  int64_t slot_count;
  lam_vector owned;
  lam_arena records;
} lam_id_map;

/* What became of a batch of keys, in temporary memory. */
typedef struct lam_added_keys {
  int64_t *ids;    /* of each key; LAM_NO_ID for a null */
  int64_t *firsts; /* for each new id, the key that brought it */
  int64_t first_id, new_count;
} lam_added_keys;

/* `width` is the size of every key, or 0 if they differ. */
lam_id_map lam_id_map_make(lam_stage *stage, int32_t width);
void lam_id_map_clear(lam_id_map *map);

/* At most LAM_MOST_BATCH_KEYS at a time. They are not needed after the next wait. */
lam_status lam_id_map_add(lam_id_map *map, const lam_span *keys, int64_t count,
                          lam_added_keys *added);

/* Frees the table. Keys can then only be listed. */
void lam_id_map_freeze(lam_id_map *map);

/* The keys of ids [first, first + count), in temporary memory. They point into the map. */
lam_status lam_id_map_keys(lam_id_map *map, int64_t first, int64_t count, lam_span **keys);

#endif
