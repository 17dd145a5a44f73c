/* Chooses the sink for a path. */
#include "dataset/target.h"
#include "text/sink.h"

lam_status lam_batch_sink_to_bytes(lam_context *context, const lam_sink *bytes,
                                   const lam_target_options *options, lam_batch_sink *sink,
                                   lam_error *error) {
  lam_file_format format =
      options->format < 0 ? lam_format_of_path(bytes->name) : (lam_file_format)options->format;
  if (format == LAM_FORMAT_PARQUET)
    return lam_batch_sink_to_parquet(context, bytes, &options->writer, options->stats, sink, error);
  lam_text_sink_options text = {format,
                                lam_compression_of_path(bytes->name),
                                options->writer.compression_level,
                                options->is_terminal,
                                options->keeps_formulas,
                                options->stats,
                                options->formulas};
  return lam_batch_sink_to_text(context, bytes, &text, sink, error);
}

lam_status lam_batch_sink_to_path(lam_context *context, const char *path,
                                  const lam_target_options *options, lam_batch_sink *sink,
                                  lam_error *error) {
  lam_sink bytes;
  if (lam_target_is_folder(options))
    return lam_batch_sink_to_folder(context, path, options, sink, error);
  LAM_TRY(lam_sink_to_path(path, &options->file, &bytes, error));
  return lam_batch_sink_to_bytes(context, &bytes, options, sink, error);
}
