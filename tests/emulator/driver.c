/* The driver layer without a GPU. Work is put off until something waits for it, and then runs on
 * the waiting thread, so that a missing wait shows as garbage. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "emulator.h"
#include "fibers.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BYTES (16 * LAM_GIB)

enum { GRID_X_LIMIT = INT32_MAX, GRID_Y_LIMIT = 65535, ALLOCATION_ALIGNMENT = 256, GARBAGE = 0xa5 };

typedef struct task {
  struct task *next;
  enum { COPY, FILL, SCAN, LAUNCH } kind;
  void *to;
  const void *from;
  size_t size;
  uint8_t byte;
  lam_kernel_call call;
  _Alignas(16) uint8_t arguments[];
} task;

struct lam_driver_queue {
  pthread_mutex_t run_lock; /* held while tasks run, and guards `fault` */
  lam_fault fault;
  pthread_mutex_t lock; /* guards the list and `queued` */
  task *first;
  task **end;
  int64_t queued;
  int64_t done; /* atomic */
  lam_driver_queue *next;
};

static lam_driver_queue *all_queues;
static pthread_mutex_t all_queues_lock = PTHREAD_MUTEX_INITIALIZER;

struct lam_driver_event {
  lam_driver_queue *queue;
  int64_t position;
};

static struct {
  int64_t grid_x;
  int64_t grid_y;
  uint64_t shuffle_seed;
} settings;

static __thread int entered;

static int64_t number_from(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtoll(text, NULL, 10) : 0;
}

static void read_environment(void) {
  settings.grid_x = number_from("LAMELLA_EMULATOR_GRID_X");
  settings.grid_y = number_from("LAMELLA_EMULATOR_GRID_Y");
  settings.shuffle_seed = (uint64_t)number_from("LAMELLA_EMULATOR_SHUFFLE");
}

static void load_settings(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_environment);
}

void lam_emulator_limit_grid(int64_t x, int64_t y) {
  load_settings();
  settings.grid_x = x;
  settings.grid_y = y;
}

void lam_emulator_shuffle(uint64_t seed) {
  load_settings();
  settings.shuffle_seed = seed;
}

lam_fault lam_driver_count(int32_t *count) {
  *count = 1;
  return NULL;
}

lam_fault lam_driver_describe(int32_t index, lam_device_info *info) {
  (void)index;
  snprintf(info->name, sizeof info->name, "emulator");
  info->memory_bytes = MEMORY_BYTES;
  info->multiprocessors = 1;
  return NULL;
}

lam_fault lam_driver_open(int32_t index, lam_driver_device *device) {
  (void)index;
  load_settings();
  *device = (lam_driver_device){NULL, settings.grid_x > 0 ? settings.grid_x : GRID_X_LIMIT,
                                settings.grid_y > 0 ? settings.grid_y : GRID_Y_LIMIT, true};
  return NULL;
}

void lam_driver_enter(const lam_driver_device *device) {
  (void)device;
  entered++;
}

void lam_driver_leave(void) {
  entered--;
}

int64_t lam_driver_free_bytes(void) {
  return MEMORY_BYTES;
}

void *lam_driver_allocate(size_t size) {
  void *memory = NULL;
  if (!entered || size > MEMORY_BYTES || posix_memalign(&memory, ALLOCATION_ALIGNMENT, size) != 0)
    return NULL;
  return memset(memory, GARBAGE, size);
}

void lam_driver_free(void *memory) {
  free(memory);
}

/* Left untouched, since most tests use a sliver of each slot. */
void *lam_driver_pin(size_t size) {
  void *memory = NULL;
  return entered && posix_memalign(&memory, ALLOCATION_ALIGNMENT, size) == 0 ? memory : NULL;
}

void lam_driver_unpin(void *memory) {
  free(memory);
}

static void scan(int64_t *numbers, size_t count) {
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t number = (uint64_t)numbers[i];
    numbers[i] = (int64_t)sum;
    sum += number;
  }
}

static lam_fault run_task(const task *work) {
  switch (work->kind) {
  case COPY:
    memcpy(work->to, work->from, work->size);
    return NULL;
  case FILL:
    memset(work->to, work->byte, work->size);
    return NULL;
  case SCAN:
    scan(work->to, work->size);
    return NULL;
  default:
    return lam_fibers_run(&work->call, settings.shuffle_seed);
  }
}

static void run_until(lam_driver_queue *queue, int64_t position) {
  while (queue->done < position) {
    pthread_mutex_lock(&queue->lock);
    task *work = queue->first;
    queue->first = work->next;
    if (!queue->first)
      queue->end = &queue->first;
    pthread_mutex_unlock(&queue->lock);
    if (!queue->fault)
      queue->fault = run_task(work);
    free(work);
    __atomic_add_fetch(&queue->done, 1, __ATOMIC_RELEASE);
  }
}

static int64_t tasks_queued(lam_driver_queue *queue) {
  pthread_mutex_lock(&queue->lock);
  int64_t queued = queue->queued;
  pthread_mutex_unlock(&queue->lock);
  return queued;
}

