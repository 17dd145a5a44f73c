/* Blocks of runs, deltas and bits, unpacked. Outputs have room for LAM_UNPACK_SLACK more items. */
#ifndef LAM_CPU_UNPACK_H
#define LAM_CPU_UNPACK_H

#include "cpu/cpu.h"
#include "rules/delta.h"

enum { LAM_UNPACK_SLACK = 32 };

/* Each fails if the runs end early; lam_unpack_levels also for a level above `most`. */
bool lam_unpack_indices(lam_runs *runs, uint32_t count, uint32_t *indices);
bool lam_unpack_levels(lam_runs *runs, uint32_t count, uint8_t most, uint8_t *levels);

/* Passes `count` values if one run repeats `value` for all of them. */
bool lam_runs_take_repeated(lam_runs *runs, uint32_t count, uint32_t value);

/* Writes all `deltas->count` values, each `width` bytes wide. */
bool lam_unpack_deltas(lam_deltas *deltas, int width, uint8_t *values);

/* A byte of 0 or 1 for each bit from `first` on. */
void lam_bits_to_flags(const uint8_t *bits, int64_t first, int64_t count, uint8_t *flags);

/* The reverse. Bits before `first` stay; up to a word after the last becomes zero. Reads up to a
 * word past the flags. */
void lam_flags_to_bits(const uint8_t *flags, int64_t count, uint8_t *bits, int64_t first);

int64_t lam_count_equal(const uint8_t *bytes, int64_t count, uint8_t value);

#endif
