/* Reads a source, and finds the values of its flat columns. */
#include "stages/pass.h"

enum {
  READER_SHARES = 4,
  VIEW_OWN_BUFFERS = 3 /* validity, views, and the sizes that come last */
};

static lam_status drop_repeats(lam_pass *pass, lam_names *columns) {
  const char **names = NULL;
  int64_t count = 0;
  LAM_TRY(LAM_NEW(&pass->arena, names, columns->count, pass->stage->error));
  for (int64_t index = 0; index < columns->count; index++) {
    int64_t same = 0;
    while (same < count && strcmp(names[same], columns->names[index]) != 0)
      same++;
    names[same] = columns->names[index];
    count += same == count;
  }
  *columns = (lam_names){names, count};
  return LAM_OK;
}

lam_status lam_pass_open(lam_stage *stage, const lam_batch_source *source, lam_names columns,
                         lam_pass *pass) {
  *pass = (lam_pass){.stage = stage, .arena.pool = stage->context->host};
  lam_pass_request request = {columns, .memory_budget = stage->share * READER_SHARES};
  if (columns.names)
    LAM_TRY(drop_repeats(pass, &request.columns));
  LAM_TRY(source->open(source->state, &request, &pass->arrow_schema, &pass->expected_rows,
                       stage->error));
  pass->source = source;
  return lam_schema_from_arrow(&pass->arrow_schema, &pass->arena, &pass->schema, stage->error);
}

static void release_batch(lam_pass *pass) {
  if (pass->batch.array.release)
    pass->batch.array.release(&pass->batch.array);
}

void lam_pass_close(lam_pass *pass) {
  if (!pass->stage)
    return;
  pass->stage->ops.backend->wait_ops(&pass->stage->ops, NULL);
  release_batch(pass);
  if (pass->source && pass->arrow_schema.release)
    pass->arrow_schema.release(&pass->arrow_schema);
  if (pass->source && pass->source->end)
    pass->source->end(pass->source->state);
  lam_arena_clear(&pass->arena);
  *pass = (lam_pass){0};
}

static bool has_shape(const lam_field *field, const struct ArrowArray *array) {
  bool fits = array->n_children == field->child_count &&
              !array->dictionary == !field->type.index_width && array->offset >= 0;
  for (int64_t index = 0; fits && index < field->child_count; index++)
    fits = has_shape(&field->children[index], array->children[index]);
  return fits;
}

static lam_status check_batch(const lam_pass *pass) {
  const lam_stage *stage = pass->stage;
  lam_context *context = stage->context;
  ArrowDeviceType type = pass->batch.device_type;
  bool is_at_hand = context->backend->on_device
                        ? type == ARROW_DEVICE_CUDA_MANAGED ||
                              (type == ARROW_DEVICE_CUDA &&
                               pass->batch.device_id == context->options.device_index)
                        : type == ARROW_DEVICE_CPU || type == ARROW_DEVICE_CUDA_HOST;
  if (!is_at_hand)
    return LAM_FAIL(stage->error, LAM_ERROR_ARGUMENT, "a batch is not on the context's device");
  if (!has_shape(&pass->schema.root, &pass->batch.array))
    return LAM_FAIL(stage->error, LAM_ERROR_ARGUMENT, "a batch does not match its schema");
  return context->backend->await(context, pass->batch.sync_event, stage->error);
}

lam_status lam_pass_run(lam_pass *pass, lam_status (*visit)(void *state), void *state) {
  lam_stage *stage = pass->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (;; pass->first_row += pass->rows) {
    LAM_TRY(lam_stage_progress(stage, pass->first_row, pass->expected_rows));
    pass->rows = 0;
    LAM_TRY(pass->source->next(pass->source->state, &pass->batch, stage->error));
    if (!pass->batch.array.release)
      return LAM_OK;
    LAM_TRY(check_batch(pass));
    pass->rows = pass->batch.array.length;
    if (pass->rows > 0)
      LAM_TRY(visit(state));
    LAM_TRY(lam_stage_rewind(stage, mark));
    release_batch(pass);
  }
}

lam_status lam_pass_check_rows(const lam_pass *pass, int64_t rows) {
  if (pass->rows > 0 ? pass->first_row + pass->rows <= rows : pass->first_row == rows)
    return LAM_OK;
  return LAM_FAIL(pass->stage->error, LAM_ERROR_INVALID, "the input changed between two passes");
}

