/* A fuzz target: any bytes as CSV or JSON. What is read survives Parquet, and being printed and
 * read again. */
#include "format/key_values.h"
#include "rows.h"

enum { SEEDS = 120, FORMATS = LAM_FORMAT_JSON, TYPED_ROWS = 12 };
const int damaged_copies = 30;

static lam_text_options draw_options(choices *input) {
  static const char *const types[] = {NULL, NULL, NULL, TYPED_COLUMNS, "f1:json", "f1:int8"};
  static const char *const marks[] = {NULL, NULL, "point", "comma"};
  static const char *const orders[] = {NULL, NULL, "dmy", "mdy"};
  static const char *const charsets[] = {NULL, NULL, NULL, "latin1", "UTF-16LE"};
  static const char *const nulls[] = {"NA"};
  lam_text_options options = {.types = CHOOSE_FROM(input, types)};
  options.decimal = CHOOSE_FROM(input, marks);
  options.date_order = CHOOSE_FROM(input, orders);
  options.charset = CHOOSE_FROM(input, charsets);
  int wishes = choose(input, UINT8_MAX + 1);
  options.nulls = (lam_names){nulls, wishes & 1};
  options.has_no_header = wishes & 2;
  options.skipped_lines = options.skips_lines = wishes & 4;
  options.keeps_formulas = wishes & 8;
  return options;
}

bool make_seed(int number, lam_output *seed) {
  enum { OPTION_CHOICES = 5, TYPED = 3 };
  lam_output file = {0};
  bool is_typed = number / FORMATS % 3 == 0;
  if (is_typed)
    put_typed_file(1 + number / FORMATS % TYPED_ROWS, &(lam_writer_options){0}, &file);
  else
    put_drawn_file(number, &file);
  put_choice(seed, number % FORMATS);
  put_choice(seed, is_typed && number / FORMATS % 2 ? TYPED : 0);
  lam_put_repeated(seed, 0, OPTION_CHOICES - 1);
  reading rows = {cpu_context(), lam_output_span(&file), LAM_FORMAT_PARQUET,
                  .options = {.row_ranges = &(lam_row_range){0, TYPED_ROWS}, .row_range_count = 1}};
  DEMAND_OK(convert_rows(&rows, &(lam_target_options){.format = 1 + number % FORMATS}, seed));
  lam_output_clear(&file);
  return number < SEEDS;
}

static void check_return(const reading *text, lam_file_format format, const lam_output *expected) {
  lam_output written = {0}, found = {0};
  lam_status status = convert_rows(text, &(lam_target_options){.format = (int)format}, &written);
  if (status == LAM_OK)
    status =
        print_rows(&(reading){text->context, lam_output_span(&written), .format = format}, &found);
  if (status != LAM_ERROR_MEMORY) {
    demand(status == LAM_OK, lam_file_format_names[format]);
    demand_same_lines(expected, &found, lam_file_format_names[format]);
  }
  lam_output_clear(&written);
  lam_output_clear(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  choices input = {data, data + size};
  reading text = {cpu_context(), .format = (lam_file_format)(1 + choose(&input, FORMATS))};
  text.text = draw_options(&input);
  text.bytes = rest_of(&input);
  lam_output rows = {0};
  lam_status status = print_rows(&text, &rows);
  demand(status != LAM_ERROR_IO, "the second pass finds what the first did");
  if (status == LAM_OK && rows.size > 0 && !lam_span_starts_with(lam_output_span(&rows), "{}")) {
    check_return(&text, LAM_FORMAT_PARQUET, &rows);
    if (!text.text.types)
      check_return(&text, text.format, &rows);
  }
  lam_output_clear(&rows);
  return 0;
}
