/* A pass works in rounds. Each thread cuts a chunk in its turn, and parses it while it is cached.
 * It reads before its turn where it can tell the place: each chunk is what the cut before it left
 * over, and a fixed number of new bytes. */
#include "text/read/pass.h"
#include "core/source.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LEAST_CHUNK = 1 << 16, LARGEST_CHUNK = 1 << 20, CHUNKS_PER_THREAD = 6 };
enum { BUDGET_SHARE = 64 }; /* a round's text; its values can take LAM_USUAL_GROWTH times as much */
enum { LEAD_SHARE = 16 };   /* of a chunk, kept free at its front for what is left over */
enum { SLACK = 64 };        /* for the last character, and the line break */
enum { COLUMN_BYTES = 256 }; /* of a chunk for each column, which has a fixed cost in every chunk */
#define LONGEST_ROW LAM_GIB

static const lam_text_format *format_of(const lam_text_file *file) {
  return file->format <= LAM_FORMAT_TSV ? &lam_csv_format : &lam_json_format;
}

/* Later passes end where the survey did. */
static lam_status fill(lam_text_pass *pass, lam_chunk *chunk, int64_t size) {
  lam_bytes *text = &chunk->text;
  int64_t left =
      pass->is_survey ? INT64_MAX : chunk->lead + chunk->file->counts.bytes - pass->cut_bytes;
  size = lam_min(size, left);
  LAM_TRY(lam_bytes_reserve(text, lam_max(size - text->size, 0) + SLACK, &chunk->error));
  while (text->size < size && !chunk->is_last) {
    int64_t before = text->size;
    LAM_TRY(lam_text_stream_read(pass->stream, size - before, text, &chunk->error));
    chunk->is_last = text->size == before;
  }
  if (!pass->is_survey && chunk->is_last)
    return LAM_FAIL(&chunk->error, LAM_ERROR_IO, "the file changed while it was read");
  chunk->is_last |= text->size >= left;
  text->size = lam_min(text->size, left);
  text->data[text->size] = '\n';
  return LAM_OK;
}

static lam_status find_cut(lam_text_pass *pass, lam_chunk *chunk, int64_t first_size,
                           int64_t *cut) {
  lam_text_file *file = chunk->file;
  for (int64_t size = first_size;; size = 2 * chunk->text.size) {
    lam_status status = size > 2 * LONGEST_ROW
                            ? LAM_FAIL(&chunk->error, LAM_ERROR_MEMORY, "over 1 GiB")
                            : fill(pass, chunk, size);
    if (status == LAM_ERROR_MEMORY && size > first_size) {
      chunk->fault_byte = chunk->start;
      lam_error_at(&chunk->error, status, "the row does not end, perhaps for want of a quote");
    }
    LAM_TRY(status);
    if (!file->is_laid_out)
      LAM_TRY(format_of(file)->lay_out(chunk));
    int64_t start = pass->cut_bytes == 0 ? file->first_byte : chunk->lead;
    if (!file->is_laid_out || (start >= chunk->text.size && !chunk->is_last))
      continue;
    chunk->start = start;
    *cut = chunk->is_last ? chunk->text.size : format_of(file)->cut(chunk);
    if (chunk->is_last || *cut > start)
      return LAM_OK;
  }
}

static void end_file(lam_text_pass *pass) {
  lam_text_stream_close(pass->stream);
  pass->stream = NULL;
  pass->rest.size = pass->cut_bytes = 0;
  pass->next_file++;
}

void lam_text_pass_skip_file(lam_text_pass *pass) {
  end_file(pass);
  pass->lines = 0;
}

/* Leaves the text empty if it fails. The chunk is then read in its turn, which reports why. */
static void read_ahead(const lam_text_pass *pass, lam_chunk *chunk, lam_text_place place) {
  lam_range range = {place.offset, lam_min(pass->chunk_bytes, place.source->size - place.offset)};
  int64_t lead = pass->chunk_bytes / LEAD_SHARE;
  if (range.size > 0 &&
      lam_bytes_reserve(&chunk->text, lead + pass->chunk_bytes + SLACK, NULL) == LAM_OK &&
      lam_source_read(place.source, range, chunk->text.data + lead, NULL) == LAM_OK) {
    chunk->lead = lead;
    chunk->text.size = lead + range.size;
  }
}

