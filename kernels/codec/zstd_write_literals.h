/* Writes a zstd block's literals with one warp, Huffman-coded where that pays. */
#ifndef LAM_CODEC_ZSTD_WRITE_LITERALS_H
#define LAM_CODEC_ZSTD_WRITE_LITERALS_H

#include "codec/zstd_bit_writer.h"

enum {
  FEWEST_CODED_LITERALS = 64,
  FEWEST_SPLIT_LITERALS = 256,
  FEWEST_CODED_WEIGHTS = 32,
  CODE_LENGTH_SHIFT = 16
};

/* Leaves in rising order of count, and then the inner nodes in the order they are made. */
struct tree_builder {
  uint32_t keys[BYTE_VALUES]; /* count << 8 | symbol */
  uint32_t nodes[2 * BYTE_VALUES];
  uint8_t symbols[BYTE_VALUES];
  uint32_t leaves_at_depth[LONGEST_CODE + 1];
};

struct weight_coder {
  uint32_t histogram[FSE_SYMBOLS];
  fse_distribution shares;
  uint32_t cells[1 << WEIGHT_ACCURACY];
  fse_encoder<WEIGHT_ACCURACY> table;
};

struct literal_coder {
  uint32_t histogram[BYTE_VALUES];
  uint32_t codes[BYTE_VALUES]; /* length << 16 | code */
  huffman_tree tree;
  union {
    tree_builder builder;
    weight_coder weights;
  };
};

/* Returns the highest count. */
LAM_DEVICE uint32_t count_literals(uint32_t *histogram, const uint8_t *literals, uint32_t count) {
  for (int symbol = lane_index(); symbol < BYTE_VALUES; symbol += WARP_SIZE)
    histogram[symbol] = 0;
  warp_sync();
  for (uint32_t at = lane_index() * VECTOR_BYTES; at < count; at += WARP_SIZE * VECTOR_BYTES) {
    uint4 vector = load_vector_nearby(literals + at);
    uint32_t words[] = {vector.x, vector.y, vector.z, vector.w};
    LAM_UNROLL
    for (uint32_t i = 0; i < VECTOR_BYTES; i++)
      if (i < count - at)
        atomicAdd(&histogram[(uint8_t)(words[i / WORD_BYTES] >> i % WORD_BYTES * BYTE_BITS)], 1U);
  }
  warp_sync();
  uint32_t highest = 0;
  for (int symbol = lane_index(); symbol < BYTE_VALUES; symbol += WARP_SIZE)
    highest = max(highest, histogram[symbol]);
  return warp_max(highest);
}

/* Returns the number of leaves. */
LAM_DEVICE uint32_t sort_leaves(tree_builder *builder, const uint32_t *histogram) {
  uint32_t leaves = 0;
  for (uint32_t symbol = lane_index(); symbol < BYTE_VALUES; symbol += WARP_SIZE) {
    uint32_t present = warp_ballot(histogram[symbol] > 0);
    if (histogram[symbol] > 0)
      builder->keys[leaves + lanes_before(present)] = histogram[symbol] << BYTE_BITS | symbol;
    leaves += __popc(present);
  }
  warp_sync();
  for (uint32_t i = lane_index(); i < leaves; i += WARP_SIZE) {
    uint32_t key = builder->keys[i];
    uint32_t rank = 0;
    for (uint32_t other = 0; other < leaves; other++)
      rank += builder->keys[other] < key;
    builder->nodes[rank] = key >> BYTE_BITS;
    builder->symbols[rank] = (uint8_t)key;
  }
  warp_sync();
  return leaves;
}

/* For one thread. Huffman's method with two queues: a node holds its count until it is joined, then
 * its parent, and at last its depth. */
LAM_DEVICE void find_depths(uint32_t *nodes, uint32_t leaves) {
  uint32_t root = 2 * leaves - 2;
  for (uint32_t made = leaves, leaf = 0, inner = leaves; made <= root; made++) {
    uint32_t count = 0;
    for (int side = 0; side < 2; side++) {
      bool is_leaf = leaf < leaves && (inner == made || nodes[leaf] <= nodes[inner]);
      uint32_t child = is_leaf ? leaf++ : inner++;
      count += nodes[child];
      nodes[child] = made;
    }
    nodes[made] = count;
  }
  nodes[root] = 0;
  for (uint32_t node = root; node-- > 0;)
    nodes[node] = nodes[nodes[node]] + 1;
}

/* For one thread. Leaves that are too deep move up, which overfills the tree. Each cell too many is
 * won back by hanging one of them beside the deepest leaf that has room below it. */
