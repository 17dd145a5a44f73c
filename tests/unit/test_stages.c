/* The stages as a database uses them: with a source, a sink and an allocator of its own. */
#include "run_tests.h"
#include <lamella/lamella.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROWS = 40, BATCH_ROWS = 16, DISTINCT = 7, TEXT_BYTES = 32, ALIGNMENT = 64 };

static lam_error error;

/* The table: row N has the number N, and a text that depends only on N modulo DISTINCT. */

static int64_t numbers[ROWS];
static int32_t offsets[ROWS + 1];
static char texts[ROWS * TEXT_BYTES + 1];

static struct {
  int64_t rows, next_row, rows_lost_each_pass;
  int open_passes, batches_held;
  ArrowDeviceType device;
} table;

static void release_schema(struct ArrowSchema *schema) {
  schema->release = NULL;
}

static void release_batch(struct ArrowArray *array) {
  table.batches_held--;
  array->release = NULL;
}

static lam_status open_table(void *state, const lam_pass_request *request,
                             struct ArrowSchema *schema, int64_t *rows, lam_error *reason) {
  static struct ArrowSchema number = {"l", "number", .release = release_schema};
  static struct ArrowSchema text = {"u", "text", .release = release_schema};
  static struct ArrowSchema *fields[] = {&number, &text};
  (void)state, (void)request, (void)reason;
  *schema = (struct ArrowSchema){"+s", "", .n_children = 2, .children = fields,
                                 .release = release_schema};
  *rows = table.next_row = 0;
  table.rows -= table.rows_lost_each_pass;
  table.open_passes++;
  return LAM_OK;
}

/* Batches are slices, with their offset on the struct. */
static lam_status next_rows(void *state, struct ArrowDeviceArray *batch, lam_error *reason) {
  static const void *no_buffers[] = {NULL}, *number_buffers[] = {NULL, numbers};
  static const void *text_buffers[] = {NULL, offsets, texts};
  static struct ArrowArray number = {ROWS, .n_buffers = 2, .buffers = number_buffers};
  static struct ArrowArray text = {ROWS, .n_buffers = 3, .buffers = text_buffers};
  static struct ArrowArray *columns[] = {&number, &text};
  (void)state, (void)reason;
  int64_t left = table.rows - table.next_row, count = left < BATCH_ROWS ? left : BATCH_ROWS;
  *batch = (struct ArrowDeviceArray){{count, .offset = table.next_row, .n_buffers = 1,
                                      .n_children = 2, .buffers = no_buffers, .children = columns,
                                      .release = count ? release_batch : NULL},
                                     .device_type = table.device};
  table.batches_held += count > 0;
  table.next_row += count;
  return LAM_OK;
}

static void end_table(void *state) {
  (void)state;
  table.open_passes--;
}

static const lam_batch_source source = {NULL, open_table, next_rows, .end = end_table};

/* A sink that keeps one column of int64. */

typedef struct kept_column {
  int column;
  int64_t values[ROWS], count;
  bool is_finished;
} kept_column;

static lam_status open_kept(void *state, struct ArrowSchema *schema, int64_t group_bytes,
                            lam_error *reason) {
  (void)group_bytes, (void)reason;
  ck_assert_str_eq(schema->children[((kept_column *)state)->column]->format, "l");
  schema->release(schema);
  return LAM_OK;
}

static lam_status write_kept(void *state, struct ArrowDeviceArray *batch, lam_error *reason) {
  (void)reason;
  kept_column *kept = state;
  const struct ArrowArray *column = batch->array.children[kept->column];
  const int64_t *values = (const int64_t *)column->buffers[1] + column->offset;
  for (int64_t row = 0; row < batch->array.length; row++)
    kept->values[kept->count++] = values[batch->array.offset + row];
  batch->array.release(&batch->array);
  return LAM_OK;
}

static lam_status finish_kept(void *state, lam_error *reason) {
  (void)reason;
  ((kept_column *)state)->is_finished = true;
  return LAM_OK;
}

static lam_batch_sink sink_to(kept_column *kept) {
  return (lam_batch_sink){kept, open_kept, write_kept, .finish = finish_kept};
}

static atomic_int allocations_left, blocks_held;

