/* Checks a query against its columns' types, and chooses its states. */
#include "stages/groupby/plan.h"

#include <stdio.h>

enum { MOST_STATES_PER_AGGREGATE = 2 * LAM_SCALAR_WORDS + 1, LONGEST_PREFIX = 16 };

static lam_flat_type word_type(int kind, bool is_unsigned) {
  return lam_flat_type_for(
      (lam_arrow_type){(uint8_t)kind, .is_unsigned = is_unsigned, .width = LAM_WORD});
}

int32_t lam_state_index(const lam_groupby_plan *plan, lam_state_kind kind, int32_t column) {
  for (int32_t index = 0; index < plan->state_count; index++) {
    if (plan->states[index].kind == kind && plan->states[index].column == column)
      return index;
  }
  return -1;
}

static void need(lam_groupby_plan *plan, lam_state_kind kind, int32_t column) {
  if (lam_state_index(plan, kind, column) >= 0)
    return;
  int32_t sets = kind == LAM_STATE_DIGIT ? lam_digit_count(&plan->partial.types[column]) : 1;
  int size = kind == LAM_STATE_DIGIT ? 2 : kind == LAM_STATE_PIVOT ? 3 : 1;
  for (int32_t digit = 0; digit < sets; digit++) {
    for (int at = 0; at < size; at++)
      plan->states[plan->state_count++] = (lam_state_plan){kind + at, column, digit};
  }
}

static lam_status check_type(const lam_groupby_plan *plan, const lam_aggregate *aggregate,
                             int32_t column) {
  int kind = plan->partial.types[column].arrow.kind;
  bool is_number = kind == LAM_ARROW_INTEGER || kind == LAM_ARROW_FLOAT ||
                   kind == LAM_ARROW_DECIMAL || kind == LAM_ARROW_BOOL || kind == LAM_ARROW_NULL;
  lam_function function = aggregate->function;
  if (is_number || function == LAM_COUNT || function == LAM_COUNT_DISTINCT ||
      (function == LAM_SUM && kind == LAM_ARROW_DURATION) ||
      ((function == LAM_MIN || function == LAM_MAX) && kind != LAM_ARROW_INTERVAL))
    return LAM_OK;
  char name[LAM_FORMAT_BYTES];
  lam_arrow_type_describe(&plan->fields[column]->arrow, name, sizeof name);
  return LAM_FAIL(plan->stage->error, LAM_ERROR_ARGUMENT,
                  "%s needs numbers, but column \"%s\" is %s", aggregate->text,
                  plan->query.columns[column], name);
}

static lam_flat_type sum_type(const lam_flat_type *type) {
  lam_arrow_type sum = type->arrow;
  if (sum.kind == LAM_ARROW_DECIMAL) {
    sum.width = (int32_t)lam_max(sum.width, LAM_DECIMAL128_BYTES);
    sum.precision = lam_decimal_digits(sum.width);
  }
  if (sum.kind == LAM_ARROW_DECIMAL || sum.kind == LAM_ARROW_DURATION)
    return lam_flat_type_for(sum);
  return word_type(sum.kind == LAM_ARROW_FLOAT ? LAM_ARROW_FLOAT : LAM_ARROW_INTEGER,
                   sum.is_unsigned);
}

static lam_status plan_aggregate(lam_groupby_plan *plan, const lam_aggregate *aggregate,
                                 int32_t place) {
  lam_function function = aggregate->function;
  lam_flat_type *result = &plan->final.types[place];
  bool is_count = function == LAM_COUNT || function == LAM_COUNT_DISTINCT;
  *result = word_type(is_count ? LAM_ARROW_INTEGER : LAM_ARROW_FLOAT, false);
  plan->final.columns[place] = (lam_result_column){aggregate->name, result->format};
  plan->counts_rows |= function == LAM_COUNT || function >= LAM_MEAN;
  if (aggregate->value == LAM_NO_VALUE)
    return LAM_OK;
  int32_t column = plan->query.key_count + aggregate->value;
  const lam_flat_type *type = &plan->partial.types[column];
  LAM_TRY(check_type(plan, aggregate, column));
  need(plan, function == LAM_COUNT_DISTINCT ? LAM_STATE_DISTINCT : LAM_STATE_NULLS, column);
  if (function == LAM_SUM || function == LAM_MEAN)
    need(plan, type->domain == LAM_DOMAIN_FLOAT ? LAM_STATE_REAL_SUM : LAM_STATE_DIGIT, column);
  if (function > LAM_MEAN)
    need(plan, LAM_STATE_PIVOT, column);
  if (function == LAM_SUM)
    *result = sum_type(type);
  if (function == LAM_MIN || function == LAM_MAX) {
    need(plan, function == LAM_MIN ? LAM_STATE_LEAST : LAM_STATE_GREATEST, column);
    *result = *type;
    plan->final.metadata[place] = plan->partial.metadata[column];
  }
  return LAM_OK;
}

static lam_status name_partial(lam_groupby_plan *plan, int32_t place, const char *prefix,
                               int32_t digit, const char *column) {
  char *name = NULL;
  size_t size = strlen(prefix) + LONGEST_PREFIX + strlen(column);
  LAM_TRY(LAM_NEW(&plan->arena, name, (int64_t)size, plan->stage->error));
  (void)snprintf(name, size, "%s%.0d%s%s", prefix, digit, *column ? " " : "", column);
  plan->partial.columns[place].name = name;
  plan->partial.columns[place].format = plan->partial.types[place].format;
  return LAM_OK;
}

