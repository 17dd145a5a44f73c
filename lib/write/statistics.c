/* From the pages' bounds to a chunk's statistics and column index.
 *
 * A chunk with a NaN gets no bounds. The format leaves NaN out of them, and engines that prune by
 * them then drop NaN rows from `x > 5` or `x != 1`. */
#include "core/utf8.h"
#include "write/writer.h"

enum { LAST_ASCII = 0x7f, LAST_CONTINUATION = 0xbf };

typedef struct bounds {
  lam_text least, greatest;
} bounds;

static bounds bounds_of_page(const lam_wave_pages *pages, int64_t page, int32_t width) {
  const uint8_t *bytes = pages->bounds + pages->plans[page].bounds_offset;
  const lam_page_summary *summary = &pages->results[page].summary;
  return (bounds){lam_text_of(bytes, summary->least_size),
                  lam_text_of(bytes + width, summary->greatest_size)};
}

static lam_span lower_bound(lam_text value, bool is_text) {
  lam_span bound = {value.data, lam_min(value.size, LAM_BOUND_BYTES)};
  while (is_text && bound.size < value.size && bound.size > 0 &&
         lam_utf8_continues(value.data[bound.size]))
    bound.size--;
  return bound;
}

/* A cut value is raised in its last character that can be. The size is -1 if none can. */
static lam_status upper_bound(lam_text value, bool is_text, lam_arena *arena, lam_span *bound,
                              lam_error *error) {
  *bound = lower_bound(value, is_text);
  if (bound->size == value.size)
    return LAM_OK;
  int64_t last = bound->size - 1;
  for (; last >= 0; last--) {
    uint8_t byte = value.data[last];
    bool ends_character = !lam_utf8_continues(value.data[last + 1]);
    if (is_text ? ends_character && byte != LAST_ASCII && byte < LAST_CONTINUATION
                : byte < UINT8_MAX)
      break;
  }
  bound->size = -1;
  if (last < 0)
    return LAM_OK;
  uint8_t *raised = NULL;
  LAM_TRY(LAM_NEW(arena, raised, last + 1, error));
  *bound = (lam_span){memcpy(raised, value.data, (size_t)(last + 1)), last + 1};
  raised[last]++;
  return LAM_OK;
}

static lam_status keep(lam_arena *arena, lam_span *bytes, lam_error *error) {
  const char *copy = NULL;
  LAM_TRY(lam_arena_copy_text(arena, *bytes, &copy, error));
  bytes->data = (const uint8_t *)copy;
  return LAM_OK;
}

lam_status lam_statistics_keep(lam_statistics *statistics, lam_arena *arena, lam_error *error) {
  LAM_TRY(keep(arena, &statistics->min_value, error));
  return keep(arena, &statistics->max_value, error);
}

static lam_status set_bounds(bounds whole, bool is_text, lam_arena *arena,
                             lam_statistics *statistics, lam_error *error) {
  lam_span greatest;
  LAM_TRY(upper_bound(whole.greatest, is_text, arena, &greatest, error));
  if (greatest.size < 0)
    return LAM_OK;
  statistics->present |= LAM_BIT(LAM_STATISTICS_MIN_VALUE) | LAM_BIT(LAM_STATISTICS_MAX_VALUE) |
                         LAM_BIT(LAM_STATISTICS_IS_MIN_VALUE_EXACT) |
                         LAM_BIT(LAM_STATISTICS_IS_MAX_VALUE_EXACT);
  statistics->min_value = lower_bound(whole.least, is_text);
  statistics->max_value = greatest;
  statistics->is_min_value_exact = whole.least.size <= LAM_BOUND_BYTES;
  statistics->is_max_value_exact = whole.greatest.size <= LAM_BOUND_BYTES;
  return lam_statistics_keep(statistics, arena, error);
}

static lam_text text_of(lam_span bytes) {
  return lam_text_of(bytes.data, (uint32_t)bytes.size);
}

