/* This file holds main() and the steps that act on the process: plugins, threads, forks, locks. */
#include "tests/programs/app.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 64

static void *plugin;
static int (*perform)(const char *step, const char *value) = app_step;
static const struct tail_calls *tail_calls;
static long repeats = 1, threads; /* for the next call */
static long stack_kib;
static const char *late_step;
static int errno_after;
static sem_t lock_taken;
static pthread_barrier_t start_line;

static void use_plugin(const char *path, int flags)
{
    plugin = dlopen(path, flags);
    if (!plugin) {
        fprintf(stderr, "app: %s\n", dlerror());
        exit(3);
    }
    perform = dlsym(plugin, "app_step");
    tail_calls = dlsym(plugin, "app_tail_calls");
}

/* The child goes on with the steps; the parent goes on once the child has ended. */
static int fork_and_wait(void)
{
    int status = 0;

    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        return NO_STATUS;
    if (child < 0 || waitpid(child, &status, 0) != child)
        abort();
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void hold_for_ever(void)
{
    sem_post(&lock_taken);
    for (;;)
        pause();
}

static void *take_lock(void *name)
{
    flockfile(strcmp(name, "stdout") == 0 ? stdout : strcmp(name, "stderr") == 0 ? stderr : stdin);
    hold_for_ever();
    return NULL;
}

static void lock_in_other_thread(const char *name)
{
    pthread_t thread;

    sem_init(&lock_taken, 0, 0);
    if (pthread_create(&thread, NULL, take_lock, (void *)name) != 0)
        abort();
    sem_wait(&lock_taken);
}

static void wait_for_ever(void)
{
    for (;;)
        pause();
}

/* Prints the thread count and the signals that are caught, ignored or blocked. */
static void show_process(void)
{
    static const char *const fields[] = {"Threads:", "SigCgt:", "SigIgn:", "SigBlk:"};
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];

    if (!file)
        abort();
    while (fgets(line, sizeof(line), file))
        for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++)
            if (strncmp(line, fields[i], strlen(fields[i])) == 0)
                printf("%s %s", fields[i], line + strlen(fields[i]) + 1);
    fclose(file);
}

static void write_unflushed(const char *path)
{
    FILE *file = fopen(path, "w");

    if (!file)
        abort();
    fputs("buffered\n", file);
}

static int tail_launch(void)
{
    return tail_calls->launch(tail_calls->host_function(state.kernel), (struct dim3)GRID,
                              (struct dim3)BLOCK, NULL, SHARED, STREAM);
}

/* Opens the plugin, launches in it and closes it, as often as `repeat` says. */
static int reload(const char *path)
{
    int status = 0;

    for (; repeats > 0; repeats--) {
        use_plugin(path, RTLD_LAZY);
        status = perform("cudaLaunchKernel", "");
        dlclose(plugin);
    }
    repeats = 1;
    perform = app_step;
    return status;
}

static void show_memory(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;

    if (!maps)
        abort();
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    printf("heap: %zu\nmappings: %d\nfree_descriptor: %d\n", (size_t)heap.uordblks + heap.hblkhd,
           lines, fileno(maps));
    fclose(maps);
}

static void perform_late(void)
{
    printf("%s: %d\n", late_step, perform(late_step, ""));
}

static int process_step(const char *step, char *value)
{
    SET(plugin, use_plugin(value, RTLD_LAZY | RTLD_LOCAL))
    SET(plugin_now, use_plugin(value, RTLD_NOW | RTLD_LOCAL))
    SET(plugin_global, use_plugin(value, RTLD_NOW | RTLD_GLOBAL))
    SET(plugin_deep, use_plugin(value, RTLD_NOW | RTLD_DEEPBIND))
    SET(main, perform = app_step)
    ON(dlclose, perform = app_step, dlclose(plugin))
    ON(dlopen, !dlopen(value, RTLD_LAZY))
    SET(dlerror, printf("dlerror: %s\n", dlerror() ?: "NULL"))
    ON(errno, errno_after)
    SET(setenv, putenv(value))
    SET(repeat, repeats = number(value))
    SET(threads, threads = number(value))
    SET(stack, stack_kib = number(value)) /* sets the stack size of those threads */
    ON(reload, reload(value))
    SET(memory, show_memory())
    SET(close, close((int)number(value)))
    SET(at_exit, late_step = value, atexit(perform_late))
    ON(fork, fork_and_wait())
    SET(lock, lock_in_other_thread(value)) /* stdin, stdout or stderr */
    SET(hang_at_exit, atexit(wait_for_ever))
    SET(write, write_unflushed(value))
    SET(process, show_process())
    SET(exit, exit((int)number(value)))
    ON(tail_launch, tail_launch())
    ON(tail_last_error, tail_calls->last_error())
    return UNKNOWN_STEP;
}

struct call {
    const char *step, *value;
    int status;
};

static void *make_call(void *data)
{
    struct call *call = data;

    if (threads)
        pthread_barrier_wait(&start_line);
    for (long i = 0; i < repeats; i++)
        call->status = perform(call->step, call->value);
    return NULL;
}

/* Makes the call in each thread, and returns the highest status. */
static int make_calls(struct call call)
{
    pthread_t ids[MAX_THREADS];
    struct call calls[MAX_THREADS];
    pthread_attr_t attributes;
    long count = threads;

    if (!count) {
        errno = EDOM;
        make_call(&call);
        errno_after = errno;
        return call.status;
    }
    pthread_attr_init(&attributes);
    if (stack_kib && pthread_attr_setstacksize(&attributes, (size_t)stack_kib * 1024) != 0)
        abort();
    pthread_barrier_init(&start_line, NULL, (unsigned)count);
    for (long i = 0; i < count; i++) {
        calls[i] = call;
        if (i == MAX_THREADS - 1 || pthread_create(&ids[i], &attributes, make_call, &calls[i]) != 0)
            abort();
    }
    for (long i = 0; i < count; i++) {
        pthread_join(ids[i], NULL);
        call.status = calls[i].status > call.status ? calls[i].status : call.status;
    }
    return call.status;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *value = argv[i] + strcspn(argv[i], "=");
        const char *step = argv[i];

        if (*value)
            *value++ = '\0';
        int status = process_step(step, value);

        if (status == UNKNOWN_STEP) {
            status = make_calls((struct call){step, value, NO_STATUS});
            repeats = 1;
            threads = 0;
        }
        if (status == UNKNOWN_STEP) {
            fprintf(stderr, "app: unknown step %s\n", argv[i]);
            exit(2);
        }
        if (status != NO_STATUS)
            printf("%s: %d\n", step, status);
    }
    puts("done");
    return 0;
}
