/* A stage's result as CSV or JSON. */
#include "stage_job.h"
#include "text/printer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct text_sink {
  lam_sink bytes;
  lam_printer printer;
  struct ArrowSchema schema;
} text_sink;

static lam_status open_text(void *state, struct ArrowSchema *schema, int64_t group_bytes,
                            lam_error *error) {
  (void)group_bytes;
  text_sink *sink = state;
  sink->schema = *schema;
  schema->release = NULL;
  return lam_printer_start(&sink->printer, &sink->schema, error);
}

static lam_status write_text(void *state, struct ArrowDeviceArray *batch, lam_error *error) {
  struct ArrowArray host;
  lam_status status = lam_batch_to_host(batch, &host, error);
  batch->array.release(&batch->array);
  LAM_TRY(status);
  status = lam_printer_print(&((text_sink *)state)->printer, &host, host.length, error);
  host.release(&host);
  return status;
}

static lam_status finish_text(void *state, lam_error *error) {
  text_sink *sink = state;
  LAM_TRY(lam_printer_finish(&sink->printer, error));
  if (sink->printer.formulas > 0)
    fprintf(stderr,
            "lamella: a ' now starts %" PRId64
            " values that a spreadsheet would run; --keep-formulas leaves them as they are\n",
            sink->printer.formulas);
  if (!sink->bytes.commit)
    return LAM_OK;
  return lam_error_at(error, sink->bytes.commit(sink->bytes.state, error), "%s", sink->bytes.name);
}

static void close_text(void *state) {
  text_sink *sink = state;
  if (sink->bytes.close)
    sink->bytes.close(sink->bytes.state);
  lam_printer_clear(&sink->printer);
  if (sink->schema.release)
    sink->schema.release(&sink->schema);
  free(sink);
}

lam_status open_text_sink(const lam_sink *bytes, lam_file_format format, bool keeps_formulas,
                          lam_batch_sink *sink, lam_error *error) {
  text_sink *state = malloc(sizeof *state);
  if (!state) {
    if (bytes->close)
      bytes->close(bytes->state);
    return LAM_FAIL_MEMORY(error);
  }
  *state = (text_sink){*bytes, .printer = {.out.sink = &state->bytes,
                                           .style = (lam_print_style)format,
                                           .keeps_formulas = keeps_formulas}};
  *sink = (lam_batch_sink){state, open_text, write_text, finish_text, .close = close_text};
  return LAM_OK;
}
