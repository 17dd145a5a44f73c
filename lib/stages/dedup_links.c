/* Finds the links of dedup. Hashes only propose pairs; the texts themselves decide. */
#include "stages/dedup.h"

#include <math.h>

enum {
  SIGNING_BYTES_PER_BAND = 16,
  OVERLAP_BYTES_PER_PAIR = 256,
  TABLE_SHARES = 2,
  CPU_TEXTS_PER_THREAD = 4096 /* between two reports of progress */
};

/* Of the pairs right at the threshold. The rest of the promised 1% is left for short texts, whose
 * bins are not independent. */
#define MISSED_FRACTION 0.003

static int64_t texts_at_once(const lam_stage *stage, int64_t bytes_each) {
  int64_t most = stage->ops.backend->on_device
                     ? stage->slice_items
                     : (int64_t)stage->context->threads * CPU_TEXTS_PER_THREAD;
  return lam_max(lam_min(stage->host_share / bytes_each, most), 1);
}

typedef lam_status (*visit_texts)(lam_dedup_job *job, lam_dedup_step *step, int64_t count);

static lam_status each_range(lam_dedup_job *job, int64_t most, visit_texts visit) {
  lam_stage *stage = job->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0, count; first < job->texts.rows; first += count) {
    lam_dedup_step step = job->common;
    step.first_row = first;
    count = lam_min(job->texts.rows - first, most);
    LAM_TRY(lam_stage_progress(stage, first, job->texts.rows));
    LAM_TRY(lam_store_range(&job->texts, first, &count, &step.texts[0]));
    LAM_TRY(visit(job, &step, count));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

/* Visits pairs of rows with both their texts, and a zeroed number for each. */
static lam_status each_pair(lam_dedup_job *job, lam_pairs pairs, visit_texts visit) {
  lam_stage *stage = job->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0, count; first < pairs.count; first += count) {
    lam_dedup_step step = job->common;
    lam_field_step fields[2];
    step.pairs = pairs.items + first;
    count = lam_min(pairs.count - first, texts_at_once(stage, OVERLAP_BYTES_PER_PAIR));
    lam_dedup_fields(job, step.pairs, fields);
    LAM_TRY(lam_store_pick(&job->texts, fields, 2, &count, step.texts));
    LAM_TRY(LAM_ZEROED(stage, step.numbers, count));
    LAM_TRY(visit(job, &step, count));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

static lam_status add_links(lam_dedup_job *job, lam_pairs links, uint64_t *later_rows) {
  lam_dedup_step step = job->common;
  step.pairs = links.items;
  step.set = later_rows;
  LAM_TRY(LAM_TEMPORARY(job->stage, step.output, links.count));
  lam_run_note_links(job->stage, links.count, &step);
  LAM_TRY(lam_forest_link(&job->forest, (lam_pairs){step.output, links.count}));
  return job->keeps_links ? lam_sorter_add(&job->links, links) : LAM_OK;
}

static lam_dedup_step step_on(const lam_dedup_job *job, lam_sorted slice) {
  lam_dedup_step step = job->common;
  step.pairs = slice.pairs;
  step.before = slice.before;
  step.omitted = slice.omitted;
  return step;
}

static lam_status hash_texts(lam_dedup_job *job, lam_dedup_step *step, int64_t count) {
  lam_pairs hashes;
  LAM_TRY(LAM_ZEROED(job->stage, step->numbers, count));
  lam_team_hash_texts(job->stage, count, true, step);
  LAM_TRY(LAM_COLLECT(job->stage, list_hashes, count, step, &hashes));
  return job->visit_hashes(job->visitor, (lam_sorted){hashes.items, .count = hashes.count});
}

lam_status lam_dedup_each_hash(lam_dedup_job *job, int64_t most,
                               lam_status (*visit)(void *state, lam_sorted hashes), void *state) {
  job->visit_hashes = visit;
  job->visitor = state;
  return each_range(job, most, hash_texts);
}

static lam_status sort_hashes(void *sorter, lam_sorted hashes) {
  return lam_sorter_add(sorter, (lam_pairs){(lam_pair *)hashes.pairs, hashes.count});
}

lam_status lam_dedup_hash_rows(lam_dedup_job *job) {
  job->buckets = lam_sorter_make(job->stage, LAM_WORD_BITS);
  return lam_dedup_each_hash(job, job->stage->slice_items, sort_hashes, &job->buckets);
}

static lam_status compare_texts(lam_dedup_job *job, lam_dedup_step *step, int64_t count) {
  lam_pairs links, collisions;
  lam_team_compare_texts(job->stage, count, true, step);
  LAM_TRY(LAM_COLLECT(job->stage, list_equal_links, count, step, &links));
  LAM_TRY(add_links(job, links, job->dropped.data));
  if (links.count == count)
    return LAM_OK;
  LAM_TRY(LAM_COLLECT(job->stage, list_collisions, count, step, &collisions));
  return lam_sorter_add(&job->waiting, collisions);
}

lam_status lam_dedup_compare(lam_dedup_job *job, lam_pairs candidates) {
  return each_pair(job, candidates, compare_texts);
}

/* Unpacked candidates are compared elsewhere. */
static lam_status pair_with_firsts(void *state, lam_sorted slice) {
  lam_dedup_job *job = state;
  lam_dedup_step step = step_on(job, slice);
  lam_pairs pairs;
  LAM_TRY(LAM_COLLECT(job->stage, pair_with_first, slice.count, &step, &pairs));
  return step.is_unpacked ? lam_sorter_add(&job->waiting, pairs) : lam_dedup_compare(job, pairs);
}

lam_status lam_dedup_propose_firsts(lam_dedup_job *job) {
  return lam_sorter_drain(&job->buckets, job->stage->slice_items, pair_with_firsts, job);
}

/* Rows that differ from the first with their hash go round again, among themselves. */
lam_status lam_dedup_link_equal(lam_dedup_job *job) {
  lam_stage *stage = job->stage;
  lam_stage_phase(stage, "exact");
  LAM_TRY(lam_dedup_hash_rows(job));
  while (job->buckets.total > 0) {
    job->waiting = lam_sorter_make(stage, LAM_WORD_BITS);
    LAM_TRY(lam_dedup_propose_firsts(job));
    job->buckets = job->waiting;
    job->waiting = (lam_sorter){0};
  }
  return LAM_OK;
}

/* The longest bands, which propose the fewest false pairs, of which enough fit the signature. */
static lam_sign_job choose_bands(double threshold) {
  for (int32_t bins = LAM_BINS;; bins--) {
    double bands = fmax(ceil(log(MISSED_FRACTION) / log1p(-pow(threshold, bins))), 1);
    if (bands * bins <= LAM_BINS)
      return (lam_sign_job){.bands = (int32_t)bands, .band_bins = bins};
  }
}

static lam_status sign_texts(lam_dedup_job *job, lam_dedup_step *step, int64_t count) {
  lam_stage *stage = job->stage;
  lam_sign_job sign = choose_bands(step->threshold);
  lam_pairs rows;
  const int64_t *longest = NULL;
  LAM_TRY(LAM_ZEROED(stage, step->numbers, 1));
  LAM_TRY(LAM_COLLECT(stage, list_signed_rows, count, step, &rows));
  LAM_TRY(LAM_TO_HOST(stage, longest, step->numbers, 1));
  if (*longest > LAM_LONGEST_TEXT)
    return LAM_FAIL(stage->error, LAM_ERROR_UNSUPPORTED,
                    "column \"%s\" has a text of 1 GiB or more, which only --exact takes",
                    job->options.text);
  sign.shingling = step->shingling;
  sign.texts = step->texts[0];
  sign.first_row = step->first_row;
  sign.rows = rows.items;
  sign.count = rows.count;
  LAM_TRY(LAM_TEMPORARY(stage, sign.buckets, rows.count * sign.bands));
  LAM_TRY(stage->ops.backend->stages->sign(&stage->ops, &sign, stage->error));
  return lam_sorter_add(&job->buckets, (lam_pairs){sign.buckets, rows.count * sign.bands});
}

static lam_status propose_mates(void *state, lam_sorted slice) {
  lam_dedup_job *job = state;
  lam_dedup_step step = step_on(job, slice);
  lam_pairs mates;
  const int64_t *large = NULL;
  LAM_TRY(LAM_ZEROED(job->stage, step.numbers, 1));
  LAM_TRY(LAM_COLLECT(job->stage, pair_with_mates, slice.count, &step, &mates));
  LAM_TRY(LAM_TO_HOST(job->stage, large, step.numbers, 1));
  job->stage->summary.large_buckets += *large;
  return lam_sorter_add(&job->waiting, mates);
}

static lam_status measure_overlaps(lam_dedup_job *job, lam_dedup_step *step, int64_t count) {
  lam_stage *stage = job->stage;
  lam_pairs links;
  lam_overlap_job overlap = {step->shingling,
                             {step->texts[0], step->texts[1]},
                             count,
                             stage->share * TABLE_SHARES,
                             step->numbers};
  LAM_TRY(stage->ops.backend->stages->overlap(&stage->ops, &overlap, stage->error));
  LAM_TRY(LAM_COLLECT(stage, list_near_links, count, step, &links));
  return add_links(job, links, NULL);
}

/* Passing over connected rows changes no group, but `pairs` must not depend on the memory. */
static lam_status verify_candidates(void *state, lam_sorted slice) {
  lam_dedup_job *job = state;
  lam_dedup_step step = step_on(job, slice);
  bool may_pass_over = !job->needs_all_links && !job->forest.window_nodes;
  step.parents = may_pass_over ? job->forest.parents.data : NULL;
  step.wave = may_pass_over ? LAM_WAVE_FIRST : LAM_WAVE_ALL;
  for (; step.wave <= (may_pass_over ? LAM_WAVE_REST : LAM_WAVE_ALL); step.wave++) {
    lam_pairs chosen;
    LAM_TRY(LAM_COLLECT(job->stage, choose_candidates, slice.count, &step, &chosen));
    LAM_TRY(each_pair(job, chosen, measure_overlaps));
  }
  return LAM_OK;
}

lam_status lam_dedup_sign_rows(lam_dedup_job *job) {
  int64_t signing_bytes = LAM_BINS * (int64_t)sizeof(uint32_t) +
                          choose_bands(job->common.threshold).bands * SIGNING_BYTES_PER_BAND;
  job->buckets = lam_sorter_make(job->stage, LAM_BUCKET_BITS);
  return each_range(job, texts_at_once(job->stage, signing_bytes), sign_texts);
}

lam_status lam_dedup_propose_mates(lam_dedup_job *job) {
  int64_t most_mates = job->stage->share / (int64_t)sizeof(lam_pair) / LAM_FULL_BUCKET;
  return lam_sorter_drain(&job->buckets, lam_min(job->stage->slice_items, most_mates),
                          propose_mates, job);
}

lam_status lam_dedup_verify(lam_dedup_job *job) {
  return lam_sorter_drain(&job->waiting, job->stage->slice_items, verify_candidates, job);
}

lam_status lam_dedup_link_near(lam_dedup_job *job) {
  lam_stage *stage = job->stage;
  lam_stage_phase(stage, "sign");
  LAM_TRY(lam_dedup_sign_rows(job));
  lam_stage_phase(stage, "bucket");
  job->waiting = lam_sorter_make(stage, 2 * job->common.row_bits);
  LAM_TRY(lam_dedup_propose_mates(job));
  lam_stage_phase(stage, "verify");
  return lam_dedup_verify(job);
}
