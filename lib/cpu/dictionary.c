/* Numbering a chunk's values in order of first appearance, and its Bloom filter. */
#include "cpu/cpu.h"
#include "rules/bloom.h"

enum {
  FIRST_SLOT_BITS = 8,
  SPARSE_SLOT_BITS = 14, /* small tables stay sparse, so that a lookup rarely takes a second step */
  DIRECT_SLOTS = 1 << 18,
  SKETCH_BITS = 21,
  WORD_BITS = 64,
  RARE = 6,
  SPARE_BITS = 4,
  MOST_KNOWN_BITS = 16
};

/* `check` is a number's own bits, or a text's hash. */
typedef struct slot {
  uint64_t check;
  uint32_t number; /* from 1; 0 in an empty slot */
} slot;

typedef struct id_map {
  lam_pool *pool;
  const lam_value_type *type;
  lam_buffer *table;
  int slot_bits;
  uint8_t *keys;
  lam_values dictionary;
  int64_t limit;
  bool is_full;
  lam_error *error;
} id_map;

static inline uint64_t home_of(uint64_t check, int slot_bits) {
  return lam_mix(check) >> (64 - slot_bits);
}

static lam_status resize(id_map *map, int slot_bits) {
  lam_buffer *table = NULL;
  LAM_TRY(lam_buffer_create(map->pool, (int64_t)sizeof(slot) << slot_bits, &table, map->error));
  slot *slots = memset(table->data, 0, sizeof(slot) << slot_bits);
  const slot *old = map->table ? (void *)map->table->data : NULL;
  for (int64_t i = 0; old && i < (int64_t)1 << map->slot_bits; i++) {
    if (!old[i].number)
      continue;
    uint64_t at = home_of(old[i].check, slot_bits);
    while (slots[at].number)
      at = (at + 1) & lam_low_bits(slot_bits);
    slots[at] = old[i];
  }
  lam_buffer_release(map->table);
  map->table = table;
  map->slot_bits = slot_bits;
  return LAM_OK;
}

/* Adds a value in its dense form, unless that takes the dictionary past its limit. */
static inline bool add_key(id_map *map, const uint8_t *value, int width) {
  lam_values *keys = &map->dictionary;
  keys->text_bytes +=
      lam_is_byte_array(map->type) ? ((const lam_text *)(const void *)value)->size : 0;
  map->is_full = lam_plain_bytes(map->type, keys->count + 1, keys->text_bytes) > map->limit;
  if (!map->is_full)
    memcpy(map->keys + keys->count++ * width, value, (size_t)width);
  return !map->is_full;
}

static bool is_crowded(const id_map *map) {
  return map->dictionary.count << (map->slot_bits < SPARSE_SLOT_BITS ? 4 : 1) >> map->slot_bits;
}

/* `width` is 4 or 8 for numbers, and 0 for values that are compared as texts. */
LAM_SPECIALISED lam_status number_of(id_map *map, lam_values values, int width, uint32_t *indices) {
  const lam_value_type type = *map->type;
  int dense = width ? width : lam_dense_width(&type), bits = map->slot_bits;
  slot *slots = (void *)map->table->data;
  for (int64_t i = 0; i < values.count; i++) {
    lam_text text = width ? (lam_text){0} : lam_value_text(&type, values.data, i);
    uint64_t check = width ? lam_load(values.data + i * width, width) : lam_text_check(text);
    uint64_t at = home_of(check, bits);
    while (slots[at].number &&
           (slots[at].check != check ||
            (!width && text.size > LAM_HEAD_BYTES &&
             !lam_text_equal(text, lam_value_text(&type, map->keys, slots[at].number - 1)))))
      at = (at + 1) & lam_low_bits(bits);
    uint32_t number = slots[at].number;
    if (!number) {
      if (!add_key(map, values.data + i * dense, dense))
        return LAM_OK;
      number = (uint32_t)map->dictionary.count;
      slots[at] = (slot){check, number};
      if (is_crowded(map))
        LAM_TRY(resize(map, bits += 2));
      slots = (void *)map->table->data;
    }
    if (indices)
      indices[i] = number - 1;
  }
  return LAM_OK;
}

