/* Keeps a column for random access, in memory or in the scratch folder. */
#include "stages/store.h"

enum {
  BYTES_PER_ROW = 48 /* of its offset, and of its span as the vector grows */,
  READ_AT_ONCE = 64
};

typedef struct place {
  int64_t offset, size;
} place;

lam_column_store lam_store_make(lam_stage *stage, int64_t most_bytes) {
  return (lam_column_store){.stage = stage,
                            .most_bytes = most_bytes,
                            .batches.pool = stage->context->host,
                            .values.stage = stage,
                            .places.stage = stage};
}

static void release_batches(lam_column_store *store) {
  struct ArrowArray *batches = (void *)store->batches.data;
  lam_vector_clear(store->stage, &store->spans);
  for (int64_t i = 0; i < store->batches.size / (int64_t)sizeof *batches; i++)
    batches[i].release(&batches[i]);
  lam_bytes_clear(&store->batches);
}

void lam_store_clear(lam_column_store *store) {
  if (!store->stage)
    return;
  lam_pass_close(&store->pass);
  release_batches(store);
  lam_scratch_close(&store->values);
  lam_scratch_close(&store->places);
}

/* Values that lie side by side, as most do, go out in one write. */
static lam_status write_values(lam_column_store *store, const lam_span *spans, int64_t count) {
  place *places = NULL;
  lam_span waiting = {0};
  LAM_TRY(LAM_TAKE(&store->stage->host, places, count, store->stage->error));
  for (int64_t i = 0; i < count; i++) {
    places[i] = (place){store->values.size + waiting.size, spans[i].size};
    if (spans[i].size <= 0)
      continue;
    if (!waiting.data || spans[i].data != waiting.data + waiting.size) {
      LAM_TRY(lam_scratch_append(&store->values, waiting.data, waiting.size));
      waiting = (lam_span){spans[i].data, 0};
    }
    waiting.size += spans[i].size;
  }
  LAM_TRY(lam_scratch_append(&store->values, waiting.data, waiting.size));
  return lam_scratch_append(&store->places, places, count * (int64_t)sizeof *places);
}

static lam_status spill(lam_column_store *store, const lam_span *spans, int64_t total) {
  lam_stage *stage = store->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0, count; first < total; first += count) {
    const lam_span *host = NULL;
    count = lam_min(total - first, stage->host_share / (int64_t)sizeof(place));
    LAM_TRY(lam_spans_fit(stage, spans + first, stage->host_share, &count));
    LAM_TRY(lam_spans_to_host(stage, spans + first, count, &host));
    LAM_TRY(write_values(store, host, count));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

static lam_status add_slice(lam_column_store *store, int64_t first, int64_t count) {
  lam_stage *stage = store->stage;
  const int64_t size = sizeof(lam_span);
  lam_span *spans = NULL;
  int64_t *offsets = NULL, bytes, kept = store->rows;
  LAM_TRY(LAM_TEMPORARY(stage, spans, count));
  LAM_TRY(lam_pass_spans(&store->pass, store->field, first, count, 1, spans));
  LAM_TRY(lam_spans_measure(stage, spans, count, &offsets, &bytes));
  store->rows += count;
  store->bytes += bytes;
  if (!store->is_spilled && store->bytes + store->rows * BYTES_PER_ROW > store->most_bytes) {
    store->is_spilled = true;
    LAM_TRY(spill(store, store->spans.data, kept));
    release_batches(store);
  }
  if (store->is_spilled)
    return spill(store, spans, count);
  LAM_TRY(lam_vector_reserve(stage, &store->spans, store->rows * size, kept * size, INT64_MAX));
  stage->ops.backend->copy(&stage->ops, (lam_span *)store->spans.data + kept, spans, count * size);
  return LAM_OK;
}

static lam_status add_batch(void *state) {
  lam_column_store *store = state;
  lam_stage *stage = store->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0; first < store->pass.rows; first += stage->slice_items) {
    LAM_TRY(add_slice(store, first, lam_min(store->pass.rows - first, stage->slice_items)));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  if (store->is_spilled)
    return LAM_OK;
  struct ArrowArray *batch = &store->pass.batch.array;
  LAM_TRY(lam_bytes_append(&store->batches, batch, sizeof *batch, stage->error));
  batch->release = NULL;
  return LAM_OK;
}

lam_status lam_store_load(lam_column_store *store, const lam_batch_source *source,
                          const char *column, bool is_text) {
  lam_error *error = store->stage->error;
  LAM_TRY(lam_pass_open(store->stage, source, (lam_names){&column, 1}, &store->pass));
  LAM_TRY(lam_pass_find(&store->pass, column, &store->field));
  lam_flat_type type = lam_flat_type_of(store->field);
  if (is_text && type.layout == LAM_LAYOUT_FIXED)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "column \"%s\" does not hold text", column);
  if (!lam_flat_types_agree(&store->type, &type))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "column \"%s\" has one type in the input and another in --against", column);
  if (type.layout != LAM_LAYOUT_NULL || !store->type.format[0])
    store->type = type;
  LAM_TRY(lam_pass_run(&store->pass, add_batch, store));
  lam_pass_close(&store->pass);
  return LAM_OK;
}

