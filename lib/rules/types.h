/* Parquet's enumerations, and how a leaf column's values correspond to Arrow's. */
#ifndef LAM_RULES_TYPES_H
#define LAM_RULES_TYPES_H

#include "core/base.h"

/* Fields nest at most this deep as Arrow counts them, so that a level fits in a byte. */
enum { LAM_MAX_DEPTH = 64 };

enum lam_physical {
  LAM_BOOLEAN = 0,
  LAM_INT32 = 1,
  LAM_INT64 = 2,
  LAM_INT96 = 3,
  LAM_FLOAT = 4,
  LAM_DOUBLE = 5,
  LAM_BYTE_ARRAY = 6,
  LAM_FIXED_LEN_BYTE_ARRAY = 7
};

enum lam_encoding {
  LAM_PLAIN = 0,
  LAM_PLAIN_DICTIONARY = 2,
  LAM_RLE = 3,
  LAM_BIT_PACKED = 4,
  LAM_DELTA_BINARY_PACKED = 5,
  LAM_DELTA_LENGTH_BYTE_ARRAY = 6,
  LAM_DELTA_BYTE_ARRAY = 7,
  LAM_RLE_DICTIONARY = 8,
  LAM_BYTE_STREAM_SPLIT = 9
};

enum lam_codec {
  LAM_UNCOMPRESSED = 0,
  LAM_SNAPPY = 1,
  LAM_GZIP = 2,
  LAM_LZO = 3,
  LAM_BROTLI = 4,
  LAM_LZ4_HADOOP = 5, /* Hadoop's frames or, from some writers, one raw block */
  LAM_ZSTD = 6,
  LAM_LZ4_RAW = 7
};

enum lam_page_type {
  LAM_DATA_PAGE = 0,
  LAM_INDEX_PAGE = 1,
  LAM_DICTIONARY_PAGE = 2,
  LAM_DATA_PAGE_V2 = 3
};

/* How Arrow stores a field. */
enum lam_layout {
  LAM_LAYOUT_NULL,
  LAM_LAYOUT_BITS,
  LAM_LAYOUT_FIXED,
  LAM_LAYOUT_BYTES, /* 32-bit offsets */
  LAM_LAYOUT_LARGE_BYTES,
  LAM_LAYOUT_BYTE_VIEWS,
  LAM_LAYOUT_STRUCT,
  LAM_LAYOUT_LIST, /* maps too */
  LAM_LAYOUT_LARGE_LIST,
  LAM_LAYOUT_FIXED_LIST,
  LAM_LAYOUT_LIST_VIEW,
  LAM_LAYOUT_LARGE_LIST_VIEW
};

/* What turns a stored value into Arrow's, and back. */
enum lam_conversion {
  LAM_CONVERT_NONE,
  LAM_CONVERT_SIGNED,      /* little-endian integers of another width: int8, decimal as INT64 */
  LAM_CONVERT_UNSIGNED,    /* uint8 and uint16 as INT32 */
  LAM_CONVERT_BIG_ENDIAN,  /* a decimal as FIXED_LEN_BYTE_ARRAY or, on reading, BYTE_ARRAY */
  LAM_CONVERT_INT96_NANOS, /* these three only on reading */
  LAM_CONVERT_INT96_MICROS,
  LAM_CONVERT_INT96_MILLIS,
  LAM_CONVERT_SECONDS, /* only on writing: a time or timestamp in seconds, as milliseconds */
  LAM_CONVERT_DATE64   /* only on writing: milliseconds, as days */
};

/* How stored values compare, for statistics. */
enum lam_order {
  LAM_ORDER_NONE,
  LAM_ORDER_SIGNED,   /* INT32, INT64 */
  LAM_ORDER_UNSIGNED, /* INT32, INT64, BOOLEAN */
  LAM_ORDER_FLOAT,    /* FLOAT, DOUBLE, and float16 as FIXED_LEN_BYTE_ARRAY */
  LAM_ORDER_BYTES,
  LAM_ORDER_DECIMAL_BYTES /* big-endian two's complement */
};

/* A leaf's values. For an Arrow dictionary these are the dictionary's values. It has no padding,
 * so that memcmp compares two. */
typedef struct lam_value_type {
  int32_t physical_width; /* bytes; 1 for BOOLEAN, 0 for BYTE_ARRAY */
  int32_t arrow_width;    /* bytes for LAM_LAYOUT_FIXED, otherwise 0 */
  uint8_t physical;       /* enum lam_physical */
  uint8_t layout;         /* enum lam_layout */
  uint8_t conversion;     /* enum lam_conversion */
  uint8_t order;          /* enum lam_order */
  bool is_text;           /* must be UTF-8 */
  uint8_t index_width;    /* bytes of an Arrow dictionary's index; 0 if it is not a dictionary */
  bool index_is_signed;
  bool dictionary_is_ordered;
} lam_value_type;

/* What the levels of an entry say about one field on the way to its leaf. The entry starts a slot
 * of the field's array if its repetition level is at most `repetition` and its definition level is
 * at least `slot`; that slot is not null if the definition level is at least `valid`. A leaf's
 * `repetition` and `valid` are its column's maximum levels. */
typedef struct lam_levels {
  uint8_t repetition; /* the number of lists above the field */
  uint8_t slot;       /* 0, or the `valid` of the nearest list above, plus one */
  uint8_t valid;      /* the parent's `valid`, plus one under a list, plus one if nullable */
} lam_levels;

#endif
