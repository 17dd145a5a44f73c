/* Makes one call of the program fail. The linker's --wrap sends the calls here.
 *
 * LAMELLA_FAULT is "KIND N", for the Nth call of that kind. With N of 0 none fails, and the program
 * ends by printing how many there were. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char kind[16];
static long chosen, calls;

static void print_calls(void) {
  fprintf(stderr, "%ld\n", calls);
}

__attribute__((constructor)) static void read_fault(void) {
  const char *fault = getenv("LAMELLA_FAULT");
  if (fault && sscanf(fault, "%15s %ld", kind, &chosen) == 2 && chosen == 0)
    atexit(print_calls);
}

static bool strikes(const char *name, bool lasts) {
  if (strcmp(kind, name) != 0)
    return false;
  long number = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
  return chosen > 0 && (lasts ? number >= chosen : number == chosen);
}

static bool fails_with(const char *name, bool lasts, int number) {
  if (strikes("interrupt", false))
    kill(getpid(), SIGINT);
  bool fails = strikes(name, lasts);
  errno = fails ? number : errno;
  return fails;
}

static bool lacks_memory(void) {
  return fails_with("memory", false, ENOMEM);
}

static bool cannot_write(void) {
  if (strikes("kill", false))
    raise(SIGKILL);
  return fails_with("write", false, EIO);
}

static bool disk_is_full(void) {
  return cannot_write() || fails_with("full", true, ENOSPC);
}

#define WRAP(type, name, parameters, arguments, fails, failure)                                    \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters {                                                                  \
    return (fails) ? (failure) : __real_##name arguments;                                          \
  }

WRAP(void *, malloc, (size_t a), (a), lacks_memory(), NULL)
WRAP(void *, calloc, (size_t a, size_t b), (a, b), lacks_memory(), NULL)
WRAP(void *, realloc, (void *a, size_t b), (a, b), lacks_memory(), NULL)
WRAP(char *, strdup, (const char *a), (a), lacks_memory(), NULL)
WRAP(int, posix_memalign, (void **a, size_t b, size_t c), (a, b, c), lacks_memory(), ENOMEM)
WRAP(void *, lam_driver_allocate, (size_t a), (a), fails_with("device", false, 0), NULL)
WRAP(void *, lam_driver_pin, (size_t a), (a), fails_with("device", false, 0), NULL)

WRAP(ssize_t, pread, (int a, void *b, size_t c, off_t d), (a, b, c, d),
     fails_with("read", false, EIO) || fails_with("shrink", true, 0), errno ? -1 : 0)
WRAP(ssize_t, write, (int a, const void *b, size_t c), (a, b, c), disk_is_full(), -1)
WRAP(ssize_t, pwrite, (int a, const void *b, size_t c, off_t d), (a, b, c, d), disk_is_full(), -1)
WRAP(int, mkdir, (const char *a, mode_t b), (a, b), disk_is_full(), -1)
WRAP(char *, mkdtemp, (char *a), (a), disk_is_full(), NULL)
WRAP(int, fsync, (int a), (a), cannot_write(), -1)
WRAP(int, rename, (const char *a, const char *b), (a, b), cannot_write(), -1)
WRAP(int, renameat, (int a, const char *b, int c, const char *d), (a, b, c, d), cannot_write(), -1)
WRAP(int, renameat2, (int a, const char *b, int c, const char *d, unsigned e), (a, b, c, d, e),
     cannot_write(), -1)
WRAP(int, linkat, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e),
     disk_is_full(), -1)
