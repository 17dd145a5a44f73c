/* Decoding on threads: a column for each task, and a page in cache from its codec to Arrow. */
#include "cpu/column_reader.h"

#include <stdlib.h>

enum { ROOM = LAM_BLOCK + LAM_UNPACK_SLACK };

static lam_levels greatest_levels(const lam_column_reader *reader) {
  return reader->column->steps[reader->column->depth - 1].field->levels;
}

/* Sets `*levels` to NULL if every entry is a value. */
static lam_status read_definitions(lam_column_reader *reader, lam_runs *runs, uint32_t count,
                                   uint8_t *room, const uint8_t **levels) {
  uint8_t most = greatest_levels(reader).valid;
  *levels = lam_runs_take_repeated(runs, count, most) ? NULL : room;
  if (*levels && !lam_unpack_levels(runs, count, most, room))
    return lam_reader_fault(reader, LAM_FAULT_LEVELS);
  return LAM_OK;
}

/* Takes entries [first, end) of a block, and passes the values of those before. */
static lam_status take_entries(lam_column_reader *reader, lam_runs *definition_runs,
                               const uint8_t *repetitions, uint32_t first, uint32_t end) {
  uint8_t room[ROOM];
  const uint8_t *definitions = NULL;
  LAM_TRY(read_definitions(reader, definition_runs, end, room, &definitions));
  if (first > 0 && reader->column->type.layout != LAM_LAYOUT_NULL) {
    int64_t values =
        definitions ? lam_count_equal(definitions, first, greatest_levels(reader).valid) : first;
    LAM_TRY(lam_values_skip(reader, (uint32_t)values));
  }
  if (first == end)
    return LAM_OK;
  return lam_assemble(reader, repetitions ? repetitions + first : NULL,
                      definitions ? definitions + first : NULL, end - first);
}

/* The entry of a block at which row `row` starts, counting from the block's first start. */
static uint32_t find_row(const uint8_t *repetitions, uint32_t count, int64_t rows, int64_t row) {
  if (row < 0 || row >= rows)
    return row < 0 ? 0 : count;
  if (!repetitions)
    return (uint32_t)row;
  uint32_t entry = 0;
  while (repetitions[entry] != 0 || row-- > 0)
    entry++;
  return entry;
}

static lam_status read_block(lam_column_reader *reader, lam_sections *sections, uint32_t count,
                             bool counts_only) {
  const lam_piece *piece = reader->piece;
  uint8_t most = greatest_levels(reader).repetition;
  uint8_t room[ROOM];
  const uint8_t *repetitions = most ? room : NULL;
  if (most && !lam_unpack_levels(&sections->repetitions, count, most, room))
    return lam_reader_fault(reader, LAM_FAULT_LEVELS);
  if (most && reader->rows_started == 0 && room[0] != 0 && piece->starts_row)
    return lam_reader_fault(reader, LAM_FAULT_LEVELS);
  int64_t rows = most ? lam_count_equal(room, count, 0) : count;
  int64_t wanted = piece->skip_rows - reader->rows_started;
  reader->rows_started += rows;
  uint32_t end = counts_only ? 0 : find_row(repetitions, count, rows, wanted + piece->rows);
  if (end == 0)
    return LAM_OK;
  return take_entries(reader, &sections->definitions, repetitions,
                      find_row(repetitions, count, rows, wanted), end);
}

/* Decompresses a page into `room`, or else into one of the reader's. */
static lam_status unpack_page(lam_column_reader *reader, const lam_page *page,
                              const uint8_t *stored, uint8_t *room, const uint8_t **body) {
  int own = page->type == LAM_DICTIONARY_PAGE ? LAM_ROOM_DICTIONARY_PAGE : LAM_ROOM_PAGE;
  if (page->is_compressed && !room)
    LAM_TRY(lam_reader_room(reader, own, page->size, &room));
  *body = room ? room : stored + lam_page_level_bytes(page);
  return lam_reader_fault(reader,
                          lam_page_unpack(reader->piece, page, stored, &reader->codec, room));
}

static lam_status move_levels_away(lam_column_reader *reader, const lam_page *page,
                                   const uint8_t *stored, const uint8_t *body,
                                   lam_sections *sections) {
  lam_span values = sections->values;
  uint8_t *levels = NULL;
  LAM_TRY(lam_reader_room(reader, LAM_ROOM_PAGE, values.data - body, &levels));
  memcpy(levels, body, (size_t)(values.data - body));
  lam_page without_values = *page;
  without_values.size -= (int32_t)values.size;
  lam_page_sections(&without_values, stored, levels, greatest_levels(reader), sections);
  sections->values = values;
  return LAM_OK;
}

