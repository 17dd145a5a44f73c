/* Parses numbers, sizes and names. */
#include "text/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DECIMAL = 10 };

const char *const lam_compression_names[] = {"snappy", "none",   "zstd", "lz4",
                                             "gzip",   "brotli", NULL};
const char *const lam_int96_unit_names[] = {"ns", "us", "ms", NULL};
const char *const lam_encoding_names[] = {"plain",
                                          "dictionary",
                                          "rle",
                                          "delta_binary_packed",
                                          "delta_length_byte_array",
                                          "delta_byte_array",
                                          "byte_stream_split",
                                          NULL};

lam_status lam_parse_integer(const char *option, const char *text, int64_t least, int64_t most,
                             int64_t *number, lam_error *error) {
  char *end;
  errno = 0;
  *number = strtoll(text, &end, DECIMAL);
  if (errno == 0 && end != text && *end == '\0' && *number >= least && *number <= most)
    return LAM_OK;
  if (most == INT64_MAX)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "%s takes a whole number of at least %" PRId64 ", not \"%s\"", option, least,
                    text);
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                  "%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", option,
                  least, most, text);
}

/* KB is a thousand bytes; KiB, and K alone, are 1,024. Returns 0 for what is no unit. */
static long double unit_bytes(const char *unit) {
  static const char prefixes[] = "KMGT";
  if (!unit[0] || strcasecmp(unit, "B") == 0)
    return 1;
  const char *prefix = strchr(prefixes, toupper((unsigned char)unit[0]));
  bool is_binary = !unit[1] || strcasecmp(unit + 1, "iB") == 0;
  if (!prefix || (!is_binary && strcasecmp(unit + 1, "B") != 0))
    return 0;
  long double bytes = 1;
  for (const char *step = prefixes; step <= prefix; step++)
    bytes *= is_binary ? LAM_KIB : 1000;
  return bytes;
}

lam_status lam_parse_size(const char *option, const char *text, int64_t *bytes, lam_error *error) {
  /* strtod is avoided because the caller's locale may not use a point. */
  const char *at = text;
  long double number = 0;
  long double divisor = 1;
  for (; isdigit((unsigned char)*at); at++)
    number = number * DECIMAL + (*at - '0');
  for (bool has_point = *at == '.'; has_point && isdigit((unsigned char)*++at);) {
    number = number * DECIMAL + (*at - '0');
    divisor *= DECIMAL;
  }
  number = number * unit_bytes(at + strspn(at, " ")) / divisor;
  if (!(number >= 1 && number < (long double)(INT64_MAX / 2)))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "%s takes a size such as 65536, 64MiB or 2GB, not \"%s\"", option, text);
  *bytes = (int64_t)number;
  return LAM_OK;
}

lam_status lam_parse_choice(const char *option, const char *text, const char *const *names,
                            int *choice, lam_error *error) {
  char list[LAM_ERROR_MESSAGE_BYTES] = "";
  for (int index = 0; names[index]; index++) {
    *choice = index;
    if (strcasecmp(text, names[index]) == 0)
      return LAM_OK;
    size_t used = strlen(list);
    snprintf(list + used, sizeof list - used, "%s%s",
             index == 0         ? ""
             : names[index + 1] ? ", "
                                : " or ",
             names[index]);
  }
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "%s takes %s, not \"%s\"", option, list, text);
}

lam_status lam_parse_device(const char *option, const char *text, lam_device_choice *choice,
                            lam_error *error) {
  static const char numbered[] = "cuda:";
  *choice = (lam_device_choice){.is_automatic = strcmp(text, "auto") == 0};
  if (choice->is_automatic || strcmp(text, "cpu") == 0)
    return LAM_OK;
  choice->device = LAM_DEVICE_CUDA;
  int64_t index = 0;
  if (strcmp(text, "cuda") != 0 &&
      (strncmp(text, numbered, strlen(numbered)) != 0 ||
       lam_parse_integer(option, text + strlen(numbered), 0, INT32_MAX, &index, NULL) != LAM_OK))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "%s takes auto, cpu, cuda or cuda:N, not \"%s\"",
                    option, text);
  choice->index = (int32_t)index;
  return LAM_OK;
}
