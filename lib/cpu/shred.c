/* From Arrow arrays to levels and dense values. */
#include "cpu/unpack.h"

enum { WIDE_VALUE = 16 };

typedef struct shredding {
  lam_shredded *data;
  const lam_node *nodes;
  uint8_t *values;
  int64_t entries;        /* so far */
  const lam_node *listed; /* the Arrow dictionary whose values `categories` has in dense form */
  lam_buffer *categories;
} shredding;

LAM_SPECIALISED unsigned convert_of(int conversion, const uint8_t *restrict from, int width,
                                    int64_t count, uint8_t *restrict to, int size) {
  unsigned fault = LAM_FAULT_NONE;
  for (int64_t i = 0; i < count; i++) {
    unsigned found = lam_from_arrow(conversion, from + i * width, width, to + i * size, size);
    fault = found > fault ? found : fault;
  }
  return fault;
}

LAM_VECTORISED static lam_fault_kind convert(const lam_value_type *type, const uint8_t *from,
                                             int64_t count, uint8_t *to) {
  int size = type->physical_width, width = type->arrow_width;
#define SPECIALISE(CONVERSION, WIDTH, SIZE)                                                        \
  if (type->conversion == (CONVERSION) && size == (SIZE) && width == (WIDTH))                      \
  return (lam_fault_kind)convert_of(CONVERSION, from, WIDTH, count, to, SIZE)
  SPECIALISE(LAM_CONVERT_SIGNED, WIDE_VALUE, 8);
  SPECIALISE(LAM_CONVERT_SIGNED, WIDE_VALUE, 4);
  SPECIALISE(LAM_CONVERT_SIGNED, 2, 4);
  SPECIALISE(LAM_CONVERT_SIGNED, 1, 4);
  SPECIALISE(LAM_CONVERT_UNSIGNED, 2, 4);
  SPECIALISE(LAM_CONVERT_UNSIGNED, 1, 4);
  SPECIALISE(LAM_CONVERT_BIG_ENDIAN, WIDE_VALUE, WIDE_VALUE);
  if (type->conversion != LAM_CONVERT_NONE)
    return (lam_fault_kind)convert_of(type->conversion, from, width, count, to, size);
  if (count * width > 0)
    memcpy(to, from, (size_t)(count * width));
  return LAM_FAULT_NONE;
}

/* A head is loaded as a whole word wherever the strings go on for that long. */
LAM_SPECIALISED lam_fault_kind list_strings_of(const lam_node *node, bool large, int64_t first,
                                               int64_t count, lam_values *values, lam_text *texts) {
  const uint8_t *offsets = node->values, *bytes = node->bytes;
  int64_t start = lam_offset_at(offsets, large, first);
  int64_t last = lam_offset_at(offsets, large, first + count), sizes = 0;
  values->text_bytes += last - start;
  for (int64_t i = 0; i < count; i++) {
    int64_t end = lam_offset_at(offsets, large, first + i + 1), size = end - start;
    sizes |= size;
    if (start + LAM_HEAD_BYTES <= last) {
      uint64_t mask =
          ~(uint64_t)UINT32_MAX >> lam_min((uint32_t)size, LAM_HEAD_BYTES) * LAM_BYTE_BITS;
      texts[i] = (lam_text){bytes + start, (uint32_t)size,
                            lam_swap32(lam_load32(bytes + start)) & (uint32_t)mask};
    } else {
      texts[i] = lam_text_of(size > 0 ? bytes + start : NULL, (uint32_t)lam_max(size, 0));
    }
    start = end;
  }
  return sizes & ~(int64_t)INT32_MAX ? LAM_FAULT_TOO_LONG : LAM_FAULT_NONE;
}

