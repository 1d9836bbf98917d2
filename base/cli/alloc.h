/*
 * Allocation for the parts that only `kimg` runs, where going on without the memory could only give
 * an answer with holes in it. Never include this in what the shim calls.
 */
#pragma once

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

/* Ends the process with status 2, "could not tell". */
__attribute__((noreturn)) void must_give_up(void);

/* Returns `pointer`, unless it is NULL. */
static inline void *must(void *pointer)
{
    if (!pointer)
        must_give_up();
    return pointer;
}

#define MUST_NEW(type) ((type *)must(calloc(1, sizeof(type))))

/* Makes room for one more in an array that only ever grows through this. */
#define MUST_GROW(items, count) \
    ((items) = must(array_grow(items, count, sizeof(__typeof__(*(items))))))

#define uthash_fatal(message) must_give_up()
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
