/* Cutting the wanted rows into batches that fit the budget and keep the back end busy.
 *
 * The footer only gives estimates. A batch that turns out too large lowers `row_cap`, and is
 * planned again. */
#include "core/search.h"
#include "read/reader.h"

#include <inttypes.h>
#include <string.h>

enum {
  BUDGET_SHARE = 8,        /* a batch is planned to take this part of the budget at most */
  GUESSED_WORD_BYTES = 16, /* of a dictionary's strings, where the footer does not say */
  RENUMBERING_COST = 8,    /* times its dictionary, for a column that is read as one */
  GPU_WINDOW = 10,
  GPU_LEAST_BATCHES = 10,
  MOST_PIECES = 1 << 18,
  OLD_WRITER_SLACK = 100
};
#define CPU_JOIN_BYTES (16 * LAM_MIB)
#define CPU_SPLIT_BYTES (384 * LAM_MIB)
#define CPU_LEAST_TASK_BYTES (4 * LAM_MIB)
#define CPU_LAST_SHARE 0.0625 /* the last batches are this much of the first */
#define GPU_LEAST_JOIN_BYTES (64 * LAM_MIB)
#define GPU_JOIN_BYTES (768 * LAM_MIB)
#define GPU_LEAST_SPLIT_BYTES (384 * LAM_MIB)
#define GPU_LEAST_CHUNK_PART (96 * LAM_MIB)
#define GPU_SPLIT_BYTES (4 * LAM_GIB)
#define LARGEST_ESTIMATE (LAM_GIB * LAM_KIB * LAM_KIB)

static int64_t clamp(double value, int64_t least, int64_t most) {
  return value >= (double)most ? most : lam_max((int64_t)value, least);
}

static int64_t estimate_bytes(const lam_reader *reader, const lam_field *leaf,
                              const lam_column_metadata *meta) {
  double values = (double)meta->num_values, encoded = (double)meta->total_uncompressed_size;
  double bytes = (double)meta->total_compressed_size + values * (leaf->type.arrow_width + 0.25);
  if (leaf->type.physical == LAM_BYTE_ARRAY) {
    double text = (double)meta->size_statistics.unencoded_byte_array_data_bytes;
    double guess = values * GUESSED_WORD_BYTES > encoded ? values * GUESSED_WORD_BYTES : encoded;
    bytes += values * sizeof(int32_t) + (text > 0 ? text : guess);
  }
  if (reader->context->backend->on_device)
    bytes += encoded;
  return clamp(bytes, 1, LARGEST_ESTIMATE);
}

/* Before version 1.2.9, parquet-mr left the dictionary page's header out of a chunk's size. */
static bool understates_sizes(lam_span writer) {
  return (writer.size == (int64_t)strlen("parquet-mr") &&
          lam_span_starts_with(writer, "parquet-mr")) ||
         lam_span_starts_with(writer, "parquet-mr version 1.0.") ||
         lam_span_starts_with(writer, "parquet-mr version 1.1.") ||
         lam_span_starts_with(writer, "parquet-mr version 1.2.");
}

static lam_status load_chunk(lam_reader *reader, const lam_field *leaf, lam_chunk_plan *plan,
                             lam_error *error) {
  lam_group_plan *group = &reader->group;
  const lam_file *file = group->input->file;
  const lam_column_metadata *meta = &plan->chunk.meta_data;
  if (group->input->first_chunks)
    plan->chunk = group->input->first_chunks[plan - group->chunks];
  else
    LAM_TRY(lam_footer_chunk(&file->footer, group->index, leaf->column, &group->arena, &plan->chunk,
                             error));
  plan->range = lam_chunk_range(meta);
  if (!lam_source_has(&file->source, plan->range))
    return LAM_FAIL(error, LAM_ERROR_INVALID, "the column chunk lies outside the file");
  if (understates_sizes(file->footer.created_by))
    plan->range.size =
        lam_min(plan->range.size + OLD_WRITER_SLACK, file->source.size - plan->range.offset);
  if (meta->num_values < group->rows)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "%" PRId64 " values cannot make %" PRId64 " rows",
                    meta->num_values, group->rows);
  if (meta->codec < LAM_UNCOMPRESSED || meta->codec > LAM_LZ4_RAW || meta->codec == LAM_LZO)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "compression %" PRId32 " (%s) is not supported",
                    meta->codec, lam_codec_name(meta->codec));
  plan->bytes = estimate_bytes(reader, leaf, meta);
  return LAM_OK;
}

