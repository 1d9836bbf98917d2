#include "base/cli/alloc.h"

#include <stdio.h>
#include <unistd.h>

void must_give_up(void)
{
    fputs("kimg: out of memory\n", stderr);
    _exit(2);
}
