/* Cuts files into chunks, parses them on all threads, and hands them out in order. */
#ifndef LAM_TEXT_READ_PASS_H
#define LAM_TEXT_READ_PASS_H

#include "text/read/chunk.h"
#include "text/read/stream.h"

#include <pthread.h>

typedef struct lam_text_pass {
  lam_text_table *table;
  lam_text_file *const *files;
  int64_t file_count;
  const bool *wanted;
  bool is_survey;
  int64_t chunk_bytes; /* in this round: the usual ones, or fewer for sparse rows */
  int64_t usual_bytes;

  pthread_mutex_t lock; /* guards the turns and `next_read` */
  pthread_cond_t turn_ended;
  int64_t claimed, turn;    /* chunks of the round */
  lam_text_place next_read; /* where the chunk whose turn it is will read */

  /* These belong to the thread whose turn it is to cut a chunk. */
  int64_t next_file;
  lam_text_stream *stream;
  lam_bytes rest;    /* what followed the last cut */
  int64_t cut_bytes; /* of the current file */
  int64_t filled;

  lam_chunk *chunks; /* one round */
  int64_t chunk_count, taken;
  int64_t lines; /* of the file, before the next chunk to be taken */
} lam_text_pass;

/* `wanted` is NULL for no columns to be built. Close the pass also after a failure. */
lam_status lam_text_pass_open(lam_text_table *table, lam_text_file *const *files, int64_t count,
                              const bool *wanted, lam_text_pass **pass, lam_error *error);
void lam_text_pass_close(lam_text_pass *pass);

static inline bool lam_text_pass_is_between_rounds(const lam_text_pass *pass) {
  return pass->taken == pass->filled;
}

/* The next chunk, which lasts until the next call, or NULL at the end. */
lam_status lam_text_pass_take(lam_text_pass *pass, lam_chunk **chunk, lam_error *error);

/* Under a row limit, where a round is one chunk: leaves the rest of that chunk's file unread. */
void lam_text_pass_skip_file(lam_text_pass *pass);

#endif