static lam_status read_page(lam_column_reader *reader, lam_page *page, bool counts_only) {
  bool is_dictionary = page->type == LAM_DICTIONARY_PAGE;
  if (is_dictionary && counts_only)
    return LAM_OK;
  const uint8_t *body = NULL;
  const uint8_t *stored =
      lam_page_bytes(reader->piece, page, reader->loaded.dictionary, reader->loaded.range);
  uint8_t *in_column = page->is_compressed && !counts_only ? lam_strings_room(reader, page) : NULL;
  LAM_TRY(unpack_page(reader, page, stored, in_column, &body));
  if (is_dictionary)
    return lam_values_load_dictionary(reader, page, body);

  lam_sections sections;
  if (!lam_page_sections(page, stored, body, greatest_levels(reader), &sections))
    return lam_reader_fault(reader, LAM_FAULT_LEVELS);
  if (in_column)
    LAM_TRY(move_levels_away(reader, page, stored, body, &sections));
  if (!counts_only && reader->column->type.layout != LAM_LAYOUT_NULL)
    LAM_TRY(lam_values_open(reader, page, sections.values));
  int64_t rows_before = reader->rows_started;
  for (int64_t done = 0; done < page->entries; done += LAM_BLOCK) {
    LAM_TRY(lam_context_check(reader->job->context, reader->error));
    LAM_TRY(read_block(reader, &sections, (uint32_t)lam_min(page->entries - done, LAM_BLOCK),
                       counts_only));
  }
  page->rows = (int32_t)(reader->rows_started - rows_before);
  return LAM_OK;
}

static lam_status read_pieces(lam_column_reader *reader, bool counts_only) {
  lam_decode_column *column = reader->column;
  for (lam_piece *piece = column->pieces; piece < column->pieces + column->piece_count; piece++) {
    reader->piece = piece;
    reader->rows_started = 0;
    LAM_TRY(lam_piece_load(reader->job->context, piece, &reader->loaded, reader->error));
    if (piece == column->pieces && !counts_only)
      LAM_TRY(lam_assemble_start(reader));
    for (reader->page = 0; reader->page < lam_piece_page_count(piece); reader->page++)
      LAM_TRY(read_page(reader, &lam_piece_pages(piece)[reader->page], counts_only));
    if (!counts_only && reader->rows_started != piece->page_rows)
      return lam_piece_fault(piece, -1, LAM_FAULT_ROWS, reader->error);
    if (!counts_only)
      lam_bytes_clear(&piece->pages);
  }
  return LAM_OK;
}

static lam_status read_column(lam_decode_job *job, int64_t index, bool counts_only,
                              lam_error *error) {
  lam_column_reader reader = {.job = job, .column = &job->columns[index], .error = error};
  lam_status status = read_pieces(&reader, counts_only);
  lam_buffer_release(reader.loaded.buffer);
  lam_codec_state_clear(&reader.codec);
  for (int i = 0; i < LAM_ROOM_COUNT; i++)
    lam_buffer_release(reader.rooms[i]);
  return status;
}

typedef struct ranked {
  int64_t bytes;
  int64_t column;
} ranked;

typedef struct reading {
  lam_decode_job *job;
  bool counts_only;
  ranked *order;
} reading;

static int larger_first(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
                              : (a->column > b->column) - (a->column < b->column);
}

static lam_status read_next(void *state, int64_t index, lam_error *error) {
  const reading *work = state;
  return read_column(work->job, work->order[index].column, work->counts_only, error);
}

/* The largest column starts first, or the batch would wait for it at the end. */
static lam_status read_columns(lam_decode_job *job, bool counts_only, lam_error *error) {
  lam_arena arena = {.pool = job->context->host};
  reading work = {job, counts_only, NULL};
  LAM_TRY(LAM_NEW(&arena, work.order, job->column_count, error));
  for (int64_t i = 0; i < job->column_count; i++) {
    work.order[i].column = i;
    for (int64_t j = 0; j < job->columns[i].piece_count; j++)
      work.order[i].bytes += job->columns[i].pieces[j].range.size;
  }
  qsort(work.order, (size_t)job->column_count, sizeof *work.order, larger_first);
  lam_status status = lam_workers_loop(job->context->workers, job->column_count, job->threads,
                                       read_next, &work, error);
  lam_arena_clear(&arena);
  return status;
}

lam_status lam_cpu_decode(lam_decode_job *job, lam_error *error) {
  return read_columns(job, false, error);
}

lam_status lam_cpu_count_rows(lam_decode_job *job, lam_error *error) {
  return read_columns(job, true, error);
}
