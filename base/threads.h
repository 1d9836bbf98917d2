/* This module starts threads that do not disturb the host program, and computes deadlines. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/*
 * Starts a thread with all signals blocked, so that it takes none that are meant for the program.
 * A `stack_size` of 0 gives the default.
 */
bool thread_start(void *(*work)(void *), void *context, size_t stack_size, pthread_t *ret);

enum run_result {
    RUN_FINISHED,
    RUN_NOT_STARTED,
    RUN_ABANDONED, /* The thread is still running, so `context` must stay valid. */
};

/* Runs `work` on a thread from thread_start, and waits for it at most `milliseconds`. */
enum run_result run_with_deadline(void *(*work)(void *), void *context, unsigned milliseconds);

/* Returns a deadline in the form that pthread's and the semaphores' timed waits take. */
struct timespec deadline_after(unsigned milliseconds);

long long monotonic_milliseconds(void);
