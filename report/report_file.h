/* Writes report files and the termination log. Nothing here uses stdio or raises a signal. */
#pragma once

#include "base/text.h"

/* Opens a report line, with the members that all lines have. json_end_document ends it. */
void report_line_begin(struct text *out, const char *type);

/* Adds a line of type "diagnosis", around members from json_put_diagnosis. */
void report_line_diagnosis(struct text *out, bool fatal, const char *action,
                           const struct text *members);

/* Appends whole lines to this process's file. A failure adds a line to `warning`. */
bool report_file_append(const char *folder, const struct text *lines, struct text *warning);

/* Replaces the file's contents with the start of `message`, which may be `warning` itself. */
void termination_log_write(const char *path, const struct text *message, struct text *warning);
