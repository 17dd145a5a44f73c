/* The one table of Parquet's Thrift fields, and the names of its enumerations. */
#include "format/metadata.h"

#define FIELD(owner, member, kind, item_kind, type)                                                \
  { #member, type, offsetof(owner, member), LAM_THRIFT_##kind, LAM_THRIFT_##item_kind }
#define VALUE(owner, member, kind) FIELD(owner, member, kind, SKIPPED, NULL)
#define STRUCT(owner, member, type) FIELD(owner, member, STRUCT, SKIPPED, &(type))
#define LIST(owner, member, item_kind) FIELD(owner, member, LIST, item_kind, NULL)
#define STRUCTS(owner, member, type) FIELD(owner, member, LIST, STRUCT, &(type))
#define MARKER(name)                                                                               \
  { #name, NULL, 0, LAM_THRIFT_MARKER, LAM_THRIFT_SKIPPED }
#define LOGICAL(name, member)                                                                      \
  {                                                                                                \
#name, &member##_type, offsetof(lam_logical_type, member), LAM_THRIFT_STRUCT,                  \
        LAM_THRIFT_SKIPPED                                                                         \
  }

#define TABLE(thrift_name, owner, table)                                                           \
  .name = (thrift_name), .fields = (table), .field_limit = LAM_COUNT_OF(table),                    \
  .size = sizeof(owner)

/* The fields from 1 to `id`. */
#define UP_TO(id) (LAM_BIT((id) + 1) - LAM_BIT(1))

static const lam_thrift_field statistics_fields[] = {
    [1] = VALUE(lam_statistics, max, BINARY),
    [2] = VALUE(lam_statistics, min, BINARY),
    [3] = VALUE(lam_statistics, null_count, I64),
    [4] = VALUE(lam_statistics, distinct_count, I64),
    [5] = VALUE(lam_statistics, max_value, BINARY),
    [6] = VALUE(lam_statistics, min_value, BINARY),
    [7] = VALUE(lam_statistics, is_max_value_exact, BOOL),
    [8] = VALUE(lam_statistics, is_min_value_exact, BOOL),
    [9] = VALUE(lam_statistics, nan_count, I64),
};
static const lam_thrift_struct statistics_type = {
    TABLE("Statistics", lam_statistics, statistics_fields)};

static const lam_thrift_field size_statistics_fields[] = {
    [1] = VALUE(lam_size_statistics, unencoded_byte_array_data_bytes, I64),
};
static const lam_thrift_struct size_statistics_type = {
    TABLE("SizeStatistics", lam_size_statistics, size_statistics_fields)};

static const lam_thrift_field data_page_header_fields[] = {
    [1] = VALUE(lam_data_page_header, num_values, I32),
    [2] = VALUE(lam_data_page_header, encoding, I32),
    [3] = VALUE(lam_data_page_header, definition_level_encoding, I32),
    [4] = VALUE(lam_data_page_header, repetition_level_encoding, I32),
    [5] = STRUCT(lam_data_page_header, statistics, statistics_type),
};
static const lam_thrift_struct data_page_header_type = {
    TABLE("DataPageHeader", lam_data_page_header, data_page_header_fields), .required = UP_TO(4)};

static const lam_thrift_field dictionary_page_header_fields[] = {
    [1] = VALUE(lam_dictionary_page_header, num_values, I32),
    [2] = VALUE(lam_dictionary_page_header, encoding, I32),
};
static const lam_thrift_struct dictionary_page_header_type = {
    TABLE("DictionaryPageHeader", lam_dictionary_page_header, dictionary_page_header_fields),
    .required = UP_TO(2)};

static const lam_thrift_field data_page_header_v2_fields[] = {
    [1] = VALUE(lam_data_page_header_v2, num_values, I32),
    [2] = VALUE(lam_data_page_header_v2, num_nulls, I32),
    [3] = VALUE(lam_data_page_header_v2, num_rows, I32),
    [4] = VALUE(lam_data_page_header_v2, encoding, I32),
    [5] = VALUE(lam_data_page_header_v2, definition_levels_byte_length, I32),
    [6] = VALUE(lam_data_page_header_v2, repetition_levels_byte_length, I32),
    [7] = VALUE(lam_data_page_header_v2, is_compressed, BOOL),
    [8] = STRUCT(lam_data_page_header_v2, statistics, statistics_type),
};
static const lam_thrift_struct data_page_header_v2_type = {
    TABLE("DataPageHeaderV2", lam_data_page_header_v2, data_page_header_v2_fields),
    .required = UP_TO(6)};

static const lam_thrift_field page_header_fields[] = {
    [1] = VALUE(lam_page_header, type, I32),
    [2] = VALUE(lam_page_header, uncompressed_page_size, I32),
    [3] = VALUE(lam_page_header, compressed_page_size, I32),
    [4] = VALUE(lam_page_header, crc, I32),
    [5] = STRUCT(lam_page_header, data_page_header, data_page_header_type),
    [7] = STRUCT(lam_page_header, dictionary_page_header, dictionary_page_header_type),
    [8] = STRUCT(lam_page_header, data_page_header_v2, data_page_header_v2_type),
};
const lam_thrift_struct lam_page_header_type = {
    TABLE("PageHeader", lam_page_header, page_header_fields), .required = UP_TO(3)};

static const lam_thrift_field page_encoding_stats_fields[] = {
    [1] = VALUE(lam_page_encoding_stats, page_type, I32),
    [2] = VALUE(lam_page_encoding_stats, encoding, I32),
    [3] = VALUE(lam_page_encoding_stats, count, I32),
};
static const lam_thrift_struct page_encoding_stats_type = {
    TABLE("PageEncodingStats", lam_page_encoding_stats, page_encoding_stats_fields),
    .required = UP_TO(3)};

static const lam_thrift_field column_metadata_fields[] = {
    [1] = VALUE(lam_column_metadata, type, I32),
    [2] = LIST(lam_column_metadata, encodings, I32),
    [3] = LIST(lam_column_metadata, path_in_schema, BINARY),
    [4] = VALUE(lam_column_metadata, codec, I32),
    [5] = VALUE(lam_column_metadata, num_values, I64),
    [6] = VALUE(lam_column_metadata, total_uncompressed_size, I64),
    [7] = VALUE(lam_column_metadata, total_compressed_size, I64),
    [9] = VALUE(lam_column_metadata, data_page_offset, I64),
    [11] = VALUE(lam_column_metadata, dictionary_page_offset, I64),
    [12] = STRUCT(lam_column_metadata, statistics, statistics_type),
    [13] = STRUCTS(lam_column_metadata, encoding_stats, page_encoding_stats_type),
    [14] = VALUE(lam_column_metadata, bloom_filter_offset, I64),
    [15] = VALUE(lam_column_metadata, bloom_filter_length, I32),
    [16] = STRUCT(lam_column_metadata, size_statistics, size_statistics_type),
};
static const lam_thrift_struct column_metadata_type = {
    TABLE("ColumnMetaData", lam_column_metadata, column_metadata_fields),
    .required = UP_TO(7) | LAM_BIT(9), .often_omitted = LAM_BIT(3)};

static const lam_thrift_field column_chunk_fields[] = {
    [1] = VALUE(lam_column_chunk, file_path, BINARY),
    [2] = VALUE(lam_column_chunk, file_offset, I64),
    [3] = STRUCT(lam_column_chunk, meta_data, column_metadata_type),
    [4] = VALUE(lam_column_chunk, offset_index_offset, I64),
    [5] = VALUE(lam_column_chunk, offset_index_length, I32),
    [6] = VALUE(lam_column_chunk, column_index_offset, I64),
    [7] = VALUE(lam_column_chunk, column_index_length, I32),
    [8] = MARKER(crypto_metadata),
};
const lam_thrift_struct lam_column_chunk_type = {
    TABLE("ColumnChunk", lam_column_chunk, column_chunk_fields), .required = LAM_BIT(2),
    .often_omitted = LAM_BIT(2)};

static const lam_thrift_field row_group_fields[] = {
    [1] = LIST(lam_row_group, columns, ENCODED),
    [2] = VALUE(lam_row_group, total_byte_size, I64),
    [3] = VALUE(lam_row_group, num_rows, I64),
    [5] = VALUE(lam_row_group, file_offset, I64),
    [6] = VALUE(lam_row_group, total_compressed_size, I64),
};
static const lam_thrift_struct row_group_type = {TABLE("RowGroup", lam_row_group, row_group_fields),
                                                 .required = UP_TO(3)};

static const lam_thrift_field page_location_fields[] = {
    [1] = VALUE(lam_page_location, offset, I64),
    [2] = VALUE(lam_page_location, compressed_page_size, I32),
    [3] = VALUE(lam_page_location, first_row_index, I64),
};
static const lam_thrift_struct page_location_type = {
    TABLE("PageLocation", lam_page_location, page_location_fields), .required = UP_TO(3)};

static const lam_thrift_field offset_index_fields[] = {
    [1] = STRUCTS(lam_offset_index, page_locations, page_location_type),
};
const lam_thrift_struct lam_offset_index_type = {
    TABLE("OffsetIndex", lam_offset_index, offset_index_fields), .required = UP_TO(1)};

static const lam_thrift_field column_index_fields[] = {
    [1] = LIST(lam_column_index, null_pages, BOOL),
    [2] = LIST(lam_column_index, min_values, BINARY),
    [3] = LIST(lam_column_index, max_values, BINARY),
    [4] = VALUE(lam_column_index, boundary_order, I32),
    [5] = LIST(lam_column_index, null_counts, I64),
    [8] = LIST(lam_column_index, nan_counts, I64),
};
const lam_thrift_struct lam_column_index_type = {
    TABLE("ColumnIndex", lam_column_index, column_index_fields), .required = UP_TO(4)};

static const lam_thrift_field bloom_choice_fields[] = {
    [1] = MARKER(standard),
};
static const lam_thrift_struct bloom_choice_type = {
    TABLE("BloomFilter union", lam_choice, bloom_choice_fields)};

static const lam_thrift_field bloom_filter_header_fields[] = {
    [1] = VALUE(lam_bloom_filter_header, num_bytes, I32),
    [2] = STRUCT(lam_bloom_filter_header, algorithm, bloom_choice_type),
    [3] = STRUCT(lam_bloom_filter_header, hash, bloom_choice_type),
    [4] = STRUCT(lam_bloom_filter_header, compression, bloom_choice_type),
};
const lam_thrift_struct lam_bloom_filter_header_type = {
    TABLE("BloomFilterHeader", lam_bloom_filter_header, bloom_filter_header_fields),
    .required = UP_TO(4)};

static const lam_thrift_field decimal_fields[] = {
    [1] = VALUE(lam_decimal_type, scale, I32),
    [2] = VALUE(lam_decimal_type, precision, I32),
};
static const lam_thrift_struct decimal_type = {
    TABLE("DecimalType", lam_decimal_type, decimal_fields), .required = UP_TO(2)};

static const lam_thrift_field time_unit_fields[] = {
    [1] = MARKER(MILLIS),
    [2] = MARKER(MICROS),
    [3] = MARKER(NANOS),
};
static const lam_thrift_struct time_unit_type = {TABLE("TimeUnit", lam_choice, time_unit_fields)};

static const lam_thrift_field time_fields[] = {
    [1] = VALUE(lam_time_type, is_adjusted_to_utc, BOOL),
    [2] = STRUCT(lam_time_type, unit, time_unit_type),
};
static const lam_thrift_struct time_type = {TABLE("TimeType", lam_time_type, time_fields),
                                            .required = UP_TO(2)};

static const lam_thrift_field integer_fields[] = {
    [1] = VALUE(lam_integer_type, bit_width, I8),
    [2] = VALUE(lam_integer_type, is_signed, BOOL),
};
static const lam_thrift_struct integer_type = {TABLE("IntType", lam_integer_type, integer_fields),
                                               .required = UP_TO(2)};

static const lam_thrift_field variant_fields[] = {
    [1] = VALUE(lam_variant_type, specification_version, I8),
};
static const lam_thrift_struct variant_type = {
    TABLE("VariantType", lam_variant_type, variant_fields)};

static const lam_thrift_field spatial_fields[] = {
    [1] = VALUE(lam_spatial_type, crs, BINARY),
    [2] = VALUE(lam_spatial_type, algorithm, I32),
};
static const lam_thrift_struct spatial_type = {
    TABLE("GeographyType", lam_spatial_type, spatial_fields)};

static const lam_thrift_field logical_fields[] = {
    [1] = MARKER(STRING),
    [2] = MARKER(MAP),
    [3] = MARKER(LIST),
    [4] = MARKER(ENUM),
    [5] = LOGICAL(DECIMAL, decimal),
    [6] = MARKER(DATE),
    [7] = LOGICAL(TIME, time),
    [8] = LOGICAL(TIMESTAMP, time),
    [10] = LOGICAL(INTEGER, integer),
    [11] = MARKER(UNKNOWN),
    [12] = MARKER(JSON),
    [13] = MARKER(BSON),
    [14] = MARKER(UUID),
    [15] = MARKER(FLOAT16),
    [16] = LOGICAL(VARIANT, variant),
    [17] = LOGICAL(GEOMETRY, spatial),
    [18] = LOGICAL(GEOGRAPHY, spatial),
    [19] = MARKER(FILE),
};
static const lam_thrift_struct logical_type = {
    TABLE("LogicalType", lam_logical_type, logical_fields)};

static const lam_thrift_field schema_element_fields[] = {
    [1] = VALUE(lam_schema_element, type, I32),
    [2] = VALUE(lam_schema_element, type_length, I32),
    [3] = VALUE(lam_schema_element, repetition_type, I32),
    [4] = VALUE(lam_schema_element, name, BINARY),
    [5] = VALUE(lam_schema_element, num_children, I32),
    [6] = VALUE(lam_schema_element, converted_type, I32),
    [7] = VALUE(lam_schema_element, scale, I32),
    [8] = VALUE(lam_schema_element, precision, I32),
    [9] = VALUE(lam_schema_element, field_id, I32),
    [10] = STRUCT(lam_schema_element, logical_type, logical_type),
};
static const lam_thrift_struct schema_element_type = {
    TABLE("SchemaElement", lam_schema_element, schema_element_fields), .required = LAM_BIT(4)};

static const lam_thrift_field key_value_fields[] = {
    [1] = VALUE(lam_key_value, key, BINARY),
    [2] = VALUE(lam_key_value, value, BINARY),
};
static const lam_thrift_struct key_value_type = {TABLE("KeyValue", lam_key_value, key_value_fields),
                                                 .required = UP_TO(1)};

static const lam_thrift_field column_order_fields[] = {
    [1] = MARKER(TYPE_ORDER),
    [2] = MARKER(IEEE_754_TOTAL_ORDER),
    [3] = MARKER(INT96_TIMESTAMP_ORDER),
};
static const lam_thrift_struct column_order_type = {
    TABLE("ColumnOrder", lam_choice, column_order_fields)};

static const lam_thrift_field file_metadata_fields[] = {
    [1] = VALUE(lam_file_metadata, version, I32),
    [2] = STRUCTS(lam_file_metadata, schema, schema_element_type),
    [3] = VALUE(lam_file_metadata, num_rows, I64),
    [4] = STRUCTS(lam_file_metadata, row_groups, row_group_type),
    [5] = STRUCTS(lam_file_metadata, key_value_metadata, key_value_type),
    [6] = VALUE(lam_file_metadata, created_by, BINARY),
    [7] = STRUCTS(lam_file_metadata, column_orders, column_order_type),
    [8] = MARKER(encryption_algorithm),
};
const lam_thrift_struct lam_file_metadata_type = {
    TABLE("FileMetaData", lam_file_metadata, file_metadata_fields), .required = UP_TO(4)};

static const char *name_in(const char *const *names, int64_t count, int32_t value) {
  return value >= 0 && value < count && names[value] ? names[value] : "unknown";
}

const char *lam_physical_name(int32_t physical) {
  static const char *const names[] = {"BOOLEAN", "INT32",  "INT64",      "INT96",
                                      "FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"};
  return name_in(names, LAM_COUNT_OF(names), physical);
}

const char *lam_encoding_name(int32_t encoding) {
  static const char *const names[] = {"PLAIN",
                                      NULL,
                                      "PLAIN_DICTIONARY",
                                      "RLE",
                                      "BIT_PACKED",
                                      "DELTA_BINARY_PACKED",
                                      "DELTA_LENGTH_BYTE_ARRAY",
                                      "DELTA_BYTE_ARRAY",
                                      "RLE_DICTIONARY",
                                      "BYTE_STREAM_SPLIT",
                                      "ALP"};
  return name_in(names, LAM_COUNT_OF(names), encoding);
}

const char *lam_codec_name(int32_t codec) {
  static const char *const names[] = {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO",
                                      "BROTLI",       "LZ4",    "ZSTD", "LZ4_RAW"};
  return name_in(names, LAM_COUNT_OF(names), codec);
}

const char *lam_page_type_name(int32_t type) {
  static const char *const names[] = {"DATA_PAGE", "INDEX_PAGE", "DICTIONARY_PAGE", "DATA_PAGE_V2"};
  return name_in(names, LAM_COUNT_OF(names), type);
}

const char *lam_logical_name(int32_t logical) {
  if (logical == LAM_LOGICAL_INTERVAL)
    return "INTERVAL";
  return logical > 0 && logical < logical_type.field_limit ? logical_fields[logical].name
                                                           : "unknown";
}
