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

enum { VECTOR_BYTES = sizeof(uint4) };

/* The 16 bytes that start `skip` bytes into `low` and go on in `high`. */
LAM_DEVICE uint4 shift_vectors(uint4 low, uint4 high, uint32_t skip) {
  uint32_t a = low.x, b = low.y, c = low.z, d = low.w, e = high.x, f = high.y;
  if (skip & 8) {
    a = c, b = d, c = e, d = f;
    e = high.z, f = high.w;
  }
  if (skip & 4)
    a = b, b = c, c = d, d = e, e = f;
  uint32_t bits = skip % 4 * 8;
  return make_uint4(__funnelshift_r(a, b, bits), __funnelshift_r(b, c, bits),
                    __funnelshift_r(c, d, bits), __funnelshift_r(d, e, bits));
}

/* Copies between any two addresses that do not overlap, with `count` threads of which this is
 * number `rank`. It writes nothing outside its range, but may read the source back and forward to
 * multiples of 16. */
LAM_DEVICE void group_copy(uint8_t *to, const uint8_t *from, int64_t size, int rank, int count) {
  if (size <= 2 * count || size < 2 * VECTOR_BYTES) {
    LAM_NO_UNROLL
    for (int i = rank; i < (int)lam_max(size, 0); i += count)
      to[i] = from[i];
    return;
  }
  int head = (int)(-(uintptr_t)to % VECTOR_BYTES);
  int64_t vectors = (size - head) / VECTOR_BYTES;
  LAM_NO_UNROLL
  for (int i = rank; i < head; i += count)
    to[i] = from[i];
  uint32_t skip = (uint32_t)((uintptr_t)(from + head) % VECTOR_BYTES);
  const uint4 *source = (const uint4 *)(from + head - skip);
  uint4 *target = (uint4 *)(to + head);
  int next = skip != 0;
  int64_t i = rank;
  /* The compiler may not move a load above a store, so two are put in flight by hand. */
  LAM_NO_UNROLL
  for (; i + count < vectors; i += 2 * count) {
    uint4 first = shift_vectors(source[i], source[i + next], skip);
    uint4 second = shift_vectors(source[i + count], source[i + count + next], skip);
    target[i] = first;
    target[i + count] = second;
  }
  if (i < vectors)
    target[i] = shift_vectors(source[i], source[i + next], skip);
  LAM_NO_UNROLL
  for (i = head + vectors * VECTOR_BYTES + rank; i < size; i += count)
    to[i] = from[i];
}

#endif
