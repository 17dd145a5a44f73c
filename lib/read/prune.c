/* Narrowing a row group to the rows that its statistics, Bloom filters and page index leave open.
 *
 * An index or a filter that is damaged rules nothing out. */
#include "filter/zone.h"
#include "read/reader.h"
#include "rules/bloom.h"

enum { BLOOM_HEADER_BYTES = 64 };

/* Gaps shorter than this are read, as they cost less than another piece for each column. */
enum { SHORTEST_GAP = 2048 };

typedef struct row_set {
  lam_row_range *ranges; /* ascending and apart */
  int64_t count;
} row_set;

typedef struct pruning {
  lam_reader *reader;
  lam_group_plan *group;
  bool fetches; /* whether it looks beyond the footer */
  lam_column_index **indexes;
  lam_error *error;
} pruning;

static void add_rows(row_set *set, int64_t first, int64_t end, int64_t gap) {
  lam_row_range *last = set->count ? &set->ranges[set->count - 1] : NULL;
  if (first >= end)
    return;
  if (last && first - gap <= last->first + last->count)
    last->count = lam_max(last->count, end - last->first);
  else
    set->ranges[set->count++] = (lam_row_range){first, end - first};
}

static lam_status make_set(const pruning *work, int64_t room, row_set *set) {
  set->count = 0;
  return LAM_NEW(&work->group->arena, set->ranges, room, work->error);
}

static int64_t end_of(const row_set *set, int64_t index) {
  return set->ranges[index].first + set->ranges[index].count;
}

static lam_status combine(const pruning *work, bool intersects, row_set a, row_set b,
                          row_set *set) {
  LAM_TRY(make_set(work, a.count + b.count, set));
  for (int64_t i = 0, j = 0; intersects && i < a.count && j < b.count;) {
    add_rows(set, lam_max(a.ranges[i].first, b.ranges[j].first),
             lam_min(end_of(&a, i), end_of(&b, j)), 0);
    *(end_of(&a, i) < end_of(&b, j) ? &i : &j) += 1;
  }
  for (int64_t i = 0, j = 0; !intersects && (i < a.count || j < b.count);) {
    bool takes_a = j == b.count || (i < a.count && a.ranges[i].first < b.ranges[j].first);
    lam_row_range next = takes_a ? a.ranges[i++] : b.ranges[j++];
    add_rows(set, next.first, next.first + next.count, SHORTEST_GAP);
  }
  return LAM_OK;
}

static lam_status fetch(const pruning *work, lam_range range, lam_span *bytes) {
  *bytes = (lam_span){NULL, 0};
  if (range.offset <= 0 || !lam_source_has(&work->group->input->file->source, range))
    return LAM_OK;
  return lam_input_fetch(work->reader, work->group->input, range, &work->group->arena, bytes,
                         work->error);
}

/* Fetches only the block that each value falls in. */
static lam_status ask_bloom(const pruning *work, const lam_bound_filter *test, int64_t leaf,
                            bool *may_match) {
  const lam_input *input = work->group->input;
  int64_t offset = work->group->chunks[leaf].chunk.meta_data.bloom_filter_offset, used = 0;
  lam_bloom_filter_header header;
  lam_span bytes;
  LAM_TRY(fetch(work, (lam_range){offset, BLOOM_HEADER_BYTES}, &bytes));
  if (bytes.size == 0 ||
      lam_thrift_read(&lam_bloom_filter_header_type, bytes, NULL, &header, &used, NULL) != LAM_OK ||
      header.num_bytes <= 0 || header.num_bytes % LAM_BLOOM_BLOCK_BYTES != 0 ||
      !(header.algorithm.present & header.hash.present & header.compression.present &
        LAM_BIT(LAM_BLOOM_STANDARD)))
    return LAM_OK;
  *may_match = false;
  for (int64_t i = 0; i < test->count && !*may_match; i++) {
    uint64_t hash = 0;
    if (!lam_bloom_hash(&test->scalars[i], input->leaves[leaf], &hash))
      continue;
    int64_t block = lam_bloom_block(hash, header.num_bytes) * (int64_t)sizeof(uint32_t);
    LAM_TRY(fetch(work, (lam_range){offset + used + block, LAM_BLOOM_BLOCK_BYTES}, &bytes));
    *may_match = true;
    for (int word = 0; word < LAM_BLOOM_WORDS && bytes.size > 0; word++)
      *may_match &=
          (lam_load32(bytes.data + word * sizeof(uint32_t)) & lam_bloom_bit(hash, word)) != 0;
  }
  return LAM_OK;
}

