/* Tells the user that a long silence is compilation, and not a hang. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct compile_notice {
    const char *file;
    sem_t done;
    pthread_t thread;
    bool waiting;
};

/* Prints a notice if two seconds pass before compile_notice_end. `file` may be NULL. */
void compile_notice_begin(struct compile_notice *notice, const char *file);

void compile_notice_end(struct compile_notice *notice);

/* This statement begins a notice, which ends with the enclosing block. */
#define WITH_COMPILE_NOTICE(file)                                              \
    __attribute__((cleanup(compile_notice_end))) struct compile_notice notice; \
    compile_notice_begin(&notice, file)
