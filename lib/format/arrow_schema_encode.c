/* Encodes ARROW:schema, front to back: a table comes first, and what it points at is linked to
 * its slots as it is appended. Every slot is one word, which also spells any narrower scalar. */
#include "format/arrow_schema.h"

#include <limits.h>

/* After a failure, writes do nothing. */
typedef struct message {
  lam_bytes bytes;
  int32_t dictionaries;
  lam_status status;
  lam_error *error;
} message;

/* Appends zeros, starting at a multiple of `alignment`, and returns where. */
static int64_t append(message *out, int64_t size, int64_t alignment) {
  int64_t start = lam_round_up(out->bytes.size, alignment);
  int64_t extra = start + size - out->bytes.size;
  if (out->status == LAM_OK)
    out->status = lam_bytes_reserve(&out->bytes, extra, out->error);
  if (out->status == LAM_OK) {
    memset(out->bytes.data + out->bytes.size, 0, (size_t)extra);
    out->bytes.size += extra;
  }
  return start;
}

static void store(message *out, int64_t position, int64_t value, size_t size) {
  if (out->status == LAM_OK)
    memcpy(out->bytes.data + position, &value, size);
}

static int64_t slot_of(int64_t table, int64_t slot) {
  return table + (slot + 1) * FLAT_WORD;
}

static void set(message *out, int64_t table, int slot, int64_t value) {
  store(out, slot_of(table, slot), value, FLAT_WORD);
}

/* Appends a table whose slots are all present but those in `absent`, and links it from `link`. */
static int64_t add_table(message *out, int64_t link, int slots, uint32_t absent) {
  int64_t vtable_size = (int64_t)(VTABLE_HEADER_SHORTS + slots) * FLAT_SHORT;
  int64_t vtable = append(out, vtable_size, FLAT_SHORT);
  int64_t table = append(out, slot_of(0, slots), FLAT_WORD);
  store(out, vtable, vtable_size, FLAT_SHORT);
  store(out, vtable + FLAT_SHORT, slot_of(0, slots), FLAT_SHORT);
  for (int64_t slot = 0; slot < slots; slot++)
    store(out, vtable + (VTABLE_HEADER_SHORTS + slot) * FLAT_SHORT,
          absent & LAM_BIT(slot) ? 0 : slot_of(0, slot), FLAT_SHORT);
  store(out, table, table - vtable, FLAT_WORD);
  store(out, link, table - link, FLAT_WORD);
  return table;
}

/* Returns the vector's position, for which slot_of gives the items'. */
static int64_t add_vector(message *out, int64_t link, int64_t count, int64_t size) {
  int64_t vector = append(out, FLAT_WORD + size, FLAT_WORD);
  store(out, vector, count, FLAT_WORD);
  store(out, link, vector - link, FLAT_WORD);
  return vector;
}

static void add_string(message *out, int64_t link, lam_span text) {
  int64_t vector = add_vector(out, link, text.size, text.size + 1);
  if (out->status == LAM_OK && text.size > 0)
    memcpy(out->bytes.data + vector + FLAT_WORD, text.data, (size_t)text.size);
}

static void add_scalars(message *out, int64_t link, int count, const int32_t *values) {
  int64_t table = add_table(out, link, count, 0);
  for (int slot = 0; slot < count; slot++)
    set(out, table, slot, values[slot]);
}

static void add_timestamp(message *out, int64_t link, const lam_arrow_type *type) {
  int64_t table =
      add_table(out, link, TIMESTAMP_SLOTS, type->zone.size ? 0 : LAM_BIT(TIMESTAMP_ZONE));
  set(out, table, TIMESTAMP_UNIT, type->unit);
  if (type->zone.size > 0)
    add_string(out, slot_of(table, TIMESTAMP_ZONE), type->zone);
}

static void add_type(message *out, int64_t link, const lam_arrow_type *type) {
  switch (type->kind) {
  case LAM_ARROW_INTEGER:
    add_scalars(out, link, INTEGER_SLOTS, (int32_t[]){type->width * CHAR_BIT, !type->is_unsigned});
    break;
  case LAM_ARROW_FLOAT: /* half, single and double are 0, 1 and 2 */
    add_scalars(out, link, 1, (int32_t[]){type->width / (int32_t)sizeof(float)});
    break;
  case LAM_ARROW_DECIMAL:
    add_scalars(out, link, DECIMAL_SLOTS,
                (int32_t[]){type->precision, type->scale, type->width * CHAR_BIT});
    break;
  case LAM_ARROW_DATE:
    add_scalars(out, link, 1, (int32_t[]){type->width == sizeof(int64_t)});
    break;
  case LAM_ARROW_TIME:
    add_scalars(out, link, TIME_SLOTS, (int32_t[]){type->unit, type->width * CHAR_BIT});
    break;
  case LAM_ARROW_TIMESTAMP:
    add_timestamp(out, link, type);
    break;
  case LAM_ARROW_DURATION:
    add_scalars(out, link, 1, (int32_t[]){type->unit});
    break;
  case LAM_ARROW_FIXED_BINARY:
  case LAM_ARROW_FIXED_LIST:
    add_scalars(out, link, 1, &type->width);
    break;
  case LAM_ARROW_MAP:
    add_scalars(out, link, 1, (int32_t[]){type->keys_are_sorted});
    break;
  default:
    add_table(out, link, 0, 0);
  }
}

