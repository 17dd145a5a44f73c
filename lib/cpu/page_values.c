/* A page's values in any encoding: opening, skipping, and reading those of fixed width. */
#include "cpu/column_reader.h"

enum { WIDE_VALUE = 16 };

static lam_status unpack_deltas(lam_column_reader *reader, const lam_page *page, int room,
                                int width, const void **numbers) {
  lam_page_values *values = &reader->values;
  lam_deltas deltas;
  uint8_t *output = NULL;
  if (!lam_deltas_open(&deltas, values->next, values->end - values->next, (uint32_t)page->entries))
    return lam_reader_fault(reader, LAM_FAULT_VALUES);
  LAM_TRY(lam_reader_room(reader, room, (int64_t)deltas.count * width, &output));
  if (!lam_unpack_deltas(&deltas, width, output))
    return lam_reader_fault(reader, LAM_FAULT_VALUES);
  values->count = (uint32_t)lam_min(values->count, deltas.count);
  values->next = deltas.next;
  *numbers = output;
  return LAM_OK;
}

LAM_SPECIALISED void join_streams_of(const uint8_t *restrict streams, int64_t count, int width,
                                     uint8_t *restrict output) {
  for (int64_t i = 0; i < count; i++) {
    for (int byte = 0; byte < width; byte++)
      output[i * width + byte] = streams[byte * count + i];
  }
}

LAM_VECTORISED static void join_streams(const uint8_t *streams, int64_t count, int width,
                                        uint8_t *output) {
  if (width == sizeof(uint32_t))
    join_streams_of(streams, count, sizeof(uint32_t), output);
  else if (width == sizeof(uint64_t))
    join_streams_of(streams, count, sizeof(uint64_t), output);
  else
    join_streams_of(streams, count, width, output);
}

static void become_plain(lam_page_values *values, const uint8_t *bytes, int64_t size) {
  *values = (lam_page_values){.encoding = LAM_PLAIN, .next = bytes, .end = bytes + size};
}

lam_status lam_values_open(lam_column_reader *reader, const lam_page *page, lam_span bytes) {
  lam_page_values *values = &reader->values;
  int width = reader->column->type.physical_width;
  const void *numbers = NULL;
  uint8_t *room = NULL;
  become_plain(values, bytes.data, bytes.size);
  values->encoding = page->encoding;
  values->count = UINT32_MAX;
  switch (page->encoding) {
  case LAM_RLE:
  case LAM_RLE_DICTIONARY:
    values->runs = lam_value_runs(page->encoding, bytes);
    return LAM_OK;
  case LAM_BYTE_STREAM_SPLIT:
    if (width == 0 || bytes.size % width != 0)
      return lam_reader_fault(reader, LAM_FAULT_VALUES);
    LAM_TRY(lam_reader_room(reader, LAM_ROOM_NUMBERS, bytes.size, &room));
    join_streams(bytes.data, bytes.size / width, width, room);
    become_plain(values, room, bytes.size);
    return LAM_OK;
  case LAM_DELTA_BINARY_PACKED:
    LAM_TRY(unpack_deltas(reader, page, LAM_ROOM_NUMBERS, width, &numbers));
    become_plain(values, numbers, (int64_t)values->count * width);
    return LAM_OK;
  case LAM_DELTA_BYTE_ARRAY:
    LAM_TRY(unpack_deltas(reader, page, LAM_ROOM_PREFIXES, sizeof(uint32_t), &numbers));
    LAM_TRY(lam_reader_room(reader, LAM_ROOM_LAST, bytes.size, &values->last));
    values->prefixes = numbers;
    /* fall through */
  case LAM_DELTA_LENGTH_BYTE_ARRAY:
    LAM_TRY(unpack_deltas(reader, page, LAM_ROOM_NUMBERS, sizeof(uint32_t), &numbers));
    values->sizes = numbers;
    return LAM_OK;
  default:
    return LAM_OK;
  }
}

/* For PLAIN byte arrays and both delta encodings of them. */
bool lam_values_next_text(lam_page_values *values, lam_span *text) {
  uint32_t size = 0, prefix = 0;
  if (values->sizes && values->position < values->count) {
    prefix = values->prefixes ? values->prefixes[values->position] : 0;
    size = values->sizes[values->position++];
  } else if (!values->sizes && values->end - values->next >= LAM_LENGTH_BYTES) {
    size = lam_load32(values->next);
    values->next += LAM_LENGTH_BYTES;
  } else {
    return false;
  }
  if (size > values->end - values->next || prefix > values->last_size)
    return false;
  *text = (lam_span){values->next, size};
  values->next += size;
  if (values->prefixes) {
    /* No value is longer than all the suffixes together, which is the room that `last` has. */
    memcpy(values->last + prefix, text->data, size);
    values->last_size = prefix + size;
    *text = (lam_span){values->last, values->last_size};
  }
  return true;
}