/* Starts the text with what was left over, and keeps what was read ahead if that follows it. */
static lam_status take_rest(lam_text_pass *pass, lam_chunk *chunk, lam_text_place ahead) {
  lam_bytes *text = &chunk->text;
  lam_text_place next = lam_text_stream_place(pass->stream);
  int64_t fresh = text->size - chunk->lead, rest = pass->rest.size;
  if (fresh > 0 && next.source == ahead.source && next.offset == ahead.offset)
    lam_text_stream_skip(pass->stream, fresh);
  else
    chunk->lead = text->size = fresh = 0;
  if (rest > chunk->lead) {
    LAM_TRY(lam_bytes_reserve(text, rest - chunk->lead, &chunk->error));
    memmove(text->data + rest, text->data + chunk->lead, (size_t)fresh);
    chunk->lead = rest;
    text->size = rest + fresh;
  }
  chunk->start = chunk->lead -= rest;
  if (rest > 0)
    memcpy(text->data + chunk->lead, pass->rest.data, (size_t)rest);
  return LAM_OK;
}

static lam_status read_chunk(lam_text_pass *pass, lam_chunk *chunk, lam_text_place ahead) {
  const lam_text_table *table = pass->table;
  lam_bytes *text = &chunk->text;
  if (!pass->stream)
    LAM_TRY(lam_text_stream_open(chunk->file->source, table->settings->options->charset,
                                 table->context->host, &pass->stream, &chunk->error));
  LAM_TRY(take_rest(pass, chunk, ahead));
  int64_t cut = 0;
  LAM_TRY(find_cut(pass, chunk, chunk->lead + pass->rest.size + pass->chunk_bytes, &cut));
  pass->rest.size = 0;
  if (cut < text->size)
    LAM_TRY(lam_bytes_append(&pass->rest, text->data + cut, text->size - cut, &chunk->error));
  text->size = cut;
  chunk->source_position = lam_text_stream_position(pass->stream);
  pass->cut_bytes += cut - chunk->lead;
  if (chunk->is_last)
    end_file(pass);
  return LAM_OK;
}

static int64_t lines_before(const lam_chunk *chunk, int64_t end) {
  return lam_count_lines((lam_span){chunk->text.data + chunk->lead, end - chunk->lead});
}

static lam_status parse_chunk(lam_chunk *chunk) {
  lam_bytes *text = &chunk->text;
  text->data[text->size] = '\0';
  chunk->lines = lines_before(chunk, text->size);
  text->data[text->size] = '\n';
  if (chunk->wanted)
    LAM_TRY(
        lam_builder_start(&chunk->builder, &chunk->table->columns, &chunk->arena, &chunk->error));
  LAM_TRY(format_of(chunk->file)->parse(chunk));
  chunk->builder.length = chunk->rows;
  if (!chunk->wanted || chunk->rows == 0)
    return LAM_OK;
  for (int64_t index = 0; index < chunk->table->columns.child_count; index++)
    if (chunk->wanted[index])
      LAM_TRY(lam_builder_pad(&chunk->builder.children[index], chunk->rows, &chunk->error));
  return lam_builder_export(&chunk->builder, &chunk->arena, &chunk->batch, &chunk->error);
}

static lam_chunk *claim_chunk(lam_text_pass *pass, lam_text_place *ahead) {
  pthread_mutex_lock(&pass->lock);
  lam_chunk *chunk = &pass->chunks[pass->claimed];
  *ahead = pass->next_read;
  ahead->offset += (pass->claimed++ - pass->turn) * pass->chunk_bytes;
  pthread_mutex_unlock(&pass->lock);
  *chunk = (lam_chunk){
      .table = pass->table, .is_survey = pass->is_survey, .wanted = pass->wanted, .fault_byte = -1};
  chunk->text.pool = chunk->rejected.pool = chunk->arena.pool = pass->table->context->host;
  return chunk;
}

/* The chunks before it are all in the hands of running threads. Leaves `file` NULL at the end. */
static void cut_in_turn(lam_text_pass *pass, lam_chunk *chunk, lam_text_place ahead) {
  pthread_mutex_lock(&pass->lock);
  while (chunk != &pass->chunks[pass->turn])
    pthread_cond_wait(&pass->turn_ended, &pass->lock);
  pthread_mutex_unlock(&pass->lock);
  if (pass->next_file < pass->file_count) {
    pass->filled++;
    chunk->file = pass->files[pass->next_file];
    if ((chunk->status = read_chunk(pass, chunk, ahead)) != LAM_OK)
      pass->next_file = pass->file_count;
  }
  pthread_mutex_lock(&pass->lock);
  pass->turn++;
  pass->next_read = lam_text_stream_place(pass->stream);
  pthread_cond_broadcast(&pass->turn_ended);
  pthread_mutex_unlock(&pass->lock);
}

/* A failure stays in its chunk, so that the first one in the input is the one reported. */
static lam_status work_on_chunk(void *state, int64_t index, lam_error *error) {
  (void)index;
  lam_text_pass *pass = state;
  lam_text_place ahead;
  LAM_TRY(lam_context_check(pass->table->context, error));
  lam_chunk *chunk = claim_chunk(pass, &ahead);
  if (ahead.source)
    read_ahead(pass, chunk, ahead);
  cut_in_turn(pass, chunk, ahead);
  if (!chunk->file)
    return LAM_OK;
  int64_t size = chunk->text.size;
  if (chunk->status == LAM_OK && (chunk->status = parse_chunk(chunk)) == LAM_OK) {
    lam_bytes_clear(&chunk->text);
    chunk->text.size = size;
  }
  return LAM_OK;
}

