/* CRC-32 of many pages.
 *
 * A CRC is the remainder of a polynomial over GF(2), so it is linear: bytes that are followed by n
 * more contribute their own remainder times x^(8n). Lanes and warps therefore work on their bytes
 * alone, and the results are multiplied into place and added with exclusive or. */
#include "codec/bytes.h"
#include "codec/parts.h"

enum {
  THREADS = 128,
  LARGEST_FOR_THREAD = 256,
  PART_BYTES = 32 << 10,
  ROW_BYTES = WARP_SIZE * VECTOR_BYTES,
  /* A table of 32 words has one in each bank of shared memory, so lookups never conflict. */
  DIGIT_BITS = 5,
  DIGIT_VALUES = 1 << DIGIT_BITS,
  DIGITS = (WORD_BITS + DIGIT_BITS - 1) / DIGIT_BITS
};

/* Bit 31 is the coefficient of x^0. */
#define POLYNOMIAL 0xedb88320U
#define ONE 0x80000000U

static constexpr __host__ __device__ uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (int power = 0; power < WORD_BITS; power++) {
    product ^= a & ONE >> power ? b : 0;
    b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
  }
  return product;
}

/* The products of one factor with each digit of another. */
struct multiplier {
  uint32_t products[DIGITS][DIGIT_VALUES];
};

struct crc_tables {
  multiplier past_word;
  multiplier past_row;
  uint32_t past_later_lanes[WARP_SIZE];
  uint32_t past_power_of_two[WORD_BITS];
};

static constexpr crc_tables make_tables() {
  crc_tables made = {};
  uint32_t past_row = 0;
  uint32_t past_vector = 0;
  uint32_t past_word = 0;
  uint32_t factor = ONE >> BYTE_BITS;
  for (int power = 0; power < WORD_BITS; power++, factor = multiply(factor, factor)) {
    made.past_power_of_two[power] = factor;
    past_word = 1U << power == WORD_BYTES ? factor : past_word;
    past_vector = 1U << power == VECTOR_BYTES ? factor : past_vector;
    past_row = 1U << power == ROW_BYTES ? factor : past_row;
  }
  factor = ONE;
  for (int lane = WARP_SIZE - 1; lane >= 0; lane--, factor = multiply(factor, past_vector))
    made.past_later_lanes[lane] = factor;
  for (int digit = 0; digit < DIGITS; digit++) {
    for (uint32_t value = 0; value < DIGIT_VALUES; value++) {
      made.past_word.products[digit][value] = multiply(value << digit * DIGIT_BITS, past_word);
      made.past_row.products[digit][value] = multiply(value << digit * DIGIT_BITS, past_row);
    }
  }
  return made;
}

LAM_DEVICE_TABLE crc_tables tables = make_tables();

struct crc_job {
  const lam_codec_item *items;
  int64_t count;
  lam_parts parts;
  uint32_t *checksums;
};

LAM_DEVICE void load_multiplier(multiplier *to, const multiplier *from) {
  for (int digit = warp_in_block(); digit < DIGITS; digit += THREADS / WARP_SIZE)
    to->products[digit][lane_index()] = from->products[digit][lane_index()];
  block_sync();
}

LAM_DEVICE uint32_t times(const multiplier *factor, uint32_t value) {
  uint32_t product = 0;
  LAM_UNROLL
  for (int digit = 0; digit < DIGITS; digit++)
    product ^= factor->products[digit][(value >> digit * DIGIT_BITS) % DIGIT_VALUES];
  return product;
}

LAM_DEVICE uint32_t add_bytes(const multiplier *past_word, uint32_t state, const uint8_t *bytes,
                              uint32_t size) {
  for (; size >= WORD_BYTES; size -= WORD_BYTES, bytes += WORD_BYTES)
    state = times(past_word, state ^ load_word(bytes));
  if (size == 0)
    return state;
  state ^= low_bytes(load_word(bytes), size);
  return state >> size * BYTE_BITS ^ times(past_word, state << (WORD_BYTES - size) * BYTE_BITS);
}

/* Each word of a row has its own running remainder. It is the first row that is short, since
 * leading zeros change nothing. `count` is not 0. */
