/* Narrows and retypes a file's fields as a reader's options ask.
 *
 * Until lam_schema_finish gives them their meaning, a field's `first_leaf` holds its mark. */
#include "format/schema_steps.h"

enum mark {
  WANTS_PART = 1, /* something below it was named */
  WANTS_WHOLE = 2,
  IS_EDITED = 4 /* it, or something below it, differs from the file's type */
};

typedef struct selection {
  lam_arena *arena;
  lam_error *error;
} selection;

static lam_field *mark_ancestors(lam_field *field, enum mark mark) {
  for (; field->parent->parent; field = field->parent)
    field->parent->first_leaf |= mark;
  return field;
}

static lam_status mark_edited(selection *work, lam_field *leaf) {
  leaf->first_leaf |= IS_EDITED;
  mark_ancestors(leaf, IS_EDITED);
  return lam_field_forget_type(leaf, work->arena, work->error);
}

static bool has_variable_bytes(const lam_field *field) {
  enum lam_layout layout = lam_arrow_type_layout(&field->arrow);
  return layout >= LAM_LAYOUT_BYTES && layout <= LAM_LAYOUT_BYTE_VIEWS;
}

static lam_status make_binary(selection *work, lam_field *leaf) {
  if (!lam_arrow_type_is_text(&leaf->arrow))
    return LAM_OK;
  _Static_assert(LAM_ARROW_STRING - 1 == LAM_ARROW_BINARY &&
                     LAM_ARROW_LARGE_STRING - 1 == LAM_ARROW_LARGE_BINARY &&
                     LAM_ARROW_STRING_VIEW - 1 == LAM_ARROW_BINARY_VIEW,
                 "each string kind follows its binary kind");
  leaf->arrow.kind--;
  return mark_edited(work, leaf);
}

static lam_status make_dictionary(selection *work, lam_field *leaf) {
  if (leaf->type.index_width)
    return LAM_OK;
  leaf->arrow.kind = lam_arrow_type_is_text(&leaf->arrow) ? LAM_ARROW_STRING : LAM_ARROW_BINARY;
  leaf->type.index_width = sizeof(int32_t);
  leaf->type.index_is_signed = true;
  /* The values stay what they were, but an extension type is bound to its storage. */
  bool is_extension = lam_key_values_find(&leaf->metadata, LAM_KEY_EXTENSION_NAME) != NULL;
  return is_extension ? mark_edited(work, leaf) : LAM_OK;
}

typedef lam_status (*leaf_edit)(selection *work, lam_field *leaf);

static lam_status edit_below(selection *work, lam_field *field, leaf_edit edit, int64_t *count) {
  for (int64_t index = 0; index < field->child_count; index++)
    LAM_TRY(edit_below(work, &field->children[index], edit, count));
  if (!has_variable_bytes(field))
    return LAM_OK;
  ++*count;
  return edit(work, field);
}

static lam_status edit_columns(selection *work, lam_field *root, lam_names names, leaf_edit edit) {
  for (int64_t index = 0; names.names && index < names.count; index++) {
    lam_matches matches;
    LAM_TRY(lam_field_lookup(root, names.names[index], &matches, work->error));
    int64_t count = 0;
    for (int64_t match = 0; match < matches.count; match++)
      LAM_TRY(edit_below(work, matches.fields[match], edit, &count));
    if (count == 0)
      return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT,
                      "column \"%s\" holds neither strings nor binary, so it cannot be read as %s",
                      names.names[index], edit == make_binary ? "binary" : "a dictionary");
  }
  return LAM_OK;
}

/* Marks a field, and lists the top-level fields in order of first mention. */
static void mark_wanted(lam_field *field, lam_field **order, int64_t *count) {
  lam_field *top = field;
  while (top->parent->parent)
    top = top->parent;
  if (!(top->first_leaf & (WANTS_PART | WANTS_WHOLE)))
    order[(*count)++] = top;
  field->first_leaf |= WANTS_WHOLE;
  mark_ancestors(field, WANTS_PART);
}

static int64_t mark_id(lam_field *parent, int32_t id, lam_field **order, int64_t *count) {
  int64_t found = 0;
  for (int64_t index = 0; index < parent->child_count; index++) {
    lam_field *child = &parent->children[index];
    if (lam_field_id(child) == id)
      mark_wanted(child, order, count);
    found += lam_field_id(child) == id ? 1 : mark_id(child, id, order, count);
  }
  return found;
}

