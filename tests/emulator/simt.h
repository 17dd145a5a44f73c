/* kernels/runtime/simt.h for a host compiler: the same operations, on fibers. */
#ifndef LAM_SIMT_H
#define LAM_SIMT_H

#include "fibers.h"
#include "intrinsics.h"

#define LAM_KERNEL(threads) static void
#define LAM_KERNEL_FITTING(threads, resident) static void
#define LAM_DEVICE static inline __attribute__((unused))
#define LAM_UNROLL
#define LAM_NO_UNROLL
#define LAM_DEVICE_TABLE static const
#define ALL_LANES 0xffffffffU

#define __device__
#define __host__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

/* A host thread runs one block at a time. */
#define __shared__ static __thread

#define threadIdx (lam_fiber_here.thread)
#define blockIdx (lam_fiber_here.block)
#define blockDim (lam_fiber_here.block_size)
#define gridDim (lam_fiber_here.grid_size)

/* The caller's place in the source, by which lanes that have parted ways are caught. */
#define LAM_SITE const char *file = __builtin_FILE(), int line = __builtin_LINE()

LAM_DEVICE uint32_t warp_ballot(bool vote, LAM_SITE) {
  return lam_fiber_meet_warp(vote, file, line)->nonzero;
}

template <typename T> LAM_DEVICE T warp_shuffle(T value, int lane, LAM_SITE) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 64 bits");
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = lam_fiber_meet_warp(bits, file, line)->values[(unsigned)lane % WARP_SIZE];
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T> LAM_DEVICE T warp_shuffle_up(T value, int distance, LAM_SITE) {
  int lane = (int)(threadIdx.x % WARP_SIZE);
  return warp_shuffle(value, lane >= distance ? lane - distance : lane, file, line);
}

template <typename T> LAM_DEVICE T warp_shuffle_xor(T value, int mask, LAM_SITE) {
  return warp_shuffle(value, (int)(threadIdx.x % WARP_SIZE) ^ mask, file, line);
}

LAM_DEVICE uint32_t warp_match(uint32_t value, LAM_SITE) {
  const lam_warp_values *met = lam_fiber_meet_warp(value, file, line);
  return lam_fiber_lanes_with(met, value);
}

#define LAM_WARP_REDUCTION(T, name, reduction)                                                     \
  LAM_DEVICE T name(T value, LAM_SITE) {                                                           \
    lam_warp_values *met = lam_fiber_meet_warp((uint64_t)(int64_t)value, file, line);              \
    return (T)lam_fiber_reduce(met, reduction);                                                    \
  }
#define LAM_WARP_REDUCTIONS(T)                                                                     \
  LAM_WARP_REDUCTION(T, warp_sum, LAM_REDUCE_SUM)                                                  \
  LAM_WARP_REDUCTION(T, warp_or, LAM_REDUCE_OR)                                                    \
  LAM_WARP_REDUCTION(T, warp_min, LAM_REDUCE_MIN)                                                  \
  LAM_WARP_REDUCTION(T, warp_max, LAM_REDUCE_MAX)
LAM_WARP_REDUCTIONS(int32_t)
LAM_WARP_REDUCTIONS(uint32_t)
LAM_WARP_REDUCTIONS(int64_t)

template <typename T> LAM_DEVICE T *in_device_memory(T *pointer) {
  return pointer;
}

template <typename T> LAM_DEVICE T load_once(const T *device) {
  return *device;
}

LAM_DEVICE void prefetch(const void *) {
}

LAM_DEVICE void warp_sync(LAM_SITE) {
  lam_fiber_meet_warp(0, file, line);
}

LAM_DEVICE void block_sync(LAM_SITE) {
  lam_fiber_meet_block(file, line);
}

#endif
