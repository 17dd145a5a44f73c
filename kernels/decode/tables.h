/* What the decoding kernels know about a job: its columns, pieces, pages and tiles.
 *
 * A tile is a run of a page's entries that one warp decodes. Tiles are numbered column by column,
 * in the order of the rows, so that a scan over them gives each its place in the output. */
#ifndef LAM_DECODE_TABLES_H
#define LAM_DECODE_TABLES_H

#include "cuda_backend.h"

LAM_BEGIN_C

enum { LAM_CODEC_COUNT = LAM_LZ4_RAW + 1, LAM_FAULT_BITS = 8 };

/* All ones while nothing is wrong. */
typedef struct lam_decode_status {
  unsigned long long fault; /* the page's number, above a lam_fault_kind */
  uint32_t first_bad[LAM_CODEC_COUNT];
} lam_decode_status;

/* The pointers are set after sizing, and stay NULL where another leaf fills the array. */
typedef struct lam_device_step {
  uint8_t *validity;
  uint8_t *values;
  uint8_t *bytes;
  int64_t first_counter; /* of its slots in each of the column's tiles */
  int32_t tile_count;
  lam_levels levels;
  uint8_t layout;
} lam_device_step;

/* A column of strings has one more step than its depth, which counts their bytes. */
typedef struct lam_step_total {
  int64_t length;
  unsigned long long nulls; /* slots that are not valid, whether or not the field is nullable */
} lam_step_total;

typedef struct lam_device_column {
  lam_value_type type;
  lam_levels most;
  int32_t depth;
  int32_t first_step;
  int32_t first_tile;
} lam_device_column;

typedef struct lam_device_piece {
  int64_t skip_rows;
  int64_t rows;
  int64_t page_rows;
  int32_t column;
  int32_t dictionary; /* a page, or -1 */
  int32_t first_tile;
  int32_t end_tile;
  bool starts_row;
} lam_device_piece;

typedef struct lam_device_page {
  lam_page header;
  const uint8_t *stored;
  const uint8_t *body;
  uint8_t *scratch; /* for what indexing its values produces */
  int32_t piece;
  int32_t first_tile;
  int32_t tile_entries;
  int32_t first_entry; /* of a dictionary whose entries are numbered; otherwise -1 */
} lam_device_page;

/* A page's values once they can be reached by number. Byte array N is
 * `data[offsets[N] + gap, offsets[N + 1])`, after `prefixes[N]` bytes of the one before it. */
typedef struct lam_value_index {
  const uint8_t *data;
  const uint32_t *offsets;
  const uint32_t *prefixes;
  const uint32_t *links; /* the nearest earlier value with a shorter prefix */
  uint32_t size;         /* of the page's values as encoded */
  uint32_t count;
  uint32_t gap;
} lam_value_index;

typedef struct lam_tile {
  lam_runs repetitions;
  lam_runs definitions;
  lam_runs values;
  int32_t page;
  int32_t piece;
  int32_t column;
  int32_t page_first_tile;
  uint32_t entries;
  uint8_t encoding;
} lam_tile;

typedef struct lam_decode_tables {
  lam_decode_status *status;
  const lam_device_column *columns;
  lam_device_step *steps;
  const lam_device_piece *pieces;
  const lam_device_page *pages;
  const uint32_t *checksums;
  lam_value_index *indexes; /* for each page */
  lam_tile *tiles;
  int64_t *rows_before; /* for each tile and one more; `values_before` follows it in memory */
  int64_t *values_before;
  int64_t *counters;
  lam_step_total *totals; /* for each step */
  int32_t step_count;
  int32_t page_count;
  int32_t tile_count;
  const int32_t *text_pages; /* those that a block indexes */
  int32_t text_page_count;
} lam_decode_tables;

/* Whether a page's PLAIN byte arrays are enough to repay a block. A thread indexes the others. */
LAM_RULE bool lam_has_many_texts(const lam_value_type *type, const lam_page *page) {
  enum { FEW_TEXTS = 256 };
  return page->encoding == LAM_PLAIN && lam_is_byte_array(type) &&
         type->layout != LAM_LAYOUT_NULL && page->entries > FEW_TEXTS;
}

/* The kernels, in the order of use. Each does nothing once something is wrong. */
void lam_launch_count_tiles(lam_stream *stream, const lam_decode_tables *tables);
void lam_launch_index_values(lam_stream *stream, const lam_decode_tables *tables);
void lam_launch_index_texts(lam_stream *stream, const lam_decode_tables *tables);
void lam_launch_size_tiles(lam_stream *stream, const lam_decode_tables *tables);
void lam_launch_total_steps(lam_stream *stream, const lam_decode_tables *tables);
void lam_launch_fill_structure(lam_stream *stream, const lam_decode_tables *tables, bool has_any);
void lam_launch_fill_fixed(lam_stream *stream, const lam_decode_tables *tables);
void lam_launch_fill_strings(lam_stream *stream, const lam_decode_tables *tables);

/* fetch.c: where a piece's two ranges are on the device. */
typedef struct lam_placed_piece {
  lam_piece *piece;
  const uint8_t *dictionary;
  const uint8_t *range;
  lam_buffer *own; /* if host threads decompressed it; the caller releases it after waiting */
  int64_t passed;  /* bytes whose pages have been listed */
} lam_placed_piece;

/* Queues the pieces' bytes on the session's stream, and lists their pages. */
lam_status lam_fetch_pieces(lam_session *session, int64_t threads, lam_placed_piece *pieces,
                            int64_t count);

/* describe.c: the tables for fetched pieces, on the host and the device. */
typedef struct lam_decoding {
  lam_session session;
  lam_decode_job *job;
  lam_placed_piece *placed;
  int64_t piece_count;
  lam_device_column *columns;
  lam_device_step *steps;
  lam_device_piece *pieces;
  lam_device_page *pages;
  int64_t counter_count;
  lam_decode_tables tables;
} lam_decoding;

lam_status lam_describe_job(lam_decoding *work);

LAM_END_C

#endif
