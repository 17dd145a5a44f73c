/* A fuzz target: any text as a filter. Statistics, page indexes and Bloom filters rule out no row
 * that it accepts, and the kernels accept the same rows as the CPU. */
#include "rows.h"

#include <stdlib.h>

enum { ROWS = 64, GROUP_ROWS = 24, PAGE_ROWS = 4, GPU_SHARE = 16 };
const int damaged_copies = 60;

bool make_seed(int number, lam_output *seed) {
  static const char *const seeds[] = {
      "id < 10 OR id >= 60",
      "small BETWEEN -120 AND -100.5",
      "big > 9223372036854775807 AND NOT big = 18446744073709551615",
      "real > 1e1 OR real = 'NaN' OR real <= -0.0",
      "single IN (1.1, 2.1, NULL, 40.1)",
      "price NOT IN (-30, '1.31') AND wide < 5000000000000000000.50001",
      "NOT flag AND (flag = true OR flag IS NULL)",
      "name LIKE 'A%' OR name NOT LIKE '_o%' OR name LIKE '100!%' ESCAPE '!'",
      "\"name\" != 'it''s' AND length(name) >= 3 AND raw <> 'x'",
      "day >= '1970-01-31' AND clock < '12:00:00.25'",
      "moment NOT BETWEEN '1960-01-01' AND '1999-01-01T00:00:00.5001+01:00'",
      "id = small OR 5 > id OR real IS NOT NULL"};
  put_choice(seed, number);
  lam_put_text(seed, seeds[number % LAM_COUNT_OF(seeds)]);
  return number < 2 * LAM_COUNT_OF(seeds);
}

static lam_span typed_file(bool is_finely_cut) {
  static const char *const bloomed[] = {"id",   "small", "big", "real", "single", "price",
                                        "wide", "name",  "raw", "day",  "clock",  "moment"};
  static lam_output files[2];
  lam_writer_options options = {.compression = LAM_COMPRESSION_NONE};
  if (is_finely_cut) {
    options.row_group_rows = GROUP_ROWS;
    options.page_rows = PAGE_ROWS;
    options.bloom_columns = (lam_names){bloomed, LAM_COUNT_OF(bloomed)};
  }
  if (files[is_finely_cut].size == 0)
    put_typed_file(ROWS, &options, &files[is_finely_cut]);
  return lam_output_span(&files[is_finely_cut]);
}

static void check_filter(const lam_filter *filter, lam_context *context) {
  reading file = {cpu_context(), typed_file(false), LAM_FORMAT_PARQUET,
                  .options = {.columns = {(const char *[]){"id"}, 1}, .filter = filter}};
  lam_output expected = {0}, found = {0};
  if (print_rows(&file, &expected) == LAM_OK) {
    file.context = context;
    file.bytes = typed_file(true);
    DEMAND_OK(print_rows(&file, &found));
    demand_same_lines(&expected, &found, "the same rows pass");
  }
  lam_output_clear(&expected);
  lam_output_clear(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  choices input = {data, data + size};
  lam_context *context = choose(&input, GPU_SHARE) ? cpu_context() : gpu_context();
  char *text = strndup((const char *)input.next, (size_t)rest_of(&input).size);
  lam_filter *filter;
  if (lam_filter_parse(text, &filter, &last_error) == LAM_OK) {
    check_filter(filter, context);
    lam_filter_free(filter);
  }
  free(text);
  return 0;
}
