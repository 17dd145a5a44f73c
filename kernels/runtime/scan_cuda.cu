/* The device-wide scan, on CUB. It has a file of its own because CUB is slow to compile. */
#include "runtime/driver.h"
#include <cub/device/device_scan.cuh>

lam_fault lam_driver_scan(lam_driver_queue *queue, void *scratch, size_t *scratch_bytes,
                          int64_t *numbers, int64_t count) {
  cudaError_t code = cub::DeviceScan::ExclusiveSum(scratch, *scratch_bytes, numbers, numbers, count,
                                                   (cudaStream_t)queue);
  return code == cudaSuccess ? NULL : cudaGetErrorString(code);
}