static lam_fault put_off(lam_driver_queue *queue, task model) {
  if (!entered)
    return "no device is current";
  task *work = malloc(sizeof *work + model.call.argument_bytes);
  if (!work)
    return "the emulator is out of memory";
  *work = model;
  if (model.kind == LAUNCH)
    work->call.arguments = memcpy(work->arguments, model.call.arguments, model.call.argument_bytes);
  pthread_mutex_lock(&queue->lock);
  *queue->end = work;
  queue->end = &work->next;
  queue->queued++;
  pthread_mutex_unlock(&queue->lock);
  return NULL;
}

lam_fault lam_driver_queue_create(lam_driver_queue **result) {
  lam_driver_queue *queue = *result = calloc(1, sizeof *queue);
  if (!queue)
    return "the emulator is out of memory";
  pthread_mutex_init(&queue->run_lock, NULL);
  pthread_mutex_init(&queue->lock, NULL);
  queue->end = &queue->first;
  pthread_mutex_lock(&all_queues_lock);
  queue->next = all_queues;
  all_queues = queue;
  pthread_mutex_unlock(&all_queues_lock);
  return NULL;
}

void lam_driver_queue_destroy(lam_driver_queue *queue) {
  lam_driver_queue_wait(queue);
  pthread_mutex_lock(&all_queues_lock);
  lam_driver_queue **link = &all_queues;
  while (*link != queue)
    link = &(*link)->next;
  *link = queue->next;
  pthread_mutex_unlock(&all_queues_lock);
  pthread_mutex_destroy(&queue->run_lock);
  pthread_mutex_destroy(&queue->lock);
  free(queue);
}

lam_fault lam_driver_queue_wait(lam_driver_queue *queue) {
  if (!queue) /* the default stream, on which nothing is ever queued */
    return NULL;
  int64_t position = tasks_queued(queue);
  pthread_mutex_lock(&queue->run_lock);
  run_until(queue, position);
  lam_fault fault = queue->fault;
  queue->fault = NULL;
  pthread_mutex_unlock(&queue->run_lock);
  return fault;
}

/* A queue keeps its fault for its own next wait. */
lam_fault lam_driver_wait_all(void) {
  pthread_mutex_lock(&all_queues_lock);
  for (lam_driver_queue *queue = all_queues; queue; queue = queue->next)
    lam_driver_event_wait(&(lam_driver_event){queue, tasks_queued(queue)});
  pthread_mutex_unlock(&all_queues_lock);
  return NULL;
}

lam_fault lam_driver_event_create(lam_driver_event **event) {
  *event = calloc(1, sizeof **event);
  return *event ? NULL : "the emulator is out of memory";
}

void lam_driver_event_destroy(lam_driver_event *event) {
  free(event);
}

lam_fault lam_driver_event_record(lam_driver_event *event, lam_driver_queue *queue) {
  *event = (lam_driver_event){queue, tasks_queued(queue)};
  return NULL;
}

bool lam_driver_event_fired(lam_driver_event *event) {
  return !event->queue || __atomic_load_n(&event->queue->done, __ATOMIC_ACQUIRE) >= event->position;
}

lam_fault lam_driver_event_wait(lam_driver_event *event) {
  if (lam_driver_event_fired(event))
    return NULL;
  pthread_mutex_lock(&event->queue->run_lock);
  run_until(event->queue, event->position);
  lam_fault fault = event->queue->fault;
  pthread_mutex_unlock(&event->queue->run_lock);
  return fault;
}

lam_fault lam_driver_copy(lam_driver_queue *queue, void *to, const void *from, size_t size) {
  return put_off(queue, (task){.kind = COPY, .to = to, .from = from, .size = size});
}

lam_fault lam_driver_copy_table(lam_driver_queue *queue, void *to, const void *from, size_t size) {
  return lam_driver_copy(queue, to, from, size);
}

lam_fault lam_driver_fill(lam_driver_queue *queue, void *device, uint8_t byte, size_t size) {
  return put_off(queue, (task){.kind = FILL, .to = device, .byte = byte, .size = size});
}

lam_fault lam_driver_launch(lam_driver_queue *queue, const lam_kernel_call *call) {
  lam_grid grid = call->grid;
  if (grid.x < 1 || grid.x > GRID_X_LIMIT || grid.y < 1 || grid.y > GRID_Y_LIMIT ||
      grid.threads < 1 || grid.threads > LAM_BLOCK_THREAD_LIMIT)
    return "invalid configuration argument";
  return put_off(queue, (task){.kind = LAUNCH, .call = *call});
}

lam_fault lam_driver_scan(lam_driver_queue *queue, void *scratch, size_t *scratch_bytes,
                          int64_t *numbers, int64_t count) {
  *scratch_bytes = 1;
  if (!scratch)
    return NULL;
  return put_off(queue, (task){.kind = SCAN, .to = numbers, .size = (size_t)count});
}

/* Nothing is timed on the emulator, so ranges are not recorded. */
void lam_trace_push(const char *name) {
  (void)name;
}

void lam_trace_pop(void) {
}
