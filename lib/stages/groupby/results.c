/* Lists the groups as columns, in the final or the partial form. */
#include "stages/groupby/groups.h"

enum { BYTES_PER_TEXT = 64, DECIMAL_BASE = 10, MOST_SLICE_ROWS = 1 << 27 };
#define MOST_TEXT_BYTES (512 * LAM_MIB)

/* Some rows, and how their columns are filled. */
typedef struct slice {
  lam_groups *groups;
  const lam_form *form;
  int32_t column_count;
  int32_t distinct; /* the state whose values the rows are; or 0, for groups */
  int64_t first, count;
  uint32_t *picks; /* each value's group */
} slice;

static const uint64_t *words_of(const lam_groups *groups, int32_t state) {
  return state >= 0 && groups->states[state].is_kept ? groups->states[state].words.data : NULL;
}

static lam_total_step step_for(const lam_groups *groups, int reading, lam_state_kind kind,
                               int32_t column) {
  const lam_groupby_plan *plan = groups->plan;
  int32_t state = lam_state_index(plan, kind, column);
  lam_total_step step = {(uint8_t)reading,
                         .is_least = kind != LAM_STATE_GREATEST,
                         .unit = 1,
                         .rows = words_of(groups, LAM_STATE_ROWS),
                         .nulls = words_of(groups, lam_state_index(plan, LAM_STATE_NULLS, column)),
                         .words = {words_of(groups, state)},
                         .texts = groups->extremes.owned.data};
  if (column < 0)
    return step;
  const lam_flat_type *type = &plan->partial.types[column];
  step.unit = pow(DECIMAL_BASE, type->arrow.scale);
  step.digits = kind == LAM_STATE_DIGIT ? lam_digit_count(type) : 0;
  for (int32_t digit = 0; digit < step.digits; digit++) {
    step.words[digit] = words_of(groups, state + 2 * digit);
    step.overflows[digit] = words_of(groups, state + 2 * digit + 1);
  }
  if (reading == LAM_READ_VARIANCE)
    step.words[1] = words_of(groups, state + 1);
  if (reading == LAM_READ_EXTREME && lam_has_wide_extremes(type))
    step.reading = LAM_READ_WIDE_EXTREME;
  return step;
}

/* A group that has only distinct values in this part has no rows, and the greatest first row. */
static lam_total_step first_row_step(const lam_groups *groups) {
  lam_total_step step = step_for(groups, LAM_READ_EXTREME, LAM_STATE_FIRST_ROW, LAM_NO_VALUE);
  step.rows = NULL;
  return step;
}

static lam_total_step state_step(const lam_groups *groups, int32_t index) {
  const lam_state_plan *state = &groups->plan->states[index];
  if (state->kind == LAM_STATE_FIRST_ROW)
    return first_row_step(groups);
  if (state->kind == LAM_STATE_LEAST || state->kind == LAM_STATE_GREATEST)
    return step_for(groups, LAM_READ_EXTREME, state->kind, state->column);
  return (lam_total_step){LAM_READ_WORD, .words = {words_of(groups, index)},
                          .fallback = state->kind == LAM_STATE_ROWS};
}

static void set_limit(lam_total_step *step, int32_t digits) {
  step->limit[0] = 1;
  for (; digits > 0; digits--) {
    for (uint64_t at = 0, carry = 0; at < LAM_SCALAR_WORDS; at++) {
      uint64_t low = step->limit[at] * DECIMAL_BASE + carry;
      carry = lam_scale(step->limit[at], DECIMAL_BASE) + (low < carry);
      step->limit[at] = low;
    }
  }
}

