/* This file implements cuGetProcAddress with the table that ENTRY builds. */
#include "tests/standin/driver/driver.h"

#include <string.h>

enum {
    SYMBOL_FOUND,
    SYMBOL_NOT_FOUND,
    VERSION_NOT_SUFFICIENT,
};

extern const struct entry *const __start_standin_entries[], *const __stop_standin_entries[];

static bool is_form_of(const char *symbol, const char *name)
{
    size_t length = strlen(name);

    return strcspn(symbol, "_") == length && strncmp(symbol, name, length) == 0;
}

/*
 * Finds the newest variant of a call that the caller's version allows. It prefers the _ptsz variant
 * if the caller asks for per-thread streams.
 */
static int find(const char *name, int version, uint64_t flags, void **ret)
{
    int outcome = SYMBOL_NOT_FOUND, best = 0, installed = driver_version();

    *ret = NULL;
    for (const struct entry *const *row = __start_standin_entries; row < __stop_standin_entries;
         row++) {
        bool per_thread = strstr((*row)->symbol, "_ptsz");
        int rank = (*row)->since * 2 + per_thread;

        if (!is_form_of((*row)->symbol, name) || (*row)->since > installed ||
            (per_thread && !(flags & PER_THREAD_STREAM)))
            continue;
        outcome = VERSION_NOT_SUFFICIENT;
        if ((*row)->since <= version && rank > best) {
            best = rank;
            *ret = (*row)->address;
        }
    }
    return *ret ? SYMBOL_FOUND : outcome;
}

ENTRY(cuGetProcAddress, 11030, const char *name, void **ret, int version, uint64_t flags)
{
    return find(name, version, flags, ret) == SYMBOL_FOUND ? SUCCESS : NOT_FOUND;
}

ENTRY(cuGetProcAddress_v2, 12000, const char *name, void **ret, int version, uint64_t flags,
      int *ret_outcome)
{
    int outcome = find(name, version, flags, ret);

    if (ret_outcome)
        *ret_outcome = outcome;
    return SUCCESS;
}

ENTRY(cuGetExportTable, 3000, const void **ret, const void *id)
{
    *ret = NULL;
    return NOT_SUPPORTED;
}

/*
 * This is cuGetProcAddress under a name that no interposer knows. The old mock runtimes use it to
 * load code where the shim cannot see it.
 */
ENTRY(standinGetProcAddress, 1, const char *name, void **ret)
{
    return cuGetProcAddress(name, ret, 11000, 0);
}
