/* The writer: gathers rows into row groups, and moves them through encoding and out to the sink. */
#include "write/writer.h"

#include <stdlib.h>

enum {
  BYTES_PER_WEIGHT = 16, /* the limit that each byte under way needs, the reader's share included */
  GPU_WINDOW = 8,
  MANY_COLUMNS = 12,
  MOST_DRAINING = 6
};

static const char *sink_name(const lam_writer *writer) {
  return writer->sink.name ? writer->sink.name : "output";
}

static lam_status at_sink(const lam_writer *writer, lam_status status, lam_error *error) {
  return lam_error_at(error, status, "%s", sink_name(writer));
}

/* A sink need not fill in the error. */
lam_status lam_writer_emit(lam_writer *writer, const void *bytes, int64_t size, int64_t offset,
                           lam_error *error) {
  lam_error_set(error, 0, "cannot write");
  return size ? writer->sink.write(writer->sink.state, offset, bytes, size, error) : LAM_OK;
}

static void push(lam_group_queue *queue, lam_group *group) {
  group->next = NULL;
  *(queue->oldest ? &queue->newest->next : &queue->oldest) = group;
  queue->newest = group;
  queue->count++;
}

static lam_group *pop(lam_group_queue *queue) {
  lam_group *group = queue->oldest;
  queue->oldest = group->next;
  queue->count--;
  return group;
}

static void free_group(lam_group *group) {
  if (!group)
    return;
  lam_group_forget_output(group);
  lam_group_release_input(group);
  free(group);
}

static lam_status emit_group(const lam_group *group, lam_error *error) {
  lam_writer *writer = group->writer;
  lam_error_set(error, 0, "cannot write");
  LAM_TRY(writer->context->backend->drain(writer->context, group->outputs, group->output_count,
                                          &writer->sink, error));
  for (const lam_written_chunk *at = group->chunks; at < group->chunks + writer->column_count;
       at++) {
    if (at->bloom.size > 0)
      LAM_TRY(lam_writer_emit(writer, at->bloom.data, at->bloom.size,
                              at->chunk.meta_data.bloom_filter_offset, error));
  }
  return LAM_OK;
}

static lam_status emit_or_index(void *group, int64_t index, lam_error *error) {
  return index == 0 ? emit_group(group, error) : lam_index_group(group, error);
}

/* A GPU's bytes travel while a core writes the offset indexes. */
static lam_status drain_group(void *state, int64_t index, lam_error *error) {
  (void)index;
  const lam_writer *writer = ((lam_group *)state)->writer;
  int64_t width = writer->sink.any_order && writer->context->backend->on_device ? 2 : 1;
  return lam_workers_loop(writer->context->workers, 2, width, emit_or_index, state, error);
}

static lam_status close_drained(lam_writer *writer, lam_group *group, lam_status status,
                                lam_error *error) {
  if (status == LAM_OK)
    status = lam_keep_group(writer, group, error);
  if (status == LAM_OK)
    LAM_LOG(writer->context, LAM_LOG_DEBUG, "%s: wrote a row group of %lld rows", sink_name(writer),
            (long long)group->rows);
  free_group(group);
  LAM_TRY(status);
  return lam_report_progress(writer->options.progress, writer->stats.rows, 0, error);
}

/* Frees the row groups that have reached the sink, and waits until at most `most` have not. */
static lam_status finish_draining(lam_writer *writer, int64_t most, lam_error *error) {
  lam_workers *workers = writer->context->workers;
  lam_group_queue *queue = &writer->draining;
  while (queue->oldest &&
         (queue->count > most || lam_task_is_done(workers, &queue->oldest->task))) {
    lam_group *group = pop(queue);
    LAM_TRY(close_drained(writer, group, lam_task_wait(workers, &group->task, error), error));
  }
  return LAM_OK;
}

