/* Reading and writing the tables that steps exchange. */
#include "stages/partitions/work.h"

enum { HOST_BYTES_PER_ROW = 64 };
#define MOST_BATCH_BYTES (512 * LAM_MIB)

const lam_word_table lam_links_table = {2, {{"low", "l"}, {"high", "l"}}, NULL};
const lam_word_table lam_labels_table = {2, {{"row", "l"}, {"group", "l"}}, NULL};
const lam_word_table lam_drops_table = {1, {{"high", "l"}}, NULL};

typedef struct reading {
  lam_work_state *work;
  const lam_word_table *table;
  lam_visit_words visit;
  lam_pass pass;
  int64_t places[LAM_MOST_WORDS];
  const lam_field *other;
} reading;

int64_t lam_host_slice(const lam_stage *stage) {
  return lam_min(stage->slice_items, stage->host_share / HOST_BYTES_PER_ROW);
}

static lam_status read_slice(reading *self, int64_t first, int64_t count) {
  lam_stage *stage = self->work->stage;
  const struct ArrowArray *batch = &self->pass.batch.array;
  lam_words rows = {.count = count};
  for (int i = 0; i < self->table->width; i++) {
    const struct ArrowArray *column = batch->children[self->places[i]];
    LAM_TRY(lam_expect(self->work, column->null_count == 0 || !column->buffers[LAM_PART_VALIDITY]));
    const int64_t *words = column->buffers[LAM_PART_VALUES];
    LAM_TRY(
        LAM_TO_HOST(stage, rows.columns[i], words + batch->offset + column->offset + first, count));
  }
  if (self->other) {
    LAM_TRY(LAM_TEMPORARY(stage, rows.spans, count));
    LAM_TRY(lam_pass_spans(&self->pass, self->other, first, count, 1, rows.spans));
  }
  return self->visit(self->work, &rows);
}

