/* Decompresses zstd: lists every block of every page, decodes their entropy stages all at once, and
 * then executes each page.
 *
 * The host cannot know how much scratch a page needs without waiting for the device. The worst case
 * is 8 bytes for every 3 of output, and the usual is less than half of that. So the scratch holds
 * half of the worst case, and pages that find it full wait for a second pass. */
#include "codec/formats.h"
#include "codec/parts.h"
#include "codec/zstd_execute.h"
#include "codec/zstd_read_literals.h"

enum {
  WALK_THREADS = 32,
  SMALL_PAGE_THREADS = 2 * WARP_SIZE,
  LARGEST_SMALL_PAGE = 64 << 10,
  LARGE_PAGE_WARPS = 16,
  LARGE_PAGE_THREADS = LARGE_PAGE_WARPS * WARP_SIZE,
  SPLINTERED_PAGE_BLOCKS = 512,
  PASSES = 2,
  BLOCK_WORDS = sizeof(zstd_block) / sizeof(uint64_t)
};

/* A page with more blocks than this is splintered: they are not listed, but decoded one by one. */
LAM_RULE int64_t most_listed_blocks(int64_t output_size) {
  return output_size / LAM_KIB + 2;
}

LAM_RULE int64_t most_scratch_words(int64_t output_size) {
  return output_size / SHORTEST_ZSTD_MATCH + most_listed_blocks(output_size) * (BLOCK_WORDS + 1);
}

struct zstd_page {
  uint64_t start; /* in words, as if the passes' scratch lay end to end; UINT64_MAX if damaged */
  uint64_t blocks;
};

enum { SEQUENCE_TASKS, LITERAL_TASKS, SPLINTERED_PAGES, LISTS };

struct zstd_counters {
  unsigned long long words;
  unsigned long long listed[PASSES][LISTS];
};

struct zstd_job {
  const lam_codec_item *items;
  int64_t count;
  lam_parts large_pages;
  zstd_page *pages;
  uint64_t *scratch;
  uint64_t pass_words; /* a page that starts below this may reach beyond it */
  zstd_block **lists;  /* each has room for `list_room` */
  int64_t list_room;
  zstd_counters *counters;
  uint32_t *first_bad;
  int pass;
};

union crew_memory {
  literal_memory literals[CREW];
  sequence_memory sequences[CREW];
};

/* Where the page's blocks are, or NULL if it is not in this pass. */
LAM_DEVICE zstd_block *blocks_of(const zstd_job &job, int64_t index) {
  uint64_t start = job.pages[index].start - job.pass * job.pass_words;
  return start < job.pass_words ? (zstd_block *)(job.scratch + start) : NULL;
}

LAM_DEVICE bool is_splintered(const zstd_job &job, int64_t index) {
  return (int64_t)job.pages[index].blocks > most_listed_blocks(job.items[index].output_size);
}

LAM_KERNEL(WALK_THREADS) measure_pages(zstd_job job) {
  for (int64_t i = thread_in_grid(); i < job.count; i += threads_in_grid()) {
    lam_codec_item item = load_item(job.items, i);
    frame_walk walk = start_walk(item, (uint32_t)i);
    zstd_page page = {UINT64_MAX, 0};
    uint64_t output = 0;
    uint64_t words = 0;
    uint32_t largest = 0;
    walk_result result;
    for (; (result = next_block(&walk)) == FOUND_BLOCK; page.blocks++) {
      output += least_output(walk.block);
      words += BLOCK_WORDS + scratch_words(walk.block);
      largest = max(largest, BLOCK_WORDS + scratch_words(walk.block));
    }
    if ((int64_t)page.blocks > most_listed_blocks(item.output_size))
      words = largest;
    if (result == FOUND_END && output <= item.output_size)
      page.start = atomicAdd(&job.counters->words, (unsigned long long)words);
    else
      atomicMin(job.first_bad, (uint32_t)i);
    job.pages[i] = page;
  }
}

