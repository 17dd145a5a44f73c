/* Lamella's Thrift reader and writer, against bytes spelled by hand and against c_glib. */
#include "format/key_values.h"
#include "format/thrift_wire.h"
#include "run_tests.h"
#include "text/inspect/thrift_tree.h"

#include <stdlib.h>

#define ASSERT_OK(call) ck_assert_msg((call) == LAM_OK, "%s: %s", #call, error.message)
#define SPAN(literal) ((lam_span){(const uint8_t *)(literal), sizeof(literal) - 1})

static lam_arena arena;
static lam_bytes encoded;
static lam_error error;
static uint64_t random_state;

static const lam_thrift_struct *const types[] = {
    &lam_page_header_type,  &lam_column_chunk_type,        &lam_offset_index_type,
    &lam_column_index_type, &lam_bloom_filter_header_type, &lam_file_metadata_type};

static void set_up(void) {
  ASSERT_OK(lam_pool_create(&(lam_pool_options){.limit = LAM_GIB}, &arena.pool, &error));
  encoded.pool = arena.pool;
  random_state = 1;
}

static void tear_down(void) {
  lam_bytes_clear(&encoded);
  lam_arena_clear(&arena);
  lam_pool_destroy(arena.pool);
}

static uint64_t draw(void) {
  random_state ^= random_state << 13;
  random_state ^= random_state >> 7;
  random_state ^= random_state << 17;
  return random_state;
}

static void *zeroed(int64_t size) {
  uint8_t *bytes;
  ASSERT_OK(LAM_NEW(&arena, bytes, size, &error));
  return bytes;
}

static void fill_struct(const lam_thrift_struct *type, uint8_t *value);

static void fill_value(uint8_t kind, const lam_thrift_struct *type, void *value) {
  static const char text[] =
      "Any bytes will do, \0\xff so long as there are over 127 of them, which "
      "is where a length needs a second byte: this sentence sees to that.";
  int64_t number = (int64_t)draw() >> draw() % 64;
  if (kind == LAM_THRIFT_BOOL)
    *(bool *)value = number & 1;
  else if (kind == LAM_THRIFT_I8)
    *(int8_t *)value = (int8_t)number;
  else if (kind == LAM_THRIFT_I32)
    *(int32_t *)value = (int32_t)number;
  else if (kind == LAM_THRIFT_I64)
    *(int64_t *)value = number;
  else if (kind == LAM_THRIFT_BINARY)
    *(lam_span *)value = (lam_span){(const uint8_t *)text, (int64_t)(draw() % sizeof text)};
  else if (kind == LAM_THRIFT_ENCODED)
    *(lam_span *)value = SPAN("\x26\x02\x00");
  else if (kind == LAM_THRIFT_STRUCT)
    fill_struct(type, value);
}

static void fill_struct(const lam_thrift_struct *type, uint8_t *value) {
  uint32_t present = type->required;
  for (int id = 1; id < type->field_limit; id++) {
    const lam_thrift_field *field = &type->fields[id];
    /* Members of a union may share their place, so that only one of them can be set. */
    bool is_taken = present && type->required == 0 && field->kind == LAM_THRIFT_STRUCT;
    if (!field->name || (!(present & LAM_BIT(id)) && (is_taken || draw() % 3 == 0)))
      continue;
    present |= LAM_BIT(id);
    if (field->kind != LAM_THRIFT_LIST) {
      fill_value(field->kind, field->type, value + field->offset);
      continue;
    }
    lam_thrift_list list = {.count = (int64_t)(draw() % 18)};
    int64_t size = lam_thrift_item_size(field);
    list.items = zeroed(list.count * size);
    for (int64_t index = 0; index < list.count; index++)
      fill_value(field->item_kind, field->type, list.items + index * size);
    memcpy(value + field->offset, &list, sizeof list);
  }
  memcpy(value, &present, sizeof present);
}

static lam_span encode(const lam_thrift_struct *type, const void *value) {
  encoded.size = 0;
  ASSERT_OK(lam_thrift_write(type, value, &encoded, &error));
  const char *copy = NULL;
  ASSERT_OK(lam_arena_copy_text(&arena, (lam_span){encoded.data, encoded.size}, &copy, &error));
  return (lam_span){(const uint8_t *)copy, encoded.size};
}

static lam_span encode_random(const lam_thrift_struct *type) {
  uint8_t *value = zeroed(type->size);
  fill_struct(type, value);
  return encode(type, value);
}

START_TEST(a_page_header_is_spelled_as_the_protocol_says) {
  lam_page_header header = {.present = LAM_BIT(LAM_PAGE_CRC) | LAM_BIT(LAM_PAGE_DICTIONARY),
                            .type = LAM_DICTIONARY_PAGE,
                            .uncompressed_page_size = 300,
                            .compressed_page_size = 1,
                            .crc = INT32_MIN,
                            .dictionary_page_header.num_values = -2};
  lam_span expected = SPAN("\x15\x04"
                           "\x15\xd8\x04"
                           "\x15\x02"
                           "\x15\xff\xff\xff\xff\x0f"
                           "\x3c\x15\x03\x15\x00\x00"
                           "\x00");
  ck_assert(lam_spans_equal(encode(&lam_page_header_type, &header), expected));
}
END_TEST

