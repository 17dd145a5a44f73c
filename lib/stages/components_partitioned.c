/* Connected components where the ids do not fit the memory. The nodes are then the positions in the
 * table, two for each row, and there are three steps:
 *
 * 1. Scatter: each id goes, with its position, to a partition by hash. Rows link their positions.
 * 2. Match: in each partition alone, every position is linked to the first that had its id.
 * 3. Gather: the forest numbers the groups, and a last pass writes the ids at first positions. */
#include "stages/components.h"

enum { PARTITION_SHARE = 4 /* of the budget */ };

typedef struct record_head {
  uint64_t position;
  int64_t size;
} record_head;

static lam_status scatter(lam_components_job *job, lam_edge_slice *slice) {
  const lam_span *keys = NULL;
  uint64_t position = 2 * (uint64_t)(job->pass.first_row + slice->first);
  LAM_TRY(lam_pass_check_rows(&job->pass, job->stage->summary.rows_in));
  LAM_TRY(lam_spans_to_host(job->stage, slice->keys, 2 * slice->count, &keys));
  for (const lam_span *key = keys; key < keys + 2 * slice->count; key++, position++) {
    if (key->size == LAM_NULL_SIZE)
      continue;
    /* Scrambled again, or the ids of a partition would crowd one part of its map. */
    uint64_t hash = lam_scramble(lam_span_hash(*key, lam_alone()));
    record_head head = {position, key->size};
    LAM_TRY(lam_buckets_add(&job->partitions,
                            (int64_t)lam_scale(hash, (uint64_t)job->partitions.count),
                            (lam_span){(const uint8_t *)&head, sizeof head}, *key));
  }
  return lam_components_link(job, slice, NULL);
}

/* Gives the records' keys and positions in back-end memory, and their number. */
static lam_status unpack(lam_stage *stage, lam_span records, lam_edge_step *step, int64_t *count) {
  const uint8_t *copy = NULL;
  lam_span *keys = NULL;
  uint64_t *positions = NULL;
  int64_t most = records.size / (int64_t)sizeof(record_head);
  LAM_TRY(LAM_TO_BACKEND(stage, copy, records.data, records.size));
  LAM_TRY(LAM_TAKE(&stage->host, keys, most, stage->error));
  LAM_TRY(LAM_TAKE(&stage->host, positions, most, stage->error));
  *count = 0;
  for (int64_t at = 0; at < records.size; at += keys[(*count)++].size) {
    record_head head;
    memcpy(&head, records.data + at, sizeof head);
    at += (int64_t)sizeof head;
    keys[*count] = (lam_span){copy + at, head.size};
    positions[*count] = head.position;
  }
  LAM_TRY(LAM_TO_BACKEND(stage, step->keys, keys, *count));
  return LAM_TO_BACKEND(stage, step->positions, positions, *count);
}

static lam_status match_records(lam_components_job *job, lam_span records) {
  lam_stage *stage = job->stage;
  lam_edge_step step = {.members = job->firsts.data};
  lam_added_keys added;
  int64_t count;
  LAM_TRY(unpack(stage, records, &step, &count));
  LAM_TRY(lam_id_map_add(&job->map, step.keys, count, &added));
  LAM_TRY(lam_vector_reserve(stage, &job->first_positions, job->map.count * LAM_WORD,
                             added.first_id * LAM_WORD, INT64_MAX));
  LAM_TRY(LAM_TEMPORARY(stage, step.links, count));
  step.ids = added.ids;
  step.firsts = added.firsts;
  step.first_id = added.first_id;
  step.first_positions = job->first_positions.data;
  lam_run_note_first_positions(stage, added.new_count, &step);
  lam_run_link_to_first_positions(stage, count, &step);
  return lam_forest_link(&job->forest, (lam_pairs){step.links, count});
}

static lam_status match_partition(lam_components_job *job, int64_t partition) {
  lam_stage *stage = job->stage;
  lam_mark mark = lam_stage_mark(stage);
  for (lam_span records = {.size = 1}; records.size > 0;) {
    LAM_TRY(lam_buckets_take(&job->partitions, partition,
                             stage->slice_items * (int64_t)sizeof(record_head), &records));
    LAM_TRY(match_records(job, records));
    LAM_TRY(lam_stage_rewind(stage, mark));
  }
  lam_id_map_clear(&job->map);
  return LAM_OK;
}

lam_status lam_components_columns(lam_stage *stage, const lam_flat_type *type, const lam_span *keys,
                                  lam_pairs members, lam_array *columns) {
  lam_field_step ids = {members.items, .of_value = true, .mask = UINT64_MAX, .from = keys};
  LAM_TRY(LAM_TEMPORARY(stage, ids.spans, members.count));
  lam_run_pick_field(stage, members.count, &ids);
  LAM_TRY(lam_array_from_spans(stage, type, ids.spans, members.count, &columns[0]));
  return lam_array_from_pairs(stage, (lam_field_step){members.items, .mask = UINT64_MAX},
                              members.count, &columns[1]);
}

static lam_status gather(lam_components_job *job, lam_edge_slice *slice) {
  lam_array columns[2] = {0};
  lam_pairs members;
  int64_t positions = 2 * slice->count;
  LAM_TRY(lam_pass_check_rows(&job->pass, job->stage->summary.rows_in));
  LAM_TRY(lam_forest_members(&job->forest, 2 * (job->pass.first_row + slice->first), &positions,
                             &members));
  slice->count = positions / 2;
  job->stage->summary.rows_out += members.count;
  LAM_TRY(lam_sorter_add(&job->groups, members));
  lam_status status =
      lam_components_columns(job->stage, &job->id_type, slice->keys, members, columns);
  return lam_result_write(job->stage, job->output, columns, 2, status);
}

lam_status lam_components_partitioned(lam_components_job *job) {
  lam_stage *stage = job->stage;
  int64_t positions = 2 * stage->summary.rows_in;
  int64_t partitions = lam_divide_up(job->key_bytes + job->key_count * LAM_BYTES_PER_ID,
                                     lam_max(stage->budget / PARTITION_SHARE, 1));
  lam_stage_phase(stage, "partition");
  LAM_TRY(lam_forest_open(stage, positions, &job->forest));
  LAM_TRY(lam_buckets_open(stage, partitions, &job->partitions));
  LAM_TRY(lam_components_pass(job, scatter));

  lam_stage_phase(stage, "match");
  LAM_TRY(lam_vector_make_set(stage, &job->firsts, positions));
  for (int64_t partition = 0; partition < partitions; partition++) {
    LAM_TRY(lam_stage_progress(stage, partition, partitions));
    LAM_TRY(match_partition(job, partition));
  }
  lam_buckets_close(&job->partitions);
  lam_vector_clear(stage, &job->first_positions);

  lam_stage_phase(stage, "group");
  LAM_TRY(lam_forest_finish(&job->forest, job->firsts.data));

  lam_stage_phase(stage, "write");
  job->groups = lam_sorter_make(stage, lam_bit_width((uint64_t)positions));
  LAM_TRY(lam_components_pass(job, gather));
  return lam_sorter_drain(&job->groups, stage->slice_items, lam_count_runs,
                          &(lam_run_counter){.stage = stage});
}
