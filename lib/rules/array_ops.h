/* Steps on Arrow arrays that treat each item alone. Both back ends only loop over them. */
#ifndef LAM_RULES_ARRAY_OPS_H
#define LAM_RULES_ARRAY_OPS_H

#include "rules/scalar.h"

/* `rows` are positions in `array`, where -1 stands for a null. A step may count something. */
#define LAM_EACH_OP(DO)                                                                            \
  DO(LAM_OP_SEQUENCE)      /* numbers[i] = number + i */                                           \
  DO(LAM_OP_TAKE_FIXED)    /* the values of rows */                                                \
  DO(LAM_OP_TAKE_BITS)     /* a byte of the bits of `number` rows; counts the zeros */             \
  DO(LAM_OP_TAKE_SIZES)    /* numbers = the sizes of rows' lists or strings */                     \
  DO(LAM_OP_NARROW)        /* numbers, as integers of `width` bytes */                             \
  DO(LAM_OP_TAKE_BYTES)    /* rows' strings, each at its number */                                 \
  DO(LAM_OP_TAKE_ELEMENTS) /* the positions of rows' elements, each list's at its number */        \
  DO(LAM_OP_FIX_LISTS)     /* numbers = each slot's element; counts lists of another size */       \
  DO(LAM_OP_MAKE_VIEWS)                                                                            \
  DO(LAM_OP_LIST_TEXTS)    /* rows' strings as lam_texts */                                        \
  DO(LAM_OP_TEXT_SIZES)    /* numbers = the sizes of lam_texts */                                  \
  DO(LAM_OP_JOIN_TEXTS)    /* lam_texts' bytes, each at its number */                              \
  DO(LAM_OP_PLACE_INDICES) /* 32-bit numbers, by `array` if any, in `width` bytes at rows */       \
  DO(LAM_OP_FILL)          /* bytes of `number` */                                                 \
  DO(LAM_OP_COMPARE)       /* truths from here on, 0 or 1 for each row  */                         \
  DO(LAM_OP_COMPARE_COLUMNS)                                                                       \
  DO(LAM_OP_LIKE)                                                                                  \
  DO(LAM_OP_MARK_NULLS) /* the truth of a null row becomes `number` */                             \
  DO(LAM_OP_AND)        /* with the truths in `bytes` */                                           \
  DO(LAM_OP_OR)                                                                                    \
  DO(LAM_OP_LENGTHS)    /* numbers = length() */                                                   \
  DO(LAM_OP_COUNT_TRUE) /* numbers = the true ones in each group, of `number` rows */              \
  DO(LAM_OP_LIST_TRUE)  /* their positions, each group's from its number on */

#define LAM_OP_NAME(name) name,
enum lam_op_kind { LAM_EACH_OP(LAM_OP_NAME) };

enum { LAM_TRUTH_GROUP = 32 };

/* Arrays have no offset. Pointers are to back-end memory. */
typedef struct lam_op {
  uint8_t kind;
  uint8_t domain;
  uint8_t accepted; /* outcomes that are true */
  bool is_text;
  bool goes_in_order; /* one thread takes all items, so a copy may spill over later ones */
  bool is_bulky;      /* an item is worth many threads */
  int32_t width;
  int64_t count;
  int64_t number;
  lam_node array;
  lam_node other;
  const int64_t *rows;
  int64_t *numbers;
  const void *bytes; /* or sorted scalars, or a pattern: `number` of them */
  uint8_t *output;
} lam_op;

/* Of `count` threads that share an item, this is number `rank`. */
typedef struct lam_team {
  int rank;
  int count;
} lam_team;

LAM_RULE void lam_team_copy(uint8_t *to, const uint8_t *from, int64_t size, lam_team team) {
#ifndef __CUDA_ARCH__
  if (team.count == 1 && size > 0) {
    memcpy(to, from, (size_t)size);
    return;
  }
#endif
  for (int64_t at = team.rank; at < size; at += team.count)
    to[at] = from[at];
}

LAM_RULE int64_t lam_row_size(const lam_node *array, int64_t row) {
  return row < 0 ? 0 : lam_node_start(array, row + 1) - lam_node_start(array, row);
}

