/* Making Arrow columns, from spans, numbers and rows of a batch, and handing them to a sink. */
#ifndef LAM_STAGES_COLUMNS_H
#define LAM_STAGES_COLUMNS_H

#include "stages/pass.h"

/* How values that were spans are written: dictionaries and views become plain. */
typedef struct lam_flat_type {
  lam_arrow_type arrow;
  char format[2 * LAM_FORMAT_BYTES];
  uint8_t layout;
  uint8_t domain;
  int32_t width; /* 0 for strings */
} lam_flat_type;

lam_flat_type lam_flat_type_of(const lam_field *field);
lam_flat_type lam_flat_type_for(lam_arrow_type fixed_width);

/* As in lam_view and lam_cells. */
static inline int32_t lam_cell_width(const lam_flat_type *type) {
  return type->layout < LAM_LAYOUT_FIXED ? 1 : type->width;
}

lam_view lam_view_of_array(const lam_flat_type *type, const lam_array *array);
lam_view lam_view_of_values(const void *values, int32_t width, int domain);

/* Strings of any kind are alike, and so are bytes. A column of the null type is like any. */
bool lam_flat_types_agree(const lam_flat_type *one, const lam_flat_type *other);

/* Sets `*offsets` to the sums of the spans' sizes, with the total last, in temporary memory. */
lam_status lam_spans_measure(lam_stage *stage, const lam_span *spans, int64_t count,
                             int64_t **offsets, int64_t *total);

/* Halves `*count` until that many spans, if more than one, have at most `most_bytes`. */
lam_status lam_spans_fit(lam_stage *stage, const lam_span *spans, int64_t most_bytes,
                         int64_t *count);

/* The spans and their bytes, in temporary host memory. */
lam_status lam_spans_to_host(lam_stage *stage, const lam_span *spans, int64_t count,
                             const lam_span **host);

/* An array owns its parts, also after a failure. */
lam_status lam_array_from_spans(lam_stage *stage, const lam_flat_type *type, const lam_span *spans,
                                int64_t count, lam_array *array);
lam_status lam_array_of_words(lam_stage *stage, int64_t count, lam_array *array);

/* Steps fill the cells between these two. */
lam_status lam_cells_open(lam_stage *stage, const lam_flat_type *type, int64_t count,
                          bool may_be_null, lam_array *array, lam_cells *cells);
lam_status lam_cells_close(lam_stage *stage, const lam_flat_type *type, lam_cells cells,
                           lam_array *array);

/* Waits for the steps first. */
void lam_arrays_release(lam_stage *stage, lam_array *arrays, int64_t count);

/* A column of int64 from a field of each pair; `field.numbers` is set here. */
lam_status lam_array_from_pairs(lam_stage *stage, lam_field_step field, int64_t count,
                                lam_array *array);

/* take.c: rows of any array. The structs of its tree are temporary. With `is_plain`, dictionaries
 * and views become plain strings or values. */
lam_status lam_array_take(lam_stage *stage, const lam_field *field, const struct ArrowArray *from,
                          lam_rows rows, bool is_plain, lam_array *array);

enum { LAM_MOST_RESULT_COLUMNS = 4 };

typedef struct lam_result_column {
  const char *name, *format;
} lam_result_column;

lam_status lam_result_open_as(lam_stage *stage, const lam_batch_sink *sink,
                              const struct ArrowSchema *schema);
lam_status lam_result_open(lam_stage *stage, const lam_batch_sink *sink,
                           const lam_result_column *columns, int64_t count);

/* The same, with each column's ArrowSchema.metadata. */
lam_status lam_result_open_with(lam_stage *stage, const lam_batch_sink *sink,
                                const lam_result_column *columns, const char *const *metadata,
                                int64_t count);

/* Waits for the steps, and gives an array with holds of its own. */
lam_status lam_result_export(lam_stage *stage, const lam_array *array,
                             struct ArrowDeviceArray *arrow);

/* Writes the columns if `status`, that of making them, is good. It releases them in either case. */
lam_status lam_result_write(lam_stage *stage, const lam_batch_sink *sink, lam_array *columns,
                            int64_t count, lam_status status);

#endif
