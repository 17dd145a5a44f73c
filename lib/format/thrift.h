/* Thrift's compact protocol, read and written by tables of fields. */
#ifndef LAM_FORMAT_THRIFT_H
#define LAM_FORMAT_THRIFT_H

#include "core/memory.h"

LAM_BEGIN_C

typedef struct lam_thrift_struct lam_thrift_struct;

/* Zeroes `value` and fills it from the start of `bytes`. Spans point into `bytes`; lists come
 * from `arena`, which may be NULL for a type without lists. `*used` becomes the encoded size or,
 * on failure, -1 if more bytes might have helped and otherwise 0. */
lam_status lam_thrift_read(const lam_thrift_struct *type, lam_span bytes, lam_arena *arena,
                           void *value, int64_t *used, lam_error *error);

/* Appends the encoded value. */
lam_status lam_thrift_write(const lam_thrift_struct *type, const void *value, lam_bytes *bytes,
                            lam_error *error);

LAM_END_C

#endif
