/* The rows of entries.def as data, and the wrappers that stand for looked-up pointers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum entry {
#define ENTRY(api, name, ...) ENTRY_##name,
#include "shim/api/entries.def"
    ENTRY_COUNT,
};

#define IS_RUNTIME_RUNTIME true
#define IS_RUNTIME_DRIVER false

/* One intercepted call. */
struct call {
    enum entry entry;
    void *real;
    const void *caller; /* the return address */
};

const char *entry_name(enum entry entry);
bool entry_is_runtime(enum entry entry);

/* The row for an exported symbol, by its whole name; ENTRY_COUNT if there is none. */
enum entry entry_of_symbol(const char *symbol);

/* The row for what cuGetProcAddress gave as `real`; ENTRY_COUNT if its signature is not known. */
enum entry entry_of_procedure(const char *name, unsigned version, const void *real);

/* How many different functions one row can stand for at a time. */
#define SLOT_COUNT 6

/* What each slot's wrapper calls. */
extern void *entry_slots[ENTRY_COUNT][SLOT_COUNT];

/* The wrapper of a slot. Defined with the wrappers. */
void *entry_slot_wrapper(enum entry entry, size_t slot);

/* A wrapper that calls `real`; `real` itself if it is one already, or if no slot is free. */
void *entry_wrap(enum entry entry, void *real);
