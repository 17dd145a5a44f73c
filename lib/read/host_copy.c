/* Sharing Lamella's own batches, and copying them from the GPU to the host. */
#include "read/reader.h"

#include <lamella/table.h>
#include <limits.h>
#include <stdlib.h>

typedef struct copying {
  lam_context *context; /* found from the first part */
  lam_part block;       /* all the copies; absent while they are measured */
  int64_t bytes;
  int64_t count;
  lam_transfer *transfers;
} copying;

typedef void (*part_visitor)(copying *work, lam_part *part);

static void visit(lam_array *array, part_visitor visitor, copying *work) {
  for (int i = 0; i < array->part_count; i++) {
    if (array->parts[i].owner)
      visitor(work, &array->parts[i]);
  }
  for (int64_t i = 0; i < array->child_count; i++)
    visit(&array->children[i], visitor, work);
  if (array->dictionary)
    visit(array->dictionary, visitor, work);
}

static void measure(copying *work, lam_part *part) {
  if (!lam_part_is_on_device(part))
    return;
  work->context = lam_pool_owner(part->owner->pool);
  if (work->transfers)
    work->transfers[work->count] =
        (lam_transfer){work->block.data + work->bytes, part->data, part->size};
  work->count++;
  work->bytes += lam_round_up(part->size, LAM_ALIGNMENT);
}

static void replace(copying *work, lam_part *part) {
  if (!lam_part_is_on_device(part))
    return;
  lam_part copy = lam_part_share(work->block, work->bytes, part->size);
  work->bytes += lam_round_up(part->size, LAM_ALIGNMENT);
  lam_part_release(part);
  *part = copy;
}

lam_status lam_array_to_host(lam_array *array, lam_error *error) {
  copying work = {0};
  visit(array, measure, &work);
  if (work.count == 0)
    return LAM_OK;
  LAM_TRY(lam_part_create(work.context->host, work.bytes, &work.block, error));
  work.transfers = calloc((size_t)work.count, sizeof *work.transfers);
  lam_status status = work.transfers ? LAM_OK : LAM_FAIL_MEMORY(error);
  if (status == LAM_OK) {
    work.count = work.bytes = 0;
    visit(array, measure, &work);
    status = work.context->backend->download(work.context, work.transfers, work.count, error);
  }
  if (status == LAM_OK) {
    work.bytes = 0;
    visit(array, replace, &work);
  }
  free(work.transfers);
  lam_part_release(&work.block);
  return status;
}

static lam_status count_nulls(lam_context *context, lam_arena *arena, struct ArrowArray *batch,
                              lam_error *error) {
  lam_transfer *bits = NULL;
  int64_t count = 0;
  for (int64_t i = 0; i < batch->n_children; i++) {
    const struct ArrowArray *column = batch->children[i];
    if (column->null_count >= 0)
      continue;
    if (!bits)
      LAM_TRY(LAM_TAKE(arena, bits, batch->n_children, error));
    lam_transfer *next = &bits[count++];
    next->from = (const uint8_t *)column->buffers[LAM_PART_VALIDITY] + column->offset / CHAR_BIT;
    next->size = lam_divide_up(column->offset % CHAR_BIT + column->length, CHAR_BIT);
    LAM_TRY(lam_arena_take(arena, next->size, 1, &next->to, error));
  }
  if (count == 0)
    return LAM_OK;
  LAM_TRY(context->backend->download(context, bits, count, error));
  for (int64_t i = 0; i < batch->n_children; i++) {
    struct ArrowArray *column = batch->children[i];
    if (column->null_count < 0)
      column->null_count = lam_count_nulls(bits++->to, column->offset % CHAR_BIT, column->length);
  }
  return LAM_OK;
}

lam_status lam_batch_count_nulls(lam_context *context, struct ArrowArray *batch, lam_error *error) {
  lam_arena arena = {.pool = context->host};
  lam_status status = count_nulls(context, &arena, batch, error);
  lam_arena_clear(&arena);
  if (status != LAM_OK)
    batch->release(batch);
  return status;
}

static lam_status share(const struct ArrowArray *from, bool to_host, struct ArrowArray *to,
                        lam_error *error) {
  lam_pool *pool = NULL;
  LAM_TRY(lam_pool_create(&(lam_pool_options){.limit = INT64_MAX}, &pool, error));
  lam_arena arena = {.pool = pool};
  lam_array array;
  lam_status status = lam_array_import(from, &arena, &array, error);
  if (status == LAM_OK && to_host)
    status = lam_array_to_host(&array, error);
  if (status == LAM_OK)
    status = lam_array_export(&array, to, error);
  lam_array_release(&array);
  lam_arena_clear(&arena);
  lam_pool_destroy(pool);
  return status;
}

lam_status lam_batch_share(const struct ArrowDeviceArray *batch, struct ArrowDeviceArray *shared,
                           lam_error *error) {
  *shared =
      (struct ArrowDeviceArray){.device_id = batch->device_id, .device_type = batch->device_type};
  return share(&batch->array, false, &shared->array, error);
}

lam_status lam_batch_allow_any_stream(const struct ArrowDeviceArray *batch, lam_error *error) {
  return lam_array_lend_widely(&batch->array, error);
}

lam_status lam_batch_to_host(const struct ArrowDeviceArray *batch, struct ArrowArray *host,
                             lam_error *error) {
  host->release = NULL;
  return share(&batch->array, true, host, error);
}
