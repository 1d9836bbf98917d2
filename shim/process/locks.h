/* Manners for code that runs in someone else's threads: errno, cancellation, locks and fork. */
#pragma once

#include "base/threads.h"

#include <pthread.h>
#include <stdbool.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Initial-exec, so that reaching it neither allocates nor calls the loader. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

struct guest {
    int saved_errno;
    int cancel_state;
};

struct guest guest_enter(void);
void guest_leave(const struct guest *guest);

/* Until the end of the block: the thread cannot be cancelled, and errno is then put back. */
#define AS_GUEST __attribute__((cleanup(guest_leave), unused)) struct guest guest = guest_enter()

/*
 * Both locks are recursive, and work in the child of a fork. Take them in this order.
 *
 * LOCK_SLOW is held for a whole diagnosis or rescue and keeps modules from being removed meanwhile.
 * A fork does not wait for it, so what it alone guards must be consistent at every instant.
 * LOCK_STATE guards the tables. Never call CUDA or the dl* functions while holding it.
 */
enum lock {
    LOCK_SLOW,
    LOCK_STATE,
};

enum lock lock_take(enum lock lock);
void lock_release(const enum lock *lock);

/* Held until the end of the block. */
#define LOCKED(name, which) \
    __attribute__((cleanup(lock_release), unused)) enum lock name = lock_take(which)
#define SLOW_LOCKED LOCKED(slow_lock, LOCK_SLOW)
#define STATE_LOCKED LOCKED(state_lock, LOCK_STATE)

/* From now on, a thread that waits for LOCK_SLOW calls `park`, which must not return. */
void lock_abandon_slow(void (*park)(void));

/* Has `function` called in the child of each fork from now on. Repeats are ignored. */
void call_in_forked_children(void (*function)(void));
