/* The one table of operations that both back ends fill.
 *
 * Each operation is complete when it returns, and several may run at once on one context. "Back-end
 * memory" is `context->pool`: the host's for the CPU, the GPU's for CUDA. */
#ifndef LAM_BACKEND_H
#define LAM_BACKEND_H

#include "backend/decode_job.h"
#include "backend/encode_job.h"

LAM_BEGIN_C

/* Bytes to move, between back-end memory and the host. */
typedef struct lam_transfer {
  void *to;
  const void *from;
  int64_t size;
} lam_transfer;

/* Bytes in back-end memory, and their place in a sink. */
typedef struct lam_output {
  const uint8_t *bytes;
  int64_t size;
  int64_t offset;
} lam_output;

typedef struct lam_backend {
  bool on_device;
  int32_t (*device_count)(void);
  lam_status (*describe)(int32_t index, lam_device_info *info, lam_error *error);
  lam_status (*open)(lam_context *context, lam_error *error); /* sets `context->pool` */
  void (*close)(lam_context *context);
  int64_t (*pinned_bytes)(lam_context *context);

  /* Waits for a batch's sync event and for the context's stream. */
  lam_status (*await)(lam_context *context, void *sync_event, lam_error *error);
  lam_status (*upload)(lam_context *context, const lam_transfer *transfers, int64_t count,
                       lam_error *error);
  lam_status (*download)(lam_context *context, const lam_transfer *transfers, int64_t count,
                         lam_error *error);
  /* The outputs are consecutive. A sink that needs its bytes in order is called on this thread. */
  lam_status (*drain)(lam_context *context, const lam_output *outputs, int64_t count,
                      const lam_sink *sink, lam_error *error);

  /* Reading; decode_job.h has the details. */
  lam_status (*decode)(lam_decode_job *job, lam_error *error);
  /* Sets `rows` in each page of the job's pieces, and decodes nothing. */
  lam_status (*count_rows)(lam_decode_job *job, lam_error *error);

  /* Writing, in the order of use; encode_job.h has the details. */
  lam_status (*weigh)(lam_weigh_job *job, lam_error *error);
  lam_status (*shred)(lam_encode_job *job, lam_error *error);
  lam_status (*measure_fragments)(lam_encode_job *job, lam_error *error);
  lam_status (*build_dictionaries)(lam_encode_job *job, lam_error *error);
  lam_status (*fill_bloom_filters)(lam_encode_job *job, lam_error *error);
  lam_status (*encode_pages)(lam_encode_job *job, lam_page_batch *pages, lam_error *error);
} lam_backend;

extern const lam_backend lam_cpu_backend, lam_cuda_backend;

LAM_END_C

#endif
