/* Adds a row of JSON to the columns that the survey decided on. */
#include "text/read/json.h"

/* Or the types were guessed, and then no one sees the message. */
static lam_status fail_changed(lam_error *error) {
  return LAM_FAIL(error, LAM_ERROR_IO, "the file changed while it was read");
}

static void put_json(lam_output *out, const lam_token *value) {
  if (value->kind == LAM_TOKEN_STRING) {
    lam_put_json_string(out, lam_token_text(value));
    return;
  }
  if (!lam_token_is_nested(value)) {
    lam_put(out, value->text, value->size);
    return;
  }
  bool is_object = value->kind == LAM_TOKEN_OBJECT;
  int64_t index = 0;
  lam_put_text(out, is_object ? "{" : "[");
  for (const lam_token *at = value + 1; at < lam_token_end(value); at = lam_token_end(at)) {
    lam_put(out, is_object && index % 2 ? ":" : ",", index > 0);
    put_json(out, at);
    index++;
  }
  lam_put_text(out, is_object ? "}" : "]");
}

static lam_status add_json_text(lam_builder *builder, const lam_token *value, lam_error *error) {
  lam_output text = {0};
  put_json(&text, value);
  lam_status status = lam_output_flush(&text, error);
  if (status == LAM_OK)
    status = lam_builder_add_bytes(builder, lam_output_span(&text), error);
  lam_output_clear(&text);
  return status;
}

static lam_status add_nested(const lam_survey *survey, lam_builder *builder, const lam_token *value,
                             lam_error *error);

static inline __attribute__((always_inline)) lam_status add_value(const lam_survey *survey,
                                                                  lam_builder *builder,
                                                                  const lam_token *value,
                                                                  lam_error *error) {
  if (value->kind == LAM_TOKEN_NULL)
    return lam_builder_add_null(builder, error);
  if (lam_token_is_nested(value) || survey->is_json)
    return add_nested(survey, builder, value, error);
  return lam_add_field(builder, builder->column->type.kind,
                       value->kind == LAM_TOKEN_NUMBER ? LAM_AS_POINT : survey->readings,
                       lam_token_text(value), error);
}

/* `wanted` is NULL for all members. One that is absent gets its nulls all at once: before its next
 * value, or when the chunk ends. */
static lam_status add_struct(const lam_survey *survey, lam_builder *builder, const lam_token *value,
                             const bool *wanted, lam_error *error) {
  int64_t position = -1;
  for (const lam_token *key = value + 1, *end = lam_token_end(value); key < end;
       key = lam_token_end(key + 1)) {
    if ((position = lam_survey_find_at(survey, lam_token_text(key), position + 1)) < 0)
      return fail_changed(error);
    const lam_survey *member = survey->members[position];
    if (member->position < 0 || (wanted && !wanted[member->position]))
      continue;
    lam_builder *child = &builder->children[member->position];
    if (child->length > builder->length)
      return fail_changed(error);
    if (child->length < builder->length)
      LAM_TRY(lam_builder_add_nulls(child, builder->length - child->length, error));
    LAM_TRY(add_value(member, child, key + 1, error));
  }
  builder->length++;
  return LAM_OK;
}

static lam_status add_nested(const lam_survey *survey, lam_builder *builder, const lam_token *value,
                             lam_error *error) {
  uint8_t kind = builder->column->type.kind;
  const lam_token *end = lam_token_end(value);
  lam_builder *items = builder->children;
  if (builder->column->layout == LAM_LAYOUT_BYTES)
    return add_json_text(builder, value, error);
  if (builder->column->child_count == 0 ||
      (kind == LAM_ARROW_LIST) != (value->kind == LAM_TOKEN_ARRAY))
    return fail_changed(error);
  if (kind == LAM_ARROW_STRUCT)
    return add_struct(survey, builder, value, NULL, error);
  for (const lam_token *at = value + 1; at < end; at = lam_token_end(at)) {
    if (kind == LAM_ARROW_MAP) {
      LAM_TRY(lam_builder_add_bytes(&items->children[0], lam_token_text(at++), error));
      items->length++;
    }
    LAM_TRY(kind == LAM_ARROW_MAP ? add_value(survey->entry, &items->children[1], at, error)
                                  : add_value(survey->item, items, at, error));
  }
  return lam_builder_end_at(builder, items->length, error);
}

lam_status lam_json_build_row(lam_chunk *chunk, const lam_token *row) {
  const lam_survey *rows = &chunk->table->survey;
  if (rows->entry)
    return add_nested(rows, chunk->builder.children, row, &chunk->error);
  return add_struct(rows, &chunk->builder, row, chunk->wanted, &chunk->error);
}
