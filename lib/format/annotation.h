/* A schema element's annotation: its logical type, the older converted type, and a text form that
 * carries through Arrow's field metadata what Arrow has no type for. */
#ifndef LAM_FORMAT_ANNOTATION_H
#define LAM_FORMAT_ANNOTATION_H

#include "format/metadata.h"

LAM_BEGIN_C

enum { LAM_UUID_BYTES = 16, LAM_INTERVAL_BYTES = 12, LAM_INT96_BYTES = 12, LAM_FLOAT16_BYTES = 2 };

/* The element's annotation, from whichever form it has. One that is unknown, or that its physical
 * type cannot bear, counts as none. */
enum lam_logical lam_annotation_read(const lam_schema_element *element, lam_logical_type *logical);

/* Sets both forms on the element. */
void lam_annotation_write(const lam_logical_type *logical, lam_schema_element *element);

/* The text for an annotation that Arrow's type does not imply, else an empty span:
 * ENUM, BSON, INTERVAL, FILE, TIME;utc, VARIANT[;version=N], GEOMETRY[;crs=TEXT] or
 * GEOGRAPHY[;algorithm=N][;crs=TEXT]. */
lam_status lam_annotation_to_text(const lam_logical_type *logical, lam_arena *arena, lam_span *text,
                                  lam_error *error);

/* Annotates the element as the text says, unless it is not such a text or does not suit the
 * element. The text ends with a NUL, and the element points into it. */
void lam_annotation_from_text(lam_span text, lam_schema_element *element);

LAM_END_C

#endif
