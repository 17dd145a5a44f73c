/* Thrift's compact protocol, read and written by tables of fields. */
#ifndef LAM_FORMAT_THRIFT_H
#define LAM_FORMAT_THRIFT_H

#include "core/memory.h"

LAM_BEGIN_C

typedef struct lam_thrift_struct lam_thrift_struct;

/* Structs, lists and maps nest at most this deep, so that recursion over them is bounded. */
enum { LAM_THRIFT_MAX_NESTING = 32 };

/* What a field is in C. */
enum lam_thrift_kind {
  LAM_THRIFT_SKIPPED,
  LAM_THRIFT_BOOL,
  LAM_THRIFT_I8,
  LAM_THRIFT_I32,
  LAM_THRIFT_I64,
  LAM_THRIFT_BINARY,  /* lam_span */
  LAM_THRIFT_STRUCT,  /* starts with its own `present` */
  LAM_THRIFT_ENCODED, /* a struct left as the lam_span of its bytes */
  LAM_THRIFT_MARKER,  /* a struct of which only the presence is kept; written empty */
  LAM_THRIFT_LIST     /* a pointer to the items, then an int64_t count */
};

typedef struct lam_thrift_field {
  const char *name;
  const lam_thrift_struct *type; /* of a struct, or of a list's structs */
  uint16_t offset;
  uint8_t kind;      /* enum lam_thrift_kind */
  uint8_t item_kind; /* of a list */
} lam_thrift_field;

struct lam_thrift_struct {
  const char *name;
  const lam_thrift_field *fields; /* indexed by field id, which is below 32 */
  int32_t field_limit;            /* the highest id, plus one */
  int32_t size;
  uint32_t required;      /* bit N: field N is always written */
  uint32_t often_omitted; /* required fields that a reader does without */
};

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
