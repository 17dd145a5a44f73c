/* Reads a file of samples whole, and has the back end find its blocks, with one wait. */
#include "stages/graphs/sample_file.h"

#include "stages/columns.h"
#include <inttypes.h>
#include <lamella/table.h>

/* After the public columns, where the offsets start as `major_offsets`. */
enum { HOP_OFFSETS = LAM_BLOCK_COLUMNS, MAP_OFFSETS, COLUMN_COUNT };

static const char *const names[COLUMN_COUNT] = {"map",
                                                "major_offsets",
                                                "minors",
                                                "weight",
                                                "edge_id",
                                                "edge_type",
                                                "label_hop_offsets",
                                                "renumber_map_offsets"};

typedef struct column {
  int64_t position; /* in the file, or -1 */
  lam_arrow_type type;
  lam_array values; /* without the padding */
} column;

typedef struct loading {
  lam_sample_file *file;
  lam_stage *stage;
  lam_array *batches;
  int64_t batch_count;
  column columns[COLUMN_COUNT];
  lam_blocks_step step;
} loading;

static bool is_optional(int index) {
  return index > LAM_BLOCK_INDICES && index < LAM_BLOCK_COLUMNS;
}

static lam_status fail_file(const loading *work, const char *name, const char *fault) {
  return LAM_FAIL(work->stage->error, LAM_ERROR_INVALID, "%s: column \"%s\" %s", work->file->path,
                  name, fault);
}

static lam_status find_columns(loading *work, const struct ArrowSchema *schema) {
  for (int index = 0; index < COLUMN_COUNT; index++) {
    column *found = &work->columns[index];
    found->position = schema->n_children - 1;
    while (found->position >= 0 &&
           strcmp(schema->children[found->position]->name, names[index]) != 0)
      found->position--;
    const struct ArrowSchema *child =
        found->position < 0 ? NULL : schema->children[found->position];
    if (is_optional(index) && (!child || strcmp(child->format, "n") == 0)) {
      found->position = -1;
      continue;
    }
    if (!child)
      return fail_file(work, names[index],
                       "is missing; blocks reads renumbered samples in CSC form");
    lam_arrow_type_parse(strcmp(child->format, "n") == 0 ? "l" : child->format, &found->type);
    bool is_weight = index == LAM_BLOCK_WEIGHTS && found->type.kind == LAM_ARROW_FLOAT;
    if (child->dictionary || (found->type.kind != LAM_ARROW_INTEGER && !is_weight))
      return fail_file(work, names[index],
                       found->type.kind == LAM_ARROW_FLOAT
                           ? "holds floats, as pandas makes of integers with nulls; use Int64 there"
                           : "does not hold integers");
  }
  return LAM_OK;
}

static lam_status keep_batches(loading *work, const lam_table *table) {
  lam_stage *stage = work->stage;
  LAM_TRY(LAM_NEW(&stage->host, work->batches, lam_table_batches(table), stage->error));
  while (work->batch_count < lam_table_batches(table)) {
    struct ArrowDeviceArray batch;
    LAM_TRY(lam_table_batch(table, work->batch_count, &batch, stage->error));
    lam_status status = lam_array_import(&batch.array, &stage->host,
                                         &work->batches[work->batch_count++], stage->error);
    batch.array.release(&batch.array);
    LAM_TRY(status);
  }
  return LAM_OK;
}

static lam_status read_batches(loading *work) {
  lam_context *context = work->file->context;
  lam_error *error = work->stage->error;
  lam_file *file = NULL;
  lam_reader *reader = NULL;
  lam_table *table = NULL;
  struct ArrowSchema schema = {0};
  LAM_TRY(lam_file_open_path(context, work->file->path, &file, error));
  lam_status status = lam_reader_open(context, &file, 1, NULL, &reader, error);
  lam_file_release(file);
  LAM_TRY(status);
  status = lam_reader_schema(reader, &schema, error);
  if (status == LAM_OK) {
    status = find_columns(work, &schema);
    schema.release(&schema);
  }
  if (status == LAM_OK)
    status = lam_table_read(reader, &table, error);
  lam_reader_close(reader);
  if (status == LAM_OK)
    status = keep_batches(work, table);
  lam_table_release(table);
  return status;
}

static const uint8_t *values_of(const lam_array *piece, int32_t width) {
  return piece->parts[LAM_PART_VALUES].data + piece->offset * width;
}

