/* Describes a file as one JSON object. */
#include "text/inspect/describe.h"
#include "text/values.h"

#include <limits.h>

static void put_number(lam_output *out, const char *key, int64_t number) {
  lam_put_format(out, ",\"%s\":%" PRId64, key, number);
}

static void put_string(lam_output *out, const char *before, const char *text) {
  lam_put_text(out, before);
  lam_put_json_string(out, lam_span_of(text));
}

static void put_truth(lam_output *out, const char *key, bool truth) {
  lam_put_format(out, ",\"%s\":%s", key, truth ? "true" : "false");
}

static void put_fields(lam_output *out, const lam_field *parent) {
  lam_put_text(out, "[");
  for (int64_t index = 0; index < parent->child_count; index++) {
    const lam_field *field = &parent->children[index];
    char type[LAM_TYPE_TEXT_BYTES];
    lam_arrow_type_text(field, type);
    put_string(out, index ? ",{\"name\":" : "{\"name\":", field->name);
    put_string(out, ",\"type\":", type);
    put_truth(out, "nullable", field->nullable);
    if (lam_annotation_name(field))
      put_string(out, ",\"logical_type\":", lam_annotation_name(field));
    if (field->element && LAM_HAS(field->element, LAM_ELEMENT_FIELD_ID))
      put_number(out, "field_id", field->element->field_id);
    if (field->child_count == 0) {
      put_string(out, ",\"physical_type\":", lam_physical_name(field->type.physical));
    } else {
      lam_put_text(out, ",\"children\":");
      put_fields(out, field);
    }
    lam_put_text(out, "}");
  }
  lam_put_text(out, "]");
}

/* In the column's type if the bytes can be a value of it, and otherwise as bytes. */
void lam_put_bound(lam_output *out, const lam_field *leaf, lam_span bound) {
  lam_column column = {.type = leaf->arrow, .layout = leaf->layout};
  uint8_t decimal[LAM_DECIMAL256_BYTES];
  if (leaf->type.order == LAM_ORDER_DECIMAL_BYTES && bound.size > 0 &&
      bound.size <= (int64_t)sizeof decimal) {
    memset(decimal, (int8_t)bound.data[0] < 0 ? UCHAR_MAX : 0, sizeof decimal);
    for (int64_t index = 0; index < bound.size; index++)
      decimal[index] = bound.data[bound.size - 1 - index];
    bound = (lam_span){decimal, sizeof decimal};
  } else if (leaf->type.order == LAM_ORDER_NONE || leaf->type.order == LAM_ORDER_DECIMAL_BYTES ||
             (leaf->layout <= LAM_LAYOUT_FIXED && bound.size != leaf->type.physical_width)) {
    column = (lam_column){.type.kind = LAM_ARROW_BINARY, .layout = LAM_LAYOUT_BYTES};
  }
  column.type.width = (int32_t)bound.size;
  lam_put_leaf_json(out, &column, bound);
}

static void put_bound(lam_output *out, const char *key, const lam_field *leaf, lam_span bound) {
  lam_put_format(out, ",\"%s\":", key);
  lam_put_bound(out, leaf, bound);
}

static void put_statistics(lam_output *out, const lam_field *leaf,
                           const lam_statistics *statistics) {
  if (LAM_HAS(statistics, LAM_STATISTICS_NULL_COUNT))
    put_number(out, "nulls", statistics->null_count);
  if (LAM_HAS(statistics, LAM_STATISTICS_NAN_COUNT))
    put_number(out, "nans", statistics->nan_count);
  if (LAM_HAS(statistics, LAM_STATISTICS_MIN_VALUE))
    put_bound(out, "min", leaf, statistics->min_value);
  else if (LAM_HAS(statistics, LAM_STATISTICS_MIN))
    put_bound(out, "legacy_min", leaf, statistics->min);
  if (LAM_HAS(statistics, LAM_STATISTICS_MAX_VALUE))
    put_bound(out, "max", leaf, statistics->max_value);
  else if (LAM_HAS(statistics, LAM_STATISTICS_MAX))
    put_bound(out, "legacy_max", leaf, statistics->max);
}

