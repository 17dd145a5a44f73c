/* Finds a value in each of Arrow's layouts. */
#include "text/cells.h"
#include "format/annotation.h"
#include "format/key_values.h"
#include "rules/bits.h"
#include "text/scalars.h"

#include <stdlib.h>
#include <string.h>

enum { VALIDITY_BUFFER, VALUES_BUFFER, DATA_BUFFER, SIZES_BUFFER = DATA_BUFFER };

static bool take_is(const char **packed, const char *text) {
  lam_span found = {(const uint8_t *)*packed + sizeof(int32_t),
                    lam_load_integer((const uint8_t *)*packed, sizeof(int32_t), false)};
  *packed = (const char *)found.data + found.size;
  return lam_span_is(found, text);
}

static bool is_marked_uuid(const char *metadata) {
  int64_t count = lam_load_integer((const uint8_t *)metadata, sizeof(int32_t), false);
  metadata += sizeof(int32_t);
  for (; count > 0; count--) {
    bool is_name = take_is(&metadata, LAM_KEY_EXTENSION_NAME);
    if (take_is(&metadata, LAM_EXTENSION_UUID) && is_name)
      return true;
  }
  return false;
}

/* Python can hand over any Arrow type, and no reader gives these. */
static lam_status check_type(const lam_column *column, lam_error *error) {
  const lam_arrow_type *type = &column->type;
  bool is_nested_dictionary = column->index.width > 0 && column->layout >= LAM_LAYOUT_STRUCT;
  if (!is_nested_dictionary && type->kind != LAM_ARROW_UNION && type->kind != LAM_ARROW_INTERVAL &&
      type->kind != LAM_ARROW_RUN_END_ENCODED && type->scale >= 0 &&
      type->scale <= lam_decimal_digits(LAM_DECIMAL256_BYTES))
    return LAM_OK;
  char described[LAM_FORMAT_BYTES];
  lam_arrow_type_describe(type, described, sizeof described);
  return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                  "column \"%s\" is %s%s, which Lamella does not write: cast it first",
                  (const char *)column->name.data, is_nested_dictionary ? "a dictionary of " : "",
                  described);
}

lam_status lam_column_from_schema(const struct ArrowSchema *schema, lam_column *column,
                                  lam_error *error) {
  const char *name = schema->name ? schema->name : "";
  *column = (lam_column){.name = lam_span_of(name)};
  column->is_nullable = schema->flags & ARROW_FLAG_NULLABLE;
  const struct ArrowSchema *values = schema->dictionary ? schema->dictionary : schema;
  if (values->dictionary || !lam_arrow_type_parse(values->format, &column->type) ||
      (schema->dictionary && !lam_arrow_type_parse(schema->format, &column->index)))
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "column \"%s\" has an unknown type", name);
  column->layout = (uint8_t)lam_arrow_type_layout(&column->type);
  LAM_TRY(check_type(column, error));
  column->is_uuid = column->type.kind == LAM_ARROW_FIXED_BINARY &&
                    column->type.width == LAM_UUID_BYTES && schema->metadata &&
                    is_marked_uuid(schema->metadata);
  if (schema->n_children == 0)
    return LAM_OK;
  if (!(column->children = calloc((size_t)schema->n_children, sizeof *column->children)))
    return LAM_FAIL_MEMORY(error);
  column->child_count = schema->n_children;
  for (int64_t index = 0; index < schema->n_children; index++)
    LAM_TRY(lam_column_from_schema(schema->children[index], &column->children[index], error));
  return LAM_OK;
}

void lam_column_clear(lam_column *column) {
  for (int64_t index = 0; index < column->child_count; index++)
    lam_column_clear(&column->children[index]);
  free(column->children);
  *column = (lam_column){0};
}

static lam_cell plain_cell(const lam_column *column, const struct ArrowArray *array,
                           int64_t index) {
  lam_cell cell = {column, array, array->offset + index, column->layout == LAM_LAYOUT_NULL};
  if (!cell.is_null && array->buffers[VALIDITY_BUFFER])
    cell.is_null = !lam_bit(array->buffers[VALIDITY_BUFFER], cell.position);
  return cell;
}

static const uint8_t *slot(lam_cell cell, int buffer, int64_t width) {
  return (const uint8_t *)cell.array->buffers[buffer] + cell.position * width;
}

lam_cell lam_cell_at(const lam_column *column, const struct ArrowArray *array, int64_t index) {
  lam_cell cell = plain_cell(column, array, index);
  if (cell.is_null || column->index.width == 0)
    return cell;
  const uint8_t *entry = slot(cell, VALUES_BUFFER, column->index.width);
  return plain_cell(column, array->dictionary,
                    lam_load_integer(entry, column->index.width, column->index.is_unsigned));
}

lam_cell lam_cell_member(lam_cell cell, int64_t member) {
  return lam_cell_at(&cell.column->children[member], cell.array->children[member], cell.position);
}

lam_cell lam_cell_item(lam_cell cell, int64_t index) {
  return lam_cell_at(cell.column->children, cell.array->children[0], index);
}

int64_t lam_cell_items(lam_cell cell, int64_t *first) {
  uint8_t layout = cell.column->layout;
  if (layout == LAM_LAYOUT_FIXED_LIST) {
    *first = cell.position * cell.column->type.width;
    return cell.column->type.width;
  }
  bool is_large = layout == LAM_LAYOUT_LARGE_LIST || layout == LAM_LAYOUT_LARGE_LIST_VIEW ||
                  layout == LAM_LAYOUT_LARGE_BYTES;
  int32_t width = is_large ? sizeof(int64_t) : sizeof(int32_t);
  const uint8_t *offset = slot(cell, VALUES_BUFFER, width);
  *first = lam_load_integer(offset, width, false);
  if (layout == LAM_LAYOUT_LIST_VIEW || layout == LAM_LAYOUT_LARGE_LIST_VIEW)
    return lam_load_integer(slot(cell, SIZES_BUFFER, width), width, false);
  return lam_load_integer(offset + width, width, false) - *first;
}

static lam_span view_bytes(lam_cell cell) {
  struct {
    int32_t size, prefix, buffer, offset;
  } view;
  const uint8_t *start = slot(cell, VALUES_BUFFER, sizeof view);
  memcpy(&view, start, sizeof view);
  if ((size_t)view.size <= sizeof view - sizeof view.size)
    return (lam_span){start + sizeof view.size, view.size};
  return (lam_span){(const uint8_t *)cell.array->buffers[DATA_BUFFER + view.buffer] + view.offset,
                    view.size};
}

lam_span lam_cell_bytes(lam_cell cell) {
  static const uint8_t truths[] = {0, 1};
  int64_t first;
  int64_t size;
  switch (cell.column->layout) {
  case LAM_LAYOUT_BITS:
    return (lam_span){&truths[lam_bit(cell.array->buffers[VALUES_BUFFER], cell.position)], 1};
  case LAM_LAYOUT_FIXED:
    return (lam_span){slot(cell, VALUES_BUFFER, cell.column->type.width), cell.column->type.width};
  case LAM_LAYOUT_BYTE_VIEWS:
    return view_bytes(cell);
  default:
    size = lam_cell_items(cell, &first);
    return (lam_span){size ? (const uint8_t *)cell.array->buffers[DATA_BUFFER] + first : truths,
                      size};
  }
}
