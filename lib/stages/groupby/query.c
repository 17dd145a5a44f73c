/* Parses a list of aggregates:  FUNCTION ( [DISTINCT] COLUMN | * ) [AS NAME] , ... */
#include "stages/groupby/query.h"

#include "core/suggest.h"

#include <strings.h>

enum { MOST_COLUMNS = 10000 };

static const struct {
  const char *name;
  lam_function function;
} functions[] = {{"count", LAM_COUNT},       {"sum", LAM_SUM},
                 {"min", LAM_MIN},           {"max", LAM_MAX},
                 {"mean", LAM_MEAN},         {"avg", LAM_MEAN},
                 {"variance", LAM_VARIANCE}, {"var", LAM_VARIANCE},
                 {"var_samp", LAM_VARIANCE}, {"stddev", LAM_STDDEV},
                 {"std", LAM_STDDEV},        {"stddev_samp", LAM_STDDEV},
                 {"var_pop", LAM_VAR_POP},   {"stddev_pop", LAM_STDDEV_POP}};

#define SPACES " \t\r\n"

typedef struct parser {
  const char *next;
  lam_query *query;
  lam_arena *arena;
  lam_error *error;
} parser;

static lam_status expected(const parser *work, const char *what) {
  if (!*work->next)
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "aggregates: expected %s at the end", what);
  return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "aggregates: expected %s at \"%.40s\"", what,
                  work->next);
}

static bool take(parser *work, char mark) {
  work->next += strspn(work->next, SPACES);
  bool is_next = *work->next == mark;
  work->next += is_next;
  return is_next;
}

static bool take_keyword(parser *work, const char *word) {
  const char *start = work->next + strspn(work->next, SPACES);
  size_t size = strlen(word);
  if (strncasecmp(start, word, size) != 0 || !start[size] || !strchr(SPACES "\"", start[size]))
    return false;
  work->next = start + size;
  return true;
}

static lam_status copy_trimmed(parser *work, const char *start, const char **text) {
  const char *end = work->next;
  while (end > start && strchr(SPACES, end[-1]))
    end--;
  return lam_arena_copy_text(work->arena, (lam_span){(const uint8_t *)start, end - start}, text,
                             work->error);
}

/* In double quotes, which are doubled inside, or else up to one of `ends`. */
static lam_status take_name(parser *work, const char *ends, const char *what, const char **name) {
  bool is_quoted = take(work, '"');
  const char *start = work->next;
  if (!is_quoted) {
    work->next += strcspn(start, ends);
    return work->next == start ? expected(work, what) : copy_trimmed(work, start, name);
  }
  while (*work->next && (work->next[0] != '"' || work->next[1] == '"'))
    work->next += 1 + (*work->next == '"');
  LAM_TRY(lam_arena_copy_text(work->arena, (lam_span){(const uint8_t *)start, work->next - start},
                              name, work->error));
  char *to = (char *)*name;
  for (const char *from = start; from < work->next; from += 1 + (*from == '"'))
    *to++ = *from;
  *to = '\0';
  return take(work, '"') ? LAM_OK : expected(work, "a closing quote");
}

static lam_status take_function(parser *work, lam_function *function) {
  lam_suggestion near = {0};
  LAM_TRY(take_name(work, SPACES "(),", "a function such as sum(COL)", &near.typed));
  for (int index = 0; index < LAM_COUNT_OF(functions); index++) {
    *function = functions[index].function;
    if (strcasecmp(near.typed, functions[index].name) == 0)
      return take(work, '(') ? LAM_OK : expected(work, "(");
    lam_suggest(&near, functions[index].name);
  }
  if (near.best)
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                    "there is no aggregate \"%s\" (did you mean %s?)", near.typed, near.best);
  return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                  "there is no aggregate \"%s\"; there are count, sum, min, max, mean, variance, "
                  "stddev, var_pop and stddev_pop",
                  near.typed);
}

