/* Streams, the pinned ring and warp operations, on CUDA or on the emulator. */
#include "gpu_fixture.h"
#include "runtime/warp.h"
#include <pthread.h>

enum { THREADS = 96, RESULTS = 8 };

static uint8_t *pattern(int64_t size) {
  uint8_t *bytes = (uint8_t *)host_bytes(size);
  for (int64_t i = 0; i < size; i++)
    bytes[i] = (uint8_t)(i * 7 + i / 251);
  return bytes;
}

START_TEST(bytes_of_any_size_come_back) {
  static const int64_t sizes[] = {1, 1000, 40000, 3000001};
  uint8_t *bytes = pattern(sizes[_i]);
  ck_assert(memcmp(to_host(to_device(bytes, sizes[_i]), sizes[_i]), bytes, sizes[_i]) == 0);
  ck_assert_int_le(lam_gpu_pinned_bytes(fixture.gpu), LAM_MIB + lam_slot_bytes(fixture.gpu) / 4);
}
END_TEST

START_TEST(tables_move_while_every_slot_is_held) {
  enum { SLOTS = 8, SIZE = 500000 };
  ck_assert_int_eq(lam_slot_bytes(fixture.gpu) * SLOTS, LAM_MIB);
  lam_slot slots[SLOTS];
  for (lam_slot &slot : slots)
    ASSERT_OK(lam_slot_acquire(fixture.gpu, &slot, &fixture.error));
  uint8_t *bytes = pattern(SIZE);
  ck_assert(memcmp(to_host(to_device(bytes, SIZE), SIZE), bytes, SIZE) == 0);
  for (lam_slot &slot : slots)
    lam_slot_release(fixture.gpu, &slot);
}
END_TEST

enum { UPLOADERS = 12, PART_BYTES = 10007, PARTS = 20 * UPLOADERS };

struct uploader {
  const uint8_t *host;
  uint8_t *device;
  int64_t first;
};

static void *upload_parts(void *argument) {
  const uploader *self = (const uploader *)argument;
  for (int64_t part = self->first; part < PARTS; part += UPLOADERS) {
    int64_t at = part * PART_BYTES;
    lam_slot slot;
    if (part % 5 == 0) {
      lam_stream_upload(fixture.stream, self->device + at, self->host + at, PART_BYTES);
    } else if (lam_slot_acquire(fixture.gpu, &slot, NULL) == LAM_OK) {
      memcpy(slot.bytes, self->host + at, PART_BYTES);
      lam_slot_upload(&slot, fixture.stream, self->device + at, PART_BYTES);
      lam_slot_release(fixture.gpu, &slot);
    }
  }
  return NULL;
}

START_TEST(more_threads_than_slots_share_a_stream) {
  enum { SIZE = PARTS * PART_BYTES };
  uint8_t *bytes = pattern(SIZE);
  uint8_t *device = (uint8_t *)device_bytes(SIZE);
  pthread_t threads[UPLOADERS];
  uploader uploaders[UPLOADERS];
  for (int i = 0; i < UPLOADERS; i++) {
    uploaders[i] = uploader{bytes, device, i};
    ck_assert_int_eq(pthread_create(&threads[i], NULL, upload_parts, &uploaders[i]), 0);
  }
  for (pthread_t thread : threads)
    pthread_join(thread, NULL);
  ck_assert(memcmp(to_host(device, SIZE), bytes, SIZE) == 0);
}
END_TEST

START_TEST(scan_sums_what_came_before) {
  const int64_t count = 10000;
  int64_t *numbers = (int64_t *)host_bytes(count * 8);
  for (int64_t i = 0; i < count; i++)
    numbers[i] = i * LAM_GIB;
  int64_t *device = (int64_t *)to_device(numbers, count * 8);
  ASSERT_OK(lam_stream_scan(fixture.stream, &fixture.device, device, count, &fixture.error));
  numbers = (int64_t *)to_host(device, count * 8);
  for (int64_t i = 0; i < count; i += 99)
    ck_assert_int_eq(numbers[i], i * (i - 1) / 2 * LAM_GIB);
}
END_TEST

LAM_KERNEL(THREADS) use_warp_operations(int64_t *results) {
  __shared__ int mirror[THREADS];
  int lane = lane_index();
  int64_t *mine = results + threadIdx.x * RESULTS;
  mirror[threadIdx.x] = (int)threadIdx.x;
  block_sync();
  mine[0] = mirror[THREADS - 1 - threadIdx.x];
  mine[1] = warp_prefix_sum(lane);
  mine[2] = warp_sum(lane);
  mine[3] = warp_min(lane - 5);
  mine[4] = warp_max((uint32_t)(lane - 5));
  mine[5] = warp_ballot(lane % 4 == 0);
  mine[6] = warp_match(lane / 8);
  mine[7] = (int64_t)warp_or((uint64_t)1 << (lane + 8));
}

START_TEST(warp_operations_see_every_lane) {
  int64_t *results = (int64_t *)device_bytes(THREADS * RESULTS * 8);
  lam_launch(fixture.stream, use_warp_operations, lam_grid{1, 1, THREADS}, results);
  results = (int64_t *)to_host(results, THREADS * RESULTS * 8);
  for (int thread = 0; thread < THREADS; thread++) {
    int lane = thread % WARP_SIZE;
    int64_t expected[RESULTS] = {
        THREADS - 1 - thread, lane * (lane + 1) / 2,  496,         -5, UINT32_MAX,
        0x11111111,           0xffLL << lane / 8 * 8, 0xffffffff00};
    for (int i = 0; i < RESULTS; i++)
      ck_assert_int_eq(results[thread * RESULTS + i], expected[i]);
  }
}
END_TEST

