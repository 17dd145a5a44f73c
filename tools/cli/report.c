/* The commands that report: inspect, verify and devices. */
#include "job.h"
#include "text/pipes.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>

typedef lam_status (*report_on_file)(job *work, const lam_source *source, lam_output *out,
                                     lam_error *error);

static lam_status report_on_each(job *work, report_on_file report, lam_output *out,
                                 lam_error *error) {
  for (int64_t index = 0; index < work->paths.count; index++) {
    lam_source source;
    LAM_TRY(lam_source_from_any_path(work->paths.items[index], work->asked->scratch, true, &source,
                                     error));
    charge_time(work, STAGE_OPEN);
    lam_put(out, "\n", index > 0 && work->asked->command->bit == INSPECT);
    lam_status status = report(work, &source, out, error);
    source.close(source.state);
    LAM_TRY(status);
    charge_time(work, STAGE_READ);
  }
  return LAM_OK;
}

static lam_status run_report(const request *asked, report_on_file report, lam_error *error) {
  job work;
  lam_output out = {.sink = standard_output()};
  lam_status status = start_job(asked, false, &work, error);
  if (status == LAM_OK)
    status = report_on_each(&work, report, &out, error);
  lam_output_clear(&out);
  return end_job(&work, status);
}

static lam_status inspect(job *work, const lam_source *source, lam_output *out, lam_error *error) {
  lam_inspect_options options = work->asked->inspect;
  options.has_color = wants_color();
  return lam_inspect(work->context, source, options, out, error);
}

lam_status run_inspect(const request *asked, lam_error *error) {
  setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters */
  return run_report(asked, inspect, error);
}

static lam_status verify(job *work, const lam_source *source, lam_output *out, lam_error *error) {
  lam_verified checked;
  LAM_TRY(lam_verify(work->context, source, &work->asked->reader, &checked, error));
  work->rows += checked.rows;
  lam_put_visible(out, (lam_span){(const uint8_t *)source->name, (int64_t)strlen(source->name)});
  lam_put_format(out,
                 ": ok (rows %" PRId64 ", row groups %" PRId64 ", pages %" PRId64
                 ", checksums %" PRId64 ", statistics %" PRId64 ", page indexes %" PRId64
                 ", Bloom filters %" PRId64 ")\n",
                 checked.rows, checked.row_groups, checked.pages, checked.checksums,
                 checked.statistics, checked.page_indexes, checked.bloom_filters);
  return lam_output_flush(out, error);
}

lam_status run_verify(const request *asked, lam_error *error) {
  return run_report(asked, verify, error);
}

static lam_status list_devices(const job *work, lam_output *out, lam_error *error) {
  lam_put_format(out, "cpu     %d threads\n", lam_context_threads(work->context));
  int32_t count = lam_device_count();
  lam_device_info gpu;
  for (int32_t index = 0; index < count; index++) {
    LAM_TRY(lam_device_describe(index, &gpu, error));
    lam_put_format(out, "cuda:%-2d %s, %.1f GiB, compute capability %d.%d, %d multiprocessors\n",
                   index, gpu.name, (double)gpu.memory_bytes / (double)LAM_GIB, gpu.compute_major,
                   gpu.compute_minor, gpu.multiprocessors);
  }
  lam_error reason;
  if (count == 0 && lam_device_describe(0, &gpu, &reason) != LAM_OK)
    lam_put_format(out, "(%s)\n", reason.message);
  return lam_output_flush(out, error);
}

lam_status run_devices(const request *asked, lam_error *error) {
  job work;
  lam_output out = {.sink = standard_output()};
  lam_status status = start_job(asked, false, &work, error);
  if (status == LAM_OK)
    status = list_devices(&work, &out, error);
  lam_output_clear(&out);
  return end_job(&work, status);
}
