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

/* json_survey.c. A row that fails the check is left out of the survey. */
lam_status lam_json_check_row(lam_chunk *chunk, const lam_token *row);
lam_status lam_json_survey_row(lam_chunk *chunk, const lam_token *row);

/* json_build.c */
lam_status lam_json_build_row(lam_chunk *chunk, const lam_token *row);

#endif
