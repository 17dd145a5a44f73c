/* An id map whose keys are the values of some flat columns. Null is a value like any other, all
 * NaNs are one, and so are both zeros. */
#ifndef LAM_STAGES_KEY_MAP_H
#define LAM_STAGES_KEY_MAP_H

#include "stages/id_map.h"
#include "stages/window.h"

typedef struct lam_key_map {
  lam_id_map ids, long_texts;
  lam_arena arena;
  lam_key_field *fields;
  bool *has_nulls; /* by field */
  int32_t field_count;
  int32_t value_bytes;
} lam_key_map;

/* `columns` are a window's, or LAM_GROUP_COLUMN, and `types` has those of all the window's. Close
 * the map also after a failure. */
lam_status lam_key_map_open(lam_stage *stage, const lam_flat_type *types, const int32_t *columns,
                            int32_t count, lam_key_map *map);
void lam_key_map_close(lam_key_map *map);

/* Forgets the keys. */
void lam_key_map_clear(lam_key_map *map);

/* For a map that outlives the stage that opened it. */
void lam_key_map_move(lam_key_map *map, lam_stage *stage);

/* The most memory that a key takes in the map, and that a row takes while it is added. */
int64_t lam_key_map_key_bytes(const lam_key_map *map);
int64_t lam_key_map_row_bytes(const lam_key_map *map);

/* About the memory that the map needs, long texts included. */
int64_t lam_key_map_bytes(const lam_key_map *map);
int64_t lam_text_map_bytes(const lam_id_map *texts);

/* `groups` is for LAM_GROUP_COLUMN. `most_ids` is as in lam_outlook. */
lam_status lam_key_map_add(lam_key_map *map, const lam_gathered *gathered, const uint32_t *groups,
                           int64_t most_ids, lam_added_keys *added);
lam_status lam_key_map_find(lam_key_map *map, const lam_gathered *gathered, int64_t *ids);

/* Puts one field of `count` keys into cells: those from `first` on, or else the picked ones. */
void lam_key_map_unpack(const lam_key_map *map, int32_t field, int64_t first, const uint32_t *picks,
                        int64_t count, lam_cells cells);

#endif
