/* Checks a step's job, runs it, and cleans up after it. */
#include "stages/partitions/work.h"

enum needs { NEEDS_ROWS = 1, NEEDS_TEXT = 2 };

static const struct {
  const char *name;
  lam_status (*run)(lam_work_state *work);
  int outputs;
  int needs;
} steps[] = {
    [LAM_PARTITION_HASH_TEXTS] = {"hash", lam_hash_texts, 1, NEEDS_ROWS | NEEDS_TEXT},
    [LAM_PARTITION_SIGN_TEXTS] = {"sign", lam_sign_texts, 1, NEEDS_ROWS | NEEDS_TEXT},
    [LAM_PARTITION_PAIR_ROWS] = {"pair", lam_pair_rows, 2, 0},
    [LAM_PARTITION_SEND_VALUES] = {"send", lam_send_values, 1, NEEDS_ROWS | NEEDS_TEXT},
    [LAM_PARTITION_VERIFY_PAIRS] = {"verify", lam_verify_pairs, 2, NEEDS_ROWS | NEEDS_TEXT},
    [LAM_PARTITION_JOIN_NODES] = {"join", lam_join_nodes, 3, 0},
    [LAM_PARTITION_NUMBER_NODES] = {"number", lam_number_nodes, 2, 0},
    [LAM_PARTITION_WRITE_GROUPS] = {"groups", lam_write_groups, 1, NEEDS_ROWS},
    [LAM_PARTITION_CLAIM_GROUPS] = {"claim", lam_claim_groups, 1, NEEDS_ROWS | NEEDS_TEXT},
    [LAM_PARTITION_JUDGE_CLAIMS] = {"judge", lam_judge_claims, 1, 0},
    [LAM_PARTITION_WRITE_SURVIVORS] = {"write", lam_write_survivors, 1, NEEDS_ROWS},
    [LAM_PARTITION_WRITE_PAIRS] = {"pairs", lam_write_pairs, 1, NEEDS_ROWS},
    [LAM_PARTITION_SCATTER_IDS] = {"scatter", lam_scatter_ids, 1, NEEDS_ROWS},
    [LAM_PARTITION_MATCH_IDS] = {"match", lam_match_ids, 2, 0},
    [LAM_PARTITION_GATHER_IDS] = {"gather", lam_gather_ids, 1, NEEDS_ROWS},
    [LAM_PARTITION_ORDER_GROUPS] = {"order", lam_order_groups, 1, NEEDS_ROWS}};

static bool is_range(int64_t first, int64_t count, int64_t most) {
  return first >= 0 && count >= 0 && count <= most && count <= INT64_MAX - first;
}

static lam_status check_job(const lam_partition_job *job, lam_error *error) {
  if (!job || (unsigned)job->step >= LAM_COUNT_OF(steps))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "there is no such step");
  bool has_ends = job->inputs[0] || !(steps[job->step].needs & NEEDS_ROWS);
  for (int i = 0; i < steps[job->step].outputs; i++)
    has_ends &= job->outputs[i] != NULL;
  if (!has_ends)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the step lacks its rows or an output");
  if (!is_range(job->first, job->count,
                job->step == LAM_PARTITION_PAIR_ROWS ? INT64_MAX : UINT32_MAX) ||
      !is_range(job->first_group, job->group_count, UINT32_MAX) ||
      !is_range(0, job->part_count, job->starts ? INT32_MAX : 0))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "a step's range is negative, or has 2^32 numbers or more");
  return LAM_OK;
}

static lam_status run(lam_stage *stage, void *state) {
  lam_work_state *work = state;
  const lam_partition_job *job = work->job;
  work->stage = stage;
  work->list.pool = stage->context->host;
  lam_dedup_start(&work->dedup, stage);
  lam_stage_phase(stage, steps[job->step].name);
  lam_status status = steps[job->step].run(work);
  for (int i = 0; i < steps[job->step].outputs && status == LAM_OK; i++)
    status = job->outputs[i]->finish(job->outputs[i]->state, stage->error);
  lam_dedup_clear(&work->dedup);
  lam_sorter_clear(&work->sorters[0]);
  lam_sorter_clear(&work->sorters[1]);
  lam_id_map_clear(&work->map);
  lam_bytes_clear(&work->list);
  return status;
}

lam_status lam_partition_run(lam_context *context, const lam_partition_job *job,
                             lam_stage_summary *summary, lam_error *error) {
  LAM_TRY(check_job(job, error));
  lam_work_state work = {.job = job, .dedup.options = job->options};
  if (steps[job->step].needs & NEEDS_TEXT)
    LAM_TRY(lam_dedup_check_options(&work.dedup.options, error));
  return lam_stage_run(context, &job->options.stage, run, &work, summary, error);
}
