/* The layout of ARROW:schema: base64 of an Arrow IPC message, which is a flatbuffer.
 *
 * A flatbuffer table starts with the distance back to its vtable. A vtable is 16-bit numbers: its
 * own size, the table's size, and each field's place in the table, 0 if absent. Tables, vectors and
 * strings are reached by 32-bit offsets that point forward from where they are stored. */
#ifndef LAM_FORMAT_ARROW_SCHEMA_H
#define LAM_FORMAT_ARROW_SCHEMA_H

#include "format/schema_steps.h"

#define LAM_BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

enum { BASE64_BITS = 6, FLAT_WORD = 4, FLAT_SHORT = 2, VTABLE_HEADER_SHORTS = 2 };
enum { IPC_CONTINUATION = -1, IPC_VERSION_5 = 4, IPC_HEADER_SCHEMA = 1, IPC_ALIGNMENT = 8 };

/* The fields of each table, in the order of Arrow's Message.fbs and Schema.fbs. */
enum { MESSAGE_VERSION, MESSAGE_HEADER_TYPE, MESSAGE_HEADER, MESSAGE_SLOTS };
enum { SCHEMA_ENDIANNESS, SCHEMA_FIELDS, SCHEMA_METADATA, SCHEMA_SLOTS };
enum {
  FIELD_NAME,
  FIELD_NULLABLE,
  FIELD_KIND,
  FIELD_TYPE,
  FIELD_DICTIONARY,
  FIELD_CHILDREN,
  FIELD_METADATA,
  FIELD_SLOTS
};
enum { PAIR_KEY, PAIR_VALUE, PAIR_SLOTS };
enum { DICTIONARY_ID, DICTIONARY_INDEX_TYPE, DICTIONARY_IS_ORDERED, DICTIONARY_SLOTS };
enum { INTEGER_BITS, INTEGER_IS_SIGNED, INTEGER_SLOTS };
enum { DECIMAL_PRECISION, DECIMAL_SCALE, DECIMAL_BITS, DECIMAL_SLOTS };
enum { TIME_UNIT, TIME_BITS, TIME_SLOTS };
enum { TIMESTAMP_UNIT, TIMESTAMP_ZONE, TIMESTAMP_SLOTS };
enum { ONLY_SLOT }; /* of the other types that have a parameter */

#endif