LAM_VECTORISED static lam_status number_hashed(id_map *map, lam_values values, uint32_t *indices) {
  if (map->type->physical_width == sizeof(uint32_t))
    return number_of(map, values, sizeof(uint32_t), indices);
  if (map->type->physical_width == sizeof(uint64_t))
    return number_of(map, values, sizeof(uint64_t), indices);
  return number_of(map, values, 0, indices);
}

/* The strings of an Arrow dictionary are a few addresses, so most are known without a look at their
 * bytes. */
static lam_status number_categories(id_map *map, lam_values values, uint32_t *indices) {
  struct known {
    const uint8_t *data;
    uint32_t size, number; /* from 1 */
  } *known = NULL;
  lam_arena arena = {.pool = map->pool};
  int bits =
      (int)lam_min(lam_bit_width((uint64_t)map->dictionary.count) + SPARE_BITS, MOST_KNOWN_BITS);
  lam_status status = LAM_NEW(&arena, known, (int64_t)1 << bits, map->error);
  const lam_text *texts = (const void *)values.data;
  for (int64_t i = 0; i < values.count && status == LAM_OK; i++) {
    struct known *place = &known[home_of((uintptr_t)texts[i].data, bits)];
    if (place->data != texts[i].data || place->size != texts[i].size || !place->number) {
      status = number_hashed(map, (lam_values){(const uint8_t *)&texts[i], 1, 0}, &indices[i]);
      if (status != LAM_OK || map->is_full)
        break;
      *place = (struct known){texts[i].data, texts[i].size, indices[i] + 1};
    }
    indices[i] = place->number - 1;
  }
  lam_arena_clear(&arena);
  return status;
}

/* Integers that lie close together index a table themselves. */
LAM_SPECIALISED lam_status number_directly(id_map *map, lam_values values, int width,
                                           uint32_t *indices, bool *done) {
  int64_t least = INT64_MAX, greatest = INT64_MIN, most = lam_min(DIRECT_SLOTS, 4 * values.count);
  for (int64_t first = 0; first < values.count; first += LAM_BLOCK) {
    for (int64_t i = first; i < lam_min(first + LAM_BLOCK, values.count); i++) {
      int64_t value = lam_offset_at(values.data, width == sizeof(uint64_t), i);
      least = lam_min(least, value);
      greatest = lam_max(greatest, value);
    }
    if ((uint64_t)greatest - (uint64_t)least >= (uint64_t)most)
      return LAM_OK;
  }
  *done = true;
  int64_t size = (greatest - least + 1) * (int64_t)sizeof(uint32_t);
  LAM_TRY(lam_buffer_create(map->pool, size, &map->table, map->error));
  uint32_t *numbers = memset(map->table->data, 0, (size_t)size);
  for (int64_t i = 0; i < values.count; i++) {
    uint32_t *number = &numbers[lam_offset_at(values.data, width == sizeof(uint64_t), i) - least];
    if (!*number) {
      if (!add_key(map, values.data + i * width, width))
        break;
      *number = (uint32_t)map->dictionary.count;
    }
    indices[i] = *number - 1;
  }
  return LAM_OK;
}

/* Values whose hashes differ are distinct, so a bit for each hash shows most columns of many values
 * to be over the limit at a fraction of the cost. It stops where new values become rare. */
LAM_SPECIALISED bool is_hopeless_of(const id_map *map, lam_values values, int width,
                                    uint64_t *bits) {
  const lam_value_type type = *map->type;
  int64_t count = 0, text_bytes = 0;
  for (int64_t first = 0; first + LAM_BLOCK <= values.count; first += LAM_BLOCK) {
    int64_t before = count;
    for (int64_t i = first; i < first + LAM_BLOCK; i++) {
      lam_text text = width ? (lam_text){0} : lam_value_text(&type, values.data, i);
      uint64_t bit = home_of(
          width ? lam_load(values.data + i * width, width) : lam_text_check(text), SKETCH_BITS);
      uint64_t *word = &bits[bit / WORD_BITS];
      int64_t is_new = (int64_t)(~*word >> bit % WORD_BITS & 1);
      *word |= (uint64_t)1 << bit % WORD_BITS;
      count += is_new;
      text_bytes += text.size & -is_new;
    }
    if (lam_plain_bytes(&type, count, text_bytes) > map->limit)
      return true;
    if (count - before < LAM_BLOCK / RARE)
      break;
  }
  return false;
}

