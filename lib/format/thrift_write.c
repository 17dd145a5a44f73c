/* Writes C structs in Thrift's compact protocol.
 *
 * Each step takes the position to write at and returns the next one, or NULL without memory. */
#include "format/thrift_wire.h"

#include <string.h>

/* Enough for a field's header and for a number, a length or a list's header after it. */
enum { STEP_BYTES = 2 * (1 + LAM_THRIFT_VARINT_MAX_BYTES) };

typedef struct output {
  lam_bytes *bytes;
  uint8_t *end;
  lam_error *error;
  lam_status status;
} output;

static uint8_t *grow(output *out, int64_t size) {
  out->status = lam_bytes_reserve(out->bytes, size, out->error);
  if (out->status != LAM_OK)
    return NULL;
  out->end = out->bytes->data + out->bytes->buffer->capacity;
  return out->bytes->data + out->bytes->size;
}

static inline uint8_t *make_room(output *out, uint8_t *at, int64_t size) {
  if (out->end - at >= size)
    return at;
  out->bytes->size = at - out->bytes->data;
  return grow(out, size);
}

static inline uint8_t *put_varint(uint8_t *at, uint64_t value) {
  for (; value >= LAM_THRIFT_VARINT_MORE; value >>= LAM_THRIFT_VARINT_BITS)
    *at++ = (uint8_t)(value | LAM_THRIFT_VARINT_MORE);
  *at++ = (uint8_t)value;
  return at;
}

static inline uint8_t *put_signed(uint8_t *at, int64_t value) {
  uint64_t doubled = (uint64_t)value << 1;
  return put_varint(at, value < 0 ? ~doubled : doubled);
}

static uint8_t *put_span(output *out, uint8_t *at, const lam_span *span) {
  at = make_room(out, at, span->size);
  if (!at || span->size == 0)
    return at;
  memcpy(at, span->data, (size_t)span->size);
  return at + span->size;
}

static uint8_t *put_struct(output *out, uint8_t *at, const lam_thrift_struct *type,
                           const uint8_t *value);

/* Writes a value that is not a list. There is room for a number. */
static inline uint8_t *put_value(output *out, uint8_t *at, uint8_t kind,
                                 const lam_thrift_struct *type, const void *value) {
  switch (kind) {
  case LAM_THRIFT_I32:
    return put_signed(at, *(const int32_t *)value);
  case LAM_THRIFT_I64:
    return put_signed(at, *(const int64_t *)value);
  case LAM_THRIFT_BINARY:
    return put_span(out, put_varint(at, (uint64_t)((const lam_span *)value)->size), value);
  case LAM_THRIFT_STRUCT:
    return put_struct(out, at, type, value);
  case LAM_THRIFT_ENCODED:
    return put_span(out, at, value);
  case LAM_THRIFT_BOOL:
    *at = *(const bool *)value ? LAM_WIRE_TRUE : LAM_WIRE_FALSE;
    return at + 1;
  case LAM_THRIFT_I8:
    *at = *(const uint8_t *)value;
    return at + 1;
  default:
    *at = LAM_WIRE_STOP;
    return at + 1;
  }
}

static uint8_t *put_list(output *out, uint8_t *at, const lam_thrift_field *field,
                         const void *value) {
  lam_thrift_list list;
  memcpy(&list, value, sizeof list);
  *at++ = (uint8_t)(lam_min(list.count, LAM_NIBBLE_MAX) << LAM_NIBBLE_BITS |
                    lam_wire_type_of(field->item_kind));
  if (list.count >= LAM_NIBBLE_MAX)
    at = put_varint(at, (uint64_t)list.count);
  int64_t size = lam_thrift_item_size(field);
  for (int64_t index = 0; at && index < list.count; index++) {
    at = make_room(out, at, STEP_BYTES);
    at = at ? put_value(out, at, field->item_kind, field->type, list.items + index * size) : NULL;
  }
  return at;
}

static uint8_t *put_struct(output *out, uint8_t *at, const lam_thrift_struct *type,
                           const uint8_t *value) {
  uint32_t remaining;
  memcpy(&remaining, value, sizeof remaining);
  remaining = (remaining | type->required) & ((1U << type->field_limit) - 1);
  for (int last_id = 0; remaining; remaining &= remaining - 1) {
    int id = __builtin_ctz(remaining);
    const lam_thrift_field *field = &type->fields[id];
    if (field->kind == LAM_THRIFT_SKIPPED)
      continue;
    if (!(at = make_room(out, at, STEP_BYTES)))
      return NULL;
    uint8_t wire = lam_wire_type_of(field->kind);
    if (field->kind == LAM_THRIFT_BOOL && !value[field->offset])
      wire = LAM_WIRE_FALSE;
    int step = id - last_id <= LAM_NIBBLE_MAX ? id - last_id : 0;
    *at++ = (uint8_t)(step << LAM_NIBBLE_BITS | wire);
    if (step == 0)
      at = put_signed(at, id);
    last_id = id;
    if (field->kind == LAM_THRIFT_LIST)
      at = put_list(out, at, field, value + field->offset);
    else if (field->kind != LAM_THRIFT_BOOL)
      at = put_value(out, at, field->kind, field->type, value + field->offset);
    if (!at)
      return NULL;
  }
  if ((at = make_room(out, at, 1)))
    *at++ = LAM_WIRE_STOP;
  return at;
}

lam_status lam_thrift_write(const lam_thrift_struct *type, const void *value, lam_bytes *bytes,
                            lam_error *error) {
  output out = {.bytes = bytes, .error = error};
  uint8_t *at = grow(&out, STEP_BYTES);
  at = at ? put_struct(&out, at, type, value) : NULL;
  if (at)
    bytes->size = at - bytes->data;
  return out.status;
}
