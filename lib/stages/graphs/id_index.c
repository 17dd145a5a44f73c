/* The public id map, and to_block on top of it. Each call is a short stage. */
#include "stages/graphs/numbering.h"

#include <inttypes.h>
#include <lamella/graphs.h>
#include <stdlib.h>

struct lam_id_index {
  lam_context *context;
  lam_numbering numbering;
};

enum action { ADD, FIND, FIND_SEEDS };

/* One call's ids, as a source of batches with one column. */
typedef struct call {
  lam_id_index *index;
  enum action action;
  lam_ids ids;
  int64_t seed_count;
  lam_id_column column;
  struct ArrowDeviceArray *result;
  int64_t next_chunk;
  const struct ArrowArray **children;
  lam_batch_source source;
  lam_pass pass;
  lam_array numbers;
} call;

static void keep_schema(struct ArrowSchema *schema) {
  schema->release = NULL;
}

static void keep_array(struct ArrowArray *array) {
  array->release = NULL;
}

static lam_status open_ids(void *state, const lam_pass_request *request, struct ArrowSchema *schema,
                           int64_t *rows, lam_error *error) {
  (void)request;
  (void)error;
  call *work = state;
  *schema = (struct ArrowSchema){"+s", "", .n_children = 1, .children = (void *)&work->ids.type,
                                 .release = keep_schema};
  *rows = work->column.expected_rows;
  return LAM_OK;
}

static lam_status next_ids(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  (void)error;
  call *work = state;
  *batch = (struct ArrowDeviceArray){0};
  if (work->next_chunk == work->ids.chunk_count)
    return LAM_OK;
  const struct ArrowDeviceArray *chunk = &work->ids.chunks[work->next_chunk];
  const struct ArrowArray **child = &work->children[work->next_chunk++];
  *child = &chunk->array;
  *batch = *chunk;
  batch->array = (struct ArrowArray){chunk->array.length, .n_children = 1,
                                     .children = (void *)child, .release = keep_array};
  return LAM_OK;
}

static int64_t length_of(lam_ids ids) {
  int64_t length = 0;
  for (int64_t chunk = 0; chunk < ids.chunk_count; chunk++)
    length += ids.chunks[chunk].array.length;
  return length;
}

static int64_t *numbers_from(const call *work, int64_t row) {
  return (int64_t *)(void *)work->numbers.parts[LAM_PART_VALUES].data + row;
}

static lam_status add_window(void *state, const lam_gathered *gathered) {
  call *work = state;
  lam_stage *stage = work->column.stage;
  lam_added_keys added;
  uint64_t fault = LAM_NO_FAULTY_ROW;
  LAM_TRY(lam_numbering_add(&work->index->numbering, &work->column, gathered, &added));
  lam_ids_step step = {.numbers = numbers_from(work, gathered->first_row),
                       .ids = added.word_ids,
                       .seed_count = work->seed_count - gathered->first_row,
                       .first_seed = added.first_id};
  if (step.seed_count > 0)
    LAM_TRY(lam_fault_word(stage, &step.fault));
  lam_run_give_numbers(stage, gathered->window.rows, &step);
  if (step.fault)
    LAM_TRY(lam_fault_read(stage, step.fault, &fault));
  if (fault == LAM_NO_FAULTY_ROW)
    return LAM_OK;
  return LAM_FAIL(stage->error, LAM_ERROR_ARGUMENT,
                  "the seed at position %" PRId64 " repeats an earlier id",
                  gathered->first_row + (int64_t)fault);
}

static lam_status find_window(void *state, const lam_gathered *gathered) {
  call *work = state;
  lam_stage *stage = work->column.stage;
  lam_ids_step step = {.numbers = numbers_from(work, gathered->first_row)};
  uint64_t fault;
  LAM_TRY(lam_numbering_find(&work->index->numbering, &work->column, gathered, step.numbers));
  if (work->action == FIND)
    return LAM_OK;
  LAM_TRY(lam_fault_word(stage, &step.fault));
  lam_run_find_absent(stage, gathered->window.rows, &step);
  LAM_TRY(lam_fault_read(stage, step.fault, &fault));
  if (fault == LAM_NO_FAULTY_ROW)
    return LAM_OK;
  return LAM_FAIL(stage->error, LAM_ERROR_ARGUMENT,
                  "the destination of edge %" PRId64 " is not a seed",
                  gathered->first_row + (int64_t)fault);
}

static lam_status number_ids(call *work) {
  lam_stage *stage = work->column.stage;
  work->source = (lam_batch_source){work, open_ids, .next = next_ids};
  work->column.expected_rows = length_of(work->ids);
  if (work->seed_count < 0 || work->seed_count > work->column.expected_rows)
    return LAM_FAIL(stage->error, LAM_ERROR_ARGUMENT,
                    "%" PRId64 " ids cannot have %" PRId64 " seeds", work->column.expected_rows,
                    work->seed_count);
  LAM_TRY(LAM_NEW(&stage->host, work->children, work->ids.chunk_count, stage->error));
  LAM_TRY(lam_pass_open(stage, &work->source, (lam_names){0}, &work->pass));
  const lam_field *field = work->pass.schema.root.children;
  if (field->layout >= LAM_LAYOUT_STRUCT)
    return LAM_FAIL(stage->error, LAM_ERROR_ARGUMENT, "%s must be flat", work->column.name);
  work->column.type = lam_flat_type_of(field);
  LAM_TRY(lam_numbering_prepare(&work->index->numbering, &work->column));
  LAM_TRY(lam_array_of_words(stage, work->column.expected_rows, &work->numbers));
  LAM_TRY(lam_pass_run_windows(&work->pass, &field, 1, lam_numbering_window_rows(&work->column),
                               work->action == ADD ? add_window : find_window, work));
  return lam_result_export(stage, &work->numbers, work->result);
}