static int32_t boundary_order(int order, const lam_column_index *index) {
  bool ascends = true, descends = true;
  for (int64_t i = 0, last = -1; i < index->null_pages.count && (ascends || descends); i++) {
    if (index->null_pages.items[i])
      continue;
    for (int side = 0; side < 2 && last >= 0; side++) {
      const lam_span *values = side ? index->max_values.items : index->min_values.items;
      ascends &= !lam_stored_less(order, text_of(values[i]), text_of(values[last]));
      descends &= !lam_stored_less(order, text_of(values[last]), text_of(values[i]));
    }
    last = i;
  }
  return ascends ? LAM_ASCENDING : descends ? LAM_DESCENDING : LAM_UNORDERED;
}

static lam_status write_index(const lam_value_type *type, const lam_wave_pages *pages,
                              lam_chunk_pages range, lam_arena *arena, lam_bytes *output,
                              lam_error *error) {
  lam_column_index index = {.present = LAM_BIT(LAM_COLUMN_INDEX_NULL_COUNTS)};
  int64_t count = range.count;
  index.null_pages.count = index.min_values.count = index.max_values.count = count;
  index.null_counts.count = index.nan_counts.count = count;
  LAM_TRY(LAM_NEW(arena, index.null_pages.items, count, error));
  LAM_TRY(LAM_NEW(arena, index.min_values.items, count, error));
  LAM_TRY(LAM_NEW(arena, index.max_values.items, count, error));
  LAM_TRY(LAM_NEW(arena, index.null_counts.items, count, error));
  if (type->order == LAM_ORDER_FLOAT) {
    index.present |= LAM_BIT(LAM_COLUMN_INDEX_NAN_COUNTS);
    LAM_TRY(LAM_NEW(arena, index.nan_counts.items, count, error));
  }
  for (int64_t i = 0; i < count; i++) {
    const lam_page_plan *plan = &pages->plans[range.first + i];
    index.null_counts.items[i] = plan->entries - plan->values;
    index.null_pages.items[i] = plan->values == 0;
    if (plan->values == 0)
      continue;
    bounds page = bounds_of_page(pages, range.first + i, lam_bound_width(type));
    index.min_values.items[i] = lower_bound(page.least, type->is_text);
    LAM_TRY(upper_bound(page.greatest, type->is_text, arena, &index.max_values.items[i], error));
    if (index.max_values.items[i].size < 0)
      return LAM_OK;
  }
  index.boundary_order = boundary_order(type->order, &index);
  return lam_thrift_write(&lam_column_index_type, &index, output, error);
}

lam_status lam_describe_values(const lam_chunk *chunk, const lam_wave_pages *pages,
                               lam_chunk_pages range, lam_arena *scratch, lam_wave *wave,
                               lam_column_chunk *described, lam_error *error) {
  const lam_value_type *type = &chunk->data.path.type;
  lam_statistics *statistics = &described->meta_data.statistics;
  statistics->present = LAM_BIT(LAM_STATISTICS_NULL_COUNT) |
                        (type->order == LAM_ORDER_FLOAT ? LAM_BIT(LAM_STATISTICS_NAN_COUNT) : 0);
  statistics->null_count = chunk->data.entries - chunk->data.values.count;
  bounds whole = {0};
  for (int64_t i = range.first; i < range.first + range.count; i++) {
    statistics->nan_count += pages->results[i].summary.nan_count;
    if (!pages->results[i].summary.has_bounds)
      continue;
    bounds page = bounds_of_page(pages, i, lam_bound_width(type));
    if (!whole.least.data || lam_stored_less(type->order, page.least, whole.least))
      whole.least = page.least;
    if (!whole.greatest.data || lam_stored_less(type->order, whole.greatest, page.greatest))
      whole.greatest = page.greatest;
  }
  if (statistics->nan_count > 0 || lam_bound_width(type) == 0)
    return LAM_OK;
  if (whole.least.data)
    LAM_TRY(set_bounds(whole, type->is_text, &wave->arena, statistics, error));
  described->column_index_offset = wave->column_indexes.size;
  LAM_TRY(write_index(type, pages, range, scratch, &wave->column_indexes, error));
  int64_t size = wave->column_indexes.size - described->column_index_offset;
  described->column_index_length = size <= INT32_MAX ? (int32_t)size : 0;
  return LAM_OK;
}
