/* Where a stage's rows come from and where they go: plain tables of functions over Arrow batches.
 *
 * Batches are in the memory of the stage's context: the host's for the CPU, the GPU's for CUDA. */
#ifndef LAMELLA_BATCHES_H
#define LAMELLA_BATCHES_H

#include <lamella/writer.h>

/* What a stage asks of one pass over its source. */
typedef struct lam_pass_request {
  lam_names columns;     /* `names` NULL: all */
  int64_t memory_budget; /* for batches under way */
  uint64_t reserved[4];
} lam_pass_request;

/* Rows that can be read more than once. Every pass gives the same rows in the same order. */
typedef struct lam_batch_source {
  void *state;
  /* Starts a pass, and fills a struct of at least the columns asked for, which the stage releases.
   * `*rows` is a guess at their number, for progress, or 0. */
  lam_status (*open)(void *state, const lam_pass_request *request, struct ArrowSchema *schema,
                     int64_t *rows, lam_error *error);
  /* As lam_reader_next. */
  lam_status (*next)(void *state, struct ArrowDeviceArray *batch, lam_error *error);
  void (*end)(void *state);   /* follows each successful `open`; may be NULL */
  void (*close)(void *state); /* for the source's owner, not for a stage; may be NULL */
  uint64_t reserved[8];
} lam_batch_source;

typedef struct lam_batch_sink {
  void *state;
  /* These two take the schema and the batch, also on failure. To leave the stage its memory, a sink
   * gathers at most `group_bytes` of rows before it writes them. */
  lam_status (*open)(void *state, struct ArrowSchema *schema, int64_t group_bytes,
                     lam_error *error);
  lam_status (*write)(void *state, struct ArrowDeviceArray *batch, lam_error *error);
  lam_status (*finish)(void *state, lam_error *error);
  /* For the sink's owner, not for a stage. Discards what was not finished; may be NULL. */
  void (*close)(void *state);
  uint64_t reserved[8];
} lam_batch_sink;

/* Reads the files with a lam_reader. The files, and what the options point to, are borrowed until
 * `close`. "All" columns are those that the options choose. */
LAM_API lam_status lam_batch_source_from_files(lam_context *context, lam_file *const *files,
                                               int64_t count, const lam_reader_options *options,
                                               lam_batch_source *source, lam_error *error);

/* Writes with a lam_writer. Takes `bytes`. What the options point to, and `stats`, which `finish`
 * fills unless it is NULL, are borrowed until `close`. */
LAM_API lam_status lam_batch_sink_to_parquet(lam_context *context, const lam_sink *bytes,
                                             const lam_writer_options *options,
                                             lam_writer_stats *stats, lam_batch_sink *sink,
                                             lam_error *error);

#endif
