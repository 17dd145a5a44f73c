/* What a stage's request for a pass means to a reader. */
#ifndef LAM_STAGES_REQUEST_H
#define LAM_STAGES_REQUEST_H

#include <lamella/batches.h>

/* The source's options, narrowed to the request. They borrow from both. */
lam_status lam_pass_options(const lam_reader_options *given, const lam_pass_request *request,
                            lam_reader_options *options, lam_error *error);
void lam_pass_options_clear(lam_reader_options *options);

#endif
