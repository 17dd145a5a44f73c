/* The shape of the output: how many slots and bytes each tile adds to each array on its column's
 * path, and then their validity and list offsets. */
#include "decode/tile.h"

LAM_DEVICE void size_step(const lam_decode_tables &tables, int64_t index, int32_t step,
                          tile_walk walk) {
  lam_levels field = tables.steps[step].levels;
  uint32_t slots = walk.left, valid = walk.left;
  if (!is_plain_tile(tables, index, walk) || field.repetition < walk.most.repetition) {
    slots = valid = 0;
    while (walk.left > 0) {
      entry next = next_entries(&walk);
      slots += starts_slot(next, field);
      valid += starts_slot(next, field) && next.definition >= field.valid;
    }
    slots = warp_sum(slots);
    valid = warp_sum(valid);
  }
  if (lane_index() != 0)
    return;
  counter_of(tables, step, index) = slots;
  if (valid < slots)
    atomicAdd(&tables.totals[step].nulls, (unsigned long long)(slots - valid));
}

LAM_DEVICE int64_t size_texts(const lam_decode_tables &tables, int64_t index, tile_walk walk) {
  const lam_tile &tile = tables.tiles[index];
  value_source source = open_values(tables, tile, walk.first_value);
  const lam_value_index &texts = source.index;
  bool is_plain = is_plain_tile(tables, index, walk);
  if (is_plain && !source.has_runs && !texts.prefixes)
    return texts.offsets[source.next + walk.left] - texts.offsets[source.next] -
           walk.left * texts.gap;
  int64_t bytes = 0;
  while (walk.left > 0) {
    entry next = is_plain ? next_plain_entries(&walk) : next_entries(&walk);
    uint32_t number = next_values(&source, next.values);
    if (next.is_wanted && next.is_value && number >= texts.count)
      report(tables, tile.page, LAM_FAULT_INDEX);
    else if (next.is_wanted && next.is_value)
      bytes += prefix_at(texts, number) + suffix_at(texts, number).size;
  }
  return warp_sum(bytes);
}

LAM_KERNEL(TILE_THREADS) size_tiles(lam_decode_tables tables) {
  if (has_failed(tables))
    return;
  for (int64_t index = warp_in_grid(); index < tables.tile_count; index += warps_in_grid()) {
    const lam_device_column &column = tables.columns[tables.tiles[index].column];
    tile_walk walk = start_walk(tables, index);
    int32_t end = column.first_step + column.depth;
    for (int32_t step = column.first_step; step < end; step++)
      size_step(tables, index, step, walk);
    if (!lam_is_string_layout(column.type.layout))
      continue;
    int64_t bytes = size_texts(tables, index, walk);
    if (lane_index() == 0)
      counter_of(tables, end, index) = bytes;
  }
}

LAM_KERNEL(TILE_THREADS) total_steps(lam_decode_tables tables) {
  for (int64_t step = thread_in_grid(); step < tables.step_count; step += threads_in_grid()) {
    const int64_t *counters = tables.counters + tables.steps[step].first_counter;
    tables.totals[step].length = counters[tables.steps[step].tile_count] - counters[0];
  }
}

/* Tiles write where each list or string starts. This adds where the last one ends. */
LAM_KERNEL(TILE_THREADS) close_offsets(lam_decode_tables tables) {
  for (int64_t index = thread_in_grid(); index < tables.step_count; index += threads_in_grid()) {
    const lam_device_step &step = tables.steps[index];
    if (step.values && (lam_is_string_layout(step.layout) || lam_is_list_layout(step.layout)))
      store_offset(step.values, lam_has_large_offsets(step.layout), tables.totals[index].length,
                   tables.totals[index + 1].length);
  }
}

LAM_DEVICE void fill_step(const lam_decode_tables &tables, int64_t index, int32_t number) {
  const lam_device_step step = tables.steps[number];
  bool is_list = step.values && lam_is_list_layout(step.layout);
  if (!is_list && !step.validity)
    return;
  lam_levels element = is_list ? tables.steps[number + 1].levels : lam_levels{};
  int64_t slot = first_slot(tables, number, index);
  int64_t elements = is_list ? first_slot(tables, number + 1, index) : 0;
  for (tile_walk walk = start_walk(tables, index); walk.left > 0;) {
    entry next = next_entries(&walk);
    bool starts = starts_slot(next, step.levels);
    uint32_t slots = warp_ballot(starts);
    if (step.validity)
      warp_set_bits(step.validity, slot, slots, starts && next.definition >= step.levels.valid);
    if (is_list) {
      uint32_t added = warp_ballot(starts_slot(next, element));
      if (starts)
        store_offset(step.values, lam_has_large_offsets(step.layout), slot + lanes_before(slots),
                     elements + lanes_before(added));
      elements += __popc(added);
    }
    slot += __popc(slots);
  }
}

LAM_KERNEL(TILE_THREADS) fill_structure(lam_decode_tables tables) {
  for (int64_t index = warp_in_grid(); index < tables.tile_count; index += warps_in_grid()) {
    const lam_device_column &column = tables.columns[tables.tiles[index].column];
    for (int32_t d = 0; d < column.depth; d++)
      fill_step(tables, index, column.first_step + d);
  }
}

void lam_launch_size_tiles(lam_stream *stream, const lam_decode_tables *tables) {
  lam_launch(stream, size_tiles, grid_of_warps(tables->tile_count, TILE_THREADS), *tables);
}

void lam_launch_total_steps(lam_stream *stream, const lam_decode_tables *tables) {
  lam_launch(stream, total_steps, grid_of_threads(tables->step_count, TILE_THREADS), *tables);
}

void lam_launch_fill_structure(lam_stream *stream, const lam_decode_tables *tables, bool has_any) {
  lam_launch(stream, close_offsets, grid_of_threads(tables->step_count, TILE_THREADS), *tables);
  if (has_any)
    lam_launch(stream, fill_structure, grid_of_warps(tables->tile_count, TILE_THREADS), *tables);
}
