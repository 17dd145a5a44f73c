/* From sources to the GPU: threads read into pinned slots, and list the pages as they pass.
 *
 * The pieces lie on the device in the order of their files, without gaps. That run of bytes is cut
 * into segments, so a large chunk is read by many threads and many small ones share a copy. */
#include "codec/codec.h"
#include "core/search.h"
#include "decode/tables.h"

#include <sched.h>
#include <stdlib.h>

#define SMALLEST_SEGMENT (256 * LAM_KIB)

typedef struct extent {
  lam_placed_piece *placed;
  lam_range range;
  int64_t position; /* on the device */
  int64_t before;   /* the piece's bytes before it */
} extent;

typedef struct fetching {
  lam_session *session;
  extent *extents;
  int64_t extent_count;
  uint8_t *device;
  int64_t bytes;
  int64_t segment_bytes;
  int64_t next_segment;
  bool has_failed;
} fetching;

static int compare_extents(const void *left, const void *right) {
  const extent *a = left, *b = right;
  uintptr_t x = (uintptr_t)a->placed->piece->source, y = (uintptr_t)b->placed->piece->source;
  if (x != y)
    return x < y ? -1 : 1;
  return (a->range.offset > b->range.offset) - (a->range.offset < b->range.offset);
}

static const extent *extent_at(const fetching *work, int64_t position) {
  return &work->extents[LAM_FIND_START(work->extents, work->extent_count, position, position)];
}

/* The part of an extent within a segment, as a range of the file. */
static lam_range overlap(const extent *item, lam_range segment) {
  int64_t first = lam_max(segment.offset - item->position, 0);
  int64_t end = lam_min(segment.offset + segment.size - item->position, item->range.size);
  return (lam_range){item->range.offset + first, end - first};
}

static lam_status read_segment(const extent *item, const extent *last, lam_range segment,
                               uint8_t *bytes, lam_error *error) {
  for (; item <= last; item++) {
    const lam_piece *piece = item->placed->piece;
    lam_range range = overlap(item, segment);
    while (item < last && item[1].placed->piece->source == piece->source &&
           item[1].range.offset == range.offset + range.size)
      range.size += overlap(++item, segment).size;
    LAM_TRY(lam_piece_error(piece, -1, lam_source_read(piece->source, range, bytes, error), error));
    bytes += range.size;
  }
  return LAM_OK;
}

/* Segments are taken in order by threads that already hold a slot, so an earlier one is under way.
 */
static lam_status list_extent(fetching *work, const extent *item, lam_range segment,
                              const uint8_t *bytes, lam_error *error) {
  lam_placed_piece *placed = item->placed;
  lam_range range = overlap(item, segment);
  int64_t within = range.offset - item->range.offset;
  while (__atomic_load_n(&placed->passed, __ATOMIC_ACQUIRE) != item->before + within) {
    if (__atomic_load_n(&work->has_failed, __ATOMIC_RELAXED))
      return LAM_OK;
    sched_yield();
  }
  lam_span span = {bytes + (item->position + within - segment.offset), range.size};
  LAM_TRY(lam_piece_list(placed->piece, span, range.offset, error));
  __atomic_store_n(&placed->passed, item->before + within + range.size, __ATOMIC_RELEASE);
  return LAM_OK;
}

static lam_status pass_segment(fetching *work, lam_slot *slot, lam_error *error) {
  int64_t start =
      __atomic_fetch_add(&work->next_segment, 1, __ATOMIC_RELAXED) * work->segment_bytes;
  lam_range segment = {start, lam_min(work->bytes - start, work->segment_bytes)};
  const extent *first = extent_at(work, start), *last = extent_at(work, start + segment.size - 1);
  LAM_TRY(lam_context_check(work->session->context, error));
  LAM_TRY(read_segment(first, last, segment, slot->bytes, error));
  lam_slot_upload(slot, work->session->stream, work->device + start, segment.size);
  /* Pieces that start here go first: they wait for nothing, and the next segment may wait for them.
   */
  for (int waits = 0; waits < 2; waits++) {
    for (const extent *item = first; item <= last; item++) {
      if ((item->before > 0 || item->position < start) == waits)
        LAM_TRY(list_extent(work, item, segment, slot->bytes, error));
    }
  }
  return LAM_OK;
}

static lam_status fetch_segment(void *state, int64_t index, lam_error *error) {
  (void)index;
  fetching *work = state;
  lam_gpu *gpu = work->session->context->gpu;
  lam_slot slot;
  LAM_TRY(lam_slot_acquire(gpu, &slot, error));
  lam_status status = pass_segment(work, &slot, error);
  if (status != LAM_OK)
    __atomic_store_n(&work->has_failed, true, __ATOMIC_RELAXED);
  lam_slot_release(gpu, &slot);
  return status;
}

static bool needs_host(const lam_piece *piece) {
  return piece->codec != LAM_UNCOMPRESSED && !lam_gpu_decompresses(piece->codec);
}

