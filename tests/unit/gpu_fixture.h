/* A GPU, a stream and arenas for one test. The same source runs on CUDA and on the emulator. */
#ifndef LAM_TESTS_GPU_FIXTURE_H
#define LAM_TESTS_GPU_FIXTURE_H

#include "run_tests.h"
#include "runtime/gpu.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Automake's exit status for a test that was skipped. */
enum { EXIT_SKIPPED = 77 };

static struct {
  lam_gpu *gpu;
  lam_stream *stream;
  lam_arena device;
  lam_arena host;
  lam_error error;
} fixture;

#define ASSERT_OK(call)                                                                            \
  do {                                                                                             \
    lam_status asserted_ = (call);                                                                 \
    ck_assert_msg(asserted_ == LAM_OK, "%s: %s", #call, fixture.error.message);                    \
  } while (0)

static inline void open_fixture(void) {
  ASSERT_OK(lam_gpu_open(0, LAM_MIB, &fixture.gpu, &fixture.error));
  ASSERT_OK(lam_stream_acquire(fixture.gpu, &fixture.stream, &fixture.error));
  lam_pool_options options;
  memset(&options, 0, sizeof options);
  options.limit = 8 * LAM_GIB;
  ASSERT_OK(lam_pool_create(&options, &fixture.host.pool, &fixture.error));
  options.allocator = lam_gpu_allocator(fixture.gpu);
  options.on_device = true;
  ASSERT_OK(lam_pool_create(&options, &fixture.device.pool, &fixture.error));
}

static inline void close_fixture(void) {
  lam_stream_release(fixture.stream);
  lam_arena_clear(&fixture.device);
  lam_arena_clear(&fixture.host);
  lam_pool_destroy(fixture.device.pool);
  lam_pool_destroy(fixture.host.pool);
  lam_gpu_close(fixture.gpu);
}

static inline void *host_bytes(int64_t size) {
  uint8_t *bytes = NULL;
  ASSERT_OK(LAM_TAKE(&fixture.host, bytes, size + 1, &fixture.error));
  return bytes;
}

static inline void *device_bytes(int64_t size) {
  uint8_t *bytes = NULL;
  ASSERT_OK(LAM_TAKE(&fixture.device, bytes, lam_max(size, 1), &fixture.error));
  return bytes;
}

static inline void *to_device(const void *host, int64_t size) {
  void *device = device_bytes(size);
  lam_stream_upload(fixture.stream, device, host, size);
  return device;
}

static inline void *to_host(const void *device, int64_t size) {
  void *host = host_bytes(size);
  lam_stream_download(fixture.stream, host, device, size);
  ASSERT_OK(lam_stream_wait(fixture.stream, &fixture.error));
  return host;
}

static inline TCase *add_gpu_case(Suite *suite, const char *name) {
  TCase *tests = tcase_create(name);
  tcase_add_checked_fixture(tests, open_fixture, close_fixture);
  suite_add_tcase(suite, tests);
  return tests;
}

static inline int run_gpu_suite(Suite *suite) {
  if (lam_gpu_count() > 0)
    return run_suite(suite);
  puts("SKIPPED: there is no GPU");
  srunner_free(srunner_create(suite));
  return EXIT_SKIPPED;
}

#endif
