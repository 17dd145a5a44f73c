/* The scheduler. A warp's lanes form a ring, and each runs until its next warp operation and then
 * hands over to its neighbour. A warp runs until all its lanes return or reach a block barrier. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "fibers.h"
#include "context.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
  WARP_LIMIT = LAM_BLOCK_THREAD_LIMIT / WARP_SIZE,
  STACK_BYTES = 256 << 10,
  GUARD_BYTES = 64 << 10,
  STACK_STAGGER = 448, /* keeps the tops of the stacks out of each other's cache sets */
  STAGGER_PERIOD = 64
};

#define ABSENT_VALUE UINT64_C(0xdeadbeefdeadbeef)

typedef struct site {
  const char *file;
  int line;
  bool is_barrier;
} site;

typedef struct fiber {
  lam_stack stack;
  struct fiber *next;
  struct fiber *previous;
  struct warp *warp;
  unsigned thread;
} fiber;

typedef struct warp {
  fiber *resume_at;
  int live;
  int arrived;
  site site;
  unsigned turn; /* lanes read one set of values while those ahead of them fill the other */
  lam_warp_values met[2];
} warp;

typedef struct lam_machine {
  fiber *running;
  lam_fiber_place *place; /* fibers outlive host threads, so they must not cache its address */
  const lam_kernel_call *call;
  lam_fault fault;
  uint64_t random; /* 0: in order */
  lam_stack host;
  struct lam_machine *next_idle;
  int started;
  warp warps[WARP_LIMIT];
  fiber fibers[LAM_BLOCK_THREAD_LIMIT];
} machine;

__thread lam_fiber_place lam_fiber_here;

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static machine *idle_machines;

LAM_UNCHECKED static inline void hand_over(machine *self, lam_stack *from, fiber *to) {
  self->running = to;
  self->place->thread.x = to->thread;
  if (from != &to->stack)
    lam_stack_switch(from, &to->stack, &self->host);
}

/* A lane has arrived or returned. If it was the last, the operation is complete. */
LAM_UNCHECKED static inline void move_on(machine *self, fiber *lane) {
  warp *group = lane->warp;
  if (group->arrived == group->live) {
    group->arrived = 0;
    group->turn ^= 1;
    if (group->live == 0 || group->site.is_barrier) {
      group->resume_at = lane->next;
      lam_stack_switch(&lane->stack, &self->host, &self->host);
      return;
    }
  }
  hand_over(self, &lane->stack, lane->next);
}

/* The launch fails, but its threads run on to their end, so that the fibers can be used again. */
static void report_divergence(machine *self, site first, site second) {
  if (!self->fault)
    fprintf(stderr, "emulator: threads of block %u,%u wait at both %s:%d and %s:%d\n",
            self->place->block.x, self->place->block.y, first.file, first.line, second.file,
            second.line);
  self->fault = "threads that must meet wait at different operations";
}

LAM_UNCHECKED static inline lam_warp_values *meet(uint64_t value, site here) {
  machine *self = lam_fiber_here.machine;
  fiber *lane = self->running;
  warp *group = lane->warp;
  lam_warp_values *met = &group->met[group->turn];
  if (group->arrived++ == 0) {
    group->site = here;
    met->present = 0;
    met->nonzero = 0;
    met->is_reduced = false;
  } else if (group->site.line != here.line || group->site.is_barrier != here.is_barrier) {
    report_divergence(self, group->site, here);
  }
  unsigned index = lane->thread % WARP_SIZE;
  met->values[index] = value;
  met->present |= 1U << index;
  met->nonzero |= (uint32_t)(value != 0) << index;
  move_on(self, lane);
  return met;
}

LAM_UNCHECKED lam_warp_values *lam_fiber_meet_warp(uint64_t value, const char *file, int line) {
  return meet(value, (site){file, line, false});
}

LAM_UNCHECKED void lam_fiber_meet_block(const char *file, int line) {
  meet(0, (site){file, line, true});
}

LAM_UNCHECKED int64_t lam_fiber_reduce(lam_warp_values *met, lam_reduction reduction) {
  if (met->is_reduced)
    return met->reduced;
  int64_t result = (int64_t)met->values[__builtin_ctz(met->present)];
  for (uint32_t rest = met->present & (met->present - 1); rest; rest &= rest - 1) {
    int64_t value = (int64_t)met->values[__builtin_ctz(rest)];
    if (reduction == LAM_REDUCE_SUM)
      result = (int64_t)((uint64_t)result + (uint64_t)value);
    else if (reduction == LAM_REDUCE_OR)
      result |= value;
    else if (reduction == LAM_REDUCE_MIN ? value < result : value > result)
      result = value;
  }
  met->is_reduced = true;
  met->reduced = result;
  return result;
}

LAM_UNCHECKED uint32_t lam_fiber_lanes_with(const lam_warp_values *met, uint32_t value) {
  uint32_t lanes = 0;
  for (int lane = WARP_SIZE - 1; lane >= 0; lane--)
    lanes = lanes * 2 + (met->values[lane] == value);
  return lanes & met->present;
}

