/* Measuring fragments: the entries, values and bytes in each run of a column's rows. */
#include "encode/columns.h"

struct fragment_column {
  lam_shredded data;
  int64_t fragment_rows;
  int64_t fragment_count;
  int64_t first_fragment;
};

struct fragment_arguments {
  const fragment_column *columns;
  int64_t count;
  lam_fragment *fragments;
};

LAM_DEVICE int64_t values_before(const lam_shredded &data, int64_t entry) {
  if (entry == data.entries)
    return data.values.count;
  return data.entry_values ? data.entry_values[entry] : entry;
}

/* `ranks` lanes share the sum of the sizes. */
LAM_DEVICE lam_fragment measure(const fragment_column &column, int64_t fragment, int rank,
                                int ranks) {
  const lam_shredded &data = column.data;
  int64_t first = lam_entries_before(&data, fragment * column.fragment_rows);
  int64_t end = lam_entries_before(&data, (fragment + 1) * column.fragment_rows);
  int64_t first_value = values_before(data, first), end_value = values_before(data, end), bytes = 0;
  const lam_text *texts = in_device_memory((const lam_text *)data.values.data);
  for (int64_t i = first_value + rank; lam_is_byte_array(&data.path.type) && i < end_value;
       i += ranks)
    bytes += texts[i].size;
  return lam_fragment{(uint32_t)(end - first), (uint32_t)(end_value - first_value), bytes};
}

LAM_RULE bool takes_warp(const fragment_column &column) {
  return lam_is_byte_array(&column.data.path.type) &&
         column.data.values.count >= column.fragment_count * WARP_SIZE;
}

LAM_KERNEL(COLUMN_THREADS) measure_fragments(fragment_arguments arguments) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const fragment_column column = arguments.columns[index];
    lam_fragment *fragments = arguments.fragments + column.first_fragment;
    if (!takes_warp(column)) {
      FOR_EACH_ITEM (fragment, column.fragment_count)
        fragments[fragment] = measure(column, fragment, 0, 1);
      continue;
    }
    FOR_EACH_PART (fragment, column.fragment_count) {
      lam_fragment measured = measure(column, fragment, lane_index(), WARP_SIZE);
      measured.text_bytes = warp_sum(measured.text_bytes);
      if (lane_index() == 0)
        fragments[fragment] = measured;
    }
  }
}

static lam_status measure_chunks(lam_session *session, lam_encode_job *job) {
  fragment_column *columns = NULL;
  fragment_arguments arguments = {};
  int64_t total = 0, threads = 0;
  LAM_TRY(LAM_TAKE(&session->host, columns, job->chunk_count, session->error));
  for (const lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
    if (!chunk->wants_measure)
      continue;
    fragment_column column = {chunk->data, chunk->fragment_rows, chunk->fragment_count, total};
    columns[arguments.count++] = column;
    total += chunk->fragment_count;
    threads = lam_max(threads, chunk->fragment_count * (takes_warp(column) ? WARP_SIZE : 1));
  }
  const lam_fragment *measured = NULL;
  LAM_TRY(LAM_PUT(session, arguments.columns, columns, arguments.count));
  LAM_TRY(LAM_TAKE(&session->device, arguments.fragments, total, session->error));
  lam_launch(session->stream, measure_fragments, grid_of_items(arguments.count, threads),
             arguments);
  LAM_TRY(LAM_GET(session, measured, arguments.fragments, total));
  LAM_TRY(lam_session_wait(session));
  for (const lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
    if (chunk->wants_measure) {
      memcpy(chunk->fragments, measured, chunk->fragment_count * sizeof *measured);
      measured += chunk->fragment_count;
    }
  }
  return LAM_OK;
}

lam_status lam_cuda_measure_fragments(lam_encode_job *job, lam_error *error) {
  return in_session(job, "measure fragments", error, measure_chunks);
}
