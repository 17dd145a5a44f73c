/* Chooses how each field of an Arrow schema is stored in Parquet. */
#include "format/schema_steps.h"

#include <limits.h>
#include <stdlib.h>

typedef struct builder {
  int64_t column;
  lam_arena *arena;
  lam_error *error;
} builder;

static lam_status refuse(builder *from, lam_status status, const char *reason) {
  return LAM_FAIL(from->error, status, "%s", reason);
}

static void store_as_bytes(lam_schema_element *element, int32_t length) {
  element->type = LAM_FIXED_LEN_BYTE_ARRAY;
  element->type_length = length;
  element->present |= LAM_BIT(LAM_ELEMENT_TYPE_LENGTH);
}

static void choose_physical(const lam_arrow_type *type, lam_schema_element *element) {
  enum lam_layout layout = lam_arrow_type_layout(type);
  int32_t width = type->kind == LAM_ARROW_DATE ? (int32_t)sizeof(int32_t) : type->width;
  if (type->kind == LAM_ARROW_DECIMAL)
    for (width = 1; lam_decimal_digits(width) < type->precision;)
      width++;
  element->present |= LAM_BIT(LAM_ELEMENT_TYPE);
  if (layout == LAM_LAYOUT_BITS)
    element->type = LAM_BOOLEAN;
  else if (layout > LAM_LAYOUT_FIXED)
    element->type = LAM_BYTE_ARRAY;
  else if (type->kind == LAM_ARROW_FLOAT && width > LAM_FLOAT16_BYTES)
    element->type = width == sizeof(float) ? LAM_FLOAT : LAM_DOUBLE;
  else if (type->kind == LAM_ARROW_FLOAT || type->kind == LAM_ARROW_FIXED_BINARY ||
           width > (int32_t)sizeof(int64_t))
    store_as_bytes(element, width);
  else
    element->type = width <= (int32_t)sizeof(int32_t) ? LAM_INT32 : LAM_INT64;
}

static enum lam_logical choose_logical(const lam_field *field) {
  const lam_arrow_type *type = &field->arrow;
  if (lam_arrow_type_is_text(type))
    return lam_has_extension(&field->metadata, LAM_EXTENSION_JSON) ? LAM_LOGICAL_JSON
                                                                   : LAM_LOGICAL_STRING;
  if (lam_field_is_list(field))
    return type->kind == LAM_ARROW_MAP ? LAM_LOGICAL_MAP : LAM_LOGICAL_LIST;
  switch (type->kind) {
  case LAM_ARROW_NULL:
    return LAM_LOGICAL_NULL;
  case LAM_ARROW_INTEGER:
    return type->is_unsigned || type->width < (int32_t)sizeof(int32_t) ? LAM_LOGICAL_INTEGER
                                                                       : LAM_LOGICAL_NONE;
  case LAM_ARROW_FLOAT:
    return type->width == LAM_FLOAT16_BYTES ? LAM_LOGICAL_FLOAT16 : LAM_LOGICAL_NONE;
  case LAM_ARROW_DECIMAL:
    return LAM_LOGICAL_DECIMAL;
  case LAM_ARROW_DATE:
    return LAM_LOGICAL_DATE;
  case LAM_ARROW_TIME:
    return LAM_LOGICAL_TIME;
  case LAM_ARROW_TIMESTAMP:
    return LAM_LOGICAL_TIMESTAMP;
  case LAM_ARROW_FIXED_BINARY:
    return type->width == LAM_UUID_BYTES && lam_has_extension(&field->metadata, LAM_EXTENSION_UUID)
               ? LAM_LOGICAL_UUID
               : LAM_LOGICAL_NONE;
  case LAM_ARROW_STRUCT:
    return lam_has_extension(&field->metadata, LAM_EXTENSION_VARIANT) ? LAM_LOGICAL_VARIANT
                                                                      : LAM_LOGICAL_NONE;
  default:
    return LAM_LOGICAL_NONE;
  }
}

static void annotate(const lam_field *field, lam_schema_element *element) {
  const lam_arrow_type *type = &field->arrow;
  enum lam_logical member = choose_logical(field);
  lam_logical_type logical = {.present = member == LAM_LOGICAL_NONE ? 0 : LAM_BIT(member),
                              .decimal = {.scale = type->scale, .precision = type->precision},
                              .time = {.is_adjusted_to_utc = type->zone.size > 0,
                                       .unit = {LAM_BIT(lam_max(type->unit, LAM_MILLIS))}}};
  if (member == LAM_LOGICAL_INTEGER)
    logical.integer = (lam_integer_type){0, (int8_t)(type->width * CHAR_BIT), !type->is_unsigned};
  lam_annotation_write(&logical, element);
  const lam_span *text = lam_key_values_find(&field->metadata, LAM_KEY_ANNOTATION);
  if (text)
    lam_annotation_from_text(*text, element);
}

