/* Values of any type as JSON or as plain text. */
#ifndef LAM_TEXT_VALUES_H
#define LAM_TEXT_VALUES_H

#include "text/cells.h"
#include "text/output.h"

/* A string as it is, without any escape; bytes as lam_put_binary writes them. */
void lam_put_leaf(lam_output *out, const lam_column *column, lam_span value);

/* What JSON has no type for, NaN and the infinities included, is a string. */
void lam_put_leaf_json(lam_output *out, const lam_column *column, lam_span value);

/* A map is an object if its keys are strings, and otherwise a list of keys and values. */
void lam_put_cell_json(lam_output *out, lam_cell cell);

/* A nested value is JSON. The cell is not null. */
void lam_put_cell(lam_output *out, lam_cell cell);

#endif