LAM_DEVICE void add_to_list(const zstd_job &job, int list, zstd_block *block) {
  job.lists[list * job.list_room + atomicAdd(&job.counters->listed[job.pass][list], 1ULL)] = block;
}

LAM_KERNEL(WALK_THREADS) list_blocks(zstd_job job) {
  for (int64_t i = thread_in_grid(); i < job.count; i += threads_in_grid()) {
    zstd_block *block = blocks_of(job, i);
    if (!block)
      continue;
    if (is_splintered(job, i)) {
      block->item = (uint32_t)i;
      add_to_list(job, SPLINTERED_PAGES, block);
      continue;
    }
    frame_walk walk = start_walk(load_item(job.items, i), (uint32_t)i);
    walk.block.sequences = (uint64_t *)(block + job.pages[i].blocks);
    for (; next_block(&walk) == FOUND_BLOCK; block++) {
      *block = walk.block;
      if (walk.block.sequence_count > 0)
        add_to_list(job, SEQUENCE_TASKS, block);
      if (has_huffman_literals(walk.block))
        add_to_list(job, LITERAL_TASKS, block);
      walk.block.sequences += scratch_words(walk.block);
    }
  }
}

/* Sequences and literals share a launch, along y, so that they run at the same time. */
LAM_KERNEL_FITTING(CREW_THREADS, RESIDENT_THREADS) decode_entropy(zstd_job job) {
  __shared__ crew_memory memory;
  for (int list = (int)blockIdx.y; list <= LITERAL_TASKS; list += (int)gridDim.y) {
    int64_t count = (int64_t)job.counters->listed[job.pass][list];
    for (int64_t task = warp_in_grid(); task - warp_in_block() < count; task += warps_in_grid()) {
      zstd_block *block = task < count ? job.lists[list * job.list_room + task] : NULL;
      if (list == SEQUENCE_TASKS)
        decode_sequences(memory.sequences, job.items, block);
      else
        decode_literals(memory.literals, job.items, block);
    }
  }
}

template <int WARPS>
LAM_DEVICE void execute_page(execution_memory<WARPS> *memory, const zstd_job &job, int64_t index) {
  const zstd_block *block = blocks_of(job, index);
  if (!block || is_splintered(job, index))
    return;
  const zstd_block *end = block + job.pages[index].blocks;
  execution state = start_frame(load_item(job.items, index), 0);
  while (block < end && execute_block(memory, &state, block))
    block++;
  if ((block < end || state.produced != state.item.output_size) && team_rank<WARPS>() == 0)
    atomicMin(job.first_bad, (uint32_t)index);
}

LAM_KERNEL_FITTING(SMALL_PAGE_THREADS, RESIDENT_THREADS) execute_small_pages(zstd_job job) {
  __shared__ execution_memory<1> memories[SMALL_PAGE_THREADS / WARP_SIZE];
  start_engine(&memories[warp_in_block()].engine);
  for (int64_t i = warp_in_grid(); i < job.count; i += warps_in_grid())
    if (job.items[i].output_size <= LARGEST_SMALL_PAGE)
      execute_page(&memories[warp_in_block()], job, i);
}

LAM_KERNEL_FITTING(LARGE_PAGE_THREADS, RESIDENT_THREADS) execute_large_pages(zstd_job job) {
  __shared__ execution_memory<LARGE_PAGE_WARPS> memory;
  start_engine(&memory.engine);
  for (int64_t i = blockIdx.x; i < job.large_pages.count; i += gridDim.x)
    execute_page(&memory, job, job.large_pages.table[i].item);
}

