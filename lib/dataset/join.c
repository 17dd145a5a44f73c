/* Joins types, so that no value of either is lost. */
#include "dataset/join.h"
#include "text/read/survey.h"

int64_t lam_find_child(const struct ArrowSchema *schema, const char *name, int64_t hint) {
  for (int64_t step = 0; step < schema->n_children; step++) {
    int64_t index = (hint + step) % schema->n_children;
    if (strcmp(schema->children[index]->name, name) == 0)
      return index;
  }
  return -1;
}

bool lam_same_type(const struct ArrowSchema *a, const struct ArrowSchema *b) {
  bool is_same = strcmp(a->format, b->format) == 0 && a->n_children == b->n_children &&
                 (a->dictionary && b->dictionary ? lam_same_type(a->dictionary, b->dictionary)
                                                 : a->dictionary == b->dictionary);
  for (int64_t index = 0; is_same && index < a->n_children; index++)
    is_same = (strcmp(a->format, "+s") != 0 ||
               strcmp(a->children[index]->name, b->children[index]->name) == 0) &&
              a->children[index]->flags == b->children[index]->flags &&
              lam_same_type(a->children[index], b->children[index]);
  return is_same;
}

static lam_arrow_type plain_of(const struct ArrowSchema *schema) {
  lam_arrow_type type = {0};
  lam_arrow_type_parse(schema->dictionary ? schema->dictionary->format : schema->format, &type);
  type.kind = type.kind == LAM_ARROW_STRING_VIEW       ? LAM_ARROW_STRING
              : type.kind == LAM_ARROW_BINARY_VIEW     ? LAM_ARROW_BINARY
              : type.kind == LAM_ARROW_LIST_VIEW       ? LAM_ARROW_LIST
              : type.kind == LAM_ARROW_LARGE_LIST_VIEW ? LAM_ARROW_LARGE_LIST
                                                       : type.kind;
  return type;
}

lam_status lam_plain_type(const struct ArrowSchema *from, lam_arena *arena, struct ArrowSchema *to,
                          lam_error *error) {
  lam_arrow_type type = plain_of(from);
  LAM_TRY(lam_schema_node(lam_span_of(from->name ? from->name : ""), &type, from->n_children, arena,
                          to, error));
  to->flags = from->flags & ARROW_FLAG_NULLABLE;
  to->metadata = from->dictionary ? NULL : from->metadata;
  for (int64_t index = 0; index < from->n_children; index++)
    LAM_TRY(lam_plain_type(from->children[index], arena, to->children[index], error));
  return LAM_OK;
}

static int32_t whole_digits(const lam_arrow_type *type) {
  if (type->kind == LAM_ARROW_DECIMAL)
    return type->precision - type->scale;
  return lam_decimal_digits(type->width) + 1 +
         (type->is_unsigned && type->width == sizeof(int64_t));
}

static bool join_as_decimal(lam_arrow_type *a, const lam_arrow_type *b) {
  int32_t scale = (int32_t)lam_max(a->scale, b->scale);
  int32_t precision = (int32_t)lam_max(whole_digits(a), whole_digits(b)) + scale;
  bool is_long = precision > lam_decimal_digits(LAM_DECIMAL128_BYTES) ||
                 lam_max(a->width, b->width) > LAM_DECIMAL128_BYTES;
  *a = (lam_arrow_type){LAM_ARROW_DECIMAL, .precision = precision, .scale = scale,
                        .width = is_long ? LAM_DECIMAL256_BYTES : LAM_DECIMAL128_BYTES};
  return precision <= lam_decimal_digits(a->width);
}

static bool join_integers(lam_arrow_type *a, const lam_arrow_type *b) {
  bool are_alike = a->is_unsigned == b->is_unsigned;
  int64_t width = lam_max(a->width << (a->is_unsigned && !are_alike),
                          b->width << (b->is_unsigned && !are_alike));
  if (width > (int64_t)sizeof(int64_t))
    return join_as_decimal(a, b);
  a->width = (int32_t)width;
  a->is_unsigned &= are_alike;
  return true;
}

static bool are_among(const lam_arrow_type *a, const lam_arrow_type *b, uint8_t one,
                      uint8_t other) {
  return (a->kind == one || a->kind == other) && (b->kind == one || b->kind == other);
}