static lam_status put_pages(lam_inspected *file, const lam_field *leaf,
                            const lam_column_metadata *chunk, lam_output *out, lam_error *error) {
  lam_put_text(out, ",\"pages\":[");
  lam_page_walk walk = lam_page_walk_start(file, chunk);
  for (bool is_first = true; lam_page_walk_next(&walk, error); is_first = false) {
    lam_page_facts facts = lam_page_facts_of(&walk.header);
    put_string(out,
               is_first ? "\n{\"type\":" : ",\n{\"type\":", lam_page_type_name(walk.header.type));
    put_string(out, ",\"encoding\":", lam_encoding_name(facts.encoding));
    put_number(out, "offset", walk.offset);
    put_number(out, "header_bytes", walk.bytes.size);
    put_number(out, "compressed_bytes", walk.header.compressed_page_size);
    put_number(out, "uncompressed_bytes", walk.header.uncompressed_page_size);
    put_number(out, "values", facts.entries);
    put_truth(out, "checksum", LAM_HAS(&walk.header, LAM_PAGE_CRC));
    put_statistics(out, leaf, facts.statistics);
    lam_put_text(out, "}");
  }
  lam_put_text(out, "]");
  return lam_page_walk_end(&walk);
}

static void put_chunk(lam_output *out, const lam_field *leaf, const lam_column_chunk *chunk) {
  const lam_column_metadata *metadata = &chunk->meta_data;
  put_string(out, ",\"codec\":", lam_codec_name(metadata->codec));
  lam_put_text(out, ",\"encodings\":[");
  for (int64_t index = 0; index < metadata->encodings.count; index++)
    put_string(out, index ? "," : "", lam_encoding_name(metadata->encodings.items[index]));
  lam_put_text(out, "]");
  put_number(out, "values", metadata->num_values);
  put_number(out, "compressed_bytes", metadata->total_compressed_size);
  put_number(out, "uncompressed_bytes", metadata->total_uncompressed_size);
  put_statistics(out, leaf, &metadata->statistics);
  put_truth(out, "offset_index", LAM_HAS(chunk, LAM_CHUNK_OFFSET_INDEX_OFFSET));
  put_truth(out, "column_index", LAM_HAS(chunk, LAM_CHUNK_COLUMN_INDEX_OFFSET));
  put_truth(out, "bloom_filter", LAM_HAS(metadata, LAM_COLUMN_BLOOM_FILTER_OFFSET));
  put_truth(out, "encrypted", LAM_HAS(chunk, LAM_CHUNK_CRYPTO_METADATA));
}

static lam_status put_chunks(lam_inspected *file, int64_t group, bool with_pages, lam_arena *arena,
                             lam_output *out, lam_error *error) {
  for (int64_t index = 0; index < file->schema.leaf_count; index++) {
    const lam_field *leaf = file->schema.leaves[index];
    lam_column_chunk chunk;
    LAM_TRY(lam_chunk_as_stored(file, group, leaf, arena, &chunk, error));
    put_string(out, index ? ",\n{\"path\":" : "\n{\"path\":", leaf->path);
    put_chunk(out, leaf, &chunk);
    if (with_pages && lam_chunk_has_pages(&chunk))
      LAM_TRY(
          lam_at_chunk(error, put_pages(file, leaf, &chunk.meta_data, out, error), group, leaf));
    lam_put_text(out, "}");
  }
  return LAM_OK;
}

lam_status lam_describe_as_json(lam_inspected *file, bool with_pages, lam_output *out,
                                lam_error *error) {
  const lam_footer *footer = &file->footer;
  put_string(out, "{\"file\":", lam_source_name(file->source));
  put_number(out, "bytes", file->source->size);
  put_number(out, "footer_bytes", footer->bytes.size);
  put_number(out, "rows", footer->rows);
  lam_put_text(out, ",\"created_by\":");
  lam_put_json_string(out, footer->created_by);
  lam_put_text(out, ",\n\"metadata\":{");
  for (int64_t index = 0; index < footer->metadata.key_value_metadata.count; index++) {
    lam_put(out, ",", index > 0);
    lam_put_json_string(out, footer->metadata.key_value_metadata.items[index].key);
    lam_put_text(out, ":");
    lam_put_json_string(out, footer->metadata.key_value_metadata.items[index].value);
  }
  lam_put_text(out, "},\n\"schema\":");
  put_fields(out, &file->schema.root);
  lam_put_text(out, ",\n\"row_groups\":[");
  for (int64_t group = 0; group < footer->row_group_count; group++) {
    lam_put_format(out, "%s\n{\"rows\":%" PRId64 ",\"columns\":[", group ? "," : "",
                   footer->row_groups[group].num_rows);
    lam_arena arena = {.pool = file->arena.pool};
    lam_status status = put_chunks(file, group, with_pages, &arena, out, error);
    lam_arena_clear(&arena);
    LAM_TRY(status);
    lam_put_text(out, "]}");
  }
  lam_put_text(out, "]}\n");
  return LAM_OK;
}
