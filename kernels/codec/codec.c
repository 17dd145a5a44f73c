/* Sends each job to its codec's kernels. */
#include "codec/formats.h"

enum { USUAL_ZSTD_LEVEL = 3, USUAL_LZ4_LEVEL = 2 };

bool lam_gpu_decompresses(int32_t codec) {
  return codec == LAM_SNAPPY || codec == LAM_LZ4_RAW || codec == LAM_ZSTD;
}

/* The kernels have one effort. A caller who asks for more gets the library's. */
bool lam_gpu_compresses(int32_t codec, int32_t level) {
  return lam_gpu_decompresses(codec) &&
         level <= (codec == LAM_ZSTD ? USUAL_ZSTD_LEVEL : USUAL_LZ4_LEVEL);
}

static lam_status refuse(const lam_codec_job *job, lam_error *error) {
  return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "codec %d has no GPU kernels", job->codec);
}

lam_status lam_gpu_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error) {
  switch (job->codec) {
  case LAM_SNAPPY:
    return lam_snappy_decompress(job, first_bad, error);
  case LAM_LZ4_RAW:
    return lam_lz4_decompress(job, first_bad, error);
  case LAM_ZSTD:
    return lam_zstd_decompress(job, first_bad, error);
  default:
    return refuse(job, error);
  }
}

int64_t lam_gpu_compress_bound(int32_t codec, int64_t size) {
  return codec == LAM_ZSTD ? lam_zstd_compress_bound(size) : lam_lz_compress_bound(size);
}

lam_status lam_gpu_compress(const lam_codec_job *job, lam_error *error) {
  switch (job->codec) {
  case LAM_SNAPPY:
    return lam_snappy_compress(job, error);
  case LAM_LZ4_RAW:
    return lam_lz4_compress(job, error);
  case LAM_ZSTD:
    return lam_zstd_compress(job, error);
  default:
    return refuse(job, error);
  }
}
