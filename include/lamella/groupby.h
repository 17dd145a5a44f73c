/* Group-by, whole or in two steps that can run on separate machines. It is a stage: see stages.h.
 */
#ifndef LAMELLA_GROUPBY_H
#define LAMELLA_GROUPBY_H

#include <lamella/stages.h>

typedef struct lam_groupby_options {
  lam_stage_options stage;
  lam_names by; /* columns of any flat type; none: all rows are one group */
  /* As in SQL, or NULL for none: "count(*), sum(v) as total, count(distinct \"user id\")". The
   * functions are count, sum, min, max, mean, variance, stddev, var_pop and stddev_pop. */
  const char *aggregates;
  uint64_t reserved[8];
} lam_groupby_options;

/* Finds what is wrong with the options before any column is known. */
LAM_API lam_status lam_groupby_check(const lam_groupby_options *options, lam_error *error);

/* Writes the keys and then the aggregates, for each group in order of first appearance. It reads
 * the input once. `summary` may be NULL, here and below. */
LAM_API lam_status lam_groupby(lam_context *context, const lam_batch_source *input,
                               const lam_batch_sink *output, const lam_groupby_options *options,
                               lam_stage_summary *summary, lam_error *error);

/* Step 1, for each part of the input: writes its groups' partial states, each to the partition that
 * a hash of its key names. The hash is the same on every device and machine, given columns of the
 * same types. Every sink is opened, written and finished, in turn, even if it gets no row.
 *
 * `first_row` numbers the part's first row. The parts' numbers must rise in the input's order and
 * not overlap, but may leave gaps. Partial states are plain columns that Parquet can hold, for
 * lam_groupby_merge of the same version of Lamella alone. */
LAM_API lam_status lam_groupby_partial(lam_context *context, const lam_batch_source *input,
                                       int64_t first_row, const lam_batch_sink *partitions,
                                       int64_t partition_count, const lam_groupby_options *options,
                                       lam_stage_summary *summary, lam_error *error);

#define LAM_GROUPBY_FIRST_ROW "__first_row"

/* Step 2, for each partition: reads its partial states from all parts, given the same options, and
 * writes what lam_groupby would for those groups. A last column, the int64 LAM_GROUPBY_FIRST_ROW,
 * has the number of each group's first row, so sorting all partitions by it gives lam_groupby's
 * order. If the parts come in the input's order, the rows are written in that order already. */
LAM_API lam_status lam_groupby_merge(lam_context *context, const lam_batch_source *partition,
                                     const lam_batch_sink *output,
                                     const lam_groupby_options *options, lam_stage_summary *summary,
                                     lam_error *error);

#endif
