/* The steps of dedup. Two rows travel as one key: the first above `row_bits`, the second below. */
#ifndef LAM_RULES_STAGES_DEDUP_H
#define LAM_RULES_STAGES_DEDUP_H

#include "rules/stages/forest.h"
#include "rules/stages/shingles.h"

/* Each of a bucket's first rows is compared with all before it. A later one gets the first row and
 * the nearest before it, and the fewer of those the later it is. */
enum { LAM_FULL_BUCKET = 64, LAM_LEAST_MATES = 2 };

enum lam_wave { LAM_WAVE_ALL, LAM_WAVE_FIRST, LAM_WAVE_REST };

typedef struct lam_dedup_step {
  lam_emitter emitter;
  lam_shingling shingling;
  const lam_pair *pairs; /* of item 0; sorted pairs have `before` others before them */
  int64_t before;
  int64_t omitted; /* from the first run of those */
  int64_t first_row;
  int64_t against_rows;
  const lam_span *texts[2];
  uint64_t *numbers;
  uint64_t *set;
  uint64_t *linked;
  uint64_t *parents; /* of the whole forest, to pass over rows that are connected; or NULL */
  int32_t wave;
  int32_t row_bits;
  bool is_unpacked; /* a candidate is then a pair of the earlier and the later row */
  double threshold;
  lam_pair *output;
} lam_dedup_step;

LAM_RULE uint64_t lam_two_rows(const lam_dedup_step *step, uint64_t first, uint64_t second) {
  return first << step->row_bits | second;
}

LAM_RULE uint64_t lam_first_row(const lam_dedup_step *step, uint64_t key) {
  return key >> step->row_bits;
}

LAM_RULE uint64_t lam_second_row(const lam_dedup_step *step, uint64_t key) {
  return key & lam_low_bits(step->row_bits);
}

LAM_RULE lam_pair lam_candidate(const lam_dedup_step *step, uint64_t row, uint64_t mate,
                                uint64_t value) {
  lam_pair packed = {lam_two_rows(step, row, mate), value}, unpacked = {mate, row};
  return step->is_unpacked ? unpacked : packed;
}

/* How many sorted pairs before item `i` have its key. */
LAM_RULE int64_t lam_rank_in_run(const lam_dedup_step *step, int64_t i) {
  uint64_t key = step->pairs[i].key;
  int64_t rank = 0, stride = 1, most = step->before + i;
  for (; rank + stride <= most && step->pairs[i - rank - stride].key == key; stride *= 2)
    rank += stride;
  while ((stride /= 2) > 0)
    rank += rank + stride <= most && step->pairs[i - rank - stride].key == key ? stride : 0;
  return rank;
}

/* These two are for teams, and add to zeroed numbers. */
LAM_STEP_RULE(hash_texts, lam_dedup_step) {
  if (team.rank * LAM_WORD <= step->texts[0][i].size)
    lam_atomic_add(&step->numbers[i], lam_span_hash(step->texts[0][i], team));
}

LAM_STEP_RULE(compare_texts, lam_dedup_step) {
  lam_span one = step->texts[0][i], other = step->texts[1][i];
  if (one.size != other.size || lam_spans_differ(one, other, team))
    LAM_ATOMIC_STORE(&step->numbers[i], 1);
}

/* Each text's hash and row. */
LAM_STEP_RULE(list_hashes, lam_dedup_step) {
  lam_emit_if(&step->emitter, i, step->texts[0][i].size != LAM_NULL_SIZE, step->numbers[i],
              (uint64_t)(step->first_row + i));
}

/* Each row with the first that has its hash, and that hash. */
LAM_STEP_RULE(pair_with_first, lam_dedup_step) {
  int64_t rank = lam_rank_in_run(step, i);
  lam_pair pair =
      lam_candidate(step, step->pairs[i].value, step->pairs[i - rank].value, step->pairs[i].key);
  lam_emit_if(&step->emitter, i, rank > 0, pair.key, pair.value);
}

LAM_STEP_RULE(list_collisions, lam_dedup_step) {
  lam_emit_if(&step->emitter, i, step->numbers[i], step->pairs[i].value,
              lam_first_row(step, step->pairs[i].key));
}

/* A link has the earlier row first, and the bits of its similarity as its value. */
LAM_RULE void lam_emit_link(const lam_dedup_step *step, int64_t i, bool is_link, double jaccard) {
  uint64_t key = step->pairs[i].key, bits;
  memcpy(&bits, &jaccard, sizeof bits);
  lam_emit_if(&step->emitter, i, is_link,
              lam_two_rows(step, lam_second_row(step, key), lam_first_row(step, key)), bits);
}

LAM_STEP_RULE(list_equal_links, lam_dedup_step) {
  lam_emit_link(step, i, !step->numbers[i], 1);
}

