/* Walks JSON text without building a tree: a value is the span of its text. Malformed text ends a
 * walk early, and is never read past its end. */
#ifndef LAM_FORMAT_JSON_SPANS_H
#define LAM_FORMAT_JSON_SPANS_H

#include "core/base.h"

typedef struct lam_json_walk {
  lam_span rest;
  bool is_object;
  bool is_complete; /* the closing bracket was reached */
  lam_span key;     /* with its quotes; empty in an array */
  lam_span value;
} lam_json_walk;

/* Starts a walk over an object or an array. Any other value has no members. */
lam_json_walk lam_json_members(lam_span value);

/* Moves to the next member. */
bool lam_json_next(lam_json_walk *walk);

/* The value of an object's member, or an empty span. */
lam_span lam_json_member(lam_span object, const char *key);

/* Whether a string value is `text`, which needs no escapes. */
bool lam_json_is(lam_span value, const char *text);

/* Writes a string value's UTF-8, which is shorter than the value. Returns its size, or -1. */
int64_t lam_json_unescape(lam_span value, uint8_t *text);

#endif