static void *allocate(void *state, size_t size) {
  (void)state;
  if (allocations_left-- == 0)
    return NULL;
  blocks_held++;
  return aligned_alloc(ALIGNMENT, (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
}

static void give_back(void *state, void *memory, size_t size) {
  (void)state, (void)size;
  blocks_held--;
  free(memory);
}

static void fill_table(void) {
  for (int row = 0; row < ROWS; row++) {
    numbers[row] = row;
    offsets[row + 1] = (row + 1) * TEXT_BYTES;
    memset(texts + offsets[row], 'a' + row % DISTINCT, TEXT_BYTES);
  }
  table.rows = ROWS;
  table.rows_lost_each_pass = 0;
  table.device = ARROW_DEVICE_CPU;
  allocations_left = -1;
}

static lam_status run_dedup(lam_context *context) {
  kept_column rows = {0}, groups = {.column = 1}, pairs = {.column = 1};
  lam_batch_sink sinks[] = {sink_to(&rows), sink_to(&groups), sink_to(&pairs)};
  lam_dedup_options options = {
      .text = "text", .id = "number", .groups = &sinks[1], .pairs = &sinks[2]};
  lam_status status = lam_dedup(context, &source, sinks, &options, NULL, &error);
  ck_assert(rows.is_finished == (status == LAM_OK));
  if (status != LAM_OK)
    return status;
  ck_assert_int_eq(rows.count, DISTINCT);
  ck_assert_mem_eq(rows.values, numbers, DISTINCT * sizeof *numbers);
  ck_assert_int_eq(pairs.count, ROWS - DISTINCT);
  for (int row = 0; row < ROWS; row++)
    ck_assert_int_eq(groups.values[row], row % DISTINCT);
  return LAM_OK;
}

static lam_status keep_last_row(lam_context *context) {
  kept_column rows = {0};
  lam_batch_sink sink = sink_to(&rows);
  texts[offsets[ROWS - 1]] = 'z';
  lam_status status = lam_dedup(context, &source, &sink,
                                &(lam_dedup_options){.text = "text", .exact = true}, NULL, &error);
  ck_assert_int_eq(rows.count, DISTINCT + 1);
  ck_assert_int_eq(rows.values[DISTINCT], ROWS - 1);
  return status;
}

static lam_status run_components(lam_context *context) {
  kept_column groups = {.column = 1};
  lam_batch_sink sink = sink_to(&groups);
  lam_filter *filter = NULL;
  ck_assert_int_eq(lam_filter_parse("number > 3", &filter, NULL), LAM_OK);
  lam_components_options options = {.source = "text", .target = "text", .link_if = filter};
  lam_status status = lam_components(context, &source, &sink, &options, NULL, &error);
  lam_filter_free(filter);
  if (status != LAM_OK)
    return status;
  ck_assert_int_eq(groups.count, DISTINCT);
  ck_assert_mem_eq(groups.values, numbers, DISTINCT * sizeof *numbers);
  return LAM_OK;
}

static lam_status run_groupby(lam_context *context) {
  kept_column sums = {.column = 1};
  lam_batch_sink sink = sink_to(&sums);
  lam_groupby_options options = {
      .by = {(const char *[]){"text"}, 1},
      .aggregates = "sum(number), max(text), count(distinct number), stddev(number)"};
  lam_status status = lam_groupby(context, &source, &sink, &options, NULL, &error);
  if (status != LAM_OK)
    return status;
  for (int row = 0; row < ROWS; row++)
    sums.values[row % DISTINCT] -= row;
  ck_assert_int_eq(sums.count, DISTINCT);
  ck_assert_mem_eq(sums.values, (int64_t[DISTINCT]){0}, DISTINCT * sizeof *numbers);
  return LAM_OK;
}

/* The seeds are the first DISTINCT texts, and each row is an edge from its text to itself. */
static lam_status run_to_block(lam_context *context) {
  const void *buffers[] = {NULL, offsets, texts};
  struct ArrowSchema type = {"u", .release = release_schema};
  struct ArrowDeviceArray all = {{ROWS, .n_buffers = 3, .buffers = buffers},
                                 .device_type = ARROW_DEVICE_CPU};
  struct ArrowDeviceArray first = all;
  first.array.length = DISTINCT;
  lam_ids ends = {&type, &all, 1};
  lam_relabelled block;
  lam_status status =
      lam_to_block(context, ends, ends, (lam_ids){&type, &first, 1}, &block, &error);
  if (status != LAM_OK)
    return status;
  for (int row = 0; row < ROWS; row++)
    ck_assert_int_eq(((const int64_t *)block.targets.array.buffers[1])[row], row % DISTINCT);
  ck_assert_mem_eq(block.nodes.array.buffers[2], texts, DISTINCT * TEXT_BYTES);
  block.sources.array.release(&block.sources.array);
  block.targets.array.release(&block.targets.array);
  block.nodes.array.release(&block.nodes.array);
  block.node_type.release(&block.node_type);
  return LAM_OK;
}

static char sample_path[] = "lamella-samples-XXXXXX";

static lam_status open_samples(void *context, const char *name, lam_batch_sink *sink,
                               lam_error *reason) {
  lam_sink bytes;
  ck_assert_str_eq(name, "batch=0-2.parquet");
  lam_status status = lam_sink_to_path(sample_path, &(lam_file_sink_options){true, .no_sync = true},
                                       &bytes, reason);
  return status ? status : lam_batch_sink_to_parquet(context, &bytes, NULL, NULL, sink, reason);
}

/* Each number is a seed, whose one edge is a loop. */
static lam_status read_samples(lam_context *context) {
  lam_blocks *blocks = NULL;
  lam_mini_batch batch;
  int64_t seeds = 0;
  lam_status status = lam_blocks_open(context, sample_path, &blocks, &error);
  while (!status && !(status = lam_blocks_next(blocks, &batch, &error)) && batch.blocks) {
    const int64_t *nodes = batch.columns[LAM_BLOCK_NODES].array.buffers[1];
    ck_assert_int_eq(nodes[batch.output_nodes.first], batch.number * BATCH_ROWS);
    ck_assert_int_eq(batch.blocks[1].edges.count, batch.input_nodes.count);
    seeds += batch.output_nodes.count;
  }
  lam_blocks_close(blocks);
  ck_assert(status || seeds == ROWS);
  return status;
}

static lam_status run_sample(lam_context *context) {
  lam_sample_options options = {.source = "number",
                                .target = "number",
                                .fanouts = (int32_t[]){2, 2},
                                .hop_count = 2,
                                .batch_size = BATCH_ROWS};
  memset(sample_path + sizeof sample_path - sizeof "XXXXXX", 'X', strlen("XXXXXX"));
  ck_assert_int_eq(close(mkstemp(sample_path)), 0);
  lam_status status =
      lam_sample(context, &source, &source, &(lam_sample_output){context, .open = open_samples},
                 &options, NULL, &error);
  if (status == LAM_OK)
    status = read_samples(context);
  remove(sample_path);
  return status;
}

static lam_status (*const stages[])(lam_context *) = {run_dedup, run_components, run_groupby,
                                                      run_to_block, run_sample};

static lam_status in_context(lam_status (*stage)(lam_context *context)) {
  lam_context *context = NULL;
  lam_context_options options = {.threads = 1, .host_allocator = {allocate, give_back, NULL}};
  ck_assert_int_eq(lam_context_create(&options, &context, &error), LAM_OK);
  lam_status status = stage(context);
  lam_context_release(context);
  ck_assert_int_eq(blocks_held, 0);
  ck_assert_int_eq(table.batches_held, 0);
  ck_assert_int_eq(table.open_passes, 0);
  return status;
}

START_TEST(any_refused_allocation_fails_cleanly_or_is_worked_around) {
  int refusals = 0;
  for (bool has_refused = true; has_refused; refusals++) {
    allocations_left = refusals;
    lam_status status = in_context(stages[_i]);
    has_refused = allocations_left < 0;
    ck_assert_msg(status == LAM_OK || (has_refused && status == LAM_ERROR_MEMORY), "%s",
                  error.message);
  }
  ck_assert_int_gt(refusals, 1);
}
END_TEST

/* For AddressSanitizer: these buffers have no padding. */
START_TEST(the_last_string_of_a_buffer_is_taken) {
  ck_assert_int_eq(in_context(keep_last_row), LAM_OK);
}
END_TEST

START_TEST(a_source_that_changes_between_passes_is_an_error) {
  table.rows_lost_each_pass = 1;
  ck_assert_int_eq(in_context(run_dedup), LAM_ERROR_INVALID);
  ck_assert_ptr_nonnull(strstr(error.message, "changed"));
}
END_TEST

START_TEST(a_batch_on_another_device_is_refused) {
  table.device = ARROW_DEVICE_CUDA;
  ck_assert_int_eq(in_context(run_components), LAM_ERROR_ARGUMENT);
}
END_TEST

int main(void) {
  TCase *tests = tcase_create("stages");
  tcase_add_checked_fixture(tests, fill_table, NULL);
  tcase_add_loop_test(tests, any_refused_allocation_fails_cleanly_or_is_worked_around, 0,
                      sizeof stages / sizeof *stages);
  tcase_add_test(tests, the_last_string_of_a_buffer_is_taken);
  tcase_add_test(tests, a_source_that_changes_between_passes_is_an_error);
  tcase_add_test(tests, a_batch_on_another_device_is_refused);
  return run_case("stages", tests);
}
