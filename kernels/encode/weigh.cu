/* The weights of a batch's rows, which decide where row groups end. */
#include "encode/columns.h"

enum { ROWS_PER_THREAD = 16 };

struct weighed_column {
  lam_path path;
  int64_t first_node;
};

struct weigh_arguments {
  const weighed_column *columns;
  const lam_node *nodes;
  lam_weigh_job job; /* with its weights on the device */
  int64_t group;     /* rows for each thread; it divides the step */
};

LAM_KERNEL(COLUMN_THREADS) weigh_rows(weigh_arguments arguments) {
  const lam_weigh_job &job = arguments.job;
  FOR_EACH_COLUMN (index, job.column_count) {
    const weighed_column column = arguments.columns[index];
    FOR_EACH_PART (part, lam_divide_up(job.rows, arguments.group * WARP_SIZE)) {
      int64_t first = (part * WARP_SIZE + lane_index()) * arguments.group, weight = 0;
      if (first < job.rows)
        weight =
            lam_rows_weight(&column.path, arguments.nodes + column.first_node,
                            job.first_index + first, lam_min(job.rows - first, arguments.group));
      if (arguments.group > 1)
        weight = warp_sum(weight);
      if (first < job.rows && (arguments.group == 1 || lane_index() == 0))
        add_atomically(&job.weights[first / job.step], weight);
    }
  }
}

static lam_status weigh(lam_session *session, lam_weigh_job *job) {
  weighed_column *columns = NULL;
  lam_node *nodes = NULL;
  int64_t node_count = 0, count = lam_divide_up(job->rows, job->step);
  LAM_TRY(LAM_TAKE(&session->host, columns, job->column_count, session->error));
  for (int64_t i = 0; i < job->column_count; node_count += lam_path_nodes(&job->paths[i++]))
    columns[i] = weighed_column{job->paths[i], node_count};
  LAM_TRY(LAM_TAKE(&session->host, nodes, node_count, session->error));
  for (int64_t i = 0; i < job->column_count; i++)
    memcpy(nodes + columns[i].first_node, job->nodes[i],
           lam_path_nodes(&job->paths[i]) * sizeof *nodes);
  /* With groups, a warp's rows all lie in one step. */
  int64_t group = job->step % (ROWS_PER_THREAD * WARP_SIZE) ? 1 : ROWS_PER_THREAD;
  weigh_arguments arguments = {NULL, NULL, *job, group};
  LAM_TRY(LAM_PUT(session, arguments.columns, columns, job->column_count));
  LAM_TRY(LAM_PUT(session, arguments.nodes, nodes, node_count));
  LAM_TRY(LAM_PUT(session, arguments.job.weights, job->weights, count));
  lam_launch(session->stream, weigh_rows,
             grid_of_items(job->column_count, lam_divide_up(job->rows, group)), arguments);
  lam_stream_download(session->stream, job->weights, arguments.job.weights,
                      count * (int64_t)sizeof(int64_t));
  return LAM_OK;
}

lam_status lam_cuda_weigh(lam_weigh_job *job, lam_error *error) {
  return in_session(job, "weigh", error, weigh);
}
