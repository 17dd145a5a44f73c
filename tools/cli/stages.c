/* The commands that run a stage: dedup, components and groupby. */
#include "stage_job.h"

#include <stdlib.h>

static lam_status check_dedup(request *asked, lam_error *error) {
  stage_request *stage = &asked->stage;
  if (!stage->dedup.text)
    return USAGE(error, "dedup needs a column: --text COL");
  if (!stage->threshold)
    return LAM_OK;
  char *end = NULL;
  double threshold = stage->dedup.threshold = strtod(stage->threshold, &end);
  if (*end || !(threshold >= LAM_LEAST_THRESHOLD && threshold <= 1))
    return USAGE(error, "--threshold takes a number from %g to 1, not \"%s\"", LAM_LEAST_THRESHOLD,
                 stage->threshold);
  return LAM_OK;
}

/* --agg may be repeated. */
static lam_status check_groupby(stage_request *stage, lam_error *error) {
  size_t size = 1;
  for (int64_t index = 0; index < stage->aggregates.count; index++)
    size += strlen(stage->aggregates.names[index]) + 1;
  char *end = calloc(size, 1);
  if (!(stage->groupby.aggregates = end))
    return LAM_FAIL_MEMORY(error);
  for (int64_t index = 0; index < stage->aggregates.count; index++)
    end = stpcpy(stpcpy(end, index ? "," : ""), stage->aggregates.names[index]);
  return lam_groupby_check(&stage->groupby, error);
}

lam_status check_stage_request(request *asked, lam_error *error) {
  stage_request *stage = &asked->stage;
  if (!asked->output)
    return USAGE(error, "%s needs an output: -o OUT", asked->command->name);
  if (asked->command->bit == DEDUP)
    return check_dedup(asked, error);
  if (asked->command->bit == GROUPBY)
    return check_groupby(stage, error);
  if (!stage->components.source || !stage->components.target)
    return USAGE(error, "components needs two columns: --source COL --target COL");
  lam_filter *filter = NULL;
  if (stage->link_if)
    LAM_TRY(lam_filter_parse(stage->link_if, &filter, error));
  stage->components.link_if = filter;
  return LAM_OK;
}

static lam_status dedup(stage_job *work, lam_error *error) {
  const request *asked = work->files.asked;
  lam_dedup_options options = asked->stage.dedup;
  const lam_batch_sink *output = NULL;
  options.stage = work->options;
  if (asked->stage.against.count > 0) {
    LAM_TRY(open_second_input(work, asked->stage.against, error));
    options.against = &work->second;
  }
  LAM_TRY(open_result(work, asked->output, &output, error));
  LAM_TRY(open_result(work, asked->stage.groups, &options.groups, error));
  LAM_TRY(open_result(work, asked->stage.pairs, &options.pairs, error));
  return lam_dedup(work->files.context, &work->input, output, &options, &work->summary, error);
}

lam_status run_dedup(const request *asked, lam_error *error) {
  return run_stage(asked, dedup, error);
}

static lam_status components(stage_job *work, lam_error *error) {
  const request *asked = work->files.asked;
  lam_components_options options = asked->stage.components;
  const lam_batch_sink *output = NULL;
  options.stage = work->options;
  LAM_TRY(open_result(work, asked->output, &output, error));
  return lam_components(work->files.context, &work->input, output, &options, &work->summary, error);
}

lam_status run_components(const request *asked, lam_error *error) {
  return run_stage(asked, components, error);
}

static lam_status groupby(stage_job *work, lam_error *error) {
  const request *asked = work->files.asked;
  lam_groupby_options options = asked->stage.groupby;
  const lam_batch_sink *output = NULL;
  options.stage = work->options;
  LAM_TRY(open_result(work, asked->output, &output, error));
  return lam_groupby(work->files.context, &work->input, output, &options, &work->summary, error);
}

lam_status run_groupby(const request *asked, lam_error *error) {
  return run_stage(asked, groupby, error);
}
