/* Finds and parses a file's footer, and checks what the rest of Lamella relies on. */
#include "format/footer.h"

#include <inttypes.h>
#include <string.h>

#define ENCRYPTED_MAGIC "PARE"

lam_status lam_footer_size(lam_span trailer, int64_t file_size, int64_t *size, lam_error *error) {
  if (file_size < LAM_MAGIC_BYTES + LAM_TRAILER_BYTES || trailer.size < LAM_TRAILER_BYTES)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "not a Parquet file: it has only %" PRId64 " bytes",
                    file_size);
  const uint8_t *end = trailer.data + trailer.size;
  if (memcmp(end - LAM_MAGIC_BYTES, ENCRYPTED_MAGIC, LAM_MAGIC_BYTES) == 0)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "the file is encrypted, which Lamella does not read");
  if (memcmp(end - LAM_MAGIC_BYTES, LAM_MAGIC, LAM_MAGIC_BYTES) != 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "not a Parquet file, or truncated: it does not end with " LAM_MAGIC);
  uint32_t stated;
  memcpy(&stated, end - LAM_TRAILER_BYTES, sizeof stated);
  if (stated == 0 || stated > file_size - LAM_MAGIC_BYTES - LAM_TRAILER_BYTES)
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "the file is truncated or damaged: it has %" PRId64
                    " bytes and claims a footer of %" PRIu32,
                    file_size, stated);
  *size = stated;
  return LAM_OK;
}

/* Counts the leaves, and checks that the elements spell exactly one tree. */
static lam_status count_columns(lam_footer *footer, lam_error *error) {
  const lam_file_metadata *metadata = &footer->metadata;
  int64_t awaited = 1;
  int64_t index = 0;
  for (; index < metadata->schema.count && awaited > 0; index++) {
    const lam_schema_element *element = &metadata->schema.items[index];
    if (element->num_children < 0)
      break;
    awaited += element->num_children - 1;
    footer->column_count += index > 0 && lam_element_is_leaf(element);
  }
  if (awaited != 0 || index != metadata->schema.count)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the schema's counts of children do not add up");
  return LAM_OK;
}

static lam_status count_rows(lam_footer *footer, lam_error *error) {
  for (int64_t index = 0; index < footer->row_group_count; index++) {
    const lam_row_group *group = &footer->row_groups[index];
    if (group->columns.count != footer->column_count)
      return LAM_FAIL(error, LAM_ERROR_INVALID,
                      "row group %" PRId64 " has %" PRId64 " columns and the schema %" PRId64,
                      index, group->columns.count, footer->column_count);
    /* The bound leaves room to add the rows of many files, and to count their bytes. */
    const int64_t most_rows = (int64_t)1 << 52;
    if (group->num_rows < 0 || group->num_rows > most_rows - footer->rows)
      return LAM_FAIL(error, LAM_ERROR_INVALID, "row group %" PRId64 " claims %" PRId64 " rows",
                      index, group->num_rows);
    footer->rows += group->num_rows;
  }
  return LAM_OK;
}

lam_status lam_footer_parse(lam_span bytes, lam_arena *arena, lam_footer *footer,
                            lam_error *error) {
  *footer = (lam_footer){.bytes = bytes};
  int64_t used;
  lam_status status =
      lam_thrift_read(&lam_file_metadata_type, bytes, arena, &footer->metadata, &used, error);
  LAM_TRY(lam_error_at(error, status, "footer"));
  footer->row_groups = footer->metadata.row_groups.items;
  footer->row_group_count = footer->metadata.row_groups.count;
  footer->created_by = footer->metadata.created_by;
  LAM_TRY(count_columns(footer, error));
  return count_rows(footer, error);
}

lam_status lam_footer_chunk(const lam_footer *footer, int64_t row_group, int64_t column,
                            lam_arena *arena, lam_column_chunk *chunk, lam_error *error) {
  lam_span bytes = footer->row_groups[row_group].columns.items[column];
  int64_t used;
  LAM_TRY(lam_thrift_read(&lam_column_chunk_type, bytes, arena, chunk, &used, error));
  if (LAM_HAS(chunk, LAM_CHUNK_CRYPTO_METADATA))
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "the column is encrypted, which Lamella does not read; --columns can leave it "
                    "out");
  if (chunk->file_path.size > 0)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "the column is stored in another file, %.*s",
                    (int)lam_min(chunk->file_path.size, LAM_ERROR_MESSAGE_BYTES),
                    (const char *)chunk->file_path.data);
  if (!LAM_HAS(chunk, LAM_CHUNK_META_DATA))
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the column chunk has no metadata");
  return LAM_OK;
}

enum lam_column_order lam_footer_column_order(const lam_footer *footer, int64_t column) {
  if (footer->metadata.column_orders.count != footer->column_count)
    return LAM_COLUMN_ORDER_UNKNOWN;
  uint32_t present = footer->metadata.column_orders.items[column].present;
  return (enum lam_column_order)lam_union_member(present);
}
