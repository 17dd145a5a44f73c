/* The lamella command: parses, runs, and turns the outcome into a message and an exit status. */
#include "job.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

const command commands[] = {
    {"convert", CONVERT, "IN... -o OUT", "Write the inputs as one Parquet, CSV or JSON file",
     run_convert},
    {"cat", CAT, "IN...", "Print rows", run_cat},
    {"inspect", INSPECT, "IN", "Describe a file's schema, columns and pages", run_inspect},
    {"verify", VERIFY, "IN...", "Decode everything, and check what each file claims", run_verify},
    {"dedup", DEDUP, "IN... -o OUT", "Drop rows whose text equals or is near another's", run_dedup},
    {"components", COMPONENTS, "IN... -o OUT", "Group the ids that a table of edges connects",
     run_components},
    {"devices", DEVICES, "", "List the CPU and the GPUs", run_devices},
    {0},
};

static lam_status run(const request *asked, lam_error *error) {
  if (asked->wants_help || asked->wants_version) {
    lam_output out = {.sink = standard_output()};
    if (asked->wants_help)
      put_help(asked->command, &out);
    else
      lam_put_format(&out, "lamella %s\n", lam_version());
    lam_status status = lam_output_flush(&out, error);
    lam_output_clear(&out);
    return status;
  }
  if (asked->unavailable)
    return LAM_FAIL(error, LAM_ERROR_UNSUPPORTED, "%s is not supported yet", asked->unavailable);
  return asked->command->run(asked, error);
}

int main(int count, char **arguments) {
  /* A file size limit then shows as a failed write, like a full disk. */
  signal(SIGXFSZ, SIG_IGN);
  request asked;
  lam_error error;
  int exit_status = EXIT_SUCCESS;
  if (parse_command_line(count, arguments, &asked, &error) != LAM_OK) {
    fprintf(stderr, "lamella: %s; see `lamella %s%s--help`\n", error.message,
            asked.command ? asked.command->name : "", asked.command ? " " : "");
    exit_status = EXIT_USAGE;
  } else if (run(&asked, &error) != LAM_OK) {
    end_if_interrupted();
    fprintf(stderr, "lamella: %s\n", error.message);
    exit_status = EXIT_FAILURE;
  }
  clear_request(&asked);
  return exit_status;
}
