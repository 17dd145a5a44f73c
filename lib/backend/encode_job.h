/* What the writer asks a back end to encode, and the steps that both back ends take alike. */
#ifndef LAM_BACKEND_ENCODE_JOB_H
#define LAM_BACKEND_ENCODE_JOB_H

#include "core/array.h"
#include "core/context.h"
#include "format/codec.h"
#include "format/schema.h"
#include "rules/bounds.h"
#include "rules/weight.h"

LAM_BEGIN_C

/* `weigh` adds to weights[i] the weight of rows [i * step, (i + 1) * step) of these columns. The
 * nodes are host structs that point to back-end memory. */
typedef struct lam_weigh_job {
  lam_context *context;
  const lam_path *paths;
  const lam_node *const *nodes; /* for each column */
  int64_t column_count;
  int64_t first_index;
  int64_t rows;
  int64_t step;
  int64_t *weights;
} lam_weigh_job;

/* A column of a row group as levels and dense values. The arrays are in back-end memory. */
typedef struct lam_shredded {
  lam_path path;
  int64_t rows;
  int64_t entries;
  uint8_t *repetitions;   /* NULL without a list */
  uint8_t *definitions;   /* NULL if every entry is a value */
  uint32_t *row_entries;  /* each row's first entry; NULL without a list */
  uint32_t *entry_values; /* on the GPU, with `definitions`: the values before each entry */
  lam_values values;
} lam_shredded;

/* A run of rows of one column. */
typedef struct lam_fragment {
  uint32_t entries;
  uint32_t values;
  int64_t text_bytes;
} lam_fragment;

typedef struct lam_chunk {
  const lam_field *leaf;

  /* `shred` reads the slices, whose nodes are host structs that point to back-end memory. It is
   * given `path` and `rows`, and fills the rest. */
  const lam_slice *slices;
  int64_t slice_count;
  lam_shredded data;

  /* `measure_fragments` fills the host array of each chunk that `wants_measure`. */
  bool wants_measure;
  int64_t fragment_rows;
  int64_t fragment_count;
  lam_fragment *fragments;

  /* `build_dictionaries` numbers the seeds and then the values in order of first appearance, for
   * each chunk with a limit. It gives up if their PLAIN bytes pass the limit. */
  int64_t dictionary_limit;
  lam_values seeds;
  bool has_dictionary;
  lam_values dictionary;
  uint32_t *indices; /* for each value */

  /* `fill_bloom_filters` fills these zeroed host bytes, for each chunk that has some. */
  uint8_t *bloom;
  int64_t bloom_bytes;
} lam_chunk;

typedef struct lam_encode_job {
  lam_context *context;
  lam_arena *host;    /* both arenas last until the job's pages are encoded */
  lam_arena *scratch; /* back-end memory */
  lam_chunk *chunks;
  int64_t chunk_count;
  int32_t codec;
  int32_t level;
  bool version_2;
} lam_encode_job;

/* A page to write. For a dictionary page, the values are the dictionary's. */
typedef struct lam_page_plan {
  int32_t chunk;
  uint32_t rows;
  uint32_t first_entry;
  uint32_t entries;
  uint32_t first_value;
  uint32_t values;
  uint32_t text_bytes;
  uint32_t capacity; /* its encoded size is at most this */
  uint8_t encoding;
  bool is_dictionary;
  int64_t bounds_offset;
} lam_page_plan;

typedef struct lam_page_result {
  uint32_t repetition_bytes;
  uint32_t definition_bytes;
  uint32_t size;
  uint32_t stored_size;
  uint32_t checksum;
  uint32_t header_size;
  lam_page_summary summary;
} lam_page_result;

/* `encode_pages` fills the results and bounds, which are on the host, and makes `output`: each
 * page's header and stored bytes, one after the other, in back-end memory. */
typedef struct lam_page_batch {
  const lam_page_plan *plans;
  lam_page_result *results;
  int64_t count;
  uint8_t *bounds; /* the pages' offsets in it ascend, from the first's to `bounds_end` */
  int64_t bounds_end;
  lam_part output;
} lam_page_batch;

LAM_RULE int64_t lam_entries_before(const lam_shredded *data, int64_t row) {
  if (row >= data->rows)
    return data->entries;
  return data->row_entries ? data->row_entries[row] : row;
}

LAM_RULE lam_values lam_page_values_of(const lam_shredded *data, lam_values dictionary,
                                       const lam_page_plan *plan) {
  lam_values values = {data->values.data +
                           (int64_t)plan->first_value * lam_dense_width(&data->path.type),
                       plan->values, plan->text_bytes};
  return plan->is_dictionary ? dictionary : values;
}

/* Appends the header of a page whose other results are known, and sets `header_size`. */
lam_status lam_page_write_header(const lam_encode_job *job, const lam_page_plan *plan,
                                 lam_page_result *result, lam_bytes *bytes, lam_error *error);

/* Compresses an encoded page on this thread, and appends it with its header. */
lam_status lam_page_seal(const lam_encode_job *job, const lam_page_plan *plan,
                         const uint8_t *encoded, lam_codec_state *codec, lam_page_result *result,
                         lam_bytes *bytes, lam_error *error);

/* Allocates a chunk's shredded arrays, once a path with a list has its `entries`. `*values` is
 * where to gather the values, or NULL if the chunk's one slice already has them in dense form. */
lam_status lam_chunk_make_room(lam_encode_job *job, lam_chunk *chunk, uint8_t **values,
                               lam_error *error);

lam_status lam_chunk_fault(const lam_chunk *chunk, lam_fault_kind fault, lam_error *error);

/* The most entries that a dictionary within the chunk's limit can have. */
int64_t lam_chunk_most_keys(const lam_chunk *chunk);

/* What a chunk's Bloom filter is filled from. */
static inline lam_values lam_chunk_distinct(const lam_chunk *chunk) {
  return chunk->has_dictionary ? chunk->dictionary : chunk->data.values;
}

LAM_END_C

#endif
