/* Evaluating a bound filter on decoded columns, a test at a time.
 *
 * NOT has moved down into the tests, so unknown can count as false from there on. */
#include "filter/bind.h"

typedef struct evaluation {
  const lam_filter_input *input;
  uint8_t *truths[LAM_MAX_FILTER_DEPTH + 2]; /* one array for each depth of the tree */
  int64_t *lengths[2];
  lam_error *error;
} evaluation;

static const lam_step *step_of(const evaluation *work, lam_subject subject) {
  return &work->input->columns[subject.leaf].steps[subject.depth];
}

static lam_status subject_node(evaluation *work, lam_subject subject, int side, lam_op *op) {
  const lam_step *step = step_of(work, subject);
  lam_node *node = side ? &op->other : &op->array;
  *node = lam_array_node(step->field, step->shared);
  op->width = step->field->type.arrow_width;
  op->is_text = step->field->type.is_text;
  if (!subject.is_length)
    return LAM_OK;
  if (!work->lengths[side])
    LAM_TRY(LAM_TAKE(&work->input->ops->scratch, work->lengths[side], op->count, work->error));
  lam_op measure = *op;
  measure.kind = LAM_OP_LENGTHS;
  measure.array = *node;
  measure.numbers = work->lengths[side];
  lam_ops_map(work->input->ops, measure);
  *node = (lam_node){.values = (const uint8_t *)measure.numbers, .layout = LAM_LAYOUT_FIXED};
  op->width = sizeof(int64_t);
  return LAM_OK;
}

/* A required field has no nulls of its own where a struct above it is null. */
static void mark_nulls(const evaluation *work, lam_subject subject, bool truth, uint8_t *truths) {
  for (; subject.depth >= 0; subject.depth--) {
    const lam_step *step = step_of(work, subject);
    if (step->shared->null_count > 0)
      lam_ops_map(work->input->ops, (lam_op){.kind = LAM_OP_MARK_NULLS,
                                             .count = work->input->rows,
                                             .number = truth,
                                             .array = lam_array_node(step->field, step->shared),
                                             .output = truths});
  }
}

static lam_status put(const evaluation *work, const void *host, int64_t size, const void **copy) {
  lam_ops *ops = work->input->ops;
  uint8_t *room = NULL;
  *copy = host;
  if (!ops->backend->on_device)
    return LAM_OK;
  LAM_TRY(LAM_TAKE(&ops->scratch, room, size, work->error));
  ops->backend->put(ops, room, host, size);
  *copy = room;
  return LAM_OK;
}

/* The scalars, followed by the texts that they point to. */
static lam_status put_texts(const evaluation *work, const lam_bound_filter *test, lam_bytes *image,
                            const void **copy) {
  lam_ops *ops = work->input->ops;
  int64_t at = test->count * (int64_t)sizeof(lam_scalar);
  uint8_t *room = NULL;
  LAM_TRY(lam_bytes_append(image, test->scalars, at, work->error));
  for (int64_t i = 0; i < test->count; i++)
    LAM_TRY(lam_bytes_append(image, test->scalars[i].text.data, test->scalars[i].text.size,
                             work->error));
  LAM_TRY(LAM_TAKE(&ops->scratch, room, image->size, work->error));
  lam_scalar *scalars = (void *)image->data;
  for (int64_t i = 0; i < test->count; at += scalars[i++].text.size)
    scalars[i].text.data = room + at;
  ops->backend->put(ops, room, image->data, image->size);
  *copy = room;
  return LAM_OK;
}

static lam_status prepare_test(evaluation *work, const lam_bound_filter *test, lam_op *op) {
  op->domain = test->subject.domain;
  op->accepted = test->accepted;
  op->number = test->count;
  LAM_TRY(subject_node(work, test->subject, 0, op));
  if (test->has_other) {
    op->kind = LAM_OP_COMPARE_COLUMNS;
    return subject_node(work, test->other, 1, op);
  }
  op->kind = test->kind == LAM_FILTER_LIKE ? LAM_OP_LIKE : LAM_OP_COMPARE;
  if (test->kind == LAM_FILTER_LIKE)
    return put(work, test->pattern, test->count * (int64_t)sizeof *test->pattern, &op->bytes);
  if (op->domain != LAM_DOMAIN_BYTES || !work->input->ops->backend->on_device)
    return put(work, test->scalars, test->count * (int64_t)sizeof *test->scalars, &op->bytes);
  lam_bytes image = {.pool = work->input->ops->context->host};
  lam_status status = put_texts(work, test, &image, &op->bytes);
  lam_bytes_clear(&image);
  return status;
}

static lam_status evaluate_test(evaluation *work, const lam_bound_filter *test, uint8_t *truths) {
  bool tests_null = test->kind == LAM_FILTER_IS_NULL;
  bool wants_null = tests_null && test->accepted == LAM_IS_EQUAL;
  lam_op op = {.kind = LAM_OP_FILL,
               .count = work->input->rows,
               .number = tests_null && !wants_null,
               .output = truths};
  if (!tests_null && test->accepted)
    LAM_TRY(prepare_test(work, test, &op));
  lam_ops_map(work->input->ops, op);
  mark_nulls(work, test->subject, wants_null, truths);
  if (test->has_other)
    mark_nulls(work, test->other, false, truths);
  return LAM_OK;
}

static lam_status evaluate(evaluation *work, const lam_bound_filter *filter, int depth) {
  lam_ops *ops = work->input->ops;
  if (!work->truths[depth])
    LAM_TRY(LAM_TAKE(&ops->scratch, work->truths[depth], work->input->rows, work->error));
  if (!filter->first_child)
    return evaluate_test(work, filter, work->truths[depth]);
  LAM_TRY(evaluate(work, filter->first_child, depth));
  for (const lam_bound_filter *child = filter->first_child->next; child; child = child->next) {
    LAM_TRY(lam_context_check(ops->context, work->error));
    LAM_TRY(evaluate(work, child, depth + 1));
    lam_ops_map(ops, (lam_op){.kind = filter->kind == LAM_FILTER_AND ? LAM_OP_AND : LAM_OP_OR,
                              .count = work->input->rows,
                              .bytes = work->truths[depth + 1],
                              .output = work->truths[depth]});
  }
  return LAM_OK;
}

lam_status lam_filter_select(const lam_bound_filter *filter, const lam_filter_input *input,
                             lam_rows *rows, lam_error *error) {
  evaluation work = {.input = input, .error = error};
  LAM_TRY(evaluate(&work, filter, 0));
  return lam_ops_select(input->ops, work.truths[0], input->rows, rows, error);
}
