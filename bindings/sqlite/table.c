/* The virtual table: CREATE VIRTUAL TABLE t USING lamella('a.parquet', 'b.parquet').
 *
 * Each statement opens the files afresh, so it sees what they hold now. */
#include "extension.h"

#include <stdlib.h>

enum { FIRST_PATH = 3 /* after the names of the module, the database and the table */ };
#define READER_BYTES ((int64_t)512 << 20)
#define ROW_NUMBER "\x01rowid"

/* The fields that a reader returns. */
typedef struct shape {
  struct ArrowSchema schema;
  value_type type;
} shape;

typedef struct table {
  sqlite3_vtab base;
  lam_context *context;
  char **paths;
  int path_count;
  shape columns;
  int64_t rows;
  bool is_utf8;
  int cursors;
} table;

typedef struct cursor {
  sqlite3_vtab_cursor base;
  lam_file **files;
  const char **names; /* of the columns to read */
  int *places;        /* of each of the table's columns among those, or -1 */
  lam_reader_options options;
  int file;
  int64_t first_row; /* of that file */
  lam_reader *reader;
  shape columns;
  struct ArrowDeviceArray batch;
  int64_t row;
} cursor;

static int fail(table *self, const char *message) {
  sqlite3_free(self->base.zErrMsg);
  self->base.zErrMsg = sqlite3_mprintf("%s", message);
  return SQLITE_ERROR;
}

static void clear_shape(shape *columns) {
  clear_type(&columns->type);
  if (columns->schema.release)
    columns->schema.release(&columns->schema);
}

static int open_reader(table *self, lam_file *file, const lam_reader_options *options,
                       lam_reader **reader, shape *columns) {
  lam_error error;
  if (lam_reader_open(self->context, &file, 1, options, reader, &error) ||
      lam_reader_schema(*reader, &columns->schema, &error))
    return fail(self, error.message);
  int code = parse_type(&columns->schema, &columns->type);
  return code == SQLITE_MISMATCH ? fail(self, "a column has a type that SQLite is not given")
                                 : code;
}

/* An argument comes as it was typed, with its quotes. */
static char *unquote(const char *typed) {
  char *text = sqlite3_mprintf("%s", typed), *to = text, quote = *typed;
  if (!text || (quote != '\'' && quote != '"'))
    return text;
  for (typed++; typed[0] && typed[1]; typed += 1 + (*typed == quote))
    *to++ = *typed;
  *to = '\0';
  return text;
}

static int describe_files(table *self) {
  int code = SQLITE_OK;
  for (int i = 0; i < self->path_count && code == SQLITE_OK; i++) {
    lam_file *file;
    lam_reader *reader = NULL;
    lam_error error;
    if (lam_file_open_path(self->context, self->paths[i], &file, &error))
      return fail(self, error.message);
    self->rows += lam_file_rows(file);
    code = i == 0 ? open_reader(self, file, NULL, &reader, &self->columns) : SQLITE_OK;
    lam_reader_close(reader);
    lam_file_release(file);
  }
  return code;
}

static int declare(table *self, sqlite3 *database) {
  const value_type *columns = &self->columns.type;
  sqlite3_str *text = sqlite3_str_new(database);
  sqlite3_str_appendall(text, "CREATE TABLE x(");
  for (int64_t i = 0; i < columns->child_count; i++)
    sqlite3_str_appendf(text, "%s\"%w\" %s", i ? "," : "", columns->children[i].name,
                        declared_type(&columns->children[i]));
  sqlite3_str_appendchar(text, 1, ')');
  char *statement = sqlite3_str_finish(text);
  int code = statement ? sqlite3_declare_vtab(database, statement) : SQLITE_NOMEM;
  sqlite3_free(statement);
  return code == SQLITE_ERROR ? fail(self, sqlite3_errmsg(database)) : code;
}

