/* A page's byte arrays, copied to an Arrow buffer and checked as text.
 *
 * Short strings are copied with one move of fixed size, which the padding after pages and outputs
 * makes safe. */
#include "core/utf8.h"
#include "cpu/column_reader.h"

enum { SHORT = 16, LONGER = LAM_PADDING, TOP_BIT = 0x80, STRETCH = 512, LONG_STRETCH = 4096 };

LAM_SPECIALISED uint8_t joined_bits(const uint8_t *bytes, int64_t size) {
  uint8_t seen = 0;
  for (int64_t i = 0; i < size; i++)
    seen |= bytes[i];
  return seen;
}

/* Stops at the first long stretch that is not. */
LAM_VECTORISED static bool is_ascii(const uint8_t *bytes, int64_t size) {
  for (; size > LONG_STRETCH; size -= LONG_STRETCH, bytes += LONG_STRETCH) {
    if (joined_bits(bytes, LONG_STRETCH) & TOP_BIT)
      return false;
  }
  return joined_bits(bytes, size) < TOP_BIT;
}

LAM_SPECIALISED uint8_t has_wrong_byte(const uint8_t *bytes, int64_t size) {
  uint8_t wrong = 0;
  for (int64_t i = 0; i < size; i++)
    wrong |= lam_utf8_is_wrong(bytes[i - 3], bytes[i - 2], bytes[i - 1], bytes[i]);
  return wrong;
}

/* A stretch needs no check if it and the bytes just before it are ASCII. */
LAM_VECTORISED static bool is_utf8(const uint8_t *bytes, int64_t size) {
  uint8_t wrong = 0;
  int64_t at = LAM_UTF8_LOOKBACK;
  for (; at + STRETCH <= size; at += STRETCH) {
    const uint8_t *next = bytes + at;
    if ((joined_bits(next, STRETCH) | next[-1] | next[-2] | next[-3]) & TOP_BIT)
      wrong |= has_wrong_byte(next, STRETCH);
  }
  if (at < size)
    wrong |= has_wrong_byte(bytes + at, size - at);
  return !wrong && lam_utf8_range_is_valid(bytes, size, 0, lam_min(size, LAM_UTF8_LOOKBACK)) &&
         lam_utf8_range_is_valid(bytes, size, size, size + 1);
}

bool lam_words_are_text(const lam_read_dictionary *dictionary) {
  const lam_word *words = (const void *)dictionary->entries;
  const lam_word *last = words + dictionary->count;
  if (last == words || is_ascii(dictionary->bytes, (int64_t)last[-1].start + last[-1].size))
    return true;
  for (; words < last; words++) {
    if (!is_utf8(dictionary->bytes + words->start, words->size))
      return false;
  }
  return true;
}

/* Strings are each valid if they are valid joined and none starts inside a character. */
static bool strings_are_text(const uint8_t *bytes, int64_t start, const int64_t *ends,
                             uint32_t count) {
  int64_t end = ends[count - 1];
  if (is_ascii(bytes + start, end - start))
    return true;
  for (uint32_t i = 0; i < count && ends[i] < end; i++) {
    if (lam_utf8_continues(bytes[ends[i]]))
      return false;
  }
  return is_utf8(bytes + start, end - start);
}

static lam_status resize(lam_column_reader *reader, lam_part *bytes, int64_t size) {
  lam_status status =
      lam_decode_check_offset(reader->job, reader->column->type.layout, size, reader->error);
  LAM_TRY(lam_piece_error(reader->piece, reader->page, status, reader->error));
  return lam_reader_resize(reader, bytes, size);
}

/* The page lies far enough ahead of the strings that a move of fixed size never overlaps. */
uint8_t *lam_strings_room(const lam_column_reader *reader, const lam_page *page) {
  const lam_step *leaf = &reader->column->steps[reader->column->depth - 1];
  if (!lam_is_string_layout(leaf->layout) || page->encoding != LAM_PLAIN ||
      page->type == LAM_DICTIONARY_PAGE)
    return NULL;
  const lam_part *bytes = &leaf->array->parts[LAM_PART_BYTES];
  bool fits = bytes->owner->capacity - bytes->size - LONGER >= page->size;
  return fits ? bytes->data + bytes->size + LONGER : NULL;
}

static inline void copy_string(uint8_t *to, const uint8_t *from, size_t size) {
  if (size <= LONGER)
    memcpy(to, from, LONGER);
  else
    memmove(to, from, size);
}

