/*
 * An input scan turns the user's paths into a list of examined files. It walks folders, opens
 * archives and finds the owning packages, and it examines the files on several threads.
 */
#pragma once

#include "probe/cli/input/input_file.h"

struct input_scan {
    struct input_file *files; /* in the order of the inputs, then of their paths */
    const struct file_visitor *visitor;
};

/*
 * Lists each file that has a result or an error, and each path that gave no such file. Symbolic
 * links are followed unless they point to an ancestor folder. A file is listed once, under its own
 * name if possible. FIFOs, sockets and devices in a folder are skipped.
 */
void input_scan_init(char *const *paths, size_t count, const struct file_visitor *visitor,
                     struct input_scan *ret);
void input_scan_deinit(struct input_scan *scan);
