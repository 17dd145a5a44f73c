/* Signatures and overlaps on threads, which claim a few texts at a time: a long one delays only the
 * thread that has it. All threads share the overlap of a long pair, which costs far more. */
#include "cpu/stages/stages.h"

enum {
  CLAIMED_ITEMS = 8,
  LEAST_SLOTS = 1 << 14,
  SPARSE_SLOTS = 1 << 17,
  SPARSENESS = 3,
  LONG_PAIR_BYTES = 1 << 21,
  PIECE_BYTES = 256
};

static void densify(uint32_t *bins) {
  uint8_t sources[LAM_BINS];
  int source_count = 0;
  for (int bin = 0; bin < LAM_BINS; bin++) {
    sources[source_count] = (uint8_t)bin;
    source_count += bins[bin] != LAM_EMPTY_BIN;
  }
  for (int round = 0, filled = source_count; filled < LAM_BINS; round++) {
    for (int source = 0; source < source_count; source++) {
      uint32_t *target = &bins[lam_throw_target((uint32_t)round, sources[source])];
      uint32_t empty_mask = -(uint32_t)(*target == LAM_EMPTY_BIN);
      filled += (int)(empty_mask & 1);
      *target &= bins[sources[source]] | ~empty_mask;
    }
  }
}

static inline void keep_lowest(uint32_t *bins, uint64_t bits) {
  uint32_t *bin = &bins[lam_bin_of(bits)], value = lam_bin_value(bits);
  *bin = value < *bin ? value : *bin;
}

LAM_VECTORISED static void sign_text(const lam_sign_job *job, int64_t item) {
  const lam_shingling rule = job->shingling;
  lam_span text = lam_signed_text(job, item);
  uint32_t bins[LAM_BINS];
  memset(bins, UINT8_MAX, sizeof bins);
  lam_shingle shingle;
  LAM_EACH_SHINGLE(&rule, text, 0, (uint32_t)text.size, shingle,
                   keep_lowest(bins, lam_shingle_bits(shingle)))
  densify(bins);
  for (int32_t band = 0; band < job->bands; band++)
    lam_fill_bucket(job, item, bins, band);
}

typedef struct shared_items {
  lam_context *context;
  const void *job;
  int64_t count;
  int64_t claimed;
} shared_items;

static bool claim(shared_items *items, int64_t *first, int64_t *end) {
  *first = __atomic_fetch_add(&items->claimed, CLAIMED_ITEMS, __ATOMIC_RELAXED);
  *end = lam_min(*first + CLAIMED_ITEMS, items->count);
  return *first < *end && lam_context_check(items->context, NULL) == LAM_OK;
}

static lam_status share_items(shared_items items, lam_work work, lam_error *error) {
  int64_t threads = lam_min(lam_divide_up(items.count, CLAIMED_ITEMS), items.context->threads);
  LAM_TRY(lam_parallel_for(items.context, threads, work, &items, error));
  return lam_context_check(items.context, error);
}

static lam_status sign_texts(void *state, int64_t thread, lam_error *error) {
  (void)thread;
  (void)error;
  shared_items *items = state;
  for (int64_t item, end; claim(items, &item, &end);) {
    for (; item < end; item++)
      sign_text(items->job, item);
  }
  return LAM_OK;
}

lam_status lam_cpu_sign(lam_ops *ops, const lam_sign_job *job, lam_error *error) {
  return share_items((shared_items){ops->context, job, job->count, 0}, sign_texts, error);
}

LAM_VECTORISED static uint64_t count_piece(lam_shingling rule, lam_overlap overlap, int side,
                                           uint32_t first, uint32_t stop) {
  return lam_add_shingles(&rule, &overlap, side, first, stop);
}

static int64_t most_slots(const shared_items *items) {
  const lam_overlap_job *job = items->job;
  return lam_max(job->table_bytes / items->context->threads / (int64_t)sizeof(uint32_t),
                 LEAST_SLOTS);
}

static lam_status clear_table(lam_context *context, lam_overlap *overlap, lam_buffer **table,
                              lam_error *error) {
  int64_t size = overlap->slot_count * (int64_t)sizeof *overlap->slots;
  LAM_TRY(lam_buffer_reserve(context->host, table, size, 0, error));
  overlap->slots = memset((*table)->data, 0, (size_t)size);
  return LAM_OK;
}

