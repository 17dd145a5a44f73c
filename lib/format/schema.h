/* A schema as a tree of Arrow fields, with the Parquet column behind each leaf. */
#ifndef LAM_FORMAT_SCHEMA_H
#define LAM_FORMAT_SCHEMA_H

#include "format/arrow_type.h"
#include "format/footer.h"
#include <lamella/reader.h>

LAM_BEGIN_C

/* A list has one child, and a map one struct child. */
typedef struct lam_field {
  const char *name;
  const char *path; /* with dots, for messages */
  struct lam_field *parent;
  struct lam_field *children;
  int64_t child_count;
  uint8_t layout; /* enum lam_layout; for a leaf, that of `type` */
  bool nullable;
  lam_levels levels;
  int32_t list_size;   /* of LAM_LAYOUT_FIXED_LIST */
  lam_value_type type; /* of a leaf */
  int64_t column;      /* of a leaf: its position among the file's column chunks */
  int64_t first_leaf;  /* the field's leaves in lam_schema.leaves */
  int64_t leaf_count;
  lam_arrow_type arrow;       /* for a dictionary, the type of its values */
  lam_key_values metadata;    /* Arrow's; the root's is the file's */
  bool is_map_key;            /* Arrow allows it no null, even where a file makes it `nullable` */
  const char *refusal;        /* why the field cannot be read; no selected field has one */
  lam_span repeated_name;     /* of a list: its repeated node in the Parquet schema */
  struct lam_field **by_name; /* of a struct: its children, sorted by name and then position */
  const lam_schema_element *element; /* what describes it in a file; NULL for a map's entries */
} lam_field;

/* The id that a file gives the field, or -1. */
static inline int32_t lam_field_id(const lam_field *field) {
  return field->element && LAM_HAS(field->element, LAM_ELEMENT_FIELD_ID) &&
                 field->element->field_id >= 0
             ? field->element->field_id
             : -1;
}

/* Everything in it lives in the arena that it was made with. */
typedef struct lam_schema {
  lam_field root;     /* a struct that is never null, with all levels 0 */
  lam_field **leaves; /* depth first */
  int64_t leaf_count;
} lam_schema;

/* The fields that a reader with these options returns, without the row number. It looks at the
 * lists of columns and ids, `int96_unit`, and whether rows are selected, which can make metadata
 * false. Every struct in it has a leaf, except perhaps the root. It may point into the footer. */
lam_status lam_schema_from_footer(const lam_footer *footer, const lam_reader_options *options,
                                  lam_arena *arena, lam_schema *schema, lam_error *error);

/* The fields that a writer stores for an Arrow struct; leaf N is column N. Nothing in it points
 * into `arrow`. */
lam_status lam_schema_from_arrow(const struct ArrowSchema *arrow, lam_arena *arena,
                                 lam_schema *schema, lam_error *error);

/* Corrects the metadata that describes one file's rows, for a schema that stands for several. */
lam_status lam_schema_forget_rows(lam_schema *schema, lam_arena *arena, lam_error *error);

/* An independent ArrowSchema. `row_number_column`, unless NULL, is added last as an int64. */
lam_status lam_schema_export(const lam_schema *schema, const char *row_number_column,
                             struct ArrowSchema *arrow, lam_error *error);

/* The field that a user's column name means. The error lists the columns there are. */
lam_status lam_schema_find(const lam_schema *schema, const char *name, const lam_field **field,
                           lam_error *error);

/* Fails, naming the column, unless both have the same Arrow names, types and nullability. */
lam_status lam_schema_match(const lam_schema *expected, const lam_schema *actual, lam_error *error);

/* A leaf's `path_in_schema`, for a schema from lam_schema_from_arrow. */
lam_status lam_schema_column_path(const lam_field *leaf, lam_arena *arena, lam_span **parts,
                                  int64_t *count, lam_error *error);

/* Appends a whole footer for a schema from lam_schema_from_arrow: the metadata with
 * ARROW:schema and the column orders, its length, and the magic. */
lam_status lam_footer_write(const lam_schema *schema, const lam_row_group *row_groups,
                            int64_t row_group_count, lam_bytes *bytes, lam_error *error);

LAM_END_C

#endif
