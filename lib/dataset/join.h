/* One type for columns that differ, and their values in that type. Schemas live in an arena. */
#ifndef LAM_DATASET_JOIN_H
#define LAM_DATASET_JOIN_H

#include "text/builder.h"

/* The position of a child, which is tried at `hint` first, or -1. */
int64_t lam_find_child(const struct ArrowSchema *schema, const char *name, int64_t hint);

/* Whether arrays of the one are arrays of the other. Nullability is not compared. */
bool lam_same_type(const struct ArrowSchema *a, const struct ArrowSchema *b);

/* A copy without dictionaries and views, as a builder needs it. It shares the metadata. */
lam_status lam_plain_type(const struct ArrowSchema *from, lam_arena *arena, struct ArrowSchema *to,
                          lam_error *error);

/* Widens a plain type until it also holds `more`. Members of structs are matched by name. */
lam_status lam_join_type(struct ArrowSchema *all, const struct ArrowSchema *more, lam_arena *arena,
                         lam_error *error);

/* copy.c: adds a value of a type that the builder's was joined with. */
lam_status lam_builder_add_cell(lam_builder *builder, lam_cell cell, lam_error *error);

/* The same for `count` values from `first` on or, unless it is NULL, at `first + rows[i]`. */
lam_status lam_builder_add_rows(lam_builder *builder, const lam_column *column,
                                const struct ArrowArray *array, int64_t first, const int64_t *rows,
                                int64_t count, lam_error *error);

#endif