static bool has_sizes(const lam_column_reader *reader) {
  return reader->values.sizes || lam_is_byte_array(&reader->column->type);
}

/* Passes PLAIN values of fixed width. Booleans are passed by `position` alone. */
static bool take_plain(lam_column_reader *reader, uint32_t count) {
  lam_page_values *values = &reader->values;
  const lam_value_type *type = &reader->column->type;
  values->position += count;
  if (type->physical == LAM_BOOLEAN)
    return lam_bitmap_bytes(values->position) <= values->end - values->next;
  if ((int64_t)count * type->physical_width > values->end - values->next)
    return false;
  values->next += (int64_t)count * type->physical_width;
  return true;
}

lam_status lam_values_skip(lam_column_reader *reader, uint32_t count) {
  lam_page_values *values = &reader->values;
  bool enough = true;
  lam_span text;
  if (values->encoding == LAM_RLE || values->encoding == LAM_RLE_DICTIONARY) {
    enough = lam_runs_skip(&values->runs, count);
  } else if (has_sizes(reader)) {
    while (enough && count-- > 0)
      enough = lam_values_next_text(values, &text);
  } else {
    enough = take_plain(reader, count);
  }
  return lam_reader_fault(reader, enough ? LAM_FAULT_NONE : LAM_FAULT_VALUES);
}

LAM_VECTORISED lam_fault_kind lam_values_indices(lam_column_reader *reader, uint32_t count,
                                                 uint32_t *indices) {
  if (!lam_unpack_indices(&reader->values.runs, count, indices))
    return LAM_FAULT_VALUES;
  uint32_t greatest = 0;
  for (uint32_t i = 0; i < count; i++)
    greatest = indices[i] > greatest ? indices[i] : greatest;
  return count == 0 || greatest < reader->dictionary.count ? LAM_FAULT_NONE : LAM_FAULT_INDEX;
}

LAM_SPECIALISED void gather_of(const uint8_t *restrict entries, const uint32_t *restrict indices,
                               size_t count, size_t width, uint8_t *restrict output) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++)
    memcpy(output + i * width, entries + indices[i] * width, width);
}

static size_t output_width(const lam_value_type *type) {
  return type->layout == LAM_LAYOUT_BITS ? 1 : (size_t)type->arrow_width;
}

static lam_fault_kind gather(lam_column_reader *reader, uint32_t count, uint8_t *output) {
  uint32_t indices[LAM_BLOCK + LAM_UNPACK_SLACK];
  lam_fault_kind fault = lam_values_indices(reader, count, indices);
  const uint8_t *entries = reader->dictionary.entries;
  size_t width = output_width(&reader->column->type);
  for (uint32_t i = 0; reader->dictionary.faults && !fault && i < count; i++)
    fault = reader->dictionary.faults[indices[i]];
  if (fault)
    return fault;
  if (width == sizeof(uint32_t))
    gather_of(entries, indices, count, sizeof(uint32_t), output);
  else if (width == sizeof(uint64_t))
    gather_of(entries, indices, count, sizeof(uint64_t), output);
  else if (width == WIDE_VALUE)
    gather_of(entries, indices, count, WIDE_VALUE, output);
  else if (width == sizeof(uint16_t))
    gather_of(entries, indices, count, sizeof(uint16_t), output);
  else if (width == 1)
    gather_of(entries, indices, count, 1, output);
  else
    gather_of(entries, indices, count, width, output);
  return LAM_FAULT_NONE;
}

/* A conversion has only one way to fail, so faults can be joined by their bits. */
LAM_SPECIALISED lam_fault_kind convert_of(int conversion, const uint8_t *restrict from, int size,
                                          int64_t count, uint8_t *restrict to, int width) {
  unsigned fault = LAM_FAULT_NONE;
  for (int64_t i = 0; i < count; i++)
    fault |= lam_to_arrow(conversion, from + i * size, size, to + i * width, width);
  return (lam_fault_kind)fault;
}

LAM_VECTORISED static lam_fault_kind convert(const lam_value_type *type, const uint8_t *from,
                                             int64_t count, uint8_t *to) {
  int size = type->physical_width, width = type->arrow_width;
#define SPECIALISE(CONVERSION, SIZE, WIDTH)                                                        \
  if (type->conversion == (CONVERSION) && size == (SIZE) && width == (WIDTH))                      \
  return convert_of(CONVERSION, from, SIZE, count, to, WIDTH)
  SPECIALISE(LAM_CONVERT_SIGNED, 8, WIDE_VALUE);
  SPECIALISE(LAM_CONVERT_SIGNED, 4, WIDE_VALUE);
  SPECIALISE(LAM_CONVERT_SIGNED, 4, 2);
  SPECIALISE(LAM_CONVERT_SIGNED, 4, 1);
  SPECIALISE(LAM_CONVERT_UNSIGNED, 4, 2);
  SPECIALISE(LAM_CONVERT_UNSIGNED, 4, 1);
  SPECIALISE(LAM_CONVERT_INT96_NANOS, 12, 8);
  if (type->conversion == LAM_CONVERT_BIG_ENDIAN && width == WIDE_VALUE && size > 0 &&
      size <= LAM_WORD)
    return convert_of(LAM_CONVERT_BIG_ENDIAN, from, size, count, to, WIDE_VALUE);
  if (type->conversion != LAM_CONVERT_NONE)
    return convert_of(type->conversion, from, size, count, to, width);
  memcpy(to, from, (size_t)(count * width));
  return LAM_FAULT_NONE;
}

