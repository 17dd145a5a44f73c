/* What the stages' steps share: pairs, atomic words, bit sets, and items that emit pairs. */
#ifndef LAM_RULES_STAGES_ITEMS_H
#define LAM_RULES_STAGES_ITEMS_H

#include "rules/array_ops.h"

/* For a rule whose arguments are constants where speed matters. */
#define LAM_INLINED_RULE LAM_RULE __attribute__((always_inline))

/* A step on item `i`, which a team shares only where the step says so. */
#define LAM_STEP_RULE(name, arguments)                                                             \
  LAM_INLINED_RULE void lam_step_##name(const arguments *step, int64_t i,                          \
                                        __attribute__((unused)) lam_team team)

enum { LAM_WORD_BITS = 64, LAM_HALF_BITS = 32, LAM_NULL_SIZE = -1 /* of a null's lam_span */ };

typedef struct __attribute__((aligned(16))) lam_pair {
  uint64_t key;
  uint64_t value;
} lam_pair;

/* A step that emits runs twice: first without `pairs`, to count, and then to write. */
typedef struct lam_emitter {
  int64_t *places;
  lam_pair *pairs;
} lam_emitter;

/* Sets how many pairs an item has. Returns where they go, or NULL if there is nothing to write. */
LAM_RULE lam_pair *lam_emit_many(const lam_emitter *emitter, int64_t item, int64_t count) {
  if (!emitter->pairs)
    emitter->places[item] = count;
  return emitter->pairs && count ? emitter->pairs + emitter->places[item] : NULL;
}

LAM_RULE void lam_emit_if(const lam_emitter *emitter, int64_t item, bool is_wanted, uint64_t key,
                          uint64_t value) {
  lam_pair *pair = lam_emit_many(emitter, item, is_wanted);
  if (pair) {
    pair->key = key;
    pair->value = value;
  }
}

/* The atomic operations order nothing else: what a word refers to was written by an earlier step.
 * Each returns the old value. A cached load may give any value that the word had in this step. */
#ifdef __CUDA_ARCH__
#define LAM_CACHED_LOAD(word) (*(word))
#define LAM_ATOMIC_LOAD(word) (*(const volatile __typeof__(*(word)) *)(word))
#define LAM_ATOMIC_STORE(word, value) (*(volatile __typeof__(*(word)) *)(word) = (value))
#else
#define LAM_CACHED_LOAD LAM_ATOMIC_LOAD
#define LAM_ATOMIC_LOAD(word) __atomic_load_n((word), __ATOMIC_RELAXED)
#define LAM_ATOMIC_STORE(word, value) __atomic_store_n((word), (value), __ATOMIC_RELAXED)
#endif

LAM_RULE uint64_t lam_atomic_swap_if(uint64_t *word, uint64_t expected, uint64_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS((unsigned long long *)word, expected, value);
#else
  __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

LAM_RULE uint64_t lam_atomic_add(uint64_t *word, uint64_t value) {
#ifdef __CUDA_ARCH__
  return atomicAdd((unsigned long long *)word, value);
#else
  return __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
#endif
}

/* These two write only if they must, so that many threads on one word do not queue. */
LAM_RULE uint64_t lam_atomic_lower(uint64_t *word, uint64_t value) {
  uint64_t old = LAM_ATOMIC_LOAD(word);
#ifdef __CUDA_ARCH__
  return value < old ? atomicMin((unsigned long long *)word, value) : old;
#else
  for (uint64_t seen; value < old && (seen = lam_atomic_swap_if(word, old, value)) != old;)
    old = seen;
  return old;
#endif
}

LAM_RULE void lam_atomic_raise(uint64_t *word, uint64_t value) {
  for (uint64_t old = LAM_ATOMIC_LOAD(word); value > old;) {
#ifdef __CUDA_ARCH__
    atomicMax((unsigned long long *)word, value);
    return;
#else
    old = lam_atomic_swap_if(word, old, value);
#endif
  }
}

LAM_RULE bool lam_set_has(const uint64_t *set, uint64_t member) {
  return set[member / LAM_WORD_BITS] >> member % LAM_WORD_BITS & 1;
}

LAM_RULE void lam_set_add(uint64_t *set, uint64_t member) {
  uint64_t *word = set + member / LAM_WORD_BITS, bit = (uint64_t)1 << member % LAM_WORD_BITS;
  if (LAM_ATOMIC_LOAD(word) & bit)
    return;
#ifdef __CUDA_ARCH__
  atomicOr((unsigned long long *)word, bit);
#else
  __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
#endif
}

LAM_RULE void lam_set_flip(uint64_t *set, uint64_t member) {
  uint64_t *word = set + member / LAM_WORD_BITS, bit = (uint64_t)1 << member % LAM_WORD_BITS;
#ifdef __CUDA_ARCH__
  atomicXor((unsigned long long *)word, bit);
#else
  __atomic_fetch_xor(word, bit, __ATOMIC_RELAXED);
#endif
}

LAM_RULE int lam_count_bits(uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

/* A number below `count`, from the top bits of a hash. */
LAM_RULE uint64_t lam_scale(uint64_t hash, uint64_t count) {
#ifdef __CUDA_ARCH__
  return __umul64hi(hash, count);
#else
  return (uint64_t)(__extension__((unsigned __int128)hash * count) >> LAM_WORD_BITS);
#endif
}

/* Unlike lam_mix, it leaves every bit depending on every other. */
LAM_RULE uint64_t lam_scramble(uint64_t value) {
  value = lam_mix(value ^ value >> LAM_HALF_BITS);
  return value ^ value >> LAM_HALF_BITS;
}

/* The word at `at`, padded with zeros past the end. */
LAM_RULE uint64_t lam_span_word(lam_span bytes, int64_t at) {
  int64_t left = bytes.size - at;
  if (left >= LAM_WORD)
    return lam_load64(bytes.data + at);
  if (bytes.size < LAM_WORD)
    return lam_load(bytes.data + at, (int)left);
  return lam_load64(bytes.data + bytes.size - LAM_WORD) >> (LAM_WORD - left) * LAM_BYTE_BITS;
}

/* Whether spans of one size differ in this thread's share of their words. */
LAM_RULE bool lam_spans_differ(lam_span a, lam_span b, lam_team team) {
  for (int64_t at = team.rank * LAM_WORD; at < a.size; at += team.count * LAM_WORD) {
    if (lam_span_word(a, at) != lam_span_word(b, at))
      return true;
  }
  return false;
}

/* This thread's share of a hash. The shares add up to the same number for any team. */
LAM_RULE uint64_t lam_span_hash(lam_span bytes, lam_team team) {
  uint64_t sum = team.rank == 0 ? lam_scramble(~(uint64_t)bytes.size) : 0;
  for (int64_t at = team.rank * LAM_WORD; at < bytes.size; at += team.count * LAM_WORD)
    sum += lam_scramble(lam_span_word(bytes, at) + (uint64_t)(at + 1) * LAM_GOLDEN_RATIO);
  return sum;
}

LAM_RULE lam_team lam_alone(void) {
  lam_team team = {0, 1};
  return team;
}

#endif
