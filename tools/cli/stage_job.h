/* What the commands that run a stage share: their sources, their sinks and their summary. */
#ifndef LAM_CLI_STAGE_JOB_H
#define LAM_CLI_STAGE_JOB_H

#include "job.h"

enum { MOST_RESULTS = 3 };

typedef struct stage_job {
  job files;
  lam_batch_source input, second;
  lam_dataset *second_dataset;
  lam_writer_stats side_stats;
  lam_stage_options options;
  lam_batch_sink results[MOST_RESULTS];
  int result_count;
  lam_stage_summary summary;
} stage_job;

/* Opens the inputs, calls `run`, prints the summary, and frees everything. */
lam_status run_stage(const request *asked, lam_status (*run)(stage_job *work, lam_error *error),
                     lam_error *error);

/* The rows of --against, or the seeds. */
lam_status open_second_input(stage_job *work, lam_names paths, lam_error *error);

/* The first is the main one, which the writing options are for. A NULL path gives a NULL sink. */
lam_status open_result(stage_job *work, const char *path, const lam_batch_sink **sink,
                       lam_error *error);

#endif