enum { LAUNCHERS = 4, LAUNCHES = 50 };

LAM_KERNEL(THREADS) add_mirrored(unsigned *sum) {
  __shared__ unsigned *mirror[THREADS];
  mirror[threadIdx.x] = sum;
  block_sync();
  atomicAdd(mirror[THREADS - 1 - threadIdx.x], warp_sum(1U));
}

static void *launch_on_own_stream(void *sum) {
  for (int i = 0; i < LAUNCHES; i++) {
    lam_stream *stream = NULL;
    if (lam_stream_acquire(fixture.gpu, &stream, NULL) == LAM_OK)
      lam_launch(stream, add_mirrored, lam_grid{WARP_SIZE, 1, THREADS}, (unsigned *)sum);
    lam_stream_release(stream);
  }
  return NULL;
}

START_TEST(threads_launch_on_their_own_streams_at_once) {
  unsigned zeros[LAUNCHERS] = {0};
  unsigned *sums = (unsigned *)to_device(zeros, sizeof zeros);
  ASSERT_OK(lam_stream_wait(fixture.stream, &fixture.error));
  pthread_t threads[LAUNCHERS];
  for (int i = 0; i < LAUNCHERS; i++)
    ck_assert_int_eq(pthread_create(&threads[i], NULL, launch_on_own_stream, &sums[i]), 0);
  for (pthread_t thread : threads)
    pthread_join(thread, NULL);
  sums = (unsigned *)to_host(sums, sizeof zeros);
  for (int i = 0; i < LAUNCHERS; i++)
    ck_assert_int_eq(sums[i], LAUNCHES * WARP_SIZE * THREADS * WARP_SIZE);
}
END_TEST

enum { TALL_GRID = 70000 };

LAM_KERNEL(WARP_SIZE) count_rows(unsigned *visits) {
  for (int64_t y = blockIdx.y; y < TALL_GRID && threadIdx.x == 0; y += gridDim.y)
    atomicAdd(visits, 1U);
}

START_TEST(a_grid_too_tall_for_cuda_is_clamped) {
  unsigned zero = 0;
  unsigned *visits = (unsigned *)to_device(&zero, sizeof zero);
  lam_launch(fixture.stream, count_rows, lam_grid{2, TALL_GRID, WARP_SIZE}, visits);
  ck_assert_int_eq(*(unsigned *)to_host(visits, sizeof zero), 2 * TALL_GRID);
}
END_TEST

START_TEST(a_refused_launch_fails_the_stream_until_release) {
  lam_launch(fixture.stream, count_rows, lam_grid{1, 1, 2048}, (unsigned *)NULL);
  ck_assert_int_eq(lam_stream_wait(fixture.stream, &fixture.error), LAM_ERROR_DEVICE);
  ck_assert_int_eq(lam_stream_wait(fixture.stream, &fixture.error), LAM_ERROR_DEVICE);
  lam_stream_release(fixture.stream);
  ASSERT_OK(lam_stream_acquire(fixture.gpu, &fixture.stream, &fixture.error));
  ASSERT_OK(lam_stream_wait(fixture.stream, &fixture.error));
}
END_TEST

struct copies {
  uint8_t *to;
  const uint8_t *from;
  int64_t size;
};

enum { ALIGNMENTS = VECTOR_BYTES * VECTOR_BYTES, COPY_STRIDE = 2048 };

LAM_KERNEL(WARP_SIZE) copy_at_every_alignment(copies job) {
  for (int64_t i = blockIdx.x; i < ALIGNMENTS; i += gridDim.x)
    group_copy(job.to + i * COPY_STRIDE + i % VECTOR_BYTES, job.from + i / VECTOR_BYTES, job.size,
               lane_index(), WARP_SIZE);
}

START_TEST(group_copy_writes_exactly_its_range) {
  static const int64_t sizes[] = {0, 5, 64, 65, 100, 1024, 1999};
  uint8_t *from = pattern(COPY_STRIDE);
  copies job = {(uint8_t *)device_bytes(ALIGNMENTS * COPY_STRIDE),
                (uint8_t *)to_device(from, COPY_STRIDE), sizes[_i]};
  lam_stream_fill(fixture.stream, job.to, 0, ALIGNMENTS * COPY_STRIDE);
  lam_launch(fixture.stream, copy_at_every_alignment, lam_grid{ALIGNMENTS, 1, WARP_SIZE}, job);
  uint8_t *result = (uint8_t *)to_host(job.to, ALIGNMENTS * COPY_STRIDE);
  for (int64_t i = 0; i < ALIGNMENTS; i++) {
    uint8_t expected[COPY_STRIDE] = {0};
    memcpy(expected + i % VECTOR_BYTES, from + i / VECTOR_BYTES, job.size);
    ck_assert(memcmp(result + i * COPY_STRIDE, expected, COPY_STRIDE) == 0);
  }
}
END_TEST

int main(void) {
  Suite *suite = suite_create("runtime");
  TCase *tests = add_gpu_case(suite, "runtime");
  tcase_add_loop_test(tests, bytes_of_any_size_come_back, 0, 4);
  tcase_add_test(tests, tables_move_while_every_slot_is_held);
  tcase_add_test(tests, more_threads_than_slots_share_a_stream);
  tcase_add_test(tests, scan_sums_what_came_before);
  tcase_add_test(tests, warp_operations_see_every_lane);
  tcase_add_test(tests, threads_launch_on_their_own_streams_at_once);
  tcase_add_test(tests, a_grid_too_tall_for_cuda_is_clamped);
  tcase_add_test(tests, a_refused_launch_fails_the_stream_until_release);
  tcase_add_loop_test(tests, group_copy_writes_exactly_its_range, 0, 7);
  return run_gpu_suite(suite);
}
