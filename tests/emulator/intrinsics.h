/* CUDA's vector types, atomics and bit functions, for a host compiler. */
#ifndef LAM_EMULATOR_INTRINSICS_H
#define LAM_EMULATOR_INTRINSICS_H

#include <stdint.h>
#include <string.h>

/* Aligned as on a GPU, so that UndefinedBehaviorSanitizer catches a misaligned access. */
struct __attribute__((aligned(8), may_alias)) uint2 {
  uint32_t x, y;
};

struct __attribute__((aligned(16), may_alias)) uint4 {
  uint32_t x, y, z, w;
};

static inline uint2 make_uint2(uint32_t x, uint32_t y) {
  return uint2{x, y};
}

static inline uint4 make_uint4(uint32_t x, uint32_t y, uint32_t z, uint32_t w) {
  return uint4{x, y, z, w};
}

template <typename T> static inline T __ldg(const T *address) {
  return *address;
}

static inline void __threadfence() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* Only for the types that CUDA has them for: int64_t is not among them. */
#define LAM_ATOMIC(T, name, builtin)                                                               \
  static inline T name(T *address, T value) {                                                      \
    return builtin(address, value, __ATOMIC_RELAXED);                                              \
  }
#define LAM_ATOMIC_BOUND(T, name, beats)                                                           \
  static inline T name(T *address, T value) {                                                      \
    T old = __atomic_load_n(address, __ATOMIC_RELAXED);                                            \
    while (value beats old && !__atomic_compare_exchange_n(address, &old, value, true,             \
                                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {  \
    }                                                                                              \
    return old;                                                                                    \
  }
#define LAM_ATOMICS(T)                                                                             \
  LAM_ATOMIC(T, atomicAdd, __atomic_fetch_add)                                                     \
  LAM_ATOMIC(T, atomicOr, __atomic_fetch_or)                                                       \
  LAM_ATOMIC(T, atomicAnd, __atomic_fetch_and)                                                     \
  LAM_ATOMIC(T, atomicXor, __atomic_fetch_xor)                                                     \
  LAM_ATOMIC(T, atomicExch, __atomic_exchange_n)                                                   \
  LAM_ATOMIC_BOUND(T, atomicMin, <)                                                                \
  LAM_ATOMIC_BOUND(T, atomicMax, >)                                                                \
  static inline T atomicCAS(T *address, T expected, T value) {                                     \
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED,                \
                                __ATOMIC_RELAXED);                                                 \
    return expected;                                                                               \
  }
LAM_ATOMICS(int)
LAM_ATOMICS(unsigned)
LAM_ATOMICS(unsigned long long)
LAM_ATOMIC_BOUND(long long, atomicMin, <)
LAM_ATOMIC_BOUND(long long, atomicMax, >)

template <typename A, typename B> static inline auto min(A a, B b) -> decltype(a + b) {
  using T = decltype(a + b);
  return (T)a < (T)b ? (T)a : (T)b;
}

template <typename A, typename B> static inline auto max(A a, B b) -> decltype(a + b) {
  using T = decltype(a + b);
  return (T)a > (T)b ? (T)a : (T)b;
}

static inline int __popc(uint32_t bits) {
  return __builtin_popcount(bits);
}

static inline int __popcll(uint64_t bits) {
  return __builtin_popcountll(bits);
}

static inline int __ffs(uint32_t bits) {
  return bits ? __builtin_ctz(bits) + 1 : 0;
}

static inline int __ffsll(uint64_t bits) {
  return bits ? __builtin_ctzll(bits) + 1 : 0;
}

static inline int __clz(uint32_t bits) {
  return bits ? __builtin_clz(bits) : 32;
}

static inline int __clzll(uint64_t bits) {
  return bits ? __builtin_clzll(bits) : 64;
}

static inline uint32_t __brev(uint32_t bits) {
  bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
  bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
  bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(bits);
}

static inline uint64_t __brevll(uint64_t bits) {
  return (uint64_t)__brev((uint32_t)bits) << 32 | __brev((uint32_t)(bits >> 32));
}

static inline uint32_t __umulhi(uint32_t a, uint32_t b) {
  return (uint32_t)((uint64_t)a * b >> 32);
}

static inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
  return (uint64_t)((__uint128_t)a * b >> 64);
}

static inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift) {
  return (uint32_t)(((uint64_t)high << 32 | low) >> shift % 32);
}

static inline uint32_t __funnelshift_l(uint32_t low, uint32_t high, uint32_t shift) {
  return (uint32_t)(((uint64_t)high << 32 | low) << shift % 32 >> 32);
}

static inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selectors) {
  uint64_t bytes = (uint64_t)high << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; i++)
    result |= (uint32_t)(uint8_t)(bytes >> (selectors >> 4 * i) % 8 * 8) << 8 * i;
  return result;
}

#endif
