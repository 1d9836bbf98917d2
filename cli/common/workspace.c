#include "cli/common/workspace.h"

#include "base/files.h"
#include "base/io.h"
#include "base/string.h"
#include "base/threads.h"
#include "cli/common/alloc.h"
#include "cli/common/command.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_FOLDERS = 16,
    POLL_MICROSECONDS = 10000,
    POLLS_FOR_GROUP = 100,
};

struct kept_file {
    char *path;
    char *content; /* NULL if there was no such file */
    size_t size;
};

/* Once the thread that answers signals has the lock, it keeps it until the process is gone. */
static struct {
    pthread_mutex_t lock;
    sem_t signalled;
    char *folder;
    pid_t child;
    const char *farewell;
    struct kept_file *kept;
    size_t kept_count;
} workspace = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

/* The child may not have made its group yet. Its own children must stop writing, too. */
static void end_child(void)
{
    if (!workspace.child)
        return;
    kill(workspace.child, SIGKILL);
    kill(-workspace.child, SIGKILL);
    spawn_wait(workspace.child);
    for (int i = 0; i < POLLS_FOR_GROUP && kill(-workspace.child, 0) == 0; i++)
        usleep(POLL_MICROSECONDS);
    workspace.child = 0;
}

/* The file is written in place, so it keeps its owner, its mode and any link to it. */
static bool restore(const struct kept_file *file)
{
    if (!file->content)
        return unlink(file->path) == 0 || errno == ENOENT;
    size_t size;
    AUTO_FREE char *now = file_read("", file->path, &size);
    if (now && size == file->size && memcmp(now, file->content, size) == 0)
        return true;
    int fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    bool is_whole = fd >= 0 && write_quietly(fd, file->content, file->size) == 0 &&
                    ftruncate(fd, (off_t)file->size) == 0;
    return fd >= 0 && close(fd) == 0 && is_whole;
}

static void close_workspace(void)
{
    pthread_mutex_lock(&workspace.lock);
    end_child();
    /* This comes first, since a full disk may be why the files have to be restored. */
    nftw(workspace.folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    EACH_ITEM(const struct kept_file, file, workspace.kept, workspace.kept_count) {
        if (!restore(file))
            dprintf(STDERR_FILENO, "kimg: cannot restore %s\n", file->path);
    }
}

static void note_signal(UNUSED int number)
{
    sem_post(&workspace.signalled);
}

static void *answer_signal(UNUSED void *context)
{
    while (sem_wait(&workspace.signalled) != 0)
        ;
    close_workspace();
    write_quietly(STDERR_FILENO, workspace.farewell, strlen(workspace.farewell));
    _exit(STATUS_UNKNOWN);
}

static void catch_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction before, action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
        /* A signal that nohup ignores stays ignored. */
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

const char *workspace_open(void)
{
    if (workspace.folder) {
        close_workspace();
        int result = mkdir(workspace.folder, S_IRWXU);
        pthread_mutex_unlock(&workspace.lock);
        return result == 0 ? workspace.folder : NULL;
    }
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *real = realpath(parent && *parent ? parent : "/tmp", NULL);
    if (!real)
        return NULL;
    workspace.farewell = "\nkimg: interrupted; nothing was changed\n";
    workspace.folder = or_exit(string_printf("%s/kimg-XXXXXX", real));
    sem_init(&workspace.signalled, 0, 0);
    catch_signals();
    if (!mkdtemp(workspace.folder))
        return NULL;
    atexit(close_workspace);
    at_quick_exit(close_workspace);
    pthread_t thread;
    if (!thread_start(answer_signal, NULL, 0, &thread))
        exit_out_of_memory();
    pthread_detach(thread);
    return workspace.folder;
}

int workspace_start(const struct spawn_request *request)
{
    pthread_mutex_lock(&workspace.lock);
    int error = spawn_start(request, &workspace.child);
    if (error)
        workspace.child = 0;
    pthread_mutex_unlock(&workspace.lock);
    return error;
}

bool workspace_keep(const char *path)
{
    struct kept_file file = {0};
    file.content = file_read("", path, &file.size);
    if (!file.content && access(path, F_OK) == 0)
        return false;
    file.path = or_exit(strdup(path));
    pthread_mutex_lock(&workspace.lock);
    bool is_kept = APPEND(workspace.kept, workspace.kept_count, file);
    workspace.farewell = "\nkimg: interrupted; the project's files are as they were\n";
    pthread_mutex_unlock(&workspace.lock);
    /* The exit takes the lock. */
    if (!is_kept)
        exit_out_of_memory();
    return true;
}

void workspace_commit(void)
{
    pthread_mutex_lock(&workspace.lock);
    for (; workspace.kept_count; workspace.kept_count--) {
        free(workspace.kept[workspace.kept_count - 1].path);
        free(workspace.kept[workspace.kept_count - 1].content);
    }
    workspace.farewell = "\nkimg: interrupted; the change was made, and not checked\n";
    pthread_mutex_unlock(&workspace.lock);
}
