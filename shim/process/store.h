/*
 * What the shim has already said or worked out, so that it does neither twice. A value is filed
 * under a name (usually a file's path), a topic and a number, and is never moved or freed. Running
 * out of memory only makes the shim forget.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum store_topic {
    /* A forked child has its own report, so it starts these topics afresh. */
    STORED_DELIVERED,          /* by file and cause */
    STORED_FILE_MENTIONED,     /* by file */
    STORED_RAISED_LINE,        /* by the file and the headline */
    STORED_RAISED_AT,          /* by the file and the call site, and cause */
    STORED_UNCHECKED_LAUNCHES, /* by the kernel and the test, and call stack */
    STORED_INSTALLATION_ERROR, /* by the library that returned it, and error code */
    STORED_MISSING_LIBRARY,    /* by its name, and whether a call failed for want of it */
    /* A forked child inherits these. */
    STORED_FIRST_INHERITED,
    STORED_OBJECT_PATH = STORED_FIRST_INHERITED, /* by the loader's name for the object */
    STORED_HOST_FIT,                             /* by file, architecture and depth of the search */
    STORED_RUNTIME_TRAITS,                       /* by file */
    STORED_ARCH_COUNTS,                          /* by file and architecture */
    STORED_FUNCTION_NAME,                        /* by file and address */
    STORED_LAUNCH_COUNTER,                       /* by the kernel's description */
    STORED_RESCUE_LINE,                          /* by its text */
};

struct store_key {
    enum store_topic topic;
    const char *name;
    long number;
};

/* Returns the value, or NULL if there is none. */
void *store_find(struct store_key key);

/*
 * Returns the value, after adding a copy of the `size` bytes at `initial` if there was none.
 * Returns NULL if memory ran out.
 */
void *store_add(struct store_key key, const void *initial, size_t size);
const char *store_add_string(struct store_key key, const char *initial);

/* Returns true only at the first call with this key, or if memory ran out. */
bool store_first_time(struct store_key key);

/* Returns a lasting copy of `name`, which is the same pointer for equal names; or NULL. */
const char *store_intern(const char *name);

/* Visits each value of a topic with LOCK_STATE held, in the order that the names were added. */
void store_each(enum store_topic topic, void (*visit)(void *context, const char *name, void *value),
                void *context);
