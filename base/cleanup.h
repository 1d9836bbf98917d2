/* Local variables that are released when they go out of scope, on every path. */
#pragma once

#include <stdlib.h>

/* `AUTO(text) line = {0};` declares a `struct text`, and calls text_deinit on it at the end. */
#define AUTO(type) __attribute__((cleanup(type##_deinit))) struct type

static inline void free_variable(void *variable)
{
    free(*(void **)variable);
}

/* `AUTO_FREE char *path = ...;` frees whatever the pointer holds at the end. */
#define AUTO_FREE __attribute__((cleanup(free_variable)))
