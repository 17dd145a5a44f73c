/* Deduplication: checks the options, loads the texts, and runs the phases in order. */
#include "stages/dedup.h"

#include <inttypes.h>

enum { DEFAULT_SHINGLE = 24, TEXT_SHARES = 9, ID_SHARES = 2 };
#define DEFAULT_THRESHOLD 0.8
#define MOST_ROWS ((int64_t)UINT32_MAX)

lam_status lam_dedup_check_options(lam_dedup_options *options, lam_error *error) {
  options->threshold = options->threshold == 0 ? DEFAULT_THRESHOLD : options->threshold;
  options->shingle = options->shingle ? options->shingle : DEFAULT_SHINGLE;
  if (!options->text)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "dedup needs a text column");
  if (!(options->threshold >= LAM_LEAST_THRESHOLD && options->threshold <= 1))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the threshold must be from %g to 1",
                    LAM_LEAST_THRESHOLD);
  if (options->shingle < 1 || options->shingle > LAM_LONGEST_SHINGLE)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a shingle must have from 1 to %d characters",
                    LAM_LONGEST_SHINGLE);
  if ((unsigned)options->keep > LAM_KEEP_LONGEST)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "dedup keeps the first or the longest");
  return LAM_OK;
}

/* `against` is read first, so its rows are known when the input's start. */
static lam_status load(lam_dedup_job *job, lam_column_store *store, const char *column) {
  bool is_text = store == &job->texts;
  if (job->options.against)
    LAM_TRY(lam_error_at(job->stage->error,
                         lam_store_load(store, job->options.against, column, is_text),
                         "--against"));
  job->common.against_rows = store->rows;
  return lam_store_load(store, job->input, column, is_text);
}

static lam_shingling shingling_of(const lam_dedup_job *job) {
  lam_shingling rule = {job->options.shingle,
                        lam_arrow_type_is_text(&job->texts.type.arrow) ? LAM_HIGH_BITS : 0, 1};
  for (int32_t character = 0; character < rule.characters; character++)
    rule.power *= LAM_SHINGLE_BASE;
  return rule;
}

void lam_dedup_start(lam_dedup_job *job, lam_stage *stage) {
  job->stage = stage;
  job->texts = lam_store_make(stage, stage->share * TEXT_SHARES);
  job->ids = lam_store_make(stage, stage->share * ID_SHARES);
}

lam_status lam_dedup_prepare(lam_dedup_job *job, int64_t rows) {
  lam_stage *stage = job->stage;
  if (rows > MOST_ROWS)
    return LAM_FAIL(stage->error, LAM_ERROR_UNSUPPORTED, "dedup takes at most %" PRId64 " rows",
                    MOST_ROWS);
  LAM_TRY(lam_forest_open(stage, rows, &job->forest));
  LAM_TRY(lam_vector_make_set(stage, &job->linked, rows));
  LAM_TRY(lam_vector_make_set(stage, &job->dropped, rows));
  job->common.shingling = shingling_of(job);
  job->common.row_bits = lam_bit_width((uint64_t)rows);
  job->common.threshold = job->options.threshold;
  job->common.linked = job->linked.data;
  job->common.set = job->dropped.data;
  job->links = lam_sorter_make(stage, 2 * job->common.row_bits);
  return LAM_OK;
}

void lam_dedup_set_dropped(lam_dedup_job *job, const uint64_t *set, int64_t rows) {
  lam_ops *ops = &job->stage->ops;
  job->common.set = job->dropped.data;
  ops->backend->put(ops, job->common.set, set, lam_divide_up(rows, LAM_WORD_BITS) * LAM_WORD);
}

void lam_dedup_clear(lam_dedup_job *job) {
  lam_stage *stage = job->stage;
  lam_pass_close(&job->pass);
  lam_store_clear(&job->texts);
  lam_store_clear(&job->ids);
  lam_forest_close(&job->forest);
  lam_vector_clear(stage, &job->linked);
  lam_vector_clear(stage, &job->dropped);
  lam_sorter_clear(&job->buckets);
  lam_sorter_clear(&job->waiting);
  lam_sorter_clear(&job->links);
}

static lam_status read_columns(lam_dedup_job *job) {
  lam_stage *stage = job->stage;
  const lam_dedup_options *options = &job->options;
  bool needs_ids = options->id && (options->groups || options->pairs);
  lam_stage_phase(stage, "read");
  /* A column that is misspelt, or cannot be written, is reported before the long work. */
  LAM_TRY(lam_pass_open(stage, job->input, (lam_names){0}, &job->pass));
  lam_pass_close(&job->pass);
  if (options->id && !needs_ids)
    LAM_TRY(lam_pass_open(stage, job->input, (lam_names){&options->id, 1}, &job->pass));
  lam_pass_close(&job->pass);
  if (needs_ids)
    LAM_TRY(load(job, &job->ids, options->id));
  LAM_TRY(load(job, &job->texts, options->text));
  int64_t rows = job->texts.rows;
  if (needs_ids && job->ids.rows != rows)
    return LAM_FAIL(stage->error, LAM_ERROR_INVALID, "the input changed between two passes");
  stage->summary.rows_in = rows - job->common.against_rows;
  job->keeps_links = job->needs_all_links = options->pairs != NULL;
  return lam_dedup_prepare(job, rows);
}

static lam_status deduplicate(lam_dedup_job *job) {
  LAM_TRY(read_columns(job));
  LAM_TRY(lam_dedup_link_equal(job));
  if (!job->options.exact)
    LAM_TRY(lam_dedup_link_near(job));
  LAM_TRY(lam_dedup_write(job));
  const lam_batch_sink *sinks[] = {job->options.groups, job->options.pairs, job->output};
  for (int index = 0; index < LAM_COUNT_OF(sinks); index++) {
    if (sinks[index])
      LAM_TRY(sinks[index]->finish(sinks[index]->state, job->stage->error));
  }
  return LAM_OK;
}

static lam_status run(lam_stage *stage, void *state) {
  lam_dedup_job *job = state;
  lam_dedup_start(job, stage);
  lam_status status = deduplicate(job);
  lam_dedup_clear(job);
  return status;
}

lam_status lam_dedup(lam_context *context, const lam_batch_source *input,
                     const lam_batch_sink *output, const lam_dedup_options *options,
                     lam_stage_summary *summary, lam_error *error) {
  lam_dedup_job job = {.input = input, .output = output};
  if (options)
    job.options = *options;
  LAM_TRY(lam_dedup_check_options(&job.options, error));
  return lam_stage_run(context, &job.options.stage, run, &job, summary, error);
}
