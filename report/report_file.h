/* The files that the shim and a preflight write. Nothing here uses stdio or raises a signal. */
#pragma once

#include "base/text.h"

/* Opens a report line's object and adds the members that all lines have. */
void report_line_begin(struct text *out, const char *type);
void report_line_end(struct text *out);

/* Appends whole lines to this process's file. A failure adds a line to `complaint`. */
bool report_file_append(const char *folder, const struct text *lines, struct text *complaint);

/* Replaces the file's contents with the start of `words`, which may be `complaint` itself. */
void termination_log_write(const char *path, const struct text *words, struct text *complaint);
