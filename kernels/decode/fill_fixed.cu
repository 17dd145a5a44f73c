/* Values of fixed width, and booleans, from their pages into Arrow buffers. */
#include "decode/tile.h"

enum { WIDE = 16, LOADS_IN_FLIGHT = 4, LONGEST_JOINED_DECIMAL = 64 };

/* The common conversions. Each loads a value as a word, and stores it in one instruction. */
template <typename Word> struct copied {
  typedef Word output;
  LAM_DEVICE uint64_t load(const uint8_t *data, uint32_t number, int) {
    return lam_load(data + (size_t)number * sizeof(Word), sizeof(Word));
  }
  LAM_DEVICE output widen(uint64_t value) {
    return (Word)value;
  }
};

template <bool BIG_ENDIAN_INPUT> struct widened {
  typedef uint4 output;
  LAM_DEVICE uint64_t load(const uint8_t *data, uint32_t number, int size) {
    data += (size_t)number * (uint32_t)size;
    return (uint64_t)(BIG_ENDIAN_INPUT ? lam_load_big_endian(data, size)
                                       : lam_sign_extend(lam_load64(data), size));
  }
  LAM_DEVICE output widen(uint64_t value) {
    uint32_t sign = (uint32_t)((int64_t)value >> 63);
    return make_uint4((uint32_t)value, (uint32_t)(value >> 32), sign, sign);
  }
};

struct fixed_tile {
  tile_walk walk;
  value_source source;
  uint8_t *output; /* of the column */
  int64_t slot;
  bool is_plain;
};

/* A tile without nulls goes run by run, with several gathers in flight for each lane. */
template <typename Form> LAM_DEVICE lam_fault_kind fill_runs(fixed_tile &tile, int size) {
  typename Form::output *output =
      in_device_memory((typename Form::output *)tile.output + tile.slot);
  const uint8_t *data = in_device_memory(tile.source.index.data);
  lam_runs &runs = tile.source.runs;
  uint32_t count = tile.source.index.count, greatest = 0;
  for (uint32_t left = tile.walk.left, step; left > 0; left -= step, output += step) {
    step = left;
    if (tile.source.has_runs && lam_runs_refill(&runs))
      step = min(left, runs.left);
    for (uint32_t first = (uint32_t)lane_index(); first < step;
         first += LOADS_IN_FLIGHT * WARP_SIZE) {
      uint64_t values[LOADS_IN_FLIGHT];
      LAM_UNROLL
      for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
        uint32_t i = min(first + k * WARP_SIZE, step - 1);
        uint32_t number = tile.source.has_runs ? lam_runs_peek(&runs, i) : tile.source.next + i;
        greatest = max(greatest, number);
        values[k] = Form::load(data, number < count ? number : 0, size);
      }
      LAM_UNROLL
      for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
        if (first + k * WARP_SIZE < step)
          output[first + k * WARP_SIZE] = Form::widen(values[k]);
      }
    }
    lam_runs_advance(&runs, step);
  }
  return greatest < count || tile.walk.left == 0 ? LAM_FAULT_NONE : LAM_FAULT_INDEX;
}

/* Calls `store(slot, slots, number, has_value)` in every lane for each 32 entries; `slot` is -1 in
 * a lane without one. */
template <typename Store> LAM_DEVICE lam_fault_kind fill_entries(fixed_tile &tile, Store store) {
  lam_fault_kind fault = LAM_FAULT_NONE;
  while (tile.walk.left > 0) {
    entry next = tile.is_plain ? next_plain_entries(&tile.walk) : next_entries(&tile.walk);
    bool starts = starts_slot(next, tile.walk.most), has_value = starts && next.is_value;
    uint32_t slots = warp_ballot(starts), number = next_values(&tile.source, next.values);
    if (has_value && number >= tile.source.index.count) {
      fault = LAM_FAULT_INDEX;
      has_value = false;
    }
    lam_fault_kind found =
        store(starts ? tile.slot + lanes_before(slots) : -1, slots, number, has_value);
    fault = fault ? fault : found;
    tile.slot += __popc(slots);
  }
  return fault;
}

template <typename Form> LAM_DEVICE lam_fault_kind fill_common(fixed_tile &tile, int size) {
  if (tile.is_plain)
    return fill_runs<Form>(tile, size);
  typename Form::output *output = in_device_memory((typename Form::output *)tile.output);
  const uint8_t *data = in_device_memory(tile.source.index.data);
  return fill_entries(tile, [&](int64_t slot, uint32_t, uint32_t number, bool has_value) {
    if (slot >= 0)
      output[slot] = Form::widen(has_value ? Form::load(data, number, size) : 0);
    return LAM_FAULT_NONE;
  });
}