static void set_field_id(const lam_field *field, lam_schema_element *element) {
  const lam_span *text = lam_key_values_find(&field->metadata, LAM_KEY_FIELD_ID);
  if (!text || text->size == 0)
    return;
  char *end;
  long long id = strtoll((const char *)text->data, &end, 10);
  if (*end == '\0' && id >= 0 && id <= INT32_MAX) {
    element->present |= LAM_BIT(LAM_ELEMENT_FIELD_ID);
    element->field_id = (int32_t)id;
  }
}

/* Lists and maps use the specification's names for their parts, whatever Arrow calls them. */
static const char *stored_name(const lam_field *field) {
  const lam_field *parent = field->parent;
  if (lam_field_is_list(parent))
    return "element";
  if (parent->parent && parent->parent->arrow.kind == LAM_ARROW_MAP)
    return field->is_map_key ? "key" : "value";
  return field->name;
}

/* A value with an offset and no URI means bytes of the file that it came from, between its pages.
 */
static lam_status check_references(const lam_field *field, lam_error *error) {
  for (int64_t i = 0;
       LAM_HAS(&field->element->logical_type, LAM_LOGICAL_FILE) && i < field->child_count; i++) {
    if (strcmp(field->children[i].name, "offset") == 0)
      return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                      "\"%s\" may refer to bytes of its own file, which would be lost; "
                      "--columns can leave out its offset",
                      field->name);
  }
  return LAM_OK;
}

static lam_status make_element(builder *from, lam_field *field) {
  lam_schema_element *element;
  LAM_TRY(LAM_NEW(from->arena, element, 1, from->error));
  field->element = element;
  element->name = lam_span_of(stored_name(field));
  element->present = LAM_BIT(LAM_ELEMENT_REPETITION);
  element->repetition_type = field->nullable ? LAM_OPTIONAL : LAM_REQUIRED;
  if (lam_field_is_leaf(field)) {
    field->column = from->column++;
    choose_physical(&field->arrow, element);
  } else {
    element->present |= LAM_BIT(LAM_ELEMENT_NUM_CHILDREN);
    element->num_children = (int32_t)field->child_count;
  }
  if (lam_field_is_list(field))
    field->repeated_name = lam_span_of(field->arrow.kind == LAM_ARROW_MAP ? "key_value" : "list");
  annotate(field, element);
  set_field_id(field, element);
  return lam_key_values_remove(&field->metadata, LAM_KEY_ANNOTATION, from->arena, from->error);
}

static lam_status parse_format(builder *from, const struct ArrowSchema *arrow,
                               lam_arrow_type *type) {
  if (!arrow->format || !lam_arrow_type_parse(arrow->format, type))
    return LAM_FAIL(from->error, LAM_ERROR_UNSUPPORTED,
                    "\"%s\" is no Arrow type that Lamella knows",
                    arrow->format ? arrow->format : "");
  if (type->zone.size == 0) {
    type->zone.data = NULL;
    return LAM_OK;
  }
  const char *zone;
  LAM_TRY(lam_arena_copy_text(from->arena, type->zone, &zone, from->error));
  type->zone.data = (const uint8_t *)zone;
  return LAM_OK;
}

static lam_status import_type(builder *from, const struct ArrowSchema *arrow, lam_field *field) {
  LAM_TRY(parse_format(from, arrow, &field->arrow));
  field->arrow.keys_are_sorted =
      field->arrow.kind == LAM_ARROW_MAP && (arrow->flags & ARROW_FLAG_MAP_KEYS_SORTED);
  if (!arrow->dictionary)
    return LAM_OK;
  if (field->arrow.kind != LAM_ARROW_INTEGER)
    return refuse(from, LAM_ERROR_ARGUMENT, "a dictionary's indexes must be integers");
  field->type.index_width = (uint8_t)field->arrow.width;
  field->type.index_is_signed = !field->arrow.is_unsigned;
  field->type.dictionary_is_ordered = arrow->flags & ARROW_FLAG_DICTIONARY_ORDERED;
  LAM_TRY(parse_format(from, arrow->dictionary, &field->arrow));
  if (!lam_field_is_leaf(field) || arrow->dictionary->dictionary)
    return refuse(from, LAM_ERROR_UNSUPPORTED,
                  "Lamella does not write a dictionary of nested values: decode it first");
  return LAM_OK;
}

