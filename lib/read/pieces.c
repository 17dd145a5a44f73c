/* Which pages of a column chunk hold some of its rows: by the offset index, or else by its headers.
 */
#include "core/search.h"
#include "read/reader.h"

#define HEADER_WINDOW 512
#define SMALL_PAGES_WINDOW (32 * LAM_KIB)
#define COUNTING_TASK_BYTES (8 * LAM_MIB)
enum {
  COUNTING_SHARE = 4,  /* of the budget */
  LARGE_PAGE_SHARE = 8 /* of a batch */
};

static lam_piece whole_chunk(const lam_reader *reader, int64_t leaf) {
  const lam_group_plan *group = &reader->group;
  const lam_chunk_plan *plan = &group->chunks[leaf];
  const lam_column_metadata *meta = &plan->chunk.meta_data;
  return (lam_piece){.source = &group->input->file->source,
                     .leaf = group->input->leaves[leaf],
                     .row_group = group->index,
                     .codec = meta->codec,
                     .verifies_checksums = !reader->options.skip_checksums,
                     .range = plan->range,
                     .starts_row = true,
                     .entries = meta->num_values,
                     .page_rows = group->rows,
                     .rows = group->rows,
                     .text_bytes =
                         lam_max(meta->size_statistics.unencoded_byte_array_data_bytes, 0),
                     .pages = {.pool = reader->context->host}};
}

/* Lists pages from their headers alone, reading little more than those. */
static lam_status scan_range(lam_reader *reader, lam_piece *piece, lam_range range,
                             lam_error *error) {
  uint8_t window[SMALL_PAGES_WINDOW];
  int64_t end = range.offset + range.size, size = HEADER_WINDOW;
  for (int64_t at = range.offset; at < end && piece->listed_entries < piece->entries;) {
    lam_range next = {at, lam_min(size, end - at)};
    LAM_TRY(lam_context_check(reader->context, error));
    LAM_TRY(lam_piece_error(piece, -1, lam_source_read(piece->source, next, window, error), error));
    __atomic_fetch_add(&reader->stats.bytes_fetched, next.size, __ATOMIC_RELAXED);
    LAM_TRY(lam_piece_list(piece, (lam_span){window, next.size}, at, error));
    size = piece->listed_until - at < next.size + 4 * LAM_KIB && at > range.offset
               ? SMALL_PAGES_WINDOW
               : HEADER_WINDOW;
    at = piece->listed_until;
  }
  return LAM_OK;
}

static lam_range from_to(lam_range first, lam_range last) {
  return (lam_range){first.offset, last.offset + last.size - first.offset};
}

typedef struct counting {
  lam_reader *reader;
  int64_t leaf;
  lam_page *pages;
  int64_t count;
  int64_t pages_per_task;
} counting;

static lam_status count_rows(void *state, int64_t task, lam_error *error) {
  const counting *work = state;
  lam_reader *reader = work->reader;
  int64_t first = task * work->pages_per_task,
          count = lam_min(work->count - first, work->pages_per_task);
  lam_page *pages = work->pages + first;
  lam_piece piece = whole_chunk(reader, work->leaf);
  piece.dictionary = reader->group.chunks[work->leaf].dictionary;
  piece.range = from_to(lam_page_range(pages), lam_page_range(&pages[count - 1]));
  piece.entries = INT64_MAX;
  piece.first_page = first;
  piece.starts_row = first == 0;
  piece.page_rows = -1;
  lam_step step = {.field = piece.leaf, .layout = LAM_LAYOUT_NULL};
  lam_decode_column column = {
      .type = piece.leaf->type, .steps = &step, .depth = 1, .pieces = &piece, .piece_count = 1};
  lam_decode_job job = {.context = reader->context, .columns = &column, .column_count = 1};
  lam_status status = reader->context->backend->count_rows(&job, error);
  int64_t skipped = lam_piece_page_count(&piece) - count;
  if (status == LAM_OK && skipped != (piece.dictionary.size > 0))
    status = lam_piece_fault(&piece, -1, LAM_FAULT_ROWS, error);
  for (int64_t i = 0; i < count && status == LAM_OK; i++)
    pages[i].rows = lam_piece_pages(&piece)[skipped + i].rows;
  lam_bytes_clear(&piece.pages);
  return status;
}

