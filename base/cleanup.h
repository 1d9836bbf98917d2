/* These attributes release local variables at the end of their scope, and mark unused ones. */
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

/* This marks a parameter that a callback's type has and its function does not need. */
#define UNUSED __attribute__((unused))
