/* Applies a reader's options to a batch that no reader made. The batch is written, uncompressed, as
 * a Parquet file in memory and read back, so that filters and paths have one meaning and one
 * implementation, and the result lands on the context's device. */
#ifndef LAM_DATASET_SELECTION_H
#define LAM_DATASET_SELECTION_H

#include "core/base.h"
#include <lamella/writer.h>

/* Start it zeroed. */
typedef struct lam_selection {
  lam_memory_output file;
  lam_reader *reader;
} lam_selection;

/* Replaces the reader. Takes the host batch, which may be NULL for a reader without rows. */
lam_status lam_select(lam_selection *selection, lam_context *context,
                      const struct ArrowSchema *schema, struct ArrowArray *batch,
                      const lam_reader_options *options, lam_error *error);

void lam_selection_clear(lam_selection *selection);

#endif
