/* The lamella command: parses, runs, and turns the outcome into a message and an exit status. */
#include "job.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

const command commands[] = {
    {"convert", CONVERT, "IN... -o OUT", "Write the inputs as Parquet, CSV or JSON", run_convert,
     "  lamella convert sales.csv -o sales.parquet --types zip:string\n"
     "  lamella convert logs/ -o by_day/ --partition-by day --compression zstd\n"
     "  lamella convert sales.parquet -o big.jsonl.gz --filter 'total > 100'\n"},
    {"cat", CAT, "IN...", "Print rows", run_cat,
     "  lamella cat by_day/ --filter \"day = '2024-01-31'\" --limit 10\n"
     "  lamella cat - --from csv --format jsonl <sales.csv\n"},
    {"inspect", INSPECT, "IN", "Describe a file's schema, columns and pages", run_inspect,
     "  lamella inspect sales.parquet --pages\n"},
    {"verify", VERIFY, "IN...", "Decode everything, and check what each file claims", run_verify,
     "  lamella verify by_day/\n"},
    {"dedup", DEDUP, "IN... -o OUT", "Drop rows whose text equals or is near another's", run_dedup,
     "  lamella dedup crawl.jsonl.zst --text body -o clean.parquet\n"},
    {"components", COMPONENTS, "IN... -o OUT", "Group the ids that a table of edges connects",
     run_components, "  lamella components edges.csv --source a --target b -o groups.csv\n"},
    {"groupby", GROUPBY, "IN... -o OUT", "Aggregate the rows that have the same keys", run_groupby,
     "  lamella groupby sales/ --by shop,day --agg 'count(*), sum(total) as revenue' -o "
     "days.csv\n"},
    {"sample", SAMPLE, "IN... -o DIR", "Sample a graph's mini-batches from a table of edges",
     run_sample,
     "  lamella sample edges/ --source a --target b --seeds train.csv --fanout 10,10 -o "
     "samples/\n"},
    {"blocks", BLOCKS, "DIR", "Check and describe the mini-batches of a folder of samples",
     run_blocks, "  lamella blocks samples/ --json\n"},
    {"devices", DEVICES, "", "List the CPU and the GPUs", run_devices, NULL},
    {0},
};

static lam_status run(const request *asked, lam_error *error) {
  if (asked->wants_help || asked->wants_version) {
    lam_output out = {.sink = standard_output()};
    if (asked->wants_manual)
      put_manual(&out);
    else if (asked->wants_help)
      put_help(asked->command, &out);
    else
      lam_put_format(&out, "lamella %s\n", lam_version());
    lam_status status = lam_output_flush(&out, error);
    lam_output_clear(&out);
    return status;
  }
  return asked->command->run(asked, error);
}

int main(int count, char **arguments) {
  /* A file size limit then shows as a failed write, like a full disk. */
  signal(SIGXFSZ, SIG_IGN);
  request asked;
  lam_error error;
  int exit_status = EXIT_SUCCESS;
  lam_status status = parse_command_line(count, arguments, &asked, &error);
  if (status != LAM_OK && status != LAM_ERROR_MEMORY) {
    fprintf(stderr, "lamella: %s; see `lamella %s%s--help`\n", error.message,
            asked.command ? asked.command->name : "", asked.command ? " " : "");
    exit_status = EXIT_USAGE;
  } else if (status != LAM_OK || run(&asked, &error) != LAM_OK) {
    end_if_interrupted();
    /* Lamella's threads block signals, so a closed pipe may show only as this error. */
    if (error.system_error == EPIPE)
      raise(SIGPIPE);
    fprintf(stderr, "lamella: %s\n", error.message);
    exit_status = EXIT_FAILURE;
  }
  clear_request(&asked);
  return exit_status;
}
