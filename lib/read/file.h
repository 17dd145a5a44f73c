/* An open file: its source and its parsed footer. */
#ifndef LAM_READ_FILE_H
#define LAM_READ_FILE_H

#include "core/context.h"
#include "core/source.h"
#include "format/schema.h"

#include <pthread.h>

typedef struct lam_file_index {
  lam_schema schema;
  lam_column_info *columns;
} lam_file_index;

struct lam_file {
  int64_t holders;
  lam_source source;
  lam_arena arena;
  lam_footer footer;
  int64_t *group_starts; /* the first row of each row group */
  int64_t data_end;      /* where the footer starts */
  pthread_mutex_t lock;  /* guards `index`, and `arena` once the file is open */
  lam_file_index *index;
};

static inline lam_range lam_chunk_range(const lam_column_metadata *chunk) {
  lam_range range = {chunk->data_page_offset, chunk->total_compressed_size};
  if (chunk->dictionary_page_offset > 0 && chunk->dictionary_page_offset < range.offset)
    range.offset = chunk->dictionary_page_offset;
  return range;
}

lam_file *lam_file_retain(lam_file *file);

#endif
