/* Lists of key-value metadata, and the keys that mean something to Lamella. */
#ifndef LAM_FORMAT_KEY_VALUES_H
#define LAM_FORMAT_KEY_VALUES_H

#include "format/metadata.h"

#include <string.h>

#define LAM_KEY_ARROW_SCHEMA "ARROW:schema"
#define LAM_KEY_EXTENSION_NAME "ARROW:extension:name"
#define LAM_KEY_EXTENSION_METADATA "ARROW:extension:metadata"
#define LAM_KEY_FIELD_ID "PARQUET:field_id"
#define LAM_KEY_ANNOTATION "lamella:annotation"

#define LAM_EXTENSION_JSON "arrow.json"
#define LAM_EXTENSION_UUID "arrow.uuid"
#define LAM_EXTENSION_VARIANT "arrow.parquet.variant"

LAM_BEGIN_C

static inline lam_span lam_span_of(const char *text) {
  lam_span span = {(const uint8_t *)text, (int64_t)strlen(text)};
  return span;
}

static inline bool lam_spans_equal(lam_span a, lam_span b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, (size_t)a.size) == 0);
}

static inline bool lam_span_is(lam_span span, const char *text) {
  return lam_spans_equal(span, lam_span_of(text));
}

/* The value of the first pair with this key, or NULL. */
const lam_span *lam_key_values_find(const lam_key_values *pairs, const char *key);

static inline bool lam_has_extension(const lam_key_values *pairs, const char *name) {
  const lam_span *found = lam_key_values_find(pairs, LAM_KEY_EXTENSION_NAME);
  return found && lam_span_is(*found, name);
}

/* These leave the items that `pairs` had as they are, since lists share them. */
lam_status lam_key_values_set(lam_key_values *pairs, const char *key, lam_span value,
                              lam_arena *arena, lam_error *error);
lam_status lam_key_values_remove(lam_key_values *pairs, const char *key, lam_arena *arena,
                                 lam_error *error);

/* Appends the pairs of `others` whose keys `pairs` lacks. */
lam_status lam_key_values_merge(lam_key_values *pairs, const lam_key_values *others,
                                lam_arena *arena, lam_error *error);

/* Copies the pairs out of ArrowSchema.metadata, which may be NULL. */
lam_status lam_key_values_import(const char *packed, lam_key_values *pairs, lam_arena *arena,
                                 lam_error *error);

/* The size of the pairs as ArrowSchema.metadata, and the writing of it. */
int64_t lam_key_values_packed_size(const lam_key_values *pairs);
void lam_key_values_pack(const lam_key_values *pairs, char *packed);

LAM_END_C

#endif
