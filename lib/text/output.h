/* Text that is built in memory and, if it has a sink, passed on as it grows.
 *
 * The calls return nothing: the first failure is kept, and lam_output_flush reports it. */
#ifndef LAM_TEXT_OUTPUT_H
#define LAM_TEXT_OUTPUT_H

#include "core/memory.h"
#include <lamella/io.h>

#define LAM_BOLD "\033[1m"
#define LAM_UNSTYLED "\033[0m"

/* The caller may set the first two members, which are borrowed, and leaves the rest zero. */
typedef struct lam_output {
  const lam_sink *sink;
  lam_pool *pool; /* counts text that grows with the input; NULL for the heap */
  lam_buffer *buffer;
  uint8_t *data;
  int64_t size, capacity;
  int64_t written;
  lam_status status;
  lam_error error;
} lam_output;

bool lam_output_grow(lam_output *out, int64_t size);

/* Makes room for `size` bytes at `data + size`. False after a failure. */
static inline bool lam_output_room(lam_output *out, int64_t size) {
  return (!out->sink && size <= out->capacity - out->size) || lam_output_grow(out, size);
}

void lam_put(lam_output *out, const void *bytes, int64_t size);
void lam_put_text(lam_output *out, const char *text);
void lam_put_repeated(lam_output *out, char character, int64_t count);
void lam_put_format(lam_output *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A line for the user about something that is no error. It is safe on a terminal. */
#define lam_put_note(out, ...)                                                                     \
  do {                                                                                             \
    lam_error note_;                                                                               \
    lam_error_set(&note_, 0, __VA_ARGS__);                                                         \
    lam_put_format((out), "%s\n", note_.message);                                                  \
  } while (0)

/* Escapes what a terminal would act on, and bytes that are not UTF-8. */
void lam_put_visible(lam_output *out, lam_span text);

/* Printable ASCII as it is, and any other byte, or a backslash, as \xNN. */
void lam_put_binary(lam_output *out, lam_span bytes);

/* The same text as a string of JSON. */
void lam_put_json_binary(lam_output *out, lam_span bytes);

/* A quoted string that is also safe on a terminal. Bytes that are not UTF-8 read as \xNN. */
void lam_put_json_string(lam_output *out, lam_span text);

/* Fills what follows `text`, which lam_put_visible made, or what precedes it, to `width` cells. */
void lam_put_padded(lam_output *out, lam_span text, int64_t width, bool on_right);

/* The cells that valid UTF-8 takes on a terminal, by the LC_CTYPE locale. */
int64_t lam_text_cells(lam_span text);

/* What has been put since the last flush or reset. */
lam_span lam_output_span(const lam_output *out);

/* Empties an output that has no sink, and passes its failure on to `user`. */
void lam_output_reset(lam_output *scratch, lam_output *user);

lam_status lam_output_flush(lam_output *out, lam_error *error);
void lam_output_clear(lam_output *out);

#endif
