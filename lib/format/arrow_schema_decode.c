/* Decodes ARROW:schema. A read outside the message gives zeros and marks it as damaged. */
#include "format/arrow_schema.h"

#include <limits.h>

/* Tables are named by their position, and 0 stands for one that is absent. */
typedef struct message {
  lam_span bytes;
  int64_t budget; /* of bytes to reach: a hostile message can point at one table many times */
  bool is_damaged;
  lam_arena *arena;
  lam_error *error;
} message;

static lam_status decode_base64(lam_span text, message *in) {
  uint8_t values[UCHAR_MAX + 1];
  memset(values, UCHAR_MAX, sizeof values);
  for (int value = 0; value < 1 << BASE64_BITS; value++)
    values[(uint8_t)LAM_BASE64_DIGITS[value]] = (uint8_t)value;
  uint8_t *bytes;
  LAM_TRY(LAM_TAKE(in->arena, bytes, text.size, in->error));
  int64_t size = 0;
  uint32_t pending = 0;
  int pending_bits = 0;
  for (int64_t index = 0; index < text.size && values[text.data[index]] != UCHAR_MAX; index++) {
    pending = pending << BASE64_BITS | values[text.data[index]];
    pending_bits += BASE64_BITS;
    if (pending_bits >= CHAR_BIT) {
      pending_bits -= CHAR_BIT;
      bytes[size++] = (uint8_t)(pending >> pending_bits);
    }
  }
  in->bytes = (lam_span){bytes, size};
  return LAM_OK;
}

static bool contains(message *in, int64_t position, int64_t size) {
  in->is_damaged |= position < 0 || size < 0 || size > in->bytes.size - position;
  return !in->is_damaged;
}

/* Numbers narrower than a word are taken as unsigned. */
static int32_t load(message *in, int64_t position, int64_t size) {
  int32_t value = 0;
  if (contains(in, position, size))
    memcpy(&value, in->bytes.data + position, (size_t)size);
  return value;
}

static int64_t follow(message *in, int64_t position) {
  return position + (uint32_t)load(in, position, FLAT_WORD);
}

static int64_t slot_position(message *in, int64_t table, int slot) {
  if (table == 0)
    return 0;
  int64_t vtable = table - load(in, table, FLAT_WORD);
  int64_t entry = (int64_t)(VTABLE_HEADER_SHORTS + slot) * FLAT_SHORT;
  int32_t offset = entry < load(in, vtable, FLAT_SHORT) ? load(in, vtable + entry, FLAT_SHORT) : 0;
  return offset ? table + offset : 0;
}

static int32_t scalar(message *in, int64_t table, int slot, int64_t size, int32_t absent) {
  int64_t position = slot_position(in, table, slot);
  return position ? load(in, position, size) : absent;
}

static int64_t child(message *in, int64_t table, int slot) {
  int64_t position = slot_position(in, table, slot);
  return position ? follow(in, position) : 0;
}

/* Returns the count, and sets where the items start. */
static int64_t vector(message *in, int64_t table, int slot, int64_t item_size, int64_t *items) {
  int64_t position = child(in, table, slot);
  int64_t count = position ? load(in, position, FLAT_WORD) : 0;
  *items = position + FLAT_WORD;
  in->budget -= count * item_size;
  in->is_damaged |= in->budget < 0;
  return contains(in, *items, count * item_size) ? count : 0;
}

static lam_span string(message *in, int64_t table, int slot) {
  int64_t start;
  int64_t size = vector(in, table, slot, 1, &start);
  return (lam_span){in->bytes.data + (size ? start : 0), size};
}

static int32_t bytes_for(message *in, int32_t bits, int32_t fewest, int32_t most) {
  int32_t bytes = bits / CHAR_BIT;
  in->is_damaged |= bytes < fewest || bytes > most || (bits & (bits - 1)) != 0;
  return in->is_damaged ? fewest : bytes;
}

static uint8_t time_unit(message *in, int64_t table, int32_t absent) {
  int32_t unit = scalar(in, table, TIME_UNIT, FLAT_SHORT, absent);
  in->is_damaged |= unit > LAM_NANOS;
  return (uint8_t)unit;
}