/* Turns places into spans, given that their bytes are joined in order. */
static lam_status make_spans(lam_stage *stage, const place *places, int64_t count, lam_span joined,
                             const lam_span **spans) {
  const uint8_t *bytes = NULL;
  lam_span *host = NULL;
  LAM_TRY(LAM_TO_BACKEND(stage, bytes, joined.data, joined.size));
  LAM_TRY(LAM_TAKE(&stage->host, host, count, stage->error));
  for (int64_t i = 0; i < count; bytes += lam_max(places[i++].size, 0))
    host[i] = (lam_span){bytes, places[i].size};
  return LAM_TO_BACKEND(stage, *spans, host, count);
}

/* About as many rows as fill a share, so that few places are read in vain. */
static int64_t likely_rows(const lam_column_store *store, int64_t count) {
  int64_t row_bytes = store->bytes / store->rows + BYTES_PER_ROW;
  return lam_min(count, store->stage->host_share / row_bytes + 1);
}

lam_status lam_store_range(lam_column_store *store, int64_t first, int64_t *count,
                           const lam_span **spans) {
  lam_stage *stage = store->stage;
  if (!store->is_spilled) {
    *spans = (const lam_span *)store->spans.data + first;
    return LAM_OK;
  }
  place *places = NULL;
  uint8_t *bytes = NULL;
  *count = likely_rows(store, *count);
  LAM_TRY(LAM_TAKE(&stage->host, places, *count, stage->error));
  LAM_TRY(lam_scratch_read(&store->places, first * (int64_t)sizeof *places, places,
                           *count * (int64_t)sizeof *places, stage->error));
  int64_t size = lam_max(places[0].size, 0), taken = 1;
  for (; taken < *count && size + places[taken].size <= stage->host_share; taken++)
    size += lam_max(places[taken].size, 0);
  *count = taken;
  LAM_TRY(LAM_TAKE(&stage->host, bytes, size, stage->error));
  LAM_TRY(lam_scratch_read(&store->values, places[0].offset, bytes, size, stage->error));
  return make_spans(stage, places, taken, (lam_span){bytes, size}, spans);
}

typedef struct picking {
  const lam_column_store *store;
  lam_field_step field; /* on pairs in host memory */
  int64_t count;
  place *places;
  int64_t *starts; /* in `bytes` */
  uint8_t *bytes;  /* NULL while the places are being read */
} picking;

static lam_status read_picked(void *state, int64_t part, lam_error *error) {
  const picking *work = state;
  for (int64_t i = part * READ_AT_ONCE; i < lam_min((part + 1) * READ_AT_ONCE, work->count); i++) {
    place *found = &work->places[i];
    LAM_TRY(work->bytes ? lam_scratch_read(&work->store->values, found->offset,
                                           work->bytes + work->starts[i], found->size, error)
                        : lam_scratch_read(&work->store->places,
                                           (int64_t)(lam_field_of(&work->field, i) * sizeof *found),
                                           found, sizeof *found, error));
  }
  return LAM_OK;
}

static lam_status run_picking(lam_stage *stage, picking *work) {
  return lam_parallel_for(stage->context, lam_divide_up(work->count, READ_AT_ONCE), read_picked,
                          work, stage->error);
}

/* Reads the places, and lowers `*count` to the rows whose values fit a share. */
static lam_status find_picked(lam_stage *stage, picking *work, int64_t *count) {
  work->count = *count;
  LAM_TRY(LAM_TO_HOST(stage, work->field.pairs, work->field.pairs, *count));
  LAM_TRY(LAM_TAKE(&stage->host, work->places, *count, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, work->starts, *count + 1, stage->error));
  LAM_TRY(run_picking(stage, work));
  for (int64_t i = 0; i < *count; i++) {
    work->starts[i + 1] = work->starts[i] + lam_max(work->places[i].size, 0);
    if (i > 0 && work->starts[i + 1] > stage->host_share)
      *count = i;
  }
  return LAM_OK;
}

static lam_status pick_spilled(lam_column_store *store, const lam_field_step *fields,
                               int field_count, int64_t *count, const lam_span **spans) {
  lam_stage *stage = store->stage;
  picking all[2];
  *count = likely_rows(store, *count);
  for (int field = 0; field < field_count; field++) {
    all[field] = (picking){store, fields[field], .count = 0};
    LAM_TRY(find_picked(stage, &all[field], count));
  }
  for (picking *work = all; work < all + field_count; work++) {
    work->count = *count;
    LAM_TRY(LAM_TAKE(&stage->host, work->bytes, work->starts[*count], stage->error));
    LAM_TRY(run_picking(stage, work));
    LAM_TRY(make_spans(stage, work->places, *count, (lam_span){work->bytes, work->starts[*count]},
                       spans++));
  }
  return LAM_OK;
}

lam_status lam_store_pick(lam_column_store *store, const lam_field_step *fields, int field_count,
                          int64_t *count, const lam_span **spans) {
  if (store->is_spilled)
    return pick_spilled(store, fields, field_count, count, spans);
  for (int field = 0; field < field_count; field++) {
    lam_field_step step = fields[field];
    step.from = store->spans.data;
    LAM_TRY(LAM_TEMPORARY(store->stage, step.spans, *count));
    lam_run_pick_field(store->stage, *count, &step);
    spans[field] = step.spans;
  }
  return LAM_OK;
}
