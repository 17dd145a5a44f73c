/* The id map for dictionaries: numbers a chunk's keys in order of first appearance.
 *
 * A slot keeps the smallest position that had its key. Those positions, as bits of a bitmap, are
 * ranked by a scan, and the ranks are the numbers. */
#include "encode/columns.h"

enum {
  FEWEST_SLOTS = VECTOR_BYTES / sizeof(uint32_t),
  FIRST_KEYS = 2048,
  PROBES_BETWEEN_LOOKS = 32,
  WORD_BITS = 32
};
#define EMPTY UINT32_MAX

struct id_result {
  int64_t count;
  int64_t text_bytes;
};

/* The keys are the seeds, and then the values. */
struct id_map {
  lam_value_type type;
  lam_values seeds, values;
  int64_t limit;
  int64_t chunk;
  int slot_bits;
  uint32_t *slots;
  uint32_t *firsts; /* a bit for each key */
  int64_t *ranks;   /* for each word of `firsts` */
  uint32_t *indices;
  uint8_t *dictionary;
};

struct id_arguments {
  const id_map *maps;
  id_result *results;
  int64_t count;
  int64_t first_key, end_key;
};

LAM_RULE int64_t key_count(const id_map &map) {
  return map.seeds.count + map.values.count;
}

LAM_RULE bool is_over(const id_map &map, int64_t count, int64_t text_bytes) {
  return lam_plain_bytes(&map.type, count, text_bytes) > map.limit;
}

LAM_DEVICE bool gave_up(const id_map &map, const volatile id_result *result) {
  return is_over(map, result->count, result->text_bytes);
}

LAM_DEVICE const uint8_t *key_at(const id_map &map, int64_t position, int64_t width) {
  return in_device_memory(position < map.seeds.count
                              ? map.seeds.data + position * width
                              : map.values.data + (position - map.seeds.count) * width);
}

template <typename Word> struct number_key {
  Word bits;
  LAM_DEVICE number_key at(const id_map &map, int64_t position) {
    return number_key{*(const Word *)key_at(map, position, sizeof(Word))};
  }
  LAM_DEVICE uint64_t hash(number_key key) {
    return lam_mix(key.bits);
  }
  LAM_DEVICE bool equal(number_key a, number_key b) {
    return a.bits == b.bits;
  }
};

struct text_key {
  lam_text text;
  LAM_DEVICE text_key at(const id_map &map, int64_t position) {
    return text_key{
        lam_value_text(&map.type, key_at(map, position, lam_dense_width(&map.type)), 0)};
  }
  LAM_DEVICE uint64_t hash(text_key key) {
    return lam_mix(lam_text_check(key.text));
  }
  LAM_DEVICE bool equal(text_key a, text_key b) {
    return lam_text_equal(a.text, b.text);
  }
};

/* Says whether the key is new. A stale slot does no harm: it is empty, which the swap corrects, or
 * it holds a later position of the same key. A full table has more keys than the limit allows. */
template <typename Key>
LAM_DEVICE bool insert(const id_map &map, uint32_t position, id_result *result) {
  Key key = Key::at(map, position);
  uint32_t *slots = in_device_memory(map.slots), mask = (uint32_t)lam_low_bits(map.slot_bits);
  uint32_t slot = (uint32_t)(Key::hash(key) >> (64 - map.slot_bits)), holder;
  for (uint32_t probes = 1;; probes++, slot = (slot + 1) & mask) {
    holder = slots[slot];
    if (holder == EMPTY)
      holder = atomicCAS(&slots[slot], EMPTY, position);
    if (holder == EMPTY || Key::equal(key, Key::at(map, holder)))
      break;
    if (probes > mask || (probes % PROBES_BETWEEN_LOOKS == 0 && gave_up(map, result)))
      return false;
  }
  if (holder != EMPTY && position < holder)
    atomicMin(&slots[slot], position);
  if (position >= map.seeds.count)
    in_device_memory(map.indices)[position - map.seeds.count] = slot;
  return holder == EMPTY;
}