static lam_fault_kind convert_texts(lam_column_reader *reader, uint32_t count, uint8_t *output) {
  const lam_value_type *type = &reader->column->type;
  lam_fault_kind fault = LAM_FAULT_NONE;
  for (uint32_t i = 0; i < count && !fault; i++, output += type->arrow_width) {
    lam_span text;
    if (!lam_values_next_text(&reader->values, &text) ||
        (!lam_is_byte_array(type) && text.size != type->physical_width))
      return LAM_FAULT_VALUES;
    fault = lam_to_arrow(type->conversion, text.data, text.size, output, type->arrow_width);
  }
  return fault;
}

lam_fault_kind lam_values_fixed(lam_column_reader *reader, uint32_t count, uint8_t *output) {
  lam_page_values *values = &reader->values;
  const uint8_t *plain = values->next;
  if (values->encoding == LAM_RLE_DICTIONARY)
    return gather(reader, count, output);
  if (values->encoding == LAM_RLE)
    return lam_unpack_levels(&values->runs, count, 1, output) ? LAM_FAULT_NONE : LAM_FAULT_VALUES;
  if (has_sizes(reader))
    return convert_texts(reader, count, output);
  if (!take_plain(reader, count))
    return LAM_FAULT_VALUES;
  if (reader->column->type.physical != LAM_BOOLEAN)
    return convert(&reader->column->type, plain, count, output);
  lam_bits_to_flags(plain, values->position - count, count, output);
  return LAM_FAULT_NONE;
}

static lam_fault_kind list_words(lam_column_reader *reader, lam_word *words) {
  lam_read_dictionary *dictionary = &reader->dictionary;
  for (uint32_t i = 0; i < dictionary->count; i++) {
    lam_span text;
    if (!lam_values_next_text(&reader->values, &text))
      return LAM_FAULT_VALUES;
    words[i] = (lam_word){(uint32_t)(text.data - dictionary->bytes), (uint32_t)text.size};
    dictionary->longest = (uint32_t)lam_max(dictionary->longest, text.size);
  }
  dictionary->is_valid_text = reader->column->type.is_text && lam_words_are_text(dictionary);
  return LAM_FAULT_NONE;
}

/* An entry that does not fit the column's type is an error only for a row that has it. */
static lam_status convert_entries(lam_column_reader *reader, uint8_t *entries, int64_t width) {
  lam_page_values start = reader->values;
  uint32_t count = reader->dictionary.count;
  uint8_t *faults = NULL;
  lam_fault_kind fault = lam_values_fixed(reader, count, entries);
  if (fault == LAM_FAULT_NONE || fault == LAM_FAULT_VALUES)
    return lam_reader_fault(reader, fault);
  LAM_TRY(lam_reader_room(reader, LAM_ROOM_FAULTS, count, &faults));
  reader->values = start;
  reader->dictionary.faults = faults;
  for (uint32_t i = 0; i < count && fault != LAM_FAULT_VALUES; i++)
    faults[i] = (uint8_t)(fault = lam_values_fixed(reader, 1, entries + i * width));
  return lam_reader_fault(reader, fault == LAM_FAULT_VALUES ? fault : LAM_FAULT_NONE);
}

lam_status lam_values_load_dictionary(lam_column_reader *reader, const lam_page *page,
                                      const uint8_t *bytes) {
  const lam_value_type *type = &reader->column->type;
  bool has_words = lam_is_string_layout(type->layout);
  int64_t width = (int64_t)(has_words ? sizeof(lam_word) : output_width(type));
  uint8_t *entries = NULL;
  if (type->layout == LAM_LAYOUT_NULL)
    return LAM_OK;
  LAM_TRY(lam_reader_room(reader, LAM_ROOM_DICTIONARY, page->entries * width, &entries));
  become_plain(&reader->values, bytes, page->size);
  reader->dictionary =
      (lam_read_dictionary){.entries = entries, .bytes = bytes, .count = (uint32_t)page->entries};
  if (reader->column->numbers_entries) {
    for (int32_t i = 0; i < page->entries; i++)
      lam_store(entries + i * width, (uint64_t)reader->entries_before++, sizeof(uint32_t));
    return LAM_OK;
  }
  return has_words ? lam_reader_fault(reader, list_words(reader, (void *)entries))
                   : convert_entries(reader, entries, width);
}
