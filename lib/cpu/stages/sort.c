/* A radix sort of pairs, from the lowest digit up, with a part of the array for each thread. */
#include "cpu/stages/stages.h"

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, LEAST_PART_PAIRS = 1 << 15 };

typedef struct sorting {
  const lam_sort_job *job;
  int64_t part_pairs;
  int shift;
  uint64_t mask;
  int64_t (*places)[DIGITS]; /* for each part */
} sorting;

static lam_status count_digits(void *state, int64_t part, lam_error *error) {
  (void)error;
  const sorting work = *(const sorting *)state;
  const lam_pair *pairs = work.job->pairs;
  int64_t end = lam_min((part + 1) * work.part_pairs, work.job->count);
  memset(work.places[part], 0, sizeof work.places[part]);
  for (int64_t i = part * work.part_pairs; i < end; i++)
    work.places[part][pairs[i].key >> work.shift & work.mask]++;
  return LAM_OK;
}

static lam_status scatter(void *state, int64_t part, lam_error *error) {
  (void)error;
  const sorting work = *(const sorting *)state;
  const lam_sort_job job = *work.job;
  int64_t end = lam_min((part + 1) * work.part_pairs, job.count);
  for (int64_t i = part * work.part_pairs; i < end; i++)
    job.spare[work.places[part][job.pairs[i].key >> work.shift & work.mask]++] = job.pairs[i];
  return LAM_OK;
}

lam_status lam_cpu_sort(lam_ops *ops, lam_sort_job *job, lam_error *error) {
  sorting work = {job, lam_max(lam_divide_up(job->count, ops->context->threads), LEAST_PART_PAIRS),
                  .shift = 0};
  int64_t parts = lam_divide_up(job->count, work.part_pairs);
  LAM_TRY(LAM_TAKE(&ops->scratch, work.places, parts, error));
  for (; work.shift < job->key_bits; work.shift += DIGIT_BITS) {
    LAM_TRY(lam_context_check(ops->context, error));
    work.mask = lam_low_bits((int)lam_min(job->key_bits - work.shift, DIGIT_BITS));
    LAM_TRY(lam_parallel_for(ops->context, parts, count_digits, &work, error));
    for (int64_t digit = 0, sum = 0; digit < DIGITS; digit++) {
      for (int64_t part = 0; part < parts; part++) {
        int64_t count = work.places[part][digit];
        work.places[part][digit] = sum;
        sum += count;
      }
    }
    LAM_TRY(lam_parallel_for(ops->context, parts, scatter, &work, error));
    *job = (lam_sort_job){job->spare, job->pairs, job->count, job->key_bits};
  }
  return LAM_OK;
}
