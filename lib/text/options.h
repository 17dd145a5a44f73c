/* The values of options, as the command line and Python spell them. Each error names the option. */
#ifndef LAM_TEXT_OPTIONS_H
#define LAM_TEXT_OPTIONS_H

#include "core/base.h"
#include <lamella/writer.h>

typedef struct lam_device_choice {
  bool is_automatic;
  lam_device device;
  int32_t index;
} lam_device_choice;

lam_status lam_parse_integer(const char *option, const char *text, int64_t least, int64_t most,
                             int64_t *number, lam_error *error);

/* A positive number of bytes, perhaps with a unit: 64MiB, 1.5GB. */
lam_status lam_parse_size(const char *option, const char *text, int64_t *bytes, lam_error *error);

/* Sets `*choice` to the position of `text`, in any case, among `names`, which end with NULL. */
lam_status lam_parse_choice(const char *option, const char *text, const char *const *names,
                            int *choice, lam_error *error);

lam_status lam_parse_device(const char *option, const char *text, lam_device_choice *choice,
                            lam_error *error);

/* In the order of lam_compression and of lam_int96_unit. */
extern const char *const lam_compression_names[];
extern const char *const lam_int96_unit_names[];

/* What lam_column_encoding takes. */
extern const char *const lam_encoding_names[];

#endif