/* The reader decodes a large column into one buffer. The pieces of a small one are joined. */
static lam_status take_values(loading *work, int index) {
  lam_stage *stage = work->stage;
  column *whole = &work->columns[index];
  lam_part *part = &whole->values.parts[LAM_PART_VALUES];
  int32_t width = whole->type.width;
  int64_t count = 0;
  const lam_array *first = work->batch_count ? &work->batches->children[whole->position] : NULL;
  bool is_joined = true;
  for (int64_t batch = 0, row = 0; batch < work->batch_count;
       row += work->batches[batch++].length) {
    const lam_array *piece = &work->batches[batch].children[whole->position];
    count += piece->length - piece->null_count;
    is_joined &= piece->length == piece->null_count ||
                 (piece->parts[LAM_PART_VALUES].owner == first->parts[LAM_PART_VALUES].owner &&
                  values_of(piece, width) == values_of(first, width) + row * width);
  }
  whole->values = (lam_array){.length = count, .part_count = LAM_PART_VALUES + 1};
  if (is_joined && count > 0)
    *part = lam_part_share(first->parts[LAM_PART_VALUES], first->offset * width, count * width);
  else
    LAM_TRY(lam_ops_create(&stage->ops, count * width, part, stage->error));
  for (int64_t batch = 0, row = 0; row < count; row += work->batches[batch++].length) {
    const lam_array *piece = &work->batches[batch].children[whole->position];
    int64_t rows = lam_min(piece->length, count - row);
    work->step.column = (uint64_t)index;
    work->step.padded = (lam_node){piece->parts[LAM_PART_VALIDITY].data, .offset = piece->offset,
                                   .layout = LAM_LAYOUT_FIXED};
    lam_run_check_padding(stage, piece->null_count ? rows : 0, &work->step);
    if (!is_joined)
      stage->ops.backend->copy(&stage->ops, part->data + row * width, values_of(piece, width),
                               rows * width);
  }
  return LAM_OK;
}

static lam_integers integers_of(const loading *work, int index) {
  const column *source = &work->columns[index];
  return (lam_integers){source->values.parts[LAM_PART_VALUES].data, source->values.length,
                        source->type.width, !source->type.is_unsigned};
}

static lam_status count_blocks(loading *work) {
  lam_sample_file *file = work->file;
  int64_t blocks = lam_max(work->columns[HOP_OFFSETS].values.length - 1, 0);
  file->batch_count = lam_max(work->columns[MAP_OFFSETS].values.length - 1, 0);
  file->hop_count = blocks / lam_max(file->batch_count, 1);
  if (blocks != file->batch_count * file->hop_count || (file->batch_count && !blocks))
    return LAM_FAIL(work->stage->error, LAM_ERROR_INVALID,
                    "%s: from batch %" PRId64 " on, renumber_map_offsets has %" PRId64
                    " batches, which cannot share the %" PRId64 " hops of label_hop_offsets",
                    file->path, file->first_batch, file->batch_count, blocks);
  return LAM_OK;
}

/* The offsets get the type of the indices where that holds them, as sparse tensors want. */
static lam_status find_blocks(loading *work, lam_array *offsets) {
  lam_stage *stage = work->stage;
  lam_blocks_step *step = &work->step;
  step->hop_offsets = integers_of(work, HOP_OFFSETS);
  step->major_offsets = integers_of(work, LAM_BLOCK_OFFSETS);
  step->map_offsets = integers_of(work, MAP_OFFSETS);
  step->minors = integers_of(work, LAM_BLOCK_INDICES);
  step->node_count = work->columns[LAM_BLOCK_NODES].values.length;
  step->hop_count = work->file->hop_count;
  step->block_count = work->file->batch_count * step->hop_count;
  bool is_narrow = step->minors.width == sizeof(int32_t) && step->minors.count <= INT32_MAX;
  step->offset_width = is_narrow ? sizeof(int32_t) : sizeof(int64_t);
  *offsets = (lam_array){.length = step->major_offsets.count + step->block_count,
                         .part_count = LAM_PART_VALUES + 1};
  lam_part *part = &offsets->parts[LAM_PART_VALUES];
  LAM_TRY(lam_ops_create(&stage->ops, offsets->length * step->offset_width, part, stage->error));
  step->offsets = part->data;
  stage->ops.backend->stages->fill(&stage->ops, part->data, 0, part->size);
  lam_run_find_blocks(stage, step->block_count, step);
  lam_team_rebase_offsets(stage, lam_divide_up(offsets->length, LAM_WINDOW_TILE_ROWS), true, step);
  lam_team_check_indices(stage, lam_divide_up(step->minors.count, LAM_WINDOW_TILE_ROWS), true,
                         step);
  return LAM_OK;
}

static lam_status fail_batch(const loading *work, int64_t batch, const char *name,
                             const char *fault) {
  return LAM_FAIL(work->stage->error, LAM_ERROR_INVALID, "%s: batch %" PRId64 ": %s %s",
                  work->file->path, work->file->first_batch + batch, name, fault);
}

