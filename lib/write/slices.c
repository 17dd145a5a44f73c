/* A row group's rows as slices for the back end. For a GPU, the parts of host batches that they
 * reach are copied over, and the pointers set back so that every position still holds. */
#include "write/writer.h"

typedef struct moving {
  lam_encode_job *job;
  lam_bytes transfers;
  lam_error *error;
} moving;

typedef struct extent {
  int64_t first;
  int64_t end;
} extent;

static lam_status move_bytes(moving *work, const uint8_t **buffer, extent bytes) {
  if (!*buffer)
    return LAM_OK;
  lam_transfer transfer = {NULL, *buffer + bytes.first, lam_max(bytes.end - bytes.first, 0)};
  LAM_TRY(lam_arena_take(work->job->scratch, transfer.size, 1, &transfer.to, work->error));
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): the result may lie outside the allocation */
  *buffer = (const uint8_t *)((uintptr_t)transfer.to - (uintptr_t)bytes.first);
  return lam_bytes_append(&work->transfers, &transfer, sizeof transfer, work->error);
}

static extent scaled(extent items, int64_t width) {
  return (extent){items.first * width, items.end * width};
}

static extent bit_extent(extent bits) {
  return (extent){bits.first / LAM_BYTE_BITS, lam_bitmap_bytes(bits.end)};
}

static void widen(extent *whole, int64_t first, int64_t end) {
  if (first < end)
    *whole = whole->first < whole->end
                 ? (extent){lam_min(whole->first, first), lam_max(whole->end, end)}
                 : (extent){first, end};
}

static lam_status move_views(moving *work, lam_node *node, extent positions) {
  const uint8_t **buffers = NULL;
  extent *used = NULL;
  LAM_TRY(LAM_NEW(work->job->host, buffers, node->view_buffers, work->error));
  LAM_TRY(LAM_NEW(work->job->host, used, node->view_buffers, work->error));
  for (int64_t at = positions.first; at < positions.end; at++) {
    const uint8_t *view = node->values + at * LAM_VIEW_BYTES;
    int64_t size = lam_load32(view), start = lam_load32(view + 3 * sizeof(uint32_t));
    uint32_t buffer = lam_load32(view + 2 * sizeof(uint32_t));
    if (size > LAM_VIEW_INLINE_BYTES && !lam_node_is_null(node, at) && buffer < node->view_buffers)
      widen(&used[buffer], start, start + size);
  }
  for (int64_t i = 0; i < node->view_buffers; i++) {
    buffers[i] = used[i].end ? ((const uint8_t *const *)(const void *)node->bytes)[i] : NULL;
    LAM_TRY(move_bytes(work, &buffers[i], used[i]));
  }
  node->bytes = (const uint8_t *)buffers;
  LAM_TRY(
      move_bytes(work, &node->bytes, (extent){0, node->view_buffers * (int64_t)sizeof *buffers}));
  return move_bytes(work, &node->values, scaled(positions, LAM_VIEW_BYTES));
}

/* `*indices` become those of the node below. */
static lam_status move_ranges(moving *work, lam_node *node, extent positions, extent *indices) {
  int64_t width = lam_offset_width(node->layout);
  *indices = (extent){0, 0};
  if (node->layout == LAM_LAYOUT_LIST_VIEW || node->layout == LAM_LAYOUT_LARGE_LIST_VIEW) {
    for (int64_t at = positions.first; at < positions.end; at++) {
      if (!lam_node_is_null(node, at))
        widen(indices, lam_node_start(node, at), lam_node_end(node, at));
    }
    LAM_TRY(move_bytes(work, &node->bytes, scaled(positions, width)));
    return move_bytes(work, &node->values, scaled(positions, width));
  }
  *indices = (extent){lam_node_start(node, positions.first), lam_node_start(node, positions.end)};
  if (lam_is_string_layout(node->layout))
    LAM_TRY(move_bytes(work, &node->bytes, *indices));
  positions.end++;
  return move_bytes(work, &node->values, scaled(positions, width));
}

