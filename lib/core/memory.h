/* Counted memory: pools with a limit, shared buffers, arenas and growing byte strings. */
#ifndef LAM_CORE_MEMORY_H
#define LAM_CORE_MEMORY_H

#include "core/base.h"
#include <lamella/context.h>

LAM_BEGIN_C

/* Every allocation below starts on LAM_ALIGNMENT, and LAM_PADDING bytes after its end may be
 * read, and written with garbage. */
enum { LAM_ALIGNMENT = 64, LAM_PADDING = 64 };

/* Under AddressSanitizer every allocation is a heap block of its own, so that it sees overruns. */
#if defined(__SANITIZE_ADDRESS__)
#define LAM_CHECKS_ADDRESSES 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define LAM_CHECKS_ADDRESSES 1
#endif
#endif
#ifndef LAM_CHECKS_ADDRESSES
#define LAM_CHECKS_ADDRESSES 0
#endif

/* Host or device memory under a limit. Freed blocks are kept for reuse, at once and by any
 * thread, so device work on a block must be complete before it is freed. */
typedef struct lam_pool lam_pool;

typedef struct lam_pool_options {
  lam_allocator allocator; /* zero: the system's host memory */
  int64_t limit;
  bool on_device;
  bool keeps_blocks;
  void (*retain_owner)(void *owner); /* called for each buffer, so that the owner outlives it */
  void (*release_owner)(void *owner);
  void (*settle)(void *owner);        /* waits for others' work on a lent buffer; may be NULL */
  void (*settle_widely)(void *owner); /* waits for everyone's work; may be NULL */
  void *owner;
} lam_pool_options;

lam_status lam_pool_create(const lam_pool_options *options, lam_pool **pool, lam_error *error);
void lam_pool_destroy(lam_pool *pool);
void lam_pool_trim(lam_pool *pool);
int64_t lam_pool_limit(const lam_pool *pool);
bool lam_pool_is_on_device(const lam_pool *pool);
void *lam_pool_owner(const lam_pool *pool);
void lam_pool_usage(lam_pool *pool, int64_t *in_use, int64_t *peak);

/* One block of a pool, freed when its last holder releases it. Its bytes start undefined. */
typedef struct lam_buffer {
  uint8_t *data;
  int64_t capacity; /* at least what was asked for, without the padding */
  lam_pool *pool;
  int64_t holders;
  bool is_lent;            /* it has been in an ArrowArray */
  bool is_lent_widely;     /* work on any stream may outlast its holders */
  int64_t released_at;     /* on the pool's clock, if it was lent widely; otherwise 0 */
  struct lam_buffer *next; /* for the pool while it is free, or the arena that holds it */
} lam_buffer;

lam_status lam_buffer_create(lam_pool *pool, int64_t size, lam_buffer **buffer, lam_error *error);
lam_buffer *lam_buffer_retain(lam_buffer *buffer);
void lam_buffer_release(lam_buffer *buffer); /* accepts NULL */

/* Makes `*buffer`, which may be NULL, hold `size` host bytes, keeping the first `keep`. */
lam_status lam_buffer_reserve(lam_pool *pool, lam_buffer **buffer, int64_t size, int64_t keep,
                              lam_error *error);

/* Allocations that are freed together, used by one thread at a time. Start it as {.pool = pool}. */
typedef struct lam_arena {
  lam_pool *pool;
  lam_buffer *blocks;
  uint8_t *free_start;
  int64_t free_bytes;
  int64_t total_bytes;
} lam_arena;

/* Sets `*(T **)pointer` to `count` items of `size` bytes. A negative or overflowing size fails. */
lam_status lam_arena_take(lam_arena *arena, int64_t count, int64_t size, void *pointer,
                          lam_error *error);

/* The same, zeroed and packed at 16 bytes without padding. For host arenas only. */
lam_status lam_arena_take_zeroed(lam_arena *arena, int64_t count, int64_t size, void *pointer,
                                 lam_error *error);

/* A copy with a NUL after it. For host arenas only. */
lam_status lam_arena_copy_text(lam_arena *arena, lam_span text, const char **copy,
                               lam_error *error);

/* Frees everything. The arena can be used again. */
void lam_arena_clear(lam_arena *arena);

/* Points `pointer` at `count` uninitialised, or zeroed, items of its type. */
#define LAM_TAKE(arena, pointer, count, error)                                                     \
  lam_arena_take((arena), (count), (int64_t)sizeof *(pointer), &(pointer), (error))
#define LAM_NEW(arena, pointer, count, error)                                                      \
  lam_arena_take_zeroed((arena), (count), (int64_t)sizeof *(pointer), &(pointer), (error))

/* Host bytes that grow at the end, and may move as they do. Start it as {.pool = pool}. */
typedef struct lam_bytes {
  lam_pool *pool;
  lam_buffer *buffer;
  uint8_t *data;
  int64_t size;
} lam_bytes;

/* Makes room for `extra` bytes at `data + size`. */
lam_status lam_bytes_reserve(lam_bytes *bytes, int64_t extra, lam_error *error);
lam_status lam_bytes_append(lam_bytes *bytes, const void *data, int64_t size, lam_error *error);
void lam_bytes_clear(lam_bytes *bytes);

LAM_END_C

#endif
