/* Binding a filter to the columns of a schema. */
#include "filter/bind.h"

#include <stdlib.h>

enum { ANY_OUTCOME = LAM_IS_LESS | LAM_IS_EQUAL | LAM_IS_GREATER };

typedef struct binding {
  const lam_schema *schema;
  lam_arena *arena;
  lam_error *error;
} binding;

/* Counts the names, and lists them if there is room. */
static int64_t list_names(const lam_filter *filter, const char **names, int64_t count) {
  for (int64_t i = 0; i < filter->operand_count; i++) {
    if (lam_operand_is_column(&filter->operands[i]) && names)
      names[count] = filter->operands[i].text;
    count += lam_operand_is_column(&filter->operands[i]);
  }
  for (const lam_filter *child = filter->first_child; child; child = child->next)
    count = list_names(child, names, count);
  return count;
}

lam_status lam_filter_columns(const lam_filter *filter, lam_arena *arena, lam_names *names,
                              lam_error *error) {
  if (filter->depth > LAM_MAX_FILTER_DEPTH)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "filter: it is nested over %d deep",
                    LAM_MAX_FILTER_DEPTH);
  const char **list = NULL;
  LAM_TRY(LAM_NEW(arena, list, list_names(filter, NULL, 0) + 1, error));
  *names = (lam_names){list, list_names(filter, list, 0)};
  return LAM_OK;
}

uint8_t lam_field_domain(const lam_field *field) {
  if (field->arrow.kind == LAM_ARROW_FLOAT)
    return LAM_DOMAIN_FLOAT;
  if (field->arrow.kind == LAM_ARROW_FIXED_BINARY || field->layout > LAM_LAYOUT_FIXED)
    return LAM_DOMAIN_BYTES;
  if (field->type.arrow_width > LAM_WORD)
    return LAM_DOMAIN_WIDE;
  return field->arrow.is_unsigned || field->layout == LAM_LAYOUT_BITS ? LAM_DOMAIN_UNSIGNED
                                                                      : LAM_DOMAIN_SIGNED;
}

/* `*compared` describes the values: the field's own, or its lengths. */
static lam_status find_subject(const binding *work, const lam_operand *operand, bool needs_values,
                               lam_subject *subject, lam_field *compared) {
  const lam_field *field = NULL;
  if (!lam_operand_is_column(operand))
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                    "each test needs a column; names take double quotes, and values single ones");
  LAM_TRY(lam_schema_find(work->schema, operand->text, &field, work->error));
  *subject = (lam_subject){field->first_leaf, 0, operand->kind == LAM_OPERAND_LENGTH,
                           lam_field_domain(field)};
  for (const lam_field *above = field->parent; above->parent; above = above->parent)
    subject->depth++;
  if (field->levels.repetition > 0)
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                    "column \"%s\" is inside a list, so a row has no single value of it",
                    field->path);
  *compared = *field;
  if (subject->is_length) {
    if (subject->domain != LAM_DOMAIN_BYTES || field->layout == LAM_LAYOUT_STRUCT)
      return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                      "column \"%s\" has no length: it is not a string, binary or a list",
                      field->path);
    subject->domain = LAM_DOMAIN_SIGNED;
    compared->arrow = (lam_arrow_type){.kind = LAM_ARROW_INTEGER, .width = sizeof(int64_t)};
  } else if (needs_values && field->child_count > 0) {
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                    "column \"%s\" is nested, so it cannot be compared", field->path);
  }
  return LAM_OK;
}

static int compare_scalars(const void *a, const void *b, void *domain) {
  return lam_scalar_compare(*(const uint8_t *)domain, a, b) / 2 - 1;
}

/* With no scalar left, a test accepts every outcome or none. Only what is true matters once NOT has
 * moved down, so a test that is never true is as good as one that is unknown. */
static lam_status bind_values(const binding *work, const lam_filter *filter, const lam_field *field,
                              lam_bound_filter *bound) {
  bool has_null = field->layout == LAM_LAYOUT_NULL;
  LAM_TRY(LAM_NEW(work->arena, bound->scalars, filter->operand_count, work->error));
  for (int64_t i = 1; i < filter->operand_count && field->layout != LAM_LAYOUT_NULL; i++) {
    int relation = LAM_IS_EQUAL;
    has_null |= filter->operands[i].kind == LAM_OPERAND_NULL;
    if (filter->operands[i].kind == LAM_OPERAND_NULL)
      continue;
    if (lam_operand_is_column(&filter->operands[i]))
      return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "IN takes values; put %s in single quotes",
                      filter->operands[i].text);
    LAM_TRY(lam_literal_scalar(&filter->operands[i], field, bound->subject.domain, work->arena,
                               &bound->scalars[bound->count], &relation, work->error));
    if (filter->kind == LAM_FILTER_COMPARE)
      bound->accepted = (uint8_t)((bound->accepted & ~LAM_IS_EQUAL) |
                                  (bound->accepted & relation ? LAM_IS_EQUAL : 0));
    bound->count += filter->kind == LAM_FILTER_COMPARE || relation == LAM_IS_EQUAL;
  }
  bool accepts_others = bound->accepted & ~LAM_IS_EQUAL;
  if (has_null && accepts_others)
    bound->accepted = 0;
  else if (bound->count == 0)
    bound->accepted = accepts_others ? ANY_OUTCOME : 0;
  qsort_r(bound->scalars, (size_t)bound->count, sizeof *bound->scalars, compare_scalars,
          &bound->subject.domain);
  bound->count = lam_max(bound->count, 1);
  return LAM_OK;
}

