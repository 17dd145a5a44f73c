/* Every option, and the help that is made from them. */
#include "option_table.h"

#include <stdio.h>

#define AT(member) offsetof(request, member)
#define TABLE_WRITERS (CONVERT | DEDUP | COMPONENTS | GROUPBY)
#define WRITERS (TABLE_WRITERS | SAMPLE)
#define READERS (WRITERS | CAT)
#define DECODERS (READERS | VERIFY)
#define EVERYONE (DECODERS | INSPECT | BLOCKS | DEVICES)

enum { MOST_THREADS = 1024, NAME_WIDTH = 28 };

/* After the first, in the order of lam_file_format. */
static const char *const style_names[] = {"table", "csv", "tsv", "jsonl", "json", NULL};
static const char *const keep_names[] = {"first", "longest", NULL};

const option option_table[] = {
    {"--output", "OUT", WRITERS, OPTION_TEXT, AT(output),
     .help = "the file to write, or - (also -o)"},
    {"--format", "NAME", CAT, OPTION_CHOICE, AT(style),
     "table (the default), csv, tsv, jsonl or json", .choices = style_names},
    {"--limit", "N", CAT, OPTION_COUNT, AT(limit), "print at most N rows", .most = INT64_MAX},
    {"--json", NULL, INSPECT | BLOCKS, OPTION_FLAG, AT(inspect.json),
     .help = "as JSON, with each chunk's statistics, or each mini-batch"},
    {"--pages", NULL, INSPECT, OPTION_FLAG, AT(inspect.pages), .help = "list every page"},
    {"--raw", NULL, INSPECT, OPTION_FLAG, AT(inspect.raw),
     .help = "dump every Thrift field, unknown ones included"},

    {"--text", "COL", DEDUP, OPTION_TEXT, AT(stage.dedup.text), .help = "the column to compare"},
    {"--exact", NULL, DEDUP, OPTION_FLAG, AT(stage.dedup.exact), .help = "link only equal texts"},
    {"--threshold", "X", DEDUP, OPTION_TEXT, AT(stage.threshold),
     .help = "the least Jaccard similarity of a link (0.8)"},
    {"--shingle", "N", DEDUP, OPTION_LEVEL, AT(stage.dedup.shingle),
     "the characters in a shingle (24)", .least = 1, .most = LAM_LONGEST_SHINGLE},
    {"--keep", "WHICH", DEDUP, OPTION_CHOICE, AT(stage.dedup.keep),
     "of each group, the first (the default) or the longest", .choices = keep_names},
    {"--against", "IN", DEDUP, OPTION_PATHS, AT(stage.against),
     .help = "rows that win their groups, and are not written"},
    {"--groups", "FILE", DEDUP, OPTION_TEXT, AT(stage.groups),
     .help = "write the group of each row that has a link"},
    {"--pairs", "FILE", DEDUP, OPTION_TEXT, AT(stage.pairs), .help = "write the links"},
    {"--id", "COL", DEDUP, OPTION_TEXT, AT(stage.dedup.id),
     .help = "what those two call a row (its position)"},
    {"--source", "COL", COMPONENTS | SAMPLE, OPTION_TEXT, AT(stage.components.source),
     .help = "the id where each edge starts"},
    {"--target", "COL", COMPONENTS | SAMPLE, OPTION_TEXT, AT(stage.components.target),
     .help = "the id where it ends"},
    {"--link-if", "EXPR", COMPONENTS, OPTION_TEXT, AT(stage.link_if),
     .help = "a row that fails this links nothing, but its ids appear"},
    {"--by", "A,B", GROUPBY, OPTION_NAMES, AT(stage.groupby.by),
     .help = "the keys; without any, all rows are one group"},
    {"--agg", "LIST", GROUPBY, OPTION_PATHS, AT(stage.aggregates),
     .help = "count(*), count(distinct COL), sum, min, max, mean, variance, stddev"},
    {"--seeds", "FILE", SAMPLE, OPTION_PATHS, AT(sample.seeds),
     .help = "its first column has the nodes to start from, in order"},
    {"--fanout", "N,N", SAMPLE, OPTION_NAMES, AT(sample.hops),
     .help = "for each hop, the most incoming edges of a node; -1 for all"},
    {"--batch-size", "N", SAMPLE, OPTION_COUNT, AT(sample.options.batch_size),
     "the seeds in a mini-batch (512)", .least = 1, .most = LAM_MOST_BATCH_SEEDS},
    {"--seed", "N", SAMPLE, OPTION_COUNT, AT(sample.options.seed), "fixes the random numbers (0)",
     .most = INT64_MAX},
    {"--batches-per-file", "N", SAMPLE, OPTION_COUNT, AT(sample.options.batches_per_file),
     "by default, as many as can have 16 million edges", .least = 1, .most = INT32_MAX},
    {"--edge-ids", NULL, SAMPLE, OPTION_FLAG, AT(sample.options.writes_edge_ids),
     .help = "also write each edge's row"},

    {"--from", "FORMAT", READERS, OPTION_CHOICE, AT(from),
     "the input's format, whatever its extension", .choices = lam_file_format_names},
    {"--columns", "A,B.C", READERS, OPTION_NAMES, AT(reader.columns),
     .help = "read these columns, in this order"},
    {"--filter", "EXPR", READERS, OPTION_TEXT, AT(filter),
     .help = "keep the rows for which a SQL condition is true"},
    {"--row-number", "COL", READERS, OPTION_TEXT, AT(reader.row_number_column),
     .help = "add each row's position in its file"},
    {"--int96-unit", "UNIT", READERS, OPTION_CHOICE, AT(reader.int96_unit),
     "read INT96 timestamps as ns (the default), us or ms", .choices = lam_int96_unit_names},
    {"--binary", "COL", DECODERS, OPTION_NAMES, AT(reader.binary_columns),
     .help = "read a string column as bytes"},
    {"--skip-checksums", NULL, DECODERS, OPTION_FLAG, AT(reader.skip_checksums),
     .help = "do not verify page checksums"},

    {"--types", "COL:TYPE,...", READERS, OPTION_TEXT, AT(text.types),
     .help = "for text: string, int64, double, date, decimal(9,2), ..."},
    {"--delimiter", "C", READERS, OPTION_TEXT, AT(text.delimiter),
     .help = "CSV's delimiter, or tab (found from the first rows)"},
    {"--no-header", NULL, READERS, OPTION_FLAG, AT(text.has_no_header),
     .help = "CSV has no names: use column_1, column_2, ..."},
    {"--skip-lines", "N", READERS, OPTION_COUNT, AT(text.skipped_lines),
     "pass over N lines, in place of looking for a title", .most = INT64_MAX},
    {"--null", "TEXT", READERS, OPTION_PATHS, AT(text.nulls),
     .help = "a field of CSV that is null; may be repeated"},
    {"--decimal", "point|comma", READERS, OPTION_TEXT, AT(text.decimal),
     .help = "CSV's decimal mark; the other may group thousands"},
    {"--date-order", "dmy|mdy", READERS, OPTION_TEXT, AT(text.date_order),
     .help = "how to read 03/04/2024"},
    {"--charset", "NAME", READERS, OPTION_TEXT, AT(text.charset),
     .help = "of text without a byte-order mark (UTF-8)"},
    {"--rejects", "FILE", READERS, OPTION_TEXT, AT(text.rejects),
     .help = "set aside the lines that cannot be read, and go on"},

    {"--partition-by", "COL", TABLE_WRITERS, OPTION_NAMES, AT(target.partition_by),
     .help = "write a folder, with one COL=VALUE folder for each value"},
    {"--file-bytes", "SIZE", TABLE_WRITERS, OPTION_SIZE, AT(target.file_bytes),
     .help = "write a folder of files of about this size"},
    {"--to", "FORMAT", TABLE_WRITERS, OPTION_CHOICE, AT(target.format),
     "parquet, csv, tsv, jsonl or json, whatever the extension", .choices = lam_file_format_names},
    {"--compression", "NAME", WRITERS, OPTION_CHOICE, AT(target.writer.compression),
     "snappy (the default), zstd, lz4, gzip, brotli or none", .choices = lam_compression_names},
    {"--compression-level", "N", WRITERS, OPTION_LEVEL, AT(target.writer.compression_level),
     "the codec's level", .least = INT32_MIN, .most = INT32_MAX},
    {"--row-group-rows", "N", WRITERS, OPTION_COUNT, AT(target.writer.row_group_rows),
     "the most rows in a row group (1048576)", .least = 1, .most = INT64_MAX},
    {"--row-group-bytes", "SIZE", WRITERS, OPTION_SIZE, AT(target.writer.row_group_bytes),
     .help = "a row group's size before encoding (256MiB)"},
    {"--page-rows", "N", WRITERS, OPTION_COUNT, AT(target.writer.page_rows),
     "the most rows in a page (20000)", .least = 1, .most = INT64_MAX},
    {"--page-bytes", "SIZE", WRITERS, OPTION_SIZE, AT(target.writer.page_bytes),
     .help = "a page's size before compression (512KiB)"},
    {"--fragment-rows", "N", WRITERS, OPTION_COUNT, AT(target.writer.fragment_rows),
     "the rows that pages are cut in steps of (5000)", .least = 1, .most = INT64_MAX},
    {"--dictionary-bytes", "SIZE", WRITERS, OPTION_SIZE, AT(target.writer.dictionary_bytes),
     .help = "the largest dictionary (1MiB)"},
    {"--page-version", "1|2", WRITERS, OPTION_LEVEL, AT(target.writer.page_version),
     "the kind of data page (1)", .least = 1, .most = 2},
    {"--encoding", "COL=NAME", WRITERS, OPTION_NAMES, AT(encodings),
     .help = "plain, dictionary, rle, byte_stream_split or a delta_ encoding"},
    {"--bloom", "COL", WRITERS, OPTION_NAMES, AT(target.writer.bloom_columns),
     .help = "write a Bloom filter for the column"},
    {"--overwrite", NULL, READERS, OPTION_FLAG, AT(target.file.overwrite),
     .help = "replace the output if it exists"},
    {"--no-sync", NULL, WRITERS, OPTION_FLAG, AT(target.file.no_sync),
     .help = "do not wait for the disk"},
    {"--keep-formulas", NULL, READERS, OPTION_FLAG, AT(target.keeps_formulas),
     .help = "in CSV, put no ' before text that a spreadsheet would run"},

    {"--device", "NAME", EVERYONE, OPTION_DEVICE, AT(device),
     .help = "auto (the default), cpu, cuda or cuda:N"},
    {"--threads", "N", EVERYONE, OPTION_COUNT, AT(threads), "the default is one for each core",
     .least = 1, .most = MOST_THREADS},
    {"--memory", "SIZE", EVERYONE, OPTION_SIZE, AT(memory),
     .help = "the most to allocate, on the host and on the GPU each"},
    {"--scratch", "DIR", EVERYONE, OPTION_TEXT, AT(scratch),
     .help = "for piped input, and what outgrows --memory ($TMPDIR or /tmp)"},
    {"--stats", NULL, EVERYONE, OPTION_FLAG, AT(wants_stats),
     .help = "end standard error with a line of JSON"},
    {0},
};

