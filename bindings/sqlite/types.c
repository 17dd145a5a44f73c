/* Arrow's format strings, and the types that SQLite is told. */
#include "extension.h"

#include <stdlib.h>

enum { DECIMAL = 10, DIGITS_PER_UNIT = 3, SECONDS_PER_DAY = 86400, DEFAULT_DECIMAL_BYTES = 16 };

static const struct {
  const char *start;
  value_kind kind;
  value_layout layout;
  int width;
} formats[] = {{"n", KIND_NULL, LAYOUT_FIXED, 0},    {"b", KIND_BOOLEAN, LAYOUT_FIXED, 0},
               {"c", KIND_SIGNED, LAYOUT_FIXED, 1},  {"C", KIND_UNSIGNED, LAYOUT_FIXED, 1},
               {"s", KIND_SIGNED, LAYOUT_FIXED, 2},  {"S", KIND_UNSIGNED, LAYOUT_FIXED, 2},
               {"i", KIND_SIGNED, LAYOUT_FIXED, 4},  {"I", KIND_UNSIGNED, LAYOUT_FIXED, 4},
               {"l", KIND_SIGNED, LAYOUT_FIXED, 8},  {"L", KIND_UNSIGNED, LAYOUT_FIXED, 8},
               {"e", KIND_FLOAT, LAYOUT_FIXED, 2},   {"f", KIND_FLOAT, LAYOUT_FIXED, 4},
               {"g", KIND_FLOAT, LAYOUT_FIXED, 8},   {"d:", KIND_DECIMAL, LAYOUT_FIXED, 0},
               {"tdD", KIND_DATE, LAYOUT_FIXED, 4},  {"tdm", KIND_DATE, LAYOUT_FIXED, 8},
               {"tts", KIND_TIME, LAYOUT_FIXED, 4},  {"ttm", KIND_TIME, LAYOUT_FIXED, 4},
               {"tt", KIND_TIME, LAYOUT_FIXED, 8},   {"ts", KIND_TIMESTAMP, LAYOUT_FIXED, 8},
               {"tD", KIND_SIGNED, LAYOUT_FIXED, 8}, {"w:", KIND_BLOB, LAYOUT_FIXED, 0},
               {"u", KIND_TEXT, LAYOUT_OFFSETS, 4},  {"z", KIND_BLOB, LAYOUT_OFFSETS, 4},
               {"U", KIND_TEXT, LAYOUT_OFFSETS, 8},  {"Z", KIND_BLOB, LAYOUT_OFFSETS, 8},
               {"vu", KIND_TEXT, LAYOUT_VIEWS, 4},   {"vz", KIND_BLOB, LAYOUT_VIEWS, 4},
               {"+s", KIND_STRUCT, LAYOUT_FIXED, 0}, {"+w:", KIND_LIST, LAYOUT_FIXED, 0},
               {"+l", KIND_LIST, LAYOUT_OFFSETS, 4}, {"+L", KIND_LIST, LAYOUT_OFFSETS, 8},
               {"+vl", KIND_LIST, LAYOUT_VIEWS, 4},  {"+vL", KIND_LIST, LAYOUT_VIEWS, 8},
               {"+m", KIND_LIST, LAYOUT_OFFSETS, 4}};

static void parse_parameters(const char *format, value_type *type) {
  static const char units[] = "smun";
  char *rest = strchr(format, ':');
  if (type->kind == KIND_DECIMAL) {
    type->scale = (int)strtol(strchr(format, ',') + 1, &rest, DECIMAL);
    type->width = *rest ? (int)strtol(rest + 1, NULL, DECIMAL) / 8 : DEFAULT_DECIMAL_BYTES;
  } else if (type->kind == KIND_DATE || type->kind == KIND_TIME || type->kind == KIND_TIMESTAMP) {
    const char *unit = strchr(units, format[2]);
    type->scale = unit ? (int)(unit - units) * DIGITS_PER_UNIT : 0;
    type->per_day = unit ? SECONDS_PER_DAY : 1;
    for (int digit = 0; digit < type->scale; digit++)
      type->per_day *= DECIMAL;
  } else if (rest) {
    type->width = (int)strtol(rest + 1, NULL, DECIMAL);
  }
}

static int parse_format(const char *format, value_type *type) {
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    if (strncmp(format, formats[i].start, strlen(formats[i].start)) != 0)
      continue;
    type->kind = formats[i].kind;
    type->layout = formats[i].layout;
    type->width = formats[i].width;
    parse_parameters(format, type);
    return SQLITE_OK;
  }
  return SQLITE_MISMATCH;
}

int parse_type(const struct ArrowSchema *schema, value_type *type) {
  *type = (value_type){.name = schema->name};
  int code = parse_format(schema->format, type);
  if (code == SQLITE_OK && schema->dictionary) {
    type->index_width = type->width;
    return parse_format(schema->dictionary->format, type);
  }
  if (code != SQLITE_OK || schema->n_children == 0)
    return code;
  type->children = calloc((size_t)schema->n_children, sizeof *type->children);
  if (!type->children)
    return SQLITE_NOMEM;
  for (; type->child_count < schema->n_children && code == SQLITE_OK; type->child_count++)
    code = parse_type(schema->children[type->child_count], &type->children[type->child_count]);
  return code;
}

void clear_type(value_type *type) {
  for (int64_t i = 0; i < type->child_count; i++)
    clear_type(&type->children[i]);
  free(type->children);
  *type = (value_type){0};
}

const char *declared_type(const value_type *type) {
  switch (type->kind) {
  case KIND_NULL:
    return "";
  case KIND_BOOLEAN:
  case KIND_SIGNED:
  case KIND_UNSIGNED:
    return "INTEGER";
  case KIND_DECIMAL:
    return type->scale ? "REAL" : "INTEGER";
  case KIND_FLOAT:
    return "REAL";
  case KIND_BLOB:
    return "BLOB";
  default:
    return "TEXT";
  }
}

bool have_same_values(const value_type *one, const value_type *other) {
  return one->kind == other->kind && one->scale == other->scale && one->per_day == other->per_day &&
         (one->width == other->width || one->kind >= KIND_TEXT || one->kind == KIND_DECIMAL);
}
