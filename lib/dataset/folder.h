/* A folder that is filled under a hidden name beside its own, and then appears whole. */
#ifndef LAM_DATASET_FOLDER_H
#define LAM_DATASET_FOLDER_H

#include "core/base.h"
#include <lamella/io.h>

#include <limits.h>

#define LAM_NEW_FOLDER_NAME "new"

typedef struct lam_folder {
  lam_file_sink_options options;
  char path[PATH_MAX];
  char hidden[PATH_MAX]; /* holds the new folder, and after the commit the old one */
} lam_folder;

/* Fails if the commit would. Close the folder also after a failure. */
lam_status lam_folder_open(lam_folder *folder, const char *path,
                           const lam_file_sink_options *options, lam_error *error);

/* A sink for a file at a relative path, with the folders that lead to it. */
lam_status lam_folder_add(const lam_folder *folder, const char *name, lam_sink *sink,
                          lam_error *error);

lam_status lam_folder_commit(lam_folder *folder, lam_error *error);

/* Removes what was not committed, or what was replaced. */
void lam_folder_close(lam_folder *folder);

#endif
