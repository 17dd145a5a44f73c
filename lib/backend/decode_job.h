/* What the reader asks a back end to decode, and the steps that both back ends take alike. */
#ifndef LAM_BACKEND_DECODE_JOB_H
#define LAM_BACKEND_DECODE_JOB_H

#include "core/array.h"
#include "core/context.h"
#include "core/source.h"
#include "format/codec.h"
#include "format/schema.h"
#include "rules/fault.h"
#include "rules/page.h"

LAM_BEGIN_C

/* Whole pages of one column chunk, and the rows wanted from them. */
typedef struct lam_piece {
  const lam_source *source;
  const lam_field *leaf;
  int64_t row_group;
  int32_t codec;
  bool verifies_checksums;
  lam_range dictionary; /* empty unless the dictionary page is needed and lies outside `range` */
  lam_range range;
  int64_t entries;    /* the pages end once they hold this many; INT64_MAX: at the range's end */
  int64_t first_page; /* the first data page's number in its chunk */
  int64_t page_rows;  /* how many rows start in the pages; -1 when they are to be counted */
  bool starts_row;    /* its first entry must start a row */
  int64_t skip_rows;
  int64_t rows;
  int64_t text_bytes;    /* of the wanted byte arrays, if the footer tells; otherwise 0 */
  bool wants_dictionary; /* `range` is a dictionary page or empty, and its entries are the rows */

  bool needs_entries; /* fails, with `has_plain_values`, at a page that is not dictionary-encoded */
  bool has_plain_values;

  /* The pages listed so far: the dictionary first, and no data page without entries. */
  lam_bytes pages;
  int64_t listed_until; /* the offset of the next header, or 0 before the first */
  int64_t listed_entries;
  lam_range found_dictionary; /* with its header */
} lam_piece;

/* A field on the way to a leaf. Of the leaves below it, only the first fills its array. */
typedef struct lam_step {
  const lam_field *field;
  lam_array *shared;
  lam_array *array; /* `shared` for the first leaf, and NULL for the others */
  uint8_t layout;   /* views, fixed-size lists and dictionaries are decoded with plain offsets */
  int64_t length;   /* set by decoding */
} lam_step;

typedef struct lam_decode_column {
  lam_value_type type; /* with the last step's layout */
  lam_step *steps;
  int32_t depth;
  lam_piece *pieces;
  int64_t piece_count;
  int64_t rows;
  /* The values are the numbers of their entries, counting through the pieces' dictionaries. `type`
   * is then that of 32-bit integers. */
  bool numbers_entries;
  lam_part destination; /* if set, where the values of a flat fixed-width column go */
} lam_decode_column;

/* Decoding sets each step's length, and its array's null count and parts. */
typedef struct lam_decode_job {
  lam_context *context;
  lam_decode_column *columns;
  int64_t column_count;
  int64_t threads; /* the most that may hold a piece's bytes at once */
  int64_t output_limit;
  int64_t output_bytes; /* counted by lam_decode_claim */
  bool is_unwanted;
  bool too_large; /* with LAM_ERROR_MEMORY: fewer rows would help */
} lam_decode_job;

static inline lam_page *lam_piece_pages(const lam_piece *piece) {
  return (lam_page *)(void *)piece->pages.data;
}

static inline int64_t lam_piece_page_count(const lam_piece *piece) {
  return piece->pages.size / (int64_t)sizeof(lam_page);
}

static inline lam_range lam_page_range(const lam_page *page) {
  lam_range range = {page->offset - page->header_size,
                     (int64_t)page->header_size + page->stored_size};
  return range;
}

/* Lists the pages whose headers start in `bytes`, which lie at `offset` in the file. Calls for one
 * piece come in the order of the file; a header that runs past the bytes is read from the source.
 */
lam_status lam_piece_list(lam_piece *piece, lam_span bytes, int64_t offset, lam_error *error);

/* Checks the list once all the piece's bytes have passed. */
lam_status lam_piece_finish_list(lam_piece *piece, lam_error *error);

/* A piece's bytes in host memory, with padding after each range. */
typedef struct lam_loaded_piece {
  lam_buffer *buffer; /* for the caller to reuse or release */
  const uint8_t *dictionary;
  const uint8_t *range;
} lam_loaded_piece;

/* Fetches a piece to the host and lists its pages. */
lam_status lam_piece_load(lam_context *context, lam_piece *piece, lam_loaded_piece *loaded,
                          lam_error *error);

/* Where a page's stored bytes are, given where the piece's two ranges are. */
static inline const uint8_t *lam_page_bytes(const lam_piece *piece, const lam_page *page,
                                            const uint8_t *dictionary, const uint8_t *range) {
  if (page->type == LAM_DICTIONARY_PAGE && piece->dictionary.size > 0)
    return dictionary + (page->offset - piece->dictionary.offset);
  return range + (page->offset - piece->range.offset);
}

/* Verifies a page's checksum and, if it is compressed, decompresses its body. */
lam_fault_kind lam_page_unpack(const lam_piece *piece, const lam_page *page, const uint8_t *stored,
                               lam_codec_state *codec, uint8_t *body);

/* Name the file, row group and column in an error; and the page, unless `page` is negative. */
lam_status lam_piece_error(const lam_piece *piece, int64_t page, lam_status status,
                           lam_error *error);
lam_status lam_piece_fault(const lam_piece *piece, int64_t page, lam_fault_kind fault,
                           lam_error *error);

/* Counts output against the job's limit. Called from any thread. */
lam_status lam_decode_claim(lam_decode_job *job, int64_t bytes, lam_error *error);

void lam_decode_clear_pages(lam_decode_job *job);

/* Makes the job's later claims fail. Called from any thread. */
void lam_decode_give_up(lam_decode_job *job);

/* Fails if the offsets of a layout cannot reach `end`. */
lam_status lam_decode_check_offset(lam_decode_job *job, int layout, int64_t end, lam_error *error);

const char *lam_fault_text(lam_fault_kind fault);

LAM_END_C

#endif