static lam_status lay_out(fetching *work, lam_placed_piece *pieces, int64_t count) {
  lam_session *session = work->session;
  LAM_TRY(LAM_TAKE(&session->host, work->extents, 2 * count, session->error));
  for (lam_placed_piece *placed = pieces; placed < pieces + count; placed++) {
    const lam_piece *piece = placed->piece;
    if (piece->dictionary.size > 0 && !needs_host(piece))
      work->extents[work->extent_count++] = (extent){placed, piece->dictionary, 0, 0};
    if (piece->range.size > 0 && !needs_host(piece))
      work->extents[work->extent_count++] =
          (extent){placed, piece->range, 0, piece->dictionary.size};
  }
  qsort(work->extents, (size_t)work->extent_count, sizeof(extent), compare_extents);
  for (extent *item = work->extents; item < work->extents + work->extent_count; item++) {
    item->position = work->bytes;
    work->bytes += item->range.size;
  }
  LAM_TRY(LAM_TAKE(&session->device, work->device, work->bytes, session->error));
  for (const extent *item = work->extents; item < work->extents + work->extent_count; item++) {
    bool is_dictionary = item->before < item->placed->piece->dictionary.size;
    *(is_dictionary ? &item->placed->dictionary : &item->placed->range) =
        work->device + item->position;
  }
  return LAM_OK;
}

/* Rewrites the piece's pages as uncompressed ones that lie in `bytes`. */
static lam_status unpack_pages(lam_piece *piece, const lam_loaded_piece *loaded, lam_bytes *bytes,
                               lam_error *error) {
  lam_page *pages = lam_piece_pages(piece);
  lam_codec_state codec = {0};
  int64_t total = 0;
  for (int64_t i = 0; i < lam_piece_page_count(piece); i++)
    total += pages[i].size;
  lam_status status = lam_bytes_reserve(bytes, total, error);
  for (int64_t i = 0; i < lam_piece_page_count(piece) && status == LAM_OK; i++) {
    lam_page *page = &pages[i];
    const uint8_t *stored = lam_page_bytes(piece, page, loaded->dictionary, loaded->range);
    int32_t plain = page->is_compressed ? lam_page_level_bytes(page) : page->size;
    uint8_t *body = mempcpy(bytes->data + bytes->size, stored, (size_t)plain);
    status = lam_piece_fault(piece, i, lam_page_unpack(piece, page, stored, &codec, body), error);
    bool is_apart = page->type == LAM_DICTIONARY_PAGE && piece->dictionary.size > 0;
    page->offset = (is_apart ? piece->dictionary.offset : piece->range.offset) + bytes->size;
    page->stored_size = page->size;
    page->is_compressed = page->has_checksum = false;
    bytes->size += page->size;
  }
  lam_codec_state_clear(&codec);
  return status;
}

typedef struct unpacking {
  lam_session *session;
  lam_placed_piece *pieces;
} unpacking;

static lam_status unpack_on_host(void *state, int64_t index, lam_error *error) {
  const unpacking *work = state;
  lam_context *context = work->session->context;
  lam_placed_piece *placed = &work->pieces[index];
  if (!needs_host(placed->piece))
    return LAM_OK;
  lam_loaded_piece loaded = {0};
  lam_bytes bytes = {.pool = context->host};
  lam_status status = lam_piece_load(context, placed->piece, &loaded, error);
  if (status == LAM_OK)
    status = unpack_pages(placed->piece, &loaded, &bytes, error);
  lam_buffer_release(loaded.buffer);
  if (status == LAM_OK)
    status = lam_buffer_create(context->pool, bytes.size, &placed->own, error);
  if (status == LAM_OK) {
    placed->dictionary = placed->range = placed->own->data;
    status = lam_cuda_upload(context, &(lam_transfer){placed->own->data, bytes.data, bytes.size}, 1,
                             error);
  }
  lam_bytes_clear(&bytes);
  return status;
}

lam_status lam_fetch_pieces(lam_session *session, int64_t threads, lam_placed_piece *pieces,
                            int64_t count) {
  lam_context *context = session->context;
  fetching work = {.session = session};
  LAM_TRY(lay_out(&work, pieces, count));
  work.segment_bytes =
      lam_min(lam_max(lam_divide_up(work.bytes, context->threads), SMALLEST_SEGMENT),
              lam_slot_bytes(context->gpu));
  LAM_TRY(lam_parallel_for(context, lam_divide_up(work.bytes, work.segment_bytes), fetch_segment,
                           &work, session->error));
  bool any_on_host = false;
  for (int64_t i = 0; i < count; i++) {
    any_on_host |= needs_host(pieces[i].piece);
    if (!needs_host(pieces[i].piece))
      LAM_TRY(lam_piece_finish_list(pieces[i].piece, session->error));
  }
  return lam_workers_loop(context->workers, any_on_host ? count : 0, threads, unpack_on_host,
                          &(unpacking){session, pieces}, session->error);
}
