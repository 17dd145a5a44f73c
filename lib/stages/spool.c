/* The back end turns columns into records and back, and the host moves whole records. */
#include "stages/spool.h"

#include "stages/window.h"

/* A cell on its way back: a span or its value, the array, and a reader's share. */
enum { BYTES_PER_CELL = 48, TAKEN_SHARE = 2 /* of the host's */ };

lam_status lam_spool_open(lam_stage *stage, const lam_flat_type *types, int64_t column_count,
                          int64_t queue_count, lam_spool *spool) {
  int64_t row_bytes = 0;
  for (int64_t column = 0; column < column_count; column++)
    row_bytes += BYTES_PER_CELL + types[column].width;
  *spool = (lam_spool){stage, types, column_count, .most_rows = lam_window_rows(stage, row_bytes)};
  return lam_buckets_open(stage, queue_count, &spool->buckets);
}

void lam_spool_close(lam_spool *spool) {
  lam_buckets_close(&spool->buckets);
}

static lam_span record_at(const uint8_t *bytes) {
  return (lam_span){bytes, lam_load32(bytes)};
}

static uint64_t label_of(const uint8_t *record) {
  return lam_load64(record + LAM_RECORD_SIZE_BYTES);
}

static uint8_t labelling_of(const lam_spool *spool, lam_routing routing, int64_t column) {
  if (routing.is_ordered)
    return column + 1 == spool->column_count ? LAM_LABEL_VALUE : LAM_LABEL_NONE;
  bool is_hashed = column < routing.hashed_columns || column + 1 == routing.also_hashed;
  return is_hashed ? LAM_LABEL_HASH : LAM_LABEL_NONE;
}

/* In temporary host memory. */
static lam_status make_records(lam_spool *spool, const lam_array *columns, lam_routing routing,
                               lam_span *records) {
  lam_stage *stage = spool->stage;
  int64_t rows = columns->length;
  lam_record_step step = {.seed = routing.seed};
  LAM_TRY(LAM_TEMPORARY(stage, step.places, rows + 1));
  LAM_TRY(LAM_TEMPORARY(stage, step.labels, rows));
  for (int64_t column = 0; column < spool->column_count; column++) {
    step.view = lam_view_of_array(&spool->types[column], &columns[column]);
    step.labelling = labelling_of(spool, routing, column);
    step.is_first = column == 0;
    lam_run_size_cells(stage, rows, &step);
  }
  LAM_TRY(stage->ops.backend->scan(&stage->ops, step.places, rows, &records->size, stage->error));
  if (records->size > UINT32_MAX)
    return LAM_FAIL(stage->error, LAM_ERROR_UNSUPPORTED, "a row has 4 GiB or more");
  LAM_TRY(LAM_TEMPORARY(stage, step.bytes, records->size));
  lam_run_write_heads(stage, rows, &step);
  for (int64_t column = 0; column < spool->column_count; column++) {
    step.view = lam_view_of_array(&spool->types[column], &columns[column]);
    lam_run_write_cells(stage, rows, &step);
  }
  return LAM_TO_HOST(stage, records->data, step.bytes, records->size);
}

lam_status lam_spool_add(lam_spool *spool, const lam_array *columns, lam_routing routing) {
  lam_span records;
  LAM_TRY(make_records(spool, columns, routing, &records));
  for (int64_t at = 0; at < records.size;) {
    lam_span record = record_at(records.data + at);
    uint64_t queue = lam_scale(label_of(record.data), (uint64_t)routing.queue_count);
    LAM_TRY(lam_buckets_add(&spool->buckets, routing.first_queue + (int64_t)queue, record,
                            (lam_span){0}));
    at += record.size;
  }
  return LAM_OK;
}

/* Takes the first records, up to the most rows. */
static lam_status make_columns(lam_spool *spool, lam_span *records, lam_array *columns) {
  lam_stage *stage = spool->stage;
  lam_record_step step = {0};
  int64_t *places = NULL, rows = 0, size = 0;
  int64_t most = lam_min(records->size / LAM_RECORD_HEAD_BYTES, spool->most_rows);
  LAM_TRY(LAM_TAKE(&stage->host, places, most, stage->error));
  for (; rows < most && size < records->size; size += record_at(records->data + size).size)
    places[rows++] = size;
  LAM_TRY(LAM_TO_BACKEND(stage, step.places, places, rows));
  LAM_TRY(LAM_TO_BACKEND(stage, step.bytes, records->data, size));
  *records = (lam_span){records->data + size, records->size - size};
  for (int64_t column = 0; column < spool->column_count; column++) {
    const lam_flat_type *type = &spool->types[column];
    LAM_TRY(lam_cells_open(stage, type, rows, true, &columns[column], &step.cells));
    lam_run_read_cells(stage, rows, &step);
    LAM_TRY(lam_cells_close(stage, type, step.cells, &columns[column]));
  }
  return LAM_OK;
}