LAM_VECTORISED static lam_status sketch(id_map *map, lam_values values) {
  lam_buffer *room = NULL;
  int width = map->type->physical_width;
  if (lam_plain_bytes(map->type, values.count, values.text_bytes) <= map->limit)
    return LAM_OK;
  LAM_TRY(lam_buffer_create(map->pool, lam_bitmap_bytes(1 << SKETCH_BITS), &room, map->error));
  uint64_t *bits = memset(room->data, 0, (size_t)lam_bitmap_bytes(1 << SKETCH_BITS));
  map->is_full = width == sizeof(uint32_t)   ? is_hopeless_of(map, values, sizeof(uint32_t), bits)
                 : width == sizeof(uint64_t) ? is_hopeless_of(map, values, sizeof(uint64_t), bits)
                                             : is_hopeless_of(map, values, 0, bits);
  lam_buffer_release(room);
  return LAM_OK;
}

LAM_VECTORISED static lam_status number_chunk(id_map *map, lam_chunk *chunk) {
  lam_values values = chunk->data.values;
  bool done = false;
  if (chunk->seeds.count == 0 && map->type->physical == LAM_INT32)
    LAM_TRY(number_directly(map, values, sizeof(uint32_t), chunk->indices, &done));
  if (chunk->seeds.count == 0 && map->type->physical == LAM_INT64)
    LAM_TRY(number_directly(map, values, sizeof(uint64_t), chunk->indices, &done));
  if (!done)
    LAM_TRY(sketch(map, values));
  if (done || map->is_full)
    return LAM_OK;
  LAM_TRY(resize(map, FIRST_SLOT_BITS));
  LAM_TRY(number_hashed(map, chunk->seeds, NULL));
  bool has_categories = map->type->index_width && lam_is_byte_array(map->type) &&
                        chunk->seeds.count > 0 && chunk->seeds.count < 1 << MOST_KNOWN_BITS;
  return map->is_full
             ? LAM_OK
             : (has_categories ? number_categories : number_hashed)(map, values, chunk->indices);
}

lam_status lam_cpu_build_dictionaries(lam_encode_job *job, lam_error *error) {
  for (lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
    const lam_value_type *type = &chunk->data.path.type;
    id_map map = {
        .pool = job->context->host, .type = type, .limit = chunk->dictionary_limit, .error = error};
    if (lam_chunk_most_keys(chunk) == 0)
      continue;
    LAM_TRY(lam_arena_take(job->scratch, lam_chunk_most_keys(chunk), lam_dense_width(type),
                           &map.keys, error));
    LAM_TRY(LAM_TAKE(job->scratch, chunk->indices, chunk->data.values.count, error));
    map.dictionary.data = map.keys;
    lam_status status = number_chunk(&map, chunk);
    lam_buffer_release(map.table);
    LAM_TRY(status);
    chunk->has_dictionary = !map.is_full;
    chunk->dictionary = map.dictionary;
  }
  return lam_context_check(job->context, error);
}

lam_status lam_cpu_fill_bloom_filters(lam_encode_job *job, lam_error *error) {
  for (const lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
    lam_values values = lam_chunk_distinct(chunk);
    for (int64_t i = 0; chunk->bloom && i < values.count; i++) {
      lam_text text = lam_value_text(&chunk->data.path.type, values.data, i);
      uint64_t hash = lam_xxh64(text.data, text.size);
      uint32_t *block =
          (uint32_t *)(void *)chunk->bloom + lam_bloom_block(hash, chunk->bloom_bytes);
      for (int word = 0; word < LAM_BLOOM_WORDS; word++)
        block[word] |= lam_bloom_bit(hash, word);
    }
  }
  return lam_context_check(job->context, error);
}
