/* From a block's levels and values to the validity, offsets and values of Arrow arrays. */
#include "cpu/column_reader.h"

enum { WIDE_VALUE = 16, STRETCH = 32, ROOM = LAM_BLOCK + LAM_UNPACK_SLACK };

typedef struct block {
  const uint8_t *repetitions;
  const uint8_t *definitions;
  uint32_t count;
  bool all_values;
} block;

/* The slots that a block starts in one array. `flags` is only set if some are not valid. */
typedef struct slots {
  uint32_t count;
  uint32_t valid;
  uint8_t flags[ROOM];
} slots;

static const uint8_t zeros[LAM_BLOCK];

static lam_status reserve(lam_column_reader *reader, lam_part *part, int64_t size) {
  lam_status status =
      lam_buffer_reserve(reader->job->context->host, &part->owner, size, part->size, reader->error);
  part->data = part->owner ? part->owner->data : NULL;
  return status;
}

lam_status lam_reader_resize(lam_column_reader *reader, lam_part *part, int64_t size) {
  if (size > part->size)
    LAM_TRY(lam_decode_claim(reader->job, size - part->size, reader->error));
  if (!part->owner || size > part->owner->capacity)
    LAM_TRY(reserve(reader, part, size));
  part->size = lam_max(part->size, size);
  return LAM_OK;
}

lam_status lam_reader_expect(lam_column_reader *reader, lam_part *part, int64_t size) {
  return reserve(reader, part, lam_min(size, reader->job->output_limit));
}

static bool has_offsets(int layout) {
  return lam_is_string_layout(layout) || lam_is_list_layout(layout);
}

LAM_VECTORISED static void find_slots(const block *entries, lam_levels field, slots *found) {
  const uint8_t *repetitions = entries->repetitions, *definitions = entries->definitions;
  uint16_t count = 0, valid = 0;
  for (uint32_t i = 0; i < entries->count; i++) {
    bool starts = lam_starts_slot(field, repetitions[i], definitions[i]);
    count = (uint16_t)(count + starts);
    valid = (uint16_t)(valid + (starts & (definitions[i] >= field.valid)));
  }
  found->count = count;
  found->valid = valid;
  uint8_t *restrict flags = found->flags;
  size_t total = entries->count;
  if (valid < count && count == total) {
    for (size_t i = 0; i < total; i++)
      flags[i] = definitions[i] >= field.valid;
  } else if (valid < count) {
    for (size_t i = 0, slot = 0; i < total; i++) {
      flags[slot] = definitions[i] >= field.valid;
      slot += lam_starts_slot(field, repetitions[i], definitions[i]);
    }
  }
}

static void set_bits(uint8_t *bits, int64_t first, int64_t end) {
  int64_t byte = first / LAM_BYTE_BITS;
  if (first % LAM_BYTE_BITS)
    bits[byte++] |= (uint8_t)(UINT8_MAX << first % LAM_BYTE_BITS);
  memset(bits + byte, UINT8_MAX, (size_t)(lam_bitmap_bytes(end) - byte));
}

/* An array gets its bitmap with its first null. */
static lam_status append_validity(lam_column_reader *reader, const lam_step *step,
                                  const slots *found) {
  lam_part *validity = &step->array->parts[LAM_PART_VALIDITY];
  bool has_nulls = step->field->nullable && found->valid < found->count;
  bool is_new = !validity->owner;
  if (is_new && !has_nulls)
    return LAM_OK;
  if (is_new)
    LAM_TRY(lam_reader_expect(reader, validity, lam_bitmap_bytes(reader->column->rows)));
  LAM_TRY(lam_reader_resize(reader, validity, lam_bitmap_bytes(step->length + found->count)));
  if (is_new)
    set_bits(validity->data, 0, step->length);
  if (has_nulls)
    lam_flags_to_bits(found->flags, found->count, validity->data, step->length);
  else
    set_bits(validity->data, step->length, step->length + found->count);
  step->array->null_count += found->count - found->valid;
  return LAM_OK;
}

/* Sets the offsets from number `first` on. */
LAM_VECTORISED static lam_status store_offsets(lam_column_reader *reader, const lam_step *step,
                                               int64_t first, const int64_t *offsets,
                                               size_t count) {
  lam_part *part = &step->array->parts[LAM_PART_VALUES];
  int64_t width = lam_offset_width(step->layout);
  LAM_TRY(lam_reader_resize(reader, part, (first + (int64_t)count) * width));
  if (width == sizeof(int64_t)) {
    memcpy(part->data + first * width, offsets, count * sizeof(int64_t));
  } else {
    int32_t *narrow = (int32_t *)(void *)part->data + first;
    for (size_t i = 0; i < count; i++)
      narrow[i] = (int32_t)offsets[i];
  }
  return LAM_OK;
}

