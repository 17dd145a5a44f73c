/* Parquet's Thrift structures as C structs, with their tables for lam_thrift_read and _write.
 *
 * Each struct starts with `present`, in which bit N says that field N is set. The reader fills
 * it. The writer emits required fields always, and optional ones whose bit is set. */
#ifndef LAM_FORMAT_METADATA_H
#define LAM_FORMAT_METADATA_H

#include "format/thrift.h"
#include "rules/types.h"

LAM_BEGIN_C

#define LAM_HAS(structure, field) (((structure)->present >> (field)) & 1U)
#define LAM_BIT(field) (1U << (field))
#define LAM_LIST_OF(type)                                                                          \
  struct {                                                                                         \
    type *items;                                                                                   \
    int64_t count;                                                                                 \
  }

enum {
  LAM_STATISTICS_MAX = 1,
  LAM_STATISTICS_MIN,
  LAM_STATISTICS_NULL_COUNT,
  LAM_STATISTICS_DISTINCT_COUNT,
  LAM_STATISTICS_MAX_VALUE,
  LAM_STATISTICS_MIN_VALUE,
  LAM_STATISTICS_IS_MAX_VALUE_EXACT,
  LAM_STATISTICS_IS_MIN_VALUE_EXACT,
  LAM_STATISTICS_NAN_COUNT
};
typedef struct lam_statistics {
  uint32_t present;
  lam_span max, min;
  int64_t null_count, distinct_count;
  lam_span max_value, min_value;
  bool is_max_value_exact, is_min_value_exact;
  int64_t nan_count;
} lam_statistics;

enum { LAM_SIZE_STATISTICS_BYTES = 1 };
typedef struct lam_size_statistics {
  uint32_t present;
  int64_t unencoded_byte_array_data_bytes;
} lam_size_statistics;

enum { LAM_DATA_PAGE_STATISTICS = 5 };
typedef struct lam_data_page_header {
  uint32_t present;
  int32_t num_values, encoding, definition_level_encoding, repetition_level_encoding;
  lam_statistics statistics;
} lam_data_page_header;

typedef struct lam_dictionary_page_header {
  uint32_t present;
  int32_t num_values, encoding;
} lam_dictionary_page_header;

enum { LAM_DATA_PAGE_V2_IS_COMPRESSED = 7, LAM_DATA_PAGE_V2_STATISTICS };
typedef struct lam_data_page_header_v2 {
  uint32_t present;
  int32_t num_values, num_nulls, num_rows, encoding;
  int32_t definition_levels_byte_length, repetition_levels_byte_length;
  bool is_compressed; /* counts as true when absent */
  lam_statistics statistics;
} lam_data_page_header_v2;

enum { LAM_PAGE_CRC = 4, LAM_PAGE_DATA, LAM_PAGE_DICTIONARY = 7, LAM_PAGE_DATA_V2 };
typedef struct lam_page_header {
  uint32_t present;
  int32_t type, uncompressed_page_size, compressed_page_size, crc;
  lam_data_page_header data_page_header;
  lam_dictionary_page_header dictionary_page_header;
  lam_data_page_header_v2 data_page_header_v2;
} lam_page_header;

typedef struct lam_page_encoding_stats {
  uint32_t present;
  int32_t page_type, encoding, count;
} lam_page_encoding_stats;

enum {
  LAM_COLUMN_DICTIONARY_PAGE_OFFSET = 11,
  LAM_COLUMN_STATISTICS,
  LAM_COLUMN_ENCODING_STATS,
  LAM_COLUMN_BLOOM_FILTER_OFFSET,
  LAM_COLUMN_BLOOM_FILTER_LENGTH,
  LAM_COLUMN_SIZE_STATISTICS
};
typedef struct lam_column_metadata {
  uint32_t present;
  int32_t type;
  LAM_LIST_OF(int32_t) encodings;
  LAM_LIST_OF(lam_span) path_in_schema;
  int32_t codec;
  int64_t num_values, total_uncompressed_size, total_compressed_size;
  int64_t data_page_offset, dictionary_page_offset;
  lam_statistics statistics;
  LAM_LIST_OF(lam_page_encoding_stats) encoding_stats;
  int64_t bloom_filter_offset;
  int32_t bloom_filter_length;
  lam_size_statistics size_statistics;
} lam_column_metadata;

enum {
  LAM_CHUNK_FILE_PATH = 1,
  LAM_CHUNK_META_DATA = 3,
  LAM_CHUNK_OFFSET_INDEX_OFFSET,
  LAM_CHUNK_OFFSET_INDEX_LENGTH,
  LAM_CHUNK_COLUMN_INDEX_OFFSET,
  LAM_CHUNK_COLUMN_INDEX_LENGTH,
  LAM_CHUNK_CRYPTO_METADATA
};
typedef struct lam_column_chunk {
  uint32_t present;
  lam_span file_path;
  int64_t file_offset;
  lam_column_metadata meta_data;
  int64_t offset_index_offset, column_index_offset;
  int32_t offset_index_length, column_index_length;
} lam_column_chunk;

enum { LAM_ROW_GROUP_FILE_OFFSET = 5, LAM_ROW_GROUP_TOTAL_COMPRESSED_SIZE };
typedef struct lam_row_group {
  uint32_t present;
  LAM_LIST_OF(lam_span) columns; /* each the encoded bytes of a lam_column_chunk */
  int64_t total_byte_size, num_rows, file_offset, total_compressed_size;
} lam_row_group;

typedef struct lam_page_location {
  uint32_t present;
  int32_t compressed_page_size;
  int64_t offset, first_row_index;
} lam_page_location;

typedef struct lam_offset_index {
  uint32_t present;
  LAM_LIST_OF(lam_page_location) page_locations;
} lam_offset_index;

enum lam_boundary_order { LAM_UNORDERED, LAM_ASCENDING, LAM_DESCENDING };
enum { LAM_COLUMN_INDEX_NULL_COUNTS = 5, LAM_COLUMN_INDEX_NAN_COUNTS = 8 };
typedef struct lam_column_index {
  uint32_t present;
  LAM_LIST_OF(bool) null_pages;
  LAM_LIST_OF(lam_span) min_values;
  LAM_LIST_OF(lam_span) max_values;
  int32_t boundary_order;
  LAM_LIST_OF(int64_t) null_counts;
  LAM_LIST_OF(int64_t) nan_counts;
} lam_column_index;

/* A union of empty structs: `present` says which. */
typedef struct lam_choice {
  uint32_t present;
} lam_choice;

enum { LAM_BLOOM_STANDARD = 1 }; /* split blocks, XXH64, uncompressed */
typedef struct lam_bloom_filter_header {
  uint32_t present;
  int32_t num_bytes;
  lam_choice algorithm, hash, compression;
} lam_bloom_filter_header;

extern const lam_thrift_struct lam_page_header_type, lam_column_chunk_type, lam_offset_index_type,
    lam_column_index_type, lam_bloom_filter_header_type;

/* The specification's names, or "unknown". */
const char *lam_physical_name(int32_t physical);
const char *lam_encoding_name(int32_t encoding);
const char *lam_codec_name(int32_t codec);

LAM_END_C

#endif
