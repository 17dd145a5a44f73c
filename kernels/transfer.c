/* Bulk bytes between ordinary host memory and the GPU, through the pinned ring on many threads. */
#include "cuda_backend.h"

#define SMALL_TRANSFER (64 * LAM_KIB)
#define SMALLEST_PIECE LAM_MIB

typedef struct piece {
  uint8_t *to;
  const uint8_t *from;
  int64_t size;
  int64_t offset; /* in the sink */
} piece;

typedef struct moving {
  lam_session session;
  lam_bytes pieces;
  bool is_upload;
  const lam_sink *sink;
} moving;

/* A thread copies at a tenth of the link's rate, so even a few slots' worth is shared out. */
static lam_status add_pieces(moving *work, piece whole) {
  const lam_context *context = work->session.context;
  int64_t most = lam_min(lam_max(lam_divide_up(whole.size, context->threads), SMALLEST_PIECE),
                         lam_slot_bytes(context->gpu));
  for (int64_t done = 0; done < whole.size; done += most) {
    piece next = {whole.to ? whole.to + done : NULL, whole.from + done,
                  lam_min(whole.size - done, most), whole.offset + done};
    LAM_TRY(lam_bytes_append(&work->pieces, &next, sizeof next, work->session.error));
  }
  return LAM_OK;
}

static lam_status move_through(moving *work, const piece *next, lam_slot *slot, lam_error *error) {
  if (work->is_upload) {
    memcpy(slot->bytes, next->from, (size_t)next->size);
    lam_slot_upload(slot, work->session.stream, next->to, next->size);
    return LAM_OK;
  }
  LAM_TRY(lam_slot_download(slot, work->session.stream, next->from, next->size, error));
  if (work->sink) {
    lam_error_set(error, 0, "cannot write");
    return work->sink->write(work->sink->state, next->offset, slot->bytes, next->size, error);
  }
  memcpy(next->to, slot->bytes, (size_t)next->size);
  return LAM_OK;
}

static lam_status move_piece(void *state, int64_t index, lam_error *error) {
  moving *work = state;
  lam_context *context = work->session.context;
  lam_slot slot;
  LAM_TRY(lam_context_check(context, error));
  LAM_TRY(lam_slot_acquire(context->gpu, &slot, error));
  lam_status status =
      move_through(work, (const piece *)(void *)work->pieces.data + index, &slot, error);
  lam_slot_release(context->gpu, &slot);
  return status;
}

static lam_status move_pieces(moving *work, lam_status status) {
  lam_context *context = work->session.context;
  int64_t width = work->sink && !work->sink->any_order ? 1 : context->threads;
  if (status == LAM_OK)
    status = lam_workers_loop(context->workers, work->pieces.size / (int64_t)sizeof(piece), width,
                              move_piece, work, work->session.error);
  lam_bytes_clear(&work->pieces);
  return lam_session_close(&work->session, status);
}

static lam_status transfer(lam_context *context, const lam_transfer *transfers, int64_t count,
                           bool is_upload, lam_error *error) {
  moving work = {.pieces = {.pool = context->host}, .is_upload = is_upload};
  lam_status status = LAM_OK;
  LAM_TRY(lam_session_open(context, is_upload ? "upload" : "download", &work.session, error));
  for (const lam_transfer *next = transfers; next < transfers + count && status == LAM_OK; next++) {
    if (next->size >= SMALL_TRANSFER)
      status = add_pieces(&work, (piece){next->to, next->from, next->size, 0});
    else
      (is_upload ? lam_stream_upload : lam_stream_download)(work.session.stream, next->to,
                                                            next->from, next->size);
  }
  return move_pieces(&work, status);
}

lam_status lam_cuda_upload(lam_context *context, const lam_transfer *transfers, int64_t count,
                           lam_error *error) {
  return transfer(context, transfers, count, true, error);
}

lam_status lam_cuda_download(lam_context *context, const lam_transfer *transfers, int64_t count,
                             lam_error *error) {
  return transfer(context, transfers, count, false, error);
}

lam_status lam_cuda_drain(lam_context *context, const lam_file_part *outputs, int64_t count,
                          const lam_sink *sink, lam_error *error) {
  moving work = {.pieces = {.pool = context->host}, .sink = sink};
  lam_status status = LAM_OK;
  LAM_TRY(lam_session_open(context, "drain", &work.session, error));
  for (int64_t i = 0; i < count && status == LAM_OK; i++)
    status = add_pieces(&work, (piece){NULL, outputs[i].bytes, outputs[i].size, outputs[i].offset});
  return move_pieces(&work, status);
}
