/* Completes a tree of fields, whichever side it came from, and compares two. */
#include "format/schema_steps.h"

#include <inttypes.h>
#include <stdio.h>

static int32_t physical_width(const lam_schema_element *element) {
  static const int32_t widths[] = {[LAM_BOOLEAN] = 1,
                                   [LAM_INT32] = sizeof(int32_t),
                                   [LAM_INT64] = sizeof(int64_t),
                                   [LAM_INT96] = LAM_INT96_BYTES,
                                   [LAM_FLOAT] = sizeof(float),
                                   [LAM_DOUBLE] = sizeof(double),
                                   [LAM_BYTE_ARRAY] = 0};
  return element->type == LAM_FIXED_LEN_BYTE_ARRAY ? element->type_length : widths[element->type];
}

static bool is_stored_as_bytes(const lam_value_type *type) {
  return type->physical == LAM_BYTE_ARRAY || type->physical == LAM_FIXED_LEN_BYTE_ARRAY;
}

static enum lam_conversion conversion_of(const lam_arrow_type *arrow, const lam_value_type *type) {
  if (type->layout != LAM_LAYOUT_FIXED)
    return LAM_CONVERT_NONE;
  if (type->physical == LAM_INT96)
    return LAM_CONVERT_INT96_NANOS + (LAM_NANOS - arrow->unit);
  if (arrow->kind == LAM_ARROW_DECIMAL && is_stored_as_bytes(type))
    return LAM_CONVERT_BIG_ENDIAN;
  if ((arrow->kind == LAM_ARROW_TIME || arrow->kind == LAM_ARROW_TIMESTAMP) &&
      arrow->unit == LAM_SECONDS)
    return LAM_CONVERT_SECONDS;
  if (type->arrow_width == type->physical_width)
    return LAM_CONVERT_NONE;
  if (arrow->kind == LAM_ARROW_DATE)
    return LAM_CONVERT_DATE64;
  return arrow->is_unsigned ? LAM_CONVERT_UNSIGNED : LAM_CONVERT_SIGNED;
}

static enum lam_order order_of(const lam_field *leaf) {
  lam_logical_type logical;
  enum lam_logical member = lam_annotation_read(leaf->element, &logical);
  bool has_unknown_annotation =
      member == LAM_LOGICAL_NONE && LAM_HAS(leaf->element, LAM_ELEMENT_LOGICAL_TYPE);
  if (has_unknown_annotation || leaf->type.physical == LAM_INT96 || member == LAM_LOGICAL_NULL ||
      member == LAM_LOGICAL_INTERVAL || member == LAM_LOGICAL_GEOMETRY ||
      member == LAM_LOGICAL_GEOGRAPHY)
    return LAM_ORDER_NONE;
  if (leaf->arrow.kind == LAM_ARROW_FLOAT)
    return LAM_ORDER_FLOAT;
  if (is_stored_as_bytes(&leaf->type))
    return member == LAM_LOGICAL_DECIMAL ? LAM_ORDER_DECIMAL_BYTES : LAM_ORDER_BYTES;
  return leaf->arrow.is_unsigned || leaf->type.physical == LAM_BOOLEAN ? LAM_ORDER_UNSIGNED
                                                                       : LAM_ORDER_SIGNED;
}

static void set_value_type(lam_field *leaf) {
  lam_value_type *type = &leaf->type;
  type->physical = (uint8_t)leaf->element->type;
  type->physical_width = physical_width(leaf->element);
  type->layout = leaf->layout;
  type->arrow_width = leaf->layout == LAM_LAYOUT_FIXED ? leaf->arrow.width : 0;
  type->is_text = lam_arrow_type_is_text(&leaf->arrow);
  type->conversion = (uint8_t)conversion_of(&leaf->arrow, type);
  type->order = (uint8_t)order_of(leaf);
}

static lam_levels levels_of(const lam_field *field) {
  lam_levels levels = field->parent->levels;
  if (lam_field_is_list(field->parent)) {
    levels.repetition++;
    levels.slot = ++levels.valid;
  }
  levels.valid += field->nullable;
  return levels;
}

/* A map's entries are not a step of a path, so that its children are "map.key" and "map.value". */
static lam_status set_path(lam_field *field, lam_arena *arena, lam_error *error) {
  const lam_field *parent = field->parent;
  if (!parent->parent || parent->arrow.kind == LAM_ARROW_MAP) {
    field->path = parent->parent ? parent->path : field->name;
    return LAM_OK;
  }
  /* Paths repeat their parents' names, so that a cut keeps their total size linear. */
  enum { LONGEST_PATH = 512 };
  size_t size =
      strnlen(parent->path, LONGEST_PATH) + strnlen(field->name, LONGEST_PATH) + sizeof ".";
  char *path;
  LAM_TRY(LAM_NEW(arena, path, (int64_t)size, error));
  snprintf(path, size, "%.*s.%.*s", LONGEST_PATH, parent->path, LONGEST_PATH, field->name);
  field->path = path;
  return LAM_OK;
}