/* The offset after the last list is written too, and again if that list goes on. Stretches
 * inside one long list are passed at once. */
static lam_status append_lists(lam_column_reader *reader, const lam_step *step,
                               const block *entries) {
  lam_levels list = step->field->levels, element = step[1].field->levels;
  const uint8_t *repetitions = entries->repetitions, *definitions = entries->definitions;
  int64_t starts[ROOM];
  int64_t elements = step[1].length;
  size_t count = 0;
  uint64_t within_list = element.repetition * (UINT64_MAX / UINT8_MAX);
  for (size_t first = 0, total = entries->count; first < total; first += STRETCH) {
    bool is_within = entries->all_values && first + STRETCH <= total;
    for (size_t at = first; is_within && at < first + STRETCH; at += LAM_WORD)
      is_within = lam_load64(repetitions + at) == within_list;
    elements += is_within ? STRETCH : 0;
    for (size_t i = first; !is_within && i < first + STRETCH && i < total; i++) {
      starts[count] = elements;
      count += lam_starts_slot(list, repetitions[i], definitions[i]);
      elements += lam_starts_slot(element, repetitions[i], definitions[i]);
    }
  }
  starts[count] = elements;
  lam_status status = lam_decode_check_offset(reader->job, step->layout, elements, reader->error);
  LAM_TRY(lam_piece_error(reader->piece, reader->page, status, reader->error));
  return store_offsets(reader, step, step->length, starts, count + 1);
}

/* Moves dense values out to their slots, from the back, and zeroes the others. */
LAM_SPECIALISED void spread_of(uint8_t *values, const slots *found, size_t width) {
  size_t dense = found->valid;
  for (size_t slot = found->count; slot-- > 0;) {
    uint64_t flag = found->flags[slot];
    dense -= flag;
    for (size_t at = 0; at < width; at += LAM_WORD) {
      int size = (int)lam_min((int64_t)(width - at), LAM_WORD);
      lam_store(values + slot * width + at, lam_load(values + dense * width + at, size) & -flag,
                size);
    }
  }
}

static void spread(uint8_t *values, const slots *found, size_t width) {
  if (found->valid == found->count)
    return;
  if (width == sizeof(uint32_t))
    spread_of(values, found, sizeof(uint32_t));
  else if (width == sizeof(uint64_t))
    spread_of(values, found, sizeof(uint64_t));
  else if (width == WIDE_VALUE)
    spread_of(values, found, WIDE_VALUE);
  else if (width == sizeof(uint16_t))
    spread_of(values, found, sizeof(uint16_t));
  else if (width == 1)
    spread_of(values, found, 1);
  else
    spread_of(values, found, width);
}

static lam_status append_fixed(lam_column_reader *reader, const lam_step *step,
                               const slots *found) {
  lam_part *part = &step->array->parts[LAM_PART_VALUES];
  int64_t width = reader->column->type.arrow_width;
  if (!reader->column->destination.owner)
    LAM_TRY(lam_reader_resize(reader, part, (step->length + found->count) * width));
  uint8_t *values = part->data + step->length * width;
  LAM_TRY(lam_reader_fault(reader, lam_values_fixed(reader, found->valid, values)));
  spread(values, found, (size_t)width);
  return LAM_OK;
}

static lam_status append_booleans(lam_column_reader *reader, const lam_step *step,
                                  const slots *found) {
  lam_part *part = &step->array->parts[LAM_PART_VALUES];
  uint8_t flags[ROOM];
  LAM_TRY(lam_reader_resize(reader, part, lam_bitmap_bytes(step->length + found->count)));
  LAM_TRY(lam_reader_fault(reader, lam_values_fixed(reader, found->valid, flags)));
  spread(flags, found, 1);
  lam_flags_to_bits(flags, found->count, part->data, step->length);
  return LAM_OK;
}

static lam_status append_strings(lam_column_reader *reader, const lam_step *step,
                                 const slots *found) {
  lam_part *bytes = &step->array->parts[LAM_PART_BYTES];
  int64_t offsets[ROOM];
  offsets[0] = bytes->size;
  LAM_TRY(lam_values_strings(reader, found->valid, bytes, offsets + 1));
  for (size_t slot = found->count, dense = found->valid; dense < slot; slot--) {
    offsets[slot] = offsets[dense];
    dense -= found->flags[slot - 1];
  }
  return store_offsets(reader, step, step->length + 1, offsets + 1, found->count);
}

