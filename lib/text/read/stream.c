/* Three layers, each of which reads from the one before: stored, decompressed and converted. */
#include "text/read/stream.h"
#include "core/source.h"
#include "text/marks.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

enum { STEP_BYTES = 1 << 16, MAGIC_BYTES = 4, NOT_UTF8 = 0xff, MOST_GROWTH = 16 };
enum { GZIP_WINDOW = MAX_WBITS + 16, PZSTD_HEADER_BYTES = 12 };

/* Bytes that one layer has read and the next has not used. */
typedef struct waiting {
  lam_bytes bytes;
  int64_t used;
} waiting;

struct lam_text_stream {
  const lam_source *source;
  int64_t position;
  waiting stored, plain;
  z_stream gzip;
  ZSTD_DStream *zstd;
  iconv_t converter;
  bool is_gzip, converts, is_inside_frame;
};

typedef lam_status (*layer)(lam_text_stream *stream, uint8_t *to, int64_t size, int64_t *count,
                            lam_error *error);

static lam_span unused(const waiting *held) {
  return (lam_span){held->bytes.data + held->used, held->bytes.size - held->used};
}

/* Reads until at least `least` bytes wait, or the input ends. */
static lam_status top_up(lam_text_stream *stream, waiting *held, layer below, int64_t least,
                         lam_error *error) {
  for (int64_t count = 1; count > 0 && held->bytes.size - held->used < least;) {
    if (held->used > 0)
      memmove(held->bytes.data, unused(held).data, (size_t)unused(held).size);
    held->bytes.size -= held->used;
    held->used = 0;
    LAM_TRY(lam_bytes_reserve(&held->bytes, STEP_BYTES, error));
    LAM_TRY(below(stream, held->bytes.data + held->bytes.size, STEP_BYTES, &count, error));
    held->bytes.size += count;
  }
  return LAM_OK;
}

static lam_status pass_through(lam_text_stream *stream, waiting *held, layer below, uint8_t *to,
                               int64_t size, int64_t *count, lam_error *error) {
  if ((*count = lam_min(unused(held).size, size)) == 0)
    return below(stream, to, size, count, error);
  memcpy(to, unused(held).data, (size_t)*count);
  held->used += *count;
  return LAM_OK;
}

static lam_status read_stored(lam_text_stream *stream, uint8_t *to, int64_t size, int64_t *count,
                              lam_error *error) {
  const lam_source *source = stream->source;
  if (source->size < 0)
    LAM_TRY(source->read(source->state, stream->position, size, to, count, error));
  else if ((*count = lam_min(size, source->size - stream->position)) > 0)
    LAM_TRY(lam_source_read(source, (lam_range){stream->position, *count}, to, error));
  stream->position += *count;
  return LAM_OK;
}

/* Returns what is wrong with the data, or NULL. Frames, or gzip members, may follow each other. */
static const char *decompress(lam_text_stream *stream, ZSTD_inBuffer *from, ZSTD_outBuffer *to) {
  if (stream->zstd) {
    size_t result = ZSTD_decompressStream(stream->zstd, to, from);
    stream->is_inside_frame = result != 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
  }
  z_stream *gzip = &stream->gzip;
  gzip->next_in = (Bytef *)from->src;
  gzip->avail_in = (uInt)from->size;
  gzip->next_out = to->dst;
  gzip->avail_out = (uInt)to->size;
  int result = inflate(gzip, Z_NO_FLUSH);
  from->pos = from->size - gzip->avail_in;
  to->pos = to->size - gzip->avail_out;
  stream->is_inside_frame = result != Z_STREAM_END;
  if (result == Z_STREAM_END)
    result = inflateReset(gzip);
  return result == Z_OK || result == Z_BUF_ERROR ? NULL : gzip->msg ? gzip->msg : zError(result);
}

static lam_status read_plain(lam_text_stream *stream, uint8_t *to, int64_t size, int64_t *count,
                             lam_error *error) {
  if (!stream->is_gzip && !stream->zstd)
    return pass_through(stream, &stream->stored, read_stored, to, size, count, error);
  for (*count = 0; *count == 0;) {
    LAM_TRY(top_up(stream, &stream->stored, read_stored, 1, error));
    ZSTD_inBuffer input = {unused(&stream->stored).data, (size_t)unused(&stream->stored).size, 0};
    ZSTD_outBuffer output = {to, (size_t)size, 0};
    if (input.size == 0 && !stream->is_inside_frame)
      break;
    const char *fault = decompress(stream, &input, &output);
    if (fault || input.size + output.pos == 0)
      return LAM_FAIL(error, LAM_ERROR_INVALID, "the %s data is damaged: %s",
                      stream->zstd ? "zstd" : "gzip", fault ? fault : "it is cut short");
    stream->stored.used += (int64_t)input.pos;
    *count = (int64_t)output.pos;
  }
  return LAM_OK;
}

