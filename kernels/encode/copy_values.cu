/* The bytes of a page that are copied rather than encoded, and the pages' way to the output.
 * A block takes a page. */
#include "copy_texts.h"
#include "encode/page_tables.h"

enum { MOST_THREADS = 512, MOST_WARPS = MOST_THREADS / WARP_SIZE };

struct text_block {
  text_stage stages[MOST_WARPS];
  uint32_t warp_bytes[MOST_WARPS];
};

/* What is copied of a byte array: all of it, or what follows its prefix. */
LAM_DEVICE lam_text copied_text(const lam_value_type &type, lam_values values, int64_t index,
                                int encoding) {
  lam_text text = lam_value_text(&type, in_device_memory(values.data), index);
  uint32_t prefix =
      encoding == LAM_DELTA_BYTE_ARRAY ? lam_shared_prefix(&type, values.data, index) : 0;
  return lam_text{prefix ? text.data + prefix : text.data, text.size - prefix, 0};
}

/* Each warp takes a share of the values, and first tells the others its bytes. */
LAM_DEVICE uint32_t copy_texts(const lam_value_type &type, lam_values values, int encoding,
                               uint8_t *output, text_block *shared) {
  int warps = (int)blockDim.x / WARP_SIZE,
      length_bytes = encoding == LAM_PLAIN ? LAM_LENGTH_BYTES : 0;
  int64_t share = lam_round_up(lam_divide_up(values.count, warps), WARP_SIZE);
  int64_t first = warp_in_block() * share, end = lam_min(first + share, values.count);
  uint32_t bytes = 0, all = 0;
  for (int64_t i = first + lane_index(); i < end; i += WARP_SIZE)
    bytes += copied_text(type, values, i, encoding).size + length_bytes;
  bytes = warp_sum(bytes);
  if (lane_index() == 0)
    shared->warp_bytes[warp_in_block()] = bytes;
  block_sync();
  for (int warp = 0; warp < warps; warp++) {
    output += warp < warp_in_block() ? shared->warp_bytes[warp] : 0;
    all += shared->warp_bytes[warp];
  }
  block_sync();
  for (int64_t total; first < end; first += WARP_SIZE, output += total) {
    bool exists = first + lane_index() < end;
    lam_text text = exists ? copied_text(type, values, first + lane_index(), encoding) : lam_text{};
    int64_t start = warp_starts(exists ? text.size + length_bytes : 0, &total);
    warp_copy_texts(output, start, total, text.data, text.size, exists ? length_bytes : 0,
                    &shared->stages[warp_in_block()]);
  }
  return all;
}

LAM_DEVICE void pack_booleans(lam_values values, uint8_t *output) {
  for (int64_t byte = threadIdx.x; byte < lam_bitmap_bytes(values.count); byte += blockDim.x) {
    uint32_t bits = 0;
    for (int i = 0; i < lam_min(values.count - byte * LAM_BYTE_BITS, LAM_BYTE_BITS); i++)
      bits |= (uint32_t)values.data[byte * LAM_BYTE_BITS + i] << i;
    output[byte] = (uint8_t)bits;
  }
}

LAM_DEVICE void split_streams(lam_values values, int32_t width, uint8_t *output) {
  for (int64_t i = threadIdx.x; i < values.count; i += blockDim.x) {
    for (int32_t byte = 0; byte < width; byte++)
      output[byte * values.count + i] = values.data[i * width + byte];
  }
}

LAM_DEVICE uint32_t copy_page(const lam_value_type &type, lam_values values, int encoding,
                              uint8_t *output, text_block *shared) {
  if (encoding == LAM_RLE || encoding == LAM_RLE_DICTIONARY || encoding == LAM_DELTA_BINARY_PACKED)
    return 0;
  if (lam_is_byte_array(&type) || encoding == LAM_DELTA_BYTE_ARRAY)
    return copy_texts(type, values, encoding, output, shared);
  int64_t size = lam_plain_bytes(&type, values.count, 0);
  if (type.physical == LAM_BOOLEAN)
    pack_booleans(values, output);
  else if (encoding == LAM_BYTE_STREAM_SPLIT)
    split_streams(values, type.physical_width, output);
  else
    group_copy(output, in_device_memory(values.data), size, (int)threadIdx.x, (int)blockDim.x);
  return (uint32_t)size;
}

