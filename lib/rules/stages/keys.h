/* Packs the values of several columns into one key of words, and takes them out again.
 *
 *   key:   | fields, the widest first | a byte for each field: 1 if it is null | zeros |
 *   text:  | up to 15 bytes, and zeros | their number + 1 |     or  | id | zeros |
 *
 * A long text's id is from a map of spans. Words that hold only null bytes are left off until the
 * first null comes. */
#ifndef LAM_RULES_STAGES_KEYS_H
#define LAM_RULES_STAGES_KEYS_H

#include "rules/stages/cells.h"
#include "rules/stages/id_map.h"

enum {
  LAM_TEXT_FIELD_BYTES = 16,
  LAM_TEXT_SIZE_SHIFT = LAM_WORD_BITS - LAM_BYTE_BITS,
  LAM_LONG_TEXT = -1, /* these two are sizes */
  LAM_NULL_TEXT = LAM_TEXT_FIELD_BYTES,
  LAM_STRIP_ROWS = 8,   /* for each thread of a team */
  LAM_GROUP_COLUMN = -1 /* a field that holds 32-bit ids from elsewhere */
};

typedef struct lam_key_field {
  int32_t column; /* of the window */
  int32_t offset, size;
  int32_t null_offset; /* not for a text */
  bool is_text;
} lam_key_field;

typedef struct lam_key_step {
  lam_window window;
  const lam_key_field *fields;
  int32_t field_count;
  int32_t word_count;
  int32_t filled_words; /* that the fields leave no gap in */
  int32_t side_by_side; /* a power of two of the fields, or 1 */
  const uint32_t *groups;
  uint64_t *words;
  uint64_t *has_long_texts; /* by field */
  /* For the steps on one field. */
  lam_key_field field;
  const int64_t *text_ids;
  const lam_owned_key *texts;
  const uint32_t *picks; /* NULL: every key */
  lam_cells cells;
} lam_key_step;

/* All NaNs become one, and so do both zeros. */
LAM_INLINED_RULE uint64_t lam_float_as_key(uint64_t bits, int32_t width) {
  uint64_t quiet_nan = width == sizeof(double)  ? UINT64_C(0x7ff8000000000000)
                       : width == sizeof(float) ? 0x7fc00000
                                                : 0x7e00;
  return lam_is_nan(bits, width) ? quiet_nan : bits == lam_sign_bit(width) ? 0 : bits;
}

/* A tile's share of one field. */
typedef struct lam_packing {
  lam_view view;
  lam_key_field field;
  uint8_t *keys;
  int32_t key_bytes, count;
} lam_packing;

LAM_INLINED_RULE void lam_pack_numbers(lam_packing work, int32_t width, lam_team team) {
  bool is_float = work.view.domain == LAM_DOMAIN_FLOAT;
  if (lam_view_is_dense(&work.view) && !is_float) {
    /* A GPU's compiler may not move a load above a store, so several are put in flight by hand. */
    int32_t batch = team.count == 1 ? 1 : LAM_STRIP_ROWS;
    for (int32_t first = team.rank; first < work.count; first += batch * team.count) {
      uint64_t bits[LAM_STRIP_ROWS];
      for (int32_t at = 0, row = first; at < LAM_STRIP_ROWS; at++, row += team.count)
        bits[at] = at < batch && row < work.count
                       ? lam_view_bits(&work.view, work.view.node.offset + row, width)
                       : 0;
      for (int32_t at = 0, row = first; at < LAM_STRIP_ROWS; at++, row += team.count) {
        if (at < batch && row < work.count)
          lam_store(work.keys + (int64_t)row * work.key_bytes + work.field.offset, bits[at], width);
      }
    }
    return;
  }
  LAM_EACH_ROW(row, work, team) {
    uint8_t *key = work.keys + (int64_t)row * work.key_bytes;
    int64_t position = lam_view_position(&work.view, row);
    uint64_t bits = position < 0 ? 0 : lam_view_bits(&work.view, position, width);
    lam_store(key + work.field.offset, is_float ? lam_float_as_key(bits, width) : bits, width);
    if (work.view.has_nulls)
      key[work.field.null_offset] = position < 0;
  }
}