/* After memory was refused: frees what the other row groups hold, and tries this one alone. */
static lam_status encode_alone(lam_writer *writer, lam_group *group, lam_error *error) {
  if (!writer->is_tight)
    LAM_LOG(writer->context, LAM_LOG_WARNING,
            "%s: memory was refused, so columns are encoded one at a time", sink_name(writer));
  writer->is_tight = true;
  for (lam_group *other = writer->encoding.oldest; other; other = other->next) {
    lam_task_abandon(writer->context->workers, &other->task);
    lam_group_forget_output(other);
    other->is_alone = true;
  }
  LAM_TRY(finish_draining(writer, 0, error));
  return lam_error_at(error, lam_group_encode(group, 0, error),
                      "a row group of %lld rows cannot be written (--row-group-rows)",
                      (long long)group->rows);
}

static lam_status retire_oldest(lam_writer *writer, lam_error *error) {
  lam_workers *workers = writer->context->workers;
  lam_group *group = writer->encoding.oldest;
  lam_status status =
      group->is_alone ? LAM_ERROR_MEMORY : lam_task_wait(workers, &group->task, error);
  if (status == LAM_ERROR_MEMORY)
    status = encode_alone(writer, group, error);
  pop(&writer->encoding);
  lam_group_release_input(group);
  if (status == LAM_OK)
    status = lam_place_group(writer, group, error);
  if (status == LAM_OK && writer->sink.any_order && writer->window > 1) {
    push(&writer->draining, group);
    lam_task_start(workers, &group->task, drain_group, group);
    return finish_draining(writer, lam_min(writer->window, MOST_DRAINING), error);
  }
  if (status == LAM_OK)
    status = finish_draining(writer, 0, error);
  return close_drained(writer, group, status == LAM_OK ? drain_group(group, 0, error) : status,
                       error);
}

/* A core shreds one column of a row group, and one column is often most of the work. */
static int64_t choose_window(const lam_writer *writer, const lam_group *group) {
  const lam_context *context = writer->context;
  int64_t on_cpu =
      writer->column_count < MANY_COLUMNS ? 2 + context->threads : 1 + context->threads / 2;
  int64_t wanted = context->backend->on_device ? GPU_WINDOW : on_cpu;
  int64_t fitting = writer->budget / BYTES_PER_WEIGHT / lam_max(group->weight, 1);
  return writer->is_tight || context->threads == 1 ? 1 : lam_max(lam_min(wanted, fitting), 1);
}

static lam_status close_group(lam_writer *writer, lam_error *error) {
  lam_workers *workers = writer->context->workers;
  lam_group_queue *queue = &writer->encoding;
  lam_group *group = writer->open;
  writer->open = NULL;
  writer->window = choose_window(writer, group);
  group->is_alone = writer->is_tight;
  push(queue, group);
  if (!group->is_alone)
    lam_task_start(workers, &group->task, lam_group_encode, group);
  /* One in, one out: retiring all that are done would starve the encoders meanwhile. */
  if (queue->count < writer->window && lam_task_is_done(workers, &queue->oldest->task))
    return retire_oldest(writer, error);
  while (queue->count >= writer->window)
    LAM_TRY(retire_oldest(writer, error));
  return LAM_OK;
}

static lam_status open_group(lam_writer *writer, lam_error *error) {
  LAM_TRY(lam_context_check(writer->context, error));
  if (!writer->open)
    writer->open = calloc(1, sizeof *writer->open);
  if (!writer->open)
    return LAM_FAIL_MEMORY(error);
  writer->open->writer = writer;
  writer->open->arena.pool = writer->open->slices.pool = writer->context->host;
  return LAM_OK;
}

static lam_status add_rows(lam_writer *writer, lam_held *held, lam_error *error) {
  int64_t total = held->batch.array.length, weight = 0;
  if (total > 0 && writer->column_count == 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "Parquet cannot store rows without columns");
  for (lam_held_rows rows = {held, 0, 0}; rows.first < total; rows.first += rows.count) {
    LAM_TRY(open_group(writer, error));
    lam_group *group = writer->open;
    LAM_TRY(lam_cut_rows(writer, held, rows.first, &rows.count, &weight, error));
    if (rows.count > 0) {
      LAM_TRY(lam_bytes_append(&group->slices, &rows, sizeof rows, error));
      held->holders++;
    }
    group->rows += rows.count;
    group->weight += weight;
    if (rows.first + rows.count < total || group->rows == writer->options.row_group_rows)
      LAM_TRY(close_group(writer, error));
  }
  return LAM_OK;
}