START_TEST(unknown_fields_of_every_type_are_skipped) {
  lam_span bytes = SPAN("\x15\x00\x15\x02"
                        "\x01\x40" /* 32: true */
                        "\x13\x7f" /* a byte */
                        "\x17"
                        "12345678"              /* a double */
                        "\x1a\x21\x01\x02"      /* a set of two bools */
                        "\x1b\x01\x85\x01k\x02" /* a map of one string to an i32 */
                        "\x1b\x00"              /* an empty map */
                        "\x08\x08\x01x"         /* 4, but a string */
                        "\x05\x06\x0e"          /* 3: 7 */
                        "\x00");
  lam_page_header header;
  int64_t used;
  ASSERT_OK(lam_thrift_read(&lam_page_header_type, bytes, NULL, &header, &used, &error));
  ck_assert_int_eq(used, bytes.size);
  ck_assert_int_eq(header.compressed_page_size, 7);
  ck_assert(!LAM_HAS(&header, LAM_PAGE_CRC));
  ASSERT_OK(lam_thrift_readers_agree(&lam_page_header_type, bytes, arena.pool, &error));
}
END_TEST

START_TEST(c_glib_reads_what_is_written_and_so_do_we) {
  for (int round = 0; round < 200; round++) {
    lam_span bytes = encode_random(types[_i]);
    ASSERT_OK(lam_thrift_readers_agree(types[_i], bytes, arena.pool, &error));
    void *value = zeroed(types[_i]->size);
    int64_t used;
    ASSERT_OK(lam_thrift_read(types[_i], bytes, &arena, value, &used, &error));
    ck_assert(lam_spans_equal(encode(types[_i], value), bytes));
  }
}
END_TEST

/* A heap block of its own shows AddressSanitizer any read past the end. */
static lam_status read_alone(const lam_thrift_struct *type, lam_span bytes, int64_t *used) {
  uint8_t *copy = memcpy(malloc((size_t)bytes.size + 1), bytes.data, (size_t)bytes.size);
  memmove(copy + 1, copy, (size_t)bytes.size);
  lam_status status = lam_thrift_read(type, (lam_span){copy + 1, bytes.size}, &arena,
                                      zeroed(type->size), used, &error);
  free(copy);
  return status;
}

START_TEST(every_prefix_asks_for_more_bytes) {
  lam_span bytes = encode_random(types[_i]);
  for (int64_t size = 0, used; size < bytes.size; size++) {
    ck_assert_int_eq(read_alone(types[_i], (lam_span){bytes.data, size}, &used), LAM_ERROR_INVALID);
    ck_assert_int_eq(used, -1);
  }
}
END_TEST

START_TEST(damaged_bytes_that_both_accept_have_the_same_size) {
  int accepted = 0;
  for (int round = 0; round < 500; round++) {
    lam_span bytes = encode_random(types[_i]);
    ((uint8_t *)bytes.data)[draw() % (uint64_t)bytes.size] = (uint8_t)draw();
    int64_t used;
    lam_node root;
    if (read_alone(types[_i], bytes, &used) != LAM_OK ||
        lam_thrift_tree_read(bytes, &arena, &root, &error) != LAM_OK)
      continue;
    ck_assert_int_eq(used, root.bytes.size);
    accepted++;
  }
  ck_assert_int_gt(accepted, 0);
}
END_TEST

START_TEST(a_list_longer_than_its_bytes_allocates_nothing) {
  lam_offset_index index;
  int64_t used;
  lam_span bytes = SPAN("\x19\xfc\xff\xff\xff\xff\x07\x00");
  ck_assert_int_eq(lam_thrift_read(&lam_offset_index_type, bytes, &arena, &index, &used, &error),
                   LAM_ERROR_INVALID);
  ck_assert_ptr_null(arena.blocks);
}
END_TEST

START_TEST(nesting_is_limited) {
  /* After an unknown field's header: structs, lists, or maps from a byte, each inside the last. */
  static const char *const openings[] = {"\xfc", "\xf9", "\xfb"};
  static const char *const steps[] = {"\x1c", "\x19", "\x01\x3b\x01"};
  ASSERT_OK(lam_bytes_append(&encoded, openings[_i], 1, &error));
  for (int depth = 0; depth < 1000000; depth++)
    lam_bytes_append(&encoded, steps[_i], (int64_t)strlen(steps[_i]), &error);
  int64_t used;
  ck_assert_int_eq(read_alone(&lam_page_header_type, (lam_span){encoded.data, encoded.size}, &used),
                   LAM_ERROR_INVALID);
  ck_assert_int_eq(used, 0);
  ck_assert_ptr_nonnull(strstr(error.message, "nests"));
}
END_TEST

int main(void) {
  TCase *tests = tcase_create("thrift");
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_test(tests, a_page_header_is_spelled_as_the_protocol_says);
  tcase_add_test(tests, unknown_fields_of_every_type_are_skipped);
  tcase_add_loop_test(tests, c_glib_reads_what_is_written_and_so_do_we, 0, LAM_COUNT_OF(types));
  tcase_add_loop_test(tests, every_prefix_asks_for_more_bytes, 0, LAM_COUNT_OF(types));
  tcase_add_loop_test(tests, damaged_bytes_that_both_accept_have_the_same_size, 0,
                      LAM_COUNT_OF(types));
  tcase_add_test(tests, a_list_longer_than_its_bytes_allocates_nothing);
  tcase_add_loop_test(tests, nesting_is_limited, 0, 3);
  return run_case("thrift", tests);
}
