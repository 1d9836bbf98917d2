#include "shim/deliver/exit.h"

#include "base/threads.h"
#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"
#include "shim/python/python.h"
#include "shim/track/launch_counts.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A shell reports a signal by a higher status, and launchers pass it on. */
#define HIGHEST_PLAIN_STATUS 128

/* musl lacks this; see musl.c. */
#pragma weak on_exit

static pid_t failed_process;
static enum cause failed_cause;
static bool always_fails, destructors_began;

static struct sigaction own_action;
static THREAD_LOCAL bool in_abort;

static bool has_failed(void)
{
    pid_t failed = __atomic_load_n(&failed_process, __ATOMIC_SEQ_CST);
    return failed && failed == getpid();
}

static bool replaces(int own, bool by_exit)
{
    return has_failed() && (always_fails ? own <= HIGHEST_PLAIN_STATUS
                                         : by_exit && own && own != settings()->exit_code);
}

/* `own` is -1 for an abort. This allocates nothing, so that a signal handler can call it. */
static int explain(int own)
{
    static pid_t explained;
    int status = settings()->exit_code;
    char instead[32] = " instead of SIGABRT", line[200];
    if (own >= 0)
        snprintf(instead, sizeof instead, " instead of %d", own);
    snprintf(line, sizeof line, "kimgshim: exiting with status %d%s, after the %s error%s\n",
             status, own == status ? "" : instead, cause_name(failed_cause),
             always_fails ? " (KIMG_POLICY=raise is for programs that recover)" : "");
    if (__atomic_exchange_n(&explained, getpid(), __ATOMIC_RELAXED) != getpid())
        stderr_print_past_capture(line);
    return status;
}

/* When a handler calls exit, glibc runs any that remain, flushes, and uses the new status. */
static void last_handler(int own, UNUSED void *unused)
{
    if (!replaces(own & 0xff, true))
        return;
    /* In a log of both streams, the explanation is still to be the last line. */
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    exit(explain(own & 0xff));
}

/* A handler that is registered while the destructors run comes after all of them. */
static void add_last_handler_if_due(void)
{
    if (on_exit && __atomic_load_n(&destructors_began, __ATOMIC_SEQ_CST) && has_failed())
        on_exit(last_handler, NULL);
}

static void catch_abort(void);

/*
 * The program's handler finds its own action in place, and runs with the signal blocked. So if it
 * raises the signal again in order to die, as crash reporters do, the signal is left pending.
 * Returns whether it did so.
 */
static bool run_own_handler(int number, siginfo_t *info, void *context)
{
    struct sigaction own = own_action;
    own_action = (struct sigaction){.sa_handler = SIG_DFL};
    sigaction(number, own.sa_flags & SA_RESETHAND ? &own_action : &own, NULL);
    if (own.sa_handler != SIG_IGN && own.sa_flags & SA_SIGINFO)
        own.sa_sigaction(number, info, context);
    else if (own.sa_handler != SIG_IGN)
        own.sa_handler(number);
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number);
}

static void on_abort(int number, siginfo_t *info, void *context)
{
    /* A signal from another process is no result of the failure. */
    bool is_ours = has_failed() && (in_abort || !info || info->si_pid == getpid());
    bool dies = in_abort || own_action.sa_handler == SIG_DFL;
    in_abort = false;
    if (own_action.sa_handler != SIG_DFL) {
        dies |= run_own_handler(number, info, context);
    } else if (!is_ours) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (is_ours && dies)
        _exit(explain(-1));
    if (!dies)
        catch_abort();
}

/* A failed assertion raises the signal inside the C library, past the shim's own abort. */
static void catch_abort(void)
{
    struct sigaction now;
    if (sigaction(SIGABRT, NULL, &now) != 0 || now.sa_sigaction == on_abort ||
        (now.sa_handler == SIG_IGN && !in_abort))
        return;
    own_action = now;
    now.sa_sigaction = on_abort;
    now.sa_flags = SA_SIGINFO | (now.sa_flags & (SA_ONSTACK | SA_RESTART));
    sigaction(SIGABRT, &now, NULL);
}

