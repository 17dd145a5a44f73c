/* Compression and checksums of many pages at once, on the GPU.
 *
 * Each call queues work and returns without waiting. `scratch` is a device arena that the caller
 * clears after waiting, and `host` a host arena likewise. All page memory comes from pools, so
 * LAM_PADDING bytes after a page's input may be read, and so may the bytes back to the previous
 * multiple of 16. Nothing is written outside a page's output, but a decoder reads its output as it
 * does its input.
 *
 * Scratch, as a share of the uncompressed bytes:
 *
 *   Snappy and LZ4   to decompress, under 4%, or if urgent 13%; to compress, 1.02 times the pages
 *                    over 64 KiB
 *   zstd             to decompress, 1.41 times the pages and 2.76 times the largest, but at most
 *                    2.8 times the pages, and 400 bytes a page; to compress, 1.2 times the pages
 *                    and 50 bytes a page */
#ifndef LAM_CODEC_CODEC_H
#define LAM_CODEC_CODEC_H

#include "rules/types.h"
#include "runtime/gpu.h"

LAM_BEGIN_C

typedef struct lam_codec_item {
  const uint8_t *input; /* device memory, at any alignment */
  uint8_t *output;      /* device memory, at any alignment */
  uint32_t input_size;  /* both sizes are below 2^31, and may be 0 */
  uint32_t output_size;
} lam_codec_item;

typedef struct lam_codec_job {
  lam_stream *stream;
  lam_arena *scratch;
  lam_arena *host;
  int32_t codec;
  int64_t count;
  const lam_codec_item *host_items; /* for planning; the call is done with them on return */
  lam_codec_item *items;            /* the same items in device memory */
  bool is_urgent; /* decompress with the least delay, at some cost in throughput */
} lam_codec_job;

/* Whether the kernels have this codec. The others run on host threads. */
bool lam_gpu_decompresses(int32_t codec);
bool lam_gpu_compresses(int32_t codec, int32_t level);

/* Accepts any bytes. `*first_bad`, in device memory, is lowered to the number of each item that is
 * damaged or does not hold exactly `output_size` bytes. */
lam_status lam_gpu_decompress(const lam_codec_job *job, uint32_t *first_bad, lam_error *error);

int64_t lam_gpu_compress_bound(int32_t codec, int64_t size);

/* Each output has room for the bound of the input size in `host_items`. Earlier kernels may have
 * lowered `input_size` and moved `output` on by as much in `items`, which are what is compressed.
 * Sets `output_size` in `items`. The bytes depend on the input's bytes alone. */
lam_status lam_gpu_compress(const lam_codec_job *job, lam_error *error);

/* Sets `checksums[i]`, in device memory, to the CRC-32 of item i's input. Sizes in `host_items` are
 * upper bounds of those in `items`. Outputs and `codec` are not used. */
lam_status lam_gpu_crc32(const lam_codec_job *job, uint32_t *checksums, lam_error *error);

LAM_END_C

#endif
