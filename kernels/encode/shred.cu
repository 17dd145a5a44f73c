/* From Arrow arrays to levels and dense values.
 *
 * Rows with lists are first expanded to one element for each entry. Then the tiles of every column
 * count their values, and after a scan gather them. */
#include "core/search.h"
#include "encode/columns.h"

enum { SLICE_SHIFT = 33, SHORT_STRETCH = 8 };

struct shred_result {
  int64_t entries, values, text_bytes;
  uint32_t fault;
};

struct shred_column {
  lam_shredded data;
  const lam_slice *slices;
  int64_t slice_count;
  uint8_t *values;    /* NULL if there is nothing to gather */
  int64_t *row_marks; /* with a list: for each row and one more, its entries and then their scan */
  int64_t *tile_marks;
  int64_t *elements; /* with a list: an entry's slice and index in the tail, or ~definition */
};

struct shred_arguments {
  const shred_column *columns;
  shred_result *results;
  int64_t count;
};

LAM_DEVICE int64_t slice_of_row(const shred_column &column, int64_t row) {
  return LAM_FIND_START(column.slices, column.slice_count, first_row, row);
}

LAM_DEVICE void note_fault(shred_result *result, int fault) {
  if (fault)
    atomicMax(&result->fault, (uint32_t)fault);
}

LAM_KERNEL(COLUMN_THREADS) count_entries(shred_arguments arguments) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const shred_column column = arguments.columns[index];
    FOR_EACH_ITEM (row, column.row_marks ? column.data.rows : 0) {
      const lam_slice &slice = column.slices[slice_of_row(column, row)];
      column.row_marks[row] = lam_rows_entries(&column.data.path, slice.nodes,
                                               slice.first_index + row - slice.first_row, 1);
    }
  }
}

LAM_KERNEL(COLUMN_THREADS) total_entries(shred_arguments arguments) {
  for (int64_t index = thread_in_grid(); index < arguments.count; index += threads_in_grid()) {
    const shred_column &column = arguments.columns[index];
    if (column.row_marks)
      arguments.results[index].entries = column.row_marks[column.data.rows] - column.row_marks[0];
  }
}

LAM_DEVICE void write_stretch(const shred_column &column, int64_t entry, int64_t element,
                              int64_t count, uint32_t repetition, int rank, int ranks) {
  for (int64_t i = rank; i < count; i += ranks) {
    column.data.repetitions[entry + i] =
        (uint8_t)(i ? column.data.path.most.repetition : repetition);
    column.elements[entry + i] = element + i;
  }
}

/* Each lane walks a row. It writes its short stretches, and the warp writes the long ones. */
LAM_DEVICE void expand_rows(const shred_column &column, int64_t row, shred_result *result) {
  const lam_path *path = &column.data.path;
  int64_t number = 0, entry = 0;
  lam_stretch next = {};
  lam_walk walk;
  if (row < column.data.rows) {
    const lam_slice &slice = column.slices[number = slice_of_row(column, row)];
    entry = column.row_marks[row] - column.row_marks[0];
    column.data.row_entries[row] = (uint32_t)entry;
    next = lam_walk_row(path, slice.nodes, &walk, slice.first_index + row - slice.first_row);
  }
  while (warp_ballot(next.count > 0)) {
    int64_t element =
        next.first < 0 ? ~(int64_t)next.definition : number << SLICE_SHIFT | next.first;
    note_fault(result,
               (next.first + next.count) >> SLICE_SHIFT > 0 ? (int)LAM_FAULT_TOO_LONG : next.fault);
    if (next.count <= SHORT_STRETCH)
      write_stretch(column, entry, element, next.count, next.repetition, 0, 1);
    for (uint32_t left = warp_ballot(next.count > SHORT_STRETCH); left; left &= left - 1) {
      int lane = __ffs((int)left) - 1;
      int64_t first_entry = warp_shuffle(entry, lane), first_element = warp_shuffle(element, lane);
      int64_t count = warp_shuffle(next.count, lane);
      write_stretch(column, first_entry, first_element, count,
                    warp_shuffle((uint32_t)next.repetition, lane), lane_index(), WARP_SIZE);
    }
    entry += next.count;
    if (next.count > 0)
      next = lam_walk_on(path, column.slices[number].nodes, &walk);
  }
}

LAM_KERNEL(COLUMN_THREADS) expand_lists(shred_arguments arguments) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const shred_column column = arguments.columns[index];
    FOR_EACH_PART (part, column.row_marks ? lam_divide_up(column.data.rows, WARP_SIZE) : 0)
      expand_rows(column, part * WARP_SIZE + lane_index(), &arguments.results[index]);
  }
}

/* Calls `visit(entry, resolved, last node)` in every lane for each 32 entries of a tile; `entry` is
 * -1 in a lane without one. A flat column's tile within one slice keeps its array in registers. */
