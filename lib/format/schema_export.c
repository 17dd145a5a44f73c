/* Hands a schema out as an ArrowSchema.
 *
 * Each node is one heap block, since a consumer may move a child out and release it alone, and may
 * keep any of them after the context is gone. */
#include "format/schema_steps.h"

#include <stdlib.h>

static void release_node(struct ArrowSchema *node) {
  for (int64_t index = 0; index < node->n_children; index++)
    if (node->children[index]->release)
      node->children[index]->release(node->children[index]);
  if (node->dictionary && node->dictionary->release)
    node->dictionary->release(node->dictionary);
  free(node->private_data);
  node->release = NULL;
}

/* Makes a node with its strings, and with empty children and, if asked, an empty dictionary. */
static bool make_node(const lam_field *field, const lam_arrow_type *type, int64_t child_count,
                      bool has_dictionary, struct ArrowSchema *node) {
  size_t nodes = (size_t)child_count + has_dictionary;
  size_t metadata_size = (size_t)lam_key_values_packed_size(&field->metadata);
  size_t name_size = strlen(field->name) + 1;
  struct ArrowSchema *block = calloc(1, nodes * (sizeof *block + sizeof(void *)) + metadata_size +
                                            name_size + LAM_FORMAT_BYTES + (size_t)type->zone.size);
  if (!block)
    return false;
  struct ArrowSchema **children = (struct ArrowSchema **)(block + nodes);
  char *metadata = (char *)(children + nodes);
  char *name = metadata + metadata_size;
  char *format = name + name_size;
  for (int64_t index = 0; index < child_count; index++)
    children[index] = &block[index];
  lam_key_values_pack(&field->metadata, metadata);
  memcpy(name, field->name, name_size);
  lam_arrow_type_format(type, format);
  if (type->zone.size > 0)
    memcpy(format + strlen(format), type->zone.data, (size_t)type->zone.size);
  bool is_nullable = (field->nullable && !field->is_map_key) || type->kind == LAM_ARROW_NULL;
  *node = (struct ArrowSchema){
      .format = format,
      .name = name,
      .metadata = field->metadata.count ? metadata : NULL,
      .flags = (is_nullable ? ARROW_FLAG_NULLABLE : 0) |
               (type->keys_are_sorted ? ARROW_FLAG_MAP_KEYS_SORTED : 0) |
               (field->type.dictionary_is_ordered ? ARROW_FLAG_DICTIONARY_ORDERED : 0),
      .n_children = child_count,
      .children = children,
      .dictionary = has_dictionary ? &block[child_count] : NULL,
      .release = release_node,
      .private_data = block};
  return true;
}

static bool export_field(const lam_field *field, int64_t extra_children, struct ArrowSchema *node) {
  if (field->type.index_width) {
    const lam_field values = {.name = "", .nullable = true};
    lam_arrow_type index = {.kind = LAM_ARROW_INTEGER,
                            .width = field->type.index_width,
                            .is_unsigned = !field->type.index_is_signed};
    return make_node(field, &index, 0, true, node) &&
           make_node(&values, &field->arrow, 0, false, node->dictionary);
  }
  if (!make_node(field, &field->arrow, field->child_count + extra_children, false, node))
    return false;
  for (int64_t index = 0; index < field->child_count; index++)
    if (!export_field(&field->children[index], 0, node->children[index]))
      return false;
  return true;
}

lam_status lam_schema_export(const lam_schema *schema, const char *row_number_column,
                             struct ArrowSchema *arrow, lam_error *error) {
  const lam_field row_number = {.name = row_number_column,
                                .arrow = {.kind = LAM_ARROW_INTEGER, .width = sizeof(int64_t)}};
  arrow->release = NULL;
  if (export_field(&schema->root, row_number_column != NULL, arrow) &&
      (!row_number_column ||
       export_field(&row_number, 0, arrow->children[schema->root.child_count])))
    return LAM_OK;
  if (arrow->release)
    arrow->release(arrow);
  return LAM_FAIL_MEMORY(error);
}