LAM_KERNEL(MOST_THREADS) copy_values(lam_page_tables tables) {
  __shared__ text_block shared;
  for (int64_t page = blockIdx.x; page < tables.count; page += gridDim.x) {
    const lam_page_plan plan = tables.plans[page];
    const lam_device_chunk &chunk = *lam_chunk_of_page(&tables, page);
    const lam_value_type type = chunk.data.path.type;
    uint32_t size = tables.bulk_starts[page];
    size += copy_page(type, lam_page_values_of(&chunk.data, chunk.dictionary, &plan), plan.encoding,
                      in_device_memory((uint8_t *)tables.items[page].input + size), &shared);
    if (threadIdx.x == 0)
      tables.items[page].input_size = tables.results[page].size = tables.results[page].stored_size =
          size;
  }
}

LAM_DEVICE uint32_t plain_level_bytes(const lam_page_tables &tables, int64_t page) {
  const lam_page_result &result = tables.results[page];
  return tables.version_2 ? result.repetition_bytes + result.definition_bytes : 0;
}

LAM_KERNEL(MOST_THREADS) pass_levels(lam_page_tables tables) {
  for (int64_t page = warp_in_grid(); page < tables.count; page += warps_in_grid()) {
    lam_codec_item item = tables.items[page];
    uint32_t levels = plain_level_bytes(tables, page);
    group_copy(item.output, item.input, levels, lane_index(), WARP_SIZE);
    warp_sync();
    if (lane_index() == 0)
      tables.items[page] =
          lam_codec_item{item.input + levels, item.output + levels, item.input_size - levels, 0};
  }
}

LAM_KERNEL(MOST_THREADS) take_compressed(lam_page_tables tables) {
  for (int64_t page = thread_in_grid(); page < tables.count; page += threads_in_grid()) {
    lam_codec_item &item = tables.items[page];
    uint32_t levels = plain_level_bytes(tables, page);
    item.input = item.output - levels;
    item.input_size = tables.results[page].stored_size = item.output_size + levels;
  }
}

LAM_KERNEL(MOST_THREADS) gather_pages(lam_page_tables tables) {
  for (int64_t page = blockIdx.x; page < tables.count; page += gridDim.x) {
    lam_page_target target = tables.targets[page];
    int64_t header_size = tables.targets[page + 1].header - target.header;
    uint8_t *output = tables.output + target.output;
    group_copy(output, tables.headers + target.header, header_size, (int)threadIdx.x,
               (int)blockDim.x);
    group_copy(output + header_size, in_device_memory(tables.items[page].input),
               tables.items[page].input_size, (int)threadIdx.x, (int)blockDim.x);
  }
}

void lam_launch_copy_values(lam_stream *stream, const lam_page_tables *tables) {
  lam_launch(stream, copy_values, lam_grid{tables->count, 1, tables->threads}, *tables);
}

void lam_launch_pass_levels(lam_stream *stream, const lam_page_tables *tables) {
  lam_launch(stream, pass_levels, grid_of_warps(tables->count, MOST_THREADS), *tables);
}

void lam_launch_take_compressed(lam_stream *stream, const lam_page_tables *tables) {
  lam_launch(stream, take_compressed, grid_of_threads(tables->count, MOST_THREADS), *tables);
}

void lam_launch_gather_pages(lam_stream *stream, const lam_page_tables *tables) {
  lam_launch(stream, gather_pages, lam_grid{tables->count, 1, tables->threads}, *tables);
}
