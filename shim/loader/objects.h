/*
 * The executable and shared objects of this process, and their symbols. These read the loader's
 * public tables directly: dlsym and dlopen would change what dlerror returns, keep libraries from
 * being unloaded, and wait for a lock that is held while constructors run.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* Valid while the object stays loaded, which is certain inside a visitor. */
struct object {
    const char *name; /* as the loader has it: "" for the executable, and maybe relative */
    uintptr_t base, start, size;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    bool after_shim;
};

/* In load order, the shim itself left out. Returning false ends the walk. */
void objects_each(bool (*visit)(void *context, const struct object *object), void *context);

/* Changes whenever an object is loaded or unloaded. */
unsigned long long objects_generation(void);

bool object_at(const void *address, struct object *ret);
bool address_is_in_shim(const void *address);

/*
 * The loaded segment that holds `address`, or NULL. The kernel leaves the gaps between the segments
 * of the executable and of the loader free, and whole libraries get mapped there.
 */
const ElfW(Phdr) * object_segment_at(const struct object *object, const void *address);

static inline bool object_holds(const struct object *object, const void *address)
{
    return object_segment_at(object, address) != NULL;
}

/* How many bytes from `address` on come from the object's file; 0 for .bss or outside it. */
size_t object_file_bytes(const struct object *object, const void *address, bool *writable_ret);

/* The absolute path, which is never freed and the same pointer for one file; or NULL. */
const char *object_path(const struct object *object);

/* object_path of the object that holds `address`, or NULL. */
const char *path_at(const void *address);

/* NULL if it has none. */
const char *object_soname(const struct object *object);

/* Whether `object` names `other` among the libraries it needs. */
bool object_needs(const struct object *object, const struct object *other);

/* The `index`th library it needs, or NULL. */
const char *object_needed(const struct object *object, size_t index);

/* Whether the loader would take `object` for a needed library of this name. */
bool object_answers_to(const struct object *object, const char *needed);

/* The definition that a reference to `name` with `version` (or none, if NULL) would accept. */
void *object_symbol(const struct object *object, const char *name, const char *version);

/* The first definition in any object. */
void *symbol_anywhere(const char *name);

/* The first definition in an object that was loaded after the shim; failing that, in any. */
void *symbol_after_shim(const char *name);

/* The definition in the object that holds `address`. */
void *symbol_beside(const void *address, const char *name);

/* A first sieve that calls nothing: after any "__" comes "cuda", or "cu" and a capital. */
static inline __attribute__((always_inline)) bool may_be_cuda_symbol(const char *name)
{
    if (name[0] == '_' && name[1] == '_')
        name += 2;
    return name[0] == 'c' && name[1] == 'u' &&
           ((name[2] >= 'A' && name[2] <= 'Z') || (name[2] == 'd' && name[3] == 'a'));
}

struct import {
    const char *name;
    const char *version; /* NULL if it has none */
    const void *target;  /* what it is bound to; inside the object itself while still lazy */
};

/* The CUDA symbols that the object reaches through the loader. Returning false ends the walk. */
void object_each_import(const struct object *object,
                        bool (*visit)(void *context, const struct import *import), void *context);

bool object_imports(const struct object *object, const char *name, const char *version);
