#include "shim/deliver/stop.h"

#include "shim/deliver/python.h"
#include "shim/loader/objects.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"
#include "shim/process/settings.h"
#include "shim/track/launch_counts.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* With the wait for the script line, 1.65 s if every step blocks. The diagnosis gets the rest. */
enum {
    STREAM_MILLISECONDS = 125,
    WORDS_MILLISECONDS = 225,
    FILES_MILLISECONDS = 450,
};

static pid_t stopping;

static void park(void)
{
    python_release();
    for (;;)
        pause();
}

static void flush_c(void *unused)
{
    (void)unused;
    /* std::cout has a buffer of its own after sync_with_stdio(false). */
    void **cout = symbol_anywhere("_ZSt4cout");
    void (*flush)(void *) = symbol_anywhere("_ZNSo5flushEv");
    if (cout && *cout && flush)
        flush(cout);
    fflush(NULL);
}

/* Whoever has held the lock for this long is not in the middle of writing. */
static void flush_stdout_unlocked(void *unused)
{
    (void)unused;
    fflush_unlocked(stdout);
}

static void print(void *words)
{
    output_stderr(words);
}

static void write_record(void *unused)
{
    (void)unused;
    record_write();
}

static void run_somehow(void (*work)(void *), void *context, unsigned milliseconds)
{
    if (run_with_deadline(work, context, milliseconds) == RUN_NOT_STARTED)
        work(context);
}

/* Each step has a thread of its own, so that one that blocks costs the others nothing. */
void stop_process(const struct text *last_words)
{
    __atomic_store_n(&stopping, getpid(), __ATOMIC_RELEASE);
    lock_abandon_slow(park);
    python_release();
    run_with_deadline(python_flush_streams, NULL, 2 * STREAM_MILLISECONDS);
    if (run_with_deadline(flush_c, NULL, STREAM_MILLISECONDS) != RUN_FINISHED)
        run_somehow(flush_stdout_unlocked, NULL, STREAM_MILLISECONDS);
    if (settings()->record)
        run_somehow(write_record, NULL, WORDS_MILLISECONDS);
    run_somehow(print, (void *)last_words, WORDS_MILLISECONDS);
    run_with_deadline(python_flush_files, NULL, FILES_MILLISECONDS);
    _exit(settings()->exit_code);
}

__attribute__((destructor)) static void at_exit(void)
{
    /* Another thread's normal exit must not overtake a stop and report success. */
    pid_t stopper = __atomic_load_n(&stopping, __ATOMIC_ACQUIRE);
    if (stopper && stopper == getpid())
        park();
    record_write();
}
