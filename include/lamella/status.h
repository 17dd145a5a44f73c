/* How a call reports failure, and the conventions that every header shares.
 *
 * A function that can fail returns a status and takes a `lam_error *` last, which may be NULL.
 * An options struct is zeroed for the defaults, and may be NULL. Its `reserved` words stay zero:
 * later versions take new fields from them. */
#ifndef LAMELLA_STATUS_H
#define LAMELLA_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define LAM_API extern "C" __attribute__((visibility("default")))
#else
#define LAM_API extern __attribute__((visibility("default")))
#endif

typedef enum lam_status {
  LAM_OK = 0,
  LAM_ERROR_INVALID,     /* the data breaks the format, or a value does not fit its type */
  LAM_ERROR_UNSUPPORTED, /* valid, but not something that Lamella does */
  LAM_ERROR_ARGUMENT,    /* the caller asked for something that makes no sense */
  LAM_ERROR_IO,
  LAM_ERROR_MEMORY, /* over the memory limit, or an allocator refused */
  LAM_ERROR_DEVICE,
  LAM_ERROR_CANCELLED
} lam_status;

enum { LAM_ERROR_MESSAGE_BYTES = 1020 };

/* Owned by the caller, and written only on failure. */
typedef struct lam_error {
  int32_t system_error;                  /* errno, or 0 */
  char message[LAM_ERROR_MESSAGE_BYTES]; /* one line of UTF-8 without control characters */
} lam_error;

/* "MAJOR.MINOR.PATCH" of the library that is loaded. */
LAM_API const char *lam_version(void);

#endif
