/* A source's bytes as UTF-8, in order: decompressed, converted, and without a byte-order mark. */
#ifndef LAM_TEXT_READ_STREAM_H
#define LAM_TEXT_READ_STREAM_H

#include "core/memory.h"
#include <lamella/io.h>

typedef struct lam_text_stream lam_text_stream;

/* Borrows the source, whose size may be -1. `charset` may be NULL. Close it also after a failure.
 * A byte that the charset lacks comes out as one that UTF-8 lacks. */
lam_status lam_text_stream_open(const lam_source *source, const char *charset, lam_pool *pool,
                                lam_text_stream **stream, lam_error *error);

/* Appends about `size` bytes; none means the end. */
lam_status lam_text_stream_read(lam_text_stream *stream, int64_t size, lam_bytes *text,
                                lam_error *error);

typedef struct lam_text_place {
  const lam_source *source;
  int64_t offset;
} lam_text_place;

/* Where the next bytes lie, if anyone may read them there as they are. Otherwise without a source.
 */
lam_text_place lam_text_stream_place(const lam_text_stream *stream);

/* Passes over bytes that were read in that way. */
void lam_text_stream_skip(lam_text_stream *stream, int64_t size);

/* How much of the source has been read. */
int64_t lam_text_stream_position(const lam_text_stream *stream);

void lam_text_stream_close(lam_text_stream *stream);

#endif
