/* The fragments of shredded chunks, and the weights of a batch's rows. */
#include "cpu/unpack.h"

enum { WEIGHED_ROWS_PER_TASK = 1 << 16 };

LAM_VECTORISED static void measure_chunk(const lam_chunk *chunk) {
  const lam_shredded *data = &chunk->data;
  const lam_text *texts = (const void *)data->values.data;
  int64_t first = 0;
  for (int64_t i = 0; i < chunk->fragment_count; i++) {
    int64_t end = lam_entries_before(data, (i + 1) * chunk->fragment_rows), text_bytes = 0;
    int64_t values = data->definitions ? lam_count_equal(data->definitions + first, end - first,
                                                         data->path.most.valid)
                                       : end - first;
    for (int64_t j = 0; j < values && lam_is_byte_array(&data->path.type); j++)
      text_bytes += texts++->size;
    chunk->fragments[i] = (lam_fragment){(uint32_t)(end - first), (uint32_t)values, text_bytes};
    first = end;
  }
}

lam_status lam_cpu_measure_fragments(lam_encode_job *job, lam_error *error) {
  for (int64_t i = 0; i < job->chunk_count; i++) {
    if (job->chunks[i].wants_measure)
      measure_chunk(&job->chunks[i]);
  }
  return lam_context_check(job->context, error);
}

static int64_t steps_per_task(const lam_weigh_job *job) {
  return lam_divide_up(WEIGHED_ROWS_PER_TASK, job->step);
}

LAM_VECTORISED static lam_status weigh_steps(void *state, int64_t index, lam_error *error) {
  const lam_weigh_job *job = state;
  int64_t first = index * steps_per_task(job);
  int64_t end = lam_min(first + steps_per_task(job), lam_divide_up(job->rows, job->step));
  for (int64_t column = 0; column < job->column_count; column++) {
    for (int64_t i = first; i < end; i++)
      job->weights[i] +=
          lam_rows_weight(&job->paths[column], job->nodes[column], job->first_index + i * job->step,
                          lam_min(job->step, job->rows - i * job->step));
  }
  return lam_context_check(job->context, error);
}

lam_status lam_cpu_weigh(lam_weigh_job *job, lam_error *error) {
  int64_t tasks = lam_divide_up(lam_divide_up(job->rows, job->step), steps_per_task(job));
  return lam_parallel_for(job->context, tasks, weigh_steps, job, error);
}
