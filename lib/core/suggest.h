/* "Did you mean": the known name that a mistyped one is nearest to. */
#ifndef LAM_CORE_SUGGEST_H
#define LAM_CORE_SUGGEST_H

#include "core/base.h"

#include <ctype.h>

/* Start it as {typed}, and offer it each known name. `best` stays NULL if none is near. */
typedef struct lam_suggestion {
  const char *typed, *best;
  int slips;
} lam_suggestion;

/* Whether at most `slips` letters are missing, extra, wrong or swapped, in any case. */
static inline bool lam_is_within(const char *a, const char *b, int slips) {
  for (; *a && tolower((uint8_t)*a) == tolower((uint8_t)*b); b++)
    a++;
  if (!*a || !*b || slips == 0)
    return strlen(a) + strlen(b) <= (size_t)slips;
  return lam_is_within(a + 1, b, slips - 1) || lam_is_within(a, b + 1, slips - 1) ||
         lam_is_within(a + 1, b + 1, slips - 1) ||
         (a[0] == b[1] && a[1] == b[0] && lam_is_within(a + 2, b + 2, slips - 1));
}

static inline void lam_suggest(lam_suggestion *suggestion, const char *known) {
  enum { MOST_SLIPS = 2, LETTERS_PER_SLIP = 3 };
  int64_t most = lam_min((int64_t)strlen(suggestion->typed) / LETTERS_PER_SLIP, MOST_SLIPS);
  for (int slips = 0; slips <= most && (!suggestion->best || slips < suggestion->slips); slips++)
    if (lam_is_within(suggestion->typed, known, slips))
      *suggestion = (lam_suggestion){suggestion->typed, known, slips};
}

#endif
