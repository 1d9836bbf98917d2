/* Tells the user that a long silence is compilation and no hang. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct patience {
    const char *file;
    sem_t done;
    pthread_t thread;
    bool waiting;
};

/* Prints a notice if two seconds pass before patience_end. `file` may be NULL. */
void patience_begin(struct patience *patience, const char *file);

/* Does nothing for a zeroed `patience`, or the second time. */
void patience_end(struct patience *patience);

/* Until the end of the block. */
#define PATIENT(file)                                                \
    __attribute__((cleanup(patience_end))) struct patience patience; \
    patience_begin(&patience, file)
