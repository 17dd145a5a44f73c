/* Finds what each member has of the wanted columns, and joins that into one schema. */
#include "dataset/plan.h"
#include "filter/tree.h"
#include "format/schema.h"

int64_t lam_find_top_column(const struct ArrowSchema *schema, const char *path) {
  int64_t found = -1;
  size_t longest = 0;
  for (int64_t index = 0; index < schema->n_children; index++) {
    const char *name = schema->children[index]->name;
    size_t size = strlen(name);
    if (size >= longest && strncmp(path, name, size) == 0 && (!path[size] || path[size] == '.')) {
      found = index;
      longest = size;
    }
  }
  return found;
}

static lam_status file_schema(const lam_plan *plan, int64_t member,
                              const lam_reader_options *options, struct ArrowSchema *schema,
                              lam_error *error) {
  lam_reader *reader;
  LAM_TRY(lam_reader_open(plan->dataset->context, &plan->dataset->files[member], 1, options,
                          &reader, error));
  lam_status status = schema ? lam_reader_schema(reader, schema, error) : LAM_OK;
  lam_reader_close(reader);
  return status;
}

/* Narrows the names to those that a file has, and marks them in `found` unless that is NULL. */
static lam_status keep_present(lam_plan *plan, int64_t member, lam_names *names, bool *found,
                               lam_error *error) {
  const char **kept;
  int64_t count = 0;
  if (!names->names)
    return LAM_OK;
  LAM_TRY(LAM_NEW(&plan->arena, kept, names->count + 1, error));
  for (int64_t index = 0; index < names->count; index++) {
    lam_reader_options probe = {.columns = {&names->names[index], 1}};
    if (file_schema(plan, member, &probe, NULL, NULL) == LAM_ERROR_ARGUMENT)
      continue;
    kept[count++] = names->names[index];
    if (found)
      found[index] = true;
  }
  *names = (lam_names){kept, count};
  return LAM_OK;
}

/* A struct of the columns that the names lead into. It shares them with `from`. */
static lam_status choose_columns(lam_plan *plan, const struct ArrowSchema *from, lam_names names,
                                 bool *found, struct ArrowSchema *to, lam_error *error) {
  struct ArrowSchema chosen = *from;
  if (names.names) {
    LAM_TRY(lam_arena_take_zeroed(&plan->arena, names.count + 1, sizeof(void *), &chosen.children,
                                  error));
    chosen.n_children = 0;
  }
  for (int64_t index = 0; index < names.count; index++) {
    int64_t column = lam_find_top_column(from, names.names[index]);
    if (column >= 0 && lam_find_child(&chosen, from->children[column]->name, 0) < 0)
      chosen.children[chosen.n_children++] = from->children[column];
    if (column >= 0 && found)
      found[index] = true;
  }
  *to = chosen;
  return LAM_OK;
}

static lam_status describe_file(lam_plan *plan, int64_t index, lam_names names, bool *found,
                                lam_error *error) {
  lam_member_plan *member = &plan->members[index];
  lam_reader_options *options = &member->options;
  *options = plan->options;
  options->columns = names;
  options->filter = plan->pushed;
  options->row_ranges = NULL;
  options->host_output = true;
  LAM_TRY(keep_present(plan, index, &options->columns, found, error));
  LAM_TRY(keep_present(plan, index, &options->binary_columns, NULL, error));
  LAM_TRY(keep_present(plan, index, &options->dictionary_columns, NULL, error));
  LAM_TRY(file_schema(plan, index, options, &member->schema, error));
  for (int64_t column = 1; column < member->schema.n_children; column++) {
    const char *name = member->schema.children[column]->name;
    if (lam_find_child(&member->schema, name, 0) != column)
      return LAM_FAIL(error, LAM_ERROR_INVALID,
                      "%s: two columns are named \"%s\", so it cannot be joined with other inputs",
                      plan->dataset->members[index].name, name);
  }
  return LAM_OK;
}

static void forget_schemas(lam_plan *plan) {
  for (int64_t index = 0; plan->members && index < plan->dataset->count; index++) {
    struct ArrowSchema *schema = &plan->members[index].schema;
    if (schema->release)
      schema->release(schema);
    *schema = (struct ArrowSchema){0};
  }
}

bool lam_plan_is_uniform(const lam_plan *plan, const char *name) {
  const struct ArrowSchema *first = NULL;
  for (int64_t index = 0, column = 0; index < plan->dataset->count; index++) {
    const struct ArrowSchema *schema = &plan->members[index].schema;
    if (!schema->format)
      continue;
    if ((column = lam_find_child(schema, name, column)) < 0)
      return false;
    first = first ? first : schema->children[column];
    if (!lam_same_type(first, schema->children[column]))
      return false;
  }
  return first != NULL;
}

/* A column that needs no change keeps its dictionary or views. */
static void restore_uniform_columns(lam_plan *plan, const struct ArrowSchema *first) {
  for (int64_t index = 0; index < first->n_children; index++) {
    struct ArrowSchema *joined = plan->schema.children[index];
    int64_t flags = joined->flags | first->children[index]->flags;
    if (!lam_same_type(joined, first->children[index]) && lam_plan_is_uniform(plan, joined->name)) {
      *joined = *first->children[index];
      joined->flags = flags;
    }
  }
}