static lam_status check_open(const lam_writer *writer, lam_error *error) {
  if (writer->status != LAM_OK && error)
    *error = writer->error;
  if (writer->status == LAM_OK && writer->is_finished)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the writer is finished");
  return writer->status;
}

static lam_status remember(lam_writer *writer, lam_status status, lam_error *error) {
  writer->status = at_sink(writer, status, &writer->error);
  return status == LAM_OK ? LAM_OK : check_open(writer, error);
}

lam_status lam_writer_write(lam_writer *writer, struct ArrowDeviceArray *batch, lam_error *error) {
  if (!batch->array.release)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the batch is released");
  lam_held *held = NULL;
  lam_status status = check_open(writer, error);
  if (status == LAM_OK) {
    status = lam_held_create(writer, batch, &held, &writer->error);
    status =
        remember(writer, status == LAM_OK ? add_rows(writer, held, &writer->error) : status, error);
  }
  lam_held_release(held);
  if (batch->array.release)
    batch->array.release(&batch->array);
  return status;
}

static lam_status finish(lam_writer *writer, lam_error *error) {
  if (writer->open && writer->open->rows > 0)
    LAM_TRY(close_group(writer, error));
  while (writer->encoding.oldest)
    LAM_TRY(retire_oldest(writer, error));
  LAM_TRY(finish_draining(writer, 0, error));
  LAM_TRY(lam_write_footer(writer, error));
  LAM_TRY(lam_context_check(writer->context, error));
  if (writer->sink.commit)
    LAM_TRY(writer->sink.commit(writer->sink.state, error));
  writer->is_finished = true;
  return LAM_OK;
}

lam_status lam_writer_finish(lam_writer *writer, lam_error *error) {
  LAM_TRY(check_open(writer, error));
  return remember(writer, finish(writer, &writer->error), error);
}

static lam_status start(lam_writer *writer, const struct ArrowSchema *schema,
                        const lam_writer_options *options, lam_error *error) {
  lam_pool *host = writer->context->host;
  writer->arena.pool = writer->row_groups.pool = writer->group_chunks.pool = host;
  writer->column_indexes.pool = writer->offset_indexes.pool = host;
  if (!writer->sink.write)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the sink cannot be written");
  LAM_TRY(lam_schema_from_arrow(schema, &writer->arena, &writer->schema, error));
  LAM_TRY(lam_writer_configure(writer, options, error));
  writer->offset = LAM_MAGIC_BYTES;
  return at_sink(writer, lam_writer_emit(writer, LAM_MAGIC, LAM_MAGIC_BYTES, 0, error), error);
}

lam_status lam_writer_open(lam_context *context, const struct ArrowSchema *schema,
                           const lam_sink *sink, const lam_writer_options *options,
                           lam_writer **writer, lam_error *error) {
  lam_writer *made = calloc(1, sizeof *made);
  *writer = NULL;
  if (!made) {
    if (sink->close)
      sink->close(sink->state);
    return LAM_FAIL_MEMORY(error);
  }
  made->context = lam_context_retain(context);
  made->sink = *sink;
  lam_status status = start(made, schema, options ? options : &(lam_writer_options){0}, error);
  if (status == LAM_OK)
    *writer = made;
  else
    lam_writer_close(made);
  return status;
}

void lam_writer_get_stats(const lam_writer *writer, lam_writer_stats *stats) {
  *stats = writer->stats;
}

static void drop_groups(lam_workers *workers, lam_group_queue *queue) {
  for (lam_group *group = queue->oldest; group; group = group->next)
    lam_task_abandon(workers, &group->task);
  while (queue->oldest)
    free_group(pop(queue));
}

void lam_writer_close(lam_writer *writer) {
  if (!writer)
    return;
  drop_groups(writer->context->workers, &writer->encoding);
  drop_groups(writer->context->workers, &writer->draining);
  free_group(writer->open);
  if (writer->sink.close)
    writer->sink.close(writer->sink.state);
  lam_bytes_clear(&writer->row_groups);
  lam_bytes_clear(&writer->group_chunks);
  lam_bytes_clear(&writer->column_indexes);
  lam_bytes_clear(&writer->offset_indexes);
  lam_arena_clear(&writer->arena);
  lam_context_release(writer->context);
  free(writer);
}
