/* Parsing a SQL condition into a filter. */
#include "filter/tree.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct parser {
  const char *next;
  char *room; /* for the operands' texts, which are never longer than the input */
  int depth;
  const char *expected; /* set by the first failure */
  const char *failed_at;
} parser;

static bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

static bool is_word_character(char character) {
  int lower = character | ('a' - 'A');
  return (lower >= 'a' && lower <= 'z') || is_digit(character) || character == '_' ||
         (unsigned char)character > INT8_MAX;
}

static char peek(parser *input) {
  input->next += strspn(input->next, " \t\r\n");
  return *input->next;
}

static void *fail(parser *input, const char *expected) {
  if (!input->expected) {
    peek(input);
    input->expected = expected;
    input->failed_at = input->next;
  }
  return NULL;
}

/* Takes a keyword, in any case, or a symbol. */
static bool accept(parser *input, const char *token) {
  size_t size = strlen(token);
  peek(input);
  if (strncasecmp(input->next, token, size) != 0 ||
      (is_word_character(token[0]) && is_word_character(input->next[size])))
    return false;
  input->next += size;
  return true;
}

static bool expect(parser *input, const char *token) {
  return accept(input, token) || fail(input, token);
}

/* A doubled quote stands for one. */
static bool copy_quoted(parser *input) {
  char quote = *input->next;
  for (const char *at = input->next + 1; *at; *input->room++ = *at++) {
    if (*at == quote && *++at != quote) {
      input->next = at;
      return true;
    }
  }
  return fail(input, "a closing quote for the text");
}

static bool copy_name(parser *input) {
  do {
    char first = peek(input);
    if (first == '"' || first == '`') {
      if (!copy_quoted(input))
        return false;
    } else if (!is_word_character(first)) {
      return fail(input, "a column or a value");
    }
    while (is_word_character(first) && is_word_character(*input->next))
      *input->room++ = *input->next++;
  } while (*input->next == '.' && (*input->room++ = *input->next++));
  return true;
}

/* The digits are checked when the number meets its column. */
static void copy_number(parser *input) {
  do
    *input->room++ = *input->next++;
  while (is_word_character(*input->next) || *input->next == '.' ||
         ((*input->next == '-' || *input->next == '+') && strchr("eE", input->next[-1])));
}

/* Takes `word` only if the character `follows` comes after it, so that it can name a column too. */
static bool accept_before(parser *input, const char *word, char follows) {
  const char *start = input->next;
  if (accept(input, word) && peek(input) == follows)
    return true;
  input->next = start;
  return false;
}

static bool parse_operand(parser *input, lam_operand *operand) {
  *operand = (lam_operand){.kind = LAM_OPERAND_COLUMN, .text = input->room};
  bool parsed = true;
  char first = peek(input);
  if (first == '\'' || accept_before(input, "DATE", '\'') || accept_before(input, "TIME", '\'') ||
      accept_before(input, "TIMESTAMP", '\'') || accept_before(input, "TIMESTAMPTZ", '\'')) {
    operand->kind = LAM_OPERAND_TEXT;
    parsed = copy_quoted(input);
  } else if (is_digit(first) || first == '-' || first == '+' || first == '.') {
    operand->kind = LAM_OPERAND_NUMBER;
    copy_number(input);
  } else if (accept(input, "NULL")) {
    operand->kind = LAM_OPERAND_NULL;
  } else if ((operand->integer = accept(input, "TRUE")) || accept(input, "FALSE")) {
    operand->kind = LAM_OPERAND_BOOLEAN;
  } else if (accept_before(input, "LENGTH", '(')) {
    operand->kind = LAM_OPERAND_LENGTH;
    parsed = accept(input, "(") && copy_name(input) && expect(input, ")");
  } else {
    parsed = copy_name(input);
  }
  *input->room++ = '\0';
  return parsed;
}

static lam_filter *parse_in(parser *input, lam_operand column) {
  lam_operand *values = NULL;
  size_t count = 0, capacity = 0;
  bool parsed = expect(input, "(");
  while (parsed && (count == 0 || accept(input, ","))) {
    lam_operand *more =
        count < capacity ? values : realloc(values, (capacity = 2 * count + 1) * sizeof *values);
    values = more ? more : values;
    parsed = more && parse_operand(input, &values[count++]);
  }
  lam_filter *filter =
      parsed && expect(input, ")") ? lam_filter_in(column, values, (int64_t)count) : NULL;
  free(values);
  return filter;
}

