/* The command line, parsed. */
#ifndef LAM_CLI_COMMAND_LINE_H
#define LAM_CLI_COMMAND_LINE_H

#include "dataset/dataset.h"
#include "dataset/target.h"
#include "text/inspect.h"
#include "text/options.h"
#include "text/paths.h"
#include <lamella/lamella.h>

#define USAGE(error, ...) LAM_FAIL((error), LAM_ERROR_ARGUMENT, __VA_ARGS__)

enum { EXIT_USAGE = 2, NOT_GIVEN = LAM_FORMAT_BY_NAME, STYLE_TABLE = 0 };

/* As bits, so that an option can name the commands that take it. */
enum command_bit {
  CONVERT = 1,
  CAT = 2,
  INSPECT = 4,
  VERIFY = 8,
  DEVICES = 16,
  DEDUP = 32,
  COMPONENTS = 64,
  GROUPBY = 128,
  SAMPLE = 256,
  BLOCKS = 512
};

typedef struct request request;

typedef struct command {
  const char *name;
  enum command_bit bit;
  const char *arguments;
  const char *summary;
  lam_status (*run)(const request *asked, lam_error *error);
  const char *examples;
} command;

typedef struct stage_request {
  lam_dedup_options dedup;
  lam_components_options components;
  lam_groupby_options groupby;
  lam_names against, aggregates;
  const char *threshold, *groups, *pairs, *link_if;
} stage_request;

typedef struct sample_request {
  lam_sample_options options;
  lam_names seeds, hops;
  int32_t fanouts[LAM_MOST_HOPS];
} sample_request;

/* Strings point into argv; the arrays belong to the request. */
struct request {
  const command *command;
  bool wants_help, wants_version, wants_manual;
  lam_names inputs;
  const char *output;
  int from; /* lam_file_format, or NOT_GIVEN */
  lam_device_choice device;
  int64_t threads, memory;
  const char *scratch;
  bool wants_stats;
  const char *filter;
  lam_reader_options reader;
  lam_text_options text;
  lam_target_options target;
  lam_names encodings; /* each COL=NAME */
  int style;           /* STYLE_TABLE, or a text format */
  int64_t limit;
  lam_inspect_options inspect;
  stage_request stage;
  sample_request sample;
};

/* The table ends with a command without a name. */
extern const command commands[];

/* A failure is wrong usage. Clear the request in either case. */
lam_status parse_command_line(int count, char **arguments, request *asked, lam_error *error);
void clear_request(request *asked);
lam_status check_stage_request(request *asked, lam_error *error);
lam_status check_sample_request(request *asked, lam_error *error);

/* Of one command, or of the program if it is NULL. */
void put_help(const command *topic, lam_output *out);
void put_manual(lam_output *out);

lam_status run_convert(const request *asked, lam_error *error);
lam_status run_cat(const request *asked, lam_error *error);
lam_status run_dedup(const request *asked, lam_error *error);
lam_status run_components(const request *asked, lam_error *error);
lam_status run_groupby(const request *asked, lam_error *error);
lam_status run_sample(const request *asked, lam_error *error);
lam_status run_blocks(const request *asked, lam_error *error);
lam_status run_inspect(const request *asked, lam_error *error);
lam_status run_verify(const request *asked, lam_error *error);
lam_status run_devices(const request *asked, lam_error *error);

#endif
