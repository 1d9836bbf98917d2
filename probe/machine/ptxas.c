#include "probe/machine/ptxas.h"

#include "base/files.h"
#include "base/io.h"
#include "base/spawn.h"
#include "probe/code/cubin.h"
#include "probe/machine/settings.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    OPTION_LIMIT = 32,
    /* The child gets its files here. Memory files have higher numbers, so dup2 overwrites none. */
    CHILD_INPUT = 3,
    CHILD_OUTPUT = 4,
};

static bool read_back(int fd, struct blob *ret)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    struct source source = source_of_fd(fd, (uint64_t)status.st_size);
    return source_load(&source, 0, source.size, ret) == READ_OK;
}

/* Returns true if the child ran. Its exit status is ignored, since the host program may take it. */
static bool spawn_and_wait(char *const arguments[], int log, int input, int output)
{
    struct spawn_request request = {
        .arguments = arguments,
        .environment = (char *[]){NULL},
        .fds = {[STDOUT_FILENO] = log,
                [STDERR_FILENO] = log,
                [CHILD_INPUT] = input,
                [CHILD_OUTPUT] = output},
    };
    pid_t child;
    if (spawn_start(&request, &child) != 0)
        return false;
    spawn_wait(child);
    return true;
}

static char *run(char *const arguments[], struct cursor input, struct blob *output_ret)
{
    struct cursor nothing = cursor_over(NULL, 0);
    int fds[] = {memory_file(nothing), memory_file(input), memory_file(nothing)};
    AUTO(blob) log = {0};
    char *messages = NULL;
    if (fds[0] >= 0 && fds[1] >= 0 && fds[2] >= 0 &&
        spawn_and_wait(arguments, fds[0], fds[1], fds[2]) && read_back(fds[0], &log) &&
        (!output_ret || read_back(fds[2], output_ret)))
        messages = strndup((const char *)log.data.bytes, log.data.size);
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    return messages;
}

char *ptxas_run(const struct ptxas *ptxas, struct cursor ptx, struct arch arch,
                struct cursor options, struct blob *cubin_ret)
{
    *cubin_ret = (struct blob){0};
    char *words = strndup(options.size ? (const char *)options.bytes : "", options.size);
    if (!words)
        return NULL;
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%u%.1s", arch.number, &arch.suffix);
    char *arguments[OPTION_LIMIT + 6] = {ptxas->path, target, "-o", "/proc/self/fd/4",
                                         "/proc/self/fd/3"};
    char *rest;
    size_t count = 5;
    for (char *word = strtok_r(words, " ", &rest); word && count < OPTION_LIMIT + 5;
         word = strtok_r(NULL, " ", &rest))
        arguments[count++] = word;
    char *messages = run(arguments, ptx, cubin_ret);
    free(words);
    return messages;
}

void ptxas_deinit(struct ptxas *ptxas)
{
    free(ptxas->path);
    free(ptxas->banner);
    *ptxas = (struct ptxas){0};
}

static char *run_with_option(char *path, char *option)
{
    return run((char *const[]){path, option, NULL}, cursor_over(NULL, 0), NULL);
}

static bool supports_arch(char *path, unsigned arch)
{
    char name[24];
    snprintf(name, sizeof name, "'sm_%u'", arch);
    char *help = run_with_option(path, "--help");
    bool listed = help && strstr(help, name);
    free(help);
    return listed;
}

/* Replaces `best` if the ptxas at `path` is newer and usable. Takes ownership of `path`. */
static void keep_if_newer(char *path, unsigned arch, unsigned newest, struct ptxas *best)
{
    char *banner = path && access(path, X_OK) == 0 ? run_with_option(path, "--version") : NULL;
    unsigned version = banner ? toolkit_of_banner(cursor_of_string(banner)) : 0;
    if (version <= best->version || (newest && VERSION_MAJOR(version) > VERSION_MAJOR(newest)) ||
        !supports_arch(path, arch)) {
        free(path);
        free(banner);
        return;
    }
    ptxas_deinit(best);
    best->path = path;
    best->banner = banner;
    best->version = version;
}

bool ptxas_find(unsigned arch, unsigned newest, struct ptxas *ret)
{
    *ret = (struct ptxas){0};
    const char *chosen = setting_value(SETTING_JIT_PTXAS);
    if (chosen) {
        keep_if_newer(strdup(chosen), arch, newest, ret);
        return ret->path != NULL;
    }
    for (const char *folders = secure_getenv("PATH"); folders && *folders;) {
        int length = (int)strcspn(folders, ":");
        if (*folders == '/')
            keep_if_newer(string_printf("%.*s/ptxas", length, folders), arch, newest, ret);
        folders += length + (folders[length] != 0);
    }
    const char *home = secure_getenv("CUDA_HOME");
    if (home && *home == '/')
        keep_if_newer(string_printf("%s/bin/ptxas", home), arch, newest, ret);
    keep_if_newer(strdup("/usr/local/cuda/bin/ptxas"), arch, newest, ret);
    return ret->path != NULL;
}