static lam_status visit_records(lam_spool *spool, lam_span records, lam_rows_visit visit,
                                void *state) {
  lam_stage *stage = spool->stage;
  lam_mark mark = lam_stage_mark(stage);
  while (records.size > 0) {
    lam_array *columns = NULL;
    LAM_TRY(LAM_NEW(&stage->host, columns, spool->column_count, stage->error));
    lam_status status = make_columns(spool, &records, columns);
    if (status == LAM_OK)
      status = visit(state, columns);
    lam_arrays_release(stage, columns, spool->column_count);
    LAM_TRY(status);
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

lam_status lam_spool_read(lam_spool *spool, int64_t queue, lam_rows_visit visit, void *state) {
  lam_stage *stage = spool->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (lam_span records = {.size = 1}; records.size > 0;) {
    LAM_TRY(lam_buckets_take(&spool->buckets, queue, stage->host_share / TAKEN_SHARE, &records));
    LAM_TRY(visit_records(spool, records, visit, state));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

typedef struct run {
  lam_bytes records;
  int64_t at;
} run;

typedef struct merging {
  lam_spool *spool;
  run *runs;
  lam_pair *heap; /* each run's next label, and its number */
  int64_t count;
  lam_bytes merged;
} merging;

static lam_status refill(merging *work, int64_t queue) {
  lam_stage *stage = work->spool->stage;
  lam_mark mark = lam_stage_mark(stage);
  run *source = &work->runs[queue];
  lam_span records;
  source->records.size = source->at = 0;
  LAM_TRY(lam_buckets_take(&work->spool->buckets, queue, 0, &records));
  LAM_TRY(lam_bytes_append(&source->records, records.data, records.size, stage->error));
  return lam_stage_rewind(stage, mark);
}

/* Gives the run at this place of the heap its next label, and lets it sink. */
static lam_status advance(merging *work, int64_t at) {
  lam_pair *heap = work->heap, moved = heap[at];
  const run *source = &work->runs[moved.value];
  if (source->at == source->records.size)
    LAM_TRY(refill(work, (int64_t)moved.value));
  moved.key = source->records.size ? label_of(source->records.data + source->at) : UINT64_MAX;
  for (int64_t child; (child = 2 * at + 1) < work->count; at = child) {
    child += child + 1 < work->count && heap[child + 1].key < heap[child].key;
    if (heap[child].key >= moved.key)
      break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
  return LAM_OK;
}

static lam_status merge(merging *work, lam_rows_visit visit, void *state) {
  lam_stage *stage = work->spool->stage;
  for (int64_t at = work->count - 1; at >= 0; at--) {
    work->runs[at].records.pool = stage->context->host;
    work->heap[at].value = (uint64_t)at;
    LAM_TRY(advance(work, at));
  }
  while (work->heap->key != UINT64_MAX) {
    run *source = &work->runs[work->heap->value];
    lam_span record = record_at(source->records.data + source->at);
    source->at += record.size;
    LAM_TRY(lam_bytes_append(&work->merged, record.data, record.size, stage->error));
    LAM_TRY(advance(work, 0));
    if (work->merged.size < stage->host_share / TAKEN_SHARE && work->heap->key != UINT64_MAX)
      continue;
    LAM_TRY(
        visit_records(work->spool, (lam_span){work->merged.data, work->merged.size}, visit, state));
    work->merged.size = 0;
  }
  return LAM_OK;
}

lam_status lam_spool_merge(lam_spool *spool, lam_rows_visit visit, void *state) {
  lam_stage *stage = spool->stage;
  merging work = {spool, .count = spool->buckets.count, .merged.pool = stage->context->host};
  LAM_TRY(LAM_NEW(&spool->buckets.arena, work.runs, work.count, stage->error));
  LAM_TRY(LAM_NEW(&spool->buckets.arena, work.heap, work.count, stage->error));
  lam_status status = merge(&work, visit, state);
  for (int64_t at = 0; at < work.count; at++)
    lam_bytes_clear(&work.runs[at].records);
  lam_bytes_clear(&work.merged);
  return status;
}
