/* The doubles that only the C API can put in a filter, as values of exact columns. */
#include "filter/bind.h"
#include "run_tests.h"

static const struct {
  double real;
  int64_t cents;
  int relation; /* of the cents to the real */
} cases[] = {{0.1, 10, LAM_IS_EQUAL},       {0.3, 30, LAM_IS_EQUAL},
             {-19.99, -1999, LAM_IS_EQUAL}, {0.30000000000000004, 30, LAM_IS_LESS},
             {-0.001, -1, LAM_IS_LESS},     {1e15, 100000000000000000, LAM_IS_EQUAL}};

START_TEST(a_double_equals_the_decimal_that_it_was_written_as) {
  lam_field price = {.arrow = {LAM_ARROW_DECIMAL, .width = sizeof(int64_t), .scale = 2}};
  lam_operand literal = {LAM_OPERAND_REAL, .real = cases[_i].real};
  lam_scalar scalar;
  int relation;
  ck_assert_int_eq(
      lam_literal_scalar(&literal, &price, LAM_DOMAIN_SIGNED, NULL, &scalar, &relation, NULL),
      LAM_OK);
  ck_assert_int_eq((int64_t)scalar.words[0], cases[_i].cents);
  ck_assert_int_eq(relation, cases[_i].relation);
}
END_TEST

int main(void) {
  TCase *tests = tcase_create("literals");
  tcase_add_loop_test(tests, a_double_equals_the_decimal_that_it_was_written_as, 0,
                      LAM_COUNT_OF(cases));
  return run_case("literals", tests);
}
