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

enum lam_repetition { LAM_REQUIRED, LAM_OPTIONAL, LAM_REPEATED };

/* The members of the LogicalType union. */
enum lam_logical {
  LAM_LOGICAL_NONE,
  LAM_LOGICAL_STRING,
  LAM_LOGICAL_MAP,
  LAM_LOGICAL_LIST,
  LAM_LOGICAL_ENUM,
  LAM_LOGICAL_DECIMAL,
  LAM_LOGICAL_DATE,
  LAM_LOGICAL_TIME,
  LAM_LOGICAL_TIMESTAMP,
  LAM_LOGICAL_INTERVAL, /* reserved in the union: a file spells it as a converted type */
  LAM_LOGICAL_INTEGER,
  LAM_LOGICAL_NULL,
  LAM_LOGICAL_JSON,
  LAM_LOGICAL_BSON,
  LAM_LOGICAL_UUID,
  LAM_LOGICAL_FLOAT16,
  LAM_LOGICAL_VARIANT,
  LAM_LOGICAL_GEOMETRY,
  LAM_LOGICAL_GEOGRAPHY,
  LAM_LOGICAL_FILE
};

typedef struct lam_decimal_type {
  uint32_t present;
  int32_t scale, precision;
} lam_decimal_type;

/* Arrow's numbers for the units, which but for seconds are the members of Parquet's union. */
enum lam_time_unit { LAM_SECONDS, LAM_MILLIS, LAM_MICROS, LAM_NANOS };
typedef struct lam_time_type {
  uint32_t present;
  bool is_adjusted_to_utc;
  lam_choice unit;
} lam_time_type;

typedef struct lam_integer_type {
  uint32_t present;
  int8_t bit_width;
  bool is_signed;
} lam_integer_type;

enum { LAM_VARIANT_VERSION = 1 };
typedef struct lam_variant_type {
  uint32_t present;
  int8_t specification_version;
} lam_variant_type;

enum { LAM_SPATIAL_CRS = 1, LAM_SPATIAL_ALGORITHM };
typedef struct lam_spatial_type {
  uint32_t present;
  int32_t algorithm;
  lam_span crs;
} lam_spatial_type;

typedef struct lam_logical_type {
  uint32_t present; /* by enum lam_logical */
  lam_decimal_type decimal;
  lam_time_type time; /* of TIME and TIMESTAMP */
  lam_integer_type integer;
  lam_variant_type variant;
  lam_spatial_type spatial; /* of GEOMETRY and GEOGRAPHY */
} lam_logical_type;

enum {
  LAM_ELEMENT_TYPE = 1,
  LAM_ELEMENT_TYPE_LENGTH,
  LAM_ELEMENT_REPETITION,
  LAM_ELEMENT_NUM_CHILDREN = 5,
  LAM_ELEMENT_CONVERTED_TYPE,
  LAM_ELEMENT_SCALE,
  LAM_ELEMENT_PRECISION,
  LAM_ELEMENT_FIELD_ID,
  LAM_ELEMENT_LOGICAL_TYPE
};
typedef struct lam_schema_element {
  uint32_t present;
  int32_t type, type_length, repetition_type;
  lam_span name;
  int32_t num_children, converted_type, scale, precision, field_id;
  lam_logical_type logical_type;
} lam_schema_element;

enum { LAM_KEY_VALUE_VALUE = 2 };
typedef struct lam_key_value {
  uint32_t present;
  lam_span key, value;
} lam_key_value;
typedef LAM_LIST_OF(lam_key_value) lam_key_values;

/* The members of the ColumnOrder union. */
enum lam_column_order {
  LAM_COLUMN_ORDER_UNKNOWN, /* absent or newer than Lamella: min_value and max_value mean nothing */
  LAM_COLUMN_ORDER_TYPE,
  LAM_COLUMN_ORDER_IEEE_754,
  LAM_COLUMN_ORDER_INT96
};

enum {
  LAM_FILE_KEY_VALUE_METADATA = 5,
  LAM_FILE_CREATED_BY,
  LAM_FILE_COLUMN_ORDERS,
  LAM_FILE_ENCRYPTION_ALGORITHM
};
typedef struct lam_file_metadata {
  uint32_t present;
  int32_t version;
  LAM_LIST_OF(lam_schema_element) schema;
  int64_t num_rows;
  LAM_LIST_OF(lam_row_group) row_groups;
  lam_key_values key_value_metadata;
  lam_span created_by;
  LAM_LIST_OF(lam_choice) column_orders;
} lam_file_metadata;

/* The member of a union that is set, or 0 if it is one that Lamella does not know. */
LAM_RULE int32_t lam_union_member(uint32_t present) {
  int32_t member = 0;
  while (present >> member > 1)
    member++;
  return member;
}

extern const lam_thrift_struct lam_file_metadata_type;
extern const lam_thrift_struct lam_page_header_type, lam_column_chunk_type, lam_offset_index_type,
    lam_column_index_type, lam_bloom_filter_header_type;

/* The specification's names, or "unknown". */
const char *lam_physical_name(int32_t physical);
const char *lam_encoding_name(int32_t encoding);
const char *lam_codec_name(int32_t codec);
const char *lam_page_type_name(int32_t type);
const char *lam_logical_name(int32_t logical);

LAM_END_C

#endif