static lam_total_step aggregate_step(const lam_groups *groups, const lam_aggregate *aggregate,
                                     const lam_flat_type *result) {
  const lam_groupby_plan *plan = groups->plan;
  lam_function function = aggregate->function;
  int32_t column = aggregate->value < 0 ? LAM_NO_VALUE : plan->query.key_count + aggregate->value;
  if (function == LAM_COUNT)
    return step_for(groups, LAM_READ_COUNT, LAM_STATE_NULLS, column);
  if (function == LAM_COUNT_DISTINCT)
    return step_for(groups, LAM_READ_WORD, LAM_STATE_DISTINCT, column);
  if (function == LAM_MIN || function == LAM_MAX)
    return step_for(groups, LAM_READ_EXTREME,
                    function == LAM_MIN ? LAM_STATE_LEAST : LAM_STATE_GREATEST, column);
  if (function > LAM_MEAN) {
    lam_total_step step = step_for(groups, LAM_READ_VARIANCE, LAM_STATE_DEVIATIONS, column);
    step.is_root = function == LAM_STDDEV || function == LAM_STDDEV_POP;
    step.is_sample = function == LAM_VARIANCE || function == LAM_STDDEV;
    return step;
  }
  if (plan->partial.types[column].domain == LAM_DOMAIN_FLOAT)
    return step_for(groups, function == LAM_SUM ? LAM_READ_REAL_SUM : LAM_READ_REAL_MEAN,
                    LAM_STATE_REAL_SUM, column);
  int reading = function == LAM_MEAN                      ? LAM_READ_EXACT_MEAN
                : result->arrow.kind == LAM_ARROW_DECIMAL ? LAM_READ_DECIMAL_SUM
                                                          : LAM_READ_INTEGER_SUM;
  lam_total_step step = step_for(groups, reading, LAM_STATE_DIGIT, column);
  set_limit(&step, result->arrow.precision);
  return step;
}

/* Returns false for a column that is not made from states. */
static bool find_step(const slice *rows, int32_t column, lam_total_step *step) {
  const lam_groupby_plan *plan = rows->groups->plan;
  const lam_flat_type *type = &rows->form->types[column];
  bool is_partial = rows->form == &plan->partial;
  if (rows->distinct || column < (is_partial ? plan->input_count : plan->query.key_count))
    return false;
  if (is_partial)
    *step = state_step(rows->groups, column - plan->input_count);
  else if (column + 1 == rows->form->count)
    *step = first_row_step(rows->groups);
  else
    *step =
        aggregate_step(rows->groups, &plan->query.aggregates[column - plan->query.key_count], type);
  step->domain = type->domain;
  step->first = rows->first;
  return true;
}

static bool may_be_null(const slice *rows, int32_t column) {
  lam_total_step step;
  if (column < rows->groups->plan->query.key_count)
    return rows->groups->keys.has_nulls[column];
  return !find_step(rows, column, &step) ||
         (step.reading > LAM_READ_COUNT && (step.nulls || step.is_sample));
}

static lam_status fail_overflow(const slice *rows, int32_t column) {
  const lam_query *query = &rows->groups->plan->query;
  char type[LAM_FORMAT_BYTES];
  lam_arrow_type_describe(&rows->form->types[column].arrow, type, sizeof type);
  return LAM_FAIL(
      rows->groups->plan->stage->error, LAM_ERROR_INVALID,
      "the sum of column \"%s\" in one group does not fit %s",
      query->columns[query->key_count + query->aggregates[column - query->key_count].value], type);
}

static lam_status fill_cells(const slice *rows, int32_t column, lam_cells cells) {
  const lam_groups *groups = rows->groups;
  lam_stage *stage = groups->plan->stage;
  lam_total_step step;
  if (!find_step(rows, column, &step)) {
    if (column < groups->plan->query.key_count)
      lam_key_map_unpack(&groups->keys, column, rows->picks ? 0 : rows->first, rows->picks,
                         rows->count, cells);
    else if (rows->distinct && column == groups->plan->states[rows->distinct].column)
      lam_key_map_unpack(&groups->states[rows->distinct].distinct, 1, rows->first, NULL,
                         rows->count, cells);
    else
      lam_run_put_nulls(stage, rows->count, &cells);
    return LAM_OK;
  }
  bool is_exact = step.reading == LAM_READ_INTEGER_SUM || step.reading == LAM_READ_DECIMAL_SUM;
  const uint64_t *has_overflowed = NULL;
  step.cells = cells;
  if (is_exact)
    LAM_TRY(LAM_ZEROED(stage, step.has_overflowed, 1));
  lam_run_read_totals(stage, rows->count, &step);
  if (is_exact)
    LAM_TRY(LAM_TO_HOST(stage, has_overflowed, step.has_overflowed, 1));
  return is_exact && *has_overflowed ? fail_overflow(rows, column) : LAM_OK;
}

