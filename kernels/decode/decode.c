/* Decoding a batch on the GPU: fetch, decompress, size, and fill, with one wait after sizing and
 * one at the end. */
#include "codec/codec.h"
#include "decode/tables.h"

/* Of pages. Up to here, a batch's time is that of its slowest page. */
#define MOST_URGENT_BYTES (48 * LAM_MIB)

static lam_status put_items(lam_decoding *work, lam_codec_job *job) {
  lam_session *session = &work->session;
  job->stream = session->stream;
  job->scratch = &session->device;
  job->host = &session->host;
  return LAM_PUT(session, job->items, job->host_items, job->count);
}

static lam_status check_pages(lam_decoding *work, lam_codec_item *items) {
  lam_session *session = &work->session;
  lam_codec_job job = {.count = work->tables.page_count, .host_items = items};
  uint32_t *checksums = NULL;
  bool any = false;
  for (int64_t i = 0; i < job.count; i++) {
    const lam_page *header = &work->pages[i].header;
    items[i] =
        (lam_codec_item){.input = work->pages[i].stored,
                         .input_size = header->has_checksum ? (uint32_t)header->stored_size : 0};
    any |= header->has_checksum;
  }
  if (!any)
    return LAM_OK;
  LAM_TRY(LAM_TAKE(&session->device, checksums, job.count, session->error));
  work->tables.checksums = checksums;
  LAM_TRY(put_items(work, &job));
  return lam_gpu_crc32(&job, checksums, session->error);
}

static bool is_item_of(const lam_decoding *work, const lam_device_page *page, int32_t codec) {
  return page->header.is_compressed && work->placed[page->piece].piece->codec == codec;
}

static lam_status unpack_pages(lam_decoding *work) {
  lam_codec_item *items = NULL;
  LAM_TRY(LAM_TAKE(&work->session.host, items, work->tables.page_count, work->session.error));
  LAM_TRY(check_pages(work, items));
  for (int32_t codec = 0; codec < LAM_CODEC_COUNT; codec++) {
    lam_codec_job job = {.codec = codec, .host_items = items};
    for (int64_t i = 0; i < work->tables.page_count && lam_gpu_decompresses(codec); i++) {
      const lam_device_page *page = &work->pages[i];
      int32_t levels = lam_page_level_bytes(&page->header);
      if (is_item_of(work, page, codec))
        items[job.count++] = (lam_codec_item){page->stored + levels, (uint8_t *)page->body,
                                              (uint32_t)(page->header.stored_size - levels),
                                              (uint32_t)(page->header.size - levels)};
    }
    if (job.count == 0)
      continue;
    int64_t bytes = 0;
    for (int64_t i = 0; i < job.count; i++)
      bytes += items[i].output_size;
    job.is_urgent = bytes <= MOST_URGENT_BYTES;
    LAM_TRY(put_items(work, &job));
    LAM_TRY(lam_gpu_decompress(&job, &work->tables.status->first_bad[codec], work->session.error));
  }
  return LAM_OK;
}

static lam_status page_fault(const lam_decoding *work, int64_t page, lam_fault_kind fault) {
  int32_t piece = work->pages[page].piece;
  int64_t within = 0;
  while (within < page && work->pages[page - within - 1].piece == piece)
    within++;
  return lam_piece_fault(work->placed[piece].piece, fault == LAM_FAULT_ROWS ? -1 : within, fault,
                         work->session.error);
}

/* Waits for the stream, and turns its status into an error. */
static lam_status wait_for_status(lam_decoding *work) {
  const lam_decode_status *status = NULL;
  LAM_TRY(LAM_GET(&work->session, status, work->tables.status, 1));
  LAM_TRY(lam_session_wait(&work->session));
  if (status->fault != UINT64_MAX)
    return page_fault(work, (int64_t)(status->fault >> LAM_FAULT_BITS),
                      (lam_fault_kind)(status->fault & lam_low_bits(LAM_FAULT_BITS)));
  for (int32_t codec = 0; codec < LAM_CODEC_COUNT; codec++) {
    uint32_t left = status->first_bad[codec];
    for (int64_t i = 0; left != UINT32_MAX && i < work->tables.page_count; i++) {
      if (is_item_of(work, &work->pages[i], codec) && left-- == 0)
        return page_fault(work, i, LAM_FAULT_COMPRESSION);
    }
  }
  return LAM_OK;
}