LAM_RULE void lam_pack_wide(lam_packing work, lam_team team) {
  LAM_EACH_ROW(row, work, team) {
    uint8_t *key = work.keys + (int64_t)row * work.key_bytes;
    lam_span span = lam_view_span(&work.view, lam_view_position(&work.view, row));
    for (int32_t at = 0; at < work.field.size; at += LAM_WORD)
      lam_store(key + work.field.offset + at, span.size < 0 ? 0 : lam_load64(span.data + at),
                LAM_WORD);
    if (work.view.has_nulls)
      key[work.field.null_offset] = span.size < 0;
  }
}

#ifndef __CUDA_ARCH__
/* One thread takes plain strings without nulls, up to the first that is long or near `end`, with
 * masks from a table. Returns how many it took. */
LAM_INLINED_RULE int32_t lam_pack_short_texts(lam_packing work, int64_t end) {
  static const uint64_t ones_then_zeros[] = {UINT64_MAX, UINT64_MAX, 0, 0};
  const lam_node *node = &work.view.node;
  uint8_t *field = work.keys + work.field.offset;
  int64_t start = lam_offset_at(node->values, false, node->offset);
  int32_t row = 0;
  for (; row < work.count; row++, field += work.key_bytes) {
    uint64_t size = (uint64_t)(lam_offset_at(node->values, false, node->offset + row + 1) - start);
    if (size >= LAM_TEXT_FIELD_BYTES || start + LAM_TEXT_FIELD_BYTES > end)
      break;
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + LAM_TEXT_FIELD_BYTES - size;
    const uint8_t *text = node->bytes + start;
    lam_store(field, lam_load64(text) & lam_load64(mask), LAM_WORD);
    lam_store(field + LAM_WORD,
              (lam_load64(text + LAM_WORD) & lam_load64(mask + LAM_WORD)) |
                  (size + 1) << LAM_TEXT_SIZE_SHIFT,
              LAM_WORD);
    start += (int64_t)size;
  }
  return row;
}
#endif

/* Returns whether a text was long. Where the array's bytes go on, it reads whole words. */
LAM_INLINED_RULE bool lam_pack_texts(lam_packing work, bool is_plain, lam_team team) {
  const lam_node *node = &work.view.node;
  int64_t end = is_plain ? lam_offset_at(node->values, false, node->offset + work.count) : 0;
  bool has_long = false;
#ifndef __CUDA_ARCH__
  if (is_plain && !work.view.has_nulls && team.count == 1)
    team.rank = lam_pack_short_texts(work, end);
#endif
  LAM_EACH_ROW(row, work, team) {
    int64_t start = is_plain ? lam_offset_at(node->values, false, node->offset + row) : 0;
    int64_t position =
        is_plain && !work.view.has_nulls ? node->offset + row : lam_view_position(&work.view, row);
    uint64_t low = 0, high = 0, size = LAM_NULL_TEXT;
    if (position >= 0) {
      size = (uint64_t)(is_plain ? lam_offset_at(node->values, false, position + 1) - start
                                 : lam_view_span(&work.view, position).size);
      if (size >= LAM_TEXT_FIELD_BYTES) {
        has_long = true;
        size = (uint64_t)LAM_LONG_TEXT;
      } else if (start + LAM_TEXT_FIELD_BYTES <= end) {
        uint64_t part = ((uint64_t)1 << size % LAM_WORD * LAM_BYTE_BITS) - 1;
        uint64_t is_over = 0 - size / LAM_WORD;
        low = lam_load64(node->bytes + start) & (part | is_over);
        high = lam_load64(node->bytes + start + LAM_WORD) & part & is_over;
      } else if (size > 0) {
        lam_span span = lam_view_span(&work.view, position);
        low = lam_span_word(span, 0);
        high = size > LAM_WORD ? lam_span_word(span, LAM_WORD) : 0;
      }
    }
    uint8_t *field = work.keys + (int64_t)row * work.key_bytes + work.field.offset;
    lam_store(field, low, LAM_WORD);
    lam_store(field + LAM_WORD, high | (size + 1) << LAM_TEXT_SIZE_SHIFT, LAM_WORD);
  }
  return has_long;
}

