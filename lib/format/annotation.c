/* Translates between logical types, converted types and the text form of annotation.h. */
#include "format/annotation.h"
#include "format/arrow_type.h"
#include "format/key_values.h"

#include <stdio.h>
#include <stdlib.h>

/* What a converted type means. `size` is a unit or a bit width; `flag` is UTC or signed. */
typedef struct converted_type {
  uint8_t logical, size;
  bool flag;
} converted_type;

/* Indexed by the ConvertedType enumeration. */
static const converted_type converted_types[] = {
    {LAM_LOGICAL_STRING, 0, false},
    {LAM_LOGICAL_MAP, 0, false},
    {LAM_LOGICAL_MAP, 0, false}, /* MAP_KEY_VALUE, which old writers put in place of MAP */
    {LAM_LOGICAL_LIST, 0, false},
    {LAM_LOGICAL_ENUM, 0, false},
    {LAM_LOGICAL_DECIMAL, 0, false},
    {LAM_LOGICAL_DATE, 0, false},
    {LAM_LOGICAL_TIME, LAM_MILLIS, true},
    {LAM_LOGICAL_TIME, LAM_MICROS, true},
    {LAM_LOGICAL_TIMESTAMP, LAM_MILLIS, true},
    {LAM_LOGICAL_TIMESTAMP, LAM_MICROS, true},
    {LAM_LOGICAL_INTEGER, 8, false},
    {LAM_LOGICAL_INTEGER, 16, false},
    {LAM_LOGICAL_INTEGER, 32, false},
    {LAM_LOGICAL_INTEGER, 64, false},
    {LAM_LOGICAL_INTEGER, 8, true},
    {LAM_LOGICAL_INTEGER, 16, true},
    {LAM_LOGICAL_INTEGER, 32, true},
    {LAM_LOGICAL_INTEGER, 64, true},
    {LAM_LOGICAL_JSON, 0, false},
    {LAM_LOGICAL_BSON, 0, false},
    {LAM_LOGICAL_INTERVAL, 0, false},
};

static lam_logical_type from_converted(const lam_schema_element *element) {
  lam_logical_type logical = {0};
  if (!LAM_HAS(element, LAM_ELEMENT_CONVERTED_TYPE) || element->converted_type < 0 ||
      element->converted_type >= LAM_COUNT_OF(converted_types))
    return logical;
  converted_type meaning = converted_types[element->converted_type];
  logical.present = LAM_BIT(meaning.logical);
  logical.decimal = (lam_decimal_type){.scale = element->scale, .precision = element->precision};
  if (meaning.logical == LAM_LOGICAL_INTEGER) {
    logical.integer.bit_width = (int8_t)meaning.size;
    logical.integer.is_signed = meaning.flag;
  } else {
    logical.time.unit.present = LAM_BIT(meaning.size);
    logical.time.is_adjusted_to_utc = meaning.flag;
  }
  return logical;
}

static bool has_length(const lam_schema_element *element, int32_t length) {
  return element->type == LAM_FIXED_LEN_BYTE_ARRAY && element->type_length == length;
}

static bool holds_digits(const lam_schema_element *element, int32_t digits) {
  const int32_t ample = 2 * LAM_DECIMAL256_BYTES;
  if (element->type == LAM_INT32 || element->type == LAM_INT64)
    return digits <=
           lam_decimal_digits(element->type == LAM_INT32 ? sizeof(int32_t) : sizeof(int64_t));
  if (element->type == LAM_FIXED_LEN_BYTE_ARRAY && element->type_length > 0 &&
      element->type_length < ample)
    return digits <= lam_decimal_digits(element->type_length);
  return element->type == LAM_BYTE_ARRAY || element->type == LAM_FIXED_LEN_BYTE_ARRAY;
}

