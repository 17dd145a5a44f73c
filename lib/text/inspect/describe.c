/* Opens a file and chooses the form of its description. */
#include "text/inspect/describe.h"

#include <stdio.h>

void lam_arrow_type_text(const lam_field *field, char text[LAM_TYPE_TEXT_BYTES]) {
  char name[LAM_TYPE_TEXT_BYTES - sizeof "dictionary<>"];
  lam_arrow_type_describe(&field->arrow, name, sizeof name);
  snprintf(text, LAM_TYPE_TEXT_BYTES, field->type.index_width ? "dictionary<%s>" : "%s", name);
}

const char *lam_annotation_name(const lam_field *field) {
  lam_logical_type logical;
  enum lam_logical member =
      field->element ? lam_annotation_read(field->element, &logical) : LAM_LOGICAL_NONE;
  return member == LAM_LOGICAL_NONE ? NULL : lam_logical_name(member);
}

lam_status lam_chunk_as_stored(const lam_inspected *file, int64_t row_group, const lam_field *leaf,
                               lam_arena *arena, lam_column_chunk *chunk, lam_error *error) {
  lam_status status = lam_footer_chunk(&file->footer, row_group, leaf->column, arena, chunk, error);
  return status == LAM_ERROR_UNSUPPORTED ? LAM_OK : lam_at_chunk(error, status, row_group, leaf);
}

static lam_status describe(lam_inspected *file, lam_inspect_options options, lam_output *out,
                           lam_error *error) {
  if (options.raw)
    return lam_describe_raw(file, options.pages, out, error);
  LAM_TRY(lam_inspected_parse(file, NULL, error));
  return options.json ? lam_describe_as_json(file, options.pages, out, error)
                      : lam_describe_as_text(file, options, out, error);
}

lam_status lam_inspect(lam_context *context, const lam_source *source, lam_inspect_options options,
                       lam_output *out, lam_error *error) {
  lam_inspected file;
  lam_status status = lam_inspected_open(context, source, &file, error);
  if (status == LAM_OK)
    status = describe(&file, options, out, error);
  lam_arena_clear(&file.arena);
  if (status == LAM_OK)
    return lam_output_flush(out, error);
  lam_output_flush(out, NULL);
  return lam_error_at(error, status, "%s", lam_source_name(source));
}
