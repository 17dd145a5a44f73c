/* The one way to launch a kernel. A kernel is `LAM_KERNEL(threads) name(arguments_type arguments)`,
 * and loops by the grid's size in x and y, because the grid may be smaller than was asked for. */
#ifndef LAM_RUNTIME_LAUNCH_H
#define LAM_RUNTIME_LAUNCH_H

#include "runtime/gpu.h"
#include <simt.h>

template <typename Arguments>
static void lam_run_thread(void (*kernel)(void), const void *arguments) {
  ((void (*)(Arguments))kernel)(*(const Arguments *)arguments);
}

template <typename Arguments>
static inline void lam_launch(lam_stream *stream, void (*kernel)(Arguments), lam_grid grid,
                              const Arguments &arguments) {
  static_assert(sizeof(Arguments) <= 4096, "CUDA passes at most 4 KiB to a kernel");
  lam_kernel_call call = {(void (*)(void))kernel, lam_run_thread<Arguments>, &arguments,
                          sizeof arguments, grid};
  lam_stream_launch(stream, &call);
}

#endif
