/* The parts of a page whose size is only known once they are written: levels, indices and deltas.
 * A warp takes a page, and writes the bytes that the CPU does. */
#include "encode/page_tables.h"
#include "rules/delta.h"
#include "runtime/warp.h"

enum {
  THREADS = 128,
  WINDOWS_AHEAD = 2,
  LANES_PER_MINIBLOCK = LAM_DELTA_MINIBLOCK / LAM_PACKED_GROUP
};

/* A repeated run that may go on in the next window. */
struct open_run {
  uint32_t count;
  uint32_t value;
};

LAM_DEVICE uint8_t *close_run(open_run *run, int width, uint8_t *output) {
  if (run->count == 0)
    return output;
  if (lane_index() == 0)
    lam_write_repeated_run(output, run->count, run->value, width);
  output += lam_repeated_run_size(run->count, width);
  run->count = 0;
  return output;
}

template <typename T>
LAM_DEVICE void pack_unit(const T *values, int count, int width, uint8_t *output) {
  for (int first = 0; first < count; first += LAM_PACKED_GROUP, output += width) {
    uint64_t group[LAM_PACKED_GROUP];
    LAM_UNROLL
    for (int i = 0; i < LAM_PACKED_GROUP; i++)
      group[i] = first + i < count ? values[first + i] : 0;
    lam_pack_group(group, width, output);
  }
}

template <typename T> LAM_DEVICE bool is_uniform_unit(const T *values, int count) {
  uint32_t differences = 0;
  for (int first = 0; first < count; first += LAM_PACKED_GROUP) {
    LAM_UNROLL
    for (int i = 0; i < LAM_PACKED_GROUP; i++)
      differences |= values[min(first + i, count - 1)] ^ values[0];
  }
  return count > 0 && differences == 0;
}

/* A window has `count` values, and each lane a unit of them. */
template <typename T>
LAM_DEVICE uint8_t *write_window(const T *values, int count, int width, open_run *open,
                                 uint8_t *output) {
  int unit = lam_unit_values(width), lane = lane_index(),
      own = max(min(count - lane * unit, unit), 0);
  values += min(lane * unit, count);
  uint32_t value = own ? values[0] : 0, previous = warp_shuffle_up(value, 1);
  uint32_t uniform = warp_ballot(is_uniform_unit(values, own));
  bool is_uniform = uniform >> lane & 1,
       follows_uniform = lane ? uniform >> (lane - 1) & 1 : open->count > 0;
  bool goes_on = is_uniform ? follows_uniform && value == (lane ? previous : open->value)
                            : lane > 0 && !follows_uniform;
  uint32_t heads = warp_ballot(own > 0 && !goes_on);
  open->count += (uint32_t)(heads ? (__ffs((int)heads) - 1) * unit : count);
  if (!heads)
    return output;
  output = close_run(open, width, output);
  uint32_t later = heads >> lane >> 1;
  uint32_t run = (uint32_t)(later ? __ffs((int)later) * unit : count - lane * unit);
  bool is_head = heads >> lane & 1, is_repeated = is_head && is_uniform && later;
  int header = is_head && !is_uniform ? lam_varint_size(lam_packed_run_header(run)) : 0;
  int size = is_uniform ? (is_repeated ? lam_repeated_run_size(run, width) : 0)
                        : header + (int)lam_divide_up(own, LAM_PACKED_GROUP) * width;
  int end = warp_prefix_sum(size), last = WARP_SIZE - 1 - __clz((int)heads);
  if (is_repeated)
    lam_write_repeated_run(output + end - size, run, value, width);
  if (header)
    lam_write_varint(output + end - size, lam_packed_run_header(run));
  if (!is_uniform)
    pack_unit(values, own, width, output + end - size + header);
  open->value = warp_shuffle(value, last);
  open->count = uniform >> last & 1 ? (uint32_t)(count - last * unit) : 0;
  return output + warp_shuffle(end, WARP_SIZE - 1);
}

/* Without `values`, all are `constant`. */
template <typename T>
LAM_DEVICE uint8_t *write_runs(const T *values, int64_t count, int width, uint32_t constant,
                               uint8_t *output) {
  open_run open = {values ? 0 : (uint32_t)count, constant};
  int window = lam_unit_values(width) * LAM_UNITS_PER_WINDOW;
  for (int64_t first = 0; values && first < count; first += window) {
    prefetch(
        values +
        lam_min(first + WINDOWS_AHEAD * window + lane_index() * lam_unit_values(width), count - 1));
    output = write_window(in_device_memory(values + first), (int)lam_min(count - first, window),
                          width, &open, output);
  }
  return close_run(&open, width, output);
}

LAM_DEVICE uint8_t *write_sized_runs(const uint8_t *values, int64_t count, int most, bool has_size,
                                     uint8_t *output) {
  uint8_t *start = output + (has_size ? LAM_LENGTH_BYTES : 0);
  uint8_t *end = write_runs(values, count, lam_bit_width((uint64_t)most), (uint32_t)most, start);
  if (has_size && lane_index() == 0)
    lam_store(output, (uint64_t)(end - start), LAM_LENGTH_BYTES);
  return end;
}

