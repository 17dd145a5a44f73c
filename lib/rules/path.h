/* The Arrow arrays from a batch's column down to one leaf, and the entries that its rows make.
 *
 * An entry is a value, or a null or empty list on the way to one. The `tail` of a path is what lies
 * below its innermost list: there each element makes exactly one entry. */
#ifndef LAM_RULES_PATH_H
#define LAM_RULES_PATH_H

#include "rules/convert.h"
#include "rules/values.h"

/* One array. An index counts from its first element; a position includes its offset. */
typedef struct lam_node {
  const uint8_t *validity; /* NULL if it has no nulls */
  const uint8_t *values;   /* or offsets, views or dictionary indices */
  const uint8_t *bytes;    /* or a list view's sizes, or the addresses of the views' buffers */
  int64_t offset;
  int64_t length;
  int64_t view_buffers;
  int32_t list_size;
  uint8_t layout;
  bool nullable;
  lam_levels levels;
} lam_node;

/* What is the same for every batch. A dictionary is one more node, after the leaf's. */
typedef struct lam_path {
  lam_value_type type;
  lam_levels most;
  int32_t depth;
  int32_t tail;
} lam_path;

/* Rows of one batch. */
typedef struct lam_slice {
  const lam_node *nodes;
  int64_t first_index; /* in nodes[0] */
  int64_t first_row;   /* in the row group */
  int64_t rows;
} lam_slice;

enum { LAM_VIEW_BYTES = 16, LAM_VIEW_INLINE_BYTES = 12 };

LAM_RULE int32_t lam_path_nodes(const lam_path *path) {
  return path->depth + (path->type.index_width != 0);
}

LAM_RULE bool lam_node_is_null(const lam_node *node, int64_t position) {
  return node->layout == LAM_LAYOUT_NULL || (node->validity && !lam_bit(node->validity, position));
}

LAM_RULE bool lam_has_large_offsets(int layout) {
  return layout == LAM_LAYOUT_LARGE_BYTES || layout == LAM_LAYOUT_LARGE_LIST ||
         layout == LAM_LAYOUT_LARGE_LIST_VIEW;
}

LAM_RULE int32_t lam_offset_width(int layout) {
  return lam_has_large_offsets(layout) ? sizeof(int64_t) : sizeof(int32_t);
}

LAM_RULE bool lam_is_string_layout(int layout) {
  return layout == LAM_LAYOUT_BYTES || layout == LAM_LAYOUT_LARGE_BYTES;
}

LAM_RULE bool lam_is_list_layout(int layout) {
  return layout >= LAM_LAYOUT_LIST;
}

LAM_RULE int64_t lam_offset_at(const uint8_t *offsets, bool large, int64_t position) {
  return large ? (int64_t)lam_load64(offsets + position * (int64_t)sizeof(int64_t))
               : (int32_t)lam_load32(offsets + position * (int64_t)sizeof(int32_t));
}

/* A list's elements, or a string's bytes, are [start, end). */
LAM_RULE int64_t lam_node_start(const lam_node *node, int64_t position) {
  if (node->layout == LAM_LAYOUT_FIXED_LIST)
    return position * node->list_size;
  return lam_offset_at(node->values, lam_has_large_offsets(node->layout), position);
}

LAM_RULE int64_t lam_node_end(const lam_node *node, int64_t position) {
  if (node->layout != LAM_LAYOUT_LIST_VIEW && node->layout != LAM_LAYOUT_LARGE_LIST_VIEW)
    return lam_node_start(node, position + 1);
  return lam_node_start(node, position) +
         lam_offset_at(node->bytes, lam_has_large_offsets(node->layout), position);
}

/* Where an element of the tail ends: at a value, if `definition` is the column's greatest. */
typedef struct lam_entry {
  int64_t position; /* in the last node */
  uint8_t definition;
  uint8_t fault;
} lam_entry;

LAM_RULE lam_entry lam_null_entry(const lam_node *node) {
  lam_entry entry = {-1, (uint8_t)(node->levels.valid - node->nullable),
                     (uint8_t)(node->nullable ? LAM_FAULT_NONE : LAM_FAULT_NULL)};
  return entry;
}

LAM_RULE lam_entry lam_resolve(const lam_path *path, const lam_node *nodes, int64_t index) {
  for (int32_t d = path->tail; d < path->depth; d++) {
    index += nodes[d].offset;
    if (lam_node_is_null(&nodes[d], index))
      return lam_null_entry(&nodes[d]);
  }
  lam_entry entry = {index, path->most.valid, LAM_FAULT_NONE};
  int width = path->type.index_width;
  if (width) {
    const lam_node *leaf = &nodes[path->depth - 1], *dictionary = leaf + 1;
    uint64_t key = lam_load(leaf->values + index * width, width);
    if (path->type.index_is_signed)
      key = (uint64_t)lam_sign_extend(key, width);
    if (key >= (uint64_t)dictionary->length) {
      entry.position = -1;
      entry.fault = LAM_FAULT_INDEX;
      return entry;
    }
    entry.position = (int64_t)key + dictionary->offset;
    if (lam_node_is_null(dictionary, entry.position))
      return lam_null_entry(leaf);
  }
  return entry;
}

