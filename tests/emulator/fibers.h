/* Runs a kernel's threads as fibers of the calling thread, one block at a time. */
#ifndef LAM_EMULATOR_FIBERS_H
#define LAM_EMULATOR_FIBERS_H

#include "runtime/driver.h"

LAM_BEGIN_C

enum { WARP_SIZE = 32, LAM_BLOCK_THREAD_LIMIT = 1024 };

typedef struct lam_fiber_index {
  unsigned x, y, z;
} lam_fiber_index;

/* Where the running fiber is in its grid. */
typedef struct lam_fiber_place {
  lam_fiber_index thread, block, block_size, grid_size;
  struct lam_machine *machine;
} lam_fiber_place;

extern __thread lam_fiber_place lam_fiber_here;

/* What the lanes brought to a warp operation. It lasts until the reader's next one. */
typedef struct lam_warp_values {
  uint64_t values[WARP_SIZE];
  uint32_t present; /* lanes that have not returned */
  uint32_t nonzero;
  bool is_reduced; /* the first lane to ask reduces for all */
  int64_t reduced;
} lam_warp_values;

/* Waits for the rest of the warp, or block, which must all come from the same line of source. */
lam_warp_values *lam_fiber_meet_warp(uint64_t value, const char *file, int line);
void lam_fiber_meet_block(const char *file, int line);

typedef enum { LAM_REDUCE_SUM, LAM_REDUCE_OR, LAM_REDUCE_MIN, LAM_REDUCE_MAX } lam_reduction;

/* Over the lanes that are present, taking their values as signed. */
int64_t lam_fiber_reduce(lam_warp_values *met, lam_reduction reduction);
uint32_t lam_fiber_lanes_with(const lam_warp_values *met, uint32_t value);

lam_fault lam_fibers_run(const lam_kernel_call *call, uint64_t shuffle_seed);

LAM_END_C

#endif
