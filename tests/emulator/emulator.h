/* What a test can set in the emulator. Each setting starts from its environment variable. */
#ifndef LAM_EMULATOR_H
#define LAM_EMULATOR_H

#include "core/base.h"

LAM_BEGIN_C

/* Limits the grids of GPUs that are opened afterwards, so that kernels must loop. 0 restores a real
 * GPU's limit. LAMELLA_EMULATOR_GRID_X and LAMELLA_EMULATOR_GRID_Y. */
void lam_emulator_limit_grid(int64_t x, int64_t y);

/* Runs blocks, warps and lanes in an order drawn from `seed`, or with 0 in rising order.
 * LAMELLA_EMULATOR_SHUFFLE. */
void lam_emulator_shuffle(uint64_t seed);

LAM_END_C

#endif
