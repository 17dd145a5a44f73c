/* Cutting pages into tiles, and counting what each tile's levels hold. */
#include "decode/tile.h"

/* With few pages, each walk has a warp to itself rather than diverge from 31 others. */
enum { FEW_PAGES = 1 << 13 };

/* Walks a page's definition levels, and describes its tiles; or walks its repetition levels. */
LAM_DEVICE lam_fault_kind cut_page(const lam_decode_tables &tables, int32_t number,
                                   bool repetitions) {
  const lam_device_page &page = tables.pages[number];
  int32_t column = tables.pieces[page.piece].column;
  lam_sections sections = {{}, {}, {page.body, page.header.size}};
  bool is_dictionary = page.header.type == LAM_DICTIONARY_PAGE;
  if (page.header.has_checksum && tables.checksums[number] != page.header.checksum)
    return LAM_FAULT_CHECKSUM;
  if (thread_sees_failure(tables))
    return LAM_FAULT_NONE;
  if (!is_dictionary && !lam_page_sections(&page.header, page.stored, page.body,
                                           tables.columns[column].most, &sections))
    return LAM_FAULT_LEVELS;
  if (!repetitions)
    tables.indexes[number] = lam_value_index{sections.values.data,           NULL, NULL, NULL,
                                             (uint32_t)sections.values.size, 0,    0};
  lam_runs runs = repetitions ? sections.repetitions : sections.definitions;
  lam_tile *tile = tables.tiles + page.first_tile;
  for (uint32_t left = is_dictionary ? 0 : (uint32_t)page.header.entries, entries; left > 0;
       left -= entries, tile++) {
    entries = min(left, (uint32_t)page.tile_entries);
    (repetitions ? tile->repetitions : tile->definitions) = runs;
    if (!repetitions) {
      tile->page = number;
      tile->piece = page.piece;
      tile->column = column;
      tile->page_first_tile = page.first_tile;
      tile->entries = entries;
      tile->encoding = page.header.encoding;
    }
    if (!lam_runs_skip(&runs, entries))
      return LAM_FAULT_LEVELS;
  }
  return LAM_FAULT_NONE;
}

LAM_KERNEL(TILE_THREADS) cut_pages(lam_decode_tables tables) {
  int spacing = tables.page_count <= FEW_PAGES ? WARP_SIZE : 1;
  if (lane_index() % spacing)
    return;
  for (int64_t walk = thread_in_grid() / spacing; walk < 2 * (int64_t)tables.page_count;
       walk += threads_in_grid() / spacing) {
    int32_t page = (int32_t)(walk % tables.page_count);
    report(tables, page, cut_page(tables, page, walk >= tables.page_count));
  }
}

/* How many of the next `count` levels are `wanted`. Each lane takes its share of a packed run. */
LAM_DEVICE uint32_t count_levels(lam_runs runs, uint32_t count, uint32_t wanted, uint32_t most,
                                 bool *is_damaged) {
  uint32_t own = 0, shared = 0;
  for (uint32_t step; count > 0 && lam_runs_refill(&runs); count -= step) {
    step = min(count, runs.left);
    if (runs.kind == LAM_RUN_REPEATED) {
      shared += runs.value == wanted ? step : 0;
      *is_damaged |= runs.value > most;
    } else {
      for (uint32_t i = (uint32_t)lane_index(); i < step; i += WARP_SIZE) {
        uint32_t level = lam_runs_peek(&runs, i);
        own += level == wanted;
        *is_damaged |= level > most;
      }
    }
    lam_runs_advance(&runs, step);
  }
  return shared + warp_sum(own);
}

LAM_KERNEL(TILE_THREADS) count_tiles(lam_decode_tables tables) {
  if (has_failed(tables))
    return;
  for (int64_t index = warp_in_grid(); index < tables.tile_count; index += warps_in_grid()) {
    const lam_tile &tile = tables.tiles[index];
    const lam_device_piece &piece = tables.pieces[tile.piece];
    lam_levels most = tables.columns[tile.column].most;
    lam_runs first = tile.repetitions;
    bool is_damaged = index == piece.first_tile && piece.starts_row && warp_take(&first, 1, 0) != 0;
    uint32_t rows = count_levels(tile.repetitions, tile.entries, 0, most.repetition, &is_damaged);
    uint32_t values =
        count_levels(tile.definitions, tile.entries, most.valid, most.valid, &is_damaged);
    if (lane_index() == 0) {
      tables.rows_before[index] = rows;
      tables.values_before[index] = values;
    }
    report(tables, tile.page, is_damaged ? LAM_FAULT_LEVELS : LAM_FAULT_NONE);
  }
}

void lam_launch_count_tiles(lam_stream *stream, const lam_decode_tables *tables) {
  int64_t spacing = tables->page_count <= FEW_PAGES ? WARP_SIZE : 1;
  lam_launch(stream, cut_pages, grid_of_threads(2 * spacing * tables->page_count, TILE_THREADS),
             *tables);
  lam_launch(stream, count_tiles, grid_of_warps(tables->tile_count, TILE_THREADS), *tables);
}
