/* Tells whether a guess at the types agrees with what more of the input shows. */
#include "text/read/table.h"

static bool same_schema(const struct ArrowSchema *a, const struct ArrowSchema *b) {
  bool is_same = strcmp(a->format, b->format) == 0 && strcmp(a->name, b->name) == 0 &&
                 a->n_children == b->n_children;
  for (int64_t index = 0; is_same && index < a->n_children; index++)
    is_same = same_schema(a->children[index], b->children[index]);
  return is_same;
}

/* One type can come of several readings, such as a date with the day or the month first. */
static bool same_readings(const lam_survey *a, const lam_survey *b) {
  if (!a || !b)
    return a == b;
  bool is_same = a->readings == b->readings && a->is_json == b->is_json &&
                 a->position == b->position && a->member_count == b->member_count &&
                 same_readings(a->item, b->item) && same_readings(a->entry, b->entry);
  for (int64_t index = 0; is_same && index < a->member_count; index++)
    is_same = same_readings(a->members[index], b->members[index]);
  return is_same;
}

lam_status lam_fail_guess(lam_error *error) {
  return LAM_FAIL(error, LAM_ERROR_INVALID, "the first rows do not show the types");
}

/* Deciding changes a survey, and more may yet be merged into this one. */
lam_status lam_check_guess(const lam_text_table *table, const lam_survey *seen, lam_output *notes,
                           lam_error *error) {
  lam_arena arena = {.pool = table->arena.pool};
  lam_survey copy = {0};
  struct ArrowSchema schema;
  lam_status status = lam_survey_merge(&copy, seen, LAM_MOST_JSON_COLUMNS, &arena, error);
  if (status == LAM_OK)
    status = lam_survey_decide(&copy, table->settings, &arena, &schema, notes, error);
  if (status == LAM_OK &&
      !(same_schema(&schema, &table->schema) && same_readings(&copy, &table->survey)))
    status = lam_fail_guess(error);
  lam_arena_clear(&arena);
  return status;
}
