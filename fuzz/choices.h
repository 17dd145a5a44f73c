/* A fuzzer's input as a series of choices, and the bulk values that one choice stands for. */
#ifndef LAM_FUZZ_CHOICES_H
#define LAM_FUZZ_CHOICES_H

#include "rules/text.h"

typedef struct choices {
  const uint8_t *next, *end;
} choices;

/* A number below `count`, which is at most 256. After the input's end, every choice is 0. */
static inline int choose(choices *input, int count) {
  return input->next < input->end ? *input->next++ % count : 0;
}

#define CHOOSE_FROM(input, array) ((array)[choose((input), (int)LAM_COUNT_OF(array))])

static inline uint64_t next_random(uint64_t *state) {
  uint64_t mixed = lam_mix(++*state);
  return mixed ^ mixed >> 32;
}

#endif
