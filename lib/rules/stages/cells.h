/* Flat columns as steps read them, a tile of rows at a time, and as steps write them. */
#ifndef LAM_RULES_STAGES_CELLS_H
#define LAM_RULES_STAGES_CELLS_H

#include "core/search.h"
#include "rules/stages/items.h"

/* Some rows of one leaf. */
typedef struct lam_view {
  lam_node node;            /* its offset is the position of row 0 */
  const int64_t *positions; /* of the rows of a dictionary or below a struct, -1 for a null */
  int32_t width;            /* 0 for strings, 1 for booleans */
  uint8_t domain;           /* enum lam_domain */
  bool has_nulls;
} lam_view;

LAM_RULE bool lam_view_is_dense(const lam_view *view) {
  return !view->positions && !view->has_nulls;
}

/* -1 for a null. */
LAM_RULE int64_t lam_view_position(const lam_view *view, int64_t row) {
  if (view->positions)
    return view->positions[row];
  int64_t position = view->node.offset + row;
  return view->has_nulls && lam_node_is_null(&view->node, position) ? -1 : position;
}

/* A word of an Arrow buffer, which on a GPU is aligned. */
LAM_INLINED_RULE uint64_t lam_load_aligned(const uint8_t *values, int64_t index, int32_t width) {
#ifdef __CUDA_ARCH__
  if (width == sizeof(uint64_t))
    return ((const uint64_t *)values)[index];
  if (width == sizeof(uint32_t))
    return ((const uint32_t *)values)[index];
#endif
  return lam_load(values + index * width, width);
}

/* The bits of a value of up to a word. `width` is the view's, where that is a constant. */
LAM_INLINED_RULE uint64_t lam_view_bits(const lam_view *view, int64_t position, int32_t width) {
  if (width == 1 && view->node.layout == LAM_LAYOUT_BITS)
    return lam_bit(view->node.values, position);
  return lam_load_aligned(view->node.values, position, width);
}

/* Not for booleans. */
LAM_RULE lam_span lam_view_span(const lam_view *view, int64_t position) {
  lam_span span = {NULL, LAM_NULL_SIZE};
  if (position < 0)
    return span;
  bool is_fixed = view->node.layout == LAM_LAYOUT_FIXED;
  span.size = is_fixed ? view->width : lam_node_text_size(&view->node, position);
  if (span.size > 0)
    span.data = is_fixed ? view->node.values + position * view->width
                         : lam_node_text_data(&view->node, position);
  return span;
}

/* Rows of several batches, one segment after another, that a step takes in tiles. */
typedef struct lam_segment {
  int64_t first_row, first_tile;
} lam_segment;

typedef struct lam_window {
  const lam_segment *segments; /* and one more for the end */
  const lam_view *views;       /* by column, and then by segment */
  int64_t segment_count;
  int64_t rows, tiles;
} lam_window;

enum { LAM_WINDOW_TILE_ROWS = 1024 };

typedef struct lam_window_tile {
  int64_t segment;
  int64_t first; /* in the segment */
  int64_t row;   /* in the window */
  int32_t count;
} lam_window_tile;

LAM_RULE lam_window_tile lam_tile_of_window(const lam_window *window, int64_t index) {
  int64_t low = LAM_FIND_START(window->segments, window->segment_count, first_tile, index);
  const lam_segment *segment = &window->segments[low];
  int64_t first = (index - segment->first_tile) * LAM_WINDOW_TILE_ROWS;
  int64_t row = segment->first_row + first;
  lam_window_tile tile = {low, first, row,
                          (int32_t)lam_min(segment[1].first_row - row, LAM_WINDOW_TILE_ROWS)};
  return tile;
}

/* Up to `size` rows of a tile, after its first `skipped`. */
LAM_RULE lam_window_tile lam_strip_of(lam_window_tile tile, int32_t skipped, int32_t size) {
  lam_window_tile strip = {tile.segment, tile.first + skipped, tile.row + skipped,
                           (int32_t)lam_min(tile.count - skipped, size)};
  return strip;
}

