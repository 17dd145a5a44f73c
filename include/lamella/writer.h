/* Writing Arrow batches as a Parquet file. */
#ifndef LAMELLA_WRITER_H
#define LAMELLA_WRITER_H

#include <lamella/reader.h>

/* One thread at a time may use a writer. */
typedef struct lam_writer lam_writer;

typedef enum lam_compression {
  LAM_COMPRESSION_SNAPPY = 0,
  LAM_COMPRESSION_NONE,
  LAM_COMPRESSION_ZSTD,
  LAM_COMPRESSION_LZ4,
  LAM_COMPRESSION_GZIP,
  LAM_COMPRESSION_BROTLI
} lam_compression;

/* `encoding` is one of plain, dictionary, rle, delta_binary_packed, delta_length_byte_array,
 * delta_byte_array and byte_stream_split, in any case. */
typedef struct lam_column_encoding {
  const char *column;
  const char *encoding;
} lam_column_encoding;

/* Nothing that the options point to is needed after lam_writer_open returns, except the state of
 * `progress`. */
typedef struct lam_writer_options {
  lam_compression compression;
  int32_t compression_level; /* 0: the codec's default */
  int32_t page_version;      /* 1 or 2; 0: 1 */
  int64_t row_group_rows;    /* 0: 2^20 */
  int64_t row_group_bytes;   /* before encoding; 0: 256 MiB */
  int64_t page_rows;         /* 0: 20,000 */
  int64_t page_bytes;        /* before compression; 0: 512 KiB */
  int64_t fragment_rows;     /* 0: 5,000, or fewer where that would overfill a page */
  int64_t dictionary_bytes;  /* 0: 1 MiB */
  const lam_column_encoding *encodings;
  int64_t encoding_count;
  lam_names bloom_columns;
  lam_progress progress; /* with the rows written, after each row group */
  uint64_t reserved[14];
} lam_writer_options;

/* Of the row groups that have reached the sink. */
typedef struct lam_writer_stats {
  int64_t rows;
  int64_t row_groups;
  int64_t fragments; /* of the column that had most */
  int64_t pages;     /* of all columns, dictionary pages included */
  int64_t bytes;
  uint64_t reserved[8];
} lam_writer_stats;

/* `schema` is a struct of the columns, and is only borrowed. Takes the sink. */
LAM_API lam_status lam_writer_open(lam_context *context, const struct ArrowSchema *schema,
                                   const lam_sink *sink, const lam_writer_options *options,
                                   lam_writer **writer, lam_error *error);

/* Takes the batch, also on failure, and releases it on the calling thread once its row groups are
 * written. A CUDA context accepts host and GPU memory. A failure is final. */
LAM_API lam_status lam_writer_write(lam_writer *writer, struct ArrowDeviceArray *batch,
                                    lam_error *error);

/* Writes what is left and the footer, and commits the sink. */
LAM_API lam_status lam_writer_finish(lam_writer *writer, lam_error *error);

LAM_API void lam_writer_get_stats(const lam_writer *writer, lam_writer_stats *stats);

/* Discards the output unless lam_writer_finish succeeded. */
LAM_API void lam_writer_close(lam_writer *writer);

#endif
