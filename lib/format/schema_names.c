/* Finds the fields that a user's column name means. */
#include "core/suggest.h"
#include "format/schema_steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int compare_fields(const void *left, const void *right) {
  const lam_field *a = *(const lam_field *const *)left;
  const lam_field *b = *(const lam_field *const *)right;
  int order = strcmp(a->name, b->name);
  return order ? order : (a > b) - (a < b);
}

lam_status lam_field_index(lam_field *field, lam_arena *arena, lam_error *error) {
  if (field->child_count == 0)
    return LAM_OK;
  LAM_TRY(lam_arena_take_zeroed(arena, field->child_count, sizeof(lam_field *), &field->by_name,
                                error));
  for (int64_t index = 0; index < field->child_count; index++) {
    lam_field *child = &field->children[index];
    child->parent = field;
    field->by_name[index] = child;
    LAM_TRY(lam_field_index(child, arena, error));
  }
  qsort(field->by_name, (size_t)field->child_count, sizeof(lam_field *), compare_fields);
  return LAM_OK;
}

static int compare_name(const char *name, lam_span wanted) {
  size_t length = strnlen(name, (size_t)wanted.size + 1);
  int order = memcmp(name, wanted.data, (size_t)lam_min((int64_t)length, wanted.size));
  return order ? order : ((int64_t)length > wanted.size) - ((int64_t)length < wanted.size);
}

/* The first place in the index whose name compares at least as `threshold` says. */
static int64_t first_at_least(const lam_field *field, lam_span name, int threshold) {
  int64_t low = 0;
  int64_t high = field->child_count;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (compare_name(field->by_name[middle]->name, name) < threshold)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

lam_matches lam_field_children_named(const lam_field *field, lam_span name) {
  if (field->child_count == 0)
    return (lam_matches){0};
  int64_t first = first_at_least(field, name, 0);
  return (lam_matches){field->by_name + first, first_at_least(field, name, 1) - first};
}

/* Takes `step` and its dot off the front of a path that goes on after them. */
static lam_span after_step(lam_span path, lam_span step) {
  if (path.size <= step.size || path.data[step.size] != '.' ||
      !lam_spans_equal((lam_span){path.data, step.size}, step))
    return path;
  return (lam_span){path.data + step.size + 1, path.size - step.size - 1};
}

static lam_matches find_below(const lam_field *field, lam_span path);

/* The steps inside a list may be spelled as in Parquet, as in Arrow, or left out. */
static lam_matches find_in_list(const lam_field *list, lam_span path) {
  const lam_field *item = list->children;
  path = after_step(path, list->repeated_name);
  if (lam_span_is(path, item->name) || lam_span_is(path, "element")) {
    lam_matches member = lam_field_children_named(item, path);
    bool is_member = member.count > 0 && !lam_field_is_list(item);
    return is_member ? member : (lam_matches){list->by_name, 1};
  }
  lam_span rest = after_step(path, lam_span_of(item->name));
  return find_below(item, rest.size < path.size ? rest : after_step(path, lam_span_of("element")));
}

/* A name may hold dots, so the longest one that leads somewhere wins. */
static lam_matches find_below(const lam_field *field, lam_span path) {
  if (lam_field_is_list(field))
    return find_in_list(field, path);
  lam_matches found = lam_field_children_named(field, path);
  for (int64_t dot = path.size - 1; dot >= 0 && found.count == 0; dot--) {
    if (path.data[dot] != '.')
      continue;
    lam_matches parents = lam_field_children_named(field, (lam_span){path.data, dot});
    lam_span rest = {path.data + dot + 1, path.size - dot - 1};
    for (int64_t index = 0; index < parents.count && found.count == 0; index++)
      found = find_below(parents.fields[index], rest);
  }
  return found;
}

static lam_status fail_unknown(const lam_field *root, const char *name, lam_error *error) {
  enum { LIST_BYTES = 400, LONGEST_NAME = 60 };
  lam_suggestion near = {.typed = name};
  for (int64_t index = 0; index < root->child_count; index++)
    lam_suggest(&near, root->children[index].name);
  char hint[sizeof " (did you mean \"\"?)" + LONGEST_NAME] = "";
  if (near.best)
    snprintf(hint, sizeof hint, " (did you mean \"%.*s\"?)", LONGEST_NAME, near.best);
  char list[LIST_BYTES] = "none";
  size_t used = 0;
  int64_t shown = 0;
  for (; shown < root->child_count && used + LONGEST_NAME + sizeof ", " < LIST_BYTES; shown++)
    used += (size_t)snprintf(list + used, LIST_BYTES - used, "%s%.*s", shown ? ", " : "",
                             LONGEST_NAME, root->children[shown].name);
  if (shown < root->child_count)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "there is no column \"%s\"%s; the columns are %s and %" PRId64 " more", name,
                    hint, list, root->child_count - shown);
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "there is no column \"%s\"%s; the columns are %s",
                  name, hint, list);
}

lam_status lam_field_lookup(const lam_field *root, const char *name, lam_matches *matches,
                            lam_error *error) {
  if (!name)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "a column's name is NULL");
  *matches = find_below(root, lam_span_of(name));
  return matches->count > 0 ? LAM_OK : fail_unknown(root, name, error);
}

lam_status lam_schema_find(const lam_schema *schema, const char *name, const lam_field **field,
                           lam_error *error) {
  lam_matches matches;
  LAM_TRY(lam_field_lookup(&schema->root, name, &matches, error));
  if (matches.count > 1)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "%" PRId64 " columns are named \"%s\"",
                    matches.count, name);
  *field = matches.fields[0];
  return LAM_OK;
}