/* How many of the ascending ranges end at or before a row. */
static int64_t ranges_before(const lam_row_range *ranges, int64_t count, int64_t row) {
  if (count == 0)
    return 0;
  int64_t last = LAM_FIND_START(ranges, count, first, row);
  return last + (ranges[last].first + ranges[last].count <= row);
}

/* The caller's ranges, as rows of the row group that starts at `start` in the table. */
static lam_status want_rows(lam_reader *reader, int64_t start, lam_error *error) {
  lam_group_plan *group = &reader->group;
  const lam_row_range *ranges = reader->options.row_ranges;
  int64_t count = reader->options.row_range_count, first = ranges_before(ranges, count, start);
  int64_t end = first;
  while (end < count && ranges[end].first < start + group->rows)
    end++;
  group->wanted_count = 0;
  LAM_TRY(LAM_NEW(&group->arena, group->wanted, end - first, error));
  for (int64_t i = first; i < end; i++) {
    int64_t low = lam_max(ranges[i].first - start, 0);
    int64_t high = lam_min(ranges[i].first + ranges[i].count - start, group->rows);
    if (low < high)
      group->wanted[group->wanted_count++] = (lam_row_range){low, high - low};
  }
  return LAM_OK;
}

static lam_status load_group(lam_reader *reader, lam_error *error) {
  lam_group_plan *group = &reader->group;
  const lam_position *at = &reader->position;
  const lam_input *input = &reader->inputs[at->input];
  if (group->input == input && group->index == at->row_group)
    return LAM_OK;
  lam_arena_clear(&group->arena);
  *group = (lam_group_plan){.arena = group->arena,
                            .input = input,
                            .index = at->row_group,
                            .rows = input->file->footer.row_groups[at->row_group].num_rows};
  LAM_TRY(want_rows(reader, input->first_row + at->group_start, error));
  if (group->wanted_count == 0)
    return LAM_OK;
  LAM_TRY(LAM_NEW(&group->arena, group->chunks, input->leaf_count, error));
  double bytes = (double)group->rows * (reader->options.row_number_column ? sizeof(int64_t) : 0);
  for (int64_t i = 0; i < input->leaf_count; i++) {
    lam_piece place = {
        .source = &input->file->source, .leaf = input->leaves[i], .row_group = group->index};
    lam_status status = load_chunk(reader, input->leaves[i], &group->chunks[i], error);
    LAM_TRY(lam_piece_error(&place, -1, status, error));
    bytes += (double)group->chunks[i].bytes;
    group->needs_counting |=
        input->leaves[i]->levels.repetition > 0 && group->chunks[i].chunk.offset_index_length <= 0;
    group->largest_chunk_bytes = lam_max(group->largest_chunk_bytes, group->chunks[i].bytes);
  }
  group->bytes = clamp(bytes, 1, LARGEST_ESTIMATE);
  return reader->filter ? lam_prune_group(reader, error) : LAM_OK;
}

static lam_row_range wanted_from(const lam_group_plan *group, int64_t row) {
  int64_t next = ranges_before(group->wanted, group->wanted_count, row);
  if (next == group->wanted_count)
    return (lam_row_range){0, 0};
  lam_row_range range = group->wanted[next];
  int64_t first = lam_max(range.first, row);
  return (lam_row_range){first, range.first + range.count - first};
}

/* Moves the position to the next wanted row. `*rows` is empty at the end of the input. */
static lam_status next_wanted(lam_reader *reader, lam_row_range *rows, lam_error *error) {
  lam_position *at = &reader->position;
  *rows = (lam_row_range){0, 0};
  while (at->input < reader->input_count) {
    LAM_TRY(lam_context_check(reader->context, error));
    if (at->row_group == reader->inputs[at->input].file->footer.row_group_count) {
      *at = (lam_position){.input = at->input + 1};
      continue;
    }
    LAM_TRY(load_group(reader, error));
    *rows = wanted_from(&reader->group, at->row);
    if (rows->count > 0)
      break;
    *at = (lam_position){at->input, at->row_group + 1, at->group_start + reader->group.rows, 0};
  }
  return LAM_OK;
}