/* As in count(1). */
static bool take_one(parser *work) {
  return work->next[0] == '1' && work->next[1 + strspn(work->next + 1, SPACES)] == ')' &&
         take(work, '1');
}

static lam_status take_value(parser *work, lam_aggregate *aggregate) {
  lam_query *query = work->query;
  const char **values = query->columns + query->key_count, *name = NULL;
  aggregate->value = LAM_NO_VALUE;
  if (take(work, '*') || take_one(work))
    return aggregate->function == LAM_COUNT
               ? LAM_OK
               : LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "only count takes * or 1");
  if (take_keyword(work, "distinct")) {
    if (aggregate->function != LAM_COUNT)
      return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "only count takes distinct");
    aggregate->function = LAM_COUNT_DISTINCT;
  }
  LAM_TRY(take_name(work, "(),", "a column", &name));
  values[query->value_count] = name;
  for (aggregate->value = 0; strcmp(values[aggregate->value], name) != 0;)
    aggregate->value++;
  query->value_count += aggregate->value == query->value_count;
  return LAM_OK;
}

static lam_status take_aggregate(parser *work, lam_aggregate *aggregate) {
  const char *start = work->next + strspn(work->next, SPACES);
  LAM_TRY(take_function(work, &aggregate->function));
  LAM_TRY(take_value(work, aggregate));
  if (!take(work, ')'))
    return expected(work, ")");
  LAM_TRY(copy_trimmed(work, start, &aggregate->text));
  aggregate->name = aggregate->text;
  if (take_keyword(work, "as"))
    return take_name(work, SPACES "(),", "a name", &aggregate->name);
  return LAM_OK;
}

static const char *result_name(const lam_query *query, int32_t column) {
  return column < query->key_count ? query->columns[column]
                                   : query->aggregates[column - query->key_count].name;
}

static lam_status check_names(const lam_query *query, lam_error *error) {
  int32_t count = query->key_count + query->aggregate_count;
  if (count == 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "groupby needs keys (--by) or aggregates (--agg)");
  for (int32_t column = 0; column < count; column++) {
    for (int32_t other = 0; other < column; other++) {
      if (strcmp(result_name(query, column), result_name(query, other)) == 0)
        return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "two columns of the result are named \"%s\"",
                        result_name(query, column));
    }
  }
  return LAM_OK;
}

lam_status lam_query_parse(const lam_groupby_options *options, lam_arena *arena, lam_query *query,
                           lam_error *error) {
  parser work = {options->aggregates ? options->aggregates : "", query, arena, error};
  int64_t most = 1;
  for (const char *at = work.next; *at; at++)
    most += *at == ',';
  if (options->by.count < 0 || options->by.count + most > MOST_COLUMNS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "groupby takes up to %d keys and aggregates",
                    MOST_COLUMNS);
  *query = (lam_query){.key_count = (int32_t)options->by.count};
  LAM_TRY(LAM_NEW(arena, query->aggregates, most, error));
  LAM_TRY(LAM_NEW(arena, query->columns, query->key_count + most, error));
  for (int32_t key = 0; key < query->key_count; key++)
    query->columns[key] = options->by.names[key];
  for (bool has_more = work.next[strspn(work.next, SPACES)]; has_more; has_more = take(&work, ','))
    LAM_TRY(take_aggregate(&work, &query->aggregates[query->aggregate_count++]));
  if (work.next[strspn(work.next, SPACES)])
    return expected(&work, "a comma, or AS and a name");
  return check_names(query, error);
}

lam_status lam_groupby_check(const lam_groupby_options *options, lam_error *error) {
  lam_arena arena = {0};
  lam_query query;
  LAM_TRY(lam_pool_create(&(lam_pool_options){.limit = INT64_MAX}, &arena.pool, error));
  lam_status status =
      lam_query_parse(options ? options : &(lam_groupby_options){0}, &arena, &query, error);
  lam_arena_clear(&arena);
  lam_pool_destroy(arena.pool);
  return status;
}