LAM_SPECIALISED lam_fault_kind gather_categories_of(const shredding *work, const uint8_t *indices,
                                                    int index_width, int64_t count, uint8_t *to) {
  const lam_text *categories = (const void *)work->categories->data;
  uint64_t most = lam_low_bits(index_width * LAM_BYTE_BITS - work->data->path.type.index_is_signed);
  most = (uint64_t)lam_min((int64_t)most, work->listed->length - 1);
  for (int64_t i = 0; i < count; i++) {
    uint64_t index = lam_load(indices + i * index_width, index_width);
    if (index > most)
      return LAM_FAULT_INDEX;
    ((lam_text *)(void *)to)[i] = categories[index];
  }
  return LAM_FAULT_NONE;
}

static lam_fault_kind gather_categories(const shredding *work, int64_t first, int64_t count,
                                        uint8_t *to) {
  int width = work->data->path.type.index_width;
  const uint8_t *indices = work->nodes[work->data->path.depth - 1].values + first * width;
  if (width == sizeof(uint32_t))
    return gather_categories_of(work, indices, sizeof(uint32_t), count, to);
  return width == 1 ? gather_categories_of(work, indices, 1, count, to)
                    : gather_categories_of(work, indices, sizeof(uint16_t), count, to);
}

/* Gathers `count` values from consecutive positions. */
LAM_VECTORISED static lam_fault_kind gather_run(shredding *work, int64_t first, int64_t count) {
  const lam_path *path = &work->data->path;
  const lam_node *node = &work->nodes[lam_path_nodes(path) - 1];
  lam_values *values = &work->data->values;
  int64_t width = lam_dense_width(&path->type);
  uint8_t *to = work->values + values->count * width;
  lam_fault_kind fault = LAM_FAULT_NONE;
  values->count += count;
  if (path->type.index_width)
    return gather_categories(work, first, count, to);
  if (node->layout == LAM_LAYOUT_FIXED)
    return convert(&path->type, node->values + first * path->type.arrow_width, count, to);
  if (node->layout == LAM_LAYOUT_BYTES)
    return list_strings_of(node, false, first, count, values, (void *)to);
  if (node->layout == LAM_LAYOUT_LARGE_BYTES)
    return list_strings_of(node, true, first, count, values, (void *)to);
  if (node->layout == LAM_LAYOUT_BITS)
    lam_bits_to_flags(node->values, first, count, to);
  for (int64_t i = 0; node->layout == LAM_LAYOUT_BYTE_VIEWS && i < count && !fault; i++)
    fault = lam_gather_value(&path->type, node, first + i, to + i * width, &values->text_bytes);
  return fault;
}

/* Keeps the values whose flag is set. */
LAM_SPECIALISED int64_t compact_of(uint8_t *values, const uint8_t *flags, int64_t count,
                                   int width) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    memmove(values + kept * width, values + i * width, (size_t)width);
    kept += flags[i];
  }
  return kept;
}

static int64_t compact(uint8_t *values, const uint8_t *flags, int64_t count, int width) {
  if (width == sizeof(uint32_t))
    return compact_of(values, flags, count, sizeof(uint32_t));
  if (width == sizeof(uint64_t))
    return compact_of(values, flags, count, sizeof(uint64_t));
  if (width == WIDE_VALUE)
    return compact_of(values, flags, count, WIDE_VALUE);
  return width == 1 ? compact_of(values, flags, count, 1) : compact_of(values, flags, count, width);
}

/* Takes the path and its nodes by value, so that what is constant in them is compiled in. */
LAM_SPECIALISED lam_fault_kind shred_each_of(shredding *work, lam_path path, const lam_node *nodes,
                                             int64_t first, int64_t count) {
  const lam_node *last = &nodes[lam_path_nodes(&path) - 1];
  uint8_t *definitions = work->data->definitions + work->entries, *output = work->values;
  int64_t width = lam_dense_width(&path.type);
  lam_values values = work->data->values;
  lam_fault_kind fault = LAM_FAULT_NONE;
  for (int64_t i = 0; i < count && !fault; i++) {
    lam_entry entry = lam_resolve(&path, nodes, first + i);
    definitions[i] = entry.definition;
    fault = (lam_fault_kind)entry.fault;
    if (entry.position >= 0)
      fault = lam_gather_value(&path.type, last, entry.position, output + values.count++ * width,
                               &values.text_bytes);
  }
  work->data->values = values;
  return fault;
}

