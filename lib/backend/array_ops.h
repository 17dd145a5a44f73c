/* Operations on whole arrays of any nesting, written once over the back ends' steps.
 *
 * Arrays are as decoding leaves them: without an offset, and with plain offsets for every kind of
 * string and list. */
#ifndef LAM_BACKEND_ARRAY_OPS_H
#define LAM_BACKEND_ARRAY_OPS_H

#include "backend.h"

LAM_BEGIN_C

/* `backend` is the context's, or the CPU's for arrays in host memory. */
lam_status lam_ops_begin(lam_context *context, const lam_backend *backend, lam_ops *ops,
                         lam_error *error);

/* Waits for the steps, frees their scratch memory, and returns the first failure. */
lam_status lam_ops_end(lam_ops *ops, lam_status status, lam_error *error);

/* Replaces a part by a new one. The old memory stays until the steps end, as they may read it. */
lam_status lam_ops_create(lam_ops *ops, int64_t size, lam_part *part, lam_error *error);

static inline void lam_ops_map(lam_ops *ops, lam_op op) {
  ops->backend->map(ops, &op);
}

uint8_t lam_decoded_layout(const lam_field *field);
lam_node lam_array_node(const lam_field *field, const lam_array *array);

/* Rows of an array, in back-end memory; -1 stands for a null. */
typedef struct lam_rows {
  const int64_t *positions;
  int64_t count;
  bool has_nulls;
} lam_rows;

/* The rows whose truth is 1. */
lam_status lam_ops_select(lam_ops *ops, const uint8_t *truths, int64_t count, lam_rows *rows,
                          lam_error *error);

/* Replaces an array by some of its rows. */
lam_status lam_ops_take(lam_ops *ops, const lam_field *field, lam_array *array, lam_rows rows,
                        lam_error *error);

/* Makes offsets from `count` sizes, which have room for one more and become the offsets too. */
lam_status lam_ops_offsets(lam_ops *ops, int layout, int64_t *sizes, int64_t count,
                           lam_part *offsets, int64_t *total, lam_error *error);

/* Whether copying items of this total size is best shared between threads. */
static inline bool lam_is_bulky(int64_t total, int64_t count) {
  return total > count * LAM_TRUTH_GROUP;
}

LAM_END_C

#endif
