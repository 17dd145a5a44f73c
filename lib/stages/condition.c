/* Gives a filter the columns that it looks at, in the form that decoding would have left them. */
#include "stages/condition.h"
#include "stages/columns.h"

typedef struct selection {
  lam_pass *pass;
  lam_rows slice;
  lam_array batch; /* only the columns that have been needed have a length */
  lam_filter_input input;
} selection;

/* Fills the steps from the top-level column down to `field`, and returns its array. */
static lam_array *fill_steps(selection *work, const lam_field *field, lam_decode_column *column) {
  if (!field->parent)
    return &work->batch;
  lam_array *array =
      &fill_steps(work, field->parent, column)->children[field - field->parent->children];
  column->steps[column->depth++] = (lam_step){.field = field, .shared = array};
  return array;
}

static lam_status prepare_subject(selection *work, lam_subject subject) {
  lam_stage *stage = work->pass->stage;
  lam_decode_column *column = &work->input.columns[subject.leaf];
  const lam_field *leaf = work->pass->schema.leaves[subject.leaf], *top = leaf;
  for (; top->parent->parent; top = top->parent) {
    if (top->parent->layout > LAM_LAYOUT_LARGE_LIST)
      return LAM_FAIL(stage->error, LAM_ERROR_UNSUPPORTED,
                      "column \"%s\": a link cannot depend on a fixed-size list or a list view",
                      top->parent->path);
  }
  int64_t index = top - top->parent->children;
  if (work->batch.children[index].length == 0)
    LAM_TRY(lam_array_take(stage, top, work->pass->batch.array.children[index], work->slice, true,
                           &work->batch.children[index]));
  *column = (lam_decode_column){0};
  LAM_TRY(LAM_NEW(&stage->host, column->steps, LAM_MAX_DEPTH + 1, stage->error));
  fill_steps(work, leaf, column);
  return LAM_OK;
}

static lam_status prepare(selection *work, const lam_bound_filter *filter) {
  for (const lam_bound_filter *child = filter->first_child; child; child = child->next)
    LAM_TRY(prepare(work, child));
  if (filter->has_other)
    LAM_TRY(prepare_subject(work, filter->other));
  return filter->first_child ? LAM_OK : prepare_subject(work, filter->subject);
}

lam_status lam_condition_select(lam_pass *pass, const lam_bound_filter *filter, int64_t first,
                                int64_t count, lam_rows *rows) {
  lam_stage *stage = pass->stage;
  lam_op op = {.kind = LAM_OP_SEQUENCE, .count = count, .number = pass->batch.array.offset + first};
  LAM_TRY(LAM_TEMPORARY(stage, op.numbers, count));
  lam_ops_map(&stage->ops, op);
  selection work = {pass,
                    {op.numbers, count, false},
                    {.child_count = pass->schema.root.child_count},
                    {&stage->ops, NULL, count}};
  LAM_TRY(LAM_NEW(&stage->host, work.batch.children, work.batch.child_count, stage->error));
  LAM_TRY(LAM_NEW(&stage->host, work.input.columns, pass->schema.leaf_count, stage->error));
  lam_status status = prepare(&work, filter);
  if (status == LAM_OK)
    status = lam_filter_select(filter, &work.input, rows, stage->error);
  stage->ops.backend->wait_ops(&stage->ops, NULL);
  lam_array_release(&work.batch);
  return status;
}
