/* A sink that writes batches as CSV or JSON, on all threads. */
#ifndef LAM_TEXT_SINK_H
#define LAM_TEXT_SINK_H

#include "text/output.h"
#include "text/paths.h"
#include <lamella/batches.h>

typedef struct lam_text_sink_options {
  lam_file_format format;
  lam_compression compression; /* none, gzip or zstd */
  int32_t compression_level;
  bool is_terminal, keeps_formulas;
  lam_writer_stats *stats; /* `finish` sets its rows and bytes */
  int64_t *formulas;       /* `finish` adds the values that got a ' in front */
} lam_text_sink_options;

/* Takes `bytes`. A batch in GPU memory must be one of Lamella's. */
lam_status lam_batch_sink_to_text(lam_context *context, const lam_sink *bytes,
                                  const lam_text_sink_options *options, lam_batch_sink *sink,
                                  lam_error *error);

/* Takes a batch, and gives it in host memory. */
lam_status lam_take_to_host(struct ArrowDeviceArray *batch, struct ArrowArray *host,
                            lam_error *error);

#endif
