/* A table of batches that Lamella made, but that come from no single reader. */
#ifndef LAM_READ_COLLECT_H
#define LAM_READ_COLLECT_H

#include <lamella/batches.h>
#include <lamella/table.h>

/* Of the source, only `next` is called. The schema is copied. */
lam_status lam_table_collect(lam_context *context, const struct ArrowSchema *schema, bool on_device,
                             const lam_batch_source *source, lam_table **table, lam_error *error);

#endif
