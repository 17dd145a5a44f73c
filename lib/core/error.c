/* Error messages: always one line of valid UTF-8, whatever names from files they quote. */
#include "core/base.h"
#include "core/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { ESCAPE_BYTES = 4, DELETE = 0x7f, C1_LEAD = 0xc2, C1_END = 0xa0 };

static bool is_control(const uint8_t *character) {
  return character[0] < ' ' || character[0] == DELETE ||
         (character[0] == C1_LEAD && character[1] < C1_END);
}

static void store_escaped(lam_error *error, const char *text) {
  const uint8_t *next = (const uint8_t *)text;
  const uint8_t *end = next + strlen(text);
  size_t used = 0;
  while (next < end && used + ESCAPE_BYTES < sizeof error->message) {
    int size = lam_utf8_character_size(next, end - next);
    if (size == 0 || is_control(next)) {
      used += (size_t)snprintf(error->message + used, ESCAPE_BYTES + 1, "\\x%02x", *next++);
    } else {
      memcpy(error->message + used, next, (size_t)size);
      used += (size_t)size;
      next += size;
    }
  }
  error->message[used] = '\0';
}

static void format_message(lam_error *error, const char *tail, const char *format, va_list values) {
  char text[2 * LAM_ERROR_MESSAGE_BYTES + 2] = "";
  (void)vsnprintf(text, LAM_ERROR_MESSAGE_BYTES, format, values);
  size_t used = strlen(text);
  if (tail)
    (void)snprintf(text + used, sizeof text - used, ": %s", tail);
  store_escaped(error, text);
}

void lam_error_set(lam_error *error, int system_error, const char *format, ...) {
  if (!error)
    return;
  char reason[LAM_ERROR_MESSAGE_BYTES];
  va_list values;
  va_start(values, format);
  format_message(error, system_error ? strerror_r(system_error, reason, sizeof reason) : NULL,
                 format, values);
  va_end(values);
  error->system_error = system_error;
}

lam_status lam_error_at(lam_error *error, lam_status status, const char *format, ...) {
  if (status == LAM_OK || status == LAM_ERROR_CANCELLED || !error)
    return status;
  va_list values;
  va_start(values, format);
  format_message(error, error->message, format, values);
  va_end(values);
  return status;
}
