/* The least and greatest value of each page. A block takes a page. */
#include "encode/page_tables.h"
#include "runtime/warp.h"

enum { MOST_THREADS = 512, MOST_WARPS = MOST_THREADS / WARP_SIZE };

/* Order keys for numbers, and otherwise the values' positions. */
struct extremes {
  uint64_t least, greatest;
  uint32_t nan_count;
};

struct page_order {
  lam_value_type type;
  lam_values values;
};

LAM_DEVICE bool is_less(const page_order &page, uint64_t a, uint64_t b) {
  if (lam_orders_as_number(page.type.order))
    return a < b;
  return a != b &&
         lam_stored_less(page.type.order, lam_value_text(&page.type, page.values.data, (int64_t)a),
                         lam_value_text(&page.type, page.values.data, (int64_t)b));
}

LAM_DEVICE extremes warp_extremes(const page_order &page, extremes own) {
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2) {
    uint64_t least = warp_shuffle_xor(own.least, mask),
             greatest = warp_shuffle_xor(own.greatest, mask);
    own.least = is_less(page, least, own.least) ? least : own.least;
    own.greatest = is_less(page, own.greatest, greatest) ? greatest : own.greatest;
  }
  own.nan_count = warp_sum(own.nan_count);
  return own;
}

template <typename Word> LAM_DEVICE extremes find_keys(const page_order &page) {
  const Word *values = in_device_memory((const Word *)page.values.data);
  extremes found = {UINT64_MAX, 0, 0};
  for (int64_t i = threadIdx.x; i < page.values.count; i += blockDim.x) {
    uint64_t key = lam_order_key(page.type.order, values[i], sizeof(Word));
    found.least = key < found.least ? key : found.least;
    found.greatest = key > found.greatest ? key : found.greatest;
    found.nan_count += page.type.order == LAM_ORDER_FLOAT && lam_is_nan(values[i], sizeof(Word));
  }
  return found;
}

/* With a dictionary, equal indices spare the comparison of equal texts. */
LAM_DEVICE extremes find_texts(const page_order &page, const uint32_t *indices) {
  extremes found = {0, 0, 0};
  lam_text least = lam_value_text(&page.type, page.values.data, 0), greatest = least;
  for (int64_t i = threadIdx.x; i < page.values.count; i += blockDim.x) {
    lam_text text = lam_value_text(&page.type, in_device_memory(page.values.data), i);
    if (indices && ((text.head == least.head && indices[i] == indices[found.least]) ||
                    (text.head == greatest.head && indices[i] == indices[found.greatest])))
      continue;
    if (lam_stored_less(page.type.order, text, least)) {
      least = text;
      found.least = (uint64_t)i;
    } else if (lam_stored_less(page.type.order, greatest, text)) {
      greatest = text;
      found.greatest = (uint64_t)i;
    }
  }
  return found;
}

LAM_DEVICE extremes thread_extremes(const page_order &page, const uint32_t *indices) {
  int32_t width = page.type.physical_width;
  if (!lam_orders_as_number(page.type.order))
    return find_texts(page, indices);
  if (width == sizeof(uint64_t))
    return find_keys<uint64_t>(page);
  if (width == sizeof(uint32_t))
    return find_keys<uint32_t>(page);
  return width == sizeof(uint16_t) ? find_keys<uint16_t>(page) : find_keys<uint8_t>(page);
}

LAM_DEVICE void report_bounds(const page_order &page, extremes found, lam_page_summary *summary,
                              uint8_t *bounds) {
  summary->nan_count = found.nan_count;
  if (lam_orders_as_number(page.type.order))
    lam_report_numbers(&page.type, found.least, found.greatest, summary, bounds);
  else
    lam_report_texts(&page.type, lam_value_text(&page.type, page.values.data, (int64_t)found.least),
                     lam_value_text(&page.type, page.values.data, (int64_t)found.greatest), summary,
                     bounds);
}

LAM_KERNEL(MOST_THREADS) find_bounds(lam_page_tables tables) {
  __shared__ extremes of_warps[MOST_WARPS];
  for (int64_t index = blockIdx.x; index < tables.count; index += gridDim.x) {
    const lam_page_plan plan = tables.plans[index];
    const lam_device_chunk &chunk = *lam_chunk_of_page(&tables, index);
    const page_order page = {chunk.data.path.type,
                             lam_page_values_of(&chunk.data, chunk.dictionary, &plan)};
    if (plan.is_dictionary || plan.values == 0 || lam_bound_width(&page.type) == 0)
      continue;
    bool has_indices = plan.encoding == LAM_RLE_DICTIONARY;
    extremes found = warp_extremes(
        page, thread_extremes(page, has_indices ? chunk.indices + plan.first_value : NULL));
    if (blockDim.x > WARP_SIZE) {
      if (lane_index() == 0)
        of_warps[warp_in_block()] = found;
      block_sync();
      found.nan_count = 0;
      if (threadIdx.x < blockDim.x / WARP_SIZE)
        found = of_warps[threadIdx.x];
      block_sync();
      if (warp_in_block() == 0)
        found = warp_extremes(page, found);
    }
    if (threadIdx.x == 0)
      report_bounds(page, found, &tables.results[index].summary,
                    tables.bounds + (plan.bounds_offset - tables.plans->bounds_offset));
  }
}

void lam_launch_find_bounds(lam_stream *stream, const lam_page_tables *tables) {
  lam_launch(stream, find_bounds, lam_grid{tables->count, 1, tables->threads}, *tables);
}
