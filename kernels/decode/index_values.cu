/* Making each page's values reachable by number, and checking that it holds as many as its levels
 * say. A warp takes a page. */
#include "decode/plain_texts.h"
#include "rules/delta.h"

/* Writes all the numbers at the start of `*bytes`, which then start after them. */
template <typename T>
LAM_DEVICE bool unpack_deltas(lam_span *bytes, uint32_t least, uint32_t most, T *numbers) {
  lam_deltas deltas;
  if (!lam_deltas_open(&deltas, bytes->data, bytes->size, most) || deltas.count < least)
    return false;
  T last = (T)deltas.first;
  if (deltas.count > 0 && lane_index() == 0)
    *numbers = last;
  numbers++;
  for (lam_miniblock miniblock; deltas.left > 0; numbers += miniblock.count) {
    if (!lam_deltas_next(&deltas, &miniblock))
      return false;
    for (uint32_t first = 0; first < miniblock.count; first += WARP_SIZE) {
      uint32_t i = first + (uint32_t)lane_index();
      T delta = i < miniblock.count
                    ? (T)(deltas.least + lam_unpack64(miniblock.packed, i, miniblock.width))
                    : 0;
      T number = last + warp_prefix_sum(delta);
      if (i < miniblock.count)
        numbers[i] = number;
      last = warp_shuffle(number, WARP_SIZE - 1);
    }
  }
  *bytes = lam_span{deltas.next, deltas.end - deltas.next};
  warp_sync();
  return true;
}

LAM_DEVICE bool sizes_to_ends(uint32_t *sizes, uint32_t count, int64_t available) {
  int64_t total = 0;
  for (uint32_t first = 0; first < count && total <= available; first += WARP_SIZE) {
    uint32_t i = first + (uint32_t)lane_index();
    int64_t end = total + warp_prefix_sum(i < count ? (int64_t)sizes[i] : 0);
    if (i < count)
      sizes[i] = (uint32_t)end;
    total = warp_shuffle(end, WARP_SIZE - 1);
  }
  warp_sync();
  return total <= available;
}

/* Links of earlier steps are known, and shorten the search. */
LAM_DEVICE bool link_prefixes(const lam_value_index &index, uint32_t *links) {
  for (uint32_t first = 0; first < index.count; first += WARP_SIZE) {
    uint32_t i = first + (uint32_t)lane_index();
    uint32_t prefix = i < index.count ? index.prefixes[i] : 0;
    if (warp_ballot(prefix > 0 &&
                    (i == 0 || prefix > index.prefixes[i - 1] + suffix_at(index, i - 1).size)))
      return false;
    uint32_t link = i - 1;
    while (prefix > 0 && index.prefixes[link] >= prefix)
      link = link < first ? links[link] : link - 1;
    if (i < index.count)
      links[i] = link;
    warp_sync();
  }
  return true;
}

LAM_DEVICE bool index_delta_texts(const lam_device_page &page, lam_span bytes,
                                  lam_value_index *index) {
  uint32_t entries = (uint32_t)page.header.entries;
  uint32_t *offsets = (uint32_t *)page.scratch, *prefixes = offsets + entries + 1;
  bool has_prefixes = page.header.encoding == LAM_DELTA_BYTE_ARRAY;
  if ((has_prefixes && !unpack_deltas(&bytes, index->count, entries, prefixes)) ||
      !unpack_deltas(&bytes, index->count, entries, offsets + 1) ||
      !sizes_to_ends(offsets + 1, index->count, bytes.size))
    return false;
  index->data = bytes.data;
  if (!has_prefixes)
    return true;
  index->prefixes = prefixes;
  index->links = prefixes + entries + 1;
  return link_prefixes(*index, prefixes + entries + 1);
}

LAM_DEVICE bool join_streams(lam_span bytes, uint32_t count, int32_t width, uint8_t *output) {
  if (width == 0 || bytes.size % width != 0 || bytes.size / width < count)
    return false;
  int64_t stream = bytes.size / width;
  for (int64_t i = lane_index(); i < count; i += WARP_SIZE) {
    for (int32_t first = 0; first < width; first += LAM_WORD) {
      int size = (int)lam_min(width - first, LAM_WORD);
      uint64_t word = 0;
      for (int byte = 0; byte < size; byte++)
        word |= (uint64_t)bytes.data[(first + byte) * stream + i] << (byte * LAM_BYTE_BITS);
      lam_store(output + i * width + first, word, size);
    }
  }
  return true;
}

