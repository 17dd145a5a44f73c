/* Sorts on the back end, and merges on the host what did not fit. */
#include "stages/sorter.h"

enum { LEAST_RUN_BUFFER_PAIRS = 32 };

typedef struct lam_run {
  lam_pair *buffer, *next, *end;
  int64_t offset, end_offset; /* of what is still in the file */
} run;

lam_sorter lam_sorter_make(lam_stage *stage, int32_t key_bits) {
  return (lam_sorter){.stage = stage,
                      .key_bits = key_bits,
                      .file.stage = stage,
                      .arena.pool = stage->context->host};
}

void lam_sorter_clear(lam_sorter *sorter) {
  if (!sorter->stage)
    return;
  lam_vector_clear(sorter->stage, &sorter->pairs);
  lam_scratch_close(&sorter->file);
  lam_arena_clear(&sorter->arena);
  *sorter = lam_sorter_make(sorter->stage, sorter->key_bits);
}

static int64_t run_pairs(const lam_sorter *sorter) {
  return sorter->stage->share / (int64_t)sizeof(lam_pair);
}

lam_status lam_pairs_sort(lam_stage *stage, lam_pairs pairs, int32_t key_bits) {
  lam_mark mark = lam_stage_mark(stage);
  lam_sort_job job = {pairs.items, NULL, pairs.count, key_bits};
  LAM_TRY(LAM_TEMPORARY(stage, job.spare, job.count));
  LAM_TRY(stage->ops.backend->stages->sort(&stage->ops, &job, stage->error));
  if (job.pairs != pairs.items)
    stage->ops.backend->copy(&stage->ops, job.spare, job.pairs,
                             job.count * (int64_t)sizeof(lam_pair));
  return lam_stage_rewind(stage, mark);
}

static lam_status sort_in_place(lam_sorter *sorter) {
  return lam_pairs_sort(sorter->stage, (lam_pairs){sorter->pairs.data, sorter->count},
                        sorter->key_bits);
}