LAM_RULE lam_text lam_row_text(const lam_node *array, int32_t width, int64_t row) {
  if (array->layout == LAM_LAYOUT_FIXED)
    return lam_text_of(array->values + row * width, (uint32_t)width);
  return lam_text_of(array->bytes + lam_node_start(array, row), (uint32_t)lam_row_size(array, row));
}

LAM_RULE void lam_row_scalar(const lam_op *op, const lam_node *array, int64_t row,
                             lam_scalar *scalar) {
  if (op->domain == LAM_DOMAIN_BYTES)
    scalar->text = lam_row_text(array, op->width, row);
  else if (array->layout == LAM_LAYOUT_BITS)
    scalar->words[0] = lam_bit(array->values, row);
  else
    lam_scalar_of(op->domain, array->values + row * op->width, op->width, scalar);
}

LAM_RULE int64_t lam_take_bits(const lam_op *op, int64_t byte) {
  int64_t first = byte * LAM_BYTE_BITS, zeros = 0;
  unsigned bits = 0;
  for (int i = 0; i < lam_min(op->number - first, LAM_BYTE_BITS); i++) {
    int64_t row = op->rows[first + i];
    bool bit = row >= 0 && (!op->bytes || lam_bit((const uint8_t *)op->bytes, row));
    bits |= (unsigned)bit << i;
    zeros += !bit;
  }
  op->output[byte] = (uint8_t)bits;
  return zeros;
}

LAM_RULE void lam_take_bytes(const lam_op *op, int64_t i, lam_team team) {
  enum { SHORT_COPY = 48 };
  int64_t size = op->numbers[i + 1] - op->numbers[i];
  if (size == 0)
    return;
  const uint8_t *from = op->array.bytes + lam_node_start(&op->array, op->rows[i]);
  if (op->goes_in_order && size <= SHORT_COPY)
    memcpy(op->output + op->numbers[i], from, SHORT_COPY);
  else
    lam_team_copy(op->output + op->numbers[i], from, size, team);
}

LAM_RULE int64_t lam_fix_list(const lam_op *op, int64_t row, lam_team team) {
  bool is_null = lam_node_is_null(&op->array, row);
  bool is_whole = !is_null && lam_row_size(&op->array, row) == op->number;
  for (int64_t i = team.rank; i < op->number; i += team.count)
    op->numbers[row * op->number + i] = is_whole ? lam_node_start(&op->array, row) + i : -1;
  return team.rank == 0 && !is_whole && !is_null &&
         (op->array.nullable || lam_row_size(&op->array, row));
}

LAM_RULE void lam_make_view(const lam_op *op, int64_t row) {
  lam_text text = lam_row_text(&op->array, 0, row);
  uint8_t *view = op->output + row * LAM_VIEW_BYTES;
  bool is_inline = text.size <= LAM_VIEW_INLINE_BYTES;
  uint64_t rest = (uint64_t)(text.data - op->array.bytes) << 32;
  if (is_inline)
    rest = text.size > LAM_HEAD_BYTES
               ? lam_load64(text.data + LAM_HEAD_BYTES) &
                     lam_low_bits(((int)text.size - LAM_HEAD_BYTES) * LAM_BYTE_BITS)
               : 0;
  lam_store(view, (uint64_t)lam_swap32(text.head) << 32 | text.size, LAM_WORD);
  lam_store(view + LAM_WORD, rest, LAM_WORD);
}

LAM_RULE uint8_t lam_compare_row(const lam_op *op, int kind, int64_t row) {
  lam_scalar value = {{0}, {NULL, 0, 0}}, other = value;
  lam_row_scalar(op, &op->array, row, &value);
  if (kind == LAM_OP_COMPARE)
    return 0 != (op->accepted &
                 lam_scalar_search(op->domain, &value, (const lam_scalar *)op->bytes, op->number));
  lam_row_scalar(op, &op->other, row, &other);
  return 0 != (op->accepted & lam_scalar_compare(op->domain, &value, &other));
}

LAM_RULE int64_t lam_row_length(const lam_op *op, int64_t row) {
  if (op->array.layout == LAM_LAYOUT_FIXED)
    return op->width;
  return op->is_text ? lam_character_count(lam_row_text(&op->array, 0, row))
                     : lam_row_size(&op->array, row);
}

