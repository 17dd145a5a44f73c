/* The one table of operations that both back ends fill.
 *
 * Each operation is complete when it returns, and several may run at once on one context. "Back-end
 * memory" is `context->pool`: the host's for the CPU, the GPU's for CUDA. */
#ifndef LAM_BACKEND_H
#define LAM_BACKEND_H

#include "backend/decode_job.h"
#include "backend/encode_job.h"
#include "rules/array_ops.h"

LAM_BEGIN_C

/* Bytes to move, between back-end memory and the host. */
typedef struct lam_transfer {
  void *to;
  const void *from;
  int64_t size;
} lam_transfer;

/* Bytes in back-end memory, and their place in a sink. */
typedef struct lam_file_part {
  const uint8_t *bytes;
  int64_t size;
  int64_t offset;
} lam_file_part;

/* A sequence of steps on arrays, for one thread. They may run later, until a call that can fail. */
typedef struct lam_ops {
  lam_context *context;
  const struct lam_backend *backend;
  lam_arena scratch; /* back-end memory */
  lam_bytes retired; /* lam_parts that steps may still read */
  struct lam_stream *stream;
} lam_ops;

typedef struct lam_backend {
  bool on_device;
  int32_t (*device_count)(void);
  lam_status (*describe)(int32_t index, lam_device_info *info, lam_error *error);
  lam_status (*open)(lam_context *context, lam_error *error); /* sets `context->pool` */
  void (*close)(lam_context *context);
  int64_t (*pinned_bytes)(lam_context *context);

  /* Waits for a batch's sync event and for the context's stream. */
  lam_status (*await)(lam_context *context, void *sync_event, lam_error *error);
  lam_status (*await_device)(lam_context *context, lam_error *error); /* only on a device */
  lam_status (*upload)(lam_context *context, const lam_transfer *transfers, int64_t count,
                       lam_error *error);
  lam_status (*download)(lam_context *context, const lam_transfer *transfers, int64_t count,
                         lam_error *error);
  /* The outputs are consecutive. A sink that needs its bytes in order is called on this thread. */
  lam_status (*drain)(lam_context *context, const lam_file_part *outputs, int64_t count,
                      const lam_sink *sink, lam_error *error);

  /* Steps on arrays; array_ops.h builds on them. `end_ops` follows a successful `begin_ops`. */
  lam_status (*begin_ops)(lam_ops *ops, lam_error *error);
  lam_status (*wait_ops)(lam_ops *ops, lam_error *error);
  void (*end_ops)(lam_ops *ops);
  void (*map)(lam_ops *ops, const lam_op *op);
  lam_status (*map_and_count)(lam_ops *ops, const lam_op *op, int64_t *total, lam_error *error);
  void (*copy)(lam_ops *ops, void *to, const void *from, int64_t size);
  void (*put)(lam_ops *ops, void *to, const void *host, int64_t size);
  /* Replaces `count` numbers, and one after them, by the sum of those before; the last is `*total`.
   */
  lam_status (*scan)(lam_ops *ops, int64_t *numbers, int64_t count, int64_t *total,
                     lam_error *error);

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

  const struct lam_stage_ops *stages; /* backend/stage_ops.h */
} lam_backend;

extern const lam_backend lam_cpu_backend, lam_cuda_backend;

LAM_END_C

#endif
