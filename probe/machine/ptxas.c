#include "probe/machine/ptxas.h"

#include "base/files.h"
#include "base/io.h"
#include "base/spawn.h"
#include "probe/code/cubin.h"
#include "probe/machine/settings.h"

#include <unistd.h>

enum {
    OPTION_LIMIT = 32,
    /* The child gets its files here. Memory files have higher numbers, so dup2 overwrites none. */
    CHILD_INPUT = 3,
    CHILD_OUTPUT = 4,
};

static bool read_back(struct source *file, struct blob *ret)
{
    off_t size = lseek(file->fd, 0, SEEK_END);
    file->size = (uint64_t)size;
    return size >= 0 && source_load(file, 0, file->size, ret) == READ_OK;
}

/* Returns the child's messages. Its exit status is ignored, since the host program may take it. */
static char *run(char *const arguments[], struct cursor input_bytes, struct blob *output_ret)
{
    OPENED_FILE(log);
    OPENED_FILE(input);
    OPENED_FILE(output);
    log.fd = memory_file(cursor_over(NULL, 0));
    input.fd = memory_file(input_bytes);
    output.fd = memory_file(cursor_over(NULL, 0));
    struct spawn_request request = {
        .arguments = arguments,
        .environment = (char *[]){NULL},
        .fds = {[STDOUT_FILENO] = log.fd,
                [STDERR_FILENO] = log.fd,
                [CHILD_INPUT] = input.fd,
                [CHILD_OUTPUT] = output.fd},
    };
    pid_t child;
    if (log.fd < 0 || input.fd < 0 || output.fd < 0 || spawn_start(&request, &child) != 0)
        return NULL;
    spawn_wait(child);
    AUTO(blob) messages = {0};
    if (!read_back(&log, &messages) || (output_ret && !read_back(&output, output_ret)))
        return NULL;
    return strndup((const char *)messages.data.bytes, messages.data.size);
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