static void put_overview(lam_output *out) {
  lam_put_text(out, "Lamella reads and writes Parquet on CPUs and GPUs.\n\nUsage: lamella COMMAND "
                    "[OPTION]...\n\n");
  for (const command *each = commands; each->name; each++)
    lam_put_format(out, "  %-10s %-14s %s\n", each->name, each->arguments, each->summary);
  lam_put_text(
      out,
      "\n`lamella COMMAND --help` lists a command's options; `lamella --version` the version.\n"
      "The exit status is 0 when done, 1 after a failure and 2 for wrong usage.\n");
}

void put_help(const command *topic, lam_output *out) {
  if (!topic) {
    put_overview(out);
    return;
  }
  lam_put_format(out, "Usage: lamella %s %s [OPTION]...\n%s.\n\n", topic->name, topic->arguments,
                 topic->summary);
  for (const option *each = option_table; each->name; each++) {
    char name[NAME_WIDTH];
    snprintf(name, sizeof name, "%s %s", each->name, each->value ? each->value : "");
    if (each->commands & topic->bit)
      lam_put_format(out, "  %-*s%s\n", NAME_WIDTH - 2, name, each->help);
  }
  if (!(topic->bit & (BLOCKS | DEVICES)))
    lam_put_text(out, "\n" INPUT_HELP);
  if (topic->examples)
    lam_put_format(out, "\nExamples:\n%s", topic->examples);
}
