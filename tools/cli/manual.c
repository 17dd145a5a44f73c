/* The manual page, made from the same tables as the help. */
#include "option_table.h"

static void put_roff(lam_output *out, const char *text) {
  lam_put_text(out, "\\&");
  for (; *text; text++) {
    const char *escape = *text == '-'    ? "\\-"
                         : *text == '\\' ? "\\e"
                         : *text == '\'' ? "\\(aq"
                                         : NULL;
    if (escape)
      lam_put_text(out, escape);
    else
      lam_put(out, text, 1);
  }
}

static void put_entry(lam_output *out, const char *name, const char *value, const char *meaning) {
  lam_put_text(out, ".TP\n\\fB");
  put_roff(out, name);
  lam_put_text(out, "\\fR ");
  put_roff(out, value ? value : "");
  lam_put_text(out, "\n");
  put_roff(out, meaning);
  lam_put_text(out, "\n");
}

void put_manual(lam_output *out) {
  lam_put_format(out,
                 ".TH LAMELLA 1 \"\" \"Lamella %s\"\n.SH NAME\n"
                 "lamella \\- read, write and prepare Parquet, CSV and JSON on CPUs and GPUs\n"
                 ".SH SYNOPSIS\n.B lamella\nCOMMAND [OPTION]...\n.SH DESCRIPTION\n",
                 lam_version());
  put_roff(out, INPUT_HELP);
  lam_put_text(out, ".SH COMMANDS\n");
  for (const command *each = commands; each->name; each++)
    put_entry(out, each->name, each->arguments, each->summary);
  lam_put_text(out, ".SH OPTIONS\n");
  for (const option *each = option_table; each->name; each++) {
    put_entry(out, each->name, each->value, each->help);
    const char *gap = "(";
    for (const command *user = commands; user->name; user++) {
      if (each->commands & user->bit) {
        lam_put_format(out, "%s%s", gap, user->name);
        gap = ", ";
      }
    }
    lam_put_text(out, ")\n");
  }
  lam_put_text(out, ".SH EXAMPLES\n.nf\n");
  for (const command *each = commands; each->name; each++)
    put_roff(out, each->examples ? each->examples : "");
  lam_put_text(out, ".fi\n.SH ENVIRONMENT\n");
  put_entry(out, "NO_COLOR", NULL, "turns bold and colour off");
  put_entry(out, "TMPDIR", NULL, "the default scratch folder");
  lam_put_text(out, ".SH EXIT STATUS\n0 when done, 1 after a failure and 2 for wrong usage.\n");
}
