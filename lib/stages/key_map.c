/* Lays out the keys of rules/stages/keys.h, and packs windows into them. */
#include "stages/key_map.h"

enum {
  WIDEST_FIELD = LAM_SCALAR_WORDS * LAM_WORD,
  MOST_SIDE_BY_SIDE = 8,
  SLOT_BYTES_PER_KEY = 28,
  MAP_BYTES_PER_ROW = 24,
  LONG_TEXT_BYTES_PER_ROW = 48
};

static lam_key_field field_for(const lam_flat_type *types, int32_t column) {
  int32_t size =
      column == LAM_GROUP_COLUMN ? (int32_t)sizeof(uint32_t) : lam_cell_width(&types[column]);
  bool is_text = size == 0 || size > WIDEST_FIELD || (size & (size - 1)) != 0;
  return (lam_key_field){column, .size = is_text ? LAM_TEXT_FIELD_BYTES : size, .is_text = is_text};
}

static int32_t words_for(int32_t bytes) {
  return (int32_t)lam_max(lam_divide_up(bytes, LAM_WORD), 1);
}

lam_status lam_key_map_open(lam_stage *stage, const lam_flat_type *types, const int32_t *columns,
                            int32_t count, lam_key_map *map) {
  *map = (lam_key_map){.arena.pool = stage->context->host, .field_count = count};
  LAM_TRY(LAM_NEW(&map->arena, map->fields, count, stage->error));
  LAM_TRY(LAM_NEW(&map->arena, map->has_nulls, count, stage->error));
  for (int32_t index = 0; index < count; index++)
    map->fields[index] = field_for(types, columns[index]);
  for (int32_t size = WIDEST_FIELD; size > 0; size /= 2) {
    for (lam_key_field *field = map->fields; field < map->fields + count; field++) {
      field->offset = field->size == size ? map->value_bytes : field->offset;
      map->value_bytes += field->size == size ? size : 0;
    }
  }
  for (int32_t index = 0; index < count; index++)
    map->fields[index].null_offset = map->value_bytes + index;
  map->ids = lam_id_map_of_words(stage, words_for(map->value_bytes));
  map->long_texts = lam_id_map_make(stage, 0);
  return LAM_OK;
}

void lam_key_map_clear(lam_key_map *map) {
  lam_id_map_clear(&map->ids);
  lam_id_map_clear(&map->long_texts);
}

void lam_key_map_close(lam_key_map *map) {
  lam_key_map_clear(map);
  lam_arena_clear(&map->arena);
  *map = (lam_key_map){0};
}

void lam_key_map_move(lam_key_map *map, lam_stage *stage) {
  map->ids.stage = map->long_texts.stage = stage;
}

int64_t lam_key_map_key_bytes(const lam_key_map *map) {
  return SLOT_BYTES_PER_KEY + (int64_t)map->ids.word_count * LAM_WORD;
}

int64_t lam_key_map_row_bytes(const lam_key_map *map) {
  int64_t bytes = MAP_BYTES_PER_ROW + (int64_t)map->ids.word_count * LAM_WORD;
  for (int32_t index = 0; index < map->field_count; index++)
    bytes += map->fields[index].is_text ? LONG_TEXT_BYTES_PER_ROW : 0;
  return bytes;
}

int64_t lam_text_map_bytes(const lam_id_map *texts) {
  return texts->count * (SLOT_BYTES_PER_KEY + LAM_WORD) + texts->records.total_bytes;
}

int64_t lam_key_map_bytes(const lam_key_map *map) {
  return map->ids.count * lam_key_map_key_bytes(map) + lam_text_map_bytes(&map->long_texts);
}

static lam_status make_room_for_nulls(lam_key_map *map, const lam_gathered *gathered) {
  int32_t words = map->ids.word_count;
  for (int32_t index = 0; index < map->field_count; index++) {
    const lam_key_field *field = &map->fields[index];
    if (field->column == LAM_GROUP_COLUMN || !lam_gathered_has_nulls(gathered, field->column))
      continue;
    map->has_nulls[index] = true;
    if (!field->is_text)
      words = (int32_t)lam_max(words, words_for(field->null_offset + 1));
  }
  return words > map->ids.word_count ? lam_id_map_widen(&map->ids, words) : LAM_OK;
}

