/* Describes a file for people. */
#include "core/utf8.h"
#include "text/inspect/claims.h"
#include "text/inspect/describe.h"

enum { LONGEST_NAME = 40, TYPE_WIDTH = 24, LONGEST_VALUE = 64, INDENT = 2, MASK_BITS = 32 };
enum { BAR_CELLS = 10, LONGEST_BOUND = 32 };

typedef struct report {
  lam_inspected *file;
  lam_output *out;
  lam_output name;
  lam_arena arena; /* for one chunk at a time */
  int64_t name_width;
  lam_output branches; /* of the schema's tree, above the field being shown */
  bool has_color;
  lam_error *error;
} report;

/* A column's chunks added up. The masks have a bit for each codec and encoding. */
typedef struct totals {
  int64_t stored_bytes, bytes, nulls;
  uint32_t codecs, encodings;
  lam_span least, greatest;
  bool lacks_bounds, lacks_nulls, has_index, has_bloom_filter, is_encrypted;
} totals;

static void put_name(report *to, lam_span name, int64_t indent, int64_t width) {
  lam_output_reset(&to->name, to->out);
  lam_put_repeated(&to->name, ' ', indent);
  lam_put_visible(&to->name, name);
  lam_put_padded(to->out, lam_output_span(&to->name), width, false);
}

static void put_size(lam_output *out, int64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = (double)bytes;
  int unit = 0;
  for (; size >= LAM_KIB; unit++)
    size /= LAM_KIB;
  lam_put_format(out, "%7.*f %-3s", unit > 0, size, units[unit]);
}

static void put_overview(report *to) {
  const lam_footer *footer = &to->file->footer;
  lam_put_text(to->out, "File        ");
  lam_put_visible(to->out, lam_span_of(lam_source_name(to->file->source)));
  lam_put_text(to->out, "\nCreated by  ");
  lam_put_visible(to->out, footer->created_by);
  lam_put_format(to->out,
                 "\nBytes       %" PRId64 ", of which the footer %" PRId64 "\nRows        %" PRId64
                 "\nRow groups  %" PRId64 "\nColumns     %" PRId64 "\n",
                 to->file->source->size, footer->bytes.size, footer->rows, footer->row_group_count,
                 footer->column_count);
  const lam_key_values *pairs = &footer->metadata.key_value_metadata;
  lam_put_text(to->out, pairs->count ? "\nMetadata\n" : "");
  for (int64_t index = 0; index < pairs->count; index++) {
    lam_span value = pairs->items[index].value;
    put_name(to, pairs->items[index].key, INDENT, 0);
    lam_put_text(to->out, ": ");
    lam_put_visible(to->out, (lam_span){value.data, lam_min(value.size, LONGEST_VALUE)});
    if (value.size > LONGEST_VALUE)
      lam_put_format(to->out, "... (%" PRId64 " bytes)", value.size);
    lam_put_text(to->out, "\n");
  }
}

static void put_fields(report *to, const lam_field *parent) {
  int64_t above = to->branches.size;
  for (int64_t index = 0; index < parent->child_count; index++) {
    const lam_field *field = &parent->children[index];
    char type[LAM_TYPE_TEXT_BYTES];
    lam_arrow_type_text(field, type);
    bool is_last = index + 1 == parent->child_count;
    lam_put(to->out, to->branches.data, above);
    lam_put_text(to->out, is_last ? "└ " : "├ ");
    lam_put_text(&to->branches, is_last ? "  " : "│ ");
    put_name(to, lam_span_of(field->name), 0,
             to->name_width - lam_text_cells(lam_output_span(&to->branches)));
    put_name(to, lam_span_of(type), INDENT, TYPE_WIDTH);
    lam_put_text(to->out, field->nullable ? "  optional" : "  required");
    if (field->child_count == 0)
      lam_put_format(to->out, " %s", lam_physical_name(field->type.physical));
    if (field->type.physical == LAM_FIXED_LEN_BYTE_ARRAY)
      lam_put_format(to->out, "(%d)", field->type.physical_width);
    if (lam_annotation_name(field))
      lam_put_format(to->out, " %s", lam_annotation_name(field));
    if (field->element && LAM_HAS(field->element, LAM_ELEMENT_FIELD_ID))
      lam_put_format(to->out, ", id %d", field->element->field_id);
    lam_put_text(to->out, "\n");
    put_fields(to, field);
    to->branches.size = above;
  }
}

