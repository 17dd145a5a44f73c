/* Text that a spreadsheet would run. In CSV it is quoted and gets a ' in front, and reading takes
 * that off again. So that this loses nothing, text that looks guarded already gets another. */
#ifndef LAM_TEXT_FORMULAS_H
#define LAM_TEXT_FORMULAS_H

#include "core/base.h"

/* After a sign, only a call or a link to another program does harm. Sparing the rest leaves
 * "-5", "+44 20" and "@name" as they are. */
static inline bool lam_needs_guard(lam_span text) {
  const uint8_t *at = text.data, *end = at + text.size;
  while (at < end && *at == '\'')
    at++;
  while (at < end && *at <= ' ')
    at++;
  if (at == end || (*at != '+' && *at != '-' && *at != '@'))
    return at < end && *at == '=';
  return memchr(at, '(', (size_t)(end - at)) || memchr(at, '|', (size_t)(end - at));
}

static inline bool lam_is_guarded(lam_span text) {
  return text.size > 0 && text.data[0] == '\'' && lam_needs_guard(text);
}

#endif
