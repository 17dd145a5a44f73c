/* The first pass: merges the chunks' surveys, and sets aside what they reject. */
#include "core/source.h"
#include "text/read/pass.h"

#include <inttypes.h>

typedef struct surveying {
  lam_text_table *table;
  lam_text_pass *pass;
  lam_output rejects;
  int64_t rows, bytes_done, bytes_total;
} surveying;

static void finish_file(surveying *work, const lam_text_file *file) {
  const char *name = lam_source_name(file->source);
  if (file->rejects > 0)
    lam_put_note(work->table->notes, "%s: rows set aside in %s: %" PRId64, name,
                 work->table->settings->options->rejects, file->rejects);
  if (file->short_rows > 0)
    lam_put_note(work->table->notes, "%s: rows with too few fields, filled with nulls: %" PRId64,
                 name, file->short_rows);
  if (file->guards > 0)
    lam_put_note(work->table->notes,
                 "%s: values whose first ' is taken to guard a formula, and is left out: %" PRId64
                 "; --keep-formulas keeps it",
                 name, file->guards);
}

static lam_status add_chunk(surveying *work, const lam_chunk *chunk, lam_error *error) {
  lam_text_table *table = work->table;
  const lam_text_options *options = table->settings->options;
  lam_text_file *file = chunk->file;
  file->bytes += chunk->text.size;
  file->rows += chunk->rows;
  file->rejects += chunk->rejects;
  file->short_rows += chunk->short_rows;
  file->guards += chunk->guards;
  work->rows += chunk->rows;
  lam_put(&work->rejects, chunk->rejected.data, chunk->rejected.size);
  if (options->progress)
    options->progress(options->progress_state, work->bytes_done + chunk->source_position,
                      work->bytes_total);
  work->bytes_done += chunk->is_last ? chunk->source_position : 0;
  return lam_survey_merge(&table->survey, &chunk->survey, LAM_MOST_JSON_COLUMNS, &table->arena,
                          error);
}

static lam_status survey_files(surveying *work, lam_error *error) {
  lam_text_table *table = work->table;
  int64_t limit = table->settings->options->row_limit, count = 0;
  lam_text_file **files;
  for (const lam_text_file *file = table->files; file; file = file->next, count++)
    work->bytes_total += lam_max(file->source->size, 0);
  LAM_TRY(lam_arena_take_zeroed(&table->arena, count, sizeof(lam_text_file *), &files, error));
  for (int64_t index = 0; index < count; index++)
    files[index] = index == 0 ? table->files : files[index - 1]->next;
  LAM_TRY(lam_text_pass_open(table, files, count, NULL, &work->pass, error));
  work->pass->is_survey = true;
  for (lam_chunk *chunk;;) {
    LAM_TRY(lam_text_pass_take(work->pass, &chunk, error));
    if (!chunk)
      break;
    LAM_TRY(add_chunk(work, chunk, error));
    /* Past the limit, each later file still adds the columns that it starts with. */
    if (limit > 0 && work->rows >= limit && !chunk->is_last)
      lam_text_pass_skip_file(work->pass);
  }
  for (int64_t index = 0; index < count; index++)
    finish_file(work, files[index]);
  return lam_output_flush(&work->rejects, error);
}

lam_status lam_text_table_survey(lam_text_table *table, lam_error *error) {
  const lam_text_options *options = table->settings->options;
  lam_sink sink = {0};
  surveying work = {table, .rejects.sink = &sink};
  table->arena.pool = table->context->host;
  if (options->rejects)
    LAM_TRY(lam_sink_to_path(options->rejects, &options->rejects_file, &sink, error));
  lam_status status = survey_files(&work, error);
  lam_text_pass_close(work.pass);
  lam_output_clear(&work.rejects);
  if (status == LAM_OK)
    status = lam_survey_decide(&table->survey, table->settings, &table->arena, &table->schema,
                               table->notes, error);
  if (status == LAM_OK && sink.commit)
    status = lam_error_at(error, sink.commit(sink.state, error), "%s", sink.name);
  if (sink.close)
    sink.close(sink.state);
  LAM_TRY(status);
  return lam_column_from_schema(&table->schema, &table->columns, error);
}

void lam_text_table_clear(lam_text_table *table) {
  lam_column_clear(&table->columns);
  lam_arena_clear(&table->arena);
}
