/* What every fuzz target provides, and what it may use. */
#ifndef LAM_FUZZ_TARGET_H
#define LAM_FUZZ_TARGET_H

#include "choices.h"
#include "text/output.h"
#include <lamella/lamella.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Appends the target's seed of this number, or returns false if it has no more. */
bool make_seed(int number, lam_output *seed);

/* How many damaged copies of each seed a test runs. */
extern const int damaged_copies;

extern lam_error last_error;

void demand(bool holds, const char *what);
#define DEMAND_OK(call) demand((call) == LAM_OK, #call)

/* Shows the first line that differs. */
void demand_same_lines(const lam_output *left, const lam_output *right, const char *what);

/* These last from input to input, so an input that spoils one fails the next. */
lam_context *cpu_context(void);
lam_context *gpu_context(void);

void save_file(const char *path, const lam_output *bytes);

/* Choices that the number decides. They last until the next call. */
choices seeded_choices(int number);

static inline void put_choice(lam_output *seed, int choice) {
  lam_put(seed, &(uint8_t){(uint8_t)choice}, 1);
}

static inline lam_span rest_of(const choices *input) {
  return (lam_span){input->next, input->end - input->next};
}

#endif