LAM_DEVICE lam_fault_kind fill_booleans(fixed_tile &tile, bool numbers_are_values) {
  if (numbers_are_values)
    tile.source.index.count = 2;
  return fill_entries(tile, [&](int64_t, uint32_t slots, uint32_t number, bool has_value) {
    warp_set_bits(tile.output, tile.slot, slots,
                  has_value &&
                      (numbers_are_values ? number : lam_bit(tile.source.index.data, number)));
    return LAM_FAULT_NONE;
  });
}

LAM_DEVICE lam_fault_kind convert_any(const lam_value_type &type, const lam_value_index &index,
                                      uint32_t number, uint8_t *output) {
  lam_span value = {index.data + (int64_t)number * type.physical_width, type.physical_width};
  uint64_t joined[LONGEST_JOINED_DECIMAL / LAM_WORD + 1];
  if (index.offsets)
    value = suffix_at(index, number);
  value.size += prefix_at(index, number);
  if (!lam_is_byte_array(&type) && value.size != type.physical_width)
    return LAM_FAULT_VALUES;
  if (index.prefixes) {
    bool is_final = type.conversion == LAM_CONVERT_NONE;
    if (!is_final && value.size > LONGEST_JOINED_DECIMAL)
      return LAM_FAULT_RANGE;
    lane_join_prefixes(index, number, is_final ? output : (uint8_t *)joined);
    if (is_final)
      return LAM_FAULT_NONE;
    value.data = (const uint8_t *)joined;
  }
  return lam_to_arrow(type.conversion, value.data, value.size, output, type.arrow_width);
}

LAM_DEVICE lam_fault_kind fill_any(fixed_tile &tile, const lam_value_type &type) {
  return fill_entries(tile, [&](int64_t slot, uint32_t, uint32_t number, bool has_value) {
    if (has_value)
      return convert_any(type, tile.source.index, number, tile.output + slot * type.arrow_width);
    for (int32_t at = 0; slot >= 0 && at < type.arrow_width; at += LAM_WORD)
      lam_store(tile.output + slot * type.arrow_width + at, 0,
                (int)lam_min(type.arrow_width - at, LAM_WORD));
    return LAM_FAULT_NONE;
  });
}

LAM_DEVICE lam_fault_kind fill_tile(fixed_tile &tile, const lam_value_type &type, int encoding) {
  int size = type.physical_width, width = type.arrow_width;
  if (type.layout == LAM_LAYOUT_BITS)
    return fill_booleans(tile, encoding == LAM_RLE);
  if (tile.source.index.offsets)
    return fill_any(tile, type);
  if (type.conversion == LAM_CONVERT_NONE && tile.is_plain && !tile.source.has_runs) {
    group_copy(in_device_memory(tile.output + tile.slot * width),
               in_device_memory(tile.source.index.data + (int64_t)tile.source.next * width),
               (int64_t)tile.walk.left * width, lane_index(), WARP_SIZE);
    return LAM_FAULT_NONE;
  }
  if (type.conversion == LAM_CONVERT_NONE && width == sizeof(uint32_t))
    return fill_common<copied<uint32_t>>(tile, size);
  if (type.conversion == LAM_CONVERT_NONE && width == sizeof(uint64_t))
    return fill_common<copied<uint64_t>>(tile, size);
  if (type.conversion == LAM_CONVERT_SIGNED && width == WIDE)
    return fill_common<widened<false>>(tile, size);
  if (type.conversion == LAM_CONVERT_BIG_ENDIAN && width == WIDE && size > 0 && size <= LAM_WORD)
    return fill_common<widened<true>>(tile, size);
  return fill_any(tile, type);
}

LAM_KERNEL_FITTING(TILE_THREADS, FILL_RESIDENT_THREADS) fill_fixed(lam_decode_tables tables) {
  for (int64_t index = warp_in_grid(); index < tables.tile_count; index += warps_in_grid()) {
    const lam_tile &described = tables.tiles[index];
    const lam_device_column column = tables.columns[described.column];
    if (column.type.layout != LAM_LAYOUT_FIXED && column.type.layout != LAM_LAYOUT_BITS)
      continue;
    int32_t leaf = column.first_step + column.depth - 1;
    fixed_tile tile;
    tile.walk = start_walk(tables, index);
    tile.source = open_values(tables, described, tile.walk.first_value);
    tile.output = tables.steps[leaf].values;
    tile.slot = first_slot(tables, leaf, index);
    tile.is_plain = is_plain_tile(tables, index, tile.walk);
    report(tables, described.page, fill_tile(tile, column.type, described.encoding));
  }
}

void lam_launch_fill_fixed(lam_stream *stream, const lam_decode_tables *tables) {
  lam_launch(stream, fill_fixed, grid_of_warps(tables->tile_count, TILE_THREADS), *tables);
}
