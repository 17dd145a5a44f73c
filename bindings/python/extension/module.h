/* The extension offers the C API as plain functions on capsules; the package builds on them.
 *
 * Every call into Lamella that can wait is made without the GIL, since Lamella's threads may need
 * it to call a file object. */
#ifndef LAM_PYTHON_MODULE_H
#define LAM_PYTHON_MODULE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "core/base.h"
#include <lamella/lamella.h>
#include <stdlib.h>
#include <string.h>

#define WITHOUT_GIL(statement)                                                                     \
  do {                                                                                             \
    PyThreadState *thread_ = PyEval_SaveThread();                                                  \
    statement;                                                                                     \
    PyEval_RestoreThread(thread_);                                                                 \
  } while (0)

/* For closing: what the user still has under way stops, and is not waited for to its end. */
#define WHILE_CANCELLED(who, statement)                                                            \
  WITHOUT_GIL(lam_context_cancel((who).shared->context); statement;                                \
              lam_context_resume((who).shared->context))

#define FUNCTION(name) PyObject *name(PyObject *module __attribute__((unused)), PyObject *arguments)

/* Raises the exception for a failed call, and returns NULL. */
PyObject *raise_status(lam_status status, const lam_error *error);

/* A context, and the process that has its threads. */
typedef struct shared_context {
  lam_context *context;
  pid_t process;
} shared_context;

/* What a reader and a writer have in common. */
typedef struct user {
  PyObject *context_capsule;
  shared_context *shared; /* points to `branch` while the user lives */
  shared_context branch;  /* of the capsule's context, so that Ctrl-C cancels no one else */
  PyObject *kept;         /* what Lamella reads from or writes to */
  PyObject *failure;      /* what a file object raised */
} user;

bool start_user(user *who, PyObject *context_capsule, PyObject *kept);
void end_user(user *who);

/* False in the child of a fork, where the context's threads do not exist. */
bool is_own_process(const shared_context *shared);

/* As raise_status, but a file object's own exception comes first. */
PyObject *raise_for_user(user *who, lam_status status, const lam_error *error);

/* Keeps the current exception for raise_for_user. Needs the GIL. */
lam_status keep_failure(user *who, lam_error *error);

/* Between these two, Ctrl-C also cancels the context's work.
 * `is_wanted` may be true only on the main thread, with Python's default handler in place. */
void watch_interrupts(shared_context *shared, bool is_wanted);
void unwatch_interrupts(const shared_context *shared);

/* The pointer in a call's only argument, or NULL with an exception. */
void *capsule_argument(PyObject *arguments, const char *name);

/* Converts None, or a tuple of bytes, which must outlive the result. Free it with free_names. */
bool borrow_names(PyObject *tuple, lam_names *names);
void free_names(lam_names *names);

/* NULL stands for LAM_FORMAT_BY_NAME. */
bool parse_format(const char *option, const char *name, int *format);

/* From the package's tuple of writer options. Free them also after a failure. */
struct lam_target_options;
bool parse_target_options(PyObject *tuple, struct lam_target_options *target);
void free_target_options(struct lam_target_options *target);

/* These take what they are given, also when they fail. */
PyObject *wrap_schema(struct ArrowSchema *schema);
PyObject *wrap_batch(struct ArrowDeviceArray *batch);

/* `names`, unless NULL, are for the copy's children. */
PyObject *wrap_copy(const struct ArrowSchema *schema, const char *const *names);

struct ArrowSchema *unwrap_schema(PyObject *capsule);
struct ArrowDeviceArray *unwrap_batch(PyObject *capsule);

/* stages.c: the package's objects as a stage's ends, and its summary or its exception. */
lam_batch_source source_of(PyObject *object);
lam_batch_sink sink_of(PyObject *object);
bool report_progress(void *function, const char *phase, int64_t done, int64_t total);
PyObject *end_stage(user *who, lam_status status, const lam_stage_summary *summary,
                    const lam_error *error);

FUNCTION(create_context);
FUNCTION(trim_context);
FUNCTION(memory_usage);
FUNCTION(wait_for_device);
FUNCTION(start_watch);
FUNCTION(end_watch);

FUNCTION(list_inputs);
FUNCTION(open_reader);
FUNCTION(reader_schema);
FUNCTION(reader_next);
FUNCTION(reader_stats);
FUNCTION(close_reader);
FUNCTION(pause_reader);
FUNCTION(restart_reader);
FUNCTION(read_table);
FUNCTION(collect_table);
FUNCTION(table_batch);
FUNCTION(table_column);

FUNCTION(open_writer);
FUNCTION(writer_write);
FUNCTION(writer_finish);
FUNCTION(close_writer);

FUNCTION(copy_schema);
FUNCTION(rename_columns);
FUNCTION(schema_fields);
FUNCTION(batch_facts);
FUNCTION(share_batch);
FUNCTION(lend_batch);
FUNCTION(values_address);
FUNCTION(batch_to_host);
FUNCTION(import_array);
FUNCTION(export_array);

FUNCTION(stream_schema);
FUNCTION(stream_next);
FUNCTION(export_stream);

FUNCTION(export_tensor);
FUNCTION(copy_tensor);
FUNCTION(import_tensor);

FUNCTION(make_schema);
FUNCTION(make_array);
FUNCTION(join_arrays);
FUNCTION(slice_array);
FUNCTION(buffer_bytes);

FUNCTION(create_index);
FUNCTION(number_ids);
FUNCTION(index_ids);
FUNCTION(to_block);
FUNCTION(open_blocks);
FUNCTION(next_blocks);
FUNCTION(run_sample);

FUNCTION(run_components);
FUNCTION(run_dedup);
FUNCTION(run_groupby);
FUNCTION(repays_gpu);
FUNCTION(check_output);

FUNCTION(run_partition_step);
FUNCTION(open_folder);
FUNCTION(close_folder);
FUNCTION(outline_schema);

#endif
