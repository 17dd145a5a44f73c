/* The table of parts, planned on the host. */
#include "codec/parts.h"

enum { SCRATCH_ALIGNMENT = 16 };

static int64_t measure(const lam_codec_item *item, const lam_part_rule *rule) {
  return rule->splits_output ? item->output_size : item->input_size;
}

static int64_t count_parts(int64_t size, const lam_part_rule *rule) {
  return size < rule->smallest_item ? 0 : lam_max(1, lam_divide_up(size, rule->part_bytes));
}

lam_status lam_plan_parts(const lam_codec_job *job, lam_part_rule rule, lam_parts *parts,
                          lam_error *error) {
  *parts = (lam_parts){0};
  for (int64_t i = 0; i < job->count; i++)
    parts->count += count_parts(measure(&job->host_items[i], &rule), &rule);
  if (parts->count == 0)
    return LAM_OK;

  lam_item_part *table;
  LAM_TRY(LAM_TAKE(job->host, table, parts->count, error));
  lam_item_part *next = table;
  int64_t scratch = 0;
  for (int64_t i = 0; i < job->count; i++) {
    int64_t size = measure(&job->host_items[i], &rule);
    for (int64_t index = 0, count = count_parts(size, &rule); index < count; index++) {
      *next++ = (lam_item_part){(uint32_t)i, (uint32_t)index, scratch};
      int64_t bytes = lam_min(rule.part_bytes, size - index * rule.part_bytes);
      if (rule.scratch_bytes)
        scratch += lam_round_up(rule.scratch_bytes(bytes), SCRATCH_ALIGNMENT);
    }
  }

  lam_item_part *on_device;
  LAM_TRY(LAM_TAKE(job->scratch, on_device, parts->count, error));
  lam_stream_upload(job->stream, on_device, table, parts->count * (int64_t)sizeof *table);
  parts->table = on_device;
  return scratch > 0 ? LAM_TAKE(job->scratch, parts->scratch, scratch, error) : LAM_OK;
}
