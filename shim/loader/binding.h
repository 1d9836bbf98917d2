/*
 * Works out which definition of a symbol a caller would have reached if the shim were not loaded.
 * One process can hold several CUDA runtimes, and RTLD_NEXT sees none that was opened RTLD_LOCAL.
 */
#pragma once

#include "shim/loader/dynamic_symbols.h"

struct binding {
    void *definition; /* NULL if there is none */
    /*
     * After a tail call, the return address does not show the importer. This is set if the objects
     * that may have made the call disagree, so that `hint` decided.
     */
    bool ambiguous;
    uintptr_t start, size; /* the segment that holds the return address */
};

/* `hint` is any address inside the library to prefer, or NULL. */
struct binding binding_find(const void *caller, const char *name, const char *version,
                            const void *hint);

/* Searches only the libraries that were loaded together with the caller. */
void *binding_find_local(const void *caller, const char *name, const char *version);

struct load_binding {
    void *definition; /* NULL if there is none */
    bool has_rival;   /* Another loaded library defines the symbol too. */
    /* The answer does not depend on the order in which the importer's scopes are searched. */
    bool is_only_choice;
};

/* This is exact, but only for an object that has just been loaded. */
struct load_binding binding_at_load(const struct object *importer, const struct import *import);
