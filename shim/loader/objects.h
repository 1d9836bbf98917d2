/*
 * This folder answers questions about the dynamic loader without disturbing it. An object is the
 * executable or a shared library of this process. Objects and their symbols (dynamic_symbols.h) are
 * read from the loader's public tables, because dlsym and dlopen would change what dlerror returns,
 * keep libraries from being unloaded, and wait for a lock that is held while constructors run. On
 * top of that, the shim repeats what the loader would have done without it: it finds the definition
 * that a caller would have reached (binding.h), and keeps that library loaded (pins.h).
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* This is valid while the object stays loaded, which is certain only inside a visitor. */
struct object {
    const char *name; /* as the loader has it: "" for the executable, and maybe relative */
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    bool after_shim;
};

/* Receives one object. Any result but NULL ends the walk, and becomes its result. */
typedef void *object_visitor(void *context, const struct object *object);

/*
 * Visits all objects but the shim, in load order. LOCK_STATE must not be held here or in the
 * functions that search for an object, except inside a visitor.
 */
void *objects_each(object_visitor *visit, void *context);

/* `ret` is zeroed if no object holds the address. */
bool object_at(const void *address, struct object *ret);
bool address_is_in_shim(const void *address);

/*
 * Returns the loaded segment that holds `address`, or NULL. The object's overall range would not
 * do, because whole libraries get mapped into the gaps between the executable's or the loader's
 * segments.
 */
const ElfW(Phdr) * object_segment_at(const struct object *object, const void *address);

static inline bool object_holds(const struct object *object, const void *address)
{
    return object_segment_at(object, address) != NULL;
}

/* Returns how many bytes from `address` on come from the object's file, which is 0 for .bss. */
size_t object_file_bytes(const struct object *object, const void *address, bool *writable_ret);

/* The loader must have finished relocating the object. A place that cannot be written is left. */
void object_write(const struct object *object, const void **place, const void *address);

/* Returns the absolute path, or NULL. It is never freed, and is the same pointer for one file. */
const char *object_path(const struct object *object);

/* Returns object_path of the object that holds `address`, or NULL. */
const char *path_at(const void *address);

/* Returns object_path of the executable, or NULL. */
const char *path_of_executable(void);

/* Returns the loader's name of the first library whose file name starts with `prefix`, to free. */
char *object_name_starting(const char *prefix);

/* Runs `work` while no object can be loaded or unloaded. It may take LOCK_STATE and then search. */
void objects_hold(void (*work)(void *context), void *context);

/* Returns how many objects have been unloaded so far, which includes those of a failed dlopen. */
unsigned long long objects_unloaded(void);

/* The loader stays locked for ever if another thread was in a walk when this process was forked. */
bool walk_would_hang(void);

/*
 * This stands in for dl_iterate_phdr when a script asks for it. The script's callback needs the
 * GIL, which another thread may hold while it is in the shim. So the list is lent to the shim for
 * as long as the script's walk keeps it from changing.
 */
int walk_for_script(int (*callback)(struct dl_phdr_info *, size_t, void *), void *context);
