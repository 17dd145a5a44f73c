/* Produces a page's bytes from its decoded zstd blocks, in order, with one team. */
#ifndef LAM_CODEC_ZSTD_EXECUTE_H
#define LAM_CODEC_ZSTD_EXECUTE_H

#include "codec/copy_engine.h"
#include "codec/xxh64.h"
#include "codec/zstd_read_sequences.h"

template <int WARPS> struct execution_memory {
  copy_engine<WARPS> engine;
  team_totals<WARPS> totals;
};

struct execution {
  lam_codec_item item;
  uint32_t produced;
  uint32_t frame_start;
  offset_history history;
};

LAM_DEVICE execution start_frame(const lam_codec_item &item, uint32_t produced) {
  return execution{item, produced, produced, offset_history{1, 4, 8}};
}

/* False if a match reaches out of its frame. */
template <int WARPS>
LAM_DEVICE bool execute_sequences(execution_memory<WARPS> *memory, const execution &state,
                                  const zstd_block *block, const uint8_t *literals) {
  const uint32_t threads = WARPS * WARP_SIZE;
  const uint64_t *stored = in_device_memory(block->sequences);
  uint32_t count = block->sequence_count;
  copy_range range = {state.item.output, literals, 0, state.produced};
  for (uint32_t first = 0; first < count; first += threads) {
    uint32_t index = min(first + team_rank<WARPS>(), count - 1);
    stored_sequence mine = unpack_sequence(stored[index]);
    stored_sequence before = index > 0 ? unpack_sequence(stored[index - 1]) : stored_sequence{};
    range.start = range.end;
    range.end = state.produced + unpack_sequence(stored[min(first + threads, count) - 1]).end;
    prefetch(stored + min(index + threads, count - 1));

    uint32_t start = state.produced + before.end;
    sequence copy = {state.produced + mine.end, start + mine.literals - before.literals,
                     before.literals - start, fill_in(mine.offset, state.history)};
    if (team_any(&memory->totals, copy.offset - 1 >= copy.match_start - state.frame_start))
      return false;
    copy_sequences(&memory->engine, first + team_rank<WARPS>() < count ? copy : no_sequence(),
                   range);
  }
  return true;
}

template <int WARPS>
LAM_DEVICE bool end_frame(execution_memory<WARPS> *memory, execution *state,
                          const zstd_block *block) {
  const uint8_t *frame = state->item.output + state->frame_start;
  uint32_t size = state->produced - state->frame_start;
  bool is_wrong = block->frame_size != NOWHERE && block->frame_size != size;
  if (block->has_checksum && team_rank<WARPS>() < WARP_SIZE)
    is_wrong |= (uint32_t)xxh64(frame, size) != load_word(state->item.input + block->end);
  *state = start_frame(state->item, state->produced);
  return !team_any(&memory->totals, is_wrong);
}

/* False if the page is damaged. */
template <int WARPS>
LAM_DEVICE bool execute_block(execution_memory<WARPS> *memory, execution *state,
                              const zstd_block *block) {
  const int threads = WARPS * WARP_SIZE;
  uint32_t literal_count = block->literal_count;
  uint32_t count = block->sequence_count;
  uint32_t size = literal_count + block->match_bytes;
  if (block->has_bad_literals || block->has_bad_sequences ||
      size > state->item.output_size - state->produced)
    return false;

  const uint8_t *stored = state->item.input + block->literals_at;
  uint8_t *room = literal_room(*block);
  if (block->literal_kind == RLE_LITERALS)
    for (uint32_t i = team_rank<WARPS>(), byte = *stored; i < literal_count; i += threads)
      room[i] = (uint8_t)byte;
  const uint8_t *literals = block->literal_kind == RAW_LITERALS ? stored : room;
  team_sync<WARPS>();

  stored_sequence last = {};
  if (count > 0) {
    if (!execute_sequences(memory, *state, block, literals))
      return false;
    last = unpack_sequence(block->sequences[count - 1]);
    state->history = fill_in(block->history, state->history);
  }
  group_copy(state->item.output + state->produced + last.end,
             in_device_memory(literals) + last.literals, literal_count - last.literals,
             team_rank<WARPS>(), threads);
  team_sync<WARPS>();
  state->produced += size;
  return !block->ends_frame || end_frame(memory, state, block);
}

#endif