static const char *unsupported(const lam_field *field) {
  const lam_arrow_type *type = &field->arrow;
  switch (type->kind) {
  case LAM_ARROW_UNION:
    return "Parquet has no union type";
  case LAM_ARROW_RUN_END_ENCODED:
    return "Lamella does not write run-end encoded arrays: decode it first";
  case LAM_ARROW_INTERVAL:
    return "Parquet has no type that holds Arrow's intervals: cast it to a duration or a struct";
  case LAM_ARROW_STRUCT:
    return field->child_count == 0 ? "Parquet cannot store a struct without fields" : NULL;
  case LAM_ARROW_FIXED_BINARY:
    return type->width == 0 ? "Parquet cannot store fixed-size binary of size 0" : NULL;
  case LAM_ARROW_NULL:
    return field->is_map_key ? "a map's keys cannot have the null type" : NULL;
  case LAM_ARROW_DECIMAL:
    if (type->precision < 1 || type->precision > lam_decimal_digits(type->width))
      return "the decimal's precision does not fit its width";
    return type->scale < 0 || type->scale > type->precision
               ? "Parquet needs a decimal's scale to be from 0 to its precision"
               : NULL;
  default:
    return NULL;
  }
}

static lam_status check_shape(builder *from, const lam_field *field, bool is_entries) {
  const char *reason = unsupported(field);
  if (reason)
    return refuse(from, LAM_ERROR_UNSUPPORTED, reason);
  if (is_entries && (field->arrow.kind != LAM_ARROW_STRUCT || field->child_count != 2))
    return refuse(from, LAM_ERROR_ARGUMENT, "a map's entries must be a struct of key and value");
  if (field->arrow.kind != LAM_ARROW_STRUCT && field->child_count != lam_field_is_list(field))
    return refuse(from, LAM_ERROR_ARGUMENT, "the Arrow type has the wrong number of children");
  return LAM_OK;
}

static lam_status import_children(builder *from, const struct ArrowSchema *arrow, lam_field *field,
                                  int depth);

static lam_status import_field(builder *from, const struct ArrowSchema *arrow, lam_field *field,
                               int depth) {
  if (depth > LAM_MAX_DEPTH)
    return LAM_FAIL(from->error, LAM_ERROR_UNSUPPORTED, "the type nests more than %d deep",
                    LAM_MAX_DEPTH);
  bool is_entries = field->parent->arrow.kind == LAM_ARROW_MAP;
  LAM_TRY(lam_arena_copy_text(from->arena, lam_span_of(arrow->name ? arrow->name : ""),
                              &field->name, from->error));
  LAM_TRY(lam_key_values_import(arrow->metadata, &field->metadata, from->arena, from->error));
  LAM_TRY(import_type(from, arrow, field));
  field->child_count = arrow->n_children;
  LAM_TRY(check_shape(from, field, is_entries));
  field->nullable = ((arrow->flags & ARROW_FLAG_NULLABLE) || field->arrow.kind == LAM_ARROW_NULL) &&
                    !is_entries && !field->is_map_key;
  if (!is_entries)
    LAM_TRY(make_element(from, field));
  LAM_TRY(import_children(from, arrow, field, depth));
  return is_entries ? LAM_OK : check_references(field, from->error);
}

static lam_status import_children(builder *from, const struct ArrowSchema *arrow, lam_field *field,
                                  int depth) {
  if (field->child_count == 0)
    return LAM_OK;
  LAM_TRY(LAM_NEW(from->arena, field->children, field->child_count, from->error));
  for (int64_t index = 0; index < field->child_count; index++) {
    lam_field *child = &field->children[index];
    child->parent = field;
    child->is_map_key = index == 0 && field->parent && field->parent->arrow.kind == LAM_ARROW_MAP;
    lam_status status = import_field(from, arrow->children[index], child, depth + 1);
    if (status != LAM_OK)
      return depth > 0 ? status
                       : lam_error_at(from->error, status, "column \"%s\"",
                                      child->name ? child->name : "");
  }
  return LAM_OK;
}

lam_status lam_schema_from_arrow(const struct ArrowSchema *arrow, lam_arena *arena,
                                 lam_schema *schema, lam_error *error) {
  if (!arrow || !arrow->release || !arrow->format || strcmp(arrow->format, "+s") != 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "a table's Arrow schema must be a struct of columns");
  builder from = {.arena = arena, .error = error};
  lam_field *root = &schema->root;
  *schema = (lam_schema){.root = {.name = "", .path = "", .arrow.kind = LAM_ARROW_STRUCT}};
  root->child_count = arrow->n_children;
  LAM_TRY(lam_key_values_import(arrow->metadata, &root->metadata, arena, error));
  LAM_TRY(lam_key_values_remove(&root->metadata, LAM_KEY_ARROW_SCHEMA, arena, error));
  LAM_TRY(import_children(&from, arrow, root, 0));
  return lam_schema_finish(schema, arena, error);
}
