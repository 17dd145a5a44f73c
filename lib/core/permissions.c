/* Copying an owner, a mode and POSIX access lists. */
#include "core/permissions.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { ALL_BITS = S_IRWXU | S_IRWXG | S_IRWXO | S_ISGID | S_ISVTX, LIST_BYTES = 8192 };

/* Where the old one has no list, the new one loses what it inherited from its folder. */
static bool copy_list(const char *old_path, const char *name, int descriptor) {
  char list[LIST_BYTES];
  ssize_t size = getxattr(old_path, name, list, sizeof list);
  if (size >= 0)
    return fsetxattr(descriptor, name, list, (size_t)size, 0) == 0;
  if (errno == ENODATA && fremovexattr(descriptor, name) == 0)
    return true;
  return errno == ENODATA || errno == ENOTSUP;
}

void lam_copy_permissions(const char *old_path, const struct stat *old, int descriptor) {
  bool same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                    fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
  bool same_lists =
      copy_list(old_path, "system.posix_acl_access", descriptor) &&
      (!S_ISDIR(old->st_mode) || copy_list(old_path, "system.posix_acl_default", descriptor));
  mode_t kept = same_group ? ALL_BITS : S_IRWXU | S_IRWXO;
  fchmod(descriptor, old->st_mode & (same_lists ? kept : S_IRWXU));
}
