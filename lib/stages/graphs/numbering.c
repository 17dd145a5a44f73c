/* Checks ids, and brings integers to one width. */
#include "stages/graphs/numbering.h"

#include <inttypes.h>

enum { BYTES_PER_INTEGER = 48, BYTES_PER_STRING = 104 };

static const lam_flat_type any_bytes = {
    {.kind = LAM_ARROW_LARGE_BINARY}, "Z", LAM_LAYOUT_LARGE_BYTES, LAM_DOMAIN_BYTES, 0};

static bool is_integer(const lam_flat_type *type) {
  return type->arrow.kind == LAM_ARROW_INTEGER;
}

static bool is_uint64(const lam_flat_type *type) {
  return type->arrow.is_unsigned && type->width == LAM_WORD;
}

static lam_flat_type word_type(bool is_unsigned) {
  return lam_flat_type_for(
      (lam_arrow_type){LAM_ARROW_INTEGER, .is_unsigned = is_unsigned, .width = LAM_WORD});
}

static const char *kind_of(const lam_flat_type *type) {
  return is_integer(type) ? "integers" : lam_arrow_type_is_text(&type->arrow) ? "strings" : "bytes";
}

int64_t lam_numbering_window_rows(const lam_id_column *column) {
  return lam_window_rows(column->stage,
                         is_integer(&column->type) ? BYTES_PER_INTEGER : BYTES_PER_STRING);
}

static lam_status fail_type(const lam_id_column *column, const char *wanted) {
  char name[LAM_FORMAT_BYTES];
  lam_arrow_type_describe(&column->type.arrow, name, sizeof name);
  return LAM_FAIL(column->stage->error, LAM_ERROR_ARGUMENT, "%s must be %s, not %s", column->name,
                  wanted, name);
}

lam_status lam_numbering_prepare(lam_numbering *numbering, const lam_id_column *column) {
  const lam_flat_type *type = &column->type;
  if (!is_integer(type) && type->domain != LAM_DOMAIN_BYTES && type->layout != LAM_LAYOUT_NULL)
    return fail_type(column, "integers or strings");
  if (numbering->map.fields)
    lam_key_map_move(&numbering->map, column->stage);
  if (lam_numbering_count(numbering) > 0)
    return LAM_OK;
  lam_key_map_close(&numbering->map);
  numbering->type = type->layout == LAM_LAYOUT_NULL ? word_type(false) : *type;
  lam_flat_type key = is_integer(&numbering->type) ? word_type(false) : any_bytes;
  return lam_key_map_open(column->stage, &key, (int32_t[]){0}, 1, &numbering->map);
}

lam_status lam_fault_word(lam_stage *stage, uint64_t **word) {
  LAM_TRY(LAM_TEMPORARY(stage, *word, 1));
  stage->ops.backend->stages->fill(&stage->ops, *word, UINT8_MAX, LAM_WORD);
  return LAM_OK;
}

lam_status lam_fault_read(lam_stage *stage, const uint64_t *word, uint64_t *fault) {
  LAM_TRY(LAM_TO_HOST(stage, word, word, 1));
  *fault = *word;
  return LAM_OK;
}

/* A window as keys. `step.fault` is NULL if no row can be faulty. */
typedef struct keys {
  lam_gathered gathered;
  lam_view view;
  lam_ids_step step;
} keys;

static lam_status make_keys(const lam_numbering *numbering, const lam_id_column *column,
                            const lam_gathered *gathered, keys *made) {
  lam_stage *stage = column->stage;
  const lam_flat_type *type = &column->type, *own = &numbering->type;
  if (type->layout != LAM_LAYOUT_NULL && strcmp(kind_of(type), kind_of(own)) != 0)
    return fail_type(column, kind_of(own));
  *made = (keys){*gathered, .step = {gathered->window, is_uint64(type) != is_uint64(own)}};
  bool may_fail = made->step.refuses_top_bit || lam_gathered_has_nulls(gathered, 0);
  if (!may_fail && (!is_integer(own) || type->width == LAM_WORD))
    return LAM_OK;
  if (may_fail)
    LAM_TRY(lam_fault_word(stage, &made->step.fault));
  if (is_integer(own)) {
    LAM_TRY(LAM_TEMPORARY(stage, made->step.words, gathered->window.rows));
    made->view = lam_view_of_values(made->step.words, LAM_WORD, LAM_DOMAIN_SIGNED);
    LAM_TRY(lam_gather_views(stage, &made->view, 1, gathered->window.rows, &made->gathered));
    made->gathered.is_last = gathered->is_last;
  }
  lam_team_check_ids(stage, gathered->window.tiles, true, &made->step);
  return LAM_OK;
}

lam_status lam_numbering_add(lam_numbering *numbering, const lam_id_column *column,
                             const lam_gathered *gathered, lam_added_keys *added) {
  keys made;
  uint64_t fault = LAM_NO_FAULTY_ROW;
  LAM_TRY(make_keys(numbering, column, gathered, &made));
  if (made.step.fault)
    LAM_TRY(lam_fault_read(column->stage, made.step.fault, &fault));
  if (fault != LAM_NO_FAULTY_ROW)
    return LAM_FAIL(column->stage->error, LAM_ERROR_INVALID,
                    "%s: the id at position %" PRId64 " %s", column->name,
                    gathered->first_row + (int64_t)(fault / 2),
                    fault % 2 == 0                ? "is null"
                    : is_uint64(&numbering->type) ? "is negative, and the other ids are uint64"
                                                  : "is too large for int64");
  lam_flat_type *own = &numbering->type;
  if (strcmp(column->type.format, own->format) != 0 && !lam_is_string_layout(own->layout))
    *own = is_integer(own) ? word_type(is_uint64(own)) : any_bytes;
  int64_t most = lam_numbering_count(numbering) + column->expected_rows - gathered->first_row;
  return lam_key_map_add(&numbering->map, &made.gathered, NULL,
                         lam_min(most, column->stage->share / LAM_WORD), added);
}

lam_status lam_numbering_find(lam_numbering *numbering, const lam_id_column *column,
                              const lam_gathered *gathered, int64_t *numbers) {
  keys made;
  LAM_TRY(make_keys(numbering, column, gathered, &made));
  LAM_TRY(lam_key_map_find(&numbering->map, &made.gathered, numbers));
  made.step.numbers = numbers;
  if (made.step.fault)
    lam_team_check_ids(column->stage, gathered->window.tiles, true, &made.step);
  return LAM_OK;
}