LAM_DEVICE void choose_weights(huffman_tree *tree, tree_builder *builder, uint32_t leaves) {
  uint32_t *at_depth = builder->leaves_at_depth;
  for (int depth = 0; depth <= LONGEST_CODE; depth++)
    at_depth[depth] = 0;
  uint32_t cells = 0;
  uint32_t deepest = 0;
  for (uint32_t leaf = 0; leaf < leaves; leaf++) {
    uint32_t depth = min(builder->nodes[leaf], (uint32_t)LONGEST_CODE);
    at_depth[depth]++;
    cells += 1U << (LONGEST_CODE - depth);
    deepest = max(deepest, depth);
  }
  for (; cells > 1U << LONGEST_CODE; cells--) {
    uint32_t depth = LONGEST_CODE - 1;
    while (at_depth[depth] == 0)
      depth--;
    at_depth[LONGEST_CODE]--;
    at_depth[depth]--;
    at_depth[depth + 1] += 2;
  }
  tree->bits = deepest;
  for (uint32_t depth = deepest, leaf = 0; depth > 0; depth--)
    for (uint32_t end = leaf + at_depth[depth]; leaf < end; leaf++)
      tree->weights[builder->symbols[leaf]] = (uint8_t)(deepest + 1 - depth);
}

/* Returns the bytes that the coded literals will take. There are at least two symbols. */
LAM_DEVICE uint32_t build_codes(literal_coder *coder) {
  huffman_tree *tree = &coder->tree;
  for (int symbol = lane_index(); symbol < BYTE_VALUES; symbol += WARP_SIZE)
    tree->weights[symbol] = 0;
  uint32_t leaves = sort_leaves(&coder->builder, coder->histogram);
  if (lane_index() == 0) {
    find_depths(coder->builder.nodes, leaves);
    choose_weights(tree, &coder->builder, leaves);
  }
  place_codes(tree);
  uint32_t bits = 0;
  for (int symbol = lane_index(); symbol < BYTE_VALUES; symbol += WARP_SIZE) {
    uint32_t weight = max((uint32_t)tree->weights[symbol], 1U);
    uint32_t length = tree->bits + 1 - weight;
    coder->codes[symbol] = length << CODE_LENGTH_SHIFT | tree->first_cells[symbol] >> (weight - 1);
    bits += length * coder->histogram[symbol];
  }
  return warp_sum(bits) / BYTE_BITS;
}

/* False if the weights are all the same, which FSE cannot say here. */
LAM_DEVICE bool code_weights(bit_writer *writer, weight_coder *coder, const uint8_t *weights,
                             uint32_t count) {
  for (int weight = lane_index(); weight < FSE_SYMBOLS; weight += WARP_SIZE)
    coder->histogram[weight] = 0;
  warp_sync();
  for (uint32_t i = lane_index(); i < count; i += WARP_SIZE)
    atomicAdd(&coder->histogram[weights[i]], 1U);
  warp_sync();
  if (count_symbols(coder->histogram) < 2)
    return false;
  share_states(&coder->shares, coder->histogram, count, WEIGHT_ACCURACY);
  describe_distribution(writer, &coder->shares);
  build_encoder(&coder->table, &coder->shares, coder->cells);
  if (lane_index() == 0) {
    uint32_t state = 0;
    uint32_t other = 0;
    for (uint32_t i = count; i-- > 0;) {
      fse_step step = step_for(&coder->table, weights[i], i + 2 >= count);
      uint32_t bits = bits_of_step(step, state);
      put_bits(writer, &writer->bits, low_bits(state, bits), bits);
      uint32_t next = take_step(coder->table.states, step, state);
      state = other;
      other = next;
    }
    uint32_t accuracy = coder->table.accuracy;
    put_bits(writer, &writer->bits, low_bits(state, accuracy), accuracy);
    put_bits(writer, &writer->bits, low_bits(other, accuracy), accuracy);
  }
  end_stream(writer);
  return true;
}

/* The last symbol's weight is left out. False if the format has no way to say the others. */
LAM_DEVICE bool describe_tree(bit_writer *writer, literal_coder *coder) {
  const uint8_t *weights = coder->tree.weights;
  uint32_t count = 0;
  for (uint32_t symbol = lane_index(); symbol < BYTE_VALUES; symbol += WARP_SIZE)
    count = weights[symbol] ? symbol : count;
  count = warp_max(count);
  uint32_t start = writer->size;
  uint32_t plain_bytes = (count + 1) / 2;
  uint32_t to_beat = count <= DIRECT_WEIGHTS ? plain_bytes : (uint32_t)DIRECT_WEIGHTS;
  restart_at(writer, start + 1);
  if (count >= FEWEST_CODED_WEIGHTS && code_weights(writer, &coder->weights, weights, count) &&
      writer->size - start - 1 < to_beat) {
    patch_field(writer, start, writer->size - start - 1, 1);
    return true;
  }
  if (count > DIRECT_WEIGHTS)
    return false;
  restart_at(writer, start);
  put_field(writer, DIRECT_WEIGHTS + count - 1, BYTE_BITS);
  for (uint32_t i = lane_index(); i < count; i += WARP_SIZE) {
    uint32_t position = BYTE_BITS + (i ^ 1) * WEIGHT_BITS;
    put_bits(writer, &position, weights[i], WEIGHT_BITS);
  }
  writer->bits += plain_bytes * BYTE_BITS;
  flush_bits(writer);
  return true;
}

