/* Unpacking bits into blocks of numbers, with AVX2 where the processor has it. */
#include "cpu/unpack.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)
#define ONE_BIT_OF_EACH_BYTE UINT64_C(0x8040201008040201)
#define FLAGS_TO_TOP_BYTE UINT64_C(0x0102040810204080)

static void unpack_plainly(const lam_runs *runs, uint32_t first, uint32_t end, uint32_t *indices) {
  lam_runs copy = *runs;
  for (uint32_t i = first; i < end; i++)
    indices[i] = lam_runs_peek(&copy, i);
}

#if defined(__x86_64__)
#include <immintrin.h>

enum { WIDEST_IN_ONE_WORD = 25, HALF_GROUP = LAM_PACKED_GROUP / 2 };

/* A group's halves are loaded into the two 128-bit lanes. A shuffle gives each value the four
 * bytes that it starts in, and a shift and a mask finish it. */
__attribute__((target("avx2"))) static void unpack_groups(const uint8_t *packed, int width,
                                                          uint32_t groups, uint32_t *indices) {
  int second_half = HALF_GROUP * width / LAM_BYTE_BITS;
  __m256i bit =
      _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width));
  __m256i byte = _mm256_sub_epi32(_mm256_srli_epi32(bit, 3),
                                  _mm256_set_m128i(_mm_set1_epi32(second_half), _mm_set1_epi32(0)));
  __m256i order = _mm256_add_epi32(_mm256_mullo_epi32(byte, _mm256_set1_epi32(0x01010101)),
                                   _mm256_set1_epi32(0x03020100));
  __m256i shift = _mm256_and_si256(bit, _mm256_set1_epi32(LAM_BYTE_BITS - 1));
  __m256i mask = _mm256_set1_epi32((int)lam_low_bits(width));
  for (; groups > 0; groups--, packed += width, indices += LAM_PACKED_GROUP) {
    __m256i bytes = _mm256_loadu2_m128i((const void *)(packed + second_half), (const void *)packed);
    __m256i words = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, order), shift);
    _mm256_storeu_si256((void *)indices, _mm256_and_si256(words, mask));
  }
}

static void unpack_run(const lam_runs *runs, uint32_t count, uint32_t *indices) {
  uint32_t lead = count;
  if (runs->kind == LAM_RUN_PACKED && runs->width <= WIDEST_IN_ONE_WORD &&
      __builtin_cpu_supports("avx2"))
    lead = (uint32_t)lam_min(count, -runs->value % LAM_PACKED_GROUP);
  unpack_plainly(runs, 0, lead, indices);
  if (lead < count)
    unpack_groups(runs->packed + (size_t)(runs->value + lead) / LAM_PACKED_GROUP * runs->width,
                  runs->width, (uint32_t)lam_divide_up(count - lead, LAM_PACKED_GROUP),
                  indices + lead);
}
#else
static void unpack_run(const lam_runs *runs, uint32_t count, uint32_t *indices) {
  unpack_plainly(runs, 0, count, indices);
}
#endif

LAM_VECTORISED bool lam_unpack_indices(lam_runs *runs, uint32_t count, uint32_t *indices) {
  lam_runs at = *runs;
  for (uint32_t step; count > 0; count -= step, indices += step) {
    if (!lam_runs_refill(&at))
      return false;
    step = (uint32_t)lam_min(count, at.left);
    if (at.kind != LAM_RUN_REPEATED) {
      unpack_run(&at, step, indices);
    } else {
      for (size_t done = 0; done < step; done += LAM_UNPACK_SLACK) {
        for (size_t i = 0; i < LAM_UNPACK_SLACK; i++)
          indices[done + i] = at.value;
      }
    }
    lam_runs_advance(&at, step);
  }
  *runs = at;
  return true;
}

static inline uint64_t spread_bits(uint8_t bits) {
  uint64_t picked = bits * EACH_BYTE & ONE_BIT_OF_EACH_BYTE;
  return (picked + EACH_BYTE * INT8_MAX) >> (LAM_BYTE_BITS - 1) & EACH_BYTE;
}