static lam_fault_kind shred_each(shredding *work, int64_t first, int64_t count) {
  lam_path path = work->data->path;
  if (path.depth - path.tail != 1)
    return shred_each_of(work, path, work->nodes, first, count);
  const lam_node nodes[] = {work->nodes[path.tail], work->nodes[lam_path_nodes(&path) - 1]};
  path.tail = 0;
  path.depth = 1;

  return shred_each_of(work, path, nodes, first, count);
}

/* Levels come from the bitmaps a node at a time. All the slots are gathered, and the nulls then
 * squeezed out. What lies under a null may be unfit, so any fault is left to shred_each. */
LAM_VECTORISED static bool shred_block(shredding *work, int64_t first, int64_t count) {
  lam_shredded *data = work->data;
  const lam_path *path = &data->path;
  uint8_t flags[LAM_BLOCK + LAM_UNPACK_SLACK];
  uint8_t *restrict definitions = data->definitions + work->entries;
  uint8_t most = path->most.valid;
  bool has_nulls = false;
  int64_t position = first + lam_tail_offset(path, work->nodes), at = position;
  memset(definitions, most, (size_t)count);
  for (int32_t d = path->depth - 1; d >= path->tail; at -= work->nodes[d--].offset) {
    const lam_node *node = &work->nodes[d];
    uint8_t level = (uint8_t)(node->levels.valid - 1);
    if (!node->validity)
      continue;
    if (!node->nullable)
      return false;
    has_nulls = true;
    lam_bits_to_flags(node->validity, at, count, flags);
    for (int64_t i = 0; i < count; i++)
      definitions[i] = flags[i] ? definitions[i] : level;
  }
  for (int64_t i = 0; i < count; i++)
    flags[i] = definitions[i] == most;
  lam_values before = data->values;
  int32_t width = lam_dense_width(&path->type);
  uint8_t *values = work->values + before.count * width;
  lam_fault_kind fault = gather_run(work, position, count);
  data->values = before;
  if (fault)
    return false;
  int64_t kept = has_nulls ? compact(values, flags, count, width) : count, text_bytes = 0;
  for (int64_t i = 0; i < kept && lam_is_byte_array(&path->type); i++)
    text_bytes += ((const lam_text *)(void *)values)[i].size;
  data->values.count += kept;
  data->values.text_bytes += text_bytes;
  return true;
}

/* Shreds consecutive elements of the tail. */
static lam_fault_kind shred_elements(shredding *work, int64_t first, int64_t count) {
  const lam_path *path = &work->data->path;
  bool is_dense = lam_tail_is_dense(path, work->nodes);
  bool by_blocks = path->type.index_width ? work->listed != NULL
                                          : path->type.layout != LAM_LAYOUT_NULL &&
                                                path->type.layout != LAM_LAYOUT_BYTE_VIEWS;
  lam_fault_kind fault = LAM_FAULT_NONE;
  for (int64_t step = 0; count > 0 && !fault; first += step, count -= step, work->entries += step) {
    step = is_dense ? count : lam_min(count, LAM_BLOCK);
    if (is_dense && work->data->definitions)
      memset(work->data->definitions + work->entries, path->most.valid, (size_t)step);
    if (is_dense)
      fault = gather_run(work, first + lam_tail_offset(path, work->nodes), step);
    else if (!by_blocks || step < LAM_PACKED_GROUP || !shred_block(work, first, step))
      fault = shred_each(work, first, step);
  }
  return fault;
}

