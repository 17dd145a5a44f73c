/* Finding the item that a position falls in, among items that each say where they start. */
#ifndef LAM_CORE_SEARCH_H
#define LAM_CORE_SEARCH_H

#include "core/base.h"

/* The last of `count` ascending starts that is at most `position`, or else 0. They lie `stride`
 * bytes apart. */
LAM_RULE int64_t lam_find_start(const int64_t *starts, int64_t stride, int64_t count,
                                int64_t position) {
  int64_t low = 0;
  for (int64_t high = count; high - low > 1;) {
    int64_t middle = low + (high - low) / 2;
    bool is_before =
        *(const int64_t *)(const void *)((const char *)starts + middle * stride) <= position;
    low = is_before ? middle : low;
    high = is_before ? high : middle;
  }
  return low;
}

/* The same for a field of an array of structs. */
#define LAM_FIND_START(items, count, field, position)                                              \
  lam_find_start(&(items)->field, (int64_t)sizeof *(items), (count), (position))

#endif