static lam_status count_tiles(lam_decoding *work) {
  lam_session *session = &work->session;
  const lam_decode_job *job = work->job;
  int64_t count = 0;
  for (int64_t i = 0; i < job->column_count; i++)
    count += job->columns[i].piece_count;
  LAM_TRY(LAM_NEW(&session->host, work->placed, count, session->error));
  for (int64_t i = 0; i < job->column_count; i++) {
    for (int64_t j = 0; j < job->columns[i].piece_count; j++)
      work->placed[work->piece_count++].piece = &job->columns[i].pieces[j];
  }
  LAM_TRY(lam_fetch_pieces(session, job->threads, work->placed, count));
  LAM_TRY(lam_describe_job(work));
  LAM_TRY(unpack_pages(work));
  lam_launch_count_tiles(session->stream, &work->tables);
  return lam_stream_scan(session->stream, &session->device, work->tables.rows_before,
                         2 * ((int64_t)work->tables.tile_count + 1), session->error);
}

/* Bitmaps come first in the output, since they start as zeros. */
typedef struct layout {
  lam_part block; /* absent while it is measured */
  int64_t bitmaps;
  int64_t others;
  bool has_structure, has_fixed, has_strings;
} layout;

static uint8_t *place(layout *output, int64_t *used, int64_t size, lam_part *part) {
  if (output->block.owner)
    *part = lam_part_share(output->block, *used, size);
  *used += lam_round_up(size + 1, LAM_ALIGNMENT);
  return part->data;
}

static void place_step(layout *output, const lam_decode_column *column, const lam_step *step,
                       const lam_step_total *total, lam_device_step *placed) {
  lam_part *parts = step->array->parts;
  int64_t length = total->length;
  bool is_null_type = step->layout == LAM_LAYOUT_NULL;
  step->array->null_count = is_null_type            ? length
                            : step->field->nullable ? (int64_t)total->nulls
                                                    : 0;
  if (step->array->null_count > 0 && !is_null_type)
    placed->validity =
        place(output, &output->bitmaps, lam_bitmap_bytes(length), &parts[LAM_PART_VALIDITY]);
  lam_part *values = &parts[LAM_PART_VALUES];
  if (step->layout == LAM_LAYOUT_BITS) {
    placed->values = place(output, &output->bitmaps, lam_bitmap_bytes(length), values);
  } else if (column->destination.owner && output->block.owner) {
    *values = lam_part_share(column->destination, 0, column->destination.size);
    placed->values = values->data;
  } else if (step->layout == LAM_LAYOUT_FIXED && !column->destination.owner) {
    placed->values = place(output, &output->others, length * column->type.arrow_width, values);
  } else if (lam_is_string_layout(step->layout) || lam_is_list_layout(step->layout)) {
    placed->values =
        place(output, &output->others, (length + 1) * lam_offset_width(step->layout), values);
  }
  if (lam_is_string_layout(step->layout))
    placed->bytes = place(output, &output->others, total[1].length, &parts[LAM_PART_BYTES]);
  output->has_structure |= placed->validity || lam_is_list_layout(step->layout);
  output->has_fixed |= step->layout == LAM_LAYOUT_BITS || step->layout == LAM_LAYOUT_FIXED;
  output->has_strings |= lam_is_string_layout(step->layout);
}

