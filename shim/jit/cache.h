/*
 * Caches the compilers' results in $XDG_CACHE_HOME/kimgshim/jit. Entries are written whole or not
 * at all and carry a checksum, so many processes can share the folder and any failure only costs
 * time.
 */
#pragma once

#include "base/source.h"

struct cache_key {
    char name[33];
};

struct cache_key cache_key(const struct cursor *parts, size_t count);

/* `ret` is safe to deinit whatever the result. */
bool cache_get(const struct cache_key *key, struct blob *ret);

/* Also removes the least recently used entries once the folder is over its limit. */
void cache_put(const struct cache_key *key, struct cursor contents);