static lam_status mark_ids(selection *work, lam_field *root, lam_field_ids ids, lam_field **order,
                           int64_t *count) {
  for (int64_t index = 0; index < ids.count; index++) {
    int64_t found = ids.ids[index] < 0 ? 0 : mark_id(root, ids.ids[index], order, count);
    if (found != 1)
      return LAM_FAIL(work->error, LAM_ERROR_ARGUMENT, "%s field has the id %d",
                      found ? "more than one" : "no", (int)ids.ids[index]);
  }
  return LAM_OK;
}

static lam_status mark_columns(selection *work, lam_field *root, lam_names names, lam_field **order,
                               int64_t *count) {
  for (int64_t index = 0; index < names.count; index++) {
    lam_matches matches;
    LAM_TRY(lam_field_lookup(root, names.names[index], &matches, work->error));
    for (int64_t match = 0; match < matches.count; match++)
      mark_wanted(matches.fields[match], order, count);
  }
  return LAM_OK;
}

/* Drops the children that are not wanted or have no leaf, and says whether the field stays. */
static lam_status prune(selection *work, lam_field *field, bool is_wanted, bool *stays) {
  is_wanted |= (field->first_leaf & WANTS_WHOLE) || field->is_map_key;
  *stays = is_wanted || (field->first_leaf & WANTS_PART);
  if (!*stays || lam_field_is_leaf(field))
    return LAM_OK;
  int64_t kept = 0;
  for (int64_t index = 0; index < field->child_count; index++) {
    lam_field *child = &field->children[index];
    bool child_stays;
    LAM_TRY(prune(work, child, is_wanted, &child_stays));
    field->first_leaf |= child_stays ? child->first_leaf & IS_EDITED : IS_EDITED;
    if (child_stays)
      field->children[kept++] = *child;
  }
  field->child_count = kept;
  *stays = kept > 0;
  if (*stays && field->arrow.kind == LAM_ARROW_MAP && field->children->child_count < 2) {
    field->arrow = (lam_arrow_type){.kind = LAM_ARROW_LIST};
    field->children->children->is_map_key = false;
  }
  if (field->first_leaf & IS_EDITED)
    return lam_field_forget_type(field, work->arena, work->error);
  return LAM_OK;
}

/* Makes the root's children those of `order` that stay. */
static lam_status gather(selection *work, lam_field *root, lam_field **order, int64_t count,
                         lam_changes *changes) {
  bool wants_all = !order;
  lam_field *children = root->children;
  bool *edited;
  if (!wants_all)
    LAM_TRY(LAM_NEW(work->arena, children, count, work->error));
  LAM_TRY(LAM_NEW(work->arena, edited, count, work->error));
  int64_t kept = 0;
  for (int64_t index = 0; index < count; index++) {
    lam_field *field = wants_all ? &root->children[index] : order[index];
    bool stays;
    LAM_TRY(prune(work, field, wants_all, &stays));
    if (!stays)
      continue;
    edited[kept] = field->first_leaf & IS_EDITED;
    changes->columns |= edited[kept] || field != &root->children[kept];
    children[kept++] = *field;
  }
  changes->columns |= kept != root->child_count;
  changes->edited = edited;
  root->children = children;
  root->child_count = kept;
  return LAM_OK;
}

lam_status lam_schema_select(lam_field *root, const lam_reader_options *options, lam_arena *arena,
                             lam_error *error) {
  selection work = {arena, error};
  bool chooses = options->columns.names || options->field_ids.ids;
  if (options->columns.names && options->field_ids.ids)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "columns are chosen by name or by id, not by both");
  if (chooses || options->binary_columns.names || options->dictionary_columns.names)
    LAM_TRY(lam_field_index(root, arena, error));
  LAM_TRY(edit_columns(&work, root, options->binary_columns, make_binary));
  LAM_TRY(edit_columns(&work, root, options->dictionary_columns, make_dictionary));
  lam_field **order = NULL;
  int64_t count = root->child_count;
  if (chooses) {
    LAM_TRY(lam_arena_take_zeroed(arena, count + 1, sizeof(lam_field *), &order, error));
    count = 0;
    LAM_TRY(options->columns.names ? mark_columns(&work, root, options->columns, order, &count)
                                   : mark_ids(&work, root, options->field_ids, order, &count));
  }
  lam_changes changes = {.rows = options->row_ranges || options->filter,
                         .added_column = options->row_number_column != NULL};
  LAM_TRY(gather(&work, root, order, count, &changes));
  if (root->metadata.count == 0 || !(changes.rows || changes.columns || changes.added_column))
    return LAM_OK;
  LAM_TRY(lam_field_index(root, arena, error));
  return lam_schema_correct_metadata(root, &changes, arena, error);
}
