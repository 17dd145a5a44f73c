/* Splits a filter at its ANDs, and tests each condition as early as its columns allow. */
#include "dataset/plan.h"
#include "dataset/selection.h"
#include "filter/tree.h"

enum place { ON_FOLDERS, IN_FILES, AFTER_JOIN, PLACES };

static bool is_in_any_file(const lam_plan *plan, const char *name) {
  for (int64_t index = 0; index < plan->dataset->count; index++)
    if (lam_find_top_column(&plan->members[index].schema, name) >= 0)
      return true;
  return false;
}

static enum place place_of_column(const lam_plan *plan, const char *name) {
  const lam_dataset *dataset = plan->dataset;
  /* Row ranges count the rows that a filter drops, so none may be dropped before them. */
  if (plan->options.row_ranges)
    return AFTER_JOIN;
  if (lam_find_child(&dataset->partition_schema, name, 0) >= 0 && !is_in_any_file(plan, name))
    return ON_FOLDERS;
  int64_t column = lam_find_top_column(&plan->schema, name);
  return !dataset->text.files && column >= 0 &&
                 lam_plan_is_uniform(plan, plan->schema.children[column]->name)
             ? IN_FILES
             : AFTER_JOIN;
}

/* Adds a copy of the condition's root to the conjunction for its place. */
static lam_status sort_condition(lam_plan *plan, const lam_filter *condition,
                                 lam_filter **conjunctions, lam_error *error) {
  if (condition->kind == LAM_FILTER_AND && !condition->is_negated) {
    for (const lam_filter *child = condition->first_child; child; child = child->next)
      LAM_TRY(sort_condition(plan, child, conjunctions, error));
    return LAM_OK;
  }
  lam_names names;
  LAM_TRY(lam_filter_columns(condition, &plan->arena, &names, error));
  enum place place = names.count > 0 ? place_of_column(plan, names.names[0]) : AFTER_JOIN;
  for (int64_t index = 1; index < names.count; index++)
    place = place_of_column(plan, names.names[index]) == place ? place : AFTER_JOIN;
  int64_t size =
      (int64_t)(sizeof *condition + (size_t)condition->operand_count * sizeof(lam_operand));
  lam_filter *copy, **all = &conjunctions[place];
  LAM_TRY(lam_arena_take_zeroed(&plan->arena, 1, size, &copy, error));
  memcpy(copy, condition, (size_t)size);
  copy->next = NULL;
  if (!*all)
    LAM_TRY(LAM_NEW(&plan->arena, *all, 1, error));
  (*all)->kind = LAM_FILTER_AND;
  (*all)->depth = lam_max((*all)->depth, copy->depth + 1);
  *((*all)->last_child ? &(*all)->last_child->next : &(*all)->first_child) = copy;
  (*all)->last_child = copy;
  return LAM_OK;
}

/* The partitions are a table with a row for each member, whose row numbers say which stay. */
static lam_status prune(lam_plan *plan, const lam_filter *filter, lam_selection *selection,
                        lam_error *error) {
  const lam_dataset *dataset = plan->dataset;
  const char *none = NULL;
  lam_reader_options options = {
      .columns = {&none, 0}, .filter = filter, .row_number_column = "member", .host_output = true};
  struct ArrowDeviceArray rows;
  LAM_TRY(lam_batch_share(&(struct ArrowDeviceArray){.array = dataset->partitions}, &rows, error));
  LAM_TRY(lam_select(selection, dataset->context, &dataset->partition_schema, &rows.array, &options,
                     error));
  for (int64_t index = 0; index < dataset->count; index++)
    plan->members[index].is_pruned = true;
  for (;; rows.array.release(&rows.array)) {
    LAM_TRY(lam_reader_next(selection->reader, &rows, error));
    if (!rows.array.release)
      return LAM_OK;
    const struct ArrowArray *column = rows.array.children[0];
    const int64_t *kept = column->buffers[LAM_PART_VALUES];
    for (int64_t index = 0; index < column->length; index++)
      plan->members[kept[column->offset + index]].is_pruned = false;
  }
}

lam_status lam_plan_conditions(lam_plan *plan, lam_error *error) {
  lam_filter *conjunctions[PLACES] = {0};
  lam_selection selection = {0};
  LAM_TRY(sort_condition(plan, plan->options.filter, conjunctions, error));
  plan->pushed = conjunctions[IN_FILES];
  plan->rest = conjunctions[AFTER_JOIN];
  lam_status status =
      conjunctions[ON_FOLDERS] ? prune(plan, conjunctions[ON_FOLDERS], &selection, error) : LAM_OK;
  lam_selection_clear(&selection);
  return status;
}