static lam_status write_run(lam_sorter *sorter) {
  lam_stage *stage = sorter->stage;
  lam_mark mark = lam_stage_mark(stage);
  int64_t most = stage->host_share / (int64_t)sizeof(lam_pair);
  LAM_TRY(sort_in_place(sorter));
  for (int64_t first = 0; first < sorter->count; first += most) {
    const lam_pair *host = NULL;
    int64_t count = lam_min(sorter->count - first, most);
    LAM_TRY(LAM_TO_HOST(stage, host, (lam_pair *)sorter->pairs.data + first, count));
    LAM_TRY(lam_scratch_append(&sorter->file, host, count * (int64_t)sizeof *host));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  sorter->count = 0;
  sorter->run_count++;
  return LAM_OK;
}

lam_status lam_sorter_add(lam_sorter *sorter, lam_pairs pairs) {
  lam_stage *stage = sorter->stage;
  const int64_t size = sizeof(lam_pair);
  for (int64_t first = 0, count; first < pairs.count; first += count) {
    if (sorter->count == run_pairs(sorter))
      LAM_TRY(write_run(sorter));
    count = lam_min(pairs.count - first, run_pairs(sorter) - sorter->count);
    LAM_TRY(lam_vector_reserve(stage, &sorter->pairs, (sorter->count + count) * size,
                               sorter->count * size, stage->share));
    stage->ops.backend->copy(&stage->ops, (lam_pair *)sorter->pairs.data + sorter->count,
                             pairs.items + first, count * size);
    sorter->count += count;
  }
  sorter->total += pairs.count;
  return LAM_OK;
}

static int64_t buffer_pairs(const lam_sorter *sorter) {
  int64_t runs = lam_divide_up(sorter->total, run_pairs(sorter));
  return lam_max(sorter->stage->host_share / runs / (int64_t)sizeof(lam_pair),
                 LEAST_RUN_BUFFER_PAIRS);
}

static lam_status refill(lam_sorter *sorter, run *source) {
  int64_t size = lam_min(source->end_offset - source->offset,
                         buffer_pairs(sorter) * (int64_t)sizeof(lam_pair));
  source->next = source->buffer;
  source->end = source->buffer + size / (int64_t)sizeof(lam_pair);
  source->offset += size;
  return lam_scratch_read(&sorter->file, source->offset - size, source->buffer, size,
                          sorter->stage->error);
}

static bool comes_first(const run *a, const run *b) {
  return a->next->key != b->next->key ? a->next->key < b->next->key : a->offset < b->offset;
}

static void sift_down(lam_sorter *sorter, int64_t at) {
  run *heap = sorter->heap, moved = heap[at];
  for (int64_t child; (child = 2 * at + 1) < sorter->run_count; at = child) {
    child += child + 1 < sorter->run_count && comes_first(&heap[child + 1], &heap[child]);
    if (!comes_first(&heap[child], &moved))
      break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
}

static lam_status start_merge(lam_sorter *sorter) {
  lam_error *error = sorter->stage->error;
  int64_t run_bytes = run_pairs(sorter) * (int64_t)sizeof(lam_pair);
  lam_pair *buffers = NULL;
  LAM_TRY(write_run(sorter));
  lam_vector_clear(sorter->stage, &sorter->pairs);
  LAM_TRY(LAM_NEW(&sorter->arena, sorter->heap, sorter->run_count, error));
  LAM_TRY(LAM_TAKE(&sorter->arena, buffers, sorter->run_count * buffer_pairs(sorter), error));
  for (int64_t index = sorter->run_count - 1; index >= 0; index--) {
    sorter->heap[index] = (run){.buffer = buffers + index * buffer_pairs(sorter),
                                .offset = index * run_bytes,
                                .end_offset = lam_min((index + 1) * run_bytes, sorter->file.size)};
    LAM_TRY(refill(sorter, &sorter->heap[index]));
    sift_down(sorter, index);
  }
  return LAM_OK;
}

static void keep_history(lam_sorter *sorter, const lam_pair *pairs, int64_t count) {
  int64_t first = count - 1;
  while (first > 0 && pairs[first - 1].key == pairs[count - 1].key)
    first--;
  sorter->history_count = lam_min(count - first, LAM_COUNT_OF(sorter->history));
  sorter->omitted = (first == 0 ? sorter->omitted : 0) + count - first - sorter->history_count;
  memcpy(sorter->history, pairs + count - sorter->history_count,
         (size_t)sorter->history_count * sizeof *pairs);
  sorter->history[0] = pairs[first];
}

static lam_status merge(lam_sorter *sorter, lam_sorted *slice) {
  lam_stage *stage = sorter->stage;
  lam_pair *merged = NULL;
  slice->before = sorter->history_count;
  slice->omitted = sorter->omitted;
  int64_t count = slice->before + slice->count;
  LAM_TRY(LAM_TAKE(&stage->host, merged, count, stage->error));
  memcpy(merged, sorter->history, (size_t)slice->before * sizeof *merged);
  for (int64_t at = slice->before; at < count; at++) {
    run *lowest = sorter->heap;
    merged[at] = *lowest->next++;
    if (lowest->next == lowest->end && lowest->offset < lowest->end_offset)
      LAM_TRY(refill(sorter, lowest));
    else if (lowest->next == lowest->end)
      *lowest = sorter->heap[--sorter->run_count];
    sift_down(sorter, 0);
  }
  keep_history(sorter, merged, count);
  LAM_TRY(LAM_TO_BACKEND(stage, slice->pairs, merged, count));
  slice->pairs += slice->before;
  return LAM_OK;
}

lam_status lam_sorter_drain(lam_sorter *sorter, int64_t most,
                            lam_status (*visit)(void *state, lam_sorted slice), void *state) {
  lam_stage *stage = sorter->stage;
  lam_mark mark = lam_stage_mark(stage);
  bool is_merged = sorter->run_count > 0;
  LAM_TRY(is_merged ? start_merge(sorter) : sort_in_place(sorter));
  for (int64_t first = 0; first < sorter->total; first += most) {
    lam_sorted slice = {NULL, lam_min(sorter->total - first, most), first, 0};
    LAM_TRY(lam_stage_progress(stage, first, sorter->total));
    if (is_merged)
      LAM_TRY(merge(sorter, &slice));
    else
      slice.pairs = (const lam_pair *)sorter->pairs.data + first;
    LAM_TRY(visit(state, slice));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  lam_sorter_clear(sorter);
  return LAM_OK;
}

lam_status lam_count_runs(void *state, lam_sorted slice) {
  lam_run_counter *counter = state;
  lam_stage_summary *summary = &counter->stage->summary;
  const lam_pair *pairs = NULL;
  LAM_TRY(LAM_TO_HOST(counter->stage, pairs, slice.pairs, slice.count));
  for (int64_t i = 0; i < slice.count; i++) {
    uint64_t group = pairs[i].key >> counter->shift;
    counter->size = group == counter->group ? counter->size + 1 : 1;
    counter->group = group;
    summary->groups += counter->size == 1;
    summary->largest_group = lam_max(summary->largest_group, counter->size);
  }
  return LAM_OK;
}
