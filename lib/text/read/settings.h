/* The text options, parsed. */
#ifndef LAM_TEXT_READ_SETTINGS_H
#define LAM_TEXT_READ_SETTINGS_H

#include "core/memory.h"
#include "format/arrow_type.h"
#include "text/read/options.h"

typedef struct lam_given_type {
  lam_span name;
  lam_arrow_type type;
  bool is_json;
} lam_given_type;

/* It points into the options. */
typedef struct lam_settings {
  const lam_text_options *options;
  lam_given_type *types; /* sorted by name */
  int64_t type_count;
  uint8_t delimiter; /* 0 unless it is given */
  unsigned readings; /* those that the options leave */
} lam_settings;

/* Without an arena, the types are checked but not kept. */
lam_status lam_settings_parse(const lam_text_options *options, lam_arena *arena,
                              lam_settings *settings, lam_error *error);

/* NULL if the options give the column no type. */
const lam_given_type *lam_given_type_of(const lam_settings *settings, lam_span name);

#endif
