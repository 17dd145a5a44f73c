/* Samples of a graph, written as a folder that appears whole. */
#ifndef LAM_DATASET_SAMPLES_H
#define LAM_DATASET_SAMPLES_H

#include "dataset/target.h"
#include <lamella/graphs.h>

typedef struct lam_sample_request {
  const lam_batch_source *edges, *seeds;
  const lam_sample_options *options;
  const char *path;
  const lam_target_options *target; /* its `stats`, unless NULL, add up all files */
} lam_sample_request;

lam_status lam_sample_to_folder(lam_context *context, lam_sample_request request,
                                lam_stage_summary *summary, lam_error *error);

#endif
