#include "shim/intercept/slots.h"

#include "shim/loader/dynamic_symbols.h"
#include "shim/process/config.h"
#include "shim/process/locks.h"

#include <stdio.h>
#include <string.h>

void *slots[ENTRY_COUNT][SLOT_COUNT];

/* Returns the row of `name` with `suffix`, if the library exports `real` under that name. */
static enum entry exported_as(const void *real, const char *name, const char *suffix)
{
    char symbol[sizeof entry_rows->name + 8];
    snprintf(symbol, sizeof symbol, "%.55s%s", name, suffix);
    return symbol_beside(real, symbol) == real ? entry_of_symbol(symbol) : ENTRY_COUNT;
}

enum entry entry_of_procedure(const char *name, unsigned version, const void *real)
{
    size_t length = strlen(name);
    if (length >= sizeof entry_rows->name)
        return ENTRY_COUNT;
    for (enum entry entry = 0; entry < ENTRY_COUNT; entry++) {
        const char *symbol = entry_rows[entry].name;
        if (entry_rows[entry].runtime || strncmp(symbol, name, length) != 0 ||
            (symbol[length] && strcmp(symbol + length, "_v2") != 0))
            continue;
        enum entry per_thread = exported_as(real, symbol, "_ptsz");
        if (per_thread != ENTRY_COUNT && exported_as(real, symbol, "") == ENTRY_COUNT)
            return per_thread;
        /* A later version may mean a new signature, unless it gives a function that is known. */
        if (version > NEWEST_KNOWN_VERSION || version == 0) {
            if (exported_as(real, symbol, "") == entry)
                return entry;
        } else if (version >= entry_rows[entry].since &&
                   (!entry_rows[entry].until || version < entry_rows[entry].until)) {
            return entry;
        }
    }
    return ENTRY_COUNT;
}

/* Returns the slot that holds `real`, else an empty one, else one whose library is gone. */
static size_t find_slot(void *const *row, const void *real)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        if (row[slot] == real || !row[slot])
            return slot;
    }
    size_t slot = 0;
    struct object object;
    while (slot < SLOT_COUNT && object_at(row[slot], &object))
        slot++;
    return slot;
}

size_t slot_claim(enum entry entry, void *real)
{
    if (address_is_in_shim(real))
        return SLOT_COUNT;
    STATE_LOCKED;
    size_t slot = find_slot(slots[entry], real);
    if (slot == SLOT_COUNT)
        return slot;
    if (slots[entry][slot] != real)
        __atomic_store_n(&slots[entry][slot], real, __ATOMIC_RELEASE);
    debug_call(entry_name(entry), 0);
    return slot;
}
