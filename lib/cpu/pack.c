/* Writing runs and deltas, in the shapes that rules/runs.h and rules/delta.h lay down. */
#include "cpu/pack.h"
#include "rules/delta.h"

enum { HALF_GROUP = LAM_PACKED_GROUP / 2, NARROW_BITS = 64 / HALF_GROUP };
__extension__ typedef unsigned __int128 two_words;

typedef struct sequence {
  const uint8_t *values;
  int size; /* of each value, in bytes */
  uint32_t count;
  int width;
} sequence;

LAM_SPECIALISED uint32_t value_at(sequence input, size_t index) {
  return input.size == 1 ? input.values[index]
                         : lam_load32(input.values + index * sizeof(uint32_t));
}

/* Each value equals the next exactly if the bytes equal themselves moved by one value. */
LAM_SPECIALISED bool unit_is_uniform(sequence input, size_t first, size_t unit) {
  const uint8_t *bytes = input.values + first * (size_t)input.size;
  if (first + unit > input.count)
    return memcmp(bytes, bytes + input.size, (input.count - first - 1) * (size_t)input.size) == 0;
  uint32_t value = value_at(input, first), differences = 0;
  for (size_t i = 0; i < unit; i++)
    differences |= value_at(input, first + i) ^ value;
  return differences == 0;
}

LAM_SPECIALISED uint8_t *pack_run(sequence input, size_t first, size_t end, uint8_t *output) {
  int width = input.width;
  output = lam_write_varint(output, lam_packed_run_header((uint32_t)(end - first)));
  for (; width <= NARROW_BITS && first + LAM_PACKED_GROUP <= end; first += LAM_PACKED_GROUP) {
    uint64_t low = 0, high = 0;
    for (int i = HALF_GROUP - 1; i >= 0; i--) {
      low = low << width | value_at(input, first + (size_t)i);
      high = high << width | value_at(input, first + HALF_GROUP + (size_t)i);
    }
    two_words group = (two_words)high << (HALF_GROUP * width) | low;
    memcpy(output, &group, sizeof group);
    output += width;
  }
  for (; first < end; first += LAM_PACKED_GROUP, output += width) {
    uint64_t group[LAM_PACKED_GROUP];
    for (size_t i = 0; i < LAM_PACKED_GROUP; i++)
      group[i] = first + i < end ? value_at(input, first + i) : 0;
    lam_pack_group(group, width, output);
  }
  return output;
}

LAM_SPECIALISED uint8_t *pack_units(sequence input, size_t unit, uint8_t *output) {
  size_t window = unit * LAM_UNITS_PER_WINDOW;
  for (size_t first = 0, end = unit; first < input.count; first = end, end += unit) {
    if (unit_is_uniform(input, first, unit)) {
      uint32_t value = value_at(input, first);
      while (end < input.count && value_at(input, end) == value &&
             unit_is_uniform(input, end, unit))
        end += unit;
      uint32_t count = (uint32_t)((end < input.count ? end : input.count) - first);
      output = lam_write_repeated_run(output, count, value, input.width);
    } else {
      while (end < input.count && end % window != 0 && !unit_is_uniform(input, end, unit))
        end += unit;
      output = pack_run(input, first, end < input.count ? end : input.count, output);
    }
  }
  return output;
}

LAM_SPECIALISED uint8_t *pack_runs(sequence input, uint8_t *output) {
  return lam_unit_values(input.width) == LAM_LARGEST_UNIT
             ? pack_units(input, LAM_LARGEST_UNIT, output)
             : pack_units(input, LAM_PACKED_GROUP, output);
}

LAM_VECTORISED uint8_t *lam_pack_levels(const uint8_t *levels, uint32_t count, int width,
                                        uint8_t *output) {
  return pack_runs((sequence){levels, 1, count, width}, output);
}

LAM_VECTORISED uint8_t *lam_pack_indices(const uint32_t *indices, uint32_t count, int width,
                                         uint8_t *output) {
  return pack_runs((sequence){(const uint8_t *)indices, sizeof *indices, count, width}, output);
}

/* `numbers` starts at the value before the block's. */
LAM_SPECIALISED uint8_t *pack_delta_block(const uint8_t *numbers, int count, int width,
                                          uint8_t *output) {
  uint64_t deltas[LAM_DELTA_BLOCK] = {0};
  int64_t least = INT64_MAX;
  bool large = width == sizeof(uint64_t);
  for (int i = 0; i < count; i++) {
    int64_t delta =
        lam_delta(lam_offset_at(numbers, large, i + 1), lam_offset_at(numbers, large, i), width);
    deltas[i] = (uint64_t)delta;
    least = lam_min(least, delta);
  }
  for (int i = 0; i < count; i++)
    deltas[i] -= (uint64_t)least;
  uint8_t *widths = memset(lam_write_varint(output, lam_zigzag(least)), 0, LAM_DELTA_MINIBLOCKS);
  output = widths + LAM_DELTA_MINIBLOCKS;
  for (int first = 0; first < count; first += LAM_DELTA_MINIBLOCK, widths++) {
    uint64_t bits = 0;
    for (int i = 0; i < LAM_DELTA_MINIBLOCK; i++)
      bits |= deltas[first + i];
    *widths = (uint8_t)lam_bit_width(bits);
    for (int i = 0; i < LAM_DELTA_MINIBLOCK; i += LAM_PACKED_GROUP, output += *widths)
      lam_pack_group(deltas + first + i, *widths, output);
  }
  return output;
}

LAM_VECTORISED uint8_t *lam_pack_deltas(const uint8_t *numbers, uint32_t count, int width,
                                        uint8_t *output) {
  bool large = width == sizeof(uint64_t);
  output = lam_write_delta_header(output, count, count ? lam_offset_at(numbers, large, 0) : 0);
  for (int64_t first = 0; first + 1 < count; first += LAM_DELTA_BLOCK) {
    int deltas = (int)lam_min(count - first - 1, LAM_DELTA_BLOCK);
    output = large ? pack_delta_block(numbers + first * width, deltas, sizeof(uint64_t), output)
                   : pack_delta_block(numbers + first * width, deltas, sizeof(uint32_t), output);
  }
  return output;
}
