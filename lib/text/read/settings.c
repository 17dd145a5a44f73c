/* Parses the text options, and the list of types among them. */
#include "text/read/settings.h"
#include "text/options.h"
#include "text/read/fields.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define USAGE(error, ...) LAM_FAIL((error), LAM_ERROR_ARGUMENT, __VA_ARGS__)

/* A type's name, without spaces and in lower case, and its Arrow format. */
static const char *const type_names[][2] = {
    {"string", "u"},
    {"text", "u"},
    {"json", "u"},
    {"binary", "z"},
    {"bool", "b"},
    {"boolean", "b"},
    {"int8", "c"},
    {"int16", "s"},
    {"int32", "i"},
    {"int64", "l"},
    {"int", "l"},
    {"integer", "l"},
    {"uint8", "C"},
    {"uint16", "S"},
    {"uint32", "I"},
    {"uint64", "L"},
    {"float32", "f"},
    {"float64", "g"},
    {"float", "g"},
    {"double", "g"},
    {"date", "tdD"},
    {"date32", "tdD"},
    {"time", "ttu"},
    {"time[ms]", "ttm"},
    {"time[us]", "ttu"},
    {"time[ns]", "ttn"},
    {"timestamp", "tsu:"},
    {"timestamp[s]", "tss:"},
    {"timestamp[ms]", "tsm:"},
    {"timestamp[us]", "tsu:"},
    {"timestamp[ns]", "tsn:"},
    {"timestamp[s,utc]", "tss:UTC"},
    {"timestamp[ms,utc]", "tsm:UTC"},
    {"timestamp[us,utc]", "tsu:UTC"},
    {"timestamp[ns,utc]", "tsn:UTC"},
    {"duration", "tDu"},
    {"duration[s]", "tDs"},
    {"duration[ms]", "tDm"},
    {"duration[us]", "tDu"},
    {"duration[ns]", "tDn"},
};

static bool parse_decimal(const char *name, lam_arrow_type *type) {
  char format[LAM_FORMAT_BYTES];
  const char *numbers = strchr(name, '(');
  if (!numbers || !lam_span_starts_with(lam_span_of(name), "decimal") || !strchr(numbers, ')'))
    return false;
  snprintf(format, sizeof format, "d:%.*s", (int)strlen(numbers) - 2, numbers + 1);
  if (!lam_arrow_type_parse(format, type))
    return false;
  bool is_long = type->precision > lam_decimal_digits(LAM_DECIMAL128_BYTES);
  type->width = is_long ? LAM_DECIMAL256_BYTES : LAM_DECIMAL128_BYTES;
  return type->precision > 0 && type->precision <= lam_decimal_digits(type->width) &&
         type->scale >= 0 && type->scale <= type->precision;
}

static lam_status parse_type(lam_span text, lam_given_type *given, lam_error *error) {
  char name[LAM_FORMAT_BYTES] = "";
  for (size_t at = 0, size = 0; at < (size_t)text.size && size + 1 < sizeof name; at++)
    if (text.data[at] != ' ')
      name[size++] = (char)tolower(text.data[at]);
  given->is_json = strcmp(name, "json") == 0;
  for (int index = 0; index < LAM_COUNT_OF(type_names); index++)
    if (strcmp(name, type_names[index][0]) == 0 &&
        lam_arrow_type_parse(type_names[index][1], &given->type))
      return LAM_OK;
  if (parse_decimal(name, &given->type))
    return LAM_OK;
  return USAGE(error,
               "--types: there is no type \"%.*s\"; some are string, bool, int64, double, "
               "decimal(9,2), date, time, timestamp[ms] and timestamp[us,UTC]",
               (int)text.size, (const char *)text.data);
}

