/* Finds the rows and fields of CSV. Cutting and splitting must agree on which quotes open. */
#include "text/read/csv.h"

static bool starts_field(const lam_chunk *chunk, int64_t quote) {
  const lam_csv_layout *layout = &chunk->file->csv;
  const uint8_t *text = chunk->text.data;
  while (layout->skips_spaces && quote > chunk->start && text[quote - 1] == ' ')
    quote--;
  return quote == chunk->start || text[quote - 1] == layout->delimiter ||
         lam_is_line_break(text[quote - 1]);
}

static inline lam_lane_truths is_quote(lam_lanes lanes, uint8_t quote) {
  return lanes == quote;
}

/* `end` if the line break before it lies outside quotes. Otherwise the end of the last one that
 * does and that `test` marks, or the chunk's start. */
LAM_SPECIALISED int64_t last_row_end(const lam_chunk *chunk, int64_t end, lam_mark_test test) {
  uint8_t *text = chunk->text.data, kept = text[end - 1];
  lam_marks marks = lam_marks_from(text, chunk->start);
  int64_t row_end = chunk->start, after_closing = -1;
  bool is_quoted = false;
  text[end - 1] = '"';
  for (int64_t at; (at = lam_next_mark(&marks, test, '"')) < end - 1;) {
    if (text[at] != '"') {
      row_end = is_quoted ? row_end : at + 1;
    } else if (is_quoted) {
      is_quoted = false;
      after_closing = at + 1;
    } else {
      is_quoted = at == after_closing || starts_field(chunk, at);
    }
  }
  text[end - 1] = kept;
  return is_quoted ? row_end : end;
}

/* Threads wait for this, and the last line break mostly ends a row, which the quotes alone show. */
int64_t lam_csv_cut(const lam_chunk *chunk) {
  const uint8_t *text = chunk->text.data;
  /* A last CR may be half of a CRLF. */
  int64_t end = chunk->text.size - (text[chunk->text.size - 1] == '\r');
  while (end > chunk->start && !lam_is_line_break(text[end - 1]))
    end--;
  if (end == chunk->start || last_row_end(chunk, end, is_quote) == end)
    return end;
  return last_row_end(chunk, end, lam_is_csv_mark);
}

static inline __attribute__((always_inline)) int64_t next_mark(lam_csv_splitter *splitter) {
  return lam_next_mark(&splitter->marks, lam_is_csv_mark, splitter->delimiter);
}

/* From an opening quote. Returns the field's end. Text after the closing quote, as in "a" b, shows
 * that the quotes belong to the value. */
static inline __attribute__((always_inline)) int64_t
take_quoted(lam_csv_splitter *splitter, int64_t opening, lam_csv_field *field, lam_csv_row *row) {
  const uint8_t *text = splitter->marks.text;
  uint32_t form = LAM_FIELD_QUOTED;
  int64_t closing, end;
  while ((closing = next_mark(splitter)) < splitter->size) {
    if (text[closing] != '"') {
      form |= LAM_FIELD_NEEDS_QUOTES;
    } else if (text[closing + 1] == '"') {
      form |= LAM_FIELD_ESCAPED;
      next_mark(splitter);
    } else {
      break;
    }
  }
  if (closing == splitter->size) {
    row->fault = "a quote is never closed";
    *field = (lam_csv_field){0};
    return closing;
  }
  while (text[end = next_mark(splitter)] == '"')
    continue;
  *field = (lam_csv_field){(uint32_t)opening + 1, (uint32_t)(closing - opening - 1), form};
  if (end == closing + 1 || lam_trim((lam_span){text + closing + 1, end - closing - 1}).size == 0)
    return end;
  if (form & LAM_FIELD_NEEDS_QUOTES)
    row->fault = "text follows a closing quote";
  *field = (lam_csv_field){(uint32_t)opening, (uint32_t)(end - opening), 0};
  return end;
}

static inline __attribute__((always_inline)) void
take_row(lam_csv_splitter *splitter, int64_t width, lam_csv_row *row, lam_csv_field *fields) {
  const uint8_t *text = splitter->marks.text;
  int64_t start = splitter->at, end, count = 0;
  *row = (lam_csv_row){.start = start};
  do {
    end = next_mark(splitter);
    while (splitter->skips_spaces && start < end && text[start] == ' ')
      start++;
    lam_csv_field field = {(uint32_t)start, (uint32_t)(end - start), 0};
    if (__builtin_expect(text[end] == '"', false) && end == start) {
      end = take_quoted(splitter, end, &field, row);
    } else if (__builtin_expect(text[end] == '"', false)) {
      while (text[end] == '"')
        end = next_mark(splitter);
      field.size = (uint32_t)(end - start);
    }
    if (count < width)
      fields[count] = field;
    else if (field.size > 0)
      row->filled = count + 1;
    count++;
    start = end + 1;
  } while (text[end] == splitter->delimiter);
  if (text[end] == '\r' && text[start] == '\n' && start < splitter->size)
    start = next_mark(splitter) + 1;
  splitter->at = start;
  row->end = end;
  bool is_blank = count == 1 && lam_trim((lam_span){text + row->start, end - row->start}).size == 0;
  row->count = is_blank ? 0 : count;
  for (; count < width; count++)
    fields[count] = (lam_csv_field){0};
}

int64_t lam_csv_take_rows(lam_csv_splitter *splitter, int64_t most_rows, int64_t width,
                          lam_csv_row *rows, lam_csv_field *fields) {
  lam_csv_splitter local = *splitter; /* so that it stays in registers */
  int64_t count = 0;
  for (; count < most_rows && local.at < local.size; count++)
    take_row(&local, width, &rows[count], fields + count * width);
  *splitter = local;
  return count;
}

int64_t lam_csv_unescape(lam_span text, uint8_t *to) {
  int64_t size = 0;
  for (int64_t at = 0; at < text.size; at += 1 + (to[size++] == '"'))
    to[size] = text.data[at];
  return size;
}
