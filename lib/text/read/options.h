/* How text is to be read. The zero value is the default. */
#ifndef LAM_TEXT_READ_OPTIONS_H
#define LAM_TEXT_READ_OPTIONS_H

#include "core/base.h"
#include <lamella/reader.h>

typedef struct lam_text_options {
  const char *types;      /* "zip:string,price:decimal(9,2)" */
  const char *delimiter;  /* one ASCII character, or "tab" */
  const char *decimal;    /* "point" or "comma" */
  const char *date_order; /* "dmy" or "mdy" */
  const char *charset;
  const char *rejects; /* the file for lines that cannot be read */
  lam_names nulls;
  int64_t skipped_lines;
  bool skips_lines; /* exactly that many, in place of looking for a title */
  bool has_no_header;
  bool keeps_formulas; /* leaves the ' that guards a formula in CSV */
  int64_t row_limit;   /* no rows after this many are wanted, and they need not decide the types */
  lam_file_sink_options rejects_file;
  /* Called on the opening thread while the types are found. `total` is 0 if it is not known. */
  void (*progress)(void *state, int64_t bytes, int64_t total);
  void *progress_state;
} lam_text_options;

/* Fails for a value that is wrong whatever the input. */
lam_status lam_text_options_check(const lam_text_options *options, lam_error *error);

#endif
