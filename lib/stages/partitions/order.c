/* The last step of a group-by on several machines: merging the partitions' results by first row. */
#include "stages/partitions/work.h"
#include "stages/spool.h"

typedef struct ordering {
  lam_work_state *work;
  lam_pass pass;
  lam_spool spool;
  int64_t width; /* with the last column */
  int64_t run, last_number;
} ordering;

static lam_status add_rows(ordering *self, int64_t first, int64_t count) {
  lam_stage *stage = self->work->stage;
  lam_op op = {.kind = LAM_OP_SEQUENCE, .count = count, .number = first};
  lam_array rows;
  LAM_TRY(lam_expect(self->work, self->run < self->work->job->count));
  LAM_TRY(LAM_TEMPORARY(stage, op.numbers, count));
  lam_ops_map(&stage->ops, op);
  lam_status status = lam_array_take(stage, &self->pass.schema.root, &self->pass.batch.array,
                                     (lam_rows){op.numbers, count, false}, true, &rows);
  if (status == LAM_OK)
    status =
        lam_spool_add(&self->spool, rows.children, (lam_routing){self->run, 1, .is_ordered = true});
  lam_arrays_release(stage, &rows, 1);
  return status;
}

/* A number that falls starts the next run. */
static lam_status add_slice(ordering *self, int64_t first, int64_t count) {
  const struct ArrowArray *batch = &self->pass.batch.array,
                          *last = batch->children[self->width - 1];
  const int64_t *numbers = last->buffers[LAM_PART_VALUES];
  LAM_TRY(lam_expect(self->work, last->null_count == 0 || !last->buffers[LAM_PART_VALIDITY]));
  LAM_TRY(LAM_TO_HOST(self->work->stage, numbers, numbers + batch->offset + last->offset + first,
                      count));
  for (int64_t start = 0, end; start < count; start = end) {
    self->run += numbers[start] < self->last_number;
    for (end = start + 1; end < count && numbers[end] >= numbers[end - 1];)
      end++;
    self->last_number = numbers[end - 1];
    LAM_TRY(lam_expect(self->work, numbers[start] >= 0));
    LAM_TRY(add_rows(self, first + start, end - start));
  }
  return LAM_OK;
}

static lam_status add_batch(void *state) {
  ordering *self = state;
  lam_stage *stage = self->work->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t first = 0; first < self->pass.rows; first += self->spool.most_rows) {
    LAM_TRY(add_slice(self, first, lam_min(self->pass.rows - first, self->spool.most_rows)));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

static lam_status write_rows(void *state, lam_array *columns) {
  const ordering *self = state;
  return lam_result_write(self->work->stage, self->work->job->outputs[0], columns, self->width - 1,
                          LAM_OK);
}

static lam_status order(ordering *self) {
  lam_stage *stage = self->work->stage;
  const lam_partition_job *job = self->work->job;
  lam_flat_type *types = NULL;
  lam_result_column *columns = NULL;
  const char **metadata = NULL;
  LAM_TRY(lam_pass_open(stage, job->inputs[0], (lam_names){0}, &self->pass));
  self->width = self->pass.schema.root.child_count;
  LAM_TRY(LAM_NEW(&stage->host, types, self->width, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, columns, self->width, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, metadata, self->width, stage->error));
  for (int64_t i = 0; i < self->width; i++) {
    const lam_field *field = &self->pass.schema.root.children[i];
    LAM_TRY(lam_expect(self->work, field->layout < LAM_LAYOUT_STRUCT && !field->type.index_width));
    types[i] = lam_flat_type_of(field);
    columns[i] = (lam_result_column){field->name, types[i].format};
    metadata[i] = lam_pass_extension(&self->pass, field);
  }
  LAM_TRY(lam_expect(self->work, self->width > 1 && job->count > 0 &&
                                     strcmp(types[self->width - 1].format, "l") == 0));
  LAM_TRY(lam_result_open_with(stage, job->outputs[0], columns, metadata, self->width - 1));
  LAM_TRY(lam_spool_open(stage, types, self->width, job->count, &self->spool));
  LAM_TRY(lam_pass_run(&self->pass, add_batch, self));
  return lam_spool_merge(&self->spool, write_rows, self);
}

lam_status lam_order_groups(lam_work_state *work) {
  ordering self = {.work = work};
  lam_status status = order(&self);
  lam_spool_close(&self.spool);
  lam_pass_close(&self.pass);
  return status;
}
