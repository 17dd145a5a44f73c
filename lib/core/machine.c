/* The cores and memory that this process may use. */
#include "core/context.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 256, DECIMAL = 10 };

/* The first two numbers on the line of a file that starts with `label`; 0 where there is none. */
static int64_t read_numbers(const char *path, const char *label, int64_t *second) {
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  char line[LINE_BYTES];
  int64_t first = 0;
  while (fgets(line, sizeof line, file)) {
    if (strncmp(line, label, strlen(label)) == 0) {
      char *rest = NULL;
      first = strtoll(line + strlen(label), &rest, DECIMAL);
      if (second)
        *second = strtoll(rest, NULL, DECIMAL);
      break;
    }
  }
  (void)fclose(file);
  return first;
}

int32_t lam_machine_cores(void) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  int64_t period = 0;
  int64_t quota = read_numbers("/sys/fs/cgroup/cpu.max", "", &period);
  if (quota > 0 && period > 0)
    cores = lam_min(cores, lam_divide_up(quota, period));
  return (int32_t)lam_max(cores, 1);
}

int64_t lam_machine_free_bytes(void) {
  int64_t bytes = read_numbers("/proc/meminfo", "MemAvailable:", NULL) * LAM_KIB;
  if (bytes <= 0)
    bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t group_limit = read_numbers("/sys/fs/cgroup/memory.max", "", NULL);
  return group_limit > 0 ? lam_min(bytes, group_limit) : bytes;
}