/* The first 16 lanes take eight deltas each. `first` is the value before the block's. */
template <typename Number>
LAM_DEVICE uint8_t *write_delta_block(Number number, int64_t first, int count, int width,
                                      uint8_t *output) {
  int lane = lane_index(),
      own = max(min(count - lane * LAM_PACKED_GROUP, (int)LAM_PACKED_GROUP), 0);
  uint64_t deltas[LAM_PACKED_GROUP], bits = 0;
  first += lane * LAM_PACKED_GROUP;
  int64_t least = INT64_MAX, previous = own ? number(first) : 0;
  LAM_UNROLL
  for (int i = 0; i < LAM_PACKED_GROUP; i++) {
    int64_t value = i < own ? number(first + i + 1) : 0, delta = lam_delta(value, previous, width);
    least = i < own ? lam_min(least, delta) : least;
    deltas[i] = (uint64_t)delta;
    previous = value;
  }
  least = warp_min(least);
  LAM_UNROLL
  for (int i = 0; i < LAM_PACKED_GROUP; i++)
    bits |= deltas[i] = i < own ? deltas[i] - (uint64_t)least : 0;
  for (int mask = 1; mask < LANES_PER_MINIBLOCK; mask *= 2)
    bits |= warp_shuffle_xor(bits, mask);
  int bit_width = lam_bit_width(bits), end = warp_prefix_sum(bit_width);
  if (lane == 0)
    lam_write_varint(output, lam_zigzag(least));
  output += lam_varint_size(lam_zigzag(least));
  if (lane % LANES_PER_MINIBLOCK == 0 && lane / LANES_PER_MINIBLOCK < LAM_DELTA_MINIBLOCKS)
    output[lane / LANES_PER_MINIBLOCK] = (uint8_t)bit_width;
  output += LAM_DELTA_MINIBLOCKS;
  lam_pack_group(deltas, bit_width, output + end - bit_width);
  return output + warp_shuffle(end, WARP_SIZE - 1);
}

template <typename Number>
LAM_DEVICE uint8_t *write_deltas(Number number, uint32_t count, int width, uint8_t *output) {
  int64_t start = count ? number(0) : 0;
  if (lane_index() == 0)
    lam_write_delta_header(output, count, start);
  output += lam_delta_header_size(count, start);
  for (int64_t first = 0; first + 1 < count; first += LAM_DELTA_BLOCK)
    output = write_delta_block(number, first, (int)lam_min(count - first - 1, LAM_DELTA_BLOCK),
                               width, output);
  return output;
}

/* Integers in one pass; the prefixes and then the sizes of byte arrays in two. */
LAM_DEVICE uint8_t *write_delta_values(const lam_value_type &type, lam_values values, int encoding,
                                       uint8_t *output) {
  bool is_integer = encoding == LAM_DELTA_BINARY_PACKED, shares = encoding == LAM_DELTA_BYTE_ARRAY;
  int width = is_integer ? type.physical_width : (int)sizeof(uint32_t);
  for (int of_prefixes = shares; of_prefixes >= 0; of_prefixes--) {
    auto number = [&](int64_t i) -> int64_t {
      if (is_integer)
        return lam_offset_at(values.data, width == sizeof(uint64_t), i);
      uint32_t prefix = shares ? lam_shared_prefix(&type, values.data, i) : 0;
      return of_prefixes ? prefix : lam_value_text(&type, values.data, i).size - prefix;
    };
    output = write_deltas(number, (uint32_t)values.count, width, output);
  }
  return output;
}

LAM_DEVICE uint8_t *write_values(const lam_device_chunk &chunk, const lam_page_plan &plan,
                                 uint8_t *output) {
  lam_values values = lam_page_values_of(&chunk.data, chunk.dictionary, &plan);
  if (plan.encoding == LAM_RLE_DICTIONARY) {
    int width = lam_index_bits(chunk.dictionary.count);
    if (lane_index() == 0)
      *output = (uint8_t)width;
    return write_runs(chunk.indices + plan.first_value, plan.values, width, 0, output + 1);
  }
  if (plan.encoding == LAM_RLE)
    return write_sized_runs(values.data, values.count, 1, true, output);
  if (plan.encoding == LAM_PLAIN || plan.encoding == LAM_BYTE_STREAM_SPLIT)
    return output;
  return write_delta_values(chunk.data.path.type, values, plan.encoding, output);
}

LAM_KERNEL(THREADS) encode_runs(lam_page_tables tables) {
  for (int64_t page = warp_in_grid(); page < tables.count; page += warps_in_grid()) {
    const lam_page_plan plan = tables.plans[page];
    const lam_device_chunk &chunk = *lam_chunk_of_page(&tables, page);
    const lam_shredded &data = chunk.data;
    uint8_t *start = in_device_memory((uint8_t *)tables.items[page].input), *end = start;
    uint32_t level_bytes[2] = {0, 0};
    for (int side = 0; side < 2 && !plan.is_dictionary; side++) {
      const uint8_t *levels = side ? data.definitions : data.repetitions, *before = end;
      int most = side ? data.path.most.valid : data.path.most.repetition;
      if (most)
        end = write_sized_runs(levels ? levels + plan.first_entry : NULL, plan.entries, most,
                               !tables.version_2, end);
      (side ? level_bytes[1] : level_bytes[0]) = (uint32_t)(end - before);
    }
    end = write_values(chunk, plan, end);
    if (lane_index() != 0)
      continue;
    uint32_t size = (uint32_t)(end - start);
    tables.results[page] = lam_page_result{level_bytes[0], level_bytes[1], size, size, 0, 0, {}};
    tables.bulk_starts[page] = tables.items[page].input_size = size;
  }
}

void lam_launch_encode_runs(lam_stream *stream, const lam_page_tables *tables) {
  lam_launch(stream, encode_runs, grid_of_warps(tables->count, THREADS), *tables);
}
