/* The one way to launch a kernel. A kernel is `LAM_KERNEL(threads) name(arguments_type arguments)`,
 * and loops by the grid's size in x and y, because the grid may be smaller than was asked for. */
#ifndef LAM_RUNTIME_LAUNCH_H
#define LAM_RUNTIME_LAUNCH_H

#include "runtime/gpu.h"
#include <simt.h>

typedef struct lam_grid {
  int64_t x; /* blocks wanted; a grid without blocks launches nothing */
  int64_t y;
  int32_t threads;
} lam_grid;

template <typename Arguments>
void lam_launch(lam_stream *stream, void (*kernel)(Arguments), lam_grid grid,
                const Arguments &arguments);

#endif