typedef struct batch_sizes {
  int64_t join;  /* row groups are joined up to this many bytes */
  int64_t split; /* and split above this many */
  int64_t window;
} batch_sizes;

static double share_left(const lam_reader *reader) {
  int64_t done =
      reader->group.input->first_row + reader->position.group_start + reader->position.row;
  return 1 - (double)done / (double)reader->stats.rows_total;
}

/* Nothing overlaps the decoding of the last batch, so batches shrink toward the end. A split has a
 * price for each column, and only large chunks repay it. */
static batch_sizes sizes_for_gpu(const lam_reader *reader, double total) {
  const lam_group_plan *group = &reader->group;
  double left = total * share_left(reader);
  int64_t usual = clamp(total / GPU_LEAST_BATCHES, GPU_LEAST_JOIN_BYTES, GPU_JOIN_BYTES);
  batch_sizes sizes = {clamp(left / 2, GPU_LEAST_JOIN_BYTES, usual), GPU_SPLIT_BYTES, GPU_WINDOW};
  /* Splitting a list without a page index costs a pass to count its rows. */
  if (!group->needs_counting)
    sizes.split = lam_min(lam_max(usual + usual / 2, GPU_LEAST_SPLIT_BYTES),
                          lam_max(sizes.join, group->input->leaf_count * GPU_LEAST_CHUNK_PART));
  return sizes;
}

/* Every batch decodes the dictionaries of its row group, however few rows it has. */
static double dictionary_bytes(const lam_group_plan *group) {
  double bytes = 0;
  for (int64_t i = 0; i < group->input->leaf_count; i++) {
    const lam_chunk_plan *plan = &group->chunks[i];
    const lam_column_metadata *meta = &plan->chunk.meta_data;
    double stored = (double)meta->data_page_offset - (double)plan->range.offset;
    double ratio = (double)meta->total_uncompressed_size / (double)lam_max(plan->range.size, 1);
    bytes +=
        stored * (1 + ratio * (group->input->leaves[i]->type.index_width ? RENUMBERING_COST : 1));
  }
  return bytes > 1 ? bytes : 1;
}

/* Takes the loaded row group as typical of the input. A core decodes one column of a batch, so
 * there must be enough batches for the largest column to occupy them all, and they shrink toward
 * the end so that the cores finish together, unless each split costs a pass to count rows. */
static batch_sizes choose_sizes(const lam_reader *reader) {
  const lam_group_plan *group = &reader->group;
  double total = (double)group->bytes / (double)group->rows * (double)reader->stats.rows_total;
  double threads = reader->context->threads;
  double share = (double)lam_max(group->largest_chunk_bytes, 1) / (double)group->bytes;
  batch_sizes sizes = sizes_for_gpu(reader, total);
  if (!reader->context->backend->on_device) {
    double left = total * (group->needs_counting ? 1 : share_left(reader) + CPU_LAST_SHARE);
    double task = (double)clamp(left / threads / 2, CPU_LEAST_TASK_BYTES, CPU_SPLIT_BYTES);
    sizes.split = threads > 1 ? clamp(task / share, 1, CPU_SPLIT_BYTES) : CPU_SPLIT_BYTES;
    sizes.join = CPU_JOIN_BYTES;
    sizes.window = (int64_t)(threads * (reader->destinations ? 2 : 1 + share)) + 2;
  }
  /* Finding a row group's pages can take a request for each. */
  if (lam_source_is_costly(&group->input->file->source))
    sizes.split = GPU_SPLIT_BYTES;
  sizes.split = lam_max(lam_min(sizes.split, reader->budget / BUDGET_SHARE), 1);
  sizes.join = lam_min(sizes.join, sizes.split);
  int64_t typical = lam_min(lam_max(group->bytes, sizes.join), sizes.split);
  sizes.window = lam_max(lam_min(sizes.window, reader->budget / (2 * typical)), 1);
  sizes.window = clamp((double)reader->budget / 2 / dictionary_bytes(group), 1, sizes.window);
  if (reader->is_tight || threads == 1)
    sizes.window = 1;
  return sizes;
}

