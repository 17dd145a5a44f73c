/* A data set as a stage's source. */
#include "dataset/members.h"
#include "stages/request.h"

#include <stdlib.h>

typedef struct dataset_source {
  lam_dataset *dataset;
  lam_reader_options options;
  lam_reader_options pass_options;
  lam_scan *scan;
} dataset_source;

static void end_pass(void *state) {
  dataset_source *source = state;
  lam_scan_close(source->scan);
  lam_pass_options_clear(&source->pass_options);
  source->scan = NULL;
}

static lam_status open_pass(void *state, const lam_pass_request *request,
                            struct ArrowSchema *schema, int64_t *rows, lam_error *error) {
  dataset_source *source = state;
  lam_reader_stats stats;
  LAM_TRY(lam_pass_options(&source->options, request, &source->pass_options, error));
  lam_status status =
      lam_scan_open(source->dataset, &source->pass_options, false, &source->scan, error);
  if (status == LAM_OK) {
    lam_scan_get_stats(source->scan, &stats);
    *rows = stats.rows_total;
    status = lam_scan_schema(source->scan, schema, error);
  }
  if (status != LAM_OK)
    end_pass(source);
  return status;
}

static lam_status next_batch(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  return lam_scan_next(((dataset_source *)state)->scan, batch, error);
}

static void close_source(void *state) {
  end_pass(state);
  free(state);
}

lam_status lam_batch_source_from_dataset(lam_dataset *dataset, const lam_reader_options *options,
                                         lam_batch_source *source, lam_error *error) {
  dataset_source *state = malloc(sizeof *state);
  if (!state)
    return LAM_FAIL_MEMORY(error);
  *state = (dataset_source){dataset, .options = *options};
  *source = (lam_batch_source){state, open_pass, next_batch, end_pass, .close = close_source};
  return LAM_OK;
}
