/* Exact overlaps: a thread for each short piece of a text, so that pairs of any size share the GPU
 * evenly. Neighbouring threads work on one table, which therefore stays in the cache. */
#include "stages.h"

enum { PIECE_BYTES = 32 };
#define MOST_TABLE_BYTES LAM_GIB

/* A pair of texts, or one part of a pair that is too large. */
struct overlap_task {
  lam_overlap overlap;
  int64_t item;
};

struct overlap_round {
  lam_shingling shingling;
  overlap_task *tasks;
  int64_t *first_pieces; /* of each task */
  int64_t count;
  int64_t pieces;
  uint64_t *counts;
};

LAM_KERNEL(STAGE_THREADS) add_pieces(overlap_round round) {
  for (int64_t piece = thread_in_grid(); piece < round.pieces; piece += threads_in_grid()) {
    int64_t index = lam_find_start(round.first_pieces, LAM_WORD, round.count, piece);
    lam_overlap overlap = round.tasks[index].overlap;
    overlap.slots = in_device_memory(overlap.slots);
    int64_t first = (piece - round.first_pieces[index]) * PIECE_BYTES;
    int64_t first_side = lam_round_up(overlap.texts[0].size, PIECE_BYTES);
    bool side = first >= first_side;
    first -= side ? first_side : 0;
    int64_t stop =
        lam_min(first + PIECE_BYTES, side ? overlap.texts[1].size : overlap.texts[0].size);
    lam_atomic_add(
        &round.counts[round.tasks[index].item],
        lam_add_shingles(&round.shingling, &overlap, side, (uint32_t)first, (uint32_t)stop));
  }
}

/* The tasks whose tables fit the memory together. */
struct planner {
  lam_ops *ops;
  overlap_round host, device;
  int64_t most_tasks;
  uint32_t *slots;
  int64_t slot_count, slots_used;
};

static void launch_round(planner *plan) {
  lam_stream *stream = plan->ops->stream;
  int64_t count = plan->device.count = plan->host.count;
  plan->device.pieces = plan->host.pieces;
  lam_stream_upload(stream, plan->device.tasks, plan->host.tasks, count * sizeof(overlap_task));
  lam_stream_upload(stream, plan->device.first_pieces, plan->host.first_pieces,
                    count * sizeof(int64_t));
  lam_stream_fill(stream, plan->slots, 0, plan->slots_used * sizeof *plan->slots);
  lam_launch(stream, add_pieces, grid_of_threads(plan->host.pieces, STAGE_THREADS), plan->device);
  plan->host.count = plan->host.pieces = plan->slots_used = 0;
}

static void add_task(planner *plan, overlap_task task) {
  if (plan->host.count == plan->most_tasks ||
      plan->slots_used + task.overlap.slot_count > plan->slot_count)
    launch_round(plan);
  task.overlap.slots = plan->slots + plan->slots_used;
  plan->slots_used += task.overlap.slot_count;
  plan->host.tasks[plan->host.count] = task;
  plan->host.first_pieces[plan->host.count++] = plan->host.pieces;
  for (const lam_span &text : task.overlap.texts)
    plan->host.pieces += lam_divide_up(text.size, PIECE_BYTES);
}

static lam_status run_rounds(lam_ops *ops, const lam_overlap_job *job, lam_arena *host,
                             lam_error *error) {
  lam_span *texts[2] = {NULL, NULL};
  for (int side = 0; side < 2; side++) {
    LAM_TRY(LAM_TAKE(host, texts[side], job->count, error));
    lam_stream_download(ops->stream, texts[side], job->texts[side], job->count * sizeof(lam_span));
  }
  LAM_TRY(ops->backend->wait_ops(ops, error));
  int64_t most_slots = lam_min(job->table_bytes, MOST_TABLE_BYTES) / sizeof(uint32_t), wanted = 0;
  for (int64_t item = 0; item < job->count; item++)
    wanted += lam_plan_overlap(texts[0][item], texts[1][item], most_slots).slot_count;
  overlap_round empty = {job->shingling, NULL, NULL, 0, 0, job->counts};
  planner plan = {ops, empty, empty, job->count, NULL, lam_min(wanted, most_slots), 0};
  LAM_TRY(LAM_TAKE(host, plan.host.tasks, plan.most_tasks, error));
  LAM_TRY(LAM_TAKE(host, plan.host.first_pieces, plan.most_tasks, error));
  LAM_TRY(LAM_TAKE(&ops->scratch, plan.device.tasks, plan.most_tasks, error));
  LAM_TRY(LAM_TAKE(&ops->scratch, plan.device.first_pieces, plan.most_tasks, error));
  LAM_TRY(LAM_TAKE(&ops->scratch, plan.slots, plan.slot_count, error));
  for (int64_t item = 0; item < job->count; item++) {
    overlap_task task = {lam_plan_overlap(texts[0][item], texts[1][item], most_slots), item};
    for (; task.overlap.part < task.overlap.part_count; task.overlap.part++)
      add_task(&plan, task);
  }
  launch_round(&plan);
  return LAM_OK;
}

lam_status lam_cuda_overlap(lam_ops *ops, const lam_overlap_job *job, lam_error *error) {
  lam_arena host = {ops->context->host, NULL, NULL, 0, 0};
  lam_status status = run_rounds(ops, job, &host, error);
  /* A download may still be on its way to the arena. */
  lam_status waited = ops->backend->wait_ops(ops, status == LAM_OK ? error : NULL);
  lam_arena_clear(&host);
  return status == LAM_OK ? waited : status;
}
