/*
 * These functions start child processes with posix_spawn, which is safe in a threaded host program
 * and runs none of its fork handlers.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SPAWN_FD_COUNT 5

struct spawn_request {
    char *const *arguments; /* NULL-terminated; the first is the program */
    char *const *environment;
    bool search_path; /* look the program up in PATH */
    bool null_input;  /* read standard input from /dev/null */
    /* The child gets fds[i] as its descriptor i, in rising order. It inherits those left at 0. */
    int fds[SPAWN_FD_COUNT];
};

/* Starts the child. Returns 0 or an errno value. */
int spawn_start(const struct spawn_request *request, pid_t *ret);

/*
 * Starts the child with a pipe as its standard output. Returns 0 or an errno value. After success,
 * the caller reads and closes `*output_ret`.
 */
int spawn_with_pipe(struct spawn_request request, pid_t *pid_ret, int *output_ret);

/*
 * Waits for the child, and returns true if it exited with status 0. In the shim the result is not
 * reliable, because the host program's SIGCHLD handler may collect the status first.
 */
bool spawn_wait(pid_t child);
