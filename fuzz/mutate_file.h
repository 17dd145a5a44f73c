/* For a target whose input may end with a Parquet file. Half of the mutations change only the
 * footer and mend its length, so that fields can come and go. */
#ifndef LAM_FUZZ_MUTATE_FILE_H
#define LAM_FUZZ_MUTATE_FILE_H

#include "format/footer.h"
#include "target.h"

/* It is libFuzzer's, and only libFuzzer calls the function below. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  const size_t tail = sizeof(uint32_t) + LAM_MAGIC_BYTES;
  size_t footer = size > tail && size <= most ? lam_load32(data + size - tail) : 0;
  if (seed % 2 || footer == 0 || footer > size - tail)
    return LLVMFuzzerMutate(data, size, most);
  size_t start = size - tail - footer;
  footer = LLVMFuzzerMutate(data + start, footer, most - tail - start);
  lam_store(data + start + footer, footer, sizeof(uint32_t));
  memcpy(data + start + footer + sizeof(uint32_t), LAM_MAGIC, LAM_MAGIC_BYTES);
  return start + footer + tail;
}

#endif
