/* The states of a group-by, and what a row adds to them.
 *
 * A state is an array of words by group. All start at 0, and take their terms in any order. A sum
 * of integers is exact: its word is signed, and a second array counts that word's overflows. A wide
 * decimal is cut into signed digits of a word, each with such a sum. */
#ifndef LAM_RULES_STAGES_AGGREGATES_H
#define LAM_RULES_STAGES_AGGREGATES_H

#include "rules/stages/cells.h"
#include "rules/stages/id_map.h"

enum lam_term {
  LAM_TERM_ROW,      /* 1; it has no column */
  LAM_TERM_NULL,     /* 1 for a null */
  LAM_TERM_INTEGER,  /* or a digit of a decimal */
  LAM_TERM_REAL,     /* of a float */
  LAM_TERM_ORDER,    /* a word that sorts as the value does, or the other way */
  LAM_TERM_DEVIATION /* from the group's pivot; or its square */
};

enum lam_merging { LAM_ADD_INTEGERS, LAM_ADD_REALS, LAM_KEEP_GREATEST };

typedef struct lam_accumulate_job {
  lam_window window;
  const uint32_t *ids; /* of each row's group */
  int64_t group_count;
  int64_t column;
  uint8_t term;
  uint8_t digit;
  bool is_least, is_square;
  uint64_t *pivots;
  uint64_t *words;
  uint64_t *overflows; /* NULL: the sum wraps */
} lam_accumulate_job;

/* Some terms, merged. As an integer it is the signed word plus 2^64 for each overflow. */
typedef struct lam_total {
  uint64_t word;
  int64_t overflows;
} lam_total;

LAM_RULE int lam_merging_of(int term) {
  return term == LAM_TERM_ORDER                                ? LAM_KEEP_GREATEST
         : term == LAM_TERM_REAL || term == LAM_TERM_DEVIATION ? LAM_ADD_REALS
                                                               : LAM_ADD_INTEGERS;
}

LAM_RULE double lam_real_of_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