static lam_status name_long_texts(lam_key_map *map, const lam_gathered *gathered, lam_key_step step,
                                  bool adds) {
  lam_stage *stage = map->ids.stage;
  int64_t rows = gathered->window.rows;
  lam_span *spans = NULL;
  lam_added_keys added = {0};
  LAM_TRY(lam_gathered_spans(stage, gathered, step.field.column, LAM_TEXT_FIELD_BYTES, &spans));
  if (!adds)
    LAM_TRY(LAM_TEMPORARY(stage, added.ids, rows));
  LAM_TRY(adds ? lam_id_map_add(&map->long_texts, spans, rows, &added)
               : lam_id_map_find(&map->long_texts, spans, rows, added.ids));
  step.text_ids = added.ids;
  lam_run_name_long_texts(stage, rows, &step);
  return LAM_OK;
}

/* A lone column of words is its own keys. */
static const uint64_t *own_words(const lam_key_map *map, const lam_gathered *gathered) {
  if (map->field_count != 1 || map->value_bytes != LAM_WORD || map->ids.word_count != 1 ||
      gathered->window.segment_count != 1)
    return NULL;
  const lam_view *view = &gathered->views[map->fields->column];
  if (!lam_view_is_dense(view) || view->domain == LAM_DOMAIN_FLOAT ||
      (uintptr_t)view->node.values % LAM_WORD != 0)
    return NULL;
  return (const uint64_t *)view->node.values + view->node.offset;
}

/* Fields of one size that leave no gap to be zeroed. */
static int32_t fields_side_by_side(const lam_key_map *map) {
  bool are_alike =
      map->field_count <= MOST_SIDE_BY_SIDE && map->value_bytes == map->ids.word_count * LAM_WORD;
  for (int32_t index = 0; index < map->field_count; index++)
    are_alike &= map->fields[index].size == map->fields->size;
  return are_alike ? 1 << lam_bit_width((uint64_t)map->field_count - 1) : 1;
}

/* `outlook` is NULL for keys that are only to be found. */
static lam_status pack(lam_key_map *map, const lam_gathered *gathered, const uint32_t *groups,
                       lam_outlook *outlook, const uint64_t **words) {
  lam_stage *stage = map->ids.stage;
  LAM_TRY(make_room_for_nulls(map, gathered));
  /* A long text is not known until it has been given its id. */
  bool recognises = outlook && map->long_texts.count == 0 && lam_id_map_may_recognise(&map->ids);
  if (!recognises && (*words = own_words(map, gathered)))
    return LAM_OK;
  lam_key_step step = {gathered->window,
                       .field_count = map->field_count,
                       .word_count = map->ids.word_count,
                       .filled_words = map->value_bytes / LAM_WORD,
                       .side_by_side = fields_side_by_side(map),
                       .groups = groups};
  LAM_TRY(LAM_PUT_TABLE(stage, step.fields, map->fields, map->field_count));
  LAM_TRY(LAM_TEMPORARY(stage, step.words, step.window.rows * step.word_count));
  LAM_TRY(LAM_ZEROED(stage, step.has_long_texts, map->field_count));
  if (recognises)
    LAM_TRY(lam_id_map_recognise(&map->ids, &step, outlook));
  else
    lam_team_pack_keys(stage, step.window.tiles, true, &step);
  *words = step.words;
  const uint64_t *has_long_texts = NULL;
  for (int32_t index = 0; index < map->field_count; index++) {
    step.field = map->fields[index];
    if (step.field.is_text && !has_long_texts)
      LAM_TRY(LAM_TO_HOST(stage, has_long_texts, step.has_long_texts, map->field_count));
    if (step.field.is_text && has_long_texts[index])
      LAM_TRY(name_long_texts(map, gathered, step, outlook));
  }
  return LAM_OK;
}

lam_status lam_key_map_add(lam_key_map *map, const lam_gathered *gathered, const uint32_t *groups,
                           int64_t most_ids, lam_added_keys *added) {
  const uint64_t *words = NULL;
  lam_outlook outlook = {most_ids, .is_last = gathered->is_last};
  LAM_TRY(pack(map, gathered, groups, &outlook, &words));
  return lam_id_map_add_words(&map->ids, words, gathered->window.rows, outlook, added);
}

lam_status lam_key_map_find(lam_key_map *map, const lam_gathered *gathered, int64_t *ids) {
  const uint64_t *words = NULL;
  LAM_TRY(pack(map, gathered, NULL, NULL, &words));
  return lam_id_map_find(&map->ids, words, gathered->window.rows, ids);
}

void lam_key_map_unpack(const lam_key_map *map, int32_t field, int64_t first, const uint32_t *picks,
                        int64_t count, lam_cells cells) {
  lam_run_unpack_field(
      map->ids.stage, count,
      &(lam_key_step){.word_count = map->ids.word_count,
                      .words = (uint64_t *)map->ids.owned.data + first * map->ids.word_count,
                      .field = map->fields[field],
                      .texts = map->long_texts.owned.data,
                      .picks = picks,
                      .cells = cells});
}
