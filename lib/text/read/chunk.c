/* What both formats do with a chunk: count and skip lines, size its columns, and reject rows. */
#include "text/read/chunk.h"

int64_t lam_count_lines(lam_span text) {
  enum { BLOCK = 128 }; /* a byte can count this many, which lets the loop vectorise */
  int64_t lines = 0;
  for (int64_t first = 0; first < text.size; first += BLOCK) {
    const uint8_t *block = text.data + first;
    uint8_t count = 0;
    for (int64_t at = 0, size = lam_min(BLOCK, text.size - first); at < size; at++)
      count += (block[at] == '\n') | ((block[at] == '\r') & (block[at + 1] != '\n'));
    lines += count;
  }
  return lines;
}

int64_t lam_chunk_skip_lines(const lam_chunk *chunk) {
  const uint8_t *text = chunk->text.data;
  int64_t at = 0;
  for (int64_t left = chunk->table->settings->options->skipped_lines;
       left > 0 && at < chunk->text.size; at++)
    left -= lam_count_lines((lam_span){text + at, 1});
  return at;
}

lam_status lam_chunk_reject(lam_chunk *chunk, int64_t start, int64_t end) {
  if (!chunk->table->settings->options->rejects) {
    lam_error cause = chunk->error;
    chunk->fault_byte = start;
    return LAM_FAIL(&chunk->error, LAM_ERROR_INVALID, "%s; --rejects FILE sets such lines aside",
                    cause.message);
  }
  chunk->rejects++;
  if (!chunk->is_survey)
    return LAM_OK;
  LAM_TRY(lam_bytes_append(&chunk->rejected, chunk->text.data + start, end - start, &chunk->error));
  return lam_bytes_append(&chunk->rejected, "\n", 1, &chunk->error);
}

/* The first rows may be blank or short, and then promise far more values than the text can hold. */
lam_status lam_chunk_expect(lam_chunk *chunk, int64_t parsed) {
  if (!chunk->wanted)
    return LAM_OK;
  int64_t done =
      lam_max(parsed - chunk->start, lam_builder_bytes(&chunk->builder) / LAM_USUAL_GROWTH);
  return lam_builder_expect(&chunk->builder, done, chunk->text.size - chunk->start, &chunk->error);
}
