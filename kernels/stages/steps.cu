/* The stages' steps, with a thread or a warp for each item. */
#include "stages.h"

template <typename Step> struct step_arguments {
  Step step;
  int64_t count;
  int32_t team_bits;
};

#define DEFINE_KERNEL(name, Step)                                                                  \
  LAM_KERNEL(STAGE_THREADS) name(step_arguments<Step> arguments) {                                 \
    int size = 1 << arguments.team_bits;                                                           \
    lam_team team = {lane_index() & (size - 1), size};                                             \
    for (int64_t i = thread_in_grid() >> arguments.team_bits; i < arguments.count;                 \
         i += threads_in_grid() >> arguments.team_bits)                                            \
      lam_step_##name(&arguments.step, i, team);                                                   \
  }
LAM_EACH_STEP(DEFINE_KERNEL)

static void run_step(lam_ops *ops, const lam_step_call *call) {
  int32_t team_bits = call->is_bulky ? lam_bit_width(WARP_SIZE - 1) : 0;
  lam_grid grid = grid_of_threads(call->count << team_bits, STAGE_THREADS);
#define LAUNCH(name, Step)                                                                         \
  case LAM_STEP_##name:                                                                            \
    lam_launch(ops->stream, name, grid,                                                            \
               step_arguments<Step>{*(const Step *)call->arguments, call->count, team_bits});      \
    break;
  switch (call->kind) { LAM_EACH_STEP(LAUNCH) }
}

static void fill(lam_ops *ops, void *to, uint8_t byte, int64_t size) {
  lam_stream_fill(ops->stream, to, byte, size);
}

const lam_stage_ops lam_cuda_stage_ops = {
    fill, run_step, lam_cuda_sort, lam_cuda_sign, lam_cuda_overlap, lam_cuda_accumulate, NULL};
