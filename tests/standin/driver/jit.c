/* This file simulates PTX compilation. Without STANDIN_PTXAS, it checks only the header. */
#include "tests/standin/driver/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SOURCE,
    CUBIN,
    LOG,
    FILE_COUNT
};

static bool run(char *const argv[], const char *log)
{
    /* ptxas gets no environment. A real driver starts no child that inherits LD_PRELOAD. */
    char *const environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    int status;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    if (posix_spawn(&child, argv[0], &actions, NULL, argv, environment) != 0)
        standin_die("cannot run STANDIN_PTXAS=%s", argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

static void take_output(struct choice *choice, struct image *image, bool compiled, const char *path)
{
    size_t size;
    char *output = file_read(path, &size);
    struct image cubin;

    if (output && !compiled) {
        choice_refuse(choice, INVALID_PTX, "%s", output);
        free(output);
        return;
    }
    if (!output || !image_init(&cubin, output, size))
        standin_die("ptxas wrote no usable %s", path);
    memcpy(cubin.target, image->target, sizeof(cubin.target));
    cubin.is_assembled = true;
    free(image->bytes);
    *image = cubin;
}

static void assemble(struct choice *choice, struct image *image, const char *ptxas, int arch)
{
    static const char *const names[FILE_COUNT] = {"jit.ptx", "jit.cubin", "jit.log"};
    char folder[PATH_MAX - 16], paths[FILE_COUNT][PATH_MAX], target[32];

    snprintf(folder, sizeof(folder), "%s/standin-XXXXXX", standin_setting("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder))
        standin_die("cannot create %s: %m", folder);
    for (int i = 0; i < FILE_COUNT; i++)
        snprintf(paths[i], sizeof(paths[i]), "%s/%s", folder, names[i]);
    snprintf(target, sizeof(target), "-arch=sm_%d%.1s", arch, &image->suffix);
    file_write(paths[SOURCE], image->bytes, image->size);

    bool compiled = run((char *[]){(char *)ptxas, target, paths[SOURCE], "-o", paths[CUBIN],
                                   choice->relocatable ? "-c" : NULL, NULL},
                        paths[LOG]);
    standin_trace("jit", "ptxas", "\"image\":\"%s\",\"arch\":%d,\"status\":%d", image->target, arch,
                  compiled ? SUCCESS : INVALID_PTX);
    take_output(choice, image, compiled, paths[compiled ? CUBIN : LOG]);
    for (int i = 0; i < FILE_COUNT; i++)
        unlink(paths[i]);
    rmdir(folder);
}

int jit_compile(struct choice *choice, int device)
{
    const char *ptxas = standin_setting("STANDIN_PTXAS");

    for (size_t i = 0; ptxas && i < choice->count && !choice->status; i++)
        if (choice->images[i].is_ptx)
            assemble(choice, &choice->images[i], ptxas, device_arch(device));
    return choice->status;
}

void jit_write_log(const char *words, unsigned count, const int *options, void **values)
{
    void **buffer = NULL, **size = NULL;

    for (unsigned i = 0; i < count; i++) {
        if (options[i] == JIT_ERROR_LOG)
            buffer = &values[i];
        else if (options[i] == JIT_ERROR_LOG_SIZE)
            size = &values[i];
    }
    if (!buffer || !size || (unsigned)(uintptr_t)*size == 0)
        return;
    snprintf(*buffer, (unsigned)(uintptr_t)*size, "%s", words);
    *size = (void *)strlen(*buffer);
}
