/* Which definition of a symbol a caller would have reached if the shim were not loaded. */
#pragma once

#include "shim/loader/objects.h"

struct binding {
    void *definition; /* NULL if there is none */
    /*
     * A tail call hides who made it. If the object at the return address does not import the
     * symbol, the answer is that of the objects that do, and it holds until the next dlopen.
     */
    bool direct;
    bool ambiguous;        /* those objects disagree, and `hint` decided */
    uintptr_t start, size; /* of the segment at the return address */
};

/* `hint` is any address inside the library to prefer, or NULL. */
struct binding scope_bind(const void *caller, const char *name, const char *version,
                          const void *hint);

/* Searches only the libraries that were loaded together with the caller. */
void *scope_find_local(const void *caller, const char *name);
