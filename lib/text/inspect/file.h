/* A file's metadata and page headers, read without decoding a value. */
#ifndef LAM_TEXT_INSPECT_FILE_H
#define LAM_TEXT_INSPECT_FILE_H

#include "core/context.h"
#include "core/source.h"
#include "format/annotation.h"
#include "format/key_values.h"
#include "format/schema.h"
#include "text/inspect.h"

#include <inttypes.h>

typedef struct lam_inspected {
  const lam_source *source;
  lam_arena arena;
  lam_span footer_bytes;
  lam_footer footer;
  lam_schema schema;
} lam_inspected;

/* Reads the footer's bytes. Clear the arena afterwards, also after a failure. */
lam_status lam_inspected_open(lam_context *context, const lam_source *source, lam_inspected *file,
                              lam_error *error);

/* Parses the footer and the schema. */
lam_status lam_inspected_parse(lam_inspected *file, const lam_reader_options *options,
                               lam_error *error);

lam_status lam_inspected_read(const lam_inspected *file, lam_range range, lam_arena *arena,
                              lam_span *bytes, lam_error *error);

/* Reads a structure without lists, of unknown size, into `value`. `bytes` becomes its encoding. */
lam_status lam_inspected_read_struct(const lam_inspected *file, const lam_thrift_struct *type,
                                     int64_t offset, lam_bytes *bytes, void *value,
                                     lam_error *error);

/* A walk over a chunk's pages. The header points into `bytes`, its encoding. */
typedef struct lam_page_walk {
  const lam_inspected *file;
  int64_t next_offset;
  int64_t entries_left;
  int64_t index; /* counted from the first page after the dictionary, which has -1 */
  int64_t offset;
  lam_page_header header;
  lam_bytes bytes;
  lam_status status;
} lam_page_walk;

lam_page_walk lam_page_walk_start(const lam_inspected *file, const lam_column_metadata *chunk);

/* False at the end, or on a failure. */
bool lam_page_walk_next(lam_page_walk *walk, lam_error *error);

/* Frees the walk, and returns how it went. */
lam_status lam_page_walk_end(lam_page_walk *walk);

/* What the kinds of page have in common. */
typedef struct lam_page_facts {
  bool is_data;
  int32_t entries, encoding;
  const lam_statistics *statistics; /* with nothing present if the page has none */
} lam_page_facts;

lam_page_facts lam_page_facts_of(const lam_page_header *header);

lam_status lam_at_page(lam_error *error, lam_status status, const lam_page_walk *walk);
lam_status lam_at_chunk(lam_error *error, lam_status status, int64_t row_group,
                        const lam_field *leaf);

#endif
