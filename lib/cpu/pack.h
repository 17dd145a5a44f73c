/* Writing runs and deltas. Each returns the end of what it wrote, and may spill into the padding.
 */
#ifndef LAM_CPU_PACK_H
#define LAM_CPU_PACK_H

#include "cpu/cpu.h"

uint8_t *lam_pack_levels(const uint8_t *levels, uint32_t count, int width, uint8_t *output);
uint8_t *lam_pack_indices(const uint32_t *indices, uint32_t count, int width, uint8_t *output);

/* `numbers` are integers of `width` bytes. */
uint8_t *lam_pack_deltas(const uint8_t *numbers, uint32_t count, int width, uint8_t *output);

/* bounds.c: a data page's bounds. `seen` has a byte for each dictionary entry, or is NULL. */
void lam_summarise_page(const lam_chunk *chunk, const lam_page_plan *plan, uint8_t *seen,
                        lam_page_summary *summary, uint8_t *bounds);

#endif
