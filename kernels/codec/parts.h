/* Splits large pages into parts of equal size, so that many warps can share one page. */
#ifndef LAM_CODEC_PARTS_H
#define LAM_CODEC_PARTS_H

#include "codec/codec.h"

LAM_BEGIN_C

/* An item's parts are neighbours in the table, in order. */
typedef struct lam_item_part {
  uint32_t item;
  uint32_t index;
  int64_t scratch; /* where its share of the scratch starts, a multiple of 16 */
} lam_item_part;

typedef struct lam_part_rule {
  bool splits_output;     /* otherwise the input is what is measured */
  uint32_t smallest_item; /* smaller items get no parts; any other gets at least one */
  uint32_t part_bytes;
  int64_t (*scratch_bytes)(int64_t part_bytes); /* may be NULL */
} lam_part_rule;

typedef struct lam_parts {
  const lam_item_part *table; /* device memory, like `scratch` */
  int64_t count;
  uint8_t *scratch;
} lam_parts;

lam_status lam_plan_parts(const lam_codec_job *job, lam_part_rule rule, lam_parts *parts,
                          lam_error *error);

LAM_END_C

#endif
