/* An open file: its source and its parsed footer. */
#ifndef LAM_READ_FILE_H
#define LAM_READ_FILE_H

#include "core/context.h"
#include "core/source.h"
#include "format/footer.h"
#include <lamella/file.h>

struct lam_file {
  int64_t holders;
  lam_source source;
  lam_arena arena;
  lam_footer footer;
  int64_t data_end; /* where the footer starts */
};

lam_file *lam_file_retain(lam_file *file);

#endif
