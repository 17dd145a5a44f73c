/* Reading a range of a source in full. */
#ifndef LAM_CORE_SOURCE_H
#define LAM_CORE_SOURCE_H

#include "core/base.h"
#include <lamella/io.h>

LAM_BEGIN_C

typedef struct lam_range {
  int64_t offset;
  int64_t size;
} lam_range;

static inline bool lam_source_has(const lam_source *source, lam_range range) {
  return range.offset >= 0 && range.size >= 0 && range.size <= source->size - range.offset;
}

/* Whether each request to it has a price, so that they should be few. */
static inline bool lam_source_is_costly(const lam_source *source) {
  return !source->memory && source->gap_bytes >= 0;
}

/* Fails if the range is not inside the source, or the source ends early. */
lam_status lam_source_read(const lam_source *source, lam_range range, void *bytes,
                           lam_error *error);

static inline const char *lam_source_name(const lam_source *source) {
  return source->name ? source->name : "input";
}

LAM_END_C

#endif