static lam_status read_batch(void *state) {
  reading *self = state;
  lam_stage *stage = self->work->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0; first < self->pass.rows; first += lam_host_slice(stage)) {
    LAM_TRY(read_slice(self, first, lam_min(self->pass.rows - first, lam_host_slice(stage))));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

static lam_status read_table(reading *self, const lam_batch_source *source) {
  const lam_word_table *table = self->table;
  const char *names[LAM_MOST_WORDS + 1];
  for (int i = 0; i < table->width; i++)
    names[i] = table->columns[i].name;
  names[table->width] = table->other;
  LAM_TRY(lam_pass_open(self->work->stage, source,
                        (lam_names){names, table->width + (table->other != NULL)}, &self->pass));
  for (int i = 0; i < table->width; i++) {
    const lam_field *field = NULL;
    LAM_TRY(lam_pass_find(&self->pass, names[i], &field));
    LAM_TRY(lam_expect(self->work,
                       !field->parent->parent && !field->type.index_width &&
                           strcmp(lam_flat_type_of(field).format, table->columns[i].format) == 0));
    self->places[i] = field - field->parent->children;
  }
  if (table->other)
    LAM_TRY(lam_pass_find(&self->pass, table->other, &self->other));
  return lam_pass_run(&self->pass, read_batch, self);
}

lam_status lam_words_read(lam_work_state *work, const lam_batch_source *source,
                          const lam_word_table *table, lam_visit_words visit) {
  reading self = {work, table, .visit = visit};
  lam_status status = source ? read_table(&self, source) : LAM_OK;
  lam_pass_close(&self.pass);
  return status;
}

lam_status lam_column_type(lam_stage *stage, const lam_batch_source *source, const char *name,
                           lam_flat_type *type) {
  lam_pass pass;
  const lam_field *field = NULL;
  lam_status status = lam_pass_open(stage, source, (lam_names){&name, 1}, &pass);
  if (status == LAM_OK)
    status = lam_pass_find(&pass, name, &field);
  if (status == LAM_OK)
    *type = lam_flat_type_of(field);
  lam_pass_close(&pass);
  return status;
}

static lam_status add_drops(lam_work_state *work, const lam_words *rows) {
  for (const int64_t *row = rows->columns[0]; row < rows->columns[0] + rows->count; row++) {
    LAM_TRY(lam_expect(work, lam_is_own(work, *row)));
    lam_set_add(work->array, (uint64_t)(*row - work->job->first));
  }
  return LAM_OK;
}

lam_status lam_read_drops(lam_work_state *work, const lam_batch_source *source) {
  uint64_t *set = NULL;
  LAM_TRY(
      LAM_NEW(&work->stage->host, set, work->job->count / LAM_WORD_BITS + 1, work->stage->error));
  work->array = set;
  return lam_words_read(work, source, &lam_drops_table, add_drops);
}

lam_status lam_words_open(lam_stage *stage, const lam_batch_sink *sink, const lam_word_table *table,
                          const lam_flat_type *type) {
  lam_result_column columns[LAM_MOST_WORDS + 1];
  memcpy(columns, table->columns, sizeof table->columns);
  columns[table->width] = (lam_result_column){table->other, type ? type->format : NULL};
  return lam_result_open(stage, sink, columns, table->width + (type != NULL));
}

lam_status lam_words_make(lam_stage *stage, int width, int64_t room, lam_words *rows) {
  *rows = (lam_words){0};
  for (int i = 0; i < width; i++)
    LAM_TRY(LAM_TAKE(&stage->host, rows->columns[i], room + 1, stage->error));
  return LAM_OK;
}

lam_status lam_words_pick(lam_column_store *store, lam_field_step field, int width, int64_t *count,
                          lam_words *rows) {
  lam_stage *stage = store->stage;
  const lam_span *spans = NULL;
  LAM_TRY(lam_store_pick(store, &field, 1, count, &spans));
  LAM_TRY(lam_spans_fit(stage, spans, lam_min(stage->share, MOST_BATCH_BYTES), count));
  LAM_TRY(lam_words_make(stage, width, *count, rows));
  rows->spans = (lam_span *)spans;
  return LAM_OK;
}

static lam_status make_columns(lam_stage *stage, const lam_words *rows, const lam_flat_type *type,
                               lam_array *columns, int *count) {
  for (; *count < LAM_MOST_WORDS && rows->columns[*count]; ++*count) {
    LAM_TRY(lam_array_of_words(stage, rows->count, &columns[*count]));
    stage->ops.backend->put(&stage->ops, columns[*count].parts[LAM_PART_VALUES].data,
                            rows->columns[*count], rows->count * LAM_WORD);
  }
  return type ? lam_array_from_spans(stage, type, rows->spans, rows->count, &columns[(*count)++])
              : LAM_OK;
}

lam_status lam_words_write(lam_stage *stage, const lam_batch_sink *sink, const lam_words *rows,
                           const lam_flat_type *type) {
  lam_array columns[LAM_MOST_WORDS + 1] = {0};
  int count = 0;
  lam_status status = make_columns(stage, rows, type, columns, &count);
  return lam_result_write(stage, sink, columns, count, status);
}

lam_status lam_sorter_add_host(lam_sorter *sorter, lam_pairs pairs) {
  LAM_TRY(LAM_TO_BACKEND(sorter->stage, pairs.items, pairs.items, pairs.count));
  return lam_sorter_add(sorter, pairs);
}

typedef struct draining {
  lam_stage *stage;
  const lam_batch_sink *sink;
  const lam_field_step *fields;
  int width;
} draining;

static lam_status write_slice(void *state, lam_sorted slice) {
  const draining *self = state;
  lam_array columns[LAM_MOST_WORDS] = {0};
  lam_status status = LAM_OK;
  for (int i = 0; i < self->width && status == LAM_OK; i++) {
    lam_field_step field = self->fields[i];
    field.pairs = slice.pairs;
    status = lam_array_from_pairs(self->stage, field, slice.count, &columns[i]);
  }
  return lam_result_write(self->stage, self->sink, columns, self->width, status);
}

lam_status lam_sorted_write(lam_sorter *sorter, const lam_batch_sink *sink,
                            const lam_word_table *table, const lam_field_step *fields) {
  lam_stage *stage = sorter->stage;
  LAM_TRY(lam_words_open(stage, sink, table, NULL));
  return lam_sorter_drain(sorter, stage->slice_items, write_slice,
                          &(draining){stage, sink, fields, table->width});
}
