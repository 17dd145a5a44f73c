/* Dumps the footer and page headers as JSON, field by field as c_glib reads them. A key is the
 * field's id, with its name after a colon if Lamella uses the field. */
#include "text/inspect/describe.h"
#include "text/inspect/thrift_tree.h"
#include "text/values.h"

enum { INDENT = 2 };

static void put_line(lam_output *out, bool has_comma, int64_t depth) {
  lam_put_text(out, has_comma ? ",\n" : "\n");
  lam_put_repeated(out, ' ', depth * INDENT);
}

static void put_node(lam_output *out, const lam_node *node, const lam_thrift_struct *type,
                     int64_t depth);

static void put_members(lam_output *out, const lam_node *node, const lam_thrift_struct *type,
                        int64_t depth) {
  bool is_struct = node->kind == LAM_NODE_STRUCT;
  bool is_one_line = !node->first || (!is_struct && node->first->kind < LAM_NODE_STRUCT);
  lam_put_text(out, is_struct ? "{" : "[");
  for (const lam_node *member = node->first; member; member = member->next) {
    const lam_thrift_struct *member_type = type;
    if (is_one_line)
      lam_put_text(out, member == node->first ? "" : ", ");
    else
      put_line(out, member != node->first, depth + 1);
    if (is_struct) {
      const lam_thrift_field *field = lam_thrift_field_of(type, member);
      member_type = field->item_kind == LAM_THRIFT_ENCODED ? &lam_column_chunk_type : field->type;
      lam_put_format(out, "\"%d%s%s\": ", member->id, field->name ? ":" : "",
                     field->name ? field->name : "");
    }
    put_node(out, member, member_type, depth + 1);
  }
  if (!is_one_line)
    put_line(out, false, depth);
  lam_put_text(out, is_struct ? "}" : "]");
}

static void put_node(lam_output *out, const lam_node *node, const lam_thrift_struct *type,
                     int64_t depth) {
  static const lam_column real = {.type = {.kind = LAM_ARROW_FLOAT, .width = sizeof(double)},
                                  .layout = LAM_LAYOUT_FIXED};
  static const lam_column binary = {.type.kind = LAM_ARROW_BINARY, .layout = LAM_LAYOUT_BYTES};
  switch (node->kind) {
  case LAM_NODE_BOOL:
    lam_put_text(out, node->integer ? "true" : "false");
    break;
  case LAM_NODE_INTEGER:
    lam_put_format(out, "%" PRId64, node->integer);
    break;
  case LAM_NODE_DOUBLE:
    lam_put_leaf_json(out, &real, (lam_span){(const uint8_t *)&node->real, sizeof node->real});
    break;
  case LAM_NODE_BINARY:
    lam_put_leaf_json(out, &binary, node->bytes);
    break;
  default:
    put_members(out, node, type, depth);
  }
}

static lam_status put_struct(lam_inspected *file, const lam_thrift_struct *type, lam_span bytes,
                             int64_t depth, lam_output *out, lam_error *error) {
  lam_arena arena = {.pool = file->arena.pool};
  lam_node root;
  lam_status status = lam_thrift_tree_read(bytes, &arena, &root, error);
  if (status == LAM_OK)
    put_node(out, &root, type, depth);
  lam_arena_clear(&arena);
  return status;
}

static lam_status put_pages(lam_inspected *file, int64_t group, const lam_field *leaf,
                            int64_t *count, lam_output *out, lam_error *error) {
  lam_column_chunk chunk;
  LAM_TRY(lam_chunk_as_stored(file, group, leaf, &file->arena, &chunk, error));
  lam_page_walk walk = lam_page_walk_start(file, &chunk.meta_data);
  while (lam_chunk_has_pages(&chunk) && lam_page_walk_next(&walk, error)) {
    put_line(out, (*count)++ > 0, 2);
    lam_put_format(out,
                   "{\"row_group\": %" PRId64 ", \"column\": %" PRId64 ", \"offset\": %" PRId64
                   ", \"header\": ",
                   group, leaf->column, walk.offset);
    walk.status = put_struct(file, &lam_page_header_type,
                             (lam_span){walk.bytes.data, walk.bytes.size}, 2, out, error);
    lam_put_text(out, "}");
  }
  return lam_at_chunk(error, lam_page_walk_end(&walk), group, leaf);
}

lam_status lam_describe_raw(lam_inspected *file, bool with_pages, lam_output *out,
                            lam_error *error) {
  lam_put_text(out, "{\n  \"footer\": ");
  LAM_TRY(put_struct(file, &lam_file_metadata_type, file->footer_bytes, 1, out, error));
  if (with_pages) {
    LAM_TRY(lam_inspected_parse(file, NULL, error));
    lam_put_text(out, ",\n  \"pages\": [");
    int64_t count = 0;
    for (int64_t group = 0; group < file->footer.row_group_count; group++)
      for (int64_t index = 0; index < file->schema.leaf_count; index++)
        LAM_TRY(put_pages(file, group, file->schema.leaves[index], &count, out, error));
    lam_put_text(out, "\n  ]");
  }
  lam_put_text(out, "\n}\n");
  return LAM_OK;
}