LAM_RULE lam_view lam_view_of_tile(const lam_window *window, int64_t column, lam_window_tile tile) {
  lam_view view = window->views[column * window->segment_count + tile.segment];
  view.node.offset += tile.first;
  view.positions = view.positions ? view.positions + tile.first : NULL;
  return view;
}

/* A team's loop over the rows of a tile. */
#define LAM_EACH_ROW(row, tile, team)                                                              \
  for (int32_t row = (team).rank; row < (tile).count; row += (team).count)

typedef struct lam_window_step {
  lam_window window;
  int64_t column;
  int64_t least_size; /* shorter values are listed as nulls */
  lam_span *spans;
} lam_window_step;

LAM_STEP_RULE(list_cells, lam_window_step) {
  lam_window_tile tile = lam_tile_of_window(&step->window, i);
  lam_view view = lam_view_of_tile(&step->window, step->column, tile);
  LAM_EACH_ROW(row, tile, team) {
    lam_span span = lam_view_span(&view, lam_view_position(&view, row));
    span.size = span.size < step->least_size ? (int64_t)LAM_NULL_SIZE : span.size;
    step->spans[tile.row + row] = span;
  }
}

/* A column that is being made: spans for strings, or else values, with a byte for a boolean. */
typedef struct lam_cells {
  lam_span *spans;
  uint8_t *values;
  uint8_t *flags; /* 1 for a value and 0 for a null; NULL if there can be no null */
  int32_t width;
} lam_cells;

LAM_RULE void lam_put_bits(const lam_cells *cells, int64_t i, uint64_t bits) {
  lam_store(cells->values + i * cells->width, bits, cells->width);
  if (cells->flags)
    cells->flags[i] = 1;
}

/* Takes a null too. A string is not copied yet. */
LAM_RULE void lam_put_span(const lam_cells *cells, int64_t i, lam_span span) {
  if (cells->spans) {
    cells->spans[i] = span;
    return;
  }
  for (int32_t at = 0; at < cells->width; at += LAM_WORD) {
    int size = (int)lam_min(cells->width - at, LAM_WORD);
    lam_store(cells->values + i * cells->width + at,
              span.size == LAM_NULL_SIZE ? 0 : lam_load(span.data + at, size), size);
  }
  if (cells->flags)
    cells->flags[i] = span.size != LAM_NULL_SIZE;
}

LAM_RULE void lam_put_null_cell(const lam_cells *cells, int64_t i) {
  lam_span null = {NULL, LAM_NULL_SIZE};
  lam_put_span(cells, i, null);
}

LAM_STEP_RULE(put_nulls, lam_cells) {
  lam_put_null_cell(step, i);
}

typedef struct lam_flags_step {
  const uint8_t *flags;
  int64_t count;
  uint64_t *bits;
  uint64_t *zeros; /* may be NULL */
} lam_flags_step;

/* An item is a word of the bits. */
LAM_STEP_RULE(pack_flags, lam_flags_step) {
  const uint64_t lowest_bits = UINT64_MAX / UINT8_MAX, gather = UINT64_C(0x0102040810204080);
  int count = (int)lam_min(step->count - i * LAM_WORD_BITS, LAM_WORD_BITS);
  uint64_t bits = 0;
  for (int at = 0; at < count; at += LAM_WORD) {
    uint64_t flags = lam_load64(step->flags + i * LAM_WORD_BITS + at) & lowest_bits;
    bits |= flags * gather >> (LAM_WORD_BITS - LAM_BYTE_BITS) << at;
  }
  step->bits[i] = bits &= lam_low_bits(count);
  if (step->zeros && lam_count_bits(bits) < count)
    lam_atomic_add(step->zeros, (uint64_t)(count - lam_count_bits(bits)));
}

#endif
