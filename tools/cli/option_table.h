/* The one table of options, which drives both parsing and help. */
#ifndef LAM_CLI_OPTION_TABLE_H
#define LAM_CLI_OPTION_TABLE_H

#include "command_line.h"

/* What the option's place in the request is. */
enum option_kind {
  OPTION_FLAG,   /* bool */
  OPTION_TEXT,   /* const char * */
  OPTION_COUNT,  /* int64_t, from `least` to `most` */
  OPTION_LEVEL,  /* int32_t, likewise */
  OPTION_SIZE,   /* int64_t */
  OPTION_CHOICE, /* int or an enum: a position in `choices` */
  OPTION_NAMES,  /* lam_names: added to, at each comma */
  OPTION_PATHS,  /* lam_names: added to, whole */
  OPTION_DEVICE  /* lam_device_choice */
};

typedef struct option {
  const char *name;
  const char *value; /* how help shows it; NULL for an option without one */
  unsigned commands;
  enum option_kind kind;
  size_t place;
  const char *help;
  int64_t least, most;
  const char *const *choices;
} option;

#define INPUT_HELP                                                                                 \
  "IN is a file, a folder or -. The extension gives the format: .parquet, .csv, .tsv, .jsonl,\n"   \
  "or .json, and for text also .gz or .zst. SIZE is bytes, or has a unit: 64MiB, 2GB.\n"

/* It ends with an option without a name. */
extern const option option_table[];

#endif