static bool has_long_texts(const slice *rows) {
  const lam_groups *groups = rows->groups;
  return groups->keys.long_texts.count > 0 || groups->extremes.count > 0 ||
         groups->states[rows->distinct].distinct.long_texts.count > 0;
}

/* Lowers the count until the strings fit. */
static lam_status fit_texts(slice *rows, int64_t most_bytes) {
  lam_stage *stage = rows->groups->plan->stage;
  lam_mark mark = lam_stage_mark(stage);
  int64_t text_columns = 0;
  for (int32_t column = 0; column < rows->column_count; column++)
    text_columns += lam_is_string_layout(rows->form->types[column].layout);
  for (int32_t column = 0; column < rows->column_count; column++) {
    lam_cells cells = {0};
    if (!lam_is_string_layout(rows->form->types[column].layout))
      continue;
    LAM_TRY(LAM_TEMPORARY(stage, cells.spans, rows->count));
    LAM_TRY(fill_cells(rows, column, cells));
    LAM_TRY(lam_spans_fit(stage, cells.spans, lam_min(most_bytes, MOST_TEXT_BYTES) / text_columns,
                          &rows->count));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  return LAM_OK;
}

static lam_status make_columns(slice *rows, int64_t most_bytes, lam_array *columns) {
  lam_stage *stage = rows->groups->plan->stage;
  if (rows->distinct) {
    LAM_TRY(LAM_TEMPORARY(stage, rows->picks, rows->count));
    lam_key_map_unpack(&rows->groups->states[rows->distinct].distinct, 0, rows->first, NULL,
                       rows->count,
                       (lam_cells){.values = (void *)rows->picks, .width = sizeof *rows->picks});
  }
  if (has_long_texts(rows))
    LAM_TRY(fit_texts(rows, most_bytes));
  for (int32_t column = 0; column < rows->column_count; column++) {
    const lam_flat_type *type = &rows->form->types[column];
    lam_cells cells;
    LAM_TRY(lam_cells_open(stage, type, rows->count, may_be_null(rows, column), &columns[column],
                           &cells));
    LAM_TRY(fill_cells(rows, column, cells));
    LAM_TRY(lam_cells_close(stage, type, cells, &columns[column]));
  }
  return LAM_OK;
}

static lam_status list_rows(slice rows, int64_t total, lam_listing listing) {
  lam_stage *stage = rows.groups->plan->stage;
  lam_mark mark = lam_stage_mark(stage);
  int64_t row_bytes = 1;
  for (int32_t column = 0; column < rows.column_count; column++) {
    int32_t width = lam_cell_width(&rows.form->types[column]);
    row_bytes += width ? width + 1 : BYTES_PER_TEXT;
  }
  int64_t most = lam_min(lam_min(listing.most_bytes / row_bytes + 1, MOST_SLICE_ROWS),
                         lam_window_rows(stage, row_bytes));
  for (; rows.first < total; rows.first += rows.count) {
    lam_array *columns = NULL;
    rows.count = lam_min(total - rows.first, most);
    LAM_TRY(LAM_NEW(&stage->host, columns, rows.column_count, stage->error));
    lam_status status = make_columns(&rows, listing.most_bytes, columns);
    if (status == LAM_OK)
      status = listing.visit(listing.state, columns);
    lam_arrays_release(stage, columns, rows.column_count);
    LAM_TRY(status);
    LAM_TRY(lam_stage_rewind(stage, mark));
    most = rows.count < most ? lam_min(most, 2 * rows.count) : most;
  }
  return LAM_OK;
}

lam_status lam_groups_list_final(lam_groups *groups, int32_t column_count, lam_listing listing) {
  return list_rows((slice){groups, &groups->plan->final, .column_count = column_count},
                   groups->count, listing);
}

lam_status lam_groups_list_states(lam_groups *groups, lam_listing listing) {
  const lam_form *form = &groups->plan->partial;
  return list_rows((slice){groups, form, .column_count = form->count}, groups->count, listing);
}

lam_status lam_groups_list_distinct(lam_groups *groups, int32_t state, lam_listing listing) {
  const lam_form *form = &groups->plan->partial;
  return list_rows((slice){groups, form, form->count, .distinct = state},
                   groups->states[state].distinct.ids.count, listing);
}
