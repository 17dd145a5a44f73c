/* The order of FSE states and Huffman codes, which the decoder and the encoder must agree on.
 * A whole warp calls each function. */
#ifndef LAM_CODEC_ZSTD_TABLES_H
#define LAM_CODEC_ZSTD_TABLES_H

#include "codec/zstd_format.h"

enum { RARE = -1, ACCURACY_FIELD_BITS = 4, ZERO_RUN_BITS = 2, LONGEST_ZERO_RUN = 3 };

/* How many of the 2^accuracy states each symbol has. A RARE symbol has one, at the table's end. */
struct fse_distribution {
  uint32_t accuracy;
  int16_t counts[FSE_SYMBOLS];
  uint16_t running[FSE_SYMBOLS]; /* work space */
};

/* A count is described as itself plus one. The first `short_values` of the values that are still
 * possible take a bit less than the others. */
struct count_code {
  uint32_t bits;
  uint32_t short_values;
};

LAM_DEVICE count_code code_for_count(uint32_t states_left) {
  uint32_t bits = floor_log2(states_left + 1) + 1;
  return count_code{bits, (1U << bits) - 2 - states_left};
}

/* For one thread. */
LAM_DEVICE void use_one_symbol(fse_distribution *shares, uint32_t symbol) {
  shares->accuracy = 0;
  for (uint32_t i = 0; i < FSE_SYMBOLS; i++)
    shares->counts[i] = i == symbol;
}

/* For one thread. */
LAM_DEVICE void use_predefined(fse_distribution *shares, int field) {
  shares->accuracy = rules_of[field].predefined_accuracy;
  for (uint32_t i = 0; i < FSE_SYMBOLS; i++)
    shares->counts[i] = rules_of[field].predefined[i];
}

/* Gives each lane the next number of its key, in lane order. */
LAM_DEVICE uint32_t take_number(uint16_t *next, uint32_t key, uint32_t step) {
  uint32_t peers = warp_match(key);
  uint32_t number = next[key] + lanes_before(peers) * step;
  warp_sync();
  if (peers >> lane_index() == 1)
    next[key] = (uint16_t)(number + step);
  warp_sync();
  return number;
}

/* Puts the rare symbols in place, and returns how many cells are left for the others. */
LAM_DEVICE uint32_t place_rare_symbols(fse_distribution *shares, uint32_t *cells) {
  uint32_t common = 0;
  uint32_t free_cells = 1U << shares->accuracy;
  for (int symbol = lane_index(); symbol < FSE_SYMBOLS; symbol += WARP_SIZE) {
    int count = shares->counts[symbol];
    uint32_t rare = warp_ballot(count == RARE);
    if (count == RARE)
      cells[free_cells - 1 - lanes_before(rare)] = symbol;
    free_cells -= __popc(rare);
    common += warp_prefix_sum((uint32_t)max(count, 0));
    shares->running[symbol] = (uint16_t)common;
    common = from_last_lane(common);
  }
  warp_sync();
  return free_cells;
}

/* Sets each cell to `number << 8 | symbol`. A symbol with n cells numbers them from n to 2n - 1.
 * The counts must add up. */
LAM_DEVICE void spread_symbols(fse_distribution *shares, uint32_t *cells) {
  uint32_t lane = lane_index();
  warp_sync();
  uint32_t size = 1U << shares->accuracy;
  uint32_t free_cells = place_rare_symbols(shares, cells);
  uint32_t stride = size / 2 + size / 8 + 3;
  for (uint32_t visit = lane, placed = 0; visit - lane < size; visit += WARP_SIZE) {
    uint32_t cell = visit * stride & (size - 1);
    bool is_free = visit < size && cell < free_cells;
    uint32_t visited = warp_ballot(is_free);
    uint32_t symbol = 0;
    for (uint32_t half = FSE_SYMBOLS / 2; half > 0; half /= 2)
      symbol += shares->running[symbol + half - 1] <= placed + lanes_before(visited) ? half : 0;
    if (is_free)
      cells[cell] = symbol;
    placed += __popc(visited);
  }
  warp_sync();
  for (uint32_t symbol = lane; symbol < FSE_SYMBOLS; symbol += WARP_SIZE)
    shares->running[symbol] = (uint16_t)max((int)shares->counts[symbol], 1);
  warp_sync();
  for (uint32_t cell = lane; cell - lane < size; cell += WARP_SIZE) {
    uint32_t symbol = cell < size ? cells[cell] : FSE_SYMBOLS - 1;
    uint32_t number = take_number(shares->running, symbol, 1);
    if (cell < size)
      cells[cell] = number << BYTE_BITS | symbol;
  }
  warp_sync();
}

/* A symbol of weight w has 2^(w - 1) of the 2^bits cells of a table, and so a code of
 * bits + 1 - w. Lighter symbols come first. */
struct huffman_tree {
  uint32_t bits;
  uint8_t weights[BYTE_VALUES];
  uint16_t first_cells[BYTE_VALUES];
  uint16_t running[LONGEST_CODE + 1]; /* work space */
};

LAM_DEVICE uint32_t cells_of_weight(uint32_t weight) {
  return (1U << weight) / 2;
}

LAM_DEVICE void place_codes(huffman_tree *tree) {
  int lane = lane_index();
  if (lane <= LONGEST_CODE)
    tree->running[lane] = 0;
  warp_sync();
  for (int symbol = lane; symbol < BYTE_VALUES; symbol += WARP_SIZE) {
    uint32_t weight = tree->weights[symbol];
    tree->first_cells[symbol] =
        (uint16_t)take_number(tree->running, weight, cells_of_weight(weight));
  }
  uint32_t cells = lane <= LONGEST_CODE ? tree->running[lane] : 0;
  uint32_t lighter = warp_prefix_sum(cells) - cells;
  for (int symbol = lane; symbol < BYTE_VALUES; symbol += WARP_SIZE)
    tree->first_cells[symbol] += (uint16_t)warp_shuffle(lighter, tree->weights[symbol]);
  warp_sync();
}

#endif
