#include "shim/process/process.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

THREAD_LOCAL struct thread_state thread;

bool thread_is_main(void)
{
    return syscall(SYS_gettid) == getpid();
}

struct caller_state caller_state_save(void)
{
    struct caller_state state = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

void caller_state_restore(const struct caller_state *state)
{
    int ignored;
    pthread_setcancelstate(state->cancel_state, &ignored);
    errno = state->saved_errno;
}

/* These are written once, while the loader is starting the process. */
static pid_t noted;
static bool had_stderr;
static struct timespec start_time;
static dev_t stderr_device;
static ino_t stderr_inode;

void start_note(void)
{
    if (noted)
        return;
    noted = getpid();
    int saved_errno = errno;
    /* Files get their times from the coarse clock, which is never ahead of this one. */
    clock_gettime(CLOCK_REALTIME, &start_time);
    struct stat status = {0};
    had_stderr = fstat(STDERR_FILENO, &status) == 0;
    stderr_device = status.st_dev;
    stderr_inode = status.st_ino;
    errno = saved_errno;
}

bool is_forked_child(void)
{
    return noted && noted != getpid();
}

bool is_original_stderr(int fd)
{
    struct stat status;
    return had_stderr && fstat(fd, &status) == 0 && status.st_dev == stderr_device &&
           status.st_ino == stderr_inode;
}

bool was_written_since_start(const struct stat *file)
{
    return noted &&
           (file->st_mtim.tv_sec != start_time.tv_sec ? file->st_mtim.tv_sec > start_time.tv_sec
                                                      : file->st_mtim.tv_nsec > start_time.tv_nsec);
}

#define DESCRIPTORS_SEARCHED 1024

/*
 * A redirection clears close-on-exec. So if descriptor 2 has that flag and is another file than at
 * the start, the program has closed stderr and one of its data files has taken the number.
 */
static void print(const char *message)
{
    if (*message && (fcntl(STDERR_FILENO, F_GETFD) == 0 || is_original_stderr(STDERR_FILENO)))
        write_quietly(STDERR_FILENO, message, strlen(message));
}

void stderr_print(struct text *text)
{
    print(text->failed ? "" : text_string(text));
    text_deinit(text);
}

void stderr_print_past_capture(const char *message)
{
    /* A program that captures descriptor 2 keeps a copy of the old one, in order to put it back. */
    for (int fd = is_original_stderr(STDERR_FILENO) ? -1 : DESCRIPTORS_SEARCHED; fd >= 0; fd--) {
        if (is_original_stderr(fd) && write_quietly(fd, message, strlen(message)) == 0)
            break;
    }
    print(message);
}
