/* A fuzz target: any bytes as a footer, a page header or an index, against Thrift's c_glib; or as a
 * whole file, which is described, verified and written again. */
#include "core/context.h"
#include "mutate_file.h"
#include "rows.h"
#include "text/inspect.h"
#include "text/inspect/thrift_tree.h"

enum { SEEDS = 400, MOST_ROWS = 3000, TAIL_BYTES = 8 };
enum { FOOTER, PAGE_HEADER, COLUMN_INDEX, OFFSET_INDEX, COLUMN_CHUNK, WHOLE_FILE, KINDS };
const int damaged_copies = 20;

static const lam_thrift_struct *const types[] = {&lam_file_metadata_type, &lam_page_header_type,
                                                 &lam_column_index_type, &lam_offset_index_type,
                                                 &lam_column_chunk_type};

static lam_span part_of_file(lam_span file, int kind, lam_arena *arena) {
  int64_t size = lam_load32(file.data + file.size - TAIL_BYTES), used;
  lam_span footer = {file.data + file.size - TAIL_BYTES - size, size};
  lam_file_metadata metadata;
  lam_column_chunk chunk;
  DEMAND_OK(lam_thrift_read(types[FOOTER], footer, arena, &metadata, &used, &last_error));
  lam_span encoded = metadata.row_groups.items[0].columns.items[0];
  DEMAND_OK(lam_thrift_read(types[COLUMN_CHUNK], encoded, arena, &chunk, &used, &last_error));
  const lam_span parts[] = {footer,
                            {file.data + LAM_MAGIC_BYTES, chunk.meta_data.total_compressed_size},
                            {file.data + chunk.column_index_offset, chunk.column_index_length},
                            {file.data + chunk.offset_index_offset, chunk.offset_index_length},
                            encoded,
                            file};
  return parts[kind];
}

bool make_seed(int number, lam_output *seed) {
  int kind = lam_min(number % (2 * KINDS - 1), WHOLE_FILE);
  lam_output file = {0};
  lam_arena arena = {.pool = cpu_context()->host};
  put_drawn_file(number, &file);
  lam_span part = part_of_file(lam_output_span(&file), kind, &arena);
  put_choice(seed, kind);
  lam_put(seed, part.data, part.size);
  lam_arena_clear(&arena);
  lam_output_clear(&file);
  return number < SEEDS;
}

/* c_glib lacks UUIDs, and minds what type an empty list has. */
static void demand_agreement(const lam_thrift_struct *type, lam_span bytes) {
  demand(lam_thrift_readers_agree(type, bytes, cpu_context()->host, &last_error) == LAM_OK ||
             strstr(last_error.message, "unrecognized type"),
         "c_glib reads the same");
}

static void check_struct(const lam_thrift_struct *type, lam_span bytes) {
  lam_arena arena = {.pool = cpu_context()->host};
  lam_bytes written = {.pool = arena.pool};
  uint8_t *value;
  int64_t used;
  lam_node root;
  DEMAND_OK(LAM_NEW(&arena, value, type->size, &last_error));
  if (lam_thrift_read(type, bytes, &arena, value, &used, &last_error) == LAM_OK) {
    demand_agreement(type, bytes);
    DEMAND_OK(lam_thrift_write(type, value, &written, &last_error));
    demand_agreement(type, (lam_span){written.data, written.size});
  } else {
    lam_thrift_tree_read(bytes, &arena, &root, &last_error);
  }
  lam_bytes_clear(&written);
  lam_arena_clear(&arena);
}

/* What is read is written again with the same values, unless that is refused. */
static void check_conversion(lam_span bytes) {
  lam_row_range rows = {0, MOST_ROWS};
  reading file = {cpu_context(), bytes, LAM_FORMAT_PARQUET,
                  .options = {.row_ranges = &rows, .row_range_count = 1, .skip_checksums = true}};
  lam_output before = {0}, written = {0}, after = {0};
  if (print_rows(&file, &before) == LAM_OK &&
      convert_rows(&file, &(lam_target_options){0}, &written) == LAM_OK) {
    file.bytes = lam_output_span(&written);
    lam_status status = print_rows(&file, &after);
    demand(status == LAM_OK || status == LAM_ERROR_MEMORY, "a converted file can be read");
    if (status == LAM_OK)
      demand_same_lines(&before, &after, "converting keeps the values");
  }
  lam_output_clear(&before);
  lam_output_clear(&written);
  lam_output_clear(&after);
}

static bool has_few_rows(const lam_source *source) {
  lam_file *file;
  if (lam_file_open(cpu_context(), source, &file, &last_error) != LAM_OK)
    return true;
  bool is_small = lam_file_rows(file) <= MOST_ROWS;
  for (int64_t column = 0; column < lam_file_columns(file); column++)
    lam_file_describe_chunk(file, 0, column, &(lam_chunk_info){0}, &last_error);
  lam_file_release(file);
  return is_small;
}

static void check_file(lam_span bytes) {
  static const lam_inspect_options ways[] = {
      {.pages = true}, {.json = true, .pages = true}, {.raw = true, .pages = true}};
  lam_source source;
  lam_output printed = {0};
  lam_source_from_memory(bytes.data, bytes.size, &source);
  lam_inspect(cpu_context(), &source, ways[bytes.size % LAM_COUNT_OF(ways)], &printed, &last_error);
  demand(!memchr(lam_output_span(&printed).data, '\033', (size_t)printed.size),
         "no escape reaches the terminal");
  lam_output_clear(&printed);
  if (has_few_rows(&source))
    lam_verify(cpu_context(), &source, &(lam_reader_options){.skip_checksums = true},
               &(lam_verified){0}, &last_error);
  check_conversion(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  choices input = {data, data + size};
  int kind = choose(&input, KINDS);
  if (kind == WHOLE_FILE)
    check_file(rest_of(&input));
  else
    check_struct(types[kind], rest_of(&input));
  return 0;
}