/* The id is 64 bits wide, so it gets an aligned place of its own after the other slots. */
static void add_dictionary(message *out, int64_t link, const lam_value_type *type) {
  int64_t table = add_table(out, link, DICTIONARY_SLOTS, 0);
  int64_t id = append(out, sizeof(int64_t), sizeof(int64_t));
  if (out->status != LAM_OK)
    return;
  int32_t distance;
  memcpy(&distance, out->bytes.data + table, sizeof distance);
  int64_t vtable = table - distance;
  store(out, vtable + FLAT_SHORT, out->bytes.size - table, FLAT_SHORT);
  store(out, vtable + (int64_t)(VTABLE_HEADER_SHORTS + DICTIONARY_ID) * FLAT_SHORT, id - table,
        FLAT_SHORT);
  store(out, id, out->dictionaries++, sizeof(int64_t));
  set(out, table, DICTIONARY_IS_ORDERED, type->dictionary_is_ordered);
  lam_arrow_type index = {
      .kind = LAM_ARROW_INTEGER, .width = type->index_width, .is_unsigned = !type->index_is_signed};
  add_type(out, slot_of(table, DICTIONARY_INDEX_TYPE), &index);
}

static void add_metadata(message *out, int64_t link, const lam_key_values *pairs) {
  int64_t vector = add_vector(out, link, pairs->count, pairs->count * FLAT_WORD);
  for (int64_t index = 0; index < pairs->count; index++) {
    int64_t pair = add_table(out, slot_of(vector, index), PAIR_SLOTS, 0);
    add_string(out, slot_of(pair, PAIR_KEY), pairs->items[index].key);
    add_string(out, slot_of(pair, PAIR_VALUE), pairs->items[index].value);
  }
}

static void add_fields(message *out, int64_t link, const lam_field *parent) {
  int64_t vector = add_vector(out, link, parent->child_count, parent->child_count * FLAT_WORD);
  for (int64_t index = 0; index < parent->child_count; index++) {
    const lam_field *field = &parent->children[index];
    uint32_t absent = (field->type.index_width ? 0 : LAM_BIT(FIELD_DICTIONARY)) |
                      (field->metadata.count ? 0 : LAM_BIT(FIELD_METADATA));
    int64_t table = add_table(out, slot_of(vector, index), FIELD_SLOTS, absent);
    set(out, table, FIELD_NULLABLE, field->nullable);
    set(out, table, FIELD_KIND, field->arrow.kind);
    add_string(out, slot_of(table, FIELD_NAME), lam_span_of(field->name));
    add_type(out, slot_of(table, FIELD_TYPE), &field->arrow);
    if (field->type.index_width)
      add_dictionary(out, slot_of(table, FIELD_DICTIONARY), &field->type);
    add_fields(out, slot_of(table, FIELD_CHILDREN), field);
    if (field->metadata.count)
      add_metadata(out, slot_of(table, FIELD_METADATA), &field->metadata);
  }
}

static lam_status encode_base64(const lam_bytes *bytes, lam_arena *arena, lam_span *text,
                                lam_error *error) {
  enum { GROUP_BYTES = 3, GROUP_DIGITS = 4 };
  int64_t size = lam_divide_up(bytes->size, GROUP_BYTES) * GROUP_DIGITS;
  uint8_t *digits;
  LAM_TRY(LAM_TAKE(arena, digits, size, error));
  for (int64_t index = 0; index < size; index++) {
    int64_t byte = index * BASE64_BITS / CHAR_BIT;
    if (byte >= bytes->size) {
      digits[index] = '=';
      continue;
    }
    int pair = bytes->data[byte] << CHAR_BIT | (byte + 1 < bytes->size ? bytes->data[byte + 1] : 0);
    int shift = 2 * CHAR_BIT - BASE64_BITS - (int)(index * BASE64_BITS % CHAR_BIT);
    digits[index] = (uint8_t)LAM_BASE64_DIGITS[(pair >> shift) & ((1 << BASE64_BITS) - 1)];
  }
  *text = (lam_span){digits, size};
  return LAM_OK;
}

lam_status lam_arrow_schema_encode(const lam_field *root, lam_arena *arena, lam_span *text,
                                   lam_error *error) {
  message out = {.bytes.pool = arena->pool, .error = error};
  append(&out, IPC_ALIGNMENT + FLAT_WORD, 1);
  int64_t header = add_table(&out, IPC_ALIGNMENT, MESSAGE_SLOTS, 0);
  set(&out, header, MESSAGE_VERSION, IPC_VERSION_5);
  set(&out, header, MESSAGE_HEADER_TYPE, IPC_HEADER_SCHEMA);
  int64_t schema = add_table(&out, slot_of(header, MESSAGE_HEADER), SCHEMA_SLOTS,
                             root->metadata.count ? 0 : LAM_BIT(SCHEMA_METADATA));
  add_fields(&out, slot_of(schema, SCHEMA_FIELDS), root);
  if (root->metadata.count)
    add_metadata(&out, slot_of(schema, SCHEMA_METADATA), &root->metadata);
  int64_t size = append(&out, 0, IPC_ALIGNMENT);
  store(&out, 0, IPC_CONTINUATION, FLAT_WORD);
  store(&out, FLAT_WORD, size - IPC_ALIGNMENT, FLAT_WORD);
  if (out.status == LAM_OK)
    out.status = encode_base64(&out.bytes, arena, text, error);
  lam_bytes_clear(&out.bytes);
  return out.status;
}