template <typename Key>
LAM_DEVICE void insert_tile(const id_map &map, int64_t first, int64_t end, id_result *result) {
  for (bool added = true; first < end; first += WARP_SIZE) {
    if (added && warp_ballot(gave_up(map, result)))
      return;
    int64_t position = first + lane_index();
    bool is_new = position < end && insert<Key>(map, (uint32_t)position, result);
    int count = __popc(warp_ballot(is_new));
    added = count > 0;
    if (!added)
      continue;
    bool has_size = is_new && lam_is_byte_array(&map.type);
    int64_t text_bytes = warp_sum(has_size ? (int64_t)text_key::at(map, position).text.size : 0);
    if (lane_index() == 0) {
      add_atomically(&result->count, count);
      add_atomically(&result->text_bytes, text_bytes);
    }
  }
}

LAM_KERNEL(COLUMN_THREADS) insert_keys(id_arguments arguments) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const id_map map = arguments.maps[index];
    id_result *result = &arguments.results[index];
    int64_t last = lam_min(key_count(map), arguments.end_key);
    int64_t size = arguments.first_key ? (int)TILE_ENTRIES : (int)WARP_SIZE;
    FOR_EACH_PART (tile, lam_divide_up(last - arguments.first_key, size)) {
      int64_t first = arguments.first_key + tile * size, end = lam_min(first + size, last);
      if (map.type.physical_width == sizeof(uint32_t))
        insert_tile<number_key<uint32_t>>(map, first, end, result);
      else if (map.type.physical_width == sizeof(uint64_t))
        insert_tile<number_key<uint64_t>>(map, first, end, result);
      else
        insert_tile<text_key>(map, first, end, result);
    }
  }
}

/* Calls `step(map, item)` for each of `count(map)` items of the maps that did not give up. */
template <typename Count, typename Step>
LAM_DEVICE void for_each_item(const id_arguments &arguments, Count count, Step step) {
  FOR_EACH_COLUMN (index, arguments.count) {
    const id_map map = arguments.maps[index];
    const id_result result = arguments.results[index];
    FOR_EACH_ITEM (item, is_over(map, result.count, result.text_bytes) ? 0 : count(map))
      step(map, item);
  }
}

LAM_RULE int64_t slot_count(const id_map &map) {
  return (int64_t)1 << map.slot_bits;
}

LAM_RULE int64_t word_count(const id_map &map) {
  return lam_divide_up(key_count(map), WORD_BITS);
}

LAM_KERNEL(COLUMN_THREADS) mark_firsts(id_arguments arguments) {
  for_each_item(arguments, slot_count, [](const id_map &map, int64_t slot) {
    uint32_t position = map.slots[slot];
    if (position != EMPTY)
      atomicOr(&map.firsts[position / WORD_BITS], 1U << position % WORD_BITS);
  });
}

LAM_KERNEL(COLUMN_THREADS) count_firsts(id_arguments arguments) {
  for_each_item(arguments, word_count, [](const id_map &map, int64_t word) {
    map.ranks[word] = __popc(map.firsts[word]);
  });
}

LAM_KERNEL(COLUMN_THREADS) number_slots(id_arguments arguments) {
  for_each_item(arguments, slot_count, [](const id_map &map, int64_t slot) {
    uint32_t position = map.slots[slot], word = position / WORD_BITS;
    if (position == EMPTY)
      return;
    int32_t width = lam_dense_width(&map.type);
    int64_t number = map.ranks[word] - map.ranks[0] +
                     __popc(map.firsts[word] & (uint32_t)lam_low_bits(position % WORD_BITS));
    lam_copy_value(key_at(map, position, width), map.dictionary + number * width, width);
    map.slots[slot] = (uint32_t)number;
  });
}

LAM_KERNEL(COLUMN_THREADS) number_values(id_arguments arguments) {
  for_each_item(
      arguments, [](const id_map &map) { return map.values.count; },
      [](const id_map &map, int64_t value) { map.indices[value] = map.slots[map.indices[value]]; });
}

struct id_sizes {
  int64_t slots, words;
  int64_t most_keys, most_slots;
};

