/* Starts and ends a stage, and manages its temporary memory. */
#include "stages/stage.h"

#include <time.h>

enum {
  SHARES = 24,
  BYTES_PER_ITEM = 128, /* about what a series of steps allocates */
  LEAST_SLICE_ITEMS = 64,
  CPU_SLICE_ITEMS_PER_THREAD = 1 << 15
};
#define MOST_HOST_SHARE (256 * LAM_MIB)
#define WORTH_TRIMMING (256 * LAM_MIB)

static double now(void) {
  const double nanosecond = 1e-9;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * nanosecond;
}

static void charge_time(lam_stage *stage) {
  double time = now();
  if (stage->summary.phase_count > 0)
    stage->summary.phases[stage->phase].seconds += time - stage->phase_started;
  stage->phase_started = time;
}

void lam_stage_phase(lam_stage *stage, const char *name) {
  lam_stage_summary *summary = &stage->summary;
  charge_time(stage);
  stage->phase = 0;
  while (stage->phase < summary->phase_count &&
         strcmp(summary->phases[stage->phase].name, name) != 0)
    stage->phase++;
  summary->phases[stage->phase].name = name;
  summary->phase_count = lam_max(summary->phase_count, stage->phase + 1);
}

lam_status lam_stage_progress(const lam_stage *stage, int64_t done, int64_t total) {
  const lam_stage_options *options = &stage->options;
  const char *phase = stage->summary.phases[stage->phase].name;
  if (options->progress && !options->progress(options->progress_state, phase, done, total))
    return LAM_FAIL(stage->error, LAM_ERROR_CANCELLED, "cancelled");
  return LAM_OK;
}

static int64_t room_in(lam_pool *pool) {
  int64_t in_use, peak;
  lam_pool_usage(pool, &in_use, &peak);
  return lam_pool_limit(pool) - in_use;
}

static void set_budget(lam_stage *stage) {
  const lam_context *context = stage->context;
  stage->budget = room_in(context->pool);
  stage->share = lam_max(stage->budget / SHARES, LAM_KIB);
  stage->host_share = lam_max(
      lam_min(lam_min(room_in(context->host) / SHARES, stage->share), MOST_HOST_SHARE), LAM_KIB);
  int64_t most =
      context->backend->on_device
          ? LAM_MOST_BATCH_KEYS
          : lam_min((int64_t)context->threads * CPU_SLICE_ITEMS_PER_THREAD, LAM_MOST_BATCH_KEYS);
  stage->slice_items = lam_max(lam_min(stage->share / BYTES_PER_ITEM, most), LEAST_SLICE_ITEMS);
}

lam_status lam_stage_run(lam_context *context, const lam_stage_options *options,
                         lam_status (*work)(lam_stage *stage, void *state), void *state,
                         lam_stage_summary *summary, lam_error *error) {
  lam_stage stage = {
      .context = context, .host = {.pool = context->host}, .options = *options, .error = error};
  set_budget(&stage);
  LAM_TRY(lam_ops_begin(context, context->backend, &stage.ops, error));
  lam_status status = work(&stage, state);
  /* The sinks are finished, so a cancellation that comes now is too late to count. */
  lam_ops_end(&stage.ops, status, NULL);
  lam_arena_clear(&stage.host);
  charge_time(&stage);
  if (status == LAM_OK && summary)
    *summary = stage.summary;
  return status;
}

lam_status lam_stage_wait(lam_stage *stage) {
  return stage->ops.backend->wait_ops(&stage->ops, stage->error);
}

static void rewind_arena(lam_arena *arena, lam_arena mark) {
  while (arena->blocks != mark.blocks) {
    lam_buffer *block = arena->blocks;
    arena->blocks = block->next;
    lam_buffer_release(block);
  }
  *arena = mark;
}

lam_status lam_stage_rewind(lam_stage *stage, lam_mark mark) {
  LAM_TRY(lam_stage_wait(stage));
  rewind_arena(&stage->ops.scratch, mark.scratch);
  rewind_arena(&stage->host, mark.host);
  /* Stages replace only parts that they do not own. */
  stage->ops.retired.size = 0;
  return LAM_OK;
}

