#include "shim/jit/compile_notice.h"

#include "shim/process/locks.h"
#include "shim/process/output.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

enum {
    NOTICE_AFTER_SECONDS = 2,
    REPEAT_AFTER_MILLISECONDS = 60000,
};

static void *wait_and_tell(void *context)
{
    static long long last_told = -REPEAT_AFTER_MILLISECONDS;
    struct patience *patience = context;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += NOTICE_AFTER_SECONDS;
    if (TEMP_FAILURE_RETRY(sem_timedwait(&patience->done, &until)) == 0)
        return NULL;
    long long now = monotonic_milliseconds();
    if (now - __atomic_load_n(&last_told, __ATOMIC_RELAXED) < REPEAT_AFTER_MILLISECONDS)
        return NULL;
    __atomic_store_n(&last_told, now, __ATOMIC_RELAXED);
    struct text line = {0};
    text_add(&line, "kimgshim: compiling PTX of ");
    text_add_safe(&line, patience->file ? patience->file : "the program");
    text_add(&line, " for this GPU; this is no hang, and can take minutes the first time\n");
    output_stderr(&line);
    text_deinit(&line);
    return NULL;
}

void patience_begin(struct patience *patience, const char *file)
{
    patience->file = file;
    patience->waiting = sem_init(&patience->done, 0, 0) == 0 &&
                        thread_start(wait_and_tell, patience, 0, &patience->thread);
}

void patience_end(struct patience *patience)
{
    if (!patience->waiting)
        return;
    patience->waiting = false;
    sem_post(&patience->done);
    pthread_join(patience->thread, NULL);
    sem_destroy(&patience->done);
}
