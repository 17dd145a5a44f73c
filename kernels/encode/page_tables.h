/* What the page kernels know about a batch of pages. */
#ifndef LAM_ENCODE_PAGE_TABLES_H
#define LAM_ENCODE_PAGE_TABLES_H

#include "codec/codec.h"
#include "cuda_backend.h"

LAM_BEGIN_C

typedef struct lam_device_chunk {
  lam_shredded data;
  lam_values dictionary;
  const uint32_t *indices;
} lam_device_chunk;

/* Where a page's header is among all the headers, and where the page goes in the output. */
typedef struct lam_page_target {
  int64_t header;
  int64_t output;
} lam_page_target;

typedef struct lam_page_tables {
  const lam_device_chunk *chunks; /* from the first page's on */
  const lam_page_plan *plans;
  lam_page_result *results;
  lam_codec_item *items; /* each page's room as input, and its compressed room as output */
  uint32_t *bulk_starts; /* where the bytes that are only copied start in each page */

  uint8_t *bounds; /* from the first page's on */
  int64_t count;
  int32_t threads; /* in a block that takes a page */
  bool version_2;
  const lam_page_target *targets; /* one more than the pages */
  const uint8_t *headers;
  uint8_t *output;
} lam_page_tables;

/* The kernels, in the order of use. The first leaves the encoded sizes in the items. */
void lam_launch_encode_runs(lam_stream *stream, const lam_page_tables *tables);
void lam_launch_copy_values(lam_stream *stream, const lam_page_tables *tables);
void lam_launch_find_bounds(lam_stream *stream, const lam_page_tables *tables);

/* Around compression: V2 levels pass by the codec, and then the stored bytes become the inputs. */
void lam_launch_pass_levels(lam_stream *stream, const lam_page_tables *tables);
void lam_launch_take_compressed(lam_stream *stream, const lam_page_tables *tables);
void lam_launch_gather_pages(lam_stream *stream, const lam_page_tables *tables);

LAM_RULE const lam_device_chunk *lam_chunk_of_page(const lam_page_tables *tables, int64_t page) {
  return &tables->chunks[tables->plans[page].chunk - tables->plans->chunk];
}

LAM_END_C

#endif
