/* A writer's state: the batches that it holds, the row groups under way, and the footer so far. */
#ifndef LAM_WRITE_WRITER_H
#define LAM_WRITE_WRITER_H

#include "backend.h"
#include <lamella/writer.h>

enum { LAM_ENCODING_BY_SIZE = UINT8_MAX }; /* a dictionary where it pays, and otherwise PLAIN */

typedef struct lam_write_column {
  const lam_field *leaf;
  lam_path path;
  int64_t first_node; /* among a batch's nodes */
  uint8_t encoding;
  bool has_bloom;
  int64_t fragments;
  lam_span *path_parts;
  int64_t path_count;
} lam_write_column;

/* A caller's batch, held until its last row group is encoded. Only the calling thread counts. */
typedef struct lam_held {
  struct ArrowDeviceArray batch;
  int64_t holders;
  bool on_device;
  lam_arena arena, device_arena;
  lam_node *nodes;
  lam_path *varying_paths;
  const lam_node **varying_nodes;
  int64_t *weights;     /* before each block of rows, of the columns whose weight varies */
  int64_t weight_taken; /* of the rows that are in row groups */
} lam_held;

typedef struct lam_held_rows {
  lam_held *held;
  int64_t first;
  int64_t count;
} lam_held_rows;

/* A finished chunk, with offsets from its own start until it has a place in the file. */
typedef struct lam_written_chunk {
  lam_column_chunk chunk;
  lam_offset_index locations;
  lam_span bloom; /* with its header */
  int64_t fragments;
  int64_t pages;
} lam_written_chunk;

/* Neighbouring columns of a row group that are encoded together. */
typedef struct lam_wave {
  int64_t first_column;
  int64_t column_count;
  lam_arena arena;
  lam_part *outputs;
  int64_t output_count;
  lam_bytes column_indexes, offset_indexes;
} lam_wave;

typedef struct lam_group {
  struct lam_writer *writer;
  struct lam_group *next;
  lam_task task;
  lam_arena arena;
  lam_bytes slices; /* lam_held_rows */
  int64_t rows;
  int64_t weight;
  bool is_alone; /* memory was refused: one column at a time */
  lam_written_chunk *chunks;
  lam_wave *waves;
  int64_t wave_count;
  lam_row_group placed; /* this and the outputs, once it has a place */
  lam_file_part *outputs;
  int64_t output_count;
} lam_group;

typedef struct lam_group_queue {
  lam_group *oldest, *newest;
  int64_t count;
} lam_group_queue;

struct lam_writer {
  lam_context *context;
  lam_arena arena;
  lam_sink sink;
  lam_schema schema;
  lam_writer_options options; /* with the defaults filled in, and without the lists */
  int32_t codec;
  int64_t budget;
  lam_write_column *columns;
  int64_t column_count;
  int64_t node_count;
  int64_t fixed_weight; /* of a row, in the columns where it does not vary */
  int64_t varying_count;

  lam_group *open; /* gathers rows */
  lam_group_queue encoding, draining;
  int64_t window; /* row groups being encoded at once */
  bool is_tight;

  int64_t offset;
  lam_bytes row_groups;   /* lam_row_groups, without their columns */
  lam_bytes group_chunks; /* for each, a pointer to its lam_column_chunks */
  lam_bytes column_indexes, offset_indexes;

  lam_writer_stats stats;
  bool is_finished;
  lam_status status;
  lam_error error;
};

/* options.c */
lam_status lam_writer_configure(lam_writer *writer, const lam_writer_options *options,
                                lam_error *error);

/* held.c: takes the batch. */
lam_status lam_held_create(lam_writer *writer, struct ArrowDeviceArray *batch, lam_held **held,
                           lam_error *error);
void lam_held_release(lam_held *held);

/* cut.c: how many rows from `first` on still belong to the open row group, and their weight. */
lam_status lam_cut_rows(lam_writer *writer, lam_held *held, int64_t first, int64_t *rows,
                        int64_t *weight, lam_error *error);

/* slices.c: gives the job's chunks their slices, in back-end memory. */
lam_status lam_bind_slices(const lam_group *group, int64_t first_column, lam_encode_job *job,
                           lam_error *error);

bool lam_same_dictionary(const lam_node *a, const lam_node *b);

/* group.c */
lam_status lam_group_encode(void *group, int64_t index, lam_error *error);
void lam_group_forget_output(lam_group *group);
void lam_group_release_input(lam_group *group);

/* pages.c */
typedef struct lam_chunk_pages {
  int64_t first;
  int64_t count;
} lam_chunk_pages;

typedef struct lam_wave_pages {
  lam_page_plan *plans;
  lam_page_result *results;
  int64_t count;
  uint8_t *bounds;
  int64_t bounds_bytes;
  lam_chunk_pages *chunks;
} lam_wave_pages;

lam_status lam_measure_fragments(const lam_writer *writer, lam_encode_job *job, lam_error *error);
lam_status lam_plan_pages(const lam_writer *writer, const lam_write_column *columns,
                          const lam_encode_job *job, lam_wave_pages *pages, lam_error *error);

/* statistics.c: a chunk's statistics and, where it can have one, its column index. */
lam_status lam_describe_values(const lam_chunk *chunk, const lam_wave_pages *pages,
                               lam_chunk_pages range, lam_arena *scratch, lam_wave *wave,
                               lam_column_chunk *described, lam_error *error);

/* Copies the bounds into an arena. */
lam_status lam_statistics_keep(lam_statistics *statistics, lam_arena *arena, lam_error *error);

/* footer.c */
lam_status lam_describe_chunk(const lam_encode_job *job, int64_t index, const lam_wave_pages *pages,
                              lam_wave *wave, lam_written_chunk *written, lam_error *error);
lam_status lam_place_group(lam_writer *writer, lam_group *group, lam_error *error);
lam_status lam_index_group(lam_group *group, lam_error *error);
lam_status lam_keep_group(lam_writer *writer, const lam_group *group, lam_error *error);
lam_status lam_write_footer(lam_writer *writer, lam_error *error);

/* writer.c */
lam_status lam_writer_emit(lam_writer *writer, const void *bytes, int64_t size, int64_t offset,
                           lam_error *error);

#endif
