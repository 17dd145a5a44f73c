/* Edits lists of key-value metadata, and converts them to and from Arrow's packed form. */
#include "format/key_values.h"

#include <stdlib.h>

const lam_span *lam_key_values_find(const lam_key_values *pairs, const char *key) {
  for (int64_t index = 0; index < pairs->count; index++)
    if (lam_span_is(pairs->items[index].key, key))
      return &pairs->items[index].value;
  return NULL;
}

/* Replaces the pairs that have the key by `replacement`, or by nothing if it is NULL. */
static lam_status replace(lam_key_values *pairs, const char *key, const lam_key_value *replacement,
                          lam_arena *arena, lam_error *error) {
  lam_key_values edited = {0};
  LAM_TRY(LAM_NEW(arena, edited.items, pairs->count + 1, error));
  for (int64_t index = 0; index < pairs->count; index++) {
    if (!lam_span_is(pairs->items[index].key, key)) {
      edited.items[edited.count++] = pairs->items[index];
    } else if (replacement) {
      edited.items[edited.count++] = *replacement;
      replacement = NULL;
    }
  }
  if (replacement)
    edited.items[edited.count++] = *replacement;
  *pairs = edited;
  return LAM_OK;
}

lam_status lam_key_values_set(lam_key_values *pairs, const char *key, lam_span value,
                              lam_arena *arena, lam_error *error) {
  lam_key_value pair = {LAM_BIT(LAM_KEY_VALUE_VALUE), lam_span_of(key), value};
  return replace(pairs, key, &pair, arena, error);
}

lam_status lam_key_values_remove(lam_key_values *pairs, const char *key, lam_arena *arena,
                                 lam_error *error) {
  return lam_key_values_find(pairs, key) ? replace(pairs, key, NULL, arena, error) : LAM_OK;
}

static int compare_keys(const void *left, const void *right) {
  const lam_span *a = left;
  const lam_span *b = right;
  if (a->size != b->size)
    return a->size < b->size ? -1 : 1;
  return a->size ? memcmp(a->data, b->data, (size_t)a->size) : 0;
}

lam_status lam_key_values_merge(lam_key_values *pairs, const lam_key_values *others,
                                lam_arena *arena, lam_error *error) {
  if (others->count == 0)
    return LAM_OK;
  lam_key_values merged = {0};
  lam_span *keys;
  LAM_TRY(LAM_NEW(arena, merged.items, pairs->count + others->count, error));
  LAM_TRY(LAM_NEW(arena, keys, pairs->count + 1, error));
  for (; merged.count < pairs->count; merged.count++) {
    merged.items[merged.count] = pairs->items[merged.count];
    keys[merged.count] = pairs->items[merged.count].key;
  }
  qsort(keys, (size_t)pairs->count, sizeof *keys, compare_keys);
  for (int64_t index = 0; index < others->count; index++)
    if (!bsearch(&others->items[index].key, keys, (size_t)pairs->count, sizeof *keys, compare_keys))
      merged.items[merged.count++] = others->items[index];
  *pairs = merged;
  return LAM_OK;
}

static lam_status unpack_count(const char **packed, int64_t *count, lam_error *error) {
  int32_t value;
  memcpy(&value, *packed, sizeof value);
  *packed += sizeof value;
  *count = value;
  if (value < 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the Arrow metadata has a negative length");
  return LAM_OK;
}

static lam_status unpack_span(const char **packed, lam_span *span, lam_arena *arena,
                              lam_error *error) {
  LAM_TRY(unpack_count(packed, &span->size, error));
  const char *copy;
  LAM_TRY(
      lam_arena_copy_text(arena, (lam_span){(const uint8_t *)*packed, span->size}, &copy, error));
  span->data = (const uint8_t *)copy;
  *packed += span->size;
  return LAM_OK;
}

lam_status lam_key_values_import(const char *packed, lam_key_values *pairs, lam_arena *arena,
                                 lam_error *error) {
  *pairs = (lam_key_values){0};
  if (!packed)
    return LAM_OK;
  LAM_TRY(unpack_count(&packed, &pairs->count, error));
  LAM_TRY(LAM_NEW(arena, pairs->items, pairs->count, error));
  for (int64_t index = 0; index < pairs->count; index++) {
    lam_key_value *pair = &pairs->items[index];
    pair->present = LAM_BIT(LAM_KEY_VALUE_VALUE);
    LAM_TRY(unpack_span(&packed, &pair->key, arena, error));
    LAM_TRY(unpack_span(&packed, &pair->value, arena, error));
  }
  return LAM_OK;
}

int64_t lam_key_values_packed_size(const lam_key_values *pairs) {
  int64_t size = (1 + 2 * pairs->count) * (int64_t)sizeof(int32_t);
  for (int64_t index = 0; index < pairs->count; index++)
    size += pairs->items[index].key.size + pairs->items[index].value.size;
  return size;
}

static char *pack_count(char *packed, int64_t count) {
  int32_t value = (int32_t)count;
  memcpy(packed, &value, sizeof value);
  return packed + sizeof value;
}

static char *pack_span(char *packed, lam_span span) {
  packed = pack_count(packed, span.size);
  if (span.size > 0)
    memcpy(packed, span.data, (size_t)span.size);
  return packed + span.size;
}

void lam_key_values_pack(const lam_key_values *pairs, char *packed) {
  packed = pack_count(packed, pairs->count);
  for (int64_t index = 0; index < pairs->count; index++)
    packed = pack_span(pack_span(packed, pairs->items[index].key), pairs->items[index].value);
}