LAM_RULE uint64_t lam_bits_of_real(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* -1, 0 or 1. */
LAM_RULE int64_t lam_overflow_of(uint64_t a, uint64_t b) {
  return (int64_t)((a ^ (a + b)) & (b ^ (a + b))) >= 0 ? 0 : (int64_t)b < 0 ? -1 : 1;
}

LAM_INLINED_RULE lam_total lam_merge(int merging, lam_total a, lam_total b) {
  if (merging == LAM_ADD_INTEGERS) {
    a.overflows += b.overflows + lam_overflow_of(a.word, b.word);
    a.word += b.word;
  } else if (merging == LAM_ADD_REALS) {
    a.word = lam_bits_of_real(lam_real_of_bits(a.word) + lam_real_of_bits(b.word));
  } else {
    a.word = a.word < b.word ? b.word : a.word;
  }
  return a;
}

LAM_RULE void lam_atomic_add_real(uint64_t *word, uint64_t bits) {
#ifdef __CUDA_ARCH__
  atomicAdd((double *)word, lam_real_of_bits(bits));
#else
  for (uint64_t old = LAM_ATOMIC_LOAD(word), seen;; old = seen) {
    uint64_t sum = lam_bits_of_real(lam_real_of_bits(old) + lam_real_of_bits(bits));
    if ((seen = lam_atomic_swap_if(word, old, sum)) == old)
      return;
  }
#endif
}

LAM_INLINED_RULE void lam_merge_into_state(const lam_accumulate_job *job, int merging,
                                           uint32_t group, lam_total total) {
  uint64_t *word = &job->words[group];
  if (total.word == 0 && total.overflows == 0)
    return;
  if (merging == LAM_KEEP_GREATEST) {
    lam_atomic_raise(word, total.word);
  } else if (merging == LAM_ADD_REALS) {
    lam_atomic_add_real(word, total.word);
  } else if (!job->overflows) {
    lam_atomic_add(word, total.word);
  } else {
    total.overflows += lam_overflow_of(lam_atomic_add(word, total.word), total.word);
    if (total.overflows)
      lam_atomic_add(&job->overflows[group], (uint64_t)total.overflows);
  }
}

/* A word that is negative has taken 2^64, which the next digit gets. Digits of small values are
 * then 0, whatever the sign. */
LAM_RULE lam_total lam_signed_digit(const uint8_t *value, int32_t width, int digit) {
  uint64_t carry = 0;
  for (int at = 0; at < digit; at++) {
    uint64_t sum = lam_load64(value + at * LAM_WORD) + carry;
    carry = (int64_t)sum < 0 || sum < carry;
  }
  uint64_t word = lam_load64(value + digit * LAM_WORD);
  lam_total total = {word + carry,
                     (digit + 1) * LAM_WORD == width ? lam_overflow_of(word, carry) : 0};
  return total;
}

#define LAM_WORD_AS_REAL 18446744073709551616.0

LAM_INLINED_RULE double lam_real_of_number(int domain, uint64_t bits, int32_t width) {
  uint32_t low = (uint32_t)bits;
  float narrow;
  memcpy(&narrow, &low, sizeof narrow);
  if (domain != LAM_DOMAIN_FLOAT)
    return domain == LAM_DOMAIN_SIGNED ? (double)lam_sign_extend(bits, width) : (double)bits;
  return width == sizeof(double)  ? lam_real_of_bits(bits)
         : width == sizeof narrow ? narrow
                                  : lam_half_to_double(low);
}

/* A decimal counts in its last place. */
LAM_INLINED_RULE double lam_view_real(const lam_view *view, int64_t position, int32_t width) {
  if (width <= LAM_WORD)
    return lam_real_of_number(view->domain, lam_view_bits(view, position, width), width);
  double real = 0;
  for (int digit = width / LAM_WORD - 1; digit >= 0; digit--) {
    lam_total part = lam_signed_digit(view->node.values + position * width, width, digit);
    real = (real + (double)part.overflows) * LAM_WORD_AS_REAL + (double)(int64_t)part.word;
  }
  return real;
}

LAM_RULE int lam_order_of_domain(int domain) {
  return domain == LAM_DOMAIN_FLOAT    ? LAM_ORDER_FLOAT
         : domain == LAM_DOMAIN_SIGNED ? LAM_ORDER_SIGNED
                                       : LAM_ORDER_UNSIGNED;
}

/* Variance is found from the sums of the deviations from one of the group's values, its pivot, and
 * of their squares. A pivot's word is the complement of its bits. */
LAM_RULE double lam_deviation(uint64_t *pivot, double value) {
  uint64_t word = LAM_CACHED_LOAD(pivot), own = ~lam_bits_of_real(value);
  if (!word && !(word = LAM_ATOMIC_LOAD(pivot)) && !(word = lam_atomic_swap_if(pivot, 0, own)))
    word = own;
  return value - lam_real_of_bits(~word);
}

/* In these two, `term` and `width` are the job's and the view's, where they are constants. */
LAM_INLINED_RULE lam_total lam_term_of(const lam_accumulate_job *job, int domain, uint64_t bits,
                                       int term, int32_t width) {
  lam_total total = {0, 0};
  if (term == LAM_TERM_REAL) {
    total.word = lam_bits_of_real(lam_real_of_number(LAM_DOMAIN_FLOAT, bits, width));
  } else if (term == LAM_TERM_INTEGER) {
    total.word = domain == LAM_DOMAIN_SIGNED ? (uint64_t)lam_sign_extend(bits, width) : bits;
    total.overflows = domain != LAM_DOMAIN_SIGNED && (int64_t)bits < 0;
  } else {
    /* Every NaN is above all numbers. */
    if (domain == LAM_DOMAIN_FLOAT && lam_is_nan(bits, width))
      bits = lam_sign_bit(width) - 1;
    total.word = lam_order_key(lam_order_of_domain(domain), bits, width);
    total.word = job->is_least ? ~total.word : total.word;
  }
  return total;
}

LAM_INLINED_RULE lam_total lam_term_at(const lam_accumulate_job *job, const lam_view *view,
                                       int64_t position, uint32_t group, int term, int32_t width) {
  lam_total total = {term == LAM_TERM_ROW || (term == LAM_TERM_NULL && position < 0), 0};
  if (term == LAM_TERM_ROW || term == LAM_TERM_NULL || position < 0)
    return total;
  if (term == LAM_TERM_DEVIATION) {
    double deviation = lam_deviation(&job->pivots[group], lam_view_real(view, position, width));
    total.word = lam_bits_of_real(job->is_square ? deviation * deviation : deviation);
    return total;
  }
  if (term == LAM_TERM_INTEGER && width > LAM_WORD)
    return lam_signed_digit(view->node.values + position * width, width, job->digit);
  return lam_term_of(job, view->domain, lam_view_bits(view, position, width), term, width);
}

/* Moves the sums of partial states to the pivots of their groups. An item is a tile. */
typedef struct lam_deviation_step {
  lam_window window;
  const uint32_t *ids;
  int64_t column; /* of their own pivots, which their two sums follow */
  int64_t rows_column, nulls_column;
  uint64_t *pivots;
  double *deviations, *squares;
} lam_deviation_step;

LAM_RULE uint64_t lam_word_of_tile(const lam_window *window, int64_t column, lam_window_tile tile,
                                   int32_t row) {
  const lam_view *view = &window->views[column * window->segment_count + tile.segment];
  int64_t position = lam_view_position(view, tile.first + row);
  return position < 0 ? 0 : lam_view_bits(view, position, LAM_WORD);
}

LAM_STEP_RULE(deviate_states, lam_deviation_step) {
  const lam_window *window = &step->window;
  lam_window_tile tile = lam_tile_of_window(window, i);
  LAM_EACH_ROW(row, tile, team) {
    int64_t at = tile.row + row;
    double count = (double)(lam_word_of_tile(window, step->rows_column, tile, row) -
                            lam_word_of_tile(window, step->nulls_column, tile, row));
    double pivot = lam_real_of_bits(~lam_word_of_tile(window, step->column, tile, row));
    double sum = lam_real_of_bits(lam_word_of_tile(window, step->column + 1, tile, row));
    double squares = lam_real_of_bits(lam_word_of_tile(window, step->column + 2, tile, row));
    double shift = count > 0 ? lam_deviation(&step->pivots[step->ids[at]], pivot) : 0;
    step->deviations[at] = sum + count * shift;
    step->squares[at] = squares + shift * (2 * sum + count * shift);
  }
}

/* The least or greatest of values that are wider than a word. The state is twice one more than an
 * id of a map of spans or, for the time being, twice a row plus one. */
typedef struct lam_extreme_step {
  const uint32_t *ids;
  lam_span *spans;
  int64_t count;
  uint8_t domain;
  bool is_least;
  uint64_t *words;
  const lam_owned_key *texts;
  lam_span *winners;
  const int64_t *text_ids;
} lam_extreme_step;

enum { LAM_CONTENDER_RUN = 1024 };

/* Whether `a` is below `b`: as bytes, or as decimals of one size. */
LAM_RULE bool lam_span_is_less(int domain, lam_span a, lam_span b) {
  for (int64_t done = 0; done < lam_min(a.size, b.size); done += LAM_WORD) {
    int64_t at = domain == LAM_DOMAIN_BYTES ? done : a.size - LAM_WORD - done;
    uint64_t x = lam_span_word(a, at), y = lam_span_word(b, at);
    if (x != y)
      return domain == LAM_DOMAIN_BYTES ? lam_swap64(x) < lam_swap64(y)
             : done == 0                ? (int64_t)x < (int64_t)y
                                        : x < y;
  }
  return a.size < b.size;
}

LAM_RULE void lam_contend(const lam_extreme_step *step, int64_t row) {
  lam_span own = step->spans[row];
  uint64_t *word = &step->words[step->ids[row]];
  for (uint64_t old = LAM_ATOMIC_LOAD(word), seen; own.size != LAM_NULL_SIZE; old = seen) {
    if (old) {
      lam_span held = old % 2 ? step->spans[old / 2] : lam_record_span(step->texts[old / 2 - 1]);
      if (!lam_span_is_less(step->domain, step->is_least ? own : held, step->is_least ? held : own))
        return;
    }
    if ((seen = lam_atomic_swap_if(word, old, 2 * (uint64_t)row + 1)) == old)
      return;
  }
}

/* An item is a run of rows. They go in a scattered order, because in sorted input each row would
 * beat the last. */
LAM_STEP_RULE(contend_for_extremes, lam_extreme_step) {
  const uint64_t prime = 2654435761U;
  uint64_t runs = (uint64_t)lam_divide_up(step->count, LAM_CONTENDER_RUN);
  int64_t first = (int64_t)((uint64_t)i * prime % runs) * LAM_CONTENDER_RUN;
  for (int64_t row = first + team.rank; row < lam_min(first + LAM_CONTENDER_RUN, step->count);
       row += team.count)
    lam_contend(step, row);
}

/* In these two an item is a row or, without `ids`, a group. */
LAM_STEP_RULE(list_new_extremes, lam_extreme_step) {
  uint64_t word = step->words[step->ids ? step->ids[i] : i];
  lam_span null = {NULL, LAM_NULL_SIZE};
  bool has_won = step->ids ? word == 2 * (uint64_t)i + 1 : word % 2;
  step->winners[i] = has_won ? step->spans[word / 2] : null;
}

LAM_STEP_RULE(adopt_extremes, lam_extreme_step) {
  if (step->text_ids[i] != LAM_NO_ID)
    step->words[step->ids ? step->ids[i] : i] = 2 * (uint64_t)(step->text_ids[i] + 1);
}

typedef struct lam_state_step {
  uint64_t *words;
  uint64_t word;
  const int64_t *firsts;
} lam_state_step;

LAM_STEP_RULE(set_states, lam_state_step) {
  step->words[i] = step->word;
}

/* `word` is the position of the window's first row. The state is that of a least int64. */
LAM_STEP_RULE(note_first_rows, lam_state_step) {
  uint64_t row = step->word + (uint64_t)step->firsts[i];
  step->words[i] = ~lam_order_key(LAM_ORDER_SIGNED, row, LAM_WORD);
}

#endif