static lam_status describe_maps(lam_encode_job *job, id_map *maps, int64_t *count, id_sizes *sizes,
                                lam_error *error) {
  for (int64_t i = 0; i < job->chunk_count; i++) {
    lam_chunk *chunk = &job->chunks[i];
    int64_t most = lam_chunk_most_keys(chunk);
    if (most == 0)
      continue;
    id_map *map = &maps[(*count)++];
    map->type = chunk->data.path.type;
    map->seeds = chunk->seeds;
    map->values = chunk->data.values;
    map->limit = chunk->dictionary_limit;
    map->chunk = i;
    map->slot_bits = lam_bit_width((uint64_t)lam_max(most + most / 2, FEWEST_SLOTS - 1));
    LAM_TRY(LAM_TAKE(job->scratch, map->indices, map->values.count, error));
    LAM_TRY(
        lam_arena_take(job->scratch, most, lam_dense_width(&map->type), &map->dictionary, error));
    sizes->slots += slot_count(*map);
    sizes->words += word_count(*map);
    sizes->most_keys = lam_max(sizes->most_keys, key_count(*map));
    sizes->most_slots = lam_max(sizes->most_slots, slot_count(*map));
  }
  return LAM_OK;
}

/* The first keys go in alone. Otherwise every thread would race for a column's few slots. */
static lam_status launch_steps(lam_session *session, id_arguments arguments, id_sizes sizes,
                               int64_t *ranks) {
  lam_stream *stream = session->stream;
  int64_t count = arguments.count;
  arguments.end_key = FIRST_KEYS;
  lam_launch(stream, insert_keys, grid_of_items(count, lam_min(sizes.most_keys, FIRST_KEYS)),
             arguments);
  arguments.first_key = FIRST_KEYS;
  arguments.end_key = INT64_MAX;
  lam_launch(
      stream, insert_keys,
      grid_of_parts(count, lam_divide_up(lam_max(sizes.most_keys - FIRST_KEYS, 0), TILE_ENTRIES)),
      arguments);
  lam_launch(stream, mark_firsts, grid_of_items(count, sizes.most_slots), arguments);
  lam_launch(stream, count_firsts, grid_of_items(count, lam_divide_up(sizes.most_keys, WORD_BITS)),
             arguments);
  LAM_TRY(lam_stream_scan(stream, &session->device, ranks, sizes.words, session->error));
  lam_launch(stream, number_slots, grid_of_items(count, sizes.most_slots), arguments);
  lam_launch(stream, number_values, grid_of_items(count, sizes.most_keys), arguments);
  return LAM_OK;
}

static lam_status build(lam_session *session, lam_encode_job *job) {
  id_map *maps = NULL;
  id_arguments arguments = {};
  id_sizes sizes = {};
  uint32_t *slots = NULL, *firsts = NULL;
  int64_t *ranks = NULL;
  LAM_TRY(LAM_NEW(&session->host, maps, job->chunk_count, session->error));
  LAM_TRY(describe_maps(job, maps, &arguments.count, &sizes, session->error));
  if (arguments.count == 0)
    return LAM_OK;
  LAM_TRY(lam_session_fill(session, UINT8_MAX, sizes.slots, sizeof *slots, &slots));
  LAM_TRY(LAM_ZEROS(session, firsts, sizes.words));
  LAM_TRY(LAM_ZEROS(session, ranks, sizes.words));
  LAM_TRY(LAM_ZEROS(session, arguments.results, arguments.count));
  for (int64_t i = 0, slot = 0, word = 0; i < arguments.count;
       slot += slot_count(maps[i]), word += word_count(maps[i++])) {
    maps[i].slots = slots + slot;
    maps[i].firsts = firsts + word;
    maps[i].ranks = ranks + word;
  }
  const id_result *results = NULL;
  LAM_TRY(LAM_PUT(session, arguments.maps, maps, arguments.count));
  LAM_TRY(launch_steps(session, arguments, sizes, ranks));
  LAM_TRY(LAM_GET(session, results, arguments.results, arguments.count));
  LAM_TRY(lam_session_wait(session));
  for (int64_t i = 0; i < arguments.count; i++) {
    lam_chunk *chunk = &job->chunks[maps[i].chunk];
    chunk->has_dictionary = !is_over(maps[i], results[i].count, results[i].text_bytes);
    chunk->dictionary = lam_values{maps[i].dictionary, results[i].count, results[i].text_bytes};
    chunk->indices = maps[i].indices;
  }
  return LAM_OK;
}

lam_status lam_cuda_build_dictionaries(lam_encode_job *job, lam_error *error) {
  return in_session(job, "dictionaries", error, build);
}