template <typename Visit>
LAM_DEVICE void visit_tile(const shred_column &column, int64_t tile, Visit visit) {
  const lam_path &path = column.data.path;
  int64_t first = tile * TILE_ENTRIES, end = lam_min(first + TILE_ENTRIES, column.data.entries);
  const lam_entry none = {-1, 0, LAM_FAULT_NONE};
  const lam_slice *slice = &column.slices[column.elements ? 0 : slice_of_row(column, first)];
  if (lam_path_nodes(&path) == 1 && end <= slice->first_row + slice->rows) {
    const lam_node node = *slice->nodes;
    const lam_path flat = {lam_value_type{}, path.most, 1, 0};
    int64_t shift = slice->first_index - slice->first_row;
    for (int64_t i = first + lane_index(); i - lane_index() < end; i += WARP_SIZE)
      visit(i < end ? i : -1, i < end ? lam_resolve(&flat, &node, i + shift) : none, node);
    return;
  }
  for (int64_t i = first + lane_index(); i - lane_index() < end; i += WARP_SIZE) {
    lam_entry resolved = none;
    int64_t element = i < end && column.elements ? column.elements[i] : 0;
    if (element < 0) {
      resolved.definition = (uint8_t)~element;
    } else if (i < end) {
      slice = &column.slices[column.elements ? element >> SLICE_SHIFT : slice_of_row(column, i)];
      resolved = lam_resolve(&path, slice->nodes,
                             column.elements ? element & (int64_t)lam_low_bits(SLICE_SHIFT)
                                             : slice->first_index + i - slice->first_row);
    }
    visit(i < end ? i : -1, resolved, slice->nodes[lam_path_nodes(&path) - 1]);
  }
}

LAM_KERNEL(COLUMN_THREADS) count_values(shred_arguments arguments) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const shred_column column = arguments.columns[index];
    if (warp_ballot(arguments.results[index].fault))
      continue;
    FOR_EACH_PART (tile, column.tile_marks ? lam_divide_up(column.data.entries, TILE_ENTRIES) : 0) {
      uint32_t values = 0;
      visit_tile(column, tile, [&](int64_t entry, lam_entry resolved, const lam_node &) {
        if (entry >= 0)
          column.data.definitions[entry] = resolved.definition;
        values += resolved.position >= 0;
        note_fault(&arguments.results[index], resolved.fault);
      });
      values = warp_sum(values);
      if (lane_index() == 0)
        column.tile_marks[tile] = values;
    }
  }
}

LAM_DEVICE void gather_tile(const shred_column &column, int64_t tile, shred_result *result) {
  const lam_value_type &type = column.data.path.type;
  int64_t first =
      column.tile_marks ? column.tile_marks[tile] - column.tile_marks[0] : tile * TILE_ENTRIES;
  int64_t value = first, text_bytes = 0, width = lam_dense_width(&type);
  visit_tile(column, tile, [&](int64_t entry, lam_entry resolved, const lam_node &node) {
    uint32_t values = warp_ballot(resolved.position >= 0);
    int64_t own = value + lanes_before(values);
    if (entry >= 0 && column.data.entry_values)
      column.data.entry_values[entry] = (uint32_t)own;
    if (resolved.position >= 0)
      note_fault(result,
                 lam_gather_value(&type, &node, resolved.position,
                                  in_device_memory(column.values + own * width), &text_bytes));
    value += __popc(values);
  });
  text_bytes = lam_is_byte_array(&type) ? warp_sum(text_bytes) : 0;
  if (lane_index() == 0) {
    add_atomically(&result->text_bytes, text_bytes);
    if ((tile + 1) * TILE_ENTRIES >= column.data.entries)
      result->values = value;
  }
}

LAM_KERNEL(COLUMN_THREADS) gather_values(shred_arguments arguments) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const shred_column column = arguments.columns[index];
    if (warp_ballot(arguments.results[index].fault))
      continue;
    FOR_EACH_PART (tile, column.values ? lam_divide_up(column.data.entries, TILE_ENTRIES) : 0)
      gather_tile(column, tile, &arguments.results[index]);
  }
}

struct shredding {
  lam_session *session;
  lam_encode_job *job;
  shred_column *columns;
  shred_arguments arguments;
  int64_t most_rows, most_tiles, tile_marks;
};

static lam_status put_slices(shredding *work) {
  lam_session *session = work->session;
  int64_t slice_count = 0, node_count = 0;
  for (const lam_chunk *chunk = work->job->chunks;
       chunk < work->job->chunks + work->job->chunk_count; chunk++) {
    slice_count += chunk->slice_count;
    node_count += chunk->slice_count * lam_path_nodes(&chunk->data.path);
  }
  lam_slice *slices = NULL, *device_slices = NULL;
  lam_node *nodes = NULL, *device_nodes = NULL;
  LAM_TRY(LAM_TAKE(&session->host, slices, slice_count, session->error));
  LAM_TRY(LAM_TAKE(&session->host, nodes, node_count, session->error));
  LAM_TRY(LAM_TAKE(&session->device, device_slices, slice_count, session->error));
  LAM_TRY(LAM_TAKE(&session->device, device_nodes, node_count, session->error));
  for (int64_t i = 0, slice = 0, node = 0; i < work->job->chunk_count; i++) {
    const lam_chunk *chunk = &work->job->chunks[i];
    int32_t depth = lam_path_nodes(&chunk->data.path);
    work->columns[i] = shred_column{
        chunk->data, device_slices + slice, chunk->slice_count, NULL, NULL, NULL, NULL};
    for (int64_t j = 0; j < chunk->slice_count; j++, node += depth) {
      memcpy(nodes + node, chunk->slices[j].nodes, depth * sizeof *nodes);
      slices[slice] = chunk->slices[j];
      slices[slice++].nodes = device_nodes + node;
    }
  }
  lam_stream_upload(session->stream, device_slices, slices, slice_count * (int64_t)sizeof *slices);
  lam_stream_upload(session->stream, device_nodes, nodes, node_count * (int64_t)sizeof *nodes);
  return LAM_OK;
}

