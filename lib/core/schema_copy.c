/* Copying an ArrowSchema, each node into a heap block of its own. */
#include "core/array.h"

#include <stdlib.h>
#include <string.h>

static void release_copy(struct ArrowSchema *node) {
  struct ArrowSchema *below = node->private_data;
  for (int64_t i = 0; i <= node->n_children; i++) {
    if (below[i].release)
      below[i].release(&below[i]);
  }
  free(below);
  node->release = NULL;
}

static size_t metadata_size(const char *metadata) {
  if (!metadata)
    return 0;
  int32_t pairs = 0, size = 0;
  size_t total = sizeof pairs;
  memcpy(&pairs, metadata, sizeof pairs);
  for (int64_t i = 0; i < 2 * (int64_t)pairs; i++, total += sizeof size + (size_t)size)
    memcpy(&size, metadata + total, sizeof size);
  return total;
}

lam_status lam_arrow_schema_copy(const struct ArrowSchema *from, struct ArrowSchema *to,
                                 lam_error *error) {
  size_t count = (size_t)from->n_children, metadata = metadata_size(from->metadata);
  const char *name = from->name ? from->name : "";
  struct ArrowSchema *below = calloc(1, (count + 1) * (sizeof *below + sizeof(void *)) + metadata +
                                            strlen(name) + strlen(from->format) + 2);
  if (!below)
    return LAM_FAIL_MEMORY(error);
  struct ArrowSchema **children = (void *)(below + count + 1);
  char *text = (char *)(children + count + 1);
  char *format = stpcpy(text + metadata, name) + 1;
  stpcpy(format, from->format);
  *to = (struct ArrowSchema){.format = format,
                             .name = text + metadata,
                             .metadata = metadata ? memcpy(text, from->metadata, metadata) : NULL,
                             .flags = from->flags,
                             .n_children = from->n_children,
                             .children = children,
                             .dictionary = from->dictionary ? &below[count] : NULL,
                             .release = release_copy,
                             .private_data = below};
  lam_status status = LAM_OK;
  for (size_t i = 0; i < count + (from->dictionary != NULL) && status == LAM_OK; i++) {
    children[i] = &below[i];
    status =
        lam_arrow_schema_copy(i < count ? from->children[i] : from->dictionary, &below[i], error);
  }
  if (status != LAM_OK)
    release_copy(to);
  return status;
}