static lam_arrow_type read_type(message *in, uint8_t kind, int64_t table) {
  lam_arrow_type type = {.kind = kind};
  if (kind == LAM_ARROW_INTEGER) {
    type.width = bytes_for(in, scalar(in, table, INTEGER_BITS, FLAT_WORD, 0), 1, sizeof(int64_t));
    type.is_unsigned = !scalar(in, table, INTEGER_IS_SIGNED, 1, 0);
  } else if (kind == LAM_ARROW_FLOAT) {
    type.width = LAM_FLOAT16_BYTES << lam_min(scalar(in, table, ONLY_SLOT, FLAT_SHORT, 0), 2);
  } else if (kind == LAM_ARROW_DECIMAL) {
    type.precision = scalar(in, table, DECIMAL_PRECISION, FLAT_WORD, 0);
    type.scale = scalar(in, table, DECIMAL_SCALE, FLAT_WORD, 0);
    int32_t bits = scalar(in, table, DECIMAL_BITS, FLAT_WORD, LAM_DECIMAL128_BYTES * CHAR_BIT);
    type.width = bytes_for(in, bits, sizeof(int32_t), LAM_DECIMAL256_BYTES);
  } else if (kind == LAM_ARROW_DATE) {
    type.width = scalar(in, table, ONLY_SLOT, FLAT_SHORT, 1) ? sizeof(int64_t) : sizeof(int32_t);
  } else if (kind == LAM_ARROW_TIME || kind == LAM_ARROW_DURATION) {
    type.unit = time_unit(in, table, LAM_MILLIS);
    type.width =
        kind == LAM_ARROW_TIME && type.unit <= LAM_MILLIS ? sizeof(int32_t) : sizeof(int64_t);
  } else if (kind == LAM_ARROW_TIMESTAMP) {
    type.unit = time_unit(in, table, LAM_SECONDS);
    type.width = sizeof(int64_t);
    type.zone = string(in, table, TIMESTAMP_ZONE);
  } else if (kind == LAM_ARROW_FIXED_BINARY || kind == LAM_ARROW_FIXED_LIST) {
    type.width = scalar(in, table, ONLY_SLOT, FLAT_WORD, 0);
    in->is_damaged |= type.width < 0;
  } else if (kind == LAM_ARROW_MAP) {
    type.keys_are_sorted = scalar(in, table, ONLY_SLOT, 1, 0);
  }
  return type;
}

static void read_dictionary(message *in, int64_t table, lam_value_type *type) {
  int64_t index_table = child(in, table, DICTIONARY_INDEX_TYPE);
  lam_arrow_type index = {.width = sizeof(int32_t)};
  if (index_table)
    index = read_type(in, LAM_ARROW_INTEGER, index_table);
  type->index_width = (uint8_t)index.width;
  type->index_is_signed = !index.is_unsigned;
  type->dictionary_is_ordered = scalar(in, table, DICTIONARY_IS_ORDERED, 1, 0);
}

static lam_status read_metadata(message *in, int64_t table, int slot, lam_key_values *pairs) {
  int64_t items;
  pairs->count = vector(in, table, slot, FLAT_WORD, &items);
  if (pairs->count > 0)
    LAM_TRY(LAM_NEW(in->arena, pairs->items, pairs->count, in->error));
  for (int64_t index = 0; index < pairs->count; index++) {
    int64_t pair = follow(in, items + index * FLAT_WORD);
    pairs->items[index].present = LAM_BIT(LAM_KEY_VALUE_VALUE);
    pairs->items[index].key = string(in, pair, PAIR_KEY);
    pairs->items[index].value = string(in, pair, PAIR_VALUE);
  }
  return LAM_OK;
}

static lam_status read_fields(message *in, int64_t owner, int slot, lam_field *parent, int depth) {
  int64_t items;
  parent->child_count = vector(in, owner, slot, FLAT_WORD, &items);
  in->is_damaged |= parent->child_count > 0 && depth > LAM_MAX_DEPTH;
  if (in->is_damaged || parent->child_count == 0)
    return LAM_OK;
  LAM_TRY(LAM_NEW(in->arena, parent->children, parent->child_count, in->error));
  for (int64_t index = 0; index < parent->child_count; index++) {
    lam_field *field = &parent->children[index];
    int64_t table = follow(in, items + index * FLAT_WORD);
    uint8_t kind = (uint8_t)scalar(in, table, FIELD_KIND, 1, LAM_ARROW_NONE);
    field->arrow = read_type(in, kind, child(in, table, FIELD_TYPE));
    int64_t dictionary = child(in, table, FIELD_DICTIONARY);
    if (dictionary)
      read_dictionary(in, dictionary, &field->type);
    LAM_TRY(read_metadata(in, table, FIELD_METADATA, &field->metadata));
    LAM_TRY(read_fields(in, table, FIELD_CHILDREN, field, depth + 1));
  }
  return LAM_OK;
}

lam_status lam_arrow_schema_decode(lam_span text, lam_arena *arena, lam_field *root, bool *is_sound,
                                   lam_error *error) {
  message in = {.arena = arena, .error = error};
  LAM_TRY(decode_base64(text, &in));
  in.budget = 2 * in.bytes.size;
  /* The message's length comes first, and since Arrow 0.15 a marker before that. */
  int64_t start = load(&in, 0, FLAT_WORD) == IPC_CONTINUATION ? 2 * FLAT_WORD : FLAT_WORD;
  contains(&in, start, load(&in, start - FLAT_WORD, FLAT_WORD));
  int64_t header = follow(&in, start);
  in.is_damaged |= scalar(&in, header, MESSAGE_HEADER_TYPE, 1, 0) != IPC_HEADER_SCHEMA;
  int64_t schema = child(&in, header, MESSAGE_HEADER);
  *root = (lam_field){.arrow.kind = LAM_ARROW_STRUCT};
  LAM_TRY(read_metadata(&in, schema, SCHEMA_METADATA, &root->metadata));
  LAM_TRY(read_fields(&in, schema, SCHEMA_FIELDS, root, 1));
  *is_sound = !in.is_damaged;
  return LAM_OK;
}
