/* One queue of tasks, served by Lamella's threads or the caller's executor, and by waiters. */
#include "core/workers.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

struct lam_workers {
  pthread_mutex_t lock;
  pthread_cond_t work_added, progress;
  lam_task *queue; /* tasks with items that have not started, oldest first */
  lam_executor executor;
  int32_t most_helpers;
  int32_t helpers; /* threads started, or calls that the executor has not finished */
  int32_t idle;
  bool tasks_block;
  bool closing;
  pthread_t threads[];
};

static void dequeue(lam_workers *workers, const lam_task *task) {
  for (lam_task **link = &workers->queue; *link; link = &(*link)->next) {
    if (*link == task) {
      *link = task->next;
      return;
    }
  }
}

static bool can_start(const lam_task *task) {
  return task->started < task->count && task->running < task->most_running;
}

static bool is_done(const lam_task *task) {
  return task->started == task->count && task->running == 0;
}

/* Loops come first: finishing begun work frees its memory sooner than starting more. */
static lam_task *choose(const lam_workers *workers, bool loops_only) {
  lam_task *first = NULL;
  for (lam_task *task = workers->queue; task; task = task->next) {
    if (can_start(task) && task->is_loop)
      return task;
    if (can_start(task) && !first && !loops_only)
      first = task;
  }
  return first;
}

/* Called with the lock held, which it gives up while the item runs. */
static void run_item(lam_workers *workers, lam_task *task) {
  int64_t index = task->started++;
  task->running++;
  if (task->started == task->count)
    dequeue(workers, task);
  pthread_mutex_unlock(&workers->lock);
  lam_error error;
  error.system_error = 0;
  error.message[0] = '\0';
  lam_status status = task->work(task->state, index, &error);
  pthread_mutex_lock(&workers->lock);
  if (status != LAM_OK && (task->status == LAM_OK || index < task->failed_index)) {
    task->status = status;
    task->error = error;
    task->failed_index = index;
    task->count = task->started;
    dequeue(workers, task);
  }
  bool was_full = task->running-- == task->most_running;
  if (is_done(task) || was_full)
    pthread_cond_broadcast(&workers->progress);
}

static void free_workers(lam_workers *workers) {
  pthread_cond_destroy(&workers->work_added);
  pthread_cond_destroy(&workers->progress);
  pthread_mutex_destroy(&workers->lock);
  free(workers);
}

static void *serve_as_thread(void *argument) {
  lam_workers *workers = argument;
  pthread_mutex_lock(&workers->lock);
  while (!workers->closing) {
    lam_task *task = choose(workers, false);
    if (task) {
      run_item(workers, task);
    } else {
      workers->idle++;
      pthread_cond_wait(&workers->work_added, &workers->lock);
      workers->idle--;
    }
  }
  pthread_mutex_unlock(&workers->lock);
  return NULL;
}

/* The executor may run this after lam_workers_destroy; the last such call frees the queue. */
static void serve_as_call(void *argument) {
  lam_workers *workers = argument;
  pthread_mutex_lock(&workers->lock);
  for (lam_task *task; (task = choose(workers, false));)
    run_item(workers, task);
  bool last = --workers->helpers == 0 && workers->closing;
  pthread_mutex_unlock(&workers->lock);
  if (last)
    free_workers(workers);
}

/* Signals belong to the program's own threads. Failing to start one only costs speed. */
static void start_threads(lam_workers *workers, int64_t count) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (count-- > 0 &&
         pthread_create(&workers->threads[workers->helpers], NULL, serve_as_thread, workers) == 0)
    workers->helpers++;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void enqueue(lam_workers *workers, lam_task *task, int64_t helpers_wanted) {
  pthread_mutex_lock(&workers->lock);
  lam_task **link = &workers->queue;
  while (*link)
    link = &(*link)->next;
  *link = task;
  int64_t woken = lam_min(helpers_wanted, workers->idle);
  int64_t missing = lam_min(helpers_wanted - woken, workers->most_helpers - workers->helpers);
  if (workers->executor.submit)
    workers->helpers += (int32_t)missing;
  else if (missing > 0)
    start_threads(workers, missing);
  pthread_cond_broadcast(&workers->progress);
  pthread_mutex_unlock(&workers->lock);
  for (int64_t i = 0; i < woken; i++)
    pthread_cond_signal(&workers->work_added);
  for (int64_t i = 0; workers->executor.submit && i < missing; i++)
    workers->executor.submit(workers->executor.state, serve_as_call, workers);
}

