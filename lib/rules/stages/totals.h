/* Turns the states of aggregates.h into the values of results. */
#ifndef LAM_RULES_STAGES_TOTALS_H
#define LAM_RULES_STAGES_TOTALS_H

#include "rules/stages/aggregates.h"

#include <math.h>

enum { LAM_TOTAL_WORDS = LAM_SCALAR_WORDS + 2 };

enum lam_reading {
  LAM_READ_WORD, /* as it is, or `fallback` if there is no array */
  LAM_READ_COUNT,
  LAM_READ_INTEGER_SUM,
  LAM_READ_DECIMAL_SUM,
  LAM_READ_REAL_SUM,
  LAM_READ_EXACT_MEAN,
  LAM_READ_REAL_MEAN,
  LAM_READ_VARIANCE, /* from the deviations and their squares */
  LAM_READ_EXTREME,
  LAM_READ_WIDE_EXTREME
};

typedef struct lam_total_step {
  uint8_t reading;
  uint8_t domain;
  bool is_least, is_root, is_sample;
  int32_t digits;
  int64_t first;                /* the group of item 0 */
  const uint64_t *rows, *nulls; /* NULL: 1, and 0 */
  const uint64_t *words[LAM_SCALAR_WORDS], *overflows[LAM_SCALAR_WORDS];
  uint64_t fallback;
  uint64_t limit[LAM_SCALAR_WORDS]; /* that a decimal stays below */
  double unit;                      /* a decimal's 1, in its last place */
  const lam_owned_key *texts;
  uint64_t *has_overflowed;
  lam_cells cells;
} lam_total_step;

/* In two's complement, the lowest word first. */
typedef struct lam_wide_total {
  uint64_t words[LAM_TOTAL_WORDS];
} lam_wide_total;

LAM_RULE void lam_wide_add(lam_wide_total *total, int place, uint64_t signed_word) {
  uint64_t carry = 0, sign = (int64_t)signed_word < 0 ? UINT64_MAX : 0;
  for (int at = 0; at < LAM_TOTAL_WORDS; at++) {
    uint64_t term = (at < place ? 0 : at == place ? signed_word : sign) + carry;
    total->words[at] += term;
    carry = term < carry || total->words[at] < term;
  }
}

LAM_RULE lam_wide_total lam_join_digits(const lam_total_step *step, int64_t group) {
  lam_wide_total total = {{0}};
  for (int digit = 0; digit < LAM_SCALAR_WORDS; digit++) {
    if (digit < step->digits) {
      lam_wide_add(&total, digit, step->words[digit][group]);
      lam_wide_add(&total, digit + 1, step->overflows[digit][group]);
    }
  }
  return total;
}

LAM_RULE bool lam_wide_is_negative(lam_wide_total total) {
  return (int64_t)total.words[LAM_TOTAL_WORDS - 1] < 0;
}

LAM_RULE lam_wide_total lam_wide_size(lam_wide_total total) {
  if (!lam_wide_is_negative(total))
    return total;
  for (int at = 0; at < LAM_TOTAL_WORDS; at++)
    total.words[at] = ~total.words[at];
  lam_wide_add(&total, 0, 1);
  return total;
}

LAM_RULE double lam_exact_sum_as_real(const lam_total_step *step, int64_t group) {
  if (step->digits == 1 && step->overflows[0][group] == 0)
    return (double)(int64_t)step->words[0][group];
  lam_wide_total total = lam_join_digits(step, group), size = lam_wide_size(total);
  double real = 0;
  for (int at = LAM_TOTAL_WORDS - 1; at >= 0; at--)
    real = real * LAM_WORD_AS_REAL + (double)size.words[at];
  return lam_wide_is_negative(total) ? -real : real;
}

/* Returns whether it fits. */
LAM_RULE bool lam_put_decimal_sum(const lam_total_step *step, int64_t i) {
  lam_wide_total total = lam_join_digits(step, step->first + i), size = lam_wide_size(total);
  bool fits = false;
  for (int at = 0; at < LAM_TOTAL_WORDS; at++) {
    uint64_t limit = at < LAM_SCALAR_WORDS ? step->limit[at] : 0;
    fits = size.words[at] == limit ? fits : size.words[at] < limit;
    if (at * LAM_WORD < step->cells.width)
      lam_store(step->cells.values + i * step->cells.width + at * LAM_WORD, total.words[at],
                LAM_WORD);
  }
  if (step->cells.flags)
    step->cells.flags[i] = 1;
  return fits;
}

LAM_RULE double lam_real_result(const lam_total_step *step, int64_t group, double count) {
  if (step->reading == LAM_READ_EXACT_MEAN)
    return lam_exact_sum_as_real(step, group) / count / step->unit;
  double sum = lam_real_of_bits(step->words[0][group]);
  if (step->reading != LAM_READ_VARIANCE)
    return step->reading == LAM_READ_REAL_MEAN ? sum / count : sum;
  double squares = lam_real_of_bits(step->words[1][group]) - sum / count * sum;
  double variance = (squares < 0 ? 0 : squares) / (count - step->is_sample);
  return step->is_root ? sqrt(variance) / step->unit : variance / step->unit / step->unit;
}

LAM_RULE uint64_t lam_extreme_bits(const lam_total_step *step, uint64_t word) {
  int32_t width = step->cells.width;
  word = (step->is_least ? ~word : word) & lam_low_bits(width * LAM_BYTE_BITS);
  return lam_order_key_bits(lam_order_of_domain(step->domain), word, width);
}

LAM_STEP_RULE(read_totals, lam_total_step) {
  const lam_cells *cells = &step->cells;
  int64_t group = step->first + i;
  uint64_t count = (step->rows ? step->rows[group] : 1) - (step->nulls ? step->nulls[group] : 0);
  uint64_t word = step->words[0] ? step->words[0][group] : step->fallback;
  bool fits = true;
  if (step->reading == LAM_READ_WORD || step->reading == LAM_READ_COUNT) {
    lam_put_bits(cells, i, step->reading == LAM_READ_WORD ? word : count);
  } else if (count <= step->is_sample || (step->reading == LAM_READ_WIDE_EXTREME && !word)) {
    lam_put_null_cell(cells, i);
  } else if (step->reading == LAM_READ_INTEGER_SUM) {
    fits = step->overflows[0][group] == (step->domain == LAM_DOMAIN_UNSIGNED && (int64_t)word < 0);
    lam_put_bits(cells, i, word);
  } else if (step->reading == LAM_READ_DECIMAL_SUM) {
    fits = lam_put_decimal_sum(step, i);
  } else if (step->reading == LAM_READ_EXTREME) {
    lam_put_bits(cells, i, lam_extreme_bits(step, word));
  } else if (step->reading == LAM_READ_WIDE_EXTREME) {
    lam_put_span(cells, i, lam_record_span(step->texts[word / 2 - 1]));
  } else {
    lam_put_bits(cells, i, lam_bits_of_real(lam_real_result(step, group, (double)count)));
  }
  if (!fits)
    LAM_ATOMIC_STORE(step->has_overflowed, 1);
}

#endif
