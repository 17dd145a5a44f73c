/* Checking a writer's options, and working out what they mean for each column. */
#include "write/writer.h"

#include <strings.h>

enum {
  DEFAULT_ROW_GROUP_ROWS = 1 << 20,
  DEFAULT_PAGE_ROWS = 20000,
  MOST_ROWS = 1 << 30,
  ROW_GROUP_SHARE = 4 /* of the memory limit */
};
#define DEFAULT_ROW_GROUP_BYTES (256 * LAM_MIB)
#define DEFAULT_PAGE_BYTES (512 * LAM_KIB)
#define DEFAULT_DICTIONARY_BYTES LAM_MIB
#define SMALL_LIMIT (768 * LAM_MIB)

static int64_t or_default(int64_t value, int64_t fallback, int64_t most) {
  return lam_min(value ? value : fallback, most);
}

static lam_status set_limits(lam_writer *writer, const lam_writer_options *given,
                             lam_error *error) {
  static const int32_t codecs[] = {LAM_SNAPPY,  LAM_UNCOMPRESSED, LAM_ZSTD,
                                   LAM_LZ4_RAW, LAM_GZIP,         LAM_BROTLI};
  if ((unsigned)given->compression > LAM_COMPRESSION_BROTLI || given->page_version < 0 ||
      given->page_version > 2 ||
      (given->row_group_rows | given->row_group_bytes | given->page_rows | given->page_bytes |
       given->fragment_rows | given->dictionary_bytes) < 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a writer option is out of range");
  writer->codec = codecs[given->compression];
  LAM_TRY(lam_codec_check_level(writer->codec, given->compression_level, error));
  writer->budget = lam_pool_limit(writer->context->pool);
  /* A row group is held whole, so a small limit must make them smaller. */
  int64_t group_bytes =
      writer->budget < SMALL_LIMIT ? writer->budget / ROW_GROUP_SHARE / 2 : DEFAULT_ROW_GROUP_BYTES;
  writer->options = (lam_writer_options){
      .progress = given->progress,
      .compression_level = given->compression_level,
      .page_version = given->page_version,
      .row_group_rows = or_default(given->row_group_rows, DEFAULT_ROW_GROUP_ROWS, MOST_ROWS),
      .row_group_bytes = or_default(given->row_group_bytes, group_bytes, INT64_MAX),
      .page_rows = or_default(given->page_rows, DEFAULT_PAGE_ROWS, MOST_ROWS),
      .page_bytes = or_default(given->page_bytes, DEFAULT_PAGE_BYTES, LAM_GIB),
      .fragment_rows = given->fragment_rows,
      .dictionary_bytes = or_default(given->dictionary_bytes, DEFAULT_DICTIONARY_BYTES, LAM_GIB)};
  return LAM_OK;
}

static lam_path path_of(const lam_field *leaf) {
  lam_path path = {.type = leaf->type, .most = leaf->levels};
  int32_t below_list = 0;
  for (const lam_field *field = leaf; field->parent; field = field->parent) {
    if (!below_list && lam_is_list_layout(field->layout))
      below_list = path.depth;
    path.depth++;
  }
  path.tail = below_list ? path.depth - below_list : 0;
  return path;
}

static lam_status list_columns(lam_writer *writer, lam_error *error) {
  writer->column_count = writer->schema.leaf_count;
  LAM_TRY(LAM_NEW(&writer->arena, writer->columns, writer->column_count, error));
  for (int64_t i = 0; i < writer->column_count; i++) {
    lam_write_column *column = &writer->columns[i];
    column->leaf = writer->schema.leaves[i];
    column->path = path_of(column->leaf);
    column->first_node = writer->node_count;
    column->encoding = column->leaf->type.index_width ? LAM_RLE_DICTIONARY : LAM_ENCODING_BY_SIZE;
    if (column->leaf->type.physical == LAM_BOOLEAN)
      column->encoding = LAM_PLAIN;
    LAM_TRY(lam_schema_column_path(column->leaf, &writer->arena, &column->path_parts,
                                   &column->path_count, error));
    writer->node_count += lam_path_nodes(&column->path);
    if (lam_weight_varies(&column->path))
      writer->varying_count++;
    else
      writer->fixed_weight += lam_entry_weight(&column->path);
  }
  return LAM_OK;
}

static lam_status set_encoding(lam_writer *writer, lam_column_encoding choice, lam_error *error) {
  int32_t encoding =
      strcasecmp(choice.encoding, "dictionary") == 0 ? LAM_RLE_DICTIONARY : LAM_PLAIN;
  while (encoding <= LAM_BYTE_STREAM_SPLIT && strcasecmp(choice.encoding, "dictionary") != 0 &&
         strcasecmp(choice.encoding, lam_encoding_name(encoding)) != 0)
    encoding++;
  if (encoding > LAM_BYTE_STREAM_SPLIT)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "\"%s\" is no encoding; there are plain, dictionary, rle, delta_binary_packed, "
                    "delta_length_byte_array, delta_byte_array and byte_stream_split",
                    choice.encoding);
  const lam_field *field = NULL;
  LAM_TRY(lam_schema_find(&writer->schema, choice.column, &field, error));
  for (int64_t i = field->first_leaf; i < field->first_leaf + field->leaf_count; i++) {
    const lam_field *leaf = writer->columns[i].leaf;
    if (!lam_encoding_suits(encoding, leaf->type.physical) ||
        (encoding == LAM_RLE_DICTIONARY && leaf->type.physical == LAM_BOOLEAN))
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                      "column \"%s\" is stored as %s, which %s cannot encode", leaf->path,
                      lam_physical_name(leaf->type.physical), choice.encoding);
    writer->columns[i].encoding = (uint8_t)encoding;
  }
  return LAM_OK;
}

static lam_status set_bloom(lam_writer *writer, const char *name, lam_error *error) {
  const lam_field *field = NULL;
  LAM_TRY(lam_schema_find(&writer->schema, name, &field, error));
  for (int64_t i = field->first_leaf; i < field->first_leaf + field->leaf_count; i++) {
    if (writer->columns[i].leaf->type.physical == LAM_BOOLEAN)
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                      "column \"%s\" is boolean, and takes no Bloom filter",
                      writer->columns[i].leaf->path);
    writer->columns[i].has_bloom = true;
  }
  return LAM_OK;
}

lam_status lam_writer_configure(lam_writer *writer, const lam_writer_options *options,
                                lam_error *error) {
  LAM_TRY(set_limits(writer, options, error));
  LAM_TRY(list_columns(writer, error));
  for (int64_t i = 0; options->encodings && i < options->encoding_count; i++)
    LAM_TRY(set_encoding(writer, options->encodings[i], error));
  for (int64_t i = 0; options->bloom_columns.names && i < options->bloom_columns.count; i++)
    LAM_TRY(set_bloom(writer, options->bloom_columns.names[i], error));
  return LAM_OK;
}