/* A name may hold commas and colons, and a type commas between brackets. */
static lam_status take_given_type(const char **list, lam_given_type *given, lam_error *error) {
  const char *at = *list, *colon = NULL;
  for (bool is_inside = false; *at && (*at != ',' || is_inside || !colon); at++) {
    colon = *at == ':' ? at : colon;
    is_inside = *at == '(' || *at == '[' || (is_inside && *at != ')' && *at != ']' && *at != ':');
  }
  if (!colon)
    return USAGE(error, "--types takes COL:TYPE, not \"%s\"", *list);
  given->name = lam_trim((lam_span){(const uint8_t *)*list, colon - *list});
  *list = at + (*at == ',');
  return parse_type((lam_span){(const uint8_t *)colon + 1, at - colon - 1}, given, error);
}

static int compare_names(lam_span a, lam_span b) {
  return a.size != b.size ? (a.size < b.size ? -1 : 1) : memcmp(a.data, b.data, (size_t)a.size);
}

/* The names point into one list, and of two that are equal the later one comes first. */
static int compare_given(const void *left, const void *right) {
  lam_span a = ((const lam_given_type *)left)->name, b = ((const lam_given_type *)right)->name;
  int order = compare_names(a, b);
  return order ? order : (a.data < b.data) - (a.data > b.data);
}

static lam_status parse_types(const char *list, lam_arena *arena, lam_settings *settings,
                              lam_error *error) {
  int64_t colons = 0;
  for (const char *at = list; *at; at++)
    colons += *at == ':';
  if (arena)
    LAM_TRY(LAM_NEW(arena, settings->types, colons, error));
  for (lam_given_type given; *list;) {
    LAM_TRY(take_given_type(&list, &given, error));
    if (arena)
      settings->types[settings->type_count++] = given;
  }
  if (arena)
    qsort(settings->types, (size_t)settings->type_count, sizeof *settings->types, compare_given);
  return LAM_OK;
}

static lam_status parse_delimiter(const char *text, uint8_t *delimiter, lam_error *error) {
  bool is_tab = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0;
  *delimiter = is_tab ? '\t' : (uint8_t)text[0];
  if (is_tab || (strlen(text) == 1 && isascii(text[0]) && !strchr("\"\r\n", text[0])))
    return LAM_OK;
  return USAGE(error, "--delimiter takes one ASCII character or tab, not \"%s\"", text);
}

/* The first name chooses the reading `first`, and the second the one after it. */
static lam_status choose_reading(const char *option, const char *text, const char *const *names,
                                 unsigned first, unsigned *readings, lam_error *error) {
  int choice;
  if (!text)
    return LAM_OK;
  LAM_TRY(lam_parse_choice(option, text, names, &choice, error));
  *readings &= ~(first << !choice);
  return LAM_OK;
}

lam_status lam_settings_parse(const lam_text_options *options, lam_arena *arena,
                              lam_settings *settings, lam_error *error) {
  static const char *const marks[] = {"point", "comma", NULL}, *const orders[] = {"dmy", "mdy",
                                                                                  NULL};
  *settings = (lam_settings){.options = options, .readings = LAM_AS_ANYTHING};
  unsigned *readings = &settings->readings;
  LAM_TRY(choose_reading("--decimal", options->decimal, marks, LAM_AS_POINT, readings, error));
  LAM_TRY(choose_reading("--date-order", options->date_order, orders, LAM_AS_DAY_FIRST, readings,
                         error));
  if (options->delimiter)
    LAM_TRY(parse_delimiter(options->delimiter, &settings->delimiter, error));
  return options->types ? parse_types(options->types, arena, settings, error) : LAM_OK;
}

lam_status lam_text_options_check(const lam_text_options *options, lam_error *error) {
  lam_settings settings;
  return lam_settings_parse(options, NULL, &settings, error);
}

const lam_given_type *lam_given_type_of(const lam_settings *settings, lam_span name) {
  int64_t low = 0;
  for (int64_t high = settings->type_count; low < high;) {
    int64_t middle = low + (high - low) / 2;
    if (compare_names(settings->types[middle].name, name) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  bool is_given = low < settings->type_count && lam_spans_equal(settings->types[low].name, name);
  return is_given ? &settings->types[low] : NULL;
}
