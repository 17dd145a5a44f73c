/* Runs a fuzz target without libFuzzer.
 *
 *   PROGRAM                 its seeds, and damaged copies of them
 *   PROGRAM FILE...         those inputs
 *   PROGRAM --seeds FOLDER  writes the seeds there */
#include "target.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* From a copy of the exact size, for AddressSanitizer. The damage is that of `round`; 0 is none. */
static void run(lam_span input, int round) {
  uint8_t *copy = memcpy(malloc((size_t)input.size + !input.size), input.data, (size_t)input.size);
  uint64_t state = lam_mix((uint64_t)input.size) + (uint64_t)round * UINT32_MAX;
  for (int left = round && input.size ? 1 + round % 3 : 0; left > 0; left--) {
    uint64_t random = next_random(&state);
    uint8_t *place = &copy[next_random(&state) % (uint64_t)input.size];
    *place = (uint8_t)(round % 2 ? random : *place ^ 1U << random % LAM_BYTE_BITS);
  }
  LLVMFuzzerTestOneInput(copy, (size_t)input.size);
  free(copy);
}

static void replay_file(const char *path) {
  lam_source source;
  lam_output input = {0};
  fprintf(stderr, "%s\n", path);
  DEMAND_OK(lam_source_from_path(path, &source, &last_error));
  demand(lam_output_room(&input, source.size + 1), "there is memory");
  DEMAND_OK(source.read(source.state, 0, source.size, input.data, &input.size, &last_error));
  source.close(source.state);
  run(lam_output_span(&input), 0);
  lam_output_clear(&input);
}

static void write_seed(const char *folder, int number, const lam_output *seed) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/seed-%d", folder, number);
  save_file(path, seed);
}

int main(int count, char **arguments) {
  const char *folder = count == 3 && strcmp(arguments[1], "--seeds") == 0 ? arguments[2] : NULL;
  for (int index = 1; !folder && index < count; index++)
    replay_file(arguments[index]);
  lam_output seed = {0};
  for (int number = 0; (folder || count == 1) && make_seed(number, &seed); number++) {
    for (int round = 0; !folder && round <= damaged_copies; round++) {
      fprintf(stderr, "seed %d, round %d\n", number, round);
      run(lam_output_span(&seed), round);
    }
    if (folder)
      write_seed(folder, number, &seed);
    seed.size = 0;
  }
  lam_output_clear(&seed);
  return EXIT_SUCCESS;
}
