
/* This header grows arrays that store a count but no capacity. */
#pragma once

#include <stdlib.h>

/*
 * Makes room for one more item and returns the array, which may have moved. The array must only
 * ever grow through this function, which keeps its capacity at the next power of two. Returns NULL
 * if memory ran out; `items` is then still valid.
 */
static inline void *array_grow(void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    return realloc(items, (count ? 2 * count : 1) * item_size);
}