/* A file's own column comes before a folder's of the same name. */
static lam_status add_partitions(lam_plan *plan, const struct ArrowSchema *partitions,
                                 lam_error *error) {
  struct ArrowSchema *all = &plan->schema, **old = all->children;
  LAM_TRY(lam_arena_take_zeroed(&plan->arena, all->n_children + partitions->n_children + 1,
                                sizeof(void *), &all->children, error));
  for (int64_t index = 0; index < all->n_children; index++)
    all->children[index] = old[index];
  for (int64_t index = 0; index < partitions->n_children; index++) {
    struct ArrowSchema *key = partitions->children[index];
    int64_t column = lam_find_child(all, key->name, 0);
    bool is_everywhere = column >= 0;
    for (int64_t member = 0; is_everywhere && member < plan->dataset->count; member++)
      is_everywhere = !plan->members[member].schema.format ||
                      lam_find_child(&plan->members[member].schema, key->name, column) >= 0;
    if (column < 0)
      all->children[all->n_children++] = key;
    else if (!is_everywhere)
      LAM_TRY(lam_join_type(all->children[column], key, &plan->arena, error));
  }
  return LAM_OK;
}

static lam_status join_members(lam_plan *plan, lam_names names, bool *found, lam_error *error) {
  const lam_dataset *dataset = plan->dataset;
  struct ArrowSchema first = {0}, partitions;
  forget_schemas(plan);
  plan->schema = (struct ArrowSchema){.format = "+s", .name = ""};
  for (int64_t index = 0; index < dataset->count; index++) {
    struct ArrowSchema *schema = &plan->members[index].schema;
    if (lam_member_is_text(&dataset->members[index]))
      LAM_TRY(choose_columns(plan, &dataset->text.schema, names, found, schema, error));
    else if (dataset->files[index])
      LAM_TRY(describe_file(plan, index, names, found, error));
    else
      continue;
    struct ArrowSchema columns = *schema;
    columns.name = "";
    columns.n_children -= dataset->files[index] && plan->options.row_number_column;
    lam_status status = first.format ? lam_join_type(&plan->schema, &columns, &plan->arena, error)
                                     : lam_plain_type(&columns, &plan->arena, &plan->schema, error);
    LAM_TRY(lam_error_at(error, status, "%s", dataset->members[index].name));
    first = first.format ? first : columns;
  }
  restore_uniform_columns(plan, &first);
  plan->schema.metadata = NULL;
  LAM_TRY(choose_columns(plan, &dataset->partition_schema, names, found, &partitions, error));
  return add_partitions(plan, &partitions, error);
}

static lam_status fail_unknown(lam_plan *plan, const char *name, lam_error *error) {
  lam_schema schema;
  const lam_field *field;
  LAM_TRY(join_members(plan, (lam_names){0}, NULL, error));
  struct ArrowSchema live;
  LAM_TRY(lam_arrow_schema_copy(&plan->schema, &live, error));
  lam_status status = lam_schema_from_arrow(&live, &plan->arena, &schema, error);
  live.release(&live);
  LAM_TRY(status);
  LAM_TRY(lam_schema_find(&schema, name, &field, error));
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "there is no column \"%s\"", name);
}

/* Joins the wanted columns, and those that the filter, which may be NULL, looks at. */
static lam_status join_wanted(lam_plan *plan, const lam_filter *filter, lam_error *error) {
  lam_names wanted = plan->options.columns, tested = {0};
  const char **names;
  bool *found;
  if (!wanted.names)
    return join_members(plan, wanted, NULL, error);
  if (filter)
    LAM_TRY(lam_filter_columns(filter, &plan->arena, &tested, error));
  LAM_TRY(LAM_NEW(&plan->arena, names, wanted.count + tested.count + 1, error));
  LAM_TRY(LAM_NEW(&plan->arena, found, wanted.count + tested.count + 1, error));
  lam_names all = {names, 0};
  for (int64_t index = 0; index < wanted.count + tested.count; index++) {
    const char *name =
        index < wanted.count ? wanted.names[index] : tested.names[index - wanted.count];
    int64_t same = 0;
    while (same < all.count && strcmp(names[same], name) != 0)
      same++;
    names[same] = name;
    all.count += same == all.count;
  }
  LAM_TRY(join_members(plan, all, found, error));
  for (int64_t index = 0; index < all.count; index++)
    if (!found[index])
      return fail_unknown(plan, names[index], error);
  return choose_columns(plan, &plan->schema, all, NULL, &plan->schema, error);
}

static lam_status add_row_number(lam_plan *plan, lam_error *error) {
  const char *name = plan->options.row_number_column;
  struct ArrowSchema *column;
  if (lam_find_child(&plan->schema, name, 0) >= 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT,
                    "the input already has a column \"%s\"; give --row-number another name", name);
  LAM_TRY(LAM_NEW(&plan->arena, column, 1, error));
  *column = (struct ArrowSchema){.format = "l", .name = name};
  plan->schema.children[plan->schema.n_children++] = column;
  return LAM_OK;
}

/* Text comes in whole columns, of its own types. */
static bool text_needs_selection(const lam_plan *plan) {
  const lam_reader_options *options = &plan->options;
  for (int64_t index = 0; index < options->columns.count; index++)
    if (lam_find_child(&plan->schema, options->columns.names[index], index) < 0)
      return true;
  return options->binary_columns.count > 0 || options->dictionary_columns.count > 0;
}

lam_status lam_plan_scan(lam_plan *plan, lam_error *error) {
  LAM_TRY(LAM_NEW(&plan->arena, plan->members, plan->dataset->count, error));
  if (plan->options.filter) {
    LAM_TRY(join_wanted(plan, plan->options.filter, error));
    LAM_TRY(lam_plan_conditions(plan, error));
  }
  LAM_TRY(join_wanted(plan, plan->rest, error));
  plan->needs_selection = plan->rest || plan->options.row_ranges ||
                          (plan->dataset->text.files && text_needs_selection(plan));
  return plan->options.row_number_column ? add_row_number(plan, error) : LAM_OK;
}

void lam_plan_clear(lam_plan *plan) {
  forget_schemas(plan);
  lam_arena_clear(&plan->arena);
}
