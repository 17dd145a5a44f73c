/* Writes a footer: the schema as a flat list of elements, and the file's metadata around it. */
#include "format/schema_steps.h"

#include <inttypes.h>
#include <stdio.h>

/* A map's entries have no element of their own: the map's repeated group stands for them. */
static int64_t count_elements(const lam_field *field) {
  int64_t count = (field->element != NULL) + lam_field_is_list(field);
  for (int64_t index = 0; index < field->child_count; index++)
    count += count_elements(&field->children[index]);
  return count;
}

static lam_schema_element group_element(lam_span name, int32_t repetition, int64_t child_count) {
  return (lam_schema_element){.present = LAM_BIT(LAM_ELEMENT_REPETITION) |
                                         LAM_BIT(LAM_ELEMENT_NUM_CHILDREN),
                              .name = name,
                              .repetition_type = repetition,
                              .num_children = (int32_t)child_count};
}

static lam_schema_element *flatten(const lam_field *field, lam_schema_element *next) {
  if (field->element)
    *next++ = *field->element;
  if (lam_field_is_list(field))
    *next++ = group_element(field->repeated_name, LAM_REPEATED,
                            field->arrow.kind == LAM_ARROW_MAP ? field->children->child_count : 1);
  for (int64_t index = 0; index < field->child_count; index++)
    next = flatten(&field->children[index], next);
  return next;
}

lam_status lam_schema_column_path(const lam_field *leaf, lam_arena *arena, lam_span **parts,
                                  int64_t *count, lam_error *error) {
  int64_t remaining = 0;
  for (const lam_field *field = leaf; field->parent; field = field->parent)
    remaining += (field->element != NULL) + lam_field_is_list(field);
  *count = remaining;
  LAM_TRY(LAM_NEW(arena, *parts, remaining, error));
  for (const lam_field *field = leaf; field->parent; field = field->parent) {
    if (lam_field_is_list(field))
      (*parts)[--remaining] = field->repeated_name;
    if (field->element)
      (*parts)[--remaining] = field->element->name;
  }
  return LAM_OK;
}

static lam_status describe_schema(const lam_schema *schema, lam_arena *arena,
                                  lam_file_metadata *metadata, lam_error *error) {
  const lam_field *root = &schema->root;
  metadata->schema.count = 1 + count_elements(root);
  LAM_TRY(LAM_NEW(arena, metadata->schema.items, metadata->schema.count, error));
  metadata->schema.items[0] = group_element(lam_span_of("schema"), LAM_REQUIRED, root->child_count);
  flatten(root, metadata->schema.items + 1);

  metadata->column_orders.count = schema->leaf_count;
  LAM_TRY(LAM_NEW(arena, metadata->column_orders.items, schema->leaf_count, error));
  for (int64_t column = 0; column < schema->leaf_count; column++)
    metadata->column_orders.items[column].present = LAM_BIT(LAM_COLUMN_ORDER_TYPE);

  lam_span arrow_schema;
  LAM_TRY(lam_arrow_schema_encode(root, arena, &arrow_schema, error));
  metadata->key_value_metadata = root->metadata;
  return lam_key_values_set(&metadata->key_value_metadata, LAM_KEY_ARROW_SCHEMA, arrow_schema,
                            arena, error);
}

static lam_status append_footer(const lam_file_metadata *metadata, lam_bytes *bytes,
                                lam_error *error) {
  int64_t start = bytes->size;
  LAM_TRY(lam_thrift_write(&lam_file_metadata_type, metadata, bytes, error));
  if (bytes->size - start > INT32_MAX)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "a footer of %" PRId64
                    " bytes is more than readers take: raise --row-group-rows",
                    bytes->size - start);
  uint32_t size = (uint32_t)(bytes->size - start);
  LAM_TRY(lam_bytes_append(bytes, &size, sizeof size, error));
  return lam_bytes_append(bytes, LAM_MAGIC, LAM_MAGIC_BYTES, error);
}

lam_status lam_footer_write(const lam_schema *schema, const lam_row_group *row_groups,
                            int64_t row_group_count, lam_bytes *bytes, lam_error *error) {
  enum { CREATOR_BYTES = 64 };
  char creator[CREATOR_BYTES];
  snprintf(creator, sizeof creator, "lamella version %s", lam_version());
  lam_file_metadata metadata = {.present = LAM_BIT(LAM_FILE_KEY_VALUE_METADATA) |
                                           LAM_BIT(LAM_FILE_CREATED_BY) |
                                           LAM_BIT(LAM_FILE_COLUMN_ORDERS),
                                .version = 1,
                                .row_groups = {(lam_row_group *)row_groups, row_group_count},
                                .created_by = lam_span_of(creator)};
  for (int64_t index = 0; index < row_group_count; index++)
    metadata.num_rows += row_groups[index].num_rows;
  lam_arena arena = {.pool = bytes->pool};
  lam_status status = describe_schema(schema, &arena, &metadata, error);
  if (status == LAM_OK)
    status = append_footer(&metadata, bytes, error);
  lam_arena_clear(&arena);
  return status;
}
