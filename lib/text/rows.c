/* Flat values are spelled straight into the output. The rest go through cells. */
#include "text/rows.h"
#include "text/formulas.h"
#include "text/marks.h"
#include "text/read/fields.h"
#include "text/scalars.h"
#include "text/values.h"

#include <limits.h>
#include <stdlib.h>

enum { SHORT_LEAD = 32 }; /* this many bytes are copied, whatever a shorter lead's size */

static bool is_json(const lam_row_style *style) {
  return style->format >= LAM_FORMAT_JSONL;
}

static uint8_t delimiter_of(const lam_row_style *style) {
  return style->format == LAM_FORMAT_TSV ? '\t' : ',';
}

lam_status lam_row_style_start(lam_row_style *style, const struct ArrowSchema *schema,
                               lam_error *error) {
  if (!(style->lead_ends = calloc((size_t)schema->n_children + 1, sizeof *style->lead_ends)))
    return LAM_FAIL_MEMORY(error);
  LAM_TRY(lam_column_from_schema(schema, &style->root, error));
  for (int64_t index = 0; index < schema->n_children; index++) {
    lam_put_repeated(&style->leads, (char)delimiter_of(style), index > 0);
    if (is_json(style)) {
      lam_put_json_string(&style->leads, style->root.children[index].name);
      lam_put_text(&style->leads, ":");
    }
    style->lead_ends[index + 1] = style->leads.size;
  }
  lam_put_repeated(&style->leads, ' ', SHORT_LEAD);
  return lam_output_flush(&style->leads, error);
}

void lam_row_style_clear(lam_row_style *style) {
  lam_column_clear(&style->root);
  lam_output_clear(&style->leads);
  free(style->lead_ends);
}

static inline void put_between(lam_output *out, lam_span value, bool is_quoted) {
  if (!lam_output_room(out, value.size + 2))
    return;
  uint8_t *at = out->data + out->size;
  at[0] = '"';
  memcpy(at + is_quoted, value.data, (size_t)value.size);
  at[value.size + is_quoted] = '"';
  out->size += value.size + 2 * is_quoted;
}

static void put_escaped_field(lam_output *out, lam_span value, bool is_guarded) {
  lam_put(out, "\"'", 1 + is_guarded);
  for (const uint8_t *quote; (quote = memchr(value.data, '"', (size_t)value.size));) {
    int64_t size = quote + 1 - value.data;
    lam_put(out, value.data, size);
    lam_put_text(out, "\"");
    value = (lam_span){quote + 1, value.size - size};
  }
  lam_put(out, value.data, value.size);
  lam_put_text(out, "\"");
}

static inline lam_lane_truths is_other_delimiter(lam_lanes lanes, uint8_t bar) {
  return (lanes == ',') | (lanes == ';') | (lanes == '\t') | (lanes == bar);
}

/* Quotes tell an empty string from a null, and text from the number or date that it looks like.
 * `is_exposed` text could mislead a reader about the file: a name, or a row's only value. */
static inline void put_field(const lam_row_style *style, lam_span value, bool is_exposed,
                             bool is_string, lam_row_text *text) {
  bool is_guarded = !style->keeps_formulas && lam_needs_guard(value);
  if (style->is_terminal) {
    lam_output_reset(&text->visible, &text->out);
    lam_put_visible(&text->visible, value);
    value = lam_output_span(&text->visible);
  }
  text->formulas += is_guarded;
  if (is_guarded || lam_has_mark(value, lam_is_csv_mark, delimiter_of(style))) {
    put_escaped_field(&text->out, value, is_guarded);
    return;
  }
  bool misleads = is_exposed && (lam_trim(value).size < value.size ||
                                 lam_has_mark(value, is_other_delimiter, '|') ||
                                 lam_span_starts_with(value, LAM_BYTE_ORDER_MARK));
  put_between(&text->out, value,
              value.size == 0 || misleads || (is_string && lam_looks_typed(value)));
}

static inline void put_string(const lam_row_style *style, lam_span value, lam_row_text *text) {
  if (!is_json(style))
    put_field(style, value, style->root.child_count == 1, true, text);
  else if (lam_has_mark(value, lam_is_json_mark, 0))
    lam_put_json_string(&text->out, value);
  else
    put_between(&text->out, value, true);
}

/* A blank line would be no row, so a null that is alone needs a spelling of its own. */
static void put_null(const lam_row_style *style, const lam_column *column, lam_output *out) {
  bool is_text = column->layout > LAM_LAYOUT_FIXED && column->layout < LAM_LAYOUT_STRUCT;
  if (is_json(style))
    lam_put_text(out, "null");
  else if (style->root.child_count == 1 && is_text)
    lam_put_repeated(out, (char)delimiter_of(style), 1);
  else if (style->root.child_count == 1)
    lam_put_text(out, "\"\"");
}

