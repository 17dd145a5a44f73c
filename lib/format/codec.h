/* Page compression and checksums on the calling thread, through the codec libraries. */
#ifndef LAM_FORMAT_CODEC_H
#define LAM_FORMAT_CODEC_H

#include "rules/types.h"

LAM_BEGIN_C

/* What the libraries keep between calls. Start it zeroed; one thread at a time may use it. */
typedef struct lam_codec_state {
  void *zstd_decoder, *zstd_encoder, *gzip_decoder, *gzip_encoder;
  int32_t gzip_level;
} lam_codec_state;

void lam_codec_state_clear(lam_codec_state *state);

/* Fails unless `input` holds exactly `size` bytes. `output` is followed by LAM_PADDING. */
lam_status lam_codec_decompress(lam_codec_state *state, int32_t codec, lam_span input,
                                uint8_t *output, int64_t size, lam_error *error);

/* Fails, naming the range, if the codec has no such level. Level 0 is the codec's default. */
lam_status lam_codec_check_level(int32_t codec, int32_t level, lam_error *error);

int64_t lam_codec_bound(int32_t codec, int64_t size);

/* `output` has room for lam_codec_bound bytes. */
lam_status lam_codec_compress(lam_codec_state *state, int32_t codec, int32_t level, lam_span input,
                              uint8_t *output, int64_t *size, lam_error *error);

uint32_t lam_crc32(lam_span bytes);

LAM_END_C

#endif
