/* What a warp does together, built on the operations of simt.h. Blocks are one-dimensional. */
#ifndef LAM_RUNTIME_WARP_H
#define LAM_RUNTIME_WARP_H

#include "runtime/launch.h"

LAM_DEVICE int lane_index() {
  return (int)(threadIdx.x % WARP_SIZE);
}

LAM_DEVICE int warp_in_block() {
  return (int)(threadIdx.x / WARP_SIZE);
}

/* For `for (i = warp_in_grid(); i < count; i += warps_in_grid())`, along x. */
LAM_DEVICE int64_t warp_in_grid() {
  return (int64_t)blockIdx.x * (blockDim.x / WARP_SIZE) + warp_in_block();
}

LAM_DEVICE int64_t warps_in_grid() {
  return (int64_t)gridDim.x * (blockDim.x / WARP_SIZE);
}

LAM_DEVICE int64_t thread_in_grid() {
  return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

LAM_DEVICE int64_t threads_in_grid() {
  return (int64_t)gridDim.x * blockDim.x;
}

static inline lam_grid grid_of_warps(int64_t warps, int32_t threads) {
  return lam_grid{lam_divide_up(warps, threads / WARP_SIZE), 1, threads};
}

static inline lam_grid grid_of_threads(int64_t count, int32_t threads) {
  return lam_grid{lam_divide_up(count, threads), 1, threads};
}

/* How many lanes before this one are in `mask`. */
LAM_DEVICE int lanes_before(uint32_t mask) {
  return __popc(mask & ((1U << lane_index()) - 1));
}

/* The sum over this lane and those before it. */
template <typename T> LAM_DEVICE T warp_prefix_sum(T value) {
  for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
    T earlier = warp_shuffle_up(value, distance);
    if (lane_index() >= distance)
      value += earlier;
  }
  return value;
}

template <typename T> LAM_DEVICE T warp_sum(T value) {
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2)
    value += warp_shuffle_xor(value, mask);
  return value;
}

template <typename T> LAM_DEVICE T warp_or(T value) {
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2)
    value |= warp_shuffle_xor(value, mask);
  return value;
}

template <typename T> LAM_DEVICE T warp_min(T value) {
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2) {
    T other = warp_shuffle_xor(value, mask);
    value = other < value ? other : value;
  }
  return value;
}

template <typename T> LAM_DEVICE T warp_max(T value) {
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2) {
    T other = warp_shuffle_xor(value, mask);
    value = other > value ? other : value;
  }
  return value;
}

/* Copies between any two addresses that do not overlap, with `count` threads of which this is
 * number `rank`. It reads and writes nothing outside the two ranges. */
LAM_DEVICE void group_copy(uint8_t *to, const uint8_t *from, int64_t size, int rank, int count) {
  for (int64_t i = rank; i < size; i += count)
    to[i] = from[i];
}

#endif
