#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

int spawn_start(const struct spawn_request *request, pid_t *ret)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    if (request->null_input)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (int i = 0; !error && i < SPAWN_FD_COUNT; i++) {
        if (request->fds[i])
            error = posix_spawn_file_actions_adddup2(&actions, request->fds[i], i);
    }
    if (!error)
        error = (request->search_path ? posix_spawnp : posix_spawn)(
            ret, request->arguments[0], &actions, NULL, request->arguments, request->environment);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int spawn_with_pipe(struct spawn_request request, pid_t *pid_ret, int *output_ret)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    request.fds[STDOUT_FILENO] = ends[1];
    int error = spawn_start(&request, pid_ret);
    close(ends[1]);
    if (error)
        close(ends[0]);
    *output_ret = ends[0];
    return error;
}

bool spawn_wait(pid_t child)
{
    int status;
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}
