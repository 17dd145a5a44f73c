/* Where bytes come from and where they go.
 *
 * Sources and sinks are plain tables of functions. Whatever takes one owns it from then on, also
 * when the call fails. */
#ifndef LAMELLA_IO_H
#define LAMELLA_IO_H

#include <lamella/status.h>

typedef struct lam_read_request {
  int64_t offset;
  int64_t size;
  void *bytes;
  int64_t count; /* for the source to set: how many bytes it has read */
} lam_read_request;

typedef struct lam_source {
  void *state;
  const char *name; /* for messages; lives until `close` */
  int64_t size;
  const void *memory; /* all the bytes, if they are in host memory; `read` is then not called */
  /* Reads up to `size` bytes and sets `*count`; 0 means the end. Called from several threads. */
  lam_status (*read)(void *state, int64_t offset, int64_t size, void *bytes, int64_t *count,
                     lam_error *error);
  void (*close)(void *state); /* may be NULL */
  /* Ranges at most this far apart are asked for as one, of up to 8 MiB. 0: 64 KiB. Negative: each
   * range is read when it is needed, as suits a local file. */
  int64_t gap_bytes;
  /* Gets all the ranges that a batch needs, ascending, in one call. `read` is asked for whatever it
   * leaves. Called from several threads; may be NULL. */
  lam_status (*read_many)(void *state, lam_read_request *requests, int64_t count, lam_error *error);
  uint64_t reserved[6];
} lam_source;

typedef struct lam_sink {
  void *state;
  const char *name; /* for messages; lives until `close` */
  /* Writes all the bytes. Calls come one at a time with `offset` at the end of the last, so it
   * can be ignored, unless `any_order` is set: then they come from several threads at once. */
  lam_status (*write)(void *state, int64_t offset, const void *bytes, int64_t size,
                      lam_error *error);
  bool any_order;
  lam_status (*commit)(void *state, lam_error *error); /* the output is whole; may be NULL */
  void (*close)(void *state); /* discards output that was not committed; may be NULL */
  uint64_t reserved[8];
} lam_sink;

typedef struct lam_file_sink_options {
  bool overwrite;
  bool no_sync;
  uint64_t reserved[4];
} lam_file_sink_options;

/* Host memory that a sink fills. Reusing one for the next file reuses its capacity. */
typedef struct lam_memory_output {
  void *bytes; /* from malloc, or NULL; the caller frees it */
  int64_t size;
  int64_t capacity;
  bool fixed; /* `bytes` is any memory of the caller's: fail rather than grow it */
} lam_memory_output;

LAM_API lam_status lam_source_from_path(const char *path, lam_source *source, lam_error *error);

/* The bytes stay valid until every file and reader on the source is closed. */
LAM_API void lam_source_from_memory(const void *bytes, int64_t size, lam_source *source);

/* The file appears under `path` whole, at commit, or not at all. */
LAM_API lam_status lam_sink_to_path(const char *path, const lam_file_sink_options *options,
                                    lam_sink *sink, lam_error *error);

/* Writes in order to a descriptor, such as a pipe, and leaves it open. `name` is borrowed. */
LAM_API void lam_sink_to_descriptor(int descriptor, const char *name, lam_sink *sink);

LAM_API lam_status lam_sink_to_memory(lam_memory_output *output, lam_sink *sink, lam_error *error);

#endif
