#include "shim/api/entries.h"

#include "shim/loader/objects.h"
#include "shim/process/locks.h"
#include "shim/process/output.h"

#include <stdio.h>
#include <string.h>

/* The newest headers that the rows have been checked against. */
#define NEWEST_KNOWN_VERSION 13020

/* Names are held inline: a table of pointers would be relocated at the start of every process. */
static const struct {
    char name[56];
    unsigned short since, until;
    bool runtime;
} rows[] = {
#define ENTRY(api, name, since, until, ...) {#name, since, until, IS_RUNTIME_##api},
#include "shim/api/entries.def"
};

void *entry_slots[ENTRY_COUNT][SLOT_COUNT];

const char *entry_name(enum entry entry)
{
    return rows[entry].name;
}

bool entry_is_runtime(enum entry entry)
{
    return rows[entry].runtime;
}

enum entry entry_of_symbol(const char *symbol)
{
    enum entry entry = 0;
    while (entry < ENTRY_COUNT && strcmp(rows[entry].name, symbol) != 0)
        entry++;
    return entry;
}

/* The row of `name` with `suffix` if that is what the library exports `real` as. */
static enum entry exported_as(const void *real, const char *name, const char *suffix)
{
    char symbol[sizeof rows->name + 8];
    snprintf(symbol, sizeof symbol, "%.55s%s", name, suffix);
    return symbol_beside(real, symbol) == real ? entry_of_symbol(symbol) : ENTRY_COUNT;
}

enum entry entry_of_procedure(const char *name, unsigned version, const void *real)
{
    size_t length = strlen(name);
    if (length >= sizeof rows->name)
        return ENTRY_COUNT;
    for (enum entry entry = 0; entry < ENTRY_COUNT; entry++) {
        const char *symbol = rows[entry].name;
        if (rows[entry].runtime || strncmp(symbol, name, length) != 0 ||
            (symbol[length] && strcmp(symbol + length, "_v2") != 0))
            continue;
        enum entry per_thread = exported_as(real, symbol, "_ptsz");
        if (per_thread != ENTRY_COUNT && exported_as(real, symbol, "") == ENTRY_COUNT)
            return per_thread;
        /* A later version may mean a new signature, unless it gives a function that is known. */
        if (version > NEWEST_KNOWN_VERSION || version == 0) {
            if (exported_as(real, symbol, "") == entry)
                return entry;
        } else if (version >= rows[entry].since &&
                   (!rows[entry].until || version < rows[entry].until)) {
            return entry;
        }
    }
    return ENTRY_COUNT;
}

/* The slot that holds `real`, else an empty one, else one whose library is gone. */
static size_t find_slot(void *const *slots, const void *real)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        if (slots[slot] == real || !slots[slot])
            return slot;
    }
    size_t slot = 0;
    struct object object;
    while (slot < SLOT_COUNT && object_at(slots[slot], &object))
        slot++;
    return slot;
}

void *entry_wrap(enum entry entry, void *real)
{
    if (address_is_in_shim(real))
        return real;
    STATE_LOCKED;
    size_t slot = find_slot(entry_slots[entry], real);
    if (slot == SLOT_COUNT)
        return real;
    if (entry_slots[entry][slot] != real)
        __atomic_store_n(&entry_slots[entry][slot], real, __ATOMIC_RELEASE);
    output_debug("wrapped", entry_name(entry));
    return entry_slot_wrapper(entry, slot);
}
