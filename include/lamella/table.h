/* A whole table in memory: the batches of a reader, kept so that they can be handed out again. */
#ifndef LAMELLA_TABLE_H
#define LAMELLA_TABLE_H

#include <lamella/reader.h>

/* Immutable. Whatever it hands out shares its buffers, and outlives it. */
typedef struct lam_table lam_table;

/* Reads the rows that the reader has not yet returned. */
LAM_API lam_status lam_table_read(lam_reader *reader, lam_table **table, lam_error *error);

LAM_API void lam_table_release(lam_table *table);

LAM_API int64_t lam_table_rows(const lam_table *table);
LAM_API int64_t lam_table_batches(const lam_table *table);

LAM_API lam_status lam_table_schema(const lam_table *table, struct ArrowSchema *schema,
                                    lam_error *error);

LAM_API lam_status lam_table_batch(const lam_table *table, int64_t index,
                                   struct ArrowDeviceArray *batch, lam_error *error);

/* A flat column of fixed-width values as one array. Refuses any other, and one with nulls. */
LAM_API lam_status lam_table_column(const lam_table *table, int64_t column,
                                    struct ArrowDeviceArray *array, lam_error *error);

/* Another hold on the buffers of a batch that Lamella made. */
LAM_API lam_status lam_batch_share(const struct ArrowDeviceArray *batch,
                                   struct ArrowDeviceArray *shared, lam_error *error);

/* Says that work on any stream may still read a batch that Lamella made when it is released. Its
 * GPU memory then waits for the whole device before it is used again. */
LAM_API lam_status lam_batch_allow_any_stream(const struct ArrowDeviceArray *batch,
                                              lam_error *error);

/* A batch that Lamella made, in host memory: a copy if it is on a GPU, otherwise shared. */
LAM_API lam_status lam_batch_to_host(const struct ArrowDeviceArray *batch, struct ArrowArray *host,
                                     lam_error *error);

#endif