static lam_status read_converted(lam_text_stream *stream, uint8_t *to, int64_t size, int64_t *count,
                                 lam_error *error) {
  if (!stream->converts)
    return pass_through(stream, &stream->plain, read_plain, to, size, count, error);
  char *next = (char *)to;
  for (size_t room = (size_t)size, left = 1;
       next == (char *)to && left + unused(&stream->plain).size;) {
    LAM_TRY(top_up(stream, &stream->plain, read_plain, MOST_GROWTH, error));
    char *from = (char *)unused(&stream->plain).data;
    size_t given = left = (size_t)unused(&stream->plain).size;
    /* A converter may hold back a character until it is told of the end. */
    bool has_failed =
        iconv(stream->converter, given ? &from : NULL, &left, &next, &room) == SIZE_MAX;
    if (has_failed && left == given && left > 0 && errno != E2BIG) {
      *next++ = (char)NOT_UTF8;
      left--;
    }
    stream->plain.used += (int64_t)(given - left);
    left = given;
  }
  *count = next - (char *)to;
  return LAM_OK;
}

/* The start of pzstd's header could be text, unlike that of the frame after it. */
static bool is_zstd(lam_span start) {
  if (lam_span_starts_with(start, "P*M\x18") && start.size >= PZSTD_HEADER_BYTES)
    start = (lam_span){start.data + PZSTD_HEADER_BYTES, start.size - PZSTD_HEADER_BYTES};
  return lam_span_starts_with(start, "\x28\xb5\x2f\xfd");
}

static lam_status start_decompressor(lam_text_stream *stream, lam_error *error) {
  LAM_TRY(top_up(stream, &stream->stored, read_stored, PZSTD_HEADER_BYTES + MAGIC_BYTES, error));
  lam_span start = unused(&stream->stored);
  if (lam_span_starts_with(start, "\x1f\x8b"))
    return (stream->is_gzip = inflateInit2(&stream->gzip, GZIP_WINDOW) == Z_OK)
               ? LAM_OK
               : LAM_FAIL_MEMORY(error);
  if (is_zstd(start))
    return (stream->zstd = ZSTD_createDStream()) ? LAM_OK : LAM_FAIL_MEMORY(error);
  return LAM_OK;
}

static lam_status start_converter(lam_text_stream *stream, const char *charset, lam_error *error) {
  static const struct {
    const char *bytes;
    int size;
    const char *charset;
  } marks[] = {{LAM_BYTE_ORDER_MARK, 3, NULL},
               {"\xff\xfe\0\0", 4, "UTF-32LE"},
               {"\0\0\xfe\xff", 4, "UTF-32BE"},
               {"\xff\xfe", 2, "UTF-16LE"},
               {"\xfe\xff", 2, "UTF-16BE"}};
  LAM_TRY(top_up(stream, &stream->plain, read_plain, MAGIC_BYTES, error));
  for (int index = 0; index < LAM_COUNT_OF(marks) && stream->plain.used == 0; index++) {
    if (stream->plain.bytes.size >= marks[index].size &&
        memcmp(stream->plain.bytes.data, marks[index].bytes, (size_t)marks[index].size) == 0) {
      stream->plain.used = marks[index].size;
      charset = marks[index].charset;
    }
  }
  if (!charset)
    return LAM_OK;
  stream->converter = iconv_open("UTF-8", charset);
  if (!(stream->converts = (intptr_t)stream->converter != -1))
    return LAM_FAIL(error, LAM_ERROR_ARGUMENT, "there is no charset \"%s\"; `iconv -l` lists them",
                    charset);
  return LAM_OK;
}

lam_status lam_text_stream_open(const lam_source *source, const char *charset, lam_pool *pool,
                                lam_text_stream **stream, lam_error *error) {
  lam_text_stream *made = *stream = calloc(1, sizeof *made);
  if (!made)
    return LAM_FAIL_MEMORY(error);
  made->source = source;
  made->stored.bytes.pool = made->plain.bytes.pool = pool;
  LAM_TRY(start_decompressor(made, error));
  return start_converter(made, charset, error);
}

lam_status lam_text_stream_read(lam_text_stream *stream, int64_t size, lam_bytes *text,
                                lam_error *error) {
  int64_t count = 0;
  size = lam_max(size, MOST_GROWTH);
  LAM_TRY(lam_bytes_reserve(text, size, error));
  LAM_TRY(read_converted(stream, text->data + text->size, size, &count, error));
  text->size += count;
  return LAM_OK;
}

lam_text_place lam_text_stream_place(const lam_text_stream *stream) {
  bool is_plain = stream && !stream->is_gzip && !stream->zstd && !stream->converts &&
                  unused(&stream->stored).size + unused(&stream->plain).size == 0;
  return is_plain ? (lam_text_place){stream->source, stream->position} : (lam_text_place){0};
}

void lam_text_stream_skip(lam_text_stream *stream, int64_t size) {
  stream->position += size;
}

int64_t lam_text_stream_position(const lam_text_stream *stream) {
  return stream->position;
}

void lam_text_stream_close(lam_text_stream *stream) {
  if (!stream)
    return;
  if (stream->is_gzip)
    inflateEnd(&stream->gzip);
  if (stream->converts)
    iconv_close(stream->converter);
  ZSTD_freeDStream(stream->zstd);
  lam_bytes_clear(&stream->stored.bytes);
  lam_bytes_clear(&stream->plain.bytes);
  free(stream);
}