static bool same_storage(const lam_input *a, const lam_input *b) {
  bool same = a->leaf_count == b->leaf_count;
  for (int64_t i = 0; a != b && same && i < a->leaf_count; i++) {
    same = memcmp(&a->leaves[i]->type, &b->leaves[i]->type, sizeof(lam_value_type)) == 0;
    for (const lam_field *x = a->leaves[i], *y = b->leaves[i]; x && y; x = x->parent, y = y->parent)
      same &= memcmp(&x->levels, &y->levels, sizeof x->levels) == 0;
  }
  return same;
}

static lam_status add_span(lam_reader *reader, lam_batch *batch, lam_row_range rows,
                           lam_error *error) {
  int64_t leaves = reader->group.input->leaf_count;
  lam_row_range in_file = {reader->position.group_start + rows.first, rows.count};
  LAM_TRY(lam_bytes_append(&batch->spans, &in_file, sizeof in_file, error));
  LAM_TRY(lam_bytes_reserve(&batch->pieces, leaves * (int64_t)sizeof(lam_piece), error));
  lam_piece *pieces = (void *)(batch->pieces.data + batch->pieces.size);
  LAM_TRY(lam_plan_pieces(reader, rows, pieces, error));
  batch->pieces.size += leaves * (int64_t)sizeof(lam_piece);
  for (int64_t i = 0; i < leaves; i++)
    batch->bytes_fetched += pieces[i].dictionary.size + pieces[i].range.size;
  batch->rows += rows.count;
  batch->scanned_until = reader->group.input->first_row + in_file.first + in_file.count;
  reader->position.row = rows.first + rows.count;
  return LAM_OK;
}

/* Cuts the rows with which a batch starts down to an even share of them. */
static lam_status cut_first_span(lam_reader *reader, batch_sizes sizes, double row_bytes,
                                 lam_row_range *rows, lam_error *error) {
  int64_t wanted = rows->count, most = clamp((double)sizes.split / row_bytes, 1, reader->row_cap);
  rows->count = lam_divide_up(wanted, lam_divide_up(wanted, most));
  reader->window = sizes.window;
  if (rows->count == wanted || reader->context->backend->on_device)
    return LAM_OK;
  double budget_rows = (double)reader->budget / row_bytes;
  most = clamp(budget_rows / BUDGET_SHARE, 1, lam_min(reader->row_cap, wanted));
  LAM_TRY(lam_end_with_page(reader, rows, most, error));
  reader->window = clamp(budget_rows / (double)rows->count / 2, 1, sizes.window);
  return LAM_OK;
}

lam_status lam_plan_batch(lam_reader *reader, lam_batch *batch, lam_error *error) {
  batch->start = reader->position;
  batch->table_row = reader->planned_rows;
  for (lam_row_range rows;;) {
    LAM_TRY(next_wanted(reader, &rows, error));
    if (rows.count == 0)
      break;
    const lam_group_plan *group = &reader->group;
    batch_sizes sizes = choose_sizes(reader);
    double row_bytes = (double)group->bytes / (double)group->rows;
    if (batch->rows == 0) {
      LAM_TRY(cut_first_span(reader, sizes, row_bytes, &rows, error));
      batch->input = group->input;
    } else if (rows.count > reader->row_cap - batch->rows ||
               (double)batch->bytes + row_bytes * (double)rows.count > (double)sizes.join ||
               batch->pieces.size / (int64_t)sizeof(lam_piece) >= MOST_PIECES ||
               !same_storage(batch->input, group->input)) {
      break;
    }
    LAM_TRY(add_span(reader, batch, rows, error));
    batch->bytes += clamp(row_bytes * (double)rows.count, 1, LARGEST_ESTIMATE) +
                    group->input->leaf_count * (int64_t)(2 * sizeof(lam_piece));
  }
  reader->planned_rows += batch->rows;
  return LAM_OK;
}