/* Runs one thread of every block that this fiber is given. */
LAM_UNCHECKED static void run_fiber(void) {
  machine *self = lam_fiber_here.machine;
  fiber *lane = self->running;
  lam_stack_arrive(NULL, &self->host);
  for (;;) {
    self->call->run_thread(self->call->kernel, self->call->arguments);
    warp *group = lane->warp;
    lane->previous->next = lane->next;
    lane->next->previous = lane->previous;
    group->live--;
    group->met[group->turn].values[lane->thread % WARP_SIZE] = ABSENT_VALUE;
    move_on(self, lane);
  }
}

static bool start_fibers(machine *self, int count) {
  for (; self->started < count; self->started++) {
    uint8_t *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, GUARD_BYTES, PROT_NONE) != 0)
      return false;
    fiber *lane = &self->fibers[self->started];
    size_t size = STACK_BYTES - (size_t)(self->started % STAGGER_PERIOD) * STACK_STAGGER;
    lam_stack_start(&lane->stack, memory + GUARD_BYTES, size, run_fiber);
    lane->thread = (unsigned)self->started;
    lane->warp = &self->warps[self->started / WARP_SIZE];
  }
  return true;
}

/* Marsaglia's xorshift, which stays at 0 once it is there. */
LAM_UNCHECKED static uint64_t draw(machine *self) {
  self->random ^= self->random << 13;
  self->random ^= self->random >> 7;
  self->random ^= self->random << 17;
  return self->random;
}

LAM_UNCHECKED static void draw_order(machine *self, int *order, int count) {
  for (int i = 0; i < count; i++) {
    int other = self->random ? (int)(draw(self) % (unsigned)(i + 1)) : i;
    order[i] = other == i ? i : order[other];
    order[other] = i;
  }
}

LAM_UNCHECKED static void link_warp(machine *self, int index, int lanes) {
  int order[WARP_SIZE] = {0};
  draw_order(self, order, lanes);
  fiber *first = &self->fibers[(ptrdiff_t)index * WARP_SIZE];
  fiber *previous = first + order[lanes - 1];
  for (int i = 0; i < lanes; i++) {
    fiber *lane = first + order[i];
    lane->previous = previous;
    previous->next = lane;
    previous = lane;
  }
  self->warps[index].resume_at = first + order[0];
  self->warps[index].live = lanes;
}

LAM_UNCHECKED static void run_block(machine *self, int threads) {
  int warps = (threads + WARP_SIZE - 1) / WARP_SIZE;
  for (int i = 0; i < warps; i++)
    link_warp(self, i, i + 1 < warps ? WARP_SIZE : threads - i * WARP_SIZE);
  const warp *waiting = NULL;
  do {
    int order[WARP_LIMIT];
    draw_order(self, order, warps);
    waiting = NULL;
    for (int i = 0; i < warps; i++) {
      warp *group = &self->warps[order[i]];
      if (group->live > 0)
        hand_over(self, &self->host, group->resume_at);
      if (group->live > 0 && waiting && waiting->site.line != group->site.line)
        report_divergence(self, waiting->site, group->site);
      if (group->live > 0)
        waiting = group;
    }
  } while (waiting);
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
  return b == 0 ? a : common_divisor(b, a % b);
}

/* Stepping by a number that shares no factor with the count visits every block once. */
static void run_grid(machine *self, lam_grid grid) {
  uint64_t count = (uint64_t)grid.x * (uint64_t)grid.y;
  uint64_t block = draw(self) % count;
  uint64_t step = draw(self) % count + 1;
  while (common_divisor(step, count) != 1)
    step++;
  for (uint64_t i = 0; i < count && !self->fault; i++, block = (block + step) % count) {
    self->place->block.x = (unsigned)(block % (uint64_t)grid.x);
    self->place->block.y = (unsigned)(block / (uint64_t)grid.x);
    run_block(self, grid.threads);
  }
}

lam_fault lam_fibers_run(const lam_kernel_call *call, uint64_t shuffle_seed) {
  pthread_mutex_lock(&idle_lock);
  machine *self = idle_machines;
  if (self)
    idle_machines = self->next_idle;
  pthread_mutex_unlock(&idle_lock);
  if (!self && !(self = calloc(1, sizeof *self)))
    return "the emulator is out of memory";

  lam_grid grid = call->grid;
  lam_fiber_here = (lam_fiber_place){.block_size = {(unsigned)grid.threads, 1, 1},
                                     .grid_size = {(unsigned)grid.x, (unsigned)grid.y, 1},
                                     .machine = self};
  self->place = &lam_fiber_here;
  self->call = call;
  self->host.size = 0;
  self->random = shuffle_seed * UINT64_C(0x9e3779b97f4a7c15);
  self->fault = start_fibers(self, grid.threads) ? NULL : "the emulator is out of stacks";
  run_grid(self, grid);
  lam_fault fault = self->fault;

  pthread_mutex_lock(&idle_lock);
  self->next_idle = idle_machines;
  idle_machines = self;
  pthread_mutex_unlock(&idle_lock);
  return fault;
}