static void prepare(lam_task *task, lam_work work, void *state, int64_t count, int64_t width) {
  task->work = work;
  task->state = state;
  task->count = count;
  task->started = task->running = task->failed_index = 0;
  task->most_running = width;
  task->is_loop = count > 1;
  task->status = LAM_OK;
  task->next = NULL;
}

lam_status lam_task_wait(lam_workers *workers, lam_task *task, lam_error *error) {
  pthread_mutex_lock(&workers->lock);
  while (!is_done(task)) {
    lam_task *next =
        can_start(task) ? task : choose(workers, task->is_loop || workers->tasks_block);
    if (next)
      run_item(workers, next);
    else
      pthread_cond_wait(&workers->progress, &workers->lock);
  }
  pthread_mutex_unlock(&workers->lock);
  if (task->status != LAM_OK && error)
    *error = task->error;
  return task->status;
}

void lam_task_start(lam_workers *workers, lam_task *task, lam_work work, void *state) {
  prepare(task, work, state, 1, 1);
  enqueue(workers, task, 1);
}

void lam_task_abandon(lam_workers *workers, lam_task *task) {
  pthread_mutex_lock(&workers->lock);
  task->count = task->started;
  dequeue(workers, task);
  while (!is_done(task))
    pthread_cond_wait(&workers->progress, &workers->lock);
  pthread_mutex_unlock(&workers->lock);
}

bool lam_task_is_done(lam_workers *workers, const lam_task *task) {
  pthread_mutex_lock(&workers->lock);
  bool done = is_done(task);
  pthread_mutex_unlock(&workers->lock);
  return done;
}

lam_status lam_workers_loop(lam_workers *workers, int64_t count, int64_t width, lam_work work,
                            void *state, lam_error *error) {
  if (count <= 1 || width <= 1 || workers->most_helpers == 0) {
    for (int64_t index = 0; index < count; index++)
      LAM_TRY(work(state, index, error));
    return LAM_OK;
  }
  lam_task task;
  prepare(&task, work, state, count, width);
  enqueue(workers, &task, lam_min(count, width) - 1);
  return lam_task_wait(workers, &task, error);
}

lam_status lam_workers_create(int32_t threads, bool tasks_block, lam_executor executor,
                              lam_workers **workers, lam_error *error) {
  lam_workers *made = calloc(1, sizeof *made + (size_t)threads * sizeof(pthread_t));
  if (!made)
    return LAM_FAIL_MEMORY(error);
  pthread_mutex_init(&made->lock, NULL);
  pthread_cond_init(&made->work_added, NULL);
  pthread_cond_init(&made->progress, NULL);
  made->executor = executor;
  made->tasks_block = tasks_block;
  made->most_helpers = threads - 1;
  *workers = made;
  return LAM_OK;
}

void lam_workers_destroy(lam_workers *workers) {
  if (!workers)
    return;
  pthread_mutex_lock(&workers->lock);
  workers->closing = true;
  bool calls_pending = workers->executor.submit && workers->helpers > 0;
  pthread_cond_broadcast(&workers->work_added);
  pthread_mutex_unlock(&workers->lock);
  if (calls_pending)
    return;
  for (int32_t i = 0; i < workers->helpers; i++)
    pthread_join(workers->threads[i], NULL);
  free_workers(workers);
}
