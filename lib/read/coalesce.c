/* Fetching a batch's ranges in few requests, for sources where each request has a price.
 *
 * Neighbouring ranges are joined into runs, which are read ahead into host memory. The pieces then
 * read from a stand-in for their source, which serves what the runs hold and passes on the rest. */
#include "core/search.h"
#include "read/reader.h"

#include <stdlib.h>

#define DEFAULT_GAP_BYTES (64 * LAM_KIB)
#define MOST_RUN_BYTES (8 * LAM_MIB)

typedef struct run {
  const lam_source *source;
  lam_read_request request;
  int64_t wanted_bytes;
  int64_t ranges;
} run;

typedef struct stand_in {
  lam_source source;
  const run *runs; /* ascending */
  int64_t count;
} stand_in;

typedef struct coalescing {
  lam_batch *batch;
  lam_arena *arena;
  run *runs;
  int64_t run_count;
  stand_in *stand_ins; /* by the address of their sources */
  int64_t source_count;
} coalescing;

static int compare_sources(const lam_source *a, const lam_source *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int compare_runs(const void *left, const void *right) {
  const run *a = left, *b = right;
  if (a->source != b->source)
    return compare_sources(a->source, b->source);
  return (a->request.offset > b->request.offset) - (a->request.offset < b->request.offset);
}

static int compare_with_stand_in(const void *source, const void *other) {
  return compare_sources(source, ((const stand_in *)other)->runs->source);
}

static lam_status serve(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                        lam_error *error) {
  const stand_in *self = state;
  const lam_read_request *held =
      &self->runs[LAM_FIND_START(self->runs, self->count, request.offset, offset)].request;
  const lam_source *source = self->runs->source;
  if (offset < held->offset || offset >= held->offset + held->size)
    return source->read(source->state, offset, size, bytes, count, error);
  *count = lam_min(size, held->offset + held->size - offset);
  memcpy(bytes, (const uint8_t *)held->bytes + (offset - held->offset), (size_t)*count);
  return LAM_OK;
}

static void add_range(coalescing *work, const lam_source *source, lam_range range) {
  if (range.size > 0 && lam_source_is_costly(source))
    work->runs[work->run_count++] =
        (run){source, {range.offset, range.size, NULL, 0}, range.size, 1};
}

static bool absorbs(run *last, const run *next) {
  int64_t gap = last->source->gap_bytes ? last->source->gap_bytes : DEFAULT_GAP_BYTES;
  int64_t distance = next->request.offset - last->request.offset;
  if (next->source != last->source || distance - last->request.size > gap ||
      distance + next->request.size > MOST_RUN_BYTES)
    return false;
  last->request.size = lam_max(last->request.size, distance + next->request.size);
  last->wanted_bytes += next->wanted_bytes;
  last->ranges++;
  return true;
}

/* A range that stays alone is read when it is needed, unless its source takes many at once. */
static void join_ranges(coalescing *work) {
  int64_t count = work->run_count;
  qsort(work->runs, (size_t)count, sizeof(run), compare_runs);
  work->run_count = 0;
  for (int64_t next = 0; next < count;) {
    run joined = work->runs[next++];
    while (next < count && absorbs(&joined, &work->runs[next]))
      next++;
    if (joined.ranges > 1 || joined.source->read_many)
      work->runs[work->run_count++] = joined;
  }
}

static lam_status make_stand_ins(coalescing *work, lam_error *error) {
  LAM_TRY(LAM_NEW(work->arena, work->stand_ins, work->run_count, error));
  for (run *next = work->runs; next < work->runs + work->run_count; next++) {
    uint8_t *bytes = NULL;
    LAM_TRY(LAM_TAKE(work->arena, bytes, next->request.size, error));
    next->request.bytes = bytes;
    __atomic_fetch_add(&work->batch->reader->stats.bytes_fetched,
                       next->request.size - next->wanted_bytes, __ATOMIC_RELAXED);
    if (next == work->runs || next->source != next[-1].source) {
      stand_in *made = &work->stand_ins[work->source_count++];
      *made = (stand_in){{made, next->source->name, next->source->size, .read = serve}, next, 0};
    }
    work->stand_ins[work->source_count - 1].count++;
  }
  return LAM_OK;
}

static lam_status ask_for_many(void *state, int64_t index, lam_error *error) {
  const coalescing *work = state;
  const stand_in *self = &work->stand_ins[index];
  const lam_source *source = self->runs->source;
  if (!source->read_many)
    return LAM_OK;
  lam_read_request *requests = calloc((size_t)self->count, sizeof *requests);
  if (!requests)
    return LAM_FAIL_MEMORY(error);
  for (int64_t i = 0; i < self->count; i++)
    requests[i] = self->runs[i].request;
  lam_error reason = {.message = "cannot read"};
  lam_status status = source->read_many(source->state, requests, self->count, &reason);
  run *runs = work->runs + (self->runs - work->runs);
  for (int64_t i = 0; i < self->count; i++)
    runs[i].request.count = lam_max(lam_min(requests[i].count, runs[i].request.size), 0);
  free(requests);
  if (status != LAM_OK && error)
    *error = reason;
  return lam_error_at(error, status, "%s", lam_source_name(source));
}

static lam_status finish_run(void *state, int64_t index, lam_error *error) {
  const coalescing *work = state;
  const run *next = &work->runs[index];
  lam_read_request request = next->request;
  lam_range rest = {request.offset + request.count, request.size - request.count};
  LAM_TRY(lam_context_check(work->batch->job.context, error));
  lam_status status =
      lam_source_read(next->source, rest, (uint8_t *)request.bytes + request.count, error);
  return lam_error_at(error, status, "%s", lam_source_name(next->source));
}

lam_status lam_batch_coalesce(lam_batch *batch, lam_error *error) {
  lam_context *context = batch->job.context;
  lam_piece *pieces = (void *)batch->pieces.data;
  int64_t count = batch->pieces.size / (int64_t)sizeof *pieces;
  coalescing work = {batch, .arena = &batch->arena};
  bool is_wanted = false;
  for (int64_t i = 0; i < count; i += batch->input->leaf_count)
    is_wanted |= lam_source_is_costly(pieces[i].source);
  if (!is_wanted || batch->is_tight)
    return LAM_OK;
  LAM_TRY(LAM_TAKE(work.arena, work.runs, 2 * count, error));
  for (const lam_piece *piece = pieces; piece < pieces + count; piece++) {
    add_range(&work, piece->source, piece->dictionary);
    add_range(&work, piece->source, piece->range);
  }
  join_ranges(&work);
  LAM_TRY(make_stand_ins(&work, error));
  LAM_TRY(lam_parallel_for(context, work.source_count, ask_for_many, &work, error));
  LAM_TRY(lam_parallel_for(context, work.run_count, finish_run, &work, error));
  for (lam_piece *piece = pieces; work.source_count > 0 && piece < pieces + count; piece++) {
    const stand_in *found = bsearch(piece->source, work.stand_ins, (size_t)work.source_count,
                                    sizeof *found, compare_with_stand_in);
    piece->source = found ? &found->source : piece->source;
  }
  return LAM_OK;
}
