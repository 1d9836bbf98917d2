/* The paths that `check` and `list` read, and what they say on stderr about reading them. */
#pragma once

#include "cli/command.h"
#include "probe/cli/input/input_scan.h"

/* Zero is empty. */
struct inputs {
    char **paths;
    size_t count;
    bool *implied; /* for each path: not typed by the user, so not worth a word if it has no code */
};

void inputs_add(struct inputs *inputs, const char *path);
void inputs_add_implied(struct inputs *inputs, const char *path);

/*
 * Adds the folders from which this Python, or that of this environment folder, imports. It is run
 * to ask, and imports none of its packages. Exits through command_refuse if that fails.
 */
void inputs_add_python(struct inputs *inputs, const struct command *command, const char *python);

void inputs_deinit(struct inputs *inputs);

/* Prepares the process for a survey. Returns its `advance`, or NULL if stderr is no terminal. */
void (*inputs_begin(void))(void *context, uint64_t bytes, uint64_t total);

/* Ends the progress line, then names each file with a trouble and each path without device code. */
void inputs_end(const struct inputs *inputs, const struct input_scan *scan);