LAM_DEVICE bool mark_runs(const lam_decode_tables &tables, const lam_device_page &page,
                          int64_t end_tile, lam_span bytes) {
  lam_runs runs = lam_value_runs(page.header.encoding, bytes);
  for (int64_t index = page.first_tile; index < end_tile; index++) {
    if (lane_index() == 0)
      tables.tiles[index].values = runs;
    if (!lam_runs_skip(&runs, tile_values(tables, index)))
      return false;
  }
  return true;
}

LAM_DEVICE bool index_page(const lam_decode_tables &tables, const lam_device_page &page,
                           const lam_value_type &type, lam_value_index *index) {
  lam_span bytes = {index->data, index->size};
  uint32_t entries = (uint32_t)page.header.entries, count = entries;
  int64_t end_tile = page.first_tile + lam_divide_up(entries, page.tile_entries);
  if (page.header.type != LAM_DICTIONARY_PAGE)
    count = (uint32_t)(tables.values_before[end_tile] - tables.values_before[page.first_tile]);
  int encoding = page.header.encoding;
  index->count = count;
  if (page.first_entry >= 0) {
    index->data = page.scratch;
    for (uint32_t i = (uint32_t)lane_index(); i < count; i += WARP_SIZE)
      ((uint32_t *)page.scratch)[i] = (uint32_t)page.first_entry + i;
    return true;
  }
  if (encoding == LAM_RLE || encoding == LAM_RLE_DICTIONARY)
    return mark_runs(tables, page, end_tile, bytes);
  if (encoding == LAM_PLAIN && lam_plain_bytes(&type, count, 0) > bytes.size)
    return false;
  if (encoding == LAM_PLAIN && !lam_is_byte_array(&type))
    return true;
  if (encoding == LAM_BYTE_STREAM_SPLIT || encoding == LAM_DELTA_BINARY_PACKED) {
    index->data = page.scratch;
    if (encoding == LAM_BYTE_STREAM_SPLIT)
      return join_streams(bytes, count, type.physical_width, page.scratch);
    return type.physical == LAM_INT32
               ? unpack_deltas(&bytes, count, entries, (uint32_t *)page.scratch)
               : unpack_deltas(&bytes, count, entries, (uint64_t *)page.scratch);
  }
  index->offsets = (uint32_t *)page.scratch;
  if (lane_index() == 0)
    *(uint32_t *)page.scratch = 0;
  if (encoding != LAM_PLAIN)
    return index_delta_texts(page, bytes, index);
  index->gap = LAM_LENGTH_BYTES;
  if (lam_has_many_texts(&type, &page.header) || lane_index() > 0)
    return true;
  return follow_texts(bytes, 0, bytes.size, (uint32_t *)page.scratch + 1, count).count >= count;
}

LAM_KERNEL(TILE_THREADS) index_values(lam_decode_tables tables) {
  if (has_failed(tables))
    return;
  for (int64_t number = warp_in_grid(); number < tables.page_count; number += warps_in_grid()) {
    const lam_device_page page = tables.pages[number];
    const lam_device_piece &piece = tables.pieces[page.piece];
    const lam_value_type type = tables.columns[piece.column].type;
    lam_value_index index = tables.indexes[number];
    warp_sync();
    if (tables.rows_before[piece.end_tile] - tables.rows_before[piece.first_tile] !=
        piece.page_rows)
      report(tables, (int32_t)number, LAM_FAULT_ROWS);
    else if (type.layout != LAM_LAYOUT_NULL && !index_page(tables, page, type, &index))
      report(tables, (int32_t)number, LAM_FAULT_VALUES);
    if (lane_index() == 0)
      tables.indexes[number] = index;
  }
}

void lam_launch_index_values(lam_stream *stream, const lam_decode_tables *tables) {
  lam_launch(stream, index_values, grid_of_warps(tables->page_count, TILE_THREADS), *tables);
}
