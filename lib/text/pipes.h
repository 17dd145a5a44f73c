/* Any path as a source, pipes included. */
#ifndef LAM_TEXT_PIPES_H
#define LAM_TEXT_PIPES_H

#include "core/base.h"
#include <lamella/io.h>

/* "-" is standard input. */
bool lam_is_pipe(const char *path);

/* What a pipe gives is kept in an unnamed file in `scratch`, which may be NULL, so that it can be
 * read again. Unless it must be `whole`, the pipe is read only as far as the source is, in order
 * and by one thread at a time; the size is then -1. The path and folder are borrowed. */
lam_status lam_source_from_any_path(const char *path, const char *scratch, bool whole,
                                    lam_source *source, lam_error *error);

#endif
