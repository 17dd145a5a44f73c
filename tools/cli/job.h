/* What the commands share while they run: the context, the inputs, the clock and the terminal. */
#ifndef LAM_CLI_JOB_H
#define LAM_CLI_JOB_H

#include "command_line.h"

enum stage { STAGE_OPEN, STAGE_READ, STAGE_WRITE, STAGE_COUNT };

typedef struct job {
  const request *asked;
  lam_paths paths;
  lam_context *context;
  lam_device device;
  lam_dataset *dataset;
  bool may_guess;   /* the output can be discarded and started again */
  lam_output notes; /* that have not been printed */
  lam_scan *scan;
  lam_row_range first_rows;
  struct ArrowSchema schema;
  int64_t rows, formulas;
  lam_writer_stats written;
  double started, stage_started, seconds[STAGE_COUNT];
  bool has_own_stats;
  double progress_shown; /* when; 0 if there is no bar on the screen */
  const char *phase;
  double phase_started;
} job;

typedef struct progress {
  const char *phase; /* a constant */
  int64_t done, total;
  const char *unit;
} progress;

/* Lists the inputs and makes the context. Unless `may_choose_gpu`, "auto" means the CPU.
 * End the job also after a failure. */
lam_status start_job(const request *asked, bool may_choose_gpu, job *work, lam_error *error);

/* Says, once, how many values of CSV were guarded. */
void note_formulas(job *work);

/* Frees everything and, if the job succeeded, prints the line that --stats asks for. */
lam_status end_job(job *work, lam_status status);

/* Adds the time since the last call to a stage. */
void charge_time(job *work, enum stage stage);

/* Draws a bar if standard error is a terminal and the job is taking a while. */
void show_progress(job *work);
void draw_progress(job *work, progress state);
void hide_progress(job *work);

/* Whether standard output is a terminal that takes colour, and NO_COLOR is not set. */
bool wants_color(void);

/* From now on, an interrupt or a termination cancels the job instead of killing the process. */
void cancel_on_signals(job *work);

/* Dies of the signal that cancelled the job, if one did, so that a shell sees it. */
void end_if_interrupted(void);

const lam_sink *standard_output(void);

/* Reads text for its types, and prints what the user should know. */
lam_status open_dataset(job *work, lam_names paths, lam_dataset **dataset, lam_error *error);

void print_notes(job *work);

lam_file_format format_of_target(const char *path, const lam_target_options *target);

/* Whether nothing that is written there can be seen until it is finished. */
bool is_written_whole(const char *path);

/* Completes the options for a path or "-", and refuses what cannot go there. */
lam_status check_target(job *work, const char *path, lam_target_options *target, lam_error *error);
lam_status open_target(job *work, const char *path, const lam_target_options *target,
                       lam_batch_sink *sink, lam_error *error);

#endif
