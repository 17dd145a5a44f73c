/* The CUDA back end's operations, and the session that each of them works in. */
#ifndef LAM_CUDA_BACKEND_H
#define LAM_CUDA_BACKEND_H

#include "backend/array_ops.h"
#include "runtime/gpu.h"

LAM_BEGIN_C

/* A stream with memory that lasts until its work is done. */
typedef struct lam_session {
  lam_context *context;
  lam_stream *stream;
  lam_arena host;
  lam_arena device;
  lam_error *error;
} lam_session;

lam_status lam_session_open(lam_context *context, const char *name, lam_session *session,
                            lam_error *error);

/* Waits for the stream, frees the memory, and returns `status` or else the stream's failure. */
lam_status lam_session_close(lam_session *session, lam_status status);

lam_status lam_session_wait(lam_session *session);

/* Sets `*(T **)pointer` to a device copy of host items, or to items filled with a byte. */
lam_status lam_session_put(lam_session *session, const void *host, int64_t count, int64_t size,
                           void *pointer);
lam_status lam_session_fill(lam_session *session, uint8_t byte, int64_t count, int64_t size,
                            void *pointer);

/* Sets `*(T **)pointer` to host items that hold the device's after the next wait. */
lam_status lam_session_get(lam_session *session, const void *device, int64_t count, int64_t size,
                           void *pointer);

#define LAM_PUT(session, pointer, host, count)                                                     \
  lam_session_put((session), (host), (count), (int64_t)sizeof *(pointer), (void *)&(pointer))
#define LAM_ZEROS(session, pointer, count)                                                         \
  lam_session_fill((session), 0, (count), (int64_t)sizeof *(pointer), (void *)&(pointer))
#define LAM_GET(session, pointer, device, count)                                                   \
  lam_session_get((session), (device), (count), (int64_t)sizeof *(pointer), (void *)&(pointer))

/* transfer.c */
lam_status lam_cuda_upload(lam_context *context, const lam_transfer *transfers, int64_t count,
                           lam_error *error);
lam_status lam_cuda_download(lam_context *context, const lam_transfer *transfers, int64_t count,
                             lam_error *error);
lam_status lam_cuda_drain(lam_context *context, const lam_file_part *outputs, int64_t count,
                          const lam_sink *sink, lam_error *error);

/* array_ops.cu: `total` is a zeroed number in device memory, or NULL. */
void lam_cuda_map(lam_stream *stream, const lam_op *op, int64_t *total);

lam_status lam_cuda_decode(lam_decode_job *job, lam_error *error);
lam_status lam_cuda_count_rows(lam_decode_job *job, lam_error *error);
lam_status lam_cuda_weigh(lam_weigh_job *job, lam_error *error);
lam_status lam_cuda_shred(lam_encode_job *job, lam_error *error);
lam_status lam_cuda_measure_fragments(lam_encode_job *job, lam_error *error);
lam_status lam_cuda_build_dictionaries(lam_encode_job *job, lam_error *error);
lam_status lam_cuda_fill_bloom_filters(lam_encode_job *job, lam_error *error);
lam_status lam_cuda_encode_pages(lam_encode_job *job, lam_page_batch *pages, lam_error *error);

LAM_END_C

#endif
