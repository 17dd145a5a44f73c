/* Keeps true what pandas, GeoParquet and Spark noted about a table, once rows or columns have been
 * selected. A note that cannot be corrected is dropped. */
#include "format/json_spans.h"
#include "format/schema_steps.h"

/* Each note is rewritten into `text`, and never grows by more than its own size. */
typedef struct editor {
  const lam_field *root;
  const lam_changes *changes;
  uint8_t *text;
  int64_t size, capacity;
  uint8_t *name; /* room for any string of the note */
  bool is_lost;
  lam_arena *arena;
  lam_error *error;
} editor;

static void put(editor *edit, lam_span text) {
  edit->is_lost |= text.size > edit->capacity - edit->size;
  if (edit->is_lost || text.size == 0)
    return;
  memcpy(edit->text + edit->size, text.data, (size_t)text.size);
  edit->size += text.size;
}

static void put_text(editor *edit, const char *text) {
  put(edit, lam_span_of(text));
}

/* Writes what goes before a member's value. */
static void start_member(editor *edit, lam_span key) {
  if (edit->size > 0 && edit->text[edit->size - 1] != '{' && edit->text[edit->size - 1] != '[')
    put_text(edit, ",");
  put(edit, key);
  put_text(edit, key.size ? ":" : "");
}

static void copy_member(editor *edit, const lam_json_walk *walk) {
  start_member(edit, walk->key);
  put(edit, walk->value);
}

/* Rewrites an object or array through a function that writes what stays of each member. */
static void rewrite(editor *edit, lam_span value, void (*member)(editor *, const lam_json_walk *)) {
  lam_json_walk walk = lam_json_members(value);
  put_text(edit, walk.is_object ? "{" : "[");
  while (lam_json_next(&walk))
    member(edit, &walk);
  put_text(edit, walk.is_object ? "}" : "]");
  edit->is_lost |= !walk.is_complete;
}

/* The position of the column that a JSON string names, or -1 if it is gone or has changed. */
static int64_t intact_column(editor *edit, lam_span name) {
  lam_span text = {edit->name, lam_json_unescape(name, edit->name)};
  if (text.size < 0)
    return -1;
  lam_matches matches = lam_field_children_named(edit->root, text);
  if (matches.count == 0)
    return -1;
  int64_t position = matches.fields[0] - edit->root->children;
  return edit->changes->edited && edit->changes->edited[position] ? -1 : position;
}

/* An index is a column's name, or an object that describes a range of numbers. */
static void pandas_index(editor *edit, const lam_json_walk *walk) {
  if (walk->value.data[0] == '{' ? !edit->changes->rows : intact_column(edit, walk->value) >= 0)
    copy_member(edit, walk);
}

static void pandas_column(editor *edit, const lam_json_walk *walk) {
  lam_span name = lam_json_member(walk->value, "field_name");
  if (intact_column(edit, name.size ? name : lam_json_member(walk->value, "name")) >= 0)
    copy_member(edit, walk);
}

static void pandas_member(editor *edit, const lam_json_walk *walk) {
  start_member(edit, walk->key);
  if (lam_json_is(walk->key, "index_columns"))
    rewrite(edit, walk->value, pandas_index);
  else if (lam_json_is(walk->key, "columns"))
    rewrite(edit, walk->value, pandas_column);
  else
    put(edit, walk->value);
}

static lam_status correct_pandas(editor *edit, lam_span note) {
  rewrite(edit, note, pandas_member);
  return LAM_OK;
}

static bool has_covering_column(editor *edit, lam_span covering) {
  lam_json_walk path = lam_json_members(lam_json_member(lam_json_member(covering, "bbox"), "xmin"));
  return lam_json_next(&path) && intact_column(edit, path.value) >= 0;
}

static void geo_property(editor *edit, const lam_json_walk *walk) {
  if (edit->changes->rows && lam_json_is(walk->key, "geometry_types")) {
    start_member(edit, walk->key);
    put_text(edit, "[]"); /* which means "not known" */
  } else if (lam_json_is(walk->key, "covering")
                 ? has_covering_column(edit, walk->value)
                 : !(edit->changes->rows && lam_json_is(walk->key, "bbox"))) {
    copy_member(edit, walk);
  }
}

