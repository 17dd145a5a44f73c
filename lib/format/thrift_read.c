/* Reads Thrift's compact protocol into C structs, and skips what the tables do not name.
 *
 * Each step takes a position and returns the next one, or NULL once it has recorded a fault. The
 * position travels by value so that it stays in a register. */
#include "format/thrift_wire.h"

#include <string.h>

#define STEP static inline __attribute__((always_inline)) const uint8_t *

enum { UUID_BYTES = 16 };

typedef struct cursor {
  const uint8_t *end;
  lam_arena *arena;
  lam_error *error;
  lam_status status;
  bool is_truncated;
} cursor;

typedef struct list_header {
  int64_t count;
  uint8_t wire;
} list_header;

static __attribute__((cold)) const uint8_t *malformed(cursor *in, const char *fault) {
  in->status = LAM_FAIL(in->error, LAM_ERROR_INVALID, "the metadata %s", fault);
  return NULL;
}

static __attribute__((cold)) const uint8_t *truncated(cursor *in) {
  in->is_truncated = true;
  return malformed(in, "ends in the middle of a value");
}

STEP read_varint(cursor *in, const uint8_t *at, const uint8_t *end, uint64_t *value) {
  if (__builtin_expect(at < end && *at < LAM_THRIFT_VARINT_MORE, 1)) {
    *value = *at;
    return at + 1;
  }
  *value = 0;
  for (int index = 0; index < LAM_THRIFT_VARINT_MAX_BYTES; index++) {
    if (at == end)
      return truncated(in);
    uint8_t byte = *at++;
    *value |= (uint64_t)(byte & (LAM_THRIFT_VARINT_MORE - 1)) << (index * LAM_THRIFT_VARINT_BITS);
    if (byte < LAM_THRIFT_VARINT_MORE)
      return at;
  }
  return malformed(in, "has a number that is too long");
}

