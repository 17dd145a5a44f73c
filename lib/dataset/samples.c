/* Gives lam_sample its files, in a staged folder. */
#include "dataset/samples.h"

#include "dataset/folder.h"

typedef struct writing {
  lam_context *context;
  const lam_target_options *target;
  lam_folder folder;
  lam_writer_stats last, all;
} writing;

static void count_last_file(writing *work) {
  work->all.rows += work->last.rows;
  work->all.row_groups += work->last.row_groups;
  work->all.fragments += work->last.fragments;
  work->all.pages += work->last.pages;
  work->all.bytes += work->last.bytes;
}

static lam_status open_file(void *state, const char *name, lam_batch_sink *sink, lam_error *error) {
  writing *work = state;
  lam_sink bytes;
  count_last_file(work);
  LAM_TRY(lam_folder_add(&work->folder, name, &bytes, error));
  return lam_batch_sink_to_parquet(work->context, &bytes, &work->target->writer, &work->last, sink,
                                   error);
}

lam_status lam_sample_to_folder(lam_context *context, lam_sample_request request,
                                lam_stage_summary *summary, lam_error *error) {
  writing work = {context, .target = request.target};
  if (lam_target_is_folder(request.target) || request.target->format > LAM_FORMAT_PARQUET)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "samples are Parquet files that their batches name");
  lam_status status = lam_folder_open(&work.folder, request.path, &request.target->file, error);
  if (status == LAM_OK)
    status =
        lam_sample(context, request.edges, request.seeds,
                   &(lam_sample_output){&work, .open = open_file}, request.options, summary, error);
  if (status == LAM_OK)
    status = lam_folder_commit(&work.folder, error);
  lam_folder_close(&work.folder);
  count_last_file(&work);
  if (request.target->stats)
    *request.target->stats = work.all;
  return status;
}
