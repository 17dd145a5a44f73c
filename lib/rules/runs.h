/* The RLE and bit-packed hybrid: what a run's header means, and which runs Lamella writes.
 *
 *   repeated:  varint(count << 1)       the value, in whole bytes
 *   packed:    varint(groups << 1 | 1)  `width` bytes for each group of 8 values */
#ifndef LAM_RULES_RUNS_H
#define LAM_RULES_RUNS_H

#include "rules/bits.h"

enum { LAM_MAX_INDEX_BITS = 32 };

enum lam_run_kind {
  LAM_RUN_REPEATED,
  LAM_RUN_PACKED,
  LAM_RUN_PACKED_FROM_TOP /* the old BIT_PACKED levels: one run without a header */
};

/* A reading position. It starts before the first run, with nothing left. */
typedef struct lam_runs {
  const uint8_t *next; /* the next header */
  const uint8_t *end;
  const uint8_t *packed;
  uint32_t left;  /* values left in this run */
  uint32_t value; /* the repeated value, or the index of the next packed one */
  uint8_t width;
  uint8_t kind;
} lam_runs;

/* Values of width 0 are all 0, whatever the bytes say; some writers then store none. */
LAM_RULE lam_runs lam_runs_open(const uint8_t *bytes, int64_t size, int width) {
  lam_runs runs = {bytes, bytes + size,   bytes,           width ? 0 : UINT32_MAX,
                   0,     (uint8_t)width, LAM_RUN_REPEATED};
  return runs;
}

LAM_RULE lam_runs lam_runs_open_from_top(const uint8_t *bytes, uint32_t count, int width) {
  lam_runs runs = {bytes, bytes, bytes, count, 0, (uint8_t)width, LAM_RUN_PACKED_FROM_TOP};
  return runs;
}

/* Makes `left` positive, or fails at the end of the bytes. A last packed run may be cut short. */
LAM_RULE bool lam_runs_refill(lam_runs *runs) {
  while (runs->left == 0) {
    uint64_t header = 0;
    if (!lam_read_varint(&runs->next, runs->end, &header) || header > UINT32_MAX)
      return false;
    int64_t available = runs->end - runs->next;
    int64_t count = (int64_t)(header >> 1);
    int64_t size = header & 1 ? count * runs->width : lam_bitmap_bytes(runs->width);
    if (header & 1) {
      count =
          size <= available ? count * LAM_PACKED_GROUP : available * LAM_BYTE_BITS / runs->width;
      runs->kind = LAM_RUN_PACKED;
      runs->packed = runs->next;
      runs->value = 0;
    } else if (size <= available) {
      runs->kind = LAM_RUN_REPEATED;
      runs->value = (uint32_t)(lam_load32(runs->next) & lam_low_bits((int)size * LAM_BYTE_BITS));
    } else {
      return false;
    }
    runs->left = (uint32_t)lam_min(count, INT32_MAX);
    runs->next += lam_min(size, available);
  }
  return true;
}

/* The value `ahead` places on, within this run. */
LAM_RULE uint32_t lam_runs_peek(const lam_runs *runs, uint32_t ahead) {
  if (runs->kind == LAM_RUN_REPEATED)
    return runs->value;
  if (runs->kind == LAM_RUN_PACKED)
    return lam_unpack32(runs->packed, runs->value + ahead, runs->width);
  uint64_t bit = (uint64_t)(runs->value + ahead) * runs->width;
  uint32_t window = lam_swap32(lam_load32(runs->packed + bit / LAM_BYTE_BITS));
  return window << (bit % LAM_BYTE_BITS) >> (32 - runs->width);
}

/* Passes `count` values within this run. */
LAM_RULE void lam_runs_advance(lam_runs *runs, uint32_t count) {
  runs->left -= count;
  if (runs->kind != LAM_RUN_REPEATED)
    runs->value += count;
}

/* Passes whole runs whose header is one byte, up to `count` values, and says how many are left.
 * A GPU thread spends its time here, so each step is one load and a few narrow operations. */
LAM_RULE uint32_t lam_runs_skip_short(lam_runs *runs, uint32_t count) {
  uint32_t at = 0, available = (uint32_t)(runs->end - runs->next), width = runs->width;
  uint32_t value_bytes = (width + LAM_BYTE_BITS - 1) / LAM_BYTE_BITS;
  while (at < available) {
    uint32_t header = runs->next[at], number = header >> 1;
    uint32_t values = header & 1 ? number * LAM_PACKED_GROUP : number;
    uint32_t end = at + 1 + (header & 1 ? number * width : value_bytes);
    if ((header >= LAM_VARINT_MORE) | (values > count) | (end > available))
      break;
    count -= values;
    at = end;
  }
  runs->next += at;
  return count;
}

LAM_RULE bool lam_runs_skip(lam_runs *runs, uint32_t count) {
  for (;;) {
    uint32_t step = count < runs->left ? count : runs->left;
    lam_runs_advance(runs, step);
    count = count > step ? lam_runs_skip_short(runs, count - step) : 0;
    if (count == 0)
      return true;
    if (!lam_runs_refill(runs))
      return false;
  }
}

/* Writing. The values are cut into units. Neighbouring units that hold one and the same value
 * throughout make a repeated run. The other units make packed runs, which end at the latest on a
 * multiple of LAM_UNITS_PER_WINDOW units. So a warp can take a window, with a unit for each lane,
 * and write the bytes that a core does. */
enum { LAM_UNITS_PER_WINDOW = 32, LAM_LARGEST_UNIT = 32, LAM_LARGEST_RUN_HEADER = 5 };

/* Eight narrow values are too few to repay a run of their own. */
LAM_RULE int lam_unit_values(int width) {
  return width <= 2 ? (int)LAM_LARGEST_UNIT : (int)LAM_PACKED_GROUP;
}

LAM_RULE int lam_repeated_run_size(uint32_t count, int width) {
  return lam_varint_size((uint64_t)count << 1) + (int)lam_bitmap_bytes(width);
}

LAM_RULE uint8_t *lam_write_repeated_run(uint8_t *output, uint32_t count, uint32_t value,
                                         int width) {
  output = lam_write_varint(output, (uint64_t)count << 1);
  for (int bit = 0; bit < width; bit += LAM_BYTE_BITS)
    *output++ = (uint8_t)(value >> bit);
  return output;
}

LAM_RULE uint64_t lam_packed_run_header(uint32_t count) {
  return (uint64_t)lam_divide_up(count, LAM_PACKED_GROUP) << 1 | 1;
}

LAM_RULE int64_t lam_runs_bound(int64_t count, int width) {
  int unit = lam_unit_values(width);
  return lam_divide_up(count, unit) * (unit / LAM_PACKED_GROUP * width + 1) +
         LAM_LARGEST_RUN_HEADER;
}

#endif