static void geo_column(editor *edit, const lam_json_walk *walk) {
  if (intact_column(edit, walk->key) < 0)
    return;
  start_member(edit, walk->key);
  rewrite(edit, walk->value, geo_property);
}

static void geo_member(editor *edit, const lam_json_walk *walk) {
  if (lam_json_is(walk->key, "columns")) {
    start_member(edit, walk->key);
    rewrite(edit, walk->value, geo_column);
  } else if (!lam_json_is(walk->key, "primary_column")) {
    copy_member(edit, walk);
  }
}

static lam_status correct_geo(editor *edit, lam_span note) {
  lam_span primary = lam_json_member(note, "primary_column");
  lam_json_walk columns = lam_json_members(lam_json_member(note, "columns"));
  while (intact_column(edit, primary) < 0 && lam_json_next(&columns))
    primary = columns.key;
  edit->is_lost |= intact_column(edit, primary) < 0;
  rewrite(edit, note, geo_member);
  if (edit->is_lost)
    return LAM_OK;
  edit->size--; /* reopens the object */
  start_member(edit, lam_span_of("\"primary_column\""));
  put(edit, primary);
  put_text(edit, "}");
  return LAM_OK;
}

/* Spark trusts its note over the file's schema, so it must list every column, in order. */
static lam_status correct_spark(editor *edit, lam_span note) {
  lam_span *fields;
  LAM_TRY(LAM_NEW(edit->arena, fields, edit->root->child_count, edit->error));
  lam_json_walk walk = lam_json_members(lam_json_member(note, "fields"));
  while (lam_json_next(&walk)) {
    int64_t position = intact_column(edit, lam_json_member(walk.value, "name"));
    if (position >= 0)
      fields[position] = walk.value;
  }
  edit->is_lost |= edit->changes->added_column;
  put_text(edit, "{\"type\":\"struct\",\"fields\":[");
  for (int64_t index = 0; index < edit->root->child_count; index++) {
    edit->is_lost |= fields[index].size == 0;
    start_member(edit, (lam_span){0});
    put(edit, fields[index]);
  }
  put_text(edit, "]}");
  return LAM_OK;
}

static lam_status drop(editor *edit, lam_span note) {
  (void)note;
  edit->is_lost = true;
  return LAM_OK;
}

static const struct known_note {
  const char *key;
  lam_status (*correct)(editor *edit, lam_span note);
  bool describes_rows; /* otherwise it is a schema, which must list every column */
} known_notes[] = {
    {"pandas", correct_pandas, true},
    {"geo", correct_geo, true},
    {"org.apache.spark.sql.parquet.row.metadata", correct_spark, false},
    {"parquet.avro.schema", drop, false},
    {"avro.schema", drop, false},
    {"parquet.proto.descriptor", drop, false},
    {"parquet.proto.class", drop, false},
    {"iceberg.schema", drop, false},
    {"huggingface", drop, false},
};

lam_status lam_schema_correct_metadata(lam_field *root, const lam_changes *changes,
                                       lam_arena *arena, lam_error *error) {
  for (int64_t index = 0; index < LAM_COUNT_OF(known_notes); index++) {
    const struct known_note *known = &known_notes[index];
    const lam_span *note = lam_key_values_find(&root->metadata, known->key);
    if (!note ||
        !(changes->columns || (known->describes_rows ? changes->rows : changes->added_column)))
      continue;
    editor edit = {.root = root,
                   .changes = changes,
                   .capacity = 2 * note->size,
                   .arena = arena,
                   .error = error};
    LAM_TRY(LAM_NEW(arena, edit.text, edit.capacity + 1, error));
    LAM_TRY(LAM_NEW(arena, edit.name, note->size + 1, error));
    LAM_TRY(known->correct(&edit, *note));
    if (edit.is_lost)
      LAM_TRY(lam_key_values_remove(&root->metadata, known->key, arena, error));
    else
      LAM_TRY(lam_key_values_set(&root->metadata, known->key, (lam_span){edit.text, edit.size},
                                 arena, error));
  }
  return LAM_OK;
}

lam_status lam_schema_forget_rows(lam_schema *schema, lam_arena *arena, lam_error *error) {
  return lam_schema_correct_metadata(&schema->root, &(lam_changes){.rows = true}, arena, error);
}