static lam_status measure_lists(shredding *work) {
  lam_session *session = work->session;
  int64_t count = work->job->chunk_count, total = 0, *marks = NULL;
  for (int64_t i = 0; i < count; i++)
    total += work->columns[i].data.path.tail ? work->columns[i].data.rows + 1 : 0;
  if (total == 0)
    return LAM_OK;
  LAM_TRY(LAM_ZEROS(session, marks, total));
  for (int64_t i = 0, at = 0; i < count; i++) {
    if (work->columns[i].data.path.tail) {
      work->columns[i].row_marks = marks + at;
      at += work->columns[i].data.rows + 1;
      work->most_rows = lam_max(work->most_rows, work->columns[i].data.rows);
    }
  }
  const shred_result *results = NULL;
  LAM_TRY(LAM_PUT(session, work->arguments.columns, work->columns, count));
  lam_launch(session->stream, count_entries, grid_of_items(count, work->most_rows),
             work->arguments);
  LAM_TRY(lam_stream_scan(session->stream, &session->device, marks, total, session->error));
  lam_launch(session->stream, total_entries, grid_of_threads(count, COLUMN_THREADS),
             work->arguments);
  LAM_TRY(LAM_GET(session, results, work->arguments.results, count));
  LAM_TRY(lam_session_wait(session));
  for (int64_t i = 0; i < count; i++)
    work->job->chunks[i].data.entries = results[i].entries;
  return LAM_OK;
}

static lam_status make_room(shredding *work, int64_t **marks) {
  lam_session *session = work->session;
  for (int64_t i = 0; i < work->job->chunk_count; i++) {
    lam_shredded *data = &work->job->chunks[i].data;
    shred_column *column = &work->columns[i];
    LAM_TRY(lam_chunk_make_room(work->job, &work->job->chunks[i], &column->values, session->error));
    int64_t tiles = column->values ? lam_divide_up(data->entries, TILE_ENTRIES) : 0;
    if (data->definitions)
      LAM_TRY(LAM_TAKE(work->job->scratch, data->entry_values, data->entries, session->error));
    if (data->repetitions)
      LAM_TRY(LAM_TAKE(&session->device, column->elements, data->entries, session->error));
    column->data = *data;
    work->most_tiles = lam_max(work->most_tiles, tiles);
    work->tile_marks += data->definitions ? tiles : 0;
  }
  LAM_TRY(LAM_ZEROS(session, *marks, work->tile_marks));
  for (int64_t i = 0, at = 0; i < work->job->chunk_count; i++) {
    if (work->columns[i].data.definitions) {
      work->columns[i].tile_marks = *marks + at;
      at += lam_divide_up(work->columns[i].data.entries, TILE_ENTRIES);
    }
  }
  return LAM_PUT(session, work->arguments.columns, work->columns, work->job->chunk_count);
}

static lam_status shred(lam_session *session, lam_encode_job *job) {
  int64_t count = job->chunk_count, *marks = NULL;
  shredding work = {session, job, NULL, {NULL, NULL, count}, 0, 0, 0};
  const shred_result *results = NULL;
  LAM_TRY(LAM_TAKE(&session->host, work.columns, count, session->error));
  LAM_TRY(LAM_ZEROS(session, work.arguments.results, count));
  LAM_TRY(put_slices(&work));
  LAM_TRY(measure_lists(&work));
  LAM_TRY(make_room(&work, &marks));
  lam_launch(session->stream, expand_lists, grid_of_items(count, work.most_rows), work.arguments);
  if (work.tile_marks > 0) {
    lam_launch(session->stream, count_values, grid_of_parts(count, work.most_tiles),
               work.arguments);
    LAM_TRY(
        lam_stream_scan(session->stream, &session->device, marks, work.tile_marks, session->error));
  }
  lam_launch(session->stream, gather_values, grid_of_parts(count, work.most_tiles), work.arguments);
  LAM_TRY(LAM_GET(session, results, work.arguments.results, count));
  LAM_TRY(lam_session_wait(session));
  for (int64_t i = 0; i < count; i++) {
    LAM_TRY(lam_chunk_fault(&job->chunks[i], (lam_fault_kind)results[i].fault, session->error));
    if (work.columns[i].values)
      job->chunks[i].data.values =
          lam_values{work.columns[i].values, results[i].values, results[i].text_bytes};
  }
  return LAM_OK;
}

lam_status lam_cuda_shred(lam_encode_job *job, lam_error *error) {
  return in_session(job, "shred", error, shred);
}