/* Whether every element of the tail is a value, at its index plus lam_tail_offset. */
LAM_RULE bool lam_tail_is_dense(const lam_path *path, const lam_node *nodes) {
  bool dense = path->type.index_width == 0 && path->type.layout != LAM_LAYOUT_NULL;
  for (int32_t d = path->tail; d < path->depth; d++)
    dense &= nodes[d].validity == NULL;
  return dense;
}

LAM_RULE int64_t lam_tail_offset(const lam_path *path, const lam_node *nodes) {
  int64_t offset = 0;
  for (int32_t d = path->tail; d < path->depth; d++)
    offset += nodes[d].offset;
  return offset;
}

LAM_RULE int64_t lam_node_text_size(const lam_node *node, int64_t position) {
  if (node->layout == LAM_LAYOUT_BYTE_VIEWS)
    return lam_load32(node->values + position * LAM_VIEW_BYTES);
  return lam_node_start(node, position + 1) - lam_node_start(node, position);
}

LAM_RULE const uint8_t *lam_node_text_data(const lam_node *node, int64_t position) {
  if (node->layout != LAM_LAYOUT_BYTE_VIEWS)
    return node->bytes + lam_node_start(node, position);
  const uint8_t *view = node->values + position * LAM_VIEW_BYTES;
  if (lam_load32(view) <= LAM_VIEW_INLINE_BYTES)
    return view + sizeof(uint32_t);
  const uint8_t *const *buffers = (const uint8_t *const *)node->bytes;
  return buffers[lam_load32(view + 2 * sizeof(uint32_t))] + lam_load32(view + 3 * sizeof(uint32_t));
}

/* Puts a value in its dense form, and adds a byte array's size to `*text_bytes`. */
LAM_RULE lam_fault_kind lam_gather_value(const lam_value_type *type, const lam_node *node,
                                         int64_t position, uint8_t *to, int64_t *text_bytes) {
  if (type->layout == LAM_LAYOUT_FIXED)
    return lam_from_arrow(type->conversion, node->values + position * type->arrow_width,
                          type->arrow_width, to, type->physical_width);
  if (type->layout == LAM_LAYOUT_BITS) {
    *to = lam_bit(node->values, position);
    return LAM_FAULT_NONE;
  }
  int64_t size = lam_node_text_size(node, position);
  if (size < 0 || size > INT32_MAX)
    return LAM_FAULT_TOO_LONG;
  *(lam_text *)to = lam_text_of(size ? lam_node_text_data(node, position) : NULL, (uint32_t)size);
  *text_bytes += size;
  return LAM_FAULT_NONE;
}

/* Consecutive entries of a row: elements of the tail, or else one that ends above it. */
typedef struct lam_stretch {
  int64_t first; /* the first element's index in the tail, or -1 */
  int64_t count;
  uint8_t repetition; /* of the first entry; the others have the column's greatest */
  uint8_t definition; /* of an entry that ends above the tail */
  uint8_t fault;
} lam_stretch;

/* The position in each node on the way to the last stretch. */
typedef struct lam_walk {
  int64_t positions[LAM_MAX_DEPTH];
  int32_t depth;
} lam_walk;

LAM_RULE lam_stretch lam_walk_down(const lam_path *path, const lam_node *nodes, lam_walk *walk,
                                   int32_t d, int64_t index) {
  lam_stretch stretch = {-1, 1, nodes[d].levels.repetition, 0, LAM_FAULT_NONE};
  for (;; d++) {
    int64_t position = index + nodes[d].offset;
    walk->positions[d] = index = position;
    walk->depth = d;
    if (lam_node_is_null(&nodes[d], position)) {
      lam_entry entry = lam_null_entry(&nodes[d]);
      stretch.definition = entry.definition;
      stretch.fault = entry.fault;
      return stretch;
    }
    if (nodes[d].layout == LAM_LAYOUT_STRUCT)
      continue;
    index = lam_node_start(&nodes[d], position);
    int64_t count = lam_node_end(&nodes[d], position) - index;
    stretch.definition = nodes[d].levels.valid;
    if (count <= 0)
      return stretch;
    if (d + 1 == path->tail) {
      stretch.first = index;
      stretch.count = count;
      return stretch;
    }
  }
}

/* The first stretch of a row of a path with a list. */
LAM_RULE lam_stretch lam_walk_row(const lam_path *path, const lam_node *nodes, lam_walk *walk,
                                  int64_t index) {
  return lam_walk_down(path, nodes, walk, 0, index);
}

/* The row's next stretch; its count is 0 at the end. */
LAM_RULE lam_stretch lam_walk_on(const lam_path *path, const lam_node *nodes, lam_walk *walk) {
  for (int32_t d = walk->depth; d > 0; d--) {
    const lam_node *parent = &nodes[d - 1];
    int64_t next = walk->positions[d] - nodes[d].offset + 1;
    if (parent->layout != LAM_LAYOUT_STRUCT && next < lam_node_end(parent, walk->positions[d - 1]))
      return lam_walk_down(path, nodes, walk, d, next);
  }
  lam_stretch end = {-1, 0, 0, 0, LAM_FAULT_NONE};
  return end;
}

#endif
