/*
 * Allocation for the parts that only `kimg` runs, where going on without the memory could only give
 * an answer with holes in it. Never include this in what the shim calls.
 */
#pragma once

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* Ends the process with status 2, "could not tell". */
__attribute__((noreturn)) void exit_out_of_memory(void);

/* Returns `pointer`, unless it is NULL. */
static inline void *or_exit(void *pointer)
{
    if (!pointer)
        exit_out_of_memory();
    return pointer;
}

#define NEW_OR_EXIT(type) ((type *)or_exit(calloc(1, sizeof(type))))

/* Makes room for one more in an array that only ever grows through this. */
#define GROW_OR_EXIT(items, count) \
    ((items) = or_exit(array_grow(items, count, sizeof(__typeof__(*(items))))))

#define uthash_fatal(message) exit_out_of_memory()
#include <uthash.h>
#include <utlist.h>

/* Empties a hash table, calling `destroy` on each item. */
#define HASH_DESTROY(table, destroy)              \
    do {                                          \
        __typeof__(table) item_ = (table), next_; \
        HASH_CLEAR(hh, table);                    \
        for (; item_; item_ = next_) {            \
            next_ = item_->hh.next;               \
            destroy(item_);                       \
        }                                         \
    } while (0)
