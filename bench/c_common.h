/* What the timed C programs share: a context from their arguments, a clock, and stopping on errors.
 */
#ifndef BENCH_C_COMMON_H
#define BENCH_C_COMMON_H

#include <lamella/lamella.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FILE_ARGUMENT = 1, DEVICE_ARGUMENT, THREADS_ARGUMENT, RUNS_ARGUMENT, COMMON_ARGUMENTS };

static lam_error error;

static inline void must(lam_status status) {
  if (status != LAM_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
  }
}

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline int32_t number_of(const char *text) {
  enum { DECIMAL = 10 };
  return (int32_t)strtol(text, NULL, DECIMAL);
}

static inline lam_context *context_of(char **arguments) {
  lam_context_options options = {
      .device = strcmp(arguments[DEVICE_ARGUMENT], "cuda") == 0 ? LAM_DEVICE_CUDA : LAM_DEVICE_CPU,
      .threads = number_of(arguments[THREADS_ARGUMENT])};
  lam_context *context = NULL;
  must(lam_context_create(&options, &context, &error));
  return context;
}

#endif
