/* A reader's files, each with the selected fields as that file stores them. */
#include "read/reader.h"

#include "filter/bind.h"

#include <string.h>

typedef struct opening {
  lam_reader *reader;
  const lam_reader_options *options;
  lam_reader_options filter_options;
} opening;

static int64_t find_leaf(const lam_input *input, const lam_field *leaf) {
  int64_t index = 0;
  while (index < input->leaf_count &&
         (input->leaves[index]->column != leaf->column ||
          input->leaves[index]->parent != &input->schema.root || leaf->parent->parent))
    index++;
  return index;
}

/* A top-level column that is both returned and filtered on is decoded once. */
static lam_status list_leaves(lam_input *input, lam_error *error) {
  const lam_schema *filter = &input->filter_schema;
  input->leaf_count = input->schema.leaf_count;
  LAM_TRY(LAM_NEW(&input->arena, input->leaves, input->leaf_count + filter->leaf_count, error));
  LAM_TRY(LAM_NEW(&input->arena, input->filter_leaves, filter->leaf_count, error));
  for (int64_t i = 0; i < input->leaf_count; i++)
    input->leaves[i] = input->schema.leaves[i];
  for (int64_t i = 0; i < filter->leaf_count; i++) {
    input->filter_leaves[i] = find_leaf(input, filter->leaves[i]);
    if (input->filter_leaves[i] == input->leaf_count)
      input->leaves[input->leaf_count++] = filter->leaves[i];
  }
  return LAM_OK;
}

static lam_status select_fields(const opening *work, lam_input *input, lam_error *error) {
  const lam_footer *footer = &input->file->footer;
  LAM_TRY(lam_schema_from_footer(footer, work->options, &input->arena, &input->schema, error));
  if (work->options->filter)
    LAM_TRY(lam_schema_from_footer(footer, &work->filter_options, &input->arena,
                                   &input->filter_schema, error));
  return list_leaves(input, error);
}

/* With many small files, planning would otherwise spend its one thread on this. It is planning that
 * reports a chunk which does not parse. */
static void parse_first_chunks(lam_input *input) {
  const lam_footer *footer = &input->file->footer;
  lam_column_chunk *chunks = NULL;
  lam_status status = LAM_TAKE(&input->arena, chunks, input->leaf_count, NULL);
  for (int64_t i = 0; i < input->leaf_count && status == LAM_OK; i++)
    status = lam_footer_chunk(footer, 0, input->leaves[i]->column, &input->arena, &chunks[i], NULL);
  input->first_chunks = status == LAM_OK ? chunks : NULL;
}

static lam_status open_input(void *state, int64_t index, lam_error *error) {
  const opening *work = state;
  lam_input *input = &work->reader->inputs[index];
  LAM_TRY(lam_error_at(error, select_fields(work, input, error), "%s",
                       lam_source_name(&input->file->source)));
  if (input->file->footer.row_group_count == 1)
    parse_first_chunks(input);
  return LAM_OK;
}

/* With fields chosen by id, the filter's are those that have its names in the first file. */
static lam_status identify_filter_fields(opening *work, lam_error *error) {
  lam_input *first = work->reader->inputs;
  lam_schema named;
  int32_t *ids = NULL;
  LAM_TRY(lam_schema_from_footer(&first->file->footer, &work->filter_options, &first->arena, &named,
                                 error));
  LAM_TRY(LAM_NEW(&first->arena, ids, named.leaf_count + 1, error));
  for (int64_t i = 0; i < named.leaf_count; i++) {
    if ((ids[i] = lam_field_id(named.leaves[i])) < 0)
      return LAM_OK;
  }
  work->filter_options.columns = (lam_names){0};
  work->filter_options.field_ids = (lam_field_ids){ids, named.leaf_count};
  return LAM_OK;
}

static lam_status adopt_names(const lam_field *first, lam_field *other, lam_error *error) {
  for (int64_t i = 0; i < lam_min(first->child_count, other->child_count); i++) {
    const lam_field *model = &first->children[i];
    lam_field *child = &other->children[i];
    if (lam_field_id(child) != lam_field_id(model))
      return LAM_FAIL(error, LAM_ERROR_INVALID, "column \"%s\" has another id than \"%s\"",
                      child->path, model->path);
    if (lam_field_id(child) >= 0)
      child->name = model->name;
    LAM_TRY(adopt_names(model, child, error));
  }
  return LAM_OK;
}

