/* Pools: memory under a limit, with freed blocks kept by size for reuse.
 *
 * Fresh pages cost more than decoding into them, and a device allocation stalls every stream. */
#include "core/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  STEP_BITS = 3, /* eight sizes for each power of two */
  CLASS_COUNT = 64 << STEP_BITS,
  NEARBY_CLASSES = 4,
  KEPT_SHARE = 2 /* of the limit */
};
#define HUGE_PAGE (2 * LAM_MIB)
#define SMALLEST_KEPT (32 * LAM_KIB)

struct lam_pool {
  lam_pool_options options;
  pthread_mutex_t lock;
  int64_t held, peak; /* atomic; kept blocks included */
  int64_t kept;
  int64_t clock, settled_at; /* atomic; the clock counts releases of blocks that were lent widely */
  lam_buffer *free_blocks[CLASS_COUNT];
};

static void *map_huge(size_t size) {
  uint8_t *start =
      mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return NULL;
  size_t lead = -(uintptr_t)start % HUGE_PAGE;
  if (lead)
    munmap(start, lead);
  munmap(start + lead + size, HUGE_PAGE - lead);
  madvise(start + lead, size, MADV_HUGEPAGE);
  return start + lead;
}

static bool is_mapped(const lam_pool *pool, int64_t size) {
  return pool->options.keeps_blocks && size >= HUGE_PAGE;
}

static void *allocate_block(const lam_pool *pool, int64_t size) {
  const lam_allocator *allocator = &pool->options.allocator;
  if (allocator->allocate)
    return allocator->allocate(allocator->state, (size_t)size);
  if (is_mapped(pool, size))
    return map_huge((size_t)size);
  void *memory = NULL;
  return posix_memalign(&memory, LAM_ALIGNMENT, (size_t)size) == 0 ? memory : NULL;
}

static int64_t block_size(const lam_buffer *buffer) {
  return buffer->capacity + LAM_PADDING;
}

static int64_t load(const int64_t *number) {
  return __atomic_load_n(number, __ATOMIC_RELAXED);
}

/* The wait is put off until the block is needed, and one wait serves all that were released. */
static void settle_widely(lam_buffer *buffer) {
  lam_pool *pool = buffer->pool;
  if (buffer->released_at > load(&pool->settled_at)) {
    int64_t now = __atomic_load_n(&pool->clock, __ATOMIC_ACQUIRE);
    pool->options.settle_widely(pool->options.owner);
    lam_atomic_max(&pool->settled_at, now);
  }
  buffer->released_at = 0;
}

static void free_blocks(lam_buffer *buffer) {
  while (buffer) {
    settle_widely(buffer);
    lam_buffer *next = buffer->next;
    const lam_allocator *allocator = &buffer->pool->options.allocator;
    if (allocator->allocate)
      allocator->free(allocator->state, buffer->data, (size_t)block_size(buffer));
    else if (is_mapped(buffer->pool, block_size(buffer)))
      munmap(buffer->data, (size_t)block_size(buffer));
    else
      free(buffer->data);
    __atomic_fetch_sub(&buffer->pool->held, block_size(buffer), __ATOMIC_RELAXED);
    free(buffer);
    buffer = next;
  }
}

static bool is_kept(const lam_pool *pool, int64_t size) {
  return pool->options.keeps_blocks && (pool->options.on_device || size >= SMALLEST_KEPT);
}

static int step_shift(int64_t size) {
  return 63 - __builtin_clzll((uint64_t)size) - STEP_BITS;
}

static int class_of(int64_t rounded) {
  return (step_shift(rounded) << STEP_BITS) + (int)(rounded >> step_shift(rounded));
}

static lam_buffer *pop_kept(lam_pool *pool, int size_class) {
  lam_buffer *buffer = pool->free_blocks[size_class];
  if (buffer) {
    pool->free_blocks[size_class] = buffer->next;
    pool->kept -= block_size(buffer);
    buffer->next = NULL;
  }
  return buffer;
}

