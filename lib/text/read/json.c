/* Finds the rows of JSON: an object on each line, objects one after another, or an array of them.
 */
#include "text/read/json.h"
#include "text/marks.h"

static int64_t skip_space(const lam_chunk *chunk, int64_t at) {
  while (at < chunk->text.size && chunk->text.data[at] <= ' ' && chunk->text.data[at] != '\0')
    at++;
  return at;
}

static int64_t line_end(const lam_chunk *chunk, int64_t at) {
  return (const uint8_t *)rawmemchr(chunk->text.data + at, '\n') - chunk->text.data;
}

/* Setting this bit turns a square bracket into a brace. */
static inline lam_lane_truths is_structural(lam_lanes lanes, uint8_t case_bit) {
  return (lanes == '"') | (lanes == '\\') | (lanes == '\n') | ((lanes | case_bit) == '{') |
         ((lanes | case_bit) == '}');
}

/* The end of the first value that closes after `at` or, with `finds_last`, of the last; else -1. */
static int64_t value_end(const lam_chunk *chunk, int64_t at, bool finds_last) {
  const uint8_t *text = chunk->text.data;
  lam_marks marks = lam_marks_from(text, at);
  int64_t depth = 0, escaped = -1, end = -1;
  for (bool is_quoted = false;
       (at = lam_next_mark(&marks, is_structural, ' ')) < chunk->text.size;) {
    if (text[at] == '\n') {
      is_quoted = false; /* no string spans lines, so a bad row need not swallow the next */
    } else if (at == escaped) {
      continue;
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    } else if (text[at] == '\\') {
      escaped = at + 1;
    } else if (!is_quoted && (text[at] | ' ') == '{') {
      depth++;
    } else if (!is_quoted && depth > 0 && --depth == 0) {
      end = at + 1;
      if (!finds_last)
        break;
    }
  }
  return end;
}

static lam_status lay_out(lam_chunk *chunk) {
  lam_text_file *file = chunk->file;
  int64_t start = skip_space(chunk, lam_chunk_skip_lines(chunk));
  if (skip_space(chunk, start + 1) >= chunk->text.size && !chunk->is_last)
    return LAM_OK;
  const uint8_t *text = chunk->text.data;
  int64_t end = line_end(chunk, start);
  const uint8_t *carriage_return = memchr(text + start, '\r', (size_t)(end - start));
  file->is_laid_out = true;
  file->is_array = text[start] == '[';
  file->first_byte = start + file->is_array;
  file->spans_lines = file->is_array || file->format == LAM_FORMAT_JSON ||
                      (text[start] == '{' && skip_space(chunk, start + 1) > end) ||
                      (carriage_return && carriage_return + 1 < text + end);
  return LAM_OK;
}

static int64_t cut(const lam_chunk *chunk) {
  if (chunk->file->spans_lines)
    return lam_max(value_end(chunk, chunk->start, true), chunk->start);
  const uint8_t *text = chunk->text.data + chunk->start;
  const uint8_t *last = memrchr(text, '\n', (size_t)(chunk->text.size - chunk->start));
  return chunk->start + (last ? last + 1 - text : 0);
}

static lam_status parse_row(lam_chunk *chunk, lam_json_parser *parser, int64_t start, int64_t end) {
  lam_span text = {chunk->text.data + start, end - start};
  const lam_token *row = NULL;
  while (text.size > 1 && text.data[text.size - 1] <= ' ')
    text.size--;
  lam_status status = text.data[0] == '{' ? lam_json_parse(parser, text, &row, &chunk->error)
                                          : LAM_FAIL(&chunk->error, LAM_ERROR_INVALID,
                                                     "a row must be a JSON object");
  if (status == LAM_OK && lam_chunk_needs_checks(chunk))
    status = lam_json_check_row(chunk, row);
  if (status == LAM_ERROR_INVALID)
    return lam_chunk_reject(chunk, start, start + text.size);
  if (status == LAM_OK && chunk->is_survey)
    status = lam_json_survey_row(chunk, row);
  if (status == LAM_OK && chunk->wanted)
    status = lam_json_build_row(chunk, row);
  chunk->rows++;
  chunk->fault_byte = status == LAM_OK ? -1 : start;
  return status;
}

/* Of an array's item that is no object, the rest of the line could hide rows. */
static int64_t row_end(const lam_chunk *chunk, int64_t start) {
  const uint8_t *text = chunk->text.data;
  if (!chunk->file->spans_lines)
    return line_end(chunk, start);
  if ((text[start] | ' ') != '{')
    return start + 1 + (int64_t)strcspn((const char *)text + start + 1, ",]\n");
  int64_t end = value_end(chunk, start, false);
  return end < 0 ? chunk->text.size : end;
}

static lam_status parse_rows(lam_chunk *chunk, lam_json_parser *parser) {
  const lam_text_file *file = chunk->file;
  const uint8_t *text = chunk->text.data;
  enum { TYPICAL_ROWS = 64 };
  bool is_closed = false;
  for (int64_t at = chunk->start; (at = skip_space(chunk, at)) < chunk->text.size;) {
    is_closed = file->is_array && text[at] == ']' && skip_space(chunk, at + 1) >= chunk->text.size;
    if (is_closed || (file->spans_lines && text[at] == ',')) {
      at++;
      continue;
    }
    int64_t end = row_end(chunk, at);
    LAM_TRY(parse_row(chunk, parser, at, end));
    if (chunk->rows == TYPICAL_ROWS)
      LAM_TRY(lam_chunk_expect(chunk, end));
    at = end;
  }
  if (!file->is_array || is_closed || !chunk->is_last || !chunk->is_survey)
    return LAM_OK;
  chunk->fault_byte = chunk->text.size;
  return LAM_FAIL(&chunk->error, LAM_ERROR_INVALID, "the array is never closed");
}

static lam_status parse(lam_chunk *chunk) {
  lam_json_parser *parser = lam_json_parser_create(chunk->arena.pool);
  lam_status status = parser ? parse_rows(chunk, parser) : LAM_FAIL_MEMORY(&chunk->error);
  lam_json_parser_destroy(parser);
  return status;
}

const lam_text_format lam_json_format = {lay_out, cut, parse};