static bool suits(const lam_logical_type *logical, const lam_schema_element *element) {
  int32_t member = lam_union_member(logical->present);
  if (element->num_children > 0)
    return member == LAM_LOGICAL_LIST || member == LAM_LOGICAL_MAP ||
           member == LAM_LOGICAL_VARIANT || member == LAM_LOGICAL_FILE;
  int32_t unit = lam_union_member(logical->time.unit.present);
  int8_t bits = logical->integer.bit_width;
  switch (member) {
  case LAM_LOGICAL_STRING:
  case LAM_LOGICAL_ENUM:
  case LAM_LOGICAL_JSON:
  case LAM_LOGICAL_BSON:
  case LAM_LOGICAL_GEOMETRY:
  case LAM_LOGICAL_GEOGRAPHY:
    return element->type == LAM_BYTE_ARRAY;
  case LAM_LOGICAL_DECIMAL:
    /* pyarrow drops a logical type with too many digits, but refuses such a converted type. */
    return holds_digits(
        element, LAM_HAS(element, LAM_ELEMENT_LOGICAL_TYPE) ? logical->decimal.precision : 1);
  case LAM_LOGICAL_DATE:
    return element->type == LAM_INT32;
  case LAM_LOGICAL_TIME:
    return unit != 0 && element->type == (unit == LAM_MILLIS ? LAM_INT32 : LAM_INT64);
  case LAM_LOGICAL_TIMESTAMP:
    return unit != 0 && element->type == LAM_INT64;
  case LAM_LOGICAL_INTEGER:
    if (bits == 64)
      return element->type == LAM_INT64;
    return (bits == 8 || bits == 16 || bits == 32) && element->type == LAM_INT32;
  case LAM_LOGICAL_INTERVAL:
    return has_length(element, LAM_INTERVAL_BYTES);
  case LAM_LOGICAL_UUID:
    return has_length(element, LAM_UUID_BYTES);
  case LAM_LOGICAL_FLOAT16:
    return has_length(element, LAM_FLOAT16_BYTES);
  default:
    return member == LAM_LOGICAL_NULL;
  }
}

enum lam_logical lam_annotation_read(const lam_schema_element *element, lam_logical_type *logical) {
  *logical = from_converted(element);
  /* parquet-java gives an INTERVAL the logical type UNKNOWN, although it holds values. */
  if (LAM_HAS(element, LAM_ELEMENT_LOGICAL_TYPE) && !LAM_HAS(logical, LAM_LOGICAL_INTERVAL))
    *logical = element->logical_type;
  if (!suits(logical, element))
    *logical = (lam_logical_type){0};
  return (enum lam_logical)lam_union_member(logical->present);
}

static bool stands_for(converted_type meaning, const lam_logical_type *logical) {
  if (!LAM_HAS(logical, meaning.logical))
    return false;
  if (meaning.logical == LAM_LOGICAL_INTEGER)
    return meaning.size == logical->integer.bit_width && meaning.flag == logical->integer.is_signed;
  /* The specification gives local times the converted type too, for the sake of old readers. */
  return meaning.size == 0 || LAM_HAS(&logical->time.unit, meaning.size);
}

void lam_annotation_write(const lam_logical_type *logical, lam_schema_element *element) {
  element->present &= ~(LAM_BIT(LAM_ELEMENT_LOGICAL_TYPE) | LAM_BIT(LAM_ELEMENT_CONVERTED_TYPE));
  element->logical_type = *logical;
  if (logical->present && !LAM_HAS(logical, LAM_LOGICAL_INTERVAL))
    element->present |= LAM_BIT(LAM_ELEMENT_LOGICAL_TYPE);
  if (LAM_HAS(logical, LAM_LOGICAL_DECIMAL)) {
    element->present |= LAM_BIT(LAM_ELEMENT_SCALE) | LAM_BIT(LAM_ELEMENT_PRECISION);
    element->scale = logical->decimal.scale;
    element->precision = logical->decimal.precision;
  }
  for (int32_t index = 0; index < LAM_COUNT_OF(converted_types); index++) {
    if (stands_for(converted_types[index], logical)) {
      element->present |= LAM_BIT(LAM_ELEMENT_CONVERTED_TYPE);
      element->converted_type = index;
      return;
    }
  }
}

#define UTC_MARK ";utc"
#define VERSION_MARK ";version="
#define ALGORITHM_MARK ";algorithm="
#define CRS_MARK ";crs="

