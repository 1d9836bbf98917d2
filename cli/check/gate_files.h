/* Reads the old release that `kimg check --baseline` compares with. */
#pragma once

#include "cli/check/rules/check.h"
#include "cli/input/input_scan.h"

/* The files of a baseline, whose results are summaries. It must not be moved. */
struct old_release {
    struct file_visitor visitor;
    struct input_scan scan;
};

/* Exits with STATUS_UNKNOWN if any of the files cannot be read, or if none has device code. */
void old_release_init(const char *path, struct old_release *ret);
void old_release_deinit(struct old_release *release);
