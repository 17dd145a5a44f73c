/* Warp and block operations. Kernels reach the hardware only through this header, which the
 * emulator replaces. Every lane of a warp takes part in each warp operation.
 *
 * Both versions also give CUDA's threadIdx, blockIdx, blockDim, gridDim, uint4, __shared__ (static
 * sizes), the integer atomics, __popc, __ffs, __clz and __brev with their 64-bit forms, __umulhi,
 * __umul64hi, __funnelshift_l and _r, __byte_perm, __ldg, __threadfence, min and max. */
#ifndef LAM_SIMT_H
#define LAM_SIMT_H

#include <cuda_runtime.h>
#include <stdint.h>

#define LAM_KERNEL(threads) static __global__ void __launch_bounds__(threads)
/* The same, with few enough registers that a multiprocessor can hold `resident` threads. The
 * numbers suit those that have room for 2,048 threads in 32 blocks, and smaller ones would refuse
 * them. */
#if defined(__CUDA_ARCH__) &&                                                                      \
    (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000)
#define LAM_KERNEL_FITTING(threads, resident)                                                      \
  static __global__ void __launch_bounds__(threads, (resident) / (threads))
#else
#define LAM_KERNEL_FITTING(threads, resident) LAM_KERNEL(threads)
#endif

#define LAM_DEVICE static __device__ __forceinline__ __attribute__((unused))
#define LAM_UNROLL _Pragma("unroll")
#define LAM_NO_UNROLL _Pragma("unroll 1")
#define LAM_DEVICE_TABLE static __device__ const

enum { WARP_SIZE = 32 };
#define ALL_LANES 0xffffffffU

LAM_DEVICE uint32_t warp_ballot(bool vote) {
  return __ballot_sync(ALL_LANES, vote);
}

/* For 32- and 64-bit integers. */
template <typename T> LAM_DEVICE T warp_shuffle(T value, int lane) {
  return __shfl_sync(ALL_LANES, value, lane);
}

template <typename T> LAM_DEVICE T warp_shuffle_up(T value, int distance) {
  return __shfl_up_sync(ALL_LANES, value, distance);
}

template <typename T> LAM_DEVICE T warp_shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(ALL_LANES, value, mask);
}

/* The lanes that hold the same value. */
LAM_DEVICE uint32_t warp_match(uint32_t value) {
  return __match_any_sync(ALL_LANES, value);
}

/* Newer GPUs reduce 32-bit numbers in one instruction. warp.h covers the other cases. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define LAM_WARP_REDUCTIONS(T)                                                                     \
  LAM_DEVICE T warp_sum(T value) {                                                                 \
    return __reduce_add_sync(ALL_LANES, value);                                                    \
  }                                                                                                \
  LAM_DEVICE T warp_or(T value) {                                                                  \
    return (T)__reduce_or_sync(ALL_LANES, (uint32_t)value);                                        \
  }                                                                                                \
  LAM_DEVICE T warp_min(T value) {                                                                 \
    return __reduce_min_sync(ALL_LANES, value);                                                    \
  }                                                                                                \
  LAM_DEVICE T warp_max(T value) {                                                                 \
    return __reduce_max_sync(ALL_LANES, value);                                                    \
  }
LAM_WARP_REDUCTIONS(int32_t)
LAM_WARP_REDUCTIONS(uint32_t)
#endif

/* A pointer that was loaded from memory is slower to use until the compiler is told this. */
template <typename T> LAM_DEVICE T *in_device_memory(T *pointer) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

/* For 32- and 64-bit integers that should not push others out of the cache. */
template <typename T> LAM_DEVICE T load_once(const T *device) {
  return __ldcs(device);
}

LAM_DEVICE void prefetch(const void *device) {
  asm volatile("prefetch.global.L1 [%0];" : : "l"(device));
}

LAM_DEVICE void warp_sync() {
  __syncwarp();
}

LAM_DEVICE void block_sync() {
  __syncthreads();
}

#endif
