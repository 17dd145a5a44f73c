/* The state of one column's decoding, shared by the files that handle its levels and its values. */
#ifndef LAM_CPU_COLUMN_READER_H
#define LAM_CPU_COLUMN_READER_H

#include "cpu/unpack.h"
#include "rules/path.h"

/* A dictionary's byte array, within its page. */
typedef struct lam_word {
  uint32_t start;
  uint32_t size;
} lam_word;

/* Entries are lam_words for an Arrow string, and otherwise in their Arrow form. */
typedef struct lam_read_dictionary {
  const uint8_t *entries;
  const uint8_t *bytes;
  uint32_t count;
  uint32_t longest;
  bool is_valid_text;
  const uint8_t *faults; /* of each entry; NULL if none has one */
} lam_read_dictionary;

/* Where the next value of a page is. Pages of split streams and of delta integers are first
 * rewritten as PLAIN. */
typedef struct lam_page_values {
  int encoding;
  const uint8_t *next;
  const uint8_t *end;
  lam_runs runs;
  uint32_t position; /* among booleans, or among `count` sizes and prefixes */
  uint32_t count;
  const uint32_t *sizes;
  const uint32_t *prefixes;
  uint8_t *last; /* the value that the next prefix is taken from */
  uint32_t last_size;
} lam_page_values;

enum {
  LAM_ROOM_PAGE,
  LAM_ROOM_DICTIONARY_PAGE,
  LAM_ROOM_DICTIONARY,
  LAM_ROOM_NUMBERS,
  LAM_ROOM_PREFIXES,
  LAM_ROOM_LAST,
  LAM_ROOM_FAULTS,
  LAM_ROOM_COUNT
};

typedef struct lam_column_reader {
  lam_decode_job *job;
  lam_decode_column *column;
  lam_piece *piece;
  int64_t page; /* its number in the piece */
  int64_t rows_started;
  int64_t entries_before; /* in the dictionaries of earlier pieces */
  lam_loaded_piece loaded;
  lam_codec_state codec;
  lam_buffer *rooms[LAM_ROOM_COUNT];
  lam_read_dictionary dictionary;
  lam_page_values values;
  lam_error *error;
} lam_column_reader;

static inline lam_status lam_reader_fault(const lam_column_reader *reader, lam_fault_kind fault) {
  return fault ? lam_piece_fault(reader->piece, reader->page, fault, reader->error) : LAM_OK;
}

static inline lam_status lam_reader_room(lam_column_reader *reader, int room, int64_t size,
                                         uint8_t **bytes) {
  LAM_TRY(
      lam_buffer_reserve(reader->job->context->host, &reader->rooms[room], size, 0, reader->error));
  *bytes = reader->rooms[room]->data;
  return LAM_OK;
}

/* Sets an output's size, which never falls, and counts the growth against the job's limit. */
lam_status lam_reader_resize(lam_column_reader *reader, lam_part *part, int64_t size);

/* Makes room ahead for an output of about `size` bytes. */
lam_status lam_reader_expect(lam_column_reader *reader, lam_part *part, int64_t size);

/* page_values.c */
lam_status lam_values_open(lam_column_reader *reader, const lam_page *page, lam_span bytes);
lam_status lam_values_skip(lam_column_reader *reader, uint32_t count);
lam_status lam_values_load_dictionary(lam_column_reader *reader, const lam_page *page,
                                      const uint8_t *bytes);
bool lam_values_next_text(lam_page_values *values, lam_span *text);
lam_fault_kind lam_values_indices(lam_column_reader *reader, uint32_t count, uint32_t *indices);

/* A block of values in their Arrow form; booleans as bytes, with LAM_UNPACK_SLACK after them. */
lam_fault_kind lam_values_fixed(lam_column_reader *reader, uint32_t count, uint8_t *output);

/* page_strings.c: appends a block of strings to `bytes`, and notes where each ends. */
lam_status lam_values_strings(lam_column_reader *reader, uint32_t count, lam_part *bytes,
                              int64_t *ends);
/* Where in the column's own buffer a page can be decompressed, so that its strings only close up
 * while they are in cache; or NULL. Its levels must be moved away before the first string. */
uint8_t *lam_strings_room(const lam_column_reader *reader, const lam_page *page);
bool lam_words_are_text(const lam_read_dictionary *dictionary);

/* assemble.c: a block of entries into every array on the path. Levels are NULL where all are 0,
 * or all are the column's greatest. */
lam_status lam_assemble_start(lam_column_reader *reader);
lam_status lam_assemble(lam_column_reader *reader, const uint8_t *repetitions,
                        const uint8_t *definitions, uint32_t count);

#endif
