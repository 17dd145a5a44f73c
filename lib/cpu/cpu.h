/* The CPU back end's operations, and what its loops share. */
#ifndef LAM_CPU_CPU_H
#define LAM_CPU_CPU_H

#include "backend.h"
#include "core/vectorised.h"

/* Values are handled in blocks that stay in the first-level cache. */
enum { LAM_BLOCK = 1024 };

lam_status lam_cpu_decode(lam_decode_job *job, lam_error *error);
lam_status lam_cpu_count_rows(lam_decode_job *job, lam_error *error);
lam_status lam_cpu_weigh(lam_weigh_job *job, lam_error *error);
lam_status lam_cpu_shred(lam_encode_job *job, lam_error *error);
lam_status lam_cpu_measure_fragments(lam_encode_job *job, lam_error *error);
lam_status lam_cpu_build_dictionaries(lam_encode_job *job, lam_error *error);
lam_status lam_cpu_fill_bloom_filters(lam_encode_job *job, lam_error *error);
lam_status lam_cpu_encode_pages(lam_encode_job *job, lam_page_batch *pages, lam_error *error);

#endif