static lam_status append(lam_column_reader *reader, const lam_step *step, const block *entries,
                         const slots *found) {
  if (step->layout == LAM_LAYOUT_NULL) {
    step->array->null_count += found->count;
    return LAM_OK;
  }
  LAM_TRY(append_validity(reader, step, found));
  switch (step->layout) {
  case LAM_LAYOUT_STRUCT:
    return LAM_OK;
  case LAM_LAYOUT_FIXED:
    return append_fixed(reader, step, found);
  case LAM_LAYOUT_BITS:
    return append_booleans(reader, step, found);
  case LAM_LAYOUT_BYTES:
  case LAM_LAYOUT_LARGE_BYTES:
    return append_strings(reader, step, found);
  default:
    return append_lists(reader, step, entries);
  }
}

lam_status lam_assemble(lam_column_reader *reader, const uint8_t *repetitions,
                        const uint8_t *definitions, uint32_t count) {
  lam_decode_column *column = reader->column;
  lam_levels most = column->steps[column->depth - 1].field->levels;
  block entries = {repetitions ? repetitions : zeros, definitions, count, !definitions};
  uint8_t greatest[LAM_BLOCK];
  if (!definitions && repetitions)
    entries.definitions = memset(greatest, most.valid, count);
  for (lam_step *step = column->steps; step < column->steps + column->depth; step++) {
    slots found;
    found.count = found.valid = count;
    if (!entries.all_values || step->field->levels.repetition < most.repetition)
      find_slots(&entries, step->field->levels, &found);
    if (step->array)
      LAM_TRY(append(reader, step, &entries, &found));
    step->length += found.count;
  }
  return LAM_OK;
}

static int64_t values_bytes(const lam_decode_column *column, const lam_step *step, int64_t count) {
  if (has_offsets(step->layout))
    return (count + 1) * lam_offset_width(step->layout);
  return step->layout == LAM_LAYOUT_BITS ? lam_bitmap_bytes(count)
                                         : count * column->type.arrow_width;
}

/* The bytes of the byte arrays in a piece's listed pages: exact or a little over, mostly. */
static double text_estimate(const lam_column_reader *reader) {
  const lam_page *pages = lam_piece_pages(reader->piece);
  double word = 0, total = 0;
  for (int64_t i = 0; i < lam_piece_page_count(reader->piece); i++) {
    if (pages[i].type == LAM_DICTIONARY_PAGE)
      word = (double)pages[i].size / (double)lam_max(pages[i].entries, 1) - LAM_LENGTH_BYTES / 2.0;
    else
      total += pages[i].encoding == LAM_RLE_DICTIONARY ? word * pages[i].entries : pages[i].size;
  }
  return total;
}

/* Called once the first piece is listed, which the others are expected to resemble. */
lam_status lam_assemble_start(lam_column_reader *reader) {
  lam_decode_column *column = reader->column;
  const lam_piece *piece = reader->piece;
  double scale = (double)column->rows / (double)lam_max(piece->page_rows, 1);
  double most = (double)lam_min(reader->job->output_limit, INT32_MAX);
  for (lam_step *step = column->steps; step < column->steps + column->depth; step++) {
    if (!step->array || step->layout == LAM_LAYOUT_NULL || step->layout == LAM_LAYOUT_STRUCT)
      continue;
    lam_part *parts = step->array->parts;
    double count = step->field->levels.repetition ? (double)piece->listed_entries * scale
                                                  : (double)column->rows;
    if (column->destination.owner)
      parts[LAM_PART_VALUES] = lam_part_share(column->destination, 0, column->destination.size);
    else
      LAM_TRY(
          lam_reader_expect(reader, &parts[LAM_PART_VALUES],
                            values_bytes(column, step, (int64_t)(count < most ? count : most))));
    if (has_offsets(step->layout))
      LAM_TRY(store_offsets(reader, step, 0, &(int64_t){0}, 1));
    if (lam_is_string_layout(step->layout)) {
      double bytes = piece->text_bytes && column->piece_count == 1 ? (double)piece->text_bytes
                                                                   : text_estimate(reader) * scale;
      LAM_TRY(lam_reader_expect(reader, &parts[LAM_PART_BYTES],
                                (int64_t)(bytes < most ? bytes : most)));
    }
  }
  return LAM_OK;
}
