/* Filling Bloom filters. */
#include "encode/columns.h"
#include "rules/bloom.h"

struct bloom_arguments {
  lam_value_type type;
  lam_values values;
  uint32_t *words;
  int64_t bytes;
};

LAM_KERNEL(COLUMN_THREADS) fill_bloom(bloom_arguments arguments) {
  for (int64_t i = thread_in_grid(); i < arguments.values.count; i += threads_in_grid()) {
    lam_text text = lam_value_text(&arguments.type, arguments.values.data, i);
    uint64_t hash = lam_xxh64(text.data, text.size);
    uint32_t *block = arguments.words + lam_bloom_block(hash, arguments.bytes);
    LAM_UNROLL
    for (int word = 0; word < LAM_BLOOM_WORDS; word++)
      atomicOr(&block[word], lam_bloom_bit(hash, word));
  }
}

static lam_status fill_filters(lam_session *session, lam_encode_job *job) {
  for (const lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
    if (!chunk->bloom)
      continue;
    bloom_arguments arguments = {chunk->data.path.type, lam_chunk_distinct(chunk), NULL,
                                 chunk->bloom_bytes};
    LAM_TRY(LAM_ZEROS(session, arguments.words, arguments.bytes / (int64_t)sizeof(uint32_t)));
    lam_launch(session->stream, fill_bloom, grid_of_threads(arguments.values.count, COLUMN_THREADS),
               arguments);
    lam_stream_download(session->stream, chunk->bloom, arguments.words, arguments.bytes);
  }
  return LAM_OK;
}

lam_status lam_cuda_fill_bloom_filters(lam_encode_job *job, lam_error *error) {
  return in_session(job, "Bloom filters", error, fill_filters);
}