static uint32_t mask_of(int32_t value) {
  return LAM_BIT(value >= 0 && value < MASK_BITS ? value : MASK_BITS - 1);
}

static void put_mask(lam_output *out, uint32_t mask, const char *(*name_of)(int32_t)) {
  for (const char *gap = "  "; mask; mask &= mask - 1, gap = ",")
    lam_put_format(out, "%s%s", gap, name_of(__builtin_ctz(mask)));
}

static int64_t add_capped(int64_t sum, int64_t count) {
  return sum + lam_min(lam_max(count, 0), INT64_MAX - sum);
}

static void add_chunk(totals *sum, const lam_column_chunk *chunk) {
  const lam_column_metadata *metadata = &chunk->meta_data;
  sum->stored_bytes = add_capped(sum->stored_bytes, metadata->total_compressed_size);
  sum->bytes = add_capped(sum->bytes, metadata->total_uncompressed_size);
  sum->nulls = add_capped(sum->nulls, metadata->statistics.null_count);
  sum->lacks_nulls |= !LAM_HAS(&metadata->statistics, LAM_STATISTICS_NULL_COUNT);
  sum->codecs |= mask_of(metadata->codec);
  for (int64_t index = 0; index < metadata->encodings.count; index++)
    sum->encodings |= mask_of(metadata->encodings.items[index]);
  sum->has_index |= LAM_HAS(chunk, LAM_CHUNK_OFFSET_INDEX_OFFSET);
  sum->has_bloom_filter |= LAM_HAS(metadata, LAM_COLUMN_BLOOM_FILTER_OFFSET);
  sum->is_encrypted |= LAM_HAS(chunk, LAM_CHUNK_CRYPTO_METADATA);
}

static void add_bounds(totals *sum, const lam_field *leaf, const lam_column_metadata *chunk) {
  const lam_statistics *given = &chunk->statistics;
  if (!LAM_HAS(given, LAM_STATISTICS_MIN_VALUE) || !LAM_HAS(given, LAM_STATISTICS_MAX_VALUE) ||
      leaf->type.order == LAM_ORDER_NONE ||
      lam_check_bound_size(&leaf->type, given->min_value, NULL) != LAM_OK ||
      lam_check_bound_size(&leaf->type, given->max_value, NULL) != LAM_OK) {
    sum->lacks_bounds |= given->null_count != chunk->num_values;
    return;
  }
  if (!sum->least.data || lam_compare_stored(&leaf->type, given->min_value, sum->least) < 0)
    sum->least = given->min_value;
  if (!sum->greatest.data || lam_compare_stored(&leaf->type, given->max_value, sum->greatest) > 0)
    sum->greatest = given->max_value;
}

static void put_bound(report *to, const char *lead, const lam_field *leaf, lam_span bound) {
  lam_output_reset(&to->name, to->out);
  lam_put_bound(&to->name, leaf, bound);
  lam_span text = lam_output_span(&to->name);
  int64_t size = lam_min(text.size, LONGEST_BOUND);
  while (size < text.size && lam_utf8_continues(text.data[size]))
    size++;
  lam_put_format(to->out, "%s%.*s%s", lead, (int)size, (const char *)text.data,
                 size < text.size ? "..." : "");
}