static lam_status run_call(lam_stage *stage, void *state) {
  call *work = state;
  work->column.stage = stage;
  stage->keeps_blocks = true;
  lam_status status = number_ids(work);
  lam_pass_close(&work->pass);
  lam_arrays_release(stage, &work->numbers, 1);
  lam_key_map_move(&work->index->numbering.map, NULL);
  return status;
}

static lam_status make_call(call work, lam_error *error) {
  *work.result = (struct ArrowDeviceArray){0};
  return lam_stage_run(work.index->context, &(lam_stage_options){0}, run_call, &work, NULL, error);
}

lam_status lam_id_index_create(lam_context *context, lam_id_index **index, lam_error *error) {
  if (!(*index = calloc(1, sizeof **index)))
    return LAM_FAIL_MEMORY(error);
  (*index)->context = lam_context_retain(context);
  return LAM_OK;
}

void lam_id_index_release(lam_id_index *index) {
  if (!index)
    return;
  lam_key_map_close(&index->numbering.map);
  lam_context_release(index->context);
  free(index);
}

lam_status lam_id_index_add(lam_id_index *index, lam_ids ids, int64_t seed_count,
                            struct ArrowDeviceArray *numbers, lam_error *error) {
  return make_call((call){index, ADD, ids, seed_count, .column.name = "ids", .result = numbers},
                   error);
}

lam_status lam_id_index_find(lam_id_index *index, lam_ids ids, struct ArrowDeviceArray *numbers,
                             lam_error *error) {
  return make_call((call){index, FIND, ids, .column.name = "ids", .result = numbers}, error);
}

int64_t lam_id_index_count(const lam_id_index *index) {
  return lam_numbering_count(&index->numbering);
}

typedef struct listing {
  lam_numbering *numbering;
  struct ArrowSchema *type;
  struct ArrowDeviceArray *ids;
  lam_array array;
} listing;

static lam_status list_ids(lam_stage *stage, listing *work) {
  lam_numbering *numbering = work->numbering;
  lam_id_column none = {stage, .type.layout = LAM_LAYOUT_NULL};
  lam_cells cells;
  if (!numbering->map.fields)
    LAM_TRY(lam_numbering_prepare(numbering, &none));
  lam_key_map_move(&numbering->map, stage);
  int64_t count = lam_numbering_count(numbering);
  lam_flat_type type = numbering->type;
  int64_t text_bytes = count * LAM_TEXT_FIELD_BYTES + numbering->map.long_texts.records.total_bytes;
  if (type.layout == LAM_LAYOUT_BYTES && text_bytes > INT32_MAX) {
    type.layout = LAM_LAYOUT_LARGE_BYTES;
    type.format[0] = type.format[0] == 'u' ? 'U' : 'Z';
  }
  LAM_TRY(lam_cells_open(stage, &type, count, false, &work->array, &cells));
  lam_key_map_unpack(&numbering->map, 0, 0, NULL, count, cells);
  LAM_TRY(lam_cells_close(stage, &type, cells, &work->array));
  LAM_TRY(lam_result_export(stage, &work->array, work->ids));
  lam_status status = lam_arrow_schema_copy(
      &(struct ArrowSchema){type.format, "", .release = keep_schema}, work->type, stage->error);
  if (status != LAM_OK)
    work->ids->array.release(&work->ids->array);
  return status;
}

static lam_status run_listing(lam_stage *stage, void *state) {
  listing *work = state;
  lam_status status = list_ids(stage, work);
  lam_arrays_release(stage, &work->array, 1);
  lam_key_map_move(&work->numbering->map, NULL);
  return status;
}

lam_status lam_id_index_ids(lam_id_index *index, struct ArrowSchema *type,
                            struct ArrowDeviceArray *ids, lam_error *error) {
  return lam_stage_run(index->context, &(lam_stage_options){0}, run_listing,
                       &(listing){&index->numbering, type, .ids = ids}, NULL, error);
}

static void release_array(struct ArrowDeviceArray *array) {
  if (array->array.release)
    array->array.release(&array->array);
}

static lam_status relabel(lam_id_index *index, lam_ids sources, lam_ids targets, lam_ids seeds,
                          lam_relabelled *block, lam_error *error) {
  struct ArrowDeviceArray unused;
  if (length_of(sources) != length_of(targets))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "there are %" PRId64 " sources, but %" PRId64 " destinations",
                    length_of(sources), length_of(targets));
  LAM_TRY(make_call(
      (call){index, ADD, seeds, block->seed_count, .column.name = "seeds", .result = &unused},
      error));
  release_array(&unused);
  LAM_TRY(make_call(
      (call){index, FIND_SEEDS, targets, .column.name = "destinations", .result = &block->targets},
      error));
  LAM_TRY(make_call(
      (call){index, ADD, sources, .column.name = "sources", .result = &block->sources}, error));
  return lam_id_index_ids(index, &block->node_type, &block->nodes, error);
}

lam_status lam_to_block(lam_context *context, lam_ids sources, lam_ids targets, lam_ids seeds,
                        lam_relabelled *block, lam_error *error) {
  lam_id_index *index;
  *block = (lam_relabelled){.seed_count = length_of(seeds)};
  LAM_TRY(lam_id_index_create(context, &index, error));
  lam_status status = relabel(index, sources, targets, seeds, block, error);
  lam_id_index_release(index);
  if (status != LAM_OK) {
    release_array(&block->sources);
    release_array(&block->targets);
  }
  return status;
}
