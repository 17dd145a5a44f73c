/* What Snappy and LZ4 have in common: a stream of elements, each of which says where the next is.
 *
 * A format is a struct of static functions, which the kernels take as a template argument:
 *
 *   first_element   checks what precedes the elements, and gives their start or NOWHERE
 *   quick_size      an element's size from its first QUICK_BYTES, or 0 if it is long
 *   read            a whole element
 *   is_usual        whether a compressor is likely to have written it
 *   *_size, write_* the three things that a compressor writes besides the literal bytes */
#ifndef LAM_CODEC_ELEMENT_H
#define LAM_CODEC_ELEMENT_H

#include "codec/bytes.h"

#define FORMAT_FUNCTION static __device__ __forceinline__

enum { QUICK_BYTES = 32 };

/* Both lengths are below 2^31. */
struct element {
  uint32_t next; /* NOWHERE if the element does not fit in the input */
  uint32_t literal_at;
  uint32_t literal_length;
  uint32_t match_length;
  uint32_t offset;
};

struct element_stream {
  const uint8_t *bytes;
  uint32_t size;
  bool is_guess; /* the position may be wrong, so `read` may give up rather than work for long */
};

#endif
