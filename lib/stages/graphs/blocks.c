/* Hands out the mini-batches of a folder of samples, while tasks load the next files. */
#include "backend.h"
#include "stages/graphs/sample_file.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

/* While a GPU decodes one file, the link is free for another. */
enum { AHEAD_ON_HOST = 1, AHEAD_ON_DEVICE = 3, PLACES = AHEAD_ON_DEVICE + 1, DECIMAL = 10 };
#define NAME_START "batch="
#define NAME_PATTERN NAME_START "+([0-9])-+([0-9]).parquet"

typedef struct entry {
  const char *path;
  int64_t first_batch;
} entry;

struct lam_blocks {
  lam_context *context;
  lam_arena arena;
  lam_bytes entries;
  int64_t file_count;
  int64_t ahead;
  int64_t started, taken; /* files; the last one taken is the current one */
  int64_t next_batch;
  lam_sample_file files[PLACES];
  lam_task tasks[PLACES];
  lam_status status;
  lam_error error;
};

static bool is_sample_name(const char *name) {
  return fnmatch(NAME_PATTERN, name, FNM_EXTMATCH) == 0;
}

static lam_status add_entry(lam_blocks *blocks, const char *folder, const char *name,
                            lam_error *error) {
  char *path = NULL;
  size_t size = strlen(folder) + strlen(name) + 2;
  LAM_TRY(LAM_NEW(&blocks->arena, path, (int64_t)size, error));
  bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
  (void)snprintf(path, size, "%s%s%s", folder, needs_slash ? "/" : "", name);
  name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
  int64_t first = is_sample_name(name) ? strtoll(name + strlen(NAME_START), NULL, DECIMAL) : 0;
  blocks->file_count++;
  return lam_bytes_append(&blocks->entries, &(entry){path, lam_min(first, INT64_MAX / 2)},
                          sizeof(entry), error);
}

static int compare_entries(const void *a, const void *b) {
  const entry *one = a, *other = b;
  if (one->first_batch != other->first_batch)
    return one->first_batch < other->first_batch ? -1 : 1;
  return strverscmp(one->path, other->path);
}

static lam_status list_files(lam_blocks *blocks, const char *path, lam_error *error) {
  DIR *folder = opendir(path);
  if (!folder)
    return errno == ENOTDIR ? add_entry(blocks, "", path, error)
                            : LAM_FAIL_SYSTEM(error, errno, "%s", path);
  lam_status status = LAM_OK;
  for (const struct dirent *item; status == LAM_OK && (errno = 0, item = readdir(folder));) {
    if (is_sample_name(item->d_name))
      status = add_entry(blocks, path, item->d_name, error);
  }
  if (status == LAM_OK && errno)
    status = LAM_FAIL_SYSTEM(error, errno, "%s", path);
  closedir(folder);
  LAM_TRY(status);
  if (blocks->file_count == 0)
    return LAM_FAIL(error, LAM_ERROR_INVALID, "%s: no file is named batch=FIRST-LAST.parquet",
                    path);
  qsort(blocks->entries.data, (size_t)blocks->file_count, sizeof(entry), compare_entries);
  return LAM_OK;
}

static lam_status load(void *file, int64_t index, lam_error *error) {
  (void)index;
  return lam_sample_file_load(file, error);
}

static void start_loading(lam_blocks *blocks, int64_t until) {
  for (; blocks->started < lam_min(until, blocks->file_count); blocks->started++) {
    const entry *next = (const entry *)(void *)blocks->entries.data + blocks->started;
    int64_t place = blocks->started % PLACES;
    blocks->files[place] =
        (lam_sample_file){blocks->context, next->path, .first_batch = next->first_batch};
    lam_task_start(blocks->context->workers, &blocks->tasks[place], load, &blocks->files[place]);
  }
}

static void stop_loading(lam_blocks *blocks) {
  while (blocks->started > blocks->taken) {
    int64_t place = --blocks->started % PLACES;
    lam_task_abandon(blocks->context->workers, &blocks->tasks[place]);
    lam_sample_file_clear(&blocks->files[place]);
  }
}

static lam_sample_file *current_file(lam_blocks *blocks) {
  return &blocks->files[(blocks->taken + PLACES - 1) % PLACES];
}

/* If memory runs short, files are loaded one at a time from then on. */
static lam_status take_file(lam_blocks *blocks, lam_error *error) {
  lam_sample_file_clear(current_file(blocks));
  start_loading(blocks, blocks->taken + 1);
  lam_status status =
      lam_task_wait(blocks->context->workers, &blocks->tasks[blocks->taken++ % PLACES], error);
  if (status == LAM_ERROR_MEMORY && blocks->ahead > 0) {
    blocks->ahead = 0;
    stop_loading(blocks);
    lam_sample_file_clear(current_file(blocks));
    status = lam_sample_file_load(current_file(blocks), error);
  }
  if (status == LAM_OK)
    start_loading(blocks, blocks->taken + blocks->ahead);
  blocks->next_batch = 0;
  return status;
}

lam_status lam_blocks_open(lam_context *context, const char *path, lam_blocks **blocks,
                           lam_error *error) {
  lam_blocks *made = calloc(1, sizeof *made);
  *blocks = NULL;
  if (!made)
    return LAM_FAIL_MEMORY(error);
  made->context = lam_context_retain(context);
  made->arena.pool = made->entries.pool = context->host;
  made->ahead = context->backend->on_device ? AHEAD_ON_DEVICE : AHEAD_ON_HOST;
  made->ahead = lam_min(made->ahead, context->threads - 1);
  lam_status status = list_files(made, path, error);
  if (status != LAM_OK) {
    lam_blocks_close(made);
    return status;
  }
  start_loading(made, made->ahead);
  *blocks = made;
  return LAM_OK;
}

lam_status lam_blocks_next(lam_blocks *blocks, lam_mini_batch *batch, lam_error *error) {
  *batch = (lam_mini_batch){0};
  while (blocks->status == LAM_OK && blocks->next_batch == current_file(blocks)->batch_count) {
    if (blocks->taken == blocks->file_count)
      return LAM_OK;
    blocks->status = take_file(blocks, &blocks->error);
  }
  if (blocks->status != LAM_OK && error)
    *error = blocks->error;
  LAM_TRY(blocks->status);
  const lam_sample_file *file = current_file(blocks);
  int64_t index = blocks->next_batch++;
  const lam_block *hops = file->blocks + index * file->hop_count;
  *batch = (lam_mini_batch){file->first_batch + index,
                            index == 0,
                            file->columns,
                            file->formats,
                            file->nodes[index],
                            {file->nodes[index].first, hops[file->hop_count - 1].destination_count},
                            hops,
                            .hop_count = file->hop_count};
  return LAM_OK;
}

void lam_blocks_close(lam_blocks *blocks) {
  if (!blocks)
    return;
  stop_loading(blocks);
  lam_sample_file_clear(current_file(blocks));
  lam_bytes_clear(&blocks->entries);
  lam_arena_clear(&blocks->arena);
  lam_context_release(blocks->context);
  free(blocks);
}