LAM_RULE int64_t lam_true_rows(const lam_op *op, int64_t group, int64_t *rows) {
  const uint8_t *truths = (const uint8_t *)op->bytes;
  int64_t count = 0, first = group * LAM_TRUTH_GROUP;
  for (int64_t row = first; row < lam_min(first + LAM_TRUTH_GROUP, op->number); row++) {
    if (rows && truths[row])
      rows[count] = row;
    count += truths[row];
  }
  return count;
}

/* `kind` is the step's, given apart so that a loop can be compiled for each. */
LAM_RULE __attribute__((always_inline)) int64_t lam_op_apply(const lam_op *op, int kind, int64_t i,
                                                             lam_team team) {
  const lam_node *array = &op->array;
  const uint8_t *bytes = (const uint8_t *)op->bytes;
  const lam_text *texts = (const lam_text *)op->bytes;
  switch (kind) {
  case LAM_OP_SEQUENCE:
    op->numbers[i] = op->number + i;
    break;
  case LAM_OP_TAKE_FIXED:
    if (op->rows[i] >= 0)
      lam_copy_value(array->values + op->rows[i] * op->width, op->output + i * op->width,
                     op->width);
    for (int at = 0; op->rows[i] < 0 && at < op->width; at++)
      op->output[i * op->width + at] = 0;
    break;
  case LAM_OP_TAKE_BITS:
    return lam_take_bits(op, i);
  case LAM_OP_TAKE_SIZES:
    op->numbers[i] = lam_row_size(array, op->rows ? op->rows[i] : i);
    break;
  case LAM_OP_NARROW:
    lam_store(op->output + i * op->width, (uint64_t)op->numbers[i],
              (int)lam_min(op->width, LAM_WORD));
    break;
  case LAM_OP_TAKE_BYTES:
    lam_take_bytes(op, i, team);
    break;
  case LAM_OP_TAKE_ELEMENTS:
    for (int64_t at = team.rank; at < op->numbers[i + 1] - op->numbers[i]; at += team.count)
      ((int64_t *)op->output)[op->numbers[i] + at] = lam_node_start(array, op->rows[i]) + at;
    break;
  case LAM_OP_FIX_LISTS:
    return lam_fix_list(op, i, team);
  case LAM_OP_MAKE_VIEWS:
    lam_make_view(op, i);
    break;
  case LAM_OP_LIST_TEXTS:
    ((lam_text *)op->output)[i] = lam_row_text(array, 0, op->rows ? op->rows[i] : i);
    break;
  case LAM_OP_TEXT_SIZES:
    op->numbers[i] = texts[i].size;
    break;
  case LAM_OP_JOIN_TEXTS:
    lam_team_copy(op->output + op->numbers[i], texts[i].data, texts[i].size, team);
    break;
  case LAM_OP_PLACE_INDICES:
    lam_store(
        op->output + (op->rows ? op->rows[i] : i) * op->width,
        ((const uint32_t *)op->bytes)[array->values ? ((const uint32_t *)array->values)[i] : i],
        (int)lam_min(op->width, LAM_WORD));
    break;
  case LAM_OP_FILL:
    op->output[i] = (uint8_t)op->number;
    break;
  case LAM_OP_COMPARE:
  case LAM_OP_COMPARE_COLUMNS:
    op->output[i] = lam_compare_row(op, kind, i);
    break;
  case LAM_OP_LIKE:
    op->output[i] = (lam_like(lam_row_text(array, op->width, i), (const uint16_t *)op->bytes,
                              op->number, op->is_text) == (op->accepted == LAM_IS_EQUAL));
    break;
  case LAM_OP_MARK_NULLS:
    op->output[i] = lam_node_is_null(array, i) ? (uint8_t)op->number : op->output[i];
    break;
  case LAM_OP_AND:
    op->output[i] = op->output[i] & bytes[i];
    break;
  case LAM_OP_OR:
    op->output[i] = op->output[i] | bytes[i];
    break;
  case LAM_OP_LENGTHS:
    op->numbers[i] = lam_row_length(op, i);
    break;
  case LAM_OP_COUNT_TRUE:
    op->numbers[i] = lam_true_rows(op, i, NULL);
    break;
  default:
    lam_true_rows(op, i, (int64_t *)op->output + op->numbers[i]);
  }
  return 0;
}

#endif
