/* What the two passes do with a row of JSON. */
#ifndef LAM_TEXT_READ_JSON_H
#define LAM_TEXT_READ_JSON_H

#include "text/read/chunk.h"

static inline bool lam_token_is_nested(const lam_token *token) {
  return token->kind >= LAM_TOKEN_ARRAY;
}

/* The token after a value and all that is inside it. */
static inline const lam_token *lam_token_end(const lam_token *token) {
  return token + 1 + (lam_token_is_nested(token) ? token->size : 0);
}

static inline lam_span lam_token_text(const lam_token *token) {
  return (lam_span){token->text, token->size};
}

/* Most keys are short, and a call would cost more than comparing them. */
static inline bool lam_same_key(const uint8_t *a, const uint8_t *b, size_t size) {
  const size_t word = sizeof(uint64_t), half = sizeof(uint32_t);
  if (size >= word && size <= 2 * word)
    return memcmp(a, b, word) == 0 && memcmp(a + size - word, b + size - word, word) == 0;
  if (size >= half && size < word)
    return memcmp(a, b, half) == 0 && memcmp(a + size - half, b + size - half, half) == 0;
  return memcmp(a, b, size) == 0;
}

/* Keys mostly come in the same order, so the member after the last one is tried first. */
static inline int64_t lam_find_key(const lam_survey *survey, const lam_token *key, int64_t next) {
  if (next < survey->member_count && survey->members[next]->name.size == key->size &&
      lam_same_key(survey->members[next]->name.data, key->text, key->size))
    return next;
  return lam_survey_find(survey, lam_token_text(key));
}

/* json_survey.c. A row that fails the check is left out of the survey. */
lam_status lam_json_check_row(lam_chunk *chunk, const lam_token *row);
lam_status lam_json_survey_row(lam_chunk *chunk, const lam_token *row);

/* json_build.c */
lam_status lam_json_build_row(lam_chunk *chunk, const lam_token *row);

#endif