/* A database in UTF-16 orders its text by those bytes. */
static bool orders_as_utf8(sqlite3 *database) {
  sqlite3_stmt *statement = NULL;
  bool is_utf8 = sqlite3_prepare_v2(database, "SELECT length(CAST('a' AS BLOB))", -1, &statement,
                                    NULL) == SQLITE_OK &&
                 sqlite3_step(statement) == SQLITE_ROW && sqlite3_column_int(statement, 0) == 1;
  sqlite3_finalize(statement);
  return is_utf8;
}

static int start_table(table *self, sqlite3 *database, int count, const char *const *typed) {
  if (count < 1)
    return fail(self, "name the files to read, as in lamella('data.parquet')");
  if (!(self->paths = calloc((size_t)count, sizeof *self->paths)))
    return SQLITE_NOMEM;
  for (; self->path_count < count; self->path_count++) {
    if (!(self->paths[self->path_count] = unquote(typed[self->path_count])))
      return SQLITE_NOMEM;
  }
  /* Otherwise the views and triggers of a database from elsewhere could copy the user's files. */
  sqlite3_vtab_config(database, SQLITE_VTAB_DIRECTONLY);
  self->is_utf8 = orders_as_utf8(database);
  int code = describe_files(self);
  return code == SQLITE_OK ? declare(self, database) : code;
}

static int disconnect(sqlite3_vtab *base) {
  table *self = (table *)base;
  for (int i = 0; i < self->path_count; i++)
    sqlite3_free(self->paths[i]);
  free(self->paths);
  clear_shape(&self->columns);
  sqlite3_free(base->zErrMsg);
  free(self);
  return SQLITE_OK;
}

static int connect(sqlite3 *database, void *context, int count, const char *const *arguments,
                   sqlite3_vtab **result, char **message) {
  table *self = calloc(1, sizeof *self);
  if (!self)
    return SQLITE_NOMEM;
  self->context = context;
  int code = start_table(self, database, count - FIRST_PATH, arguments + FIRST_PATH);
  if (code == SQLITE_OK) {
    *result = &self->base;
    return code;
  }
  *message = sqlite3_mprintf("%s", self->base.zErrMsg ? self->base.zErrMsg : sqlite3_errstr(code));
  disconnect(&self->base);
  return code;
}

/* One function for both would make `lamella` a table of its own. */
static int create(sqlite3 *database, void *context, int count, const char *const *arguments,
                  sqlite3_vtab **result, char **message) {
  return connect(database, context, count, arguments, result, message);
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *plan) {
  const table *self = (const table *)base;
  plan->estimatedRows = self->rows;
  plan->estimatedCost = (double)self->rows + 1;
  return plan_scan(&self->columns.type, self->is_utf8, plan);
}

static void release_batch(cursor *self) {
  if (self->batch.array.release)
    self->batch.array.release(&self->batch.array);
}

static void close_file(cursor *self) {
  release_batch(self);
  lam_reader_close(self->reader);
  self->reader = NULL;
  clear_shape(&self->columns);
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  cursor *self = (cursor *)base;
  table *owner = (table *)base->pVtab;
  close_file(self);
  for (int i = 0; self->files && i < owner->path_count; i++)
    lam_file_release(self->files[i]);
  lam_filter_free((lam_filter *)self->options.filter);
  free(self->files);
  free(self->names);
  free(self->places);
  free(self);
  if (--owner->cursors == 0)
    lam_context_trim(owner->context);
  return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  table *owner = (table *)base;
  size_t columns = (size_t)owner->columns.type.child_count;
  cursor *self = calloc(1, sizeof *self);
  lam_error error;
  if (!self)
    return SQLITE_NOMEM;
  owner->cursors++;
  self->base.pVtab = base;
  self->files = calloc((size_t)owner->path_count, sizeof(lam_file *));
  self->names = calloc(columns, sizeof *self->names);
  self->places = calloc(columns, sizeof *self->places);
  int code = self->files && self->names && self->places ? SQLITE_OK : SQLITE_NOMEM;
  if (code == SQLITE_OK && lam_file_open_paths(owner->context, (const char *const *)owner->paths,
                                               owner->path_count, self->files, &error))
    code = fail(owner, error.message);
  if (code == SQLITE_OK)
    *result = &self->base;
  else
    close_cursor(&self->base);
  return code;
}