static lam_status check_faults(const loading *work, const lam_sample_faults *faults) {
  static const char *const messages[LAM_SAMPLE_FAULTS][2] = {
      {"label_hop_offsets", "falls, or points outside major_offsets"},
      {"renumber_map_offsets", "falls, or points outside map"},
      {"major_offsets", "falls, or points outside minors"},
      {"label_hop_offsets", "gives a hop more destinations than sources"},
      {"minors", "points outside the hop's source nodes"}};
  if (faults->gaps)
    return fail_file(work, names[lam_bit_width(faults->gaps) - 1], "has a null before a value");
  uint64_t fault = ~(faults->in_layout ? faults->in_layout : faults->in_values);
  if (fault == UINT64_MAX)
    return LAM_OK;
  const char *const *message = messages[fault % LAM_SAMPLE_FAULTS];
  return fail_batch(work, (int64_t)(fault / LAM_SAMPLE_FAULTS), message[0], message[1]);
}

/* An optional column of nothing but nulls counts as absent. */
static bool is_present(const loading *work, int index) {
  return work->columns[index].position >= 0 &&
         (!is_optional(index) || work->columns[index].values.length > 0 ||
          work->step.minors.count == 0);
}

static lam_status keep_blocks(loading *work, const lam_found_block *found) {
  lam_sample_file *file = work->file;
  int64_t hops = file->hop_count;
  LAM_TRY(LAM_TAKE(&file->arena, file->blocks, work->step.block_count, work->stage->error));
  LAM_TRY(LAM_TAKE(&file->arena, file->nodes, file->batch_count, work->stage->error));
  for (int64_t at = 0; at < work->step.block_count; at++) {
    lam_row_range edges = found[at].block.edges;
    file->blocks[at - at % hops + (hops - 1 - at % hops)] = found[at].block;
    file->nodes[at / hops] = found[at].nodes;
    for (int index = LAM_BLOCK_WEIGHTS; index < LAM_BLOCK_COLUMNS; index++) {
      if (is_present(work, index) && work->columns[index].values.length < edges.first + edges.count)
        return fail_batch(work, at / hops, names[index], "is shorter than minors");
    }
  }
  return LAM_OK;
}

static lam_status export_columns(loading *work, const lam_array *offsets) {
  lam_sample_file *file = work->file;
  work->columns[LAM_BLOCK_OFFSETS].type =
      (lam_arrow_type){LAM_ARROW_INTEGER, .width = work->step.offset_width};
  for (int index = 0; index < LAM_BLOCK_COLUMNS; index++) {
    char format[LAM_FORMAT_BYTES] = "n";
    if (is_present(work, index)) {
      lam_arrow_type_format(&work->columns[index].type, format);
      LAM_TRY(lam_result_export(work->stage,
                                index == LAM_BLOCK_OFFSETS ? offsets : &work->columns[index].values,
                                &file->columns[index]));
    }
    file->formats[index] = format[0];
  }
  return LAM_OK;
}

/* The faults and the blocks lie together, and cross to the host in one copy. */
static lam_status load(loading *work, lam_array *offsets) {
  lam_stage *stage = work->stage;
  lam_found_block *found = NULL;
  const lam_found_block *host = NULL;
  int64_t most_blocks = 0;
  LAM_TRY(read_batches(work));
  for (int64_t batch = 0; batch < work->batch_count; batch++) {
    const lam_array *piece = &work->batches[batch].children[work->columns[HOP_OFFSETS].position];
    most_blocks += piece->length - piece->null_count;
  }
  LAM_TRY(LAM_ZEROED(stage, found, most_blocks + 1));
  _Static_assert(sizeof(lam_sample_faults) <= sizeof *found, "the faults take the first place");
  work->step = (lam_blocks_step){.faults = (void *)found, .found = found + 1};
  for (int index = 0; index < COLUMN_COUNT; index++) {
    if (work->columns[index].position >= 0)
      LAM_TRY(take_values(work, index));
  }
  LAM_TRY(count_blocks(work));
  LAM_TRY(find_blocks(work, offsets));
  LAM_TRY(LAM_TO_HOST(stage, host, found, most_blocks + 1));
  LAM_TRY(check_faults(work, (const void *)host));
  LAM_TRY(keep_blocks(work, host + 1));
  return export_columns(work, offsets);
}

static lam_status run(lam_stage *stage, void *state) {
  loading work = {state, .stage = stage};
  lam_array offsets = {0};
  lam_status status = load(&work, &offsets);
  lam_arrays_release(stage, &offsets, 1);
  lam_arrays_release(stage, work.batches, work.batch_count);
  for (int index = 0; index < COLUMN_COUNT; index++)
    lam_array_release(&work.columns[index].values);
  return status;
}

lam_status lam_sample_file_load(lam_sample_file *file, lam_error *error) {
  file->arena.pool = file->context->host;
  return lam_stage_run(file->context, &(lam_stage_options){0}, run, file, NULL, error);
}

void lam_sample_file_clear(lam_sample_file *file) {
  for (int index = 0; index < LAM_BLOCK_COLUMNS; index++) {
    if (file->columns[index].array.release)
      file->columns[index].array.release(&file->columns[index].array);
  }
  lam_arena_clear(&file->arena);
  *file = (lam_sample_file){file->context, file->path, .first_batch = file->first_batch};
}
