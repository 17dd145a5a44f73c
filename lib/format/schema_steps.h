/* The steps that the files behind schema.h share. */
#ifndef LAM_FORMAT_SCHEMA_STEPS_H
#define LAM_FORMAT_SCHEMA_STEPS_H

#include "format/annotation.h"
#include "format/key_values.h"
#include "format/schema.h"

/* From the fields' `arrow`, `element` and `nullable`, works out everything else: parents, paths,
 * layouts, levels, value types, the leaves and the indexes of names. */
lam_status lam_schema_finish(lam_schema *schema, lam_arena *arena, lam_error *error);

/* Sets `parent` and `by_name` in the field and below it. */
lam_status lam_field_index(lam_field *field, lam_arena *arena, lam_error *error);

/* Sibling fields with one name. */
typedef struct lam_matches {
  lam_field **fields;
  int64_t count;
} lam_matches;

/* Finds at least one field under an indexed root, or fails with a list of the columns. */
lam_status lam_field_lookup(const lam_field *root, const char *name, lam_matches *matches,
                            lam_error *error);

/* Gives a file's fields the types and metadata that ARROW:schema records, where they agree. */
lam_status lam_schema_apply_arrow(lam_field *root, lam_arena *arena, lam_error *error);

/* Decodes ARROW:schema to fields with `arrow`, `metadata`, children and the dictionary members of
 * `type`. `*is_sound` is false if the text is damaged. */
lam_status lam_arrow_schema_decode(lam_span text, lam_arena *arena, lam_field *root, bool *is_sound,
                                   lam_error *error);

lam_status lam_arrow_schema_encode(const lam_field *root, lam_arena *arena, lam_span *text,
                                   lam_error *error);

/* Drops the metadata that holds only for the field's full type: extension and annotation. */
lam_status lam_field_forget_type(lam_field *field, lam_arena *arena, lam_error *error);

/* Applies the options' three lists of columns to a file's fields, and drops empty groups. */
lam_status lam_schema_select(lam_field *root, const lam_reader_options *options, lam_arena *arena,
                             lam_error *error);

/* How a reader's table differs from the file's. */
typedef struct lam_changes {
  bool rows;
  bool columns; /* some were left out or moved */
  bool added_column;
  const bool *edited; /* for each of the root's children: retyped or partly selected; may be NULL */
} lam_changes;

/* Corrects or drops what other programs noted about the table. The root is indexed. */
lam_status lam_schema_correct_metadata(lam_field *root, const lam_changes *changes,
                                       lam_arena *arena, lam_error *error);

/* The children of an indexed struct that have exactly this name. */
lam_matches lam_field_children_named(const lam_field *field, lam_span name);

static inline bool lam_field_is_list(const lam_field *field) {
  return lam_arrow_type_layout(&field->arrow) > LAM_LAYOUT_STRUCT;
}

static inline bool lam_field_is_leaf(const lam_field *field) {
  return lam_arrow_type_layout(&field->arrow) < LAM_LAYOUT_STRUCT;
}

#endif