static const uint32_t carried_as_text =
    LAM_BIT(LAM_LOGICAL_ENUM) | LAM_BIT(LAM_LOGICAL_BSON) | LAM_BIT(LAM_LOGICAL_INTERVAL) |
    LAM_BIT(LAM_LOGICAL_TIME) | LAM_BIT(LAM_LOGICAL_VARIANT) | LAM_BIT(LAM_LOGICAL_GEOMETRY) |
    LAM_BIT(LAM_LOGICAL_GEOGRAPHY) | LAM_BIT(LAM_LOGICAL_FILE);

lam_status lam_annotation_to_text(const lam_logical_type *logical, lam_arena *arena, lam_span *text,
                                  lam_error *error) {
  enum { ROOM = 64 }; /* for everything but the CRS */
  int32_t member = lam_union_member(logical->present);
  *text = (lam_span){0};
  if (!(carried_as_text & LAM_BIT(member)) ||
      (member == LAM_LOGICAL_TIME && !logical->time.is_adjusted_to_utc))
    return LAM_OK;
  const lam_spatial_type *spatial = &logical->spatial;
  char *start;
  LAM_TRY(LAM_NEW(arena, start, ROOM + spatial->crs.size, error));
  const char *name = lam_logical_name(member);
  int64_t size;
  if (member == LAM_LOGICAL_VARIANT && LAM_HAS(&logical->variant, LAM_VARIANT_VERSION))
    size =
        snprintf(start, ROOM, "%s" VERSION_MARK "%d", name, logical->variant.specification_version);
  else if (member == LAM_LOGICAL_GEOGRAPHY && LAM_HAS(spatial, LAM_SPATIAL_ALGORITHM))
    size = snprintf(start, ROOM, "%s" ALGORITHM_MARK "%d", name, spatial->algorithm);
  else
    size = snprintf(start, ROOM, "%s%s", name, member == LAM_LOGICAL_TIME ? UTC_MARK : "");
  if (LAM_HAS(spatial, LAM_SPATIAL_CRS)) {
    size += snprintf(start + size, (size_t)(ROOM - size), CRS_MARK);
    memcpy(start + size, spatial->crs.data, (size_t)spatial->crs.size);
    size += spatial->crs.size;
  }
  *text = (lam_span){(const uint8_t *)start, size};
  return LAM_OK;
}

static bool take(const char **text, const char *word) {
  size_t length = strlen(word);
  if (strncmp(*text, word, length) != 0)
    return false;
  *text += length;
  return true;
}

static int32_t take_number(const char **text) {
  char *end;
  int32_t number = (int32_t)strtol(*text, &end, 10);
  *text = end;
  return number;
}

void lam_annotation_from_text(lam_span text, lam_schema_element *element) {
  const char *at = (const char *)text.data;
  const char *end = at + text.size;
  int32_t member = LAM_LOGICAL_FILE;
  while (member > 0 &&
         !((carried_as_text & LAM_BIT(member)) && take(&at, lam_logical_name(member))))
    member--;
  lam_logical_type logical = {.present = LAM_BIT(member)};
  if (member == LAM_LOGICAL_TIME && LAM_HAS(&element->logical_type, LAM_LOGICAL_TIME)) {
    logical.time = element->logical_type.time;
    logical.time.is_adjusted_to_utc = take(&at, UTC_MARK);
  }
  if (member == LAM_LOGICAL_VARIANT && take(&at, VERSION_MARK))
    logical.variant = (lam_variant_type){LAM_BIT(LAM_VARIANT_VERSION), (int8_t)take_number(&at)};
  if (member == LAM_LOGICAL_GEOGRAPHY && take(&at, ALGORITHM_MARK)) {
    logical.spatial.present |= LAM_BIT(LAM_SPATIAL_ALGORITHM);
    logical.spatial.algorithm = take_number(&at);
  }
  if (take(&at, CRS_MARK)) {
    logical.spatial.present |= LAM_BIT(LAM_SPATIAL_CRS);
    logical.spatial.crs = (lam_span){(const uint8_t *)at, end - at};
    at = end;
  }
  /* An annotation that Arrow's type implies is kept: a cast may have left the text behind. */
  bool is_free =
      element->logical_type.present == 0 || element->logical_type.present == logical.present;
  if (at == end && is_free && suits(&logical, element))
    lam_annotation_write(&logical, element);
}
