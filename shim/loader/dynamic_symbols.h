/*
 * Reads the dynamic sections of loaded objects: their needed libraries, symbols and imports. It
 * does so without dlsym, for the reasons in objects.h. Each function returns NULL if it finds
 * nothing.
 */
#pragma once

#include "shim/loader/objects.h"

/*
 * Finds the object whose start-up code is running at `code`, without any lock. It sets only `name`,
 * `base` and `dynamic`, which is all that the functions here need.
 */
bool object_being_started(const void *code, struct object *ret);

const char *object_soname(const struct object *object);

/* Whether `object` names `other` among the libraries it needs. */
bool object_needs(const struct object *object, const struct object *other);

/* Returns the name of the `index`th library that the object needs. */
const char *object_needed(const struct object *object, size_t index);

/* Whether the loader would take `object` for a needed library of this name. */
bool object_answers_to(const struct object *object, const char *needed);

/*
 * Returns the definition that a reference to `name` with `version` (or none, if NULL) would accept.
 */
void *object_symbol(const struct object *object, const char *name, const char *version);

/* Returns the first definition in any object. */
void *symbol_anywhere(const char *name);

/* Returns the function of the C library that the shim stands in front of. It takes no lock. */
void *symbol_after_shim(const char *name);

/* Returns the definition in the object that holds `address`. */
void *symbol_beside(const void *address, const char *name);

/*
 * Rules out most names: after any "__" must come "cuda", or "cu" and a capital. It calls no
 * function, because sanitizers use dlsym before the C library is ready.
 */
static inline __attribute__((always_inline)) bool may_be_cuda_symbol(const char *name)
{
    if (name[0] == '_' && name[1] == '_')
        name += 2;
    return name[0] == 'c' && name[1] == 'u' &&
           ((name[2] >= 'A' && name[2] <= 'Z') || (name[2] == 'd' && name[3] == 'a'));
}

/* This marks an exported wrapper, so that address_is_export knows it. */
#define IN_EXPORT_SECTION __attribute__((section("kimg_exports")))

bool address_is_export(const void *address);

/* This reads no symbol's name, so it is cheap enough for every object of every process. */
bool object_may_import_cuda(const struct object *object);

/* An import is a place in a loaded object where the loader stores a CUDA symbol's address. */
struct import {
    const char *name;
    const char *version; /* NULL if it has none */
    const void *target;  /* It points into the object itself until a lazy binding is made. */
    const void **place;  /* where `target` is stored */
    bool is_call;        /* The address is only ever jumped to. */
    bool is_function;    /* The linker saw a function under this name. */
    bool is_weak;
    size_t next; /* the relocation at which the search goes on */
};

/* Replaces `import` with the next one, or a zeroed one with the first. Returns false at the end. */
bool object_next_import(const struct object *object, struct import *import);

bool object_import(const struct object *object, const char *name, const char *version,
                   struct import *ret);
