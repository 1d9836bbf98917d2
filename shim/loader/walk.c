#include "shim/loader/walk.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/threads.h"
#include "shim/process/locks.h"
#include "shim/process/process.h"

#include <unistd.h>

/* A wait is given up after this many steps, since the other thread may be waiting for this one. */
enum {
    WAIT_STEPS = 200,
    STEP_MICROSECONDS = 500,
    HANG_MILLISECONDS = 2000,
};

struct script_walk {
    walk_callback *callback;
    void *context;
    int result;
    struct dl_phdr_info *list;
    size_t count;
};

/* LOCK_STATE guards these. */
static unsigned shim_walks, script_walks;
static const struct script_walk *lender;

/* While this is not 0, the thread has the loader's lock, and another walk cannot block. */
static THREAD_LOCAL unsigned own_walks;

static void wait_one_step(void)
{
    PRESERVE_CALLER_STATE;
    usleep(STEP_MICROSECONDS);
}

static bool shim_is_walking(void)
{
    return shim_walks && !own_walks;
}

static void forget_other_threads(void)
{
    shim_walks = script_walks = 0;
}

static void count_down(unsigned *walks)
{
    STATE_LOCKED;
    *walks -= *walks > 0;
}

static int iterate(walk_callback *callback, void *context)
{
    own_walks++;
    int result = dl_iterate_phdr(callback, context);
    own_walks--;
    return result;
}

void walk_objects(walk_callback *callback, void *context)
{
    if (own_walks) {
        iterate(callback, context);
        return;
    }
    /* A fork in the middle of the walk would leave the loader's lock held in the child. */
    FORKS_DELAYED;
    for (unsigned step = 0;; step++, wait_one_step()) {
        STATE_LOCKED;
        if (lender) {
            for (size_t i = 0; i < lender->count; i++) {
                if (callback(&lender->list[i], sizeof *lender->list, context))
                    break;
            }
            return;
        }
        if (!script_walks || step >= WAIT_STEPS) {
            call_in_forked_children(forget_other_threads);
            shim_walks++;
            break;
        }
    }
    iterate(callback, context);
    count_down(&shim_walks);
}

static int stop_at_once(UNUSED struct dl_phdr_info *info, UNUSED size_t size, UNUSED void *unused)
{
    return 1;
}

static void *try_walk(UNUSED void *unused)
{
    dl_iterate_phdr(stop_at_once, NULL);
    return NULL;
}

bool walk_would_hang(void)
{
    return is_forked_child() &&
           run_with_deadline(try_walk, NULL, HANG_MILLISECONDS) != RUN_FINISHED;
}

static int copy_entry(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct script_walk *walk = context;
    return !APPEND(walk->list, walk->count, *info);
}

static const struct script_walk *replace_lender(const struct script_walk *walk)
{
    STATE_LOCKED;
    const struct script_walk *before = lender;
    lender = walk;
    return before;
}

/* This runs as a callback itself, so that the loader's lock is held from start to end. */
static int lend_and_walk(UNUSED struct dl_phdr_info *first, UNUSED size_t size, void *context)
{
    struct script_walk *walk = context;
    bool whole = dl_iterate_phdr(copy_entry, walk) == 0;
    const struct script_walk *before = replace_lender(whole ? walk : NULL);
    walk->result = dl_iterate_phdr(walk->callback, walk->context);
    replace_lender(before);
    return 1;
}

int walk_for_script(walk_callback *callback, void *context)
{
    for (unsigned step = 0;; step++, wait_one_step()) {
        STATE_LOCKED;
        script_walks += step == 0;
        if (!shim_is_walking() || step == WAIT_STEPS)
            break;
    }
    struct script_walk walk = {.callback = callback, .context = context};
    iterate(lend_and_walk, &walk);
    count_down(&script_walks);
    free(walk.list);
    return walk.result;
}