/* As in Thrift's own readers, bits that the type lacks are dropped before the sign is restored. */
STEP read_signed(cursor *in, const uint8_t *at, const uint8_t *end, uint64_t bits, int64_t *value) {
  uint64_t zigzag;
  at = read_varint(in, at, end, &zigzag);
  zigzag &= bits;
  *value = (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
  return at;
}

/* A count of bytes or of items, each of which takes at least a byte. */
STEP read_count(cursor *in, const uint8_t *at, const uint8_t *end, int64_t *count) {
  uint64_t value;
  at = read_varint(in, at, end, &value);
  *count = (int64_t)value;
  if (__builtin_expect(at && value > (uint64_t)(end - at), 0))
    return value > INT32_MAX ? malformed(in, "has an impossible length") : truncated(in);
  return at;
}

STEP read_list_header(cursor *in, const uint8_t *at, const uint8_t *end, list_header *list) {
  *list = (list_header){0};
  if (at == end)
    return truncated(in);
  list->wire = *at & LAM_NIBBLE_MAX;
  list->count = *at++ >> LAM_NIBBLE_BITS;
  return list->count == LAM_NIBBLE_MAX ? read_count(in, at, end, &list->count) : at;
}

STEP skip_bytes(cursor *in, const uint8_t *at, const uint8_t *end, int64_t size) {
  return size <= end - at ? at + size : truncated(in);
}

STEP skip_varint(cursor *in, const uint8_t *at, const uint8_t *end) {
  uint64_t ignored;
  return read_varint(in, at, end, &ignored);
}

STEP skip_binary(cursor *in, const uint8_t *at, const uint8_t *end) {
  int64_t size;
  at = read_count(in, at, end, &size);
  return at ? at + size : NULL;
}

static bool is_integer(uint8_t wire) {
  return wire >= LAM_WIRE_I16 && wire <= LAM_WIRE_I64;
}

static bool is_bool(uint8_t wire) {
  return wire == LAM_WIRE_TRUE || wire == LAM_WIRE_FALSE;
}

static const uint8_t *skip_struct(cursor *in, const uint8_t *at, int depth);
static const uint8_t *skip_list(cursor *in, const uint8_t *at, int depth);
static const uint8_t *skip_rare(cursor *in, const uint8_t *at, uint8_t wire, int depth);

/* Skips a value as a list holds it. In a struct, a bool has no byte of its own. */
STEP skip_value(cursor *in, const uint8_t *at, const uint8_t *end, uint8_t wire, int depth) {
  if (is_integer(wire))
    return skip_varint(in, at, end);
  if (wire == LAM_WIRE_BINARY)
    return skip_binary(in, at, end);
  if (wire == LAM_WIRE_STRUCT)
    return skip_struct(in, at, depth + 1);
  if (wire == LAM_WIRE_LIST)
    return skip_list(in, at, depth + 1);
  return skip_rare(in, at, wire, depth);
}

static const uint8_t *skip_map(cursor *in, const uint8_t *at, int depth) {
  if (depth > LAM_THRIFT_MAX_NESTING)
    return malformed(in, "nests too deeply");
  int64_t count;
  at = read_count(in, at, in->end, &count);
  if (!at || count == 0)
    return at;
  uint8_t wires = *at++;
  for (int64_t index = 0; at && index < count; index++) {
    at = skip_value(in, at, in->end, wires >> LAM_NIBBLE_BITS, depth);
    at = at ? skip_value(in, at, in->end, wires & LAM_NIBBLE_MAX, depth) : NULL;
  }
  return at;
}

static __attribute__((noinline)) const uint8_t *skip_rare(cursor *in, const uint8_t *at,
                                                          uint8_t wire, int depth) {
  switch (wire) {
  case LAM_WIRE_TRUE:
  case LAM_WIRE_FALSE:
  case LAM_WIRE_I8:
    return skip_bytes(in, at, in->end, 1);
  case LAM_WIRE_DOUBLE:
    return skip_bytes(in, at, in->end, sizeof(double));
  case LAM_WIRE_UUID:
    return skip_bytes(in, at, in->end, UUID_BYTES);
  case LAM_WIRE_SET:
    return skip_list(in, at, depth + 1);
  case LAM_WIRE_MAP:
    return skip_map(in, at, depth + 1);
  default:
    return malformed(in, "has a value of no known type");
  }
}

static const uint8_t *skip_list(cursor *in, const uint8_t *at, int depth) {
  if (depth > LAM_THRIFT_MAX_NESTING)
    return malformed(in, "nests too deeply");
  const uint8_t *end = in->end;
  list_header list;
  at = read_list_header(in, at, end, &list);
  for (int64_t index = 0; at && index < list.count; index++)
    at = skip_value(in, at, end, list.wire, depth);
  return at;
}

static const uint8_t *skip_struct(cursor *in, const uint8_t *at, int depth) {
  if (depth > LAM_THRIFT_MAX_NESTING)
    return malformed(in, "nests too deeply");
  const uint8_t *end = in->end;
  while (at) {
    if (at == end)
      return truncated(in);
    uint8_t header = *at++;
    uint8_t wire = header & LAM_NIBBLE_MAX;
    if (wire == LAM_WIRE_STOP)
      break;
    if (__builtin_expect(header == wire, 0) && !(at = skip_varint(in, at, end)))
      break;
    if (!is_bool(wire))
      at = skip_value(in, at, end, wire, depth);
  }
  return at;
}

static const uint8_t *read_struct(cursor *in, const uint8_t *at, const lam_thrift_struct *type,
                                  uint8_t *value, int depth);

/* Reads a value that is not a list. */
STEP read_value(cursor *in, const uint8_t *at, uint8_t kind, const lam_thrift_struct *type,
                void *value, int depth) {
  const uint8_t *end = in->end;
  const uint8_t *start = at;
  int64_t number;
  switch (kind) {
  case LAM_THRIFT_I32:
    at = read_signed(in, at, end, UINT32_MAX, &number);
    *(int32_t *)value = (int32_t)number;
    return at;
  case LAM_THRIFT_I64:
    return read_signed(in, at, end, UINT64_MAX, value);
  case LAM_THRIFT_BINARY:
    at = read_count(in, at, end, &number);
    *(lam_span *)value = (lam_span){at, number};
    return at ? at + number : NULL;
  case LAM_THRIFT_STRUCT:
    return read_struct(in, at, type, value, depth + 1);
  case LAM_THRIFT_ENCODED:
    at = skip_struct(in, at, depth + 1);
    *(lam_span *)value = (lam_span){start, at ? at - start : 0};
    return at;
  case LAM_THRIFT_MARKER:
    return skip_struct(in, at, depth + 1);
  default:
    if (at == end)
      return truncated(in);
    *(uint8_t *)value = kind == LAM_THRIFT_BOOL ? *at == LAM_WIRE_TRUE : *at;
    return at + 1;
  }
}

/* Some writers give a list of integers the wrong width, which does not matter if they fit both. */
static bool holds_kind(cursor in, const uint8_t *at, list_header list, uint8_t kind) {
  uint8_t expected = lam_wire_type_of(kind);
  if (list.wire == expected || !is_integer(list.wire) || !is_integer(expected))
    return list.wire == expected || (is_bool(list.wire) && is_bool(expected));
  uint64_t zigzag = 0, greatest = list.wire == LAM_WIRE_I16 ? UINT16_MAX : UINT32_MAX;
  for (; at && list.count > 0 && zigzag <= greatest; list.count--)
    at = read_varint(&in, at, in.end, &zigzag);
  return zigzag <= greatest;
}

static const uint8_t *read_list(cursor *in, const uint8_t *at, const lam_thrift_field *field,
                                void *value, int depth) {
  list_header header;
  at = read_list_header(in, at, in->end, &header);
  if (!at)
    return NULL;
  lam_thrift_list list = {.count = header.count};
  int64_t size = lam_thrift_item_size(field);
  if (list.count > 0) {
    if (!holds_kind(*in, at, header, field->item_kind))
      return malformed(in, "has a list of the wrong type");
    /* A struct takes far more memory than bytes, so the bytes must at least be there. */
    const lam_thrift_struct *type = field->item_kind == LAM_THRIFT_STRUCT ? field->type : NULL;
    if (type &&
        list.count * (1 + __builtin_popcount(type->required & ~type->often_omitted)) > in->end - at)
      return truncated(in);
    in->status = lam_arena_take_zeroed(in->arena, list.count, size, &list.items, in->error);
    if (in->status != LAM_OK)
      return NULL;
  }
  for (int64_t index = 0; at && index < list.count; index++)
    at = read_value(in, at, field->item_kind, field->type, list.items + index * size, depth);
  memcpy(value, &list, sizeof list);
  return at;
}

static __attribute__((cold)) const uint8_t *lacks(cursor *in, const lam_thrift_struct *type,
                                                  uint32_t missing) {
  in->status = LAM_FAIL(in->error, LAM_ERROR_INVALID, "the metadata has a %s without its %s",
                        type->name, type->fields[__builtin_ctz(missing)].name);
  return NULL;
}

/* The tables do not recurse, so `depth` needs a check only where values are skipped. */
static const uint8_t *read_struct(cursor *in, const uint8_t *at, const lam_thrift_struct *type,
                                  uint8_t *value, int depth) {
  const uint8_t *end = in->end;
  uint32_t present = 0;
  int64_t id = 0;
  for (;;) {
    if (at == end)
      return truncated(in);
    uint8_t header = *at++;
    uint8_t wire = header & LAM_NIBBLE_MAX;
    if (wire == LAM_WIRE_STOP)
      break;
    id += header >> LAM_NIBBLE_BITS;
    if (header == wire && !(at = read_signed(in, at, end, UINT32_MAX, &id)))
      return NULL;
    id = (int16_t)id;
    const lam_thrift_field *field = &type->fields[id > 0 && id < type->field_limit ? id : 0];
    /* As in Thrift's own readers, a field of an unexpected type counts as an unknown one. */
    if ((wire == LAM_WIRE_FALSE ? LAM_WIRE_TRUE : wire) != lam_wire_type_of(field->kind)) {
      at = is_bool(wire) ? at : skip_value(in, at, end, wire, depth);
    } else if (present & 1U << id) {
      return malformed(in, "has a field twice");
    } else {
      present |= 1U << id;
      if (field->kind == LAM_THRIFT_BOOL)
        value[field->offset] = wire == LAM_WIRE_TRUE;
      else if (field->kind == LAM_THRIFT_LIST)
        at = read_list(in, at, field, value + field->offset, depth + 1);
      else
        at = read_value(in, at, field->kind, field->type, value + field->offset, depth);
    }
    if (!at)
      return NULL;
  }
  memcpy(value, &present, sizeof present);
  uint32_t missing = type->required & ~type->often_omitted & ~present;
  return missing ? lacks(in, type, missing) : at;
}

lam_status lam_thrift_read(const lam_thrift_struct *type, lam_span bytes, lam_arena *arena,
                           void *value, int64_t *used, lam_error *error) {
  cursor in = {.arena = arena, .error = error};
  memset(value, 0, (size_t)type->size);
  const uint8_t *after = NULL;
  if (bytes.size > 0) {
    in.end = bytes.data + bytes.size;
    after = read_struct(&in, bytes.data, type, value, 1);
  } else {
    truncated(&in);
  }
  if (after)
    *used = after - bytes.data;
  else
    *used = in.is_truncated ? -1 : 0;
  return in.status;
}
