/* The steps of rules/array_ops.h, with a thread or a warp for each item. */
#include "cuda_backend.h"
#include "runtime/warp.h"

enum { THREADS = 256 };

struct map_arguments {
  lam_op op;
  int64_t *total;
};

LAM_KERNEL(THREADS) map_items(map_arguments arguments) {
  const lam_op &op = arguments.op;
  int size = op.is_bulky ? WARP_SIZE : 1;
  lam_team team = {lane_index() % size, size};
  int64_t count = 0;
  for (int64_t i = thread_in_grid() / size; i < op.count; i += threads_in_grid() / size)
    count += lam_op_apply(&op, op.kind, i, team);
  if (!arguments.total)
    return;
  count = warp_sum(count);
  if (lane_index() == 0 && count)
    atomicAdd((unsigned long long *)arguments.total, (unsigned long long)count);
}

void lam_cuda_map(lam_stream *stream, const lam_op *op, int64_t *total) {
  lam_grid grid = grid_of_threads(op->count * (op->is_bulky ? WARP_SIZE : 1), THREADS);
  lam_launch(stream, map_items, grid, map_arguments{*op, total});
}
