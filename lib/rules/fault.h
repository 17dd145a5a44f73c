/* What a decoder or encoder can find wrong, in a form that a kernel can report. */
#ifndef LAM_RULES_FAULT_H
#define LAM_RULES_FAULT_H

typedef enum lam_fault_kind {
  LAM_FAULT_NONE,
  LAM_FAULT_CHECKSUM,
  LAM_FAULT_COMPRESSION,
  LAM_FAULT_LEVELS,
  LAM_FAULT_VALUES,
  LAM_FAULT_INDEX,
  LAM_FAULT_ROWS,
  LAM_FAULT_RANGE,
  LAM_FAULT_INT96,
  LAM_FAULT_UTF8,
  LAM_FAULT_NULL,
  LAM_FAULT_PARTIAL_DAY,
  LAM_FAULT_TOO_LONG
} lam_fault_kind;

#endif
