/* From a job's listed pages to the kernels' tables, with room for what each page needs. */
#include "decode/tables.h"

enum { MOST_TILE_ENTRIES = 1024, LEAST_TILE_ENTRIES = 8, VECTOR = 16, DELTA_TEXT_ARRAYS = 3 };
#define TILE_BYTES (64 * LAM_KIB)

typedef struct sizes {
  int64_t pages, tiles, steps, room, entries;
} sizes;

static int64_t scratch_bytes(const lam_value_type *type, const lam_page *page) {
  int64_t numbers = ((int64_t)page->entries + 1) * (int64_t)sizeof(uint32_t);
  switch (page->encoding) {
  case LAM_PLAIN:
    return lam_is_byte_array(type) ? lam_min(numbers, (int64_t)page->size + LAM_LENGTH_BYTES) : 0;
  case LAM_DELTA_BINARY_PACKED:
    return (int64_t)page->entries * type->physical_width;
  case LAM_DELTA_LENGTH_BYTE_ARRAY:
    return numbers;
  case LAM_DELTA_BYTE_ARRAY:
    return DELTA_TEXT_ARRAYS * numbers;
  case LAM_BYTE_STREAM_SPLIT:
    return page->size;
  default:
    return 0;
  }
}

/* Tiles of large values are shorter, so that a page of them still keeps many warps busy. */
static int32_t tile_entries(const lam_page *page, const lam_page *first) {
  const lam_page *values = page->encoding == LAM_RLE_DICTIONARY ? first : page;
  int64_t fitting = TILE_BYTES * values->entries / lam_max(values->size, 1);
  return (int32_t)(values->entries
                       ? lam_max(lam_min(fitting, MOST_TILE_ENTRIES), LEAST_TILE_ENTRIES)
                       : MOST_TILE_ENTRIES);
}

static uint8_t *take_room(uint8_t *room, sizes *used, int64_t size) {
  uint8_t *start = room ? room + used->room : NULL;
  used->room += size ? lam_round_up(size, VECTOR) : 0;
  return start;
}

/* Only counts while the tables are not there. */
static void describe_piece(lam_decoding *work, int32_t column, int32_t index, uint8_t *room,
                           sizes *used) {
  const lam_placed_piece *placed = &work->placed[index];
  const lam_piece *piece = placed->piece;
  const lam_page *pages = lam_piece_pages(piece);
  int64_t count = lam_piece_page_count(piece);
  lam_device_piece described = {piece->skip_rows,     piece->rows, piece->page_rows, column, -1,
                                (int32_t)used->tiles, 0,           piece->starts_row};
  for (int64_t i = 0; i < count; i++, used->pages++) {
    const lam_page *page = &pages[i];
    lam_device_page next = {.header = *page,
                            .stored =
                                lam_page_bytes(piece, page, placed->dictionary, placed->range),
                            .piece = index,
                            .first_tile = (int32_t)used->tiles,
                            .tile_entries = tile_entries(page, pages),
                            .first_entry = -1};
    int32_t levels = lam_page_level_bytes(page);
    next.body =
        page->is_compressed ? take_room(room, used, page->size - levels) : next.stored + levels;
    const lam_decode_column *wanted = &work->job->columns[column];
    bool is_numbered = wanted->numbers_entries && page->type == LAM_DICTIONARY_PAGE;
    next.scratch = take_room(room, used,
                             is_numbered ? page->entries * (int64_t)sizeof(uint32_t)
                                         : scratch_bytes(&wanted->type, page));
    if (is_numbered) {
      next.first_entry = (int32_t)used->entries;
      used->entries += page->entries;
    }
    if (page->type == LAM_DICTIONARY_PAGE)
      described.dictionary = (int32_t)used->pages;
    else
      used->tiles += lam_divide_up(page->entries, next.tile_entries);
    if (room)
      work->pages[used->pages] = next;
  }
  described.end_tile = (int32_t)used->tiles;
  if (room)
    work->pieces[index] = described;
}