/* Has the back end count the rows in the pages of a list, as many at once as the budget allows. */
static lam_status count_pages(counting work, lam_error *error) {
  const lam_context *context = work.reader->context;
  bool on_device = context->backend->on_device;
  int64_t largest = 0, room = work.reader->budget / COUNTING_SHARE;
  for (int64_t i = 0; i < work.count; i++)
    largest = lam_max(largest, (int64_t)work.pages[i].size + work.pages[i].stored_size);
  largest += (int64_t)sizeof(lam_page);
  work.pages_per_task =
      lam_max((on_device ? room : lam_min(room, COUNTING_TASK_BYTES)) / largest, 1);
  int64_t width = on_device ? 1 : lam_min(room / (work.pages_per_task * largest), context->threads);
  return lam_workers_loop(context->workers, lam_divide_up(work.count, work.pages_per_task), width,
                          count_rows, &work, error);
}

static lam_status place_scanned(lam_reader *reader, int64_t leaf, const lam_piece *scanned,
                                lam_error *error) {
  lam_chunk_plan *plan = &reader->group.chunks[leaf];
  lam_page *pages = lam_piece_pages(scanned);
  int64_t count = lam_piece_page_count(scanned), rows = 0;
  if (count > 0 && pages->type == LAM_DICTIONARY_PAGE) {
    plan->dictionary = lam_page_range(pages++);
    count--;
  }
  if (count > 0 && pages->rows < 0)
    LAM_TRY(count_pages((counting){reader, leaf, pages, count, 0}, error));
  lam_page_place *places = NULL;
  LAM_TRY(LAM_NEW(&reader->group.arena, places, count + 1, error));
  for (int64_t i = 0; i < count; rows += pages[i++].rows)
    places[i] = (lam_page_place){lam_page_range(&pages[i]), rows};
  places[count].first_row = rows;
  if (rows != reader->group.rows)
    return lam_piece_fault(scanned, -1, LAM_FAULT_ROWS, error);
  plan->pages = places;
  plan->page_count = count;
  plan->pages_start_rows = scanned->leaf->levels.repetition == 0;
  return LAM_OK;
}

static lam_status scan_chunk(lam_reader *reader, int64_t leaf, lam_error *error) {
  lam_piece piece = whole_chunk(reader, leaf);
  lam_status status = scan_range(reader, &piece, piece.range, error);
  if (status == LAM_OK)
    status = lam_piece_finish_list(&piece, error);
  if (status == LAM_OK)
    status = place_scanned(reader, leaf, &piece, error);
  lam_bytes_clear(&piece.pages);
  return status;
}

static bool index_is_sound(const lam_offset_index *index, lam_range chunk, int64_t rows) {
  int64_t offset = chunk.offset, row = -1;
  for (int64_t i = 0; i < index->page_locations.count; i++) {
    const lam_page_location *page = &index->page_locations.items[i];
    if (page->offset < offset || page->compressed_page_size <= 0 ||
        page->compressed_page_size > chunk.offset + chunk.size - page->offset ||
        page->first_row_index <= row || (i == 0 && page->first_row_index != 0))
      return false;
    offset = page->offset + page->compressed_page_size;
    row = page->first_row_index;
  }
  return row >= 0 && row < rows;
}

lam_status lam_load_offset_index(lam_reader *reader, lam_chunk_plan *plan, lam_arena *arena,
                                 lam_error *error) {
  const lam_group_plan *group = &reader->group;
  lam_range range = {plan->chunk.offset_index_offset, plan->chunk.offset_index_length};
  if (plan->pages || range.size <= 0 || !lam_source_has(&group->input->file->source, range))
    return LAM_OK;
  lam_span bytes;
  lam_offset_index index;
  int64_t used = 0;
  LAM_TRY(lam_input_fetch(reader, group->input, range, arena, &bytes, error));
  if (lam_thrift_read(&lam_offset_index_type, bytes, arena, &index, &used, NULL) != LAM_OK ||
      !index_is_sound(&index, plan->range, group->rows))
    return LAM_OK;
  const lam_page_location *pages = index.page_locations.items;
  plan->page_count = index.page_locations.count;
  LAM_TRY(LAM_NEW(arena, plan->pages, plan->page_count + 1, error));
  for (int64_t i = 0; i < plan->page_count; i++)
    plan->pages[i] = (lam_page_place){{pages[i].offset, pages[i].compressed_page_size},
                                      pages[i].first_row_index};
  plan->pages[plan->page_count].first_row = group->rows;
  plan->pages_start_rows = true;
  plan->dictionary = (lam_range){plan->range.offset, pages->offset - plan->range.offset};
  return LAM_OK;
}

