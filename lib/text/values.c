/* Spells leaves, structs, lists and maps. */
#include "text/values.h"
#include "text/scalars.h"

static bool is_binary(const lam_column *column) {
  return !column->is_uuid && !lam_arrow_type_is_text(&column->type) &&
         (column->layout > LAM_LAYOUT_FIXED || column->type.kind == LAM_ARROW_FIXED_BINARY);
}

void lam_put_leaf(lam_output *out, const lam_column *column, lam_span value) {
  if (lam_arrow_type_is_text(&column->type))
    lam_put(out, value.data, value.size);
  else if (is_binary(column))
    lam_put_binary(out, value);
  else if (column->is_uuid)
    lam_put_uuid(out, value.data);
  else if (column->layout == LAM_LAYOUT_BITS)
    lam_put_text(out, value.data[0] ? "true" : "false");
  else
    lam_put_scalar(out, &column->type, value.data);
}

void lam_put_leaf_json(lam_output *out, const lam_column *column, lam_span value) {
  if (lam_arrow_type_is_text(&column->type)) {
    lam_put_json_string(out, value);
  } else if (is_binary(column)) {
    lam_put_json_binary(out, value);
  } else {
    bool is_quoted =
        column->layout != LAM_LAYOUT_BITS && !lam_scalar_is_number(&column->type, value.data);
    lam_put(out, "\"", is_quoted);
    lam_put_leaf(out, column, value);
    lam_put(out, "\"", is_quoted);
  }
}

static void put_struct(lam_output *out, lam_cell cell) {
  lam_put_text(out, "{");
  for (int64_t index = 0; index < cell.column->child_count; index++) {
    lam_put(out, ",", index > 0);
    lam_put_json_string(out, cell.column->children[index].name);
    lam_put_text(out, ":");
    lam_put_cell_json(out, lam_cell_member(cell, index));
  }
  lam_put_text(out, "}");
}

static void put_list(lam_output *out, lam_cell cell) {
  bool is_object = cell.column->type.kind == LAM_ARROW_MAP &&
                   lam_arrow_type_is_text(&cell.column->children->children->type);
  int64_t first;
  int64_t count = lam_cell_items(cell, &first);
  lam_put_text(out, is_object ? "{" : "[");
  for (int64_t index = 0; index < count && out->status == LAM_OK; index++) {
    lam_cell item = lam_cell_item(cell, first + index);
    lam_put(out, ",", index > 0);
    if (is_object) {
      lam_put_cell_json(out, lam_cell_member(item, 0));
      lam_put_text(out, ":");
      item = lam_cell_member(item, 1);
    }
    lam_put_cell_json(out, item);
  }
  lam_put_text(out, is_object ? "}" : "]");
}

void lam_put_cell_json(lam_output *out, lam_cell cell) {
  if (cell.is_null)
    lam_put_text(out, "null");
  else if (cell.column->layout == LAM_LAYOUT_STRUCT)
    put_struct(out, cell);
  else if (cell.column->layout > LAM_LAYOUT_STRUCT)
    put_list(out, cell);
  else
    lam_put_leaf_json(out, cell.column, lam_cell_bytes(cell));
}

void lam_put_cell(lam_output *out, lam_cell cell) {
  if (cell.column->layout >= LAM_LAYOUT_STRUCT)
    lam_put_cell_json(out, cell);
  else
    lam_put_leaf(out, cell.column, lam_cell_bytes(cell));
}
