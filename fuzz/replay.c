/* Runs a fuzz target without libFuzzer: on the files that are named, or else on seeded inputs. */
#include "choices.h"

#include <stdio.h>
#include <stdlib.h>

enum { SEEDED_INPUTS = 520, INPUT_BYTES = 256 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool replay_file(const char *path) {
  uint8_t input[INPUT_BYTES];
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    return false;
  }
  size_t size = fread(input, 1, sizeof input, file);
  fclose(file);
  return LLVMFuzzerTestOneInput(input, size) == 0;
}

/* A target's first choice is its scale, with the largest last; the seeds count down through it. */
static void replay_seed(int seed) {
  uint8_t input[INPUT_BYTES];
  uint64_t state = lam_mix((uint64_t)seed);
  for (size_t at = 0; at < sizeof input; at++)
    input[at] = (uint8_t)next_random(&state);
  input[0] = (uint8_t)(UINT8_MAX - seed);
  fprintf(stderr, "seed %d\n", seed);
  LLVMFuzzerTestOneInput(input, sizeof input);
}

int main(int count, char **arguments) {
  for (int seed = 0; count == 1 && seed < SEEDED_INPUTS; seed++)
    replay_seed(seed);
  for (int index = 1; index < count; index++)
    if (!replay_file(arguments[index]))
      return EXIT_FAILURE;
  return EXIT_SUCCESS;
}