LAM_SPECIALISED int64_t copy_words_of(const lam_read_dictionary *dictionary,
                                      const uint32_t *indices, uint32_t count, size_t move,
                                      uint8_t *output, int64_t end, int64_t *ends) {
  const lam_word *words = (const void *)dictionary->entries;
  const uint8_t *bytes = dictionary->bytes;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) {
    lam_word word = words[indices[i]];
    if (move)
      memcpy(output + end, bytes + word.start, move);
    else
      copy_string(output + end, bytes + word.start, word.size);
    ends[i] = end += word.size;
  }
  return end;
}

LAM_VECTORISED static int64_t copy_words(const lam_read_dictionary *dictionary,
                                         const uint32_t *indices, uint32_t count, uint8_t *output,
                                         int64_t end, int64_t *ends) {
  if (dictionary->longest <= 1)
    return copy_words_of(dictionary, indices, count, 1, output, end, ends);
  if (dictionary->longest <= SHORT)
    return copy_words_of(dictionary, indices, count, SHORT, output, end, ends);
  if (dictionary->longest <= 2 * SHORT)
    return copy_words_of(dictionary, indices, count, 2 * (size_t)SHORT, output, end, ends);
  return copy_words_of(dictionary, indices, count, 0, output, end, ends);
}

static lam_status read_words(lam_column_reader *reader, uint32_t count, lam_part *bytes,
                             int64_t *ends) {
  const lam_read_dictionary *dictionary = &reader->dictionary;
  uint32_t indices[LAM_BLOCK + LAM_UNPACK_SLACK];
  int64_t start = bytes->size;
  LAM_TRY(lam_reader_fault(reader, lam_values_indices(reader, count, indices)));
  if ((int64_t)count * dictionary->longest > bytes->owner->capacity - start) {
    const lam_word *words = (const void *)dictionary->entries;
    int64_t end = start;
    for (uint32_t i = 0; i < count; i++)
      end += words[indices[i]].size;
    LAM_TRY(resize(reader, bytes, end));
  }
  return resize(reader, bytes, copy_words(dictionary, indices, count, bytes->data, start, ends));
}

/* Copies PLAIN strings until one is damaged or finds no room, and says how many it copied. */
LAM_VECTORISED static uint32_t copy_plain(lam_page_values *values, uint32_t count,
                                          const lam_part *bytes, int64_t end, int64_t *ends) {
  const uint8_t *next = values->next;
  int64_t left = lam_min(values->end - next, bytes->owner->capacity - end);
  uint8_t *output = bytes->data;
  uint32_t done = 0;
  for (; done < count; done++) {
    int64_t size = lam_load32(next);
    left -= LAM_LENGTH_BYTES + size;
    if (left < 0)
      break;
    copy_string(output + end, next + LAM_LENGTH_BYTES, (size_t)size);
    next += LAM_LENGTH_BYTES + size;
    ends[done] = end += size;
  }
  values->next = next;
  return done;
}

static lam_status read_texts(lam_column_reader *reader, uint32_t count, lam_part *bytes,
                             int64_t *ends) {
  int64_t end = bytes->size;
  for (uint32_t done = 0; done < count;) {
    if (reader->values.encoding == LAM_PLAIN) {
      done += copy_plain(&reader->values, count - done, bytes, end, ends + done);
      end = done ? ends[done - 1] : end;
      if (done == count)
        break;
    }
    lam_span text;
    if (!lam_values_next_text(&reader->values, &text))
      return lam_reader_fault(reader, LAM_FAULT_VALUES);
    if (text.size > bytes->owner->capacity - end) {
      LAM_TRY(resize(reader, bytes, end));
      LAM_TRY(resize(reader, bytes, end + text.size));
    }
    copy_string(bytes->data + end, text.data, (size_t)text.size);
    ends[done++] = end += text.size;
  }
  return resize(reader, bytes, end);
}

lam_status lam_values_strings(lam_column_reader *reader, uint32_t count, lam_part *bytes,
                              int64_t *ends) {
  bool from_dictionary = reader->values.encoding == LAM_RLE_DICTIONARY;
  int64_t start = bytes->size;
  if (count == 0)
    return LAM_OK;
  LAM_TRY((from_dictionary ? read_words : read_texts)(reader, count, bytes, ends));
  if (!reader->column->type.is_text || (from_dictionary && reader->dictionary.is_valid_text) ||
      strings_are_text(bytes->data, start, ends, count))
    return LAM_OK;
  return lam_reader_fault(reader, LAM_FAULT_UTF8);
}