static int open_file(cursor *self, table *owner) {
  int code =
      open_reader(owner, self->files[self->file], &self->options, &self->reader, &self->columns);
  for (int64_t i = 0; code == SQLITE_OK && i < owner->columns.type.child_count; i++) {
    const value_type *declared = &owner->columns.type.children[i];
    char message[LAM_ERROR_MESSAGE_BYTES];
    if (self->places[i] < 0 ||
        (self->columns.type.child_count == self->options.columns.count + 1 &&
         have_same_values(declared, &self->columns.type.children[self->places[i]])))
      continue;
    code = fail(owner, sqlite3_snprintf(sizeof message, message,
                                        "%s: column \"%s\" has another type than in the table",
                                        owner->paths[self->file], declared->name));
  }
  return code;
}

static int next_batch(cursor *self) {
  table *owner = (table *)self->base.pVtab;
  lam_error error;
  release_batch(self);
  self->row = 0;
  for (; self->file < owner->path_count; self->file++) {
    int code = self->reader ? SQLITE_OK : open_file(self, owner);
    if (code == SQLITE_OK && lam_reader_next(self->reader, &self->batch, &error))
      code = fail(owner, error.message);
    if (code != SQLITE_OK || self->batch.array.release)
      return code;
    close_file(self);
    self->first_row += lam_file_rows(self->files[self->file]);
  }
  return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                      sqlite3_value **values) {
  (void)number, (void)count;
  cursor *self = (cursor *)base;
  const value_type *columns = &((const table *)base->pVtab)->columns.type;
  close_file(self);
  lam_filter_free((lam_filter *)self->options.filter);
  self->options = (lam_reader_options){.columns = {self->names, 0},
                                       .filter = make_filter(columns, plan, values),
                                       .row_number_column = ROW_NUMBER,
                                       .memory_budget = READER_BYTES};
  for (int64_t i = 0; i < columns->child_count; i++) {
    self->places[i] = plan_uses_column(plan, i) ? (int)self->options.columns.count++ : -1;
    if (self->places[i] >= 0)
      self->names[self->places[i]] = columns->children[i].name;
  }
  self->file = 0;
  self->first_row = 0;
  return next_batch(self);
}

static int next_row(sqlite3_vtab_cursor *base) {
  cursor *self = (cursor *)base;
  return ++self->row < self->batch.array.length ? SQLITE_OK : next_batch(self);
}

static int is_at_end(sqlite3_vtab_cursor *base) {
  return !((cursor *)base)->batch.array.release;
}

static int get_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
  const cursor *self = (const cursor *)base;
  int place = self->places[column];
  if (place >= 0)
    give_value(result, &self->columns.type.children[place], self->batch.array.children[place],
               self->row);
  return SQLITE_OK;
}

static int get_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  const cursor *self = (const cursor *)base;
  const struct ArrowArray *numbers = self->batch.array.children[self->options.columns.count];
  *rowid =
      self->first_row + ((const int64_t *)numbers->buffers[1])[numbers->offset + self->row] + 1;
  return SQLITE_OK;
}

const sqlite3_module parquet_module = {.xCreate = create,
                                       .xConnect = connect,
                                       .xBestIndex = choose_plan,
                                       .xDisconnect = disconnect,
                                       .xDestroy = disconnect,
                                       .xOpen = open_cursor,
                                       .xClose = close_cursor,
                                       .xFilter = start_scan,
                                       .xNext = next_row,
                                       .xEof = is_at_end,
                                       .xColumn = get_column,
                                       .xRowid = get_rowid};