/* Stretches whose elements follow each other are shredded together. */
static lam_fault_kind shred_lists(shredding *work, const lam_slice *slice) {
  lam_shredded *data = work->data;
  const lam_path path = data->path;
  int64_t first = 0, waiting = 0;
  lam_fault_kind fault = LAM_FAULT_NONE;
  lam_walk walk;
  for (int64_t row = 0; row < slice->rows && !fault; row++) {
    data->row_entries[slice->first_row + row] = (uint32_t)(work->entries + waiting);
    for (lam_stretch next = lam_walk_row(&path, work->nodes, &walk, slice->first_index + row);
         next.count && !fault; next = lam_walk_on(&path, work->nodes, &walk)) {
      data->repetitions[work->entries + waiting] = next.repetition;
      if (next.first != first + waiting) {
        fault = shred_elements(work, first, waiting);
        first = lam_max(next.first, 0);
        waiting = 0;
      }
      if (next.first >= 0)
        waiting += next.count;
      else
        data->definitions[work->entries++] = next.definition;
      fault = fault ? fault : (lam_fault_kind)next.fault;
    }
  }
  return fault ? fault : shred_elements(work, first, waiting);
}

LAM_VECTORISED static lam_status make_room(lam_encode_job *job, lam_chunk *chunk, uint8_t **values,
                                           lam_error *error) {
  lam_shredded *data = &chunk->data;
  for (const lam_slice *slice = chunk->slices;
       data->path.tail && slice < chunk->slices + chunk->slice_count; slice++)
    data->entries += lam_rows_entries(&data->path, slice->nodes, slice->first_index, slice->rows);
  LAM_TRY(lam_chunk_make_room(job, chunk, values, error));
  if (data->repetitions)
    memset(data->repetitions, data->path.most.repetition, (size_t)data->entries);
  return LAM_OK;
}

/* Lists a dictionary's strings once, if the slice is long enough to repay that. */
static lam_status list_categories(shredding *work, const lam_slice *slice, lam_pool *pool,
                                  lam_error *error) {
  const lam_value_type *type = &work->data->path.type;
  const lam_node *dictionary = &slice->nodes[lam_path_nodes(&work->data->path) - 1];
  work->listed = NULL;
  if (!type->index_width || type->index_width > sizeof(uint32_t) || !lam_is_byte_array(type) ||
      dictionary->validity || dictionary->length == 0 || dictionary->length > slice->rows)
    return LAM_OK;
  LAM_TRY(lam_buffer_reserve(pool, &work->categories,
                             dictionary->length * (int64_t)sizeof(lam_text), 0, error));
  for (int64_t i = 0, bytes = 0; i < dictionary->length; i++) {
    if (lam_gather_value(type, dictionary, dictionary->offset + i,
                         work->categories->data + i * sizeof(lam_text), &bytes))
      return LAM_OK;
  }
  work->listed = dictionary;
  return LAM_OK;
}

static lam_status shred_chunk(lam_encode_job *job, lam_chunk *chunk, shredding *work,
                              lam_error *error) {
  LAM_TRY(make_room(job, chunk, &work->values, error));
  for (int64_t i = 0; work->values && i < chunk->slice_count; i++) {
    const lam_slice *slice = &chunk->slices[i];
    work->nodes = slice->nodes;
    LAM_TRY(list_categories(work, slice, job->context->host, error));
    lam_fault_kind fault = chunk->data.path.tail
                               ? shred_lists(work, slice)
                               : shred_elements(work, slice->first_index, slice->rows);
    LAM_TRY(lam_chunk_fault(chunk, fault, error));
  }
  return LAM_OK;
}

lam_status lam_cpu_shred(lam_encode_job *job, lam_error *error) {
  for (lam_chunk *chunk = job->chunks; chunk < job->chunks + job->chunk_count; chunk++) {
    shredding work = {.data = &chunk->data};
    lam_status status = shred_chunk(job, chunk, &work, error);
    lam_buffer_release(work.categories);
    LAM_TRY(status);
  }
  return LAM_OK;
}
