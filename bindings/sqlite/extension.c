/* What loading the extension adds to a connection. */
#include "extension.h"

SQLITE_EXTENSION_INIT1

enum { OLDEST_SQLITE = 3038000 };

static void release_context(void *context) {
  lam_context_release(context);
}

/* DIRECTONLY keeps the function out of a database's views, triggers and other schema. SQLite
 * applies it to CHECK constraints only if the function is also DETERMINISTIC. */
enum { WRITE_FLAGS = SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC };

__attribute__((visibility("default"))) int
sqlite3_extension_init(sqlite3 *database, char **message, const sqlite3_api_routines *routines) {
  SQLITE_EXTENSION_INIT2(routines)
  lam_context *context = NULL, *branch = NULL;
  lam_error error = {.message = "SQLite 3.38 or later is needed"};
  if (sqlite3_libversion_number() < OLDEST_SQLITE || lam_context_create(NULL, &context, &error) ||
      lam_context_branch(context, &branch, &error)) {
    lam_context_release(context);
    *message = sqlite3_mprintf("lamella: %s", error.message);
    return SQLITE_ERROR;
  }
  int code =
      sqlite3_create_module_v2(database, "lamella", &parquet_module, context, release_context);
  if (code == SQLITE_OK)
    return sqlite3_create_function_v2(database, "lamella_write", -1, WRITE_FLAGS, branch,
                                      write_query, NULL, NULL, release_context);
  lam_context_release(branch);
  return code;
}
