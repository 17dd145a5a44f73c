/* Byte arrays from their pages into Arrow's offsets and bytes, checked as text. */
#include "copy_texts.h"
#include "core/utf8.h"
#include "decode/tile.h"

#define TOP_BITS 0x80808080U

LAM_DEVICE bool is_ascii(const uint8_t *text, int64_t size) {
  int64_t lead = (int64_t)((uintptr_t)text % VECTOR_BYTES);
  int64_t head = lam_min((VECTOR_BYTES - lead) % VECTOR_BYTES, size);
  int64_t vectors = (size - head) / VECTOR_BYTES, tail = head + vectors * VECTOR_BYTES;
  uint32_t seen = 0;
  for (int64_t i = lane_index(); i < vectors; i += WARP_SIZE) {
    uint4 vector = ((const uint4 *)(text + head))[i];
    seen |= vector.x | vector.y | vector.z | vector.w;
  }
  if (lane_index() < head)
    seen |= text[lane_index()];
  if (tail + lane_index() < size)
    seen |= text[tail + lane_index()];
  return !warp_ballot(seen & TOP_BITS);
}

/* This lane's share. A vector needs no check if it and the word before it are ASCII. */
LAM_DEVICE bool is_utf8(const uint8_t *text, int64_t size) {
  bool is_valid = true;
  int64_t lead = (int64_t)((uintptr_t)text % VECTOR_BYTES);
  for (int64_t at = lane_index() * VECTOR_BYTES - lead; at <= size;
       at += WARP_SIZE * VECTOR_BYTES) {
    uint32_t seen = TOP_BITS;
    if (at >= VECTOR_BYTES && at + VECTOR_BYTES <= size) {
      uint4 vector = *(const uint4 *)(text + at);
      seen = vector.x | vector.y | vector.z | vector.w | ((const uint32_t *)(text + at))[-1];
    }
    if (seen & TOP_BITS)
      is_valid &=
          lam_utf8_range_is_valid(text, size, lam_max(at, 0), lam_min(at + VECTOR_BYTES, size + 1));
  }
  return is_valid;
}

/* Strings are each valid if they are valid joined and none starts inside a character. */
LAM_DEVICE bool strings_are_text(const lam_device_step &step, lam_row_range slots,
                                 lam_range bytes) {
  const uint8_t *text = in_device_memory(step.bytes + bytes.offset);
  warp_sync();
  if (is_ascii(text, bytes.size))
    return true;
  bool is_valid = is_utf8(text, bytes.size);
  for (int64_t slot = slots.first + lane_index(); slot < slots.first + slots.count;
       slot += WARP_SIZE) {
    int64_t start =
        lam_offset_at(step.values, lam_has_large_offsets(step.layout), slot) - bytes.offset;
    is_valid &= start == bytes.size || !lam_utf8_continues(text[start]);
  }
  return is_valid;
}

/* Extends `slots` and `bytes` by what the tile writes. A plain tile's loop needs fewer registers.
 */
template <bool IS_PLAIN>
LAM_DEVICE void fill_tile(const lam_decode_tables &tables, int64_t index,
                          const lam_device_step &step, lam_row_range *slots, lam_range *bytes,
                          text_stage *stage) {
  tile_walk walk = start_walk(tables, index);
  value_source source = open_values(tables, tables.tiles[index], walk.first_value);
  bool large = lam_has_large_offsets(step.layout);
  while (walk.left > 0) {
    entry next = IS_PLAIN ? next_plain_entries(&walk) : next_entries(&walk);
    bool starts = starts_slot(next, walk.most), has_value = starts && next.is_value;
    uint32_t started = warp_ballot(starts), number = next_values(&source, next.values);
    lam_span text = has_value ? suffix_at(source.index, number) : lam_span{NULL, 0};
    uint32_t size = (uint32_t)text.size + (has_value ? prefix_at(source.index, number) : 0);
    int64_t total, start = warp_starts(size, &total), end = bytes->offset + bytes->size;
    if (starts)
      store_offset(step.values, large, slots->first + slots->count + lanes_before(started),
                   end + start);
    uint8_t *output = in_device_memory(step.bytes + end);
    if (!source.index.prefixes)
      warp_copy_texts(output, start, total, text.data, size, 0, stage);
    else if (has_value)
      lane_join_prefixes(source.index, number, output + start);
    slots->count += __popc(started);
    bytes->size += total;
  }
}

LAM_KERNEL_FITTING(TILE_THREADS, FILL_RESIDENT_THREADS) fill_strings(lam_decode_tables tables) {
  __shared__ text_stage stages[TILE_THREADS / WARP_SIZE];
  for (int64_t index = warp_in_grid(); index < tables.tile_count; index += warps_in_grid()) {
    const lam_device_column &column = tables.columns[tables.tiles[index].column];
    if (!lam_is_string_layout(column.type.layout))
      continue;
    int32_t leaf = column.first_step + column.depth - 1;
    const lam_device_step step = tables.steps[leaf];
    lam_row_range slots = {first_slot(tables, leaf, index), 0};
    lam_range bytes = {first_slot(tables, leaf + 1, index), 0};
    if (is_plain_tile(tables, index, start_walk(tables, index)))
      fill_tile<true>(tables, index, step, &slots, &bytes, &stages[warp_in_block()]);
    else
      fill_tile<false>(tables, index, step, &slots, &bytes, &stages[warp_in_block()]);
    if (column.type.is_text && !strings_are_text(step, slots, bytes))
      report(tables, tables.tiles[index].page, LAM_FAULT_UTF8);
  }
}

void lam_launch_fill_strings(lam_stream *stream, const lam_decode_tables *tables) {
  lam_launch(stream, fill_strings, grid_of_warps(tables->tile_count, TILE_THREADS), *tables);
}