static sizes describe_columns(lam_decoding *work, uint8_t *room) {
  sizes used = {0};
  for (int32_t i = 0, piece = 0; i < work->job->column_count; i++) {
    const lam_decode_column *column = &work->job->columns[i];
    int32_t first_tile = (int32_t)used.tiles, first_step = (int32_t)used.steps;
    used.entries = 0;
    for (int64_t j = 0; j < column->piece_count; j++)
      describe_piece(work, i, piece++, room, &used);
    used.steps += column->depth + lam_is_string_layout(column->type.layout);
    if (!room)
      continue;
    work->columns[i] =
        (lam_device_column){column->type, column->steps[column->depth - 1].field->levels,
                            column->depth, first_step, first_tile};
    for (int32_t d = 0; d < used.steps - first_step; d++) {
      lam_device_step *step = &work->steps[first_step + d];
      *step = (lam_device_step){.first_counter = work->counter_count,
                                .tile_count = (int32_t)used.tiles - first_tile};
      step->levels = d < column->depth ? column->steps[d].field->levels : step->levels;
      step->layout = d < column->depth ? column->steps[d].layout : LAM_LAYOUT_NULL;
      work->counter_count += step->tile_count;
    }
  }
  return used;
}

static lam_status list_text_pages(lam_decoding *work) {
  lam_decode_tables *tables = &work->tables;
  int32_t *pages = NULL;
  LAM_TRY(LAM_TAKE(&work->session.host, pages, tables->page_count, work->session.error));
  for (int32_t i = 0; i < tables->page_count; i++) {
    const lam_device_page *page = &work->pages[i];
    if (lam_has_many_texts(&work->columns[work->pieces[page->piece].column].type, &page->header))
      pages[tables->text_page_count++] = i;
  }
  return LAM_PUT(&work->session, tables->text_pages, pages, tables->text_page_count);
}

static lam_status put_tables(lam_decoding *work) {
  lam_session *session = &work->session;
  lam_decode_tables *tables = &work->tables;
  LAM_TRY(lam_session_fill(session, UINT8_MAX, 1, sizeof *tables->status, &tables->status));
  LAM_TRY(LAM_PUT(session, tables->columns, work->columns, work->job->column_count));
  LAM_TRY(LAM_PUT(session, tables->steps, work->steps, tables->step_count));
  LAM_TRY(LAM_PUT(session, tables->pieces, work->pieces, work->piece_count));
  LAM_TRY(LAM_PUT(session, tables->pages, work->pages, tables->page_count));
  LAM_TRY(LAM_TAKE(&session->device, tables->indexes, tables->page_count, session->error));
  LAM_TRY(LAM_TAKE(&session->device, tables->tiles, tables->tile_count, session->error));
  int64_t marks = (int64_t)tables->tile_count + 1;
  int64_t totals = tables->step_count * (int64_t)(sizeof(lam_step_total) / sizeof(int64_t));
  LAM_TRY(LAM_ZEROS(session, tables->rows_before, 2 * marks + work->counter_count + 1 + totals));
  tables->values_before = tables->rows_before + marks;
  tables->counters = tables->values_before + marks;
  tables->totals = (void *)(tables->counters + work->counter_count + 1);
  return LAM_OK;
}

lam_status lam_describe_job(lam_decoding *work) {
  lam_session *session = &work->session;
  lam_error *error = session->error;
  sizes used = describe_columns(work, NULL);
  uint8_t *room = NULL;
  if (used.pages > INT32_MAX || used.tiles > INT32_MAX)
    return LAM_FAIL(error, LAM_ERROR_MEMORY, "a batch has too many pages");
  work->tables.page_count = (int32_t)used.pages;
  work->tables.tile_count = (int32_t)used.tiles;
  work->tables.step_count = (int32_t)used.steps;
  LAM_TRY(LAM_TAKE(&session->device, room, used.room, error));
  LAM_TRY(LAM_TAKE(&session->host, work->columns, work->job->column_count, error));
  LAM_TRY(LAM_TAKE(&session->host, work->steps, used.steps, error));
  LAM_TRY(LAM_TAKE(&session->host, work->pieces, work->piece_count, error));
  LAM_TRY(LAM_TAKE(&session->host, work->pages, used.pages, error));
  describe_columns(work, room);
  LAM_TRY(list_text_pages(work));
  return put_tables(work);
}