static lam_status bind_other(const binding *work, const lam_operand *operand,
                             const lam_field *field, lam_bound_filter *bound) {
  lam_field other;
  LAM_TRY(find_subject(work, operand, true, &bound->other, &other));
  bound->has_other = true;
  lam_arrow_type a = field->arrow, b = other.arrow;
  a.precision = b.precision = 0;
  bool both_strings = bound->subject.domain == LAM_DOMAIN_BYTES &&
                      bound->other.domain == LAM_DOMAIN_BYTES && a.width == b.width;
  if (field->layout == LAM_LAYOUT_NULL || other.layout == LAM_LAYOUT_NULL)
    bound->accepted = 0;
  else if (!both_strings && !lam_arrow_type_equals(&a, &b))
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                    "columns \"%s\" and \"%s\" differ in type, so they cannot be compared",
                    field->path, other.path);
  return LAM_OK;
}

static lam_status bind_pattern(const binding *work, const lam_filter *filter,
                               const lam_field *field, lam_bound_filter *bound) {
  const lam_operand *pattern = &filter->operands[1];
  if (pattern->kind == LAM_OPERAND_NULL || field->layout == LAM_LAYOUT_NULL) {
    bound->accepted = 0;
    return LAM_OK;
  }
  if (bound->subject.domain != LAM_DOMAIN_BYTES || pattern->kind != LAM_OPERAND_TEXT)
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                    "LIKE on column \"%s\" needs strings and a pattern in single quotes",
                    field->path);
  LAM_TRY(LAM_NEW(work->arena, bound->pattern, pattern->size, work->error));
  for (int64_t i = 0; i < pattern->size; i++) {
    bool is_plain = filter->escape && pattern->text[i] == filter->escape;
    if (is_plain && ++i == pattern->size)
      return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                      "the pattern ends with its escape character");
    uint16_t step = (uint8_t)pattern->text[i];
    if (!is_plain && (step == '%' || step == '_'))
      step = step == '%' ? LAM_LIKE_ANY_RUN : LAM_LIKE_ANY_ONE;
    bound->pattern[bound->count++] = step;
  }
  return LAM_OK;
}

static lam_status bind_test(const binding *work, const lam_filter *filter, bool negates,
                            lam_bound_filter *bound) {
  lam_field field;
  bool compares = filter->kind == LAM_FILTER_COMPARE;
  if (compares && (filter->comparison < LAM_LESS || filter->comparison > LAM_GREATER_OR_EQUAL))
    return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "a comparison is out of range");
  LAM_TRY(find_subject(work, filter->operands, filter->kind != LAM_FILTER_IS_NULL, &bound->subject,
                       &field));
  bound->kind = filter->kind == LAM_FILTER_IN ? LAM_FILTER_COMPARE : filter->kind;
  bound->accepted =
      (uint8_t)((compares ? filter->comparison : LAM_EQUAL) ^ (negates ? ANY_OUTCOME : 0));
  if (filter->kind == LAM_FILTER_IS_NULL)
    return LAM_OK;
  if (filter->kind == LAM_FILTER_LIKE)
    return bind_pattern(work, filter, &field, bound);
  if (compares && lam_operand_is_column(&filter->operands[1]))
    return bind_other(work, &filter->operands[1], &field, bound);
  return bind_values(work, filter, &field, bound);
}

static lam_status bind(const binding *work, const lam_filter *filter, bool negates,
                       lam_bound_filter **bound) {
  LAM_TRY(LAM_NEW(work->arena, *bound, 1, work->error));
  negates ^= filter->is_negated;
  if (!filter->first_child)
    return bind_test(work, filter, negates, *bound);
  (*bound)->kind = (filter->kind == LAM_FILTER_AND) != negates ? LAM_FILTER_AND : LAM_FILTER_OR;
  lam_bound_filter **link = &(*bound)->first_child;
  for (const lam_filter *child = filter->first_child; child; child = child->next) {
    LAM_TRY(bind(work, child, negates, link));
    link = &(*link)->next;
  }
  return LAM_OK;
}

lam_status lam_filter_bind(const lam_filter *filter, const lam_schema *schema, lam_arena *arena,
                           lam_bound_filter **bound, lam_error *error) {
  return lam_error_at(error, bind(&(binding){schema, arena, error}, filter, false, bound),
                      "filter");
}