static bool is_long_pair(const lam_overlap_job *job, int64_t item) {
  return job->texts[0][item].size + job->texts[1][item].size > LONG_PAIR_BYTES;
}

static lam_status overlap_pair(const shared_items *items, int64_t item, lam_buffer **table,
                               lam_error *error) {
  const lam_overlap_job *job = items->job;
  lam_overlap overlap =
      lam_plan_overlap(job->texts[0][item], job->texts[1][item], most_slots(items));
  /* While it stays in the cache, an emptier table saves mispredicted branches. */
  int64_t sparse = lam_min((int64_t)overlap.slot_count * SPARSENESS, SPARSE_SLOTS);
  overlap.slot_count = (uint32_t)lam_max(overlap.slot_count, lam_min(sparse, most_slots(items)));
  for (; overlap.part < overlap.part_count; overlap.part++) {
    LAM_TRY(clear_table(items->context, &overlap, table, error));
    for (int side = 0; side < 2; side++)
      job->counts[item] +=
          count_piece(job->shingling, overlap, side, 0, (uint32_t)overlap.texts[side].size);
  }
  return LAM_OK;
}

static lam_status overlap_pairs(void *state, int64_t thread, lam_error *error) {
  (void)thread;
  shared_items *items = state;
  lam_buffer *table = NULL;
  lam_status status = LAM_OK;
  for (int64_t item, end; status == LAM_OK && claim(items, &item, &end);) {
    for (; status == LAM_OK && item < end; item++)
      status = is_long_pair(items->job, item) ? LAM_OK : overlap_pair(items, item, &table, error);
  }
  lam_buffer_release(table);
  return status;
}

typedef struct long_pair {
  lam_context *context;
  lam_shingling rule;
  lam_overlap overlap;
  uint64_t *counts;
} long_pair;

static inline void prefetch_slot(const lam_overlap *overlap, lam_shingle shingle) {
  uint32_t place;
  bool is_ours = lam_shingle_place(overlap, lam_shingle_bits(shingle), &place);
  __builtin_prefetch(&overlap->slots[is_ours ? place : 0]);
}

/* The table is far larger than the cache, so each piece's slots are asked for before it is added.
 */
static lam_status overlap_part(void *state, int64_t part, lam_error *error) {
  long_pair pair = *(const long_pair *)state;
  lam_buffer *table = NULL;
  uint64_t counts = 0;
  pair.overlap.part = (uint32_t)part;
  LAM_TRY(clear_table(pair.context, &pair.overlap, &table, error));
  for (int side = 0; side < 2; side++) {
    lam_span text = pair.overlap.texts[side];
    for (uint32_t first = 0; first < text.size && lam_context_check(pair.context, NULL) == LAM_OK;
         first += PIECE_BYTES) {
      uint32_t stop = (uint32_t)lam_min(first + PIECE_BYTES, text.size);
      lam_shingle shingle;
      LAM_EACH_SHINGLE(&pair.rule, text, first, stop, shingle,
                       prefetch_slot(&pair.overlap, shingle))
      counts += count_piece(pair.rule, pair.overlap, side, first, stop);
    }
  }
  lam_buffer_release(table);
  lam_atomic_add(pair.counts, counts);
  return lam_context_check(pair.context, error);
}

lam_status lam_cpu_overlap(lam_ops *ops, const lam_overlap_job *job, lam_error *error) {
  shared_items items = {ops->context, job, job->count, 0};
  LAM_TRY(share_items(items, overlap_pairs, error));
  for (int64_t item = 0; item < job->count; item++) {
    if (!is_long_pair(job, item))
      continue;
    lam_span one = job->texts[0][item], other = job->texts[1][item];
    int64_t slots = lam_divide_up(lam_plan_overlap(one, other, INT64_MAX / 2).slot_count,
                                  ops->context->threads);
    long_pair pair = {ops->context, job->shingling,
                      lam_plan_overlap(one, other, lam_min(slots, most_slots(&items))),
                      &job->counts[item]};
    LAM_TRY(lam_parallel_for(ops->context, pair.overlap.part_count, overlap_part, &pair, error));
  }
  return LAM_OK;
}
