#include "shim/track/legacy_static_runtime.h"

#include "shim/loader/dynamic_symbols.h"
#include "shim/process/locks.h"
#include "shim/process/store.h"

#include <string.h>

enum trait {
    TRAIT_RUNTIME = 1, /* It asks for the driver's private tables, as only NVIDIA's code does. */
    TRAIT_MODERN = 2,  /* It asks for functions of CUDA 12. */
    TRAIT_STARTED = 4,
};

/* Adds traits to a file, which may be NULL, and returns those that it had before. */
static unsigned add_traits(const char *file, unsigned traits)
{
    STATE_LOCKED;
    struct store_key key = {.topic = STORED_RUNTIME_TRAITS, .name = file};
    unsigned *known = file ? store_add(key, &(unsigned){0}, sizeof *known) : NULL;
    unsigned before = known ? *known : 0;
    if (known)
        *known |= traits;
    return before;
}

void static_runtime_saw_lookup(const void *caller, const char *name)
{
    bool modern =
        strcmp(name, "cuGetProcAddress_v2") == 0 || strcmp(name, "cuLibraryLoadData") == 0;
    if (modern || strcmp(name, "cuGetExportTable") == 0) {
        PRESERVE_CALLER_STATE;
        add_traits(path_at(caller), modern ? TRAIT_MODERN : TRAIT_RUNTIME);
    }
}

bool call_is_from_runtime(const struct call *call)
{
    return !entry_is_runtime(call->entry) && add_traits(path_at(call->caller), 0) & TRAIT_RUNTIME;
}

const char *static_runtime_file(const struct call *call)
{
    struct object object;
    const char *file = object_at(call->caller, &object) ? object_path(&object) : NULL;
    if ((add_traits(file, 0) & (TRAIT_RUNTIME | TRAIT_MODERN)) != TRAIT_RUNTIME)
        return NULL;
    /* A shared runtime has the same traits, and its registrations are seen. */
    bool shared = object_symbol(&object, "__cudaRegisterFatBinary", NULL) != NULL;
    for (struct import import = {0}; !shared && object_next_import(&object, &import);)
        shared = strcmp(import.name, "__cudaRegisterFatBinary") == 0;
    return shared ? NULL : file;
}

bool static_runtime_first_start(const char *file)
{
    return !(add_traits(file, TRAIT_STARTED) & TRAIT_STARTED);
}
