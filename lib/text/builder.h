/* Builds host arrays value by value. */
#ifndef LAM_TEXT_BUILDER_H
#define LAM_TEXT_BUILDER_H

#include "core/array.h"
#include "text/cells.h"

/* The column has no dictionary and no views. A struct's or list's value is added to the children
 * first, and then ended. */
typedef struct lam_builder {
  const lam_column *column;
  int64_t length, null_count;
  lam_bytes validity; /* reaches only to the last null */
  lam_bytes values;   /* or offsets; a bool takes a byte until the end */
  lam_bytes bytes;
  struct lam_builder *children;
} lam_builder;

/* The tree's structs live in the arena, and its buffers in the arena's pool. Clear the builder also
 * after a failure. */
lam_status lam_builder_start(lam_builder *builder, const lam_column *column, lam_arena *arena,
                             lam_error *error);
void lam_builder_clear(lam_builder *builder);

/* Moves the values into an array, which the caller releases, also after a failure. */
lam_status lam_builder_finish(lam_builder *builder, lam_arena *arena, lam_array *array,
                              lam_error *error);
lam_status lam_builder_export(lam_builder *builder, lam_arena *arena, struct ArrowArray *array,
                              lam_error *error);

/* Makes room for the rest of `total`, taking it to be like the part that is `done`. */
lam_status lam_builder_expect(lam_builder *builder, int64_t done, int64_t total, lam_error *error);

int64_t lam_builder_bytes(const lam_builder *builder);

/* Makes the validity bits reach `length` values. Those that are new say that there is a value. */
lam_status lam_builder_extend_validity(lam_builder *builder, int64_t length, lam_error *error);

/* `count` is at least 1. */
lam_status lam_builder_add_nulls(lam_builder *builder, int64_t count, lam_error *error);

static inline lam_status lam_builder_add_null(lam_builder *builder, lam_error *error) {
  return lam_builder_add_nulls(builder, 1, error);
}

/* Adds nulls up to `length`, and at every depth to the members that are shorter than their struct.
 */
lam_status lam_builder_pad(lam_builder *builder, int64_t length, lam_error *error);

static inline lam_status lam_bytes_room(lam_bytes *bytes, int64_t extra, lam_error *error) {
  if (__builtin_expect(bytes->buffer && extra <= bytes->buffer->capacity - bytes->size, true))
    return LAM_OK;
  return lam_bytes_reserve(bytes, extra, error);
}

/* Of an item of `values`. */
static inline int32_t lam_builder_width(const lam_builder *builder) {
  uint8_t layout = builder->column->layout;
  if (layout == LAM_LAYOUT_FIXED)
    return builder->column->type.width;
  if (layout == LAM_LAYOUT_BYTES || layout == LAM_LAYOUT_LIST)
    return sizeof(int32_t);
  if (layout == LAM_LAYOUT_LARGE_BYTES || layout == LAM_LAYOUT_LARGE_LIST)
    return sizeof(int64_t);
  return layout == LAM_LAYOUT_BITS;
}

/* Adds a fixed-width value or a bool, which the caller then writes to `*slot`. */
static inline lam_status lam_builder_add_slot(lam_builder *builder, uint8_t **slot,
                                              lam_error *error) {
  int32_t width = lam_builder_width(builder);
  LAM_TRY(lam_bytes_room(&builder->values, width, error));
  *slot = builder->values.data + builder->values.size;
  builder->values.size += width;
  builder->length++;
  return LAM_OK;
}

/* Ends a string at `bytes.size`, or a list at its child's length. */
static inline lam_status lam_builder_end_at(lam_builder *builder, int64_t end, lam_error *error) {
  uint8_t *slot;
  if (end > INT32_MAX && lam_builder_width(builder) == sizeof(int32_t))
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "a column has over 2 GiB in one batch");
  LAM_TRY(lam_builder_add_slot(builder, &slot, error));
  memcpy(slot, &end, sizeof end); /* a narrow offset spills into the padding */
  return LAM_OK;
}

static inline lam_status lam_builder_add_bytes(lam_builder *builder, lam_span value,
                                               lam_error *error) {
  LAM_TRY(lam_bytes_room(&builder->bytes, value.size, error));
  memcpy(builder->bytes.data + builder->bytes.size, value.data, (size_t)value.size);
  builder->bytes.size += value.size;
  return lam_builder_end_at(builder, builder->bytes.size, error);
}

#endif
