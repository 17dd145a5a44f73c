/* A fuzz target: any bytes as a Parquet file, with checksums off so that damage reaches the
 * decoders. The CPU and the kernels give the same values, or both refuse. */
#include "mutate_file.h"
#include "rows.h"

enum { SEEDS = 320, MOST_ROWS = 3000 };
enum { READS_DICTIONARY = 1, SKIPS_ROWS = 2, NUMBERS_ROWS = 4, SHIFT_OF_UNIT = 3 };
const int damaged_copies = 6;

bool make_seed(int number, lam_output *seed) {
  put_choice(seed, number % 4 ? 0 : number / 4 % UINT8_MAX);
  put_drawn_file(number, seed);
  return number < SEEDS;
}

/* The two need different amounts of memory, and codec.c says how their codecs differ. */
static bool is_binding(lam_status status) {
  return status == LAM_OK ||
         (status != LAM_ERROR_MEMORY && !strstr(last_error.message, "compress"));
}

/* The kernels also check levels and values that share a page with the wanted rows. */
static bool reads_all(const reading *input) {
  lam_source source;
  lam_file *file;
  lam_source_from_memory(input->bytes.data, input->bytes.size, &source);
  if (lam_file_open(cpu_context(), &source, &file, &last_error) != LAM_OK)
    return true;
  lam_row_range rows = *input->options.row_ranges;
  bool is_all = rows.first == 0 && rows.count >= lam_file_rows(file);
  lam_file_release(file);
  return is_all;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  choices input = {data, data + size};
  int wishes = choose(&input, UINT8_MAX + 1);
  lam_row_range rows = {wishes & SKIPS_ROWS ? 7 : 0, wishes & SKIPS_ROWS ? 20 : MOST_ROWS};
  reading file = {cpu_context(), rest_of(&input), LAM_FORMAT_PARQUET,
                  .options = {.row_ranges = &rows, .row_range_count = 1, .skip_checksums = true}};
  file.options.dictionary_columns = (lam_names){(const char *[]){"f1"}, wishes & READS_DICTIONARY};
  file.options.row_number_column = wishes & NUMBERS_ROWS ? "row" : NULL;
  file.options.int96_unit = (lam_int96_unit)((wishes >> SHIFT_OF_UNIT) % (LAM_INT96_MILLIS + 1));

  lam_output on_cpu = {0}, on_gpu = {0};
  bool must_agree = reads_all(&file);
  lam_status cpu = print_rows(&file, &on_cpu);
  must_agree &= is_binding(cpu);
  file.context = gpu_context();
  lam_status gpu = print_rows(&file, &on_gpu);
  demand(gpu != LAM_ERROR_DEVICE, "the GPU still works");
  if (must_agree && is_binding(gpu))
    demand((cpu == LAM_OK) == (gpu == LAM_OK),
           cpu ? "only the CPU refuses" : "only the GPU refuses");
  if (cpu == LAM_OK && gpu == LAM_OK)
    demand_same_lines(&on_cpu, &on_gpu, "the CPU and the GPU read the same values");
  lam_output_clear(&on_cpu);
  lam_output_clear(&on_gpu);
  return 0;
}
