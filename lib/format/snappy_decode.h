/* Decompressing Snappy on a core. */
#ifndef LAM_FORMAT_SNAPPY_DECODE_H
#define LAM_FORMAT_SNAPPY_DECODE_H

#include "core/base.h"

LAM_BEGIN_C

/* Accepts any bytes, and touches none outside the two ranges. False unless the input is sound and
 * holds exactly `size` bytes. */
bool lam_snappy_decode(lam_span input, uint8_t *output, int64_t size);

LAM_END_C

#endif