/* Unlinks kept blocks, the largest first, until at most `target` bytes are kept. */
static lam_buffer *evict(lam_pool *pool, int64_t target) {
  lam_buffer *evicted = NULL;
  for (int size_class = CLASS_COUNT - 1; size_class >= 0 && pool->kept > target;) {
    lam_buffer *buffer = pop_kept(pool, size_class);
    if (buffer) {
      buffer->next = evicted;
      evicted = buffer;
    } else {
      size_class--;
    }
  }
  return evicted;
}

static bool try_to_claim(lam_pool *pool, int64_t size) {
  for (int64_t held = load(&pool->held); size <= pool->options.limit - held;) {
    if (__atomic_compare_exchange_n(&pool->held, &held, held + size, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
      lam_atomic_max(&pool->peak, held + size);
      return true;
    }
  }
  return false;
}

/* Counts `size` more bytes as held. Only giving up kept blocks, to make room, takes the lock. */
static bool claim(lam_pool *pool, int64_t size) {
  if (try_to_claim(pool, size))
    return true;
  pthread_mutex_lock(&pool->lock);
  bool claimed = false;
  while (!(claimed = try_to_claim(pool, size)) && pool->kept > 0)
    free_blocks(evict(pool, pool->kept - 1));
  pthread_mutex_unlock(&pool->lock);
  return claimed;
}

static lam_buffer *reuse(lam_pool *pool, int64_t size) {
  lam_buffer *block = NULL;
  pthread_mutex_lock(&pool->lock);
  for (int i = 0; i < (pool->options.on_device ? 2 : 1) * NEARBY_CLASSES && !block; i++)
    block = pop_kept(pool, class_of(size) + i);
  pthread_mutex_unlock(&pool->lock);
  if (block)
    settle_widely(block);
  return block;
}

static lam_buffer *make_block(lam_pool *pool, int64_t size) {
  lam_buffer *buffer = malloc(sizeof *buffer);
  uint8_t *data = buffer ? allocate_block(pool, size) : NULL;
  if (buffer && !data && pool->options.keeps_blocks) {
    lam_pool_trim(pool);
    data = allocate_block(pool, size);
  }
  if (data) {
    *buffer = (lam_buffer){.data = data, .capacity = size - LAM_PADDING, .pool = pool};
    return buffer;
  }
  free(buffer);
  __atomic_fetch_sub(&pool->held, size, __ATOMIC_RELAXED);
  return NULL;
}

lam_status lam_buffer_create(lam_pool *pool, int64_t size, lam_buffer **buffer, lam_error *error) {
  const char *kind = pool->options.on_device ? "GPU" : "host";
  bool fits = size >= 0 && size <= pool->options.limit;
  int64_t rounded = fits ? size + LAM_PADDING : 0;
  if (fits && is_kept(pool, rounded)) {
    rounded = lam_max(rounded, SMALLEST_KEPT);
    rounded = lam_round_up(rounded, (int64_t)1 << step_shift(rounded));
  }
  lam_buffer *block = fits && is_kept(pool, rounded) ? reuse(pool, rounded) : NULL;
  if (!block && !(fits && claim(pool, rounded)))
    return LAM_FAIL(error, LAM_ERROR_MEMORY,
                    "%" PRId64 " more bytes of %s memory do not fit the limit of %" PRId64
                    " (--memory)",
                    size, kind, pool->options.limit);
  if (!block)
    block = make_block(pool, rounded);
  if (!block)
    return LAM_FAIL(error, LAM_ERROR_MEMORY, "cannot allocate %" PRId64 " bytes of %s memory", size,
                    kind);
  block->holders = 1;
  if (pool->options.retain_owner)
    pool->options.retain_owner(pool->options.owner);
  *buffer = block;
  return LAM_OK;
}

lam_buffer *lam_buffer_retain(lam_buffer *buffer) {
  if (buffer)
    __atomic_fetch_add(&buffer->holders, 1, __ATOMIC_RELAXED);
  return buffer;
}

static bool keep(lam_pool *pool, lam_buffer *buffer) {
  int64_t size = block_size(buffer);
  pthread_mutex_lock(&pool->lock);
  bool fits = pool->kept + size <= pool->options.limit / KEPT_SHARE;
  if (fits) {
    buffer->next = pool->free_blocks[class_of(size)];
    pool->free_blocks[class_of(size)] = buffer;
    pool->kept += size;
  }
  pthread_mutex_unlock(&pool->lock);
  return fits;
}

void lam_buffer_release(lam_buffer *buffer) {
  if (!buffer || __atomic_sub_fetch(&buffer->holders, 1, __ATOMIC_ACQ_REL) > 0)
    return;
  lam_pool *pool = buffer->pool;
  if (buffer->is_lent_widely && pool->options.settle_widely)
    buffer->released_at = __atomic_add_fetch(&pool->clock, 1, __ATOMIC_RELEASE);
  else if (buffer->is_lent && pool->options.settle)
    pool->options.settle(pool->options.owner);
  buffer->is_lent = buffer->is_lent_widely = false;
  buffer->next = NULL;
  if (!is_kept(pool, block_size(buffer)) || !keep(pool, buffer))
    free_blocks(buffer);
  if (pool->options.release_owner)
    pool->options.release_owner(pool->options.owner);
}

lam_status lam_buffer_reserve(lam_pool *pool, lam_buffer **buffer, int64_t size, int64_t keep,
                              lam_error *error) {
  if (*buffer && size <= (*buffer)->capacity)
    return LAM_OK;
  if (keep == 0) {
    lam_buffer_release(*buffer);
    *buffer = NULL;
  }
  lam_buffer *larger = NULL;
  int64_t ample = *buffer ? (*buffer)->capacity + (*buffer)->capacity / 2 : 0;
  if (ample <= size || lam_buffer_create(pool, ample, &larger, NULL) != LAM_OK)
    LAM_TRY(lam_buffer_create(pool, size, &larger, error));
  if (*buffer)
    memcpy(larger->data, (*buffer)->data, (size_t)keep);
  lam_buffer_release(*buffer);
  *buffer = larger;
  return LAM_OK;
}

lam_status lam_pool_create(const lam_pool_options *options, lam_pool **pool, lam_error *error) {
  *pool = calloc(1, sizeof **pool);
  if (!*pool)
    return LAM_FAIL_MEMORY(error);
  (*pool)->options = *options;
  (*pool)->options.keeps_blocks &= !LAM_CHECKS_ADDRESSES;
  (*pool)->options.limit = lam_min(options->limit, INT64_MAX / LAM_ALIGNMENT);
  pthread_mutex_init(&(*pool)->lock, NULL);
  return LAM_OK;
}

void lam_pool_trim(lam_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  free_blocks(evict(pool, 0));
  pthread_mutex_unlock(&pool->lock);
}

void lam_pool_destroy(lam_pool *pool) {
  if (!pool)
    return;
  lam_pool_trim(pool);
  pthread_mutex_destroy(&pool->lock);
  free(pool);
}

int64_t lam_pool_limit(const lam_pool *pool) {
  return pool->options.limit;
}

bool lam_pool_is_on_device(const lam_pool *pool) {
  return pool->options.on_device;
}

void *lam_pool_owner(const lam_pool *pool) {
  return pool->options.owner;
}

void lam_pool_usage(lam_pool *pool, int64_t *in_use, int64_t *peak) {
  pthread_mutex_lock(&pool->lock);
  *in_use = load(&pool->held) - pool->kept;
  *peak = load(&pool->peak);
  pthread_mutex_unlock(&pool->lock);
}