void lam_bits_to_flags(const uint8_t *bits, int64_t first, int64_t count, uint8_t *flags) {
  int64_t i = 0;
  for (; i < count && (first + i) % LAM_BYTE_BITS; i++)
    flags[i] = lam_bit(bits, first + i);
  for (bits += (first + i) / LAM_BYTE_BITS; i < count; i += LAM_BYTE_BITS)
    lam_store(flags + i, spread_bits(*bits++), sizeof(uint64_t));
}

void lam_flags_to_bits(const uint8_t *flags, int64_t count, uint8_t *bits, int64_t first) {
  int shift = (int)(first % LAM_BYTE_BITS);
  bits += first / LAM_BYTE_BITS;
  uint64_t pending = shift ? *bits & lam_low_bits(shift) : 0;
  for (int64_t i = 0; i < count; i += LAM_BYTE_BITS, pending >>= LAM_BYTE_BITS) {
    uint64_t word = lam_load64(flags + i);
    if (count - i < LAM_BYTE_BITS)
      word &= lam_low_bits((int)(count - i) * LAM_BYTE_BITS);
    pending |= word * FLAGS_TO_TOP_BYTE >> (64 - LAM_BYTE_BITS) << shift;
    *bits++ = (uint8_t)pending;
  }
  *bits = (uint8_t)pending;
}

LAM_VECTORISED static bool unpack_wide_levels(lam_runs *runs, uint32_t count, uint8_t most,
                                              uint8_t *levels) {
  uint32_t wide[LAM_BLOCK + LAM_UNPACK_SLACK];
  uint32_t greatest = 0;
  if (!lam_unpack_indices(runs, count, wide))
    return false;
  for (uint32_t i = 0; i < count; i++) {
    greatest = wide[i] > greatest ? wide[i] : greatest;
    levels[i] = (uint8_t)wide[i];
  }
  return greatest <= most;
}

LAM_VECTORISED bool lam_unpack_levels(lam_runs *runs, uint32_t count, uint8_t most,
                                      uint8_t *levels) {
  if (runs->width != 1 || runs->kind == LAM_RUN_PACKED_FROM_TOP)
    return unpack_wide_levels(runs, count, most, levels);
  lam_runs at = *runs;
  for (uint32_t step; count > 0; count -= step, levels += step) {
    if (!lam_runs_refill(&at) || (at.kind == LAM_RUN_REPEATED && at.value > most))
      return false;
    step = (uint32_t)lam_min(count, at.left);
    if (at.kind == LAM_RUN_PACKED) {
      lam_bits_to_flags(at.packed, at.value, step, levels);
    } else {
      for (size_t done = 0; done < step; done += LAM_UNPACK_SLACK)
        memset(levels + done, (int)at.value, LAM_UNPACK_SLACK);
    }
    lam_runs_advance(&at, step);
  }
  *runs = at;
  return true;
}

bool lam_runs_take_repeated(lam_runs *runs, uint32_t count, uint32_t value) {
  lam_runs at = *runs;
  if (!lam_runs_refill(&at) || at.kind != LAM_RUN_REPEATED || at.value != value || at.left < count)
    return false;
  lam_runs_advance(&at, count);
  *runs = at;
  return true;
}

LAM_SPECIALISED bool unpack_deltas(lam_deltas *deltas, int width, uint8_t *values) {
  uint64_t value = deltas->first;
  if (deltas->count > 0)
    lam_store(values, value, width);
  while (deltas->left > 0) {
    lam_miniblock miniblock;
    if (!lam_deltas_next(deltas, &miniblock))
      return false;
    uint64_t least = deltas->least;
    for (uint32_t i = 0; i < miniblock.count; i++) {
      value += least + lam_unpack64(miniblock.packed, i, miniblock.width);
      values += width;
      lam_store(values, value, width);
    }
  }
  return true;
}

LAM_VECTORISED bool lam_unpack_deltas(lam_deltas *deltas, int width, uint8_t *values) {
  return width == sizeof(uint32_t) ? unpack_deltas(deltas, sizeof(uint32_t), values)
                                   : unpack_deltas(deltas, sizeof(uint64_t), values);
}

LAM_VECTORISED int64_t lam_count_equal(const uint8_t *bytes, int64_t count, uint8_t value) {
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += LAM_BLOCK) {
    uint16_t equal = 0;
    for (int64_t i = first; i < lam_min(count, first + LAM_BLOCK); i++)
      equal = (uint16_t)(equal + (bytes[i] == value));
    total += equal;
  }
  return total;
}
