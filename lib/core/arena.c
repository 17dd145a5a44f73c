/* Arenas and growing byte strings, on top of a pool's buffers. */
#include "core/memory.h"

#include <string.h>

enum { PACKED_ALIGNMENT = 16, FIRST_BYTES = 256 };
#define FIRST_BLOCK (4 * LAM_KIB)
#define LARGEST_SHARED_BLOCK (4 * LAM_MIB)

static lam_status add_block(lam_arena *arena, int64_t size, lam_buffer **block, lam_error *error) {
  LAM_TRY(lam_buffer_create(arena->pool, size, block, error));
  (*block)->next = arena->blocks;
  arena->blocks = *block;
  arena->total_bytes += size;
  return LAM_OK;
}

static lam_status take(lam_arena *arena, int64_t size, int64_t alignment, int64_t padding,
                       uint8_t **memory, lam_error *error) {
  int64_t lead = (int64_t)(-(uintptr_t)arena->free_start & (uintptr_t)(alignment - 1));
  if (!arena->free_start || size > arena->free_bytes - lead - padding) {
    int64_t shared = lam_min(lam_max(arena->total_bytes / 2, FIRST_BLOCK), LARGEST_SHARED_BLOCK);
    lam_buffer *block = NULL;
    if (size > shared / 2 || (LAM_CHECKS_ADDRESSES && padding)) {
      LAM_TRY(add_block(arena, size, &block, error));
      *memory = block->data;
      return LAM_OK;
    }
    LAM_TRY(add_block(arena, shared - LAM_PADDING, &block, error));
    arena->free_start = block->data;
    arena->free_bytes = block->capacity;
    lead = 0;
  }
  *memory = arena->free_start + lead;
  arena->free_start += lead + size + padding;
  arena->free_bytes -= lead + size + padding;
  return LAM_OK;
}

static lam_status total_size(int64_t count, int64_t size, int64_t *total, lam_error *error) {
  if (count < 0 || size < 0 || __builtin_mul_overflow(count, size, total))
    return LAM_FAIL_MEMORY(error);
  return LAM_OK;
}

lam_status lam_arena_take(lam_arena *arena, int64_t count, int64_t size, void *pointer,
                          lam_error *error) {
  int64_t total = 0;
  uint8_t *memory = NULL;
  LAM_TRY(total_size(count, size, &total, error));
  LAM_TRY(take(arena, total, LAM_ALIGNMENT, LAM_PADDING, &memory, error));
  memcpy(pointer, &memory, sizeof memory);
  return LAM_OK;
}

lam_status lam_arena_take_zeroed(lam_arena *arena, int64_t count, int64_t size, void *pointer,
                                 lam_error *error) {
  int64_t total = 0;
  uint8_t *memory = NULL;
  LAM_TRY(total_size(count, size, &total, error));
  LAM_TRY(take(arena, total, PACKED_ALIGNMENT, 0, &memory, error));
  memset(memory, 0, (size_t)total);
  memcpy(pointer, &memory, sizeof memory);
  return LAM_OK;
}

lam_status lam_arena_copy_text(lam_arena *arena, lam_span text, const char **copy,
                               lam_error *error) {
  uint8_t *memory = NULL;
  LAM_TRY(take(arena, text.size + 1, 1, 0, &memory, error));
  if (text.size)
    memcpy(memory, text.data, (size_t)text.size);
  memory[text.size] = 0;
  *copy = (const char *)memory;
  return LAM_OK;
}

void lam_arena_clear(lam_arena *arena) {
  lam_buffer *block = arena->blocks;
  *arena = (lam_arena){.pool = arena->pool};
  while (block) {
    lam_buffer *next = block->next;
    lam_buffer_release(block);
    block = next;
  }
}

lam_status lam_bytes_reserve(lam_bytes *bytes, int64_t extra, lam_error *error) {
  if (bytes->buffer && extra <= bytes->buffer->capacity - bytes->size)
    return LAM_OK;
  if (extra > INT64_MAX - bytes->size)
    return LAM_FAIL_MEMORY(error);
  int64_t least = LAM_CHECKS_ADDRESSES ? 0 : FIRST_BYTES;
  lam_status status = lam_buffer_reserve(bytes->pool, &bytes->buffer,
                                         lam_max(bytes->size + extra, least), bytes->size, error);
  bytes->data = bytes->buffer ? bytes->buffer->data : NULL;
  return status;
}

lam_status lam_bytes_append(lam_bytes *bytes, const void *data, int64_t size, lam_error *error) {
  LAM_TRY(lam_bytes_reserve(bytes, size, error));
  if (size)
    memcpy(bytes->data + bytes->size, data, (size_t)size);
  bytes->size += size;
  return LAM_OK;
}

void lam_bytes_clear(lam_bytes *bytes) {
  lam_buffer *buffer = bytes->buffer;
  *bytes = (lam_bytes){.pool = bytes->pool};
  lam_buffer_release(buffer);
}
