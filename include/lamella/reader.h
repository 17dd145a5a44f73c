/* Reading Parquet files as a stream of Arrow batches. */
#ifndef LAMELLA_READER_H
#define LAMELLA_READER_H

#include <lamella/arrow.h>
#include <lamella/file.h>

/* One thread at a time may use a reader. */
typedef struct lam_reader lam_reader;
typedef struct lam_filter lam_filter;

typedef enum lam_int96_unit { LAM_INT96_NANOS, LAM_INT96_MICROS, LAM_INT96_MILLIS } lam_int96_unit;

/* Columns, each a top-level name or a path such as "a.b". */
typedef struct lam_names {
  const char *const *names;
  int64_t count;
} lam_names;

/* Fields at any depth, by the ids that the file gives them. */
typedef struct lam_field_ids {
  const int32_t *ids;
  int64_t count;
} lam_field_ids;

/* Nothing that the options point to is needed after lam_reader_open returns, except the state of
 * `progress`. */
typedef struct lam_reader_options {
  lam_names columns;               /* in the order wanted; `names` NULL: all */
  lam_names binary_columns;        /* string columns to read as bytes */
  lam_names dictionary_columns;    /* columns to return as Arrow dictionaries */
  const lam_row_range *row_ranges; /* ascending and disjoint; NULL: all rows */
  int64_t row_range_count;
  const lam_filter *filter;
  const char *row_number_column; /* adds, last, each row's position in its file */
  int64_t batch_rows;            /* the most rows in a batch; 0: Lamella chooses */
  int64_t memory_budget;         /* for batches under way; 0: a quarter of the context's limit */
  lam_int96_unit int96_unit;
  bool skip_checksums;
  bool host_output; /* with a CUDA context: copy each batch to host memory */
  /* In place of `columns`. The files may then name these fields differently: the batches, and the
   * filter, have the names of the first. */
  lam_field_ids field_ids;
  lam_progress progress; /* with the rows scanned, after each batch that is decoded */
  uint64_t reserved[12];
} lam_reader_options;

typedef struct lam_reader_stats {
  int64_t rows;         /* returned so far */
  int64_t rows_scanned; /* before the filter, skipped ones included */
  int64_t rows_total;   /* what `rows_scanned` reaches at the end */
  int64_t batches;
  int64_t bytes_fetched; /* pages, indexes, Bloom filters and gaps that were joined; not footers */
  uint64_t reserved[8];
} lam_reader_stats;

/* Reads the files as one table, in order. The selected columns must have the same types in all. */
LAM_API lam_status lam_reader_open(lam_context *context, lam_file *const *files, int64_t count,
                                   const lam_reader_options *options, lam_reader **reader,
                                   lam_error *error);

/* A struct of the columns, with the first file's key-value metadata. The caller releases it. */
LAM_API lam_status lam_reader_schema(const lam_reader *reader, struct ArrowSchema *schema,
                                     lam_error *error);

/* The next batch, complete and ready on any stream; `batch->array.release` is NULL at the end.
 * The caller releases it, before or after closing the reader. A failure is final. */
LAM_API lam_status lam_reader_next(lam_reader *reader, struct ArrowDeviceArray *batch,
                                   lam_error *error);

LAM_API void lam_reader_get_stats(const lam_reader *reader, lam_reader_stats *stats);

LAM_API void lam_reader_close(lam_reader *reader);

#endif
