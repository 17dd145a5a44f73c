/* Times a job from file to file through the C API, and prints each run's seconds.
 *
 *   c_jobs FILE cpu|cuda THREADS RUNS OUTPUT COMMAND [--OPTION=VALUE]...
 *
 * The commands and options are those of the command line that feature_rows.py uses. */
#include "c_common.h"

#include <unistd.h>

enum { OUTPUT_ARGUMENT = COMMON_ARGUMENTS, COMMAND_ARGUMENT, FIRST_OPTION, MOST_NAMES = 8 };

static char **arguments;

/* The values that an option was given. */
typedef struct values {
  const char *texts[MOST_NAMES];
  int64_t count;
} values;

static values option(const char *prefix) {
  values found = {0};
  for (char **next = arguments + FIRST_OPTION; *next && found.count < MOST_NAMES; next++) {
    if (strncmp(*next, prefix, strlen(prefix)) == 0)
      found.texts[found.count++] = *next + strlen(prefix);
  }
  return found;
}

static void copy(const lam_batch_source *source, const lam_batch_sink *sink) {
  struct ArrowSchema schema;
  int64_t rows = 0;
  must(source->open(source->state, &(lam_pass_request){0}, &schema, &rows, &error));
  must(sink->open(sink->state, &schema, 0, &error));
  for (struct ArrowDeviceArray batch;;) {
    must(source->next(source->state, &batch, &error));
    if (!batch.array.release)
      break;
    must(sink->write(sink->state, &batch, &error));
  }
  source->end(source->state);
  must(sink->finish(sink->state, &error));
}

static void run_command(lam_context *context, const lam_batch_source *source,
                        const lam_batch_sink *sink) {
  const char *command = arguments[COMMAND_ARGUMENT];
  if (strcmp(command, "groupby") == 0) {
    values by = option("--by=");
    lam_groupby_options options = {.by = {by.texts, by.count},
                                   .aggregates = option("--agg=").texts[0]};
    must(lam_groupby(context, source, sink, &options, NULL, &error));
  } else if (strcmp(command, "dedup") == 0) {
    lam_dedup_options options = {.text = option("--text=").texts[0],
                                 .exact = option("--exact").count > 0};
    must(lam_dedup(context, source, sink, &options, NULL, &error));
  } else if (strcmp(command, "components") == 0) {
    lam_components_options options = {.source = option("--source=").texts[0],
                                      .target = option("--target=").texts[0]};
    must(lam_components(context, source, sink, &options, NULL, &error));
  } else {
    copy(source, sink);
  }
}

static void run(lam_context *context) {
  values columns = option("--columns="), condition = option("--filter=");
  lam_filter *filter = NULL;
  if (condition.count)
    must(lam_filter_parse(condition.texts[0], &filter, &error));
  lam_reader_options reading = {.columns = {columns.count ? columns.texts : NULL, columns.count},
                                .filter = filter};
  lam_writer_options writing = {.compression = option("--compression=zstd").count
                                                   ? LAM_COMPRESSION_ZSTD
                                                   : LAM_COMPRESSION_SNAPPY};
  lam_file *file = NULL;
  lam_batch_source source;
  lam_sink bytes;
  lam_batch_sink sink;
  must(lam_file_open_path(context, arguments[FILE_ARGUMENT], &file, &error));
  must(lam_batch_source_from_files(context, &file, 1, &reading, &source, &error));
  must(lam_sink_to_path(arguments[OUTPUT_ARGUMENT], &(lam_file_sink_options){.no_sync = true},
                        &bytes, &error));
  must(lam_batch_sink_to_parquet(context, &bytes, &writing, NULL, &sink, &error));
  run_command(context, &source, &sink);
  sink.close(sink.state);
  source.close(source.state);
  lam_file_release(file);
  lam_filter_free(filter);
}

int main(int count, char **given) {
  if (count < FIRST_OPTION) {
    (void)fputs("usage: c_jobs FILE cpu|cuda THREADS RUNS OUTPUT COMMAND [--OPTION=VALUE]...\n",
                stderr);
    return 2;
  }
  arguments = given;
  lam_context *context = context_of(arguments);
  for (int32_t runs = number_of(arguments[RUNS_ARGUMENT]); runs > 0; runs--) {
    unlink(arguments[OUTPUT_ARGUMENT]);
    double start = now();
    run(context);
    printf("%.6f\n", now() - start);
  }
  lam_context_release(context);
  return 0;
}
