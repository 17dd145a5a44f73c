/* Data-preparation stages. Their results are the same on every device, thread count and budget.
 *
 * A stage borrows its sources and sinks, and calls them, and `progress`, on the calling thread. It
 * keeps within the context's memory limit by moving its state to files in a scratch folder. Those
 * have no names, so that nothing is left of them however the process ends. */
#ifndef LAMELLA_STAGES_H
#define LAMELLA_STAGES_H

#include <lamella/batches.h>

enum { LAM_MOST_PHASES = 12, LAM_LONGEST_SHINGLE = 1000 };
#define LAM_LEAST_THRESHOLD 0.05

typedef struct lam_stage_options {
  const char *scratch_folder; /* NULL: $TMPDIR, or /tmp */
  /* `total` is 0 where it is not known. Returning false cancels the stage. May be NULL. */
  bool (*progress)(void *state, const char *phase, int64_t done, int64_t total);
  void *progress_state;
  uint64_t reserved[8];
} lam_stage_options;

typedef struct lam_phase_time {
  const char *name; /* a constant */
  double seconds;
} lam_phase_time;

typedef struct lam_stage_summary {
  int64_t rows_in;
  int64_t rows_out;
  int64_t groups; /* for dedup, those of more than one row */
  int64_t largest_group;
  int64_t large_buckets; /* of dedup: those too large to compare in full */
  int64_t scratch_bytes; /* written in all */
  int64_t phase_count;
  lam_phase_time phases[LAM_MOST_PHASES];
  uint64_t reserved[8];
} lam_stage_summary;

typedef struct lam_components_options {
  lam_stage_options stage;
  const char *source, *target; /* columns of strings, bytes or integers, both of one type */
  const lam_filter *link_if;   /* a row that fails it links nothing, but its ids appear */
  uint64_t reserved[8];
} lam_components_options;

/* Writes `id` and `group` for each id that is not null, in order of first appearance. Groups count
 * from 0 in that order. `summary` may be NULL. */
LAM_API lam_status lam_components(lam_context *context, const lam_batch_source *edges,
                                  const lam_batch_sink *output,
                                  const lam_components_options *options, lam_stage_summary *summary,
                                  lam_error *error);

typedef enum lam_keep { LAM_KEEP_FIRST = 0, LAM_KEEP_LONGEST } lam_keep;

typedef struct lam_dedup_options {
  lam_stage_options stage;
  const char *text; /* a column of strings or bytes */
  bool exact;       /* only equal texts link */
  double threshold; /* the least Jaccard similarity of a link, up to 1; 0: 0.8 */
  int32_t shingle;  /* in code points, or in bytes for a column of bytes; 0: 24 */
  lam_keep keep;
  const lam_batch_source *against; /* rows that come first, win their groups and are not written */
  const char *id;                  /* what `groups` and `pairs` call a row; NULL: its position */
  const lam_batch_sink *groups;    /* `id`, `group` for each row that has a link */
  const lam_batch_sink *pairs;     /* `id_x`, `id_y`, `jaccard` for each link */
  uint64_t reserved[8];
} lam_dedup_options;

/* Writes the input's rows without the duplicates. `summary` may be NULL. */
LAM_API lam_status lam_dedup(lam_context *context, const lam_batch_source *input,
                             const lam_batch_sink *output, const lam_dedup_options *options,
                             lam_stage_summary *summary, lam_error *error);

#endif