lam_status lam_stage_zeroed(lam_stage *stage, int64_t size, void *pointer) {
  uint8_t *memory = NULL;
  LAM_TRY(LAM_TEMPORARY(stage, memory, size));
  stage->ops.backend->stages->fill(&stage->ops, memory, 0, size);
  memcpy(pointer, &memory, sizeof memory);
  return LAM_OK;
}

lam_status lam_stage_cross(lam_stage *stage, bool to_host, const void *from, int64_t size,
                           void *pointer) {
  const lam_backend *backend = stage->ops.backend;
  memcpy(pointer, &from, sizeof from);
  if (!backend->on_device)
    return LAM_OK;
  lam_transfer transfer = {NULL, from, size};
  LAM_TRY(lam_arena_take(to_host ? &stage->host : &stage->ops.scratch, size, 1, &transfer.to,
                         stage->error));
  memcpy(pointer, &transfer.to, sizeof transfer.to);
  if (to_host)
    LAM_TRY(lam_stage_wait(stage));
  return (to_host ? backend->download : backend->upload)(stage->context, &transfer, 1,
                                                         stage->error);
}

lam_status lam_stage_put(lam_stage *stage, const void *from, int64_t size, void *pointer) {
  uint8_t *copy = NULL;
  LAM_TRY(LAM_TEMPORARY(stage, copy, size));
  stage->ops.backend->put(&stage->ops, copy, from, size);
  memcpy(pointer, &copy, sizeof copy);
  return LAM_OK;
}

lam_status lam_stage_collect(lam_stage *stage, lam_step_call call, lam_emitter *emitter,
                             lam_pairs *pairs) {
  lam_ops *ops = &stage->ops;
  emitter->pairs = NULL;
  LAM_TRY(LAM_TEMPORARY(stage, emitter->places, call.count + 1));
  ops->backend->stages->step(ops, &call);
  LAM_TRY(ops->backend->scan(ops, emitter->places, call.count, &pairs->count, stage->error));
  LAM_TRY(LAM_TEMPORARY(stage, emitter->pairs, pairs->count));
  if (pairs->count > 0)
    ops->backend->stages->step(ops, &call);
  pairs->items = emitter->pairs;
  return LAM_OK;
}

lam_status lam_vector_reserve(lam_stage *stage, lam_vector *vector, int64_t size, int64_t keep,
                              int64_t most) {
  if (vector->buffer && size <= vector->buffer->capacity)
    return LAM_OK;
  lam_buffer *larger = NULL;
  size = lam_max(size, lam_min(keep + keep / 2, most));
  LAM_TRY(lam_buffer_create(stage->context->pool, size, &larger, stage->error));
  stage->ops.backend->copy(&stage->ops, larger->data, vector->data, keep);
  lam_vector_clear(stage, vector);
  *vector = (lam_vector){larger, larger->data};
  return LAM_OK;
}

lam_status lam_vector_make_set(lam_stage *stage, lam_vector *vector, int64_t count) {
  int64_t size = (count / LAM_WORD_BITS + 1) * LAM_WORD;
  LAM_TRY(lam_vector_reserve(stage, vector, size, 0, size));
  stage->ops.backend->stages->fill(&stage->ops, vector->data, 0, size);
  return LAM_OK;
}

void lam_vector_clear(lam_stage *stage, lam_vector *vector) {
  if (!vector->buffer)
    return;
  if (stage)
    stage->ops.backend->wait_ops(&stage->ops, NULL);
  /* The pool would keep a block that nothing is going to ask for again. */
  bool is_large = stage && !stage->keeps_blocks && vector->buffer->capacity >= WORTH_TRIMMING;
  lam_buffer_release(vector->buffer);
  if (is_large)
    lam_pool_trim(stage->context->pool);
  *vector = (lam_vector){0};
}
