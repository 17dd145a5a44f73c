/* Running work on several threads. Whoever waits helps, so everything also runs on one thread. */
#ifndef LAM_CORE_WORKERS_H
#define LAM_CORE_WORKERS_H

#include "core/base.h"
#include <lamella/context.h>

LAM_BEGIN_C

typedef struct lam_workers lam_workers;
typedef lam_status (*lam_work)(void *state, int64_t index, lam_error *error);

/* Items that start in order, and stop starting after one fails. The fields are private. */
typedef struct lam_task {
  lam_work work;
  void *state;
  int64_t count, started, running, most_running, failed_index;
  bool is_loop;
  lam_status status;
  lam_error error;
  struct lam_task *next;
} lam_task;

/* No thread starts before there is work for it. If `tasks_block`, as they do on a GPU, a waiter
 * starts no task but its own, so that it is free when that one ends. */
lam_status lam_workers_create(int32_t threads, bool tasks_block, lam_executor executor,
                              lam_workers **workers, lam_error *error);
void lam_workers_destroy(lam_workers *workers);

/* Calls `work` for each index, at most `width` at once. The lowest failing index is reported. An
 * item may wait for an earlier item of the same loop only if neither runs a loop itself. */
lam_status lam_workers_loop(lam_workers *workers, int64_t count, int64_t width, lam_work work,
                            void *state, lam_error *error);

/* Queues `work(state, 0)`. The task stays in place until lam_task_wait has returned, which another
 * task calls only if this one waits for no task itself. */
void lam_task_start(lam_workers *workers, lam_task *task, lam_work work, void *state);
lam_status lam_task_wait(lam_workers *workers, lam_task *task, lam_error *error);

/* As lam_task_wait, but a task that has not started never does. */
void lam_task_abandon(lam_workers *workers, lam_task *task);

bool lam_task_is_done(lam_workers *workers, const lam_task *task);

LAM_END_C

#endif
