/* Each codec's own entry points, between which codec.c chooses. */
#ifndef LAM_CODEC_FORMATS_H
#define LAM_CODEC_FORMATS_H

#include "codec/codec.h"

LAM_BEGIN_C

lam_status lam_snappy_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error);
lam_status lam_lz4_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error);
lam_status lam_zstd_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error);

lam_status lam_snappy_compress(const lam_codec_job *job, lam_error *error);
lam_status lam_lz4_compress(const lam_codec_job *job, lam_error *error);
lam_status lam_zstd_compress(const lam_codec_job *job, lam_error *error);

int64_t lam_lz_compress_bound(int64_t size); /* for Snappy and LZ4 */
int64_t lam_zstd_compress_bound(int64_t size);

LAM_END_C

#endif
