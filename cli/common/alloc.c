#include "cli/common/alloc.h"

#include <pthread.h>
#include <stdio.h>

void exit_out_of_memory(void)
{
    /* A second thread waits here, or it could end the process while files are being restored. */
    static pthread_mutex_t ending = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&ending);
    fputs("kimg: out of memory\n", stderr);
    quick_exit(2);
}
