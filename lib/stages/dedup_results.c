/* From the links of dedup to its three results: the groups, the pairs and the rows that stay. */
#include "format/key_values.h"
#include "stages/dedup.h"

#define MOST_BATCH_BYTES (512 * LAM_MIB)

static const char *id_format(const lam_dedup_job *job) {
  return job->options.id ? job->ids.type.format : "l";
}

/* What the rows in one or two fields of the pairs are called. It may lower `*count`. */
static lam_status make_ids(lam_dedup_job *job, const lam_field_step *fields, int field_count,
                           int64_t *count, lam_array *columns) {
  lam_stage *stage = job->stage;
  const lam_span *spans[2] = {NULL, NULL};
  if (job->options.id)
    LAM_TRY(lam_store_pick(&job->ids, fields, field_count, count, spans));
  for (int field = 0; job->options.id && field < field_count; field++)
    LAM_TRY(lam_spans_fit(stage, spans[field], lam_min(stage->share, MOST_BATCH_BYTES), count));
  for (int field = 0; field < field_count; field++)
    LAM_TRY(job->options.id
                ? lam_array_from_spans(stage, &job->ids.type, spans[field], *count, &columns[field])
                : lam_array_from_pairs(stage, fields[field], *count, &columns[field]));
  return LAM_OK;
}

lam_status lam_dedup_write_fields(lam_dedup_job *job, const lam_batch_sink *sink,
                                  lam_field_step *fields, int field_count, int64_t total) {
  lam_stage *stage = job->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (int64_t count, last = field_count - 1; total > 0; total -= count) {
    lam_array columns[LAM_MOST_RESULT_COLUMNS] = {0};
    count = total;
    lam_status status = make_ids(job, fields, (int)last, &count, columns);
    if (status == LAM_OK)
      status = lam_array_from_pairs(stage, fields[last], count, &columns[last]);
    LAM_TRY(lam_result_write(stage, sink, columns, field_count, status));
    LAM_TRY(lam_stage_rewind(stage, mark));
    for (int field = 0; field < field_count; field++)
      fields[field].pairs += count;
  }
  return LAM_OK;
}

static lam_status write_links(void *state, lam_sorted slice) {
  lam_dedup_job *job = state;
  lam_field_step fields[] = {[2] = {slice.pairs, .of_value = true, .mask = UINT64_MAX}};
  lam_dedup_fields(job, slice.pairs, fields);
  return lam_dedup_write_fields(job, job->options.pairs, fields, LAM_COUNT_OF(fields), slice.count);
}

lam_status lam_dedup_favour_long_texts(lam_dedup_job *job, lam_pairs claims) {
  lam_mark mark = lam_stage_mark(job->stage);
  for (int64_t first = 0, count; first < claims.count; first += count) {
    lam_dedup_step step = job->common;
    step.output = claims.items + first;
    count = claims.count - first;
    lam_field_step rows = {step.output, .of_value = true, .mask = UINT64_MAX};
    LAM_TRY(lam_store_pick(&job->texts, &rows, 1, &count, step.texts));
    lam_team_favour_long_texts(job->stage, count, true, &step);
    LAM_TRY(lam_stage_rewind(job->stage, mark));
  }
  return LAM_OK;
}

/* Each linked row from `first` on makes a claim to stay. It may lower `*count`. */
static lam_status add_claims(lam_dedup_job *job, int64_t first, int64_t *count) {
  lam_stage *stage = job->stage;
  lam_dedup_step step = job->common;
  lam_pairs members;
  LAM_TRY(lam_forest_members(&job->forest, first, count, &members));
  step.pairs = members.items;
  step.first_row = first;
  LAM_TRY(LAM_TEMPORARY(stage, step.output, members.count));
  lam_run_rank_members(stage, members.count, &step);
  if (job->options.keep == LAM_KEEP_LONGEST)
    LAM_TRY(lam_dedup_favour_long_texts(job, (lam_pairs){step.output, members.count}));
  LAM_TRY(lam_sorter_add(&job->waiting, (lam_pairs){step.output, members.count}));
  if (!job->options.groups)
    return LAM_OK;
  lam_field_step fields[] = {{step.output, .of_value = true, .mask = UINT64_MAX},
                             {step.output, .shift = LAM_HALF_BITS, .mask = UINT64_MAX}};
  return lam_dedup_write_fields(job, job->options.groups, fields, LAM_COUNT_OF(fields),
                                members.count);
}

typedef struct judging {
  lam_dedup_job *job;
  lam_run_counter counter;
} judging;

static lam_status judge_claims(void *state, lam_sorted slice) {
  judging *work = state;
  lam_dedup_step step = work->job->common;
  step.pairs = slice.pairs;
  step.before = slice.before;
  lam_run_drop_losers(work->job->stage, slice.count, &step);
  return lam_count_runs(&work->counter, slice);
}

