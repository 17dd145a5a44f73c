/* The state of one step of partitions.h, and the tables of words that steps exchange. */
#ifndef LAM_STAGES_PARTITIONS_WORK_H
#define LAM_STAGES_PARTITIONS_WORK_H

#include "stages/dedup.h"
#include "stages/id_map.h"
#include <lamella/partitions.h>

/* The step need not clear any of it. */
typedef struct lam_work_state {
  lam_stage *stage;
  const lam_partition_job *job;
  lam_dedup_job dedup;
  lam_sorter sorters[2];
  lam_id_map map;
  lam_bytes list;    /* int64s */
  void *array;       /* temporary memory, with an item for each number in a range */
  int64_t own_base;  /* in the step's stores: where the part's rows start, */
  int64_t sent_base; /* and those that were sent */
} lam_work_state;

enum { LAM_MOST_WORDS = 3 };

/* A table's columns of 64 bits, and perhaps one of any flat type after them. */
typedef struct lam_word_table {
  int width;
  lam_result_column columns[LAM_MOST_WORDS];
  const char *other;
} lam_word_table;

extern const lam_word_table lam_links_table, lam_labels_table, lam_drops_table;

/* Some rows of such a table, in temporary memory: the words on the host, the spans on the back end.
 */
typedef struct lam_words {
  int64_t count;
  int64_t *columns[LAM_MOST_WORDS];
  lam_span *spans;
} lam_words;

typedef lam_status (*lam_visit_words)(lam_work_state *work, const lam_words *rows);

/* tables.c: visits slices, and rewinds after each. The source may be NULL. */
lam_status lam_words_read(lam_work_state *work, const lam_batch_source *source,
                          const lam_word_table *table, lam_visit_words visit);

lam_status lam_column_type(lam_stage *stage, const lam_batch_source *source, const char *name,
                           lam_flat_type *type);

/* The most rows that a slice on the host may have. */
int64_t lam_host_slice(const lam_stage *stage);

/* `type` is that of the other column, if there is one. */
lam_status lam_words_open(lam_stage *stage, const lam_batch_sink *sink, const lam_word_table *table,
                          const lam_flat_type *type);
lam_status lam_words_make(lam_stage *stage, int width, int64_t room, lam_words *rows);

/* As lam_words_make, with the stored values that a field names. It may lower `*count`. */
lam_status lam_words_pick(lam_column_store *store, lam_field_step field, int width, int64_t *count,
                          lam_words *rows);

lam_status lam_words_write(lam_stage *stage, const lam_batch_sink *sink, const lam_words *rows,
                           const lam_flat_type *type);

static inline void lam_words_add(lam_words *rows, int64_t first, int64_t second, int64_t third) {
  const int64_t words[] = {first, second, third};
  for (int i = 0; i < LAM_MOST_WORDS && rows->columns[i]; i++)
    rows->columns[i][rows->count] = words[i];
  rows->count++;
}

/* Opens the sink, and drains the sorter into it, with a field of the pairs for each column. */
lam_status lam_sorted_write(lam_sorter *sorter, const lam_batch_sink *sink,
                            const lam_word_table *table, const lam_field_step *fields);

#define LAM_KEY_FIELD                                                                              \
  { .mask = UINT64_MAX }
#define LAM_VALUE_FIELD                                                                            \
  { .of_value = true, .mask = UINT64_MAX }

/* Pairs in temporary host memory, and their way into a sorter. */
#define LAM_HOST_PAIRS(stage, pairs, room)                                                         \
  ((pairs).count = 0, LAM_TAKE(&(stage)->host, (pairs).items, (room), (stage)->error))

static inline void lam_pairs_add(lam_pairs *pairs, int64_t key, int64_t value) {
  pairs->items[pairs->count++] = (lam_pair){(uint64_t)key, (uint64_t)value};
}

lam_status lam_sorter_add_host(lam_sorter *sorter, lam_pairs pairs);

static inline bool lam_is_within(int64_t number, int64_t first, int64_t count) {
  return number >= first && number - first < count;
}

static inline bool lam_is_own(const lam_work_state *work, int64_t number) {
  return lam_is_within(number, work->job->first, work->job->count);
}

/* Fails unless a step's inputs agree with each other and with its job. */
static inline lam_status lam_expect(const lam_work_state *work, bool holds) {
  if (holds)
    return LAM_OK;
  return LAM_FAIL(work->stage->error, LAM_ERROR_INVALID,
                  "the input changed between two steps, or a step was given another's rows");
}

/* Points `work->array` at a host set of the `high` of each row, counted from the job's first. */
lam_status lam_read_drops(lam_work_state *work, const lam_batch_source *source);

/* texts.c */
lam_status lam_hash_texts(lam_work_state *work);
lam_status lam_sign_texts(lam_work_state *work);
lam_status lam_pair_rows(lam_work_state *work);
lam_status lam_send_values(lam_work_state *work);
lam_status lam_verify_pairs(lam_work_state *work);
lam_status lam_write_pairs(lam_work_state *work);

/* Appends a column of the part's rows to a store. */
lam_status lam_load_part(lam_work_state *work, lam_column_store *store, const char *column,
                         bool is_text);

/* nodes.c */
lam_status lam_join_nodes(lam_work_state *work);
lam_status lam_number_nodes(lam_work_state *work);

/* survivors.c */
lam_status lam_write_groups(lam_work_state *work);
lam_status lam_claim_groups(lam_work_state *work);
lam_status lam_judge_claims(lam_work_state *work);
lam_status lam_write_survivors(lam_work_state *work);

/* ids.c */
lam_status lam_scatter_ids(lam_work_state *work);
lam_status lam_match_ids(lam_work_state *work);
lam_status lam_gather_ids(lam_work_state *work);

/* order.c */
lam_status lam_order_groups(lam_work_state *work);

#endif