static lam_filter *parse_between(parser *input, lam_operand column) {
  lam_operand low, high;
  if (!parse_operand(input, &low) || !expect(input, "AND") || !parse_operand(input, &high))
    return NULL;
  return lam_filter_and(lam_filter_compare(column, LAM_GREATER_OR_EQUAL, low),
                        lam_filter_compare(column, LAM_LESS_OR_EQUAL, high));
}

static lam_filter *parse_like(parser *input, lam_operand column) {
  lam_operand pattern, escape = {.text = ""};
  if (!parse_operand(input, &pattern))
    return NULL;
  if (accept(input, "ESCAPE") && (!parse_operand(input, &escape) ||
                                  escape.kind != LAM_OPERAND_TEXT || strlen(escape.text) != 1))
    return fail(input, "one quoted character after ESCAPE");
  return lam_filter_like(column, pattern, escape.text[0]);
}

static lam_filter *negate_if(bool negates, lam_filter *filter) {
  return negates ? lam_filter_not(filter) : filter;
}

static lam_filter *parse_test(parser *input) {
  static const struct {
    const char *symbol;
    lam_comparison comparison;
  } symbols[] = {{"<=", LAM_LESS_OR_EQUAL}, {">=", LAM_GREATER_OR_EQUAL},
                 {"<>", LAM_NOT_EQUAL},     {"!=", LAM_NOT_EQUAL},
                 {"==", LAM_EQUAL},         {"=", LAM_EQUAL},
                 {"<", LAM_LESS},           {">", LAM_GREATER}};
  lam_operand left, right = {.kind = LAM_OPERAND_BOOLEAN, .integer = 1};
  if (!parse_operand(input, &left))
    return NULL;
  for (int64_t i = 0; i < LAM_COUNT_OF(symbols); i++) {
    if (accept(input, symbols[i].symbol))
      return parse_operand(input, &right) ? lam_filter_compare(left, symbols[i].comparison, right)
                                          : NULL;
  }
  bool is = accept(input, "IS");
  bool negates = accept(input, "NOT");
  if (is)
    return expect(input, "NULL") ? negate_if(negates, lam_filter_is_null(left)) : NULL;
  if (accept(input, "IN"))
    return negate_if(negates, parse_in(input, left));
  if (accept(input, "BETWEEN"))
    return negate_if(negates, parse_between(input, left));
  if (accept(input, "LIKE"))
    return negate_if(negates, parse_like(input, left));
  return negates ? fail(input, "IN, BETWEEN or LIKE") : lam_filter_compare(left, LAM_EQUAL, right);
}

static lam_filter *parse_or(parser *input);

static lam_filter *parse_not(parser *input) {
  bool negates = false;
  while (accept(input, "NOT"))
    negates = !negates;
  if (!accept(input, "("))
    return negate_if(negates, parse_test(input));
  if (++input->depth > LAM_MAX_FILTER_DEPTH)
    return fail(input, "fewer than 200 nested parentheses");
  lam_filter *filter = parse_or(input);
  input->depth--;
  if (filter && expect(input, ")"))
    return negate_if(negates, filter);
  lam_filter_free(filter);
  return NULL;
}

static lam_filter *parse_and(parser *input) {
  lam_filter *filter = parse_not(input);
  while (filter && accept(input, "AND"))
    filter = lam_filter_and(filter, parse_not(input));
  return filter;
}

static lam_filter *parse_or(parser *input) {
  lam_filter *filter = parse_and(input);
  while (filter && accept(input, "OR"))
    filter = lam_filter_or(filter, parse_and(input));
  return filter;
}

lam_status lam_filter_parse(const char *text, lam_filter **filter, lam_error *error) {
  char *room = malloc(2 * strlen(text) + 2);
  parser input = {.next = text, .room = room};
  *filter = room ? parse_or(&input) : NULL;
  free(room);
  if (*filter && peek(&input)) {
    lam_filter_free(*filter);
    *filter = fail(&input, "a comparison, AND, OR or the end");
  }
  if (*filter)
    return LAM_OK;
  if (!input.expected)
    return LAM_FAIL_MEMORY(error);
  if (!*input.failed_at)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "filter: expected %s at its end", input.expected);
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "filter: expected %s at \"%.40s\"", input.expected,
                  input.failed_at);
}
