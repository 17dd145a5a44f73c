/* Finding the PLAIN byte arrays of a large page with a block.
 *
 * Sizes chain, so each thread guesses where the chain enters its segment of the page. A guess
 * stands only if the thread before comes out there; otherwise the thread starts again from where
 * that one did come out. A wrong guess costs time and nothing else. */
#include "decode/plain_texts.h"

enum {
  THREADS = 512,
  LEAST_IN_SEGMENT = 4,
  MOST_IN_SEGMENT = 16,
  GUESS_HOPS = 3,
  LONGEST_GUESSED = 1 << 15
};

struct chain_memory {
  uint32_t exits[THREADS];
  uint32_t wrong[THREADS / WARP_SIZE];
  uint32_t counts[THREADS / WARP_SIZE];
};

LAM_DEVICE bool starts_chain(lam_span bytes, uint32_t at, uint32_t longest) {
  for (int hops = 0; hops < GUESS_HOPS && (hops == 0 || at < bytes.size); hops++) {
    uint32_t end = hop(bytes, at);
    if (end == NO_START || end - at > longest)
      return false;
    at = end;
  }
  return true;
}

/* A size's top byte is zero, which rules out most places in text a word at a time. */
LAM_DEVICE uint32_t guess_start(lam_span bytes, int64_t first, int64_t end, uint32_t longest) {
  end = lam_min(end, bytes.size - LAM_LENGTH_BYTES + 1);
  for (; first < end; first += sizeof(uint64_t)) {
    uint64_t tops = lam_load64(in_device_memory(bytes.data) + first + LAM_LENGTH_BYTES - 1);
    if (!((tops - UINT64_C(0x0101010101010101)) & ~tops & UINT64_C(0x8080808080808080)))
      continue;
    for (int64_t start = first; start < lam_min(first + sizeof tops, end);
         start++, tops >>= LAM_BYTE_BITS) {
      if ((uint8_t)tops == 0 && starts_chain(bytes, (uint32_t)start, longest))
        return (uint32_t)start;
    }
  }
  return NO_START;
}

/* The first thread that is wrong, or THREADS. */
LAM_DEVICE uint32_t first_wrong(const chain_memory *memory) {
  uint32_t wrong = lane_index() < THREADS / WARP_SIZE ? memory->wrong[lane_index()] : 0;
  return warp_min(wrong ? (uint32_t)(lane_index() * WARP_SIZE + __ffs((int)wrong) - 1)
                        : (uint32_t)THREADS);
}

/* Each round puts right the first wrong thread and those that a long value covers. Later ones try
 * what their neighbour says, unless that one is wrong itself or has found nothing. */
LAM_DEVICE text_chain mend(chain_memory *memory, lam_span bytes, int64_t end, uint32_t *start) {
  for (text_chain chain = follow_texts(bytes, *start, end, NULL, 0);;) {
    memory->exits[threadIdx.x] = chain.exit;
    block_sync();
    uint32_t entry = threadIdx.x ? memory->exits[threadIdx.x - 1] : *start;
    uint32_t wrong = warp_ballot(entry != *start);
    if (lane_index() == 0)
      memory->wrong[warp_in_block()] = wrong;
    block_sync();
    uint32_t first = first_wrong(memory);
    if (first == THREADS)
      return chain;
    uint32_t sure = memory->exits[first - 1];
    uint32_t follows_wrong =
        wrong << 1 | (warp_in_block() ? memory->wrong[warp_in_block() - 1] >> (WARP_SIZE - 1) : 0);
    block_sync();
    bool is_covered = threadIdx.x >= first && end <= sure;
    if (is_covered || (entry != NO_START && (wrong & ~follows_wrong) >> lane_index() & 1))
      chain = follow_texts(bytes, *start = is_covered ? sure : entry, end, NULL, 0);
  }
}

LAM_DEVICE bool index_page(chain_memory *memory, lam_span bytes, uint32_t count, uint32_t *ends) {
  int64_t average = bytes.size / count;
  if (average > LONGEST_GUESSED)
    return threadIdx.x > 0 || follow_texts(bytes, 0, bytes.size, ends, count).count >= count;
  int64_t segment = lam_min(lam_max(lam_divide_up(bytes.size, THREADS), average * LEAST_IN_SEGMENT),
                            average * MOST_IN_SEGMENT);
  uint32_t done = 0;
  for (uint32_t base = 0; done < count && base != NO_START;) {
    int64_t first = base + threadIdx.x * segment;
    uint32_t start = threadIdx.x ? guess_start(bytes, first, first + segment,
                                               (uint32_t)average * MOST_IN_SEGMENT)
                                 : base;

    text_chain chain = mend(memory, bytes, first + segment, &start);
    uint32_t before = warp_prefix_sum(chain.count);
    if (lane_index() == WARP_SIZE - 1)
      memory->counts[warp_in_block()] = before;
    base = memory->exits[THREADS - 1];
    block_sync();
    before += done - chain.count;
    for (int warp = 0; warp < THREADS / WARP_SIZE; warp++) {
      before += warp < warp_in_block() ? memory->counts[warp] : 0;
      done += memory->counts[warp];
    }
    if (before < count)
      follow_texts(bytes, start, first + segment, ends + before, count - before);
    block_sync();
  }
  return done >= count;
}

LAM_KERNEL(THREADS) index_texts(lam_decode_tables tables) {
  __shared__ chain_memory memory;
  __shared__ bool skips;
  if (threadIdx.x == 0)
    skips = thread_sees_failure(tables);
  block_sync();
  for (int64_t i = blockIdx.x; !skips && i < tables.text_page_count; i += gridDim.x) {
    int32_t page = tables.text_pages[i];
    const lam_value_index index = tables.indexes[page];
    if (index.count > 0 && !index_page(&memory, lam_span{index.data, index.size}, index.count,
                                       (uint32_t *)index.offsets + 1))
      report(tables, page, LAM_FAULT_VALUES);
  }
}

void lam_launch_index_texts(lam_stream *stream, const lam_decode_tables *tables) {
  lam_launch(stream, index_texts, lam_grid{tables->text_page_count, 1, THREADS}, *tables);
}