/* An index without pages stands for none. */
static lam_status load_column_index(const pruning *work, int64_t leaf) {
  lam_chunk_plan *plan = &work->group->chunks[leaf];
  lam_arena *arena = &work->group->arena;
  lam_span bytes;
  int64_t used = 0;
  if (work->indexes[leaf])
    return LAM_OK;
  LAM_TRY(LAM_NEW(arena, work->indexes[leaf], 1, work->error));
  LAM_TRY(fetch(work, (lam_range){plan->chunk.column_index_offset, plan->chunk.column_index_length},
                &bytes));
  if (bytes.size > 0)
    LAM_TRY(lam_load_offset_index(work->reader, plan, arena, work->error));
  lam_column_index index;
  if (bytes.size > 0 && plan->pages &&
      lam_thrift_read(&lam_column_index_type, bytes, arena, &index, &used, NULL) == LAM_OK &&
      index.null_pages.count == plan->page_count && index.min_values.count == plan->page_count &&
      index.max_values.count == plan->page_count)
    *work->indexes[leaf] = index;
  return LAM_OK;
}

static lam_status prune_pages(const pruning *work, const lam_bound_filter *test, int64_t leaf,
                              row_set *set) {
  const lam_input *input = work->group->input;
  LAM_TRY(load_column_index(work, leaf));
  const lam_column_index *index = work->indexes[leaf];
  const lam_page_place *pages = work->group->chunks[leaf].pages;
  if (index->null_pages.count > 0)
    LAM_TRY(make_set(work, index->null_pages.count, set));
  for (int64_t page = 0; page < index->null_pages.count; page++) {
    lam_zone zone = lam_zone_of_page(&input->file->footer, input->leaves[leaf], index, page);
    if (lam_zone_may_match(&zone, test, input->leaves[leaf]))
      add_rows(set, pages[page].first_row, pages[page + 1].first_row, SHORTEST_GAP);
  }
  return LAM_OK;
}

static lam_status prune_test(const pruning *work, const lam_bound_filter *test, row_set *set) {
  const lam_input *input = work->group->input;
  int64_t leaf = input->filter_leaves[test->subject.leaf];
  const lam_field *field = input->leaves[leaf];
  int32_t depth = 0;
  for (const lam_field *above = field->parent; above->parent; above = above->parent)
    depth++;
  LAM_TRY(make_set(work, 1, set));
  add_rows(set, 0, work->group->rows, 0);
  if (depth != test->subject.depth || field->layout == LAM_LAYOUT_NULL)
    return LAM_OK;
  lam_zone zone =
      lam_zone_of_chunk(&input->file->footer, field, &work->group->chunks[leaf].chunk.meta_data);
  bool may_match = lam_zone_may_match(&zone, test, field);
  if (may_match && work->fetches && lam_bloom_can_answer(test, field))
    LAM_TRY(ask_bloom(work, test, leaf, &may_match));
  set->count = may_match;
  return may_match && work->fetches ? prune_pages(work, test, leaf, set) : LAM_OK;
}

static lam_status prune(const pruning *work, const lam_bound_filter *filter, row_set *set) {
  if (!filter->first_child)
    return prune_test(work, filter, set);
  bool intersects = filter->kind == LAM_FILTER_AND;
  LAM_TRY(prune(work, filter->first_child, set));
  for (const lam_bound_filter *child = filter->first_child->next; child; child = child->next) {
    row_set other;
    if (intersects ? set->count == 0 : set->count == 1 && set->ranges->count == work->group->rows)
      break;
    LAM_TRY(prune(work, child, &other));
    LAM_TRY(combine(work, intersects, *set, other, set));
  }
  return LAM_OK;
}

lam_status lam_prune_group(lam_reader *reader, lam_error *error) {
  lam_group_plan *group = &reader->group;
  pruning work = {.reader = reader, .group = group, .error = error};
  row_set open;
  LAM_TRY(lam_arena_take_zeroed(&group->arena, group->input->leaf_count, sizeof(void *),
                                &work.indexes, error));
  LAM_TRY(prune(&work, reader->filter, &open));
  work.fetches = true;
  if (open.count > 0)
    LAM_TRY(prune(&work, reader->filter, &open));
  LAM_TRY(combine(&work, true, open, (row_set){group->wanted, group->wanted_count}, &open));
  group->wanted = open.ranges;
  group->wanted_count = open.count;
  return LAM_OK;
}