/* A row that equals an earlier one has lost already, so `dropped` only grows. */
static lam_status choose_survivors(lam_dedup_job *job) {
  lam_stage *stage = job->stage;
  lam_mark mark = lam_stage_mark(stage);
  LAM_TRY(lam_forest_finish(&job->forest, job->linked.data));
  job->waiting = lam_sorter_make(stage, LAM_HALF_BITS + job->common.row_bits);
  for (int64_t first = 0, count; first < job->texts.rows; first += count) {
    count = lam_min(job->texts.rows - first, stage->slice_items);
    LAM_TRY(lam_stage_progress(stage, first, job->texts.rows));
    LAM_TRY(add_claims(job, first, &count));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  lam_forest_close(&job->forest);
  lam_store_clear(&job->texts);
  return lam_sorter_drain(&job->waiting, stage->slice_items, judge_claims,
                          &(judging){job, {.stage = stage, .shift = LAM_HALF_BITS}});
}

static lam_status write_survivors(void *state) {
  lam_dedup_job *job = state;
  lam_stage *stage = job->stage;
  lam_pass *pass = &job->pass;
  lam_dedup_step step = job->common;
  lam_pairs survivors;
  LAM_TRY(lam_pass_check_rows(pass, stage->summary.rows_in));
  step.first_row = step.against_rows + pass->first_row;
  LAM_TRY(LAM_COLLECT(stage, list_survivors, pass->rows, &step, &survivors));
  stage->summary.rows_out += survivors.count;
  if (survivors.count == pass->rows) {
    struct ArrowDeviceArray whole = pass->batch;
    pass->batch.array.release = NULL;
    return job->output->write(job->output->state, &whole, stage->error);
  }
  lam_field_step rows = {survivors.items, .mask = UINT64_MAX};
  lam_array batch;
  LAM_TRY(LAM_TEMPORARY(stage, rows.numbers, survivors.count));
  lam_run_pick_field(stage, survivors.count, &rows);
  lam_status status =
      lam_array_take(stage, &pass->schema.root, &pass->batch.array,
                     (lam_rows){rows.numbers, survivors.count, false}, false, &batch);
  lam_part_release(&batch.parts[LAM_PART_VALIDITY]);
  return lam_result_write(stage, job->output, batch.children, batch.child_count, status);
}

/* Metadata that describes the rows, such as a range index of pandas, does not hold for fewer. */
static lam_status open_output(lam_dedup_job *job) {
  lam_pass *pass = &job->pass;
  lam_error *error = job->stage->error;
  struct ArrowSchema schema = pass->arrow_schema;
  char *packed = NULL;
  LAM_TRY(lam_schema_forget_rows(&pass->schema, &pass->arena, error));
  const lam_key_values *metadata = &pass->schema.root.metadata;
  LAM_TRY(LAM_NEW(&pass->arena, packed, lam_key_values_packed_size(metadata), error));
  lam_key_values_pack(metadata, packed);
  schema.metadata = metadata->count ? packed : NULL;
  return lam_result_open_as(job->stage, job->output, &schema);
}

lam_status lam_dedup_open_groups(lam_dedup_job *job) {
  lam_result_column columns[] = {{"id", id_format(job)}, {"group", "l"}};
  return lam_result_open(job->stage, job->options.groups, columns, LAM_COUNT_OF(columns));
}

lam_status lam_dedup_write_pairs(lam_dedup_job *job) {
  lam_result_column columns[] = {
      {"id_x", id_format(job)}, {"id_y", id_format(job)}, {"jaccard", "g"}};
  LAM_TRY(lam_result_open(job->stage, job->options.pairs, columns, LAM_COUNT_OF(columns)));
  return lam_sorter_drain(&job->links, job->stage->slice_items, write_links, job);
}

lam_status lam_dedup_write_survivors(lam_dedup_job *job) {
  LAM_TRY(lam_pass_open(job->stage, job->input, (lam_names){0}, &job->pass));
  LAM_TRY(open_output(job));
  LAM_TRY(lam_pass_run(&job->pass, write_survivors, job));
  return lam_pass_check_rows(&job->pass, job->stage->summary.rows_in);
}

lam_status lam_dedup_write(lam_dedup_job *job) {
  lam_stage_phase(job->stage, "group");
  if (job->options.groups)
    LAM_TRY(lam_dedup_open_groups(job));
  LAM_TRY(choose_survivors(job));

  lam_stage_phase(job->stage, "write");
  if (job->options.pairs)
    LAM_TRY(lam_dedup_write_pairs(job));
  lam_store_clear(&job->ids);
  return lam_dedup_write_survivors(job);
}
