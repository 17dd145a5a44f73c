/* Runs Check's tests. */
#ifndef LAM_TESTS_RUN_TESTS_H
#define LAM_TESTS_RUN_TESTS_H

#include <check.h>
#include <stdlib.h>

/* In one process, because CUDA does not survive a fork. Returns an exit status. */
static inline int run_suite(Suite *suite) {
  SRunner *runner = srunner_create(suite);
  srunner_set_fork_status(runner, CK_NOFORK);
  srunner_run_all(runner, CK_ENV);
  int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static inline int run_case(const char *name, TCase *tests) {
  Suite *suite = suite_create(name);
  suite_add_tcase(suite, tests);
  return run_suite(suite);
}

#endif