static lam_status finish_field(lam_schema *schema, lam_field *field, lam_arena *arena,
                               lam_error *error) {
  if (field->parent) {
    LAM_TRY(set_path(field, arena, error));
    field->levels = levels_of(field);
  }
  if (field->refusal)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "column \"%s\" %s; --columns can leave it out",
                    field->path, field->refusal);
  field->layout = (uint8_t)lam_arrow_type_layout(&field->arrow);
  field->list_size = field->layout == LAM_LAYOUT_FIXED_LIST ? field->arrow.width : 0;
  field->first_leaf = schema->leaf_count;
  if (lam_field_is_leaf(field)) {
    set_value_type(field);
    schema->leaves[schema->leaf_count++] = field;
  }
  for (int64_t index = 0; index < field->child_count; index++)
    LAM_TRY(finish_field(schema, &field->children[index], arena, error));
  field->leaf_count = schema->leaf_count - field->first_leaf;
  return LAM_OK;
}

static int64_t count_leaves(const lam_field *field) {
  int64_t count = lam_field_is_leaf(field);
  for (int64_t index = 0; index < field->child_count; index++)
    count += count_leaves(&field->children[index]);
  return count;
}

lam_status lam_schema_finish(lam_schema *schema, lam_arena *arena, lam_error *error) {
  LAM_TRY(lam_field_index(&schema->root, arena, error));
  LAM_TRY(lam_arena_take_zeroed(arena, count_leaves(&schema->root), sizeof(lam_field *),
                                &schema->leaves, error));
  schema->leaf_count = 0;
  return finish_field(schema, &schema->root, arena, error);
}

lam_status lam_field_forget_type(lam_field *field, lam_arena *arena, lam_error *error) {
  LAM_TRY(lam_key_values_remove(&field->metadata, LAM_KEY_EXTENSION_NAME, arena, error));
  LAM_TRY(lam_key_values_remove(&field->metadata, LAM_KEY_EXTENSION_METADATA, arena, error));
  return lam_key_values_remove(&field->metadata, LAM_KEY_ANNOTATION, arena, error);
}

enum { DESCRIPTION_BYTES = 160 };

static void describe(const lam_field *field, char text[DESCRIPTION_BYTES]) {
  char name[DESCRIPTION_BYTES / 2];
  lam_arrow_type_describe(&field->arrow, name, sizeof name);
  const char *nulls = field->nullable ? "" : " not null";
  if (field->type.index_width)
    snprintf(text, DESCRIPTION_BYTES, "a dictionary of %s with %d-byte indexes%s", name,
             field->type.index_width, nulls);
  else
    snprintf(text, DESCRIPTION_BYTES, "%s%s", name, nulls);
}

static lam_status match_type(const lam_field *expected, const lam_field *actual, lam_error *error) {
  if (lam_arrow_type_equals(&expected->arrow, &actual->arrow) &&
      expected->nullable == actual->nullable &&
      expected->type.index_width == actual->type.index_width &&
      expected->type.index_is_signed == actual->type.index_is_signed &&
      expected->type.dictionary_is_ordered == actual->type.dictionary_is_ordered)
    return LAM_OK;
  char expected_text[DESCRIPTION_BYTES];
  char actual_text[DESCRIPTION_BYTES];
  describe(expected, expected_text);
  describe(actual, actual_text);
  return LAM_FAIL(error, LAM_ERROR_INVALID, "column \"%s\" is %s, but in the first file %s",
                  actual->path, actual_text, expected_text);
}

static lam_status match_field(const lam_field *expected, const lam_field *actual,
                              lam_error *error) {
  LAM_TRY(match_type(expected, actual, error));
  /* Writers differ in what they call a list's items and a map's parts. */
  bool has_own_names = !lam_field_is_list(expected) &&
                       !(expected->parent && expected->parent->arrow.kind == LAM_ARROW_MAP);
  int64_t shared = lam_min(expected->child_count, actual->child_count);
  for (int64_t index = 0; index < shared; index++) {
    const lam_field *wanted = &expected->children[index];
    const lam_field *found = &actual->children[index];
    if (has_own_names && strcmp(wanted->name, found->name) != 0)
      return LAM_FAIL(error, LAM_ERROR_INVALID,
                      "column \"%s\" stands where the first file has \"%s\"; --columns can choose "
                      "the ones they share",
                      found->path, wanted->path);
    LAM_TRY(match_field(wanted, found, error));
  }
  if (expected->child_count == actual->child_count)
    return LAM_OK;
  bool is_missing = expected->child_count > shared;
  return LAM_FAIL(error, LAM_ERROR_INVALID,
                  "column \"%s\" %s the first file; --columns can choose the ones they share",
                  (is_missing ? expected : actual)->children[shared].path,
                  is_missing ? "is missing, but is in" : "is not in");
}

lam_status lam_schema_match(const lam_schema *expected, const lam_schema *actual,
                            lam_error *error) {
  return match_field(&expected->root, &actual->root, error);
}
