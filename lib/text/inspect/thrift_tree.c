/* Drives c_glib's compact protocol over a span of bytes.
 *
 * The library is loaded on first use: with GLib and OpenSSL behind it, linking it would slow the
 * start of every command. */
#include "text/inspect/thrift_tree.h"

#include <dlfcn.h>
#include <string.h>
#include <thrift/c_glib/protocol/thrift_compact_protocol.h>

#define LIBRARY_NAME "libthrift_c_glib.so.0"

#define FOR_EACH_FUNCTION(X)                                                                       \
  X(g_error_free)                                                                                  \
  X(g_free)                                                                                        \
  X(g_object_new)                                                                                  \
  X(g_object_unref)                                                                                \
  X(g_type_register_static_simple) X(thrift_compact_protocol_get_type) X(thrift_transport_get_type)

#define DECLARE(name) __typeof__(name) *call_##name;
#define FIND(name) is_whole &= (*(void **)&glib.call_##name = dlsym(library, #name)) != NULL;

static struct {
  FOR_EACH_FUNCTION(DECLARE)
  GType transport_type;
} glib;

/* ThriftMemoryBuffer moves its bytes at every read, and never returns from a short one. */
typedef struct span_transport {
  ThriftTransport parent;
  lam_span rest;
} span_transport;

static gboolean has_bytes(ThriftTransport *transport, glong size, GError **error) {
  (void)error;
  return size <= ((span_transport *)transport)->rest.size;
}

static gint32 read_bytes(ThriftTransport *transport, gpointer bytes, guint32 size, GError **error) {
  lam_span *rest = &((span_transport *)transport)->rest;
  if (!has_bytes(transport, size, error))
    return -1;
  memcpy(bytes, rest->data, size);
  *rest = (lam_span){rest->data + size, rest->size - size};
  return (gint32)size;
}

static void start_transport_class(gpointer type, gpointer data) {
  (void)data;
  ThriftTransportClass *methods = type;
  methods->read = methods->read_all = read_bytes;
  methods->checkReadBytesAvailable = has_bytes;
}

static lam_status load_library(lam_error *error) {
  if (glib.transport_type)
    return LAM_OK;
  void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
  bool is_whole = library != NULL;
  if (library) {
    FOR_EACH_FUNCTION(FIND)
  }
  if (!is_whole)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED,
                    "this needs Apache Thrift's c_glib (%s), which is not installed", LIBRARY_NAME);
  glib.transport_type = glib.call_g_type_register_static_simple(
      glib.call_thrift_transport_get_type(), "LamellaSpanTransport", sizeof(ThriftTransportClass),
      start_transport_class, sizeof(span_transport), NULL, 0);
  return LAM_OK;
}

typedef struct reader {
  ThriftProtocol *protocol;
  const ThriftProtocolClass *methods;
  span_transport *transport;
  GError *fault;
  lam_arena *arena;
  lam_error *error;
} reader;

/* Calls a method of the protocol, which returns a negative count when it fails. */
#define CALL(in, method, ...) checked((in), (in)->methods->method((in)->protocol, __VA_ARGS__))

static lam_status checked(reader *in, gint32 count) {
  if (count >= 0 && !in->fault)
    return LAM_OK;
  return LAM_FAIL(in->error, LAM_ERROR_INVALID, "c_glib cannot read the metadata: %s",
                  in->fault ? in->fault->message : "it ends in the middle of a value");
}

static lam_status read_node(reader *in, ThriftType type, lam_node *node, int depth);

static lam_status read_struct(reader *in, lam_node *node, int depth) {
  gchar *name;
  node->kind = LAM_NODE_STRUCT;
  node->bytes = in->transport->rest;
  LAM_TRY(CALL(in, read_struct_begin, &name, &in->fault));
  for (lam_node **link = &node->first;; link = &(*link)->next) {
    ThriftType type;
    gint16 id;
    LAM_TRY(CALL(in, read_field_begin, &name, &type, &id, &in->fault));
    if (type == T_STOP)
      break;
    LAM_TRY(LAM_NEW(in->arena, *link, 1, in->error));
    (*link)->id = id;
    LAM_TRY(read_node(in, type, *link, depth + 1));
  }
  node->bytes.size -= in->transport->rest.size;
  return CALL(in, read_struct_end, &in->fault);
}

