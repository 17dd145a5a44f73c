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

/* How much of the source has been read. */
int64_t lam_text_stream_position(const lam_text_stream *stream);

void lam_text_stream_close(lam_text_stream *stream);

#endif
