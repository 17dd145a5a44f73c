/* The CPU's Snappy decoder against libsnappy. Buffers are exact, so that a sanitizer sees overruns.
 */
#include "format/snappy_decode.h"
#include "run_tests.h"

#include <snappy-c.h>
#include <stdlib.h>

enum { ROUNDS = 400, LARGEST = 100000, DAMAGED_COPIES = 20 };

static uint64_t random_state = 1;

static size_t draw(size_t bound) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (size_t)((random_state >> 32) * bound >> 32);
}

/* Literal stretches, and repeats that are short or long, and near or far. */
static void fill(uint8_t *bytes, size_t size) {
  for (size_t at = 0; at < size;) {
    size_t offset = at && draw(3) ? 1 + draw(draw(2) && at > 20 ? 20 : at) : 0;
    for (size_t left = 1 + draw(draw(8) ? 20 : 300); left > 0 && at < size; left--, at++)
      bytes[at] = offset ? bytes[at - offset] : (uint8_t)draw(256);
  }
}

static void assert_agrees(const uint8_t *stream, size_t stream_size, size_t size) {
  uint8_t *input = memcpy(malloc(stream_size + !stream_size), stream, stream_size);
  uint8_t *ours = malloc(size + !size), *theirs = malloc(size + !size);
  size_t found = size;
  bool is_sound =
      snappy_uncompress((const char *)input, stream_size, (char *)theirs, &found) == SNAPPY_OK &&
      found == size;
  ck_assert_int_eq(lam_snappy_decode((lam_span){input, (int64_t)stream_size}, ours, (int64_t)size),
                   is_sound);
  ck_assert(!is_sound || memcmp(ours, theirs, size) == 0);
  free(input);
  free(ours);
  free(theirs);
}

START_TEST(sound_and_damaged_streams_get_the_verdict_and_bytes_of_libsnappy) {
  static uint8_t bytes[LARGEST], stream[2 * LARGEST];
  for (int round = 0; round < ROUNDS; round++) {
    size_t size = draw(draw(2) ? 600 : LARGEST), stream_size = sizeof stream;
    fill(bytes, size);
    ck_assert(snappy_compress((const char *)bytes, size, (char *)stream, &stream_size) ==
              SNAPPY_OK);
    assert_agrees(stream, stream_size, size);
    assert_agrees(stream, stream_size, size + 1);
    assert_agrees(stream, draw(stream_size), size);
    for (int copy = 0; copy < DAMAGED_COPIES; copy++) {
      uint8_t *place = &stream[draw(stream_size)], before = *place;
      *place = (uint8_t)draw(256);
      assert_agrees(stream, stream_size, size);
      *place = before;
    }
  }
}
END_TEST

START_TEST(an_offset_of_four_bytes_is_read) {
  static const uint8_t stream[] = {7, 1 << 2, 'a', 'b', 4 << 2 | 3, 2, 0, 0, 0};
  uint8_t output[7];
  ck_assert(lam_snappy_decode((lam_span){stream, sizeof stream}, output, sizeof output));
  ck_assert_mem_eq(output, "abababa", sizeof output);
}
END_TEST

int main(void) {
  TCase *tests = tcase_create("snappy");
  tcase_add_test(tests, sound_and_damaged_streams_get_the_verdict_and_bytes_of_libsnappy);
  tcase_add_test(tests, an_offset_of_four_bytes_is_read);
  return run_case("snappy", tests);
}
