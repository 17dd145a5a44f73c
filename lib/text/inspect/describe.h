/* The three forms of a file's description, and the words that they share. */
#ifndef LAM_TEXT_INSPECT_DESCRIBE_H
#define LAM_TEXT_INSPECT_DESCRIBE_H

#include "text/inspect.h"
#include "text/inspect/file.h"

lam_status lam_describe_as_text(lam_inspected *file, lam_inspect_options options, lam_output *out,
                                lam_error *error);
lam_status lam_describe_as_json(lam_inspected *file, bool with_pages, lam_output *out,
                                lam_error *error);

/* Needs only the footer's bytes, unless pages are wanted. */
lam_status lam_describe_raw(lam_inspected *file, bool with_pages, lam_output *out,
                            lam_error *error);

enum { LAM_TYPE_TEXT_BYTES = 128 };

void lam_arrow_type_text(const lam_field *field, char text[LAM_TYPE_TEXT_BYTES]);

/* The annotation's name, or NULL. */
const char *lam_annotation_name(const lam_field *field);

/* Parses a chunk for its description: one that is encrypted or in another file is no failure. */
lam_status lam_chunk_as_stored(const lam_inspected *file, int64_t row_group, const lam_field *leaf,
                               lam_arena *arena, lam_column_chunk *chunk, lam_error *error);

static inline bool lam_chunk_has_pages(const lam_column_chunk *chunk) {
  return LAM_HAS(chunk, LAM_CHUNK_META_DATA) && !LAM_HAS(chunk, LAM_CHUNK_CRYPTO_METADATA) &&
         chunk->file_path.size == 0;
}

/* A statistic's value, as JSON. */
void lam_put_bound(lam_output *out, const lam_field *leaf, lam_span bound);

#endif
