/* Turns the user's paths into findings: walks folders, opens archives, and uses every core. */
#pragma once

#include "probe/cli/input/input_file.h"

struct input_scan {
    struct input_file *files; /* in the order of the inputs, then of their paths */
    const struct file_visitor *visitor;
};

/*
 * There is a finding for each file with a result or a trouble, and for each input that gave no
 * other. Symbolic links are followed unless they lead back up; a file counts once, under its own
 * name if that is met; FIFOs, sockets and devices in a folder are passed over.
 */
void input_scan_init(char *const *paths, size_t count, const struct file_visitor *visitor,
                     struct input_scan *ret);
void input_scan_deinit(struct input_scan *scan);
