/* What replaces a file or folder is open to no one whom the old one kept out. */
#ifndef LAM_CORE_PERMISSIONS_H
#define LAM_CORE_PERMISSIONS_H

#include <sys/stat.h>

/* Gives `descriptor` the owner, mode and access lists of `old_path`, or less where it cannot. */
void lam_copy_permissions(const char *old_path, const struct stat *old, int descriptor);

#endif
