/* Errors and small arithmetic that every layer uses. */
#ifndef LAM_CORE_BASE_H
#define LAM_CORE_BASE_H

#include <lamella/status.h>
#include <string.h>

#ifdef __cplusplus
#define LAM_BEGIN_C extern "C" {
#define LAM_END_C }
#else
#define LAM_BEGIN_C
#define LAM_END_C
#endif

/* A function that is compiled for the host and for the device. */
#ifdef __CUDACC__
#define LAM_RULE static __host__ __device__ __forceinline__
#else
#define LAM_RULE static inline
#endif

/* Returns from the enclosing function if `call` fails. */
#define LAM_TRY(call)                                                                              \
  do {                                                                                             \
    lam_status tried_ = (call);                                                                    \
    if (tried_ != LAM_OK)                                                                          \
      return tried_;                                                                               \
  } while (0)

/* Sets the message, with control characters and bad UTF-8 escaped, and evaluates to `status`. */
#define LAM_FAIL(error, status, ...) (lam_error_set((error), 0, __VA_ARGS__), (status))

/* As LAM_FAIL, for a failed system call: the message ends with the text of `number`. */
#define LAM_FAIL_SYSTEM(error, number, ...)                                                        \
  (lam_error_set((error), (number), __VA_ARGS__), LAM_ERROR_IO)

#define LAM_FAIL_MEMORY(error) LAM_FAIL((error), LAM_ERROR_MEMORY, "out of memory")

/* A body that each caller specialises with a constant argument. */
#define LAM_SPECIALISED static inline __attribute__((always_inline))

#define LAM_COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define LAM_KIB ((int64_t)1 << 10)
#define LAM_MIB ((int64_t)1 << 20)
#define LAM_GIB ((int64_t)1 << 30)

/* Bytes that someone else owns. */
typedef struct lam_span {
  const uint8_t *data;
  int64_t size;
} lam_span;

LAM_BEGIN_C

void lam_error_set(lam_error *error, int system_error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* If `status` is a failure, puts "PLACE: " before the message. Returns `status`. */
lam_status lam_error_at(lam_error *error, lam_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

LAM_END_C

static inline bool lam_span_starts_with(lam_span bytes, const char *text) {
  return bytes.size >= (int64_t)strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

static inline void lam_atomic_max(int64_t *number, int64_t value) {
  int64_t seen = __atomic_load_n(number, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(number, &seen, value, false, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED))
    continue;
}

LAM_RULE int64_t lam_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

LAM_RULE int64_t lam_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

LAM_RULE int64_t lam_divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

LAM_RULE int64_t lam_round_up(int64_t value, int64_t multiple) {
  return lam_divide_up(value, multiple) * multiple;
}

#endif