LAM_INLINED_RULE bool lam_pack_field(lam_packing work, lam_team team) {
  if (work.field.is_text && work.view.node.layout == LAM_LAYOUT_BYTES && !work.view.positions)
    return lam_pack_texts(work, true, team);
  if (work.field.is_text)
    return lam_pack_texts(work, false, team);
  if (work.field.size > LAM_WORD)
    lam_pack_wide(work, team);
  else if (work.field.size == sizeof(uint64_t))
    lam_pack_numbers(work, sizeof(uint64_t), team);
  else if (work.field.size == sizeof(uint32_t))
    lam_pack_numbers(work, sizeof(uint32_t), team);
  else if (work.field.size == sizeof(uint16_t))
    lam_pack_numbers(work, sizeof(uint16_t), team);
  else
    lam_pack_numbers(work, sizeof(uint8_t), team);
  return false;
}

/* A team may split into `parts`, of which each takes its own fields. */
LAM_INLINED_RULE void lam_pack_strip(const lam_key_step *step, lam_window_tile tile,
                                     uint64_t *words, lam_team team, int32_t parts) {
  for (int32_t at = step->filled_words; at < step->word_count; at++) {
    LAM_EACH_ROW(row, tile, team) {
      words[(int64_t)row * step->word_count + at] = 0;
    }
  }
  lam_team part = {team.rank / parts, team.count / parts};
  for (int32_t index = team.rank % parts; index < step->field_count; index += parts) {
    lam_packing work;
    work.field = step->fields[index];
    work.keys = (uint8_t *)words;
    work.key_bytes = step->word_count * LAM_WORD;
    work.count = tile.count;
    if (work.field.column == LAM_GROUP_COLUMN) {
      memset(&work.view, 0, sizeof work.view);
      work.view.node.values = (const uint8_t *)(step->groups + tile.row);
    } else {
      work.view = lam_view_of_tile(&step->window, work.field.column, tile);
    }
    if (lam_pack_field(work, part) && !LAM_ATOMIC_LOAD(&step->has_long_texts[index]))
      LAM_ATOMIC_STORE(&step->has_long_texts[index], 1);
  }
}

/* An item is a tile. A GPU is slow to store parts of keys. Where the fields are alike, its lanes
 * take them side by side; otherwise it takes strips, whose keys stay in cache until they are whole.
 */
LAM_STEP_RULE(pack_keys, lam_key_step) {
  lam_window_tile tile = lam_tile_of_window(&step->window, i);
  int32_t parts = team.count == 1 ? 1 : step->side_by_side;
  int32_t size = team.count == 1 || parts > 1 ? tile.count : team.count * LAM_STRIP_ROWS;
  for (int32_t done = 0; done < tile.count; done += size) {
    lam_window_tile strip = lam_strip_of(tile, done, size);
    lam_pack_strip(step, strip, step->words + strip.row * step->word_count, team, parts);
  }
}

LAM_STEP_RULE(name_long_texts, lam_key_step) {
  uint64_t *field = step->words + i * step->word_count + step->field.offset / LAM_WORD;
  if (field[1] == 0)
    field[0] = (uint64_t)step->text_ids[i];
}

LAM_STEP_RULE(unpack_field, lam_key_step) {
  const lam_key_field *field = &step->field;
  const uint8_t *key =
      (const uint8_t *)(step->words + (step->picks ? step->picks[i] : i) * step->word_count);
  lam_span span = {key + field->offset, field->size};
  if (field->is_text)
    span.size = span.data[LAM_TEXT_FIELD_BYTES - 1] - 1;
  if (field->is_text ? span.size == LAM_NULL_TEXT
                     : field->null_offset < step->word_count * LAM_WORD && key[field->null_offset])
    span.size = LAM_NULL_SIZE;
  else if (field->is_text && span.size == LAM_LONG_TEXT)
    span = lam_record_span(step->texts[lam_load64(span.data)]);
  lam_put_span(&step->cells, i, span);
}

#endif
