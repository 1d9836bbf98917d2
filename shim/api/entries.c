#include "shim/api/entries.h"

#include <string.h>

#define LAUNCHES(kind, ...) (__builtin_strcmp(#kind, "LAUNCH") == 0)

/* Names are held inline, because pointers would be relocated at the start of every process. */
const struct entry_row entry_rows[] = {
#define ENTRY(api, name, since, until, kind, ...) \
    {#name, since, until, IS_RUNTIME_##api, LAUNCHES kind},
#include "shim/api/entries.def"
};

enum entry entry_of_symbol(const char *symbol)
{
    enum entry entry = 0;
    while (entry < ENTRY_COUNT && strcmp(entry_rows[entry].name, symbol) != 0)
        entry++;
    return entry;
}