static void clear_chunks(lam_text_pass *pass) {
  for (; pass->claimed > 0; pass->claimed--) {
    lam_chunk *chunk = &pass->chunks[pass->claimed - 1];
    if (chunk->batch.release)
      chunk->batch.release(&chunk->batch);
    lam_builder_clear(&chunk->builder);
    lam_bytes_clear(&chunk->text);
    lam_bytes_clear(&chunk->rejected);
    lam_arena_clear(&chunk->arena);
  }
  pass->turn = pass->filled = pass->taken = 0;
}

static lam_status report(const lam_text_pass *pass, const lam_chunk *chunk, lam_error *error) {
  if (error)
    *error = chunk->error;
  if (chunk->fault_byte >= 0)
    lam_error_at(error, chunk->status, "line %" PRId64,
                 pass->lines + 1 + lines_before(chunk, chunk->fault_byte));
  return lam_error_at(error, chunk->status, "%s", lam_source_name(chunk->file->source));
}

static int64_t round_bytes(const lam_text_table *table) {
  return lam_pool_limit(table->context->host) / BUDGET_SHARE;
}

static void fit_chunks_to_columns(lam_text_pass *pass) {
  const lam_text_table *table = pass->table;
  int64_t bytes = lam_min(table->survey.member_count * COLUMN_BYTES, round_bytes(table));
  if (bytes > pass->usual_bytes && table->settings->options->row_limit == 0) {
    pass->usual_bytes = bytes;
    pass->chunk_count = lam_min(pass->chunk_count, round_bytes(table) / bytes);
  }
  int64_t growth = lam_max(pass->wanted ? table->growth : 0, LAM_USUAL_GROWTH);
  pass->chunk_bytes = lam_max(pass->usual_bytes * LAM_USUAL_GROWTH / growth, LAM_KIB);
}

lam_status lam_text_pass_take(lam_text_pass *pass, lam_chunk **chunk, lam_error *error) {
  if (lam_text_pass_is_between_rounds(pass)) {
    clear_chunks(pass);
    fit_chunks_to_columns(pass);
    /* One chunk is all that a small file has, and it starts no thread. */
    bool is_first = pass->next_file == 0 && !pass->stream;
    int64_t count = pass->next_file == pass->file_count ? 0 : is_first ? 1 : pass->chunk_count;
    LAM_TRY(lam_parallel_for(pass->table->context, count, work_on_chunk, pass, error));
  }
  *chunk = pass->taken < pass->filled ? &pass->chunks[pass->taken++] : NULL;
  if (!*chunk)
    return LAM_OK;
  if ((*chunk)->status != LAM_OK)
    return report(pass, *chunk, error);
  pass->lines = (*chunk)->is_last ? 0 : pass->lines + (*chunk)->lines;
  return LAM_OK;
}

lam_status lam_text_pass_open(lam_text_table *table, lam_text_file *const *files, int64_t count,
                              const bool *wanted, lam_text_pass **pass, lam_error *error) {
  int64_t budget = round_bytes(table);
  int64_t chunk_count = lam_min((int64_t)table->context->threads * CHUNKS_PER_THREAD,
                                lam_max(budget / LEAST_CHUNK, 1));
  int64_t bytes = lam_min(lam_max(budget / chunk_count, LEAST_CHUNK), LARGEST_CHUNK);
  bool is_limited = table->settings->options->row_limit > 0;
  lam_text_pass *made = *pass = calloc(1, sizeof *made + (size_t)chunk_count * sizeof(lam_chunk));
  if (!made)
    return LAM_FAIL_MEMORY(error);
  *made = (lam_text_pass){table,
                          files,
                          count,
                          wanted,
                          .usual_bytes =
                              is_limited ? LEAST_CHUNK : bytes - bytes / LEAD_SHARE - LAM_KIB,
                          .rest.pool = table->context->host,
                          .chunks = (void *)(made + 1),
                          .chunk_count = is_limited ? 1 : chunk_count};
  pthread_mutex_init(&made->lock, NULL);
  pthread_cond_init(&made->turn_ended, NULL);
  return LAM_OK;
}

void lam_text_pass_close(lam_text_pass *pass) {
  if (!pass)
    return;
  clear_chunks(pass);
  lam_text_stream_close(pass->stream);
  lam_bytes_clear(&pass->rest);
  pthread_cond_destroy(&pass->turn_ended);
  pthread_mutex_destroy(&pass->lock);
  free(pass);
}