static lam_status place_columns(lam_decoding *work, const lam_step_total *totals, layout *output) {
  lam_error *error = work->session.error;
  for (int64_t i = 0; i < work->job->column_count; i++) {
    const lam_decode_column *column = &work->job->columns[i];
    for (int32_t d = 0, at = work->columns[i].first_step; d < column->depth; d++, at++) {
      lam_step *step = &column->steps[d];
      step->length = totals[at].length;
      if (lam_is_string_layout(step->layout) || lam_is_list_layout(step->layout)) {
        lam_status status =
            lam_decode_check_offset(work->job, step->layout, totals[at + 1].length, error);
        LAM_TRY(lam_piece_error(column->pieces, -1, status, error));
      }
      if (step->array)
        place_step(output, column, step, &totals[at], &work->steps[at]);
    }
  }
  return LAM_OK;
}

static lam_status fill(lam_decoding *work, const lam_step_total *totals) {
  lam_session *session = &work->session;
  const lam_decode_tables *tables = &work->tables;
  layout measured = {0};
  LAM_TRY(place_columns(work, totals, &measured));
  LAM_TRY(lam_decode_claim(work->job, measured.bitmaps + measured.others, session->error));
  layout output = {.others = measured.bitmaps};
  LAM_TRY(lam_part_create(session->context->pool, measured.bitmaps + measured.others, &output.block,
                          session->error));
  lam_status status = place_columns(work, totals, &output);
  lam_stream_fill(session->stream, output.block.data, 0, measured.bitmaps);
  lam_part_release(&output.block);
  LAM_TRY(status);
  lam_stream_upload(session->stream, tables->steps, work->steps,
                    tables->step_count * (int64_t)sizeof *work->steps);
  lam_launch_fill_structure(session->stream, tables, output.has_structure);
  if (output.has_fixed)
    lam_launch_fill_fixed(session->stream, tables);
  if (output.has_strings)
    lam_launch_fill_strings(session->stream, tables);
  return wait_for_status(work);
}

static lam_status decode(lam_decoding *work) {
  lam_session *session = &work->session;
  const lam_decode_tables *tables = &work->tables;
  const lam_step_total *totals = NULL;
  LAM_TRY(count_tiles(work));
  lam_launch_index_values(session->stream, tables);
  lam_launch_index_texts(session->stream, tables);
  lam_launch_size_tiles(session->stream, tables);
  LAM_TRY(lam_stream_scan(session->stream, &session->device, tables->counters,
                          work->counter_count + 1, session->error));
  lam_launch_total_steps(session->stream, tables);
  LAM_TRY(LAM_GET(session, totals, tables->totals, tables->step_count));
  LAM_TRY(wait_for_status(work));
  return fill(work, totals);
}

static lam_status count_rows(lam_decoding *work) {
  const int64_t *before = NULL;
  LAM_TRY(count_tiles(work));
  LAM_TRY(LAM_GET(&work->session, before, work->tables.rows_before, work->tables.tile_count + 1));
  LAM_TRY(wait_for_status(work));
  const lam_device_page *page = work->pages, *last = page + work->tables.page_count - 1;
  for (int64_t i = 0; i < work->piece_count; i++) {
    lam_piece *piece = work->placed[i].piece;
    for (int64_t j = 0; j < lam_piece_page_count(piece); j++, page++) {
      int32_t end = page < last ? page[1].first_tile : work->tables.tile_count;
      lam_piece_pages(piece)[j].rows = (int32_t)(before[end] - before[page->first_tile]);
    }
  }
  return LAM_OK;
}

static lam_status run(lam_decode_job *job, lam_status (*steps)(lam_decoding *), lam_error *error) {
  lam_decoding work = {.job = job};
  if (job->column_count == 0)
    return LAM_OK;
  LAM_TRY(lam_session_open(job->context, "decode", &work.session, error));
  lam_status status = steps(&work);
  lam_stream_wait(work.session.stream, NULL);
  for (int64_t i = 0; i < work.piece_count; i++)
    lam_buffer_release(work.placed[i].own);
  return lam_session_close(&work.session, status);
}

lam_status lam_cuda_decode(lam_decode_job *job, lam_error *error) {
  return run(job, decode, error);
}

lam_status lam_cuda_count_rows(lam_decode_job *job, lam_error *error) {
  return run(job, count_rows, error);
}
