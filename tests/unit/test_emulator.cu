/* The faults that the emulator exists to show. */
#include "emulator.h"
#include "gpu_fixture.h"
#include "runtime/driver.h"
#include "runtime/warp.h"

enum { THREADS = 2 * WARP_SIZE, BLOCKS = 6, ALL_THREADS = BLOCKS * THREADS };

static lam_status run(void (*kernel)(int *), lam_grid grid, int *numbers) {
  lam_launch(fixture.stream, kernel, grid, numbers);
  return lam_stream_wait(fixture.stream, &fixture.error);
}

LAM_KERNEL(THREADS) record_order(int *order) {
  order[1 + atomicAdd(order, 1)] = (int)thread_in_grid();
}

START_TEST(work_waits_until_it_is_waited_for) {
  int order[1 + THREADS] = {0};
  lam_launch(fixture.stream, record_order, lam_grid{1, 1, THREADS}, &order[0]);
  ck_assert_int_eq(order[0], 0);
  ASSERT_OK(lam_stream_wait(fixture.stream, &fixture.error));
  ck_assert_int_eq(order[0], THREADS);
}
END_TEST

START_TEST(shuffling_runs_each_thread_once_in_another_order) {
  int order[1 + ALL_THREADS] = {0};
  lam_emulator_shuffle(7);
  ASSERT_OK(run(record_order, lam_grid{BLOCKS, 1, THREADS}, order));
  lam_emulator_shuffle(0);
  int seen[ALL_THREADS] = {0};
  int in_place = 0;
  for (int i = 0; i < ALL_THREADS; i++) {
    ck_assert_int_eq(seen[order[1 + i]]++, 0);
    in_place += order[1 + i] == i;
  }
  ck_assert_int_lt(in_place, WARP_SIZE);
}
END_TEST

LAM_KERNEL(THREADS) part_ways_in_a_warp(int *result) {
  if (lane_index() < 3)
    *result = warp_shuffle(1, 0);
  else
    *result = (int)warp_ballot(true);
}

LAM_KERNEL(THREADS) part_ways_in_a_block(int *result) {
  if (warp_in_block() == 0)
    block_sync();
  *result = 1;
  block_sync();
}

START_TEST(divergence_is_reported) {
  int result = 0;
  lam_status status =
      run(_i ? part_ways_in_a_block : part_ways_in_a_warp, {1, 1, THREADS}, &result);
  ck_assert_int_eq(status, LAM_ERROR_DEVICE);
  ck_assert(strstr(fixture.error.message, "different operations"));
}
END_TEST

LAM_KERNEL(THREADS) leave_early(int *result) {
  if (threadIdx.x % 2 == 1 || warp_in_block() == 1)
    return;
  block_sync();
  *result = (int)warp_ballot(true);
}

START_TEST(threads_that_returned_are_not_waited_for) {
  int result = 0;
  ASSERT_OK(run(leave_early, lam_grid{2, 1, THREADS}, &result));
  ck_assert_int_eq(result, 0x55555555);
}
END_TEST

LAM_KERNEL(THREADS) record_grid(int *size) {
  size[0] = (int)gridDim.x;
  size[1] = (int)gridDim.y;
}

START_TEST(a_test_can_shrink_the_grid) {
  close_fixture();
  lam_emulator_limit_grid(2, 3);
  open_fixture();
  lam_emulator_limit_grid(0, 0);
  int size[2] = {0};
  ASSERT_OK(run(record_grid, lam_grid{100, 100, 1}, size));
  ck_assert_int_eq(size[0], 2);
  ck_assert_int_eq(size[1], 3);
}
END_TEST

START_TEST(a_grid_taller_than_cudas_is_refused) {
  lam_driver_device device;
  lam_driver_queue *queue;
  ck_assert_ptr_null(lam_driver_open(0, &device));
  lam_driver_enter(&device);
  ck_assert_ptr_null(lam_driver_queue_create(&queue));
  lam_kernel_call call = {NULL, NULL, "", 0, lam_grid{1, 65536, 1}};
  ck_assert_str_eq(lam_driver_launch(queue, &call), "invalid configuration argument");
  lam_driver_queue_destroy(queue);
  lam_driver_leave();
}
END_TEST

int main(void) {
  Suite *suite = suite_create("emulator");
  TCase *tests = add_gpu_case(suite, "emulator");
  tcase_add_test(tests, work_waits_until_it_is_waited_for);
  tcase_add_test(tests, shuffling_runs_each_thread_once_in_another_order);
  tcase_add_loop_test(tests, divergence_is_reported, 0, 2);
  tcase_add_test(tests, threads_that_returned_are_not_waited_for);
  tcase_add_test(tests, a_test_can_shrink_the_grid);
  tcase_add_test(tests, a_grid_taller_than_cudas_is_refused);
  return run_gpu_suite(suite);
}