/* The decoder reads backwards, so the last literal goes first. A lane takes two pairs at a time. */
LAM_DEVICE void code_stream(bit_writer *writer, const uint32_t *codes, const uint8_t *literals,
                            int count) {
  for (; count > 0; count -= WARP_SIZE * WORD_BYTES) {
    int end = count - lane_index() * WORD_BYTES;
    uint32_t pairs[2] = {0, 0};
    uint32_t lengths[2] = {0, 0};
    prefetch(literals + max(end - 2 * WARP_SIZE * WORD_BYTES, 0));
    LAM_UNROLL
    for (int i = 0; i < WORD_BYTES; i++) {
      uint32_t code = i < end ? codes[literals[end - 1 - i]] : 0;
      pairs[i / 2] |= low_bits(code, CODE_LENGTH_SHIFT) << lengths[i / 2];
      lengths[i / 2] += code >> CODE_LENGTH_SHIFT;
    }
    uint32_t position = reserve_bits(writer, lengths[0] + lengths[1]);
    put_bits(writer, &position, pairs[0], lengths[0]);
    put_bits(writer, &position, pairs[1], lengths[1]);
    flush_bits(writer);
  }
  end_stream(writer);
}

/* False if that would save too little to be worth decoding. */
LAM_DEVICE bool write_huffman_literals(bit_writer *writer, literal_coder *coder,
                                       const uint8_t *literals, uint32_t count) {
  const uint32_t least_saving = count / 64 + 2 * JUMP_TABLE_BYTES;
  uint32_t shape = count < FEWEST_SPLIT_LITERALS ? 0 : 1;
  while (count >> huffman_size_bits(shape))
    shape++;
  uint32_t streams = shape == 0 ? 1 : HUFFMAN_STREAMS;
  uint32_t header_at = writer->size;
  uint32_t start = header_at + huffman_header_bytes(shape);
  uint32_t coded_bytes = build_codes(coder);
  restart_at(writer, start);
  if (coded_bytes + least_saving > count || !describe_tree(writer, coder) ||
      writer->size - start + coded_bytes + least_saving > count)
    return false;

  uint32_t jumps_at = writer->size;
  uint32_t share = stream_share(count, streams);
  writer->size += (streams - 1) * JUMP_BYTES;
  LAM_NO_UNROLL
  for (uint32_t stream = 0; stream < streams; stream++) {
    uint32_t stream_at = writer->size;
    code_stream(writer, coder->codes, literals + stream * share,
                (int)min(share, count - stream * share));
    if (stream + 1 < streams)
      patch_field(writer, jumps_at + stream * JUMP_BYTES, writer->size - stream_at, JUMP_BYTES);
  }
  uint64_t sizes = (uint64_t)(writer->size - start) << huffman_size_bits(shape) | count;
  patch_field(writer, header_at, (sizes * KINDS + shape) * KINDS + HUFFMAN_LITERALS,
              huffman_header_bytes(shape));
  return true;
}

LAM_DEVICE void write_plain_header(bit_writer *writer, uint32_t kind, uint32_t count) {
  uint32_t short_header = count << SHORT_LITERAL_COUNT_SHIFT | kind;
  uint32_t header = count << LITERAL_COUNT_SHIFT | kind;
  if (short_header <= UINT8_MAX)
    put_field(writer, short_header, BYTE_BITS);
  else if (header <= UINT16_MAX)
    put_field(writer, header | 1 * KINDS, 2 * BYTE_BITS);
  else
    put_field(writer, header | 3 * KINDS, 3 * BYTE_BITS);
  flush_bits(writer);
}

LAM_DEVICE void write_literals(bit_writer *writer, literal_coder *coder, const uint8_t *literals,
                               uint32_t count) {
  uint32_t start = writer->size;
  uint32_t highest = 0;
  if (count >= FEWEST_CODED_LITERALS)
    highest = count_literals(coder->histogram, literals, count);
  /* Where no byte is half again as common as the average, codes are all of about eight bits. */
  bool is_skewed = highest > count / BYTE_VALUES * 3 / 2;
  bool is_constant = highest > 0 && highest == count;
  if (is_skewed && !is_constant && write_huffman_literals(writer, coder, literals, count))
    return;
  restart_at(writer, start);
  write_plain_header(writer, is_constant ? RLE_LITERALS : RAW_LITERALS, count);
  uint32_t size = is_constant ? 1 : count;
  if (writer->size + size <= writer->limit)
    group_copy(writer->output + writer->size, literals, size, lane_index(), WARP_SIZE);
  writer->size += size;
}

#endif
