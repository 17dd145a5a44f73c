/* Thrift read without a schema by Apache Thrift's c_glib, as a second opinion on Lamella's reader.
 * One thread at a time may use it. */
#ifndef LAM_TEXT_INSPECT_THRIFT_TREE_H
#define LAM_TEXT_INSPECT_THRIFT_TREE_H

#include "format/metadata.h"

enum lam_node_kind {
  LAM_NODE_BOOL,
  LAM_NODE_INTEGER,
  LAM_NODE_DOUBLE,
  LAM_NODE_BINARY,
  LAM_NODE_STRUCT,
  LAM_NODE_LIST
};

/* A set is a list, and a map a list of its keys and values in turn. */
typedef struct lam_node {
  uint8_t kind;  /* enum lam_node_kind */
  uint8_t width; /* bytes of an integer's type */
  bool is_set_or_map;
  int16_t id; /* as a member of a struct */
  union {
    int64_t integer;
    double real;
    struct lam_node *first;
  };
  lam_span bytes; /* of a binary, or a struct's encoding; in the input */
  struct lam_node *next;
} lam_node;

/* Reads the struct at the start of `bytes`. */
lam_status lam_thrift_tree_read(lam_span bytes, lam_arena *arena, lam_node *root, lam_error *error);

/* Fails unless both readers accept `bytes` and find the same in every field that `type` names. */
lam_status lam_thrift_readers_agree(const lam_thrift_struct *type, lam_span bytes, lam_pool *pool,
                                    lam_error *error);

/* What `type`, which may be NULL, says about a member: a field without a name if nothing. */
const lam_thrift_field *lam_thrift_field_of(const lam_thrift_struct *type, const lam_node *member);

#endif