lam_status lam_pass_find(const lam_pass *pass, const char *name, const lam_field **field) {
  lam_error *error = pass->stage->error;
  LAM_TRY(lam_schema_find(&pass->schema, name, field, error));
  bool is_flat = (*field)->layout >= LAM_LAYOUT_FIXED && (*field)->layout <= LAM_LAYOUT_BYTE_VIEWS;
  for (const lam_field *above = (*field)->parent; above; above = above->parent)
    is_flat &= above->layout == LAM_LAYOUT_STRUCT;
  if (is_flat || (*field)->layout == LAM_LAYOUT_NULL)
    return LAM_OK;
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                  "column \"%s\" does not hold one string or number for each row", name);
}

static lam_status make_node(lam_stage *stage, int layout, const struct ArrowArray *array,
                            lam_node *node) {
  const void *const *buffers = array->buffers;
  *node = (lam_node){
      .validity = array->n_buffers > 0 && array->null_count ? buffers[LAM_PART_VALIDITY] : NULL,
      .values = array->n_buffers > LAM_PART_VALUES ? buffers[LAM_PART_VALUES] : NULL,
      .bytes = array->n_buffers > LAM_PART_BYTES ? buffers[LAM_PART_BYTES] : NULL,
      .offset = array->offset,
      .length = array->length,
      .layout = (uint8_t)layout};
  if (layout != LAM_LAYOUT_BYTE_VIEWS)
    return LAM_OK;
  return LAM_TO_BACKEND(stage, node->bytes, buffers + LAM_PART_BYTES,
                        (array->n_buffers - VIEW_OWN_BUFFERS) * (int64_t)sizeof *buffers);
}

/* Adds the leaf, and its dictionary, to the nodes of the structs above it. */
static lam_status list_spans(lam_stage *stage, const lam_field *field,
                             const struct ArrowArray *array, lam_node *nodes, lam_leaf_step step,
                             int64_t count) {
  lam_node *leaf = &nodes[step.path.depth++], *copy = NULL;
  step.path.type = field->type;
  LAM_TRY(make_node(stage, array->dictionary ? LAM_LAYOUT_FIXED : field->layout, array, leaf));
  if (array->dictionary)
    LAM_TRY(make_node(stage, field->layout, array->dictionary, leaf + 1));
  LAM_TRY(LAM_TEMPORARY(stage, copy, lam_path_nodes(&step.path)));
  stage->ops.backend->put(&stage->ops, copy, nodes,
                          lam_path_nodes(&step.path) * (int64_t)sizeof *copy);
  step.nodes = copy;
  lam_run_list_spans(stage, count, &step);
  return LAM_OK;
}

static const struct ArrowArray *array_of(const lam_pass *pass, const lam_field *field) {
  if (!field->parent)
    return &pass->batch.array;
  return array_of(pass, field->parent)->children[field - field->parent->children];
}

lam_status lam_pass_spans(lam_pass *pass, const lam_field *field, int64_t first, int64_t count,
                          int64_t stride, lam_span *spans) {
  lam_node nodes[LAM_MAX_DEPTH + 2];
  lam_leaf_step step = {
      .first = pass->batch.array.offset + first, .stride = stride, .spans = spans};
  for (const lam_field *above = field->parent; above->parent; above = above->parent)
    step.path.depth++;
  lam_node *node = nodes + step.path.depth;
  for (const lam_field *above = field->parent; above->parent; above = above->parent)
    LAM_TRY(make_node(pass->stage, LAM_LAYOUT_STRUCT, array_of(pass, above), --node));
  return list_spans(pass->stage, field, array_of(pass, field), nodes, step, count);
}

lam_status lam_leaf_spans(lam_stage *stage, const lam_field *field, const struct ArrowArray *array,
                          lam_rows rows, lam_span **spans) {
  lam_node nodes[2];
  LAM_TRY(LAM_TEMPORARY(stage, *spans, rows.count));
  return list_spans(stage, field, array, nodes,
                    (lam_leaf_step){.rows = rows.positions, .stride = 1, .spans = *spans},
                    rows.count);
}
