/* The CUDA back end's place in a build without CUDA. */
#include "backend.h"

static lam_status refuse(lam_error *error) {
  return LAM_FAIL(error, LAM_ERROR_DEVICE, "no GPU: this build has no CUDA; use --device cpu");
}

static int32_t device_count(void) {
  return 0;
}

static lam_status describe(int32_t index, lam_device_info *info, lam_error *error) {
  (void)index;
  (void)info;
  return refuse(error);
}

static lam_status open_device(lam_context *context, lam_error *error) {
  (void)context;
  return refuse(error);
}

static void close_device(lam_context *context) {
  (void)context;
}

const lam_backend lam_cuda_backend = {.on_device = true,
                                      .device_count = device_count,
                                      .describe = describe,
                                      .open = open_device,
                                      .close = close_device};
