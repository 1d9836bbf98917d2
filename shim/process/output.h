/* Where the shim's words go: stderr and the report file. Neither uses stdio or raises a signal. */
#pragma once

#include "base/io.h"
#include "report/report_file.h"

/* In one write, so that the messages of several ranks do not mix. */
void output_stderr(const struct text *text);

/* A line for KIMG_DEBUG=1. */
void output_debug(const char *verb, const char *subject);

/*
 * Appends whole lines to this process's report file, if KIMG_REPORT is set.
 * If that fails, returns false and adds a line that says why to `complaint`.
 */
bool output_report(const struct text *lines, struct text *complaint);

/* Copies `words` to KIMG_TERMINATION_LOG, if that is set. A failure adds a line to them. */
void output_termination_log(struct text *words);
