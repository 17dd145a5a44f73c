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
  lam_file **files; /* one for each path */
  lam_reader *reader;
  struct ArrowSchema schema;
  int64_t rows;
  lam_writer_stats written;
  double started, stage_started, seconds[STAGE_COUNT];
  bool has_own_stats;
  double progress_shown; /* when; 0 if there is no bar on the screen */
} job;

/* Lists the inputs and makes the context. Unless `may_choose_gpu`, "auto" means the CPU.
 * End the job also after a failure. */
lam_status start_job(const request *asked, bool may_choose_gpu, job *work, lam_error *error);

lam_status list_inputs(job *work, lam_error *error);

/* Frees everything and, if the job succeeded, prints the line that --stats asks for. */
lam_status end_job(job *work, lam_status status);

/* Adds the time since the last call to a stage. */
void charge_time(job *work, enum stage stage);

/* Draws a bar if standard error is a terminal and the job is taking a while. */
void show_progress(job *work);
void draw_progress(job *work, double done, const char *label);
void hide_progress(job *work);

/* From now on, an interrupt or a termination cancels the job instead of killing the process. */
void cancel_on_signals(job *work);

/* Dies of the signal that cancelled the job, if one did, so that a shell sees it. */
void end_if_interrupted(void);

const lam_sink *standard_output(void);

/* Any path. A pipe, or "-", is first copied to the scratch folder. */
lam_status open_source(const job *work, const char *path, lam_source *source, lam_error *error);

lam_status open_files(job *work, lam_error *error);

/* Opens the files, the reader and the schema. */
lam_status open_reader(job *work, lam_reader_options options, lam_error *error);

#endif