LAM_KERNEL(CREW_THREADS) decode_splintered_pages(zstd_job job) {
  __shared__ union {
    crew_memory crew;
    execution_memory<CREW> executing;
  } memory;
  int64_t count = (int64_t)job.counters->listed[job.pass][SPLINTERED_PAGES];
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) {
    zstd_block *block = job.lists[SPLINTERED_PAGES * job.list_room + i];
    execution state = start_frame(load_item(job.items, block->item), 0);
    frame_walk walk = start_walk(state.item, block->item);
    walk.block.sequences = (uint64_t *)(block + 1);
    zstd_block *task = warp_in_block() == 0 ? block : NULL;
    bool is_valid = true;
    while (is_valid && next_block(&walk) == FOUND_BLOCK) {
      block_sync();
      if (threadIdx.x == 0)
        *block = walk.block;
      block_sync();
      if (has_huffman_literals(walk.block))
        decode_literals(memory.crew.literals, job.items, task);
      if (walk.block.sequence_count > 0)
        decode_sequences(memory.crew.sequences, job.items, task);
      block_sync();
      start_engine(&memory.executing.engine);
      is_valid = execute_block(&memory.executing, &state, block);
    }
    if ((!is_valid || state.produced != state.item.output_size) && threadIdx.x == 0)
      atomicMin(job.first_bad, walk.block.item);
  }
}

/* Sets `likely_blocks` to a generous guess, which only sizes a grid. */
static lam_status take_scratch(const lam_codec_job *job, zstd_job *work, int *passes,
                               int64_t *likely_blocks, lam_error *error) {
  int64_t total = 1;
  int64_t largest = 0;
  for (int64_t i = 0; i < job->count; i++) {
    int64_t size = job->host_items[i].output_size;
    total += most_scratch_words(size);
    largest = lam_max(largest, most_scratch_words(size));
    work->list_room += most_listed_blocks(size);
    *likely_blocks += size / (LARGEST_BLOCK / 4) + 1;
  }
  int64_t share = lam_divide_up(total, PASSES);
  *passes = share + largest < total ? PASSES : 1;
  work->pass_words = *passes == 1 ? total : share;
  LAM_TRY(LAM_TAKE(job->scratch, work->scratch, lam_min(share + largest, total), error));
  LAM_TRY(LAM_TAKE(job->scratch, work->pages, job->count, error));
  LAM_TRY(LAM_TAKE(job->scratch, work->lists, work->list_room * LISTS, error));
  return LAM_TAKE(job->scratch, work->counters, 1, error);
}

lam_status lam_zstd_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  if (job->count == 0)
    return LAM_OK;
  zstd_job work = {job->items, job->count, {}, NULL, NULL, 0, NULL, 0, NULL, first_bad, 0};
  lam_part_rule rule = {true, LARGEST_SMALL_PAGE + 1, UINT32_MAX, NULL};
  int passes = 0;
  int64_t likely_blocks = 0;
  LAM_TRY(lam_plan_parts(job, rule, &work.large_pages, error));
  LAM_TRY(take_scratch(job, &work, &passes, &likely_blocks, error));

  lam_stream *stream = job->stream;
  lam_grid walks = grid_of_threads(job->count, WALK_THREADS);
  lam_grid crews = {lam_divide_up(likely_blocks, CREW), LITERAL_TASKS + 1, CREW_THREADS};
  lam_grid large = {work.large_pages.count, 1, LARGE_PAGE_THREADS};
  lam_grid splintered = {lam_min(job->count, SPLINTERED_PAGE_BLOCKS), 1, CREW_THREADS};
  lam_stream_fill(stream, work.counters, 0, sizeof *work.counters);
  lam_launch(stream, measure_pages, walks, work);
  for (; work.pass < passes; work.pass++) {
    lam_launch(stream, list_blocks, walks, work);
    lam_launch(stream, decode_entropy, crews, work);
    lam_launch(stream, execute_large_pages, large, work);
    if (work.large_pages.count < job->count)
      lam_launch(stream, execute_small_pages, grid_of_warps(job->count, SMALL_PAGE_THREADS), work);
    lam_launch(stream, decode_splintered_pages, splintered, work);
  }
  return LAM_OK;
}
