/* Sessions: a stream, and the memory and small tables that its work uses. */
#include "cuda_backend.h"

lam_status lam_session_open(lam_context *context, const char *name, lam_session *session,
                            lam_error *error) {
  *session = (lam_session){context, NULL, {.pool = context->host}, {.pool = context->pool}, error};
  LAM_TRY(lam_context_check(context, error));
  LAM_TRY(lam_stream_acquire(context->gpu, &session->stream, error));
  lam_trace_push(name);
  return LAM_OK;
}

lam_status lam_session_wait(lam_session *session) {
  LAM_TRY(lam_stream_wait(session->stream, session->error));
  return lam_context_check(session->context, session->error);
}

lam_status lam_session_close(lam_session *session, lam_status status) {
  if (status == LAM_OK)
    status = lam_session_wait(session);
  lam_stream_release(session->stream);
  lam_arena_clear(&session->device);
  lam_arena_clear(&session->host);
  lam_trace_pop();
  return status;
}

lam_status lam_session_put(lam_session *session, const void *host, int64_t count, int64_t size,
                           void *pointer) {
  void *device = NULL;
  LAM_TRY(lam_arena_take(&session->device, count, size, &device, session->error));
  lam_stream_upload(session->stream, device, host, count * size);
  memcpy(pointer, &device, sizeof device);
  return LAM_OK;
}

lam_status lam_session_fill(lam_session *session, uint8_t byte, int64_t count, int64_t size,
                            void *pointer) {
  void *device = NULL;
  LAM_TRY(lam_arena_take(&session->device, count, size, &device, session->error));
  lam_stream_fill(session->stream, device, byte, count * size);
  memcpy(pointer, &device, sizeof device);
  return LAM_OK;
}

lam_status lam_session_get(lam_session *session, const void *device, int64_t count, int64_t size,
                           void *pointer) {
  void *host = NULL;
  LAM_TRY(lam_arena_take(&session->host, count, size, &host, session->error));
  lam_stream_download(session->stream, host, device, count * size);
  memcpy(pointer, &host, sizeof host);
  return LAM_OK;
}
