/* A filter that a stage evaluates itself, because it also needs the rows that fail. */
#ifndef LAM_STAGES_CONDITION_H
#define LAM_STAGES_CONDITION_H

#include "filter/bind.h"
#include "stages/pass.h"

/* The rows of [first, first + count) of the pass's batch for which the filter is true, counted from
 * `first`, in temporary memory. The filter is bound to the pass's schema. */
lam_status lam_condition_select(lam_pass *pass, const lam_bound_filter *filter, int64_t first,
                                int64_t count, lam_rows *rows);

#endif
