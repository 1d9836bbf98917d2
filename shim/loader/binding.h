/*
 * Works out which definition of a symbol a caller would have reached if the shim were not loaded.
 * One process can hold several CUDA runtimes, and RTLD_NEXT sees none that was opened RTLD_LOCAL.
 */
#pragma once

#include "shim/loader/dynamic_symbols.h"

struct binding {
    void *definition; /* NULL if there is none */
    /*
     * This is set if the object at the return address imports the symbol. Otherwise the call came
     * by a tail call, and the answer is that of all objects that import it, until the next dlopen.
     */
    bool direct;
    bool ambiguous;        /* Those objects disagree, and `hint` decided. */
    uintptr_t start, size; /* the segment that holds the return address */
};

/* `hint` is any address inside the library to prefer, or NULL. */
struct binding binding_find(const void *caller, const char *name, const char *version,
                            const void *hint);

/* Searches only the libraries that were loaded together with the caller. */
void *binding_find_local(const void *caller, const char *name);
