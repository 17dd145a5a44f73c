/* A stored page as the decoders see it, and where its levels and values lie. */
#ifndef LAM_RULES_PAGE_H
#define LAM_RULES_PAGE_H

#include "rules/runs.h"
#include "rules/types.h"

enum { LAM_LENGTH_BYTES = 4 }; /* before a PLAIN byte array, and before a V1 page's runs */

/* A page's header, checked: the sizes agree, and the encoding suits the column. */
typedef struct lam_page {
  int64_t offset; /* of the stored bytes in the file */
  int32_t stored_size;
  int32_t size;             /* once decompressed, levels included */
  int32_t entries;          /* values and nulls */
  int32_t rows;             /* that start in it; under a list, -1 until they are counted */
  int32_t repetition_bytes; /* of a V2 page, whose levels are never compressed; otherwise 0 */
  int32_t definition_bytes;
  uint32_t checksum;
  int32_t header_size;
  uint8_t type;
  uint8_t encoding; /* never PLAIN_DICTIONARY; PLAIN for a dictionary page */
  bool repetitions_from_top;
  bool definitions_from_top;
  bool has_checksum; /* and it is to be verified */
  bool is_compressed;
} lam_page;

typedef struct lam_sections {
  lam_runs repetitions;
  lam_runs definitions;
  lam_span values;
} lam_sections;

LAM_RULE bool lam_encoding_suits(int32_t encoding, int physical) {
  bool is_integer = physical == LAM_INT32 || physical == LAM_INT64;
  switch (encoding) {
  case LAM_PLAIN:
  case LAM_RLE_DICTIONARY:
    return true;
  case LAM_RLE:
    return physical == LAM_BOOLEAN;
  case LAM_DELTA_BINARY_PACKED:
    return is_integer;
  case LAM_DELTA_LENGTH_BYTE_ARRAY:
    return physical == LAM_BYTE_ARRAY;
  case LAM_DELTA_BYTE_ARRAY:
    return physical == LAM_BYTE_ARRAY || physical == LAM_FIXED_LEN_BYTE_ARRAY;
  case LAM_BYTE_STREAM_SPLIT:
    return physical != LAM_BOOLEAN && physical != LAM_BYTE_ARRAY && physical != LAM_INT96;
  default:
    return false;
  }
}

LAM_RULE int32_t lam_page_level_bytes(const lam_page *page) {
  return page->repetition_bytes + page->definition_bytes;
}

/* Takes runs that follow their length from the start of `rest`. */
LAM_RULE bool lam_take_runs(lam_span *rest, int width, lam_runs *runs) {
  if (rest->size < LAM_LENGTH_BYTES || lam_load32(rest->data) > rest->size - LAM_LENGTH_BYTES)
    return false;
  int64_t size = lam_load32(rest->data);
  *runs = lam_runs_open(rest->data + LAM_LENGTH_BYTES, size, width);
  rest->data += LAM_LENGTH_BYTES + size;
  rest->size -= LAM_LENGTH_BYTES + size;
  return true;
}

LAM_RULE bool lam_take_levels(lam_span *rest, uint32_t count, int width, bool from_top,
                              lam_runs *runs) {
  if (width == 0 || count == 0) {
    *runs = lam_runs_open(rest->data, 0, 0);
    return true;
  }
  if (!from_top)
    return lam_take_runs(rest, width, runs);
  int64_t size = lam_bitmap_bytes((int64_t)count * width);
  if (size > rest->size)
    return false;
  *runs = lam_runs_open_from_top(rest->data, count, width);
  rest->data += size;
  rest->size -= size;
  return true;
}

/* `body` is what follows a V2 page's levels, or all of another page, decompressed. */
LAM_RULE bool lam_page_sections(const lam_page *page, const uint8_t *stored, const uint8_t *body,
                                lam_levels most, lam_sections *sections) {
  int repetition_width = lam_bit_width(most.repetition);
  int definition_width = lam_bit_width(most.valid);
  sections->values.data = body;
  sections->values.size = page->size - lam_page_level_bytes(page);
  if (page->type == LAM_DATA_PAGE)
    return lam_take_levels(&sections->values, (uint32_t)page->entries, repetition_width,
                           page->repetitions_from_top, &sections->repetitions) &&
           lam_take_levels(&sections->values, (uint32_t)page->entries, definition_width,
                           page->definitions_from_top, &sections->definitions);
  sections->repetitions = lam_runs_open(stored, page->repetition_bytes, repetition_width);
  sections->definitions =
      lam_runs_open(stored + page->repetition_bytes, page->definition_bytes, definition_width);
  return true;
}

/* Dictionary indices or RLE booleans. Damage shows as runs that end early. */
LAM_RULE lam_runs lam_value_runs(int encoding, lam_span values) {
  lam_runs runs = lam_runs_open(values.data, 0, 1);
  if (encoding == LAM_RLE)
    lam_take_runs(&values, 1, &runs);
  else if (values.size > 0 && values.data[0] <= LAM_MAX_INDEX_BITS)
    runs = lam_runs_open(values.data + 1, values.size - 1, values.data[0]);
  return runs;
}

LAM_RULE bool lam_starts_slot(lam_levels field, uint32_t repetition, uint32_t definition) {
  return (repetition <= field.repetition) & (definition >= field.slot);
}

#endif
