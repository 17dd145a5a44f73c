/* The vocabulary of Thrift's compact protocol, which its reader and writer share.
 *
 * A field starts with one byte:  | id minus the last id (4 bits) | wire type (4 bits) |
 * A list starts with one byte:   | item count (4 bits)           | wire type (4 bits) |
 * An id difference of 0, or a count of 15, says that the real number follows as a varint. */
#ifndef LAM_FORMAT_THRIFT_WIRE_H
#define LAM_FORMAT_THRIFT_WIRE_H

#include "format/thrift.h"

enum lam_wire_type {
  LAM_WIRE_STOP,
  LAM_WIRE_TRUE,
  LAM_WIRE_FALSE,
  LAM_WIRE_I8,
  LAM_WIRE_I16,
  LAM_WIRE_I32,
  LAM_WIRE_I64,
  LAM_WIRE_DOUBLE,
  LAM_WIRE_BINARY,
  LAM_WIRE_LIST,
  LAM_WIRE_SET,
  LAM_WIRE_MAP,
  LAM_WIRE_STRUCT,
  LAM_WIRE_UUID
};

enum {
  LAM_NIBBLE_BITS = 4,
  LAM_NIBBLE_MAX = 15,
  LAM_THRIFT_VARINT_BITS = 7,
  LAM_THRIFT_VARINT_MORE = 0x80,
  LAM_THRIFT_VARINT_MAX_BYTES = 10
};

/* The layout of every LAM_LIST_OF. Access it through memcpy, as the item types differ. */
typedef struct lam_thrift_list {
  uint8_t *items;
  int64_t count;
} lam_thrift_list;

static inline uint8_t lam_wire_type_of(uint8_t kind) {
  static const uint8_t wire_types[] = {
      [LAM_THRIFT_BOOL] = LAM_WIRE_TRUE,      [LAM_THRIFT_I8] = LAM_WIRE_I8,
      [LAM_THRIFT_I32] = LAM_WIRE_I32,        [LAM_THRIFT_I64] = LAM_WIRE_I64,
      [LAM_THRIFT_BINARY] = LAM_WIRE_BINARY,  [LAM_THRIFT_STRUCT] = LAM_WIRE_STRUCT,
      [LAM_THRIFT_ENCODED] = LAM_WIRE_STRUCT, [LAM_THRIFT_MARKER] = LAM_WIRE_STRUCT,
      [LAM_THRIFT_LIST] = LAM_WIRE_LIST};
  return wire_types[kind];
}

static inline int64_t lam_thrift_item_size(const lam_thrift_field *list) {
  switch (list->item_kind) {
  case LAM_THRIFT_BOOL:
    return sizeof(bool);
  case LAM_THRIFT_I32:
    return sizeof(int32_t);
  case LAM_THRIFT_I64:
    return sizeof(int64_t);
  case LAM_THRIFT_STRUCT:
    return list->type->size;
  default:
    return sizeof(lam_span);
  }
}

#endif