static lam_status move_node(moving *work, lam_node *node, int64_t width, extent *indices) {
  extent positions = {indices->first + node->offset, indices->end + node->offset};
  if (positions.first >= positions.end)
    return LAM_OK;
  *indices = positions;
  if (node->layout == LAM_LAYOUT_BITS)
    LAM_TRY(move_bytes(work, &node->values, bit_extent(positions)));
  else if (node->layout == LAM_LAYOUT_FIXED)
    LAM_TRY(move_bytes(work, &node->values, scaled(positions, width)));
  else if (node->layout == LAM_LAYOUT_BYTE_VIEWS)
    LAM_TRY(move_views(work, node, positions));
  else if (node->layout != LAM_LAYOUT_NULL && node->layout != LAM_LAYOUT_STRUCT)
    LAM_TRY(move_ranges(work, node, positions, indices));
  return move_bytes(work, &node->validity, bit_extent(positions));
}

/* `previous` is the last slice that was moved from the same dictionary, if there is one. */
static lam_status move_slice(moving *work, const lam_path *path, const lam_slice *previous,
                             lam_slice *slice) {
  lam_node *nodes = NULL;
  extent indices = {slice->first_index, slice->first_index + slice->rows};
  LAM_TRY(LAM_NEW(work->job->host, nodes, lam_path_nodes(path), work->error));
  memcpy(nodes, slice->nodes, (size_t)lam_path_nodes(path) * sizeof *nodes);
  slice->nodes = nodes;
  const lam_value_type *type = &path->type;
  for (int32_t d = 0; d < path->depth; d++)
    LAM_TRY(move_node(work, &nodes[d], type->index_width ? type->index_width : type->arrow_width,
                      &indices));
  if (!type->index_width)
    return LAM_OK;
  if (previous) {
    nodes[path->depth] = previous->nodes[path->depth];
    return LAM_OK;
  }
  indices = (extent){0, nodes[path->depth].length};
  return move_node(work, &nodes[path->depth], type->arrow_width, &indices);
}

bool lam_same_dictionary(const lam_node *a, const lam_node *b) {
  return a->values == b->values && a->validity == b->validity && a->offset == b->offset &&
         a->length == b->length && (a->bytes == b->bytes || a->layout == LAM_LAYOUT_BYTE_VIEWS);
}

static lam_status bind_chunk(moving *work, const lam_group *group, const lam_write_column *column,
                             lam_chunk *chunk) {
  const lam_held_rows *given = (const void *)group->slices.data;
  const lam_path *path = &column->path;
  lam_slice *slices = NULL;
  chunk->slice_count = group->slices.size / (int64_t)sizeof *given;
  LAM_TRY(LAM_NEW(work->job->host, slices, chunk->slice_count, work->error));
  chunk->slices = slices;
  for (int64_t i = 0, row = 0; i < chunk->slice_count; row += given[i++].count) {
    const lam_held *held = given[i].held;
    const lam_node *nodes = held->nodes + column->first_node;
    slices[i] = (lam_slice){nodes, held->batch.array.offset + given[i].first, row, given[i].count};
    bool shares = i > 0 && path->type.index_width &&
                  lam_same_dictionary(&given[i - 1].held->nodes[column->first_node + path->depth],
                                      &nodes[path->depth]);
    if (work->job->context->backend->on_device && !held->on_device)
      LAM_TRY(move_slice(work, path, shares ? &slices[i - 1] : NULL, &slices[i]));
  }
  return LAM_OK;
}

lam_status lam_bind_slices(const lam_group *group, int64_t first_column, lam_encode_job *job,
                           lam_error *error) {
  moving work = {job, {.pool = job->context->host}, error};
  lam_status status = LAM_OK;
  for (int64_t i = 0; i < job->chunk_count && status == LAM_OK; i++) {
    const lam_write_column *column = &group->writer->columns[first_column + i];
    job->chunks[i].leaf = column->leaf;
    job->chunks[i].data = (lam_shredded){.path = column->path, .rows = group->rows};
    status = bind_chunk(&work, group, column, &job->chunks[i]);
  }
  if (status == LAM_OK && work.transfers.size > 0)
    status =
        job->context->backend->upload(job->context, (const void *)work.transfers.data,
                                      work.transfers.size / (int64_t)sizeof(lam_transfer), error);
  lam_bytes_clear(&work.transfers);
  return status;
}