static lam_status read_items(reader *in, bool is_map, lam_node *node, int depth) {
  ThriftType types[2];
  guint32 count;
  node->kind = LAM_NODE_LIST;
  if (is_map)
    LAM_TRY(CALL(in, read_map_begin, &types[0], &types[1], &count, &in->fault));
  else
    LAM_TRY(CALL(in, read_list_begin, &types[0], &count, &in->fault));
  lam_node **link = &node->first;
  for (int64_t index = 0; index < (int64_t)count << is_map; index++, link = &(*link)->next) {
    LAM_TRY(LAM_NEW(in->arena, *link, 1, in->error));
    LAM_TRY(read_node(in, types[index & is_map], *link, depth + 1));
  }
  return LAM_OK;
}

static lam_status read_binary(reader *in, lam_node *node) {
  gpointer copy = NULL;
  guint32 size = 0;
  LAM_TRY(CALL(in, read_binary, &copy, &size, &in->fault));
  glib.call_g_free(copy);
  node->kind = LAM_NODE_BINARY;
  node->bytes = (lam_span){in->transport->rest.data - size, size};
  return LAM_OK;
}

#define READ_NUMBER(method, number_type, node_kind)                                                \
  do {                                                                                             \
    number_type number = 0;                                                                        \
    lam_status status = CALL(in, method, &number, &in->fault);                                     \
    node->kind = (node_kind);                                                                      \
    node->width = sizeof number;                                                                   \
    node->integer = (int64_t)number;                                                               \
    return status;                                                                                 \
  } while (0)

static lam_status read_node(reader *in, ThriftType type, lam_node *node, int depth) {
  if (depth > LAM_THRIFT_MAX_NESTING + 1)
    return LAM_FAIL(in->error, LAM_ERROR_INVALID, "the metadata nests too deeply");
  switch (type) {
  case T_BOOL:
    READ_NUMBER(read_bool, gboolean, LAM_NODE_BOOL);
  case T_BYTE:
    READ_NUMBER(read_byte, gint8, LAM_NODE_INTEGER);
  case T_I16:
    READ_NUMBER(read_i16, gint16, LAM_NODE_INTEGER);
  case T_I32:
    READ_NUMBER(read_i32, gint32, LAM_NODE_INTEGER);
  case T_I64:
    READ_NUMBER(read_i64, gint64, LAM_NODE_INTEGER);
  case T_DOUBLE:
    node->kind = LAM_NODE_DOUBLE;
    return CALL(in, read_double, &node->real, &in->fault);
  case T_STRING:
    return read_binary(in, node);
  case T_STRUCT:
    return read_struct(in, node, depth);
  case T_LIST:
  case T_SET:
  case T_MAP:
    node->is_set_or_map = type != T_LIST;
    return read_items(in, type == T_MAP, node, depth);
  default:
    return LAM_FAIL(in->error, LAM_ERROR_INVALID, "the metadata has a value of no known type");
  }
}

lam_status lam_thrift_tree_read(lam_span bytes, lam_arena *arena, lam_node *root,
                                lam_error *error) {
  /* Skipping a struct that has no fields bounds the nesting and every length, since c_glib aborts
   * when an allocation fails. */
  static const lam_thrift_field no_field = {0};
  static const lam_thrift_struct any_type = {
      .name = "struct", .fields = &no_field, .field_limit = 1, .size = sizeof(lam_choice)};
  lam_choice ignored;
  int64_t used;
  LAM_TRY(lam_thrift_read(&any_type, bytes, NULL, &ignored, &used, error));
  LAM_TRY(load_library(error));
  reader in = {.arena = arena, .error = error};
  in.transport = glib.call_g_object_new(glib.transport_type, NULL);
  in.transport->rest = bytes;
  gint limit = (gint)lam_min(bytes.size, INT32_MAX);
  in.protocol =
      glib.call_g_object_new(glib.call_thrift_compact_protocol_get_type(), "transport",
                             in.transport, "string_limit", limit, "container_limit", limit, NULL);
  in.methods = (const ThriftProtocolClass *)((GTypeInstance *)in.protocol)->g_class;
  *root = (lam_node){0};
  lam_status status = read_struct(&in, root, 1);
  if (in.fault)
    glib.call_g_error_free(in.fault);
  glib.call_g_object_unref(in.protocol);
  glib.call_g_object_unref(in.transport);
  return status;
}
