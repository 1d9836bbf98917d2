#include "shim/process/locks.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define PARK_CHECK_MILLISECONDS 20

static pthread_mutex_t locks[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static THREAD_LOCAL unsigned depths[sizeof locks / sizeof(pthread_mutex_t)];
static void (*park_waiter)(void);
static void (*child_handlers[4])(void);

struct guest guest_enter(void)
{
    struct guest guest = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guest.cancel_state);
    return guest;
}

void guest_leave(const struct guest *guest)
{
    int ignored;
    pthread_setcancelstate(guest->cancel_state, &ignored);
    errno = guest->saved_errno;
}

static struct timespec from_now(unsigned milliseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += milliseconds % 1000 * 1000000L;
    time.tv_sec += milliseconds / 1000 + time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

long long monotonic_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static void before_fork(void)
{
    lock_take(LOCK_STATE);
}

static void after_fork(void)
{
    lock_release(&(enum lock){LOCK_STATE});
}

static void after_fork_in_child(void)
{
    after_fork();
    park_waiter = NULL;
    if (!depths[LOCK_SLOW])
        pthread_mutex_init(&locks[LOCK_SLOW], NULL);
    for (size_t i = 0; child_handlers[i]; i++)
        child_handlers[i]();
}

void call_in_forked_children(void (*function)(void))
{
    STATE_LOCKED;
    size_t i = 0;
    while (child_handlers[i] && child_handlers[i] != function)
        i++;
    if (i + 1 < sizeof child_handlers / sizeof *child_handlers)
        child_handlers[i] = function;
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static void wait_for_slow_lock(void)
{
    for (;;) {
        struct timespec until = from_now(PARK_CHECK_MILLISECONDS);
        if (pthread_mutex_timedlock(&locks[LOCK_SLOW], &until) == 0)
            return;
        void (*park)(void) = __atomic_load_n(&park_waiter, __ATOMIC_ACQUIRE);
        if (park)
            park();
    }
}

enum lock lock_take(enum lock lock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (depths[lock]++)
        return lock;
    pthread_once(&once, watch_forks);
    if (lock == LOCK_SLOW)
        wait_for_slow_lock();
    else
        pthread_mutex_lock(&locks[lock]);
    return lock;
}

void lock_release(const enum lock *lock)
{
    if (--depths[*lock] == 0)
        pthread_mutex_unlock(&locks[*lock]);
}

void lock_abandon_slow(void (*park)(void))
{
    __atomic_store_n(&park_waiter, park, __ATOMIC_RELEASE);
}

bool start_quiet_thread(void *(*work)(void *), void *context, pthread_t *ret)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(ret, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}

struct job {
    void (*work)(void *);
    void *context;
};

static void *run_job(void *argument)
{
    struct job job = *(struct job *)argument;
    free(argument);
    job.work(job.context);
    return NULL;
}

enum run_result run_with_deadline(void (*work)(void *), void *context, unsigned milliseconds)
{
    struct job *job = malloc(sizeof *job);
    if (!job)
        return RUN_NOT_STARTED;
    *job = (struct job){work, context};
    pthread_t thread;
    if (!start_quiet_thread(run_job, job, &thread)) {
        free(job);
        return RUN_NOT_STARTED;
    }
    struct timespec until = from_now(milliseconds);
    if (pthread_timedjoin_np(thread, NULL, &until) == 0)
        return RUN_FINISHED;
    pthread_detach(thread);
    return RUN_ABANDONED;
}