/* The column's share of the file, in eighths of a cell. */
static void put_bar(const report *to, int64_t bytes) {
  static const char *const cells[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  const int64_t full = LAM_COUNT_OF(cells) - 1, size = to->file->source->size;
  int64_t eighths =
      (int64_t)((double)lam_min(bytes, size) / (double)size * BAR_CELLS * full) + (bytes > 0);
  lam_put_text(to->out, to->has_color ? " \033[36m" : " ");
  for (int cell = 0; cell < BAR_CELLS; cell++, eighths -= full)
    lam_put_text(to->out, cells[lam_min(lam_max(eighths, 0), full)]);
  lam_put_text(to->out, to->has_color ? LAM_UNSTYLED : "");
}

static lam_status put_column(report *to, const lam_field *leaf) {
  totals sum = {0};
  for (int64_t group = 0; group < to->file->footer.row_group_count; group++) {
    lam_column_chunk chunk;
    LAM_TRY(lam_chunk_as_stored(to->file, group, leaf, &to->arena, &chunk, to->error));
    add_chunk(&sum, &chunk);
    add_bounds(&sum, leaf, &chunk.meta_data);
  }
  put_name(to, lam_span_of(leaf->path), INDENT, to->name_width);
  put_bar(to, sum.stored_bytes);
  put_size(to->out, sum.stored_bytes);
  put_size(to->out, sum.bytes);
  lam_put_format(to->out, " %6.1f", (double)sum.bytes / (double)lam_max(sum.stored_bytes, 1));
  if (sum.lacks_nulls)
    lam_put_format(to->out, " %10s", "?");
  else
    lam_put_format(to->out, " %10" PRId64, sum.nulls);
  put_mask(to->out, sum.codecs, lam_codec_name);
  put_mask(to->out, sum.encodings, lam_encoding_name);
  lam_put_format(to->out, "%s%s%s", sum.has_index ? "  page index" : "",
                 sum.has_bloom_filter ? "  Bloom filter" : "",
                 sum.is_encrypted ? "  encrypted" : "");
  if (sum.least.data && sum.greatest.data && !sum.lacks_bounds) {
    put_bound(to, "  ", leaf, sum.least);
    put_bound(to, " to ", leaf, sum.greatest);
  }
  lam_put_text(to->out, "\n");
  lam_arena_clear(&to->arena);
  return LAM_OK;
}

static lam_status put_pages(report *to, int64_t group, const lam_field *leaf) {
  lam_column_chunk chunk;
  LAM_TRY(lam_chunk_as_stored(to->file, group, leaf, &to->arena, &chunk, to->error));
  lam_put_format(to->out, "\nRow group %" PRId64 ", column ", group);
  lam_put_visible(to->out, lam_span_of(leaf->path));
  lam_put_format(to->out, "\n%8s %12s %10s %10s %10s  type, encoding\n", "page", "offset", "stored",
                 "decoded", "values");
  lam_page_walk walk = lam_page_walk_start(to->file, &chunk.meta_data);
  while (lam_chunk_has_pages(&chunk) && lam_page_walk_next(&walk, to->error)) {
    lam_page_facts facts = lam_page_facts_of(&walk.header);
    if (walk.index < 0)
      lam_put_format(to->out, "%8s", "-");
    else
      lam_put_format(to->out, "%8" PRId64, walk.index);
    lam_put_format(to->out, " %12" PRId64 " %10d %10d %10d  %s %s%s\n", walk.offset,
                   walk.header.compressed_page_size, walk.header.uncompressed_page_size,
                   facts.entries, lam_page_type_name(walk.header.type),
                   lam_encoding_name(facts.encoding),
                   LAM_HAS(&walk.header, LAM_PAGE_CRC) ? ", checksum" : "");
  }
  lam_arena_clear(&to->arena);
  return lam_at_chunk(to->error, lam_page_walk_end(&walk), group, leaf);
}

static lam_status put_report(report *to, bool with_pages) {
  const lam_schema *schema = &to->file->schema;
  to->name_width = (int64_t)strlen("Storage");
  for (int64_t index = 0; index < schema->leaf_count; index++) {
    int64_t width = INDENT + lam_text_cells(lam_span_of(schema->leaves[index]->path));
    to->name_width = lam_max(to->name_width, lam_min(width, LONGEST_NAME));
  }
  put_overview(to);
  lam_put_text(to->out, "\nSchema\n");
  put_fields(to, &schema->root);
  lam_put_format(to->out, "\n%-*s%11s%11s %6s %10s  codec, encodings, bounds\n",
                 (int)to->name_width + 1 + BAR_CELLS, "Storage", "stored", "decoded", "ratio",
                 "nulls");
  for (int64_t index = 0; index < schema->leaf_count; index++)
    LAM_TRY(put_column(to, schema->leaves[index]));
  for (int64_t group = 0; with_pages && group < to->file->footer.row_group_count; group++)
    for (int64_t index = 0; index < schema->leaf_count; index++)
      LAM_TRY(put_pages(to, group, schema->leaves[index]));
  return LAM_OK;
}

lam_status lam_describe_as_text(lam_inspected *file, lam_inspect_options options, lam_output *out,
                                lam_error *error) {
  report to = {.file = file,
               .out = out,
               .arena.pool = file->arena.pool,
               .has_color = options.has_color,
               .error = error};
  lam_status status = put_report(&to, options.pages);
  lam_output_reset(&to.branches, out);
  lam_output_clear(&to.branches);
  lam_output_clear(&to.name);
  lam_arena_clear(&to.arena);
  return status;
}