static bool join_own_types(lam_arrow_type *a, const lam_arrow_type *b) {
  static const uint8_t narrow_and_wide[][2] = {{LAM_ARROW_STRING, LAM_ARROW_LARGE_STRING},
                                               {LAM_ARROW_BINARY, LAM_ARROW_LARGE_BINARY},
                                               {LAM_ARROW_LIST, LAM_ARROW_LARGE_LIST},
                                               {LAM_ARROW_FIXED_LIST, LAM_ARROW_LIST}};
  if (lam_arrow_type_equals(a, b))
    return true;
  if (a->kind == LAM_ARROW_INTEGER && b->kind == LAM_ARROW_INTEGER)
    return join_integers(a, b);
  if (are_among(a, b, LAM_ARROW_INTEGER, LAM_ARROW_DECIMAL))
    return join_as_decimal(a, b);
  if (are_among(a, b, LAM_ARROW_INTEGER, LAM_ARROW_FLOAT)) {
    *a = (lam_arrow_type){LAM_ARROW_FLOAT, .width = sizeof(double)};
    return true;
  }
  for (int index = 0; index < LAM_COUNT_OF(narrow_and_wide); index++) {
    if (are_among(a, b, narrow_and_wide[index][0], narrow_and_wide[index][1])) {
      *a = (lam_arrow_type){.kind = narrow_and_wide[index][1]};
      return true;
    }
  }
  bool has_unit =
      a->kind == LAM_ARROW_TIMESTAMP || a->kind == LAM_ARROW_TIME || a->kind == LAM_ARROW_DURATION;
  if (!has_unit || a->kind != b->kind || !a->zone.size != !b->zone.size)
    return false;
  a->zone = lam_spans_equal(a->zone, b->zone) ? a->zone : lam_span_of("UTC");
  a->unit = (uint8_t)lam_max(a->unit, b->unit);
  a->width = (int32_t)lam_max(a->width, b->width);
  return true;
}

static lam_status join_members(struct ArrowSchema *all, const struct ArrowSchema *more,
                               lam_arena *arena, lam_error *error) {
  int64_t before = all->n_children;
  for (int64_t index = 0; index < before; index++)
    if (lam_find_child(more, all->children[index]->name, index) < 0)
      all->children[index]->flags |= ARROW_FLAG_NULLABLE;
  for (int64_t index = 0; index < more->n_children; index++) {
    const struct ArrowSchema *member = more->children[index];
    int64_t position = lam_find_child(all, member->name, index);
    if (position >= 0) {
      LAM_TRY(lam_join_type(all->children[position], member, arena, error));
      continue;
    }
    if (all->n_children == before) {
      struct ArrowSchema **old = all->children;
      LAM_TRY(lam_arena_take_zeroed(arena, before + more->n_children, sizeof(void *),
                                    &all->children, error));
      for (int64_t kept = 0; kept < before; kept++)
        all->children[kept] = old[kept];
    }
    struct ArrowSchema **added = &all->children[all->n_children++];
    LAM_TRY(LAM_NEW(arena, *added, 1, error));
    LAM_TRY(lam_plain_type(member, arena, *added, error));
    (*added)->flags |= ARROW_FLAG_NULLABLE;
  }
  return LAM_OK;
}

lam_status lam_join_type(struct ArrowSchema *all, const struct ArrowSchema *more, lam_arena *arena,
                         lam_error *error) {
  lam_arrow_type before = plain_of(all), type = before, other = plain_of(more);
  int64_t flags = (all->flags | more->flags) & ARROW_FLAG_NULLABLE;
  if (type.kind == LAM_ARROW_NULL)
    LAM_TRY(lam_plain_type(more, arena, all, error));
  all->flags = flags;
  if (type.kind == LAM_ARROW_NULL || other.kind == LAM_ARROW_NULL)
    return LAM_OK;
  if (!join_own_types(&type, &other)) {
    char here[LAM_FORMAT_BYTES], earlier[LAM_FORMAT_BYTES];
    lam_arrow_type_describe(&other, here, sizeof here);
    lam_arrow_type_describe(&before, earlier, sizeof earlier);
    return LAM_FAIL(error, LAM_ERROR_INVALID,
                    "column \"%s\" is %s, which cannot be joined with the %s of earlier inputs "
                    "(--columns leaves it out)",
                    all->name, here, earlier);
  }
  if (!lam_arrow_type_equals(&type, &before)) {
    struct ArrowSchema wider;
    LAM_TRY(lam_schema_node(lam_span_of(""), &type, 0, arena, &wider, error));
    all->format = wider.format;
    all->metadata = NULL;
  }
  if (all->n_children == 0 && type.kind != LAM_ARROW_STRUCT)
    return LAM_OK;
  lam_status status = type.kind == LAM_ARROW_STRUCT
                          ? join_members(all, more, arena, error)
                          : lam_join_type(all->children[0], more->children[0], arena, error);
  return all->name[0] ? lam_error_at(error, status, "in \"%s\"", all->name) : status;
}
