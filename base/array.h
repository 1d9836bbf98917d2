#pragma once

#include <stdlib.h>

/*
 * Room for one more item in an array that only ever grows through this, so that its capacity is
 * the next power of two. NULL if memory ran out, and `items` is then still valid.
 */
static inline void *array_grow(void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    return realloc(items, (count ? 2 * count : 1) * item_size);
}
