/* The few calls that reach a device. CUDA gives one version, and the emulator another.
 *
 * Apart from the first five, each call must come between lam_driver_enter and lam_driver_leave. */
#ifndef LAM_RUNTIME_DRIVER_H
#define LAM_RUNTIME_DRIVER_H

#include "runtime/gpu.h"

LAM_BEGIN_C

/* NULL for success, or a static text that says what went wrong. */
typedef const char *lam_fault;

typedef struct lam_driver_queue lam_driver_queue;
typedef struct lam_driver_event lam_driver_event;

typedef struct lam_driver_device {
  void *context;
  int64_t grid_x_limit;
  int64_t grid_y_limit;
  bool kernels_reach_pinned; /* by its host address; not so under WSL */
} lam_driver_device;

lam_fault lam_driver_count(int32_t *count);
lam_fault lam_driver_describe(int32_t index, lam_device_info *info);
lam_fault lam_driver_open(int32_t index, lam_driver_device *device);

/* Makes the device current on this thread, and puts back what was current before. */
void lam_driver_enter(const lam_driver_device *device);
void lam_driver_leave(void);

int64_t lam_driver_free_bytes(void);
void *lam_driver_allocate(size_t size);
void lam_driver_free(void *memory);
void *lam_driver_pin(size_t size);
void lam_driver_unpin(void *memory);

lam_fault lam_driver_queue_create(lam_driver_queue **queue);
void lam_driver_queue_destroy(lam_driver_queue *queue);
lam_fault lam_driver_queue_wait(lam_driver_queue *queue);
lam_fault lam_driver_wait_all(void); /* for every queue, other libraries' too */

lam_fault lam_driver_event_create(lam_driver_event **event);
void lam_driver_event_destroy(lam_driver_event *event);
lam_fault lam_driver_event_record(lam_driver_event *event, lam_driver_queue *queue);
bool lam_driver_event_fired(lam_driver_event *event);
lam_fault lam_driver_event_wait(lam_driver_event *event);

/* Both ranges must stay as they are until the queue has done the copy. */
lam_fault lam_driver_copy(lam_driver_queue *queue, void *to, const void *from, size_t size);

/* A small copy by a kernel, between device and pinned memory. It does not queue behind the bulk
 * copies of other queues, as one on a copy engine would. It needs `kernels_reach_pinned`. */
lam_fault lam_driver_copy_table(lam_driver_queue *queue, void *to, const void *from, size_t size);

lam_fault lam_driver_fill(lam_driver_queue *queue, void *device, uint8_t byte, size_t size);

/* The grid is taken as it is. */
lam_fault lam_driver_launch(lam_driver_queue *queue, const lam_kernel_call *call);

/* An exclusive sum in place. With `scratch` NULL it only sets `*scratch_bytes`. */
lam_fault lam_driver_scan(lam_driver_queue *queue, void *scratch, size_t *scratch_bytes,
                          int64_t *numbers, int64_t count);

LAM_END_C

#endif
