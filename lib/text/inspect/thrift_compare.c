/* Compares what Lamella's reader put in a C struct with what c_glib found in the same bytes. */
#include "format/key_values.h"
#include "format/thrift_wire.h"
#include "text/inspect/thrift_tree.h"

static bool can_hold(uint8_t kind, const lam_node *node) {
  switch (kind) {
  case LAM_THRIFT_SKIPPED:
    return false;
  case LAM_THRIFT_BOOL:
    return node->kind == LAM_NODE_BOOL;
  case LAM_THRIFT_I8:
    return node->kind == LAM_NODE_INTEGER && node->width == sizeof(int8_t);
  case LAM_THRIFT_I32:
    return node->kind == LAM_NODE_INTEGER && node->width == sizeof(int32_t);
  case LAM_THRIFT_I64:
    return node->kind == LAM_NODE_INTEGER && node->width == sizeof(int64_t);
  case LAM_THRIFT_BINARY:
    return node->kind == LAM_NODE_BINARY;
  case LAM_THRIFT_LIST:
    return node->kind == LAM_NODE_LIST && !node->is_set_or_map;
  default:
    return node->kind == LAM_NODE_STRUCT;
  }
}

const lam_thrift_field *lam_thrift_field_of(const lam_thrift_struct *type, const lam_node *member) {
  static const lam_thrift_field unknown = {0};
  bool is_known = type && member->id > 0 && member->id < type->field_limit &&
                  can_hold(type->fields[member->id].kind, member);
  return is_known ? &type->fields[member->id] : &unknown;
}

static bool same_struct(const lam_thrift_struct *type, const uint8_t *value, const lam_node *node);

static bool same_value(uint8_t kind, const lam_thrift_struct *type, const void *value,
                       const lam_node *node) {
  switch (kind) {
  case LAM_THRIFT_BOOL:
    return *(const bool *)value == (node->integer != 0);
  case LAM_THRIFT_I8:
    return *(const int8_t *)value == node->integer;
  case LAM_THRIFT_I32:
    return *(const int32_t *)value == node->integer;
  case LAM_THRIFT_I64:
    return *(const int64_t *)value == node->integer;
  case LAM_THRIFT_BINARY:
  case LAM_THRIFT_ENCODED:
    return lam_spans_equal(*(const lam_span *)value, node->bytes);
  case LAM_THRIFT_STRUCT:
    return node->kind == LAM_NODE_STRUCT && same_struct(type, value, node);
  default:
    return true;
  }
}

static bool same_list(const lam_thrift_field *field, const void *value, const lam_node *node) {
  lam_thrift_list list;
  memcpy(&list, value, sizeof list);
  const lam_node *item = node->first;
  for (int64_t index = 0; index < list.count; index++, item = item->next)
    if (!item || !same_value(field->item_kind, field->type,
                             list.items + index * lam_thrift_item_size(field), item))
      return false;
  return item == NULL;
}

static bool same_struct(const lam_thrift_struct *type, const uint8_t *value, const lam_node *node) {
  uint32_t present = 0;
  for (const lam_node *member = node->first; member; member = member->next) {
    const lam_thrift_field *field = lam_thrift_field_of(type, member);
    if (!field->name)
      continue;
    present |= LAM_BIT(member->id);
    const uint8_t *place = value + field->offset;
    if (field->kind == LAM_THRIFT_LIST ? !same_list(field, place, member)
                                       : !same_value(field->kind, field->type, place, member))
      return false;
  }
  return memcmp(value, &present, sizeof present) == 0;
}

static lam_status compare(const lam_thrift_struct *type, lam_span bytes, lam_arena *arena,
                          lam_error *error) {
  uint8_t *value;
  int64_t used;
  lam_node root;
  LAM_TRY(LAM_NEW(arena, value, type->size, error));
  LAM_TRY(lam_thrift_read(type, bytes, arena, value, &used, error));
  LAM_TRY(lam_thrift_tree_read(bytes, arena, &root, error));
  if (used != root.bytes.size || !same_struct(type, value, &root))
    return LAM_FAIL(error, LAM_ERROR_INVALID, "Lamella and c_glib read the %s differently",
                    type->name);
  return LAM_OK;
}

lam_status lam_thrift_readers_agree(const lam_thrift_struct *type, lam_span bytes, lam_pool *pool,
                                    lam_error *error) {
  lam_arena arena = {.pool = pool};
  lam_status status = compare(type, bytes, &arena, error);
  lam_arena_clear(&arena);
  return status;
}