/* The page in which a row starts. */
static int64_t page_of_row(const lam_chunk_plan *plan, int64_t row) {
  return LAM_FIND_START(plan->pages, plan->page_count, first_row, row);
}

/* Many chunks fall back from their dictionary part way. Headers cost less than the dictionary. */
static lam_status drop_unused_dictionary(lam_reader *reader, lam_piece *piece, int64_t pages,
                                         lam_error *error) {
  if (piece->dictionary.size <= pages * HEADER_WINDOW + SMALL_PAGES_WINDOW ||
      piece->leaf->type.index_width)
    return LAM_OK;
  lam_piece scanned = *piece;
  lam_status status = scan_range(reader, &scanned, piece->dictionary, error);
  if (status == LAM_OK)
    status = scan_range(reader, &scanned, piece->range, error);
  bool is_used = false;
  for (int64_t i = 0; i < lam_piece_page_count(&scanned); i++)
    is_used |= lam_piece_pages(&scanned)[i].encoding == LAM_RLE_DICTIONARY;
  if (!is_used)
    piece->dictionary = (lam_range){0, 0};
  lam_bytes_clear(&scanned.pages);
  return status;
}

static lam_status place_pages(lam_reader *reader, int64_t leaf, lam_error *error) {
  lam_chunk_plan *plan = &reader->group.chunks[leaf];
  LAM_TRY(lam_load_offset_index(reader, plan, &reader->group.arena, error));
  return plan->pages ? LAM_OK : scan_chunk(reader, leaf, error);
}

lam_status lam_end_with_page(lam_reader *reader, lam_row_range *rows, int64_t most_rows,
                             lam_error *error) {
  const lam_group_plan *group = &reader->group;
  const lam_chunk_plan *coarsest = NULL;
  double largest =
      (double)group->bytes / (double)group->rows * (double)rows->count / LARGE_PAGE_SHARE;
  for (int64_t leaf = 0; leaf < group->input->leaf_count; leaf++) {
    LAM_TRY(place_pages(reader, leaf, error));
    const lam_chunk_plan *plan = &group->chunks[leaf];
    double page_bytes =
        (double)plan->chunk.meta_data.total_uncompressed_size / (double)plan->page_count;
    if (page_bytes > largest) {
      largest = page_bytes;
      coarsest = plan;
    }
  }
  if (!coarsest)
    return LAM_OK;
  const lam_page_place *last =
      &coarsest->pages[page_of_row(coarsest, rows->first + rows->count - 1)];
  if (last[1].first_row - rows->first <= most_rows)
    rows->count = last[1].first_row - rows->first;
  else if (last->first_row > rows->first)
    rows->count = last->first_row - rows->first;
  return LAM_OK;
}

static lam_status narrow_piece(lam_reader *reader, int64_t leaf, lam_row_range rows,
                               lam_piece *piece, lam_error *error) {
  const lam_chunk_plan *plan = &reader->group.chunks[leaf];
  LAM_TRY(place_pages(reader, leaf, error));
  int64_t first = page_of_row(plan, rows.first);
  /* The last row may run on into the page in which the next one starts. */
  int64_t last = page_of_row(plan, rows.first + rows.count - plan->pages_start_rows);
  piece->dictionary = plan->dictionary;
  piece->range = from_to(plan->pages[first].range, plan->pages[last].range);
  piece->entries = INT64_MAX;
  piece->first_page = first;
  piece->starts_row = first == 0 || plan->pages_start_rows;
  piece->page_rows = plan->pages[last + 1].first_row - plan->pages[first].first_row;
  piece->skip_rows = rows.first - plan->pages[first].first_row;
  piece->rows = rows.count;
  piece->text_bytes = 0;
  return drop_unused_dictionary(reader, piece, last - first + 1, error);
}

lam_status lam_plan_pieces(lam_reader *reader, lam_row_range rows, lam_piece *pieces,
                           lam_error *error) {
  for (int64_t leaf = 0; leaf < reader->group.input->leaf_count; leaf++) {
    pieces[leaf] = whole_chunk(reader, leaf);
    if (rows.count < reader->group.rows)
      LAM_TRY(narrow_piece(reader, leaf, rows, &pieces[leaf], error));
  }
  return LAM_OK;
}