void exit_status_note_failure(enum cause cause, bool always)
{
    if (!settings()->exit_code || has_failed())
        return;
    failed_cause = cause;
    always_fails = always;
    __atomic_store_n(&failed_process, getpid(), __ATOMIC_SEQ_CST);
    if (always)
        catch_abort();
    add_last_handler_if_due();
}

/*
 * If every step blocks, these and the wait for the script line add up to 1.65 s. That leaves the
 * rest of the promised two seconds to the diagnosis.
 */
enum {
    STREAM_MILLISECONDS = 125,
    MESSAGE_MILLISECONDS = 225,
    FILES_MILLISECONDS = 450,
};

static pid_t stopping;

/* Blocks a thread until the process ends. It gives up the GIL, which the flushes need. */
static void park(void)
{
    python_release();
    for (;;)
        pause();
}

static void *flush_c(UNUSED void *unused)
{
    /* std::cout has a buffer of its own after sync_with_stdio(false). */
    void **cout = symbol_anywhere("_ZSt4cout");
    void (*flush)(void *) = symbol_anywhere("_ZNSo5flushEv");
    if (cout && *cout && flush)
        flush(cout);
    fflush(NULL);
    return NULL;
}

/*
 * This is safe after flush_c timed out: a thread that holds stdout's lock that long is not writing.
 */
static void *flush_stdout_unlocked(UNUSED void *unused)
{
    fflush_unlocked(stdout);
    return NULL;
}

static void *print(void *message)
{
    stderr_print_past_capture(text_string(message));
    return NULL;
}

static void *write_record(UNUSED void *unused)
{
    launch_counts_write();
    return NULL;
}

/* If no thread can be started, the work is done on this one, without a deadline. */
static void run_on_any_thread(void *(*work)(void *), void *context, unsigned milliseconds)
{
    if (run_with_deadline(work, context, milliseconds) == RUN_NOT_STARTED)
        work(context);
}

/* Each step has a thread of its own, so that a step that blocks does not hold up the others. */
void stop_process(struct text *message)
{
    __atomic_store_n(&stopping, getpid(), __ATOMIC_RELEASE);
    lock_abandon_slow(park);
    python_release();
    run_with_deadline(python_flush, PYTHON_STANDARD_STREAMS, 2 * STREAM_MILLISECONDS);
    if (run_with_deadline(flush_c, NULL, STREAM_MILLISECONDS) != RUN_FINISHED)
        run_on_any_thread(flush_stdout_unlocked, NULL, STREAM_MILLISECONDS);
    if (settings()->record)
        run_on_any_thread(write_record, NULL, MESSAGE_MILLISECONDS);
    run_on_any_thread(print, message, MESSAGE_MILLISECONDS);
    run_with_deadline(python_flush, PYTHON_OPEN_FILES, FILES_MILLISECONDS);
    _exit(settings()->exit_code);
}

/*
 * The ways in which a process ends, other than by a signal. A signal handler or a child of vfork
 * may take the first four, so they use no lock and allocate nothing. The C library declares that
 * they never return, which would keep a frame of ours in each core.
 */
#define HOOK(name, ...)                                                                  \
    __attribute__((visibility("default"))) void hook_##name(__VA_ARGS__) __asm__(#name); \
    void hook_##name(__VA_ARGS__)

static void leave(const char *name, int status)
{
    if (replaces(status & 0xff, false))
        status = explain(status & 0xff);
    ((void (*)(int))symbol_after_shim(name))(status);
}

HOOK(_exit, int status)
{
    leave("_exit", status);
}

HOOK(_Exit, int status)
{
    leave("_Exit", status);
}

HOOK(quick_exit, int status)
{
    leave("quick_exit", status);
}

HOOK(abort, void)
{
    /* The program now ends even if its handler of SIGABRT returns. */
    in_abort = has_failed() && always_fails;
    if (in_abort)
        catch_abort();
    ((void (*)(void))symbol_after_shim("abort"))();
}

__attribute__((destructor)) static void at_exit(void)
{
    /* Another thread's normal exit must not overtake a stop and report success. */
    pid_t stopper = __atomic_load_n(&stopping, __ATOMIC_ACQUIRE);
    if (stopper && stopper == getpid())
        park();
    launch_counts_write();
    __atomic_store_n(&destructors_began, true, __ATOMIC_SEQ_CST);
    add_last_handler_if_due();
}