static lam_status match(const opening *work, const lam_schema *first, lam_schema *other,
                        lam_error *error) {
  if (work->options->field_ids.ids)
    LAM_TRY(adopt_names(&first->root, &other->root, error));
  return lam_schema_match(first, other, error);
}

static lam_status match_first(void *state, int64_t index, lam_error *error) {
  const opening *work = state;
  lam_input *first = work->reader->inputs, *input = first + index + 1;
  lam_status status = match(work, &first->schema, &input->schema, error);
  if (status == LAM_OK && work->reader->filter)
    status = match(work, &first->filter_schema, &input->filter_schema, error);
  return lam_error_at(error, status, "%s does not match %s", lam_source_name(&input->file->source),
                      lam_source_name(&first->file->source));
}

static lam_status check_row_number(const lam_reader *reader, lam_error *error) {
  const lam_field *root = &reader->inputs->schema.root;
  const char *name = reader->options.row_number_column;
  for (int64_t i = 0; name && i < root->child_count; i++) {
    if (strcmp(root->children[i].name, name) == 0)
      return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                      "%s already has a column \"%s\"; give --row-number another name",
                      lam_source_name(&reader->inputs->file->source), name);
  }
  return LAM_OK;
}

lam_status lam_inputs_open(lam_reader *reader, lam_file *const *files,
                           const lam_reader_options *options, lam_error *error) {
  opening work = {reader, options, *options};
  for (int64_t i = 0; i < reader->input_count; i++)
    reader->inputs[i] =
        (lam_input){.file = lam_file_retain(files[i]), .arena = {.pool = reader->context->host}};
  for (int64_t i = 0; i < reader->input_count; i++) {
    reader->inputs[i].first_row = reader->stats.rows_total;
    if (__builtin_add_overflow(reader->stats.rows_total, files[i]->footer.rows,
                               &reader->stats.rows_total))
      return LAM_FAIL(error, LAM_ERROR_INVALID, "the files claim over 2^63 rows");
  }
  work.filter_options.field_ids = (lam_field_ids){0};
  if (options->filter)
    LAM_TRY(
        lam_filter_columns(options->filter, &reader->arena, &work.filter_options.columns, error));
  if (options->filter && options->field_ids.ids)
    LAM_TRY(identify_filter_fields(&work, error));
  LAM_TRY(lam_parallel_for_small(reader->context, reader->input_count, open_input, &work, error));
  lam_input *first = reader->inputs;
  if (options->filter)
    LAM_TRY(lam_filter_bind(options->filter, &first->filter_schema, &reader->arena, &reader->filter,
                            error));
  LAM_TRY(
      lam_parallel_for_small(reader->context, reader->input_count - 1, match_first, &work, error));
  if (reader->input_count > 1)
    LAM_TRY(lam_schema_forget_rows(&first->schema, &first->arena, error));
  return check_row_number(reader, error);
}

static lam_status close_input(void *inputs, int64_t index, lam_error *error) {
  (void)error;
  lam_input *input = (lam_input *)inputs + index;
  lam_arena_clear(&input->arena);
  lam_file_release(input->file);
  return LAM_OK;
}

void lam_inputs_close(lam_reader *reader) {
  lam_parallel_for_small(reader->context, reader->input_count, close_input, reader->inputs, NULL);
}

lam_status lam_input_fetch(lam_reader *reader, const lam_input *input, lam_range range,
                           lam_arena *arena, lam_span *bytes, lam_error *error) {
  uint8_t *room = NULL;
  LAM_TRY(LAM_TAKE(arena, room, range.size, error));
  __atomic_fetch_add(&reader->stats.bytes_fetched, range.size, __ATOMIC_RELAXED);
  *bytes = (lam_span){room, range.size};
  const lam_source *source = &input->file->source;
  return lam_error_at(error, lam_source_read(source, range, room, error), "%s",
                      lam_source_name(source));
}
