/* Looking inside one Parquet file: describing it, and checking it against itself. */
#ifndef LAM_TEXT_INSPECT_H
#define LAM_TEXT_INSPECT_H

#include "text/output.h"
#include <lamella/reader.h>

typedef struct lam_inspect_options {
  bool json;
  bool pages;
  bool has_color;
  bool raw; /* every Thrift field, as c_glib reads it; always JSON */
} lam_inspect_options;

/* Both borrow the source. Only one thread at a time may be in either, because of c_glib. */
lam_status lam_inspect(lam_context *context, const lam_source *source, lam_inspect_options options,
                       lam_output *out, lam_error *error);

typedef struct lam_verified {
  int64_t rows, row_groups, pages;
  int64_t checksums, statistics, page_indexes, bloom_filters; /* how many of each were checked */
} lam_verified;

/* Decodes every value on the context's device. Fails at the first thing that is not true.
 * Of the options it uses `binary_columns` and `skip_checksums`. */
lam_status lam_verify(lam_context *context, const lam_source *source,
                      const lam_reader_options *options, lam_verified *verified, lam_error *error);

#endif
