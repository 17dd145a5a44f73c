/* The SQLite extension: Parquet files as virtual tables, and queries as Parquet files. */
#ifndef LAM_SQLITE_EXTENSION_H
#define LAM_SQLITE_EXTENSION_H

#include <lamella/lamella.h>
#include <sqlite3ext.h>
#include <string.h>

SQLITE_EXTENSION_INIT3

typedef enum value_kind {
  KIND_NULL,
  KIND_BOOLEAN,
  KIND_SIGNED,
  KIND_UNSIGNED,
  KIND_FLOAT,
  KIND_DECIMAL,
  KIND_DATE,
  KIND_TIMESTAMP,
  KIND_TIME,
  KIND_TEXT,
  KIND_BLOB,
  KIND_STRUCT,
  KIND_LIST
} value_kind;

typedef enum value_layout { LAYOUT_FIXED, LAYOUT_OFFSETS, LAYOUT_VIEWS } value_layout;

/* An Arrow field, parsed once. It points into its ArrowSchema. */
typedef struct value_type {
  const char *name;
  value_kind kind;
  value_layout layout;
  int width;       /* bytes of a value or an offset, or the items of a list of fixed size */
  int scale;       /* digits after the point, of a decimal or of seconds */
  int64_t per_day; /* units of a date or a timestamp */
  int index_width; /* of a dictionary, or 0 */
  int64_t child_count;
  struct value_type *children;
} value_type;

/* types.c: fails with SQLITE_MISMATCH or SQLITE_NOMEM. Clear the type also after a failure. */
int parse_type(const struct ArrowSchema *schema, value_type *type);
void clear_type(value_type *type);
const char *declared_type(const value_type *type);
bool have_same_values(const value_type *one, const value_type *other);

/* values.c */
void give_value(sqlite3_context *result, const value_type *type, const struct ArrowArray *array,
                int64_t row);

/* The day, from 1970, of a text that starts as "2024-01-31" does. */
bool parse_day(const char *text, int64_t *day);

/* conditions.c: chooses the constraints to push down, and writes them and the columns in `idxStr`.
 */
int plan_scan(const value_type *table, bool is_utf8, sqlite3_index_info *plan);
bool plan_uses_column(const char *plan, int64_t column);

/* A filter that keeps at least the rows that SQLite will, or NULL. */
lam_filter *make_filter(const value_type *table, const char *plan, sqlite3_value **values);

/* table.c and write.c: their user data is a context. */
extern const sqlite3_module parquet_module;
void write_query(sqlite3_context *call, int count, sqlite3_value **arguments);

static inline int code_of(lam_status status) {
  return status == LAM_OK ? SQLITE_OK : SQLITE_ERROR;
}

#endif