static void put_cell(const lam_row_style *style, lam_cell cell, lam_row_text *text) {
  if (cell.is_null) {
    put_null(style, cell.column, &text->out);
  } else if (lam_arrow_type_is_text(&cell.column->type)) {
    put_string(style, lam_cell_bytes(cell), text);
  } else if (is_json(style)) {
    lam_put_cell_json(&text->out, cell);
  } else {
    lam_output_reset(&text->plain, &text->out);
    lam_put_cell(&text->plain, cell);
    bool is_bytes =
        cell.column->layout > LAM_LAYOUT_FIXED || cell.column->type.kind == LAM_ARROW_FIXED_BINARY;
    put_field(style, lam_output_span(&text->plain), style->root.child_count == 1, is_bytes, text);
  }
}

/* There is room for it. */
static inline void put_scalar(const lam_row_style *style, const lam_arrow_type *type,
                              const uint8_t *value, lam_output *out) {
  bool is_quoted = is_json(style) && type->kind != LAM_ARROW_INTEGER &&
                   type->kind != LAM_ARROW_DECIMAL && !lam_scalar_is_number(type, value);
  char *at = (char *)out->data + out->size;
  *at = '"';
  at = lam_spell_scalar(at + is_quoted, type, value);
  *at = '"';
  out->size = at + is_quoted - (char *)out->data;
}

static inline void put_value(const lam_row_style *style, const lam_column *column,
                             const struct ArrowArray *array, int64_t row, lam_row_text *text) {
  uint8_t kind = column->type.kind;
  bool is_scalar = column->layout == LAM_LAYOUT_FIXED && kind != LAM_ARROW_FIXED_BINARY;
  if (column->index.width || !(is_scalar || kind == LAM_ARROW_STRING)) {
    put_cell(style, lam_cell_at(column, array, row), text);
    return;
  }
  const uint8_t *validity = array->buffers[LAM_PART_VALIDITY];
  const uint8_t *values = array->buffers[LAM_PART_VALUES];
  uint64_t position = (uint64_t)(array->offset + row);
  if (validity && !(validity[position / CHAR_BIT] >> position % CHAR_BIT & 1)) {
    put_null(style, column, &text->out);
  } else if (is_scalar) {
    put_scalar(style, &column->type, values + position * column->type.width, &text->out);
  } else {
    int32_t ends[2];
    memcpy(ends, values + position * sizeof *ends, sizeof ends);
    const uint8_t *bytes = array->buffers[LAM_PART_BYTES];
    put_string(style, (lam_span){bytes ? bytes + ends[0] : values, ends[1] - ends[0]}, text);
  }
}

static inline void put_row(const lam_row_style *style, const struct ArrowArray *batch, int64_t row,
                           lam_row_text *text) {
  lam_output *out = &text->out;
  for (int64_t index = 0; index < style->root.child_count; index++) {
    const uint8_t *lead = style->leads.data + style->lead_ends[index];
    int64_t size = style->lead_ends[index + 1] - style->lead_ends[index];
    if (!lam_output_room(out, size + SHORT_LEAD + LAM_SCALAR_BYTES))
      return;
    memcpy(out->data + out->size, lead, SHORT_LEAD);
    if (size > SHORT_LEAD)
      memcpy(out->data + out->size, lead, (size_t)size);
    out->size += size;
    put_value(style, &style->root.children[index], batch->children[index], batch->offset + row,
              text);
  }
}

int64_t lam_put_rows(const lam_row_style *style, const struct ArrowArray *batch, lam_row_range rows,
                     bool is_first, lam_row_text *text) {
  lam_output *out = &text->out;
  const char *ending = style->format == LAM_FORMAT_JSON ? "}" : is_json(style) ? "}\n" : "\n";
  int64_t count = 0;
  do {
    if (is_json(style))
      lam_put_text(out, style->format != LAM_FORMAT_JSON ? "{" : is_first ? "\n{" : ",\n{");
    put_row(style, batch, rows.first + count, text);
    lam_put_text(out, ending);
    is_first = false;
  } while (++count < rows.count && out->size < text->enough_bytes && out->status == LAM_OK);
  lam_output_reset(&text->plain, out);
  lam_output_reset(&text->visible, out);
  return count;
}

void lam_put_opening(const lam_row_style *style, lam_row_text *text) {
  for (int64_t index = 0; !is_json(style) && index < style->root.child_count; index++) {
    lam_put_repeated(&text->out, (char)delimiter_of(style), index > 0);
    put_field(style, style->root.children[index].name, true, false, text);
  }
  lam_put_text(&text->out, style->format == LAM_FORMAT_JSON ? "[" : is_json(style) ? "" : "\n");
  lam_output_reset(&text->visible, &text->out);
}

void lam_put_closing(const lam_row_style *style, lam_row_text *text) {
  lam_put_text(&text->out, style->format == LAM_FORMAT_JSON ? "\n]\n" : "");
}

void lam_row_text_start(lam_row_text *text, lam_pool *pool, int64_t enough_bytes) {
  *text = (lam_row_text){.enough_bytes = enough_bytes};
  text->out.pool = text->plain.pool = text->visible.pool = pool;
}

void lam_row_text_clear(lam_row_text *text) {
  lam_output_clear(&text->out);
  lam_output_clear(&text->plain);
  lam_output_clear(&text->visible);
}
