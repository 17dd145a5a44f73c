/* Creating a context on one of the back ends, and choosing between them. */
#include "backend.h"

#include <stdlib.h>

enum { MOST_THREADS = 1024, PINNED_SHARE = 8, GROUPS_PER_THREAD = 4 };
#define MOST_PINNED (256 * LAM_MIB)

/* A core converts about this many bytes of Parquet in the time that CUDA takes to start. */
#define BYTES_PER_THREAD_TO_REPAY_GPU (96 * LAM_MIB)

const char *lam_version(void) {
  return PACKAGE_VERSION;
}

lam_context *lam_context_retain(lam_context *context) {
  __atomic_fetch_add(&context->holders, 1, __ATOMIC_RELAXED);
  return context;
}

void lam_context_release(lam_context *context) {
  if (!context || __atomic_sub_fetch(&context->holders, 1, __ATOMIC_ACQ_REL) > 0)
    return;
  if (context->parent) {
    lam_context_release(context->parent);
  } else {
    lam_workers_destroy(context->workers);
    if (context->pool != context->host)
      lam_pool_destroy(context->pool);
    context->backend->close(context);
    lam_pool_destroy(context->host);
  }
  free(context);
}

static void retain_owner(void *context) {
  lam_context_retain(context);
}

static void release_owner(void *context) {
  lam_context_release(context);
}

lam_status lam_context_add_pool(lam_context *context, lam_pool_options options, lam_pool **pool,
                                lam_error *error) {
  options.retain_owner = retain_owner;
  options.release_owner = release_owner;
  options.owner = context;
  return lam_pool_create(&options, pool, error);
}

typedef struct grouping {
  lam_work work;
  void *state;
  int64_t count, size;
} grouping;

static lam_status run_group(void *state, int64_t group, lam_error *error) {
  const grouping *items = state;
  for (int64_t i = group * items->size; i < lam_min((group + 1) * items->size, items->count); i++)
    LAM_TRY(items->work(items->state, i, error));
  return LAM_OK;
}

lam_status lam_parallel_for_small(lam_context *context, int64_t count, lam_work work, void *state,
                                  lam_error *error) {
  grouping items = {work, state, count, count / context->threads / GROUPS_PER_THREAD + 1};
  return lam_parallel_for(context, lam_divide_up(count, items.size), run_group, &items, error);
}

static lam_status check_options(const lam_context_options *options, lam_error *error) {
  if (options->device != LAM_DEVICE_CPU && options->device != LAM_DEVICE_CUDA)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the device is neither the CPU nor CUDA");
  if (options->threads < 0 || options->threads > MOST_THREADS)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "threads must be from 1 to %d", MOST_THREADS);
  if (options->memory_limit < 0)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "the memory limit is negative");
  if (!options->host_allocator.allocate != !options->host_allocator.free ||
      !options->device_allocator.allocate != !options->device_allocator.free)
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "an allocator needs both of its functions");
  return LAM_OK;
}

static int32_t thread_count(int32_t asked) {
  return asked > 0 ? asked : (int32_t)lam_min(lam_machine_cores(), MOST_THREADS);
}

static lam_status start(lam_context *context, lam_error *error) {
  const lam_context_options *options = &context->options;
  int64_t limit = options->memory_limit ? options->memory_limit : lam_machine_free_bytes();
  if (context->backend->on_device)
    context->pinned_limit = lam_min(limit / PINNED_SHARE, MOST_PINNED);
  lam_pool_options host = {.allocator = options->host_allocator,
                           .limit = limit - context->pinned_limit,
                           .keeps_blocks = !options->host_allocator.allocate};
  LAM_TRY(lam_context_add_pool(context, host, &context->host, error));
  LAM_TRY(lam_workers_create(context->threads, context->backend->on_device, options->executor,
                             &context->workers, error));
  return context->backend->open(context, error);
}

lam_status lam_context_create(const lam_context_options *options, lam_context **context,
                              lam_error *error) {
  lam_context_options chosen = options ? *options : (lam_context_options){0};
  *context = NULL;
  LAM_TRY(check_options(&chosen, error));
  lam_context *made = malloc(sizeof *made);
  if (!made)
    return LAM_FAIL_MEMORY(error);
  *made = (lam_context){.holders = 1,
                        .options = chosen,
                        .threads = thread_count(chosen.threads),
                        .backend = chosen.device == LAM_DEVICE_CUDA ? &lam_cuda_backend
                                                                    : &lam_cpu_backend};
  lam_status status = start(made, error);
  if (status == LAM_OK)
    *context = made;
  else
    lam_context_release(made);
  return status;
}

lam_status lam_context_branch(lam_context *context, lam_context **branch, lam_error *error) {
  *branch = malloc(sizeof **branch);
  if (!*branch)
    return LAM_FAIL_MEMORY(error);
  **branch = (lam_context){.holders = 1,
                           .options = context->options,
                           .threads = context->threads,
                           .parent = lam_context_retain(context),
                           .workers = context->workers,
                           .host = context->host,
                           .pool = context->pool,
                           .pinned_limit = context->pinned_limit,
                           .backend = context->backend,
                           .gpu = context->gpu};
  return LAM_OK;
}

lam_status lam_context_wait_for_device(lam_context *context, lam_error *error) {
  return context->backend->on_device ? context->backend->await_device(context, error) : LAM_OK;
}

void lam_context_cancel(lam_context *context) {
  __atomic_store_n(&context->cancelled, true, __ATOMIC_RELAXED);
}

void lam_context_resume(lam_context *context) {
  __atomic_store_n(&context->cancelled, false, __ATOMIC_RELAXED);
}

void lam_context_trim(lam_context *context) {
  lam_pool_trim(context->host);
  lam_pool_trim(context->pool);
}

void lam_context_memory_usage(lam_context *context, lam_memory_usage *usage) {
  *usage = (lam_memory_usage){0};
  lam_pool_usage(context->host, &usage->host_bytes, &usage->peak_host_bytes);
  if (!context->backend->on_device)
    return;
  lam_pool_usage(context->pool, &usage->device_bytes, &usage->peak_device_bytes);
  int64_t pinned = context->backend->pinned_bytes(context);
  usage->host_bytes += pinned;
  usage->peak_host_bytes += pinned;
}

int32_t lam_context_threads(const lam_context *context) {
  return context->threads;
}

int32_t lam_device_count(void) {
  return lam_cuda_backend.device_count();
}

lam_status lam_device_describe(int32_t index, lam_device_info *info, lam_error *error) {
  return lam_cuda_backend.describe(index, info, error);
}

lam_device lam_device_choose(int64_t file_bytes, int32_t threads) {
  bool repays = file_bytes / thread_count(threads) >= BYTES_PER_THREAD_TO_REPAY_GPU;
  return repays && lam_device_count() > 0 ? LAM_DEVICE_CUDA : LAM_DEVICE_CPU;
}
