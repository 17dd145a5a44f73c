/* The checks and the contexts of the fuzz targets. */
#include "target.h"

#include <stdio.h>
#include <stdlib.h>

lam_error last_error;

void demand(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "finding: %s (last error: %s)\n", what, last_error.message);
    abort();
  }
}

void demand_same_lines(const lam_output *left, const lam_output *right, const char *what) {
  enum { SHOWN_BYTES = 400 };
  lam_span sides[] = {lam_output_span(left), lam_output_span(right)};
  int64_t at = 0, line = 0;
  for (; at < lam_min(left->size, right->size) && left->data[at] == right->data[at]; at++)
    line = left->data[at] == '\n' ? at + 1 : line;
  if (at == lam_max(left->size, right->size))
    return;
  line = lam_max(line, at - SHOWN_BYTES / 2);
  for (int side = 0; side < 2; side++)
    fprintf(stderr, "%c %.*s\n", "<>"[side], (int)lam_min(sides[side].size - line, SHOWN_BYTES),
            (const char *)sides[side].data + line);
  demand(false, what);
}

/* The limit is low, so that a file which claims much is refused rather than slow. */
static lam_context *lasting_context(lam_device device) {
  static lam_context *contexts[LAM_DEVICE_CUDA + 1];
  lam_context_options options = {device, .threads = 1, .memory_limit = 16 * LAM_MIB};
  if (!contexts[device])
    DEMAND_OK(lam_context_create(&options, &contexts[device], &last_error));
  return contexts[device];
}

lam_context *cpu_context(void) {
  return lasting_context(LAM_DEVICE_CPU);
}

lam_context *gpu_context(void) {
  return lasting_context(LAM_DEVICE_CUDA);
}

void save_file(const char *path, const lam_output *bytes) {
  FILE *file = fopen(path, "wb");
  demand(file && fwrite(bytes->data, (size_t)bytes->size, 1, file) == 1 && fclose(file) == 0, path);
}

choices seeded_choices(int number) {
  static uint8_t bytes[UINT8_MAX + 1];
  uint64_t state = lam_mix((uint64_t)number);
  for (size_t at = 0; at < sizeof bytes; at++)
    bytes[at] = (uint8_t)next_random(&state);
  return (choices){bytes, bytes + sizeof bytes};
}
