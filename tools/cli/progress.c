/* The progress bar on standard error. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool wants_color(void) {
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return isatty(STDOUT_FILENO) && !(refusal && refusal[0]) && terminal &&
         strcmp(terminal, "dumb") != 0;
}

static void print_pace(progress state, double seconds) {
  enum { MINUTE = 60, THOUSAND = 1000 };
  const char *prefix = " kMGT";
  double rate = (double)state.done / seconds, scaled = rate;
  for (; scaled >= THOUSAND && prefix[1]; prefix++)
    scaled /= THOUSAND;
  fprintf(stderr, ", %.1f %.*s%s/s", scaled, *prefix != ' ', prefix, state.unit);
  long left = (long)((double)(state.total - state.done) / rate);
  if (state.total >= state.done)
    fprintf(stderr, ", %ld:%02ld left", left / MINUTE, left % MINUTE);
}

void draw_progress(job *work, progress state) {
  static const char full[] = "########################";
  const int width = sizeof full - 1;
  const double first_after = 0.3;
  const double interval = 0.1;
  double time = work->stage_started;
  if (state.phase != work->phase) {
    work->phase = state.phase;
    work->phase_started = time;
  }
  if (time < work->started + first_after || time < work->progress_shown + interval ||
      !isatty(STDERR_FILENO))
    return;
  double done = (double)lam_min(state.done, state.total) / (double)lam_max(state.total, 1);
  fprintf(stderr, "\r[%-*.*s] %3.0f%%  %s", width, (int)(done * width), full, done * 100,
          state.phase);
  if (state.done > 0 && time > work->phase_started)
    print_pace(state, time - work->phase_started);
  fputs("\033[K", stderr);
  work->progress_shown = time;
}

void show_progress(job *work) {
  lam_reader_stats stats;
  lam_scan_get_stats(work->scan, &stats);
  draw_progress(work, (progress){"converting", stats.rows_scanned, stats.rows_total, " rows"});
}

void hide_progress(job *work) {
  if (work->progress_shown > 0)
    fputs("\r\033[K", stderr);
  work->progress_shown = 0;
}