static lam_status describe_states(lam_groupby_plan *plan) {
  static const char *const names[] = {"rows",      "first row", "nulls", "digit",
                                      "overflows", "sum",       "pivot", "deviations",
                                      "squares",   "min",       "max",   "distinct"};
  for (const lam_state_plan *state = plan->states; state < plan->states + plan->state_count;
       state++) {
    int32_t place = plan->partial.count++;
    plan->partial.types[place] =
        state->kind == LAM_STATE_LEAST || state->kind == LAM_STATE_GREATEST
            ? plan->partial.types[state->column]
            : word_type(state->kind == LAM_STATE_REAL_SUM ? LAM_ARROW_FLOAT : LAM_ARROW_INTEGER,
                        false);
    const char *name =
        state->kind == LAM_STATE_ROWS && !plan->counts_rows ? "some rows" : names[state->kind];
    LAM_TRY(name_partial(plan, place, name, state->digit,
                         state->column < 0 ? "" : plan->query.columns[state->column]));
  }
  return LAM_OK;
}

static lam_status fail_partial(const lam_groupby_plan *plan) {
  return LAM_FAIL(plan->stage->error, LAM_ERROR_ARGUMENT,
                  "the input is not partial states of these keys and aggregates");
}

static lam_status find_input(lam_groupby_plan *plan, const lam_pass *pass, bool is_partial) {
  const lam_field *root = &pass->schema.root;
  for (int32_t column = 0; column < plan->input_count; column++) {
    const char *name = plan->query.columns[column];
    if (!is_partial)
      LAM_TRY(lam_pass_find_flat(pass, name, &plan->fields[column]));
    else if (column < root->child_count && root->children[column].layout < LAM_LAYOUT_STRUCT)
      plan->fields[column] = &root->children[column];
    else
      return fail_partial(plan);
    plan->partial.types[column] = lam_flat_type_of(plan->fields[column]);
    plan->partial.metadata[column] = lam_pass_extension(pass, plan->fields[column]);
    LAM_TRY(name_partial(plan, column, column < plan->query.key_count ? "key" : "value", 0, name));
  }
  plan->partial.count = plan->input_count;
  return LAM_OK;
}

static lam_status find_states(lam_groupby_plan *plan, const lam_pass *pass) {
  const lam_field *root = &pass->schema.root;
  if (root->child_count < plan->partial.count)
    return fail_partial(plan);
  for (int32_t column = 0; column < plan->partial.count; column++) {
    const lam_field *field = plan->fields[column] = &root->children[column];
    lam_flat_type type = lam_flat_type_of(field);
    if (strcmp(field->name, plan->partial.columns[column].name) != 0 ||
        strcmp(type.format, plan->partial.types[column].format) != 0)
      return fail_partial(plan);
  }
  return LAM_OK;
}

static lam_status make_form(lam_groupby_plan *plan, int64_t most, lam_form *form) {
  LAM_TRY(LAM_NEW(&plan->arena, form->types, most, plan->stage->error));
  LAM_TRY(LAM_NEW(&plan->arena, form->metadata, most, plan->stage->error));
  return LAM_NEW(&plan->arena, form->columns, most, plan->stage->error);
}

lam_status lam_groupby_plan_for(lam_groupby_plan *plan, const lam_pass *pass, bool is_partial) {
  const lam_query *query = &plan->query;
  lam_form *final = &plan->final;
  int64_t most_states = 2 + (int64_t)query->aggregate_count * MOST_STATES_PER_AGGREGATE;
  plan->input_count = query->key_count + query->value_count;
  final->count = query->key_count + query->aggregate_count + 1;
  LAM_TRY(LAM_NEW(&plan->arena, plan->fields, plan->input_count + most_states, plan->stage->error));
  LAM_TRY(LAM_NEW(&plan->arena, plan->states, most_states, plan->stage->error));
  LAM_TRY(make_form(plan, plan->input_count + most_states, &plan->partial));
  LAM_TRY(make_form(plan, final->count, final));
  LAM_TRY(find_input(plan, pass, is_partial));
  need(plan, LAM_STATE_ROWS, LAM_NO_VALUE);
  need(plan, LAM_STATE_FIRST_ROW, LAM_NO_VALUE);
  for (int32_t key = 0; key < query->key_count; key++) {
    final->types[key] = plan->partial.types[key];
    final->columns[key] = (lam_result_column){query->columns[key], final->types[key].format};
    final->metadata[key] = plan->partial.metadata[key];
  }
  for (int32_t index = 0; index < query->aggregate_count; index++)
    LAM_TRY(plan_aggregate(plan, &query->aggregates[index], query->key_count + index));
  final->types[final->count - 1] = word_type(LAM_ARROW_INTEGER, false);
  final->columns[final->count - 1] = (lam_result_column){LAM_GROUPBY_FIRST_ROW, "l"};
  LAM_TRY(describe_states(plan));
  return is_partial ? find_states(plan, pass) : LAM_OK;
}
