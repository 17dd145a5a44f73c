/* Restores from ARROW:schema what Parquet's own schema cannot say, as pyarrow does. The file's
 * schema has the last word: a recorded type is taken only if it describes the same values. */
#include "format/schema_steps.h"

static bool can_become(const lam_field *field, const lam_field *recorded) {
  const lam_arrow_type *from = &field->arrow;
  const lam_arrow_type *to = &recorded->arrow;
  switch (from->kind) {
  case LAM_ARROW_INTEGER:
    return to->kind == LAM_ARROW_DURATION && from->width == sizeof(int64_t) && !from->is_unsigned;
  case LAM_ARROW_STRING:
    return to->kind == LAM_ARROW_LARGE_STRING || to->kind == LAM_ARROW_STRING_VIEW;
  case LAM_ARROW_BINARY:
    return to->kind == LAM_ARROW_LARGE_BINARY || to->kind == LAM_ARROW_BINARY_VIEW;
  case LAM_ARROW_DECIMAL:
    return to->kind == LAM_ARROW_DECIMAL && from->precision == to->precision &&
           from->scale == to->scale && to->precision <= lam_decimal_digits(to->width);
  case LAM_ARROW_LIST:
    return lam_field_is_list(recorded) && to->kind != LAM_ARROW_MAP && recorded->child_count == 1;
  default:
    return from->kind == LAM_ARROW_MAP && to->kind == LAM_ARROW_MAP;
  }
}

static void restore_type(lam_field *field, const lam_field *recorded) {
  if (recorded->type.index_width) {
    bool is_bytes = field->arrow.kind == LAM_ARROW_STRING || field->arrow.kind == LAM_ARROW_BINARY;
    if (is_bytes && !lam_key_values_find(&field->metadata, LAM_KEY_EXTENSION_NAME))
      field->type = recorded->type;
  } else if (can_become(field, recorded)) {
    field->arrow = recorded->arrow;
  } else if (field->arrow.zone.size > 0 && recorded->arrow.zone.size > 0) {
    field->arrow.zone = recorded->arrow.zone;
  }
}

/* `*is_exact` becomes false unless the field ends up with the recorded type at every depth. */
static lam_status restore(lam_field *field, lam_field *recorded, bool *is_exact, lam_arena *arena,
                          lam_error *error) {
  restore_type(field, recorded);
  bool is_same = lam_arrow_type_equals(&field->arrow, &recorded->arrow) &&
                 field->type.index_width == recorded->type.index_width &&
                 field->child_count == recorded->child_count;
  if (field->arrow.kind == recorded->arrow.kind && field->child_count == recorded->child_count)
    for (int64_t index = 0; index < field->child_count; index++)
      LAM_TRY(restore(&field->children[index], &recorded->children[index], &is_same, arena, error));
  *is_exact &= is_same;
  if (!is_same) {
    LAM_TRY(lam_field_forget_type(recorded, arena, error));
  } else if (lam_key_values_find(&recorded->metadata, LAM_KEY_EXTENSION_NAME)) {
    LAM_TRY(lam_key_values_remove(&field->metadata, LAM_KEY_EXTENSION_NAME, arena, error));
    LAM_TRY(lam_key_values_remove(&field->metadata, LAM_KEY_EXTENSION_METADATA, arena, error));
  }
  return lam_key_values_merge(&field->metadata, &recorded->metadata, arena, error);
}

lam_status lam_schema_apply_arrow(lam_field *root, lam_arena *arena, lam_error *error) {
  const lam_span *text = lam_key_values_find(&root->metadata, LAM_KEY_ARROW_SCHEMA);
  if (!text)
    return LAM_OK;
  lam_field recorded;
  bool is_sound;
  LAM_TRY(lam_arrow_schema_decode(*text, arena, &recorded, &is_sound, error));
  if (is_sound && recorded.child_count == root->child_count)
    LAM_TRY(restore(root, &recorded, &is_sound, arena, error));
  return lam_key_values_remove(&root->metadata, LAM_KEY_ARROW_SCHEMA, arena, error);
}