LAM_DEVICE uint32_t add_vectors(const multiplier *past_word, const multiplier *past_row,
                                uint32_t state, const uint4 *vectors, int count) {
  int i = (count - 1) % WARP_SIZE - (WARP_SIZE - 1) + lane_index();
  uint4 sum = i >= 0 ? vectors[i] : make_uint4(0, 0, 0, 0);
  sum.x ^= i == 0 ? state : 0;
  for (i += WARP_SIZE; i < count; i += WARP_SIZE) {
    uint4 next = __ldg(&vectors[i]);
    sum = make_uint4(times(past_row, sum.x) ^ next.x, times(past_row, sum.y) ^ next.y,
                     times(past_row, sum.z) ^ next.z, times(past_row, sum.w) ^ next.w);
  }
  state = times(past_word, times(past_word, sum.x) ^ sum.y);
  state = times(past_word, times(past_word, state ^ sum.z) ^ sum.w);
  state = multiply(state, tables.past_later_lanes[lane_index()]);
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2)
    state ^= warp_shuffle_xor(state, mask);
  return state;
}

/* Each lane brings the factor for one bit of `size`. */
LAM_DEVICE uint32_t move_past(uint32_t state, uint32_t size) {
  uint32_t factor = size >> lane_index() & 1 ? tables.past_power_of_two[lane_index()] : ONE;
  for (int mask = WARP_SIZE / 2; mask > 0; mask /= 2)
    factor = multiply(factor, warp_shuffle_xor(factor, mask));
  return multiply(state, factor);
}

/* Also starts the checksums of the other pages, with the final inversion. */
LAM_KERNEL(THREADS) checksum_small_pages(crc_job job) {
  __shared__ multiplier past_word;
  load_multiplier(&past_word, &tables.past_word);
  for (int64_t i = thread_in_grid(); i < job.count; i += threads_in_grid()) {
    lam_codec_item item = load_item(job.items, i);
    bool is_small = item.input_size <= LARGEST_FOR_THREAD;
    job.checksums[i] =
        ~(is_small ? add_bytes(&past_word, UINT32_MAX, item.input, item.input_size) : 0);
  }
}

LAM_KERNEL(THREADS) checksum_parts(crc_job job) {
  __shared__ multiplier past_word;
  __shared__ multiplier past_row;
  load_multiplier(&past_word, &tables.past_word);
  load_multiplier(&past_row, &tables.past_row);
  for (int64_t i = warp_in_grid(); i < job.parts.count; i += warps_in_grid()) {
    lam_item_part part = job.parts.table[i];
    lam_codec_item item = load_item(job.items, part.item);
    uint32_t start = part.index * PART_BYTES;
    if (item.input_size <= LARGEST_FOR_THREAD || start >= item.input_size)
      continue;
    const uint8_t *bytes = item.input + start;
    uint32_t size = min(item.input_size - start, (uint32_t)PART_BYTES);
    uint32_t head = min(size, (VECTOR_BYTES - misalignment(bytes, VECTOR_BYTES)) % VECTOR_BYTES);
    uint32_t tail = (size - head) % VECTOR_BYTES;
    int vectors = (int)((size - head) / VECTOR_BYTES);

    uint32_t state = add_bytes(&past_word, start == 0 ? UINT32_MAX : 0, bytes, head);
    if (vectors > 0)
      state = add_vectors(&past_word, &past_row, state, (const uint4 *)(bytes + head), vectors);
    state = add_bytes(&past_word, state, bytes + size - tail, tail);
    if (start + size < item.input_size)
      state = move_past(state, item.input_size - start - size);
    if (lane_index() == 0)
      atomicXor(&job.checksums[part.item], state);
  }
}

lam_status lam_gpu_crc32(const lam_codec_job *job, uint32_t *checksums, lam_error *error) {
  crc_job work = {job->items, job->count, {}, checksums};
  lam_part_rule rule = {false, LARGEST_FOR_THREAD + 1, PART_BYTES, NULL};
  LAM_TRY(lam_plan_parts(job, rule, &work.parts, error));
  lam_launch(job->stream, checksum_small_pages, grid_of_threads(job->count, THREADS), work);
  lam_launch(job->stream, checksum_parts, grid_of_warps(work.parts.count, THREADS), work);
  return LAM_OK;
}