LAM_STEP_RULE(list_near_links, lam_dedup_step) {
  double jaccard = lam_jaccard(step->numbers[i]);
  lam_emit_link(step, i, jaccard >= step->threshold, jaccard);
}

/* Gives the forest its links. The later rows join `set`, if there is one. */
LAM_STEP_RULE(note_links, lam_dedup_step) {
  lam_pair link = {lam_second_row(step, step->pairs[i].key),
                   lam_first_row(step, step->pairs[i].key)};
  step->output[i] = link;
  lam_set_add(step->linked, link.key);
  lam_set_add(step->linked, link.value);
  if (step->set)
    lam_set_add(step->set, link.key);
}

/* The rows outside `set` whose texts have a shingle. The first number rises to the longest size. */
LAM_STEP_RULE(list_signed_rows, lam_dedup_step) {
  lam_span text = step->texts[0][i];
  uint64_t row = (uint64_t)(step->first_row + i);
  lam_shingle shingle;
  bool is_signed = text.size > 0 && !lam_set_has(step->set, row) &&
                   (text.size > LAM_LONGEST_TEXT ||
                    lam_first_shingle(&step->shingling, text, 0, (uint32_t)text.size, &shingle));
  if (is_signed)
    lam_atomic_raise(step->numbers, (uint64_t)text.size);
  lam_emit_if(&step->emitter, i, is_signed, row, 0);
}

/* Each row with its mates. The first number counts the buckets that are too large. */
LAM_STEP_RULE(pair_with_mates, lam_dedup_step) {
  int64_t back = lam_rank_in_run(step, i);
  int64_t rank = back + (back == step->before + i ? step->omitted : 0);
  int64_t count = rank <= LAM_FULL_BUCKET
                      ? rank
                      : lam_max(LAM_FULL_BUCKET * LAM_FULL_BUCKET / rank, LAM_LEAST_MATES);
  lam_pair *mates = lam_emit_many(&step->emitter, i, count);
  for (int64_t mate = 0; mates && mate < count; mate++) {
    uint64_t row = step->pairs[i - (mate == 0 ? back : mate)].value;
    mates[mate] = lam_candidate(step, step->pairs[i].value, row, 0);
  }
  if (mates && rank == LAM_FULL_BUCKET + 1)
    lam_atomic_add(step->numbers, 1);
}

/* Each candidate once. Trying a row's earliest mate first connects most rows of a large group, and
 * the other candidates then need no comparison. */
LAM_STEP_RULE(choose_candidates, lam_dedup_step) {
  uint64_t key = step->pairs[i].key, previous = step->before + i ? step->pairs[i - 1].key : 0;
  uint64_t row = lam_first_row(step, key), mate = lam_second_row(step, key);
  int wave = lam_first_row(step, previous) != row ? LAM_WAVE_FIRST : LAM_WAVE_REST;
  bool is_wanted = key != previous && (step->wave == LAM_WAVE_ALL || step->wave == wave);
  if (is_wanted && step->parents)
    is_wanted = lam_find_root(step->parents, 0, row) != lam_find_root(step->parents, 0, mate);
  lam_emit_if(&step->emitter, i, is_wanted, key, 0);
}

/* From a member's group and item to its claim to stay: the lowest key of a group wins. */
LAM_STEP_RULE(rank_members, lam_dedup_step) {
  int64_t row = step->first_row + (int64_t)step->pairs[i].value;
  lam_pair claim = {step->pairs[i].key << LAM_HALF_BITS, (uint64_t)row};
  claim.key |= row < step->against_rows ? 0 : UINT32_MAX;
  step->output[i] = claim;
}

/* For a team. Lowers a claim's key by the characters of its text. */
LAM_STEP_RULE(favour_long_texts, lam_dedup_step) {
  lam_span text = {step->texts[0][i].data, lam_min(step->texts[0][i].size, INT32_MAX)};
  int64_t count = 0;
  if ((int64_t)step->output[i].value < step->against_rows)
    return;
  for (int64_t at = team.rank * LAM_WORD; at < text.size; at += team.count * LAM_WORD) {
    uint64_t word = lam_span_word(text, at);
    count += lam_min(text.size - at, LAM_WORD) -
             lam_count_bits(word & ~(word << 1) & step->shingling.wide_bits);
  }
  lam_atomic_add(&step->output[i].key, (uint64_t)-count);
}

LAM_STEP_RULE(drop_losers, lam_dedup_step) {
  if (step->before + i > 0 && (step->pairs[i].key ^ step->pairs[i - 1].key) >> LAM_HALF_BITS == 0)
    lam_set_add(step->set, step->pairs[i].value);
}

LAM_STEP_RULE(list_survivors, lam_dedup_step) {
  lam_emit_if(&step->emitter, i, !lam_set_has(step->set, (uint64_t)(step->first_row + i)),
              (uint64_t)i, 0);
}

#endif
