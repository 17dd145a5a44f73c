/* The steps of the stages for several machines. Together they give the results of stages.h.
 *
 * The input is cut into parts of consecutive rows, and rows are numbered through all of them. A
 * step works on one part, or on one range of keys or nodes, and depends on nothing but its job.
 * Steps exchange tables whose columns are int64, except `jaccard`, `id` and `value`. The scheduler
 * keeps those, and gives each step the rows in its range from all who wrote them, in the writers'
 * order. Each table is sorted by the column that its readers choose by, so that a filter skips the
 * rest. Tables are for the same version of Lamella alone. docs/scale-out.md has the order of the
 * steps. */
#ifndef LAMELLA_PARTITIONS_H
#define LAMELLA_PARTITIONS_H

#include <lamella/stages.h>

enum { LAM_STEP_ENDS = 3, LAM_ID_KEY_BITS = 24, LAM_BAND_KEY_BITS = 48 };

/* Each comment lists the inputs, and after the arrow the outputs. "Rows" are those of the part. A
 * link or a candidate is `low`, `high`: an earlier and a later row or node. */
typedef enum lam_partition_step {
  /* Rows -> `key`, `row`. A key is any int64. */
  LAM_PARTITION_HASH_TEXTS,
  /* Rows; links of equal texts, by `high` -> `key`, `row` for each band of the other texts. */
  LAM_PARTITION_SIGN_TEXTS,
  /* `key`, `row`, by `key` -> candidates sorted by `low`; the same sorted by `high`. With `exact`,
   * a row's one candidate is the first row that has its key. `count` is the number of all rows. */
  LAM_PARTITION_PAIR_ROWS,
  /* Rows; candidates with one end in the part -> `part`, `value`: the column `text` at that end,
   * for the part that has the other. It needs `starts`. */
  LAM_PARTITION_SEND_VALUES,
  /* Rows; candidates, by `high`; the texts sent for them -> links with `jaccard`; `key`, `row` for
   * the rows that are left over with `exact`, which are to be paired again. */
  LAM_PARTITION_VERIFY_PAIRS,
  /* For ranges of nodes, from the last to the first. Links, by `high` -> the range's parents, as
   * links; links for earlier ranges; the parents that lie in those, sorted by `low`. */
  LAM_PARTITION_JOIN_NODES,
  /* From the first range to the last. Its parents; labels from earlier ranges, by `row`; parents in
   * the range, by `low` -> its labels, as `row`, `group`; labels for later ranges. Groups count
   * from `first_group`, and the summary says how many there are. */
  LAM_PARTITION_NUMBER_NODES,
  /* Rows; labels, by `row` -> dedup's `groups`. */
  LAM_PARTITION_WRITE_GROUPS,
  /* For LAM_KEEP_LONGEST. Rows; labels, by `row` -> `group`, `row`, `rank`. */
  LAM_PARTITION_CLAIM_GROUPS,
  /* For a range of groups. Claims, by `group` -> `high`: the rows that lose. */
  LAM_PARTITION_JUDGE_CLAIMS,
  /* Rows; parents or losers, by `high` -> the other rows. */
  LAM_PARTITION_WRITE_SURVIVORS,
  /* Rows; links, by `low`; with `id`, the ids sent for them -> dedup's `pairs`. */
  LAM_PARTITION_WRITE_PAIRS,
  /* For components, a part's rows are what lam_components gave for its edges, and their groups are
   * the nodes from `first_group` on. Rows -> `key`, `row`, `node`, `id`. */
  LAM_PARTITION_SCATTER_IDS,
  /* Those, by `key` -> links of nodes that share an id; `high`: the rows that repeat an id. */
  LAM_PARTITION_MATCH_IDS,
  /* Rows; repeats, by `high`; labels of `group_count` nodes, by `row` -> `id`, `group`. */
  LAM_PARTITION_GATHER_IDS,
  /* The results of lam_groupby_merge for `count` partitions, by their last column -> the same rows
   * in its order, without it. */
  LAM_PARTITION_ORDER_GROUPS
} lam_partition_step;

typedef struct lam_partition_job {
  lam_partition_step step;
  const lam_batch_source *inputs[LAM_STEP_ENDS]; /* but for a part's rows, NULL means none */
  const lam_batch_sink *outputs[LAM_STEP_ENDS];
  int64_t first, count; /* the part's rows, or the range of nodes or groups: under 2^32 */
  int64_t first_group, group_count;
  const int64_t *starts; /* the first row of every part */
  int64_t part_count;
  bool is_against;           /* the part's rows win their groups */
  bool keeps_all_links;      /* also those of rows that are connected already, as `pairs` needs */
  bool counts_all_nodes;     /* a node without a link is a group too, as in components */
  lam_dedup_options options; /* without its sources and sinks; `stage` serves every step */
  uint64_t reserved[8];
} lam_partition_job;

/* `summary` may be NULL. */
LAM_API lam_status lam_partition_run(lam_context *context, const lam_partition_job *job,
                                     lam_stage_summary *summary, lam_error *error);

#endif
